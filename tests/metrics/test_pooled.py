"""A queue's labels and random ones, with the whole pool in the table."""

import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw

MARKED = {"random_rows": "source=random"}
RANDOM = pl.col("source") == "random"


def rows(*kinds):
    """Each kind is a score, a label, a source and a number of rows."""
    table = pl.DataFrame(kinds, ["score", "label", "source", "n"], orient="row")
    return table.select(pl.exclude("n").gather(np.repeat(np.arange(len(kinds)), table["n"])))


def old_rule(real=2):
    """Its queue has 1,000 alarms. Of 300 others 10 are labelled, as are 300 of 9,000 non-alarms."""
    return rows(
        *((0.9, 1, "queue", 950), (0.9, 0, "queue", 50), (0.1, 1, "queue", 20)),
        *((0.9, 1, "random", real), (0.9, 0, "random", 10 - real), (0.9, None, None, 290)),
        *((0.1, 1, "random", 3), (0.1, 0, "random", 297), (0.1, None, None, 8_700)),
    )


def pool(size=20_000, seed=0, *, of_all=False):
    """A queue takes most high scores and some other positives, and 4% are drawn at random."""
    rng = np.random.default_rng(seed)
    truth = rng.random(size) < 0.05
    score = 1 / (1 + np.exp(3 - rng.normal(size=size) - 3.5 * truth))
    queued = rng.random(size) < np.where(score > 0.5, 0.9, 0.2 * truth)
    random = (rng.random(size) < 0.04) & (of_all | ~queued)
    table = {"item": np.arange(size), "score": score, "flagged_before": queued}
    return pl.DataFrame(table).with_columns(
        label=pl.when(pl.Series(queued | random)).then(pl.Series(truth)),
        source=pl.Series([None, "queue", "random"]).gather(np.where(random, 2, queued)),
    )


def check(table, **options):
    return cw.check(table, threshold=0.5, **({"precision": 0.7} | options))


def figures(result):
    found = result.to_dict()
    return [found[name] for name in ("verdict", "precision", "recall", "share", "missed")]


def test_each_stratum_counts_by_its_known_size():
    found = check(old_rule(), **MARKED)
    assert found.precision.value == pytest.approx((950 + 300 * 0.2) / 1_300)
    assert found.missed.value == 20 + 9_000 * 3 / 300
    assert found.recall.value == pytest.approx(1_010 / 1_120)
    assert found.share.value == pytest.approx(1_300 / 10_320)
    assert (found.verdict, found.labels) == ("met", 1_330)
    assert "About 110 missed (" in str(found)


def test_weights_alone_leave_open_what_the_pool_settles_and_say_so():
    weight = pl.when(RANDOM).then(30).otherwise(1)
    weighted = check(old_rule().drop_nulls("label").with_columns(sample_weight=weight))
    assert weighted.verdict == "undecided"
    assert "--random-rows" in " ".join(weighted.sentences())
    assert weighted.missed.value is None


def test_every_way_to_declare_one_design_gives_one_answer():
    table = old_rule()
    expected, mask = figures(check(table, **MARKED)), table["source"].eq_missing("random")
    plain = table.drop("source")
    queue = table["source"].eq_missing("queue")
    for found in (
        check(plain.with_columns(qa=mask), random_rows="qa"),
        check(plain, random_rows=mask.to_numpy()),
        check(table, random_rows="Source = RANDOM,spot check"),
        check(plain.with_columns(stratum=queue)),
        check(plain.with_columns(old=queue), columns={"stratum": "old"}),
        cw.check(table["label"], table["score"], threshold=0.5, precision=0.7, random_rows=mask),
    ):
        assert figures(found) == expected


def test_an_item_that_is_logged_as_random_and_as_queued_is_the_queues():
    table = pool()
    twice = table.filter(source="queue").head(30).with_columns(source=pl.lit("random"))
    assert figures(check(pl.concat([twice, table]), **MARKED)) == figures(check(table, **MARKED))


def test_a_sample_of_all_items_does_not_lend_the_queues_precision_to_the_rest():
    hidden = rows((0.9, 1, "random", 33))
    found = check(pl.concat([old_rule(), hidden]), precision=0.85, **MARKED)
    assert found.verdict != "met"
    assert found.precision.low < 1_043 / 1_333 < found.precision.high
    assert "went unused" in " ".join(found.sentences())


