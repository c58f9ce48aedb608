"""Two models' scores for the same items, cut into cells by which of them acts."""

from dataclasses import replace
from typing import Any

import numpy as np

from crywolf import data
from crywolf.data.hashing import keyed_hash, mix
from crywolf.data.options import Missing, Reading, check_options
from crywolf.data.rows import own_groups
from crywolf.data.scores import Scores
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.comparison.betting import BOTH, NEITHER, ONLY_A, ONLY_B
from crywolf.jobs.comparison.design import ComparisonDesign
from crywolf.jobs.comparison.sample import RINGS
from crywolf.jobs.pool import Pool, require_whole
from crywolf.jobs.sampler import rings
from crywolf.results.arrays import Floats, Ints


class PairPool(Pool):
    """Both models' scores, in one order of items. Either one's table may give the groups."""

    def __init__(self, a: Scores, b: Scores, seed: int) -> None:
        super().__init__(replace(a, groups=b.groups) if a.groups is None else a, {}, seed)
        require_whole(b)
        self._others, self.inputs = b.values, (a.account, b.account)

    def fingerprint(self, codes: Ints) -> str:
        hashes = keyed_hash(len(self) if self._items is None else self._items, seed=0)
        return f"{int(mix(hashes + codes.astype(np.uint64)).sum()):016x}"

    def strata(self, design: ComparisonDesign) -> Ints:
        """Each item's cell. Where neither model acts, its ring is the nearer of the two models'."""
        both, thresholds, names = (self.scores, self._others), design.thresholds, design.names
        acts = [s >= _cut(s, t, name) for s, t, name in zip(both, thresholds, names, strict=True)]
        cells = np.array([NEITHER, ONLY_A, ONLY_B, BOTH], dtype=np.uint8)
        codes: Ints = cells[acts[0].view(np.uint8) + 2 * acts[1].view(np.uint8)]
        if design.measure_all or design.by == "f1":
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


def read_pair(a: object, b: object, design: ComparisonDesign, reading: Reading) -> PairPool:
    """With no `b`, `a` is a table whose model column, or whose columns' heads, hold the `names`."""
    check_options(reading, labelled=False)
    names, each = design.names, [reading, reading]
    if b is None:
        columns, encoding = reading.get("columns"), reading.get("encoding")
        a = b = sheet = data.read_table(a, columns=columns, name="the scores", encoding=encoding)
        each = [{**reading, "columns": {"score": name}} for name in names]
        if sheet.find("model") is not None:
            each = [{**reading, "model": name} for name in names]
    first, second = data.read_scores(a, **each[0]), data.read_scores(b, **each[1])
    if first.items is None and second.items is None and len(first.values) == len(second.values):
        return PairPool(first, second, design.seed)
    return PairPool(*_aligned(first, second, names, reading.get("missing")), design.seed)


def _aligned(
    a: Scores, b: Scores, names: tuple[str, str], missing: Missing | None
) -> tuple[Scores, Scores]:
    import polars as pl

    from crywolf.data.matching import positions_in

    if a.items is None and b.items is None:
        raise CrywolfError(
            f"{names[0]} has {len(a.values):,} scores and {names[1]} has {len(b.values):,}.",
            "Give both the same items in the same order, or give tables with an item column.",
        )
    ours, theirs = (
        pl.Series(np.arange(len(s.values)).astype(str)) if s.items is None else s.items
        for s in (a, b)
    )
    in_b = positions_in(theirs, ours)
    rows = np.flatnonzero(in_b >= 0)
    if not len(rows) or (len(rows) < max(len(ours), len(theirs)) and missing != "drop"):
        lone = [*ours.filter(in_b < 0), *theirs.filter(positions_in(ours, theirs) < 0)]
        raise CrywolfError(
            f"Only one of the two models has a row for {listing(lone, most=3)}.",
            f"Score the same items with both, or leave those out with {option('missing', 'drop')}.",
        )
    return _taken(a, rows, items := ours.gather(rows)), _taken(b, in_b[rows], items)


def _taken(scores: Scores, rows: Ints, items: Any) -> Scores:
    return replace(
        scores,
        values=scores.values[rows],
        items=items,
        weights=None if scores.weights is None else scores.weights[rows],
        groups=None if scores.groups is None else own_groups(scores.groups[rows]),
        account=scores.account.without(len(scores.values) - len(rows), "with one model only"),
    )
