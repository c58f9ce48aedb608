"""Tables out, in the format that the file's name asks for."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import polars as pl

from crywolf.data.engines.engine import query_errors
from crywolf.data.formats.formulas import LITERAL_NAME, PLACEHOLDER, defused, workbook_text
from crywolf.data.limits import limit
from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".ndjson")
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
_BATCH = 1_100_000


def write_table(frame: pl.DataFrame | pl.LazyFrame, path: str | PathLike[str]) -> None:
    """Save `frame` whole or not at all. No cell of a CSV, TSV or Excel file runs as a formula.

    A lazy frame is streamed, unless it goes to Excel or JSON.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise CrywolfError(
            f"The name {path} does not say which format to write.",
            f"End it with one of {', '.join(_SUFFIXES)}.",
        )
    with replacing(path) as draft:
        if isinstance(frame, pl.DataFrame):
            _write(frame, draft, suffix)
        else:
            with query_errors():
                _stream(frame, draft, suffix)


def _write(frame: pl.DataFrame, path: Path, suffix: str) -> None:
    if suffix == ".parquet":
        frame.write_parquet(path)
    elif suffix == ".json":
        frame.write_json(path)
    elif suffix in (".jsonl", ".ndjson"):
        frame.write_ndjson(path)
    elif suffix == ".xlsx":
        _write_workbook(_flat(frame), path)
    else:
        _write_delimited([frame], path, suffix)


def _stream(frame: pl.LazyFrame, path: Path, suffix: str) -> None:
    if suffix == ".parquet":
        frame.sink_parquet(path)
    elif suffix in (".jsonl", ".ndjson"):
        frame.sink_ndjson(path)
    elif suffix in (".csv", ".tsv"):
        _write_delimited(frame.collect_batches(chunk_size=_BATCH), path, suffix)
    else:
        rows, hint = frame.select(pl.len()).collect().item(), "Save it as .parquet or .csv."
        limit(rows, _EXCEL_ROWS, f"rows for a {suffix} file", "The table", hint)
        _write(frame.collect(), path, suffix)


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    """Every cell as a number, a boolean or text."""
    return pl.DataFrame({column.name: _flat_column(column) for column in frame})


def _flat_column(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        wrapped = column.rename("v").to_frame().to_struct().struct.json_encode()
        return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    if column.dtype == pl.Float32:  # Its short form would read back as another number.
        return column.cast(pl.Float64)
    plain = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return column if plain else column.cast(pl.String)


def _write_delimited(batches: Iterable[pl.DataFrame], path: Path, suffix: str) -> None:
    with path.open("wb") as file:
        for frame in map(_flat, batches):
            names = _cells(pl.Series(frame.columns, dtype=pl.String))
            cells = [_cells(column) if column.dtype == pl.String else column for column in frame]
            texts = [names, *(column for column in cells if column.dtype == pl.String)]
            first = not file.tell()
            pl.DataFrame(dict(zip(names, cells, strict=True))).write_csv(
                file,
                separator="," if suffix == ".csv" else "\t",
                quote_style="never",
                include_header=first,
                # Without the mark Excel garbles accents; plain ASCII is left as all expect it.
                include_bom=first and any(t.str.contains(r"[^\x00-\x7f]").any() for t in texts),
            )


def _cells(texts: pl.Series) -> pl.Series:
    """Quotes go around any separator, which could bare a formula, and around a text such as NA."""
    texts = defused(texts)
    needs_quotes = texts.str.contains(f'[;,\t"\r\n]|^(?:{PLACEHOLDER}|)$').fill_null(False)
    if not needs_quotes.any():
        return texts
    quoted = '"' + texts.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(needs_quotes, texts).rename(texts.name)


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    texts = [column for column in frame if column.dtype == pl.String]
    too_long = any((column.str.len_chars() > _EXCEL_CHARACTERS).any() for column in texts)
    if too_long or frame.height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
        raise CrywolfError(
            f"Excel holds at most {_EXCEL_ROWS:,} rows, {_EXCEL_COLUMNS:,} columns and "
            f"{_EXCEL_CHARACTERS:,} characters in a cell, and this table needs more.",
            "Save it as .csv or .parquet.",
        )
    with Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        if any(column.str.contains(f"^{PLACEHOLDER}$").any() for column in texts):
            book.define_name(LITERAL_NAME, "=1")
        for row, cells in enumerate([frame.columns, *frame.iter_rows()]):
            for place, cell in enumerate(cells):
                if isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell)
                elif _fits_excel(cell):
                    sheet.write_number(row, place, cell)
                elif cell is not None:
                    sheet.write_string(row, place, workbook_text(str(cell)))


def _fits_excel(cell: object) -> bool:
    """Whether a cell is a number that a workbook keeps exactly; others are saved as text."""
    return isinstance(cell, int | float) and abs(cell) < 1e15 and float(f"{cell:.16g}") == cell
