"""A batch as a spreadsheet to fill in, and that sheet once it has been."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from crywolf.data.formats.csv import write_delimited
from crywolf.data.formats.format import workbook_text
from crywolf.data.roles import has_role, is_note
from crywolf.data.saving import replacing
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing, option
from crywolf.tools import values as v
from crywolf.tools.tool import BATCH, ITEM, MEMBER, Answer, Batch, Record, Task, Tool

# Behind a prefix, no spreadsheet takes 007 for a number or 1-2 for a date.
_PREFIXES = {ITEM: "id:", BATCH: "for:"}
_SKIP = "skip"
_OTHER_TOOLS = "Write a .json file for Label Studio, or a .jsonl file for Prodigy."


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    """A name written once stands for the whole of its sheet."""
    rows = [v.lowered(row) for row in rows]
    names: dict[object, set[str]] = {}
    for row in rows:
        names.setdefault(row.get(MEMBER), set()).update(v.labels(row.get("rater")))
    for place, row in enumerate(rows):
        written = names[row.get(MEMBER)]
        only = rater or (min(written) if len(written) == 1 else None)
        label, who = v.name(row.get("label")), v.name(row.get("rater")) or only
        if label and not who:  # Two people's sheets would pass for one person's corrections.
            raise CrywolfError(
                f"{sheet.where(place)} has a label and no rater.",
                f"Fill in the rater column, or say whose sheet it is with {option('rater')}.",
            )
        answer = Answer(
            {"label": v.labels(label)},
            rater=who,
            note=v.name(row.get("note")),
            skipped="skipped" if label and label.lower() == _SKIP else None,
        )
        ours = {key: (v.name(row.get(key)) or "").removeprefix(p) for key, p in _PREFIXES.items()}
        yield Task({**ours, "text": row.get("text")}, [answer] if label else [])


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    if batch.marks_spans:
        raise CrywolfError("Spans cannot be marked in a spreadsheet.", _OTHER_TOOLS)
    if _SKIP in map(str.lower, batch.classes):
        raise CrywolfError(f"In a spreadsheet, {_SKIP!r} cannot be a class.", _OTHER_TOOLS)
    frame = _frame(batch)
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(frame, [*batch.classes, _SKIP], batch.question, draft)
        else:
            write_delimited(frame, draft)
    return [path], (
        f"Fill in the label column with one of {listing([*batch.classes, _SKIP], most=20)}. Write "
        "your name once in the rater column, and leave the first and last columns as they are."
    )


def _frame(batch: Batch) -> pl.DataFrame:
    shown, fields = batch.shown(), batch.fields
    columns: dict[str, object] = {ITEM: _PREFIXES[ITEM] + shown["item"]}
    for name in shown.columns[1:]:
        # A field must not be taken for one of our columns.
        clashes = name in fields and (has_role(name) or is_note(name))
        header = f"{name} (field)" if clashes else name
        columns[header] = [v.shown(value) or None for value in shown[name].to_list()]
    ours = {"label": None, "note": None, "rater": batch.rater, BATCH: _PREFIXES[BATCH] + batch.name}
    columns |= {name: [value] * shown.height for name, value in ours.items()}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _write_workbook(
    frame: pl.DataFrame, choices: Sequence[str], question: str | None, path: Path
) -> None:
    """Every cell is text, those to be filled in too, so that nothing typed there can run."""
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    label = frame.columns.index("label")
    with Workbook(path, {"in_memory": True}) as book:
        sheet, lists = book.add_worksheet("Batch"), book.add_worksheet("Classes")
        style = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        for place, column in enumerate(frame):
            sheet.set_column(place, place, 80 if column.name == "text" else 18, style)
            for row, cell in enumerate([column.name, *column]):
                if cell is not None and sheet.write_string(row, place, workbook_text(cell)):
                    raise CrywolfError(
                        f"Row {row + 1:,} of the batch has more than Excel can hold.",
                        "Save it as .csv.",
                    )
        # A list on a sheet of its own may be of any length, and have commas in its classes.
        for row, choice in enumerate(choices):
            lists.write_string(row, 0, workbook_text(choice))
        lists.hide()
        drop_down = {"validate": "list", "source": f"=Classes!$A$1:$A${len(choices)}"}
        prompt = {"input_message": question[:255]} if question else {}
        sheet.data_validation(1, label, frame.height, label, drop_down | prompt)
        sheet.freeze_panes(1, 0)


TOOL = Tool(
    "spreadsheet",
    lambda keys: ITEM in keys.names,
    _tasks,
    (".xlsx", ".csv", ".tsv"),
    _write,
    file_per_rater=True,
    typed_by_hand=True,
)
