"""Each promise of each job, where it is tightest, so that twice the risk fails a test.

The other simulations show that the promises survive awkward pools, on which few goals are met at
any risk. Here the truth lies right on the floor. A large `RISK` lets few runs tell it from its
double, and where a method keeps risk in reserve, the chance is worked out and not counted.
"""

from itertools import product

import numpy as np
import pytest
from scipy.optimize import bisect
from scipy.stats import beta, binom, hypergeom, multinomial, norm

import crywolf as cw
from crywolf.jobs.audit.certificate import Plan, Runs, certify
from crywolf.jobs.audit.pool import Bands, Sample, Strata
from crywolf.jobs.comparison.betting import RISK_PARTS
from crywolf.jobs.design import AuditDesign
from crywolf.stats.sequential import normal_mixture_boundary
from tests.validity.misses import assert_keeps_its_risk

RISK, RUNS, FLOOR = 0.2, 150, 0.6


def audited(labels, scores, risk, seed=0, **options):
    """An audit that has labelled the whole pool, and so has spent all of its risk."""
    audit = cw.Audit(scores, confidence=1 - risk, budget=len(scores), seed=seed, **options)
    ids = audit.ask(len(scores))
    audit.tell(ids, labels[ids])
    return audit


def on_the_floor(risk, **options):
    """Audits of a model whose precision is `FLOOR` at every threshold."""
    for seed in range(RUNS):
        rng = np.random.default_rng(seed)
        yield audited(rng.random(300) < FLOOR, rng.integers(3, size=300), risk, seed, **options)


def test_an_audit_finds_a_wrong_threshold_within_its_risk():
    def misses(risk):
        audits = on_the_floor(risk, precision=FLOOR)
        return sum(audit.threshold is not None for audit in audits)

    assert_keeps_its_risk(misses, RUNS, risk=RISK)


def test_a_sample_that_grows_by_legs_shows_a_wrong_threshold_within_its_risk():
    """The legs are as sly as they may be: they widen the sample while its labels look bad."""
    bands = Bands(np.array([0.9, 0.75, 0.5, -np.inf]), np.zeros(4))
    strata, runs = Strata(bands, 1, 1), 400

    def is_wrong(risk, rng):
        scores, design = rng.random(400), AuditDesign(precision=FLOOR, confidence=1 - risk)
        sample = Sample(
            strata=strata,
            sizes=np.zeros(strata.shape, int),
            depths=np.ones(strata.shape),
            positions=np.arange(400),
            codes=bands.of(scores).astype(int),
            scores=scores,
            numbers=rng.random(400),
            states=1 * (rng.random(400) < FLOOR),
        )
        plan, band, read = Plan(precision_horizon=100), 0, 0
        for _ in range(3):
            plan = plan.with_leg(band, read, 30)
            read, rows = read + 30, Runs(sample).along(plan.legs)[0].rows
            band += sample.states[rows[:read]].mean() < FLOOR
        return certify(sample, design, plan.with_leg(3, read, 1)).threshold is not None

    def misses(risk):
        return sum(is_wrong(risk, np.random.default_rng(seed)) for seed in range(runs))

    assert_keeps_its_risk(misses, runs, risk=RISK)


@pytest.mark.parametrize("verdict", ["met", "not_met"])
def test_an_audit_judges_a_fixed_threshold_wrongly_within_its_risk(verdict):
    def misses(risk):
        audits = on_the_floor(risk, precision=FLOOR, threshold=0, only_precision=True)
        return sum(audit._run.findings.verdict == verdict for audit in audits)

    assert_keeps_its_risk(misses, RUNS, risk=RISK)


def test_an_audit_promises_a_wrong_recall_within_its_risk():
    def misses(risk):
        pools = (np.random.default_rng(seed).random(200) for seed in range(RUNS))
        audits = (audited(scores >= 0, scores, risk, recall=FLOOR) for scores in pools)
        return sum(audit.threshold > 1 - FLOOR for audit in audits)

    assert_keeps_its_risk(misses, RUNS, risk=RISK)


def test_two_floors_share_the_risk_unless_the_threshold_is_fixed():
    floors = {"precision": 0.8, "recall": 0.8}
    assert (AuditDesign(**floors).risk, AuditDesign(**floors, threshold=0).risk) == (0.025, 0.05)


@pytest.mark.parametrize("only_precision", [False, True])
def test_an_audits_interval_misses_within_its_risk(only_precision):
    def misses(risk):
        audits = on_the_floor(risk, threshold=0, only_precision=only_precision)
        found = (audit.estimate().precision for audit in audits)
        return sum(not each.low <= FLOOR <= each.high for each in found)

    assert_keeps_its_risk(misses, RUNS, risk=RISK)


def test_an_audit_refutes_recall_only_beyond_an_interval_with_a_quarter_of_the_risk():
    scores = np.random.default_rng(0).random(400)
    labels = np.random.default_rng(1).random(400) < 0.5

    def verdict(floor):
        return audited(labels, scores, RISK, threshold=0.5, recall=floor).decision().verdict

    hits, positives = (labels & (scores >= 0.5)).sum(), labels.sum()
    within, beyond = (beta.isf(RISK / part, hits + 1, positives - hits) for part in (6, 30))
    assert (verdict(within), verdict(beyond)) == ("undecided", "not_met")


