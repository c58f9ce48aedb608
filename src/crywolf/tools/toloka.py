"""Toloka's assignments: a row for each item on each page that a worker was given.

A batch is a file of tasks, with a configuration for Toloka's Template Builder beside it.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from crywolf.data.roles import is_note, plain_name
from crywolf.data.sheet import Sheet
from crywolf.tools import values as v
from crywolf.tools.tool import QUESTION, Answer, Batch, Keys, Record, Task, Tool, Value, save_json

_LEFT_OUT = {"rejected": "rejected", "expired": "expired", "active": "in draft"}
# Bare commas join an array's values. In a class such as "Yes, spam", a space follows.
_BETWEEN = re.compile(r"(?<!\\),(?! )")


def _recognises(keys: Keys) -> bool:
    return {"output", "assignment"} <= {key.partition(":")[0] for key in keys.names if ":" in key}


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    for row in rows:
        own = {plain_name(key): cell for key, cell in v.under(row, "assignment:").items()}
        status = (v.name(own.get("status")) or "").lower()
        outputs = v.under(row, "output:")
        notes = [v.written(cell) for key, cell in outputs.items() if is_note(key)]
        answer = Answer(
            _values(outputs),
            rater=v.worker(own.get("workerid")),
            # This names a page. It tells answers apart only together with their item.
            id=v.name(own.get("assignmentid")),
            time=v.moment(own.get("submitted") or own.get("started")),
            note="\n".join(notes) or None,
            skipped="skipped" if status == "skipped" else None,
            left_out=_LEFT_OUT.get(status),
        )
        gold = _values(v.under(row, "golden:"))
        yield Task(v.under(row, "input:"), [answer], id=v.name(own.get("taskid")), gold=gold)


def _values(cells: Record) -> dict[str, Value]:
    return {key: _classes(v.embedded(cell)) for key, cell in cells.items() if not is_note(key)}


def _classes(found: object) -> tuple[str, ...]:
    """A group of checkboxes is an object with a true or false for each."""
    if isinstance(found, dict) and {*map(type, (boxes := v.flattened(found)).values())} <= {bool}:
        return tuple(name for name, is_ticked in boxes.items() if is_ticked)
    if isinstance(found, str):
        return v.labels([part.replace("\\,", ",") for part in _BETWEEN.split(found)])
    return v.labels([v.written(part) for part in (found if isinstance(found, list) else [found])])


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    setup, tasks = path.with_suffix(".template.json"), []
    for row in batch.shown().iter_rows(named=True):
        shown = {"text": v.shown(row.get("text"))}
        shown |= {"image": row["image"] or ""} if "image" in row else {}
        shown |= {"details": batch.details(row)} if batch.fields else {}
        tasks.append({"input_values": shown | batch.carried(row)})
    inputs = list(tasks[0]["input_values"])
    return save_json({path: tasks, setup: _template(batch, inputs)}), (
        f"In Toloka, paste {setup.name} into the Template Builder. Give the project the string "
        f"inputs {', '.join(inputs)} and the {'JSON' if batch.rules else 'string'} output "
        f"{QUESTION}, and upload {path.name} to a pool. Download the results as TSV."
    )


def _template(batch: Batch, inputs: Sequence[str]) -> Record:
    views = {"text": ("view.text", "content"), "image": ("view.image", "url")}
    views["details"] = views["text"]
    shown = [
        {"type": kind, key: {"type": "data.input", "path": name}}
        for name, (kind, key) in views.items()
        if name in inputs
    ]
    asked = {
        "type": "field.checkbox-group" if batch.rules else "field.radio-group",
        "label": batch.prompt,
        "options": [{"label": name, "value": name} for name in batch.classes],
        "data": {"type": "data.output", "path": QUESTION},
        "validation": {"type": "condition.required"},
    }
    return {"view": {"type": "view.list", "items": [*shown, asked]}}


# Read as an ordinary table, its rejected work would count.
TOOL = Tool(
    "Toloka",
    _recognises,
    _tasks,
    (".json",),
    _write,
    has_forms=True,
    is_ordinary=lambda sheet: False,
)
