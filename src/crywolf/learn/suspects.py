"""The labels most likely to be wrong."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data import Columns, read_table
from crywolf.data.features import Features, is_table, read_features
from crywolf.data.limits import limit
from crywolf.data.probabilities import (
    Predictions,
    has_probabilities,
    read_predictions,
    require_labels,
    require_two_items,
)
from crywolf.errors import CrywolfError, listing, option
from crywolf.learn import suspects_scores as scoring
from crywolf.learn.suspects_result import Suspects
from crywolf.metrics.goal import whole_number
from crywolf.results import Account

FEWEST_TO_LEARN, MOST_CLASSES_TO_LEARN = 20, 200


def suspects(
    labels: Any,
    probabilities: Any = None,
    *,
    features: Any = None,
    classes: Sequence[object] | None = None,
    positive: object = None,
    use: Sequence[str] | None = None,
    groups: object = None,
    columns: Columns | None = None,
    seed: int = 0,
) -> Suspects:
    """Rank labels by how likely they are to be wrong, and estimate the noise between classes.

    Give `probabilities` from a model that was not trained on these labels, or `features` (texts or
    numbers) to fit out-of-fold models to. `labels` may be a table that holds either. Named columns
    of probabilities are matched to classes by name. Others are in the order of `classes`, or else
    sorted as in scikit-learn, and refused if another order clearly fits better. A single column is
    the score of the `positive` class. `use` names feature columns, and `groups` share a fold.
    """
    seed, columns = whole_number("seed", seed, least=0), columns or {}
    learning = features is not None or bool(use) or groups is not None
    if probabilities is not None and learning:
        raise CrywolfError(
            "Features and groups are for fitting a model, and probabilities are given.",
            "Give one or the other.",
        )
    if features is not None:
        return _learnt(
            read_features(features, labels, use=use, groups=groups, columns=columns), seed
        )
    if isinstance(labels, Features):
        return _learnt(labels, seed)
    if probabilities is None:
        if not is_table(labels):
            raise CrywolfError(
                "Labels alone cannot show which of them are wrong.",
                "Give a model's probabilities too, or features= to learn from.",
            )
        labels = read_table(labels, columns=columns)
        if learning or not has_probabilities(labels):
            return _learnt(read_features(labels, use=use, groups=groups), seed)
    given = read_predictions(
        labels, probabilities, classes=classes, positive=positive, columns=columns
    )
    return _given(given, seed)


def _given(given: Predictions, seed: int) -> Suspects:
    labelled, notes = given.labelled, []
    names = labelled.classes
    better = scoring.better_order(given.values, labelled.labels, seed)
    if better is not None:
        problem = (
            f"The columns of probabilities were taken as {listing(names, most=20)}, and fit the "
            f"labels far better as {listing([names[code] for code in better], most=20)}."
        )
        if not given.by_name:
            raise CrywolfError(problem, f"Name the class of each with {option('classes')}.")
        notes.append(f"{problem} Check their names before you trust this list.")
    elif not given.by_name and not all(map(str.isdigit, names)):
        notes.append(
            f"The columns of probabilities have no names, and were taken as {listing(names)}. To "
            f"name them, use {option('classes')}."
        )
    probabilities = scoring.recalibrated(given.values, labelled.labels, seed)
    if scoring.memorised(given.values, labelled.labels):
        notes.append(
            "The model agrees with every label. If it was trained on them, it has learnt their "
            "errors too: give out-of-fold probabilities, or features."
        )
    return _ranked(replace(labelled, notes=tuple(notes)), probabilities, given.inputs, None)


def _learnt(features: Features, seed: int) -> Suspects:
    from crywolf.learn.folds import FOLDS, out_of_fold  # Given probabilities need no SciPy.

    require_labels(features)
    features = features.take(np.flatnonzero(features.labels >= 0), "with no label")
    require_two_items(features)
    if len(features) < FEWEST_TO_LEARN:
        raise CrywolfError(
            f"{len(features)} labels are too few to learn from.",
            f"Give at least {FEWEST_TO_LEARN}, or a model's probabilities.",
        )
    fix = "Check that this is the column of labels, or give your own model's probabilities."
    limit(len(features.classes), MOST_CLASSES_TO_LEARN, "classes", features.account.source, fix)
    counts = np.bincount(features.labels, minlength=len(features.classes))
    if rare := [name for name, n in zip(features.classes, counts, strict=True) if n < FOLDS]:
        note = f"The classes {listing(rare)} are too rare to learn, so their labels look doubtful."
        features = replace(features, notes=(*features.notes, note))
    probabilities = out_of_fold(features, features.labels, seed)
    return _ranked(features, lambda rows: probabilities[:, rows], (features.account,), seed)


def _ranked(
    labelled: Features,
    probabilities: scoring.Probabilities,
    inputs: tuple[Account, ...],
    seed: int | None,
) -> Suspects:
    labels, names = labelled.labels, pl.Series(labelled.classes, dtype=pl.String)
    judged = scoring.judge(probabilities, labels, len(names))
    order, odds = scoring.worst_first(judged.odds)
    items = {
        "item": labelled.items.gather(order),
        "suspicion": odds / np.add(odds, 1, dtype=float),
        "suggested": names.gather(judged.suggested.take(order).astype(np.uint32)),
        "label": names.gather(labels.astype(np.int16).take(order).astype(np.uint32)),
    }
    likely, given = np.nonzero(judged.joint.round() * judged.informed)
    counts = judged.joint[likely, given]
    noise = {
        "likely": names.gather(likely),
        "label": names.gather(given),
        "items": counts.round().astype(int),
        "share": counts / judged.joint.sum(axis=1)[likely],
    }
    wrong = round(judged.joint.sum() - judged.joint.trace())
    return Suspects(
        items=pl.DataFrame(items),
        noise=pl.DataFrame(noise),
        wrong=wrong if judged.informed else None,
        unjudged=tuple(names.filter(judged.overlooked)),
        agreement=judged.agreement,
        classes=labelled.classes,
        seed=seed,
        features=labelled,
        notes=labelled.notes,
        inputs=inputs,
    )
