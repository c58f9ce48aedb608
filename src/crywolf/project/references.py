"""References into a project, each paper once and with its earlier decisions; and out again."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count
from os import PathLike
from pathlib import PurePath

import polars as pl
from sqlalchemy import Connection

from crywolf.data.cells import id_texts
from crywolf.data.classes import positive_classes
from crywolf.data.formats.files import write_table
from crywolf.data.references import (
    DUPLICATED,
    EARLIER,
    INCLUDED,
    TAGGED,
    Library,
    Paper,
    citations,
    decisions,
    other_columns,
    without_decisions,
)
from crywolf.data.roles import plain_name
from crywolf.data.scores import LabelReading
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError
from crywolf.project.features import consensus_labels
from crywolf.project.items import storable
from crywolf.project.merging import merge_ratings
from crywolf.project.pools import expanded
from crywolf.project.ratings import Whose, from_table, with_reasons
from crywolf.project.settings import Settings
from crywolf.results.words import counted
from crywolf.store import bulk, jobs
from crywolf.store.database import Database

_REPEATS = "that repeat another, and stay since the ids are yours"
_ALIKE = "that share a DOI, PMID or title with what seems another paper"
_DUPLICATES = "duplicates"
"""The field that says where the records that were merged into an item came from."""


@dataclass
class Screening:
    """A sheet of references beside those of a project.

    `sheet` has the ones to store. `originals` has the paper that stands for each row of the export,
    and `copies` each duplicate's original, its place and its own record.
    """

    sheet: Sheet
    originals: list[Paper] = field(default_factory=list)
    copies: list[tuple[Paper, str, Paper]] = field(default_factory=list)
    decided: list[tuple[int, str, bool | None]] = field(default_factory=list)

    @classmethod
    def of(cls, connection: Connection, sheet: Sheet, replacing: bool) -> "Screening":
        """Ids of the user's own may be in their other files, so those rows all stay."""
        (ids, are_own), items = _ids(sheet), _stored(connection)
        stored = {paper.item: paper for paper in _papers(items)}
        rows = sheet.frame.with_columns(item=ids)
        again = set(stored) if replacing or are_own else _added_before(rows, items)
        library, found = Library(stored.values()), cls(sheet, decided=list(decisions(sheet.frame)))
        taken, named, kinds, remarks = {*stored, *ids}, set(stored), [], Counter[str]()
        free = (item for n in count(1) if (item := f"{_stem(sheet)}-{n}") not in taken)
        for row, paper in enumerate(papers := _papers(rows)):
            is_new = paper.item not in again
            again.discard(paper.item)
            original, kind = (library.original_of(paper) if is_new else None) or (paper, None)
            if kind and not are_own:
                place = f"{_stem(sheet)}, {sheet.place(sheet.rows[row])}"
                found.copies.append((original, place, paper))
                original.doi, original.pmid = original.doi or paper.doi, original.pmid or paper.pmid
            else:
                if is_new and not are_own and paper.item in named:  # Two exports of one name.
                    paper.item = next(free)
                remarks["with no abstract"] += not paper.abstract
                remarks[_REPEATS if kind else _ALIKE] += is_new and any(library.rivals(paper))
                original, kind = paper, None
                named.add(paper.item)
            library.add(original)
            found.originals.append(original)
            kinds.append(kind)
        if not are_own:
            sheet = _with_ids(sheet, papers, {} if replacing else stored)
        for kind in dict.fromkeys(filter(None, kinds)):
            sheet = sheet.without(pl.Series([each == kind for each in kinds]), DUPLICATED + kind)
            kinds = [each for each in kinds if each != kind]
        # The reader's own remarks count the duplicates too.
        earlier = {} if found.copies else sheet.account.remarks
        found.sheet = replace(
            sheet, account=replace(sheet.account, remarks={**+remarks, **earlier})
        )
        return found

    def store(self, connection: Connection, replacing: bool) -> list[str]:
        """Once the items are in: what their duplicates add to them, and the decisions."""
        return [*self._complete(connection), *self._decide(connection, replacing)]

    def _complete(self, connection: Connection) -> list[str]:
        """A text that raters or a job have seen must stay as it is."""
        if not self.copies:
            return []
        ids = pl.Series([original.item for original, _, _ in self.copies]).unique()
        rows = bulk.read_items(connection, ["text", "fields"], ids)
        texts = dict(rows.select("item", "text").iter_rows())
        fields = {item: json.loads(saved or "{}") for item, _, saved in rows.iter_rows()}
        rated, has_jobs = set(bulk.read_ratings(connection, [])["item"]), jobs.every_job(connection)
        filled, late = set(), set()
        for original, place, copy in self.copies:
            own = fields[original.item]
            places = [*filter(None, (own.get(_DUPLICATES) or "").split("; ")), place]
            own[_DUPLICATES] = "; ".join(dict.fromkeys(places))
            for name in ("doi", "pmid"):
                if value := getattr(original, name):
                    key = next((key for key in own if plain_name(key) == name), name)
                    own[key] = own.get(key) or value
            if copy.abstract and not original.abstract:
                if has_jobs or original.item in rated:
                    late.add(original.item)
                    continue
                filled.add(original.item)
                original.abstract = copy.abstract
                texts[original.item] = f"{original.title or copy.title}\n\n{copy.abstract}"
        saved = [json.dumps(own, ensure_ascii=False) for own in fields.values()]
        changed = storable(pl.Series(texts.values(), dtype=pl.String))
        bulk.update_items(connection, rows.with_columns(text=changed, fields=pl.Series(saved)))
        said = {
            "Took the abstract of {} from a duplicate.": len(filled),
            "A duplicate has the missing abstract of {}, which was not added since screening has "
            "begun.": len(late),
        }
        return [
            note.format(counted(number, "reference")) for note, number in said.items() if number
        ]

    def _decide(self, connection: Connection, replacing: bool) -> list[str]:
        """Where one rater's decisions on a paper's duplicates differ, it is included."""
        votes: dict[tuple[str, str], set[bool]] = {}
        for row, rater, includes in self.decided:
            if includes is not None:
                votes.setdefault((self.originals[row].item, rater), set()).add(includes)
        notes = []
        if unsure := sum(includes is None for _, _, includes in self.decided):
            notes.append(f"Left out {counted(unsure, 'earlier decision')} such as Maybe.")
        if torn := sum(len(each) > 1 for each in votes.values()):
            notes.append(
                f"Included {counted(torn, 'reference')} whose duplicates were decided both ways."
            )
        if not votes:
            return notes
        if (classes := _two_classes(connection)) is None:
            lost = f"Left out {counted(len(votes), 'earlier decision')}: they need two classes."
            how = "Run: crywolf settings --classes include,exclude --positive include"
            return [*notes, f"{lost} {how}, and add the file again."]
        rows = [(item, rater, classes[True in each]) for (item, rater), each in votes.items()]
        table = pl.DataFrame(rows, ["item", "rater", "label"], orient="row")
        # The project's own decisions, exported and added again, are no second opinion.
        held = consensus_labels(connection).with_columns(rater=pl.lit(EARLIER))
        table, source = table.join(held, table.columns, "anti"), self.sheet.account.source
        if table.height:
            sheet, settings = Sheet.in_memory(table, source), Settings.read(connection)
            rated = with_reasons(
                from_table(sheet, Whose(), settings, LabelReading()).rows, False, source
            )
            merged = merge_ratings(connection, rated, source, replacing, lambda *_: None)
            if new := merged.new + merged.changed:
                notes.insert(0, f"Also added {counted(new, 'earlier screening decision')}.")
        return notes


