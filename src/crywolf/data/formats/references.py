"""A RIS file of references, as literature databases and reference managers export it."""

import re
from dataclasses import replace
from pathlib import PurePath

import polars as pl

from crywolf.data.formats.format import File, Format
from crywolf.data.roles import Wanted, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError
from crywolf.results import Account

_OPENING = re.compile(rb'((?:[^"\r\n]|(?<==)"[\w-]*")*[\r\n]){0,20}TY  - ')
_TAGS = {
    "title": ("TI", "T1"),
    "abstract": ("AB", "N2"),
    "authors": ("AU", "A1"),
    "year": ("PY", "Y1"),
    "journal": ("JF", "JO", "T2", "JA"),
    "doi": ("DO",),
    "accession": ("AN",),
}
"""Each column's tags. The first that a record has is used."""


def _recognises(data: bytes) -> bool:
    """Whether a record opens the text, after any heading that a database puts above it."""
    return _OPENING.match(data, endpos=5_000) is not None


def _read(file: File, wanted: Wanted) -> Sheet:
    """A row for each reference, whose `text` is its title and its abstract.

    Its id is the file's name and its number there, such as `scopus-12`: a DOI may be missing or
    shared by a whole supplement, and the ids of two databases collide.
    """
    source = file.name
    records = _records(re.split(r"\r\n?|\n", file.data.decode()), source)
    cells = {name: [_cell(record, name) for record in records] for name in _TAGS}
    numbers, stem = range(1, len(records) + 1), PurePath(source).stem
    frame = pl.DataFrame(cells, dict.fromkeys(_TAGS, pl.String)).select(
        pl.Series("item", [f"{stem}-{number}" for number in numbers]), pl.all()
    )
    account = Account(source, len(records), len(records))
    sheet = Sheet(frame=frame, account=account, rows=numbers, place="record {}".format, typed=False)
    return with_abstracts_joined(sheet)


def _records(lines: list[str], source: str) -> list[dict[str, list[str]]]:
    from rispy import RisParser  # type: ignore[import-untyped]

    _require_whole(lines, source)
    tags = [tag for each in _TAGS.values() for tag in each]
    # As a list, a repeated tag keeps all of its values, such as the paragraphs of an abstract.
    mapping = {tag: tag for tag in ("TY", *tags)}
    parser = RisParser(mapping=mapping, list_tags=tags, skip_unknown_tags=True)
    records: list[dict[str, list[str]]] = parser.parse("\n".join(lines))
    return records


def _require_whole(lines: list[str], source: str) -> None:
    """The parser would drop a record that lacks either end, or run two together."""
    marks = [(n, line[:2]) for n, line in enumerate(lines, 1) if line[:5] in ("TY  -", "ER  -")]
    for place, (number, tag) in enumerate([*marks, (len(lines), "TY")]):
        if tag != ("TY", "ER")[place % 2]:
            raise CrywolfError(
                f"{source}, line {number}: the record that ends here has no "
                f"{'ER' if tag == 'TY' else 'TY'} line.",
                "Each must run from TY to ER. If the file was cut short, export it again.",
            )


def _cell(record: dict[str, list[str]], name: str) -> str | None:
    separator = "; " if name == "authors" else " "
    values = (separator.join(filter(None, record.get(tag, ()))) for tag in _TAGS[name])
    return next(filter(None, values), None)


_TITLES = ("title", "articletitle", "documenttitle")


def with_abstracts_joined(sheet: Sheet) -> Sheet:
    """A title and an abstract as one `text`, where the table has no other and none is named."""
    names = {plain_name(name): name for name in sheet.frame.columns if sheet.is_spare(name)}
    title, abstract = next(filter(None, map(names.get, _TITLES)), None), names.get("abstract")
    if not (title and abstract) or "text" in sheet.columns or sheet.find("text") is not None:
        return sheet
    both = pl.col(title, abstract).cast(pl.String)
    text = pl.concat_str(both, separator="\n\n", ignore_nulls=True).alias("text")
    return replace(sheet, frame=sheet.frame.with_columns(text).drop(title, abstract))


FORMAT = Format("RIS", (".ris",), _recognises, _read)
