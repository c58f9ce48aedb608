"""Any table, in a file or in memory, as a `Sheet`."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from os import PathLike
from typing import Any

import narwhals as nw
import polars as pl

from crywolf.data.arrays import is_pandas
from crywolf.data.engines import is_spark_url, spark_table, without_secrets
from crywolf.data.engines.engine import query_errors
from crywolf.data.formats.evals.log import as_one_evaluation
from crywolf.data.formats.files import read_file, read_parts
from crywolf.data.formats.folders import data_files
from crywolf.data.limits import limit_table
from crywolf.data.paths import with_paths
from crywolf.data.roles import HEAD, Columns, Wanted, check_roles
from crywolf.data.sheet import (
    Sheet,
    from_columns,
    from_mapping,
    from_records,
    has_own_index,
    kinds_of,
    pandas_columns,
    unique_names,
)
from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.tools.registry import tool_for


def read_table(
    source: object,
    *,
    columns: Columns | None = None,
    roles: Sequence[str] = (),
    name: str = "the table",
    classes: Sequence[str] = (),
    encoding: str | None = None,
) -> Sheet:
    """Read a file, a folder, a glob, a frame, a dict of columns or a list of dicts into memory.

    `columns` maps roles to column names or JMESPaths, for `Sheet.find`. `roles` are those that the
    caller needs: they pick a workbook's sheet, and let columns with no role go unread. `name` is
    what messages call a table that is not a file. A row that starts with one of `classes` is never
    a total.
    """
    wanted = wanting(columns := columns or {}, roles, classes, encoding)
    if isinstance(source, Sheet):
        return with_paths(replace(source, columns={**source.columns, **columns}), columns.values())
    if is_spark_url(source):
        source, name = spark_table(source), without_secrets(source)
    if isinstance(source, str | PathLike):
        files = data_files(source)
        sheet = read_parts(str(source), files, wanted) if files else read_file(source, wanted)
        sheet = as_one_evaluation(sheet)
        if sheet.typed:
            sheet = replace(sheet, account=replace(sheet.account, kinds=kinds_of(sheet.frame)))
    else:
        frame, index = _in_memory(source, wanted, name)
        sheet = Sheet.in_memory(frame, name, index)
        if is_pandas(source, "DataFrame") or isinstance(source, Mapping):
            sheet = replace(sheet, account=_of_pandas(sheet.account, source))
    return with_paths(replace(sheet, columns=columns).without_empty_rows(), columns.values())


def wanting(
    columns: Columns, roles: Sequence[str], classes: Sequence[str], encoding: str | None
) -> Wanted:
    """The options of `read_table`, checked, as the readers of formats take them."""
    check_roles(columns)
    return Wanted(columns, roles, classes, encoding, tool_for)


def is_frame(source: object) -> bool:
    """Whether `source` is a path or a data frame of some library."""
    if isinstance(source, str | PathLike | Sheet | pl.DataFrame | pl.LazyFrame):
        return True
    return isinstance(nw.from_native(source, pass_through=True), nw.DataFrame | nw.LazyFrame)


def is_table(source: object) -> bool:
    """Whether `source` has named columns."""
    records = isinstance(source, list | tuple) and bool(source) and isinstance(source[0], Mapping)
    return records or isinstance(source, Mapping) or is_frame(source)


def _in_memory(source: Any, wanted: Wanted, name: str) -> tuple[pl.DataFrame, str | None]:
    if is_pandas(source, "DataFrame"):
        columns, index = pandas_columns(source)
        names = unique_names(name for name, _ in columns)
        data = [cells.to_series() if is_pandas(cells, "Index") else cells for _, cells in columns]
        needed = {*wanted.needed(names, lambda at: (data[c].iloc[:HEAD] for c in at)), index}
        pairs = zip(names, columns, strict=True)
        return from_columns([(n, pair[1]) for n, pair in pairs if n in needed]), index
    if is_frame(source):
        with query_errors():
            frame = _collected(nw.from_native(source), wanted, name)
        return from_columns([(column.name, column) for column in frame]), None
    if isinstance(source, Mapping):
        return from_mapping(source), None
    if isinstance(source, Sequence) and all(isinstance(row, Mapping) for row in source):
        return from_records(source), None
    raise CrywolfError(
        f"Expected {name} as a path, a data frame, a dict of columns or a list of dicts, and got "
        f"a {type(source).__name__}.",
        "Pass a table. Where labels and scores are separate arrays, pass both.",
    )


def _of_pandas(account: Account, source: Any) -> Account:
    """With what reading it loses: that its times were no text, and that it had an index."""
    is_whole = not isinstance(source, Mapping)
    kinds = {
        str(name or "(the index)"): str(getattr(cells, "dtype", ""))
        for name, cells in (pandas_columns(source)[0] if is_whole else source.items())
    }
    times = {name: kind for name, kind in kinds.items() if kind.startswith(("datetime", "period"))}
    indexed = is_whole and has_own_index(source)
    return replace(account, kinds={**account.kinds, **times}, indexed=indexed)


def _collected(
    table: nw.DataFrame[Any] | nw.LazyFrame[Any], wanted: Wanted, name: str
) -> pl.DataFrame:
    """The needed columns. A query is counted by its engine before any row is fetched."""
    names = table.collect_schema().names()
    if isinstance(table, nw.DataFrame):
        needed = wanted.needed(names, lambda at: (table[names[c]][:HEAD].to_polars() for c in at))
        return table[:, needed].to_polars()
    needed = wanted.needed(names, lambda at: _head(table, {names[each] for each in at}))
    limit_table(table.select(nw.len()).collect().item(), len(needed), name)
    # Spark would take a selected name with a dot in it for a field of a struct.
    return table.drop(set(names) - set(needed)).collect().to_polars()


def _head(table: nw.LazyFrame[Any], names: set[str]) -> pl.DataFrame:
    others = set(table.collect_schema().names()) - names
    return table.drop(others).head(HEAD).collect().to_polars()


def by_item(source: Any, role: str) -> Any:
    """A mapping or pandas series from item to value as a table; anything else as it is."""
    if is_pandas(source, "Series"):
        return {"item": source.index, role: source.to_numpy()}
    if isinstance(source, Mapping) and not _is_column(next(iter(source.values()), None)):
        return {"item": list(source), role: list(source.values())}
    return source


def _is_column(value: object) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes)
