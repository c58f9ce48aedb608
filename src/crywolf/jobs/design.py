"""A job's options: checked once, frozen, and plain enough for JSON and for a command line.

Every command loads this module for its flags, so the checks that load NumPy are imported late.
"""

import math
from collections.abc import Mapping, Sequence, Sized
from dataclasses import MISSING, dataclass, field, fields
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, cast, get_args

from crywolf.errors import CrywolfError, listing, option

if TYPE_CHECKING:
    from crywolf.metrics.goal import Goal
    from crywolf.metrics.prevalence.results import RateGoal

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_LABELS = 100_000
MEASURES = ("accuracy", "precision", "recall", "f1")
"""What one model may be better by than another."""
FLOORS = "[RULE=]SHARE"
"""What a flag takes that may be repeated with a floor for each rule."""


class Flag(NamedTuple):
    """How a command offers an option. `takes` names its value, and is None for a switch."""

    about: str
    takes: str | None
    choices: Sequence[str]
    name: str | None


def _flag(
    default: object,
    about: str,
    takes: str | None = None,
    *,
    choices: Sequence[str] = (),
    name: str | None = None,
) -> Any:
    """A field that is also a flag of the job's command."""
    return field(default=default, metadata={Flag: Flag(about, takes, choices, name)})


@dataclass(frozen=True, kw_only=True)
class Design:
    """The fields are the keyword arguments of the job's class, so `asdict` can store them.

    `budget` is the one that the job begins with.

    >>> Design(budget=200.0).raised(200, by=50)
    250
    """

    kind: ClassVar[str]
    most_labels: ClassVar[int | None] = MOST_LABELS
    """The largest budget. A kind that has no such limit may also do without a budget."""

    confidence: float = _flag(0.95, "Confidence of every promise and interval.", "SHARE")
    budget: int | None = _flag(400, "The most items to draw.", "N")
    seed: int = _flag(0, "Another seed draws other items.", "N")

    def __post_init__(self) -> None:
        from crywolf.metrics.goal import check_confidence, whole_number

        check_confidence(self.confidence)
        self._set(confidence=float(self.confidence), seed=whole_number("seed", self.seed, least=0))
        if self.budget is not None or self.most_labels:
            self._set(budget=whole_number("budget", self.budget, least=1, most=self.most_labels))

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> Self:
        """The design in a function's `locals()`, whose signature spells out the options."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Self:
        """A design from a user's options, where None leaves the default. It must have each."""
        given = {name: value for name, value in options.items() if value is not None}
        own = {each.name for each in fields(cls)}
        for name in (name for name in given if name not in own and given[name] is not False):
            raise cls.no_use_for(name)
        return cls.among(given)

    @classmethod
    def no_use_for(cls, name: str) -> CrywolfError:
        also = f" To compare two models, give {option('against')}." * (cls is AuditDesign)
        return CrywolfError(
            f"This {cls.kind} has no use for {option(name)}.", f"Leave it out.{also}"
        )

    def raised(self, budget: int, *, by: int) -> int:
        """A budget with so many more labels, if this kind of job allows them."""
        from crywolf.metrics.goal import whole_number

        room = self.most_labels and self.most_labels - budget
        return budget + whole_number("number of labels", by, least=0, most=room)

    def _set(self, **checked: object) -> None:
        """Put options in their plain form. NumPy's numbers would not go into JSON."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class ModelDesign(Design):
    """One model, perhaps at a fixed `threshold`, and perhaps with floors to hold it to."""

    precision: float | None = _flag(None, "Floor on precision, as 0.9 or 90%.", "SHARE")
    recall: float | None = _flag(None, "Floor on recall, as 0.9 or 90%.", "SHARE")
    threshold: float | None = _flag(None, "Measure or check this threshold.", "SCORE")
    only_precision: bool = _flag(False, "Draw only items that the model acts on.")

    def __post_init__(self) -> None:
        super().__post_init__()
        floors = self.goal.floors() if self.goal else {}
        self._set(
            **{name: float(floor) for name, floor in floors.items()},
            threshold=optional_score("threshold", self.threshold),
            only_precision=bool(self.only_precision),
        )
        if self.only_precision and self.recall is not None:
            raise CrywolfError(
                "An audit of precision alone never looks for what the model missed.",
                f"Leave out {option('only_precision', True)}, or the floor on recall.",
            )

    @property
    def goal(self) -> "Goal | None":
        from crywolf.metrics.goal import Goal

        if self.precision is None and self.recall is None:
            return None
        return Goal(self.precision, self.recall, self.confidence)


@dataclass(frozen=True, kw_only=True)
class PairDesign(Design):
    """Two models on the same items. `threshold` may be given as one for both."""

    threshold: float | Sequence[float | None] | None = None
    by: str = _flag(
        "accuracy", "What better means. By default accuracy.", "MEASURE", choices=MEASURES
    )
    names: tuple[str, str] = ("A", "B")
    measure_all: bool = _flag(False, "Estimate every measure of both.")

    def __post_init__(self) -> None:
        super().__post_init__()
        names = tuple(map(str, self.names)) if isinstance(self.names, list | tuple) else ()
        if not len(names) == len(set(names)) == 2:
            raise CrywolfError(
                f"The names cannot be {self.names!r}.", 'Give two, as in ("old", "new").'
            )
        if (by := str(self.by).lower()) not in MEASURES:
            raise CrywolfError(
                f"Models cannot be compared by {listing([self.by])}.",
                f"Choose one of {listing(MEASURES)}.",
            )
        self._set(threshold=self.thresholds, by=by, names=names, measure_all=bool(self.measure_all))

    @property
    def thresholds(self) -> tuple[float | None, float | None]:
        given = self.threshold
        is_several = isinstance(given, Sized) and not isinstance(given, str | set | Mapping)
        pair = list(cast("Sequence[object]", given)) if is_several else [given] * 2
        if len(pair) != 2:
            raise CrywolfError(
                f"There are {len(pair)} thresholds.", "Give one, or one for each model."
            )
        return optional_score("threshold", pair[0]), optional_score("threshold", pair[1])

    @property
    def interval_confidence(self) -> float:
        """Stopping at the first verdict favours lucky samples, so intervals take half the risk."""
        return 1 - (1 - self.confidence) * (1 if self.measure_all else 0.5)


def checked_share(share: object) -> float:
    """Refuse what is no share of a job's items to rate again."""
    if isinstance(share, Real) and 0 < float(share) <= 1:
        return float(share)
    raise CrywolfError(
        f"The share to rate again cannot be {share!r}.", "Give one such as 0.25, or 1 for all."
    )


