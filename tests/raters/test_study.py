import numpy as np
import pytest

import crywolf as cw
from crywolf.raters.study import _team, auc_of


@pytest.mark.parametrize("prevalence", [0.05, 0.5, 0.9])
def test_the_simulated_team_calls_the_given_share_positive(prevalence):
    rated = _team(4, prevalence, 0.85).overlap(20_000, np.random.default_rng(0), per_item=1)
    assert rated.label.mean() == pytest.approx(prevalence, abs=0.01)


def test_the_advised_size_gives_about_the_margin_on_another_team():
    from crywolf.simulate.teams import Team

    advice = cw.study_size(4, prevalence=0.4, consistency=0.85, margin=0.04, auc=0.93)
    study = Team().blind_study(4 * advice.per_rater, np.random.default_rng(1))
    precision = cw.parity(study.scores, study.ratings()).human.precision
    assert (precision.high - precision.low) / 2 == pytest.approx(0.04, abs=0.012)
    assert advice.reached
    assert advice.sizes[0].safe_chance < 0.5 < advice.sizes[-1].safe_chance
    assert advice.for_takeover > advice.sizes[0].per_rater


def test_ties_count_half_in_the_auc():
    assert auc_of(np.array([1, 1, 0.0]), np.array([True, False, False])) == 0.75


@pytest.mark.parametrize(
    "options", [{"raters": 1}, {"margin": 5}, {"consistency": 0.4}, {"seconds": 0}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(cw.CrywolfError):
        cw.study_size(**{"raters": 3, **options})