def _stem(sheet: Sheet) -> str:
    return PurePath(sheet.account.source).stem if sheet.account.sha256 else "reference"


def _ids(sheet: Sheet) -> tuple[pl.Series, bool]:
    """Each row's id, and whether those are the user's own, rather than PMIDs or made up."""
    if (column := sheet.ids()) is None:
        return pl.Series([f"{_stem(sheet)}-{n + 1}" for n in range(sheet.frame.height)]), False
    is_made = plain_name(column.name) == "pmid" or set(TAGGED) <= set(sheet.frame.columns)
    return id_texts(column), "item" in sheet.columns or not is_made


def _added_before(rows: pl.DataFrame, items: pl.DataFrame) -> set[str]:
    """The ids of the rows that their items came from, and not from another export of that name.

    They agree wherever both have a cell, and the item has most of the row's.
    """
    names = [c.name for c in rows if c.name != "item" and not c.dtype.is_nested()]
    names = [name for name in names if rows[name].dtype != pl.Object]
    stored = {row["item"]: row for row in items.join(rows[["item"]], "item", "semi").to_dicts()}
    found = set()
    for row in rows.select("item", *names).cast(pl.String).iter_rows(named=True):
        if held := stored.get(row["item"]):
            # A duplicate may have added the abstract since.
            title = (held["text"] or "").partition("\n\n")[0]
            row["text"] = held["text"] if row["text"] == title else row["text"]
            pairs = [(row[name], held.get(name)) for name in names if row[name]]
            shared = [own == other for own, other in pairs if other]
            if all(shared) and 2 * len(shared) >= len(pairs):
                found.add(row["item"])
    return found