def test_marking_what_the_queue_would_have_taken_wins_its_labels_back():
    table = pool(of_all=True)
    alone = check(table, **MARKED)
    marked = check(table, columns={"stratum": "flagged_before"}, **MARKED)
    assert marked.labels == table["label"].count() > alone.labels
    assert alone.precision.low < marked.precision.low


def test_random_rows_above_every_unlabelled_score_are_the_queues():
    table = old_rule().filter(pl.col("label").is_not_null() | (pl.col("score") < 0.5))
    found = check(table, **MARKED)
    assert found.precision.value == pytest.approx(952 / 1_010)
    assert found.precision.low > 0.92


def test_blanks_among_the_random_rows_count_against_the_goal_unless_declared():
    table = pl.concat([old_rule(real=10), rows((0.9, None, "random", 8))])
    with pytest.raises(cw.CrywolfError, match=r"no label in 8 rows.*--blank unknown"):
        check(table, precision=0.85, **MARKED)
    assert check(table, precision=0.85, blank="unknown", **MARKED).verdict == "undecided"
    assert check(table, precision=0.85, random_sample=True, **MARKED).verdict == "met"
    negative = check(table, blank="negative", **MARKED)
    assert negative.precision.value == pytest.approx((950 + 308 * 10 / 18) / 1_308)


def test_a_queues_backlog_is_no_part_of_what_the_random_rows_stand_for():
    table = pl.concat([old_rule(real=10), rows((0.9, None, "queue", 500))])
    assert check(table, blank="unknown", **MARKED).precision.low < 1_250 / 1_800


def test_a_stratum_with_no_labels_may_hold_anything():
    table = pl.concat([old_rule(real=10), rows((0.9, None, "new", 700), (0.1, None, "new", 900))])
    found = check(
        table.with_columns(pl.col("source").replace("random", None)), columns={"stratum": "source"}
    )
    assert found.verdict == "undecided"
    assert found.precision.low < 1_250 / 2_000
    assert found.missed.high > 900
    assert "1,600 items in the stratum 'new'" in " ".join(found.sentences())


def test_strata_in_which_only_positives_were_marked_are_asked_about():
    table = rows(
        (0.9, 1, "en", 40), (0.9, None, "en", 60), (0.9, 1, "de", 40), (0.9, None, "de", 60)
    )
    table = table.rename({"source": "stratum"})
    with pytest.raises(cw.CrywolfError, match="blanks could be the other class"):
        check(table)
    assert check(table, blank="negative", columns={"stratum": "stratum"}).precision.value == 0.4


def test_no_modelled_figures_where_no_random_row_is_an_alarm_and_the_queue_may_overlap():
    alarms = (0.9, 1, "queue", 20), (0.9, None, None, 5)
    table = rows(*alarms, (0.1, 1, "random", 1), (0.1, 0, "random", 99), (0.1, None, None, 9_000))
    found = check(table, **MARKED)
    assert found.missed.value == 91
    assert "has a label" in found.modelled.missed.reason


