"""CSV and TSV. Polars reads regular files, and Python's reader the others."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crywolf.data.classes import PLACEHOLDERS
from crywolf.data.formats.evals import promptfoo
from crywolf.data.formats.format import PLACEHOLDER, File, Format, Frame, defused, flat, restored
from crywolf.data.formats.grid import HEADER_WITHIN, filled, framed, header_position
from crywolf.data.limits import limit_table
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError
from crywolf.results.arrays import Ints

_SEPARATORS = ",\t;|"
_DECLARED = re.compile(rb'"?sep=([^\n][\x80-\xbf]*)"?[,;\t]*(\r\n?|\n)', re.I)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_SAMPLE, _BLOCK, _BATCH = 1_000_000, 1 << 18, 50_000
_NOT_ASCII = r"[^\x00-\x7f]"
_INITIALS = b"'" + bytes(text.encode()[0] for word in PLACEHOLDERS for text in (word, word.upper()))
_LONGEST_PLACEHOLDER = max(map(len, PLACEHOLDERS)) + 2  # With an apostrophe and a quote.
_BEST_FIT = (2.5, 1.0)


def _own_reader() -> Any:
    """An instance of the module behind `csv`, so that long cells change no one else's limit."""
    spec = find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(2**31 - 1)
    return module


_csv = _own_reader()


def _read(file: File, wanted: Wanted) -> Sheet:
    """Find the separator and the header, and read every cell as text."""
    data, source, separators, hidden = file.data, file.name, _SEPARATORS, 0
    if declared := _DECLARED.match(data):  # Spreadsheets obey this line and do not show it.
        data, separators, hidden = data[declared.end() :], declared[1].decode(), 1
    separator, top, lines = _layout(data[:_SAMPLE], separators, wanted)
    start = sum(len(line[0]) for line in islice(_LINE.finditer(data), lines))
    width, survey = len(top[-1]), _survey(data, start, separator)
    limit_table(survey.lines, width, source)
    place = partial(_place, data, separator, hidden)
    body = _by_polars(data, start, separator, width) if width and survey.is_regular else None
    if body is None:
        body = _row_by_row(data, separator, len(top), source, place)
    may_be_defused = b"'" in data or b"=" in data
    if may_be_defused:
        top[-1] = restored(pl.Series(top[-1], dtype=pl.String)).to_list()
    sheet = framed(top, body, source, place, wanted)
    if may_be_defused:
        sheet = replace(sheet, frame=pl.DataFrame({c.name: restored(c) for c in sheet.frame}))
    typed = _quotes_placeholders(data, survey.short_quotes, separator)
    return promptfoo.from_csv(replace(sheet, typed=typed))


def _lines(data: bytes) -> Iterator[str]:
    """Only a sample, which may end within a character, has bytes to ignore."""
    return (line[0].decode(errors="ignore") for line in _LINE.finditer(data))


