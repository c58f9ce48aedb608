import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.prevalence import ours, simulated
from benchmarks.prevalence_designs import pool, two_systems

RANDOM = {"random_sample": True}


def rng():
    return np.random.default_rng(0)


def width(estimate):
    return estimate.high - estimate.low


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_the_estimate_weighs_each_answers_labels_by_that_answers_share():
    said = np.repeat([1, 0, 1, 0], [40, 60, 260, 640])
    labels = [*np.repeat([1, 0, 1, 0], [36, 4, 15, 45]).tolist(), *[None] * 900]
    found = cw.prevalence({"judge": said, "label": labels}, **RANDOM)
    assert found.prevalence.value == pytest.approx(0.3 * 0.9 + 0.7 * 0.25)
    assert found.raw.value == pytest.approx(0.3)
    assert (found.items, found.labels, found.verdict) == (1000, 100, None)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["worth"] == found.worth > 120


def test_the_benchmark_measures_the_same_interval():
    labels, answers = simulated(0.3, 2, size=2000)
    rows = rng().permutation(2000)
    labels, answers = labels[rows[:100]], answers[rows, :1]
    answers[::50] = np.nan
    table = {"judge": answers[:, 0], "label": [*labels, *[None] * 1900]}
    found = cw.prevalence(table, **RANDOM).prevalence
    assert ours([(labels, answers)])[0] == pytest.approx([found.low, found.high])


def test_a_reversed_judge_helps_as_much_and_is_named():
    table = pool(rng())
    right, wrong = (
        cw.prevalence(table.with_columns(judge=each), **RANDOM)
        for each in (pl.col("judge"), 1 - pl.col("judge"))
    )
    assert wrong.prevalence.low == pytest.approx(right.prevalence.low)
    assert "is lower where the labels are higher" in wrong.notes[0]
    assert not right.notes


def test_with_no_judge_it_is_the_plain_rate():
    found = cw.prevalence({"label": [1] * 30 + [0] * 70})
    assert found.prevalence.as_percent() == "30.0% (21.5% to 39.8%)"
    assert (found.raw.reason, found.worth) == ("there is no judge", None)


@pytest.mark.parametrize("goal", [{"at_least": 0.01}, {"at_most": 0.99}, {"at_least": 0.99}])
def test_with_no_labels_there_is_no_verdict(goal):
    for table in pool(rng()).drop("label"), pool(rng(), labels=0):
        found = cw.prevalence(table, **goal, **RANDOM)
        assert (found.verdict, found.prevalence.value) == ("undecided", None)
        assert found.raw.value == pytest.approx(table["judge"].mean())
        assert "uncorrected" in found.as_text()


def test_it_asks_how_the_labelled_rows_were_chosen_unless_the_answer_stands():
    for goal in {}, {"at_least": 0.3}:
        with pytest.raises(cw.CrywolfError, match="--random-sample"):
            cw.prevalence(pool(rng()), **goal)
    mostly = pool(rng(), items=400, labels=380)
    assert cw.prevalence(mostly, at_least=0.3).verdict == "met"
    blanks_against = cw.prevalence(mostly.fill_null(0)).prevalence
    assert cw.prevalence(mostly).prevalence.low == pytest.approx(blanks_against.low, abs=0.005)
    anything = cw.prevalence(pool(rng()), at_least=0.3, blank="unknown")
    assert (anything.verdict, anything.labels_needed) == ("undecided", None)
    assert width(anything.prevalence) > 0.95


def test_labels_that_the_judge_picked_are_refused():
    table = pool(rng(), labels=2000).sort("judge", descending=True)
    picked = table.with_columns(pl.when(pl.int_range(2000) < 200).then("label"))
    with pytest.raises(cw.CrywolfError, match="no random part"):
        cw.prevalence(picked, **RANDOM)


def test_an_unanswered_item_never_helps_a_verdict():
    table = pool(rng(), labels=150)
    before = cw.prevalence(table, **RANDOM).prevalence
    for said in 0, 1:
        hidden = (pl.col("judge") == said) & pl.col("label").is_null() & (pl.col("item") % 16 == 0)
        found = cw.prevalence(table.with_columns(pl.when(~hidden).then("judge")), **RANDOM)
        assert found.prevalence.low < before.low < before.high < found.prevalence.high
    unanswered = table.filter(hidden).height
    assert found.unanswered == unanswered
    assert holds(found.raw, table["judge"].mean())
    assert width(found.raw) > unanswered / 2000
    with pytest.raises(cw.CrywolfError, match="could flatter"):
        cw.prevalence(table, missing="drop", **RANDOM)


