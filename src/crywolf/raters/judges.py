"""LLM judges beside the raters: whether each can replace one, and which judge is better.

Each verdict is a paired non-inferiority test on Cohen's kappa, with Holm's (1979) correction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import polars as pl

from crywolf.data.ratings import Ratings
from crywolf.data.roles import Columns
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.design import totals
from crywolf.metrics.goal import check_confidence
from crywolf.raters import premises
from crywolf.raters.agreement import Level, agreement, level_of
from crywolf.raters.coefficients import interval_alpha
from crywolf.raters.panel import Panel, Unanswered, align, read_answers
from crywolf.raters.votes import Votes, as_percent, named, shares
from crywolf.results import HIDDEN, Estimate, Result, Table, Verdict, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.result import plain
from crywolf.results.words import counted, per_hundred, percent, score_text, stated_percent
from crywolf.stats.forecast import rounded_up
from crywolf.stats.holm import holm
from crywolf.stats.influence import Figure

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


class References:
    """What each item's answers are compared with. Without `grades`, all classes are 1 apart.

    A rating's reference is each of the item's other raters in turn, or its gold label. Averaged
    over the item's ratings, a judge's reference is then the item's shares of votes. Kappa is 1 -
    the mean distance from the reference / the mean distance if the same answers were shuffled.
    """

    def __init__(
        self, votes: Votes, gold: Ints | None, weights: Floats, grades: Floats | None
    ) -> None:
        self.votes, self.weight, self._grades = votes, weights / weights.sum(), grades
        self.gold = np.full(votes.items, -1) if gold is None else gold
        tally, known = votes.tally, np.flatnonzero(self.gold >= 0)
        self._vote_share = tally.votes / votes.voters[tally.item]
        voted = self.gold[tally.item] < 0
        self._item = np.append(tally.item[voted], known)
        self._label = np.append(tally.label[voted], self.gold[known])
        self._share = np.append(self._vote_share[voted], np.ones(len(known)))
        self._mass = self._share * self.weight[self._item]
        self.class_shares = totals(self._label, self._mass, votes.classes)
        units = votes.per_unit(self.weight)
        self._typical_unit = float(units @ units)

    @cached_property
    def _distance(self) -> Floats:
        """Answers by references. The last row is for no answer, which is as wrong as can be."""
        apart, grades = 1 - np.eye(self.votes.classes), self._grades
        if grades is not None:
            apart = (np.subtract.outer(grades, grades) / np.ptp(grades)) ** 2
        return np.vstack([apart, apart.max(axis=0)])

    def raters_kappa(self) -> Figure:
        votes, tally = self.votes, self.votes.tally
        from_gold = self._distance[tally.label, self.gold[tally.item]] * self._vote_share
        apart = votes.per_item(from_gold)
        if (self.gold < 0).any():
            graded = None if self._grades is None else interval_alpha(votes, self._grades)
            apart = np.where(self.gold < 0, (graded or votes).apart, apart)
        return self._kappa(apart, tally.item, tally.label, self._vote_share)

    def kappa(self, labels: Ints) -> Figure:
        """Of a judge that gives each item one of the classes, or -1 for no answer."""
        apart = totals(self._item, self._share * self._distance[labels[self._item], self._label])
        every = np.arange(len(labels))
        return self._kappa(apart, every, labels % len(self._distance), np.ones(len(labels)))

    def matches(self, labels: Ints | None) -> dict[str, Floats | Ints]:
        """Rows for `shares`: for each class in each reference, how much of it a judge matches.

        With no `labels`, how much a rater does.
        """
        votes, tally = self.votes, self.votes.tally
        if labels is None:
            gold = self.gold[tally.item]
            others = votes.seconded / tally.votes
            right = votes.per_item(self._vote_share * (tally.label == gold))
            matched = np.append(others[gold < 0], right[self.gold >= 0])
        else:
            matched = labels[self._item] == self._label
        unit = votes.unit_of(self._item)
        total = self._mass * votes.items
        return {"label": self._label, "unit": unit, "hits": matched * total, "total": total}

    def likeliest(self) -> Ints:
        """Each item's gold label or majority. A tie is drawn by lot, the same way every time."""
        lot = np.random.default_rng(0).random(len(self._item))
        order = np.lexsort((lot, self._share.round(9), self._item))
        return self._label[order[np.cumsum(np.bincount(self._item)) - 1]]

    def _kappa(self, apart: Floats, item: Ints, label: Ints, share: Floats) -> Figure:
        """Each `item` gets a `share` of each `label`, and lies `apart` from its reference."""
        said = totals(label, share * self.weight[item], len(self._distance))
        of_answer, of_reference = self._distance @ self.class_shares, said @ self._distance
        expected = float(said @ of_answer)
        observed = float(self.weight @ apart)
        ratio = observed / expected
        by_chance = totals(item, share * of_answer[label])
        by_chance += totals(self._item, self._share * of_reference[self._label])
        pull = ratio * (by_chance - 2 * expected) - (apart - observed)
        # The imagined unit is answered as far off as a wrong answer drawn by chance.
        unseen = self._typical_unit / float(1 - said[:-1] @ self.class_shares)
        return Figure(1 - ratio, self.votes.per_unit(self.weight * pull / expected), unseen)


