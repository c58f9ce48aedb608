"""`split`: a training side and a test side, by group, that stay put as the pool grows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import narwhals as nw
import polars as pl
from numpy.typing import NDArray

from crywolf.data.cells import id_texts, item_column, one_row_each
from crywolf.data.engines import may_stay
from crywolf.data.engines.engine import ITEM, NUMBER, Frame
from crywolf.data.engines.itemised import Itemised
from crywolf.data.groups import NO_GROUP, group_columns, parent_ids, thread_roots, without_decimals
from crywolf.data.hashing import as_fractions, keyed_hash
from crywolf.data.limits import limit_table, require_rows
from crywolf.data.roles import Columns, column_named
from crywolf.data.scores.rows import merged_rows
from crywolf.data.series import takes_series
from crywolf.data.sheet import Sheet
from crywolf.data.sources import is_table, read_table
from crywolf.data.table import LazyTable, open_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import whole_number
from crywolf.results import Account, Table, frozen
from crywolf.results.words import counted, percent, stated_percent, whole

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


def _grouping(sheet: Sheet, group: str | None, parent: str | None) -> tuple[str | None, str | None]:
    """With neither column named, a group column is used, or failing that a parent or a thread."""
    if group is not None and parent is not None:
        raise CrywolfError("A split has one kind of group.", "Give group or parent, not both.")
    if group is None and parent is None:
        found = {role: column.name for role, column in group_columns(sheet).items()}
        parent = None if "group" in found else found.get("parent")
        group = None if parent else found.get("group", found.get("thread"))
    return group, parent


def _side_sizes(items: Frame, *, grouped: bool) -> Frame:
    """Each side's items, groups and largest group."""
    if grouped:
        groups = items.group_by("side", "group").agg(size=nw.len())
    else:
        groups = items.with_columns(size=nw.lit(1, nw.Int64))
    size = nw.col("size").cast(nw.Int64)
    return groups.group_by("side").agg(items=size.sum(), groups=nw.len(), largest=size.max())


def read_groups(sheet: Sheet, group: str | None, parent: str | None) -> Groups:
    """The name of each item's group: from a column, or the root of its thread."""
    names, source = sheet.frame.columns, sheet.account.source
    group, parent = _grouping(sheet, group, parent)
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


_FAR_OFF = 1.5
"""A side that is so many times too large or too small gets a note. A judgement."""


@dataclass(frozen=True)
class Side:
    items: int
    groups: int
    largest_group: int


@frozen
class Split(Itemised):
    """`items` has the columns item, group and side; in memory, in the order of the input.

    `test_share` is the share of groups asked for. `column` is where the groups came from, and
    `threads` says that it held parents.
    """

    title: ClassVar[str] = "Training and test sides"

    sides: Mapping[str, Side]
    test_share: float
    seed: int
    column: str | None
    threads: bool

    @property
    def train(self) -> NDArray[Any]:
        """The ids on the training side, as text."""
        return self._ids(TRAIN)

    @property
    def test(self) -> NDArray[Any]:
        """The ids on the test side, as text."""
        return self._ids(TEST)

    def sentences(self) -> list[str]:
        size, tested = sum(side.items for side in self.sides.values()), self.sides[TEST].items
        first = (
            f"The test side has {tested:,} of {counted(size, 'item')} ({percent(tested / size)})."
        )
        if self.column is None:
            return [first, "No column gave groups, so each item is a group of its own."]
        kind = "thread from" if self.threads else "group of"
        return [first, f"No {kind} the column {listing([self.column])} is on both sides."]

    def tables(self) -> list[Table]:
        rows = [[name, *(whole(n) for n in astuple(side))] for name, side in self.sides.items()]
        return [Table("The two sides", ["Side", "Items", "Groups", "Largest group"], rows)]

    def method(self) -> list[str]:
        return [
            f"Each group's name and the seed {self.seed} give it a fixed number from 0 to 100%. "
            f"The groups under {stated_percent(self.test_share)} are the test side. No other group "
            "has any say, so a group keeps its side as the pool grows."
        ]

    def _ids(self, side: str) -> NDArray[Any]:
        limit_table(self.sides[side].items, 1, f"The {side} side")
        rows = self.local().lazy().filter(pl.col("side") == side)
        return rows.select("item").collect().to_series().to_numpy()


