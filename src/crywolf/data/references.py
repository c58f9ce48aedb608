"""What a table of references says, whichever database wrote it: papers, duplicates, decisions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple, Self

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.roles import plain_name
from crywolf.data.sheet import Sheet, all_differ

_HEADINGS = {
    "title": "title articletitle documenttitle primarytitle itemtitle ti",
    "abstract": "abstract abstractnote abstracttext notesabstract ab",
    "authors": "authors author authornames au",
    "year": "year publicationyear publishedyear pubyear py publicationdate",
    "journal": "journal journaltitle journalbook sourcetitle publicationtitle pubtitle source so",
    "doi": "doi itemdoi digitalobjectidentifier di",
    "pmid": "pmid pubmedid medlinepmid pm",
}
"""The plain names that databases and reference managers give each part, the best first."""
PARTS = tuple(_HEADINGS)
TAGGED = ("item", "authors", "year", "journal", "doi", "accession", "pmid")
"""The columns that a file of tagged records, such as RIS, always gives."""
UNIT = "reference"
"""The unit of the account of a sheet that was found to hold references."""
DUPLICATED = "duplicated, by "
"""Why its duplicates are left out, before the kind of key that found them."""
_PATTERNS = {"year": r"\b([12]\d{3})\b", "doi": r"(10\.\d{4,9}/\S*[^\s.,;])", "pmid": r"([1-9]\d*)"}
_GROUPED, _ROUNDED = r"^\s*\d{1,3}([,.'\s]\d{3})+([,.]00?)?\s*$", r"\d[eE]\+\d"
"""What a spreadsheet's formats make of a whole number."""
_GAP = "\n\n"


def _headed(names: list[str], part: str) -> list[str]:
    return [
        name for usual in _HEADINGS[part].split() for name in names if plain_name(name) == usual
    ]


def _first_filled(frame: pl.DataFrame, names: list[str]) -> pl.Series:
    """Several exports in one table may each have their own heading for a part."""
    cells = [frame[name].cast(pl.String).replace("", None) for name in names]
    return pl.select(pl.coalesce(*cells, pl.repeat(None, frame.height, dtype=pl.String)))[:, 0]


def with_abstracts_joined(sheet: Sheet) -> Sheet:
    """A title and an abstract as one `text`, where the table has no other and none is named.

    An export with no abstracts, such as PubMed's spreadsheet, is known by its DOIs or PMIDs.
    """
    frame = sheet.frame
    if {"text", *TAGGED} <= set(frame.columns):
        return replace(sheet, account=replace(sheet.account, unit=UNIT))
    plain = [c.name for c in frame if not c.dtype.is_nested() and c.dtype != pl.Object]
    spare = [name for name in plain if sheet.is_spare(name)]
    titles, abstracts, pmids = (*(_headed(spare, p) for p in PARTS[:2]), _headed(plain, "pmid"))
    is_export = titles and (abstracts or pmids or _headed(plain, "doi"))
    if not is_export or "text" in sheet.columns or sheet.find("text") is not None:
        return sheet
    title, abstract = _first_filled(frame, titles), _first_filled(frame, abstracts)
    text = pl.concat_str(title, abstract, separator=_GAP, ignore_nulls=True).alias("text")
    account = replace(sheet.account, unit=UNIT)
    account = account.remarking(title.null_count(), "with no title")
    account = account.remarking(abstract.null_count(), "with no abstract")
    merged = [name for each in (titles, abstracts) for name in each[:1]]
    sheet = replace(sheet, frame=frame.with_columns(text).drop(merged), account=account)
    ids = None if "item" in sheet.columns else sheet.find("item")
    if ids is not None and ids.name in pmids and (ids.has_nulls() or not all_differ(ids)):
        return replace(sheet, columns={**sheet.columns, "item": None})
    return sheet


def citations(frame: pl.DataFrame) -> pl.DataFrame:
    """The `PARTS` of each row of a table whose title and abstract were joined as its `text`."""
    halves = frame["text"].str.splitn(_GAP, 2).struct.rename_fields(PARTS[:2]).struct.unnest()
    plain = pl.DataFrame(c for c in frame if not c.dtype.is_nested() and c.dtype != pl.Object)
    parts = {"abstract": halves["abstract"].replace("[No abstract available]", None)}  # Scopus
    for part in PARTS[2:]:
        cells = _first_filled(plain, _headed(plain.columns, part))
        cells = _as_digits(cells) if part in ("year", "pmid") else cells
        parts[part] = cells.str.extract(_PATTERNS[part]) if part in _PATTERNS else cells
    return halves.with_columns(**parts)


