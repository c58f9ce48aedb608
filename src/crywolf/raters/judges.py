"""LLM judges beside the raters: whether each can replace one, and which judge is better.

Each verdict is a paired non-inferiority test on Cohen's kappa, with Holm's (1979) correction.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np
import polars as pl

from crywolf.data.classes import EVIDENT, class_key, several
from crywolf.data.extract import Extract, extracted
from crywolf.data.formats.evals.log import with_items_of
from crywolf.data.paths import with_paths
from crywolf.data.ratings import Ratings
from crywolf.data.roles import Columns
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.raters import premises
from crywolf.raters.agreement import Level, agreement, level_of
from crywolf.raters.answers import Aligned, Unanswered, align, apart, read_answers
from crywolf.raters.references import References
from crywolf.raters.votes import Votes, as_percent, named, shares
from crywolf.results import HIDDEN, Estimate, Result, Table, Verdict, frozen
from crywolf.results.arrays import Floats, Ints
from crywolf.results.result import plain
from crywolf.results.words import counted, per_hundred, percent, score_text, stated_percent, whole
from crywolf.stats.forecast import rounded_up
from crywolf.stats.holm import holm
from crywolf.stats.influence import Figure

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


_ANSWERS = {Verdict.MET: "yes", Verdict.NOT_MET: "no", Verdict.UNDECIDED: "undecided"}
_KAPPA = "Agreement beyond chance"
_MOST_LISTED, _MOST_ACROSS, _TOO_ALIKE = 100, 10, 100
_GOOD = {"pass", "passed", "accept", "ok", "good", "correct", "safe", "relevant", "faithful"}
_BAD = {"fail", "failed", "reject", "bad", "wrong", "incorrect", "unsafe", "spam", "toxic"}
_ONLY_SHIFTED = 0.8
"""The part of its highest possible kappa that a judge must reach, for its shift to be its only
fault. It is Landis and Koch's (1977) "almost perfect"."""
_NEEDS_TWO = (
    "One person's labels cannot show whether a judge could replace a rater, since people differ "
    "too. For that, have a second person label the same items."
)
_ON_SHIFTS = (
    "A judge is only harsh or lenient if it is shown to answer higher or lower than people, and "
    f"its kappa is at least {_ONLY_SHIFTED:.0%} of the highest that its use of the labels allows. "
    "Where raters can be measured, that allows for their own disagreement."
)


@dataclass(frozen=True)
class Judge:
    """`verdict` says whether it can replace a rater, and `items_needed` what might settle that.

    Against a single person there is no verdict. `lead` is its `kappa` minus a rater's, and
    `behind_best` the first judge's minus its own; it is `beaten` if that is shown to be above zero.
    `thresholds` has the lowest score of each class but the lowest, for a judge that gives scores.

    `shift` is its share of positives, or its mean grade, less people's. It is `only_shifted` if
    that is real and explains most of its disagreement: it is harsh or lenient, and little else.
    """

    name: str
    verdict: Verdict | None
    kappa: Estimate
    lead: Estimate
    behind_best: Estimate
    beaten: bool
    items_needed: int | None
    unanswered: int
    thresholds: dict[str, float] | None
    true_positive_rate: Estimate
    true_negative_rate: Estimate
    shift: Estimate
    only_shifted: bool


