"""A tool's tasks as an `Export`, with a count of every answer that is left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import polars as pl

from crywolf.data.classes import class_key
from crywolf.data.offsets import Claim, Place, locate
from crywolf.data.sheet import Sheet
from crywolf.results import Account
from crywolf.tools import values as v
from crywolf.tools.export import GOLD, ITEMS, PREDICTIONS, RATINGS, Export
from crywolf.tools.identity import Items, fingerprint, input_for, items_of
from crywolf.tools.questions import Question, chosen
from crywolf.tools.tasks import Answer, Mark, Prediction, Task, Value
from crywolf.tools.tool import BATCH, Tool

T = TypeVar("T")
Row = tuple[Any, ...]


def export_of(sheet: Sheet, tool: Tool, rater: str | None, spans: bool | None) -> Export:
    """`read_export`, for a sheet whose tool is known."""
    tasks = tasks_of(sheet, tool, rater)
    items = items_of(tasks, sheet)
    question = chosen(tasks, sheet.columns.get("label"), spans, sheet.account.source)
    gold = None
    if sheet.columns.get("gold"):
        gold = input_for("gold", list({name: None for t in tasks for name in t.inputs}), sheet)
    gathering = Gathering(tool.name, question, items, rater)
    for row, (task, item) in enumerate(zip(tasks, items.ids, strict=True)):
        try:
            if gold:
                task.gold = {question.name or "": v.labels(task.inputs.get(gold))}
            gathering.add(task, item)
        except v.Misshapen as error:
            raise error.at(sheet, row) from None
    return gathering.export(sheet.account)


def tasks_of(sheet: Sheet, tool: Tool, rater: str | None) -> list[Task]:
    """A task for each row."""
    rows = _each(sheet, map(v.flattened, sheet.frame.iter_rows(named=True)))
    return _each(sheet, tool.tasks(rows, sheet, rater))


def _each(sheet: Sheet, values: Iterator[T]) -> list[T]:
    """A value for each row, or an error that names the row."""
    found: list[T] = []
    try:
        found.extend(values)
    except v.Misshapen as error:
        raise error.at(sheet, len(found)) from None
    return found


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
    of_class: bool = False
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
                self.of_class |= prediction.is_confidence and self.question.about is None

    def _predicted(self, prediction: Prediction, item: str) -> tuple[Cells, float | None]:
        """One number for a choice of several classes says nothing of any one of them."""
        about = self.question.about
        if about is None:
            return self._cells(prediction.values, item), prediction.score
        if not prediction.chances or self.question.name not in prediction.values:
            return self._cells(prediction.values, item), None
        chances = {class_key(name): chance for name, chance in prediction.chances.items()}
        chance = chances.get(class_key(about), 0.0)  # Argilla scores only what it suggests.
        return Cells("yes" if chance >= 0.5 else "no"), chance

    def _answer(self, answer: Answer, item: str, batch: str | None) -> None:
        cells = Cells() if answer.skipped else self._cells(answer.values, item, answer.whole)
        why = answer.left_out or cells.fault
        if answer.gold and not why:
            why = answer.skipped or "taken as gold"
            self.gold += [] if answer.skipped else [(item, cells.label, cells.spans)]
        rater = answer.rater or self.rater or "unnamed"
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
        if (places := _placed(found, self.items.facts[item].text)) is None:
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
            of_class=self.of_class,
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


def _placed(marks: Sequence[Mark], text: str | None) -> list[Place] | None:
    """Where each span lies, in code points; None if one lies nowhere, or could lie in two places.

    A quote shows how the tool counted. doccano and Argilla give none and may count an emoji as
    two, so there the count that keeps every word whole decides.
    """
    claims = [Claim(mark.start, mark.end, mark.text) for mark in marks]
    if text is None:
        fit = all(0 <= claim.start < claim.end for claim in claims)
        return [Place(claim.start, claim.end) for claim in claims] if fit else None
    as_given = _all_placed(locate(text, claims))
    if text.isascii() or any(claim.quote for claim in claims):
        return as_given
    as_utf16 = _all_placed(locate(text, claims, utf16=True))
    if as_given == as_utf16 or as_given is None or as_utf16 is None:
        return as_utf16 if as_given is None else as_given
    whole = [way for way in (as_given, as_utf16) if all(_is_whole(text, place) for place in way)]
    return whole[0] if len(whole) == 1 else None


def _all_placed(places: list[Place | None]) -> list[Place] | None:
    found = [place for place in places if place is not None]
    return found if len(found) == len(places) else None


def _is_whole(text: str, place: Place) -> bool:
    """Whether a span cuts no word, and has no space at either end."""
    inside = text[place.start : place.end]
    cuts = (text[at - 1 : at + 1] for at in (place.start, place.end) if 0 < at < len(text))
    return inside == inside.strip() and not any(pair.isalnum() for pair in cuts)
