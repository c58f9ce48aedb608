"""One sheet of a spreadsheet workbook as a `Sheet`."""

import io
import re
import zipfile
import zlib
from dataclasses import replace

import fastexcel
import polars as pl

from crywolf.data.formats.formulas import LITERAL_NAME
from crywolf.data.formats.grid import HEADER_WITHIN, filled, framed, header_position
from crywolf.data.limits import MOST_SHEET_CELLS, limit, limit_unpacked
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing

_FAR_CELL = re.compile(rb' r="([A-Z]{2,3})[0-9]+"[^>/]*>')
_ROW = re.compile(rb'row r="([0-9]+)"')
_DAMAGE = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,
    EOFError,
    OSError,
)


def read_workbook(data: bytes, source: str, tab: str | None, wanted: Wanted) -> Sheet:
    """Read the sheet named `tab`, or else the one sheet that has the wanted columns."""
    try:
        if data.startswith(b"PK"):
            _limit_size(data, source)
        book = fastexcel.read_excel(data)
        chosen = _chosen(book, source, tab, wanted)
        cells = _cells(book, chosen)
        literal = any(each.name == LITERAL_NAME for each in book.defined_names())
    except _DAMAGE as error:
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
    for text, number in zip(texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(number.cast(pl.String).zip_with(rounded, text).replace("", None))
    return pl.DataFrame(columns)
