import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import Pipeline

import crywolf as cw
from crywolf.automl.sklearn import scorer
from tests.automl.problem import GOAL, problem

X, Y = problem(6000, 0)
TRAIN, HELD = np.arange(2000), np.arange(2000, 6000)
WEIGHT = 1.0 + np.arange(6000) % 3


def search(scoring):
    picks = [ColumnTransformer([("one", "passthrough", [feature])]) for feature in (0, 1)]
    model = Pipeline([("pick", picks[0]), ("model", LogisticRegression())])
    return GridSearchCV(model, {"pick": picks}, scoring=scoring, cv=[(TRAIN, HELD)]).fit(X, Y)


def test_the_goal_changes_the_winner():
    usual, ours = search(None), search(scorer(**GOAL))
    assert (usual.best_index_, ours.best_index_) == (0, 1)
    assert ours.best_score_ == cw.bounded_f1(Y[HELD], X[HELD, 1], **GOAL)


@pytest.mark.parametrize("model", [LogisticRegression(), RidgeClassifier()], ids=repr)
@pytest.mark.parametrize(
    ("names", "positive"),
    [(("ok", "fraud"), "fraud"), (("ham", "spam"), "Spam"), (("no", "Yes"), None), ((1, 0), 0)],
)
def test_the_positive_class_may_sort_first_or_last(model, names, positive):
    labels = np.array(names)[Y]
    named = scorer(positive=positive, **GOAL)(model.fit(X, labels), X, labels)
    assert named == pytest.approx(cw.bounded_f1(Y, model.fit(X, Y).decision_function(X), **GOAL))


def test_several_classes_may_be_positive():
    labels = np.where(Y, np.where(X[:, 0] > 3, "spam", "abuse"), "fine")
    model = LogisticRegression().fit(X, labels)
    found = scorer(positive=["spam", "abuse"], **GOAL)(model, X, labels)
    assert found == pytest.approx(cw.bounded_f1(Y, 1 - model.predict_proba(X)[:, 1], **GOAL))
    with pytest.raises(cw.CrywolfError, match="stratify"):
        scorer(positive="spam", **GOAL)(model, X[labels != "abuse"], labels[labels != "abuse"])


def test_decisions_are_judged_as_they_are():
    model = LogisticRegression().fit(X, Y)
    decided = scorer(kind="decisions", **GOAL)(model, X, Y)
    assert decided == cw.bounded_f1(Y, model.predict(X), **GOAL) < 1 < scorer(**GOAL)(model, X, Y)


def test_weights_are_routed_to_it():
    with config_context(enable_metadata_routing=True):
        found = cross_validate(
            LogisticRegression().set_fit_request(sample_weight=False),
            X,
            Y,
            scoring={"goal": scorer(**GOAL).set_score_request(sample_weight=True)},
            cv=[(TRAIN, HELD)],
            params={"sample_weight": WEIGHT},
            return_estimator=True,
        )
    scores = found["estimator"][0].predict_proba(X[HELD])[:, 1]
    assert found["test_goal"] == cw.bounded_f1(Y[HELD], scores, sample_weight=WEIGHT[HELD], **GOAL)


@pytest.mark.parametrize("options", [{"precision": 20}, {"weights": (0, 0)}, {"kind": "auto"}])
def test_bad_options_are_refused_before_the_search(options):
    with pytest.raises(cw.CrywolfError):
        scorer(**{**GOAL, **options})