def test_copies_count_once():
    table = old_rule(real=10)
    copies = table.with_columns(group=pl.int_range(pl.len()) // 10)
    assert check(copies, **MARKED).precision.low < check(table, **MARKED).precision.low - 0.05


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (old_rule().drop_nulls("label"), MARKED, "too few for the whole pool"),
        (old_rule(), {"random_rows": "source=rnd"}, "No row .* 'rnd' .* 'queue', 'random'"),
        (old_rule(), {"random_rows": "sauce=random"}, "no column 'sauce'"),
        (old_rule(), {"random_rows": True}, "cannot be True"),
        (old_rule(), {"random_rows": "source=queue"}, "marked as random are no random sample"),
        (old_rule(), {"columns": {"stratum": "source"}}, "--random-rows source=random"),
        (old_rule().with_columns(one=1), {"columns": {"stratum": "one"}}, "stratum '1' are no"),
        (old_rule().with_columns(sample_weight=2), MARKED, "only one of the two"),
        (pool(), {"columns": {"stratum": "item"}}, "more strata than the limit"),
        (old_rule(), {}, "--random-rows source=random .* --column stratum=NAME"),
        (old_rule(), {"random_sample": True}, "no random part.*--random-rows"),
        (old_rule().drop_nulls("label"), {}, "--random-rows source=random"),
    ],
)
def test_what_cannot_be_so_is_refused_with_the_way_out(table, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        check(table, precision=0.8, **options)


def test_every_analysis_agrees_with_check_at_its_threshold():
    table = pool().with_columns(week=1, noise=pl.col("score").shuffle(0))
    own = table.drop("noise")
    costs = cw.Costs(volume=20_000, review_cost=0, false_alarm_cost=1, miss_cost=1, reviewed="none")
    decision = cw.threshold(own, precision=0.8, costs=costs, **MARKED)
    at = {"threshold": decision.threshold, "precision": 0.8}
    checked = cw.check(own, **at, **MARKED)
    band = cw.band(own, precision=0.8, capacity=0.2, volume=1, **MARKED)
    ranked = cw.rank(table, precision=0.8, models=["score", "noise"], **MARKED)
    for other in (decision, cw.curve(own, **MARKED).at(decision.threshold)):
        assert other.precision.value == pytest.approx(checked.precision.value)
        assert other.missed.value == checked.missed.value
    for sliced in (
        cw.slices(own, by="week", **at, **MARKED),
        cw.watch(own, over="week", **at, **MARKED),
    ):
        row = sliced.slices.row(0, named=True)
        assert (row["verdict"], row["missed"]) == ("met", checked.missed.value)
        assert row["recall_low"] == pytest.approx(checked.recall.low)
    slider = decision.outcomes()
    assert 20 * slider.misses[slider.thresholds == decision.threshold] == pytest.approx(
        checked.missed.value, abs=0.5
    )
    assert decision.precision.low >= 0.8
    alarms = checked.share.value * 20_000
    errors = alarms * (1 - checked.precision.value) + checked.missed.value
    assert decision.savings.at["promised"].cost.value == pytest.approx(errors, abs=1)
    assert (
        band.missed.value == cw.check(own, threshold=band.lower, recall=0.5, **MARKED).missed.value
    )
    assert band.reject_share.value == pytest.approx((table["score"] < band.lower).mean())
    assert ranked.models["verdict"].to_list() == ["met", "not_met"]
    for result in (decision, checked, band, ranked):
        assert json.loads(json.dumps(result.to_dict()))["modelled"]["missed"]["high"] > 0
        assert "missed (" in str(result).replace("\n", " ")


def test_a_slice_with_no_labels_is_listed_as_undecided():
    table = pool().with_columns(
        lang=pl.when(pl.col("label").is_null() & (pl.col("item") < 500))
        .then(pl.lit("fi"))
        .otherwise(pl.lit("en"))
    )
    found = cw.slices(table, by="lang", threshold=0.5, precision=0.7, **MARKED).slices
    assert found.select("slice", "verdict").sort("slice").rows() == [
        ("en", "met"),
        ("fi", "undecided"),
    ]


def test_items_with_no_score_are_missed_but_never_rejected():
    table = pool().with_columns(pl.when(pl.col("item") % 10 > 0).then("score"))
    found = cw.band(table, precision=0.8, recall=0.7, missing="review", **MARKED)
    shares = found.share.value, found.review_share.value, found.reject_share.value
    assert sum(shares) == pytest.approx(1)
    assert found.reject_share.value == pytest.approx((table["score"] < found.lower).sum() / 20_000)
    assert (
        check(table, missing="review", **MARKED).missed.value > check(pool(), **MARKED).missed.value
    )


def test_a_plain_random_part_of_a_pool_counts_its_misses_too():
    table = rows((0.9, 1, "", 90), (0.9, 0, "", 10), (0.9, None, "", 900))
    table = pl.concat([table, rows((0.1, 1, "", 9), (0.1, 0, "", 891), (0.1, None, "", 8_100))])
    found = check(table.drop("source"), random_sample=True)
    assert (found.missed.value, found.missed.low, found.missed.high) == (90, 41, 171)
    assert 9 <= found.modelled.missed.low < 90 < found.modelled.missed.high <= 171


def test_describe_offers_the_design_that_a_column_suggests():
    found = cw.describe(old_rule())
    assert found.commands[0] == "crywolf threshold FILE --precision 90% --random-rows source=random"


def test_labels_whose_source_is_the_model_are_no_queue():
    table = old_rule().with_columns(pl.col("source").replace("queue", "auto"))
    with pytest.raises(cw.CrywolfError, match="'source' says 'auto'"):
        cw.check(table, threshold=0.5, precision=0.6, **MARKED)
