"""Any tool's export as an `Export`."""

from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import PurePath

from crywolf.errors import CrywolfError, option
from crywolf.tables.exports import values as v
from crywolf.tables.exports.export import Export
from crywolf.tables.exports.gathering import Gathering
from crywolf.tables.exports.identity import items_of
from crywolf.tables.exports.questions import chosen
from crywolf.tables.exports.recognising import recognised
from crywolf.tables.exports.tasks import Record, Task
from crywolf.tables.roles import Columns
from crywolf.tables.sheet import Sheet
from crywolf.tables.sources import read_table


def read_export(
    source: object,
    *,
    columns: Columns | None = None,
    rater: str | None = None,
    spans: bool | None = None,
) -> Export | None:
    """Read a labelling tool's export or a filled-in batch; None for an ordinary table.

    `source` is anything that `read_table` takes, its `Sheet` included. In `columns`, `label` names
    the question, and `item` and `text` name keys of the tasks' data. `rater` gave the answers that
    name nobody. `spans` says whether spans or classes are wanted; by default, classes if any.
    """
    sheet = read_table(source, columns=columns, name="the export")
    if (form := recognised(sheet)) is None:
        return None
    tool, tasks = _tasks(sheet, form, rater)
    name = sheet.account.source
    items = items_of(tasks, sheet.columns, name, sheet.where)
    gathering = Gathering(
        tool, chosen(tasks, sheet.columns.get("label"), spans, name), items, rater
    )
    for row, (task, item) in enumerate(zip(tasks, items.ids, strict=True)):
        try:
            gathering.add(task, item)
        except v.Misshapen as error:
            raise _misshapen(sheet, row, tool, error) from None
    return gathering.export(sheet.account)


def _tasks(sheet: Sheet, form: str, rater: str | None) -> tuple[str, list[Task]]:
    """A task for each row."""
    reader = import_module(f"crywolf.tables.exports.{form}")
    tasks: list[Task] = []
    try:
        rows = _records(sheet)
        if form == "label_studio_flat":
            every = list(rows)
            named = [sheet.columns.get("item"), sheet.columns.get("text")]
            found = reader.tasks(every, reader.questions(every, named))
        elif form == "doccano":
            found = reader.tasks(rows, rater or PurePath(sheet.account.source).stem)
        else:
            found = reader.tasks(rows)
        for task in found:
            tasks.append(task)  # noqa: PERF402
    except v.Misshapen as error:
        raise _misshapen(sheet, len(tasks), reader.TOOL, error) from None
    if form == "spreadsheet":
        _name_rater(tasks, rater, sheet)
    return reader.TOOL, tasks


def _records(sheet: Sheet) -> Iterator[Record]:
    return map(v.flattened, sheet.frame.iter_rows(named=True))


def _name_rater(tasks: list[Task], rater: str | None, sheet: Sheet) -> None:
    """A name written once stands for the whole sheet. With none, two people's sheets would merge."""
    names = {task.answers[0].rater for task in tasks} - {None}
    only = rater or (names.pop() if len(names) == 1 else None)
    for row, task in enumerate(tasks):
        answer = task.answers[0]
        task.answers[0] = replace(answer, rater=answer.rater or only)
        if not (answer.rater or only) and answer.values["label"]:
            raise CrywolfError(
                f"{sheet.where(row)} has a label and no rater.",
                f"Fill in the rater column, or say whose sheet it is with {option('rater')}.",
            )


def _misshapen(sheet: Sheet, row: int, tool: str, error: v.Misshapen) -> CrywolfError:
    return CrywolfError(
        f"{sheet.where(row)} has {error}.",
        f"It was read as a {tool} export. Export it again, and do not edit or convert it.",
    )