_ANSWERS = {Verdict.MET: "yes", Verdict.NOT_MET: "no", Verdict.UNDECIDED: "undecided"}


@dataclass(frozen=True)
class Judge:
    """`verdict` says whether it can replace a rater, and `items_needed` what might settle that.

    `lead` is its `kappa` minus a rater's, and `behind_best` the first judge's minus its own; it is
    `beaten` if that is shown to be above zero. `thresholds` has the lowest score of each class but
    the lowest, for a judge that gives scores.
    """

    name: str
    verdict: Verdict
    kappa: Estimate
    lead: Estimate
    behind_best: Estimate
    beaten: bool
    items_needed: int | None
    unanswered: int
    thresholds: dict[str, float] | None


@frozen
class Judges(Result):
    """`judges` has the best first. `human` is a rater's kappa, and `bar` the least that will do."""

    title: ClassVar[str] = "Can a judge replace a rater?"

    judges: tuple[Judge, ...]
    human: Estimate
    bar: float
    items: int
    gold_items: int
    classes: tuple[str, ...]
    graded: bool
    tolerance: float
    confidence: float
    panel: Panel = field(metadata=HIDDEN)
    references: References = field(metadata=HIDDEN)
    others: pl.DataFrame = field(metadata=HIDDEN)

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """Where the reference has a `label`, how often a `rater` and the first `judge` give it."""
        rater, judge = (
            shares(pl.DataFrame(self.references.matches(labels)), ["label"], self.confidence)
            for labels in (None, self.panel.labels[self.judges[0].name])
        )
        return pl.DataFrame(
            [
                pl.Series("label", self.classes).gather(rater["label"]),
                pl.Series("share", self.references.class_shares).gather(rater["label"]),
                *rater.select(named("rater")),
                *judge.select(named("judge")),
            ]
        )

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A table for `check`: each judge's `prediction` beside each item's `label`.

        The label is the gold one or the raters' majority, with ties drawn by lot, since leaving
        out those hard items would flatter the judge. The answers' other columns come along.
        """
        panel, names = self.panel, pl.Series([*self.classes, None], dtype=pl.String)
        shared = {"item": panel.ratings.items, "label": names.gather(self.references.likeliest())}
        extras = {"group": panel.ratings.groups, "sample_weight": panel.weights}
        shared |= {k: pl.Series(v) for k, v in extras.items() if v is not None and np.ptp(v)}
        any_row = np.max(list(panel.rows.values()), axis=0)
        return pl.concat(
            pl.DataFrame(shared)
            .with_columns(judge=pl.lit(name), prediction=names.gather(panel.labels[name]))
            .select("item", "judge", "prediction", pl.exclude("item", "judge", "prediction"))
            .hstack([column.gather(np.where(rows < 0, any_row, rows)) for column in self.others])
            for name, rows in panel.rows.items()
        )

    def to_dict(self) -> dict[str, Any]:
        """All but `answers`."""
        return {**super().to_dict(), "per_class": plain(self.per_class)}

    def sentences(self) -> list[str]:
        return [*self._on_replacing(), *self._on_the_best(), *self._on_the_bar(), *self._cautions()]

    def tables(self) -> list[Table]:
        several = len(self.judges) > 1
        rows = [("A rater", "", str(self.human), "")]
        for place, each in enumerate(self.judges):
            behind = f"behind by {each.behind_best}" if each.beaten else "too close to call"
            rank = behind if place else "first"
            rows.append((each.name, _ANSWERS[each.verdict], str(each.kappa), rank))
        columns = ("", "Replaces a rater", "Agreement beyond chance", "Against the first")
        by_class = [
            (row["label"], percent(row["share"]), *(as_percent(row, x) for x in ("rater", "judge")))
            for row in self.per_class.to_dicts()
        ]
        return [
            Table("The judges", columns[: 3 + several], [row[: 3 + several] for row in rows]),
            Table(
                f"How often each gives the same label as {self._reference}",
                ("Label", "Share", "A rater", self.judges[0].name),
                by_class,
            ),
        ]

    def method(self) -> list[str]:
        kappa = "kappa, weighted by the squared distance" if self.graded else "kappa"
        gold = f"the gold label ({counted(self.gold_items, 'item')}), or else "
        unit = "items" if self.panel.ratings.groups is None else "groups"
        return [
            f"Each rating is compared with {gold * bool(self.gold_items)}each of the item's other "
            "raters, and each judge with those same references. Agreement beyond chance is Cohen's "
            f"{kappa}: 1 is perfect, and a judge that guesses or always says the same gets 0.",
            f"To replace a rater, a judge must keep {stated_percent(1 - self.tolerance)} of a "
            f"rater's kappa, and fall short of 1 by at most {stated_percent(self.tolerance)} more "
            "than a rater does.",
            f"The tests are paired and large-sample, and take {unit} to be independent. At "
            f"{stated_percent(self.confidence)} confidence, one risk covers every yes, one every "
            "no, and one every difference between judges. The items must be a random sample on "
            "which no prompt was tuned.",
        ]

    def chart(self) -> Chart:
        """Each judge's agreement beyond chance, beside a rater's."""
        from crywolf.charts.intervals import judges_chart

        judges = {each.name: (each.kappa, each.verdict) for each in self.judges}
        return judges_chart(self.human, judges, self.bar)

    @property
    def _reference(self) -> str:
        if self.gold_items == self.items:
            return "the gold labels"
        return "the gold labels or other raters" if self.gold_items else "the other raters"

    def _named(self, verdict: Verdict) -> list[str]:
        return [each.name for each in self.judges if each.verdict is verdict]

    def _on_replacing(self) -> list[str]:
        able, open_ = self._named(Verdict.MET), self._named(Verdict.UNDECIDED)
        sure = f"with {stated_percent(self.confidence)} confidence"
        items = counted(self.items, "item")
        if able:
            can = "can each" if able[1:] else "can"
            said = [f"Yes: {listing(able)} {can} replace a rater, {sure}."]
            return said + [f"{items} cannot settle it for {listing(open_)}."] * bool(open_)
        if not open_:
            who = f"none of the {len(self.judges)} judges can"
            who = who if self.judges[1:] else f"{listing([self.judges[0].name])} cannot"
            return [f"No: {who} replace a rater, {sure}."]
        first = next(each for each in self.judges if each.name == open_[0])
        side = "above" if (first.kappa.value or 0) > self.bar else "below"
        then = "but so near it that more items are unlikely to settle it"
        if first.items_needed:
            then = f"and about {first.items_needed:,} items in all would probably show that"
        return [
            f"Undecided: {items} cannot show whether {listing(open_)} can replace a rater.",
            f"So far {listing([first.name])} is {side} the bar, {then}.",
        ]

    def _on_the_best(self) -> list[str]:
        best, *rest = self.judges
        if not rest:
            return []
        name, close = listing([best.name]), [each.name for each in rest if not each.beaten]
        if not close:
            others = "every other judge" if rest[1:] else listing([rest[0].name])
            return [f"{name} is better than {others}, and the difference is real."]
        said = f"{name} comes first, but its lead over {listing(close)} could be luck."
        beaten = [each.name for each in rest if each.beaten]
        return [said + f" It is really better than {listing(beaten)}." * bool(beaten)]

    def _on_the_bar(self) -> list[str]:
        best, human = self.judges[0], self.human.value or 0
        grades = ", and a near miss in grades is a small error" * self.graded
        said = [
            f"On a scale where 0 is chance and 1 is perfect{grades}, a rater agrees with "
            f"{self._reference} at {human:.3f}, and {listing([best.name])} at "
            f"{best.kappa.value:.3f}. The bar is {self.bar:.3f}: a rater's level, less a tolerance "
            f"of {stated_percent(self.tolerance)}."
        ]
        if human < premises.LOW_KAPPA and not all(
            each.verdict is Verdict.NOT_MET for each in self.judges
        ):
            said.append("That is a low bar: one rater's labels are themselves unreliable here.")
        return said

    def _cautions(self) -> list[str]:
        best, name = self.judges[0], listing([self.judges[0].name])
        short = self.per_class.filter(pl.col("judge_high") < pl.col("rater_low"))
        said = [
            f'Where the reference is "{row["label"]}", {name} agrees {per_hundred(row["judge"])} '
            f"times in 100, and a rater {per_hundred(row['rater'])}."
            for row in short.sort(pl.col("judge") / pl.col("rater")).head(1).to_dicts()
        ]
        if best.unanswered:
            said.append(f"{counted(best.unanswered, 'missing answer')} counted against {name}.")
        if best.thresholds:
            cuts = [f'"{label}" from {score_text(at)}' for label, at in best.thresholds.items()]
            said.append(
                f"{name} gives scores, cut so that it uses each label as often as raters do: "
                f"{', '.join(cuts[:9])}{' and so on' * (len(cuts) > 9)}."
            )
        return said


_KAPPAS, _LEADS = (-1.0, 1.0), (-2.0, 2.0)
_MOST_GROWTH = 30  # A forecast past this rests on a gap that is mostly noise.


def assess_judges(
    answers: Any,
    ratings: Any,
    *,
    tolerance: float = 0.1,
    confidence: float = 0.95,
    positive: Any = None,
    level: Literal["nominal", "interval"] | None = None,
    order: Sequence[object] | None = None,
    gold: Any = None,
    models: Sequence[str] | None = None,
    missing: Unanswered = "error",
    columns: Columns | None = None,
    rating_columns: Columns | None = None,
    raters: Sequence[str] | None = None,
    lower_is_positive: bool = False,
    random_sample: bool = False,
    human_labels: bool = False,
    encoding: str | None = None,
) -> Judges:
    """Say whether each judge can replace a rater, and whether the best is really the best.

    `answers` has a row for each item and judge, or a column for each judge, with labels, grades
    or scores; `models` picks some judges by name. A judge can replace a rater if, allowing for
    chance, it disagrees with raters at most `1 + tolerance` times as much as they do with each
    other, and keeps `1 - tolerance` of their agreement.

    `positive` reduces the labels to those classes or not. `order` lists grades from lowest to
    highest; at the `level` "interval", near misses then cost less than far ones. `gold` has true
    labels to use as the reference. `missing` says what becomes of an item that some judge did not
    answer with one of the raters' labels. `columns` names the answers' columns by role, and
    `rating_columns` and `raters` those of the ratings. With `lower_is_positive`, answers are
    scores to negate. `human_labels` says that every rater is a person who rated alone, where one
    looks like a copy, a judge or a coin, and `random_sample` that the rated items are one, where a
    column suggests several sources. `encoding` is that of every text file.

    >>> from crywolf.simulate.teams import Team
    >>> rated = Team(model_noise=0.3).overlap(500, np.random.default_rng(0))  # Simulated.
    >>> answers = {"item": range(500), "score": rated.scores}
    >>> cw.assess_judges(answers, rated.ratings()).sentences()[0]
    "Yes: 'score' can replace a rater, with 95% confidence."
    """
    check_confidence(confidence)
    premises.check_tolerance(tolerance)
    rated = premises.read_references(
        ratings,
        positive,
        columns=rating_columns,
        raters=raters,
        order=order,
        gold=gold,
        beside_a_model={"random_sample": random_sample, "human_labels": human_labels},
        encoding=encoding,
    )
    graded = positive is None and _graded(rated, level, order)
    read = read_answers(answers, rated.classes, models, columns, encoding)
    aligned = partial(align, read, graded=graded, negated=lower_is_positive)
    panel = aligned(rated, positive, missing)
    given = {listing([name]): values for name, values in panel.given.items()}
    if guessers := [] if human_labels else premises.require_people(panel.ratings, given):
        with premises.without(guessers, rated) as others:
            panel = aligned(others, positive, missing)
    references = _references(panel, rated.grades if graded else None)
    human = references.raters_kappa()
    kappas = {name: references.kappa(labels) for name, labels in panel.labels.items()}
    kappas = dict(sorted(kappas.items(), key=lambda pair: -round(pair[1].value, 12)))
    _refuse_backward_scores(kappas, panel)
    return Judges(
        judges=_judged(kappas, human, panel, tolerance, confidence),
        human=human.estimate(confidence, _KAPPAS),
        bar=max(0, (1 - tolerance) * human.value, 1 - (1 + tolerance) * (1 - human.value)),
        items=references.votes.items,
        gold_items=int((references.gold >= 0).sum()),
        classes=panel.ratings.classes,
        graded=graded,
        tolerance=tolerance,
        confidence=confidence,
        panel=panel,
        references=references,
        others=read.others,
        notes=(*read.notes, *premises.left_out(guessers)),
        inputs=panel.accounts,
    )


def _graded(ratings: Ratings, level: Level | None, order: object) -> bool:
    """Numbers may be grades or names. They are evidently grades if raters mostly miss narrowly."""
    if level not in (None, "nominal", "interval"):
        raise CrywolfError(
            f"There is no level {level!r} for judges.",
            f"Give {option('level')} 'nominal' or 'interval'.",
        )
    if level is not None or order is not None:
        return level_of(level or "interval", order, ratings) == "interval"
    if ratings.grades is None or len(ratings.classes) < 3:
        return False
    agreed = agreement(ratings)
    if (agreed.alpha_interval.low or 0) > (agreed.alpha_nominal.value or 0):
        return True
    raise CrywolfError(
        f"The labels {listing(ratings.classes)} could be grades, or the names of classes.",
        f"For grades, where a near miss is a small error, give {option('level', 'interval')}. "
        f"Otherwise give {option('level', 'nominal')}.",
    )


def _references(panel: Panel, grades: Floats | None) -> References:
    ratings = panel.ratings
    references = References(Votes.of(ratings), ratings.gold, panel.weights, grades)
    if len(used := np.flatnonzero(references.class_shares)) == 1:
        raise CrywolfError(
            f"Every reference is {listing([ratings.classes[used[0]]])}, so a judge that always "
            "said so would look perfect.",
            "Rate items of the other classes too.",
        )
    return references


def _refuse_backward_scores(kappas: dict[str, Figure], panel: Panel) -> None:
    if backward := [name for name in panel.thresholds if kappas[name].p_below(0) < 0.001]:
        raise CrywolfError(
            f"The scores of {listing(backward)} are lower on the items that raters call "
            f"{listing(panel.ratings.classes[-1:])}, so they run the wrong way.",
            f"Check {option('positive')} or {option('order')}. If low scores mean positive, say "
            f"so with {option('lower_is_positive', True)}.",
        )


def _judged(
    kappas: dict[str, Figure], human: Figure, panel: Panel, tolerance: float, confidence: float
) -> tuple[Judge, ...]:
    """`kappas` has the best first."""
    risk, best, count = 1 - confidence, next(iter(kappas.values())), len(kappas)
    bars = [_bars(kappa, human, tolerance) for kappa in kappas.values()]
    # To be met, each bar must be cleared. To be missed, any will do, so they share the risk.
    met = holm(np.array([max(f.p_above(at) for f, at in each) for each in bars]), risk)
    missed = holm(np.array([2 * min(f.p_below(at) for f, at in each[:2]) for each in bars]), risk)
    # Any judge might have come first, so the intervals hold for every pair at once.
    pair_risk = risk / max(count * (count - 1) / 2, 1)
    found = []
    for place, (name, kappa) in enumerate(kappas.items()):
        verdict = Verdict.MET if met[place] else Verdict.UNDECIDED
        verdict = Verdict.NOT_MET if missed[place] else verdict
        nearest, at = min(bars[place], key=lambda bar: bar[0].value - bar[1])
        behind = best.minus(kappa).estimate(1 - pair_risk, _LEADS)
        found.append(
            Judge(
                name=name,
                verdict=verdict,
                kappa=kappa.estimate(confidence, _KAPPAS),
                lead=kappa.minus(human).estimate(confidence, _LEADS),
                behind_best=behind if place else Estimate.undefined("it comes first"),
                beaten=(behind.low or 0) > 0,
                items_needed=_items(nearest.growth_needed(at, risk / count), panel)
                if verdict is Verdict.UNDECIDED
                else None,
                unanswered=int((panel.labels[name] < 0).sum()),
                thresholds=panel.thresholds.get(name),
            )
        )
    return tuple(found)


def _bars(kappa: Figure, human: Figure, tolerance: float) -> list[tuple[Figure, float]]:
    """What must lie above what: for the agreement kept, the disagreement added, and chance."""
    return [
        (kappa.minus(human, 1 - tolerance), 0),
        (kappa.minus(human, 1 + tolerance), -tolerance),
        (kappa, 0),
    ]


def _items(growth: float, panel: Panel) -> int | None:
    if growth > _MOST_GROWTH:
        return None
    return rounded_up(max(growth, 1.2) * len(panel.weights))
