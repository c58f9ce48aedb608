"""Columns that the user names by a JMESPath, which may lead into JSON that a text holds."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from crywolf.data.roles import plain_name
from crywolf.data.saving import without_twins
from crywolf.data.sheet import Sheet, series
from crywolf.errors import CrywolfError, listing

_FENCED = re.compile(r"```\w*(.*?)```", re.DOTALL)
_STEP = re.compile(r"[.\[(|]")
_DEEPEST = 30
_DECODER = json.JSONDecoder(object_pairs_hook=without_twins, strict=False)


def paths_among(wanted: Iterable[object], names: Sequence[str]) -> list[str]:
    """Those that are none of these columns' names, and could be paths.

    >>> paths_among(["meta.score", "reply.score", "label"], ["meta.score", "reply"])
    ['reply.score']
    """
    paths = [each for each in wanted if isinstance(each, str) and _STEP.search(each)]
    known = {*map(plain_name, names)} if paths else set()
    return [path for path in dict.fromkeys(paths) if plain_name(path) not in known]


def with_paths(sheet: Sheet, wanted: Iterable[object]) -> Sheet:
    """With a column for each path among the `wanted` names, blank where it leads nowhere."""
    for path in paths_among(wanted, sheet.frame.columns):
        if (values := _found(sheet, path)) is None:
            continue
        blanks = sum(value is None for value in values)
        if blanks == len(values):
            raise CrywolfError(
                f"{sheet.account.source} has no column {listing([path])}, and as a JMESPath it "
                "finds nothing in any row.",
                f"Check each step. The columns are {listing(sheet.frame.columns, most=20)}.",
            )
        numbers = {type(value) for value in values} - {type(None)} == {int, float}
        column = pl.Series(path, values, pl.Float64, strict=False) if numbers else None
        sheet = replace(
            sheet,
            frame=sheet.frame.with_columns(series(path, values) if column is None else column),
            account=sheet.account.remarking(blanks, f"with nothing at {listing([path])}"),
        )
    return sheet


def _found(sheet: Sheet, path: str) -> list[Any] | None:
    """None for what is no path into this table, and is more likely a misspelt name."""
    import jmespath
    from jmespath.exceptions import JMESPathError

    try:
        expression = jmespath.compile(path)
    except (JMESPathError, RecursionError):
        return None

    def search(record: object) -> Any:
        try:
            return expression.search(record)
        except (JMESPathError, TypeError, ValueError):  # As when a function meets a null.
            return None

    records = list(_records(sheet, path))
    if not any(records):
        return None
    found = map(search, records)
    return [
        search(_opened(r)) if f in (None, []) else f for f, r in zip(found, records, strict=True)
    ]


def _records(sheet: Sheet, path: str) -> Iterator[dict[str, Any]]:
    """What the path may need of each row, with `a.b` nested again, and of a tool's own record."""
    names = [name for name in sheet.frame.columns if name.split(".")[0] in path]
    rows = zip(sheet.positions(), *(sheet.frame[name].to_list() for name in names), strict=True)
    for position, *cells in rows:
        own = sheet.origin.records[position] if sheet.origin else {}
        record: dict[str, Any] = {}
        for name, cell in zip(names, cells, strict=True):
            *outer, last = name.split(".")
            place = record
            for key in outer:
                if not isinstance(place.get(key), dict):
                    place[key] = {}
                place = place[key]
            if place.get(last) is None:
                place[last] = cell
        yield record | {key: value for key, value in own.items() if key in path}


def _opened(value: Any, depth: int = 0) -> Any:
    """With every text that holds JSON as that JSON."""
    if isinstance(value, str):
        value = json_in(value) or value
    if isinstance(value, dict) and depth < _DEEPEST:
        return {key: _opened(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list) and depth < _DEEPEST:
        return [_opened(inner, depth + 1) for inner in value]
    return value


def json_in(text: str) -> Any:
    """The one object or list in a text, fenced or not. None for two that differ, or a broken one.

    >>> json_in('Here it is: ```json {"score": 4} ```'), json_in('{"score": 4} or {"score": 1}')
    ({'score': 4}, None)
    """
    text = text.strip()
    if text[:1] + text[-1:] == "[]" and (whole := _decoded(text)) is not None:
        return whole
    if (braced := _decoded(text[text.find("{") : text.rfind("}") + 1])) is not None and (
        "```" not in text or not re.search(r"```\w*\s*\[", text)
    ):
        return braced
    blocks = [_decoded(block) for block in _FENCED.findall(text)]
    found = [block for block in blocks if block is not None]
    is_alone = found and found.count(found[0]) == len(found) and '{"' not in _FENCED.sub("", text)
    return found[0] if is_alone else None


def _decoded(text: str) -> Any:
    try:
        found = _DECODER.decode(text) if text else None
    except (ValueError, KeyError, RecursionError):
        return None
    return found if isinstance(found, dict | list) else None
