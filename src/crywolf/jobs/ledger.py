"""The record of an audit or a search: which items were drawn and why, and what was said of each."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from crywolf.errors import CrywolfError, listing

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Draw:
    """`reason` is why the item was drawn. A `reused` item had a label, so it was not asked."""

    item: str
    stratum: int
    batch: int
    reason: str
    reused: bool = False


class Ledger(Generic[Answer]):
    """Draws in their order, and each rater's live answers. An answer of None is a skip."""

    def __init__(self) -> None:
        self.draws: list[Draw] = []
        self.answers: dict[str, dict[str, list[Answer | None]]] = {}
        self.rows: dict[str, int] = {}

    def add(self, draws: Iterable[Draw]) -> None:
        for draw in draws:
            self.rows[draw.item] = len(self.draws)
            self.draws.append(draw)

    def tell(self, items: Sequence[str], answers: Sequence[Answer | None], rater: str = "") -> None:
        """Replace the rater's answers on these items. An item given twice has two ratings."""
        self.require_drawn(items)
        told: dict[str, list[Answer | None]] = {}
        for item, answer in zip(items, answers, strict=True):
            told.setdefault(item, []).append(answer)
        for item, ratings in told.items():
            self.answers.setdefault(item, {})[rater] = ratings

    def retract(self, items: Sequence[str], rater: str = "") -> None:
        """Take back the rater's answers on these items, where there are any."""
        self.require_drawn(items)
        for item in items:
            self.answers.get(item, {}).pop(rater, None)
            if not self.answers.get(item):
                self.answers.pop(item, None)

    def require_drawn(self, items: Sequence[str]) -> None:
        if strays := [item for item in items if item not in self.rows]:
            raise CrywolfError(
                f"crywolf did not ask for {listing(strays)}, so nothing was recorded.",
                "Tell it only about ids that ask() returned. Labels from elsewhere are no random "
                "sample: pass them as known= when you create the audit.",
            )

    def pending(self) -> list[str]:
        """The items that were asked for and have neither an answer nor a skip."""
        return [d.item for d in self.draws if not d.reused and d.item not in self.answers]

    def label(self, item: str) -> Answer | None:
        """The majority of the raters, each with one vote; None if skipped, tied or unanswered."""
        return majority([majority(ratings) for ratings in self.answers.get(item, {}).values()])


def majority(ratings: Sequence[Answer | None]) -> Answer | None:
    """The answer that more than half of those who answered gave."""
    if len(ratings) == 1:
        return ratings[0]
    votes = [rating for rating in ratings if rating is not None]
    return next((vote for vote in votes if 2 * votes.count(vote) > len(votes)), None)
