import json
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crywolf import CrywolfError
from crywolf.data.ratings import read_ratings
from crywolf.raters import dawid_skene
from crywolf.raters.assessment import assess_raters
from crywolf.raters.consensus import consensus
from crywolf.simulate.teams import Team

METHODS = ["auto", "majority", "dawid_skene"]


def table(rows):
    return pl.DataFrame(rows, schema=["item", "rater", "label"], orient="row")


def team(items=300, per_item=3, **traits):
    rated = Team(**traits).overlap(items, np.random.default_rng(0), per_item=per_item)
    return pl.DataFrame(rated.ratings()), rated.truth.astype(int)


def many_classes(classes, items=600):
    """Three good raters and two poor ones. Returns the ratings and the truth."""
    rng = np.random.default_rng(0)
    truth, item = rng.integers(classes, size=items), np.repeat(np.arange(items), 5)
    rater = np.tile(np.arange(5), items)
    right = rng.random(len(item)) < np.array([0.9, 0.8, 0.8, 0.2, 0.2])[rater]
    label = np.where(right, truth[item], rng.integers(classes, size=len(item)))
    return {"item": item, "rater": rater, "label": label}, truth


def accuracy(found, truth):
    return (found.items["label"].cast(int).fill_null(-1).to_numpy() == truth).mean()


def rater(found, name):
    return found.raters.row(by_predicate=pl.col("rater") == name, named=True)


@pytest.mark.parametrize("method", METHODS)
def test_a_tied_vote_is_unresolved_in_any_row_order(method):
    for rows in permutations([(1, "a", "ok"), (1, "b", "spam")]):
        found = consensus(table(rows), method=method)
        assert found.items.rows() == [("1", None, pytest.approx(0.5))]
    assert "1 tie stays unresolved" in str(found)


@pytest.mark.parametrize("method", ["auto", "majority"])
def test_repeats_are_one_vote(method):
    rows = [(1, "a", "spam")] * 3 + [(1, "b", "ok"), (1, "c", "ok")]
    assert consensus(table(rows), method=method).items["label"].to_list() == ["ok"]


def test_one_rating_is_shrunk_marked_and_not_ranked():
    ratings, _ = team()
    clear = ratings.filter(pl.col("label").min().over("item") == 1)["item"][0]
    found = consensus(pl.concat([ratings, table([(clear, 99, 1)])]))
    newcomer = rater(found, "99")
    assert (newcomer["too_few"], newcomer["rank"]) == (True, None)
    assert newcomer["accuracy"] == pytest.approx(found.raters["accuracy"][:4].mean(), abs=0.03)
    assert newcomer["accuracy"] <= found.raters["accuracy"][:4].mean() + 1e-9
    assert newcomer["accuracy_low"] < 0.05
    assert found.raters["rater"][-1] == "99"
    assert found.per_class.filter(rater="99")["precision"].item() < 0.95
    assert "too few" in str(found)


@pytest.mark.parametrize("method", METHODS)
def test_one_rater_in_all(method):
    found = consensus(table([(1, "a", "ok"), (2, "a", "spam")]), method=method)
    assert found.sentences()[0].startswith("Accuracy cannot be measured")
    assert found.items.rows() == [("1", "ok", None), ("2", "spam", None)]
    assert found.raters["accuracy"].to_list() == [None]


def test_one_rater_can_be_measured_against_gold():
    rows = [(item, "a", "spam" if item < 10 else "ok") for item in range(30)]
    found = consensus(table(rows), gold={item: "spam" if item < 8 else "ok" for item in range(20)})
    assert found.reference == "gold"
    assert rater(found, "a")["accuracy"] == 0.9
    assert found.per_class.filter(label="spam")["precision"].item() == 0.8
    assert found.confusion.select("reference", "label", "count").rows() == [
        ("ok", "ok", 10),
        ("ok", "spam", 2),
        ("spam", "spam", 8),
    ]
    assert found.confusion["share_low"][2] == pytest.approx(0.025 ** (1 / 8))


def test_a_rater_never_votes_in_their_own_reference():
    rng = np.random.default_rng(0)
    rows = [(item, name, int(rng.integers(2))) for item in range(2000) for name in "abc"]
    assert consensus(table(rows)).raters["accuracy"].to_list() == pytest.approx([0.5] * 3, abs=0.03)


def test_a_tied_reference_is_shared_and_repeats_do_not_sway_it():
    rows = [(1, "a", "x"), (1, "b", "x"), *[(1, "c", "y")] * 3]
    found = consensus(table(rows)).confusion.select("rater", "reference", "label", "count")
    assert found.filter(pl.col("rater") != "b").rows() == [
        ("a", "x", "x", 0.5),
        ("a", "y", "x", 0.5),
        ("c", "x", "y", 1),
    ]


