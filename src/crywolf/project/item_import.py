"""Items into the store. A blank may be filled in later; a change needs the user's word."""

import json
from collections.abc import Callable
from dataclasses import dataclass

import polars as pl
from sqlalchemy import Connection, select

from crywolf.data.matching import no_overlap
from crywolf.errors import CrywolfError, listing, option
from crywolf.project.settings import Settings
from crywolf.results.words import counted
from crywolf.store import bulk, frames, jobs
from crywolf.store.schema import items, ratings, tasks


@dataclass(frozen=True)
class Merged:
    """How many rows were `new`, `changed` something stored, or said the `same` again."""

    new: int = 0
    changed: int = 0
    same: int = 0

    def __add__(self, other: "Merged") -> "Merged":
        return Merged(self.new + other.new, self.changed + other.changed, self.same + other.same)


def merge_items(
    connection: Connection,
    rows: pl.DataFrame,
    source: str,
    *,
    replace: bool = False,
    tell: Callable[[int], None] = lambda done: None,
) -> Merged:
    """Store `rows`, which has distinct ids in `item` and any of the other columns of items."""
    stored, parts = bulk.count(connection, items), rows.columns[1:]
    # In the order of the index, both databases take rows several times faster.
    rows = rows.with_row_index("position", stored).sort("item")
    new = changed = done = 0
    for some in rows.iter_slices(bulk.ROWS_AT_ONCE):
        old = bulk.read_items(connection, parts, some["item"] if stored else some["item"].clear())
        fresh = some.join(old, "item", "anti", maintain_order="left")
        bulk.insert_rows(connection, "items", fresh)
        if parts and old.height:
            both = some.join(old, "item", suffix="_old", maintain_order="left")
            updates = _updates(connection, both, parts, source, replace)
            bulk.update_items(connection, updates)
            changed += updates.height
        new, done = new + fresh.height, done + some.height
        tell(done)
    return Merged(new, changed, rows.height - new - changed)


def mention_items(connection: Connection, rows: pl.DataFrame, source: str) -> list[str]:
    """Make sure that the items of some scores or ratings exist, and note any new ones."""
    query = select(items.c.item).where(items.c.text.is_not(None) | items.c.image.is_not(None))
    bare = "text" not in rows.columns or rows["text"].is_null().all()
    others = connection.scalars(query.limit(1000)).all() if bare else []
    new = merge_items(connection, rows, source).new
    if others and new == rows.height:
        error = no_overlap(source, rows["item"], "the project", pl.Series(others))
        raise CrywolfError(error.problem, f"{error.hint} If they are new, add the items first.")
    lack = ", with no text. For that, run: crywolf add items FILE" if bare else "."
    return [f"Also added {counted(new, 'new item')}{lack}"] if new else []


def _updates(
    connection: Connection, both: pl.DataFrame, parts: list[str], source: str, replace: bool
) -> pl.DataFrame:
    """The stored items that the rows fill in or change, as they will be."""
    both = both.filter(
        pl.any_horizontal(
            pl.col(p).is_not_null() & pl.col(p).ne_missing(pl.col(f"{p}_old")) for p in parts
        )
    )
    clashes = {p: both.filter(pl.col(p) != pl.col(f"{p}_old"))["item"].to_list() for p in parts}
    if clashes.pop("fields", None):
        both = _with_merged_fields(both, clashes)
    clashes = {part: ids for part, ids in clashes.items() if ids}
    if clashes and not replace:
        part, ids = next(iter(clashes.items()))
        raise CrywolfError(
            f"{source} gives the item {listing(ids[:1])} another {part} than the project has. "
            "Nothing was added.",
            "Give new items new ids. To correct the project's, run: crywolf add items FILE with "
            f"{option('replace')}.",
        )
    seen = {
        "text",
        "image",
        *(f"field {name.lower()!r}" for name in Settings.read(connection).show),
    }
    if in_view := [item for part, ids in clashes.items() if part.lower() in seen for item in ids]:
        _require_unused(connection, in_view, source)
    merged = both.with_columns(pl.coalesce(p, f"{p}_old") for p in parts)
    differs = pl.any_horizontal(pl.col(p).ne_missing(pl.col(f"{p}_old")) for p in parts)
    return merged.filter(differs).select("item", *parts)


def _with_merged_fields(both: pl.DataFrame, clashes: dict[str, list[str]]) -> pl.DataFrame:
    merged = []
    for item, given, saved in both.select("item", "fields", "fields_old").iter_rows():
        old = json.loads(saved or "{}")
        new = {k: v for k, v in json.loads(given).items() if v is not None and v != old.get(k)}
        for name in new:
            if old.get(name) is not None:
                clashes.setdefault(f"field {name!r}", []).append(item)
        merged.append(json.dumps(old | new, ensure_ascii=False) if new else saved)
    return both.with_columns(fields=pl.Series(merged, dtype=pl.String))


def _require_unused(connection: Connection, ids: list[str], source: str) -> None:
    """Ratings, spans and a running job's scores are all about the content as it was."""
    changed = pl.DataFrame({"item": ids})
    uses: dict[str, pl.DataFrame | None] = {
        why: bulk.frame_of(connection, select(table.c.item).distinct())
        for why, table in (("has been rated", ratings), ("has been put to raters", tasks))
    }
    for model in frames.names(connection, frames.SPANS):
        uses[f"has spans from {listing([model])}"] = frames.read(connection, frames.SPANS, model)
    for job in jobs.every_job(connection):
        if not job.closed:
            uses[f"is in the pool of {job.name}"] = frames.read(connection, frames.POOL, job.name)
    for why, used in uses.items():
        if used is not None and (found := changed.join(used, "item", "semi")).height:
            raise CrywolfError(
                f"{source} changes what raters see of the item {listing([found['item'][0]])}, "
                f"which {why}. Nothing was added.",
                "Add the changed item under a new id.",
            )
