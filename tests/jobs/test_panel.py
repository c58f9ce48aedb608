import numpy as np
import pytest

import crywolf as cw
from tests.jobs.cases import CASES, KINDS

SCORES = np.linspace(0, 1, 2000)


def answered(share=None, **options):
    audit = cw.Audit(SCORES, threshold=0.5, budget=200, **options)
    if share:
        audit.rate_again(share)
    ids = audit.ask(200)
    audit.tell(ids, ids >= 1000, rater="a")
    return audit, ids


def test_a_skip_wants_one_other_rater_whose_answer_is_the_label():
    audit, ids = answered(precision=0.97, only_precision=True)
    audit.tell(ids[:20], [None] * 20, rater="a")
    assert set(audit.to_ask_again) == set(ids[:20])
    assert audit.decision().verdict == "undecided"
    audit.tell(ids[:20], [1] * 20, rater="b")
    assert not len(audit.to_ask_again)
    assert audit.decision().verdict == "met"


def test_an_item_that_two_raters_skipped_is_not_passed_on_again():
    audit, ids = answered()
    for rater in "ab":
        audit.tell(ids[:1], [None], rater=rater)
    assert (audit.skipped.tolist(), audit.to_ask_again.tolist()) == ([ids[0]], [])


def test_the_share_is_chosen_whatever_the_answers_and_whenever_it_is_asked_for():
    early, ids = answered(0.25)
    late, _ = answered()
    late.tell(ids, ids < 1000, rater="a")
    late.rate_again(0.25)
    assert early.to_ask_again.tolist() == late.to_ask_again.tolist()
    assert 30 < len(early.to_ask_again) < 70


def test_only_a_disagreement_wants_a_third_rater_and_the_jobs_own_answer_stands():
    audit, _ = answered(0.5)
    before, again = audit.estimate(), audit.to_ask_again
    disputed = again[again >= 1000][:10]
    audit.tell(again, (again >= 1000) & ~np.isin(again, disputed), rater="b")
    assert set(audit.to_ask_again) == set(disputed)
    assert (audit.panel().unsettled, audit.panel().overturned.value) == (10, 0)
    audit.tell(disputed, [0] * 10, rater="c")
    panel = audit.panel()
    assert (len(audit.to_ask_again), panel.overturned.value) == (0, 10 / len(again))
    assert audit.estimate() == before
    precision = panel.measures["precision"]
    assert precision.single == before.precision
    assert precision.panel.high < precision.single.value
    audit.retract(disputed, rater="c")
    assert audit.panel().unsettled == 10


def test_with_no_change_the_panels_values_are_the_jobs_own_with_wider_intervals():
    audit, _ = answered(0.5)
    audit.tell(again := audit.to_ask_again, again >= 1000, rater="b")
    for each in audit.panel().measures.values():
        assert each.panel.value == pytest.approx(each.single.value)
        assert each.panel.low < each.single.low


def test_a_comparison_is_corrected_where_the_first_rater_favoured_one_model():
    old, new = np.arange(2000) >= 1200, np.arange(2000) >= 800
    job = cw.Comparison(1.0 * old, 1.0 * new, measure_all=True, budget=200)
    job.rate_again(1)
    job.tell(ids := job.ask(200), new[ids], rater="a")
    for rater in "bc":
        job.tell(ids := job.to_ask_again, old[ids], rater=rater)
    (gain,) = job.panel().measures.values()
    assert (gain.single.value, gain.panel.value) == pytest.approx((0.2, -0.2))


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_job_saves_its_panel_and_can_show_it(kind):
    case = CASES[kind]
    job = case.start()
    if kind in ("rules audit", "class audit", "rules study"):
        with pytest.raises(cw.CrywolfError, match="figures of one question"):
            job.rate_again(0.5)
        return
    job.rate_again(0.5)
    assert job.panel().overturned.value is None
    for _ in range(4):
        case.step(job)
    again = job.to_ask_again.tolist()
    job.tell(again, [case.answer(item) for item in again], rater="second")
    job.tell(again := job.to_ask_again.tolist(), [case.answer(i) for i in again], rater="third")
    panel = case.load(job.to_dict()).panel()
    assert panel == job.panel()
    assert (panel.items > 10, panel.unsettled, panel.overturned.value) == (True, 0, 0)
    assert panel.chart().to_dict()


@pytest.mark.parametrize("share", [0, 25, "a fifth", float("nan")])
def test_a_share_out_of_range_is_refused(share):
    with pytest.raises(cw.CrywolfError, match="share to rate again"):
        answered()[0].rate_again(share)


def test_a_rater_under_another_spelling_is_no_second_rater():
    audit, _ = answered(0.25)
    wanted = audit.to_ask_again
    audit.tell(wanted, wanted >= 1000, rater="A ")
    assert (audit.panel().items, audit.to_ask_again.tolist()) == (0, wanted.tolist())