def optional_score(name: str, value: object) -> float | None:
    """Refuse an option that is neither a score nor None."""
    if value is None:
        return None
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    raise CrywolfError(
        f"{name} must be a finite number, not {value!r}.",
        f"Give a score, such as {option(name, 0.5)}.",
    )


@dataclass(frozen=True, kw_only=True)
class AuditDesign(ModelDesign):
    """A threshold to measure, a goal to find a threshold for, or a threshold to hold to a goal.

    >>> AuditDesign(precision=0.9, recall=0.5).risk
    0.025
    """

    kind: ClassVar[str] = "audit"

    none_below: float | None = _flag(None, "Assume no positive scores less.", "SCORE")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(none_below=optional_score("none_below", self.none_below))
        if self.goal is None and self.threshold is None:
            raise CrywolfError(
                "The audit has nothing to find out.",
                f"Give {option('precision')} or {option('recall')} to find a threshold, or "
                f"{option('threshold')} to measure one.",
            )
        if self.only_precision and self.threshold is None:
            raise CrywolfError(
                "An audit of precision alone samples only the items at or above a threshold.",
                f"Give {option('threshold')}.",
            )
        if self.threshold is not None and self.lowest >= self.threshold:
            raise CrywolfError(
                "If no item below the threshold is positive, recall is 100% by assumption.",
                f"Set {option('none_below')} well below the threshold, or leave it out.",
            )

    @property
    def searching(self) -> bool:
        """Whether the threshold is still to be found."""
        return self.threshold is None

    @property
    def needs_pilot(self) -> bool:
        """Whether the test cannot be planned before some labels are in."""
        return self.searching or self.recall is not None

    @property
    def risk(self) -> float:
        """The chance of a wrong `met` that each floor's test may take.

        A fixed threshold is wrongly met only if the test of a floor that it misses goes wrong, so
        each test has the whole risk. A search can be led astray by either, so they share it.
        """
        shared = self.searching and self.precision is not None and self.recall is not None
        return round((1 - self.confidence) / (2 if shared else 1), 12)

    @property
    def lowest(self) -> float:
        """The lowest score that a positive is taken to have."""
        return -math.inf if self.none_below is None else self.none_below


