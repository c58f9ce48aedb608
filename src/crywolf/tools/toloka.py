"""Toloka's assignments: a row for each item on each page that a worker was given."""

from collections.abc import Iterable, Iterator

from crywolf.data.roles import is_note, plain_name
from crywolf.tools import values as v
from crywolf.tools.tasks import Answer, Record, Task, Value

_LEFT_OUT = {"rejected": "rejected", "expired": "expired", "active": "in draft"}


def tasks(rows: Iterable[Record]) -> Iterator[Task]:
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
    return {key: v.labels(v.written(cell)) for key, cell in cells.items() if not is_note(key)}
