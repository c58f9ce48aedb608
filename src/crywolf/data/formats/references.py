"""Records of references, as literature databases and reference managers export them.

Every format gives the same columns. Each of its other tags is kept in a column such as `RIS KW`,
with a line for each value.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any
from xml.etree import ElementTree

import polars as pl

from crywolf.data.formats.format import File, Format, Frame, collected, flat
from crywolf.data.references import INCLUDED, NOTE, TAGGED, numbered, with_abstracts_joined
from crywolf.data.roles import Wanted, plain_name
from crywolf.data.sheet import Sheet, all_differ, from_records
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account

Record = Mapping[str, Sequence[str]]
_COLUMNS = ("title", "abstract", *TAGGED[1:])
_TAGS = {
    "RIS": "TI,T1,CT,BT,TT AB,N2 AU,A1 PY,Y1,DA JF,JO,T2,JA DO,DI AN PM",
    "PubMed": "TI,BTI,TT AB,OAB FAU,AU,CN DP JT,TA - - PMID",
    "Web of Science": "TI AB AU,AF PY SO DI UT PM",
    "EndNote": "T X A D J,B R M -",
    "BibTeX": "title abstract author year,date journal,journaltitle,booktitle doi - pmid",
    "EndNote XML": "title abstract author year secondary-title,full-title electronic-resource-num "
    "accession-num -",
}
"""Each format's tags for the `_COLUMNS`. The first that a record has is used."""
_TAGS_OF = {
    kind: {name: tags.split(",") for name, tags in zip(_COLUMNS, each.split(), strict=True)}
    for kind, each in _TAGS.items()
}
_ELSEWHERE = {
    "doi": re.compile(r"(\S+) \[doi\]"),
    "pmid": re.compile(
        r"(?:\bPUBMED |\bMEDLINE:|\bPMID: ?|pubmed(?:\.ncbi\.nlm\.nih\.gov)?/)(\d+)"
    ),
}
_HOLD_IDS = ("AID", "LID", "C3", "AN", "UT", "UR", "U", "url")
_PMID_TAGS = {"Scopus": "C2", "Embase": "C5", "Ovid MEDLINE": "ID", "PubMed": "AN"}
"""RIS has no tag for a PMID, so each database that names itself in `DB` takes another."""
_CITED_BY = {
    "VL": "volume pubmedvi webofsciencevl endnotev bibtexvolume endnotexmlvolume",
    "IS": "issue pubmedip webofscienceis endnoten bibtexnumber endnotexmlnumber",
    "SP": "pages firstpage pagestart pubmedpg webofsciencebp endnotep bibtexpages endnotexmlpages",
}
"""The further RIS tags that a citation needs, and the plain names of other formats' columns."""
_QUOTED = re.compile(r'(?m)(?:^|(?<=\t))"((?:[^"\t\n]|"")*+)"(?=\t|$)')
_FROM_RIS = re.compile(r"RIS (?!ER|UK)[A-Z][A-Z0-9]")
_TEXTS = ("title", "abstract")


def _sheet(records: Sequence[Record], kind: str, source: str) -> Sheet:
    """A row for each reference, whose `text` is its title and its abstract.

    Its id is the file's name and its number there, such as `scopus-12`: a DOI may be missing or
    shared by a whole supplement, and the ids of two databases collide. PubMed's keep their PMIDs.
    """
    rows = [_row(record, kind) for record in records]
    if not any(row[name] for row in rows for name in _TEXTS):
        raise CrywolfError(
            f"No record of {source} has a title or an abstract. Its tags are "
            f"{listing(sorted({tag for record in records for tag in record}), most=20)}.",
            "Export the references again, with their titles and abstracts.",
        )
    frame, numbers = from_records(rows).cast(pl.String), range(1, len(rows) + 1)
    ids = numbered(PurePath(source).stem, len(rows))
    if kind == "PubMed" and not frame["pmid"].has_nulls() and all_differ(frame["pmid"]):
        ids = frame["pmid"]
    frame, account = (
        frame.insert_column(0, ids.alias("item")),
        Account(source, len(rows), len(rows)),
    )
    sheet = Sheet(frame=frame, account=account, rows=numbers, place="record {}".format, typed=False)
    return with_abstracts_joined(sheet)


