"""A model's scores with the items' groups and sides: what audits and studies draw from."""

import polars as pl
from sqlalchemy import Connection, or_

from crywolf.data import Sheet, read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.project.item_rows import expanded
from crywolf.project.settings import Settings
from crywolf.results.words import counted
from crywolf.store import bulk, frames
from crywolf.store.schema import items

TEST = "test"
CHANGED = "Out of date"


def models(connection: Connection) -> list[str]:
    return sorted(
        {*frames.names(connection, frames.SCORES), *frames.names(connection, frames.SPANS)}
    )


def model_named(connection: Connection, model: str | None) -> str:
    """The project's spelling of a model's name. None means the only one."""
    names = models(connection)
    if not names:
        raise CrywolfError("The project has no scores.", "Add some with: crywolf add scores FILE")
    found = [name for name in names if model is None or name.lower() == str(model).strip().lower()]
    if len(found) != 1:
        lack = "several models" if model is None else f"no model {listing([model])}, only"
        raise CrywolfError(
            f"The project has {lack}: {listing(names, most=20)}.",
            f"Choose one with {option('model')}.",
        )
    return found[0]


def scores_of(connection: Connection, model: str) -> pl.DataFrame:
    """`item`, `score` and perhaps `weight`. An item that goes to review has a null score."""
    scores = frames.read(connection, frames.SCORES, model)
    if scores is None:
        raise CrywolfError(
            f"The model {listing([model])} marks spans, and has no score for each item.",
            f"Audit its spans with: crywolf audit. Or choose another with {option('model')}.",
        )
    return scores


def digests(connection: Connection) -> list[str]:
    """These stay the same for as long as every model and the split do."""
    return frames.digests(connection, frames.SCORES, frames.SPANS, frames.SPLIT)


def groups_of(connection: Connection) -> pl.DataFrame:
    """`item` and `group`: as imported, or else as the split found them, or else the threads."""
    groups = bulk.read_groups(connection)
    if not groups.is_empty():
        return groups
    split = frames.read(connection, frames.SPLIT)
    if split is not None and "group" in split.columns and not split["group"].is_unique().all():
        return split.select("item", "group")
    threads = _threads(connection)
    return groups if threads is None else threads


def _threads(connection: Connection) -> pl.DataFrame | None:
    """Each item with its thread's root as its `group`, if a field says what the items reply to."""
    # Every name for that field has one of these words. Most projects are spared reading the fields.
    named = or_(*(items.c.fields.icontains(word) for word in ("parent", "reply")))
    if not bulk.has_any(connection, items, named):
        return None
    from crywolf.jobs.split import read_groups

    found = read_groups(grouping_fields(connection), None, None)
    if found.names.is_unique().all():
        return None
    return pl.DataFrame({"item": found.items, "group": found.names})


def grouping_fields(connection: Connection) -> Sheet:
    """Every item, with whatever could name its group or its parent."""
    rows = expanded(bulk.read_items(connection, ["group", "fields"]))
    rows = rows.select(c for c in rows if c.name == "item" or c.is_not_null().any())
    return read_table(rows.sort("item"), name="the project")


def with_groups(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    groups = groups_of(connection)
    return rows if groups.is_empty() else rows.join(groups, "item", "left", maintain_order="left")


def on_test_side(connection: Connection, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The rows that no model was trained on, and a note on any that the split does not cover."""
    split = frames.read(connection, frames.SPLIT)
    if split is None:
        return rows, []
    _require_whole_groups(split, bulk.read_groups(connection))
    tested = rows.join(split.filter(side=TEST), "item", "semi", maintain_order="left")
    if tested.is_empty() and not rows.is_empty():
        raise CrywolfError(
            "None of these items is on the test side of the project's split.",
            "If they came after the split, extend it with: crywolf split",
        )
    notes = ["Only the test side of the split is used."]
    if late := rows.join(split, "item", "anti")["item"].n_unique():
        notes.append(
            f"Left out: {counted(late, 'item')} on neither side. To place them, run: crywolf split"
        )
    return tested, notes


def _require_whole_groups(split: pl.DataFrame, groups: pl.DataFrame) -> None:
    sides = groups.join(split.select("item", "side"), "item").group_by("group")
    torn = sides.agg(pl.col("side").n_unique()).filter(pl.col("side") > 1)["group"].sort()
    if len(torn):
        raise CrywolfError(
            f"The groups {listing(torn.to_list())} have items on both sides of the split, so the "
            "test side is not independent of training.",
            "Split again with: crywolf split --replace",
        )


def on_training_side(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The items among these that the split now gives to training."""
    split = frames.read(connection, frames.SPLIT)
    trained = rows.clear() if split is None else split.filter(pl.col("side") != TEST)
    return trained.select("item").join(rows, "item", "semi")


def differing(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """The items whose rows are not the same in both, as far as the new columns go."""
    both = pl.concat([new, old], how="diagonal_relaxed").select(new.columns)
    return both.filter(both.is_unique()).select(pl.col("item").unique().sort())


def without_content(connection: Connection, rows: pl.DataFrame, settings: Settings) -> list[str]:
    """A note if raters would see nothing of some of these items but their ids.

    `rows` may bring a `text` or an `image` that the project does not have yet.
    """
    rows = rows.select("item", pl.col("^(text|image)$").name.prefix("own ")).unique("item")
    found = rows.join(bulk.read_items(connection, ["text", "image"], rows["item"]), "item", "left")
    bare = found.select(pl.all_horizontal(pl.exclude("item").is_null()).sum()).item()
    if settings.show or not bare:
        return []
    return [
        f"Of the first {counted(found.height, 'item')}, {bare:,} had no text or image when drawn, "
        "so their cards show only an id until you run: crywolf add items FILE"
    ]


def require_scored(unscored: pl.Series, model: str, sample: str) -> None:
    """Leaving them out would hide the positives among them."""
    if len(unscored):
        raise CrywolfError(
            f"The model {listing([model])} has no score for {counted(len(unscored), 'item')} of "
            f"{sample}: {listing(unscored.to_list(), most=3)}.",
            "Add their scores. If it never acts on them, add them with blank scores and "
            f"{option('missing', 'review')}.",
        )
