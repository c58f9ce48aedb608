"""What a search is asked to do, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import ClassVar, Literal, get_args

from crywolf.data.classes import several
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import Design
from crywolf.jobs.search.embeddings import DEFAULT_MODEL
from crywolf.metrics.goal import check_fraction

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

    budget: int | None = None
    recall: float = 0.95
    strategy: Strategy = "mix"
    keywords: str | Sequence[str] | None = None
    examples: str | Sequence[str] | None = None
    embeddings: bool | str | PathLike[str] | None = None

    def __post_init__(self) -> None:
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
    texts = several(given)
    if strays := [text for text in texts if not (isinstance(text, str) and text.strip())]:
        raise CrywolfError(
            f"The {name} must be texts, and they include {listing(strays)}.",
            f"To start from items of the pool, give their labels as {option('known')}.",
        )
    return tuple(map(str, texts))
