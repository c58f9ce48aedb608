"""Values out of a tool's records, each checked to be of the kind that the tool writes."""

import json
import math
from datetime import UTC, datetime
from typing import Any

from crywolf.data.limits import MOST_NESTING
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.tools.tool import Mark, Record

_NESTED = list, dict


class Misshapen(Exception):
    """A value of the wrong kind. The reader of the file adds the row."""

    def __init__(self, expected: str, found: object) -> None:
        kinds = {list: "a list", dict: "an object", type(None): "nothing"}
        super().__init__(f"{kinds.get(type(found)) or listing([found])} in place of {expected}")

    def at(self, sheet: Sheet, row: int) -> CrywolfError:
        return CrywolfError(
            f"{sheet.where(row)} has {self}.", "Export it again, and do not edit or convert it."
        )


def text(value: object) -> str | None:
    """A single value as text, or None for a blank."""
    if isinstance(value, str):
        # JSON can hold half of an emoji, which no table can. One character takes its place.
        return (value if value.isascii() else value.encode(errors="replace").decode()) or None
    if isinstance(value, _NESTED):
        raise Misshapen("a text or a number", value)
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value).removesuffix(".0")


def name(value: object) -> str | None:
    """As `text`, without spaces around it."""
    return None if value is None else (text(value) or "").strip() or None


def worker(value: object) -> str:
    """A crowd worker's id. Without it, a whole crowd would pass for one rater."""
    if (found := name(value)) is None:
        raise Misshapen("the worker's id", None)
    return found


def listed(value: object) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise Misshapen("a list", value)
    return value or []


def record(value: object) -> Record:
    if value is not None and not isinstance(value, dict):
        raise Misshapen("an object", value)
    return value or {}


def records(value: object) -> list[Record]:
    return [record(each) for each in listed(value)]


def labels(value: object) -> tuple[str, ...]:
    """One class or a list of them, without blanks or repeats."""
    given = value if isinstance(value, list) else [value]
    return tuple({label: None for each in given if each is not None and (label := name(each))})


def mark(start: object, end: object, label: object, quoted: object = None) -> Mark:
    start, end = (int(x) if isinstance(x, float) and x.is_integer() else x for x in (start, end))
    if type(start) is not int or type(end) is not int or max(abs(start), abs(end)) >= 2**31:
        raise Misshapen("a span's offset", end if type(start) is int else start)
    if (kind := name(label)) is None:
        raise Misshapen("a span's label", label)
    return Mark(start, end, kind, text(quoted))


def marks(value: object) -> list[Mark]:
    """Spans written as objects with `start`, `end` and `label`."""
    return [
        mark(span.get("start"), span.get("end"), span.get("label"), span.get("text"))
        for span in records(value)
    ]


def number(value: Any) -> float | None:
    """A finite number, or None for anything else."""
    if value is None:  # It is the usual case, and an exception is slow.
        return None
    try:
        found = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        return None
    return found if math.isfinite(found) else None


def moment(value: object) -> datetime | None:
    """An ISO time or seconds since 1970, in UTC. Other spellings could be misread: None."""
    spelt = name(value) or ""
    try:
        if spelt[4:5] == "-":
            found = datetime.fromisoformat(spelt)
            return found.astimezone(UTC) if found.tzinfo else found.replace(tzinfo=UTC)
        seconds = number(spelt) or 0
        return datetime.fromtimestamp(seconds, UTC) if seconds > 1e9 else None
    except (ValueError, OverflowError, OSError):
        return None


def embedded(value: object) -> Any:
    """The JSON list or object in a cell, or the cell as it is."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            return json.loads(value)
        except RecursionError:
            raise _too_deep() from None
        except ValueError:
            pass
    return value


def flattened(value: Record, depth: int = 1) -> Record:
    """A record with the keys of nested objects joined by dots, and without its nulls."""
    if depth > MOST_NESTING:
        raise _too_deep()
    flat: Record = {}
    for key, each in value.items():
        if isinstance(each, dict):
            flat |= {f"{key}.{k}": v for k, v in flattened(each, depth + 1).items()}
        elif each is not None:
            flat[str(key)] = each
    return flat


def written(value: object, depth: int = 1) -> str:
    """Any value as text that is the same wherever the value is."""
    if depth > MOST_NESTING:
        raise _too_deep()
    if isinstance(value, dict):
        value = [[key, value[key]] for key in sorted(value, key=str)]
    if isinstance(value, list):
        return "[" + "\x1f".join(written(each, depth + 1) for each in value) + "]"
    return text(value) or ""


def _too_deep() -> Misshapen:
    return Misshapen(f"data nested at most {MOST_NESTING} levels deep", [])


def under(row: Record, prefix: str) -> Record:
    """The values whose keys start with `prefix` in any letter case, by the rest of the key."""
    size = len(prefix)
    return {key[size:]: value for key, value in row.items() if key[:size].lower() == prefix}


def lowered(row: Record) -> Record:
    return {key.lower(): value for key, value in row.items()}


def shown(value: object) -> str:
    """A field's value as a rater reads it."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)
