"""The goal on a rate, and the result of `prevalence` and of `PrevalenceAudit`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from numbers import Real
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import polars as pl

from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.results import HIDDEN, ClassNames, Estimate, Result, Table, Verdict, frozen
from crywolf.results.estimate import in_row
from crywolf.results.words import Cell, Step, counted, percent, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


class Claim(NamedTuple):
    """`side` times (a system's rate, less that of any `other`) is at least `floor`, from 0 to 1."""

    system: int
    other: int | None
    side: int
    floor: float

    def denied(self) -> "Claim":
        return self._replace(side=-self.side, floor=-self.floor)


@dataclass(frozen=True)
class RateGoal:
    """Bounds on each system's rate, and on how far it may fall or rise from the `baseline`'s.

    The baseline itself is held to nothing. With a `scale` the rate is a mean grade.

    >>> print(RateGoal(at_least=0.8, baseline="old", most_drop=0.02))
    at least 80% and at most 2 points under 'old'
    """

    at_least: float | None = None
    at_most: float | None = None
    baseline: str | None = None
    most_drop: float | None = None
    most_rise: float | None = None
    scale: tuple[float, float] | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        check_confidence(self.confidence)
        low, high = self.ends
        for name in ("at_least", "at_most", "most_drop", "most_rise"):
            value, is_margin = getattr(self, name), name.startswith("most")
            least, most = (0, high - low) if is_margin else (low, high)
            is_inside = isinstance(value, Real) and least <= float(value) < most
            if value is not None and not (is_inside and (is_margin or value > least)):
                example = "" if self.scale else f" Write 5% as {option(name, 0.05)}."
                raise CrywolfError(
                    f"{name} cannot be {value!r}.",
                    f"Give a number between {least:g} and {most:g}.{example}",
                )
        if self.at_least is not None and self.at_most is not None and self.at_least >= self.at_most:
            raise CrywolfError("The floor is not under the ceiling.", "Swap them, or give one.")
        if self.baseline is None and (self.most_drop, self.most_rise) != (None, None):
            raise CrywolfError(
                "A margin needs a system to measure from.",
                f"Name it with {option('baseline')}, and the systems' column with {option('by')}.",
            )

    @property
    def ends(self) -> tuple[float, float]:
        return self.scale or (0.0, 1.0)

    def __bool__(self) -> bool:
        return {self.at_least, self.at_most, self.most_drop, self.most_rise} != {None}

    def base(self, systems: Sequence[str]) -> int | None:
        """The baseline's place among the systems."""
        if self.baseline is None:
            return None
        if str(self.baseline) not in systems or len(systems) < 2:
            raise CrywolfError(
                f"There is no baseline {listing([self.baseline])} with a system to compare it to.",
                f"Choose among {listing(systems, most=20)}."
                if len(systems) > 1
                else f"Name a column that has two systems or more with {option('by')}.",
            )
        return systems.index(str(self.baseline))

    def pairs(self, systems: Sequence[str]) -> list[tuple[int, int]]:
        """Each system with the baseline; without one, with every earlier system."""
        if (base := self.base(systems)) is None:
            return [(b, a) for a, b in combinations(range(len(systems)), 2)]
        return [(at, base) for at in range(len(systems)) if at != base]

    def claims(self, systems: Sequence[str]) -> list[Claim]:
        """All that must be shown."""
        base, (low, high), claims = self.base(systems), self.ends, []
        for at in (at for at in range(len(systems)) if at != base):
            for side, bound in (1, self.at_least), (-1, self.at_most):
                if bound is not None:
                    claims.append(Claim(at, None, side, side * (bound - low) / (high - low)))
            for side, margin in (1, self.most_drop), (-1, self.most_rise):
                if margin is not None:
                    claims.append(Claim(at, base, side, -margin / (high - low)))
        return claims

    def verdicts(
        self, systems: Sequence[str], shown: Callable[[Claim, float], bool]
    ) -> tuple[Verdict | None, list[Verdict | None]]:
        """Of all the systems, and of each. `shown` tests a claim at a risk.

        That all claims hold needs no sharing of the risk (an intersection-union test). Any verdict
        on only some of them shares it, by Bonferroni's method.
        """
        claims, risk = self.claims(systems), 1 - self.confidence
        each: list[Verdict | None] = [None] * len(systems)
        gated = {claim.system for claim in claims}
        together = all(shown(claim, risk) for claim in claims)
        for at in gated:
            own = [claim for claim in claims if claim.system == at]
            if together or all(shown(claim, risk / len(gated)) for claim in own):
                each[at] = Verdict.MET
            elif any(shown(claim.denied(), risk / len(claims)) for claim in own):
                each[at] = Verdict.NOT_MET
            else:
                each[at] = Verdict.UNDECIDED
        worst_first = (Verdict.NOT_MET, Verdict.UNDECIDED, Verdict.MET)
        return next((verdict for verdict in worst_first if verdict in each), None), each

    def gap(self, size: float) -> str:
        """A difference that the user stated."""
        return f"{size:g}" if self.scale else f"{size * 100:.10g} point{'s' * (size != 0.01)}"

    def __str__(self) -> str:
        level, base = "{:g}".format if self.scale else stated_percent, listing([self.baseline])
        bounds = ("at least", self.at_least), ("at most", self.at_most)
        parts = [f"{words} {level(bound)}" for words, bound in bounds if bound is not None]
        for way, margin in ("under", self.most_drop), ("over", self.most_rise):
            if margin is not None:
                parts.append(
                    f"at most {self.gap(margin)} {way} {base}" if margin else f"not {way} {base}"
                )
        return " and ".join(parts)


def spread(name: str, estimates: Sequence[Estimate]) -> dict[str, pl.Series]:
    """Estimates as the three columns of a frame."""
    ends = {name: "value", f"{name}_low": "low", f"{name}_high": "high"}
    return {
        column: pl.Series([getattr(each, end) for each in estimates], dtype=pl.Float64)
        for column, end in ends.items()
    }


_MOST_NAMED = 3


@frozen
class Prevalence(Result):
    """`prevalence` is by people's standard, and `raw` is the judges' own, uncorrected.

    `slices` has both for each system. `differences` has each `slice` minus the one that it is set
    `against`; its intervals hold together, and `differs` says that one leaves out zero. `favour` is
    how much higher the judge rates the slice's items than the other's that people rate alike, and
    `favoured` names the system where that is shown. `judges` has each judge's own figures.

    The `labels` are `worth` so many without a judge, and `labels_needed` more would bring every
    interval to about this `width`; with no width, they would probably settle a job's question.
    """

    title: ClassVar[str] = "The rate by people's standard"

    verdict: Verdict | None
    prevalence: Estimate
    raw: Estimate
    goal: RateGoal
    slices: pl.DataFrame
    differences: pl.DataFrame
    judges: pl.DataFrame
    items: int
    labels: int
    unanswered: int
    worth: int | None = None
    width: float | None = None
    labels_needed: int | None = None
    names: ClassNames
    confidence: float
    basis: tuple[str, ...] = field(metadata=HIDDEN)

    def sentences(self) -> list[str]:
        several = len(self.slices) > 1
        found = [*self._on_goal(), *(self._on_differences() if several else ())]
        judge = "judges alone say" if len(self.judges) > 1 else "judge alone says"
        of_all = "Over all the systems, " * several
        if self.prevalence.value is not None:
            rate = self._rate(self.prevalence)
            found.append(f"{of_all}{rate}, by people's standard.")
            if self.raw.value is not None:
                found.append(f"The {judge} {self._level(self.raw)}.")
        elif self.raw.value is not None:
            found.append(
                f"{of_all}{'the' if several else 'The'} {judge} that {self._rate(self.raw)}. "
                f"That is uncorrected: {self.prevalence.reason}."
            )
        else:
            found.append(f"There is no rate: {self.prevalence.reason}.")
        return [*(each[0].upper() + each[1:] for each in found), *self._on_labels()]

    def _rate(self, estimate: Estimate) -> str:
        if self.goal.scale:
            return f"the mean grade is {self._level(estimate)}"
        return f"{self._level(estimate)} of the items are {self.names.adjective}"

    def _level(self, estimate: Estimate) -> str:
        if estimate.value is None:
            return "unknown"
        return self._grades(estimate, "") if self.goal.scale else estimate.as_percent()

    def _grades(self, estimate: Estimate, sign: str) -> str:
        digits = f"{sign}.{2 if self.goal.ends[1] - self.goal.ends[0] < 50 else 1}f"
        return estimate.written(lambda grade: format(grade, digits))

    def _gap(self, estimate: Estimate, unit: str = "") -> str:
        if estimate.value is None:
            return "unknown"
        if self.goal.scale:
            return self._grades(estimate, "+")
        points = estimate.times(100)
        return estimate.cell(f"{points:+.1f}{unit} ({points.low:+.1f} to {points.high:+.1f})")

    def _on_goal(self) -> list[str]:
        if self.verdict is None:
            return []
        what, sure = "mean grade" if self.goal.scale else "rate", stated_percent(self.confidence)
        systems = self.slices.filter(verdict=self.verdict.value)["slice"].to_list()
        whose = f"the {what}" + f" of {listing(systems)}" * (len(self.slices) > 1)
        if self.verdict is Verdict.MET:
            return [f"Met: {whose} is {self.goal}, with {sure} confidence."]
        if self.verdict is Verdict.NOT_MET:
            return [f"Not met: {whose} should be {self.goal}, and is not, with {sure} confidence."]
        if not self.labels:
            return [f"Undecided: only people's labels can show that {whose} is {self.goal}."]
        return [f"Undecided: these labels cannot tell whether {whose} is {self.goal}."]

    def _on_differences(self) -> list[str]:
        name, rows = "difference" if self.labels else "raw_difference", self.differences
        differ = (pl.col(f"{name}_low") > 0) | (pl.col(f"{name}_high") < 0)
        apart, rows = rows.filter(differ), rows.sort(~differ, maintain_order=True, nulls_last=True)
        by_whom, found = "" if self.labels else "By the judge alone, ", []
        if len(rows) > _MOST_NAMED:
            found.append(f"{by_whom}{len(apart)} of {len(rows):,} pairs are shown to differ.")
        for row in rows.drop_nulls(name).iter_rows(named=True) if not found else ():
            gap, (ours, theirs) = in_row(row, name), (listing([row[n]]) for n in rows.columns[:2])
            way = "higher" if row[f"{name}_low"] > 0 else "lower" * (row[f"{name}_high"] < 0)
            claim = f"{ours} is {way} than" if way else f"no difference is shown between {ours} and"
            found.append(f"{by_whom}{claim} {theirs}: {self._gap(gap, ' points')}.")
        for row in rows.drop_nulls("favoured").head(_MOST_NAMED).iter_rows(named=True):
            other = row["against"] if row["favoured"] == row["slice"] else row["slice"]
            size = abs(row["favour"])
            found.append(
                f"The judge favours {listing([row['favoured']])} over {listing([other])}: where "
                f"people rate two items alike, it is about {self._size(size)} higher there. The "
                "rates are corrected for that."
            )
        return found

    def _size(self, size: float) -> str:
        return f"{size:.2g}" if self.goal.scale else f"{size * 100:.2g} points"

    def _on_labels(self) -> list[str]:
        found, judge = [], "judges" if len(self.judges) > 1 else "judge"
        if self.worth is not None and self.worth > 1.05 * self.labels:
            labels = counted(self.labels, "label")
            found.append(f"With the {judge}, the {labels} are worth about {self.worth:,}.")
        elif self.worth is not None:
            found.append(f"The {counted(self.labels, 'label')} gain nothing from the {judge}.")
        which = "each interval" if len(self.slices) > 1 else "the interval"
        if self.width is not None and self.labels_needed:
            more = counted(self.labels_needed, "more random label")
            found.append(f"About {more} would make {which} {self._size(self.width)} wide.")
        elif self.labels_needed:
            more = counted(self.labels_needed, "more label")
            found.append(Step(f"About {more} would probably settle it."))
        elif self.width is not None and self.labels_needed is None:
            found.append(f"The pool is too small to make {which} {self._size(self.width)} wide.")
        return found

    def tables(self) -> list[Table]:
        several = [self._slices_table(), self._differences_table()] if len(self.slices) > 1 else []
        return several + [self._judges_table()] * (len(self.judges) > 1)

    def _slices_table(self) -> Table:
        rows = self.slices.to_dicts()
        columns = {
            "": [row["slice"] for row in rows],
            "By people's standard": [self._level(in_row(row, "prevalence")) for row in rows],
            "Judge alone": [self._level(in_row(row, "raw")) for row in rows],
            "Items": [whole(row["items"]) for row in rows],
            "Labels": [whole(row["labels"]) for row in rows],
            "Verdict": [(row["verdict"] or "").replace("_", " ") for row in rows],
        }
        return _table("Each system", columns)

    def _differences_table(self) -> Table:
        rows = self.differences.to_dicts()
        columns = {
            "": [f"{row['slice']} minus {row['against']}" for row in rows],
            "By people's standard": [self._gap(in_row(row, "difference")) for row in rows],
            "Judge alone": [self._gap(in_row(row, "raw_difference")) for row in rows],
            "Judge favours": [row["favoured"] or "" for row in rows],
        }
        unit = "" if self.goal.scale else ", in points"
        return _table(f"Differences{unit}; all the intervals hold together", columns)

    def _judges_table(self) -> Table:
        level = _two_decimals if self.goal.scale else percent
        rows = self.judges.to_dicts()
        columns = {
            "": [row["judge"] for row in rows],
            "Alone": ["" if row["raw"] is None else level(row["raw"]) for row in rows],
            "Correlation with the labels": [
                "" if row["correlation"] is None else _two_decimals(row["correlation"])
                for row in rows
            ],
        }
        return _table("Each judge", columns)

    def method(self) -> list[str]:
        return list(self.basis)

    def chart(self) -> "Chart":
        """Each system's rate beside the judge's own, and the differences between systems."""
        from crywolf.charts.prevalence import prevalence_chart

        goal, what = self.goal, f"Share of items that are {self.names.adjective}"
        margins = [-goal.most_drop if goal.most_drop else None, goal.most_rise]
        return prevalence_chart(
            self.slices,
            self.differences,
            "Mean grade" if goal.scale else what,
            goal.scale,
            [goal.at_least, goal.at_most],
            margins,
        )


def _two_decimals(number: float) -> str:
    return Cell(f"{number:.2f}", number)


def _table(title: str, columns: Mapping[str, Sequence[str]]) -> Table:
    """Without the columns that have nothing to say."""
    kept = {name: cells for name, cells in columns.items() if {*cells} - {"", "unknown"}}
    return Table(title, list(kept), list(zip(*kept.values(), strict=True)))
