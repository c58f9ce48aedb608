import numpy as np
import pytest

import crywolf as cw


def sample(hits, false_alarms, misses=0, rest=10):
    labels = [1] * hits + [0] * false_alarms + [1] * misses + [0] * rest
    return labels, [0.9] * (hits + false_alarms) + [0.1] * (misses + rest)


@pytest.mark.parametrize(
    ("counts", "goal", "verdict"),
    [
        ((29, 0), {"precision": 0.9}, "met"),  # 0.9 ** 29 is just under 5%.
        ((28, 0), {"precision": 0.9}, "undecided"),
        ((29, 0), {"precision": 0.9, "recall": 0.9}, "met"),
        ((20, 0), {"precision": 0.95}, "undecided"),
        ((70, 30), {"precision": 0.9}, "not_met"),
        ((100, 0, 100), {"precision": 0.9, "recall": 0.8}, "not_met"),
        ((0, 0, 20), {"precision": 0.5}, "undecided"),
        ((0, 0, 20), {"recall": 0.5}, "not_met"),
        ((0, 3), {"recall": 0.5}, "undecided"),
    ],
)
def test_verdicts(counts, goal, verdict):
    found = cw.check(*sample(*counts), threshold=0.5, **goal)
    assert found.verdict == verdict
    assert (found.threshold, found.fixed_threshold) == (0.5 if verdict == "met" else None, 0.5)
    assert "threshold 0.5" in found.sentences()[0]


def test_a_score_at_the_threshold_is_acted_on():
    scores = np.array([0.8, 0.7, 0.2], np.float32)
    assert cw.check([1, 1, 0], scores, threshold=0.7, recall=0.5).recall.value == 1


def test_the_labels_needed_would_settle_it():
    found = cw.check(*sample(48, 2), threshold=0.5, precision=0.9)
    times = round(1 + found.labels_needed / found.labels)
    assert cw.check(*sample(48 * times, 2 * times), threshold=0.5, precision=0.9).verdict == "met"
    assert times < 10


@pytest.mark.parametrize(
    ("counts", "advice"), [((15, 5), "will probably fail"), ((83, 17), "An audit may ask")]
)
def test_no_labels_are_advised_where_they_would_mostly_buy_luck(counts, advice):
    floor = 0.85 if counts == (15, 5) else 0.8
    for found in (
        cw.check(*sample(*counts), threshold=0.5, precision=floor),
        cw.threshold(*sample(*counts, rest=100), precision=floor),
        cw.band(*sample(*counts, rest=100), precision=floor, recall=0.5),
        cw.rank(sample(*counts)[0], {"only": sample(*counts)[1]}, precision=floor),
    ):
        assert advice in " ".join(found.sentences())
        assert "more labels" not in " ".join(found.sentences())


DISTANCES = {"label": [1] * 40 + [0] * 40, "score": [0.2] * 39 + [0.6] * 41, "lang": ["en"] * 80}


@pytest.mark.parametrize(
    "at",
    [
        lambda t, **k: cw.check(DISTANCES, threshold=t, precision=0.8, **k),
        lambda t, **k: cw.curve(DISTANCES, **k).at(t),
        lambda t, **k: cw.slices(DISTANCES, by="lang", threshold=t, **k),
        lambda t, **k: cw.watch([DISTANCES], threshold=t, precision=0.8, **k),
    ],
)
def test_a_threshold_on_negated_scores_needs_the_right_sign(at):
    for wrong in (0.3, 0.1, 0.9):
        with pytest.raises(cw.CrywolfError, match=f"give -{wrong}"):
            at(wrong, lower_is_positive=True)
    assert "your own score is 0.3 or less" in " ".join(at(-0.3, lower_is_positive=True).sentences())


def test_a_threshold_found_on_negated_scores_is_put_in_the_users_own():
    options = {"precision": 0.8, "lower_is_positive": True}
    for found in (
        cw.threshold(DISTANCES, **options),
        cw.band(DISTANCES, recall=0.5, **options),
        cw.rank(DISTANCES, models=["score"], **options),
    ):
        assert " 0.2 or less" in " ".join(found.sentences())


def test_a_judge_whose_no_is_positive_needs_no_threshold():
    labels, says = [1] * 40 + [0] * 5, [0] * 40 + [1] * 5
    assert cw.check(labels, says, precision=0.9, lower_is_positive=True).verdict == "met"


@pytest.mark.parametrize(
    "options",
    [{"threshold": None, "recall": 0.5}, {"threshold": np.nan, "recall": 0.5}, {"threshold": 0.5}],
)
def test_a_threshold_and_a_goal_are_needed(options):
    with pytest.raises(cw.CrywolfError):
        cw.check(*sample(5, 5), **options)


def test_a_judge_that_says_yes_or_no_needs_no_threshold():
    table = {"label": ["spam"] * 40 + ["ok"], "prediction": ["spam"] * 40 + ["ok"]}
    assert cw.check(table, positive="spam", precision=0.9).verdict == "met"


def test_scores_that_run_backward_are_named_before_the_verdict():
    found = cw.check([0] * 50 + [1] * 50, range(100), positive=0, threshold=50, precision=0.5)
    assert "wrong way round" in found.sentences()[0]


def test_a_failure_names_only_the_floor_that_fails():
    found = cw.check([1] * 50 + [0] * 50, [0.9] * 100, threshold=0.5, precision=0.8, recall=0.5)
    assert "falls short of at least 80% precision, with" in found.sentences()[0]
