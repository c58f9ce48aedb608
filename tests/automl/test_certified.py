import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import crywolf as cw
from crywolf.automl.sklearn import CertifiedClassifier, UncertifiedWarning
from tests.automl.problem import problem

X, Y = problem(2000, 0)
ROWS = np.arange(2000)
NUMBERED = np.column_stack([X[:, 0], ROWS])
WEIGHT, GROUPS = 1.0 + ROWS % 3, ROWS // 4


class Witness(ClassifierMixin, BaseEstimator):
    """Scores by the first column, and remembers the row numbers in the second."""

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.rows_, self.weight_ = np.unique(y), X[:, 1].astype(int), sample_weight
        return self

    def decision_function(self, X):
        return X[:, 0]


@pytest.mark.filterwarnings("ignore")  # The checks' data are too few to certify anything.
def test_the_estimator_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    model = CertifiedClassifier(LogisticRegression(), recall=0.8, positive=max, uncertified="warn")
    results = check_estimator(model, on_fail=None)
    assert len(results) > 50
    assert [each for each in results if each["status"] != "passed"] == []


def test_the_certificate_is_that_of_the_groups_that_the_final_model_never_saw():
    model = CertifiedClassifier(Witness(), precision=0.8).fit(NUMBERED, Y, WEIGHT, GROUPS)
    trained = model.estimator_.rows_
    held = np.setdiff1d(ROWS, trained)
    assert len(held) == 500
    assert not set(GROUPS[held]) & set(GROUPS[trained])
    assert (model.estimator_.weight_ == WEIGHT[trained]).all()
    design = {"sample_weight": WEIGHT[held], "groups": GROUPS[held]}
    assert model.decision_ == cw.threshold(Y[held], X[held, 0], precision=0.8, **design)
    assert (model.predict(NUMBERED) == (X[:, 0] >= model.threshold_)).all()


@pytest.mark.parametrize("positive", ["fraud", "spam"])
def test_an_item_on_the_threshold_is_acted_on(positive, monkeypatch):
    labels = np.where(Y, positive, "ok")
    model = CertifiedClassifier(LogisticRegression(), recall=0.8, positive=positive).fit(X, labels)
    scores = model.score_samples(X)
    assert (model.predict(X)[Y == 1] == positive).mean() > 0.8
    lowest = scores[scores >= model.threshold_].min()  # A short threshold is nobody's score.
    monkeypatch.setattr(CertifiedClassifier, "threshold_", lowest)
    assert ((model.predict(X) == positive) == (scores >= model.threshold_)).all()


def test_the_goal_changes_the_decisions():
    goal = {"precision": 0.3, "recall": 0.85}
    model = CertifiedClassifier(LogisticRegression(), cv=0.5, **goal).fit(X, Y)
    new, y = problem(5000, 1)
    usual, ours = (cw.bounded_f1(y, m.predict(new), **goal) for m in (model.estimator_, model))
    assert usual < 1 <= ours


def test_without_a_certificate_it_refuses_or_warns():
    model = CertifiedClassifier(LogisticRegression(), precision=0.99, recall=0.99).fit(X, Y)
    assert (model.decision_.verdict, model.threshold_) == ("not_met", None)
    for method in (model.predict, model.decision_function):
        with pytest.raises(cw.CrywolfError, match="No threshold is certified"):
            method(X)
    with pytest.warns(UncertifiedWarning):
        predicted = model.set_params(uncertified="warn").predict(X)
    assert (predicted == (model.score_samples(X) >= model.decision_.closest)).all()


def test_a_failed_refit_leaves_no_certificate():
    model = CertifiedClassifier(LogisticRegression(), recall=0.8).fit(X, Y)
    with pytest.raises(cw.CrywolfError, match="positive="):
        model.fit(X, np.where(Y, "fraud", "ok"))
    assert not hasattr(model, "threshold_")
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_frozen_model_is_certified_on_every_item():
    seen, labels = problem(500, 1)
    frozen = FrozenEstimator(LogisticRegression().fit(seen, labels))
    model = CertifiedClassifier(frozen, precision=0.9).fit(X, Y, seen=seen)
    assert model.decision_ == cw.threshold(Y, frozen.predict_proba(X)[:, 1], precision=0.9)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_and_named_groups(frame):
    table = frame({"a": X[:, 0], "b": X[:, 1], "y": Y, "author": [f"user {g}" for g in GROUPS]})
    model = CertifiedClassifier(LogisticRegression(), precision=0.8)
    model.fit(table[["a", "b"]], table["y"], groups=table["author"])
    assert list(model.feature_names_in_) == ["a", "b"]
    assert model.predict(table[["a", "b"]])[Y == 1].mean() > 0.6


def test_weights_reach_the_model_inside_a_search_and_a_pipeline():
    search = GridSearchCV(make_pipeline(Witness()), {}, scoring="roc_auc", cv=2)
    model = CertifiedClassifier(search, recall=0.5).fit(NUMBERED, Y, WEIGHT)
    inner = model.estimator_.best_estimator_[-1]
    assert (inner.weight_ == WEIGHT[inner.rows_]).all()
    with config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Witness().set_fit_request(sample_weight=True))
        inner = CertifiedClassifier(pipeline, recall=0.5).fit(NUMBERED, Y, WEIGHT).estimator_[-1]
    assert (inner.weight_ == WEIGHT[inner.rows_]).all()
    with pytest.warns(UserWarning, match="only the certificate is weighted"):
        CertifiedClassifier(KNeighborsClassifier(), recall=0.5).fit(X, Y, WEIGHT)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("options", "fitting", "message"),
    [
        ({"cv": [(ROWS, ROWS[:500])]}, {}, "both sides"),
        ({"cv": KFold(shuffle=True, random_state=0)}, {"groups": GROUPS}, "both sides"),
        ({"cv": 25}, {}, r"cv=0\.25"),
        ({"recall": 90}, {}, "below 1"),
        ({"uncertified": "ignore"}, {}, "'raise' or 'warn'"),
        ({}, {"sample_weight": -WEIGHT}, "zero or more"),
        ({}, {"groups": GROUPS[1:]}, "lengths differ"),
        ({}, {"groups": np.zeros(2000)}, "too few"),
        ({}, {"groups": pd.Series(GROUPS)[::-1]}, "different pandas indexes"),
    ],
)
def test_what_would_spoil_the_certificate_is_refused(options, fitting, message):
    model = CertifiedClassifier(LogisticRegression(), **{"recall": 0.8, **options})
    with pytest.raises(cw.CrywolfError, match=message):
        model.fit(X, pd.Series(Y), **fitting)
