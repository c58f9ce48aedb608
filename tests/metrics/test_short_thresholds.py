"""A threshold is short, selects the items that were tested, and is one number in every form."""

import json
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.speed.reports import scored, worked
from crywolf.results.words import score_text, shortest
from crywolf.simulate.teams import Team


def digits(number):
    return len(Decimal(repr(number)).normalize().as_tuple().digits)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_the_shortest_number_parts_two_scores_however_they_are_read(kind):
    rng = np.random.default_rng(0)
    scores = (rng.normal(size=600) * 10.0 ** rng.integers(-12, 12, 600)).astype(kind)
    unders = (scores - np.abs(scores) * 10.0 ** -rng.uniform(0, 6, 600)).astype(kind)
    for score, under in zip(scores, unders, strict=True):
        cut = shortest(score, under)
        assert float(score_text(cut)) == cut
        assert under < kind(cut) <= score
        assert float(under) < cut <= float(score)
        assert float(str(under)) < cut <= float(str(score))
        fewer = Context(max(digits(cut) - 1, 1), ROUND_FLOOR).plus(Decimal(repr(cut)))
        assert digits(cut) <= 3 or kind(float(fewer)) <= under


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_neighbouring_floats_are_parted_too(kind):
    score = kind(0.123456789123)
    assert (
        np.nextafter(score, kind(0)) < kind(shortest(score, np.nextafter(score, kind(0)))) <= score
    )


@pytest.mark.parametrize("goal", [{"precision": 0.9}, {"recall": 0.9}])
@pytest.mark.parametrize("form", ["float64", "float32", "tiny", "negated", "lazy"])
def test_text_json_and_policy_give_one_short_number(goal, form):
    labels, scores = scored(3000, np.random.default_rng(0))
    scores = {"float32": scores.astype(np.float32), "tiny": scores / 1e6}.get(form, scores)
    given = pl.DataFrame({"label": labels, "score": -scores if form == "negated" else scores})
    options = {"lower_is_positive": True} if form == "negated" else {}
    found = cw.threshold(given.lazy() if form == "lazy" else given, **goal, **options)
    policy = cw.Policy.load(json.loads(json.dumps(found.policy().to_dict())))
    assert digits(found.threshold) <= 5
    assert found.to_dict()["threshold"] == policy.act_at == found.threshold
    assert f" {score_text(found.threshold)}. " in found.sentences()[0]
    assert policy.apply(given["score"]).routes["act"] / 3000 == found.share.value


def test_a_grade_is_not_rounded_past_grades_that_were_not_seen():
    found = cw.threshold([1] * 100 + [0] * 100, [2 / 3] * 100 + [0] * 100, precision=0.9)
    assert found.threshold == 0.666


def test_a_weighted_threshold_stays_out_of_the_stratum_under_it():
    scores = np.concatenate([np.linspace(0.9, 0.78912, 400), np.linspace(0.5, 0, 30)])
    weights = np.where(scores > 0.6, 1, 20)
    assert (
        cw.threshold(scores > 0.6, scores, sample_weight=weights, precision=0.6).threshold > 0.788
    )


def test_both_ends_of_a_band_and_of_parity_are_short_and_keep_their_items():
    labels, scores = scored(3000, np.random.default_rng(0))
    band = cw.band(labels, scores, precision=0.9, recall=0.95)
    assert (scores >= band.upper).mean() == band.share.value
    assert (scores < band.lower).mean() == pytest.approx(band.reject_share.value)
    rated = Team().overlap(3000, np.random.default_rng(0))
    safe = cw.parity(rated.scores, rated.ratings(), dismiss=True).safe
    taken = (rated.scores >= safe.threshold) | (rated.scores < safe.reject_below)
    assert taken.mean() == pytest.approx(safe.share.value)
    assert max(map(digits, (band.upper, band.lower, safe.threshold, safe.reject_below))) <= 6


@pytest.mark.parametrize("goal", [{"precision": 0.8}, {"recall": 0.7}])
def test_an_audit_takes_in_no_unlabelled_score_by_rounding(goal):
    labels, scores = scored(20_000, np.random.default_rng(0))
    audit = worked(cw.Audit(scores, **goal, budget=500), labels)
    tested = audit._run.findings.shown.threshold
    assert digits(audit.threshold) <= 6 < digits(tested)
    assert ((scores >= audit.threshold) == (scores >= tested)).all()
    assert audit.decision().policy().act_at == audit.threshold
