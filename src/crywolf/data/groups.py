"""Which items are not independent: those of one group or thread, and replies to one another."""

import numpy as np
import polars as pl

from crywolf.data.cells import id_codes, id_texts, positions_in, refuse_rounded_ids
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints
from crywolf.results.words import counted

# The sides of a split depend on these two lists, so they can never change.
NO_GROUP = ["NA", "N/A", "#N/A", "n/a", "nan", "NaN", "null", "NULL", "None", "<NA>", "\\N"]
_NO_PARENT = ["0", "-1"]
_ROLES = ("group", "parent", "thread")


def group_columns(sheet: Sheet) -> dict[str, pl.Series]:
    """The columns that tie items together, by role. Naming the `group` settles all three.

    Tying items can only widen an interval, so a column is taken on its name alone.
    """
    named = [role for role in _ROLES if sheet.columns.get(role)]
    roles = named if named or "group" in sheet.columns else _ROLES
    found = {role: column for role in roles if (column := sheet.find(role)) is not None}
    plain = [r for r, c in found.items() if not (c.dtype.is_nested() or c.dtype == pl.Object)]
    return {role: found[role] for role in found if role in (*plain, *named, "group")}


def group_names(sheet: Sheet) -> pl.Series | None:
    """The name of each row's group, or null for one that stands alone; None with no such column.

    Where several columns tie rows together, a group is all that any chain of them joins.
    """
    columns = group_columns(sheet)
    if "parent" in columns:
        parents, items = parent_ids(sheet, columns["parent"]), sheet.ids()
        roots = parents.set(parents.is_in(_NO_PARENT).fill_null(False), None)
        if items is not None:
            roots = thread_roots(without_decimals(id_texts(items)), parents)[0]
        columns["parent"] = roots
    if len(columns) < 2:
        return next(iter(columns.values()), None)
    return joined_groups(list(columns.values()))


def parent_ids(sheet: Sheet, column: pl.Series) -> pl.Series:
    """A column that names other items or groups, as text, with null for the ways to say none."""
    keys = id_texts(column)
    refuse_rounded_ids(sheet, column, keys)
    return without_decimals(keys.set(keys.is_in(NO_GROUP).fill_null(False), None))


def without_decimals(ids: pl.Series) -> pl.Series:
    """`7.0` as `7`: pandas saves whole numbers so in any column that has a blank."""
    return ids.str.replace(r"^(-?[0-9]+)\.0$", "${1}") if ids.str.ends_with(".0").any() else ids


def joined_groups(columns: list[pl.Series]) -> pl.Series:
    """The connected components of rows and the values that they share, named by their least."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and seldom needed.

    size, rows, nodes = len(columns[0]), [], []
    for codes, values in map(id_codes, columns):
        rows.append(np.flatnonzero(codes >= 0))
        nodes.append(codes[rows[-1]] + size)
        size += len(values)
    ends = np.concatenate(rows), np.concatenate(nodes)
    links = coo_array((np.ones(len(ends[0])), ends), shape=(size, size))
    parts = csgraph.connected_components(links, directed=False)[1][: len(columns[0])]
    names = pl.select(name=pl.coalesce(map(id_texts, columns)), part=pl.Series(parts))
    return names.select(pl.col("name").min().over("part")).to_series()


def thread_roots(items: pl.Series, parents: pl.Series) -> tuple[pl.Series, tuple[str, ...]]:
    """A parent that is not among the items is the root, and so is the least id of a cycle."""
    rows = positions_in(items, parents)
    absent = (pl.Series(rows < 0) & ~parents.is_in(_NO_PARENT)).fill_null(False)
    _refuse_prefixes(items, parents.filter(absent))
    up = np.where(rows < 0, np.arange(len(items)), rows)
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
