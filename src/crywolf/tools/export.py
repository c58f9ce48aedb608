"""What another tool's export holds, in one form for all tools."""

from dataclasses import dataclass

import polars as pl

from crywolf.results import Account
from crywolf.tools.scoring import scores_of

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
    it was given.
    """

    tool: str
    question: str | None
    ratings: pl.DataFrame
    items: pl.DataFrame
    own_ids: bool
    gold: pl.DataFrame
    predictions: pl.DataFrame
    withdrawn: tuple[str, ...]
    account: Account

    @property
    def batches(self) -> list[str]:
        """The names of the audits and studies that the answers are for."""
        return self.ratings["batch"].drop_nulls().unique(maintain_order=True).to_list()

    def scores(self, positive: object) -> pl.DataFrame:
        """`item`, `model` and `score` for each prediction of a class; higher is more positive."""
        labels = pl.concat([self.ratings["label"], self.gold["label"]])
        return scores_of(self.predictions, labels, positive, tool=self.tool)
