import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import crywolf as cw
from crywolf.automl.fitted import rerank, scores, unseen
from tests.automl.problem import problem

(X, Y), (X_HELD, Y_HELD) = problem(1000, 0), problem(1000, 1)
LABELS, HELD = np.where(Y, "fraud", "ok"), np.where(Y_HELD, "fraud", "ok")
MODELS = {
    "logistic": LogisticRegression().fit(X, LABELS),
    "ridge": RidgeClassifier().fit(X, LABELS),
}
GOAL = {"recall": 0.8, "positive": "fraud"}


def test_the_policy_keeps_its_promise_on_the_scores_that_it_is_for():
    ranking = rerank(MODELS, X_HELD, HELD, seen=X, **GOAL)
    assert (ranking.notes, ranking.backward) == ((), ())
    new, y = problem(5000, 2)
    for name, model in MODELS.items():
        routes = ranking.policy(name).apply(scores(model, new, positive="fraud")).items["route"]
        acts = routes.to_numpy() == "act"
        assert acts[y == 1].mean() >= 0.8 > acts[y == 0].mean()


@pytest.mark.parametrize("seen", [[X, X_HELD], np.vstack([X, X_HELD[:30]]), [X_HELD, X_HELD]])
def test_items_that_the_search_saw_are_refused(seen):
    with pytest.raises(cw.CrywolfError, match="more than chance"):
        rerank(MODELS, X_HELD, HELD, seen=seen, **GOAL)


def test_a_check_that_could_not_fail_is_refused():
    with pytest.raises(cw.CrywolfError, match="same features as a list"):
        rerank(MODELS, X_HELD, HELD, seen=[X[:, :1]], **GOAL)
    with pytest.raises(cw.CrywolfError, match="same features as a list"):
        unseen(["a text"], ["a text"])
    with pytest.raises(cw.CrywolfError, match="does not name them"):
        rerank(MODELS["ridge"], X_HELD, HELD, seen=X, **GOAL)
