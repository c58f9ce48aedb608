"""Label Studio's JSON-MIN and CSV exports, where data and answers lie side by side."""

from collections.abc import Iterable, Iterator, Sequence

from crywolf.data.roles import column_for, is_note, plain_name
from crywolf.data.sheet import Sheet
from crywolf.tools import values as v
from crywolf.tools.label_studio import value_of
from crywolf.tools.marks import BATCH, ITEM, QUESTION
from crywolf.tools.questions import several_questions
from crywolf.tools.tasks import Answer, Record, Task, Value

# `id` is the task's: in JSON-MIN it even overwrites an `id` in the data.
_OWN = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_OWN |= {"agreement", "history"}
_REGIONS = ('[{"', '{"choices"')
_VALUE_KEYS = ("labels", "choices", "rating", "number", "taxonomy")


def questions(rows: Sequence[Record], sheet: Sheet) -> set[str]:
    """The keys that hold answers. Where data and answers look alike, the user must say."""
    keys = list({key: None for row in rows for key in row if key.lower() not in _OWN})
    notes = set(filter(is_note, keys))
    if QUESTION in keys:
        return {QUESTION, *notes}
    answers, data = _evidence(rows)
    answers = answers.intersection(keys) - notes
    data |= {ITEM, BATCH, *(key for key in keys if _has_role(key, sheet))}
    doubtful = [key for key in keys if key not in answers | data | notes]
    if named := sheet.columns.get("label"):
        wanted = {plain_name(named), plain_name(named.partition("=")[0])}
        doubtful = [key for key in doubtful if plain_name(_question(key)) in wanted] or doubtful
    elif doubtful and len(choices := {*map(_question, [*answers, *doubtful])}) > 1:
        raise several_questions(sheet.account.source, sorted(choices))
    return answers | (notes - data) | set(doubtful)


def _evidence(rows: Sequence[Record]) -> tuple[set[str], set[str]]:
    """Answers differ between the rows of a task, or hold regions. Data is there before any."""
    answers: set[str] = set()
    data: set[str] = set()
    first: dict[object, Record] = {}
    for row in rows:
        own = v.lowered(row)
        if own.get("annotation_id") in (None, ""):
            data |= {key for key in row if row[key] != ""}
        else:
            seen = first.setdefault(str(own.get("id", len(first))), row)
            answers |= {key for key in row.keys() | seen.keys() if row.get(key) != seen.get(key)}
            answers |= {key for key, cell in row.items() if _holds_regions(cell)}
    return answers - data, data


def _holds_regions(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.startswith(_REGIONS) and any(f'"{key}":' in cell for key in _VALUE_KEYS)
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and not first.keys().isdisjoint(_VALUE_KEYS)


def _has_role(key: str, sheet: Sheet) -> bool:
    named = {plain_name(name) for role, name in sheet.columns.items() if name and role != "label"}
    usual = any(column_for(role, [key], {}, "") for role in ("item", "text", "group"))
    return key != sheet.columns.get("label") and (usual or plain_name(key) in named)


def tasks(rows: Iterable[Record], asked: set[str]) -> Iterator[Task]:
    notes = sorted(filter(is_note, asked))
    for row in rows:
        own = v.lowered(row)
        answer = Answer(
            {
                _question(k): _value(cell)
                for k, cell in row.items()
                if k in asked and k not in notes
            },
            rater=v.name(own.get("annotator")),
            id=v.name(own.get("annotation_id")),
            time=v.moment(own.get("updated_at") or own.get("created_at")),
            seconds=v.number(own.get("lead_time")),
            note="\n".join(v.written(row[key]) for key in notes if key in row) or None,
            whole=True,
        )
        inputs = {k: cell for k, cell in row.items() if k not in asked and k.lower() not in _OWN}
        yield Task(inputs, [answer] if answer.id else [], id=v.name(own.get("id")))


def _question(key: str) -> str:
    """JSON-MIN writes one choice as text, and several as an object."""
    return key.removesuffix(".choices")


def _value(cell: object) -> Value:
    found = v.embedded(cell)
    parts = found if isinstance(found, list) else [found]
    regions = [part for part in parts if isinstance(part, dict)]
    return value_of(regions) if regions else v.labels([v.written(part) for part in parts])
