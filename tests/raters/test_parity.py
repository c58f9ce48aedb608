import json

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.simulate.teams import Team


@pytest.fixture(scope="module")
def study():
    return Team().blind_study(2000, np.random.default_rng(0))


def table(text):
    """Ratings from `item rater label [round]`, separated by commas."""
    rows = [row.split() for row in text.split(",")]
    return pl.DataFrame(rows, ["item", "rater", "label", "round"][: len(rows[0])], orient="row")


@pytest.mark.parametrize(
    ("positive", "human", "shares", "wrong"),
    [
        (1, (0.793, 0.786, 0.840), (0.377, 0.282), (207, 264)),
        (0, (0.869, 0.874, 0.840), (0.624, 0.470), (131, 182)),
    ],
)
def test_restaurant_complaints(data, positive, human, shares, wrong):
    folder = data / "crowd" / "cebab_complaint"
    items = pl.read_parquet(folder / "items.parquet")
    items = items if positive else items.with_columns(score=1 - pl.col("score"))
    result = cw.parity(items, folder / "ratings.parquet", positive=positive)
    people, matched = result.human, result.matched
    measured = (people.precision.value, people.recall.value, people.accuracy.value)
    assert measured == pytest.approx(human, abs=0.0006)
    assert (matched.share.value, result.limit.share.value) == pytest.approx(shares, abs=0.0006)
    errors = (1 - people.precision.value, 1 - matched.pipeline_precision.value)
    assert tuple(round(1000 * error) for error in errors) == wrong
    assert 0.8 * shares[1] < result.safe.share.value < shares[1]


@given(st.lists(st.tuples(*(st.integers(0, top) for top in (5, 3, 1))), min_size=4, max_size=40))
def test_equals_a_slow_count_on_any_overlap(rows):
    looks = {}
    for item, rater, label in rows:
        looks.setdefault(item, {}).setdefault(rater, []).append(label)
    judged = []
    for item, by_rater in looks.items():
        votes = {rater: np.sign(np.mean(labels) - 0.5) for rater, labels in by_rater.items()}
        for rater, labels in by_rater.items():
            if len(votes) > 1:
                reference = (np.sign(sum(votes.values()) - votes[rater]) + 1) / 2
                judged.append((item, np.mean(labels), reference, 1 / len(votes)))
    assume(any(call for _, call, _, _ in judged))
    score, call, reference, weight = np.transpose(judged)
    rows = [row for row in rows if len(looks[row[0]]) > 1]  # The others would be a history.
    result = cw.parity(np.arange(6), pl.DataFrame(rows, ["item", "rater", "label"], orient="row"))
    assert result.human.precision.value == pytest.approx(
        np.average(reference, weights=call * weight)
    )
    at = result.equal_share
    acts = score >= at.threshold
    assert at.precision.value == pytest.approx(np.average(reference, weights=acts * weight))
    pipeline = np.average(reference, weights=np.maximum(acts, call) * weight)
    assert at.pipeline_precision.value == pytest.approx(pipeline)
    assert json.dumps(result.to_dict(), allow_nan=False)
    assert str(result)


def test_only_originals_are_judged_and_never_by_their_own_second_look():
    ratings = table(
        "x a 1 original, x a 1 blind, x b 0 blind, y b 1 original, y b 0 blind, y a 1 blind"
    )
    result = cw.parity({"x": 0.2, "y": 0.9}, ratings)
    assert result.raters.select("rater", "precision").rows() == [("a", 0), ("b", 1)]
    assert result.human.self_consistency.value == 0.5


def test_workload_is_given_or_counted_from_the_history():
    study = "x a 1 original, x b 0 blind, y b 1 original, y a 1 blind"
    history = "".join(f", past{n} b 0 original" for n in range(8))
    scores = {"x": 0.2, "y": 0.9}
    assert cw.parity(scores, table(study)).human.precision.value == 0.5
    for result in (
        cw.parity(scores, table(study), workload={"a": 10, "b": 90}),
        cw.parity(scores, table(study + history)),
    ):
        assert result.human.precision.value == pytest.approx(0.9)


def test_gold_is_the_reference_even_for_one_rater():
    result = cw.parity({"x": 0.2, "y": 0.9}, table("x a 1, y a 1"), gold={"x": 0, "y": 1})
    assert (result.human.precision.value, result.matched.recall.value) == (0.5, 1)
    assert "gold" in result.method()[0]


def test_safe_is_above_the_limit_and_matching_precision_costs_quality(study):
    result = cw.parity(study.scores, study.ratings())
    assert result.safe.threshold > result.limit.threshold > result.matched.threshold
    assert result.matched.precision.value >= result.human.precision.value
    assert result.matched.pipeline_precision.value < result.human.precision.value
    assert result.sentences()[0].startswith("The model can safely take over")
    looser = cw.parity(study.scores, study.ratings(), tolerance=0.3)
    assert looser.safe.threshold < result.safe.threshold