def _as_digits(cells: pl.Series) -> pl.Series:
    """`30,922,926` is one PMID, and `3.09E+07` is none."""
    cells = cells.str.normalize("NFKC")
    joined = cells.str.replace_all(r"[,.]00?\s*$|\D", "")
    cells = joined.zip_with(cells.str.contains(_GROUPED).fill_null(False), cells)
    return cells.set(cells.str.contains(_ROUNDED).fill_null(False), None)


def other_columns(frame: pl.DataFrame) -> list[str]:
    """Those that `citations` does not repeat."""
    own = {"text", *(name for part in PARTS for name in _headed(frame.columns, part)[:1])}
    return [name for name in frame.columns if name not in own and name not in PARTS]


class _Folding(dict[int, str]):
    """For `str.translate`, which is several times faster than a pattern. It fills with use."""

    def __missing__(self, code: int) -> str:
        folded = "" if 0x300 <= code <= 0x36F else chr(code).casefold()  # Those are accents.
        return self.setdefault(code, "".join(c if c.isalnum() else " " for c in folded))


_FOLDING, _MARKUP = _Folding(), re.compile(r"</?\w+>")


def _folded(text: str | None) -> str:
    """Without case, accents, punctuation or markup, in which databases differ."""
    return _MARKUP.sub("", unicodedata.normalize("NFKD", text or "")).translate(_FOLDING)


_TELLING_WORDS, _TELLING_LETTERS = 5, 200
"""A shorter title, such as "Editorial", may belong to many papers. So much of an abstract belongs
to one. Judgements."""


@dataclass(eq=False)
class Paper:
    """A row of `citations`."""

    item: str
    title: str | None
    abstract: str | None
    authors: str | None
    year: str | None
    journal: str | None
    doi: str | None
    pmid: str | None

    def __post_init__(self) -> None:
        self._title = _folded(self.title)
        self._letters = self._title.replace(" ", "")

    def keys(self) -> list[tuple[str, str]]:
        keys = ("DOI", self.doi), ("PMID", self.pmid), ("title", self._letters)
        return [(kind, key.casefold()) for kind, key in keys if key]

    def is_same(self, other: "Paper", shared: str) -> bool:
        """Whether two records with a `shared` kind of key are of one paper. In doubt they are not:
        a duplicate costs a minute, and a wrong merge loses a study.

        A whole supplement of conference abstracts may have one DOI or PMID, and a conference
        abstract may have the title of the later paper.
        """
        if shared != "title":
            return self._has_title_of(other) or self._has_abstract_of(other)
        pairs = (self.doi, other.doi), (self.pmid, other.pmid), (self.year, other.year)
        if any(a and b and a.casefold() != b.casefold() for a, b in pairs):
            return False
        if len(self._title.split()) >= _TELLING_WORDS:
            return self._may_share_authors(other)
        own, others = ((p.abstract, p.authors, p.journal) for p in (self, other))
        return own == others or (self._has_abstract_of(other) and self._may_share_authors(other))

    def completed_by(self, copy: "Paper") -> str:
        """Take a copy's abstract, and give the text that results."""
        self.abstract = copy.abstract
        return f"{self.title or copy.title}{_GAP}{copy.abstract}"

    def _has_title_of(self, other: "Paper") -> bool:
        """One database may leave out a subtitle, or add a translation."""
        short, long = sorted((self._title.split(), other._title.split()), key=len)
        if not short or self._letters == other._letters:
            return True
        is_cut = len(short) >= _TELLING_WORDS and short == long[: len(short)]
        return is_cut and self._may_share_authors(other) and not (self.abstract and other.abstract)

    def _has_abstract_of(self, other: "Paper") -> bool:
        short, long = sorted((_folded(p.abstract).replace(" ", "") for p in (self, other)), key=len)
        return len(short) >= _TELLING_LETTERS and long.startswith(short)

    def _may_share_authors(self, other: "Paper") -> bool:
        own, others = (
            {w for w in _folded(p.authors).split() if len(w) > 1} - {"and"} for p in (self, other)
        )
        return not (own and others and own.isdisjoint(others))


