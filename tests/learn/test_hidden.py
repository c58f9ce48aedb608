import json
import pickle

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.noisy_coverage import simulated


def population(size=2000, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.random(size) < 0.2
    table = {
        "a": rng.normal(size=size) + 4.5 * truth,
        "b": rng.normal(size=size),
        "shop": rng.choice(["north", "south"], size),
        "score": rng.normal(size=size) + 3 * truth,
        "label": np.where(truth & (rng.random(size) < 0.25), "ill", "well"),
    }
    return pl.DataFrame(table), truth


TABLE, TRUTH = population()


@pytest.fixture(scope="module")
def found():
    return cw.hidden_positives(TABLE, positive="ill", threshold=1.5)


def answered(result, truth, size=300):
    ids = result.to_check(size)["item"]
    return ids, truth[ids.to_numpy()].astype(int)


def test_by_default_it_estimates_and_claims_only_a_bound(found):
    assert found.prevalence.value == pytest.approx(TRUTH.mean(), rel=0.15)
    assert found.detection.value == pytest.approx(0.25, abs=0.05)
    assert (found.prevalence.low, found.prevalence.high) == (found.found / found.size, 1)
    assert found.if_random.low < TRUTH.mean() < found.if_random.high < 0.35
    assert "only a lower bound" in found.sentences()[0]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["basis"] == "bound"


def test_it_ranks_the_unlabelled_items(found):
    assert found.items.height == found.size - found.found
    assert TRUTH[found.items["item"][:250]].mean() > 0.95
    assert found.items["probability"].sum() == pytest.approx(found.hidden.value, rel=0.1)


def test_it_corrects_precision(found):
    real = TRUTH[TABLE["score"].to_numpy() >= 1.5].mean()
    assert found.measured_precision < real / 3
    assert found.precision.value == pytest.approx(real, abs=0.12)


def test_the_classifier_works_on_new_items_after_pickling(found):
    new, truth = population(500, seed=1)
    classifier = pickle.loads(pickle.dumps(found.classifier))
    assert (classifier.predict(new.select("shop", "b", "a")) == truth).mean() > 0.96
    one = {"a": [5], "b": [None], "shop": ["east"]}
    assert classifier.predict_proba(one)[0, 1] > 0.8
    with pytest.raises(cw.CrywolfError, match="no column 'b'"):
        classifier.predict(new.drop("b"))


def test_a_check_comes_back_as_a_table(found):
    sample = found.to_check()
    labels = np.where(TRUTH[sample["item"]], "Ill", "well")
    checked = sample.with_columns(label=labels).reverse()
    settled = cw.hidden_positives(TABLE, positive="ill", threshold=1.5, checked=checked)
    assert settled.basis == "check"
    assert 0.14 < settled.prevalence.low < TRUTH.mean() < settled.prevalence.high < 0.27
    assert settled.precision.high - settled.precision.low < 0.15
    with pytest.raises(cw.CrywolfError, match="'unsure'"):
        cw.hidden_positives(TABLE, positive="ill", checked={sample["item"][0]: "unsure"})


def test_a_check_exposes_easy_first_finding():
    evidence, truth = simulated("overlapping", True, 0)
    bound = evidence.concluded(None, assume_random=False, confidence=0.95)
    settled = evidence.concluded(answered(bound, truth, 600), assume_random=False, confidence=0.95)
    assert bound.if_random.high < settled.prevalence.low < truth.mean() < settled.prevalence.high
    assert "found the easy ones" in settled.sentences()[2]
    assert settled.items["probability"].sum() == pytest.approx(settled.hidden.value)


def test_checking_the_top_of_the_list_is_refused(found):
    top = found.items["item"][:100]
    with pytest.raises(cw.CrywolfError, match="not the random sample"):
        found.evidence.concluded((top, np.ones(100, int)), assume_random=False, confidence=0.95)


def test_skipping_the_positives_cannot_lower_the_interval(found):
    ids, said = answered(found, TRUTH)
    skipped = found.evidence.concluded((ids, -said), assume_random=False, confidence=0.95)
    assert skipped.prevalence.low < TRUTH.mean() < skipped.prevalence.high


def test_checking_everything_is_exact(found):
    everything = answered(found, TRUTH, 5000)
    prevalence = found.evidence.concluded(
        everything, assume_random=False, confidence=0.95
    ).prevalence
    assert prevalence.low == prevalence.high == pytest.approx(TRUTH.mean())


def test_useless_features_give_no_estimate():
    blind = cw.hidden_positives(TABLE[:600], positive="ill", use=["b"], threshold=1.5)
    assert blind.prevalence.value is None
    assert blind.precision.value is None
    assert "There is no estimate" in cw.report_html(blind)
    with pytest.raises(cw.CrywolfError, match="no classifier"):
        _ = blind.classifier


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "not evident"),
        ({"labels": [1] + [0] * 1999}, "too few"),
        ({"positive": "ill", "scores": [1.0], "threshold": 0}, "2,000 items and 1 scores"),
        ({"positive": "ill", "scores": TABLE["score"]}, "threshold"),
        ({"positive": "ill", "seed": -1}, "seed"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.hidden_positives(TABLE, **options)


def test_real_texts_with_blanks_for_the_unlabelled(data):
    pool = pl.read_parquet(data / "pools" / "sms_spam" / "pool.parquet")
    texts, truth = pool["text"].to_list(), pool["label"].to_numpy() == 1
    marked = truth & (np.random.default_rng(3).random(len(truth)) < 0.3)
    found = cw.hidden_positives(texts[:2500], [1 if each else None for each in marked[:2500]])
    assert found.prevalence.value == pytest.approx(truth[:2500].mean(), rel=0.2)
    assert (found.classifier.predict(texts[-800:]) == truth[-800:]).mean() > 0.96


def test_every_input_is_accounted_for(found):
    ids, said = answered(found, TRUTH)
    check = {"id": ids, "label": np.where(said, "ill", "well")}
    items, checked = cw.hidden_positives(TABLE, positive="ill", threshold=1.5, checked=check).inputs
    assert items.roles == {"label": "label", "features": "a, b, shop", "score": "score"}
    assert "no assumption" in items.sampling
    assert checked.roles == {"item": "id", "label": "label"}
    assert "random sample" in checked.sampling


def test_neither_chart_nor_table_has_a_guess_that_the_text_declines():
    evidence = simulated("weak features", False, 0)[0]
    for vouched in (False, True):
        result = evidence.concluded(None, assume_random=vouched, confidence=0.95)
        assert not result.clear
        assert ("All, if found" in result.chart().to_json()) == vouched
        assert ("Probability" in result.tables()[0].columns) == vouched