@pytest.mark.parametrize("method", METHODS)
def test_gold_fixes_its_items(method):
    ratings, truth = team()
    gold = {item: 1 - truth[item] for item in range(5)}
    for source in (ratings, read_ratings(ratings)):
        found = consensus(source, method=method, gold=gold)
        assert found.items.head(5).rows() == [(str(i), str(x), 1) for i, x in gold.items()]
    assert found.reference == "gold_and_others"
    assert found.rate_next.height == 295


@pytest.mark.parametrize("method", ["auto", "dawid_skene"])
def test_gold_shows_which_of_two_raters_to_trust(method):
    ratings, truth = team(600, 2, noise=(0.2, 9), leniency=(0, 0))
    found = consensus(ratings, method=method, gold=dict(enumerate(truth[:100].tolist())))
    assert (found.items["label"].cast(int).to_numpy() == truth)[100:].mean() > 0.87
    assert found.raters["rater"].to_list() == ["0", "1"]


def test_the_default_discounts_careless_raters_and_is_less_sure_than_dawid_skene():
    ratings, truth = team(2000, 5, noise=(0.4, 0.4, 4, 4, 4), leniency=(0,) * 5)
    found = {method: consensus(ratings, method=method) for method in METHODS}
    assert accuracy(found["auto"], truth) > accuracy(found["majority"], truth) + 0.03
    assert "overrule the majority" in " ".join(found["auto"].sentences())
    loss = {
        method: -np.log(
            np.abs(found[method].probabilities["0"].to_numpy() - truth).clip(1e-6)
        ).mean()
        for method in ("auto", "dawid_skene")
    }
    assert loss["auto"] < 0.8 * loss["dawid_skene"]
    assert found["auto"].items["confidence"].mean() == pytest.approx(
        accuracy(found["auto"], truth), abs=0.04
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("classes", [13, 400])
def test_many_classes(method, classes):
    ratings, truth = many_classes(classes)
    found = consensus(ratings, method=method, gold={0: int(truth[1])})
    assert accuracy(found, truth) > (0.92 if method == "auto" else 0.8)
    assert found.items["label"][0] == str(truth[1])
    assert bool(found.notes) == (method == "dawid_skene" and classes == 400)
    np.testing.assert_allclose(found.probabilities.drop("item").sum_horizontal(), 1)
    assert len(found.fit.cells.rater) < 7 * len(ratings["item"])


def test_keeping_only_likely_classes_changes_little(monkeypatch):
    ratings, _ = many_classes(13)
    few = consensus(ratings).items
    monkeypatch.setattr(dawid_skene, "MOST_SLOTS", 13)
    every = consensus(ratings).items
    assert (few["label"] == every["label"]).mean() > 0.98
    assert (few["confidence"] - every["confidence"]).abs().mean() < 0.02


def test_a_class_called_item():
    found = consensus(table([(1, "a", "item"), (1, "b", "item"), (2, "a", "box")]))
    assert found.probabilities.columns == ["item", "box", "item (class)"]
    assert found.items["label"][0] == "item"


@pytest.mark.parametrize("method", METHODS)
def test_split_votes_by_few_raters_are_most_worth_another_rating(method):
    rows = [(item, name, item % 2) for item in range(40) for name in range(6)]
    rows += [(100, name, name % 2) for name in range(6)] + [(101, 0, 0), (101, 1, 1)]
    assert consensus(table(rows), method=method).rate_next["item"][:2].to_list() == ["101", "100"]


@pytest.mark.parametrize("method", METHODS)
def test_row_order_does_not_matter(method):
    ratings, _ = team()
    shuffled = ratings.sample(fraction=1, shuffle=True, seed=0)
    first, second = (consensus(each, method=method) for each in (ratings, shuffled))
    assert first.items["label"].equals(second.items["label"])
    assert first.raters.equals(second.raters)


def test_an_unknown_method():
    with pytest.raises(CrywolfError, match="'majority'"):
        consensus(table([(1, "a", "x")]), method="vote")


@settings(max_examples=40)
@given(
    st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=10),
    st.sampled_from(METHODS),
    st.sampled_from([None, range(3), range(20)]),
    st.booleans(),
)
def test_any_small_table_can_be_assessed(rows, method, order, with_gold):
    gold = {rows[0][0]: rows[-1][2]} if with_gold else None
    found = assess_raters(table(rows), method=method, order=order, gold=gold)
    figures = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    assert figures["summary"] == figures["agreement"]["summary"] + figures["consensus"]["summary"]
    np.testing.assert_allclose(found.consensus.probabilities.drop("item").sum_horizontal(), 1)
    assert str(found)


@pytest.mark.parametrize("raters", [1, 3])
def test_charts_draw(tmp_path, raters):
    found = assess_raters(team()[0].filter(pl.col("rater") < raters))
    found.chart().save(tmp_path / "raters.svg")
    drawn = (tmp_path / "raters.svg").read_text()
    assert "How often each rater matches" in drawn
    assert ("cannot be measured" in drawn) == (raters == 1)
