import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import rosen, rosen_der, rosen_hess
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from crywolf.learn import machines
from crywolf.learn.newton import lowest
from crywolf.learn.terms import Terms, words_and_pairs
from tests.jobs.search.pools import messages

RNG = np.random.default_rng(0)
ROWS = sparse.random(400, 300, 0.03, "csr", np.float32, RNG)
LABELS = ROWS @ RNG.normal(size=300) + RNG.normal(size=400) > 1


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        (machines.logistic, LogisticRegression(solver="liblinear", tol=1e-8)),
        (machines.squared_hinge, LinearSVC(dual=False, tol=1e-8)),
    ],
)
def test_each_fold_gets_the_model_that_scikit_learn_fits(loss, peer):
    taught = np.arange(400) % 3 != np.arange(3)[:, None]
    weights, scores = machines.fit(machines.linear(ROWS), LABELS, 2.0 * taught, loss)
    assert not weights[~taught].any()
    for rows, own in zip(taught, scores, strict=True):
        theirs = peer.set_params(C=2).fit(ROWS[rows], LABELS[rows]).decision_function(ROWS)
        assert np.abs(own - theirs).mean() < 0.05 * theirs.std()


def test_many_rows_that_share_common_words_still_converge():
    texts, labels = messages(20_000, 1_500, length=20)
    labels ^= np.random.default_rng(1).random(20_000) < 0.1
    rows, _ = Terms.of(pl.Series(texts), words_and_pairs, fewest=2)
    [own] = machines.fit(machines.linear(rows), labels, np.full((1, 20_000), 3), machines.logistic)[
        1
    ]
    peer = LogisticRegression(C=3, solver="liblinear", dual=True, random_state=0)
    theirs = peer.fit(rows, labels).decision_function(rows)
    assert np.abs(own - theirs).mean() < 0.05 * theirs.std()


@pytest.mark.parametrize("scale", [0, 1e-6, 1e4])
def test_empty_tiny_and_huge_rows_give_finite_scores(scale):
    costs = np.array([np.ones(400), np.zeros(400)])
    scores = machines.fit(machines.linear(ROWS * scale), LABELS, costs, machines.logistic)[1]
    assert ((scores[0] > 0) == LABELS).mean() >= (~LABELS).mean()
    assert not scores[1].any()


def test_the_lowest_point_keeps_within_its_bounds():
    def loss(point):
        return rosen(point), rosen_der(point), rosen_hess(point)

    assert lowest(loss, np.zeros(2), -np.inf) == pytest.approx([1, 1], abs=0.03)
    assert lowest(loss, np.zeros(2), -np.inf, [0.5, 9]) == pytest.approx([0.5, 0.25], abs=0.01)