def _row(record: Record, kind: str) -> dict[str, str | None]:
    rest = {tag: kept for tag, values in record.items() if (kept := list(filter(None, values)))}
    row: dict[str, str | None] = dict.fromkeys(_COLUMNS)
    holders = "\n".join([value for tag in _HOLD_IDS if tag in rest for value in rest[tag]])
    for database, tag in _PMID_TAGS.items() if kind == "RIS" and "DB" in rest else ():
        if rest["DB"][0].startswith(database):
            holders += "".join(f"\nPMID: {value}" for value in rest.get(tag, ()) if value.isdigit())
    for name, tags in _TAGS_OF[kind].items():
        for tag in tags:
            if tag in rest:
                row[name] = ("; " if name == "authors" else " ").join(rest.pop(tag))
                break
    for name, pattern in _ELSEWHERE.items():
        if not row[name] and (found := pattern.search(holders)):
            row[name] = found[1]
    return row | {f"{kind} {tag}": "\n".join(values) for tag, values in rest.items()}


@dataclass(frozen=True)
class _Tagged:
    """Lines that each match `line`, a tag and its value, or else carry on the one before.

    A record runs from the tag `first` to `ER`, or if it has no `end` to the next record.
    """

    kind: str
    line: str
    first: str
    end: bool

    def read(self, file: File, wanted: Wanted) -> Sheet:
        from rispy import RisParser  # type: ignore[import-untyped]

        text = re.sub(r"\r\n?", "\n", file.data.decode().replace("\ufeff", ""))
        lines = list(self._as_ris(text, file.name))
        tags = {tag for tag, _ in lines if tag}

        class Parser(RisParser):  # type: ignore[misc]
            START_TAG = self.first

            def parse_line(self, line: str) -> tuple[str | None, str]:
                tag, _, value = line.partition(" ")
                return tag or None, value

        # As a list, a repeated tag keeps all of its values, such as the paragraphs of an abstract.
        parser = Parser(
            mapping={tag: tag for tag in tags}, list_tags=tags, delimiter_tags_mapping={}
        )
        records = parser.parse_lines(f"{tag} {value}" for tag, value in lines)
        listed = [record | {self.first: [record[self.first]]} for record in records]
        return _sheet(listed, self.kind, file.name)

    def _as_ris(self, text: str, source: str) -> Iterator[tuple[str, str]]:
        """Whole records alone. The parser would drop one that lacks an end, or run two together."""
        pattern, last = re.compile(self.line), None
        if self.kind == "PubMed":
            text = re.sub(r" *\n {6}(?=\S)", " ", text)
        elif self.kind == "RIS" and not re.search(r"(?m)^TY  -", text):
            pattern = re.compile(r"\s*([A-Z][A-Z0-9])[ \t\xa0]+-(.*)")
        for number, line in enumerate(text.split("\n"), 1):
            tag, value = found.groups("") if (found := pattern.fullmatch(line)) else ("", line)
            if tag == self.first and last:
                if self.end:
                    raise _broken(source, number, "ends here has no ER line")
                yield "ER", ""
            elif not last and tag != self.first:
                if tag not in ("", "FN", "VR", "EF"):  # Those head and end Web of Science's files.
                    raise _broken(source, number, f"is here has no {self.first} line")
                continue
            if tag or (value.strip() and last != self.first):
                yield tag, value.strip()
            last = None if tag == "ER" else tag or last
        if last and self.end:
            raise _broken(source, number, "ends here has no ER line")
        yield "ER", ""


def _broken(source: str, line: int, what: str) -> CrywolfError:
    return CrywolfError(
        f"{source}, line {line}: the record that {what}.",
        "If the file was cut short or edited, export it again.",
    )


