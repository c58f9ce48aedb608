"""What a search is asked to do, checked once."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from crywolf.data.classes import several
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.search.embeddings import DEFAULT_MODEL
from crywolf.metrics.goal import check_confidence, check_fraction, whole_number

Strategy = Literal["mix", "top", "uncertainty", "random"]
STRATEGIES: tuple[str, ...] = get_args(Strategy)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The options of `Search` that are saved with it."""

    recall: float
    confidence: float
    strategy: str
    budget: int | None
    seed: int
    keywords: tuple[str, ...]
    examples: tuple[str, ...]
    embeddings: str | None

    @classmethod
    def checked(
        cls,
        recall: float,
        confidence: float,
        strategy: str,
        budget: int | None,
        seed: int,
        keywords: object,
        examples: object,
        embeddings: object,
    ) -> Self:
        check_fraction("recall", recall)
        check_confidence(confidence)
        model = DEFAULT_MODEL if embeddings is True else str(embeddings) if embeddings else None
        return cls(
            recall=float(recall),
            confidence=float(confidence),
            strategy=check_strategy(strategy),
            budget=None if budget is None else whole_number("budget", budget, least=1),
            seed=whole_number("seed", seed, least=0),
            keywords=_texts("keywords", keywords),
            examples=_texts("examples", examples),
            embeddings=model,
        )

    @property
    def hints(self) -> list[str]:
        """Texts that stand in for positives: each example, and the keywords together."""
        return [*self.examples, *(["\n".join(self.keywords)] if self.keywords else [])]


def check_strategy(strategy: object) -> str:
    if strategy not in STRATEGIES:
        raise CrywolfError(
            f"There is no strategy {listing([strategy])}.", f"Choose among {listing(STRATEGIES)}."
        )
    return str(strategy)


def _texts(name: str, given: object) -> tuple[str, ...]:
    texts = several(given)
    if strays := [text for text in texts if not (isinstance(text, str) and text.strip())]:
        raise CrywolfError(
            f"The {name} must be texts, and they include {listing(strays)}.",
            f"To start from items of the pool, give their labels as {option('known')}.",
        )
    return tuple(map(str, texts))
