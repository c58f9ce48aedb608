"""What a comparison of two models has found."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from crywolf.jobs.measures import Paired
from crywolf.results import ClassNames, Estimate, Result, Table, Verdict, frozen
from crywolf.results.missed import missed_in_words
from crywolf.results.words import Step, counted, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


SHARES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
PER = " per 1,000"
INTERVALS = (
    "The intervals are for new items from the same source. They allow for stopping at the verdict, "
    "but not for watching them until one leaves out zero: go by the verdict."
)


@frozen
class Compared(Result):
    """`better` names the model shown to be better `by` a measure, or is None.

    `verdict` is on the claim that B beats A: `met` if B is better, `not_met` if A is. Each measure
    has estimates `a`, `b` and `difference` (B's minus A's). Alarms are per 1,000 items, and
    `missed` is a count in the whole pool.
    """

    title: ClassVar[str] = "One model against another"
    titles: ClassVar[dict[str, str]]
    _edges: ClassVar[dict[str, str]] = {"f1": "better F1"}

    verdict: Verdict
    better: str | None
    by: str
    models: tuple[str, str]
    thresholds: tuple[float | None, float | None]
    confidence: float
    real_alarms: Paired
    false_alarms: Paired
    precision: Paired
    recall: Paired
    f1: Paired
    missed: Paired
    items: int
    disagreements: int
    labels: int
    reused: int
    labels_needed: int | None

    def sentences(self) -> list[str]:
        a, b = self.models
        if not self.disagreements:
            return [f"{a} and {b} make the same call on all {counted(self.items, 'item')}."]
        sentences = [self._answer()]
        real, false = self.real_alarms.difference.value, self.false_alarms.difference.value
        if real is not None and false is not None:
            sentences.append(self._gain(_more(real), _more(false)))
        for model, missed in zip(self.models, (self.missed.a, self.missed.b), strict=True):
            what = f"{self._sought} in this pool that {model} does not find"
            sentences += missed_in_words(missed, what)
        reused = f", {self.reused:,} of them reused" if self.reused else ""
        sentences.append(
            f"They disagree on {self.disagreements:,} of {counted(self.items, 'item')}. "
            f"This rests on {counted(self.labels, 'label')}{reused}."
        )
        if self.labels_needed:
            more = counted(self.labels_needed, "more label")
            sentences.append(Step(f"About {more} would probably show which is better."))
        return sentences

    def what_to_do(self) -> list[str]:
        if self.better is not None:
            return [f"Use {self.better}."]
        return super().what_to_do() if self.labels_needed else ["Do not count on a gain."]

    def tables(self) -> list[Table]:
        a, b = self.models
        differences, own = [], []
        for name, title in self.titles.items():
            pair: Paired = getattr(self, name)
            share = not title.endswith(PER)
            if pair.difference.value is not None:
                gap = _figures(pair.difference, 100 if share else 1, "+")
                differences.append([title + ", in points" * share, gap])
            if pair.a.value is not None or pair.b.value is not None:
                cells = (e.as_percent() if share else _figures(e, 1, "") for e in (pair.a, pair.b))
                own.append([title, *cells])
        heading = f"{b} minus {a}, with {stated_percent(self.confidence)} intervals"
        tables = [
            Table(heading, ["Measure", "Difference"], differences),
            Table("Each model", ["Measure", a, b], own),
        ]
        return [table for table in tables if table.rows]

    def chart(self) -> Chart:
        """Each difference with its interval."""
        from crywolf.charts.intervals import differences_chart

        shares, alarms = {}, {}
        for name, title in self.titles.items():
            if title.endswith(PER):
                alarms[title.removesuffix(PER)] = getattr(self, name).difference
            else:
                shares[title] = getattr(self, name).difference
        return differences_chart(shares, alarms, self.models)

    @property
    @abstractmethod
    def _sought(self) -> str:
        """What a model should find."""

    @abstractmethod
    def _gain(self, real: str, false: str) -> str:
        """What B does beside A, given so many more or fewer real and false alarms."""

    def _answer(self) -> str:
        edge = self._edges.get(self.by, f"better {self.by}")
        if self.better is None:
            either = " or ".join(self.models)
            return f"The labels do not show whether {either} has {edge}."
        other = self.models[1 if self.verdict is Verdict.NOT_MET else 0]
        return (
            f"{self.better} has {edge} than {other}, with "
            f"{stated_percent(self.confidence)} confidence."
        )


@frozen
class ComparisonResult(Compared):
    """Two models that score whole items. Each measure has `a`, `b` and `difference`."""

    titles: ClassVar[dict[str, str]] = {
        "accuracy": "Accuracy",
        "real_alarms": "Real alarms" + PER,
        "false_alarms": "False alarms" + PER,
        **SHARES,
    }

    names: ClassNames
    most_missed: float | None
    accuracy: Paired

    def method(self) -> list[str]:
        method = [
            "The items on which the models disagree were labelled in random order. The verdict is "
            "a test by betting: however often you look, the chance that it ever names a model "
            f"that is not the better is at most {stated_percent(1 - self.confidence)}. An item "
            "with no label counts against either claim.",
            INTERVALS,
        ]
        if self.most_missed is not None:
            method.append(
                f"You assumed that at most {stated_percent(self.most_missed)} of the items that "
                "neither model acts on are positive. Recall and F1 rest on that."
            )
        return method

    @property
    def _sought(self) -> str:
        return f"{self.names.adjective} items"

    def _gain(self, real: str, false: str) -> str:
        return (
            f"In every 1,000 items, {self.models[1]} finds about {real} {self.names.adjective} "
            f"items than {self.models[0]}, and raises about {false} false alarms."
        )


def verdict_on(better: int | None) -> Verdict:
    """The verdict on the claim that the second model is better, given which one is."""
    return Verdict.UNDECIDED if better is None else (Verdict.NOT_MET, Verdict.MET)[better]


def aim_after(better: int | None) -> str:
    """What more labels could do."""
    return "show which model is better" if better is None else "change the verdict"


def _number(value: float, sign: str = "") -> str:
    digits = sum(abs(value) < limit for limit in (100, 1, 0.1)) if value else 1
    return f"{value:{sign},.{digits}f}"


def _more(difference: float) -> str:
    return f"{_number(abs(difference))} {'fewer' if difference < 0 else 'more'}"


def _figures(estimate: Estimate, scale: float, sign: str) -> str:
    return estimate.times(scale).written(lambda part: _number(part, sign))
