"""The name of each item's group: from a column, or the root of its thread."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import id_texts, refuse_rounded_ids
from crywolf.data.engines.engine import Frame
from crywolf.data.roles import column_named, plain_name
from crywolf.data.sheet import Sheet
from crywolf.data.spans import item_column, one_row_each, without_decimals
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints
from crywolf.results.words import counted

TRAIN, TEST = "train", "test"
PURPOSE = "split"

_PARENT_NAMES = ("parent", "parentid", "inreplyto", "replyto")
# Sides depend on these two lists, so they can never change.
NO_GROUP = ["NA", "N/A", "#N/A", "n/a", "nan", "NaN", "null", "NULL", "None", "<NA>", "\\N"]
_NO_PARENT = ["0", "-1"]


@dataclass(frozen=True)
class Groups:
    """Distinct `items`, the name of each one's group, and the `column` that it came from."""

    items: pl.Series
    names: pl.Series
    column: str | None
    threads: bool = False
    notes: tuple[str, ...] = ()


def grouping(sheet: Sheet, group: str | None, parent: str | None) -> tuple[str | None, str | None]:
    """With neither column named, a group column is used, or failing that a parent column."""
    if group is not None and parent is not None:
        raise CrywolfError("A split has one kind of group.", "Give group or parent, not both.")
    if group is None and parent is None:
        found = sheet.find("group")
        group = None if found is None else found.name
        if group is None and "group" not in sheet.columns:
            parent = next((n for n in sheet.frame.columns if plain_name(n) in _PARENT_NAMES), None)
    return group, parent


def side_sizes(items: Frame, *, grouped: bool) -> Frame:
    """Each side's items, groups and largest group."""
    if grouped:
        groups = items.group_by("side", "group").agg(size=nw.len())
    else:
        groups = items.with_columns(size=nw.lit(1, nw.Int64))
    size = nw.col("size").cast(nw.Int64)
    return groups.group_by("side").agg(items=size.sum(), groups=nw.len(), largest=size.max())


def read_groups(sheet: Sheet, group: str | None, parent: str | None) -> Groups:
    names, source = sheet.frame.columns, sheet.account.source
    group, parent = grouping(sheet, group, parent)
    facts = pl.DataFrame([item_column(sheet)])
    if group is None and parent is None:
        items = one_row_each(sheet, facts)["item"]
        return Groups(items, without_decimals(items), None)
    column = sheet.frame[column_named(names, parent if group is None else group, source)]
    keys = id_texts(column)
    refuse_rounded_ids(sheet, column, keys)
    keys = without_decimals(keys.set(keys.is_in(NO_GROUP).fill_null(False), None))
    role = "parent" if group is None else "group"
    items, keys = one_row_each(sheet, facts.with_columns(keys.rename(role)))
    own = without_decimals(items)
    if group is not None:
        return Groups(items, keys.fill_null(own), column.name)
    roots, notes = _thread_roots(own, keys)
    return Groups(items, roots, column.name, True, notes)


def _thread_roots(items: pl.Series, parents: pl.Series) -> tuple[pl.Series, tuple[str, ...]]:
    """A parent that is not among the items is the root, and so is the least id of a cycle."""
    known = items.rename("id").to_frame().with_row_index("row").unique("id", keep="first")
    rows = parents.rename("id").to_frame().join(known, "id", "left", maintain_order="left")["row"]
    absent = (rows.is_null() & ~parents.is_in(_NO_PARENT)).fill_null(False)
    _refuse_prefixes(items, parents.filter(absent))
    own = np.arange(len(items))
    up = np.where(rows.is_null().to_numpy(), own, rows.fill_null(0).to_numpy())
    tops = _far_above(up)
    circling = np.unique(tops[up[tops] != tops])
    notes = []
    if len(circling):
        leaders = _least_of_cycles(up, circling[items.gather(circling).arg_sort().to_numpy()])
        tops = leaders[tops]
        cycles = counted(len(np.unique(leaders[circling])), "thread")
        notes.append(f"In {cycles} the parents run in a circle. Each circle is one group.")
    if orphans := int(absent.sum()):
        notes.append(
            f"The table lacks the parent of {counted(orphans, 'item')}, which is taken to be "
            "the root. If it is itself a reply, its thread may be cut in two: add the missing "
            "rows, or split by a column that names the thread."
        )
    return parents.zip_with(absent, items).gather(tops), tuple(notes)


def _far_above(up: Ints) -> Ints:
    """Where each item ends up after more steps than there are items, by doubling the stride."""
    far = up
    for _ in range(len(up).bit_length()):
        if np.array_equal(up[far], far):
            break
        far = far[far]
    return far


def _least_of_cycles(up: Ints, ordered: Ints) -> Ints:
    """For each item in a cycle, its first member in `ordered`; any other item stays itself."""
    leaders, steps, seen = np.arange(len(up)), up.tolist(), set[int]()
    for first in ordered.tolist():
        member = first
        while member not in seen:
            seen.add(member)
            leaders[member], member = first, steps[member]
    return leaders


def _refuse_prefixes(items: pl.Series, absent: pl.Series) -> None:
    """Reddit writes `t1_abc` for the parent `abc`, which would silently cut every thread."""
    marked = absent.filter(absent.str.contains("^t[13]_"))
    found = marked.filter(marked.str.slice(3).is_in(items.implode())) if len(marked) else marked
    if len(found):
        raise CrywolfError(
            f"The parent {listing([found[0]])} is {listing([found[0][3:]])} with a prefix.",
            "Write the ids the same way in both columns.",
        )
