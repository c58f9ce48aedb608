"""Jobs and analyses in a project of rules. No statement here differs between the databases."""

import polars as pl
import pytest

import crywolf as cw
from tests.project.scenes import RATERS, item_of
from tests.project.test_rules import RULES, TABLE, TRUTH, labels, project, work  # noqa: F401

# ruff: noqa: F811


@pytest.fixture
def location(tmp_path):
    return tmp_path / "rules.db"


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


def test_the_rules_claim_no_more_confidence_than_their_audits(project):
    project.audit(rule="spam", precision=0.7, confidence=0.8, budget=30)
    work(project, "ann", hand=10)
    assert project.rules().confidence == 0.8
