import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import crywolf as cw
from crywolf.automl.fitted import require_unseen, rerank, scores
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
        (X[:50].tolist(), pd.DataFrame(X)),
        ([f"text {n}" for n in range(50)], pd.Series([f"text {n}" for n in range(900)])),
    ],
)
def test_a_copy_is_known_in_any_form(held, seen):
    with pytest.raises(cw.CrywolfError, match=r"^50 of these 50 items"):
        require_unseen(held, [seen])


@pytest.mark.parametrize("values", [3, 30, 300])
def test_data_that_repeats_itself_is_no_leak(values):
    rng = np.random.default_rng(0)
    for _ in range(30):
        rows = rng.integers(values, size=(4000, 2))
        assert "Chance repeats" in require_unseen(rows[:1000], [rows[1000:]])[0]


def test_a_leak_shows_among_chance_repeats():
    rows = np.random.default_rng(0).integers(100, size=(4000, 2))
    with pytest.raises(cw.CrywolfError, match="more than chance"):
        require_unseen(rows[:1000], [rows[500:]])


def test_a_check_that_could_not_fail_is_refused():
    with pytest.raises(cw.CrywolfError, match="same features as a list"):
        rerank(MODELS, X_HELD, HELD, seen=[X[:, :1]], **GOAL)
    with pytest.raises(cw.CrywolfError, match="same features as a list"):
        require_unseen(["a text"], ["a text"])
    with pytest.raises(cw.CrywolfError, match="does not name them"):
        rerank(MODELS["ridge"], X_HELD, HELD, seen=X, **GOAL)
