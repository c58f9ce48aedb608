"""Each rater as a point beside the model's curve."""

import polars as pl

from crywolf.raters.parity_inputs import Compared
from crywolf.raters.shares import TOO_FEW, named, shares


def each_rater(compared: Compared, confidence: float) -> pl.DataFrame:
    """Each rater's precision, recall and accuracy, on their own items, the busiest first."""
    judged = compared.judged
    unit = judged.item if compared.groups is None else compared.groups[judged.item]
    table = pl.DataFrame({"rater": judged.rater}).group_by("rater").len("items")
    for name, hits, total in (
        ("precision", judged.right_call, judged.call),
        ("recall", judged.right_call, judged.reference),
        ("accuracy", judged.agrees, 1),
    ):
        parts = {"hits": hits * judged.weight, "total": total * judged.weight}
        rows = pl.DataFrame({"rater": judged.rater, "unit": unit, **parts})
        each = shares(rows, ["rater"], confidence).select("rater", *named(name))
        table = table.join(each, on="rater", how="left")
    return table.with_columns(
        compared.ratings.raters.gather(table["rater"]).alias("rater"),
        too_few=pl.col("items") < TOO_FEW,
    ).sort(["items", "rater"], descending=[True, False])
