"""Parquet. Only the columns that are needed are read."""

import io
import json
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


def read_parquet(file: Path | io.BytesIO, source: str, wanted: Wanted) -> Sheet:
    try:
        frame, index = _needed_columns(file, source, wanted)
    except CrywolfError:
        raise
    except DAMAGE as error:
        raise CrywolfError(
            f"{source} is a Parquet file that is damaged or cut short.", "Save or copy it again."
        ) from error
    account = Account(source, frame.height, frame.height)
    return Sheet(frame=frame, account=account, rows=range(1, frame.height + 1), index=index)


def parquet_rows(*files: Path) -> int | None:
    """The number of rows, from the footers alone; None unless the files are sound Parquet."""
    try:
        with files[0].open("rb") as opened:
            return _rows(_scan(list(files))) if opened.read(4) == _MARK else None
    except DAMAGE:
        return None


def _scan(files: Path | list[Path] | io.BytesIO) -> pl.LazyFrame:
    return pl.scan_parquet(files, glob=False, hive_partitioning=False)


def _rows(scan: pl.LazyFrame) -> int:
    return int(scan.select(pl.len()).collect().item())


def _needed_columns(
    file: Path | io.BytesIO, source: str, wanted: Wanted
) -> tuple[pl.DataFrame, str | None]:
    """The columns, and the name of the one that was a pandas index."""
    scan = _scan(file)
    names = scan.collect_schema().names()
    index = pandas_index(file)
    kept = wanted.needed(names, lambda at: scan.select(pl.nth(at)).head(HEAD).collect())
    needed = {*kept, index if isinstance(index, str) else None}
    places = [at for at, name in enumerate(names) if name in needed]
    limit_table(_rows(scan), len(places), source)
    frame = scan.select(pl.nth(places)).collect()
    frame.columns = unique_names(frame.columns)
    if not isinstance(index, dict):
        return frame, index
    name = str(index["name"] or "index")
    numbers = range(index["start"], index["stop"], index["step"])
    if len(numbers[: frame.height + 1]) == frame.height and name not in names:
        frame = frame.insert_column(0, pl.Series(name, numbers))
    return frame, name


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
    lambda file, wanted: read_parquet(io.BytesIO(file.data), file.name, wanted),
    (".parquet",),
    _write,
    is_text=False,
)
