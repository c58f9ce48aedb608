import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import crywolf as cw
from tests.jobs.search.pools import messages, read, two_clusters
from tests.jobs.search.stopping_runs import FixedView

TEXTS, LABELS = messages()
NUMBERS, CLUSTER = two_clusters()
IDS = [f"{number:03}" for number in range(len(TEXTS))]
TABLE = pl.DataFrame({"item": IDS, "text": TEXTS, "label": LABELS})
BY_ID = dict(zip(IDS, LABELS, strict=True))


def test_from_nothing_it_finds_the_positives_early_and_stops():
    search = cw.Search(TEXTS)
    asked = read(search, LABELS)
    result = search.decision()
    assert len(asked) == len(set(asked)) == result.read < len(TEXTS)
    assert LABELS[asked[:100]].sum() == result.found == 40
    assert sorted(search.found) == sorted(result.items["item"]) == list(np.flatnonzero(LABELS))
    assert result.verdict == "met"
    assert result.recall.low >= 0.95
    assert "The search may stop" in str(result)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["found"] == 40
    assert "What the search has found" in cw.report_html(result)


@pytest.mark.parametrize(
    "start",
    [
        {"keywords": "Refund"},
        {"examples": ["I was charged twice, and want my money back"]},
        {"known": {int(LABELS.argmax()): 1}},
    ],
)
def test_a_start_makes_the_first_batch_fruitful(start):
    assert LABELS[cw.Search(TEXTS, **start).ask(10)].sum() >= 7


def test_known_items_with_blank_labels_are_still_to_be_read():
    partly = TABLE.with_columns(label=pl.when(pl.col("item") < "020").then("label"))
    search = cw.Search(partly, known=partly)
    assert (search.decision().known, len(search.skipped)) == (20, 0)
    assert len(search.ask(1_000)) == 380


def test_texts_without_spaces_are_searched_by_character():
    texts = [f"今天天气很好{n}" for n in range(90)] + [f"我要求退款谢谢{n}" for n in range(10)]
    assert (cw.Search(texts, keywords="退款").ask(10) >= 90).sum() >= 9


def test_the_default_finds_both_clusters():
    def found(strategy):
        search = cw.Search(NUMBERS, strategy=strategy, known={int((CLUSTER == 1).argmax()): 1})
        return np.bincount(CLUSTER[read(search, CLUSTER > 0, batches=12)], minlength=3)

    mix, uncertainty, random = map(found, ("mix", "uncertainty", "random"))
    assert mix[2] == 15 > random[2]
    assert mix[1:].sum() > uncertainty[1:].sum() > random[1:].sum()


@pytest.mark.parametrize("form", ["gaps", "sparse", "with text"])
def test_other_forms_of_features(form):
    numbers = np.column_stack([LABELS * 4 + np.sin(np.arange(400)), np.ones(400)])
    gappy = np.where(np.arange(400)[:, None] % 9 == [9, 0], np.nan, numbers)
    both = pl.DataFrame({"text": "the same", "x": numbers[:, 0]})
    items = {"gaps": gappy, "sparse": sparse.csr_matrix(numbers), "with text": both}[form]
    search = cw.Search(items, use=["text", "x"] if form == "with text" else None)
    assert LABELS[read(search, LABELS, batches=5)].sum() == 40


def test_row_order_and_a_label_column_change_nothing():
    plain = read(cw.Search(TABLE.drop("label")), BY_ID, batches=4)
    assert read(cw.Search(TABLE.sort("label", descending=True)), BY_ID, batches=4) == plain
    assert read(cw.Search(TABLE, seed=1), BY_ID, batches=4) != plain


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        RandomForestClassifier(10),
        KNeighborsClassifier(25),
        make_pipeline(CountVectorizer(), MultinomialNB()),
    ],
)
def test_the_users_model_ranks_and_resumes(model):
    search = cw.Search(TEXTS, model=model)
    asked = read(search, LABELS, batches=3)
    again = cw.Search.load(search.to_dict(), TEXTS, model=model)
    later = read(search, LABELS, batches=3)
    assert read(again, LABELS, batches=3) == later
    assert LABELS[asked + later].sum() >= 25
    with pytest.raises(cw.CrywolfError, match="model="):
        cw.Search.load(search.to_dict(), TEXTS)


def test_the_users_model_is_the_one_that_picks():
    assert LABELS[read(cw.Search(TEXTS, model=DummyClassifier()), LABELS, batches=5)].sum() < 25
    with pytest.raises(cw.CrywolfError, match="Your model failed"):
        read(cw.Search(TEXTS, model=GaussianNB()), LABELS)


def test_a_saved_search_resumes_exactly(tmp_path):
    search = cw.Search(TABLE, keywords=["refund"], positive="spam", seed=3)
    first = search.ask(12)
    search.tell(first[:9], ["spam" if BY_ID[item] else "ok" for item in first[:8]] + [None])
    search.tell(first[0], "ok", rater="bob")
    search.save(tmp_path / "search.json")
    again = cw.Search.load(tmp_path / "search.json", TABLE.reverse())
    assert again.to_dict() == search.to_dict()
    assert again.decision() == search.decision()
    assert list(again.ask(30)) == list(search.ask(30))


