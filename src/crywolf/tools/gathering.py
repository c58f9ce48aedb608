"""Tasks as the rows of an `Export`, with a count of every answer that is left out."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from crywolf.data.classes import class_key
from crywolf.results import Account
from crywolf.tools import values as v
from crywolf.tools.export import GOLD, ITEMS, PREDICTIONS, RATINGS, Export
from crywolf.tools.identity import Items, fingerprint
from crywolf.tools.marks import BATCH
from crywolf.tools.offsets import placed
from crywolf.tools.questions import Question
from crywolf.tools.tasks import Answer, Prediction, Task, Value

UNNAMED = "unnamed"

Row = tuple[Any, ...]


class Cells(NamedTuple):
    """A value as a label or spans. `fault` says why it is neither; `repair`, what was put right."""

    label: str | None = None
    spans: list[dict[str, Any]] | None = None
    fault: str | None = None
    repair: str | None = None


class Kept(NamedTuple):
    row: Row
    skipped: str | None
    remarks: tuple[str | None, ...]


@dataclass
class Gathering:
    """Takes an export's tasks one by one. `rater` gave the answers that name nobody."""

    tool: str
    question: Question
    items: Items
    rater: str | None
    kept: dict[str, Kept] = field(default_factory=dict)
    gold: list[Row] = field(default_factory=list)
    predictions: list[Row] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    turns: dict[Row, int] = field(default_factory=dict)

    def add(self, task: Task, item: str) -> None:
        batch = v.written(task.inputs.get(BATCH)) or None
        if not task.answers:
            self.left_out["not yet labelled"] += 1
        for answer in task.answers:
            self._answer(answer, item, batch)
        if task.gold and not (truth := self._cells(task.gold, item)).fault:
            self.gold.append((item, truth.label, truth.spans))
        for prediction in task.predictions:
            cells, number = self._predicted(prediction, item)
            if not cells.fault:
                model = prediction.model or "model"
                self.predictions.append((item, cells.label, cells.spans, model, number))

    def _predicted(self, prediction: Prediction, item: str) -> tuple[Cells, float | None]:
        """One number for a choice of several classes says nothing of any one of them."""
        about = self.question.about
        if about is None:
            return self._cells(prediction.values, item), prediction.score
        for name, chance in (prediction.chances or {}).items():
            if class_key(name) == class_key(about):
                return Cells("yes" if chance >= 0.5 else "no"), chance
        return self._cells(prediction.values, item), None

    def _answer(self, answer: Answer, item: str, batch: str | None) -> None:
        cells = Cells() if answer.skipped else self._cells(answer.values, item, answer.whole)
        why = answer.left_out or cells.fault
        if answer.gold and not why:
            why = answer.skipped or "taken as gold"
            self.gold += [] if answer.skipped else [(item, cells.label, cells.spans)]
        rater = answer.rater or self.rater or UNNAMED
        # With no id from the tool, a rater's first, second and later answers are told apart.
        place = (self.tool, batch, item, self.question.spans)
        turn = self.turns.get((*place, rater), 0)
        key = fingerprint(*place, answer.id or (rater, turn))
        if why:
            self.left_out[why] += 1
            if answer.left_out and (answer.id or answer.rater):
                self.withdrawn.append(key)
            return
        if answer.id is None:
            self.turns[*place, rater] = turn + 1
        if key in self.kept:
            self.left_out["repeated"] += 1
        facts = (answer.time, answer.seconds, answer.note, bool(answer.skipped), batch, key)
        nameless = None if answer.rater or self.rater else "with no rater's name"
        row = (item, rater, cells.label, cells.spans, *facts)
        self.kept[key] = Kept(row, answer.skipped, (answer.remark, cells.repair, nameless))

    def _cells(self, values: dict[str, Value], item: str, whole: bool = False) -> Cells:
        found = self.question.value(values, whole=whole)
        if found is None:
            return Cells(fault="to another question" if any(values.values()) else "with no label")
        if isinstance(found, tuple):
            return Cells(found[0]) if len(found) == 1 else Cells(fault="with several labels")
        if (places := placed(found, self.items.facts[item].text)) is None:
            return Cells(fault="with a span that has no certain place in the text")
        spans = sorted({(p.start, p.end, m.label) for p, m in zip(places, found, strict=True)})
        repair = next((f"with {place.repair} repaired" for place in places if place.repair), None)
        listed = [{"start": start, "end": end, "label": label} for start, end, label in spans]
        return Cells(spans=listed, repair=repair)

    def export(self, read: Account) -> Export:
        """`read` is the account of the file's rows."""
        ratings = _frame([kept.row for kept in self.kept.values()], RATINGS)
        gold = _frame(self.gold, GOLD).unique(maintain_order=True)
        torn = gold["item"].is_duplicated()
        doubted = ratings["item"].is_in(gold["item"].filter(torn).to_list()) & ~ratings["skipped"]
        account = self._account(read).remarking(
            int(doubted.sum()), "on items whose gold labels conflict and were dropped"
        )
        return Export(
            tool=self.tool,
            question=self.question.name,
            ratings=ratings,
            items=_frame([(item, *facts) for item, facts in self.items.facts.items()], ITEMS),
            own_ids=self.items.own,
            gold=gold.filter(~torn),
            predictions=_frame(self.predictions, PREDICTIONS),
            withdrawn=tuple(key for key in self.withdrawn if key not in self.kept),
            account=account,
        )

    def _account(self, read: Account) -> Account:
        used = [kept for kept in self.kept.values() if not kept.skipped]
        skips = Counter(kept.skipped for kept in self.kept.values() if kept.skipped)
        left_out = dict(Counter(read.left_out) + skips + self.left_out)
        remarks = dict(Counter(remark for kept in used for remark in kept.remarks if remark))
        rows = len(used) + sum(left_out.values())
        return Account(read.source, rows, len(used), left_out, remarks, read.sha256, "answer")


def _frame(rows: list[Row], schema: pl.Schema) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pl.DataFrame(dict(zip(schema, map(list, columns), strict=True)), schema=schema)
