"""From the fitted models of a search to a ranking, on items that the search never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.automl.objective import positive_scores
from crywolf.data import is_positive
from crywolf.data.arrays import require_one_index
from crywolf.errors import CrywolfError
from crywolf.metrics.rank import Ranking, rank
from crywolf.results.arrays import Floats
from crywolf.results.words import counted
from crywolf.stats.intervals import Ratio


def rerank(
    models: Mapping[str, Any], X: Any, y: Any, *, seen: Any, positive: Any = None, **options: Any
) -> Ranking:
    """`rank` for fitted classifiers, which refuses items that their search saw.

    Args:
        models: Each by name, with `classes_` and `predict_proba` or `decision_function`.
        X: The features of the held-out items, whose labels are `y`.
        seen: The features of every item that trained, tuned or picked the models: one table, or
            a list such as `[X_train, X_val]`.
        options: Those of `rank`, such as `precision`, `recall` and `groups`.
    """
    if not isinstance(models, Mapping):
        raise CrywolfError(
            f"The models are a {type(models).__name__}, which does not name them.",
            "Pass {'forest': forest, 'linear': linear}. For FLAML, crywolf.automl.flaml.models "
            "gives that.",
        )
    require_one_index({"X": X, "y": y})
    notes = require_unseen(X, seen if isinstance(seen, list | tuple) else [seen])
    each = {name: scores(model, X, positive=positive) for name, model in models.items()}
    return replace(rank(y, each, positive=positive, **options), notes=notes)


def scores(model: Any, X: Any, *, positive: Any = None) -> Floats:
    """The scores that a fitted classifier's policy is for: higher means more likely positive."""
    respond = getattr(model, "predict_proba", None) or model.decision_function
    found = positive_scores(respond(X), is_positive(model.classes_, positive)[0])
    if np.isnan(found).any():
        raise CrywolfError("The model gave an item no score.", "Check its features for blanks.")
    return found


_SURPRISE = 0.001


def require_unseen(X: Any, seen: Sequence[Any]) -> tuple[str, ...]:
    """Refuse items that are among the tables `seen`. Returns a note if a few might be."""
    names = _names(X)
    held, width = _row_hashes(X, names)
    known = held[:0]
    for table in seen:
        rows, columns = _row_hashes(table, names)
        if columns != width:
            raise CrywolfError(
                f"The items have {counted(width, 'feature')}, and a table in seen has {columns:,}.",
                "Pass the same features as a list of tables, such as seen=[X_train, X_val].",
            )
        known = np.append(known, rows[~np.isin(rows, known)])  # The tables may overlap.
    if not (found := np.isin(held, known)).any():
        return ()
    _, codes, copies = np.unique(np.append(held, known), return_inverse=True, return_counts=True)
    parted = np.count_nonzero(found & (copies[codes[: len(held)]] == 2))
    chance = 2 * len(held) * len(known) / len(codes) ** 2
    alike = f"{found.sum():,} of these {counted(len(held), 'item')} equal one that the search saw"
    if Ratio.of_trials(parted, np.count_nonzero(copies == 2)).p_value(chance) < _SURPRISE:
        raise CrywolfError(
            f"{alike}, far more than chance explains. A promise made on them would be false.",
            "Set items aside before the search, as with cw.split, and rank on those alone.",
        )
    return (
        f"{alike}. Chance repeats could explain that. If they are copies, as from oversampling "
        "before the split, any promise is false.",
    )


def _names(table: Any) -> list[Any]:
    frame = nw.from_native(table, pass_through=True)
    return list(frame.columns) if isinstance(frame, nw.DataFrame) else []


def _row_hashes(table: Any, names: list[Any]) -> tuple[NDArray[np.uint64], int]:
    """A hash of each row, and the number of columns. A frame gives its columns `names`."""
    if hasattr(table, "tocsr"):  # Sparse: one random mix of the columns stands for them all.
        width = table.shape[1]
        columns = [table.tocsr().sorted_indices() @ np.random.default_rng(0).random(width)]
    else:
        if names and {*names} <= {*_names(table)}:
            columns = [np.asarray(table[name]) for name in names]
        else:
            array = np.asarray(table, dtype=object if isinstance(table, list | str) else None)
            columns = list(array.reshape(len(array), -1).T) if array.ndim else []
        width = len(columns)
    frame = pl.DataFrame({str(at): _comparable(column) for at, column in enumerate(columns)})
    return frame.hash_rows().to_numpy() if width else np.zeros(0, np.uint64), width


def _comparable(column: NDArray[Any]) -> pl.Series:
    """Numbers as float32, so that a copy of another type or from a CSV file is still equal."""
    try:
        with np.errstate(over="ignore"):
            return pl.Series(column.astype(np.float32))
    except (TypeError, ValueError):
        return pl.Series(list(map(str, column)))
