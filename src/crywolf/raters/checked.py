"""The reader's options, honoured for ratings that have already been read as well."""

from collections.abc import Sequence
from typing import Any

from crywolf.errors import CrywolfError, listing
from crywolf.tables import Columns, Ratings, class_key, read_ratings
from crywolf.tables.gold import gold_sheet, with_gold


def checked_ratings(
    source: Any,
    columns: Columns | None,
    raters: Sequence[str] | None,
    order: Sequence[object] | None,
    gold: object = None,
) -> Ratings:
    """As `read_ratings`. A `Ratings` takes new gold labels, but its order is already fixed."""
    if not isinstance(source, Ratings):
        return read_ratings(source, columns=columns, raters=raters, order=order, gold=gold)
    if order is not None and (
        source.grades is None or [*map(class_key, order)] != [*map(class_key, source.classes)]
    ):
        raise CrywolfError(
            f"These ratings were not read with the order {listing(list(order))}.",
            "Give the order to read_ratings, or pass the table itself.",
        )
    if gold is None:
        return source
    return with_gold(source, gold_sheet(gold), "label", ordered=order is not None)
