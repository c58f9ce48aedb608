import pytest
from sklearn.linear_model import LogisticRegression

import crywolf as cw
from tests.automl.libraries import library
from tests.automl.problem import GOAL, problem

optuna, adapter = library("optuna"), library("crywolf.automl.optuna")

(X, Y), (X_HELD, Y_HELD) = problem(2000, 0), problem(4000, 1)
MODELS = [LogisticRegression().fit(X[:, [feature]], Y) for feature in (0, 1)]


def best(judge):
    def objective(trial):
        feature = trial.suggest_int("feature", 0, 1)
        return judge(trial, MODELS[feature], X_HELD[:, [feature]])

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(objective, n_trials=8)
    assert objective(study.best_trial) == study.best_value
    return study.best_trial


def test_the_goal_changes_the_winner():
    usual = best(lambda trial, model, X: model.score(X, Y_HELD))
    ours = best(
        lambda trial, model, X: adapter.trial_value(
            trial, Y_HELD, model.predict_proba(X)[:, 1], **GOAL
        )
    )
    assert (usual.params, ours.params) == ({"feature": 0}, {"feature": 1})
    assert ours.value == cw.bounded_f1(Y_HELD, X_HELD[:, 1], **GOAL)


def test_a_constraint_keeps_cheap_misses_off_the_pareto_front():
    study = optuna.create_study(directions=["maximize", "minimize"])
    for cost, decisions in enumerate([[0, 1], [1, 0]]):
        trial = study.ask()
        study.tell(
            trial, [adapter.trial_value(trial, [1, 0], decisions, constrain=True, **GOAL), cost]
        )
    assert [trial.user_attrs["goal_met"] for trial in study.trials] == [False, True]
    assert [trial.number for trial in study.best_trials] == [1]


def test_a_study_that_minimises_is_refused():
    with pytest.raises(cw.CrywolfError, match="direction='maximize'"):
        adapter.trial_value(optuna.create_study().ask(), [1, 0], [1, 0], **GOAL)
