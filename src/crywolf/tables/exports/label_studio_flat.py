"""Label Studio's JSON-MIN and CSV exports, where data and answers lie side by side."""

from collections.abc import Iterable, Iterator, Sequence

from crywolf.tables.exports import values as v
from crywolf.tables.exports.label_studio import TOOL as TOOL
from crywolf.tables.exports.label_studio import value_of
from crywolf.tables.exports.marks import BATCH, ITEM, QUESTION
from crywolf.tables.exports.tasks import Answer, Record, Task, Value
from crywolf.tables.roles import column_for

_OWN = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_OWN |= {"agreement", "history"}


def questions(rows: Sequence[Record], named: Iterable[str | None]) -> set[str]:
    """The keys that may be answers. Data is the same in each row of a task, answered or not."""
    keys = {key: None for row in rows for key in row if key.lower() not in _OWN}
    if QUESTION in keys or ITEM in keys:
        return {key for key in keys if key == QUESTION or v.is_note(key)} or set(keys)
    first: dict[str | None, Record] = {}
    varying, data = set(), {ITEM, BATCH, *named}
    for row in rows:
        own = v.lowered(row)
        if not v.name(own.get("annotation_id")):
            data |= {key for key in row if row[key] != ""}
        elif task := v.name(own.get("id")):
            seen = first.setdefault(task, row)
            varying |= {key for key in keys if row.get(key) != seen.get(key)}
    data |= {key for key in keys for role in ("item", "text") if column_for(role, [key], {}, "")}
    return varying | (keys.keys() - data)


def tasks(rows: Iterable[Record], asked: set[str]) -> Iterator[Task]:
    for row in rows:
        own = v.lowered(row)
        cells = {key: value for key, value in row.items() if key.lower() not in _OWN}
        notes = [note for key in asked if v.is_note(key) and (note := v.written(row.get(key)))]
        given = {k: cell for k, cell in cells.items() if k in asked and not v.is_note(k)}
        answer = Answer(
            {key.removesuffix(".choices"): _value(cell) for key, cell in given.items()},
            rater=v.name(own.get("annotator")),
            id=v.name(own.get("annotation_id")),
            time=v.moment(own.get("updated_at") or own.get("created_at")),
            seconds=v.number(own.get("lead_time")),
            note="\n".join(sorted(notes)) or None,
            whole=True,
        )
        inputs = {key: cell for key, cell in cells.items() if key not in asked}
        yield Task(inputs, [answer] if answer.id else [], id=v.name(own.get("id")))


def _value(cell: object) -> Value:
    found = v.embedded(cell)
    parts = found if isinstance(found, list) else [found]
    regions = [part for part in parts if isinstance(part, dict)]
    return value_of(regions) if regions else v.labels([v.written(part) for part in parts])