def _read_tabs(file: File, wanted: Wanted) -> Sheet:
    """Web of Science's table has its tags as headings, and quotes nothing until Excel saves it."""
    text = re.sub(r"\r\n?", "\n", file.data.decode().replace("\ufeff", ""))
    text = _QUOTED.sub(lambda cell: cell[1].replace('""', '"'), text)
    lines = [line.rstrip().split("\t") for line in text.split("\n")]
    top = next(at for at, cells in enumerate(lines) if cells[0] == "PT")
    tags, records = lines[top], []
    for number, cells in enumerate(lines[top:], top + 1):
        if len(cells) > len(tags):
            raise _broken(file.name, number, "is here has more cells than there are headings")
        if any(cells) and cells != tags:
            records.append({tag: [cell.strip()] for tag, cell in zip(tags, cells, strict=False)})
    return _sheet(records, "Web of Science", file.name)


def _read_bibtex(file: File, wanted: Wanted) -> Sheet:
    try:
        from bibtexparser import model
        from bibtexparser.entrypoint import parse_string
    except ImportError:
        raise CrywolfError(
            f"{file.name} is BibTeX, which needs the package bibtexparser.",
            "Install crywolf[bibtex], or export the references as RIS.",
        ) from None

    records = []
    for block in parse_string(file.data.decode()).blocks:
        # Scopus gives two papers by one author in one year the same key.
        entry: Any = getattr(block, "ignore_error_block", None) or block
        if isinstance(entry, model.Entry):
            record = {"type": [entry.entry_type], "key": [entry.key]}
            for field in entry.fields:
                record.setdefault(field.key.lower(), []).append(_from_latex(field.key, field.value))
            records.append(record)
        elif isinstance(entry, model.ParsingFailedBlock):
            raise _broken(file.name, (entry.start_line or 0) + 1, "starts here is not whole BibTeX")
    return _sheet(records, "BibTeX", file.name)


def _from_latex(name: str, value: object) -> str:
    from pylatexenc.latex2text import LatexNodes2Text

    text = " ".join(str(value).split())
    if "\\" not in text or name.lower() in ("doi", "url", "file"):
        return re.sub(r"[{}]|\\(?=[_%&#])", "", text)
    # Databases leave these bare, and LaTeX would drop all that follows a % as a comment.
    bare = r"(?<!\\)([%&#$])" if text.count("$") % 2 else r"(?<!\\)([%&#])"
    return str(LatexNodes2Text().latex_to_text(re.sub(bare, r"\\\1", text))).strip()


def _read_xml(file: File, wanted: Wanted) -> Sheet:
    try:
        root = ElementTree.fromstring(file.data)
    except ElementTree.ParseError as error:
        raise _broken(file.name, error.position[0], "is here is not whole XML") from None
    records = []
    for element in root.iter("record"):
        record: dict[str, list[str]] = {}
        editors = {*element.iterfind("contributors/*/*")} - {*element.iterfind("*/authors/*")}
        for part in element.iter():
            if part.tag != "style" and all(child.tag == "style" for child in part):
                tag = "contributor" if part in editors else part.tag
                record.setdefault(tag, []).append(" ".join("".join(part.itertext()).split()))
        records.append(record)
    return _sheet(records, "EndNote XML", file.name)


def _write_ris(frame: Frame, path: Path) -> None:
    """The `PARTS` of a table, its decisions as notes, and the tags that came from RIS."""
    from rispy import RisWriter

    class Unnumbered(RisWriter):  # type: ignore[misc]
        def set_header(self, count: int) -> str:
            return ""

    table = flat(collected(frame, path)).cast(pl.String)
    if table.height and "title" not in table.columns:
        raise CrywolfError(
            "Only references can be saved as RIS.",
            "Save this table as .xlsx or .csv, or run: crywolf export --references FILE.ris",
        )
    records = [_ris_record(row) for row in table.iter_rows(named=True)]
    tags = {"TY", *(tag for record in records for tag in record)}
    mapping = {tag: "type_of_reference" if tag == "TY" else tag.lower() for tag in tags}
    entries = [
        {mapping[tag]: values[0] if tag == "TY" else values for tag, values in record.items()}
        for record in records
    ]
    writer = Unnumbered(mapping=mapping, list_tags=tags, delimiter_tags_mapping={})
    text = writer.formats(entries)
    path.write_text(text, encoding="utf-8", newline="\r\n")


