"""From the fitted models of a search to a ranking, on items that are fit to certify them.

Those items are new to the models, and like the ones that they will meet. The habits of training
break both: reusing rows, oversampling, balancing classes and weighting them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.automl.objective import positive_scores
from crywolf.data.arrays import flat, floats, is_positive, require_one_index
from crywolf.data.features import beside
from crywolf.errors import CrywolfError
from crywolf.metrics.goal import Goal
from crywolf.metrics.rank import Ranking, rank
from crywolf.results.arrays import Bools, Floats
from crywolf.results.words import counted, percent
from crywolf.stats.intervals import Ratio

_SURPRISE = 0.001
_OFTEN, _MORE_OFTEN = 0.2, 4
"""Positives look oversampled if this share are copies, and so many times the negatives' share."""
_FEWEST_BALANCED = 200
"""From this many items on, classes of equal size are seldom chance."""
_VOUCH = "If the items are a random sample, just as they came, pass random_sample=True."


@dataclass(frozen=True)
class Overlap:
    """`copies` marks the held-out items that equal a seen one, and `leaked` that they are too many.

    Equal features prove nothing, since real data repeats itself. But if both sides are samples of
    one source, the two copies of a repeated row fall on different sides only by a known chance.
    """

    copies: Bools
    leaked: bool = False

    @classmethod
    def of(cls, X: Any, seen: Sequence[Any]) -> Self:
        names = _names(X)
        held, width = _row_hashes(X, names)
        known, same = held[:0], False
        for table in seen:
            rows, columns = _row_hashes(table, names)
            if columns != width:
                raise CrywolfError(
                    f"The items have {counted(width, 'feature')}, and a table in seen has "
                    f"{columns:,}.",
                    "Pass the same features as a list of tables, such as seen=[X_train, X_val].",
                )
            same |= np.array_equal(np.sort(rows), np.sort(held))
            known = np.append(known, rows[~np.isin(rows, known)])  # The tables may overlap.
        if not (copies := np.isin(held, known)).any():
            return cls(copies)
        _, codes, times = np.unique(np.append(held, known), return_inverse=True, return_counts=True)
        parted = np.count_nonzero(copies & (times[codes[: len(held)]] == 2))
        chance = 2 * len(held) * len(known) / len(codes) ** 2
        p_value = Ratio.of_trials(parted, np.count_nonzero(times == 2)).p_value(chance)
        return cls(copies, same or bool(p_value < _SURPRISE))

    def __str__(self) -> str:
        items = counted(len(self.copies), "item")
        return f"{self.copies.sum():,} of these {items} equal one that training or the search saw"

    def notes(self) -> tuple[str, ...]:
        return (f"{self}. Chance repeats could explain that.",) if self.copies.any() else ()

    def require_harmless(self, truth: Bools, acts: Bools, goal: Goal, weights: Any) -> None:
        """Refuse a promise that may rest on copies which were made before the split."""
        fix = f"Remove copies, and oversample only the training items, after the split. {_VOUCH}"
        positives, negatives = (self.copies[s].sum() / max(s.sum(), 1) for s in (truth, ~truth))
        if positives > max(_OFTEN, _MORE_OFTEN * negatives):
            raise CrywolfError(
                f"{self}: {percent(positives)} of the positives, and {percent(negatives)} of the "
                "others. That looks like oversampling, which would make the promise false.",
                fix,
            )
        new = ~self.copies * (1.0 if weights is None else _numbers(weights))
        for measure, floor in goal.floors().items():
            total = new @ (acts if measure == "precision" else truth).astype(float)
            if self.copies.any() and (hits := new @ (truth & acts).astype(float)) < floor * total:
                raise CrywolfError(
                    f"{self}, and the goal is met only with them: on the others, {measure} is "
                    f"{percent(hits / total)}.",
                    fix,
                )


def unseen(X: Any, seen: Any) -> Overlap:
    """Refuse items that are among `seen`, which is a table or a list of tables."""
    overlap = Overlap.of(X, seen if isinstance(seen, list | tuple) else [seen])
    if overlap.leaked:
        raise CrywolfError(
            f"{overlap}, far more than chance explains. A promise made on them would be false.",
            "Set items aside before the search, as with cw.split, and use those alone.",
        )
    return overlap


