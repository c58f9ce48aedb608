"""LightGBM and XGBoost: the goal picks another round to stop at than log loss does."""

import pickle

import numpy as np
import pytest

import crywolf as cw
from tests.automl.libraries import library
from tests.automl.problem import GOAL, problem

(X, Y), (X_HELD, Y_HELD) = problem(1000, 0), problem(1000, 1)
WEIGHT = 1.0 + np.arange(1000) % 3
ROUNDS = 60


def value(scores, weight=None):
    return cw.bounded_f1(Y_HELD, scores, sample_weight=weight, **GOAL)


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_lightgbm_train(weight):
    lgb, adapter = library("lightgbm"), library("crywolf.automl.lightgbm")

    def best(metric, feval=None):
        settings = {"objective": "binary", "metric": metric, "verbose": -1, "num_threads": 1}
        held = lgb.Dataset(X_HELD, Y_HELD, weight=weight)
        stop = lgb.early_stopping(ROUNDS, verbose=False)
        return lgb.train(settings, lgb.Dataset(X, Y), ROUNDS, [held], feval=feval, callbacks=[stop])

    usual, ours = best("binary_logloss"), best("None", adapter.feval(**GOAL))
    reached = value(ours.predict(X_HELD), weight)
    assert ours.best_score["valid_0"]["bounded_f1"] == reached
    assert reached > value(usual.predict(X_HELD), weight)


@pytest.mark.parametrize(
    ("positive", "negative", "numbered"),
    [("abuse", "ok", True), (2, 1, False), (1, 2, False), (1, 2, True), (1, -1, False)],
)
def test_lightgbm_classifier_with_any_labels(positive, negative, numbered):
    lgb, adapter = library("lightgbm"), library("crywolf.automl.lightgbm")
    labels, held = (np.where(y, positive, negative) for y in (Y, Y_HELD))
    metric = adapter.eval_metric(labels, positive=positive, **GOAL)
    model = lgb.LGBMClassifier(n_estimators=10, metric="None", verbose=-1, n_jobs=1).fit(
        X,
        labels,
        eval_X=X_HELD,
        eval_y=metric.codes(held) if numbered else held,
        eval_sample_weight=[WEIGHT],
        eval_metric=metric,
    )
    reported = model.evals_result_["valid_0"]["bounded_f1"][-1]
    assert reported == value(model.predict_proba(X_HELD)[:, int(positive > negative)], WEIGHT)


def test_lightgbm_classifier_guesses_no_class():
    adapter = library("crywolf.automl.lightgbm")
    with pytest.raises(cw.CrywolfError, match="positive="):
        adapter.eval_metric(["ok", "fraud"], **GOAL)
    metric = adapter.eval_metric([1, 2, 3], positive=2, **GOAL)
    with pytest.raises(cw.CrywolfError, match="could be classes"):
        metric(np.array([1.0, 2.0]), np.eye(3)[:2], None)
    with pytest.raises(cw.CrywolfError, match="not among the classes"):
        metric.codes([1, 4])


def test_lightgbm_labels_other_than_0_and_1_are_refused():
    lgb, adapter = library("lightgbm"), library("crywolf.automl.lightgbm")
    with pytest.raises(cw.CrywolfError, match="1 for the positive class"):
        adapter.feval(**GOAL)(
            X[:, 0], lgb.Dataset(X, 2 * Y - 1, params={"verbose": -1}).construct()
        )


@pytest.mark.parametrize("weight", [None, WEIGHT], ids=["plain", "weighted"])
def test_xgboost_train(weight):
    xgb, adapter = library("xgboost"), library("crywolf.automl.xgboost")
    held = xgb.DMatrix(X_HELD, Y_HELD, weight=weight)

    def best(metric):
        model = xgb.train(
            {"objective": "binary:logistic", "nthread": 1, "eta": 0.1},
            xgb.DMatrix(X, Y),
            ROUNDS,
            evals=[(held, "held")],
            custom_metric=metric,
            early_stopping_rounds=ROUNDS,
            verbose_eval=False,
        )
        return model.best_score, value(model[: model.best_iteration + 1].predict(held), weight)

    (_, usual), (reported, reached) = best(None), best(adapter.custom_metric(**GOAL))
    assert -reported == pytest.approx(reached, abs=1e-6)
    assert reached > usual


def test_xgboost_classifier_stops_at_the_best_round_and_can_be_saved(tmp_path):
    xgb, adapter = library("xgboost"), library("crywolf.automl.xgboost")
    model = xgb.XGBClassifier(
        n_estimators=20, n_jobs=1, early_stopping_rounds=20, eval_metric=adapter.eval_metric(**GOAL)
    )
    model.fit(X, Y, eval_set=[(X_HELD, Y_HELD)], sample_weight_eval_set=[WEIGHT], verbose=False)
    model.save_model(tmp_path / "model.json")
    reached = value(pickle.loads(pickle.dumps(model)).predict_proba(X_HELD)[:, 1], WEIGHT)
    history = model.evals_result()["validation_0"]["neg_bounded_f1"]
    assert -min(history) == pytest.approx(reached, abs=1e-6)


def test_xgboost_cannot_round_a_near_miss_up_to_the_goal():
    library("xgboost")
    metric = library("crywolf.automl.xgboost").eval_metric(precision=0.5 + 1e-9, recall=1)
    assert float(f"{metric([0, 1], [0.5, 0.5]):f}") > -1
