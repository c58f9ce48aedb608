"""The split of a table that stays in its engine."""

from typing import Any, NamedTuple

import narwhals as nw
import polars as pl

from crywolf.data.checks import one_row_each
from crywolf.data.engines.engine import NUMBER, Frame
from crywolf.data.engines.scores import ITEM
from crywolf.data.engines.table import LazyTable, open_table
from crywolf.data.groups import NO_GROUP
from crywolf.data.roles import Columns, column_named
from crywolf.data.rows import require_rows
from crywolf.errors import CrywolfError
from crywolf.jobs.split_groups import PURPOSE, TEST, TRAIN, grouping, side_sizes
from crywolf.results import Account


class LazySplit(NamedTuple):
    items: Any
    sizes: pl.DataFrame
    account: Account
    column: str | None


def split_in_engine(
    source: Any,
    group: str | None,
    parent: str | None,
    columns: Columns | None,
    test: float,
    seed: int,
) -> LazySplit | None:
    """None for small files, and for threads, whose roots are found in memory."""
    if (table := open_table(source, columns=columns, roles=(), name="the items")) is None:
        return None
    head, engine = table.head, table.engine
    group, parent = grouping(head, group, parent)
    if parent is not None:
        return None
    require_rows(account := table.account)
    column = group and column_named(head.frame.columns, group, table.source)
    frame, account = _one_row_each(table, account, column)
    name = _name(frame, ITEM)
    if group is not None:
        name = nw.coalesce(nw.col("group").cast(nw.String), name.cast(nw.String))
    hashed = engine.with_hash(frame.with_columns(group=name), "group", seed=seed, purpose=PURPOSE)
    side = nw.when(test > NUMBER).then(nw.lit(TEST)).otherwise(nw.lit(TRAIN))
    items = hashed.select(nw.col(ITEM, "group").cast(nw.String), side=side)
    if group is None:
        sizes = side_sizes(items, grouped=False)
    else:
        sizes = engine.by_key(
            items.drop(ITEM), "group", account.used, lambda part: side_sizes(part, grouped=True)
        )
    whole = (pl.col("items", "groups").sum(), pl.col("largest").max())
    sides = engine.collect(sizes).group_by("side").agg(whole)
    return LazySplit(items.to_native(), sides, account, column)


def _one_row_each(table: LazyTable, account: Account, group: str | None) -> tuple[Frame, Account]:
    """Distinct items, with the name of any `group` that each is in."""
    head, engine = table.head, table.engine
    found = {ITEM: head.require("item") if (ids := head.ids()) is None else ids}
    if group is not None:
        found["group"] = head.frame[group]
    frame = table.frame.select(**{role: table.ids(sample) for role, sample in found.items()})
    if engine.collect(frame.filter(nw.col(ITEM).is_null()).head(1)).height:
        raise CrywolfError(
            f"{table.source} has a row with no item.", "Fill it in, or drop the row."
        )
    if group is not None and not frame.collect_schema()["group"].is_integer():
        named = nw.when(~nw.col("group").is_in(NO_GROUP)).then(_name(frame, "group"))
        frame = frame.with_columns(group=named)
    if engine.has_repeats(frame, ITEM, account.used, exact=True):
        frame, left = one_row_each(table, frame, account.used)
        return frame, account.without(account.used - left, "repeated")
    return frame, account


def _name(frame: Frame, column: str) -> nw.Expr:
    """As `groups.without_decimals`."""
    ids = nw.col(column)
    if frame.collect_schema()[column].is_integer():
        return ids
    whole = ids.str.replace_all(r"\.0$", "")
    return nw.when(ids.str.contains(r"^-?[0-9]+\.0$")).then(whole).otherwise(ids)