def require_natural_classes(truth: Bools, goal: Goal, weights: Any) -> None:
    """Refuse to promise a precision on classes that seem to have been balanced."""
    even = len(truth) >= _FEWEST_BALANCED and abs(2 * int(truth.sum()) - len(truth)) <= 1
    if even and weights is None and goal.precision:
        raise CrywolfError(
            f"Just half of these {len(truth):,} items are positive, as after SMOTE or "
            "undersampling. Precision on them would not hold where positives are rarer.",
            f"Balance only the training items, or give each item's sample_weight. {_VOUCH}",
        )


def sampling_weights(truth: Bools, weights: Any) -> tuple[Any, tuple[str, ...]]:
    """The weights to certify with, and a note if they are left out for being class weights.

    Those make positives look commoner than they are. Heavier negatives cannot flatter a model.
    """
    if weights is None or len(numbers := _numbers(weights)) != len(truth):
        return weights, ()
    heavy, light = np.unique(numbers[truth]), np.unique(numbers[~truth])
    if not (len(heavy) == len(light) == 1 and heavy[0] > light[0] > 0):
        return weights, ()
    return None, (
        "The weights only make positives count for more, as class weights do, so the promise "
        "leaves them out. If positives really were sampled less often, pass random_sample=True.",
    )


def _numbers(weights: Any) -> Any:
    return floats(flat(weights, "sample_weight"), "sample_weight")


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
            try:
                array = np.asarray(table, dtype=object if isinstance(table, list | str) else None)
            except ValueError:  # Items of different shapes, such as pictures.
                array = np.array([sha256(np.asarray(item).tobytes()).hexdigest() for item in table])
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


def rerank(
    models: Mapping[str, Any], X: Any, y: Any, *, seen: Any, positive: Any = None, **options: Any
) -> Ranking:
    """`rank` for fitted classifiers, which refuses items that their search saw.

    Args:
        models: Each by name, with `classes_` and `predict_proba` or `decision_function`.
        X: The features of the held-out items, whose labels are `y`.
        seen: The features of every item that trained, tuned or picked the models: one table, or
            a list such as `[X_train, X_val]`.
        options: Those of `rank`, such as `precision`, `recall` and `groups`. With
            `random_sample=True` you vouch that the items were neither resampled nor reweighted.

    >>> from sklearn.linear_model import LogisticRegression
    >>> rng = np.random.default_rng(0)
    >>> y = rng.random(2000) < 0.3
    >>> X = rng.normal(3 * y)[:, None]
    >>> models = {"linear": LogisticRegression().fit(X[:1000], y[:1000])}
    >>> rerank(models, X[1000:], y[1000:], seen=X[:1000], precision=0.8).policy().model
    'linear'
    """
    if not isinstance(models, Mapping):
        raise CrywolfError(
            f"The models are a {type(models).__name__}, which does not name them.",
            "Pass {'forest': forest, 'linear': linear}. For FLAML, crywolf.automl.flaml.models "
            "gives that.",
        )
    require_one_index({"X": X, "y": y})
    overlap = unseen(X, seen)
    each = {name: scores(model, X, positive=positive) for name, model in models.items()}
    return held_out_ranking(y, each, overlap, positive=positive, **options)


def held_out_ranking(
    y: Any, each: Mapping[str, Floats], overlap: Overlap, *, positive: Any, **options: Any
) -> Ranking:
    """`rank`, refused where a goal that is met may rest on how the items were prepared."""
    if overlap.leaked:
        return rank(y, each, positive=positive, **options).unpromised()
    if options.get("random_sample"):
        return rank(y, each, positive=positive, **options)
    truth = beside(None, len(overlap.copies), {"label": y}, positive).positives(positive)[0]
    weights, notes = sampling_weights(truth, options.pop("sample_weight", None))
    ranking = rank(y, each, positive=positive, sample_weight=weights, **options)
    for name, threshold in ranking.models["model", "threshold"].drop_nulls().rows():
        overlap.require_harmless(truth, each[name] >= threshold, ranking.goal, weights)
        require_natural_classes(truth, ranking.goal, weights)
    return replace(ranking, notes=(*ranking.notes, *notes, *overlap.notes()))


def scores(model: Any, X: Any, *, positive: Any = None) -> Floats:
    """The scores that a fitted classifier's policy is for: higher means more likely positive.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> model = DecisionTreeClassifier().fit([[0], [1]], ["ok", "abuse"])
    >>> scores(model, [[0], [1]], positive="abuse").tolist()
    [0.0, 1.0]
    """
    respond = getattr(model, "predict_proba", None) or model.decision_function
    found = positive_scores(respond(X), is_positive(model.classes_, positive)[0])
    if np.isnan(found).any():
        raise CrywolfError("The model gave an item no score.", "Check its features for blanks.")
    return found
