"""What a rater answers. Classes are here, and spans in `spans.job`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Protocol, Self

from crywolf.data.answers import Sides, labels_in, paired
from crywolf.data.classes import class_key
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.ledger import Answer


class Form(Protocol[Answer]):
    """Reading answers gives a new form with what they taught, so a refused call leaves no trace."""

    asks_for: ClassVar[str]

    def read(self, ids: object, given: object) -> tuple[list[str], list[Answer | None], Self]:
        """The items and answers in the arguments of `tell`."""

    def read_known(self, source: object) -> tuple[list[str], list[Answer | None], Self]:
        """The same, from a table or a mapping."""

    def carried(self, earlier: Self, labels: dict[str, Answer]) -> dict[str, Answer]:
        """Those of an earlier job's labels that mean the same here."""

    def shown(self, answer: Answer) -> Any:
        """An answer as users write it."""

    def revived(self, saved: Any) -> Answer:
        """An answer from its JSON."""

    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Classes:
    """The `Form` for one yes-or-no question about a whole item."""

    asks_for: ClassVar[str] = "classes"

    sides: Sides

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        return cls(Sides(tuple(saved["positive"]), tuple(saved["negative"])))

    @property
    def positive(self) -> tuple[str, ...] | None:
        """The option `positive` as it was given."""
        return None if self.sides.positive == ("1",) else self.sides.positive

    def read(self, ids: object, given: object) -> tuple[list[str], list[bool | None], Self]:
        items, labels = paired(ids, given)
        answers, sides = self.sides.read(labels)
        return items, answers, type(self)(sides)

    def read_known(self, source: object) -> tuple[list[str], list[bool | None], Self]:
        items, labels = labels_in(source)
        answers, sides = self.sides.read(labels)
        return items, answers, type(self)(sides)

    def carried(self, earlier: Self, labels: dict[str, bool]) -> dict[str, bool]:
        then, now = earlier.sides.positive, self.sides.positive
        if set(map(class_key, then)) != set(map(class_key, now)):
            raise CrywolfError(
                f"The earlier job looked for {listing(then)}, and this one looks for "
                f"{listing(now)}.",
                "Give both the same positive=.",
            )
        return labels

    def shown(self, answer: bool) -> str:
        return (self.sides.positive if answer else self.sides.negative or ("0",))[0]

    def revived(self, saved: Any) -> bool:
        return bool(saved)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self.sides)
