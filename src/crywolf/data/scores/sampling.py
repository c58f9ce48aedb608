"""What the scores say against the labels being people's own, on a random part of the items."""

from collections.abc import Sequence
from dataclasses import replace
from math import lgamma, log
from operator import gt
from typing import TYPE_CHECKING

import narwhals as nw
import numpy as np

from crywolf.data.classes import is_pipeline_class
from crywolf.data.engines.engine import GROUP, PART, POSITIVE, SCORE, UNLABELLED, Frame, LazyScores
from crywolf.data.roles import HEAD, naming, on_pools, plain_name, question, says
from crywolf.data.scores import LabelReading
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import SHORT, percent, score_text, shortest

if TYPE_CHECKING:
    from crywolf.data.engines.bins import Bins

PLAINLY = 1e-4
"""The most often that a truly random sample is refused."""
_CUTS = 40
_BY_PEOPLE = {"people did give these": {"human_labels": True}}


def require_both_classes(source: str, classes: Sequence[str], reading: LabelReading) -> None:
    """Before blank rows are taken as unread, ask whether only one class was marked."""
    if len(classes) < 2 and reading.get("blank") is None:
        raise CrywolfError(
            f"Every label in {source} is {listing(classes)}, so the blanks could be the other "
            "class, and not rows that nobody read.",
            f"If they are negative, say so with {option('blank', 'negative')}. If nobody read "
            f"them, add {option('blank', 'unknown')}.",
        )


def require_random(scores: LazyScores, classes: Sequence[str], reading: LabelReading) -> None:
    """Refuse labelled rows that are plainly no random part of all the rows."""
    source = scores.account.source
    require_both_classes(source, classes, reading)
    frame = scores.frame.with_columns((1 - nw.col(UNLABELLED)).alias(POSITIVE))
    parts = [frame]
    if scores.has(PART):
        frames = scores.engine.collect(frame).partition_by(PART)
        parts = [nw.from_native(each.lazy()) for each in frames]
    tests = [(model, part) for model in scores.models for part in parts]
    for model, part in tests:
        one = replace(scores, frame=part).of(model)
        bins = _bins(one)
        items, labelled = (np.cumsum(x[::-1], dtype=float) for x in (bins.items, bins.positives))
        rows = _spread(items)
        size = mean_group_size(one, part, POSITIVE)
        chance, row, _ = least_likely_cut(items[rows, None], labelled[rows, None], size)
        if chance * len(tests) < PLAINLY:
            cut = shortest(bins.lows[::-1][rows[row]], digits=SHORT)
            ours, every = (each[rows[row]] / each[-1] for each in (labelled, items))
            raise CrywolfError(
                f"The labelled rows of {source} are no random part of it: {percent(ours)} of "
                f"them score {score_text(cut)} or more, against {percent(every)} of all rows.",
                f"{on_pools(scores.account.random_rows)} Or label a random sample, or let `crywolf "
                "audit` choose one. If you know each labelled row's chance of being picked, give "
                "one over it in a column 'sample_weight'. Or, in place of the random sample, count "
                f"the blanks against the goal with {option('blank', 'unknown')}.",
            )


def _bins(scores: LazyScores) -> "Bins":
    from crywolf.data.engines.bins import Bins  # It loads scipy, which most tables never need.

    wide = scores.frame.with_columns(nw.col(SCORE).cast(nw.Float64))
    return Bins.of(replace(scores, frame=wide)).evened()


