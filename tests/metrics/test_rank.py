import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crywolf as cw

GOAL = {"precision": 0.2, "recall": 0.9}


@pytest.fixture(scope="module")
def field():
    """`sharp` is surer of most positives but blind to a third of them; `steady` is not."""
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.1
    steady = rng.normal(2.0 * y)
    sharp = rng.normal(5.0 * y * (rng.random(6000) < 0.65))
    twin = steady + rng.normal(0, 0.02, 6000)
    return y, {"sharp": sharp, "steady": steady, "twin": twin, "noise": rng.random(6000)}


def test_the_goal_picks_another_winner_than_average_precision(field):
    ranking = cw.rank(*field, **GOAL)
    by_name = {row["model"]: row for row in ranking.models.to_dicts()}
    assert ranking.models["model"][2:].to_list() == ["sharp", "noise"]
    assert ranking.models["behind_leader"].to_list() == [False, False, True, True]
    assert ranking.models["verdict"].to_list() == ["met", "met", "not_met", "not_met"]
    assert by_name["sharp"]["place_by_average_precision"] == 1
    assert "would have picked 'sharp'" in ranking.sentences()[-1]
    for name, scores in field[1].items():
        row = by_name[name]
        assert row["bounded_f1"] == pytest.approx(cw.bounded_f1(field[0], scores, **GOAL))
        at = cw.bounded_f1(field[0], scores >= row["bounded_f1_at"], **GOAL)
        assert row["bounded_f1"] == pytest.approx(at)
        assert row["average_precision"] == pytest.approx(
            cw.curve(field[0], scores).average_precision
        )
        assert (row["threshold"] is None) == (row["verdict"] != "met")
    assert json.dumps(ranking.to_dict(), allow_nan=False)
    assert ranking.policy().act_at == ranking.models["threshold"][0]
    assert len(ranking.chart().to_dict()["layer"]) > 3


def test_more_rivals_make_the_promise_more_careful(field):
    y, scores = field
    alone = cw.rank(y, {"steady": scores["steady"]}, **GOAL)
    crowd = cw.rank(y, {f"copy {n}": scores["steady"] for n in range(30)}, **GOAL)
    assert crowd.models["threshold"][0] < alone.models["threshold"][0]


def test_every_layout_gives_the_same_leaderboard(field, tmp_path):
    y, scores = field
    expected = cw.rank(y, scores, **GOAL).models
    wide = pl.DataFrame({"ID": range(len(y)), "Label": y, "note": "x", **scores})
    long = wide.unpivot(
        list(scores), index=["ID", "Label"], variable_name="model", value_name="score"
    )
    wide.write_csv(tmp_path / "wide.csv", separator=";", decimal_comma=True)
    for given in ((wide,), (long,), (tmp_path / "wide.csv",), (pd.Series(y), pd.DataFrame(scores))):
        assert cw.rank(*given, **GOAL).models.equals(expected)
    assert cw.rank(long, models=["noise"], **GOAL).models["model"].to_list() == ["noise"]


def test_judges_of_a_few_grades_are_ranked(field):
    y, scores = field
    judges = {"binary": scores["steady"] > 0.3, "graded": np.round(scores["steady"]).clip(-1, 3)}
    assert cw.rank(y, judges, **GOAL).models["verdict"].to_list() == ["met", "met"]


def test_a_missing_score_is_named_and_is_dropped_for_all():
    y, scores = [1, 0, 1, 0], {"a": [4, 1, 3, 2], "b": [1, 4, None, 2]}
    with pytest.raises(cw.CrywolfError, match=r"'b'.*position 2"):
        cw.rank(y, scores, **GOAL)
    for given in ((y, scores), ({"label": y, **scores},)):
        assert cw.rank(*given, missing="drop", **GOAL).labels == 3
        assert cw.rank(*given, missing="review", **GOAL).models["recall"].to_list() == [1, 0.5]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (([1, 0], {"a": [1]}), "y_true has 2, y_scores..a.. has 1"),
        (([0, 0], {"a": [1, 2]}), "No item is positive"),
        (([1, 0], [1, 2]), "does not name its models"),
        (([1, 0], {}), "0 models"),
        (
            ({"item": [1, 1], "model": ["a", "b"], "score": [1, 2], "label": [0, 1]},),
            "another label",
        ),
        (
            ({"item": [1, 1], "model": ["a", "a"], "score": [1, 2], "label": [1, 1]},),
            "another score",
        ),
        (({"item": [1, 1], "a": [1, 1], "b": [1, 2], "label": [1, 1]},), "repeats the item"),
    ],
)
def test_bad_input_names_the_fix(given, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.rank(*given, **GOAL)


def test_an_undecided_ranking_says_what_would_settle_it():
    rng = np.random.default_rng(0)
    y = rng.random(300) < 0.1
    ranking = cw.rank(y, {"a": rng.normal(3 * y), "b": rng.normal(2 * y)}, **GOAL)
    with pytest.raises(cw.CrywolfError, match=r"more labels.*'a' can promise at least 20%"):
        ranking.policy()


def test_a_model_that_scores_the_other_class_is_named(field):
    y, scores = field
    ranking = cw.rank(y, {"right": scores["sharp"], "flipped": -scores["sharp"]}, **GOAL)
    assert ranking.backward == ("flipped",)
    assert "--lower-is-positive" in ranking.sentences()[-1]


def test_items_that_the_search_saw_give_no_policy(field):
    ranking = cw.rank(*field, **GOAL)
    assert "trained or tuned" in str(ranking)
    assert "met" not in ranking.unpromised().models["verdict"]
    with pytest.raises(cw.CrywolfError, match="promise nothing"):
        ranking.unpromised().policy()


def test_a_policy_takes_its_own_models_scores(field, tmp_path):
    y, scores = field
    wide = pl.DataFrame({"score": scores["noise"], "score_b": scores["sharp"]}).with_row_index(
        "item"
    )
    cw.rank(wide.with_columns(label=y), precision=0.9).policy().save(tmp_path / "policy.json")
    policy = cw.Policy.load(tmp_path / "policy.json")
    long = wide.unpivot(index="item", variable_name="model", value_name="value").rename(
        {"value": "score"}
    )
    wide.write_csv(tmp_path / "wide.csv")
    own = wide.select("item", score="score_b")
    for table in (wide, wide.lazy(), tmp_path / "wide.csv", long, own, scores["sharp"]):
        routed = policy.apply(table)
        assert routed.routes["act"] == (scores["sharp"] >= policy.act_at).sum()
        assert not routed.notes
    assert "may no longer hold" in policy.apply(wide, model="score").notes[0]
    with pytest.raises(cw.CrywolfError, match="model"):
        policy.apply(wide, model="score_c")