class Library:
    """Distinct papers, each found again by its DOI, its PMID or its title."""

    def __init__(self, papers: Iterable[Paper]) -> None:
        self._by_key: dict[tuple[str, str], list[Paper]] = {}
        for paper in papers:
            self.add(paper)

    def add(self, paper: Paper) -> None:
        for key in paper.keys():  # noqa: SIM118 (no dict)
            if paper not in (same := self._by_key.setdefault(key, []))[-_MOST_RIVALS:]:
                same.append(paper)

    def original_of(self, paper: Paper) -> tuple[Paper, str] | None:
        """The paper that this one repeats, and the kind of key that they share."""
        return next(((p, kind) for p, kind in self.rivals(paper) if paper.is_same(p, kind)), None)

    def rivals(self, paper: Paper) -> Iterator[tuple[Paper, str]]:
        """The latest papers that share a key with this one."""
        for key in paper.keys():  # noqa: SIM118 (no dict)
            yield from ((each, key[0]) for each in self._by_key.get(key, [])[-_MOST_RIVALS:])


_MOST_RIVALS = 30
"""Bounds the comparisons where thousands share a key. Their titles still find them."""
_REPEATS = "that repeat another, and stay since the ids are yours"
_ALIKE = "that share a DOI, PMID or title with what seems another paper"


def papers_of(frame: pl.DataFrame) -> list[Paper]:
    return [Paper(*row) for row in citations(frame).insert_column(0, frame["item"]).iter_rows()]


def numbered(stem: str, rows: int) -> pl.Series:
    return pl.Series([f"{stem}-{n + 1}" for n in range(rows)], dtype=pl.String)


def stem_of(sheet: Sheet) -> str:
    return PurePath(sheet.account.source).stem if sheet.account.sha256 else "reference"


def reference_ids(sheet: Sheet) -> tuple[pl.Series, bool]:
    """Each row's id, and whether those are the user's own, rather than PMIDs or made up."""
    if (column := sheet.ids()) is None:
        return numbered(stem_of(sheet), sheet.frame.height), False
    is_made = plain_name(column.name) == "pmid" or set(TAGGED) <= set(sheet.frame.columns)
    return id_texts(column), "item" in sheet.columns or not is_made


class Copy(NamedTuple):
    """The `paper` in a `row` repeats an `original`, as a key of this `kind` showed."""

    row: int
    paper: Paper
    original: Paper
    kind: str


@dataclass(frozen=True)
class Duplicates:
    """The `papers` of a sheet's rows, whether each `is_new`, and those that are `copies`.

    Ids of the user's own may be in their other files, so those rows are only counted.
    """

    papers: list[Paper]
    is_new: list[bool]
    copies: list[Copy]
    remarks: Counter[str]

    @classmethod
    def among(cls, sheet: Sheet, stored: Iterable[Paper] = (), again: Collection[str] = ()) -> Self:
        """Rows may also repeat `stored` papers, but for those that are one of them, `again`."""
        ids, are_own = reference_ids(sheet)
        found = cls(papers_of(sheet.frame.with_columns(item=ids)), [], [], Counter())
        library, unseen = Library(stored), set(again)
        for row, paper in enumerate(found.papers):
            found.is_new.append(is_new := paper.item not in unseen)
            unseen.discard(paper.item)
            original, kind = (library.original_of(paper) if is_new else None) or (paper, None)
            if kind and not are_own:
                found.copies.append(Copy(row, paper, original, kind))
                original.doi, original.pmid = original.doi or paper.doi, original.pmid or paper.pmid
                library.add(original)
            else:
                found.remarks["with no abstract"] += not paper.abstract
                found.remarks[_REPEATS if kind else _ALIKE] += is_new and any(library.rivals(paper))
                library.add(paper)
        return found

    def left_out_of(self, sheet: Sheet) -> Sheet:
        """The sheet without the copies, which its account counts by their kind of key."""
        by_row = {copy.row: copy.kind for copy in self.copies}
        kinds = pl.Series(list(map(by_row.get, range(len(self.papers)))), dtype=pl.String)
        for kind in kinds.drop_nulls().unique(maintain_order=True):
            found = kinds.eq_missing(kind)
            sheet, kinds = sheet.without(found, DUPLICATED + kind), kinds.filter(~found)
        earlier = {} if self.copies else sheet.account.remarks  # Those count the copies too.
        return replace(sheet, account=replace(sheet.account, remarks={**+self.remarks, **earlier}))


