"""An export as an ordinary table: of people's ratings, or of its models' scores."""

import polars as pl

from crywolf.data.cells import numbers
from crywolf.data.classes import class_key
from crywolf.data.roles import naming
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.tools.export import Export
from crywolf.tools.identity import items_of
from crywolf.tools.reading import export_of, tasks_of
from crywolf.tools.tool import Tool


def ratings_sheet(sheet: Sheet, tool: Tool) -> Sheet:
    """An export's classes, with a row for each rating."""
    export = export_of(sheet, tool, None, spans=False)
    rated = export.ratings.filter(~pl.col("skipped")).select("item", "rater", "label")
    gold = export.gold.select("item", gold="label")
    frame = _with_items(rated.join(gold, on="item", how="left", maintain_order="left"), export)
    return Sheet(
        frame=frame,
        account=export.account,
        rows=range(1, frame.height + 1),
        place="answer {}".format,
        typed=sheet.typed or not tool.typed_by_hand,
    )


def scores_sheet(sheet: Sheet, tool: Tool, positive: object, *, labelled: bool) -> Sheet:
    """A row for each item and model, with no score where the model made no prediction."""
    export = export_of(sheet, tool, None, spans=False)
    source = export.account.source
    scores = _named_scores(sheet, tool) if sheet.columns.get("score") else _scores(export, positive)
    models = scores.select(pl.col("model").unique(maintain_order=True))
    frame = export.items.select("item").join(models, how="cross", maintain_order="left_right")
    frame = frame.join(scores, on=["item", "model"], how="left", maintain_order="left")
    if labelled:
        frame = frame.join(_labels(export), on="item", how="left", maintain_order="left")
    frame = _with_items(frame, export)
    return Sheet(
        frame=frame,
        account=Account(source, frame.height, frame.height, sha256=export.account.sha256),
        rows=range(frame.height),
        first=0,
        place=lambda row: f"item {listing([frame['item'][row]])}",
    )


def _scores(export: Export, positive: object) -> pl.DataFrame:
    if not export.predictions["label"].count():
        raise CrywolfError(
            f"{export.account.source} is an export of {export.tool} that holds no model's "
            "predictions of a class.",
            f"If the tasks' data has scores, name them with {naming('score')}.",
        )
    return export.scores(positive)


def _named_scores(sheet: Sheet, tool: Tool) -> pl.DataFrame:
    """The scores that the user named among the export's own keys."""
    items = items_of(tasks_of(sheet, tool, None), sheet).ids
    scores = pl.Series(numbers(sheet, sheet.require("score")), nan_to_null=True)
    return pl.DataFrame({"item": items, "model": "model", "score": scores}).unique(
        maintain_order=True
    )


def _labels(export: Export) -> pl.DataFrame:
    """Each item's gold label, or else the one that all of its raters gave."""
    gold = export.gold.select("item", "label").drop_nulls()
    rated = export.ratings.select("item", "label").drop_nulls().join(gold, on="item", how="anti")
    keys = {name: class_key(name) for name in rated["label"].unique()}
    labels = rated.filter(pl.struct("item", pl.col("label").replace(keys)).is_first_distinct())
    if disputed := labels["item"].filter(labels["item"].is_duplicated()).n_unique():
        raise CrywolfError(
            f"The raters in {export.account.source} disagree on {disputed:,} of its items.",
            "Give the export to parity, as both the scores and the ratings.",
        )
    return pl.concat([gold, labels])


def _with_items(frame: pl.DataFrame, export: Export) -> pl.DataFrame:
    """Rows with their item's group, and under its text where that is the best id."""
    frame = frame.join(export.items, on="item", maintain_order="left")
    texts = export.items["text"].str.strip_chars().replace("", None)
    if not (export.own_ids or texts.has_nulls() or texts.is_duplicated().any()):
        frame = frame.with_columns(item="text")  # Unlike a made-up id, it can be looked up.
    unused = [c.name for c in frame if c.name in ("gold", "group") and not c.count()]
    return frame.drop("text", *unused)
