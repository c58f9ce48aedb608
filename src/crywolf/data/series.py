"""A Series in place of a column's name: it joins its table, and the function gets its name."""

import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from crywolf.data.arrays import in_step, is_pandas, require_one_index
from crywolf.data.roles import has_role, plain_name
from crywolf.errors import CrywolfError

_P = ParamSpec("_P")
_R = TypeVar("_R")

# The options that name columns, and what to call a column that has no name fit to keep.
_BESIDE = {"groups": "given group", "sample_weight": "given weight", "random_rows": "random rows"}
_SLICING = {"by": "slice", "each": "slice", "over": "period", "paired": "pair", "rule": "rule"}
_LISTING = {"raters": "given", "models": "given", "use": "feature"}
_NAMING = _BESIDE | _SLICING | _LISTING | {"group": "given group", "parent": "given parent"}
_MAPPINGS = ("columns", "rating_columns", "item_columns", "likely")

# The parameters that hold tables. An option is about the first that a function has, or these.
_TABLES = "source y_true table tables scores history predictions a answers ratings items labels"
_SECOND_ARRAYS = ("y_score", "y_scores", "probabilities")
_OWN = {"rating_columns": "ratings", "raters": "ratings", "item_columns": "items"}
_OWN |= {"likely": "items", "use": "features"}


