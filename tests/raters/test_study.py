import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.raters.study import _team, auc_of, design_study

HISTORY = pl.DataFrame({"item": map(str, range(60)), "rater": list("aab") * 20, "label": "x"})
GOLD = pl.DataFrame({"item": [f"g{n}" for n in range(33)], "label": ["x"] * 30 + ["y"] * 3})


def design(history=HISTORY, seed=0):
    return design_study(history, ["a", "b"], 10, gold=GOLD, questions=10, seed=seed)


def test_row_order_changes_nothing_and_gold_stays_balanced():
    assert design().orders == design(HISTORY.reverse()).orders != design(seed=1).orders
    assert design().gold["label"].unique_counts().to_list() == [3, 3]
    assert design().workload == {"a": 40, "b": 20}


def test_no_place_in_the_order_tells_a_rater_what_an_item_is():
    own, gold = [], []
    for seed in range(100):
        drawn = design(seed=seed)
        order, theirs = drawn.orders["a"], set(drawn.originals.filter(rater="a")["item"])
        own += [place for place, item in enumerate(order) if item in theirs]
        gold += [place for place, item in enumerate(order) if item.startswith("g")]
    assert [np.mean(own), np.mean(gold)] == pytest.approx([12.5, 12.5], abs=1)


def test_an_item_with_many_decisions_is_no_likelier_to_be_drawn():
    history = pl.concat([HISTORY, *[HISTORY.head(6)] * 20])
    drawn = [design(history, seed).originals["item"].cast(int).lt(6).sum() for seed in range(100)]
    assert np.mean(drawn) == pytest.approx(2, abs=0.4)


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
