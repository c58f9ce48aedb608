"""A project of several rules: one card for all, and everything else through each rule."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.project.scenes import RATERS, item_of

RULES = ("spam", "hate", "fraud")


def population(size=300, seed=0):
    """Simulated items. Spam is often fraud, and each rule has a score and one past decision."""
    rng = np.random.default_rng(seed)
    ids, spam = [f"i{number:04}" for number in range(size)], rng.random(size) < 0.4
    truths = spam, rng.random(size) < 0.3, rng.random(size) < np.where(spam, 0.7, 0.1)
    table = {"item": ids, "text": [f"{item} is a message" for item in ids]}
    table |= {"rater": np.array(RATERS)[np.arange(size) % 3], "lang": ["en", "fr"] * (size // 2)}
    for rule, truth in zip(RULES, truths, strict=True):
        table[f"score_{rule}"] = (1 / (1 + np.exp(-rng.normal(5 * truth - 2.5, 1.3)))).round(4)
        table[rule], table[f"past_{rule}"] = truth, truth ^ (rng.random(size) < 0.1)
    return pl.DataFrame(table)


TABLE = population()
TRUTH = {row["item"]: [r for r in RULES if row[r]] for row in TABLE.iter_rows(named=True)}


@pytest.fixture
def project(location):
    with cw.Project.create(location, rules=RULES) as made:
        made.add_items(TABLE.select("item", "text", "lang"))
        for rule in RULES:
            made.add_scores(TABLE.select("item", score=f"score_{rule}"), rule=rule)
        for rater in RATERS:
            made.invite(rater)
        yield made


def work(project, rater, rules_of=TRUTH.get, hand=1):
    seen = []
    while cards := project.claim(rater, hand) or (project.refill() and project.claim(rater, hand)):
        for card in cards:
            seen.append(item_of(card))
            project.answer(rater, card.task, rules=rules_of(seen[-1]))
    return seen


def labels(project, job):
    with project._runner.opened(job) as opened:
        return opened.job._ledger.labels()


def everything(project, rule, **options):
    """An audit that asks for the same few items, whatever the rule."""
    project.add_scores({f"i{n:04}": n / 10 for n in range(6)}, model="few", rule=rule)
    return project.audit(
        rule=rule, model="few", threshold=0, only_precision=True, budget=6, **options
    )


def test_none_of_these_is_an_answer_and_a_skip_is_not(project):
    job = everything(project, "hate")
    cards = project.claim("ann", 3)
    project.answer("ann", cards[0].task, rules=["Fraud", "hate"])
    project.answer("ann", cards[1].task, rules=[])
    project.answer("ann", cards[2].task, skip=True)
    said = [(each.rules, each.label, each.skipped) for each in project.recent("ann")]
    assert said == [(None, None, True), ((), None, False), (("hate", "fraud"), None, False)]
    assert labels(project, job) == {item_of(cards[0]): True, item_of(cards[1]): False}


@pytest.mark.parametrize(
    "bad", [{"label": "spam"}, {"rules": "spam"}, {"rules": ["scam"]}, {"rules": [], "skip": True}]
)
def test_an_answer_that_is_no_list_of_the_rules_is_refused(project, bad):
    everything(project, "hate")
    with pytest.raises(cw.CrywolfError):
        project.answer("ann", project.claim("ann")[0].task, **bad)
    assert project.status().ratings == 0


def test_a_rule_that_a_card_did_not_show_stays_unknown(project):
    everything(project, "hate")
    first, second = project.claim("ann", 2)
    project.answer("ann", first.task, rules=[])
    project.configure(rules=[*RULES, "threat"])
    project.answer("ann", second.task, rules=["spam"], asked=RULES)
    assert [project.status(rule=rule).ratings for rule in ("spam", "threat")] == [2, 0]
    everything(project, "threat")
    assert project.status(rule="threat").jobs[0].waiting == 6


def test_rules_in_use_stay_and_classes_do_not_mix_with_them(project):
    everything(project, "hate")
    project.configure(rules=[*RULES, "tpyo"])
    assert project.configure(rules=RULES[::-1]).rules == RULES[::-1]
    for changes, message in (
        ({"rules": ["spam", "hate"]}, "'fraud' is in use"),
        ({"classes": ["a", "b"]}, "not both"),
        ({"rules": [*RULES, "Self harm", "self_harm"]}, "twice"),
        ({"rules": [*RULES, "a,b"]}, "cannot be a rule"),
        ({"rules": [*RULES, "None"]}, "no rule"),
    ):
        with pytest.raises(cw.CrywolfError, match=message):
            project.configure(**changes)


def test_a_project_that_holds_one_question_cannot_take_rules(location):
    with cw.Project.create(location, classes=["spam", "ok"], positive="spam") as project:
        project.add_scores({"a": 0.5})
        with pytest.raises(cw.CrywolfError, match="one question"):
            project.configure(rules=RULES)
        with pytest.raises(cw.CrywolfError, match="no rule 'spam'"):
            project.status(rule="spam")


def test_audits_that_run_together_never_ask_for_an_item_twice(project):
    jobs = {rule: project.audit(rule=rule, precision=0.8, budget=70) for rule in RULES}
    seen = work(project, "ann")
    assert len(seen) == len(set(seen)) == project.status().ratings
    assert len(seen) < sum(len(labels(project, job)) for job in jobs.values())
    for rule, job in jobs.items():
        assert all(broken == (rule in TRUTH[item]) for item, broken in labels(project, job).items())
    assert {job.state for job in project.status().jobs} == {"finished"}
    assert project.team().members[0].answers == len(seen)


def test_an_edit_and_an_undo_reach_every_job_that_has_the_answer(project):
    everything(project, "spam")
    job, (card,) = everything(project, "hate"), project.claim("ann")
    project.answer("ann", card.task, rules=["hate"])
    assert labels(project, job) == {item_of(card): True}
    project.answer("ann", card.task, rules=["spam"])
    assert labels(project, job) == {item_of(card): False}
    assert len(project.recent("ann")) == 1
    project.undo("ann", card.task)
    assert labels(project, job) == {}
    assert [each.waiting for each in project.status().jobs] == [6, 6]
    assert len(work(project, "ann")) == 6


def test_a_fresh_audit_borrows_nothing(project):
    everything(project, "spam")
    everything(project, "hate", reuse=False)
    assert len(work(project, "ann")) == 12


def test_only_a_dispute_on_its_own_rule_goes_to_a_jobs_adjudicator(project):
    job = everything(project, "hate", overlap=2, adjudicator="cy")
    work(project, "ann", lambda item: ["fraud"])
    differing = {"i0001": ["fraud", "hate"], "i0002": ["fraud", "spam"]}
    work(project, "bob", lambda item: differing.get(item, ["fraud"]))
    assert work(project, "cy", lambda item: ["hate"]) == ["i0001"]
    assert [item for item, broken in labels(project, job).items() if broken] == ["i0001"]
    later = everything(project, "fraud")  # Both raters saw fraud, which the ruling was not about.
    assert labels(project, later)["i0001"] is True


def test_a_study_borrows_no_answer_from_the_rater_who_made_the_decision(project):
    project.add_ratings(TABLE.select("item", "rater", hate="past_hate"))
    job = project.study(rule="hate", budget=60, confidence=0.9)
    asked = project.status(rule="hate").jobs[0].waiting
    project.audit(rule="spam", threshold=0, only_precision=True, budget=TABLE.height)
    project.stop(job)
    work(project, "ann", hand=50)
    project.resume(job)
    with project._runner.opened(job) as study:
        own = TABLE.filter(pl.col("item").is_in(list(study.ballots)), rater="ann").height
    status = project.status(rule="hate").jobs[0]
    assert (status.answered, status.waiting) == (asked - own, own)
    assert 0 < own < asked
    work(project, "bob", hand=50)
    assert project.parity().confidence == 0.9
