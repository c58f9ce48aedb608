"""CSV and TSV text as a `Sheet`."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import polars as pl

from crywolf.data.formats.formulas import quotes_placeholders, restored
from crywolf.data.formats.grid import HEADER_WITHIN, filled, framed, header_position
from crywolf.data.limits import limit_table
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError

_SEPARATORS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', re.I)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SAMPLE, _BLOCK = 1_000_000, 16_000_000

csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))


def read_delimited(text: str, source: str, wanted: Wanted) -> Sheet:
    """Find the separator and the header, and read every cell as text."""
    separators, hidden = _SEPARATORS, 0
    if declared := _DECLARED.match(text):  # Spreadsheets obey this line and do not show it.
        text, separators, hidden = text[declared.end() :], declared[1], 1
    sample = text[:_SAMPLE]
    # All that are absent give the same single column, so the first of them is enough.
    absent = [separator for separator in separators if separator not in sample]
    separator, top, lines = max(
        (_opening(sample, each, wanted) for each in separators if each not in absent[1:]),
        key=lambda found: found[0],
    )[1:]
    limit_table(text.count("\n") - lines, len(top[-1]), source)
    start = sum(len(line) for line in islice(_lines(text), lines))
    place = partial(_place, text, separator, hidden)
    body = _in_blocks(text, start, separator, len(top[-1]))
    if body is None:
        body = _row_by_row(text, separator, len(top), source, place)
    top[-1] = restored(pl.Series(top[-1], dtype=pl.String)).to_list()
    sheet = framed(top, body, source, place, wanted)
    frame = pl.DataFrame({column.name: restored(column) for column in sheet.frame})
    return replace(sheet, frame=frame, typed=quotes_placeholders(text, separator))


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _records(text: str, separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of the line that it ends on."""
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def _opening(
    sample: str, separator: str, wanted: Wanted
) -> tuple[tuple[float, float], str, list[list[str]], int]:
    """How well a separator fits; then the rows down to the header, and the lines they take."""
    records = list(islice(_records(sample, separator), HEADER_WITHIN)) or [([""], 0)]
    rows = [cells for cells, _ in records]
    at = header_position(rows, wanted)
    names = filled(rows[at])
    below = [row for row in rows[at:] if row] or [[]]
    regular = sum(len(row) == len(rows[at]) for row in below) / len(rows)
    fit = (min(2, wanted.recognised(names)) + (len(names) > 1) / 2, regular)
    return fit, separator, rows[: at + 1], records[at][1]


def _in_blocks(text: str, start: int, separator: str, width: int) -> pl.DataFrame | None:
    """`_by_polars` makes several copies of its text, so it gets a few whole rows at a time."""
    parts: list[pl.DataFrame] = []
    while not parts or start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        quotes = text.count('"', start, end)
        while quotes % 2 and end < len(text):  # This line break is inside a cell.
            before, end = end, text.find("\n", end) + 1 or len(text)
            quotes += text.count('"', before, end)
        if (part := _by_polars(text[start:end], separator, width)) is None:
            return None
        parts.append(part)
        start = end
    return pl.concat(parts)


def _by_polars(body: str, separator: str, width: int) -> pl.DataFrame | None:
    """The cells of regular CSV; None for stray quotes, bare carriage returns or long rows.

    Polars counts quotes to find the ends of rows, so a stray one would join rows without a word.
    """
    if not separator.isascii() or not width:
        return None
    if '"' in body or "\r" in body:
        mark = f"\\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\r\\n]*)'
        if not pl.Series([body]).str.contains(f"^{cell}(?:(?:{mark}|\\r?\\n){cell})*$").item():
            return None
    names = [f"c{place}" for place in range(width)]
    try:  # A header of our own stops polars from skipping empty rows at the top.
        data = f"{separator.join(names)}\n{body}".encode()
        frame = pl.read_csv(data, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return frame.select(pl.all().replace("", None)) if '""' in body else frame


def _row_by_row(
    text: str, separator: str, skip: int, source: str, place: partial[str]
) -> pl.DataFrame:
    """The cells of irregular CSV, or an error that names the row at fault."""
    lines = list(_lines(text))
    rows: list[list[str | None]] = []
    width = start = 0
    for number, (cells, end) in enumerate(_records(text, separator), start=1):
        if (end > start + 1 or end == len(lines)) and not _closed(lines[start:end], separator):
            raise CrywolfError(
                f"{source}, {place(number)} opens a quotation mark that it does not close.",
                'Put the cell in quotes and double each quote inside it ("a ""b"""). If the file '
                "was cut short, save it again.",
            )
        start = end
        if number == skip:
            width = len(cells)
        elif number > skip:
            if filled(cells[width:]):
                raise CrywolfError(
                    f"{source}, {place(number)} has {len(cells):,} cells, and the header has "
                    f"{width:,}.",
                    f"Put quotes around any cell with {separator!r} in it, and name every column.",
                )
            rows.append([cell or None for cell in cells[:width]] + [None] * (width - len(cells)))
    return pl.DataFrame(rows, schema={f"c{at}": pl.String for at in range(width)}, orient="row")


def _closed(lines: list[str], separator: str) -> bool:
    """Whether a row's quotes end where a cell does, so that it has swallowed no other row."""
    text = re.sub(f'" +(?=[{re.escape(separator)}\r\n]|$)', '"', "".join(lines))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        list(reader)
    except csv.Error as error:
        return len(lines) == 1 and "end of data" not in str(error)
    return True


def _place(text: str, separator: str, hidden: int, row: int) -> str:
    """A spreadsheet's row number, with a text editor's line number where that differs."""
    above = islice(_records(text, separator), row - 1)
    line = max((end for _, end in above), default=0) + 1 + hidden
    return f"row {row}" if line == row else f"row {row} (line {line})"
