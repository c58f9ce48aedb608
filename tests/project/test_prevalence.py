import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.prevalence_designs import two_systems
from tests.project import test_rules
from tests.project.scenes import fill, population, work

EVALUATED = two_systems(np.random.default_rng(0), gap=0.3, labels=400, questions=400).select(
    "label",
    id="question",
    prompt="system",
    input=pl.format("Question {}", "question"),
    output=pl.format("Answer {}", pl.int_range(pl.len())),
    judge=pl.col("judge").replace_strict({1: "SPAM", 0: "ok"}),
    judge_reason=pl.lit("It seems so"),
)


def test_a_judged_table_is_labelled_blind_until_the_systems_differ(project, location):
    table, options = EVALUATED.drop("label"), {"by": "prompt", "baseline": "A", "most_drop": 0}
    name = project.prevalence_audit(table, **options)
    assert project.prevalence_audit(table, **options) == name == "prevalence-audit-1"
    project.invite("ann")
    while cards := project.claim("ann", 20) or (project.refill() and project.claim("ann", 20)):
        for card in cards:
            assert list(card.fields) == ["input", "output"]
            label = EVALUATED["label"][int(card.fields["output"].split()[1])]
            project.answer("ann", card.task, "spam" if label else "ok")
    with cw.Project.open(location) as again:
        found = again.prevalence()
        assert (found.verdict, again.status().jobs[0].state) == ("met", "finished")
        assert "B minus A" in again.report_html()
    assert found.labels < 200
    assert found.slices["labels"].n_unique() == 1
    assert found.raw.value == pytest.approx((EVALUATED["judge"] == "SPAM").mean())
    assert project.prevalence(by="prompt") == found
    assert project.prevalence(at_least=0.1).verdict == "undecided"


@pytest.mark.parametrize("field", ["prompt", "judge_reason"])
def test_cards_that_give_the_game_away_are_refused(project, field):
    project.configure(show=["output", field])
    with pytest.raises(cw.CrywolfError, match="would tell raters"):
        project.prevalence_audit(EVALUATED.drop("label"), by="prompt")
    assert not project.jobs()


@pytest.mark.parametrize("scored", [True, False])
def test_a_share_of_the_content_with_or_without_a_model(project, scored):
    table = population()
    project.add_items(table.select("item", "text"))
    if scored:
        project.add_scores(table.select("item", "score"))
    project.invite("ann")
    project.prevalence_audit(at_most=0.55)
    seen = work(project, "ann", dict(table.select("item", "truth").rows()).get)
    found = project.prevalence()
    assert (found.verdict, found.labels, len(found.judges)) == ("met", len(seen), scored)
    assert len(seen) < (120 if scored else 260)
    if scored:
        assert project.assess_judges().items == len(seen)
    project.prevalence_audit(at_most=0.6)
    assert project.prevalence().verdict == "met"


def test_an_imported_sample_gives_what_its_file_does(project):
    truth = fill(project)
    labels = pl.DataFrame(list(truth.items())[:100], ["item", "label"], orient="row")
    assert project.prevalence().prevalence.value is None
    project.add_ratings(labels.with_columns(rater=pl.lit("ann")), random_sample=True)
    scores = population().select("item", "score")
    direct = cw.prevalence(scores, labels=labels, positive="spam", random_sample=True)
    found = project.prevalence()
    assert (found.prevalence, found.raw, found.names.positive) == (
        direct.prevalence,
        direct.raw,
        "spam",
    )
    with pytest.raises(cw.CrywolfError, match="no audit"):
        project.prevalence(using="audit-1")


def test_in_a_project_of_rules_any_rule_counts_unless_one_is_named(location):
    table, rules = test_rules.TABLE, test_rules.RULES
    with cw.Project.create(location, rules=rules) as project:
        project.add_items(table.select("item", "text"))
        project.add_scores(table.select("item", score="score_spam"), rule="spam")
        project.invite("ann")
        project.prevalence_audit(budget=150)
        project.prevalence_audit(budget=150, rule="hate")
        test_rules.work(project, "ann", hand=20)
        every, hate = project.prevalence(), project.prevalence(rule="hate")
    broken = table.select(pl.any_horizontal(rules).mean()).item()
    assert hate.prevalence.low < table["hate"].mean() < hate.prevalence.high
    assert hate.prevalence.high < every.prevalence.low < broken < every.prevalence.high
    assert (every.labels, len(every.judges), len(hate.judges)) == (150, 1, 0)
    assert "Out of date" not in str(every)


def test_a_sample_that_repeats_the_judge_is_doubted_as_its_file_is(project):
    table = population().select("item", label="past", score=(pl.col("past") == "spam") * 1)
    project.add_scores(table.drop("label"))
    project.add_ratings(table.head(300).drop("score"), random_sample=True)
    with pytest.raises(cw.CrywolfError, match="could be the judge's own"):
        project.prevalence()
    project.add_ratings(table.head(300).drop("score"), random_sample=True, human_labels=True)
    assert project.prevalence().labels == 300


def test_a_samples_skips_count_either_way_as_in_its_file(project):
    fill(project)
    is_hard = (pl.col("truth") == "spam") & (pl.col("rater") == "ann")
    labels = (
        population()
        .head(200)
        .select("item", label=pl.when(is_hard).then(pl.lit("skip")).otherwise("truth"))
    )
    project.add_ratings(labels, random_sample=True)
    table = population().select("item", "score").join(labels, "item", "left")
    direct = cw.prevalence(table, positive="spam", random_sample=True)
    assert project.prevalence().prevalence == direct.prevalence
    assert direct.prevalence.high > 0.4
