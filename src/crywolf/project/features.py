"""A project's items as a table that a model can learn from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError
from crywolf.project import pools
from crywolf.project.pools import expanded
from crywolf.store import bulk, frames
from crywolf.store.database import Database
from crywolf.store.schema import Reason

if TYPE_CHECKING:
    from crywolf.data.features import Features

LOOKS = [Reason.SECOND_LOOK.value, Reason.HIDDEN_CHECK.value]
_LABEL = "consensus of ratings"


def project_features(
    database: Database,
    *,
    use: Sequence[str] | None = None,
    test_side: bool = False,
    labelled: bool = True,
    ignoring: Sequence[str] = (),
) -> "Features":
    """`Project.features`, in the order of arrival. Without `labelled`, no rating is read.

    Ratings that were asked for a reason in `ignoring` do not count.
    """
    from crywolf.data.features import read_features

    with database.reading() as connection:
        rows = bulk.read_items(connection, ["position", "text", "fields"])
        if rows.is_empty():
            raise CrywolfError("The project has no items.", "Add some: crywolf add items FILE")
        rows = expanded(rows.sort("position").drop("position"))
        rows = pools.with_groups(connection, rows)
        split = None if test_side else frames.read(connection, frames.SPLIT)
        labels = consensus_labels(connection, ignoring) if labelled else None
    if rows["text"].is_null().all():
        rows = rows.drop("text")
    if labels is not None:
        rows = rows.join(labels.rename({"label": _LABEL}), "item", "left", maintain_order="left")
    # A field that is called `label` or `body` is only a field.
    roles = {"item": "item", "text": "text", "group": "group", "label": _LABEL}
    columns = {role: name if name in rows.columns else None for role, name in roles.items()}
    sheet = read_table(rows, columns=columns, name="the project")
    ids = rows["item"]
    sheet = replace(sheet, place=lambda row: f"item {ids[row]!r}")
    if split is not None:
        tested = ids.is_in(split.filter(side=pools.TEST)["item"].implode())
        sheet = sheet.without(tested, "on the test side")
    return read_features(sheet, use=use)


def rated_features(
    database: Database,
    use: Sequence[str] | None,
    *,
    test_side: bool = False,
    ignoring: Sequence[str] = (),
) -> "Features":
    table = project_features(database, use=use, test_side=test_side, ignoring=ignoring)
    if not table.classes:
        raise CrywolfError("The project has no ratings.", "Add some: crywolf add ratings FILE")
    return table


def consensus_labels(connection: Connection, ignoring: Sequence[str] = ()) -> pl.DataFrame:
    """`item` and `label`. Gold comes first, then an adjudicator's ruling, then the consensus.

    One rater's later look outranks a lone earlier rating: it was asked for with more care.
    """
    rated = bulk.read_ratings(connection, ["label", "reason"], *bulk.LABELLED).filter(
        ~pl.col("reason").is_in(ignoring)
    )
    looked = pl.col("reason").is_in(LOOKS)
    lookers = pl.when(looked).then("rater").drop_nulls().n_unique()
    one_each = ((lookers == 1) & ((~looked).sum() <= 1)).over("item")
    ranked = [
        rated.filter(reason=Reason.ADJUDICATION.value).reverse(),
        rated.filter(looked & one_each).reverse()
        if rated.select(looked.any()).item()
        else rated[:0],
    ]
    if (gold := frames.read(connection, frames.GOLD)) is not None:
        ranked.insert(0, gold)
    if rated["item"].is_duplicated().any() and rated["label"].n_unique() > 1:
        ranked.append(cw.consensus(read_table(rated.drop("reason"), name="the project")).items)
    else:
        ranked.append(rated)
    labels = pl.concat(part.select(pl.col("item", "label").cast(pl.String)) for part in ranked)
    return labels.drop_nulls().unique("item", keep="first", maintain_order=True)
