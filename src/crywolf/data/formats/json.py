"""JSON and JSON Lines text as a `Sheet`."""

import json
import re
from typing import Any

import polars as pl

from crywolf.data.frames import from_columns, from_mapping, from_records
from crywolf.data.limits import MOST_NESTING, limit_json, limit_table, too_deep
from crywolf.data.roles import Wanted
from crywolf.data.saving import without_twins
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.tools.marks import is_one_record

# Polars turns half an emoji into a NUL.
_HALF, _PAIR = r"\\u[dD][89a-fA-F]", r"\\u[dD][89abAB]..\\u[dD][c-fC-F]"
_LONG = 100_000
_OPENING = re.compile(r'\s*(?://.*\n\s*)?(\{\s*["\'}]|\[\s*([\[\]{"0-9-]|null|true|false|$))')
_ONE_TO_A_LINE = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]+\s*\{")


def looks_like_json(text: str) -> bool:
    """Whether text opens as JSON does, and not as a header such as `[id],[score]`."""
    return _OPENING.match(text) is not None


def read_json(text: str, source: str, wanted: Wanted) -> Sheet:
    """Read a record to a line, a list of records, or one of the shapes that pandas writes."""
    limit_json(len(text), source)
    by_line = _ONE_TO_A_LINE.match(text)
    if by_line and (frame := _by_polars(text)) is not None:
        rows, place = pl.int_range(1, frame.height + 1, eager=True), "line {}"
    elif by_line:
        lines = enumerate(re.split(r"\r\n?|\n", text), start=1)
        numbered = {n: _decoded(line, source, n) for n, line in lines if line.strip()}
        frame = _from_rows(list(numbered.values()), source)
        rows, place = pl.Series(list(numbered)), "line {}"
    else:
        frame = _table(_decoded(text, source, 1), source, wanted)
        rows, place = pl.int_range(1, frame.height + 1, eager=True), "record {}"
    limit_table(*frame.shape, source)
    account = Account(source, frame.height, frame.height)
    return Sheet(frame=frame, account=account, rows=rows, place=place.format)


def _by_polars(text: str) -> pl.DataFrame | None:
    """Long, flat and regular JSON Lines, several times faster; None for any others.

    Polars passes over a repeated or a late key, and makes text of a number among texts. Counting
    the keys, and the texts that follow them, shows that it did none of this.
    """
    if len(text) < _LONG:
        return None
    try:
        frame = pl.read_ndjson(text.encode())
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None
    if not {*frame.dtypes} <= {pl.String, pl.Int64, pl.Float64, pl.Boolean}:
        return None
    whole, rows = pl.Series([text]).str, frame.height
    is_regular = (
        not any(column.has_nulls() for column in frame)
        and text.count("\n", 0, len(text.rstrip())) + 1 == rows
        and whole.count_matches(r'"\s*:').item() == rows * frame.width
        and whole.count_matches(r'"\s*:\s*"').item() == rows * frame.dtypes.count(pl.String())
        and whole.count_matches(_HALF).item() == 2 * whole.count_matches(_PAIR).item()
    )
    return from_columns([(column.name, column) for column in frame]) if is_regular else None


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
    if is_one_record(data):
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
