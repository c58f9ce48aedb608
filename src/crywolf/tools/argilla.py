"""Argilla 2's records, nested or flat, and a batch as records with a data set's settings.

Only the flat form has the status of each response.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from crywolf.data.roles import is_note
from crywolf.data.sheet import Sheet
from crywolf.tools import values as v
from crywolf.tools.tool import (
    QUESTION,
    Answer,
    Batch,
    Keys,
    Prediction,
    Record,
    Task,
    Tool,
    Value,
    save_json,
)

_OWN = {"id", "status", "_server_id", "inserted_at", "updated_at"}
_ASKED = re.compile(r"^(responses|suggestions|vectors)\.|\.(responses|suggestion)(\.\w+)?$")
# What Argilla makes for a record that was given no id.
_INVENTED = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")
_NO_STATUS = "that may be drafts or discarded, which only a flat export tells"


def _recognises(keys: Keys) -> bool:
    return "_server_id" in keys.names or any(k.endswith(".responses.users") for k in keys.names)


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    for row in rows:
        inputs = {
            key.removeprefix("fields.").removeprefix("metadata."): value
            for key, value in row.items()
            if key not in _OWN and not _ASKED.search(key)
        }
        own = v.name(row.get("id"))
        if own and not _INVENTED.fullmatch(own):
            inputs["item"] = own
        yield Task(inputs, _answers(row), id=own, predictions=list(_suggestions(row)))


def _answers(row: Record) -> list[Answer]:
    answers: dict[object, Answer] = {}
    for place, (question, value, user, status) in enumerate(_responses(row)):
        answer = answers.setdefault(user or place, Answer({}, rater=user))
        if is_note(question):
            answer.note = v.written(value) or None
        else:
            answer.values[question] = _value(value)
        answer.skipped = "discarded" if status == "discarded" else None
        answer.left_out = "in draft" if status == "draft" else None
        answer.remark = None if status else _NO_STATUS
    return list(answers.values())


def _responses(row: Record) -> Iterator[tuple[str, object, str | None, str | None]]:
    """Each response's question, value, user and status."""
    for question, nested in v.under(row, "responses.").items():
        for each in v.records(nested):
            yield (
                question,
                each.get("value"),
                v.name(each.get("user_id")),
                v.name(each.get("status")),
            )
    for key in (key for key in row if key.endswith(".responses")):
        given, users = v.listed(row[key]), v.listed(row.get(f"{key}.users"))
        statuses = v.listed(row.get(f"{key}.status")) or [None] * len(given)
        if not len(given) == len(users) == len(statuses):
            raise v.Misshapen("a user and a status for each response", users)
        for value, user, status in zip(given, users, statuses, strict=True):
            yield key.removesuffix(".responses"), value, v.name(user), v.name(status)


def _suggestions(row: Record) -> Iterator[Prediction]:
    for key, value in row.items():
        if found := re.fullmatch(r"(suggestions\.(.+))\.value|((.+)\.suggestion)", key):
            stem, question = found[1] or found[3], found[2] or found[4]
            said, model = _value(value), v.name(row.get(f"{stem}.agent"))
            score, chances = row.get(f"{stem}.score"), None
            if isinstance(score, list) and isinstance(said, tuple) and len(score) == len(said):
                given = zip(said, map(v.number, score), strict=True)
                chances = {name: chance for name, chance in given if chance is not None}
                score = score[0] if len(score) == 1 else None
            yield Prediction(model, {question: said}, v.number(score), chances, is_confidence=True)


def _value(value: object) -> Value:
    if isinstance(value, list) and all(isinstance(each, dict) for each in value):
        return v.marks(value) if all("start" in each for each in value) else ()
    return v.labels(value)


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    setup, records = path.with_suffix(".settings.json"), []
    for row in batch.shown().iter_rows(named=True):
        shown = {
            "text": v.shown(row.get("text")),
            "image": row.get("image"),
            "details": batch.details(row),
        }
        fields = {name: value for name, value in shown.items() if value}
        records.append({"fields": {"text": " "} | fields, "metadata": batch.carried(row)})
    return save_json({path: records, setup: _settings(batch)}), (
        f"With Argilla's client, run `data = rg.Dataset(name=NAME, settings=rg.Settings.from_json("
        f"{setup.name!r})).create()` and `data.records.from_json({path.name!r})`. Save the answers "
        "of `data.records.to_list(flatten=True)` as JSON."
    )


def _settings(batch: Batch) -> Record:
    """As `Settings.to_json` writes them. With no Markdown, a user's text stays text."""

    def part(name: str, title: str, kind: str, **settings: object) -> Record:
        required = name in ("text", QUESTION)
        return {
            "name": name,
            "title": title,
            "required": required,
            "settings": {"type": kind, **settings},
        }

    fields = [part("text", "Text", "text", use_markdown=False)]
    fields += [part("image", "Image", "image")] * ("image" in batch.items.columns)
    fields += [part("details", "Details", "text", use_markdown=False)] * bool(batch.fields)
    options = [{"value": name, "text": name} for name in batch.classes]
    kind = "multi_label_selection" if batch.rules else "label_selection"
    asked = part(QUESTION, batch.prompt, kind, options=options)
    note = part("note", "Note", "text", use_markdown=False)
    return {"fields": fields, "questions": [asked, note], "allow_extra_metadata": True}


TOOL = Tool("Argilla", _recognises, _tasks, (".json",), _write, predicts=True)
