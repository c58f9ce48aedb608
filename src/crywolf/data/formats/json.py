"""JSON and JSON Lines. Polars reads flat lines, and Python's reader all else."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.formats.evals import inspect, openai, promptfoo
from crywolf.data.formats.format import File, Format, Frame, collected
from crywolf.data.limits import MOST_NESTING, limit_json, limit_table, too_deep
from crywolf.data.roles import HEAD, Wanted
from crywolf.data.saving import without_twins
from crywolf.data.sheet import Sheet, from_columns, from_mapping, from_records
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.results.arrays import Ints
from crywolf.tools.registry import tool_for

_LONG, _BLOCK = 10_000, 1 << 18
_OPENING = re.compile(rb'\s*(?://.*\n\s*)?(\{\s*["\'}]|\[\s*([\[\]{"0-9-]|null|true|false|$))')
_ONE_TO_A_LINE = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]+\s*\{")
_FLAT = {pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.Null}
_LOGS = promptfoo.LOG, inspect.LOG, openai.BATCH, openai.MODERATION


def _recognises(data: bytes) -> bool:
    """Whether text opens as JSON does, and not as a header such as `[id],[score]`."""
    return _OPENING.match(data) is not None


def _read(file: File, wanted: Wanted) -> Sheet:
    """Read a record to a line, a list of records, or one of the shapes that pandas writes."""
    data, source = file.data, file.name
    limit_json(len(data), source)
    by_line = _ONE_TO_A_LINE.match(data)
    rows: range | pl.Series
    if by_line and (frame := _by_polars(data)) is not None:
        rows, place = range(1, frame.height + 1), "line {}"
    elif by_line:
        lines = enumerate(re.split(r"\r\n?|\n", data.decode()), start=1)
        numbered = {n: _decoded(line, source, n) for n, line in lines if line.strip()}
        if (log := _as_log(list(numbered.values()), source)) is not None:
            return log
        frame = _from_rows(list(numbered.values()), source)
        rows, place = pl.Series(list(numbered)), "line {}"
    else:
        whole = _decoded(data.decode(), source, 1)
        if (log := _as_log(whole if isinstance(whole, list) else [whole], source)) is not None:
            return log
        frame = _table(whole, source, wanted)
        rows, place = range(1, frame.height + 1), "record {}"
    limit_table(*frame.shape, source)
    account = Account(source, frame.height, frame.height)
    return Sheet(frame=frame, account=account, rows=rows, place=place.format)


def _as_log(records: list[Any], source: str) -> Sheet | None:
    """The table of an evaluation tool's log. A request that failed may come first."""
    some = [record for record in records[:HEAD] if isinstance(record, dict)]
    log = next((log for log in _LOGS if any(map(log.recognises, some))), None)
    return None if log is None else log.sheet(records, source)


def _by_polars(data: bytes) -> pl.DataFrame | None:
    """Long, flat and regular JSON Lines, several times faster; None for any others.

    Polars passes over a repeated or a late key, and makes text of a number among texts. Counting
    the keys, and the texts and nulls that follow them, shows that it did none of this.
    """
    if len(data) < _LONG or (counts := _counted(data)) is None:
        return None
    for rows_for_kinds in (100, None):  # A column may be null, or whole, in all of its first rows.
        try:
            frame = pl.read_ndjson(data, infer_schema_length=rows_for_kinds)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            continue
        if not {*frame.dtypes} <= _FLAT:
            return None
        if (
            counts["lines"] == frame.height
            and counts["keys"] - counts["nulls"] == sum(column.count() for column in frame)
            and counts["texts"] == sum(c.count() for c in frame if c.dtype == pl.String)
            and (not counts["nulls"] or counts["keys"] == frame.height * frame.width)
        ):
            return from_columns([(column.name, column) for column in frame])
    return None


def _counted(data: bytes) -> Counter[str] | None:
    """The lines, keys, texts and nulls; None for half an emoji, or a text that follows no key."""
    counts, start = Counter[str](), 0
    size = len(data) - len(data[-_BLOCK:]) + len(data[-_BLOCK:].rstrip())
    while start < size:
        end = data.find(b"\n", start + _BLOCK, size) + 1 or size
        codes = np.frombuffer(data, np.uint8, end - start, start)
        is_quote = codes == ord('"')
        if data.find(b"\\", start, end) >= 0:
            escaped = _escaped(codes)
            is_quote[escaped] = False
            if _has_half_emoji(codes, escaped):
                return None
        ends = np.flatnonzero(is_quote)[1::2] + 1
        values = ends[codes.take(ends, mode="clip") == ord(":")] + 1
        firsts = codes.take(values, mode="clip")
        if (spaced := firsts == ord(" ")).any():
            firsts = codes.take(values + spaced, mode="clip")
        texts = int(np.count_nonzero(firsts == ord('"')))
        if len(ends) != len(values) + texts:
            return None
        nulls, lines = (int(np.count_nonzero(x)) for x in (firsts == ord("n"), codes == ord("\n")))
        counts.update(keys=len(values), texts=texts, nulls=nulls, lines=lines + (end == size))
        start = end
    return counts


