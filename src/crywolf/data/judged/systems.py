"""Which system each row is from, and which rows answer one question."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals as nw
import polars as pl

from crywolf.data.cells import (
    has_single_values,
)
from crywolf.data.classes import natural_key
from crywolf.data.engines.engine import ITEM, Engine, Frame
from crywolf.data.engines.polars import Polars
from crywolf.data.groups import group_columns
from crywolf.data.limits import MOST_SYSTEMS, limit
from crywolf.data.roles import (
    column_named,
)
from crywolf.data.sheet import Sheet
from crywolf.data.table import Cells, Table
from crywolf.errors import listing

SYSTEM, VALUE, LOT = "system", "value", "lot"
ALL = "all"
"""The only system of a table that is not cut into several."""
OWN_SYSTEM, OWN_ID, OWN_LABEL = "system of the row", "id of the row", "label of the row"


def _joined(table: Table, name: str, columns: Sequence[pl.Series], blank: str | None) -> Table:
    """With a column of text that joins these."""
    cells: dict[str, Cells] = {f"part {at}": ("ids", each) for at, each in enumerate(columns)}
    parts = [nw.col(each).cast(nw.String) for each in cells]
    parts = [each if blank is None else each.fill_null(blank) for each in parts]
    text = nw.concat_str(parts, separator=" / ") if len(parts) > 1 else parts[0]
    return table.deriving(cells, lambda frame: frame.with_columns(text=text), {name: "text"})


def mapped(engine: Engine, cell: nw.Expr, values: Mapping[Any, str | float], kind: Any) -> nw.Expr:
    """Each cell's value, or null. Spark Connect has no `replace_strict`."""
    if isinstance(engine, Polars) and values:
        return cell.replace_strict(values, default=None, return_dtype=kind)
    cells = defaultdict(list)
    for key, value in values.items():
        cells[value].append(key)
    cases = [nw.when(cell.is_in(own)).then(nw.lit(value, kind)) for value, own in cells.items()]
    return nw.coalesce(*cases, nw.lit(None, kind))


def with_value(table: Table, name: str, cells: Cells | None, value: nw.Expr) -> Table:
    """With a column that has this `value`, in which the `cells` are called "cell"."""

    def query(frame: Frame) -> Frame:
        return frame.with_columns(derived=value)

    any_column = next(filter(has_single_values, table.head.frame))
    return table.deriving({"cell": cells or ("classes", any_column)}, query, {name: "derived"})


def with_systems(table: Table, by: Sequence[str]) -> tuple[Table, list[str], dict[str, str]]:
    """With each row's system as a code; their names; and the roles for the account."""
    source = table.account.source
    names = [column_named(table.head.frame.columns, each, source) for each in by]
    if not names:
        return (
            with_value(table, OWN_SYSTEM, None, nw.lit(0, nw.Int8)).viewed({SYSTEM: OWN_SYSTEM}),
            [ALL],
            {},
        )
    table = _joined(table, OWN_SYSTEM, [table.head.frame[each] for each in names], "(blank)")
    column = table.head.frame[OWN_SYSTEM]
    systems = sorted(table.distinct(column, most=100 * MOST_SYSTEMS)["c0"], key=natural_key)
    hint = "Cut by a column with fewer values, such as the system or the rule."
    limit(len(systems), MOST_SYSTEMS, f"or more values of {listing(names)}", source, hint)
    code = table.engine.coded(nw.col("cell"), [pl.Series([each]) for each in systems])
    table = with_value(table, OWN_SYSTEM, ("classes", column), code)
    roles = {SYSTEM: OWN_SYSTEM, **{f"{SYSTEM} {at}": name for at, name in enumerate(names)}}
    return table.viewed(roles), systems, {SYSTEM: ", ".join(names)}


def system_columns(sheet: Sheet) -> list[str]:
    return [str(name) for role, name in sheet.columns.items() if role.startswith(f"{SYSTEM} ")]


def with_units(
    table: Table, ids: pl.Series | None, paired: str | None, shown: dict[str, str], needs_ids: bool
) -> tuple[Table, dict[str, str]]:
    """Pairs become groups. Where systems share an id, an item is known by the id and its system."""
    sheet, cutting = table.head, system_columns(table.head)
    if paired is not None:
        paired = column_named(sheet.frame.columns, paired, sheet.account.source)
        ids = sheet.frame[paired] if ids is None and needs_ids else ids
    ids = sheet.require_ids() if ids is None and needs_ids else ids
    if ids is not None:
        shown, table = {"item": ids.name, **shown}, table.viewed({"item": ids.name})
        frame = table.select(item=("ids", ids))
        if cutting and table.engine.has_repeats(frame, ITEM, table.account.used):
            parts = [ids, *(sheet.frame[each] for each in cutting)]
            table = _joined(table, OWN_ID, parts, "(blank)").viewed(
                {"item": OWN_ID, "id": ids.name}
            )
            paired = paired or (None if group_columns(sheet) else ids.name)
    if paired is None:
        return table, shown
    ties = {role: column.name for role, column in group_columns(sheet).items()}
    free = next((role for role in ("group", "thread") if role not in ties), "thread")
    ties |= {} if paired in ties.values() else {free: paired}
    return table.viewed(ties), {**shown, "pair": paired}
