"""Tables that are already in memory, as polars frames."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.arrays import flat, is_pandas, require_one_index
from crywolf.errors import CrywolfError


def series(name: str, values: Any) -> pl.Series:
    """A column of any kind as a polars series. Mixed values become text, and NaN becomes null."""
    if isinstance(values, pl.Series):
        return series(name, values.to_list()) if values.dtype == pl.Object else values.rename(name)
    if is_pandas(values, "Series", "Index") and not isinstance(values.dtype, np.dtype):
        if getattr(values.dtype, "storage", None) == "pyarrow":
            return pl.Series(name, values.array.__arrow_array__())
        return _from_objects(name, values.to_numpy(dtype=object, na_value=None).tolist())
    if isinstance(values, list | tuple):
        return _from_objects(name, values)
    array = flat(values, f"Column {name!r}")
    if array.dtype.kind in "biuf":
        return pl.Series(name, array, nan_to_null=True)
    return _from_objects(name, array.astype(str if array.dtype.kind in "Mm" else object).tolist())


def _from_objects(name: str, values: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({str}, {bool}, {float}, {int}):
        try:
            column = pl.Series(name, values)
            return column.fill_nan(None) if kinds == {float} else column
        except (OverflowError, TypeError, UnicodeError):
            pass  # Whole numbers too large for a column, or broken text: spelt out below.
    if any(issubclass(kind, list | tuple | dict | set | np.ndarray) for kind in kinds):
        return pl.Series(name, values, dtype=pl.Object)
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    text = str(value)
    if value is None or text in ("nan", "<NA>", "NaT"):
        return None
    return text.removesuffix(".0") if isinstance(value, float | np.floating) else text


def unique_names(names: Iterable[object]) -> list[str]:
    """Column names as text. A repeat gets a trailing space, so it is found as a rival, not lost."""
    seen = {"": 1}  # Polars would rename a column whose name is empty.
    unique = []
    for name in names:
        text = "" if name is None else str(name).encode(errors="backslashreplace").decode().strip()
        if text == "*" or (text.startswith("^") and text.endswith("$")):
            text = f"({text})"  # Polars would take the name for a pattern.
        unique.append(text + " " * seen.get(text, 0))
        seen[text] = seen.get(text, 0) + 1
    return unique


def from_columns(columns: Sequence[tuple[object, Any]]) -> pl.DataFrame:
    """A frame from (name, values) pairs."""
    names = unique_names(name for name, _ in columns)
    made = [series(name, values) for name, (_, values) in zip(names, columns, strict=True)]
    if len({len(column) for column in made}) > 1:
        sizes = ", ".join(f"{column.name!r} has {len(column):,}" for column in made[:8])
        raise CrywolfError(f"The columns differ in length: {sizes}.", "Give each row every value.")
    return pl.DataFrame({column.name: column for column in made})


def from_mapping(columns: Mapping[Any, Any]) -> pl.DataFrame:
    """A frame from a dict of columns."""
    require_one_index({repr(name): values for name, values in columns.items()})
    return from_columns(list(columns.items()))


def from_records(records: Sequence[Mapping[Any, Any]]) -> pl.DataFrame:
    """A frame from a dict for each row. A key that a row lacks is a blank."""
    names = dict.fromkeys(name for record in records for name in record)
    if len(names) * len(records) > max(10_000_000, 100 * sum(map(len, records))):
        raise CrywolfError(
            f"The {len(records):,} records have {len(names):,} different keys.",
            "Give every record the same keys, such as item, rater and label.",
        )
    return from_columns([(name, [record.get(name) for record in records]) for name in names])


def has_own_index(data: Any) -> bool:
    """Whether a pandas index says more than the rows' positions do."""
    index = data.index
    return any(name is not None for name in index.names) or not index.equals(
        type(data)(index=range(len(index))).index
    )


def pandas_columns(data: Any) -> tuple[list[tuple[object, Any]], str | None]:
    """A pandas frame's columns, after those in its index; and the name of a one-level index."""
    columns = list(data.items())
    if data.columns.nlevels > 1:  # As `pivot` leaves them.
        columns = [(name[-1] or name[0], values) for name, values in columns]
    if not has_own_index(data):
        return columns, None
    levels = [
        (name, data.index.get_level_values(level))
        for level, name in enumerate(data.index.names)
        if name is None or name not in data.columns
    ]
    index = unique_names([levels[0][0]])[0] if len(levels) == 1 else None
    return [*levels, *columns], index