def test_the_promise_says_what_calls_were_judged_by(study):
    voted = cw.parity(study.scores, study.ratings())
    assert voted.to_dict()["promise"] == voted.policy().evidence["promise"] == "overruled_calls"
    assert "calls that other raters would overrule stays at most 1.1 times" in voted.sentences()[1]
    assert f"only {voted.truly_wrong:.0%} of today" in voted.sentences()[2]
    assert "Gold labels would make that a promise." in cw.report_html(voted)
    gold = cw.parity(study.scores, study.ratings(), gold=dict(enumerate(study.truth)))
    assert (gold.promise, gold.truly_wrong) == ("wrong_calls", 1)
    assert "the rate of wrong positive calls" in gold.sentences()[1]


@pytest.mark.parametrize(
    ("raters", "part"), [(2, 0.53 * 3 / 4), (3, 0.53 * 3 / 4), (4, 0.83 * 5 / 6)]
)
def test_the_references_own_slips_earn_no_tolerance(raters, part):
    """Raters slip on one item in ten, so 14.3% of their calls are wrong, and more are overruled."""
    rng = np.random.default_rng(0)
    truth = rng.random(40_000) < 0.4
    labels = truth[:, None] ^ (rng.random((len(truth), raters)) < 0.1)
    found = cw.parity(rng.normal(3.0 * truth), {f"rater {n}": x for n, x in enumerate(labels.T)})
    assert found.truly_wrong == pytest.approx(part, abs=0.04)
    assert ("Four raters an item" in str(found)) == (raters < 4)


def test_the_slider_agrees_with_the_answer(study):
    result = cw.parity(study.scores, study.ratings())
    slider = result.outcomes()
    (at,) = np.flatnonzero(slider.thresholds == slider.marks["safe"])
    right = slider.real_alarms[at] + slider.people_real[at]
    wrong = slider.false_alarms[at] + slider.people_false[at]
    assert right / (right + wrong) == pytest.approx(result.safe.pipeline_precision.value)
    assert slider.real_alarms[at] + slider.false_alarms[at] == pytest.approx(
        1000 * result.safe.share.value
    )


def test_row_order_changes_nothing(study):
    ratings = pl.DataFrame(study.ratings())
    first, second = (cw.parity(study.scores, each) for each in (ratings, ratings.reverse()))
    assert str(first) == str(second)


def test_a_judge_may_answer_in_class_names(study):
    words = np.array(["reject", "accept"])
    judge = {"item": np.arange(2000), "label": words[(study.scores > 0.95) * 1]}
    result = cw.parity(judge, {**study.ratings(), "label": words[study.label]}, positive="accept")
    assert result.safe.threshold == 1
    assert '"accept"' in str(result)


def part_rated_again(chosen, size=6000):
    """A history by four raters of uneven workloads, with a blind rating of the `chosen` items."""
    rng = np.random.default_rng(0)
    rated = Team().overlap(size, rng, per_item=2)
    rater = rng.choice(list("abcd"), size, p=[0.55, 0.25, 0.15, 0.05])
    past, fresh = rated.label.reshape(-1, 2).T
    history = pl.DataFrame(
        {"item": range(size), "rater": rater, "label": past, "round": "original"}
    )
    blind = history.with_columns(rater=pl.lit("e"), label=fresh, round=pl.lit("blind"))
    return (
        rated.scores,
        pl.concat([history, blind.filter(chosen(history))]),
        1 - fresh[past == 1].mean(),
    )


@pytest.mark.parametrize("rounds", [True, False])
def test_decisions_that_nobody_rated_again_show_more_to_be_safe(rounds):
    scores, ratings, overruled = part_rated_again(lambda history: history["item"] < 300)
    ratings = ratings if rounds else ratings.drop("round")
    result, alone = (
        cw.parity(scores, ratings),
        cw.parity(scores[:300], ratings.filter(pl.col("item") < 300)),
    )
    assert (result.items, result.history, alone.history) == (300, 6000, None)
    assert result.safe.share.value == pytest.approx(np.mean(scores >= result.safe.threshold))
    assert result.safe.share.value > (alone.safe.share.value or 0) + 0.05
    assert result.human.precision.low < 1 - overruled < result.human.precision.high
    assert result.chart().to_dict()


def test_as_many_of_each_raters_stand_for_that_raters_history():
    first = pl.int_range(pl.len()).over("rater") < 100
    scores, ratings, _ = part_rated_again(lambda history: history.select(first).to_series())
    chance = cw.parity(scores, ratings).pipeline.chance
    assert 1 / chance[ratings["rater"][:6000] == "d"] == pytest.approx(3, rel=0.15)
    assert 1 / chance[ratings["rater"][:6000] == "a"] == pytest.approx(33, rel=0.15)


