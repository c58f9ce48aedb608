"""A batch as a spreadsheet to fill in."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from crywolf.data.formats.formulas import workbook_text
from crywolf.data.formats.writing import write_table
from crywolf.data.roles import has_role, is_note
from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError, listing
from crywolf.tools import values as v
from crywolf.tools.batch import Batch
from crywolf.tools.marks import BATCH, ITEM, format_of
from crywolf.tools.spreadsheet import PREFIXES, SKIP

_OTHER_TOOLS = "Write a .json file for Label Studio, or a .jsonl file for Prodigy."


def write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    if batch.marks_spans:
        raise CrywolfError("Spans cannot be marked in a spreadsheet.", _OTHER_TOOLS)
    if SKIP in map(str.lower, batch.classes):
        raise CrywolfError(f"In a spreadsheet, {SKIP!r} cannot be a class.", _OTHER_TOOLS)
    frame = _frame(batch)
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(frame, [*batch.classes, SKIP], batch.question, draft)
        else:
            write_table(frame, draft)
    return [path], (
        f"Fill in the label column with one of {listing([*batch.classes, SKIP], most=20)}. Write "
        "your name once in the rater column, and leave the first and last columns as they are."
    )


def _frame(batch: Batch) -> pl.DataFrame:
    shown, fields = batch.shown(), batch.fields
    # A field must not be taken for one of our columns, or for the mark of another tool.
    foreign = format_of(fields) is not None
    columns: dict[str, object] = {ITEM: PREFIXES[ITEM] + shown["item"]}
    for name in shown.columns[1:]:
        clashes = name in fields and (foreign or has_role(name) or is_note(name))
        header = f"{name} (field)" if clashes else name
        columns[header] = [v.shown(value) or None for value in shown[name].to_list()]
    ours = {"label": None, "note": None, "rater": batch.rater, BATCH: PREFIXES[BATCH] + batch.name}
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