def takes_series(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Let each of the function's options that names a column take that column's values instead."""

    @wraps(function)
    def with_names(*args: Any, **options: Any) -> _R:
        if not any(_has_values(*each) for each in options.items()):
            return function(*args, **options)
        signature = inspect.signature(function)
        given = dict(zip(signature.parameters, args, strict=False)) | options
        call = _Call(given, list(signature.parameters))
        for option in [each for each in options if _has_values(each, options[each])]:
            given[option] = call.named(option, options[option])
        if function.__name__ == "load":  # A saved job has the names, and wants only the columns.
            given = {name: value for name, value in given.items() if name not in _SLICING}
        first = [given.pop(name) for name in call.parameters[: len(args)]]
        return function(*first, **given)

    return with_names


def _is_series(value: object) -> bool:
    polars = sys.modules.get("polars")
    return is_pandas(value, "Series") or bool(polars and isinstance(value, polars.Series))


def _is_values(option: str, value: object) -> bool:
    """Where several columns may be listed, an array lists names. Some options read it alone."""
    is_array = isinstance(value, np.ndarray) or is_pandas(value, "Index", "Categorical")
    return _is_series(value) or (is_array and option not in (*_LISTING, *_BESIDE, "likely"))


def _has_values(option: str, value: Any) -> bool:
    if option in _MAPPINGS:
        return isinstance(value, Mapping) and any(_is_values(option, v) for v in value.values())
    several = value if option in _SLICING | _LISTING and type(value) in (list, tuple) else [value]
    return option in _NAMING and any(_is_values(option, each) for each in several)


class _Call:
    """The arguments of a call by name. Its tables are replaced as they gain columns."""

    def __init__(self, given: dict[str, Any], parameters: list[str]) -> None:
        self.given, self.parameters = given, parameters

    def named(self, option: str, value: Any) -> Any:
        """The option's value, with a name for each Series in it."""
        if option in _MAPPINGS:
            return {
                role: self._name(option, each, f"given {role}", f"{option}[{role!r}]")
                for role, each in value.items()
            }
        if isinstance(value, list | tuple):
            return [self._name(option, each, _NAMING[option], option) for each in value]
        if option in (*_LISTING, "by") and self._lists_names(option, value):
            return list(value)
        name = self._name(option, value, _NAMING[option], option)
        return [name] if option in _LISTING else name

    def _lists_names(self, option: str, value: Any) -> bool:
        columns = (getattr(self.given.get(each), "columns", ()) for each in self._tables(option))
        return any(0 < len(value) <= len(names) and {*value} <= {*names} for names in columns)

    def _tables(self, option: str) -> list[str]:
        """The parameters whose rows a Series in this option may be about."""
        first = [name for name in self.parameters if name in (*_TABLES.split(), "features")][:1]
        others = ["b", "features", *["ratings", "items"] * (option in _SLICING)]
        names = [_OWN[option]] if _OWN.get(option) in self.parameters else [*first, *others]
        present = [name for name in dict.fromkeys(names) if self.given.get(name) is not None]
        return present or first

    def _name(self, option: str, values: Any, fallback: str, what: str) -> Any:
        if not _is_values(option, values):
            return values
        from crywolf.data.sources import is_table

        names = self._tables(option)
        if not any(is_table(self.given.get(name)) for name in names):
            if option in (*_BESIDE, "likely"):
                arrays = {name: self.given.get(name) for name in (*names, *_SECOND_ARRAYS)}
                require_one_index(arrays | {what: values})
                return values
            self._join_arrays(names, what, values)
        tables = {
            n: _in_memory(self.given[n], n, self.given.get("encoding"))
            for n in names
            if is_table(self.given[n])
        }
        tables = _fitting(tables, values, what)
        if option == "likely":  # It takes values itself, and no column of them can mislead.
            return values
        name = _free_name([*tables.values()], values, fallback)
        self.given |= {each: _with_column(table, name, values) for each, table in tables.items()}
        return name

    def _join_arrays(self, names: list[str], what: str, values: Any) -> None:
        """Labels and scores that came as arrays, as the table that more columns can join."""
        from crywolf.data.scores.tables import as_table

        given = self.given
        if given.get("y_score") is not None:
            arrays = {"label": given["y_true"], "score": given["y_score"]}
            in_step({"y_true": given["y_true"], "y_score": given["y_score"], what: values})
            given.update(y_true=arrays, y_score=None, human_labels=True)
        elif scored := {*names} & {"scores", "a", "b", "table"}:
            for name in scored:
                is_series = is_pandas(scores := given[name], "Series")
                given[name] = scores.to_frame("score") if is_series else as_table(scores)
        else:
            raise CrywolfError(
                f"{what} holds values, and there is no one table for them to be a column of.",
                "Pass one frame with all the columns, or name a column.",
            )


def _in_memory(table: Any, name: str, encoding: str | None) -> Any:
    """A pandas or polars frame or a dict of columns as it is, and any other table as a `Sheet`."""
    import narwhals as nw
    import polars as pl

    from crywolf.data.engines import is_spark_url
    from crywolf.data.sources import by_item, read_table

    is_query = isinstance(nw.from_native(table, pass_through=True), nw.LazyFrame)
    if is_spark_url(table) or (is_query and not isinstance(table, pl.LazyFrame)):
        raise CrywolfError(
            f"The rows of {name} are in a database, in no order that a Series could follow.",
            "Add the column there, and give its name.",
        )
    if isinstance(table, Mapping):
        return by_item(table, "text" if name == "items" else "score")
    if is_pandas(table, "DataFrame") or isinstance(table, pl.DataFrame):
        return table
    return read_table(table, encoding=encoding)


def _columns(table: Any) -> dict[Any, Any]:
    from crywolf.data.sheet import Sheet

    frame = table.frame if isinstance(table, Sheet) else table
    return {name: frame[name] for name in getattr(frame, "columns", frame)}


def _fitting(tables: dict[str, Any], values: Any, what: str) -> dict[str, Any]:
    """The tables that have a row for each value. Several must have the same items in one order."""
    from crywolf.data.cells import id_texts
    from crywolf.data.sources import read_table

    errors = {name: _misfit(table, values, name, what) for name, table in tables.items()}
    if all(errors.values()):
        raise next(error for error in errors.values() if error)
    tables = {name: table for name, table in tables.items() if not errors[name]}
    if holding := {name: table for name, table in tables.items() if _holds(table, values)}:
        return holding
    ids = [read_table(table).ids() for table in tables.values()] if len(tables) > 1 else []
    texts = [id_texts(each) for each in ids if each is not None]
    if not all(each.equals(texts[0]) for each in texts):
        raise CrywolfError(
            f"{what} could be about the rows of {' or of '.join(tables)}, whose items differ or "
            "are in another order.",
            "Add it to its table as a column, and give that column's name.",
        )
    return tables


def _misfit(table: Any, values: Any, name: str, what: str) -> CrywolfError | None:
    from crywolf.data.sheet import has_own_index

    column = next(iter(_columns(table).values()), ())
    if len(column) != len(values):
        return CrywolfError(
            f"{what} has {len(values):,} values, and {name} has {len(column):,} rows.",
            "Give one value for each row, or name a column.",
        )
    if is_pandas(values, "Series") and not is_pandas(column, "Series") and has_own_index(values):
        return CrywolfError(
            f"{what} has a pandas index, and {name} has none to match it with.",
            f"If the rows are in the same order, pass {what}.to_numpy().",
        )
    try:
        require_one_index({name: column, what: values})
    except CrywolfError as error:
        return error
    return None


def _holds(table: Any, values: Any) -> bool:
    """Whether these values are the table's own column."""
    from crywolf.data.sheet import series

    name = getattr(values, "name", None)
    own = _columns(table).get(name) if isinstance(name, str) else None
    return own is not None and series("", own).equals(series("", values))


def _free_name(tables: list[Any], values: Any, fallback: str) -> str:
    """Its own name, unless another column has it, or it would give the column a second role."""
    own = getattr(values, "name", None)
    if _holds(tables[0], values):
        return str(own)
    taken = {plain_name(str(name)) for table in tables for name in _columns(table)}
    if isinstance(own, str) and own.isidentifier() and not has_role(own):
        fallback = fallback if plain_name(own) in taken else own
    names = (fallback, *(f"{fallback} {number}" for number in range(2, len(taken) + 3)))
    return next(name for name in names if plain_name(name) not in taken)


def _with_column(table: Any, name: str, values: Any) -> Any:
    from crywolf.data.sheet import Sheet, series

    if name in _columns(table):
        return table
    if isinstance(table, Mapping):
        return {**table, name: values}
    if isinstance(table, Sheet):
        return replace(table, frame=table.frame.with_columns(series(name, values)))
    if not is_pandas(table, "DataFrame"):
        return table.with_columns(series(name, values))
    has_nulls = getattr(values, "has_nulls", bool)()  # NumPy would round whole numbers then.
    cells = np.array(values.to_list(), dtype=object) if has_nulls else np.asarray(values)
    return table.assign(**{name: values if is_pandas(values, "Series") else cells})
