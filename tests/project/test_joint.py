# ruff: noqa: F811 (fixtures are imported)
"""One audit or study for all rules, the audit of each class, and the check of a policy."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crywolf as cw
from tests.project.scenes import item_of
from tests.project.test_rules import RULES, TABLE, project, work  # noqa: F401

SCORES = TABLE.select("item", "lang", "^score_.*$")
LABELS = TABLE.select("item", *(pl.col(rule).alias(f"label_{rule}") for rule in RULES))
PAST = TABLE.select("item", "rater", **{rule: f"past_{rule}" for rule in RULES})


def test_one_audit_serves_every_rule_and_the_analyses_find_it(project):
    floors = {"*": 0.7, "Hate": 0.75}
    job = project.audit(precision=floors, budget=130, together=True)
    assert project.audit(precision=floors, budget=130, together=True) == job == "rules-audit-1"
    seen = work(project, "ann", hand=10)
    assert len(seen) == len(set(seen)) <= 130
    (found,) = project.results(job)
    assert (found.verdict, found.confidence_together, found.items) == ("met", 0.95, len(seen))
    assert found.rules["labels"].sum() > 1.2 * len(seen)
    assert found.rules["precision_floor"].to_list() == [0.7, 0.75, 0.7]
    assert project.rules() == project.rules(precision=floors, together=True) == found
    for rule in RULES:
        assert project.threshold(rule=rule).threshold == found.decisions[rule].threshold
    assert project.check(rule="hate", using=job).verdict == "met"
    assert project.curve(rule="hate").inputs
    assert project.status(rule="hate").jobs[0].answer["goal"]["precision"] == 0.75
    assert "fraud" in project.report_html()
    with pytest.raises(cw.CrywolfError, match="no random sample"):
        project.rules(precision=0.9)
    routed = found.policy().apply(SCORES)
    assert (routed.items["route"] == "act").mean() == pytest.approx(found.share.value)
    project.add_scores({"i0001": 0.123}, rule="spam", replace=True)
    assert "for 'spam'" in project.results(job)[0].notes[0]


def test_a_skip_goes_to_another_rater_and_a_ruling_only_settles_the_rules_in_dispute(project):
    job = project.audit(precision=0.7, budget=3)
    skipped, *others = project.claim("ann", 3)
    project.answer("ann", skipped.task, skip=True)
    for card in others:
        project.answer("ann", card.task, rules=[])
    project.refill()
    assert work(project, "bob") == [item_of(skipped)]
    job = project.audit(precision=0.7, budget=1, overlap=2, adjudicator="cy", reuse=False)
    (item,) = work(project, "ann", lambda _: ["spam", "hate"])
    work(project, "bob", lambda _: ["spam"])
    assert work(project, "cy", lambda _: ["hate"]) == [item]
    with project._runner.opened(job) as opened:
        assert opened.job.labels() == {item: {"spam": True, "hate": True, "fraud": False}}


def test_an_audit_reuses_each_rules_labels_and_fills_a_batch(project, tmp_path):
    project.add_ratings(TABLE.head(150).select("item", "hate"), random_sample=True, rule="hate")
    job = project.audit(precision=0.7, budget=100)
    with project._runner.opened(job) as opened:
        assert len(opened.through("hate").job.labels()) == 150
        assert not opened.through("spam").job.labels()
    project.export_batch(tmp_path / "batch.csv", size=90)
    assert project.status().jobs[0].away == 90


def test_slices_of_all_rules_or_of_one(project):
    project.audit(precision=0.6, each="Lang", budget=60, rule="spam")
    work(project, "ann", hand=20)
    found = project.rules()
    assert [part.name for part in found.parts] == ["spam / en", "spam / fr"]
    assert found.policy().apply(SCORES).items["route"].n_unique() > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 0.9, "rate_again": 0.25}, "no use for --rate-again"),
        ({"threshold": 0.5}, "--rule"),
        ({"precision": {"scam": 0.9}}, "no rule 'scam'"),
        ({"precision": {"spam": 0.9}, "rule": "hate"}, "floor on 'spam'"),
        ({"precision": 0.9, "each": "country"}, "no field 'country'"),
        ({}, "no goal"),
    ],
)
def test_what_one_audit_of_all_rules_cannot_do_is_refused(project, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        project.audit(**options)
    assert not project.jobs()


def test_a_running_audit_takes_more_budget_and_no_panel(project):
    job = project.audit(precision=0.7, budget=10)
    with pytest.raises(cw.CrywolfError, match="panel"):
        project.resume(job, rate_again=0.25)
    project.through("hate").resume(job, add_budget=5)
    assert len(work(project, "ann", hand=5)) == 15


def test_one_study_serves_every_rule_and_nobody_rates_their_own_decision(project):
    project.add_ratings(PAST)
    assert project.next_step().endswith("crywolf study")
    assert "the rule that needs most" in project.study_size().notes[0]
    job = project.study(budget=60, tolerance=0.5)
    seen = {rater: work(project, rater, hand=20) for rater in ("ann", "bob")}
    assert sum(map(len, seen.values())) == 60
    assert not any(TABLE.filter(pl.col("item").is_in(v), rater=k).height for k, v in seen.items())
    (found,), parity = project.results(job), project.parity()
    assert [(part.rule, part.result.items) for part in found.parts] == [(r, 60) for r in RULES]
    assert [p.result.safe for p in parity.parts] == [p.result.safe for p in found.parts]
    assert project.parity(rule="hate").safe == found.parts[1].result.safe
    assert set(found.policy().apply(SCORES).items["route"]) == {"act", "review"}


def test_where_rules_had_different_raters_none_is_heard_on_their_own(project):
    project.add_ratings(PAST.select("item", "spam", rater=pl.lit("ann")))
    project.add_ratings(PAST.select("item", "hate", rater=pl.lit("bob")))
    project.study(budget=20)
    assert len(work(project, "ann", hand=20) + work(project, "bob", hand=20)) == 20
    assert sorted(part.result.items for part in project.results()[0].parts) == [0, 20]
    work(project, "cy", hand=20)
    assert [part.result.items for part in project.results()[0].parts] == [20, 20]


def test_a_policy_is_checked_on_the_projects_sample_as_on_a_file(project):
    table = SCORES.join(LABELS, "item").with_columns(week=pl.int_range(pl.len()) // 150)
    project.add_items(table.select("item", "week"))
    policy, one = (
        cw.rules(table, precision=0.7).policy(),
        cw.threshold(table["label_hate"], table["score_hate"], precision=0.7).policy(),
    )
    with pytest.raises(cw.CrywolfError, match="no random sample"):
        project.check(policy=policy)
    worse = table.with_columns(label_spam=pl.col("label_spam") & (pl.col("lang") == "en"))
    project.add_ratings(worse.select("item", "^label_.*$"), random_sample=True)
    for over in (None, "week"):
        found, expected = (
            project.check(policy=policy, over=over),
            cw.check(worse, policy=policy, over=over),
        )
        assert found.verdict == "not_met"
        assert_frame_equal(found.promises, expected.promises)
    expected = cw.check(table["label_hate"], table["score_hate"], policy=one).precision
    assert project.check(policy=one, rule="hate").precision.low == pytest.approx(expected.low)


def test_an_audit_of_each_class_gives_what_accept_does(location):
    rng, classes = np.random.default_rng(0), np.array(["cat", "dog", "eel"])
    picked, sure = rng.integers(3, size=900), rng.uniform(0.4, 1, 900)
    truth = classes[np.where(sure > 0.55, picked, rng.integers(3, size=900))]
    table = pl.DataFrame({"item": [f"i{n:04}" for n in range(900)]}).with_columns(
        **{f"prob_{c}": np.where(picked == n, sure, (1 - sure) / 2) for n, c in enumerate(classes)}
    )
    with cw.Project.create(location, classes=[*classes, "fox"]) as project:
        project.add_items(table.select("item", text="item"))
        project.add_scores(table.with_columns(prob_fox=0.0))
        project.invite("ann")
        job = project.audit(per_class=True, accuracy=0.8, budget=150)
        while cards := project.claim("ann", 20) or (project.refill() and project.claim("ann", 20)):
            for card in cards:
                project.answer("ann", card.task, label=str(truth[int(item_of(card)[1:])]))
        found = project.accept(accuracy=0.8, per_class=True)
        assert found.to_dict() == project.accept(using=job).to_dict()
        assert (found.verdict, found.labels <= 150, found.share.value > 0.5) == ("met", True, True)
        policy = found.policy()
        routed = policy.apply(table.with_columns(prob_fox=0.0))
        assert (routed.items["route"] == "act").mean() == pytest.approx(found.share.value)
        with pytest.raises(cw.CrywolfError, match="another question"):
            project.accept(accuracy=0.9, using=job)
        sample = table.select("item", label=truth)
        project.add_ratings(sample, random_sample=True, human_labels=True)
        assert project.check(policy=policy).verdict != "not_met"
        assert project.accept(accuracy=0.8).threshold is not None
