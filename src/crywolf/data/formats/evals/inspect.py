"""Inspect's logs: one JSON object, or an `.eval` zip with a header and a file for each sample.

The forms are those of inspect-ai 0.3.
"""

import copy
import io
import json
import math
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from crywolf.data import limits
from crywolf.data.formats.evals.log import (
    CASE,
    EPOCH,
    FAIL,
    JUDGE,
    PASS,
    SET_UP,
    Log,
    Record,
    Row,
    plain_cells,
    text_of,
)
from crywolf.data.formats.excel import ZIP_DAMAGE, ZIP_MARK
from crywolf.data.formats.format import File, Format
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError

_VALUES = {"C": PASS, "I": FAIL, "N": FAIL, "P": 0.5}
"""Correct, incorrect, no answer from the model, and partly correct: as Inspect counts them."""
_UNGRADED = "Grade not found in model output"
_FIRST_MEMBER = re.compile(rb"_journal/start\.json|header\.json|samples/.{1,500}?_epoch_\d+\.json")
_LOG_NAME = re.compile(r".*\.eval|\d{4}-\d\d-\d\dT.*_.*\.json")
_NAME_OFFSET, _ZSTANDARD = 30, 93
"""From the zip format: where a member's name starts, and the number of that compression."""
_BULKY = "events", "events_data", "timelines"


def _recognises(record: Record) -> bool:
    spec = record.get("eval")
    return isinstance(spec, dict) and {"task", "model", "dataset"} <= spec.keys()


def _rows(logs: list[Any]) -> Iterator[Row]:
    for log in logs:
        spec, samples = log["eval"], log.get("samples")
        if not samples:
            raise CrywolfError(
                "is an Inspect log with no samples.", "Run the task without --no-log-samples."
            )
        settings = {
            **(spec.get("task_args") or {}),
            **(spec.get("model_generate_config") or {}),
            **({"solver": spec["solver"]} if spec.get("solver") else {}),
        }
        system = {"task_name": spec["task"], "provider": spec["model"]}
        system[SET_UP] = ", ".join(f"{name}={value}" for name, value in settings.items())
        found = {_key(sample): sample for sample in samples}
        for key in dict.fromkeys([*_planned(log), *found]):
            row = _row(found[key]) if key in found else Row({}, {}, ["that the run never finished"])
            row.cells = {CASE: key[0], "id": key[0], EPOCH: key[1], **system, **row.cells}
            yield row


def _key(sample: Record) -> tuple[str, int]:
    return str(sample["id"]), int(sample["epoch"])


def _planned(log: Record) -> list[tuple[str, int]]:
    """A run that stopped lacks its slowest samples, which may be its hardest."""
    ids = log["eval"]["dataset"].get("sample_ids") or []
    epochs = int((log["eval"].get("config") or {}).get("epochs") or 1)
    if len(ids) * epochs > limits.MOST_FILES * 10:
        return []
    keys = [(str(each), epoch) for each in ids for epoch in range(1, epochs + 1)]
    if log.get("status") != "success":
        return keys
    done = {*map(_key, log["samples"])}
    return [key for key in keys if key in done]


def _row(sample: Record) -> Row:
    def text(content: object) -> str | None:
        found = text_of(content)
        attached = sample.get("attachments") or {}
        return found and attached.get(found.removeprefix("attachment://"), found)

    asked, output, target = sample["input"], sample.get("output") or {}, sample.get("target")
    if isinstance(asked, list):  # The system's own prompt would tell raters which system it is.
        asked = "\n\n".join(text(m["content"]) or "" for m in asked if m["role"] != "system")
    replies = [choice["message"]["content"] for choice in output.get("choices") or []]
    cells = {
        "input": text(asked),
        "output": text(output.get("completion") or next(iter(replies), None)),
        **({"ideal": text(target)} if target else {}),
        **plain_cells(sample.get("metadata"), "metadata."),
    }
    row = Row(sample, cells)
    if sample.get("invalidation") or (sample.get("error") and not sample.get("scores")):
        row.remarks.append("that ended in an error or were invalidated")
        return row
    edits = set()
    for name, score in (sample.get("scores") or {}).items():
        history = score.get("history") or []
        original = history[0] if history else score
        is_graded = not str(original.get("explanation")).startswith(_UNGRADED)
        cells |= dict(_answers(f"{JUDGE}{name}", original.get("value") if is_graded else None))
        if any(edit.get("provenance") and edit.get("value") != "UNCHANGED" for edit in history):
            edits |= {answer for _, answer in _answers(name, score["value"])}
    if any(cell is None for name, cell in cells.items() if name.startswith(JUDGE)):
        row.remarks.append("on which a scorer gave no grade")
    if len(edits) == 1 and edits <= {PASS, FAIL}:
        cells["label"] = edits.pop()
        row.remarks.append("with a person's edit of the score as the label")
    return row


def _answers(name: str, value: object) -> Iterator[tuple[str, object]]:
    """A scorer that gives several values is several judges."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, start=1):
            yield from _answers(f"{name}_{key}", inner)
    elif isinstance(value, str):
        yield name, _VALUES.get(value, value)
    else:
        yield name, None if isinstance(value, float) and not math.isfinite(value) else value


LOG = Log("an Inspect log", _recognises, _rows)


def is_sidecar(file: Path) -> bool:
    """Whether this is one of the lists of its logs that Inspect keeps in their folder."""
    is_usual = file.name in ("logs.json", "listing.json", "eval-set.json")
    return is_usual and any(_LOG_NAME.fullmatch(each.name) for each in file.parent.iterdir())


def _is_eval(data: bytes) -> bool:
    return data.startswith(ZIP_MARK) and _FIRST_MEMBER.match(data, _NAME_OFFSET) is not None


def _read(file: File, wanted: Wanted) -> Sheet:
    from zstandard import ZstdError

    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as opened:
            members = {each.filename: each for each in opened.infolist()}  # The last entry holds.
            header = members.get("header.json") or members["_journal/start.json"]
            samples = [m for n, m in members.items() if re.fullmatch(r"samples/.*\.json", n)]
            limits.limit_json(sum(each.file_size for each in (header, *samples)), file.name)
            log = _member(opened, header, file.name)
            log["samples"] = [_member(opened, each, file.name) for each in samples]
    except CrywolfError:
        raise
    except (*ZIP_DAMAGE, ZstdError, KeyError, ValueError, AttributeError, RecursionError) as error:
        raise CrywolfError(
            f"{file.name} is an Inspect log that is damaged or cut short.", "Save or copy it again."
        ) from error
    return LOG.sheet([log], file.name)


def _member(opened: zipfile.ZipFile, member: zipfile.ZipInfo, source: str) -> Record:
    """Python's zipfile reads Zstandard only from 3.14, and then only a member's first frame."""
    from zstandard import ZstdDecompressor

    limits.limit_unpacked(member.file_size, source)
    if member.compress_type == _ZSTANDARD:
        packed = copy.copy(member)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
        del packed.CRC
        stream: Any = ZstdDecompressor().stream_reader(opened.read(packed), read_across_frames=True)
    elif member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        stream = opened.open(member)
    else:
        raise zipfile.BadZipFile
    with stream:
        data = stream.read(member.file_size + 1)
    if zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile
    return {key: value for key, value in json.loads(data).items() if key not in _BULKY}


FORMAT = Format("Inspect", (".eval",), _is_eval, _read, is_text=False)
