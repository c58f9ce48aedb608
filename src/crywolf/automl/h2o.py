"""Bounded F1 for H2O: a custom metric for a run, and a new leaderboard for a finished one."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numpy as np

from crywolf.automl.fitted import Overlap, held_out_ranking
from crywolf.automl.objective import positive_scores, require
from crywolf.data.arrays import is_positive
from crywolf.errors import CrywolfError
from crywolf.metrics.bounded import Target
from crywolf.metrics.rank import Ranking
from crywolf.results.arrays import Floats

require("h2o")

import h2o  # noqa: E402

_FRAMES = ("training", "validation", "blending", "leaderboard")


def custom_metric(
    labels: Any,
    *,
    precision: float,
    recall: float,
    weights: Sequence[float] = (1, 1),
    positive: Any = None,
) -> str:
    """Upload a `custom_metric_func` for `sort_metric="custom"`. `labels` is the response column.

    H2O puts the lowest custom metric first, so this one is minus bounded F1.
    """
    target = Target.checked(precision, recall, weights)
    if not isinstance(labels, h2o.H2OFrame) or labels.isfactor() != [True]:
        raise CrywolfError(
            "The labels must be one H2O column of classes.",
            "Pass train['label'], after train['label'] = train['label'].asfactor().",
        )
    source = jython_source(target, np.flatnonzero(is_positive(labels.levels()[0], positive)[0]))
    # H2O finds a metric by name, so each goal needs its own.
    name = f"neg_bounded_f1_{sha256(source.encode()).hexdigest()[:12]}"
    return str(h2o.upload_custom_metric(source, f"{name}.py", name, "BoundedF1"))


def jython_source(target: Target, positive: Any) -> str:
    """The metric as H2O runs it. Only numbers are put into the code, never a class's name."""
    constants = {"positive": [int(column) for column in positive], **target._asdict()}
    lines = "".join(f"{name.upper()} = {value!r}\n" for name, value in constants.items())
    return lines + files("crywolf.automl").joinpath("h2o_metric.jy").read_text("utf-8")


def rerank(automl: Any, frame: Any, *, positive: Any = None, **options: Any) -> Ranking:
    """`rank` for the models of a finished AutoML run, on the labelled items of `frame`.

    `options` are those of `rank`. The run's column of weights is used where `frame` has it. On the
    run's own training frame, each model is judged by its cross-validated predictions.
    Rows that the run was given order the models, but give no verdict of met and no policy.
    The run's frames are downloaded to compare, so that a copy or a slice of one is known too.
    """
    models = [h2o.get_model(name) for (name,) in _rows(automl.leaderboard["model_id"])]
    if not models:
        raise CrywolfError("This run has no models.", "Train it first, or give it more time.")
    response = models[0].actual_params["response_column"]
    if response not in frame.columns:
        raise CrywolfError(f"The frame has no column {response!r}.", "Pass labelled items.")
    for model in models:  # Ensembles do not record the column of weights.
        column = model.actual_params.get("weights_column")
        if column and column["column_name"] in frame.columns and "sample_weight" not in options:
            options["sample_weight"] = [value for (value,) in _rows(frame[column["column_name"]])]
    labels = [label for (label,) in _rows(frame[response])]
    scores = {model.model_id: _scores(model, frame, positive) for model in models}
    ignored = {response, *(models[0].actual_params.get("ignored_columns") or ())}
    overlap = _overlap(automl, frame, ignored)
    if _trained_on(models[0], frame):  # A run that was fetched by its name has no frames.
        overlap = replace(overlap, leaked=True)
    return held_out_ranking(labels, scores, overlap, positive=positive, **options)


def _overlap(automl: Any, frame: Any, ignored: set[str]) -> Overlap:
    """With the frames that the run was given, by their rows: a copy or a slice has another id."""
    given = [getattr(automl, f"{role}_frame", None) for role in _FRAMES]
    frames = [each for each in given if each is not None]
    names = [n for n in frame.columns if n not in ignored and all(n in f.columns for f in frames)]
    return Overlap.of(_rows(frame[names]), [_rows(each[names]) for each in frames])


def _trained_on(model: Any, frame: Any) -> bool:
    return bool(model.actual_params["training_frame"].endswith(f"_training_{frame.frame_id}"))


def _scores(model: Any, frame: Any, positive: object) -> Floats:
    """A model's scores for the items of `frame`, made without having trained on them."""
    if not _trained_on(model, frame):
        predicted = model.predict(frame)
    else:
        validated = model.metalearner() if model.algo == "stackedensemble" else model
        predicted = validated.cross_validation_holdout_predictions()
    if predicted is None:
        raise CrywolfError(
            f"{model.model_id} trained on this frame, and kept no cross-validated predictions.",
            "Pass held-out items, or train with nfolds=5, keep_cross_validation_predictions=True.",
        )
    classes = model._model_json["output"]["domains"][-1]  # H2O has no public way to ask.
    if not classes:
        raise CrywolfError(
            f"{model.model_id} predicts numbers, not classes.",
            "Train again after train['label'] = train['label'].asfactor().",
        )
    probabilities = [row[1 : 1 + len(classes)] for row in _rows(predicted)]
    return positive_scores(probabilities, is_positive(classes, positive)[0])


def _rows(frame: Any) -> list[list[str]]:
    """A frame as text, which keeps every digit and needs no pandas."""
    return list(frame.as_data_frame(use_pandas=False, header=False))
