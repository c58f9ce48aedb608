"""Prodigy's JSON Lines, in and out: a record for each answer, or for each review of several."""

import json
import re
import shlex
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from crywolf.data.sheet import Sheet
from crywolf.tools import values as v
from crywolf.tools.tool import (
    FROM_PREDICTION,
    Answer,
    Batch,
    Keys,
    Mark,
    Prediction,
    Record,
    Task,
    Tool,
    Value,
    save_json,
)

# The data set that a batch's command names.
_DATASET = "crywolf"
_OWN = {"answer", "accept", "options", "label", "spans", "tokens", "relations", "versions", "meta"}
_OWN |= {"sessions", "view_id", "config", "flagged", "user_input", "score", "priority", "default"}
_GUESSES = ("score", "pattern")
# Here `accept` submits boxes, sounds, links or typing, which are not read.
_UNREAD = ("image_manual", "audio_manual", "relations", "text_input")
# A session that nobody named is called after the moment it began.
_UNNAMED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


def _recognises(keys: Keys) -> bool:
    return "answer" in keys.names and bool(
        keys.names & {"_input_hash", "_view_id", "_annotator_id"}
    )


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    for row in rows:
        answers = [_answer(row)]
        if versions := v.records(row.get("versions")):
            answers = [
                replace(answers[0], gold=True, rater=None, id="review"),
                *_reviewed(versions),
            ]
        task = Task(_inputs(row), answers, id=v.name(row.get("_input_hash")))
        task.offered = v.labels([each.get("id") for each in _options(row)])
        task.predictions += _predictions(row)
        yield task


def _predictions(row: Record) -> Iterator[Prediction]:
    """A yes-or-no question has the chance of a yes, and each option of a choice has its own."""
    if chances := _chances(row):
        best = max(chances, key=chances.__getitem__)
        yield Prediction(None, {"choice": (best,)}, chances[best], chances, is_confidence=True)
    elif "options" not in row and "meta.pattern" not in row and not _marks_spans(row):
        chance = v.number(row.get("score", row.get("meta.score")))
        if chance is not None:
            yield Prediction(None, _values(row, "accept" if chance >= 0.5 else "reject"), chance)


def _options(row: Record) -> list[Record]:
    return [each for each in v.listed(row.get("options")) if isinstance(each, dict)]


def _chances(row: Record) -> dict[str, float]:
    """`textcat.correct` shows the model's score beside each option."""
    options = _options(row)
    if not options or "meta" not in options[0]:
        return {}
    found = {v.name(each.get("id")): v.number(each.get("meta")) for each in options}
    chances = {name: p for name, p in found.items() if name and p is not None and 0 <= p <= 1}
    return chances if len(chances) == len(options) else {}


def _inputs(row: Record) -> Record:
    meta = {key: value for key, value in v.under(row, "meta.").items() if key not in _GUESSES}
    own = {k: value for k, value in row.items() if k[:1] != "_" and k.partition(".")[0] not in _OWN}
    # A question about a highlighted span is about that span, so one text can be several items.
    # Where the whole text is classified, a highlight only shows what a pattern matched.
    about_span = "spans" in row and not _marks_spans(row) and _view(row) != "classification"
    if about_span and (spans := v.records(row["spans"])):
        own["spans"] = [[span.get("start"), span.get("end")] for span in spans]
    return meta | own


def _view(row: Record) -> str | None:
    """A review keeps the interface that it reviews under another key."""
    view = v.name(row.get("_view_id"))
    return v.name(row.get("view_id")) or view if view == "review" else view


def _marks_spans(row: Record) -> bool:
    view = _view(row)
    if view not in (None, "blocks", "review"):
        return view in ("ner_manual", "spans_manual")
    asks_other = row.get("_is_binary") or "label" in row or "options" in row
    return not asks_other and ("spans" in row or "tokens" in row)


