import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import crywolf as cw
from crywolf.data.features import read_features
from crywolf.learn.models import assign_folds, logistic_scores, out_of_fold

RNG = np.random.default_rng(0)
ROWS = sparse.random(400, 300, 0.03, "csr", np.float32, RNG)
LABELS = ROWS @ RNG.normal(size=300) + RNG.normal(size=400) > 1


@pytest.mark.parametrize("scale", [1, 30])
def test_each_column_comes_close_to_scikit_learns_best_model_of_its_rows(scale):
    rows, scales = ROWS * scale, RNG.uniform(0.5, 2, (300, 2)).astype(np.float32)
    taught = RNG.random((400, 2)) < 0.8
    found = logistic_scores(rows, scales, LABELS[:, None], 3 * taught)
    for ours, own, some in zip(found.T, scales.T, taught.T, strict=True):
        scaled = rows.toarray() * own
        best = LogisticRegression(C=3, tol=1e-8, max_iter=10_000).fit(scaled[some], LABELS[some])
        theirs = best.decision_function(scaled)
        assert np.abs(ours - theirs).mean() < 0.05 * theirs.std()


@pytest.mark.parametrize("scale", [0, 1e-6, 1e4, 1e18, -1])
def test_empty_tiny_huge_and_negative_rows_give_probabilities(scale):
    found = out_of_fold(read_features(ROWS * scale), LABELS.astype(int), seed=2**40)
    assert found.sum(axis=0) == pytest.approx(1, abs=1e-5)
    assert ((found[1] > 0.5) == LABELS).mean() >= (~LABELS).mean() - 0.02


def test_the_units_of_sparse_columns_do_not_matter():
    def accuracy(rows):
        return (out_of_fold(read_features(rows), LABELS.astype(int), 0).argmax(0) == LABELS).mean()

    rows = sparse.hstack([ROWS[:, :20], LABELS[:, None] * 0.5], "csr")
    assert accuracy(rows @ sparse.diags(np.r_[np.full(20, 1e12), 1e-3])) > 0.99


def test_numbers_are_learnt_where_no_line_divides_them_and_never_by_heart():
    points = RNG.normal(size=(600, 3))
    labels = (points[:, 0] * points[:, 1] > 0).astype(int)
    assert (out_of_fold(read_features(points), labels, 0).argmax(axis=0) == labels).mean() > 0.9
    noise = RNG.permutation(labels)
    assert (out_of_fold(read_features(points), noise, 0).argmax(axis=0) == noise).mean() < 0.6


@pytest.mark.parametrize("features", [ROWS[:24], RNG.normal(size=(24, 2))], ids=["sparse", "dense"])
@pytest.mark.parametrize("labels", [np.arange(24) % 20, np.arange(24) == 0], ids=["many", "lone"])
def test_classes_that_some_folds_lack(features, labels):
    assert cw.suspects(labels, features=features).items["suspicion"].is_finite().all()


def test_a_few_groups_each_get_a_fold():
    groups = np.arange(30) % 3
    folds = assign_folds(np.arange(30) % 2, groups, 0)
    assert len(set(zip(groups, folds, strict=True))) == len(set(folds)) == 3
