"""The blind study: how large it should be, and what it shows of its raters."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import ndtr

from crywolf.data.ratings import read_ratings
from crywolf.errors import CrywolfError, option
from crywolf.metrics.goal import check_fraction
from crywolf.raters.calls import judged_ratings
from crywolf.raters.pipeline import Ends, Pipeline
from crywolf.raters.rerating import HistorySize
from crywolf.raters.votes import Votes, self_consistency
from crywolf.results import Estimate, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats
from crywolf.results.words import Cell, counted, per_hundred, percent, rough, stated_percent, whole
from crywolf.simulate.teams import Team
from crywolf.stats.forecast import PROBABLY
from crywolf.stats.intervals import proportion
from crywolf.stats.ranks import auc

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Marks:
    """How often a rater repeated their past decision, and was right on each class's gold."""

    rater: str
    self_consistency: Estimate
    gold: dict[str, Estimate]


@frozen
class StudyResult(Result):
    """`disputed` items drew different answers, and an adjudicator has `settled` some of them."""

    title: ClassVar[str] = "The blind study"

    items: int
    self_consistency: Estimate
    disputed: int
    settled: int
    raters: tuple[Marks, ...]

    def sentences(self) -> list[str]:
        value = self.self_consistency.value
        settled = f", and an adjudicator has settled {self.settled:,}" if self.settled else ""
        return [
            "No rater has met one of their own past items yet."
            if value is None
            else f"Shown their own past items blind, raters repeat their decision about "
            f"{per_hundred(value)} times in 100.",
            f"They disagree on {self.disputed:,} of {counted(self.items, 'item')}{settled}.",
        ]

    def tables(self) -> list[Table]:
        classes = list(self.raters[0].gold)
        columns = ["Rater", "Repeats own decision", *(f"Right on gold: {c}" for c in classes)]
        rows = [
            [m.rater, *(e.as_percent() for e in (m.self_consistency, *m.gold.values()))]
            for m in self.raters
        ]
        return [Table("Each rater", columns, rows)]

    def method(self) -> list[str]:
        return [
            "Every rater had the same items in an order of their own, with nothing to mark their "
            "own past items or the gold questions. Gold is scored class by class, and a skipped "
            "question counts as wrong."
        ]


def study_result(
    originals: pl.DataFrame, blind: pl.DataFrame, gold: pl.DataFrame, *, disputed: int, settled: int
) -> StudyResult:
    """Each table has `item` and `label`, and the first two `rater`. A null label is a skip."""
    again = originals.join(blind.drop_nulls(), ["item", "rater"], suffix="_now")
    marked = blind.join(gold, "item", suffix="_now")

    def agreeing(rows: pl.DataFrame, reason: str) -> Estimate:
        hits = int((rows["label"] == rows["label_now"]).sum())
        return proportion(hits, rows.height, _CONFIDENCE, if_none=reason)

    both = pl.concat([originals, blind.drop_nulls().join(originals, "item", "semi")])
    return StudyResult(
        items=originals.height,
        self_consistency=self_consistency(Votes.of(read_ratings(both)), _CONFIDENCE),
        disputed=disputed,
        settled=settled,
        raters=tuple(
            Marks(
                rater,
                agreeing(again.filter(rater=rater), "none seen yet"),
                {
                    name: agreeing(marked.filter(rater=rater, label_now=name), "none seen yet")
                    for name in gold["label"].unique().sort()
                },
            )
            for rater in originals["rater"].unique().sort()
        ),
    )


MOST_RATERS = 50
_TOTALS = (100, 200, 400, 800, 1600, 3200, 6400)
_RUNS, _TOLERANCE = 20, 0.1


@dataclass(frozen=True)
class Size:
    """What a study of `per_rater` items from each rater would give, in a typical run.

    `margin` is half the width of the interval of the raters' precision. `safe_chance` is how often
    some threshold was shown to be safe, and `safe_share` the share of items that it took over.
    """

    per_rater: int
    ratings_each: int
    hours_each: float
    margin: float
    safe_chance: float
    safe_share: float


