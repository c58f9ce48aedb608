"""A batch as a spreadsheet, and the same sheet once it has been filled in."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from crywolf.errors import CrywolfError
from crywolf.tables.exports import values as v
from crywolf.tables.exports.batch import Batch
from crywolf.tables.exports.marks import BATCH, ITEM
from crywolf.tables.exports.tasks import Answer, Record, Task
from crywolf.tables.writing import write_table

TOOL = "spreadsheet"

# Behind a prefix, no spreadsheet takes 007 for a number or 1-2 for a date.
_ITEM_PREFIX, _BATCH_PREFIX = "id:", "for:"
_TO_FILL = ("label", "note", "rater")


def write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    if batch.marks_spans:
        raise CrywolfError(
            "Spans cannot be marked in a spreadsheet.",
            "Write a .json file for Label Studio, or a .jsonl file for Prodigy.",
        )
    taken = {*_TO_FILL, "text", "image", ITEM, BATCH}
    shown = batch.shown()
    fields = {name: f"{name} (field)" for name in batch.fields if name.strip().lower() in taken}
    frame = shown.rename(fields).with_columns(
        (_ITEM_PREFIX + pl.col("item")).alias("item"),
        pl.lit(None, pl.String).alias("label"),
        pl.lit(None, pl.String).alias("note"),
        pl.lit(batch.rater, pl.String).alias("rater"),
        pl.lit(_BATCH_PREFIX + batch.name).alias(BATCH),
    )
    write_table(frame.rename({"item": ITEM}), path)
    classes = ", ".join(batch.classes)
    return [path], (
        f"Fill in the label column with one of: {classes}; or with 'skip'. Put your name in the "
        "rater column, and leave the first and last columns as they are."
    )


def tasks(rows: Iterable[Record]) -> Iterator[Task]:
    for row in map(v.lowered, rows):
        label = v.labels(row.get("label"))
        inputs = {
            ITEM: (v.name(row.get(ITEM)) or "").removeprefix(_ITEM_PREFIX),
            BATCH: (v.name(row.get(BATCH)) or "").removeprefix(_BATCH_PREFIX),
            "text": row.get("text"),
        }
        answer = Answer(
            {"label": label},
            rater=v.name(row.get("rater")),
            note=v.name(row.get("note")),
            skipped="skipped" if label and label[0].lower() == "skip" else None,
        )
        yield Task(inputs, [answer])
