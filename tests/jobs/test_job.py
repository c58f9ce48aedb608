"""What holds for every kind of job."""

import inspect
import json
import subprocess
import sys
from dataclasses import asdict, fields
from random import Random

import polars as pl
import pytest

import crywolf as cw
from crywolf.jobs.blind_study import BlindStudy, draw_study
from tests.data.mutations import mutated
from tests.jobs.cases import CASES, IDS, KINDS, KNOWN, NEW, Case
from tests.jobs.pins import FIXTURES


class StudyCase(Case):
    """It is no public name, and has no budget."""

    def start(self, known=None):
        return BlindStudy.from_design(self.options["design"], *self.inputs, known=known)

    def load(self, saved):
        return BlindStudy.load(saved, *self.inputs)


def _study():
    past = pl.DataFrame(
        {"item": IDS[:160], "rater": ["a", "b"] * 80, "label": ["0", "0", "0", "1"] * 40}
    )
    gold = pl.DataFrame({"item": IDS[160:170], "label": ["0", "1"] * 5})
    design, rows = draw_study(past, ["a", "b"], 80, gold=gold, questions=10, seed=0)
    return StudyCase("BlindStudy", (rows,), {"design": design}, rater="a", nonsense={})


EVERY = CASES | {"study": _study()}
_ALL = [*KINDS, "study"]
every_kind = pytest.mark.parametrize("case", [EVERY[kind] for kind in _ALL], ids=_ALL)
every_kind_with_a_budget = pytest.mark.parametrize(
    "case", [CASES[kind] for kind in KINDS], ids=KINDS
)
"""These reuse labels too. A study does neither, and `test_study.py` holds it to that."""
ANSWERS = {
    **dict.fromkeys(("extraction", "span comparison"), "spans"),
    **dict.fromkeys(("rules audit", "rules study"), "rules"),
    "class audit": "the true class",
}


def through_json(data):
    return json.loads(json.dumps(data, allow_nan=False))


def answers(case, ids):
    return [case.answer(item) for item in ids]


def wrong(answer):
    if isinstance(answer, dict):
        return {rule: not broken for rule, broken in answer.items()}
    if isinstance(answer, str):
        return "cat" if answer == "dog" else "dog"
    return ([] if answer else [(0, 3)]) if isinstance(answer, list) else 1 - answer


def asked(case, number=40):
    job = case.start(known=None)
    return job, job.ask(number).tolist()


@pytest.mark.parametrize("name", EVERY)
def test_a_job_resumed_after_every_batch_is_the_same_job(name):
    case = EVERY[name]
    steady, resumed = case.start(), case.start()
    for extra in (0, 0, 30, 0, 0):
        for job in (resumed, steady) if name != "study" else ():
            job.add_budget(extra)
        resumed = case.load(through_json(resumed.to_dict()))
        assert case.step(resumed) == case.step(steady)
    assert resumed.to_dict() == steady.to_dict()
    assert resumed.draws == steady.draws
    assert (resumed.result(), resumed.advice(price=2)) == (steady.result(), steady.advice(price=2))


@every_kind
def test_late_and_corrected_answers_end_as_prompt_and_right_ones(case):
    (prompt, ids), (late, _) = asked(case), asked(case)
    prompt.tell(ids, answers(case, ids), rater=case.rater)
    late.tell(ids[:20:-1], answers(case, ids[:20:-1]), rater=case.rater)
    late.tell(ids[:5], [wrong(each) for each in answers(case, ids[:5])], rater=case.rater)
    late.tell(ids[5:8], [None] * 3, rater=case.rater)
    assert sorted(late.pending) == sorted(ids[8:21])
    assert sorted(late.skipped) == sorted(ids[5:8])
    assert late.decision() != prompt.decision()
    late.tell(ids[:21], answers(case, ids[:21]), rater=case.rater)
    assert late.labels() == prompt.labels()
    assert late.decision() == prompt.decision()


@every_kind
def test_raters_have_a_vote_each_and_may_take_it_back(case):
    job, (item,) = asked(case, 1)
    right = case.answer(item)
    job.tell([item] * 3, [right] * 3, rater="a")
    settled = job.labels()
    job.tell([item], [wrong(right)], rater="b")
    assert (job.labels(), job.skipped.tolist()) == ({}, [item])
    job.retract([item], rater="b")
    assert job.labels() == settled != {}
    job.retract([item], rater="a")
    assert job.pending.tolist() == [item]


@every_kind
def test_a_bad_id_or_answer_records_nothing(case):
    job, ids = asked(case, 2)
    before, right = job.to_dict(), case.answer(ids[0])
    calls = [
        lambda: job.tell([ids[0], "stray"], [right, right]),
        lambda: job.tell(ids, [right, case.nonsense]),
        lambda: job.tell(ids, [right]),
        lambda: job.retract(["stray"]),
        lambda: job.drafts(["stray"]),
        lambda: job.ask(0),
        lambda: job.add_budget(-1),
    ]
    for call in calls:
        with pytest.raises(cw.CrywolfError):
            call()
    job.tell([], [])
    job.retract([])
    assert job.to_dict() == before


@every_kind_with_a_budget
def test_the_budget_bounds_the_asking_and_can_be_raised(case):
    job = case.start(known=None, budget=12)
    assert (len(job.ask(100)), len(job.ask(100)), job.advice().go_on) == (12, 0, False)
    job.add_budget(5)
    assert (job.advice().labels_left, len(job.ask(100))) == (5, 5)
    assert (job.budget, job.design.budget, len(set(job.pending))) == (17, 12, 17)
    assert len(job.drafts(job.pending)) == 17