def _records(data: bytes, separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of the line that it ends on."""
    reader = _csv.reader(_lines(data), delimiter=separator, skipinitialspace=True)
    return ((cells, reader.line_num) for cells in reader)


def _layout(sample: bytes, separators: str, wanted: Wanted) -> tuple[str, list[list[str]], int]:
    """The `_opening` of the separator that fits best."""
    found, tried_absent = [], False
    for separator in separators:
        absent = separator.encode() not in sample
        if not (absent and tried_absent):  # All that are absent give the same single column.
            found.append(_opening(sample, separator, wanted))
        if found[-1][0] == _BEST_FIT:
            break
        tried_absent |= absent
    return max(found, key=lambda opening: opening[0])[1:]


def _opening(
    sample: bytes, separator: str, wanted: Wanted
) -> tuple[tuple[float, float], str, list[list[str]], int]:
    """How well a separator fits; then the rows down to the header, and the lines they take."""
    records = list(islice(_records(sample, separator), HEADER_WITHIN)) or [([""], 0)]
    rows = [cells for cells, _ in records]
    at = header_position(rows, wanted)
    names = filled(rows[at])
    below = [row for row in rows[at:] if row] or [[]]
    width = len(rows[at])  # Some tools end every row but the header with a separator.
    regular = sum(len(row) >= width and not filled(row[width:]) for row in below) / len(rows)
    fit = (min(2, wanted.recognised(names)) + (len(names) > 1) / 2, regular)
    return fit, separator, rows[: at + 1], records[at][1]


class _Survey(NamedTuple):
    """`is_regular` says that quotes go around whole cells, and that no row ends in a bare return.

    `short_quotes` has the places of the quotes that may open a text such as NA.
    """

    lines: int
    is_regular: bool
    short_quotes: Ints


def _survey(data: bytes, start: int, separator: str) -> _Survey:
    """One pass over the rows from `start` on, in blocks that fit the processor's cache.

    Polars counts quotes to find the ends of rows, so a stray one would join rows without a word.
    Quotes open and close in turn, and a doubled one closes and opens.
    """
    codes, edges = np.frombuffer(data, np.uint8), f'{separator}"\n'.encode()
    lines, inside, is_regular, short = 0, 0, separator.isascii(), [np.zeros(0, np.intp)]
    for at in range(start, len(data), _BLOCK):
        end = min(at + _BLOCK, len(data))
        block, before, after = codes[at:end], codes[at - 1 : end - 1], codes[at + 1 : end + 1]
        after = after if end < len(data) else np.append(after, np.uint8(ord("\n")))
        lines += int(np.count_nonzero(block == ord("\n")))
        quotes = np.flatnonzero(block == ord('"')) if data.find(b'"', at, end) >= 0 else short[0]
        if data.find(b"\r", at, end) >= 0:
            bare = np.flatnonzero((block == ord("\r")) & (after != ord("\n")))
            is_regular &= bool(((np.searchsorted(quotes, bare) + inside) % 2).all())
        if len(quotes):
            openings, following = quotes[inside::2], after.take(quotes)
            strays = before.take(openings).tobytes().translate(None, edges)
            strays += following[1 - inside :: 2].tobytes().translate(None, edges + b"\r")
            is_regular &= not strays
            initials = following[inside::2]
            if len(initials.tobytes().translate(None, _INITIALS)) < len(initials):
                is_short = np.diff(quotes, append=quotes[-1])[inside::2] <= _LONGEST_PLACEHOLDER
                short.append(at + openings[is_short & np.isin(initials, list(_INITIALS))])
            inside = (inside + len(quotes)) % 2
    return _Survey(lines, is_regular and not inside, np.concatenate(short))


def _by_polars(data: bytes, start: int, separator: str, width: int) -> pl.DataFrame | None:
    """The cells of regular CSV from `start` on; None where a row is too long."""
    names = [f"c{place}" for place in range(width)]
    # Polars needs one header that it cannot misread, or it skips empty rows at the top.
    mark = re.escape(separator)
    name = f'(?:"[^"\r\n]*"|[^"\r\n{mark}]*)'
    if not re.fullmatch(f"{name}(?:{mark}{name})*\r?\n", data[:start].decode()):
        data = b"".join([separator.join(names).encode(), b"\n", memoryview(data)[start:]])
    try:
        return pl.read_csv(
            data, separator=separator, infer_schema=False, new_columns=names, null_values=[""]
        )
    except pl.exceptions.PolarsError:
        return None


def _quotes_placeholders(data: bytes, openings: Ints, separator: str) -> bool:
    """Whether CSV puts quotes around a text such as NA to keep it, and not around every text."""
    if not len(openings):
        return False
    edge, quoted = rf"(?:{re.escape(separator)}|[\r\n]|\Z)", f'"{PLACEHOLDER}"'
    others = re.sub(quoted, "", "\n" + data[:100_000].decode(errors="ignore"))
    if re.search(f'{edge}"[\\w .]*"{edge}', others):
        return False
    marked = re.compile(rf"(?:(?<={re.escape(separator)})|(?<=[\r\n])){quoted}{edge}".encode())
    return any(marked.match(data, at) for at in openings)


def _row_by_row(
    data: bytes, separator: str, skip: int, source: str, place: partial[str]
) -> pl.DataFrame:
    """The cells of irregular CSV, or an error that names the row at fault."""
    lines = list(_lines(data))
    rows: list[list[str | None]] = []
    width = start = 0
    for number, (cells, end) in enumerate(_records(data, separator), start=1):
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
    reader = _csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        list(reader)
    except _csv.Error as error:
        return len(lines) == 1 and "end of data" not in str(error)
    return True


def _place(data: bytes, separator: str, hidden: int, row: int) -> str:
    """A spreadsheet's row number, with a text editor's line number where that differs."""
    above = islice(_records(data, separator), row - 1)
    line = max((end for _, end in above), default=0) + 1 + hidden
    return f"row {row}" if line == row else f"row {row} (line {line})"


def write_delimited(table: Frame, path: Path) -> None:
    batches: Iterator[pl.DataFrame] = (
        table.iter_slices(_BATCH)
        if isinstance(table, pl.DataFrame)
        else table.collect_batches(chunk_size=_BATCH)
    )
    empty, is_marked = pl.DataFrame(schema=table.collect_schema()), False
    names = _cells(pl.Series(empty.columns, dtype=pl.String))
    path.write_bytes(b"")
    for at, frame in enumerate(map(flat, chain([empty], batches))):
        cells = [_cells(column) if column.dtype == pl.String else column for column in frame]
        texts = [names, *(column for column in cells if column.dtype == pl.String)]
        # Without the mark Excel garbles accents; plain ASCII is left as all expect it.
        if not is_marked and (is_marked := any(t.str.contains(_NOT_ASCII).any() for t in texts)):
            _put_mark_first(path)
        with path.open("ab") as file:
            pl.DataFrame(dict(zip(names, cells, strict=True))).write_csv(
                file,
                separator="," if path.suffix.lower() == ".csv" else "\t",
                quote_style="never",
                include_header=not at,
            )


def _put_mark_first(path: Path) -> None:
    with TemporaryFile(dir=path.parent) as marked, path.open("r+b") as file:
        marked.write(BOM_UTF8)
        copyfileobj(file, marked)
        marked.seek(0)
        file.seek(0)
        copyfileobj(marked, file)


def _cells(texts: pl.Series) -> pl.Series:
    """Quotes go around any separator, which could bare a formula, and around a text such as NA."""
    texts = defused(texts)
    needs_quotes = texts.str.contains(f'[;,\t"\r\n]|^(?:{PLACEHOLDER}|)$').fill_null(False)
    if not needs_quotes.any():
        return texts
    quoted = '"' + texts.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(needs_quotes, texts).rename(texts.name)


_SUFFIXES = (".csv", ".tsv")
FORMAT = Format("CSV", _SUFFIXES, lambda data: True, _read, _SUFFIXES, write_delimited)