def test_both_ends_reach_the_policy_and_the_savings():
    rated, costs = (
        Team().blind_study(3000, np.random.default_rng(0)),
        cw.Costs(volume=100, review_cost=1),
    )
    one, both = (
        cw.parity(rated.scores, rated.ratings(), dismiss=d, costs=costs) for d in (False, True)
    )
    assert one.safe.reject_below is None
    assert one.share_with_dismiss == pytest.approx(both.safe.share.value)
    assert f"about {both.safe.share.value:.0%} in all" in " ".join(one.sentences())
    routes = both.policy().apply(rated.scores).routes
    assert routes["reject"] > 500
    assert 1 - routes["review"] / 3000 == pytest.approx(both.safe.share.value)
    assert both.savings.at["safe"].money.value == pytest.approx(
        costs.volume * both.safe.share.value
    )
    with pytest.raises(cw.CrywolfError, match="another way of working"):
        cw.parity(
            rated.scores,
            rated.ratings(),
            dismiss=True,
            costs=cw.Costs(volume=1, miss_cost=1, reviewed="none"),
        )


def test_dismissing_stops_before_it_takes_away_so_many_right_calls_that_the_rest_look_worse():
    """The raters miss so much that the mirrored test alone would let 150 right calls go."""
    kinds = {(1, 1): 900, (1, 0): 100, (0, 1): 4000, (0, 0): 5000}
    call, gold = np.repeat(list(kinds), list(kinds.values()), axis=0).T
    scores = np.ones(len(call))
    scores[:150], scores[-3000:] = np.linspace(0, 0.5, 150), np.linspace(0, 0.5, 3000)
    ratings = {"item": range(len(call)), "rater": 0 * call, "label": call, "gold": gold}
    result = cw.parity(scores, ratings, dismiss=True, human_labels=True)
    assert result.limit.reject_below == 1
    assert result.safe.share.value > 0.05
    assert 1 - result.safe.pipeline_precision.value < 0.11


def test_too_few_items_promise_nothing():
    rated = Team().blind_study(40, np.random.default_rng(1))
    result = cw.parity(rated.scores, rated.ratings())
    assert (result.safe.threshold, result.safe.share.value) == (None, None)
    assert "too few items" in result.sentences()[0]


def test_every_row_is_accounted_for():
    ratings = table("x a 1, x b 1, lone a 1, unscored a 1, unscored b 0")
    scores, rated = cw.parity({"x": 1, "lone": 2, "unrated": 3}, ratings).inputs
    assert (scores.used, sorted(scores.left_out.values())) == (2, [1])
    assert (rated.used, sorted(rated.left_out.values())) == (3, [2])


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        ("x a 1, y a 0", {}, "cannot be measured"),
        ("x a 0, x b 0", {}, "No rater called"),
        ("x a ok, x b spam", {}, "--positive"),
        ("x a 1, x b 1", {"tolerance": 10}, "--tolerance 0.1"),
        ("x a 1, x b 1", {"workload": {"a": 1}}, "no workload for 'b'"),
        ("x a 1, x b 1", {"workload": {"a": 1, "b": -1}}, "'b' is not a number"),
    ],
)
def test_bad_input_names_the_fix(ratings, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.parity({"x": 0.2, "y": 0.9}, table(ratings), **options)


def test_careful_raters_are_told_how_many_items_it_takes():
    team = Team(noise=(0.25, 0.3, 0.3, 0.4), leniency=(0, 0.1, -0.1, 0), clarity=2)
    rated = team.blind_study(2000, np.random.default_rng(0))
    found = cw.parity(rated.scores, rated.ratings())
    assert found.safe.threshold is None
    assert f"Rate about {found.items_needed:,} items" in " ".join(found.sentences())
    more = team.blind_study(2 * found.items_needed, np.random.default_rng(1))
    assert cw.parity(more.scores, more.ratings()).safe.share.value > 0.1


def test_scores_that_run_backward_get_no_verdict_on_the_model():
    rated = Team().overlap(300, np.random.default_rng(0))
    (only,) = cw.parity(rated.scores, rated.ratings(), positive=0).sentences()
    assert "wrong way round" in only


@pytest.mark.parametrize("share", [0, 0.4])
def test_gold_that_goes_with_nothing_does_not_make_every_model_safe(study, share):
    gold = {"item": range(2000), "label": np.random.default_rng(1).random(2000) < share}
    found = cw.parity(study.scores, study.ratings(), gold=gold)
    assert (found.safe.threshold, found.limit.threshold) == (None, None)
    assert "go with neither" in found.safe.reason
