import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.stats.unseen import GroupSizes, WeightClasses

LABELS = np.tile([True, False], 4)
SCORES = np.arange(8.0)[::-1]


def ceilings(weights, labels=LABELS, scores=SCORES):
    """A real and a false alarm at the very top, and a positive anywhere."""
    classes = WeightClasses.of(scores, np.array(labels, bool), np.array(weights, float))
    asked = (7, True), (7, False), (-np.inf, True)
    return [float(classes.ceiling(at, positive=side)) for at, side in asked], classes.reading


@pytest.mark.parametrize(
    ("weights", "expected", "reading"),
    [
        ([1, 1, 1, 1, 50, 50, 50, 50], [1, 1, 50], "the score"),
        ([1, 1, 1, 50, 50, 1, 50, 50], [50, 50, 50], None),
        ([1, 9, 1, 9, 1, 9, 1, 9], [1, 9, 1], "the label"),
        ([1, 9, 1, 9, 5, 45, 5, 45], [1, 9, 5], "the label and the score"),
        ([1, 9, 1, 450, 1, 9, 1, 450], [450, 450, 450], None),
        ([3, 1, 1, 3, 50, 150, 150, 50], [3, 3, 150], "the score"),
        ([2] * 8, [2, 2, 2], None),
    ],
    ids=["score", "old rule", "label", "both", "rule and label", "score and language", "none"],
)
def test_only_weights_set_by_score_or_label_make_an_unseen_item_lighter(weights, expected, reading):
    assert ceilings(weights) == (expected, reading)


def test_where_score_and_label_both_explain_the_weights_neither_flatters():
    assert ceilings([1] * 4 + [50] * 4, labels=[1] * 4 + [0] * 4)[0] == [1, 50, 50]


def test_a_tie_between_light_and_heavy_items_is_no_cut():
    scores = np.array([7.0, 7, 7, 0, 0, 0, 0, 0])
    assert ceilings([1, 1, 1, 1, 50, 50, 50, 50], scores=scores)[0] == [50, 50, 50]


def test_items_with_no_score_may_have_a_weight_of_their_own():
    scores = np.append(SCORES[:6], [-np.inf] * 2)
    assert ceilings([1, 1, 1, 1, 50, 50, 1, 1], scores=scores)[0] == [1, 1, 50]


def test_the_unit_of_the_weights_changes_nothing():
    rng = np.random.default_rng(0)
    scores = rng.random(500)
    labels, weights = rng.random(500) < scores, 1 / (0.05 + scores)
    first, second = (cw.curve(labels, scores, sample_weight=weights * x).band() for x in (1, 0.37))
    assert first.to_numpy() == pytest.approx(second.to_numpy())


def test_one_huge_group_among_very_many_does_not_swamp_a_few_alarms():
    groups = np.append(np.arange(95_000), np.full(5000, 95_000))
    sizes = GroupSizes.of(groups, np.ones(len(groups)))
    # It holds a twentieth of the items, so it may hold a tenth of a sum.
    assert sizes.unseen(np.ones(2), np.array([200.0, 20_000]), 1, 1) == pytest.approx([20, 2000])


def by_score():
    """Every item from 0.8 up, and one in 100 of the rest, of which none scored over 0.4."""
    scores = np.append(np.linspace(0.8005, 1, 200), np.linspace(0, 0.4, 50))
    labels = (np.arange(250) % 20 > 0) == (scores > 0.5)
    weights = np.where(scores > 0.5, 1, 100)
    return pl.DataFrame({"label": labels, "score": scores, "sample_weight": weights, "all": "x"})


@pytest.mark.parametrize(("threshold", "verdict"), [(0.8, "met"), (0.5, "undecided")])
def test_a_threshold_that_reaches_into_a_thin_stratum_allows_for_it(threshold, verdict):
    goal = {"threshold": threshold, "precision": 0.85}
    assert cw.check(by_score(), **goal).verdict == verdict
    assert cw.slices(by_score(), by="all", **goal).verdict == verdict


def test_a_threshold_above_every_score_keeps_the_design():
    groups = np.arange(400) // 40
    point = cw.curve(groups < 5, np.arange(400), groups=groups).at(1000)
    assert point.recall.value == 0
    assert point.recall.high == pytest.approx(1 - 0.025 ** (1 / 5))


def test_a_slice_allows_for_the_heavy_items_of_slices_that_were_sampled_with_it():
    def rows(name, weights):
        scores = np.linspace(0, 1, 200)
        labels = (scores > 0.4) | (np.arange(200) % 30 == 0)
        return pl.DataFrame(
            {"label": labels, "score": scores, "sample_weight": weights, "by": name}
        )

    parts = [
        rows("both kinds", np.where(np.arange(200) % 2, 1.0, 80)),
        rows("only flagged", 1.0),
        rows("its own stratum", 3.0),
    ]
    found = cw.slices(pl.concat(parts), by="by", threshold=0.5, precision=0.85).slices
    verdicts = dict(found["slice", "verdict"].rows())
    assert (verdicts["only flagged"], verdicts["its own stratum"]) == ("undecided", "met")


def test_a_few_uneven_groups_never_count_as_fewer_than_no_errors():
    groups = np.repeat([0, 1, 2, 3], [40, 1, 1, 1])
    precision = cw.curve([1] * 42 + [0], np.ones(43), groups=groups).counts.precision()
    assert all(side >= 0 for side in (*precision.as_trials(), *precision.flipped().as_trials()))
