"""Commands on ratings, from a file or from a project."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session
from crywolf.cli.analyses import analysed
from crywolf.cli.options import AS_FOUND, UNPRICED, CostOptions, ScoreOptions
from crywolf.cli.outputs import PRINTED, Outputs, answer
from crywolf.cli.work import switch, valued
from crywolf.errors import listing

Ratings = Annotated[
    str | None,
    Parameter(
        help="A table with a row for each rating, or a column for each rater. Else the project."
    ),
]
Order = Annotated[
    options.Names, options.reading("The grades, from lowest to highest.", "LOW,MID,HIGH")
]
RatingColumn = Annotated[
    options.Pairs, options.reading("Like --column, for the ratings alone.", "ROLE=NAME")
]
RandomSample = Annotated[bool, options.switch("The rated items are all a random sample.")]
HumanLabels = Annotated[
    bool, options.switch("Each rater is a person who rated alone, though one looks like a copy.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Parts:
    """How to give an answer for each rule or slice."""

    by: Annotated[
        options.Names, valued("An answer for each value of this column, or each 'rule'.", "COLUMN")
    ] = None
    items: Annotated[str | None, valued("A table of the items that has that column.", "FILE")] = (
        None
    )
    together: Annotated[bool, switch("Make all of those answers hold at once.")] = False
    blank: Annotated[
        Literal["unknown", "negative"] | None,
        options.reading("Whether an empty cell says that no rule is broken.", "MEANING"),
    ] = None

    def keywords(self, place: session.Place, file: str | None) -> dict[str, Any]:
        """Those that were given. With a file, `--rule` picks one of its rules."""
        if not file:
            session.require_no_reading(items=self.items, blank=self.blank)
        given = vars(self) | {"rule": file and place.rule}
        return {name: value for name, value in given.items() if value}


WHOLE = Parts()


def _beside(place: session.Place, file: str | None) -> session.Place:
    return replace(place, rule=None) if file else place


def _of_each(frame_of: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A table of a result, or of all the parts of a `Breakdown`."""
    return lambda found: found.stacked(frame_of) if hasattr(found, "stacked") else frame_of(found)


def raters(
    ratings: Ratings = None,
    /,
    *,
    method: Annotated[
        Literal["auto", "majority", "dawid_skene"],
        Parameter(help="How ratings become one label for each item."),
    ] = "auto",
    level: Annotated[
        Literal["nominal", "ordinal", "interval", "ratio"] | None,
        Parameter(help="Which alpha leads: by default ordinal for ordered grades, else nominal."),
    ] = None,
    confidence: options.Confidence = 0.95,
    order: Order = None,
    gold: options.Gold = None,
    raters: options.Raters = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    out: Annotated[str | None, options.output("Save each item's consensus label.")] = None,
    probabilities: Annotated[
        str | None, options.output("Save each item's probability of each class.")
    ] = None,
    rate_next: Annotated[
        str | None, options.output("Save the items, those most worth another rating first.")
    ] = None,
    parts: Parts = WHOLE,
    place: session.Place = session.HERE,
    outputs: Outputs = PRINTED,
) -> None:
    """How far raters agree, how well each one rates, and their consensus.

    Gives percent agreement, alpha and kappa with intervals, scores each rater
    against the others or against gold labels, and lists the items most worth
    another rating.
    """
    given: dict[str, Any] = {"method": method, "level": level, "confidence": confidence}
    given |= {"order": order, "gold": gold}
    given |= parts.keywords(place, ratings)

    def work() -> Any:
        if ratings:
            _beside(place, ratings).require_unused()
            return cw.assess_raters(
                ratings,
                raters=raters,
                columns=options.columns(column),
                encoding=encoding,
                **given,
            )
        session.require_no_reading(raters=raters, column=column, encoding=encoding)
        with session.opened(place.project, place.rule) as project:
            return project.assess_raters(using=place.using, **given)

    answer(
        work,
        outputs,
        inputs=[*place.inputs(ratings), gold, parts.items],
        tables=[
            (out, _of_each(lambda found: found.consensus.items)),
            (probabilities, _of_each(lambda found: found.consensus.probabilities)),
            (rate_next, _of_each(lambda found: found.consensus.rate_next)),
        ],
    )


