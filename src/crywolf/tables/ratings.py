"""People's ratings, checked and ready for statistics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class Ratings:
    """`item`, `rater`, `label` and `original` have one entry per rating, in the input's order.

    The first three are codes into `items`, `raters` and `classes`, which hold the user's own
    spellings as text; every item and rater has a rating. A rater may rate an item several times.
    `original` marks the past decisions of a blind study, or is None where there are none.
    `grades` gives each class its number where the classes are numbers or the user gave their
    order, and `classes` then follows that order. `groups` (codes from zero) and `gold` (a class
    code, or -1 where there is none) have one entry per item. `by_position` says that the input
    had no ids, so that `items` are its rows' positions.
    """

    item: Ints
    rater: Ints
    label: Ints
    items: pl.Series
    raters: pl.Series
    classes: tuple[str, ...]
    account: Account
    original: Bools | None = None
    grades: Floats | None = None
    groups: Ints | None = None
    gold: Ints | None = None
    by_position: bool = False