def test_only_a_search_may_have_a_budget_over_100_000():
    search = CASES["search"].start(budget=100_200)
    search.add_budget(50)
    assert search.budget == search.design.raised(100_200, by=50) == 100_250
    with pytest.raises(cw.CrywolfError, match="from 0 to 10"):
        CASES["audit"].start(budget=99_990).add_budget(11)


@pytest.mark.parametrize("earlier", KINDS)
@pytest.mark.parametrize("kind", KINDS)
def test_any_job_with_the_same_kind_of_answers_may_be_known(kind, earlier):
    first, ids = asked(CASES[earlier], 100)
    first.tell(ids, answers(CASES[earlier], ids))
    if ANSWERS.get(kind) != ANSWERS.get(earlier):
        with pytest.raises(cw.CrywolfError, match="as its answers"):
            CASES[kind].start(known=first)
        return
    for known in (first, [first]):
        second = CASES[kind].start(known=known)
        assert second.labels() == first.labels()
        assert set(second.ask(120)).isdisjoint(ids)
        reused = {draw.item for draw in second.draws if draw.reused}
        assert set() < reused <= set(ids)


@pytest.mark.parametrize("kind", ["audit", "comparison", "search"])
def test_labels_for_another_class_are_not_reused(kind):
    with pytest.raises(cw.CrywolfError, match="looked for 'spam'"):
        CASES[kind].start(known=cw.Audit(NEW, threshold=0.5, positive="spam"))


@every_kind_with_a_budget
def test_a_jobs_own_raters_overrule_a_known_label(case):
    job = case.start()
    job.ask(60)
    item = next(draw.item for draw in job.draws if draw.reused)
    known = job.labels()[item]
    job.tell([item], [wrong(case.answer(item))], rater="b")
    assert job.labels()[item] != known
    job.retract([item], rater="b")
    assert job.labels()[item] == known


@every_kind
def test_a_stored_design_starts_the_same_job(case):
    job, ids = asked(case)
    kind = type(job)
    design = kind.design_type(**through_json(asdict(job.design)))
    assert design == job.design
    assert kind.from_design(design, *case.inputs, **case.again).ask(40).tolist() == ids


@pytest.mark.parametrize("name", KINDS)
def test_a_public_job_has_the_defaults_of_its_design(name):
    kind = getattr(cw, CASES[name].kind)
    taken = inspect.signature(kind).parameters
    assert all(
        (f.default or None) == (taken[f.name].default or None) for f in fields(kind.design_type)
    )


def test_designs_load_no_statistics():
    code = "import sys, crywolf.jobs.design; assert not {'numpy', 'polars'} & {*sys.modules}"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@every_kind
def test_a_saved_job_needs_the_same_pool_in_any_order(case, tmp_path):
    job, path = case.start(), tmp_path / "job.json"
    case.step(job)
    job.save(path)
    backward = (
        {"likely": {"tenth": case.again["likely"]["tenth"][::-1]}}
        if (case.kind == "Extraction")
        else case.again
    )
    again = type(job).load(path, *(each.reverse() for each in case.inputs), **backward)
    assert case.step(again) == case.step(job)
    renamed = (each.with_columns(item=each["item"].replace("i7", "j7")) for each in case.inputs)
    with pytest.raises(cw.CrywolfError, match="not the items"):
        type(job).load(path, *renamed, **case.again)


@every_kind
def test_any_edit_of_a_saved_job_is_refused(case):
    job, ids = asked(case, 5)
    job.tell(ids, answers(case, ids), rater=case.rater)
    state = job.to_dict()
    assert case.load(dict(reversed(state.items()))).decision() == job.decision()
    flipped = state["answers"] | {ids[0]: {"": [wrong(case.answer(ids[0]))]}}
    for change in ({"answers": flipped}, {"version": 1}, {"format": "crywolf other"}):
        with pytest.raises(cw.CrywolfError, match="damaged or edited"):
            case.load(state | change)
    with pytest.raises(cw.CrywolfError, match="Upgrade"):
        case.load(state | {"version": 99})
    for seed in range(300):
        if (damaged := mutated(state, Random(seed))) != state:
            with pytest.raises(cw.CrywolfError):
                case.load(damaged)


@every_kind
def test_a_missing_or_cut_file_is_refused(case, tmp_path):
    with pytest.raises(cw.CrywolfError, match="Cannot read"):
        case.load(tmp_path / "job.json")
    (tmp_path / "job.json").write_text('{"format": "crywolf au')
    with pytest.raises(cw.CrywolfError, match="damaged"):
        case.load(tmp_path / "job.json")


@pytest.mark.parametrize(
    "kind", [kind for kind in KINDS if (FIXTURES / f"{kind.replace(' ', '_')}-1.json").exists()]
)
def test_damage_to_version_1_never_ends_in_a_crash(kind):
    """Only a search had no checksum, so only there can an edit go unseen."""
    state = json.loads((FIXTURES / f"{kind.replace(' ', '_')}-1.json").read_text())
    opened = 0
    for seed in range(150):
        if (damaged := mutated(state, Random(seed))) != state:
            try:
                opened += bool(CASES[kind].load(damaged).decision())
            except cw.CrywolfError:
                continue
    assert not opened or kind == "search"


def test_a_search_takes_from_an_earlier_job_only_the_items_of_its_pool():
    search = CASES["search"].start(known=cw.Audit(NEW, threshold=0.5, known=KNOWN))
    assert search.decision().known == 100
