"""Habits of training that would make a promise false, through both ways to get one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

import crywolf as cw
from crywolf.automl.fitted import rerank, unseen
from crywolf.automl.sklearn import CertifiedClassifier

# With 5% positives, no threshold that finds many of them has a precision near the goal.
RNG = np.random.default_rng(0)
Y = (RNG.random(6000) < 0.05).astype(int)
X = RNG.normal(Y[:, None], size=(6000, 2))
POSITIVES, NEGATIVES = np.flatnonzero(Y), np.flatnonzero(1 - Y)
GOAL = {"precision": 0.65, "recall": 0.4}


def certified(model, X, y, weights=None, **options):
    return CertifiedClassifier(model, **GOAL, **options).fit(X, y, weights).decision_.verdict


def reranked(model, X, y, weights=None, **options):
    train, held = train_test_split(np.arange(len(y)), stratify=y, test_size=0.4, random_state=0)
    options["sample_weight"] = None if weights is None else weights[held]
    models = {"only": model.fit(X[train], y[train])}
    return rerank(models, X[held], y[held], seen=X[train], **GOAL, **options).models["verdict"][0]


@pytest.mark.parametrize("verdict_of", [certified, reranked])
@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (LogisticRegression(), np.r_[NEGATIVES, np.tile(POSITIVES, 12)], "like oversampling"),
        (LogisticRegression(), np.r_[NEGATIVES[: len(POSITIVES)], POSITIVES], "Just half"),
        (DecisionTreeClassifier(random_state=0), np.tile(np.arange(6000), 3), "only with them"),
    ],
    ids=["oversampled", "undersampled", "tripled by a join"],
)
def test_resampled_items_are_met_only_if_vouched_for(verdict_of, model, rows, message):
    assert verdict_of(model, X, Y) != "met"
    with pytest.raises(cw.CrywolfError, match=message):
        verdict_of(model, X[rows], Y[rows])
    assert verdict_of(model, X[rows], Y[rows], random_sample=True) == "met"


@pytest.mark.parametrize("verdict_of", [certified, reranked])
def test_class_weights_do_not_reach_the_promise(verdict_of):
    weights = compute_sample_weight("balanced", Y)
    assert verdict_of(LogisticRegression(), X, Y, weights) == "not_met"
    assert verdict_of(LogisticRegression(), X, Y, weights, random_sample=True) == "met"


@pytest.mark.parametrize("verdict_of", [certified, reranked])
def test_weights_that_undo_undersampling_reach_it(verdict_of):
    rows = np.r_[NEGATIVES[: len(POSITIVES)], POSITIVES]
    weights = np.where(Y[rows], 1, len(NEGATIVES) / len(POSITIVES))
    assert verdict_of(LogisticRegression(), X[rows], Y[rows], weights) != "met"


@pytest.mark.parametrize("verdict_of", [certified, reranked])
@pytest.mark.parametrize("steps", [1, 10])
def test_features_that_repeat_by_nature_cause_no_question(verdict_of, steps):
    coarse = (steps * (X + 2 * Y[:, None])).round()
    assert verdict_of(LogisticRegression(), coarse, Y) == "met"


@pytest.mark.parametrize("wrapped", [lambda model: model, CalibratedClassifierCV])
def test_a_frozen_model_is_not_certified_on_what_it_learnt_from(wrapped):
    frozen = wrapped(FrozenEstimator(DecisionTreeClassifier().fit(X, Y)))
    model = CertifiedClassifier(frozen, **GOAL)
    with pytest.raises(cw.CrywolfError, match="seen=X_train"):
        model.fit(X, Y)
    with pytest.raises(cw.CrywolfError, match="more than chance"):
        model.fit(X[:3000], Y[:3000], seen=X)
    assert model.fit(X, Y, seen=[]).decision_.verdict == "met"


def test_the_training_table_is_known_even_if_all_its_rows_repeat():
    rows = np.tile(X, (2, 1))
    with pytest.raises(cw.CrywolfError, match="more than chance"):
        unseen(rows[::-1], rows)


@pytest.mark.parametrize(
    ("held", "seen"),
    [
        (X[:50].astype(np.float32), X),
        (sparse.csc_matrix(X[:50]), sparse.csr_matrix(X)),
        (
            pd.DataFrame({"a": X[:50, 0], "b": "x"}),
            pl.DataFrame({"y": Y, "a": X[:, 0]}).with_columns(b=pl.lit("x")),
        ),
        (pd.DataFrame(X[:50]), X),
        ([np.ones((2, n)) for n in range(50)], [np.ones((2, n)) for n in range(900)]),
        (X[:50].tolist(), pd.DataFrame(X)),
        ([f"text {n}" for n in range(50)], pd.Series([f"text {n}" for n in range(900)])),
    ],
)
def test_a_copy_is_known_in_any_form(held, seen):
    with pytest.raises(cw.CrywolfError, match=r"^50 of these 50 items"):
        unseen(held, [seen])


@pytest.mark.parametrize("values", [3, 30, 300])
def test_data_that_repeats_itself_is_no_leak(values):
    rng = np.random.default_rng(0)
    for _ in range(30):
        rows = rng.integers(values, size=(4000, 2))
        assert "Chance repeats" in unseen(rows[:1000], [rows[1000:]]).notes()[0]


def test_a_leak_shows_among_chance_repeats():
    rows = np.random.default_rng(0).integers(100, size=(4000, 2))
    with pytest.raises(cw.CrywolfError, match="more than chance"):
        unseen(rows[:1000], [rows[500:]])