def _spread(items: Floats) -> Ints:
    """Some rows of these running counts, and the last. They crowd at the ends, as queues do."""
    steps = np.geomspace(1, items[-1], _CUTS // 3)
    ranks = np.concatenate([steps, items[-1] - steps, np.linspace(0, items[-1], _CUTS // 3)])
    return np.unique(np.searchsorted(items, ranks).clip(max=len(items) - 1))


def least_likely_cut(
    items: Floats, labelled: Floats, design_effect: float
) -> tuple[float, int, int]:
    """Binomial tests of how many labelled rows lie above each cut, with Bonferroni's correction.

    The counts run down the rows to their totals, with a column for each stratum. It gives the
    tests' chance, and the worst row and column. Drawing without replacement only thins the tails.
    """
    from scipy.special import betainc

    fewer = np.where(2 * labelled[-1] < items[-1], labelled, items - labelled) / design_effect
    above, below, share = fewer, fewer[-1] - fewer, items / np.maximum(items[-1], 1)
    tested = (fewer[-1] > 0) & (share > 0) & (share < 1)
    tails = betainc(above + 1e-300, below + 1, share), betainc(below + 1e-300, above + 1, 1 - share)
    chances = np.where(tested, np.minimum(*tails), 1)
    row, column = np.unravel_index(np.argmin(chances), chances.shape)
    return float(2 * max(tested.sum(), 1) * chances[row, column]), int(row), int(column)


def mean_group_size(scores: LazyScores, frame: Frame, by: str) -> float:
    """That of an item's group, among rows that are alike in the column `by`, where it is largest.

    It is the design effect if whole groups were drawn, and their items are all alike.
    """
    if not scores.has(GROUP):
        return 1
    sizes = frame.filter(~nw.col(GROUP).is_null()).group_by(GROUP, by).agg(nw.len())
    size = nw.col("len").cast(nw.Float64)
    sums = sizes.with_columns(squares=size * size).group_by(by)
    found = scores.engine.collect(sums.agg(size.sum(), nw.col("squares").sum()))
    return float((found["squares"] / found["len"]).to_numpy().max(initial=1))


def ask_about_cuts(
    scores: LazyScores,
    sides: tuple[int, int],
    classes: Sequence[str],
    *,
    unasked: bool,
) -> None:
    """Labels that the model made agree with it perfectly. `sides` counts the two kinds.

    `unasked` models were taken from a table's columns by their looks alone.
    """
    source, name = scores.account.source, scores.account.roles["label"]
    advice = f"Name the column of people's labels with {naming('label')}."
    if classes and all(map(is_pipeline_class, classes)):
        raise question(
            f"Column {listing([name])} of {source} has {listing(classes)}, as a model writes.",
            _BY_PEOPLE,
            advice,
        )
    # The log of the chance that the labels would fall into this order by luck.
    by_luck = lgamma(sides[0] + 1) + lgamma(sides[1] + 1) - lgamma(sum(sides) + 1)
    if by_luck > log(1e-6) or says(name, "truth"):
        return
    if scores.has(UNLABELLED):
        scores = replace(scores, frame=scores.frame.filter(nw.col(UNLABELLED) == 0))
    first = scores.engine.collect(scores.frame.head(HEAD))
    is_positive = first[POSITIVE].to_numpy() > 0
    for model, span in scores.spans.items():
        if not may_be_cut([first[span.column].to_numpy()], is_positive, ()):
            continue
        one = scores.of(model)
        lowest, highest = _inner_ends(one)
        if lowest <= highest:
            continue
        if unasked and (span.low, highest, lowest, span.high) == (0, 0, 1, 1):
            raise CrywolfError(
                f"Column {listing([model])} of {source} equals the labels, so it may be no model.",
                f"Name the models with {option('models')}.",
            )
        if _looks_cut(_bins(one), lowest - highest, plain_name(name) == "label"):
            raise question(
                f"The label in column {listing([name])} of {source} is exactly the score cut at a "
                f"threshold, {score_text(shortest(lowest, highest))}, so it could be the model's "
                "own decision.",
                _BY_PEOPLE,
                advice,
            )


def may_be_cut(models: Sequence[Floats], is_positive: Bools, classes: Sequence[str]) -> bool:
    """From the first rows, where some negative nearly always outranks a positive."""
    lowest = (each[is_positive & (each > -np.inf)].min(initial=np.inf) for each in models)
    highest = (each[~is_positive].max(initial=-np.inf) for each in models)
    return any(map(is_pipeline_class, classes)) or any(map(gt, lowest, highest))


def _inner_ends(scores: LazyScores) -> tuple[float, float]:
    """The lowest score of a positive, and the highest of a negative."""
    score, positive = nw.when(nw.col(SCORE) > -np.inf).then(SCORE), nw.col(POSITIVE) == 1
    sides = {"up": nw.when(positive).then(score), "down": nw.when(~positive).then(score)}
    ranges = scores.engine.survey(scores.frame, None, {}, sides).ranges
    return ranges["up"][0], ranges["down"][1]


def _looks_cut(bins: "Bins", gap: float, is_called_label: bool) -> bool:
    """A model that is really perfect leaves the classes far apart; a cut leaves no special gap."""
    scored = bins.lows > -np.inf
    gaps = np.sort(bins.lows[scored][1:] - bins.highs[scored][:-1])
    if not is_called_label:
        return len(gaps) >= 2
    return len(gaps) >= 4 and gap <= max(
        1.5 * gaps[-2], (bins.highs[-1] - bins.lows[scored][0]) / 20
    )
