"""One pass over a table in its engine: its classes, its range of scores, and its unusable rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import blank_counts
from crywolf.data.classes import limit_classes, merge_spellings, positive_classes
from crywolf.data.engines.engine import Frame
from crywolf.data.engines.repeats import ITEM, no_item
from crywolf.data.engines.table import LazyTable
from crywolf.data.limits import MOST_CLASSES
from crywolf.data.rows import require_rows, usable_rows
from crywolf.errors import listing
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Ints

LABEL, POSITIVE, WEIGHT = "label", "positive", "weight"


@dataclass(frozen=True)
class Span:
    """A model's column, the kind of number that the user's had, and bounds on its scores."""

    column: str
    kind: type[np.floating[Any]]
    low: float = 0.0
    high: float = 0.0


def checked(
    frame: Frame,
    table: LazyTable,
    account: Account,
    spans: Mapping[str, Span],
    positive: object,
    missing: str,
) -> tuple[Frame, Account, dict[str, Span], ClassNames | None]:
    """The usable rows, their account, each model's span, and what to call the classes."""
    usable_rows(np.zeros(1), None, missing, account, str)  # Refuses an unknown rule.
    columns = [span.column for span in spans.values()]
    rules = _Rules(frame.columns, columns, missing)
    found, names = _survey(frame, table, rules), None
    if LABEL in frame.columns:
        unused = pl.col("weightless") + pl.col("unscored") * int(missing == "drop")
        found = found.with_columns(used=pl.col("len") - unused)
        frame, found, account, names = _labelled(frame, table, found, account, positive)
    totals = found.sum().row(0, named=True)
    if totals["faulty"]:
        _refuse(frame.filter(rules.faulty), table, spans, missing, account)
    account = account.without(totals["weightless"], "with zero weight")
    if totals["weightless"]:
        frame = frame.filter(rules.weighted)
    unscored = {name: totals[f"unscored {span.column}"] for name, span in spans.items()}
    if missing == "drop" or account.used in unscored.values():
        account = account.without(totals["unscored"], "with no score")
        frame = frame.filter(~rules.unscored) if totals["unscored"] else frame
    else:
        for name, number in unscored.items():
            whose = f" from {listing([name])}" if len(spans) > 1 else ""
            account = account.remarking(number, f"with no score{whose}, sent to review")
        frame = frame.with_columns(nw.col(columns).fill_null(-np.inf))
    require_rows(account)
    lows, highs = found.min().row(0, named=True), found.max().row(0, named=True)
    ranges = {
        name: replace(span, low=lows[f"low {span.column}"], high=highs[f"high {span.column}"])
        for name, span in spans.items()
    }
    return frame, account, ranges, names


def respelt(frame: Frame, table: LazyTable, positive: object) -> tuple[Frame, dict[str, int]]:
    """Each class in one spelling and null for no label, so that rows can be compared.

    With it come the counts of the rows that have no label, by how they say so.
    """
    found = table.engine.collect(frame.group_by(LABEL).agg(nw.len()).head(MOST_CLASSES + 2))
    codes, classes, blanks = _classes(found, table, positive)
    if found[LABEL].dtype == pl.String and classes:
        spelt = (
            nw.when(_among(found[LABEL].filter(codes == code))).then(nw.lit(name))
            for code, name in enumerate(classes)
        )
        frame = frame.with_columns(nw.coalesce(spelt).alias(LABEL))
    return frame, blanks


def without_blanks(account: Account, blanks: Mapping[str, int]) -> Account:
    for why, number in blanks.items():
        account = account.without(number, why)
    require_rows(account)
    return account


class _Rules:
    """Which rows have a weight, lack a score, or are an error."""

    def __init__(self, names: list[str], scores: list[str], missing: str) -> None:
        self.scores = scores
        self.unscored = _any([nw.col(name).is_null() for name in scores])
        faults = [nw.col(name).abs() == np.inf for name in scores]
        self.weighted = nw.col(scores[0]).is_null() | True  # Always, as a column.
        if WEIGHT in names:
            self.weighted = nw.col(WEIGHT) > 0
            faults.append(~(nw.col(WEIGHT).is_between(0, np.inf, "left").fill_null(False)))
        if ITEM in names:
            faults.append(nw.col(ITEM).is_null())
        if missing == "error":
            faults.append(self.unscored & self.weighted)
        self.faulty = _any(faults)


