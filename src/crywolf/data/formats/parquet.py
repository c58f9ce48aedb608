"""Parquet. Only the columns that are needed are read."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from crywolf.data.formats.format import Format, Frame
from crywolf.data.limits import limit_table
from crywolf.data.roles import HEAD, Wanted
from crywolf.data.sheet import Sheet, unique_names
from crywolf.errors import CrywolfError
from crywolf.results import Account

_MARK = b"PAR1"
DAMAGE = (
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    OSError,
    ValueError,
    OverflowError,
)


def read_parquet(
    files: Mapping[str, Path | io.BytesIO], source: str, wanted: Wanted
) -> list[Sheet]:
    """A sheet for each of these named files. Small ones are read four times faster together."""
    try:
        queries, indexes = zip(*(_needed(file, wanted) for file in files.values()), strict=True)
        sizes = pl.collect_all(_scan(file).select(pl.len()) for file in files.values())
        width = max(len(query.collect_schema()) for query in queries)
        limit_table(sum(size.item() for size in sizes), width, source)
        return list(map(_sheet, pl.collect_all(queries), indexes, files))
    except CrywolfError:
        raise
    except DAMAGE as error:
        if len(files) > 1:  # One at a time, to name the file at fault.
            return [read_parquet({name: file}, name, wanted)[0] for name, file in files.items()]
        raise CrywolfError(
            f"{next(iter(files))} is a Parquet file that is damaged or cut short.",
            "Save or copy it again.",
        ) from error


def parquet_rows(*files: Path) -> int | None:
    """The number of rows, from the footers alone; None unless the files are sound Parquet."""
    try:
        with files[0].open("rb") as opened:
            rows = _scan(list(files)).select(pl.len())
            return int(rows.collect().item()) if opened.read(4) == _MARK else None
    except DAMAGE:
        return None


def _scan(files: Path | list[Path] | io.BytesIO) -> pl.LazyFrame:
    return pl.scan_parquet(files, glob=False, hive_partitioning=False)


def _needed(file: Path | io.BytesIO, wanted: Wanted) -> tuple[pl.LazyFrame, Any]:
    """The columns to read, and the `pandas_index`."""
    scan = _scan(file)
    names, index = scan.collect_schema().names(), pandas_index(file)
    kept = wanted.needed(names, lambda at: scan.select(pl.nth(at)).head(HEAD).collect())
    needed = {*kept, index if isinstance(index, str) else None}
    if isinstance(index, dict) and index["name"] in names:
        index = index["name"]  # That column stands for the range.
    return scan.select(pl.nth([at for at, name in enumerate(names) if name in needed])), index


def _sheet(frame: pl.DataFrame, index: Any, source: str) -> Sheet:
    frame.columns, size = unique_names(frame.columns), frame.height
    if isinstance(index, dict):
        numbers = range(index["start"], index["stop"], index["step"])
        index = str(index["name"] or "index")
        if len(numbers[: size + 1]) == size and index not in frame:
            frame = frame.insert_column(0, pl.Series(index, numbers))
    account = Account(source, size, size)
    return Sheet(frame=frame, account=account, rows=range(1, size + 1), index=index)


def pandas_index(file: Path | io.BytesIO) -> Any:
    """The column that was a pandas index, or the range saved in place of evenly spaced ids."""
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file.getvalue()) as opened:
        saved = json.loads(pl.read_parquet_metadata(opened).get("pandas", "{}"))
    match saved:
        case {"index_columns": [str(name)]}:
            return name
        case {"index_columns": [{"name": None, "start": 0, "step": 1}]}:
            return None
        case {"index_columns": [{"name": _, "start": int(), "stop": int(), "step": int()} as ids]}:
            return ids
    return None


def _write(frame: Frame, path: Path) -> None:
    if isinstance(frame, pl.DataFrame):
        frame.write_parquet(path)
    else:
        frame.sink_parquet(path)


FORMAT = Format(
    "Parquet",
    (".parquet", ".parq", ".pq"),
    lambda data: data.startswith(_MARK),
    lambda file, wanted: read_parquet({file.name: io.BytesIO(file.data)}, file.name, wanted)[0],
    (".parquet",),
    _write,
    is_text=False,
)
