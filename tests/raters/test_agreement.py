import json
from collections import defaultdict
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crywolf import CrywolfError
from crywolf.data.ratings import read_ratings
from crywolf.raters.agreement import agreement

GRADES = ["low", "medium", "high"]


def table(rows):
    return pl.DataFrame(rows, schema=["item", "rater", "label"], orient="row")


def by_item(*items):
    return table([(i, f"r{r}", x) for i, labels in enumerate(items) for r, x in enumerate(labels)])


def test_one_label_only():
    found = agreement(by_item(["ok"] * 3, ["ok"] * 3))
    assert found.percent.value == 1
    assert found.percent.low < 0.2
    for estimate in (found.alpha, found.fleiss_kappa, found.cohen_kappa):
        assert estimate.value is None
        assert '"ok"' in estimate.reason
    assert "undefined, because" in " ".join(found.sentences())


def test_uneven_numbers_of_raters():
    found = agreement(by_item(["ok", "ok"], ["spam"] * 3, ["ok", "spam"]))
    assert found.alpha.value == pytest.approx(0.5)


def test_a_rare_class_is_shown_and_explained():
    found = agreement(by_item(*[["ok", "ok"]] * 19, ["ok", "spam"]))
    assert found.percent.value == pytest.approx(0.95)
    assert found.alpha.value == pytest.approx(0, abs=1e-12)
    assert found.ac1.value == pytest.approx(0.947, abs=5e-4)
    assert found.cohen_kappa.high > 0.5
    said = " ".join(found.sentences())
    for part in (
        "95 times in 100",
        "alpha is 0.000",
        "0.947",
        "by chance",
        '"spam"',
        "not accuracy",
    ):
        assert part in said


def test_balanced_classes_need_no_such_explanation():
    found = agreement(by_item(*[["ok", "ok"], ["spam", "spam"]] * 9, ["ok", "spam"]))
    assert "AC1" not in " ".join(found.sentences())


def test_ordered_grades():
    first, second = ["low", "low", "medium", "high", "high"], ["low", *["medium"] * 3, "high"]
    ratings = by_item(*zip(first, second, strict=True))
    assert agreement(ratings, order=GRADES).alpha.value == pytest.approx(0.7, abs=5e-4)
    assert agreement(ratings, order=sorted(GRADES)).alpha.value == pytest.approx(0.333, abs=5e-4)
    assert agreement(read_ratings(ratings, order=GRADES)).level == "ordinal"
    assert agreement(ratings, order=GRADES, level="nominal").alpha.value == pytest.approx(5 / 11)
    assert "no order" in agreement(ratings).alpha_ordinal.reason
    with pytest.raises(CrywolfError, match="--order"):
        agreement(ratings, level="ordinal")
    with pytest.raises(CrywolfError, match="not read with the order"):
        agreement(read_ratings(ratings, order=GRADES), order=sorted(GRADES))


def test_spellings_are_one_class_each():
    numbers = {"item": [1, 1, 1], "rater": ["a", "b", "c"], "label": [0, "0", 0.0]}
    assert agreement(numbers).classes == ("0",)
    words = agreement(by_item(["Spam", "spam "], ["ok", "ok"]))
    assert len(words.classes) == 2
    assert words.percent.value == 1


def test_a_blank_is_not_a_rating():
    found = agreement(by_item(["ok", "ok", ""], ["spam", None, "spam"], ["ok", " ", None]))
    assert found.classes == ("ok", "spam")
    assert found.percent.value == 1
    assert found.counts == {"items": 3, "shared_items": 2, "raters": 3, "ratings": 5}


def test_repeats_count_toward_self_consistency_and_not_agreement():
    found = agreement(
        table([(1, "a", "spam")] * 3 + [(1, "b", "ok"), (2, "b", "ok"), (2, "b", "spam")])
    )
    assert found.percent.value == 0
    assert found.self_consistency.value == 0.5


def test_one_rater_has_nobody_to_agree_with():
    found = agreement(table([(1, "a", "ok"), (1, "a", "ok"), (2, "a", "spam")]))
    assert found.percent.value is found.alpha.value is None
    assert found.self_consistency.value == 1
    assert "cannot be measured" in str(found)


def test_cohens_kappa_uses_only_the_items_that_both_rated():
    both = [["x", "x"]] * 20 + [["x", "y"]] * 5 + [["y", "x"]] * 10 + [["y", "y"]] * 15
    assert agreement(by_item(*both, *[["x"]] * 30)).cohen_kappa.value == pytest.approx(0.4)
    pairs = agreement(by_item(*both[1:], ["x", "x", "x"])).pairs
    assert pairs.select("first", "second", "items", "percent", "kappa").rows() == [
        ("r0", "r1", 50, pytest.approx(0.7), pytest.approx(0.4)),
        ("r0", "r2", 1, 1, None),
        ("r1", "r2", 1, 1, None),
    ]
    assert agreement(by_item(*both)).per_class["agreement"].to_list() == pytest.approx(
        [40 / 55, 30 / 45]
    )


def test_copies_of_an_item_in_one_group_add_no_certainty():
    items = [["x", "x"], ["x", "y"], ["y", "y"], ["y", "y"]] * 5
    copies = by_item(*items * 10).with_columns(group=pl.col("item") % 20)
    plain, grouped = agreement(by_item(*items)), agreement(copies)
    assert grouped.fleiss_kappa.low == pytest.approx(plain.fleiss_kappa.low)
    assert grouped.percent.high == pytest.approx(plain.percent.high)


@pytest.mark.parametrize("options", [{"level": "circular"}, {"confidence": 95}])
def test_bad_options(options):
    with pytest.raises(CrywolfError):
        agreement(by_item([1, 2]), **options)


def slow_alpha(rows, distance):
    """From the definition: every pair of ratings by different raters, a vote per rater."""
    ballots = defaultdict(lambda: defaultdict(list))
    for item, rater, label in rows:
        ballots[item][rater].append(label)
    shared = [list(raters.values()) for raters in ballots.values() if len(raters) > 1]
    observed = sum(
        np.mean([distance(x, y) for x in a for y in b]) / (len(item) - 1)
        for item in shared
        for a, b in permutations(item, 2)
    )
    votes = [(x, 1 / len(ballot)) for item in shared for ballot in item for x in ballot]
    expected = sum(v * w * distance(x, y) for x, v in votes for y, w in votes)
    assume(expected > 0)
    return 1 - observed * (sum(map(len, shared)) - 1) / expected


RATING = st.tuples(st.integers(0, 4), st.integers(0, 2), st.sampled_from([1, 2, 7]))


@given(st.lists(RATING, min_size=4, max_size=30))
def test_alpha_matches_its_definition_with_gaps_and_repeats(rows):
    found = agreement(table(rows))
    nominal = slow_alpha(rows, lambda x, y: x != y)
    assert found.alpha.value == pytest.approx(nominal, abs=1e-9)
    interval = slow_alpha(rows, lambda x, y: (x - y) ** 2)
    assert found.alpha_interval.value == pytest.approx(interval, abs=1e-9)
    ratio = slow_alpha(rows, lambda x, y: ((x - y) / (x + y)) ** 2)
    assert found.alpha_ratio.value == pytest.approx(ratio, abs=1e-9)


@given(st.lists(RATING, min_size=1, max_size=12))
def test_any_small_table_gives_strict_json_and_intervals_with_width(rows):
    found = agreement(table(rows))
    figures = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    for figure in figures.values():
        if isinstance(figure, dict) and figure.get("value") is not None:
            assert figure["high"] - figure["low"] > 0.1
    assert str(found)