def parity(
    scores: Annotated[
        str | None, Parameter(help="A table with the model's score for each item.")
    ] = None,
    ratings: Ratings = None,
    /,
    *,
    tolerance: Annotated[
        float | None,
        options.fraction("How far an error rate may rise, as a part of today's. By default 0.1."),
    ] = None,
    dismiss: Annotated[bool, switch("The model also closes the clear negatives.")] = False,
    confidence: Annotated[
        float | None, options.fraction("Confidence of every promise and interval. By default 95%.")
    ] = None,
    workload: Annotated[
        options.Pairs, valued("A rater's real number of decisions, for each rater.", "RATER=N")
    ] = None,
    reading: ScoreOptions = AS_FOUND,
    rating_column: RatingColumn = None,
    gold: options.Gold = None,
    raters: options.Raters = None,
    random_sample: RandomSample = False,
    human_labels: HumanLabels = False,
    prices: CostOptions = UNPRICED,
    out: Annotated[str | None, options.output("Save each rater's figures.")] = None,
    policy: options.Policy = None,
    parts: Parts = WHOLE,
    place: session.Place = session.HERE,
    outputs: Outputs = PRINTED,
) -> None:
    """The model beside the raters, and how much of their work it can take over.

    Finds the lowest threshold at which the model can act alone, with a rater
    deciding the rest, while the rate of positive calls that other raters or gold
    labels overrule stays within the tolerance. To replace a rater altogether, or
    to compare several models or prompts, use: crywolf judges
    """
    if scores and not ratings:
        raise cw.CrywolfError(
            "The ratings are missing.", "Name both files, or neither to read the project."
        )
    if not scores:
        session.require_no_reading(raters=raters, rating_column=rating_column)
    answer(
        lambda: analysed(
            "parity",
            [scores, ratings],
            reading,
            _beside(place, scores),
            **options.chosen(tolerance=tolerance, confidence=confidence),  # A study has its own.
            costs=prices.costs(),
            workload=_workloads(workload),
            gold=gold,
            raters=raters,
            rating_columns=options.columns(rating_column, "--rating-column"),
            **parts.keywords(place, scores),
            **options.chosen(random_sample=random_sample, human_labels=human_labels),
            **options.chosen(dismiss=dismiss),
        ),
        outputs,
        inputs=[*place.inputs(scores), ratings, gold, parts.items],
        tables=[(out, _of_each(_each_rater))],
        policy=policy,
    )


def _each_rater(found: Any) -> Any:
    if not hasattr(found, "raters"):
        raise cw.CrywolfError(
            "This study does not measure each rater, so --out has nothing to save.",
            "For their figures, run: crywolf study --per-rater N",
        )
    return found.raters


def judges(
    answers: Annotated[
        str | None,
        Parameter(
            help="Labels, grades or scores: a row for each answer, or a column per judge. Else "
            "the project's models."
        ),
    ] = None,
    ratings: Annotated[
        str | None, Parameter(help="People's ratings, unless they are in the first table.")
    ] = None,
    /,
    *,
    tolerance: Annotated[
        float,
        options.fraction("How much worse than a rater a judge may be, and replace one."),
    ] = 0.1,
    confidence: options.Confidence = 0.95,
    level: Annotated[
        Literal["nominal", "interval"] | None,
        Parameter(help="Whether labels are names, or grades where a near miss is a small error."),
    ] = None,
    positive: Annotated[
        options.Choice, options.reading("Compare only on these classes or not.", "CLASS")
    ] = None,
    order: Order = None,
    models: Annotated[
        options.Names, options.reading("The judges to compare. By default all.", "A,B,C")
    ] = None,
    missing: Annotated[
        Literal["error", "wrong", "drop"],
        options.reading("What becomes of an item that a judge left blank or garbled.", "RULE"),
    ] = "error",
    column: options.Column = None,
    rating_column: RatingColumn = None,
    gold: options.Gold = None,
    raters: options.Raters = None,
    lower_is_positive: options.LowerIsPositive = False,
    random_sample: RandomSample = False,
    human_labels: HumanLabels = False,
    encoding: options.Encoding = None,
    extract: options.Extract = None,
    out: Annotated[
        str | None, options.output("Save each answer beside the raters' label, for check.")
    ] = None,
    disagreements: Annotated[
        str | None, options.output("Save the best judge's disagreements, the clearest first.")
    ] = None,
    parts: Parts = WHOLE,
    place: session.Place = session.HERE,
    outputs: Outputs = PRINTED,
) -> None:
    """Whether an LLM judge can replace a rater, and which prompt or model is better.

    Each judge and each rater is compared with the item's other raters, allowing
    for chance. The verdicts and the differences between judges allow for how
    many judges were tried. Against one person's labels it gives kappa, the rates
    of true positives and negatives and the confusion table, but no verdict.
    """
    given: dict[str, Any] = {"tolerance": tolerance, "confidence": confidence, "missing": missing}
    given |= {"models": models, "human_labels": human_labels}
    given |= parts.keywords(place, answers)
    reading: dict[str, Any] = {
        **{"level": level, "positive": positive, "gold": gold, "encoding": encoding},
        **{"lower_is_positive": lower_is_positive, "random_sample": random_sample},
        **{"order": order, "raters": raters},
        "extract": options.extract(extract),
    }

    def work() -> Any:
        if answers:
            _beside(place, answers).require_unused()
            named = options.columns(column), options.columns(rating_column, "--rating-column")
            return cw.assess_judges(
                answers, ratings, columns=named[0], rating_columns=named[1], **given, **reading
            )
        session.require_no_reading(column=column, rating_column=rating_column, **reading)
        with session.opened(place.project, place.rule) as project:
            return project.assess_judges(using=place.using, **given)

    answer(
        work,
        outputs,
        inputs=[*place.inputs(answers), ratings, gold, parts.items],
        tables=[
            (out, _of_each(lambda found: found.answers)),
            (disagreements, _of_each(lambda found: found.disagreements)),
        ],
    )


def _workloads(values: Sequence[str] | None) -> dict[str, float] | None:
    loads = {}
    for rater, number in options.pairs(values, "--workload", "RATER=1200").items():
        try:
            loads[rater] = float(number)
        except ValueError:
            raise cw.CrywolfError(
                f"The workload of {listing([rater])} is {listing([number])}, which is no number.",
                "Write --workload RATER=1200, once for each rater.",
            ) from None
    return loads or None
