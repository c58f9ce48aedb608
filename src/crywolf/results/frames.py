"""Printed tables as frames of numbers, and any frame in pandas with ids and labels as they came."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import polars as pl

from crywolf.errors import CrywolfError
from crywolf.results.account import Account
from crywolf.results.words import Cell

_ROLES = {role: role for role in ("item", "rater", "group", "slice", "period", "label")}
_ROLES |= {"against": "slice", "since": "period"}
_ROLES |= dict.fromkeys(("suggested", "old_label", "prediction", "reference", "likely"), "label")
"""A result's columns that hold the user's own values, and the role that each played."""
_NUMBERS = {None: pl.Int64, "int": pl.Int64, "uint": pl.UInt64, "float": pl.Float64}
_INTERVAL = re.compile(r" \((\S+% )?interval\)$")


def of_cells(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> pl.DataFrame:
    """A column of figures becomes one for each of their numbers, and a `note` for any words."""
    made: dict[str, list[Any]] = {}
    for at, heading in enumerate(columns):
        name = re.sub(r",? ", "_", _INTERVAL.sub("", heading).lower()) or "name"
        cells = [_parts(row[at]) for row in rows]
        if not any(isinstance(row[at], Cell) for row in rows):
            cells = [{"value": row[at] or None} for row in rows]
        for part in dict.fromkeys(["value", *(part for cell in cells for part in cell)]):
            own = f"{name}_{part}" if part != "value" else name
            own = part if name in ("estimate", "value") else own
            while own in made:
                own += "_"
            made[own] = [cell.get(part) for cell in cells]
    frame = pl.DataFrame(made, strict=False)
    return frame.cast({name: pl.Float64 for name in frame.columns if frame[name].dtype == pl.Null})


def _parts(cell: str) -> dict[str, Any]:
    numbers = cell.numbers if isinstance(cell, Cell) else {"value": None}
    is_words = numbers["value"] is None and cell not in ("", "none")
    return {**numbers, "note": str.__str__(cell)} if is_words else numbers


def in_pandas(frame: pl.DataFrame, inputs: Sequence[Account] = ()) -> Any:
    """By way of NumPy, since polars' own `to_pandas` needs pyarrow."""
    try:
        pandas = import_module("pandas")
    except ImportError:
        raise CrywolfError("pandas is not installed.", "Run: pip install pandas") from None
    columns = {}
    for column in frame:
        name, kind = _as_given(column.name, inputs)
        columns[name] = _series(_of_kind(column, kind), pandas)
        if kind and kind.startswith(("datetime", "period")):
            with suppress(ValueError):
                columns[name] = columns[name].astype(kind)
    return pandas.DataFrame(columns)


def _series(column: pl.Series, pandas: Any) -> Any:
    kind = column.dtype
    if kind.is_nested() or kind == pl.Object:
        return pandas.Series(column.to_list(), dtype=object)
    if column.has_nulls() and (kind.is_integer() or kind == pl.Boolean):
        return pandas.Series(column.to_list(), dtype="Int64" if kind.is_integer() else "boolean")
    signed = column.cast(pl.Int64) if kind in (pl.UInt8, pl.UInt16, pl.UInt32) else column
    return pandas.Series(signed.to_numpy(writable=True))


def _as_given(name: str, inputs: Sequence[Account]) -> tuple[str, str | None]:
    """A column's name, and its type if known. Positions that are no index are not called `item`."""
    if (role := _ROLES.get(name)) is None:
        return name, "str"
    for account in inputs:
        if kind := account.kinds.get(account.roles.get(role, role).strip() or "(the index)"):
            return name, kind
    is_position = role == "item" and inputs and inputs[0].indexed and role not in inputs[0].roles
    return "position" if is_position else name, None


def _of_kind(texts: pl.Series, kind: str | None) -> pl.Series:
    """Where the kind is not known, as pandas reads a CSV file, except that `007` stays text.

    They stay text if any is of another kind, as the slice "(blank)" is.
    """
    if texts.dtype != pl.String or not texts.count():
        return texts
    if kind in (None, "bool") and texts.str.to_lowercase().is_in(["true", "false"]).all():
        return texts.str.to_lowercase() == "true"
    if kind in _NUMBERS:
        numbers = texts.cast(_NUMBERS[kind], strict=False)
        if numbers.count() == texts.count() and (kind or numbers.cast(pl.String).equals(texts)):
            return numbers
    return texts
