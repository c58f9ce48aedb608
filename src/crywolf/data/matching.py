"""Finding one table's items in another, and saying why none are there."""

import polars as pl

from crywolf.data.roles import naming
from crywolf.errors import CrywolfError, listing
from crywolf.results.arrays import Ints

_SLIPS = {
    "leading zeros, which spreadsheets drop": pl.first().str.strip_chars_start("0"),
    "letter case": pl.first().str.to_lowercase(),
    "a trailing '.0', from ids saved as decimals": pl.first().str.replace(r"[.,]0+$", ""),
}


def positions_in(ids: pl.Series, wanted: pl.Series, *, distinct: bool = True) -> Ints:
    """The position in `ids` of each of `wanted`, or -1; the first, if they are not `distinct`."""
    known = ids.rename("id").to_frame().with_row_index("position")
    known = known if distinct else known.unique("id", keep="first")
    joined = wanted.rename("id").to_frame().join(known, on="id", how="left", maintain_order="left")
    return joined["position"].cast(pl.Int64).fill_null(-1).to_numpy()


def no_overlap(source: str, ids: pl.Series, other: str, other_ids: pl.Series) -> CrywolfError:
    """The error for two tables that have no item in common."""
    slip = id_slip(ids, other_ids)
    return CrywolfError(
        f"No item is in both {source} (ids such as {listing(ids.head(3).to_list())}) and {other} "
        f"({listing(other_ids.head(3).to_list())}).",
        f"The ids differ only by {slip}. Ids are text: save them the same way in both."
        if slip
        else f"Check that both are about the same items, or name the ids with {naming('item')}.",
    )


def id_slip(ids: pl.Series, others: pl.Series) -> str | None:
    """The usual accident that would make some of these ids the others, if there is one."""
    for slip, undo in _SLIPS.items():
        ours, theirs = (side.to_frame().select(undo).to_series() for side in (ids, others))
        if ours.is_in(theirs.implode()).any():
            return slip
    return None