@frozen
class Judges(Result):
    """`judges` has the best first. `human` is a rater's kappa, and `bar` the least that will do.

    Against a single person's labels there is neither.
    """

    title: ClassVar[str] = "Can a judge replace a rater?"
    _main_table = 0

    judges: tuple[Judge, ...]
    human: Estimate
    bar: float | None
    items: int
    gold_items: int
    classes: tuple[str, ...]
    graded: bool
    tolerance: float
    confidence: float
    panel: Aligned = field(metadata=HIDDEN)
    references: References = field(metadata=HIDDEN)
    others: pl.DataFrame = field(metadata=HIDDEN)

    @cached_property
    def per_class(self) -> pl.DataFrame:
        """Where the reference has a `label`, how often a `rater` and the first `judge` give it."""
        rater, judge = (
            shares(pl.DataFrame(self.references.matches(labels)), ["label"], self.confidence)
            for labels in (None, self._first)
        )
        if self.panel.alone:
            rater = judge.with_columns(
                pl.lit(None, pl.Float64).alias(n) for n in ("share", "low", "high")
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
    def confusion(self) -> pl.DataFrame:
        """The `items` with each `label` and each `prediction` of the first judge, by their weight.

        An item's raters share it. A missing answer is a prediction of None.
        """
        table = self.references.confusion(self._first) * self.items
        label, answer = np.nonzero(table.T)
        names = pl.Series([*self.classes, None], dtype=pl.String)
        cells = {"label": names.gather(label), "prediction": names.gather(answer)}
        return pl.DataFrame({**cells, "items": table[answer, label].round(9)})

    @cached_property
    def disagreements(self) -> pl.DataFrame:
        """The items on which the first judge differs from people, the most worth reading first.

        Those are where it is furthest from raters who agree, and then where most other judges are
        too: a slip in the label, or a gap in the rubric. The answers' other columns come along.
        """
        panel, references, labels = self.panel, self.references, self.references.likeliest()
        name, each = self.judges[0].name, list(panel.labels.values())
        firmness = np.abs(panel.given[name] - np.nanmedian(panel.given[name]))
        keys = firmness, np.mean([*map(references.apart, each)], 0), references.apart(self._first)
        order = np.lexsort([-np.nan_to_num(key).round(9) for key in keys])
        order = order[((self._first != labels) & (self._first >= 0))[order]]
        names, differing = pl.Series(self.classes), np.sum([a != labels for a in each], axis=0)
        found = {
            "item": panel.ratings.items.gather(order),
            "label": names.gather(labels[order]),
            "prediction": names.gather(self._first[order]),
            "judges_differing": differing[order],
        }
        others = [c.gather(panel.rows[name][order]) for c in self.others if c.name not in found]
        return pl.DataFrame(found).hstack(others)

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
        """All but `answers`, and of the `disagreements` the first 100 without their texts."""
        frames = {name: getattr(self, name) for name in ("per_class", "confusion")}
        frames["disagreements"] = self.disagreements[:_MOST_LISTED, :4]
        return super().to_dict() | {name: plain(frame) for name, frame in frames.items()}

    def sentences(self) -> list[str]:
        if self.panel.alone:
            lead = [*self._on_one_person(), *self._on_the_shift(), *self._on_the_best()]
            return [*lead, _NEEDS_TWO, *self._cautions()]
        lead = [*self._on_replacing(), *self._on_the_shift(), *self._on_the_best()]
        return [*lead, *self._on_the_bar(), *self._cautions()]

    def what_to_do(self) -> list[str]:
        if able := self._named(Verdict.MET):
            return [f"Let {listing(able[:1])} stand in for a rater, until it or the items change."]
        return ["Keep people on this work for now."]

    def tables(self) -> list[Table]:
        alone, first = self.panel.alone, self.judges[0].name
        rows = [] if alone else [{"": "A rater", _KAPPA: str(self.human)}]
        for place, each in enumerate(self.judges):
            behind = (
                each.behind_best.cell(f"behind by {each.behind_best}")
                if each.beaten
                else "too close to call"
            )
            row = {"": each.name}
            if each.verdict is not None:
                row["Replaces a rater"] = _ANSWERS[each.verdict]
            row[_KAPPA] = str(each.kappa)
            if alone and each.true_positive_rate.value is not None:
                row["True positive rate"] = each.true_positive_rate.as_percent()
                row["True negative rate"] = each.true_negative_rate.as_percent()
            if self.judges[1:]:
                row["Against the first"] = behind if place else "first"
            rows.append(row)
        who = {"judge": first} if alone else {"rater": "A rater", "judge": first}
        by_class = [
            (row["label"], percent(row["share"]), *(as_percent(row, each) for each in who))
            for row in self.per_class.to_dicts()
        ]
        title = f"How often each gives the same label as {self._reference}"
        has_rates = "True positive rate" in rows[-1]
        return [
            Table("The judges", [*rows[-1]], [[row.get(c, "") for c in rows[-1]] for row in rows]),
            *[Table(title, ("Label", "Share", *who.values()), by_class)] * (not has_rates),
            *self._confusion_table(),
            *self._to_read(),
        ]

    def method(self) -> list[str]:
        kappa = "kappa, weighted by the squared distance" if self.graded else "kappa"
        gold = f"the gold label ({counted(self.gold_items, 'item')}), or else "
        unit = "items" if self.panel.ratings.groups is None else "groups"
        if self.panel.alone:
            return [
                f"Agreement beyond chance is Cohen's {kappa}: 1 is perfect, and a judge that "
                f"guesses or always says the same gets 0. The intervals take {unit} to be "
                "independent. The items must be a random sample on which no prompt was tuned.",
                _ON_SHIFTS,
            ]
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
            _ON_SHIFTS,
        ]

    def chart(self) -> Chart:
        """Each judge's agreement beyond chance, beside a rater's."""
        from crywolf.charts.intervals import judges_chart

        judges = {each.name: (each.kappa, each.verdict) for each in self.judges}
        return judges_chart(self.human, judges, self.bar)

    @property
    def _first(self) -> Ints:
        return self.panel.labels[self.judges[0].name]

    @property
    def _reference(self) -> str:
        if self.panel.alone:
            return "the person" if len(self.panel.ratings.raters) == 1 else "the item's rater"
        if self.gold_items == self.items:
            return "the gold labels"
        return "the gold labels or other raters" if self.gold_items else "the other raters"

    def _confusion_table(self) -> list[Table]:
        """Many classes would make it too wide, and are left to the frame."""
        table = self.references.confusion(self._first) * self.items
        answers = [*self.classes, *["No answer"] * bool(table[-1].any())]
        rows = [
            (label, *(whole(items) for items in column[: len(answers)]))
            for label, column in zip(self.classes, table.T, strict=True)
        ]
        title = f"Items by people's label, and across, by the answer of {self.judges[0].name}"
        return [Table(title, ("Label", *answers), rows)] * (len(self.classes) <= _MOST_ACROSS)

    def _to_read(self) -> list[Table]:
        """By id only, since a report is for sharing and holds no item's text."""
        rows = self.disagreements.head(10).select("item", "label", "prediction").rows()
        columns = ("Item", "Label", self.judges[0].name)
        title = f"Disagreements worth reading first, of {self.disagreements.height:,}"
        return [Table(title, columns, rows)] if rows else []

    def _on_one_person(self) -> list[str]:
        best = self.judges[0]
        matched = float(np.trace(self.references.confusion(self._first)))
        said = [
            f"{listing([best.name])} gives the same label as {self._reference} on "
            f"{percent(matched)} of {counted(self.items, 'item')}. On a scale where 0 is chance "
            f"and 1 is perfect, that is a kappa of {best.kappa}."
        ]
        if best.true_positive_rate.value is not None:
            said.append(
                f'It finds {best.true_positive_rate.as_percent()} of the items labelled "'
                f'{self.classes[1]}", and clears {best.true_negative_rate.as_percent()} of the '
                "rest."
            )
        return said

    def _on_the_shift(self) -> list[str]:
        """Of the first judge, and of any other whose shift is its only fault."""
        best, *rest = self.judges
        said, shift = [], best.shift.value or 0
        if (best.shift.low or 0) > 0 or (best.shift.high or 0) < 0:
            kind, usual = self._harshness(shift), self.references.class_shares[-1]
            how = (
                f'it says "{self.classes[1]}" of {percent(usual + shift)} of the items, and people '
                f"of {percent(usual)}"
                if not self.graded
                else f"its grades are {abs(shift):.2f} {'higher' if shift > 0 else 'lower'} than "
                "people's, on average"
            )
            said = [
                f"{listing([best.name])} is only {kind}: {how}. Nearly all its errors go that "
                "way, so move its bar before you change anything else."
                if best.only_shifted
                else f"{listing([best.name])} is {kind}: {how}. That is not its only difference."
            ]
        others = [each.name for each in rest if each.only_shifted]
        return said + [f"Only harsh or lenient, and no more: {listing(others)}."] * bool(others)

    def _harshness(self, shift: float) -> str:
        """A high grade is taken to be good. Of two classes, only a name can tell."""
        name = class_key(self.classes[1])
        is_good = self.graded or name in _GOOD or class_key(self.classes[0]) in _BAD
        if not (is_good or name in _BAD or class_key(self.classes[0]) in _GOOD):
            return "harsh or lenient"
        return "lenient" if (shift > 0) == is_good else "harsh"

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
        side = "above" if (first.kappa.value or 0) > (self.bar or 0) else "below"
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
        if (
            self.panel.alone
            and self.items >= _TOO_ALIKE
            and (self._first == self.references.likeliest()).all()
        ):
            said.append("They never differ: check that the labels do not come from the judge.")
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
_ONE_PERSON = Estimate.undefined("too few items have a second rater")