@takes_series
def split(
    items: object,
    *,
    test: float = 0.2,
    group: str | None = None,
    parent: str | None = None,
    seed: int = 0,
    earlier: object = None,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Split:
    """Put about the share `test` of the groups on the test side, the same ones on any machine.

    A parent that is not in the table names its thread, so that its replies stay together, and
    parents that run in a circle take their least id. A blank such as `NA`, or a parent of 0 or -1
    that is no item's id, leaves the item in a group of its own name. `7.0` is `7`, as pandas saves
    whole numbers so beside blanks.

    Args:
        items: A table with an item column, or a list of ids.
        group: The column of groups, such as authors. An item with a blank is its own group.
        parent: The column with the id that each item replies to. Each thread is then a group.
        earlier: An earlier split, or its saved table. Its items keep their sides even where their
            group has a new name, as when a thread's true root arrives late.

    >>> replies = {"item": ["a", "b", "c", "d"], "parent": [None, "a", None, "c"]}
    >>> cw.split(replies).items["group"].to_list()
    ['a', 'a', 'c', 'c']
    """
    if not (isinstance(test, Real) and 0 < test < 1):
        raise CrywolfError(
            f"The test share cannot be {test!r}.",
            f"Give a share between 0 and 1, such as {option('test', 0.2)}.",
        )
    seed = whole_number("seed", seed, least=0)
    table = None
    if earlier is None and may_stay(items):
        table = open_table(items, columns=columns, roles=(), name="the items", encoding=encoding)
    # The roots of threads are found in memory.
    if table is not None and (named := _grouping(table.head, group, parent))[1] is None:
        return _in_engine(table, named[0], float(test), seed)
    sheet = read_table(_as_table(items), columns=columns, name="the items", encoding=encoding)
    require_rows(sheet.account)
    groups = read_groups(sheet, group, parent)
    tested = pl.Series(as_fractions(keyed_hash(groups.names, seed=seed, purpose=PURPOSE)) < test)
    if earlier is not None:
        tested = _earlier_sides(groups, earlier).fill_null(tested)
    sides = pl.Series([TRAIN, TEST]).gather(tested.cast(pl.UInt8))
    found = pl.DataFrame({"item": groups.items, "group": groups.names, "side": sides})
    sizes = _side_sizes(nw.from_native(found.lazy()), grouped=groups.column is not None)
    role = "parent" if groups.threads else "group"
    account = sheet.accounted(item=sheet.ids(), **{role: groups.column})
    account = account.without(sheet.frame.height - len(tested), "repeated")
    notes = (*groups.notes, *_cut_threads(sheet, groups, found))
    made = _split(found, sizes.to_native().collect(), account, groups.column, float(test), seed)
    return replace(made, threads=groups.threads, notes=(*notes, *made.notes))


def _split(
    items: Any, sizes: pl.DataFrame, account: Account, column: str | None, test: float, seed: int
) -> Split:
    sides = dict.fromkeys((TRAIN, TEST), Side(0, 0, 0))
    sides |= {name: Side(*map(int, numbers)) for name, *numbers in sizes.iter_rows()}
    return Split(
        items=items,
        sides=sides,
        test_share=test,
        seed=seed,
        column=column,
        threads=False,
        notes=tuple(_lopsided(sides[TEST].items / account.used, test)),
        inputs=(account,),
    )


def _as_table(items: Any) -> object:
    return items if is_table(items) else {"item": items}


def _earlier_sides(groups: Groups, earlier: object) -> pl.Series:
    """Whether each item's group has a member that was on the test side; null for a new group."""
    sheet = read_table(earlier.items if isinstance(earlier, Split) else earlier, name="the split")
    column = sheet.frame[column_named(sheet.frame.columns, "side", sheet.account.source)]
    sides = id_texts(column).str.to_lowercase().fill_null("")
    if (strange := ~sides.is_in([TRAIN, TEST])).any():
        raise CrywolfError(
            f"{sheet.where(strange.arg_true()[0])} has neither train nor test as its side.",
            "Pass an earlier split, or the table that it saved.",
        )
    before = one_row_each(sheet, pl.DataFrame({"item": item_column(sheet), "side": sides == TEST}))
    now = pl.DataFrame({"item": groups.items, "group": groups.names})
    now = now.join(before, on="item", how="left", maintain_order="left").with_columns(
        some=pl.col("side").max().over("group"), all=pl.col("side").min().over("group")
    )
    if (torn := now.filter(pl.col("some") != pl.col("all"))["group"]).len():
        raise CrywolfError(
            f"Items from both sides of the earlier split now share a group: "
            f"{listing(torn.unique(maintain_order=True).to_list())}.",
            "Training has seen those groups. Leave out their test items, and split again.",
        )
    return now["some"]


def _cut_threads(sheet: Sheet, groups: Groups, items: pl.DataFrame) -> list[str]:
    """A note on the groups of the table's other columns that have items on both sides."""
    notes = []
    for role, column in group_columns(sheet).items():
        if column.name == groups.column:
            continue
        # A column that was not chosen must not fail the split, so nothing in it is refused.
        with suppress(CrywolfError):
            named = (None, column.name) if role == "parent" else (column.name, None)
            others = read_groups(sheet, *named).names.rename("other")
            sides = items.group_by(others).agg(pl.col("side").n_unique())["side"]
            if cut := int((sides > 1).sum()):
                notes.append(
                    f"The column {listing([column.name])} also ties items together, and this split "
                    f"cuts {counted(cut, 'group')} of it in two. To keep those whole, split by it."
                )
    return notes


def _lopsided(share: float, wanted: float) -> list[str]:
    if max(wanted / _FAR_OFF, 1 - (1 - wanted) * _FAR_OFF) < share < min(wanted * _FAR_OFF, 1):
        return []
    return [
        f"The test side has {percent(share)} of the items, far from {stated_percent(wanted)}. "
        "That happens when groups are few, or one is very large."
    ]


def _in_engine(table: LazyTable, group: str | None, test: float, seed: int) -> Split:
    """The same sides as in memory. Only their sizes leave the engine."""
    head, engine = table.head, table.engine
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
        sizes = _side_sizes(items, grouped=False)
    else:
        sizes = engine.by_key(
            items.drop(ITEM), "group", account.used, lambda part: _side_sizes(part, grouped=True)
        )
    whole = (pl.col("items", "groups").sum(), pl.col("largest").max())
    sides = engine.collect(sizes).group_by("side").agg(whole)
    account = replace(account, roles=head.accounted(item=head.ids(), group=column).roles)
    made = _split(items.to_native(), sides, account, column, test, seed)
    others = [each.name for each in group_columns(head).values() if each.name != column]
    note = (
        f"The column {listing(others)} also ties items together, and this split may cut its groups."
    )
    return replace(made, notes=(note, *made.notes)) if others else made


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
        frame, left = merged_rows(table, frame, account.used)
        return frame, account.without(account.used - left, "repeated")
    return frame, account


def _name(frame: Frame, column: str) -> nw.Expr:
    """As `groups.without_decimals`."""
    ids = nw.col(column)
    if frame.collect_schema()[column].is_integer():
        return ids
    whole = ids.str.replace_all(r"\.0$", "")
    return nw.when(ids.str.contains(r"^-?[0-9]+\.0$")).then(whole).otherwise(ids)