def _any(conditions: list[nw.Expr]) -> nw.Expr:
    return nw.any_horizontal(conditions, ignore_nulls=True)


def _survey(frame: Frame, table: LazyTable, rules: _Rules) -> pl.DataFrame:
    """A row of counts and ranges for each distinct label."""
    flags = {
        "faulty": rules.faulty,
        "weightless": ~rules.weighted,
        "unscored": rules.unscored & rules.weighted,
        **{f"unscored {name}": nw.col(name).is_null() & rules.weighted for name in rules.scores},
    }
    frame = frame.with_columns(**{name: flag.cast(nw.Int64) for name, flag in flags.items()})
    if WEIGHT in frame.columns:
        counted = {name: nw.when(rules.weighted).then(nw.col(name)) for name in rules.scores}
        frame = frame.with_columns(**counted)
    sums = {
        "len": nw.len(),
        **{name: nw.col(name).sum() for name in flags},
        **{f"low {name}": nw.col(name).min() for name in rules.scores},
        **{f"high {name}": nw.col(name).max() for name in rules.scores},
    }
    if LABEL in frame.columns:
        frame = frame.group_by(LABEL).agg(**sums).head(MOST_CLASSES + 2)
    else:
        frame = frame.select(**sums)
    return table.engine.collect(frame).with_columns(pl.col("len", *flags).cast(pl.Int64))


def _classes(
    found: pl.DataFrame, table: LazyTable, positive: object
) -> tuple[Ints, tuple[str, ...], dict[str, int]]:
    """As `cells.class_codes`, for distinct labels with their counts."""
    labels, counts = found[LABEL].to_list(), found["len"].to_numpy()
    limit_classes(found[LABEL].count(), f"The label column of {table.source}, or part of it,")
    codes, classes = merge_spellings(labels, counts, named=positive, typed=table.head.typed)
    return codes, classes, blank_counts(labels, counts, codes, "with no label")


def _labelled(
    frame: Frame, table: LazyTable, found: pl.DataFrame, account: Account, positive: object
) -> tuple[Frame, pl.DataFrame, Account, ClassNames]:
    """The rows that have a label, with `POSITIVE` in its place; and their part of the survey."""
    codes, classes, blanks = _classes(found, table, positive)
    account = without_blanks(account, blanks)
    chosen, names = positive_classes(classes, positive)
    if (codes < 0).any():
        found, codes = found.filter(codes >= 0), codes[codes >= 0]
        frame = frame.filter(_among(found[LABEL]))
    if len(negatives := np.array(classes)[~chosen].tolist()) > 1:
        number = int(found["used"].filter(~chosen[codes]).sum())
        account = account.remarking(number, f"negative, being any of {listing(negatives)}")
    is_positive = _among(found[LABEL].filter(chosen[codes])).cast(nw.Int64)
    frame = frame.with_columns(is_positive.alias(POSITIVE)).drop(LABEL)
    return frame, found.drop(LABEL), account, names


def _among(labels: pl.Series) -> nw.Expr:
    values: list[str | float] = labels.to_list()
    if len(values) == 1:
        return nw.col(LABEL) == values[0]
    return nw.col(LABEL).is_in(values) if values else nw.col(LABEL).is_null()


def _refuse(
    faulty: Frame, table: LazyTable, spans: Mapping[str, Span], missing: str, account: Account
) -> NoReturn:
    """Raise the error that one of these rows would give in memory."""
    row = table.engine.collect(faulty.head(1))
    item = row[ITEM].item() if ITEM in row.columns else None
    where = "a row" if item is None else f"the item {listing([item])}"
    weights = row[WEIGHT].to_numpy() if WEIGHT in row.columns else None
    for name, span in spans.items():
        whose = f"For {listing([name])}, " if len(spans) > 1 else ""
        place = f"{whose}{table.source}, {where}"
        rule = "error" if missing == "error" else "review"
        spare = replace(account, used=2)
        usable_rows(row[span.column].to_numpy(), weights, rule, spare, partial(_anywhere, place))
    raise no_item(table.source)


def _anywhere(place: str, position: int) -> str:
    return place
