"""One row for each item, from a table that may hold several."""

from collections.abc import Sequence

import narwhals as nw

from crywolf.data.engines.engine import POSITION, SPREAD, Engine, Frame
from crywolf.data.roles import naming
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account

ITEM = "item"
_SAMPLED = 1_000_000


def has_repeats(frame: Frame, engine: Engine, rows: int) -> bool:
    """Whether an id recurs, among all of a million or so ids picked by their hash.

    Repeats that could move a figure are thousands of ids, such as a day loaded twice, or else
    thousands of rows with one id, such as "unknown". For those, some rows are picked by position.
    """
    ids = frame.select(ITEM)
    if rows > _SAMPLED:
        among = -(-rows // _SAMPLED)
        ids = engine.with_spread(engine.with_positions(ids, POSITION), ITEM, among)
        ids = ids.filter((nw.col(SPREAD) == 0) | (nw.col(POSITION) % (4 * among + 1) == 0))
    twice = ids.group_by(ITEM).agg(nw.len()).filter(nw.col("len") > 1, ~nw.col(ITEM).is_null())
    return not engine.collect(twice.head(1)).is_empty()


def merged(
    frame: Frame, engine: Engine, account: Account, *, widened: bool = False
) -> tuple[Frame, Account]:
    """The frame with each item's rows as one. They must agree, but for blanks if `widened`."""
    facts = [name for name in frame.columns if name != ITEM]
    frame = engine.by_key(frame, ITEM, account.used, lambda part: _one_each(part, facts, widened))
    examples = {name: nw.when(nw.col(f"{name} differs")).then(nw.col(ITEM)).min() for name in facts}
    found = engine.collect(frame.select(nw.len(), **examples)).row(0, named=True)
    if (name := next((name for name in facts if found[name] is not None), None)) is not None:
        raise CrywolfError(
            f"{account.source} repeats the item {listing([str(found[name])])} with another "
            f"{name.split()[0]}.",
            "Keep one row for each item. If that column does not hold the items' ids, name the one "
            f"that does with {naming('item')}.",
        )
    why = "that only add a model's score to an item" if widened else "repeated"
    return frame.select(ITEM, *facts), account.without(account.used - found["len"], why)


def no_item(source: str) -> CrywolfError:
    return CrywolfError(f"{source} has a row with no item.", "Fill it in, or drop the row.")


def _one_each(frame: Frame, facts: Sequence[str], widened: bool) -> Frame:
    sums = {f"least {name}": nw.col(name).min() for name in facts}
    differs = {name: nw.col(name) != nw.col(f"least {name}") for name in facts}
    for name in () if widened else facts:
        sums[f"filled {name}"] = nw.col(name).count()
        differs[name] |= nw.col(f"filled {name}").is_between(0, nw.col("len"), "none")
    items = frame.group_by(ITEM).agg(nw.len(), *(nw.col(name).max() for name in facts), **sums)
    return items.select(ITEM, *facts, **{f"{name} differs": d for name, d in differs.items()})