@dataclass(frozen=True, kw_only=True)
class ComparisonDesign(PairDesign):
    """The options of `Comparison`.

    >>> ComparisonDesign(threshold=0.5).thresholds
    (0.5, 0.5)
    """

    kind: ClassVar[str] = "comparison"

    most_missed: float | None = _flag(
        None, "Assume at most this share of positives where neither acts.", "SHARE"
    )

    def __post_init__(self) -> None:
        from crywolf.metrics.goal import check_fraction

        super().__post_init__()
        if self.most_missed is not None:
            check_fraction("most_missed", self.most_missed)
            self._set(most_missed=float(self.most_missed))


@dataclass(frozen=True, kw_only=True)
class PrevalenceDesign(Design):
    """The options of `PrevalenceAudit`.

    >>> print(PrevalenceDesign(at_most=0.02).goal)
    at most 2%
    """

    kind: ClassVar[str] = "prevalence audit"

    by: Sequence[str] | None = _flag(None, "The field of the systems to compare.", "FIELDS")
    paired: str | None = _flag(None, "The field of the question that they share.", "FIELD")
    at_least: float | None = _flag(None, "A floor on each system's rate.", "SHARE")
    at_most: float | None = _flag(None, "A ceiling on each system's rate.", "SHARE")
    baseline: str | None = _flag(None, "The system to compare the others with.", "NAME")
    most_drop: float | None = _flag(None, "How far under the baseline a rate may be.", "SHARE")
    most_rise: float | None = _flag(None, "How far over the baseline a rate may be.", "SHARE")
    width: float | None = _flag(None, "The width of interval to aim for.", "SHARE")
    models: Sequence[str] | None = _flag(None, "The judges to use, if not all.", "NAMES")
    threshold: float | None = _flag(None, "The score from which a judge says positive.", "SCORE")

    def __post_init__(self) -> None:
        from crywolf.data.classes import several
        from crywolf.metrics.goal import check_fraction

        super().__post_init__()
        if self.width is not None:
            check_fraction("width", self.width)
            if self.goal:
                raise CrywolfError(
                    "A job with a goal stops at its verdict.", "Leave out the width."
                )
        self._set(
            **{
                name: float(n)
                for name, n in vars(self.goal).items()
                if name.startswith(("at", "most")) and n is not None
            },
            baseline=None if self.baseline is None else str(self.baseline),
            by=tuple(map(str, several(self.by))) or None,
            models=tuple(map(str, several(self.models))) or None,
            width=self.width and float(self.width),
            threshold=optional_score("threshold", self.threshold),
        )

    @property
    def goal(self) -> "RateGoal":
        from crywolf.metrics.prevalence.results import RateGoal

        bounds = self.at_least, self.at_most, self.baseline, self.most_drop, self.most_rise
        return RateGoal(*bounds, confidence=self.confidence)


STAGES = {
    "span_exact": "its start and end are exact",
    "span_overlap": "it overlaps a correct one",
    "link_exact": "its start, end and link are exact",
    "link_overlap": "it overlaps a correct one with the same link",
}
"""When a span counts as right, by the field of `Tally` that counts those."""