def test_the_forecast_gives_about_that_width():
    found = cw.prevalence(pool(rng(), items=20_000), width=0.06, **RANDOM)
    more = cw.prevalence(pool(rng(), items=20_000, labels=100 + found.labels_needed), **RANDOM)
    assert width(more.prevalence) == pytest.approx(0.06, rel=0.2)
    assert cw.prevalence(pool(rng()), width=0.5, **RANDOM).labels_needed == 0
    assert "pool is too small" in cw.prevalence(pool(rng()), width=0.01, **RANDOM).as_text()
    assert cw.prevalence(pool(rng()), at_least=0.5, **RANDOM).labels_needed is None


def test_several_judges_beat_each_alone_in_any_row_order():
    random = rng()
    truth = random.random(4000) < 0.4
    judges = {f"judge_{n}": truth ^ (random.random(4000) < 0.2) for n in "abc"}
    labels = [*truth[:300].tolist(), *[None] * 3700]
    table = pl.DataFrame({**judges, "judge_noise": random.random(4000), "label": labels})
    together = cw.prevalence(table, **RANDOM)
    each = [cw.prevalence(table, models=[name], **RANDOM).prevalence for name in judges]
    assert width(together.prevalence) < 0.85 * min(map(width, each))
    assert together.judges["correlation"].round(0).to_list() == [1, 1, 1, 0]
    backward = cw.prevalence(table.reverse(), **RANDOM)
    assert backward.prevalence.low == pytest.approx(together.prevalence.low)


def test_grades_give_a_share_or_a_mean():
    random = rng()
    grades = random.integers(1, 6, 3000)
    said = (grades + random.integers(0, 2, 3000)).clip(1, 5)
    table = {"judge": said, "label": [*grades[:200].tolist(), *[None] * 2800]}
    mean = cw.prevalence(table, scale=(1, 5), at_least=2.5, **RANDOM)
    assert holds(mean.prevalence, 3)
    assert width(mean.prevalence) < 0.25
    assert (mean.raw.value, mean.verdict) == (pytest.approx(said.mean()), "met")
    share = cw.prevalence(table, positive=[4, 5], **RANDOM)
    assert holds(share.prevalence, 0.4)
    assert share.raw.value == pytest.approx(np.mean(said >= 4))
    with pytest.raises(cw.CrywolfError, match="--scale"):
        cw.prevalence(table, **RANDOM)
    with pytest.raises(cw.CrywolfError, match="no grade from 1 to 4"):
        cw.prevalence(table, scale=(1, 4), **RANDOM)


def test_scores_on_their_own_scale_need_a_threshold_only_for_the_raw_rate():
    table = pool(rng())
    tens = table.with_columns(judge=pl.col("judge") * 8 + 1)
    plain, bare, cut = (
        cw.prevalence(each, threshold=at, **RANDOM)
        for each, at in ((table, None), (tens, None), (tens, 5))
    )
    assert (bare.prevalence, bare.raw.value, cut.raw) == (plain.prevalence, None, plain.raw)


def test_weights_move_the_rate_and_copies_in_a_group_add_nothing():
    table = pool(rng())
    weighted = table.with_columns(sample_weight=1 + 3 * pl.col("judge"))
    rates = table.group_by("judge").agg(
        pl.col("label").mean(), size=pl.len() * (1 + 3 * pl.first("judge"))
    )
    expected = rates["label"].dot(rates["size"]) / rates["size"].sum()
    assert cw.prevalence(weighted, **RANDOM).prevalence.value == pytest.approx(expected)
    copies = pl.concat([table.rename({"item": "group"})] * 5)
    once, grouped = (cw.prevalence(each, **RANDOM) for each in (table, copies))
    for name in ("prevalence", "raw"):
        assert width(getattr(grouped, name)) == pytest.approx(width(getattr(once, name)), rel=0.1)


def compared(table, **options):
    return cw.prevalence(table, by="system", **options, **RANDOM)


def test_a_judge_that_favours_a_system_is_corrected_and_named():
    found = compared(two_systems(rng(), favour=0.5, labels=200), paired="question")
    (row,) = found.differences.to_dicts()
    assert (row["slice"], row["against"], row["differs"], row["favoured"]) == ("B", "A", False, "B")
    assert row["raw_difference_low"] > 0.1
    assert "The judge favours 'B' over 'A'" in found.as_text()


