"""Reading two models' scores for the same items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crywolf import data
from crywolf.data.arrays import flat, score_array
from crywolf.data.roles import Columns
from crywolf.data.rows import own_groups
from crywolf.data.scores import Scores
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.audit.question import finite_score
from crywolf.jobs.comparison.betting import BOTH, BREAK_EVEN, NEITHER, ONLY_A, ONLY_B
from crywolf.jobs.comparison.sample import RINGS
from crywolf.jobs.rounds import rings
from crywolf.results.arrays import Floats, Ints

Thresholds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Pair:
    """Both models' scores, in one order of items."""

    a: Scores
    b: Scores

    def strata(self, thresholds: Thresholds, names: Sequence[str], *, ringed: bool) -> Ints:
        """Each item's cell. Where neither model acts, its ring is the nearer of the two models'."""
        both = (self.a.values, self.b.values)
        acts = [s >= _cut(s, t, name) for s, t, name in zip(both, thresholds, names, strict=True)]
        cells = np.array([NEITHER, ONLY_A, ONLY_B, BOTH], dtype=np.uint8)
        codes: Ints = cells[acts[0].view(np.uint8) + 2 * acts[1].view(np.uint8)]
        if ringed:
            near = [rings(s, int(act.sum()), RINGS) for s, act in zip(both, acts, strict=True)]
            codes += np.minimum(*near) * (codes == NEITHER)
        return codes


def _cut(scores: Floats, threshold: float | None, name: str) -> float:
    if threshold is None and not ((scores == 0) | (scores == 1) | (scores == -np.inf)).all():
        raise CrywolfError(
            f"The model {listing([name])} gives scores other than 0 and 1, and has no threshold.",
            f"Give {option('threshold')}: one for both models, or a pair.",
        )
    return 1.0 if threshold is None else threshold


def read_thresholds(threshold: Any) -> Thresholds:
    """One for each model, from one for both or a pair."""
    pair = list(threshold) if isinstance(threshold, list | tuple | np.ndarray) else [threshold] * 2
    if len(pair) != 2:
        raise CrywolfError(f"There are {len(pair)} thresholds.", "Give one, or one for each model.")
    a, b = (None if each is None else finite_score("threshold", each) for each in pair)
    return a, b


def read_measure(by: object) -> str:
    """What "better" means."""
    if (measure := str(by).lower()) not in BREAK_EVEN:
        raise CrywolfError(
            f"Models cannot be compared by {listing([by])}.",
            f"Choose one of {listing(list(BREAK_EVEN))}.",
        )
    return measure


def read_names(names: Any) -> tuple[str, str]:
    """What to call the two models."""
    if not isinstance(names, list | tuple) or len(names) != 2 or str(names[0]) == str(names[1]):
        raise CrywolfError(f"The names cannot be {names!r}.", 'Give two, as in ("old", "new").')
    return str(names[0]), str(names[1])


def read_pair(
    a: object,
    b: object,
    names: tuple[str, str],
    positive: object,
    columns: Columns | None,
    missing: str,
) -> Pair:
    """With no `b`, `a` is a table whose model column, or whose columns' heads, hold the `names`."""
    options: list[dict[str, Any]] = [{"columns": columns}] * 2
    if b is None:
        a = b = sheet = data.read_table(a, columns=columns, name="the scores")
        options = [{"columns": {"score": name}} for name in names]
        if sheet.find("model") is not None:
            options = [{"model": name} for name in names]
    first, second = (
        score_array(flat(source, "scores"), missing)  # Needs no polars.
        if isinstance(source, np.ndarray) and source.dtype.kind in "biuf"
        else data.read_scores(source, positive=positive, missing=missing, **own)
        for source, own in zip((a, b), options, strict=True)
    )
    if first.items is None and second.items is None and len(first.values) == len(second.values):
        return Pair(first, second)
    return _aligned(first, second, names, missing)


def _aligned(a: Scores, b: Scores, names: tuple[str, str], missing: str) -> Pair:
    import polars as pl

    if a.items is None and b.items is None:
        raise CrywolfError(
            f"{names[0]} has {len(a.values):,} scores and {names[1]} has {len(b.values):,}.",
            "Give both the same items in the same order, or give tables with an item column.",
        )
    left, right = (
        pl.DataFrame(
            {"item": np.arange(len(s.values)).astype(str) if s.items is None else s.items}
        ).with_row_index(side)
        for s, side in ((a, "a"), (b, "b"))
    )
    rows = left.join(right, on="item", how="full", coalesce=True, maintain_order="left_right")
    shared = rows.drop_nulls()
    if not shared.height or (shared.height < rows.height and missing != "drop"):
        lone = rows.filter(pl.col("a").is_null() | pl.col("b").is_null())["item"]
        raise CrywolfError(
            f"Only one of the two models has a row for {listing(lone.to_list(), most=3)}.",
            f"Score the same items with both, or leave those out with {option('missing', 'drop')}.",
        )
    items = shared["item"]
    return Pair(_taken(a, shared["a"].to_numpy(), items), _taken(b, shared["b"].to_numpy(), items))


def _taken(scores: Scores, rows: Ints, items: Any) -> Scores:
    return replace(
        scores,
        values=scores.values[rows],
        items=items,
        weights=None if scores.weights is None else scores.weights[rows],
        groups=None if scores.groups is None else own_groups(scores.groups[rows]),
        account=scores.account.without(len(scores.values) - len(rows), "with one model only"),
    )
