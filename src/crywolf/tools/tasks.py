"""What every tool's records come down to: tasks, each with its inputs and its answers."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

Record = dict[str, Any]
FROM_PREDICTION = "begun from a model's prediction"


class Mark(NamedTuple):
    """A span as the tool gave it. `text` is what the tool says lies between the offsets."""

    start: int
    end: int
    label: str
    text: str | None = None


# The classes chosen, or the spans marked.
Value = tuple[str, ...] | list[Mark]


@dataclass(slots=True)
class Answer:
    """One person's values for a task, by question.

    `id` is the tool's own. `skipped` and `left_out` are phrases for the account. `gold` says that
    the values are the truth, and no one's rating. `whole` says that the person saw every question,
    so that a span question with no value has no spans.
    """

    values: dict[str, Value]
    rater: str | None = None
    id: str | None = None
    time: datetime | None = None
    seconds: float | None = None
    note: str | None = None
    skipped: str | None = None
    left_out: str | None = None
    remark: str | None = None
    gold: bool = False
    whole: bool = False


class Prediction(NamedTuple):
    """`chances` has a number for each class, where the tool gives more than one `score`.

    `is_confidence` says that the tool defines `score` as the confidence in the predicted class.
    """

    model: str | None
    values: dict[str, Value]
    score: float | None
    chances: dict[str, float] | None = None
    is_confidence: bool = False


@dataclass(slots=True)
class Task:
    """`inputs` are the user's data. `id` is the tool's own, and never an item's unless named."""

    inputs: Record
    answers: list[Answer]
    id: str | None = None
    predictions: list[Prediction] = field(default_factory=list)
    gold: dict[str, Value] = field(default_factory=dict)
