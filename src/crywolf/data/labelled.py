"""Scores with labels, from two arrays or one table."""

from crywolf.data.arrays import labelled_arrays
from crywolf.data.roles import Columns
from crywolf.data.scores import LabelledScores
from crywolf.errors import CrywolfError


def read_labelled(
    y_true: object,
    y_score: object = None,
    *,
    positive: object = None,
    sample_weight: object = None,
    groups: object = None,
    columns: Columns | None = None,
    model: str | None = None,
    missing: str = "error",
) -> LabelledScores:
    """Read labels and scores from two array-likes, or from one table (a path or a frame).

    With a table, `columns` maps a role to a column's name, `model` picks one model's rows, and
    `sample_weight` and `groups` are column names or arrays; by default the table's `weight` and
    `group` columns are used. Rows with no label or zero weight are left out and counted. A row
    with no score is an error, unless `missing` is "drop" or "review".
    """
    if y_score is None:
        from crywolf.data.score_tables import labelled_table  # Only tables need polars.

        extras = {"weight": sample_weight, "group": groups}
        return labelled_table(y_true, positive, extras, columns or {}, model, missing)
    if columns or model is not None or isinstance(y_score, str):
        raise CrywolfError(
            "A second argument is for an array of scores; columns and models belong to a table.",
            "Pass two arrays, or the table alone with columns={'score': NAME}.",
        )
    return labelled_arrays(
        y_true,
        y_score,
        positive=positive,
        sample_weight=sample_weight,
        groups=groups,
        missing=missing,
    )
