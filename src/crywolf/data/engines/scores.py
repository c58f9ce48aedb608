"""Checked scores as a query, which an engine counts and draws from."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np

from crywolf.data.engines.engine import Engine, Frame
from crywolf.errors import CrywolfError
from crywolf.results import Account, ClassNames

ITEM, SCORE, WEIGHT, GROUP = "item", "score", "weight", "group"
POSITIVE, UNLABELLED = "positive", "unlabelled"
PART = "part"
"""The column of the samples that were each drawn on their own, such as slices."""


@dataclass(frozen=True)
class Span:
    """A model's column, the kind of number that the user's had, and bounds on its scores."""

    column: str
    kind: type[np.floating[Any]]
    low: float = 0.0
    high: float = 0.0


@dataclass(frozen=True, kw_only=True)
class LazyScores:
    """`frame` has only usable rows, with a column for each of the models in `spans`.

    Scores are Float64, with minus infinity for an item sent to review. `ITEM`, `POSITIVE` (0 or 1),
    `WEIGHT` and `GROUP` are there where the table has them. So is `UNLABELLED`, which is 1 for the
    items whose label is unknown; their `POSITIVE` is 0. `positions` says that `ITEM` holds every
    position from zero, since the table has no ids.
    """

    frame: Frame
    engine: Engine
    account: Account
    spans: Mapping[str, Span]
    names: ClassNames
    positions: bool = False

    @property
    def models(self) -> list[str]:
        return list(self.spans)

    @property
    def span(self) -> Span:
        """That of the only model."""
        (span,) = self.spans.values()
        return span

    def of(self, model: str) -> "LazyScores":
        """One model's scores, in the column `SCORE`."""
        frame = self.frame.with_columns(nw.col(self.spans[model].column).alias(SCORE))
        return replace(self, frame=frame, spans={model: replace(self.spans[model], column=SCORE)})

    def has(self, column: str) -> bool:
        return column in self.frame.columns

    def changed(self) -> CrywolfError:
        """The error for two queries that do not see the same rows."""
        return CrywolfError(
            f"The rows of {self.account.source} changed between two queries.",
            "Use a table that stays put, such as a saved copy, with no random step in its query.",
        )
