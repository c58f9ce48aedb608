import json
from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.simulate.populations import population
from crywolf.stats.intervals import Ratio


@pytest.fixture(scope="module")
def sample():
    return population("smooth").sample(8000, np.random.default_rng(0))


def test_each_side_is_the_threshold_at_half_the_risk(sample):
    band = cw.band(*sample, precision=0.8, recall=0.95)
    assert band.verdict == "met"
    assert band.upper == cw.threshold(*sample, precision=0.8, confidence=0.975).threshold
    assert band.lower == cw.threshold(*sample, recall=0.95, confidence=0.975).threshold


def test_the_estimates_and_the_policy_describe_the_band(sample):
    y, s = sample
    band = cw.band(y, s, precision=0.8, reject_precision=0.99)
    acts, rejects = s >= band.upper, s < band.lower
    values = (
        band.share,
        band.reject_share,
        band.review_share,
        band.precision,
        band.reject_precision,
    )
    expected = (acts, rejects, ~acts & ~rejects, y[acts], ~y[rejects])
    assert [each.value for each in values] == pytest.approx([each.mean() for each in expected])
    assert band.recall.value == pytest.approx(1 - rejects[y].mean())
    routes = band.policy().apply(s).routes
    assert (routes["act"], routes["reject"]) == (acts.sum(), rejects.sum())
    assert band.chart().to_dict()


def test_an_interval_that_starts_under_a_kept_floor_is_explained(sample):
    band = cw.band(*sample, precision=0.8, recall=0.95)
    assert band.verdict == "met"
    assert band.recall.low < 0.95
    assert "one-sided test" in str(band)
    clear = cw.band([1, 0] * 500, [0.9, 0.1] * 500, precision=0.8, recall=0.95)
    assert "one-sided test" not in str(clear)


def test_a_model_that_needs_no_review_gets_one_threshold():
    band = cw.band([1] * 500 + [0] * 500, -np.arange(1000), precision=0.9, recall=0.9)
    assert (band.upper, band.lower, band.review_share.value) == (-499, -499, 0)


def test_a_side_that_is_not_shown_goes_to_people(sample):
    band = cw.band(*sample, precision=0.999, recall=0.95)
    assert (band.verdict, band.upper, band.unshown) == ("not_met", None, ("precision",))
    assert band.lower is not None
    with pytest.raises(cw.CrywolfError, match="no policy"):
        band.policy()


def test_the_band_for_a_capacity_has_the_cheapest_errors(sample):
    y, s = sample[0], np.round(sample[1], 2)
    band = cw.band(y, s, capacity=100, volume=1000, miss_cost=4)
    assert band.review_share.value < 0.1

    def errors(lower, upper):
        return (~y & (s >= upper)).sum() + 4 * (y & (s < lower)).sum()

    pairs = combinations_with_replacement(np.unique(s), 2)
    room = [p for p in pairs if ((s >= p[0]) & (s < p[1])).mean() <= band.review_share.value]
    assert errors(band.lower, band.upper) == min(errors(*pair) for pair in room)


def test_floors_come_before_capacity(sample):
    floors = {"precision": 0.8, "recall": 0.95, "volume": 1000}
    tight, roomy = (cw.band(*sample, capacity=n, **floors) for n in (10, 600))
    assert (tight.verdict, tight.fits, roomy.verdict) == ("undecided", False, "met")
    assert roomy.lower < tight.lower < tight.upper < roomy.upper


def test_unscored_items_are_reviewed_and_never_lost(sample):
    y, s = sample
    s = np.where(np.arange(len(s)) % 2, s, np.nan)
    band = cw.band(y, s, precision=0.7, recall=0.95, missing="review")
    assert band.recall.value == pytest.approx(1 - (s < band.lower)[y].mean())
    assert band.review_share.value == pytest.approx((~(s < band.lower) & ~(s >= band.upper)).mean())


@given(
    st.lists(
        st.tuples(st.booleans(), st.sampled_from([0, 1, 2, 3, None])), min_size=1, max_size=40
    ),
    st.sampled_from([{"recall": 0.3}, {"reject_precision": 0.3}, {"capacity": 5, "volume": 10}]),
)
def test_any_small_sample_gets_a_whole_answer(rows, goal):
    y, s = zip((True, 2), *rows, strict=True)
    band = cw.band(y, s, precision=0.3, missing="review", **goal)
    assert band.upper is None or band.lower is None or band.lower <= band.upper
    assert band.share.value + band.review_share.value + band.reject_share.value == pytest.approx(1)
    assert json.dumps(band.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("goal", "message"),
    [({"precision": 0.9}, "each side"), ({"capacity": 5}, "--volume"), ({"recall": 2}, "below 1")],
)
def test_a_bad_goal_names_the_fix(goal, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.band([1, 0], [1, 0], **goal)


def test_a_heavy_tail_of_group_sizes_widens_the_workload_and_the_costs():
    sizes = (200 / np.arange(1, 201)).astype(int)
    groups = np.repeat(np.arange(200), sizes)
    scores = np.array([0.1, 0.9, 0.5, 0.1, 0.9])[groups % 5]
    labels = np.where(scores == 0.5, groups % 2, scores > 0.5)
    band = cw.band(labels, scores, groups=groups, capacity=9, volume=10)
    reviewed = (scores >= (band.lower or 0)) & (scores < (band.upper or 1))
    no_tail = Ratio.of_units(np.bincount(groups, reviewed), sizes).bounds(1 - 0.05 / 4)
    assert band.review_share.high > no_tail[1] + 0.01
    costs = cw.Costs(volume=1, false_alarm_cost=1, review_cost=0.5)
    work = cw.curve(labels, scores, groups=groups, costs=costs).savings.bill.work
    assert work.unseen > 2 * sizes.max()
