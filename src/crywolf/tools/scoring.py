"""Scores from the classes and numbers of an export's predictions."""

import polars as pl

from crywolf.data.classes import EVIDENT, class_key, positive_classes, several


def scores_of(
    predictions: pl.DataFrame, labels: pl.Series, positive: object, *, tool: str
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
    # These define their number as the confidence, except for Prodigy's chance of a yes.
    of_class = tool == "Argilla" or (tool == "Prodigy" and not keys <= EVIDENT)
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