def each_paper_once(sheet: Sheet) -> tuple[Sheet, dict[str, str]]:
    """A sheet of references without its duplicates, and the id that stands for each of theirs.

    A copy supplies an abstract or a label that its original lacks, and a label that includes the
    paper prevails.
    """
    found = Duplicates.among(sheet)
    own, label = sheet.ids(), sheet.find("label")
    ids = id_texts(sheet.positions() if own is None else own)
    row_of = {paper: row for row, paper in enumerate(found.papers)}
    texts, stands_for = sheet.frame["text"].to_list(), {}
    said = [] if label is None else id_texts(label).str.to_lowercase().to_list()
    labelled_by = list(range(len(texts)))
    for row, copy, original, _ in found.copies:
        kept = row_of[original]
        if copy.abstract and not original.abstract:
            texts[kept] = original.completed_by(copy)
            found.remarks["with no abstract"] -= 1
        if said and (said[labelled_by[kept]] is None or _ANSWERS.get(said[row])):
            labelled_by[kept] = row
        if ids[row] != ids[kept]:
            stands_for[ids[row]] = ids[kept]
    frame = sheet.frame.with_columns(text=pl.Series(texts, dtype=pl.String))
    frame = frame if label is None else frame.with_columns(label.gather(labelled_by))
    return found.left_out_of(replace(sheet, frame=frame)), stands_for


INCLUDED, NOTE = "included", "crywolf: {}"
"""The column of a spreadsheet, and the note of a RIS record, that hold a decision."""
EARLIER = "earlier screening"
"""The rater of a decision that names nobody."""
_DECIDING = (
    "included include labelincluded includedlabel finalincluded asreviewlabel decision "
    "screeningdecision"
)
_ANSWERS = {
    **dict.fromkeys(("1", "yes", "y", "true", "include", "included", "relevant"), True),
    **dict.fromkeys(("0", "no", "n", "false", "exclude", "excluded", "irrelevant"), False),
}
_RAYYAN = re.compile(r"RAYYAN-INCLUSION: *\{([^}]*)\}")
_RAYYAN_VOTE = re.compile(r'"([^"]+)" *=> *"([^"]*)"')
_NOTED = re.compile(r"\b(?:ASReview_(?=(?:ir)?relevant)|crywolf: (?=(?:in|ex)cluded))([a-z]+)")


def decisions(frame: pl.DataFrame) -> Iterator[tuple[int, str, bool | None]]:
    """Each earlier decision's row, its rater, and whether it includes: None for a "Maybe".

    They are in a column such as `included`, or in the notes that Rayyan and ASReview write.
    """
    for column in frame:
        if plain_name(column.name) in _DECIDING.split():
            cells = enumerate(id_texts(column).str.to_lowercase())
            said = ((row, cell) for row, cell in cells if cell not in (None, "", "-1"))
            yield from ((row, EARLIER, _ANSWERS.get(cell)) for row, cell in said)
        elif column.dtype == pl.String and column.name != "text":
            for row in column.str.contains_any(["RAYYAN-", "ASReview_", "crywolf: "]).arg_true():
                votes = _RAYYAN_VOTE.findall(" ".join(_RAYYAN.findall(column[row])))
                votes += [(EARLIER, word) for word in _NOTED.findall(column[row])]
                yield from ((row, rater, _ANSWERS.get(word.lower())) for rater, word in votes)


def without_decisions(frame: pl.DataFrame) -> pl.DataFrame:
    """Without those that name nobody, which a newer decision would contradict."""
    kept = frame.select(name for name in frame.columns if plain_name(name) not in _DECIDING.split())
    noted = r"(?m)^(ASReview_(ir)?relevant|crywolf: (in|ex)cluded)$\n?"
    return kept.with_columns(pl.col(pl.String).str.replace_all(noted, ""))
