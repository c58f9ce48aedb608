"""`split`: a training side and a test side, by group, that stay put as the pool grows."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from numbers import Real
from typing import Any, ClassVar

import narwhals as nw
import polars as pl
from numpy.typing import NDArray

from crywolf.data.cells import id_texts
from crywolf.data.engines import may_stay
from crywolf.data.engines.itemised import Itemised
from crywolf.data.hashing import as_fractions, keyed_hash
from crywolf.data.limits import limit_table
from crywolf.data.roles import Columns, column_named
from crywolf.data.rows import require_rows
from crywolf.data.sources import is_frame, read_table
from crywolf.data.spans import item_column, one_row_each
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.split_groups import PURPOSE, TEST, TRAIN, Groups, read_groups, side_sizes
from crywolf.metrics.goal import whole_number
from crywolf.results import Account, Table, frozen
from crywolf.results.words import counted, percent, stated_percent

_FAR_OFF = 1.5
"""A side that is so many times too large or too small gets a note."""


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
        rows = [[name, *(f"{n:,}" for n in astuple(side))] for name, side in self.sides.items()]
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


def split(
    items: object,
    *,
    test: float = 0.2,
    group: str | None = None,
    parent: str | None = None,
    seed: int = 0,
    earlier: object = None,
    columns: Columns | None = None,
) -> Split:
    """Put about the share `test` of the groups on the test side, the same ones on any machine.

    Args:
        items: A table with an item column, or a list of ids.
        group: The column of groups, such as authors. An item with a blank is its own group.
        parent: The column with the id that each item replies to. Each thread is then a group.
        earlier: An earlier split, or its saved table. Its items keep their sides even where their
            group has a new name, as when a thread's true root arrives late.
    """
    if not (isinstance(test, Real) and 0 < test < 1):
        raise CrywolfError(
            f"The test share cannot be {test!r}.",
            f"Give a share between 0 and 1, such as {option('test', 0.2)}.",
        )
    seed = whole_number("seed", seed, least=0)
    rule = {"test_share": float(test), "seed": seed}
    if earlier is None and may_stay(items):
        from crywolf.jobs.lazy_split import split_in_engine

        if (lazy := split_in_engine(items, group, parent, columns, float(test), seed)) is not None:
            return _split(lazy.items, lazy.sizes, lazy.account, lazy.column, False, (), rule)
    sheet = read_table(_as_table(items), columns=columns, name="the items")
    require_rows(sheet.account)
    groups = read_groups(sheet, group, parent)
    tested = pl.Series(as_fractions(keyed_hash(groups.names, seed=seed, purpose=PURPOSE)) < test)
    if earlier is not None:
        tested = _earlier_sides(groups, earlier).fill_null(tested)
    sides = pl.Series([TRAIN, TEST]).gather(tested.cast(pl.UInt8))
    found = pl.DataFrame({"item": groups.items, "group": groups.names, "side": sides})
    sizes = side_sizes(nw.from_native(found.lazy()), grouped=groups.column is not None)
    account = sheet.account.without(sheet.frame.height - len(tested), "repeated")
    described = groups.column, groups.threads, groups.notes
    return _split(found, sizes.to_native().collect(), account, *described, rule)


def _split(
    items: Any,
    sizes: pl.DataFrame,
    account: Account,
    column: str | None,
    threads: bool,
    notes: tuple[str, ...],
    rule: dict[str, Any],
) -> Split:
    sides = dict.fromkeys((TRAIN, TEST), Side(0, 0, 0))
    sides |= {name: Side(*map(int, numbers)) for name, *numbers in sizes.iter_rows()}
    return Split(
        items=items,
        sides=sides,
        column=column,
        threads=threads,
        notes=(*notes, *_lopsided(sides[TEST].items / account.used, rule["test_share"])),
        inputs=(account,),
        **rule,
    )


def _as_table(items: Any) -> object:
    records = isinstance(items, list | tuple) and items and isinstance(items[0], Mapping)
    return items if records or isinstance(items, Mapping) or is_frame(items) else {"item": items}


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


def _lopsided(share: float, wanted: float) -> list[str]:
    if max(wanted / _FAR_OFF, 1 - (1 - wanted) * _FAR_OFF) < share < min(wanted * _FAR_OFF, 1):
        return []
    return [
        f"The test side has {percent(share)} of the items, far from {stated_percent(wanted)}. "
        "That happens when groups are few, or one is very large."
    ]