def _ris_record(row: Mapping[str, str | None]) -> dict[str, list[str]]:
    cells = {name: cell for name, cell in row.items() if cell}
    record = {}
    for name, tags in _TAGS_OF["RIS"].items():
        if text := " ".join(cells.get(name, "").split()):
            record[tags[0]] = _authors(text) if name == "authors" else [text]
    for name, cell in cells.items():
        if _FROM_RIS.fullmatch(name):
            record.setdefault(name[-2:], []).extend(cell.splitlines())
    plain = {plain_name(name): cell for name, cell in cells.items() if not cell.isspace()}
    for tag, names in _CITED_BY.items():
        if value := next(filter(None, map(plain.get, names.split())), None):
            record.setdefault(tag, [" ".join(value.split())])
    if INCLUDED in cells:
        word = "included" if cells[INCLUDED] == "yes" else "excluded"
        record.setdefault("N1", []).append(NOTE.format(word))
    return record


def _authors(text: str) -> list[str]:
    """Commas part the names only in PubMed's and Embase's style: `Doe J, Roe RM.`"""
    initials = r"(?<=[A-Z]), (?=\S+ )|(?<=[A-Z]\.), (?=\S+ )"
    return re.split("; " if "; " in text else " and " if " and " in text else initials, text)


def _opens_with(opening: bytes, data: bytes) -> bool:
    """Whether a record opens the text, after any heading that a database puts above it."""
    heading = rb'(?:(?:[^"\r\n]|(?<==)"[\w-]*"|(?<=[ (])"[^"\r\n]*")*+[\r\n]){0,60}'
    return re.compile(heading + opening).match(data, endpos=10_000) is not None


def _format(kind: str, suffixes: tuple[str, ...], opening: bytes, read: Any) -> Format:
    return Format(kind, suffixes, partial(_opens_with, opening), read)


# A tag has two spaces after it, but a title or an abstract is not to be lost for want of one.
_RIS_LINE = r"((?:AB|N2|TI|T1|ER)(?=\s[-\u2013])|[A-Z][A-Z0-9](?=\s\s))\s\s?[-\u2013](.*)"
_RIS = _Tagged("RIS", _RIS_LINE, "TY", end=True)
_PUBMED = _Tagged("PubMed", r"(?=.{4}-)([A-Z][A-Z0-9]+) *-(.*)", "PMID", end=False)
_WOS = _Tagged("Web of Science", r"([A-Z][A-Z0-9])(?: (.*))?", "PT", end=True)
_ENDNOTE = _Tagged("EndNote", r"%(\S)(?: (.*))?", "0", end=False)
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>)?\s*<xml>\s*<records>")
FORMATS = (
    _format("RIS", (".ris",), rb" *TY(?:[ \t]|\xc2\xa0)+-", _RIS.read)._replace(
        writes=(".ris",), write=_write_ris
    ),
    _format("PubMed", (".nbib",), rb"PMID- *\d", _PUBMED.read),
    _format("Web of Science", (".ciw",), rb"PT [A-Z] *[\r\n]+[A-Z][A-Z0-9] ", _WOS.read),
    _format("Web of Science table", (), rb"PT\t(?:[A-Z][A-Z0-9]\t)+TI\t", _read_tabs),
    _format("EndNote", (".enw",), rb"%0 \w[\w ]*[\r\n]+%\S ", _ENDNOTE.read),
    _format("BibTeX", (".bib",), rb" *@[A-Za-z]+ *\{(?:[^,{}\r\n]*,)?\s*[\w-]+\s*=", _read_bibtex),
    Format("EndNote XML", (), lambda data: bool(_XML.match(data)), _read_xml, is_text=False),
)