@dataclass(frozen=True, kw_only=True)
class SpanDesign(Design):
    """`stage` is one of `STAGES`. The strata and the bounds depend on the first `budget`."""

    budget: int = _flag(400, "The most items to draw.", "N")
    stage: str = _flag(
        "span_exact",
        "When a span counts as right for a verdict. By default span_exact.",
        "STAGE",
        choices=list(STAGES),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if (stage := str(self.stage).lower().replace("-", "_")) not in STAGES:
            raise CrywolfError(
                f"There is no stage {listing([self.stage])}.",
                f"Choose one of {listing(list(STAGES))}.",
            )
        self._set(stage=stage)

    @property
    def judges_links(self) -> bool:
        return self.stage.startswith("link")


@dataclass(frozen=True, kw_only=True)
class ExtractionDesign(SpanDesign, ModelDesign):
    """The options of `Extraction`.

    >>> ExtractionDesign(precision=0.9, stage="link-exact").judges_links
    True
    """

    kind: ClassVar[str] = "extraction"

    @property
    def thresholds(self) -> tuple[float | None]:
        return (self.threshold,)


@dataclass(frozen=True, kw_only=True)
class SpanComparisonDesign(SpanDesign, PairDesign):
    """The options of `SpanComparison`.

    >>> SpanComparisonDesign(by="F1").by
    'f1'
    """

    kind: ClassVar[str] = "span comparison"


Strategy = Literal["mix", "top", "uncertainty", "random"]
STRATEGIES: tuple[Strategy, ...] = get_args(Strategy)


@dataclass(frozen=True, kw_only=True)
class SearchDesign(Design):
    """The options of `Search` that are saved with it.

    >>> SearchDesign(keywords=["refund", "money back"], examples="I was charged twice").hints
    ['I was charged twice', 'refund\\nmoney back']
    """

    kind: ClassVar[str] = "search"
    most_labels: ClassVar[int | None] = None

    recall: float = _flag(0.95, "The share of the positives to find. By default 95%.", "SHARE")
    confidence: float = _flag(0.95, "Confidence that it was found. By default 95%.", "SHARE")
    budget: int | None = _flag(None, "The most items to read.", "N")
    seed: int = _flag(0, "Another seed makes other random picks.", "N")
    strategy: Strategy = "mix"
    keywords: str | Sequence[str] | None = _flag(
        None, "Words that positives hold.", "WORDS", name="--keyword"
    )
    examples: str | Sequence[str] | None = _flag(
        None, "The text of a positive. Repeat.", "TEXT", name="--example"
    )
    embeddings: bool | str | PathLike[str] | None = _flag(  # noqa: RUF009
        None, "Learn from sentence embeddings too."
    )

    def __post_init__(self) -> None:
        from crywolf.metrics.goal import check_fraction

        super().__post_init__()
        check_fraction("recall", self.recall)
        self._set(
            recall=float(self.recall),
            strategy=check_strategy(self.strategy),
            keywords=_texts("keywords", self.keywords),
            examples=_texts("examples", self.examples),
            embeddings=self.embedder,
        )

    @property
    def embedder(self) -> str | None:
        """The name or the folder of the model that embeds the texts, if any does."""
        if self.embeddings is True:
            return DEFAULT_MODEL
        return str(self.embeddings) if self.embeddings else None

    @property
    def hints(self) -> list[str]:
        """Texts that stand in for positives: each example, and the keywords together."""
        words = "\n".join(self.keywords or ())
        return [*(self.examples or ()), *([words] if words else [])]


def check_strategy(strategy: object) -> Strategy:
    if strategy not in STRATEGIES:
        raise CrywolfError(
            f"There is no strategy {listing([strategy])}.", f"Choose among {listing(STRATEGIES)}."
        )
    return STRATEGIES[STRATEGIES.index(strategy)]


def _texts(name: str, given: object) -> tuple[str, ...]:
    from crywolf.data.classes import several

    texts = several(given)
    if strays := [text for text in texts if not (isinstance(text, str) and text.strip())]:
        raise CrywolfError(
            f"The {name} must be texts, and they include {listing(strays)}.",
            f"To start from items of the pool, give their labels as {option('known')}.",
        )
    return tuple(map(str, texts))


@dataclass(frozen=True, kw_only=True)
class StudyDesign(Design):
    """The options of `Study`. Its looks are planned on the first `budget`.

    >>> StudyDesign(dismiss=True).budget
    100
    """

    kind: ClassVar[str] = "history study"

    budget: int = _flag(100, "Start, with this many past decisions to rate again.", "N")
    confidence: float = _flag(0.95, "Confidence of the promise. By default 95%.", "SHARE")
    tolerance: float = _flag(0.1, "How far an error rate may rise. By default a tenth.", "SHARE")
    dismiss: bool = _flag(False, "The model also closes the clear negatives.")
    expert: bool = _flag(False, "The fresh ratings are the truth.")

    def __post_init__(self) -> None:
        from crywolf.raters.premises import check_tolerance

        super().__post_init__()
        check_tolerance(self.tolerance)
        self._set(
            tolerance=float(self.tolerance), dismiss=bool(self.dismiss), expert=bool(self.expert)
        )


@dataclass(frozen=True, kw_only=True)
class BlindStudyDesign(Design):
    """`per_rater` of each one's own items, and so many `gold` questions.

    `workload` counts the past decisions of each rater who takes part.
    """

    kind: ClassVar[str] = "study"
    most_labels: ClassVar[int | None] = None

    confidence: float = 0.95
    budget: None = None
    per_rater: int = _flag(MISSING, "Start the classic design, with so many of each rater's.", "N")
    gold: int = _flag(MISSING, "The most gold questions. By default a tenth.", "N")
    seed: int = _flag(0, "Another seed draws other items. A classic study takes a new one.", "N")
    workload: Mapping[str, int]


@dataclass(frozen=True, kw_only=True)
class JointDesign(Design):
    """A job of several parts, such as rules, with one budget of items read."""

    together: bool = _flag(False, "Make all rules' or classes' promises hold at once.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(together=bool(self.together))

    def confidence_of(self, parts: int) -> float:
        """That of each of so many parts, by Bonferroni's inequality if `together`."""
        return 1 - (1 - self.confidence) / parts if self.together else self.confidence

    def on(self, rule: str, rules: int) -> Design | None:
        """The design of the one job that a rule has, among so many; None if it has several."""
        return None

    def no_panel(self) -> CrywolfError:
        return CrywolfError(
            f"A panel corrects the figures of one question, so this {self.kind} has no use for "
            f"{option('rate_again')}.",
            f"Have several raters answer every item, with {option('overlap')}. Or audit one rule.",
        )


@dataclass(frozen=True, kw_only=True)
class RulesAuditDesign(JointDesign):
    """The options of `RulesAudit`. In a mapping of floors, "*" stands for the other rules.

    >>> RulesAuditDesign(precision={"*": 0.9}, together=True).of_part(5, precision=0.9).risk
    0.01
    """

    kind: ClassVar[str] = "rules audit"

    precision: float | Mapping[str, float] | None = _flag(
        None, "Floor on precision, as 90%; for one rule, as hate=95%.", FLOORS
    )
    recall: float | Mapping[str, float] | None = _flag(
        None, "Floor on recall, as 90%; for one rule, as hate=95%.", FLOORS
    )
    each: str | None = _flag(None, "Give the rules thresholds for each value of a field.", "FIELD")

    def __post_init__(self) -> None:
        from crywolf.metrics.goal import Goal

        super().__post_init__()
        if not (self.precision or self.recall):
            Goal(self.precision or None, self.recall or None)  # type: ignore[arg-type]
        for name in ("precision", "recall"):
            if (given := getattr(self, name)) is not None:
                floors = given if isinstance(given, Mapping) else {"*": given}
                for floor in floors.values():
                    Goal(**{name: floor})
                self._set(**{name: {str(rule): float(each) for rule, each in floors.items()}})

    def on(self, rule: str, rules: int) -> AuditDesign | None:
        both: dict[str, Any] = {"precision": self.precision or {}, "recall": self.recall or {}}
        floors = {name: own.get(rule, own.get("*")) for name, own in both.items()}
        return None if self.each else self.of_part(rules, **floors)

    def of_part(self, parts: int, **floors: float) -> AuditDesign:
        """The design of one of so many rules or slices."""
        own = {"confidence": self.confidence_of(parts), "budget": self.budget, "seed": self.seed}
        return AuditDesign.among(own | floors)


@dataclass(frozen=True, kw_only=True)
class ClassAuditDesign(JointDesign):
    """The options of `ClassAudit`."""

    kind: ClassVar[str] = "class audit"

    accuracy: float = _flag(0.95, "With --per-class, the floor. By default 95%.", "SHARE")

    def __post_init__(self) -> None:
        from crywolf.metrics.goal import check_fraction

        super().__post_init__()
        check_fraction("accuracy", self.accuracy)
        self._set(accuracy=float(self.accuracy))

    def of_part(self, parts: int) -> AuditDesign:
        """The design of one of so many classes, whose precision is its accuracy."""
        return RulesAuditDesign.among({**vars(self), "precision": self.accuracy}).of_part(
            parts, precision=self.accuracy
        )


@dataclass(frozen=True, kw_only=True)
class RulesStudyDesign(StudyDesign, JointDesign):
    """The options of `RulesStudy`."""

    kind: ClassVar[str] = "rules study"

    def on(self, rule: str, rules: int) -> StudyDesign:
        return self.of_part(rules)

    def of_part(self, parts: int) -> StudyDesign:
        """The design of one of so many rules."""
        return StudyDesign.among({**vars(self), "confidence": self.confidence_of(parts)})