def test_pairing_narrows_a_difference_and_shared_ids_are_pairs():
    table = two_systems(rng(), labels=300, alike=0.95)

    def span(found):
        return found.differences.select(pl.col("difference_high") - pl.col("difference_low")).item()

    paired = span(compared(table, paired="question"))
    assert paired < 0.9 * span(compared(table))
    assert span(compared(table.rename({"question": "id"}))) == pytest.approx(paired)


@pytest.mark.parametrize(
    ("goal", "verdict"),
    [
        ({"baseline": "A", "most_drop": 0}, "met"),
        ({"baseline": "B", "most_drop": 0.05}, "not_met"),
        ({"baseline": "B", "most_drop": 0.2}, "undecided"),
        ({"baseline": "B", "most_drop": 0.4}, "met"),
        ({"baseline": "A", "most_rise": 0.05}, "not_met"),
        ({"baseline": "A", "at_least": 0.6}, "met"),
        ({"at_least": 0.6}, "not_met"),
        ({"at_least": 0.4, "at_most": 0.8}, "met"),
        ({"at_most": 0.7}, "undecided"),
    ],
)
def test_the_gate(goal, verdict):
    assert compared(two_systems(rng(), gap=0.2, labels=400), **goal).verdict == verdict


def test_a_system_with_no_labels_borrows_none():
    table = two_systems(rng(), gap=0.3).with_columns(pl.when(system="A").then("label"))
    found = compared(table, baseline="A", most_drop=0.2)
    assert (found.verdict, found.slices["prevalence"][1]) == ("undecided", None)
    assert "no label for 'B'" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at_least": 80}, "between 0 and 1"),
        ({"at_least": 0.6, "at_most": 0.5}, "not under the ceiling"),
        ({"most_drop": 0.1}, "needs a system"),
        ({"baseline": "C"}, "Choose among 'A', 'B'"),
        ({"scale": (5, 1)}, "lowest and highest"),
        ({"scale": (0, 1), "positive": 1}, "no positive or negative"),
        ({"width": 0}, "width cannot"),
        ({"threshold": "high"}, "threshold cannot"),
        ({"paired": "questoin"}, "Did you mean"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        compared(two_systems(rng()), **options)


def test_an_item_that_a_person_skipped_counts_against_both_bounds():
    table = pool(rng(), labels=200).with_columns(pl.col("label").cast(pl.Int8).cast(pl.String))
    hard = (pl.col("label") == "0") & (pl.col("item") < 40)
    skipped = table.with_columns(label=pl.when(hard).then(pl.lit("unsure")).otherwise("label"))
    before, after = (cw.prevalence(each, **RANDOM).prevalence for each in (table, skipped))
    assert after.low == pytest.approx(before.low, abs=0.005)
    assert after.value > before.value + 0.02


JUDGED = pl.DataFrame({"item": range(3000), "judge": ["pass", "fail", "fail"] * 1000})
LABELS = JUDGED.head(200).select("item", label=pl.Series(["pass", "fail"] * 100))


@pytest.mark.parametrize("placeholder", ["n/a", "-", "None"])
def test_a_placeholder_in_a_frame_is_no_negative_label(placeholder):
    table = JUDGED.join(LABELS, "item", "left").fill_null(placeholder)
    found = cw.prevalence(table, positive="pass", at_most=0.1, **RANDOM)
    assert (found.labels, found.verdict) == (200, "not_met")


@pytest.mark.parametrize(
    ("labels", "doubt"),
    [
        (JUDGED.head(300).rename({"judge": "label"}), "could be the judge's own"),
        (pl.concat(LABELS.with_columns(question=pl.lit(q)) for q in "ab"), "different questions"),
        (LABELS.with_columns(true_label=pl.col("label").reverse()), "could hold people's labels"),
        (LABELS.with_columns(group=pl.col("item") // 50), "has groups"),
    ],
)
def test_a_table_of_labels_is_doubted_as_a_column_would_be(labels, doubt):
    with pytest.raises(cw.CrywolfError, match=doubt):
        cw.prevalence(JUDGED, labels=labels, positive="pass", **RANDOM)


def test_labels_that_tuned_the_judge_are_left_out_of_a_table_of_their_own():
    labels = LABELS.with_columns(split=pl.Series(np.repeat(["train", "test"], [50, 150])))
    assert cw.prevalence(JUDGED, labels=labels, positive="pass", **RANDOM).labels == 150