@frozen
class StudySize(Result):
    """`per_rater` is about the fewest that reach the `margin`, if it is `reached` at all.

    `for_takeover` is the first size tried that would probably show a safe threshold, if any.
    In a project with a scored history, `history` advises on the study that uses all of it.
    """

    title: ClassVar[str] = "How large a study to run"

    per_rater: int
    reached: bool
    for_takeover: int | None
    raters: int
    margin: float
    prevalence: float
    consistency: float
    auc: float | None
    seconds: float
    sizes: tuple[Size, ...]
    history: HistorySize | None = None

    def sentences(self) -> list[str]:
        each = self.per_rater * self.raters
        aim = f"the raters' precision to within {self.margin * 100:.3g} points"
        if self.history and self.history.budget:
            return [
                *self.history.sentences(),
                f"For each rater's own figures, use the classic design, with "
                f"{option('per_rater', self.per_rater)}: each then rates {counted(each, 'item')}.",
            ]
        return [
            f"Draw {counted(self.per_rater, 'past decision')} from each of the {self.raters} "
            f"raters. That {'should' if self.reached else 'is still too few to'} measure {aim}.",
            f"Each rater then rates {counted(each, 'item')}: about "
            f"{each * self.seconds / 3600:.1f} hours, at {self.seconds:g} seconds an item.",
            self._on_takeover(),
        ]

    def _on_takeover(self) -> str:
        aim = "a threshold at which the model can safely take over"
        if self.for_takeover is None:
            return f"Even {self.sizes[-1].per_rater:,} from each would probably not show {aim}."
        if self.for_takeover <= self.per_rater:
            return f"It should also show {aim}."
        return f"To also show {aim}, draw about {self.for_takeover:,} from each."

    def tables(self) -> list[Table]:
        columns = ("Per rater", "Each rates", "Hours each", "Precision within")
        rows = [
            (
                whole(size.per_rater),
                whole(size.ratings_each),
                Cell(f"{size.hours_each:.1f}", size.hours_each),
                Cell(f"{size.margin * 100:.1f} points", size.margin),
                rough(size.safe_chance),
                rough(size.safe_share),
            )
            for size in self.sizes
        ]
        title = "Simulated classic studies" if self.history else "Simulated studies"
        classic = Table(title, (*columns, "Safe threshold found", "Its share"), rows)
        return [*(self.history.tables() if self.history else []), classic]

    def method(self) -> list[str]:
        model = "is a little noisier than one rater"
        if self.auc is not None:
            model = f"ranks their decisions with an AUC of about {self.auc:.2f}"
        return [
            *(self.history.method() if self.history else []),
            f"Each {'classic ' * bool(self.history)}size was played out {_RUNS} times on a "
            "simulated team that calls "
            f"{percent(self.prevalence)} of items positive and repeats its own answer "
            f"{stated_percent(self.consistency)} of the time, beside a model that {model}. It is "
            "a forecast: the real intervals come from real ratings.",
        ]