def test_version_1_of_the_saved_form_opens():
    search = cw.Search.load(Path(__file__).with_name("version_1.json"), ["a cat", "a dog", "cats"])
    assert (list(search.found), list(search.skipped), list(search.pending)) == ([0], [2], [1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "crywolf audit"}, "not a saved search"),
        ({"picks": [["1", "random"], ["1", "random"]]}, "damaged"),
        ({"answers": {"7": {"": [True]}}}, "damaged"),
        ({"plan": {}}, "damaged"),
        ({"pool": "0"}, "not the items"),
    ],
)
def test_a_damaged_search_of_version_1_is_refused(change, message):
    state = json.loads(Path(__file__).with_name("version_1.json").read_text())
    with pytest.raises(cw.CrywolfError, match=message):
        cw.Search.load(state | change, ["a cat", "a dog", "cats"])


def test_skips_keep_the_verdict_open_until_they_are_answered():
    search = cw.Search(TEXTS)
    unsure = np.flatnonzero(LABELS)[:5]
    read(search, {item: None if item in unsure else label for item, label in enumerate(LABELS)})
    result = search.decision()
    assert (result.may_stop, result.verdict, result.skipped) == (True, "undecided", 5)
    assert result.recall.low <= 35 / 40
    assert "5 skipped items" in result.sentences()[0]
    search.tell(search.skipped, [1] * 5)
    read(search, LABELS)
    assert search.decision().verdict == "met"


def test_an_answer_taken_back_reopens_the_search():
    search = cw.Search(TEXTS)
    first = read(search, LABELS)[0]
    search.retract(first)
    assert (search.may_stop, list(search.pending)) == (False, [first])
    assert search.awaits_answers
    assert "waits for 1 answer" in " ".join(search.decision().sentences())


def test_a_spent_budget_is_no_verdict():
    search = cw.Search(TEXTS, budget=50)
    assert len(read(search, LABELS)) == 50
    assert (search.decision().verdict, search.decision().budget_spent) == ("undecided", True)
    search.add_budget(5)
    assert search.advice().course().startswith("Go on: the 5 labels left can find more positives")
    assert len(search.ask(20)) == 5


@pytest.mark.parametrize("size", [1, 2, 60])
@pytest.mark.parametrize("label", [0, 1])
def test_pools_of_one_class(size, label):
    search = cw.Search(TEXTS[:size])
    assert search.decision().recall.value is None
    read(search, [label] * size, batch=7)
    result = search.decision()
    assert result.may_stop
    assert (result.verdict == "met") == bool(label) == (result.recall.value is not None)


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (TEXTS, {"recall": 95}, "below 1"),
        (TEXTS, {"strategy": "best"}, "no strategy 'best'"),
        (TEXTS, {"keywords": "zebra"}, "No text holds"),
        (TEXTS, {"examples": [3]}, "known="),
        (TEXTS, {"known": {999: 1}}, "no item '999'"),
        (TEXTS, {"model": LogisticRegression}, "cannot rank"),
        (TEXTS, {"vectors": np.ones((3, 2))}, "3 vectors"),
        (pd.Series(["a", "b"]), {"vectors": pd.DataFrame([[1], [2]], index=[1, 0])}, "indexes"),
        (NUMBERS, {"keywords": "refund"}, "are for texts"),
        ([[1, 2], [3, "x"]], {}, "Row 1, column 1"),
        (["", " "], {}, "empty"),
    ],
)
def test_bad_input_is_named(items, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.Search(items, **options)


def test_a_bad_answer_records_nothing():
    search = cw.Search(TEXTS)
    ids = search.ask(2).tolist()
    for told in ([ids, [1, "maybe"]], [[ids[0], 999], [1, 1]]):
        with pytest.raises(cw.CrywolfError, match="othing was recorded"):
            search.tell(*told)
    assert len(search.pending) == 2


def on_a_ranking(labels, **options):
    search = cw.Search(np.zeros(len(labels)), **options)
    pool = search._run.pool
    pool.views = [FixedView(-pool.as_given(pool.ids).astype(float))]
    return search


EARLY = np.arange(2_000) < 45


def test_once_the_model_runs_dry_it_reads_no_more_than_the_proof_needs():
    search = on_a_ranking(EARLY, known={0: 1})
    read(search, EARLY, batch=40, batches=1)
    assert search.decision().still_finding
    read(search, EARLY, batch=40, batches=9)
    foretold = search.decision()
    assert not foretold.still_finding
    read(search, EARLY, batch=500)
    result = search.decision()
    assert result.verdict == "met"
    assert result.read - result.random == foretold.read - foretold.random
    assert result.read == pytest.approx(foretold.read + foretold.to_read, abs=15)
    assert result.read < 0.7 * len(EARLY)


def test_a_find_at_random_gives_the_model_a_short_turn():
    search = on_a_ranking(EARLY, known={0: 1})
    read(search, EARLY, batch=600, batches=1)
    search.tell(search.ask(1), [1])
    search.ask(10)
    assert [draw.reason for draw in search.draws[-10:]].count("model") == 3


def test_a_lower_target_saves_what_was_foretold():
    search = on_a_ranking(EARLY, known={0: 1})
    read(search, EARLY, batch=40, batches=10)
    result = search.decision()
    assert [each.recall for each in result.lower_targets] == [0.9, 0.8]
    saved = result.to_read - result.to_dict()["lower_targets"][0]["to_read"]
    assert f"A target of 90% would save up to {saved:,} and 80%" in " ".join(result.sentences())
    lower = on_a_ranking(EARLY, known=search, recall=0.9)
    asked = read(lower, EARLY, batch=10)
    assert len(asked) == pytest.approx(result.lower_targets[0].to_read, rel=0.1)
    assert lower.decision().lower_targets == ()


def test_a_budget_too_small_for_the_proof_goes_to_the_model():
    search = on_a_ranking(EARLY, known={0: 1}, budget=400)
    read(search, EARLY)
    assert search.decision().random < 80
