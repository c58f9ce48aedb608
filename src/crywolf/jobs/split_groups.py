"""The name of each item's group: from a column, or the root of its thread."""

from dataclasses import dataclass

import narwhals as nw
import polars as pl

from crywolf.data.engines.engine import Frame
from crywolf.data.groups import group_columns, parent_ids, thread_roots, without_decimals
from crywolf.data.roles import column_named
from crywolf.data.sheet import Sheet
from crywolf.data.spans import item_column, one_row_each
from crywolf.errors import CrywolfError

TRAIN, TEST = "train", "test"
PURPOSE = "split"


@dataclass(frozen=True)
class Groups:
    """Distinct `items`, the name of each one's group, and the `column` that it came from."""

    items: pl.Series
    names: pl.Series
    column: str | None
    threads: bool = False
    notes: tuple[str, ...] = ()


def grouping(sheet: Sheet, group: str | None, parent: str | None) -> tuple[str | None, str | None]:
    """With neither column named, a group column is used, or failing that a parent or a thread."""
    if group is not None and parent is not None:
        raise CrywolfError("A split has one kind of group.", "Give group or parent, not both.")
    if group is None and parent is None:
        found = {role: column.name for role, column in group_columns(sheet).items()}
        parent = None if "group" in found else found.get("parent")
        group = None if parent else found.get("group", found.get("thread"))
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
    keys = parent_ids(sheet, column)
    role = "parent" if group is None else "group"
    items, keys = one_row_each(sheet, facts.with_columns(keys.rename(role)))
    own = without_decimals(items)
    if group is not None:
        return Groups(items, keys.fill_null(own), column.name)
    roots, notes = thread_roots(own, keys)
    return Groups(items, roots, column.name, True, notes)
