"""Texts beside a list of ids, so that a person can read the list."""

import polars as pl

from crywolf.data.features import Features


def beside(rows: pl.DataFrame, features: Features | None) -> pl.DataFrame:
    """`rows` with the `text` of each `item`, if the items have texts."""
    if features is None or features.texts is None:
        return rows
    texts = pl.DataFrame({"item": features.items, "text": features.texts})
    return rows.join(texts, "item", "left", maintain_order="left")
