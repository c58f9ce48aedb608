"""What another tool's export holds, in one form for all tools."""

from dataclasses import dataclass

import polars as pl

from crywolf.data.classes import class_key, positive_classes, several
from crywolf.results import Account

SPANS = pl.List(pl.Struct({"start": pl.Int64, "end": pl.Int64, "label": pl.String}))
_TEXT = pl.String()
RATINGS = pl.Schema(
    {"item": _TEXT, "rater": _TEXT, "label": _TEXT, "spans": SPANS}
    | {"time": pl.Datetime("us", "UTC"), "seconds": pl.Float64(), "note": _TEXT}
    | {"skipped": pl.Boolean(), "batch": _TEXT, "key": _TEXT}
)
ITEMS = pl.Schema({"item": _TEXT, "text": _TEXT, "group": _TEXT})
GOLD = pl.Schema({"item": _TEXT, "label": _TEXT, "spans": SPANS})
PREDICTIONS = pl.Schema({**GOLD, "model": _TEXT, "confidence": pl.Float64()})


@dataclass(frozen=True, kw_only=True)
class Export:
    """The answers to one `question` in the export of one `tool`.

    `ratings` has `item`, `rater`, `label`, `spans`, `time`, `seconds`, `note`, `skipped`, `batch`
    (the audit or study, where the task came from `write_batch`) and `key`. An answer keeps its key
    in every later export, even when it is changed. A skip has no label or spans, and `account`
    counts it as left out. `withdrawn` has the keys of answers that no longer count, such as work
    that was rejected after an earlier export.

    `items` has `item`, `text` and `group`. Where `own_ids` is false the export has none of the
    user's ids: each is made from the item's content, and items must be matched by their text.
    `gold` has `item`, `label` and `spans`; `predictions` has those, `model`, and `confidence` as
    it was given. `of_class` says that the tool defines it as the confidence in that `label`.
    """

    tool: str
    question: str | None
    ratings: pl.DataFrame
    items: pl.DataFrame
    own_ids: bool
    gold: pl.DataFrame
    predictions: pl.DataFrame
    of_class: bool
    withdrawn: tuple[str, ...]
    account: Account

    @property
    def batches(self) -> list[str]:
        """The names of the audits and studies that the answers are for."""
        return self.ratings["batch"].drop_nulls().unique(maintain_order=True).to_list()

    def scores(self, positive: object) -> pl.DataFrame:
        """`item`, `model` and `score` for each prediction of a class; higher is more positive."""
        labels = pl.concat([self.ratings["label"], self.gold["label"]])
        return _scores(self.predictions, labels, positive, of_class=self.of_class)


def _scores(
    predictions: pl.DataFrame, labels: pl.Series, positive: object, *, of_class: bool
) -> pl.DataFrame:
    """`item`, `model` and `score`. `labels` are people's.

    A prediction's number may be the confidence in whichever class was predicted, or the chance of
    one fixed class. Where both fit, they still agree on the items predicted positive, so those
    keep their number and the others get 0.
    """
    given = predictions.drop_nulls("label").unique(
        ["item", "model"], keep="last", maintain_order=True
    )
    names = pl.concat([given["label"], labels.drop_nulls()]).unique().sort().to_list()
    keys = set(map(class_key, names))
    if not keys & set(map(class_key, several(positive))):
        positive_classes(names, positive)  # Refuses all but an evident class.
    wanted = {class_key(name) for name in several(positive)} or {"1"}
    two_classes = len(keys | wanted) <= 2
    said = pl.col("label").is_in([name for name in names if class_key(name) in wanted])
    number = pl.col("confidence")
    yes, no = number.filter(said), number.filter(~said)
    in_range = number.is_between(0, 1).all() & two_classes
    of_positive = (no.min() < 0.5) & (no.max() <= yes.min()).fill_null(True) & (not of_class)
    of_negative = (yes.min() < 0.5) & (yes.max() <= no.min()) & (not of_class)
    of_predicted = (number.min() >= 0.5) & ((no.max() > yes.min()) | of_class)
    score = (
        pl.when(number.is_null().all())
        .then(said.cast(pl.Float64))
        .when(in_range & of_positive)
        .then(number)
        .when(in_range & of_negative)
        .then(1 - number)
        .when(in_range & of_predicted)
        .then(pl.when(said).then(number).otherwise(1 - number))
        .when(number.min() >= 0)
        .then(pl.when(said).then(number).otherwise(0.0))
        .otherwise(said.cast(pl.Float64))
    )
    return given.select("item", "model", score=score.over("model"))
