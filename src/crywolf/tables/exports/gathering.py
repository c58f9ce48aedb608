"""Tasks as the rows of an `Export`, with a count of every answer that is left out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from crywolf.results import Account
from crywolf.tables.exports import values as v
from crywolf.tables.exports.export import GOLD, PREDICTIONS, RATINGS, Export
from crywolf.tables.exports.identity import Items, fingerprint
from crywolf.tables.exports.marks import BATCH
from crywolf.tables.exports.questions import Question
from crywolf.tables.exports.tasks import Answer, Mark, Task, Value

UNNAMED = "unnamed"

Row = tuple[Any, ...]


@dataclass
class Gathering:
    """Takes an export's tasks one by one. `rater` gave the answers that name nobody."""

    tool: str
    question: Question
    items: Items
    rater: str | None
    ratings: dict[str, Row] = field(default_factory=dict)
    gold: list[Row] = field(default_factory=list)
    predictions: list[Row] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    remarks: Counter[str] = field(default_factory=Counter)
    turns: Counter[Row] = field(default_factory=Counter)
    used: int = 0

    def add(self, task: Task, item: str) -> None:
        batch = v.written(task.inputs.get(BATCH)) or None
        if not task.answers:
            self.left_out["not yet labelled"] += 1
        for answer in task.answers:
            self._answer(answer, item, batch)
        if truth := self.question.value(task.gold):
            self._gold(truth, item)
        for model, values, score in task.predictions:
            found = self.question.value(values)
            if found is not None and not _several(found):
                number = None if self.question.about else score
                self.predictions.append((item, *self._cells(found, item), model or "model", number))

    def _answer(self, answer: Answer, item: str, batch: str | None) -> None:
        found = self.question.value(answer.values, whole=answer.whole)
        why = answer.left_out or answer.skipped or _fault(found, answer)
        if answer.gold and found is not None and not why:
            self._gold(found, item)
            why = "taken as gold"
        skipped = bool(answer.skipped) and not (answer.left_out or answer.gold)
        rater = answer.rater or self.rater or UNNAMED
        key = self._key(answer, item, rater, batch, counts=skipped or not why)
        if key in self.ratings:
            self.left_out["repeated"] += 1
            return
        if why:
            self.left_out[why] += 1
        else:
            self.used += 1
            nameless = None if answer.rater or self.rater else "with no rater's name"
            self.remarks.update(filter(None, (answer.remark, nameless)))
        if why and not skipped:
            self.withdrawn += [key] * bool(answer.left_out and (answer.id or answer.rater))
            return
        cells = (None, None) if found is None or skipped else self._cells(found, item)
        facts = (answer.time, answer.seconds, answer.note, skipped, batch, key)
        self.ratings[key] = (item, rater, *cells, *facts)

    def _key(self, answer: Answer, item: str, rater: str, batch: str | None, counts: bool) -> str:
        """Where the tool has no id, a rater's first, second and later answers are told apart."""
        who = None if answer.id and self.tool == "Label Studio" else rater
        parts = (self.tool, batch, item, who, self.question.name, self.question.about)
        turn = self.turns[parts]
        if answer.id is None and counts:
            self.turns[parts] += 1
        return fingerprint(*parts, answer.id or turn)

    def _gold(self, truth: Value, item: str) -> None:
        if not _several(truth):
            self.gold.append((item, *self._cells(truth, item)))

    def _cells(self, value: Value, item: str) -> tuple[str | None, list[dict[str, Any]] | None]:
        if isinstance(value, tuple):
            return value[0], None
        return None, [self._span(mark, item) for mark in sorted(value, key=lambda m: m[:3])]

    def _span(self, mark: Mark, item: str) -> dict[str, Any]:
        return {"start": mark.start, "end": mark.end, "label": mark.label}

    def export(self, read: Account) -> Export:
        """`read` is the account of the file's rows."""
        left_out = {**read.left_out, **self.left_out}
        rows = self.used + sum(left_out.values())
        texts = self.items.texts
        return Export(
            tool=self.tool,
            question=self.question.name,
            ratings=_frame(list(self.ratings.values()), RATINGS),
            items=_frame(list(texts.items()), pl.Schema({"item": pl.String, "text": pl.String})),
            own_ids=self.items.own,
            gold=_frame(self.gold, GOLD).unique(maintain_order=True),
            predictions=_frame(self.predictions, PREDICTIONS),
            withdrawn=tuple(key for key in self.withdrawn if key not in self.ratings),
            account=Account(
                read.source, rows, self.used, left_out, dict(self.remarks), read.sha256, "answer"
            ),
        )


def _several(value: Value) -> bool:
    return isinstance(value, tuple) and len(value) > 1


def _fault(found: Value | None, answer: Answer) -> str | None:
    if found is None:
        return "to another question" if any(answer.values.values()) else "with no label"
    return "with several labels" if _several(found) else None


def _frame(rows: list[Row], schema: pl.Schema) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pl.DataFrame(dict(zip(schema, map(list, columns), strict=True)), schema=schema)