def _with_ids(sheet: Sheet, papers: list[Paper], stored: dict[str, Paper]) -> Sheet:
    """A row that is stored already leaves its text alone: a duplicate may have filled it in."""
    ids = pl.Series([paper.item for paper in papers])
    has_text = ids.is_in([item for item, paper in stored.items() if paper.title])
    text = pl.when(~has_text).then("text")
    frame = sheet.frame.with_columns(text, item=ids)
    return replace(sheet, frame=frame, columns={**sheet.columns, "item": "item"})


def _stored(connection: Connection) -> pl.DataFrame:
    rows = bulk.read_items(connection, ["position", "text", "fields"])
    return expanded(rows.sort("position").drop("position"))


def _papers(frame: pl.DataFrame) -> list[Paper]:
    return [
        Paper(item, *row) for item, row in zip(frame["item"], citations(frame).rows(), strict=True)
    ]


def _two_classes(connection: Connection) -> dict[bool, str] | None:
    """The classes that exclude and include. A project that has none yet is given them."""
    settings = Settings.read(connection)
    if not (settings.classes or settings.rules):
        changes = {"classes": ["include", "exclude"], "positive": "include"}
        settings = Settings.configure(connection, changes)  # type: ignore[arg-type]
    try:
        sides, _ = positive_classes(settings.classes, settings.positive or None)
    except CrywolfError:
        return None
    classes = dict(zip(map(bool, sides), settings.classes, strict=True))
    return classes if len(classes) == len(settings.classes) == 2 else None


def references(
    database: Database, path: str | PathLike[str] | None, only_included: bool
) -> pl.DataFrame:
    """`Project.references`."""
    with database.reading() as connection:
        settings, rows = Settings.read(connection), _stored(connection)
        settings.require_one_question()
        labels = consensus_labels(connection)
    if rows["text"].is_null().all():
        raise CrywolfError("The project has no references.", "Add some: crywolf add items FILE")
    words = {}
    if labels.height:
        sides, _ = positive_classes(settings.classes, settings.positive or None)
        words = {c: "yes" if yes else "no" for c, yes in zip(settings.classes, sides, strict=True)}
    label = rows.select("item").join(labels, "item", "left", maintain_order="left")["label"]
    others = without_decisions(rows.select(other_columns(rows)))
    table = others.select("item").with_columns(label.replace(words).alias(INCLUDED))
    table = table.hstack(citations(rows)).hstack(others.drop("item"))
    table = table.sort(INCLUDED, descending=True, nulls_last=True, maintain_order=True)
    table = table.filter(pl.col(INCLUDED) == "yes") if only_included else table
    if path is not None:
        write_table(table, path)
    return table