def _reviewed(versions: list[Record]) -> Iterator[Answer]:
    """A review merges equal answers into one version, and lists the sessions that gave it."""
    for version in versions:
        answer = _answer(version)
        for session in v.labels(version.get("sessions")) or [answer.rater]:
            own = session == answer.rater
            yield answer if own else replace(answer, rater=_rater(session), id=None, time=None)


def _answer(row: Record) -> Answer:
    verdict = v.name(row.get("answer"))
    if verdict not in ("accept", "reject", "ignore", None):
        raise v.Misshapen("accept, reject or ignore", verdict)
    values = _values(row, verdict) if verdict in ("accept", "reject") else {}
    session = v.name(row.get("_annotator_id")) or v.name(row.get("_session_id"))
    saved = v.name(row.get("_timestamp"))
    return Answer(
        values,
        rater=_rater(session),
        id=saved and f"{session} {saved}",
        time=v.moment(row.get("_timestamp")),
        note=v.name(row.get("user_input")) or ("flagged" if row.get("flagged") else None),
        skipped="ignored" if verdict == "ignore" else None,
        left_out="rejected" if verdict == "reject" and not values else None,
        remark=FROM_PREDICTION if _chances(row) else None,
    )


def _values(row: Record, verdict: str | None) -> dict[str, Value]:
    """Where there are options or spans to mark, `accept` says only that the task was submitted."""
    if _marks_spans(row):
        return {"spans": _spans(row)} if verdict == "accept" else {}
    if "options" in row or "accept" in row:
        return {"choice": v.labels(row.get("accept"))} if verdict == "accept" else {}
    if _view(row) in _UNREAD:
        return {}
    return {v.name(row.get("label")) or "answer": ("yes" if verdict == "accept" else "no",)}


def _spans(row: Record) -> list[Mark]:
    """Prodigy counts code points. Quoting each span's own text says that there is no doubt."""
    text = v.text(row.get("text")) or ""
    marks = v.marks(row.get("spans"))
    return [mark._replace(text=mark.text or text[mark.start : mark.end]) for mark in marks]


def _rater(session: str | None) -> str | None:
    """Prodigy puts the data set's name before the rater's."""
    unnamed = session is None or _UNNAMED.search(session)
    return None if unnamed else str(session).removeprefix(f"{_DATASET}-")


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    used: set[int] = set()
    tasks = []
    for row in batch.shown().iter_rows(named=True):
        task = _task(batch, row) | {"meta": {name: v.shown(row[name]) for name in batch.fields}}
        task["_input_hash"] = task["_task_hash"] = _hash(batch.name, row["item"], used)
        tasks.append(task)
    save_json({path: tasks})
    source = str(path.absolute())
    if batch.marks_spans:
        recipe = ["spans.manual", _DATASET, "blank:xx", source, "--label", ",".join(batch.classes)]
    else:
        recipe = ["mark", _DATASET, source, "--view-id", "choice"]
    return [path], (
        f"Run `prodigy {shlex.join(recipe)}`, and have each rater add ?session=NAME to its "
        f"address. Save the answers with `prodigy db-out {_DATASET}`."
    )


def _task(batch: Batch, row: Record) -> Record:
    task: Record = {**batch.carried(row), "text": v.shown(row.get("text"))}
    if row.get("image"):
        task["image"] = row["image"]
    if batch.marks_spans:
        return task | {"spans": [mark._asdict() for mark in batch.marks(row)]}
    if batch.question:
        task["label"] = batch.question
    options = [{"id": name, "text": name} for name in batch.classes]
    style = "multiple" if batch.rules else "single"
    return task | {"options": options, "config": {"choice_style": style}}


def _hash(name: str, item: str, used: set[int]) -> int:
    """Prodigy drops a task whose hash it has seen, and by default hashes only the text."""
    found = zlib.crc32(json.dumps([name, item]).encode()) >> 1
    while found in used:
        found = (found + 1) % 2**31
    used.add(found)
    return found


TOOL = Tool("Prodigy", _recognises, _tasks, (".jsonl",), _write, predicts=True, marks_spans=True)
