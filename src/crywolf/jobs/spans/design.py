"""What an audit of spans, or a comparison of two models that mark them, is to find out."""

from dataclasses import dataclass
from typing import ClassVar

from crywolf.errors import CrywolfError, listing
from crywolf.jobs.design import Design, ModelDesign, PairDesign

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

    budget: int = 400
    stage: str = "span_exact"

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
