"""Scores, with or without labels, from arrays or from any table. Plain arrays need no polars."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from crywolf.data import arrays
from crywolf.data.engines import may_stay
from crywolf.data.limits import require_rows
from crywolf.data.scores import (
    LabelledScores,
    LabelReading,
    Need,
    Reading,
    Scores,
    check_options,
    declares_a_pool,
)
from crywolf.errors import CrywolfError
from crywolf.results import Account

if TYPE_CHECKING:
    from crywolf.data.engines.engine import LazyScores

_NAMED, _LABELLED = Need(named=True), Need(labelled=True)


def read_scores(source: Any, need: Need = _NAMED, /, **reading: Unpack[Reading]) -> Scores:
    """Scores in memory, from a table, a mapping or pandas series of id to score, or an array.

    >>> read_scores({"a": 0.9, "b": None}, missing="review").values.tolist()
    [0.9, -inf]
    """
    options = check_options(reading, labelled=False)
    if isinstance(source, Scores):
        return source
    if isinstance(source, np.ndarray) and source.dtype.kind in "biuf":
        values = arrays.floats(arrays.flat(source, "scores"), "scores")
        if _are_usable(values, reading):
            return Scores(values=values, account=Account(need.name, len(values), len(values)))
    from crywolf.data.scores import tables

    return tables.in_memory(tables.as_table(source), options, need)


def open_scores(
    source: Any, need: Need = _NAMED, /, **reading: Unpack[Reading]
) -> "Scores | LazyScores":
    """As `read_scores`, but a large or lazy table stays in its engine if it can."""
    lazy = _in_engine(source, check_options(reading, labelled=False), need)
    return read_scores(source, need, **reading) if lazy is None else lazy


def read_labelled(
    y_true: Any, y_score: Any = None, need: Need = _LABELLED, /, **reading: Unpack[LabelReading]
) -> LabelledScores:
    """Labels and scores in memory, from two arrays or one table.

    Where `need` is for several models, `y_score` maps their names to their arrays.

    >>> read_labelled({"label": ["ok", "spam"], "prob": [0.2, 0.9]}, positive="spam").account.roles
    {'score': 'prob', 'label': 'label'}
    """
    check_options(reading, labelled=True)
    if y_score is not None:
        return _from_arrays(y_true, y_score, reading, need)
    lazy = _in_engine(y_true, reading, need) if declares_a_pool(reading) else None
    if lazy is not None and isinstance(drawn := _drawn(lazy, need), LabelledScores):
        return drawn
    from crywolf.data.scores import tables

    scores = tables.in_memory(y_true, reading, need)
    assert isinstance(scores, LabelledScores)
    return scores


def open_labelled(
    y_true: Any, y_score: Any = None, need: Need = _LABELLED, /, **reading: Unpack[LabelReading]
) -> "LabelledScores | LazyScores":
    """As `read_labelled`, but a large or lazy table stays in its engine if it can."""
    check_options(reading, labelled=True)
    lazy = _in_engine(y_true, reading, need) if y_score is None else None
    return read_labelled(y_true, y_score, need, **reading) if lazy is None else _drawn(lazy, need)


def _drawn(lazy: "LazyScores", need: Need) -> "LabelledScores | LazyScores":
    """The labelled rows of a pool whose design was declared come into memory, and no others."""
    from crywolf.data.scores import strata, tables

    return tables.of_pool(lazy, need) if strata.is_declared(lazy) else lazy


def _in_engine(source: Any, reading: LabelReading, need: Need) -> "LazyScores | None":
    if not may_stay(source):
        return None
    from crywolf.data.scores import tables

    opened = tables.in_engine(source, reading, need)
    return None if opened is None else opened.checked()


def _are_usable(values: NDArray[Any], reading: Reading) -> bool:
    """Whether no rule on rows has anything to do."""
    return bool(len(values) and not reading.get("lower_is_positive") and np.isfinite(values).all())


def _from_arrays(y_true: Any, y_score: Any, reading: LabelReading, need: Need) -> LabelledScores:
    """Matched by position. With any row to leave out, they are checked as a table."""
    if reading.get("columns") or reading.get("model") is not None or isinstance(y_score, str):
        raise CrywolfError(
            "A second argument is for an array of scores; columns and models belong to a table.",
            "Pass two arrays, or the table alone with columns={'score': NAME}.",
        )
    models = _by_model(y_true, y_score, need.models) if need.several else {"y_score": y_score}
    beside = {"sample_weight": reading.get("sample_weight"), "groups": reading.get("groups")}
    given = {"y_true": y_true, **{k: v for k, v in beside.items() if v is not None}}
    flat = arrays.in_step({**given, **{_shown(name, need): v for name, v in models.items()}})
    account = Account("the arrays", len(flat["y_true"]), len(flat["y_true"]))
    require_rows(account)
    values = {name: arrays.floats(flat[_shown(name, need)], _shown(name, need)) for name in models}
    weights = None
    if "sample_weight" in flat:
        weights = arrays.floats(flat["sample_weight"], "sample_weight").astype(float, copy=False)
    groups = arrays.group_codes(flat["groups"]) if "groups" in flat else None
    if not (reading.get("random_sample") or reading.get("blank") or declares_a_pool(reading)):
        positives, names, negatives = arrays.sides(
            flat["y_true"], reading.get("positive"), "y_true", judged=True
        )
        weighed = weights is None or (weights.min() > 0 and weights.max() < np.inf)
        if weighed and all(_are_usable(each, reading) for each in values.values()):
            return LabelledScores(
                values=next(iter(values.values())),
                by_model=values if need.several else {},
                is_positive=positives,
                names=names,
                account=account.with_negatives(len(positives) - int(positives.sum()), negatives),
                weights=weights,
                groups=groups,
            )
    from crywolf.data.scores import tables

    return tables.from_arrays(flat["y_true"], values, weights, groups, reading, need)


def _shown(model: str, need: Need) -> str:
    return f"y_scores[{model!r}]" if need.several else model


def _by_model(y_true: Any, y_scores: Any, wanted: Sequence[str] | None) -> dict[str, Any]:
    from crywolf.data.scores.outputs import chosen_models, score_columns
    from crywolf.data.sources import is_frame, read_table

    if is_frame(y_scores):
        arrays.require_one_index({"y_true": y_true, "y_scores": y_scores})
        sheet = read_table(y_scores, name="the scores")
        y_scores = {
            name: sheet.frame[name]
            for name in wanted or score_columns(sheet)
            if name in sheet.frame
        }
    if not isinstance(y_scores, Mapping):
        raise CrywolfError(
            f"The scores are a {type(y_scores).__name__}, which does not name its models.",
            "Pass {'a': scores_a, 'b': scores_b}, or a frame with a column for each model.",
        )
    named = {str(name): values for name, values in y_scores.items()}
    return {name: named[name] for name in chosen_models(list(named), wanted, "the scores")}
