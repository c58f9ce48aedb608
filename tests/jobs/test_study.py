"""`Study`. What holds for every job is in `test_job.py`, and its promise in `tests/validity`."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.simulate.teams import Team

_RATED = Team().overlap(8000, np.random.default_rng(0), per_item=2)
PAST, FRESH = _RATED.label.reshape(-1, 2).T
HISTORY = pl.DataFrame({"score": _RATED.scores.round(4), "label": PAST})


def finished(history=HISTORY, answers=FRESH, **options):
    study = cw.Study(history, **options)
    while len(ids := study.ask(50)):
        study.tell(ids, answers[ids.astype(int)], rater="new")
    return study


def test_a_hundred_ratings_show_what_parity_cannot_from_as_many():
    found = finished().decision()
    assert (found.items, found.history, found.safe.reject_below) == (100, 8000, None)
    assert found.safe.share.value == pytest.approx(
        (HISTORY["score"] >= found.safe.threshold).mean()
    )
    assert 0.15 < found.safe.share.value < found.limit.share.value < found.share_with_dismiss
    few = Team().overlap(100, np.random.default_rng(0), per_item=2)
    assert cw.parity(few.scores, few.ratings()).safe.threshold is None


def test_both_ends_leave_people_the_middle_and_items_with_no_score():
    history = HISTORY.with_columns(HISTORY["score"].clone().scatter(range(400), None))
    study = finished(history, budget=500, dismiss=True, missing="review")
    found = study.decision(costs=cw.Costs(volume=8000, review_minutes=60))
    routes = found.policy().apply(history.select("score")).routes
    assert min(routes["act"], routes["reject"]) > 1500
    assert routes["act"] + routes["reject"] == pytest.approx(8000 * found.safe.share.value)
    assert found.savings.at["safe"].hours.value == pytest.approx(8000 - routes["review"])
    assert "Safe: " in cw.report_html(found)


def test_more_budget_never_takes_back_what_was_shown():
    study, shares = cw.Study(HISTORY), []
    for _ in range(6):
        ids = study.ask(100)
        study.tell(ids, FRESH[ids])
        shares.append(study.decision().safe.share.value)
        study.add_budget(100)
    assert shares == sorted(shares)
    assert shares[-1] > shares[0]


def test_an_unanswered_item_counts_as_if_it_upheld_the_past_decision():
    silent, upheld = cw.Study(HISTORY), cw.Study(HISTORY)
    ids, _ = silent.ask(100), upheld.ask(100)
    silent.tell(ids[:90], [*FRESH[ids[:80]], *[None] * 10])
    upheld.tell(ids, [*FRESH[ids[:80]], *PAST[ids[80:]]])
    assert silent.decision().safe.threshold == upheld.decision().safe.threshold is not None
    assert "20 items" in silent.decision().notes[0]


def test_a_raters_answer_on_their_own_decision_is_not_recorded():
    raters = np.array(["Ann", "Bob"])[np.arange(8000) % 2]
    study = cw.Study(HISTORY.with_columns(rater=raters))
    ids = study.ask(100)
    study.tell(ids, FRESH[ids], rater="ann ")
    assert set(raters[study.pending]) == {"Ann"}
    assert sorted(study.for_rater(ids, "Bob")) == sorted(study.pending)


def test_the_order_of_a_batch_tells_nothing():
    ids = cw.Study(HISTORY, budget=2000).ask(2000)
    for sign in (PAST[ids], _RATED.scores[ids]):
        assert abs(np.corrcoef(sign, np.arange(2000))[0, 1]) < 0.07


def test_a_tie_counts_half_and_an_expert_is_the_truth():
    study = finished(budget=300)
    ids = np.array([int(draw.item) for draw in study.draws])
    study.tell(ids, 1 - FRESH[ids], rater="contrary")
    assert study.decision().human.precision.value == pytest.approx(0.5, abs=0.01)
    found = finished(answers=_RATED.truth, expert=True).decision()
    assert (found.promise, found.truly_wrong) == ("wrong_calls", 1)


def test_training_rows_and_undecided_items_are_never_drawn():
    rows = pl.int_range(pl.len())
    history = HISTORY.with_columns(
        item=rows,
        split=pl.when(rows < 3000).then(pl.lit("train")).otherwise(pl.lit("test")),
        label=pl.when(rows < 7000).then("label"),
    )
    study = finished(history)
    assert all(3000 <= int(draw.item) < 7000 for draw in study.draws)
    assert study.decision().history == study.decision().inputs[0].used == 4000


def test_the_historys_classes_are_the_only_answers():
    words = pl.Series(np.where(PAST, "remove", np.array(["keep", "warn"])[np.arange(8000) % 2]))
    study = cw.Study(HISTORY.with_columns(label=words), positive="remove")
    study.tell(ids := study.ask(3), ["remove", "keep", "warn"])
    with pytest.raises(cw.CrywolfError, match="only"):
        study.tell(ids, ["remove", "keep", "kepe"])


@pytest.mark.parametrize("answers", [0, 1, 5])
def test_next_to_no_answers_show_nothing(answers):
    study = cw.Study(HISTORY, budget=5)
    ids = study.ask(5)[:answers]
    study.tell(ids, 1 - PAST[ids])
    found = study.decision()
    assert (found.human.precision.value, found.tables()) == (None, [])
    assert answers == 5 or "too few" in found.sentences()[0]
    assert cw.report_html(found)


def test_scores_that_run_the_wrong_way_are_named():
    found = finished(HISTORY.with_columns(-pl.col("score"))).decision()
    assert "lower-is-positive" in " ".join(found.sentences())


def test_the_advised_size_shows_about_the_share_that_it_says():
    size = cw.Study(HISTORY).size()
    said = next(each.share for each in size.budgets if each.items == size.budget)
    shown = [finished(budget=size.budget, seed=n).decision().safe.share.value for n in range(5)]
    assert np.mean(shown) == pytest.approx(said, abs=0.05)
    assert "rough forecast" in size.sentences()[-1]


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        (HISTORY.filter(label=1), {}, "Every past decision"),
        (HISTORY.drop("label"), {}, "label"),
        (HISTORY.with_columns(sample_weight=pl.col("label") + 1), {}, "has weights"),
        (HISTORY, {"tolerance": 10}, "from 0 to 1"),
        (HISTORY, {"dissmiss": True}, "no option"),
    ],
)
def test_a_history_that_carries_no_answer_is_refused(history, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.Study(history, **options)


@pytest.mark.parametrize("expert", [False, True])
@pytest.mark.parametrize(
    "answers",
    [1 - FRESH, 0 * FRESH, np.random.default_rng(0).permutation(FRESH)],
    ids=["swapped", "always no", "of other items"],
)
def test_ratings_that_only_make_the_raters_look_bad_show_nothing(answers, expert):
    found = finished(answers=answers, budget=200, expert=expert).decision()
    assert (found.safe.threshold, found.limit.threshold) == (None, None)
    assert "wrong way round" in found.as_text()


def test_scores_that_have_learnt_the_history_are_noticed():
    ranks = HISTORY["score"].rank() / len(HISTORY)
    learnt = HISTORY.with_columns(score=ranks + 0.3 * pl.col("label"))
    assert "trained on this history" in finished(learnt, budget=500).decision().notes[0]
    assert not finished(budget=500).decision().notes


def test_a_decision_in_the_past_tense_is_not_taken_for_its_opposite():
    said = np.where(PAST, np.where(np.arange(8000) % 2, "remove", "Removed"), "keep")
    history = HISTORY.with_columns(label=pl.Series(said))
    with pytest.raises(cw.CrywolfError, match="'Removed', which would not count as 'remove'"):
        cw.Study(history, positive="remove")
    assert len(cw.Study(history, positive=["remove", "removed"]).ask(10)) == 10
