"""References into a project, each paper once and with its earlier decisions; and out again."""

import json
from dataclasses import dataclass, replace
from itertools import count
from os import PathLike

import polars as pl
from sqlalchemy import Connection

from crywolf.data.classes import positive_classes
from crywolf.data.formats.files import write_table
from crywolf.data.references import (
    EARLIER,
    INCLUDED,
    Duplicates,
    Paper,
    citations,
    decisions,
    other_columns,
    papers_of,
    reference_ids,
    stem_of,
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

_DUPLICATES = "duplicates"
"""The field that says where the records that were merged into an item came from."""


@dataclass
class Screening:
    """A sheet of references beside those of a project.

    `sheet` has the ones to store. `originals` has the paper that stands for each row of the export,
    and `copies` each duplicate's original, its place and its own record.
    """

    sheet: Sheet
    originals: list[Paper]
    copies: list[tuple[Paper, str, Paper]]
    decided: list[tuple[int, str, bool | None]]

    @classmethod
    def of(cls, connection: Connection, sheet: Sheet, replacing: bool) -> "Screening":
        (ids, are_own), items = reference_ids(sheet), _stored(connection)
        stored = {paper.item: paper for paper in papers_of(items)}
        rows = sheet.frame.with_columns(item=ids)
        again = set(stored) if replacing or are_own else _added_before(rows, items)
        found, stem = Duplicates.among(sheet, stored.values(), again), stem_of(sheet)
        originals, copies = list(found.papers), []
        for row, paper, original, _ in found.copies:
            originals[row] = original
            copies.append((original, f"{stem}, {sheet.place(sheet.rows[row])}", paper))
        decided = list(decisions(sheet.frame))
        if not are_own:
            taken, named = {*stored, *ids}, set(stored)
            free = (item for n in count(1) if (item := f"{stem}-{n}") not in taken)
            for paper, original, is_new in zip(found.papers, originals, found.is_new, strict=True):
                if paper is original:
                    if is_new and paper.item in named:  # Two exports of one name.
                        paper.item = next(free)
                    named.add(paper.item)
            sheet = _with_ids(sheet, found.papers, {} if replacing else stored)
        return cls(found.left_out_of(sheet), originals, copies, decided)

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
                texts[original.item] = original.completed_by(copy)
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