@pytest.mark.parametrize(("by", "even"), [("accuracy", 0.5), ("precision", 0.7), ("f1", 0.3)])
def test_the_evidence_between_equal_models_averages_at_most_the_risk(by, even):
    """By Ville's inequality, it then ever reaches 1, a verdict, with a chance of at most that."""
    cells = np.arange(40_000) % 4
    comparison = cw.Comparison(cells % 2 == 0, np.isin(cells, (1, 2)), by=by, confidence=1 - RISK)
    outcomes = np.array([each for each in product(range(7), repeat=4) if sum(each) == 6])
    chances = multinomial.pmf(outcomes, 6, np.tile([1 - even, even], 2) / 2)
    counts = np.pad(outcomes.reshape(-1, 2, 2), [(0, 0), (0, 0), (0, 1)])
    evidence = comparison._run._allocation.test.lead(counts, np.array(even), np.array(even))
    assert RISK / 2 < (chances @ evidence).sum() <= RISK


@pytest.mark.parametrize("by", RISK_PARTS)
def test_the_bounds_that_a_comparison_rests_on_share_one_risk(by):
    assert sum(RISK_PARTS[by]) == pytest.approx(1)


def texts_with_a_span(size):
    texts = dict.fromkeys(map(str, range(size)), "a wolf")
    return texts, *([{"item": item, "start": at, "end": 6} for item in texts] for at in (0, 2))


def answered(job, hits, size, yes=True, no=False):
    """The result of a job whose pool has `size` items, of which so many are `hits`."""
    ids = job.ask(size)
    job.tell(ids, [yes if at < hits else no for at in range(len(ids))])
    assert len(ids) == size
    return job.decision()


def marked(job, hits, size):
    return answered(job, hits, size, [(2, 6)], [(0, 6)])


@pytest.mark.parametrize("stops", [False, True])
@pytest.mark.parametrize("kind", ["comparison", "extraction", "span comparison"])
def test_the_interval_of_a_plain_share_leaves_its_risk_in_the_tails(kind, stops):
    """Clopper and Pearson's tails are the chances of a miss. A job that may stop has half."""
    (texts, a, b), options = texts_with_a_span(200), {"confidence": 1 - RISK}
    if kind == "comparison":
        job = cw.Comparison(np.zeros(200), np.ones(200), measure_all=not stops, **options)
        share = answered(job, 120, 200).accuracy.b
    elif kind == "extraction":
        job = cw.Extraction(b, texts, precision=FLOOR if stops else None, **options)
        share = marked(job, 120, 200).span_exact.precision
    else:
        job = cw.SpanComparison(a, b, texts, measure_all=not stops, **options)
        share = marked(job, 120, 200).precision.b
    tails = binom.sf(119, 200, share.low) + binom.cdf(120, 200, share.high)
    assert 0.6 < tails / (RISK / 2 if stops else RISK) < 1.15


@pytest.mark.parametrize("verdict", ["met", "not_met"])
def test_a_verdict_on_spans_lies_as_far_out_as_the_boundary(verdict):
    texts, _, spans = texts_with_a_span(400)

    def settled(floor):
        job = cw.Extraction(spans, texts, precision=floor, confidence=1 - RISK)
        return (marked(job, 240, 400).verdict == verdict) - 0.5

    floor = bisect(settled, 0.4, 0.8, xtol=3e-4)
    tail = binom.sf(239, 400, floor) if verdict == "met" else binom.cdf(240, 400, floor)
    assert norm.isf(tail) == pytest.approx(normal_mixture_boundary(8, RISK), abs=0.15)


def test_a_verdict_between_span_models_lies_as_far_out_as_the_boundary_for_half_the_risk():
    texts, a, b = texts_with_a_span(1600)

    def better(hits):
        job = cw.SpanComparison(a, b, texts, budget=1600, confidence=1 - RISK)
        return marked(job, hits, 1600).better

    boundary = normal_mixture_boundary(8, RISK / 2)
    short, beyond = (int(binom.isf(norm.sf(boundary + gap), 1600, 0.5)) for gap in (-0.1, 0.25))
    assert (better(short), better(beyond)) == (None, "B")


@pytest.mark.parametrize(("found", "strays"), [(15, 1), (41, 3), (100, 6)])
def test_a_search_overlooks_the_strays_that_break_its_target_within_its_risk(found, strays):
    """It reads negatives until it stops. Had there been strays, it could have missed them all."""
    known = dict.fromkeys(range(found), 1)
    search = cw.Search(np.zeros(found + 1000), known=known, strategy="random")
    while len(ids := search.ask(2)):
        search.tell(ids, [0] * len(ids))
        if len(search.draws) - found in (100, 300):
            too_many = int(search.decision().left.high) + 1
            assert hypergeom.pmf(0, 1000, too_many, len(search.draws) - found) <= 0.05
    assert 0.025 < hypergeom.pmf(0, 1000, strays, len(search.draws) - found) <= 0.05
