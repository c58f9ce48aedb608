"""Mechanical Turk's batch results: a row for each assignment."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime

from crywolf.data.roles import is_note
from crywolf.data.sheet import Sheet
from crywolf.tools import values as v
from crywolf.tools.tool import Answer, Keys, Record, Task, Tool, Value

_TIME = re.compile(r"\w{3} (\w{3}) (\d\d) (\d\d:\d\d:\d\d) (PST|PDT|GMT|UTC) (\d{4})")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_ZONES = {"PST": "-08:00", "PDT": "-07:00", "GMT": "Z", "UTC": "Z"}


def _recognises(keys: Keys) -> bool:
    return {"hitid", "workerid"} <= keys.names and any(k.startswith("answer.") for k in keys.names)


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    for row in rows:
        own = v.lowered(row)
        status = (v.name(own.get("assignmentstatus")) or "").lower()
        values, note = _answers(v.under(row, "answer."))
        answer = Answer(
            values,
            rater=v.worker(own.get("workerid")),
            id=v.name(own.get("assignmentid")),
            time=_moment(v.name(own.get("submittime")) or ""),
            seconds=v.number(own.get("worktimeinseconds")),
            note=note,
            # A requester rejects work by giving a reason in the last column.
            left_out="rejected" if status == "rejected" or v.name(own.get("reject")) else None,
        )
        yield Task(v.under(row, "input."), [answer], id=v.name(own.get("hitid")))


def _answers(cells: Record) -> tuple[dict[str, Value], str | None]:
    """Crowd forms put every answer in one JSON cell, and give each radio button a true or false."""
    for key in [key for key in cells if key.lower() == "taskanswers"]:
        for form in v.records(v.embedded(cells.pop(key))):
            cells |= v.flattened(form)
    chosen: dict[str, list[str]] = {}
    notes = []
    for key, cell in cells.items():
        given = "|".join(map(v.written, cell)) if isinstance(cell, list) else v.written(cell)
        question, _, button = key.rpartition(".")
        if given == "{}":  # What an empty field is saved as.
            continue
        if is_note(key):
            notes.append(given)
        elif question and button != "label" and given.lower() in ("true", "false"):
            question, button = ("choice", question) if button == "on" else (question, button)
            chosen.setdefault(question, []).extend([button] * (given.lower() == "true"))
        else:
            chosen[key.removesuffix(".label")] = given.split("|")
    return {key: v.labels(found) for key, found in chosen.items()}, "\n".join(notes) or None


def _moment(cell: str) -> datetime | None:
    if found := _TIME.fullmatch(cell):
        month, day, clock, zone, year = found.groups()
        with suppress(ValueError):
            cell = f"{year}-{_MONTHS.index(month) // 3 + 1:02}-{day}T{clock}{_ZONES[zone]}"
    return v.moment(cell)


# Read as an ordinary table, its rejected work would count.
TOOL = Tool("Mechanical Turk", _recognises, _tasks, is_ordinary=lambda sheet: False)