def _escaped(codes: np.ndarray) -> Ints:
    """The places that follow a backslash, unless that is itself escaped."""
    slashes = np.flatnonzero(codes[:-1] == ord("\\"))
    if not (codes.take(slashes + 1) == ord("\\")).any():
        return slashes + 1
    run_starts = np.maximum.accumulate(slashes * (np.diff(slashes, prepend=-2) > 1))
    return np.compress((slashes - run_starts) % 2 == 0, slashes + 1)


def _has_half_emoji(codes: np.ndarray, escaped: Ints) -> bool:
    """Whether an escape from D800 to DBFF lacks its partner up to DFFF. Polars makes it a NUL."""
    units = np.compress(codes.take(escaped) == ord("u"), escaped)
    first, second = (codes.take(units + step, mode="clip") | 0x20 for step in (1, 2))
    is_half = (first == ord("d")) & (second >= ord("8"))
    is_low = second >= ord("c")
    return not np.array_equal(units[is_half & ~is_low] + 6, units[is_half & is_low])


_DECODER = json.JSONDecoder(object_pairs_hook=without_twins, strict=False)


def _decoded(text: str, source: str, line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise CrywolfError(
            f"{source}, line {line + error.lineno - 1}, column {error.colno} is not valid JSON "
            f"({error.msg.removesuffix(' at').lower()}).",
            "Correct it there. If the file was cut short, save it again.",
        ) from None
    except KeyError as error:
        raise CrywolfError(
            f"{source} has the key {listing(error.args)} twice in one object, at or after line "
            f"{line}.",
            "Keep one of the two.",
        ) from None
    except RecursionError:
        raise too_deep(source) from None
    except ValueError:
        raise CrywolfError(
            f"{source} has a number with thousands of digits.", "Put it in quotes."
        ) from None


def _table(data: Any, source: str, wanted: Wanted) -> pl.DataFrame:
    value_role = wanted.roles[-1] if wanted.roles else "label"
    if isinstance(data, list):
        if data and not any(isinstance(value, list | dict) for value in data):
            return from_columns([(value_role, data)])
        return _from_rows(data, source)
    if _is_one_record(data):
        return _from_rows([data], source)
    values = list(data.values())
    if isinstance(data.get("columns"), list) and isinstance(data.get("data"), list):
        frame = _from_rows([data["columns"], *data["data"]], source)
        index = data.get("index")
        has_index = isinstance(index, list) and len(index) == frame.height
        return from_columns([*[("index", index)] * has_index, *frame.to_dict().items()])
    lists = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return _from_rows(lists[0], source)
    if not lists and all(isinstance(value, list) for value in values):
        return from_mapping(data)
    if all(isinstance(value, dict) for value in values):
        return _from_nested(data, source, wanted)
    if wanted.recognised(list(data)):
        return _from_rows([data], source)
    if any(isinstance(value, list | dict) for value in values):
        raise _no_table(source)
    return from_columns([("item", list(data)), (value_role, values)])


def _is_one_record(data: dict[str, object]) -> bool:
    """Whether an object is a tool's export of one record, and no wrapper around a table."""
    lists = [key for key, value in data.items() if isinstance(value, list)]
    return len(lists) < len(data) and tool_for(data, lists) is not None


def _from_nested(data: dict[str, dict[str, Any]], source: str, wanted: Wanted) -> pl.DataFrame:
    """An object of columns or an object of rows: the usual names show which."""
    inner = list(dict.fromkeys(key for value in data.values() for key in value))
    by_row, by_column = wanted.recognised(inner), wanted.recognised(list(data))
    if by_row > by_column:
        return _from_rows([{"index": key} | row for key, row in data.items()], source)
    if not by_column:
        raise _no_table(source)
    columns = [(name, [cells.get(key) for key in inner]) for name, cells in data.items()]
    return from_columns([("index", inner), *columns])


def _from_rows(rows: list[Any], source: str) -> pl.DataFrame:
    if rows and all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows):
        return from_columns([(name, cells) for name, *cells in zip(*rows, strict=True)])
    if not all(isinstance(row, dict) or row is None for row in rows):
        raise _no_table(source)
    frame = from_records([row or {} for row in rows])
    if pl.Object not in frame.dtypes:
        return frame
    return from_records([_flattened(row or {}, source) for row in rows])


def _flattened(record: dict[str, Any], source: str, depth: int = 1) -> dict[str, Any]:
    """`{"meta": {"score": 1}}` as `{"meta.score": 1}`."""
    if depth > MOST_NESTING:
        raise too_deep(source)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{k}": v for k, v in _flattened(value, source, depth + 1).items()}
        else:
            flat[key] = value
    return flat


def _no_table(source: str) -> CrywolfError:
    return CrywolfError(
        f"It is not evident which part of {source} is the table.",
        'Save a list of records, such as [{"item": "a", "score": 0.9}], or one record to a line.',
    )


def _write(frame: Frame, path: Path) -> None:
    if path.suffix.lower() == ".json":
        collected(frame, path).write_json(path)
    elif isinstance(frame, pl.DataFrame):
        frame.write_ndjson(path)
    else:
        frame.sink_ndjson(path)


_SUFFIXES = (".json", ".jsonl", ".ndjson")
FORMAT = Format("JSON", _SUFFIXES, _recognises, _read, _SUFFIXES, _write)
