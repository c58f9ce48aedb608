"""Weeks, days or releases put in the order of time."""

import re

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints

_IN_DIGITS = ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d", "%d/%b/%y", "%d/%b/%Y")
_DATE_FORMS = (*_IN_DIGITS, "%d/%B/%Y", "%b/%d/%Y", "%B/%d/%Y", "%b/%Y", "%B/%Y", "%m/%Y")


def in_time_order(names: pl.Series, column: str) -> Ints:
    """The positions of distinct `names`, earliest first. An unclear order is an error."""
    if len(names) < 2:
        return np.arange(len(names))
    numbers = names.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers.arg_sort().to_numpy()
    parts = names.str.replace_all(r"[-./, ]+", "/")
    readings = (parts.str.to_date(form, strict=False) for form in _DATE_FORMS)
    # A year such as 0024 is a two-digit part misread as the year.
    dates = [d for d in readings if not d.has_nulls() and (d.dt.year() > 1900).all()]
    orders = {tuple(each.arg_sort()) for each in dates} or _counted_order(names.to_list())
    if len(orders) != 1:
        raise CrywolfError(
            f"The order in time of {listing(names.to_list(), most=4)} in {listing([column])} is "
            f"{'ambiguous: the day or the month could come first' if orders else 'not evident'}.",
            "Write the periods as numbers, or year first, as in 2027-03-01 or 2027-W09.",
        )
    return np.array(orders.pop())


def _counted_order(names: list[str]) -> set[tuple[int, ...]]:
    """The order of names such as "week 9", "v1.10" or "2027-W09": alike but for their numbers."""
    if len({re.sub(r"\d+", "0", name.casefold()) for name in names}) > 1:
        return set()
    runs = [re.findall(r"\d{1,18}", name) for name in names]
    if any(len(run) == 4 and len(each[0]) < 4 for each in runs for run in each[1:]):
        return set()  # The year does not come first.
    return {tuple(sorted(range(len(names)), key=lambda i: [int(run) for run in runs[i]]))}
