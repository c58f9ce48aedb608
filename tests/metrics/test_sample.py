"""A blank label never helps a verdict, in any analysis, design or engine."""

import itertools
import json

import duckdb
import numpy as np
import polars as pl
import pytest

import crywolf as cw

COSTS = cw.Costs(volume=1000, review_cost=1, false_alarm_cost=3, miss_cost=10)
ASKS = r"(?s)How were the labelled rows chosen.*--random-sample.*--blank negative.*--blank unknown"


def table(*rows):
    """Each row is a number of items, their score and their label."""
    cells = [(score, label) for number, score, label in rows for _ in range(number)]
    return pl.DataFrame(cells, {"score": pl.Float64, "label": pl.Int64}, orient="row")


def sliced(frame):
    return frame.with_columns(region=pl.lit("north"))


DESIGNS = {
    "plain": lambda frame: frame,
    "weighted": lambda frame: frame.with_columns(sample_weight=1 + pl.int_range(pl.len()) % 2),
    "grouped": lambda frame: frame.with_columns(group=pl.int_range(pl.len()) // 2),
}
ENGINES = {
    "memory": lambda frame: frame,
    "polars": pl.DataFrame.lazy,
    "duckdb": lambda frame: duckdb.connect().from_arrow(frame.to_arrow()),
}
ANALYSES = {
    "check": lambda t, **k: cw.check(t, threshold=0.5, **k),
    "threshold": cw.threshold,
    "rank": lambda t, **k: cw.rank(t, models=["score"], **k),
    "band": lambda t, **k: cw.band(t, **{"precision": 0.5, "recall": 0.5, **k}),
    "slices": lambda t, **k: cw.slices(sliced(t), by="region", threshold=0.5, **k),
    "watch": lambda t, **k: cw.watch([t], threshold=0.5, **k),
}
ONLY_POSITIVES_MARKED = table((50, 0.9, 1), (50, 0.9, None))
ONLY_ALARMS_LABELLED = table((50, 0.9, 1), (10, 0.9, 0), (500, 0.1, None))
A_FEW_BLANK = table((200, 0.9, 1), (4, 0.9, 0), (3, 0.9, None), (300, 0.1, 0), (3, 0.1, None))


def verdict(found):
    return found.models["verdict"][0] if hasattr(found, "models") else found.verdict


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ANALYSES)
class TestEveryAnalysis:
    def test_asks_where_the_blanks_decide(self, name, design):
        cases = (ONLY_POSITIVES_MARKED, "precision"), (ONLY_ALARMS_LABELLED, "recall")
        for frame, measure in cases:
            with pytest.raises(cw.CrywolfError, match=ASKS):
                ANALYSES[name](DESIGNS[design](frame), **{measure: 0.8})

    def test_gives_the_cautious_answer_for_unknown_labels(self, name, design):
        frame = DESIGNS[design](ONLY_POSITIVES_MARKED)
        found = ANALYSES[name](frame, precision=0.8, blank="unknown")
        assert verdict(found) == "undecided"
        assert "50 blank labels" in " ".join(found.sentences())
        assert "probably" not in str(found)
        assert verdict(ANALYSES[name](frame, precision=0.9, blank="negative")) != "met"

    def test_is_met_in_spite_of_a_few_blanks_and_says_so(self, name, design):
        found = ANALYSES[name](DESIGNS[design](A_FEW_BLANK), precision=0.85, recall=0.85)
        assert verdict(found) == "met"
        assert "met with 6 blank labels counted against it" in " ".join(found.sentences())
        assert (found.slices["labels"][0] if name in ("slices", "watch") else found.labels) == 504

    def test_is_not_met_only_with_the_blanks_in_its_favour(self, name, design):
        frame = table((100, 0.9, 1), (300, 0.9, 0), (5, 0.9, None), (100, 0.1, 0))
        assert verdict(ANALYSES[name](DESIGNS[design](frame), precision=0.8)) == "not_met"
        frame = table((100, 0.9, 1), (10, 0.9, 0), (300, 0.9, None), (100, 0.1, 0))
        found = ANALYSES[name](DESIGNS[design](frame), precision=0.8, blank="unknown")
        assert verdict(found) == "undecided"


def test_no_question_where_no_labels_for_the_blanks_would_settle_it():
    frame = table((8, 0.9, 1), (2, 0.9, 0), (1, 0.9, None), (9, 0.1, 0))
    assert cw.check(frame, threshold=0.5, precision=0.7).verdict == "undecided"


def queue(size=100_000):
    """Labelled only above 0.7, and where users reported a positive."""
    rng = np.random.default_rng(0)
    truth = rng.random(size) < 0.023
    scores = 1 / (1 + np.exp(-rng.normal(np.where(truth, 2, -4), 1.6)))
    seen = (scores > 0.7) | truth & (rng.random(size) < 0.2)
    return pl.DataFrame({"score": scores, "label": truth * 1}).with_columns(
        pl.when(pl.Series(seen)).then("label")
    ), truth


