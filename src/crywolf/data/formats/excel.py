"""Spreadsheet workbooks: one sheet in, and a table out."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import fastexcel
import numpy as np
import polars as pl

from crywolf.data.formats.format import (
    EXCEL_ROWS,
    LITERAL_NAME,
    PLACEHOLDER,
    File,
    Format,
    Frame,
    collected,
    flat,
    workbook_text,
)
from crywolf.data.formats.grid import HEADER_WITHIN, filled, framed, header_position
from crywolf.data.limits import MOST_SHEET_CELLS, limit, limit_unpacked
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing

_FAR_CELL = re.compile(rb' r="([A-Z]{2,3})[0-9]+"[^>/]*>')
_ROW = re.compile(rb'row r="([0-9]+)"')
_EXCEL_COLUMNS, _EXCEL_CHARACTERS = 16_384, 32_767
_OLD_MARK, ZIP_MARK = b"\xd0\xcf\x11\xe0", b"PK\x03\x04"
ZIP_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)


def _recognises(data: bytes) -> bool:
    """Most workbooks are zip files. One that cannot be opened is taken for a damaged workbook."""
    if not data.startswith(ZIP_MARK):
        return data.startswith(_OLD_MARK)
    try:
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    except ZIP_DAMAGE:
        return True
    return any(
        name in ("[Content_Types].xml", "content.xml") or name[:3] == "xl/" for name in names
    )


def _read(file: File, wanted: Wanted) -> Sheet:
    """Read the sheet named `tab`, or else the one sheet that has the wanted columns."""
    data, source, tab = file
    try:
        if data.startswith(ZIP_MARK):
            _limit_size(data, source)
        book = fastexcel.read_excel(data)
        chosen = _chosen(book, source, tab, wanted)
        cells = _cells(book, chosen)
        literal = any(each.name == LITERAL_NAME for each in book.defined_names())
    except CrywolfError:
        raise
    except (fastexcel.FastExcelError, *ZIP_DAMAGE) as error:
        raise CrywolfError(
            f"{source} is not a workbook, or is damaged, cut short or locked with a password.",
            "Open it in a spreadsheet program and save it again. If it is an archive, unpack it.",
        ) from error
    if cells.is_empty():
        raise CrywolfError(f"{source} is empty.", "Check that it was saved in full.")
    if tab is None and len(book.sheet_names) > 1:
        source = f"{source}#{chosen}"
    rows = cells.head(HEADER_WITHIN).rows()
    start = header_position(rows, wanted) + 1
    sheet = framed(rows[:start], cells[start:], source, "row {}".format, wanted)
    return replace(sheet, typed=literal)


def _limit_size(data: bytes, source: str) -> None:
    """A small file can unpack to gigabytes, and one far cell makes the grid as large."""
    hint = "Delete stray cells far from the table, or save the table as CSV or Parquet."
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limit_unpacked(sum(part.file_size for part in archive.infolist()), source)
        for part in archive.namelist():
            if "worksheets/" in part:
                cells = _extent(archive.read(part))
                limit(cells, MOST_SHEET_CELLS, "cells in one sheet", source, hint)


def _extent(xml: bytes) -> int:
    widths = [
        sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
        for letters in set(_FAR_CELL.findall(xml))
    ]
    last_value = max(xml.rfind(b"v>"), xml.rfind(b"is>"), 0)
    last_row = _ROW.match(xml, max(xml.rfind(b'row r="', 0, last_value), 0))
    return max(widths, default=26) * (int(last_row[1]) if last_row else 1)


def _chosen(book: fastexcel.ExcelReader, source: str, tab: str | None, wanted: Wanted) -> str:
    names = book.sheet_names
    if tab is not None:
        found = [name for name in names if name.strip().casefold() == tab.strip().casefold()]
        if not found:
            raise CrywolfError(f"There is no sheet {source}.", f"The sheets are {listing(names)}.")
        return found[0]
    if not names:
        raise zipfile.BadZipFile
    if len(names) == 1:
        return names[0]
    fits = {}
    for name in names:
        sheet = _loaded(book, name, "string", HEADER_WITHIN)
        if sheet.visible == "visible" and (rows := sheet.to_polars().rows()):
            header = filled(rows[header_position(rows, wanted)])
            fits[name] = (wanted.present(header), wanted.recognised(header) > 0, len(header) > 1)
    best = [name for name, fit in fits.items() if fit == max(fits.values())] or names[:1]
    if len(best) > 1:
        raise CrywolfError(
            f"{source} has several sheets that could be the table: {listing(best)}.",
            f"Put the sheet's name after the file's, as in '{source}#{best[0]}'.",
        )
    return best[0]


def _loaded(
    book: fastexcel.ExcelReader, name: str, kind: fastexcel.DType, rows: int | None = None
) -> fastexcel.ExcelSheet:
    return book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Every cell as text. fastexcel rounds numbers that it makes text, so they are read twice."""
    texts = _loaded(book, name, "string").to_polars()
    numbers = _loaded(book, name, "float").to_polars()
    columns = []
    for at, (text, number) in enumerate(zip(texts, numbers, strict=True)):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        cells = number.cast(pl.String).zip_with(rounded, text).replace("", None)
        if (long := number.abs().is_between(1e15, np.inf, closed="left")).any():
            # Text such as a long id reads as a number too, but never as true or false.
            is_number = _loaded(book, name, "boolean").to_polars()[:, at].is_not_null()
            cells = _with_exponents(cells, number, (long & is_number).arg_true())
        columns.append(cells)
    return pl.DataFrame(columns)


def _with_exponents(cells: pl.Series, numbers: pl.Series, long: pl.Series) -> pl.Series:
    """Numbers that have lost digits, as `1.2e+18`: still numbers, but refused as ids.

    Excel keeps 15 digits of what is typed, and a file holds whole numbers exactly up to 2**53.
    """
    values = numbers.gather(long).to_numpy()
    if (np.abs(values) < 2**53).all() and (not len(values) or (values % 10).any()):
        return cells
    return cells.scatter(long, [np.format_float_scientific(value, trim="-") for value in values])


def _write(table: Frame, path: Path) -> None:
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    frame = flat(collected(table, path))
    texts = [column for column in frame if column.dtype == pl.String]
    too_long = any((column.str.len_chars() > _EXCEL_CHARACTERS).any() for column in texts)
    if too_long or frame.height > EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
        raise CrywolfError(
            f"Excel holds at most {EXCEL_ROWS:,} rows, {_EXCEL_COLUMNS:,} columns and "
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


FORMAT = Format(
    "Excel",
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    _recognises,
    _read,
    (".xlsx",),
    _write,
    is_text=False,
)
