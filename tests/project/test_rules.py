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


def test_an_audit_of_a_rule_is_that_of_a_project_with_only_that_rule(project, tmp_path):
    goal = {"precision": 0.8, "budget": 80}
    project.audit(rule="hate", **goal)
    seen = work(project, "ann")
    with cw.Project.create(tmp_path / "a.db", classes=["yes", "no"], positive="yes") as alone:
        alone.add_items(TABLE.select("item", "text"))
        alone.add_scores(TABLE.select("item", score="score_hate"))
        alone.invite("ann")
        alone.audit(**goal)
        again = []
        while cards := alone.claim("ann") or (alone.refill() and alone.claim("ann")):
            again.append(item_of(cards[0]))
            alone.answer("ann", cards[0].task, "hate" in TRUTH[again[-1]])
        assert again == seen
        assert project.threshold(rule="hate").threshold == alone.threshold().threshold is not None
    assert project.check(using="audit-1").verdict == "met"
    for elsewhere in ({}, {"using": "audit-1"}):
        with pytest.raises(cw.CrywolfError):
            project.threshold(rule="spam", precision=0.8, **elsewhere)


def test_without_a_rule_a_question_about_one_asks_which(project):
    for call in (project.curve, project.suspects, project.search, project.band):
        with pytest.raises(cw.CrywolfError, match="--rule") as asked:
            call()
        assert [each["rule"] for each in asked.value.answers] == list(RULES)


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


def test_a_comparison_a_search_and_a_second_look_are_about_their_rule(project):
    project.add_scores(TABLE.select("item", score="score_spam"), model="other", rule="fraud")
    compared = project.audit(rule="fraud", model="model", against="other", threshold=0.5, budget=30)
    found = project.search(rule="hate", budget=20)
    work(project, "ann", hand=10)
    for rule, job in (("fraud", compared), ("hate", found)):
        told = labels(project, job)
        assert told == {item: rule in TRUTH[item] for item in told} != {}
    project.add_ratings(TABLE.select("item", "rater", label="past_spam"), rule="spam")
    project.add_items(TABLE.select("item", "score_spam"))
    doubts = project.suspects(rule="spam", use=["score_spam"])
    assert set(doubts.classes) == {"spam", "not spam"}
    project.second_look(doubts, 3)
    assert [job.rule for job in project.status().jobs] == ["fraud", "hate", "spam"]


def test_a_study_of_a_rule_has_that_rules_history_and_gold_questions(project):
    for rule in ("spam", "hate"):
        project.add_ratings(TABLE.select("item", "rater", label=f"past_{rule}"), rule=rule)
    project.add_gold(TABLE.tail(40).select("item", label="hate"), rule="hate")
    with pytest.raises(cw.CrywolfError, match="no gold"):
        project.study(12, rule="spam", gold=4)
    job = project.study(12, rule="hate", gold=4)
    assert {len(work(project, rater, hand=20)) for rater in RATERS} == {40}
    assert project.parity(using=job) == project.parity(rule="hate")
    assert project.assess_raters(rule="fraud", using=job).agreement.percent.value == 1


def sampled(project, raters=("ann",)):
    """Every item, rated as a random sample. The second rater's labels are noisy."""
    for rater, prefix in zip(raters, ("", "past_"), strict=False):
        said = TABLE.select("item", **{rule: prefix + rule for rule in RULES})
        project.add_ratings(said, random_sample=True, rater=rater)


@pytest.mark.parametrize(
    "more", [{}, {"each": "lang"}, {"together": True}, {"band": True, "recall": 0.8}]
)
def test_the_rules_of_a_project_are_those_of_the_same_file(project, more):
    sampled(project)
    project.add_scores(TABLE.select("item", "^score_.*$"))
    goal = {"precision": {"*": 0.8, "Hate": 0.7}, **more}
    file = TABLE.select("item", "lang", "^score_.*$", *RULES)
    ours, theirs = project.rules(**goal), cw.rules(file, **goal)
    assert ours.rules.equals(theirs.rules)
    assert (ours.precision, ours.work_saved) == (theirs.precision, theirs.work_saved)
    assert ours.policy().apply(file).local().equals(theirs.policy().apply(file).local())


def test_a_tie_counts_half_in_what_the_rules_do_together(project):
    sampled(project, ("ann", "bob"))
    found = project.rules(precision=0.7)
    at = {rule: own.threshold for rule, own in found.decisions.items()}
    assert at["hate"] == project.threshold(rule="hate", precision=0.7).threshold
    fired = TABLE.filter(pl.any_horizontal(pl.col(f"score_{r}") >= at[r] for r in RULES))
    both, either = (
        fired.select(pl.any_horizontal(join(r, f"past_{r}") for r in RULES).mean()).item()
        for join in (pl.all_horizontal, pl.any_horizontal)
    )
    assert found.precision.value == pytest.approx((both + either) / 2)
    assert found.share.value == pytest.approx(fired.height / TABLE.height)


def test_with_no_goal_the_rules_are_those_that_were_audited(project):
    with pytest.raises(cw.CrywolfError, match="no goal"):
        project.rules()
    for rule, floor in (("spam", 0.8), ("hate", 0.7)):
        project.audit(rule=rule, precision=floor, budget=70)
    work(project, "ann", hand=10)
    found = project.rules()
    assert found.decisions == {rule: project.threshold(rule=rule) for rule in ("spam", "hate")}
    assert "'fraud'" in found.notes[0]
    assert project.report_results()[0] == found


def test_raters_parity_and_judges_answer_for_each_rule_and_slice(project):
    sampled(project, ("ann", "bob"))
    for analysis in (project.assess_raters, project.parity, project.assess_judges):
        found = analysis(by="lang")
        assert len(found.results) == 9
        alone = analysis(rule="fraud")
        assert found.results["fraud / (all)"].sentences() == alone.sentences()
        assert analysis().results["fraud"] == alone
    with pytest.raises(cw.CrywolfError, match="no field 'city'"):
        project.parity(by="city")
