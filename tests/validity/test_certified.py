"""A `CertifiedClassifier` must keep its promise on new items."""

import numpy as np
from scipy.special import ndtr
from sklearn.tree import DecisionTreeClassifier

from crywolf.automl.sklearn import CertifiedClassifier
from tests.automl.test_certified import Witness
from tests.validity.misses import assert_keeps_its_risk, assert_rarely_misses


def test_a_precision_just_under_the_floor_is_seldom_certified():
    """The model is a flag, so there is one threshold to test, and it takes the whole risk."""

    def misses_at(risk):
        rng, misses = np.random.default_rng(0), 0
        for _ in range(300):
            flagged = rng.random(2000) < 0.4
            y = flagged & (rng.random(2000) < 0.799)
            model = CertifiedClassifier(Witness(), precision=0.8, confidence=1 - risk)
            model.fit(np.column_stack([flagged, np.arange(2000)]), y)
            misses += model.threshold_ is not None
        return misses

    assert_keeps_its_risk(misses_at, 300, risk=0.2)


def test_a_recall_holds_at_the_threshold_that_was_picked():
    rng, misses = np.random.default_rng(0), 0
    for _ in range(200):
        y = (rng.random(400) < 0.3).astype(int)
        table = np.column_stack([rng.normal(2 * y), np.arange(400)])
        cut = CertifiedClassifier(Witness(), recall=0.8).fit(table, y).threshold_
        misses += ndtr(2 - cut) < 0.8
    assert misses
    assert_rarely_misses(misses, 200)


def test_a_model_that_learns_noise_by_heart_is_not_certified():
    rng = np.random.default_rng(0)
    model = CertifiedClassifier(DecisionTreeClassifier(random_state=0), precision=0.6)
    assert model.fit(rng.random((2000, 3)), rng.random(2000) < 0.4).threshold_ is None
