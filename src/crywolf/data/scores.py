"""A model's scores, checked and ready for statistics."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import polars as pl


class _Ids:
    """A field of text ids. Whole numbers become text only when asked for: a curve never asks."""

    def __get__(self, scores: object, owner: type) -> pl.Series | None:
        ids: pl.Series | None = None if scores is None else vars(scores)["items"]
        if ids is not None and ids.dtype.is_integer():
            ids = vars(scores)["items"] = ids.cast(str)
        return ids

    def __set__(self, scores: object, ids: pl.Series | None) -> None:
        vars(scores)["items"] = ids


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One entry per item in every array. The arrays may be the user's own: never write to them.

    `values` is float64, or float32 where the user's was, and finite, except for `-inf`, which
    marks an item with no score that goes to review at any threshold. `items` holds distinct text
    ids, or is None where positions are the ids. `weights` are above zero. `groups` are codes from
    zero.
    """

    values: Floats
    account: Account
    items: _Ids = _Ids()
    weights: Floats | None = None
    groups: Ints | None = None

    def ids(self) -> pl.Series:
        """`items`, or else the positions as text."""
        import polars as pl

        if self.items is not None:
            return self.items
        return pl.int_range(len(self.values), eager=True).cast(pl.String).rename("item")


@dataclass(frozen=True, kw_only=True)
class LabelledScores(Scores):
    """Scores with labels.

    `unlabelled` marks the items whose label is unknown, if there are any: `is_positive` is false
    for them, and they must count against the model. `by_model` has every model's scores, where
    several were read, and `parts` each item's cells in the columns `Need.parts`.
    """

    is_positive: Bools
    names: ClassNames
    unlabelled: Bools | None = None
    by_model: Mapping[str, Floats] = field(default_factory=dict)
    parts: pl.DataFrame | None = None

    @property
    def models(self) -> list[str]:
        return list(self.by_model)

    @property
    def all_alarms(self) -> bool:
        """Whether the table that these came from had no scores, so that each is 1."""
        return not {"score", "prediction"} & {*self.account.roles}

    def of(self, model: str) -> Self:
        """One model's scores."""
        return replace(self, values=self.by_model[model], by_model={})