def assess_judges(
    answers: Any,
    ratings: Any = None,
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
    extract: Extract = None,
) -> Judges:
    """Say whether each judge can replace a rater, and whether the best is really the best.

    `answers` has a row for each item and judge, or a column for each judge, with labels, grades
    or scores; `models` picks some judges by name. A judge can replace a rater if, allowing for
    chance, it disagrees with raters at most `1 + tolerance` times as much as they do with each
    other, and keeps `1 - tolerance` of their agreement.

    Against one person's labels there is no such verdict, only the figures. With no `ratings`, the
    labels are a column of `answers`, such as `label` or `human`.

    `positive` reduces the labels to those classes or not. `order` lists grades from lowest to
    highest; at the `level` "interval", near misses then cost less than far ones. `gold` has true
    labels to use as the reference. `missing` says what becomes of an item that some judge did not
    answer with one of the raters' labels. `columns` names the answers' columns by role, and
    `rating_columns` and `raters` those of the ratings. With `lower_is_positive`, answers are
    scores to negate. `human_labels` says that every rater is a person who rated alone, where one
    looks like a copy, a judge or a coin, and `random_sample` that the rated items are one, where a
    column suggests several sources. `encoding` is that of every text file, and `extract` takes
    the answers from the judges' texts, as in `Reading`.

    >>> from crywolf.simulate.teams import Team
    >>> rated = Team(model_noise=0.3).overlap(500, np.random.default_rng(0))  # Simulated.
    >>> answers = {"item": range(500), "score": rated.scores}
    >>> cw.assess_judges(answers, rated.ratings()).sentences()[0]
    "Yes: 'score' can replace a rater, with 95% confidence."
    """
    check_confidence(confidence)
    premises.check_tolerance(tolerance)
    name = "the table" if ratings is None else "the answers"
    answers = read_table(answers, columns=columns, name=name, encoding=encoding)
    answers = extracted(with_paths(answers, several(models)), extract, several(models))
    if ratings is None:
        answers, ratings = apart(
            answers, {"random_sample": random_sample, "human_labels": human_labels}
        )
        raters = raters or ratings.frame.columns[1:]
    elif answers.origin and isinstance(ratings, str | PathLike | pl.DataFrame | Sheet):
        labels = read_table(ratings, columns=rating_columns, name="the ratings", encoding=encoding)
        ratings = with_items_of(answers, labels)
    rated = premises.read_references(
        ratings,
        positive,
        columns=rating_columns,
        raters=raters,
        order=order,
        gold=gold,
        beside_a_model={"random_sample": random_sample, "human_labels": human_labels},
        one_will_do=True,
        encoding=encoding,
    )
    graded = positive is None and _graded(rated, level, order)
    read = read_answers(answers, rated.classes, models)
    aligned = partial(align, read, graded=graded, negated=lower_is_positive)
    panel = aligned(rated, positive, missing)
    given = {listing([name]): values for name, values in panel.given.items()}
    if (
        guessers := []
        if human_labels or panel.alone
        else premises.require_people(panel.ratings, given)
    ):
        with premises.without(guessers, rated) as others:
            panel = aligned(others, positive, missing)
    references = _references(panel, rated.grades if graded else None)
    human = None if panel.alone else references.raters_kappa()
    kappas = {name: references.kappa(labels) for name, labels in panel.labels.items()}
    kappas = dict(sorted(kappas.items(), key=lambda pair: -round(pair[1].value, 12)))
    _refuse_backward_scores(kappas, panel)
    return Judges(
        judges=_judged(kappas, human, panel, references, positive, tolerance, confidence),
        human=_ONE_PERSON if human is None else human.estimate(confidence, _KAPPAS),
        bar=None if human is None else _bar(human.value, tolerance),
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


def _references(panel: Aligned, grades: Floats | None) -> References:
    ratings = panel.ratings
    references = References(Votes.of(ratings), ratings.gold, panel.weights, grades)
    if len(used := np.flatnonzero(references.class_shares)) == 1:
        raise CrywolfError(
            f"Every reference is {listing([ratings.classes[used[0]]])}, so a judge that always "
            "said so would look perfect.",
            "Rate items of the other classes too.",
        )
    return references


def _refuse_backward_scores(kappas: dict[str, Figure], panel: Aligned) -> None:
    if backward := [name for name in panel.thresholds if kappas[name].p_below(0) < 0.001]:
        raise CrywolfError(
            f"The scores of {listing(backward)} are lower on the items that raters call "
            f"{listing(panel.ratings.classes[-1:])}, so they run the wrong way.",
            f"Check {option('positive')} or {option('order')}. If low scores mean positive, say "
            f"so with {option('lower_is_positive', True)}.",
        )


def _judged(
    kappas: dict[str, Figure],
    human: Figure | None,
    panel: Aligned,
    references: References,
    positive: object,
    tolerance: float,
    confidence: float,
) -> tuple[Judge, ...]:
    """`kappas` has the best first."""
    risk, best, count = 1 - confidence, next(iter(kappas.values())), len(kappas)
    verdicts = {} if human is None else _verdicts(kappas, human, tolerance, risk)
    # Any judge might have come first, so the intervals hold for every pair at once.
    pair_risk = risk / max(count * (count - 1) / 2, 1)
    has_sides = positive is not None or {*map(class_key, panel.ratings.classes)} == EVIDENT
    enough = _ONLY_SHIFTED
    if human is not None:  # Even a perfect judge's kappa is only about the root of a rater's.
        enough = max(enough * max(human.value, 0) ** 0.5, _bar(human.value, tolerance))
    found = []
    for place, (name, kappa) in enumerate(kappas.items()):
        labels, (verdict, growth) = panel.labels[name], verdicts.get(name, (None, np.inf))
        behind = best.minus(kappa).estimate(1 - pair_risk, _LEADS)
        negatives, positives = (
            references.rate(labels, label).estimate(confidence, if_none="")
            if has_sides
            else Estimate.undefined("no class is named as the positive one")
            for label in (0, 1)
        )
        shift = Estimate.undefined("the classes have no order")
        if references.ordered and (labels >= 0).any():
            shift = references.shift(labels).estimate(confidence, (-np.inf, np.inf))
        is_shifted = ((shift.low or 0) > 0 or (shift.high or 0) < 0) and kappa.p_above(0) < risk
        found.append(
            Judge(
                name=name,
                verdict=verdict,
                kappa=kappa.estimate(confidence, _KAPPAS),
                lead=kappa.minus(human).estimate(confidence, _LEADS) if human else _ONE_PERSON,
                behind_best=behind if place else Estimate.undefined("it comes first"),
                beaten=(behind.low or 0) > 0,
                items_needed=_items(growth, panel) if verdict is Verdict.UNDECIDED else None,
                unanswered=int((labels < 0).sum()),
                thresholds=panel.thresholds.get(name),
                true_positive_rate=positives,
                true_negative_rate=negatives,
                shift=shift,
                only_shifted=is_shifted
                and kappa.value >= enough * references.highest_kappa(labels),
            )
        )
    return tuple(found)


def _verdicts(
    kappas: dict[str, Figure], human: Figure, tolerance: float, risk: float
) -> dict[str, tuple[Verdict, float]]:
    """Each judge's verdict, and how many times the items would probably settle it."""
    bars = [_bars(kappa, human, tolerance) for kappa in kappas.values()]
    # To be met, each bar must be cleared. To be missed, any will do, so they share the risk.
    met = holm(np.array([max(f.p_above(at) for f, at in each) for each in bars]), risk)
    missed = holm(np.array([2 * min(f.p_below(at) for f, at in each[:2]) for each in bars]), risk)
    found = {}
    for place, name in enumerate(kappas):
        verdict = Verdict.MET if met[place] else Verdict.UNDECIDED
        nearest, at = min(bars[place], key=lambda bar: bar[0].value - bar[1])
        growth = nearest.growth_needed(at, risk / len(kappas))
        found[name] = Verdict.NOT_MET if missed[place] else verdict, growth
    return found


def _bar(human: float, tolerance: float) -> float:
    return max(0, (1 - tolerance) * human, 1 - (1 + tolerance) * (1 - human))


def _bars(kappa: Figure, human: Figure, tolerance: float) -> list[tuple[Figure, float]]:
    """What must lie above what: for the agreement kept, the disagreement added, and chance."""
    return [
        (kappa.minus(human, 1 - tolerance), 0),
        (kappa.minus(human, 1 + tolerance), -tolerance),
        (kappa, 0),
    ]


def _items(growth: float, panel: Aligned) -> int | None:
    if growth > _MOST_GROWTH:
        return None
    return rounded_up(max(growth, 1.2) * len(panel.weights))
