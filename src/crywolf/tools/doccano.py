"""doccano's JSON Lines or CSV: a file for each member, who is named by the file.

A batch is JSON Lines to import, with its labels in a file beside it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError
from crywolf.tools import values as v
from crywolf.tools.tool import (
    ITEM,
    MEMBER,
    UNSEEN,
    Answer,
    Batch,
    Keys,
    Mark,
    Record,
    Task,
    Tool,
    Value,
    save_json,
)

_QUESTIONS = ("label", "cats", "entities")
_OWN = {*_QUESTIONS, "id", "relations", "Comments", MEMBER}


def _recognises(keys: Keys) -> bool:
    """CSV has no lists to tell it from an ordinary table, so it is known only in its archive."""
    if "text" not in keys.lists and any(name in keys.lists for name in _QUESTIONS):
        return bool(keys.names & {"text", "filename"} or MEMBER in keys.names)
    has_content = keys.names & {"text", "filename", "data"}
    return {MEMBER, "id", "label"} <= keys.names and ITEM not in keys.names and bool(has_content)


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    member = rater or PurePath(sheet.account.source).stem
    for row in rows:
        if not sheet.typed:
            row = row | {key: _split(row.get(key)) for key in ("label", "Comments")}
        values = {key: value for key in _QUESTIONS if (value := _value(row.get(key)))}
        comments = [
            v.name(each.get("comment") if isinstance(each, dict) else each)
            for each in v.listed(row.get("Comments"))
        ]
        answer = Answer(
            values,
            rater=v.name(row.get(MEMBER)) or member,
            note="\n".join(filter(None, comments)) or None,
            # Every member's file lists every example, whether or not they opened it.
            left_out=None if values else UNSEEN,
        )
        inputs = {key: value for key, value in row.items() if key not in _OWN}
        yield Task(inputs, [answer], id=v.name(row.get("id")))


def _split(cell: object) -> object:
    """CSV joins a list with #, which a class such as C# ends in."""
    if not isinstance(cell, str):
        return cell
    return cell.split("#") if all(cell.split("#")) else [cell]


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


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    """doccano keeps any other key as metadata, which it shows and exports."""
    if "image" in batch.items.columns:
        raise CrywolfError("A text project in doccano shows no images.", "Choose another tool.")
    setup, examples = path.with_suffix(".labels.json"), list[Record]()
    for row in batch.shown().iter_rows(named=True):
        details = {"details": batch.details(row)} if batch.fields else {}
        text = v.shown(row.get("text")) or row["item"]
        examples.append({"text": text, "label": [], **details, **batch.carried(row)})
    labels = [{"text": name} for name in batch.classes]
    single = "" if batch.rules else " that allows a single label"
    return save_json({path: examples, setup: labels}), (
        f"In doccano, make a text classification project{single}. Import {setup.name} under "
        f"Labels, and {path.name} under Dataset as JSONL. Export the answers as JSONL."
    )


TOOL = Tool(
    "doccano",
    _recognises,
    _tasks,
    (".jsonl",),
    _write,
    file_per_rater=True,
    is_ordinary=lambda sheet: sheet.find("rater") is not None,
)