@pytest.mark.parametrize("engine", ENGINES)
def test_a_review_queue_is_no_sample(engine):
    frame, truth = queue()
    for analysis in (cw.threshold, ANALYSES["rank"], ANALYSES["band"]):
        with pytest.raises(cw.CrywolfError, match=ASKS):
            analysis(ENGINES[engine](frame), precision=0.8)
    with pytest.raises(cw.CrywolfError, match="no random part"):
        cw.threshold(ENGINES[engine](frame), precision=0.8, random_sample=True)
    with pytest.raises(cw.CrywolfError, match=ASKS):
        cw.curve(ENGINES[engine](frame))
    found = cw.threshold(ENGINES[engine](frame), precision=0.8, blank="unknown")
    assert truth[frame["score"] >= found.threshold].mean() > 0.8


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("engine", ["polars", "duckdb"])
@pytest.mark.parametrize("most_rows", [50, 10_000])
def test_engines_agree_with_memory(design, engine, most_rows, monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", most_rows)
    monkeypatch.setattr("crywolf.data.engines.bins.MOST_BINS", 120)
    rng = np.random.default_rng(0)
    scores = rng.random(600)
    labels = pl.Series(rng.random(600) < scores).cast(pl.Int64).scatter(np.arange(0, 600, 25), None)
    frame = DESIGNS[design](pl.DataFrame({"score": scores, "label": labels}))
    options = {"threshold": 0.61, "precision": 0.5}
    here, there = cw.check(frame, **options), cw.check(ENGINES[engine](frame), **options)
    assert (there.verdict, there.labels) == (here.verdict, 576)
    for name in ("precision", "recall", "share"):
        a, b = getattr(here, name), getattr(there, name)
        assert (b.value, b.low, b.high) == pytest.approx((a.value, a.low, a.high), abs=2e-3)


def test_an_interval_is_the_widest_that_any_labels_for_the_blanks_give():
    known = [(12, 0.9, 1), (3, 0.9, 0), (4, 0.1, 1), (20, 0.1, 0)]
    blanks = [0.9, 0.9, 0.1, 0.1]
    found = cw.curve(table(*known, *((1, score, None) for score in blanks)), costs=COSTS)
    filled = [
        cw.curve(table(*known, *zip([1] * 4, blanks, labels, strict=True)), costs=COSTS)
        for labels in itertools.product([0, 1], repeat=4)
    ]
    assert (found.at(0.5).precision.value, found.at(0.5).recall.value) == (12 / 15, 12 / 16)
    assert (
        found.savings.cheapest.cost.value
        == cw.curve(table(*known), costs=COSTS)
        .savings.bill.cost(found.counts.row_at(found.savings.cheapest.threshold), 0.95)
        .value
    )
    for measure in (
        lambda curve: curve.at(0.5).precision,
        lambda curve: curve.at(0.5).recall,
        lambda curve: curve.prevalence,
        lambda curve: curve.savings.bill.money_saved(0, 0.95),
    ):
        assert measure(found).low == pytest.approx(min(measure(each).low for each in filled))
        assert measure(found).high == pytest.approx(max(measure(each).high for each in filled))


@pytest.mark.parametrize("design", DESIGNS)
def test_results_with_blanks_at_the_top_can_be_shown(design):
    frame = DESIGNS[design](pl.concat([table((2, 0.99, None)), A_FEW_BLANK]))
    curve = cw.curve(frame, costs=COSTS)
    assert curve.to_dict()["precision"][0] is None
    assert curve.at(0.95).precision.reason == "the items that would tell have no label"
    for found in (curve, cw.threshold(frame, precision=0.8, costs=COSTS)):
        assert found.chart().to_dict()
        assert np.isfinite(found.outcomes().money_saved).all()
        assert "nan" not in str(found)


@pytest.mark.parametrize("seed", range(40))
def test_any_small_sample_with_blanks_gets_a_whole_answer(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([3, 8, 60]))
    labels = [1, None, *rng.choice([0, 1, 1, None], size - 2)]
    scores = [0.5, *rng.choice([0.1, 0.5, 0.9, None, *rng.random(3)], size - 1)]
    frame = pl.DataFrame({"label": labels, "score": scores}, {"label": int, "score": float})
    frame = DESIGNS[rng.choice(list(DESIGNS))](frame)
    options = {"blank": "unknown", "missing": "review", "human_labels": True}
    goal = [{"precision": 0.3}, {"recall": 0.3}, {"precision": 0.6, "recall": 0.2}][seed % 3]
    parts = frame.with_columns(region=pl.Series(rng.integers(3, size=size)))
    for found in (
        *(analysis(frame, **goal, **options) for analysis in ANALYSES.values()),
        cw.threshold(parts, by="region", costs=COSTS, **goal, **options),
        cw.slices(parts, by="region", threshold=0.5, **options),
        cw.curve(frame, costs=COSTS, **options),
    ):
        assert json.loads(json.dumps(found.to_dict(), allow_nan=False))
        assert "nan" not in str(found)


@pytest.mark.parametrize("lazy", [False, True])
def test_skips_in_a_random_sample_count_against_the_goal_and_undrawn_rows_do_not(lazy):
    def checked(hard):
        labels = ["1"] * 100 + [hard] * 30 + [None] * 500 + ["0"] * 130 + [None] * 500
        table = pl.DataFrame({"score": [0.9] * 630 + [0.1] * 630, "label": labels})
        options = {"threshold": 0.5, "precision": 0.9, "random_sample": True, "human_labels": True}
        return cw.check(table.lazy() if lazy else table, **options)

    assert (checked("pending").verdict, checked("Skip").verdict) == ("met", "undecided")
    assert "30 marked 'Skip', counted against the model" in str(checked("Skip").inputs[0])
