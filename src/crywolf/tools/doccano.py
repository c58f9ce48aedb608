"""doccano's JSON Lines: a file for each member, who is named by the file."""

from collections.abc import Iterable, Iterator

from crywolf.tools import values as v
from crywolf.tools.marks import DOCCANO_QUESTIONS, MEMBER
from crywolf.tools.tasks import Answer, Mark, Record, Task, Value

_OWN = {*DOCCANO_QUESTIONS, "id", "relations", "Comments", MEMBER}


def tasks(rows: Iterable[Record], member: str | None) -> Iterator[Task]:
    """`member` is the rater of records that did not come from an archive."""
    for row in rows:
        values = {key: value for key in DOCCANO_QUESTIONS if (value := _value(row.get(key)))}
        comments = [
            v.name(each.get("comment") if isinstance(each, dict) else each)
            for each in v.listed(row.get("Comments"))
        ]
        answer = Answer(
            values,
            rater=v.name(row.get(MEMBER)) or member,
            note="\n".join(filter(None, comments)) or None,
            # Every member's file lists every example, whether or not they opened it.
            left_out=None if values else "with no label, perhaps unseen",
        )
        inputs = {key: value for key, value in row.items() if key not in _OWN}
        yield Task(inputs, [answer], id=v.name(row.get("id")))


def _value(found: object) -> Value:
    if isinstance(found, list) and any(isinstance(each, list | dict) for each in found):
        return [_mark(each) for each in found]
    return v.labels(found)


def _mark(span: object) -> Mark:
    if isinstance(span, dict):
        return v.mark(span.get("start_offset"), span.get("end_offset"), span.get("label"))
    if not isinstance(span, list) or len(span) != 3:
        raise v.Misshapen("a span's start, end and label", span)
    return v.mark(*span)
