"""One sheet of past decisions, as the items, scores and ratings that it holds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Columns, Sheet
from crywolf.errors import listing
from crywolf.project import frame_import
from crywolf.project.decision_columns import with_roles
from crywolf.project.imported import Imported, logged
from crywolf.project.item_import import merge_items
from crywolf.project.item_rows import checked_ids, item_rows, items_sheet
from crywolf.project.rating_import import merge_history, with_extras
from crywolf.project.rating_rows import Incoming, checked_rows, from_table, with_reasons
from crywolf.project.settings import Settings

_OF_A_DECISION = ("rater", "label", "score", "round", "model")


@dataclass(frozen=True)
class Decisions:
    """`scores` is None where the sheet has none. `notes` say how it was read."""

    items: pl.DataFrame
    scores: Sheet | None
    ratings: Incoming
    notes: list[str]


def read_decisions(source: object, columns: Columns | None, settings: Settings) -> Decisions:
    """An item may have several rows, as after an appeal. Its fields are those of the first."""
    sheet = with_roles(items_sheet(source, columns), settings.positive)
    ratings, ids = from_table(sheet, None, []), checked_ids(sheet)
    own = [column.name for role in _OF_A_DECISION if (column := sheet.find(role)) is not None]
    first = sheet.without(~ids.is_first_distinct(), "repeated")
    kept = {role: name for role, name in sheet.columns.items() if role not in _OF_A_DECISION}
    items, _ = item_rows(replace(first, frame=first.frame.drop(own), columns=kept))
    notes = [_on_classes(ratings.rows["label"], settings), _on_cards(sheet, items, settings.show)]
    return Decisions(items, _scores(sheet, ids), ratings, notes)


def store_decisions(
    connection: Connection,
    found: Decisions,
    model: str | None,
    replace: bool,
    tell: Callable[[int], None],
) -> Imported:
    account, notes = found.ratings.account, list(found.notes)
    stored = {"items": merge_items(connection, found.items, account.source, replace=replace)}
    rows = checked_rows(connection, found.ratings, notes)
    rows = with_reasons(rows, False, account.source)
    merged = merge_history(connection, rows, account.source, replace=replace, tell=tell)
    merged = with_extras(connection, found.ratings, merged, replace, notes)
    if found.scores is not None:
        what, stored["scores"], accounts = frame_import.merge_models(
            connection, found.scores, model, missing="review", replace=replace
        )
        notes += [f"Of the {what}: {n:,} {why}." for a in accounts for why, n in a.remarks.items()]
    also = [
        logged(connection, what, part, [account], []).sentences()[0]
        for what, part in stored.items()
        if part.new or part.changed
    ]
    return logged(
        connection, "decisions", merged, [account], [*filter(None, [" ".join(also)]), *notes]
    )


def _scores(sheet: Sheet, ids: pl.Series) -> Sheet | None:
    """A row for each item's score. One that was given on any of its rows is no blank."""
    if (scores := sheet.find("score")) is None:
        return None
    model = [] if (column := sheet.find("model")) is None else [column.rename("model")]
    rows = pl.DataFrame([ids, scores.rename("score"), *model])
    elsewhere = pl.col("score").is_null() & pl.col("score").is_not_null().any().over("item")
    needless = rows.select(elsewhere | ~pl.struct(pl.all()).is_first_distinct()).to_series()
    roles = {role: name for role, name in sheet.columns.items() if role != "image"}
    return replace(sheet.without(needless, "repeated"), columns=roles)


def _on_classes(labels: pl.Series, settings: Settings) -> str:
    """A second spelling of the positive class would count as negative, so show them all."""
    tally = labels.value_counts().sort("count", "label", descending=[True, False])
    new = [name for name in tally["label"] if settings.class_named(name) is None]
    positive = replace(settings, classes=(*settings.classes, *new)).require_sides()
    counts = ", ".join(f"{number:,} {listing([name])}" for name, number in tally.head(20).rows())
    return f"The decisions are {counts}. The model looks for {listing(positive)}."


def _on_cards(sheet: Sheet, items: pl.DataFrame, show: Collection[str]) -> str:
    seen = [column.name for column in [sheet.find("text")] if column is not None]
    seen += [*(["the image"] if "image" in items.columns else []), *show]
    return (
        f"Raters will see only {listing(seen) or 'the id'}. To show other columns, run: crywolf "
        "settings --show A,B"
    )