def study_size(
    raters: int,
    *,
    prevalence: float = 0.4,
    consistency: float = 0.9,
    auc: float | None = None,
    margin: float = 0.05,
    seconds: float = 20,
    seed: int = 0,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> StudySize:
    """Advise how many of each rater's past items a blind study should draw.

    `prevalence` is the share of decisions that are positive, `consistency` a guess at how often a
    rater repeats their own answer, `auc` how well the model's scores rank the decisions, and
    `seconds` the time for one rating. The advice aims to measure the raters' precision to within
    `margin`.

    >>> advice = cw.study_size(4, prevalence=0.3)
    >>> advice.per_rater < advice.for_takeover
    True
    """
    _check(raters, prevalence, consistency, margin, seconds)
    team, rng = _team(raters, prevalence, consistency), np.random.default_rng(seed)
    if auc is not None:
        check_fraction("auc", auc)
        team = _with_model(team, auc)
    sizes: list[Size] = []
    for done, total in enumerate(_TOTALS):
        on_progress(done, len(_TOTALS))
        sizes.append(_played(team, -(-total // raters), seconds, rng))
        if len(sizes) > 2 and sizes[-1].margin <= margin and sizes[-1].safe_chance >= PROBABLY:
            break
    nearest = min(sizes, key=lambda size: abs(np.log(size.margin / margin)))
    needed = nearest.per_rater * (nearest.margin / margin) ** 2  # A margin falls as the root.
    return StudySize(
        per_rater=max(5 * int(np.ceil(min(needed, sizes[-1].per_rater) / 5)), sizes[0].per_rater),
        reached=sizes[-1].margin <= margin,
        for_takeover=next((s.per_rater for s in sizes if s.safe_chance >= PROBABLY), None),
        raters=int(raters),
        auc=auc,
        margin=margin,
        prevalence=prevalence,
        consistency=consistency,
        seconds=seconds,
        sizes=tuple(sizes),
    )


def _check(
    raters: int, prevalence: float, consistency: float, margin: float, seconds: float
) -> None:
    if not isinstance(raters, Integral) or not 2 <= raters <= MOST_RATERS:
        raise CrywolfError(
            f"A study needs 2 to {MOST_RATERS} raters, not {raters!r}.",
            f"Choose who takes part with {option('raters')}. Three or more give a majority.",
        )
    check_fraction("prevalence", prevalence)
    check_fraction("consistency", consistency, above=0.5)
    check_fraction("margin", margin)
    if not isinstance(seconds, Real) or not 0 < seconds < np.inf:
        raise CrywolfError(f"A rating cannot take {seconds!r} seconds.", "Give a time such as 20.")


def _team(raters: int, prevalence: float, consistency: float) -> Team:
    """A team whose share of positive calls, and whose consistency, are about as given.

    A rare class is as hard to be consistent on as a common one, so the noise is found at an even
    balance. The raters then lean together until they call the right share positive.
    """
    team = Team(prevalence=prevalence)
    grid = np.linspace(-4, 4, 401)
    mass = np.exp(-(grid**2) / 2) / np.exp(-(grid**2) / 2).sum()

    def repeats(noise: float) -> float:
        yes = ndtr((grid + team.clarity) / noise)
        return float(mass @ (yes**2 + (1 - yes) ** 2)) - consistency

    noise = brentq(repeats, 1e-3, 1e3) if repeats(1e-3) > 0 > repeats(1e3) else 1e-3

    def calls(lean: float) -> float:
        yes = ndtr((np.array([team.clarity, -team.clarity]) + lean) / np.hypot(1, noise))
        return float(yes @ [prevalence, 1 - prevalence]) - prevalence

    lean, apart = brentq(calls, -1e4, 1e4), np.linspace(-1, 1, raters)
    return replace(
        team,
        noise=tuple(noise * (1 + 0.2 * apart)),
        leniency=tuple(lean + 0.2 * noise * np.roll(apart, 1)),
        model_noise=1.25 * noise,
    )


def _with_model(team: Team, auc: float) -> Team:
    """The team beside a model that ranks its decisions about this well, or as near as can be."""
    solo = replace(
        team, noise=(float(np.mean(team.noise)),), leniency=(float(np.mean(team.leniency)),)
    )

    def gap(noise: float) -> float:
        rated = replace(solo, model_noise=noise).overlap(
            10_000, np.random.default_rng(0), per_item=1
        )
        return abs((auc_of(rated.scores, rated.label == 1) or 0.5) - auc)

    return replace(team, model_noise=min(np.geomspace(0.1, 20, 30).tolist(), key=gap))


def auc_of(scores: Floats, is_positive: Bools) -> float | None:
    """The chance that a positive outscores a negative, with a tie as a half."""
    if is_positive.all() or not is_positive.any():
        return None
    return float(np.clip(auc(scores[~is_positive], scores[is_positive]), 0.001, 0.999))


def _played(team: Team, per_rater: int, seconds: float, rng: np.random.Generator) -> Size:
    items = per_rater * len(team.noise)
    margins, shares = np.array([_one_run(team, items, rng) for _ in range(_RUNS)]).T
    return Size(
        per_rater=per_rater,
        ratings_each=items,
        hours_each=items * seconds / 3600,
        margin=float(np.median(margins)),
        safe_chance=float(np.mean(shares > 0)),
        safe_share=float(np.median(shares[shares > 0])) if shares.any() else 0.0,
    )


def _one_run(team: Team, items: int, rng: np.random.Generator) -> tuple[float, float]:
    """The margin of the raters' precision, and the safe threshold's share."""
    study = team.blind_study(items, rng)
    if not study.label[study.original].any():
        return 0.5, 0.0
    votes = Votes(study.item, study.rater, study.label, items, len(team.noise), classes=2)
    said = study.label == 1
    judged = judged_ratings(votes, said, original=study.original, truth=None, workload=None)
    pipeline = Pipeline.of(study.scores, judged, None)
    precision = pipeline.precision(Ends()).estimate(_CONFIDENCE, if_none="")
    share = pipeline.taken(pipeline.safe(_TOLERANCE, 1 - _CONFIDENCE))
    return ((precision.high or 1) - (precision.low or 0)) / 2, share
