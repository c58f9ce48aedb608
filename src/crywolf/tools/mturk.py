"""Mechanical Turk's batch results: a row for each assignment.

A batch is an input file, with the layout of its task beside it.
"""

import csv
import html
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote, unquote

from crywolf.data.roles import is_note
from crywolf.data.saving import replacing
from crywolf.data.sheet import Sheet
from crywolf.data.verdicts import NONE
from crywolf.tools import values as v
from crywolf.tools.tool import (
    BATCH,
    ITEM,
    QUESTION,
    RULES,
    Answer,
    Batch,
    Keys,
    Record,
    Task,
    Tool,
    Value,
)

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
        inputs = v.under(row, "input.")
        if ITEM in inputs:  # One of our batches, in which these were escaped.
            inputs |= {
                k: unquote(v.written(inputs[k])) for k in (ITEM, BATCH, RULES) if k in inputs
            }
            inputs["text"] = html.unescape(v.written(inputs.get("text")))
        yield Task(inputs, [answer], id=v.name(own.get("hitid")))


def _answers(cells: Record) -> tuple[dict[str, Value], str | None]:
    """Crowd forms put every answer in one JSON cell, and give each radio button a true or false."""
    for key in [key for key in cells if key.lower() == "taskanswers"]:
        for form in v.records(v.embedded(cells.pop(key))):
            cells |= v.flattened(form)
    chosen: dict[str, list[str]] = {}
    notes = []
    for key, cell in cells.items():
        cell = v.embedded(cell) if key.endswith(".labels") else cell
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
            chosen[key.removesuffix(".label").removesuffix(".labels")] = given.split("|")
    return {key: v.labels(found) for key, found in chosen.items()}, "\n".join(notes) or None


def _moment(cell: str) -> datetime | None:
    if found := _TIME.fullmatch(cell):
        month, day, clock, zone, year = found.groups()
        with suppress(ValueError):
            cell = f"{year}-{_MONTHS.index(month) // 3 + 1:02}-{day}T{clock}{_ZONES[zone]}"
    return v.moment(cell)


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    """Mechanical Turk puts each cell into the page as it is, and takes no emoji."""
    setup, rows = path.with_suffix(".html"), []
    for row in batch.shown().iter_rows(named=True):
        shown = {"text": v.shown(row.get("text")), "details": batch.details(row)}
        shown |= {"image": row["image"] or ""} if "image" in row else {}
        ours = {name: quote(value, safe="") for name, value in batch.carried(row).items()}
        rows.append(ours | {name: _escaped(value) or " " for name, value in shown.items()})
    with replacing(path) as draft, replacing(setup) as setup_draft:
        setup_draft.write_text(_layout(batch, list(batch.carried(row))), encoding="ascii")
        with draft.open("w", encoding="ascii", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    return [path, setup], (
        f"In Mechanical Turk, paste {setup.name} into a project's Design Layout, and publish a "
        f"batch with {path.name}. Download the results as CSV."
    )


def _escaped(text: str) -> str:
    """As HTML in ASCII, with no template's variable or spreadsheet's formula in it."""
    return re.sub(r"[^A-Za-z0-9 .,:!?()/]", lambda found: f"&#{ord(found[0])};", text)


def _layout(batch: Batch, carried: Sequence[str]) -> str:
    """Only the variables that a layout has come back in its results."""
    tag = "crowd-classifier-multi-select" if batch.rules else "crowd-classifier"
    choices = _escaped(json.dumps(list(batch.rules or batch.classes)))
    none = f" exclusion-category=\"{{ text: '{NONE}' }}\"" if batch.rules else ""
    image = '<img src="${image}" alt="" style="max-width: 100%">' * ("image" in batch.items.columns)
    hidden = " ".join(f"${{{name}}}" for name in carried)
    prompt = _escaped(batch.prompt)
    return f"""<script src="https://assets.crowd.aws/crowd-html-elements.js"></script>
<crowd-form answer-format="flatten-objects">
  <{tag} name="{QUESTION}" categories="{choices}" header="{prompt}"{none}>
    <classification-target>
      {image}<p style="white-space: pre-wrap">${{text}}</p>
      <p style="white-space: pre-wrap">${{details}}</p>
      <p hidden>{hidden}</p>
    </classification-target>
    <short-instructions>{prompt}</short-instructions>
    <full-instructions header="Instructions">{prompt}</full-instructions>
  </{tag}>
</crowd-form>
"""


# Read as an ordinary table, its rejected work would count.
TOOL = Tool(
    "Mechanical Turk",
    _recognises,
    _tasks,
    (".csv",),
    _write,
    has_forms=True,
    is_ordinary=lambda sheet: False,
)
