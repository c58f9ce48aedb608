"""Tables about the same items, cut into slices by columns that any one of them has."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from crywolf.data.cells import id_texts, no_overlap
from crywolf.data.limits import limit
from crywolf.data.roles import plain_name
from crywolf.data.scores.views import BLANK
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing, option

MOST_PARTS = 200
"""Each slice takes a whole analysis."""


def cut(
    sheets: Sequence[Sheet], by: Sequence[str], items: Sheet | None
) -> tuple[dict[str, list[Sheet]], bool]:
    """Each slice of the last sheet, in order of name, with the same slice of every other.

    A sheet that lacks a column goes by its items' values in another, or in `items`. The flag says
    whether that placed every row of the other sheets.
    """
    holders = [*reversed(sheets), *filter(None, [items])]
    keys = [_keys(sheet, by, holders) for sheet in sheets]
    is_placed = not any(each["slice"].has_nulls() for each in keys[:-1])
    spelt = (
        keys[-1].fill_null(BLANK).group_by("key", maintain_order=True).agg(pl.col("slice").first())
    )
    hint = f"Check that {listing(by)} is what to slice by."
    limit(spelt.height, MOST_PARTS, "slices", sheets[-1].account.source, hint)
    keys[-1] = keys[-1].fill_null(BLANK)
    return {
        name: [_rows(s, k.filter(key=key)["row"], by) for s, k in zip(sheets, keys, strict=True)]
        for key, name in spelt.sort("key").iter_rows()
    }, is_placed


def _column(sheet: Sheet, name: str) -> pl.Series | None:
    alike = [column for column in sheet.frame if plain_name(column.name) == plain_name(name)]
    return next((column for column in alike if column.name == name), next(iter(alike), None))


def _keys(sheet: Sheet, by: Sequence[str], holders: Sequence[Sheet]) -> pl.DataFrame:
    """Each `row` with its `slice`, and a `key` that is the same in any letter case."""
    rows = pl.DataFrame({"row": pl.int_range(sheet.frame.height, eager=True)})
    for at, name in enumerate(by):
        holder = next((each for each in (sheet, *holders) if _column(each, name) is not None), None)
        if holder is None or (column := _column(holder, name)) is None:
            known = [c.name for each in holders for c in each.spare()]
            raise CrywolfError(
                f"There is no column {listing([name])} to slice by.",
                f"Choose from {listing([*dict.fromkeys(known), 'rule'], most=20)}, or give a table "
                f"of the items that has it with {option('items')}.",
            )
        values = id_texts(column).fill_null(BLANK).rename(str(at))
        if holder is sheet:
            rows = rows.with_columns(values.gather(rows["row"]))
            continue
        ours, theirs = (id_texts(each.require_ids()).rename("item") for each in (sheet, holder))
        if not ours.is_in(theirs.implode()).any():
            raise no_overlap(sheet.account.source, ours, holder.account.source, theirs)
        rows = rows.with_columns(ours.gather(rows["row"]))
        rows = rows.join(
            pl.DataFrame([theirs, values]).unique(), "item", "left", maintain_order="left"
        )
    named = pl.concat_str(map(str, range(len(by))), separator=" / ")
    return rows.select("row", slice=named, key=named.str.to_lowercase())


def _rows(sheet: Sheet, rows: pl.Series, by: Sequence[str]) -> Sheet:
    """Without the columns `by`, which could be taken for a rater's or a judge's."""
    others = ~pl.int_range(sheet.frame.height, eager=True).is_in(rows.implode())
    part = sheet.without(others, "of other slices")
    idle = {
        c.name for name in by if (c := _column(sheet, name)) is not None and sheet.is_spare(c.name)
    }
    return replace(part, frame=part.frame.drop(idle))
