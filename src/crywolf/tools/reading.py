"""Any tool's export as an `Export`."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import TypeVar

from crywolf.data.sheet import Sheet
from crywolf.tools import (
    argilla,
    doccano,
    label_studio,
    label_studio_flat,
    mturk,
    prodigy,
    spreadsheet,
    toloka,
)
from crywolf.tools import values as v
from crywolf.tools.export import Export
from crywolf.tools.gathering import Gathering
from crywolf.tools.identity import input_for, items_of
from crywolf.tools.questions import chosen
from crywolf.tools.tasks import Record, Task

T = TypeVar("T")

_TOOLS = {
    "argilla": "Argilla",
    "doccano": "doccano",
    "label_studio": "Label Studio",
    "label_studio_flat": "Label Studio",
    "mturk": "Mechanical Turk",
    "prodigy": "Prodigy",
    "spreadsheet": "spreadsheet",
    "toloka": "Toloka",
}


def export_of(sheet: Sheet, form: str, rater: str | None, spans: bool | None) -> Export:
    """`read_export`, for a sheet whose form is known."""
    tasks = tasks_of(sheet, form, rater)
    items = items_of(tasks, sheet)
    question = chosen(tasks, sheet.columns.get("label"), spans, sheet.account.source)
    gold = None
    if sheet.columns.get("gold"):
        gold = input_for("gold", list({name: None for t in tasks for name in t.inputs}), sheet)
    gathering = Gathering(_TOOLS[form], question, items, rater)
    for row, (task, item) in enumerate(zip(tasks, items.ids, strict=True)):
        try:
            if gold:
                task.gold = {question.name or "": v.labels(task.inputs.get(gold))}
            gathering.add(task, item)
        except v.Misshapen as error:
            raise error.at(sheet, row) from None
    return gathering.export(sheet.account)


def tasks_of(sheet: Sheet, form: str, rater: str | None) -> list[Task]:
    """A task for each row."""
    rows = _each(sheet, map(v.flattened, sheet.frame.iter_rows(named=True)))
    return _each(sheet, _tasks(rows, sheet, form, rater))


def _tasks(rows: list[Record], sheet: Sheet, form: str, rater: str | None) -> Iterator[Task]:
    if form == "label_studio_flat":
        return label_studio_flat.tasks(rows, label_studio_flat.questions(rows, sheet))
    if form == "doccano":
        return doccano.tasks(rows, rater or PurePath(sheet.account.source).stem)
    if form == "spreadsheet":
        return spreadsheet.tasks(rows, rater, sheet.where)
    readers = {
        "argilla": argilla.tasks,
        "label_studio": label_studio.tasks,
        "mturk": mturk.tasks,
        "prodigy": prodigy.tasks,
        "toloka": toloka.tasks,
    }
    return readers[form](rows)


def _each(sheet: Sheet, values: Iterator[T]) -> list[T]:
    """A value for each row, or an error that names the row."""
    found: list[T] = []
    try:
        found.extend(values)
    except v.Misshapen as error:
        raise error.at(sheet, len(found)) from None
    return found
