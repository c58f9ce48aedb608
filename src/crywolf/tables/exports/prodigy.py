"""Prodigy's JSON Lines: a record for each answer, or for each review of several answers."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from crywolf.tables.exports import values as v
from crywolf.tables.exports.tasks import Answer, Record, Task, Value

TOOL = "Prodigy"

_OWN = {"answer", "accept", "options", "label", "spans", "tokens", "relations", "versions"}
_OWN |= {"sessions", "view_id", "config", "flagged", "user_input", "score", "priority", "default"}
# A session that nobody named is called after the moment it began.
_UNNAMED = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d$")


def tasks(rows: Iterable[Record]) -> Iterator[Task]:
    for row in rows:
        inputs = {
            key.removeprefix("meta."): value
            for key, value in row.items()
            if not key.startswith("_") and key.partition(".")[0] not in _OWN and key != "meta.score"
        }
        answers = [_answer(row)]
        if versions := v.records(row.get("versions")):
            answers = [
                replace(answers[0], gold=True, rater=None, id="review"),
                *_reviewed(versions),
            ]
        yield Task(inputs, answers, id=v.name(row.get("_input_hash")))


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
    return Answer(
        values,
        rater=_rater(row.get("_annotator_id")) or _rater(row.get("_session_id")),
        id=v.name(row.get("_timestamp")),
        time=v.moment(row.get("_timestamp")),
        note=v.name(row.get("user_input")) or ("flagged" if row.get("flagged") else None),
        skipped="ignored" if verdict == "ignore" else None,
        left_out="rejected" if verdict == "reject" and not values else None,
    )


def _values(row: Record, verdict: str | None) -> dict[str, Value]:
    """Where there are options or spans to mark, `accept` says only that the task was submitted."""
    view = v.name(row.get("_view_id")) or ""
    if "options" in row or "accept" in row:
        return {"choice": v.labels(row.get("accept"))} if verdict == "accept" else {}
    if view.endswith("manual") or ("spans" in row and "label" not in row and view != "ner"):
        if view == "image_manual" or verdict != "accept":
            return {}
        return {"spans": v.marks(row.get("spans"))}
    if view == "ner":  # A yes or no about one suggested span says nothing of the whole item.
        return {}
    return {v.name(row.get("label")) or "answer": ("yes" if verdict == "accept" else "no",)}


def _rater(session: object) -> str | None:
    found = v.name(session)
    return None if found is None or _UNNAMED.search(found) else found
