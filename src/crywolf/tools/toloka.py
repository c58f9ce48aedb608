"""Toloka's assignments: a row for each item on each page that a worker was given."""

import re
from collections.abc import Iterator, Sequence

from crywolf.data.roles import is_note, plain_name
from crywolf.data.sheet import Sheet
from crywolf.tools import values as v
from crywolf.tools.tool import Answer, Keys, Record, Task, Tool, Value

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
    return {key: _classes(cell) for key, cell in cells.items() if not is_note(key)}


def _classes(cell: object) -> tuple[str, ...]:
    found = v.embedded(cell)
    if isinstance(found, str):
        return v.labels([part.replace("\\,", ",") for part in _BETWEEN.split(found)])
    return v.labels([v.written(part) for part in (found if isinstance(found, list) else [found])])


# Read as an ordinary table, its rejected work would count.
TOOL = Tool("Toloka", _recognises, _tasks, is_ordinary=lambda sheet: False)
