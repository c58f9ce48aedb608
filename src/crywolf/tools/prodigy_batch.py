"""A batch as Prodigy's JSON Lines."""

import json
import shlex
import zlib
from pathlib import Path

from crywolf.data.saving import replacing
from crywolf.tools import values as v
from crywolf.tools.batch import Batch
from crywolf.tools.marks import BATCH, DATASET, ITEM
from crywolf.tools.tasks import Record


def write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    used: set[int] = set()
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        for row in batch.shown().iter_rows(named=True):
            task = _task(batch, row) | {"meta": {name: v.shown(row[name]) for name in batch.fields}}
            task["_input_hash"] = task["_task_hash"] = _hash(batch.name, row["item"], used)
            file.write(json.dumps(task) + "\n")
    source = str(path.absolute())
    if batch.marks_spans:
        recipe = ["spans.manual", DATASET, "blank:xx", source, "--label", ",".join(batch.classes)]
    else:
        recipe = ["mark", DATASET, source, "--view-id", "choice"]
    return [path], (
        f"Run `prodigy {shlex.join(recipe)}`, and have each rater add ?session=NAME to its "
        f"address. Save the answers with `prodigy db-out {DATASET}`."
    )


def _task(batch: Batch, row: Record) -> Record:
    task = {ITEM: row["item"], BATCH: batch.name, "text": v.shown(row.get("text"))}
    if row.get("image"):
        task["image"] = row["image"]
    if batch.marks_spans:
        return task | {"spans": [mark._asdict() for mark in batch.marks(row)]}
    if batch.question:
        task["label"] = batch.question
    options = [{"id": name, "text": name} for name in batch.classes]
    return task | {"options": options, "config": {"choice_style": "single"}}


def _hash(name: str, item: str, used: set[int]) -> int:
    """Prodigy drops a task whose hash it has seen, and by default hashes only the text."""
    found = zlib.crc32(json.dumps([name, item]).encode()) >> 1
    while found in used:
        found = (found + 1) % 2**31
    used.add(found)
    return found
