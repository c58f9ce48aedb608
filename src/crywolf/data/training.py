"""Scores whose table says that the model was trained on some of them.

A model does better on those than on new items, so they would break every promise.
"""

import narwhals as nw
import polars as pl

from crywolf.data.roles import SIDE_NAMES, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account

TRAINED = "from the training side"


def side_columns(sheet: Sheet) -> list[pl.Series]:
    """The columns that could tell training items from the rest."""
    named = (column for column in sheet.frame if plain_name(column.name) in SIDE_NAMES)
    texts = (column for column in named if column.dtype in (pl.String, pl.Categorical, pl.Enum))
    return [column for column in texts if sheet.is_spare(column.name)]


def is_training(columns: list[nw.Expr]) -> nw.Expr:
    words = (column.cast(nw.String).str.strip_chars().str.to_lowercase() for column in columns)
    said = [each.is_in(["train", "training"]).fill_null(False) for each in words]
    return nw.any_horizontal(said, ignore_nulls=True)


def require_unseen(account: Account, training: int, columns: list[pl.Series]) -> None:
    if training and training == account.used:
        raise CrywolfError(
            f"Every row of {account.source} is marked as training data, in column "
            f"{listing([column.name for column in columns])}.",
            "Give items that the model was not trained on. If these are such, drop that column.",
        )


def unseen_rows(sheet: Sheet) -> Sheet:
    """The sheet without the rows that it marks as training data."""
    if not (columns := side_columns(sheet)):
        return sheet
    cells = pl.DataFrame({f"c{at}": column for at, column in enumerate(columns)})
    marked = nw.from_native(cells).select(is_training([nw.col(name) for name in cells.columns]))
    training = marked.to_polars().to_series()
    require_unseen(sheet.account, int(training.sum()), columns)
    return sheet.without(training, TRAINED)
