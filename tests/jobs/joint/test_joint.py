"""What is particular to a job of several parts. `test_job.py` has the rest."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.jobs.cases import CASES, IDS, PAST_RULES, PICKS, RULES, class_of, rules_of

TRUTH = pl.DataFrame([{"item": item, **rules_of(item)} for item in IDS])


def finished(job, answer=rules_of):
    while len(ids := job.ask(50)):
        job.tell(ids, [answer(item) for item in ids])
    return job


def test_an_item_is_read_once_and_counts_for_every_rule_that_draws_it():
    table = RULES.with_columns(score_junk="score_spam")
    audit = cw.RulesAudit(table, precision=0.7, budget=150)
    finished(audit, lambda item: {**rules_of(item), "junk": rules_of(item)["spam"]})
    read = [draw.item for draw in audit.draws]
    assert len(read) == len(set(read)) <= 150
    assert not len(audit.part("junk").pending)
    assert sum(len(audit.part(rule).draws) for rule in ("spam", "junk", "hate")) > 1.3 * len(read)
    for rule in ("spam", "hate"):
        assert all((v == rule) == rules_of(i)[rule] for i, v in audit.part(rule).labels().items())


def test_a_hopeless_rule_gets_few_of_the_labels():
    table = RULES.with_columns(score_fraud=np.random.default_rng(0).random(len(RULES)))
    audit = cw.RulesAudit(table, precision=0.8, budget=450)
    found = finished(
        audit, lambda item: {**rules_of(item), "fraud": item.endswith("77")}
    ).decision()
    labels = dict(found.rules.select("rule", "labels").rows())
    assert found.named("met") == ["spam", "hate"]
    assert labels["fraud"] < min(labels["spam"], labels["hate"]) / 2


def test_once_funded_other_rules_answers_decide_only_how_far_a_rule_goes():
    """The argument for the promise: a rule's legs and draws are the beginning of one fixed path."""

    def path(flipped):
        audit = cw.RulesAudit(RULES, precision=0.7, budget=300)
        while len(ids := audit.ask(17)):
            lying = flipped and audit._run.runs[0].due is not None
            said = [rules_of(item) for item in ids]
            audit.tell(ids, [{**own, "hate": own["hate"] and not lying} for own in said])
        spam = audit.part("spam")
        return [band for band, _ in spam._run._plan.legs], len(audit.part("hate").draws), spam

    (legs, hate, _), (others, less, _) = path(flipped=False), path(flipped=True)
    shared = min(len(legs), len(others))
    assert hate != less
    assert shared > 2
    assert legs[:shared] == others[:shared]


def test_what_the_rules_do_together_is_near_the_truth_and_in_the_policy():
    found = finished(CASES["rules audit"].start(known=None)).decision()
    acts = (found.policy().apply(RULES).items["route"] == "act").to_numpy()
    assert found.share.value == pytest.approx(acts.mean())
    truth = (TRUTH["spam"] | TRUTH["hate"]).to_numpy()[acts].mean()
    assert found.precision.low < truth < found.precision.high < found.precision.low + 0.25
    assert (
        cw.check(
            RULES.join(TRUTH, "item").rename({"spam": "label_spam", "hate": "label_hate"}),
            policy=found.policy(),
        ).verdict
        == "met"
    )
    assert "hate" in cw.report_html(found)


def test_every_form_of_answer_means_the_same():
    def told(*answers):
        audit = cw.RulesAudit(RULES, precision=0.7)
        ids = audit.ask(3).tolist()
        audit.tell(*(each(ids) for each in answers))
        return [audit.labels()[item] for item in ids]

    columns = {"spam": [1, 0, 1], "hate": ["yes", "no", "no"]}
    expected = told(list, lambda _: [["spam", "Hate"], [], ("spam",)])
    assert expected[2] == {"hate": False, "spam": True}
    assert told(list, lambda _: ["hate, spam", "none", "spam"]) == expected
    assert told(list, lambda _: columns) == expected
    assert told(lambda ids: {"item": ids, **columns}) == expected
    assert told(lambda ids: dict(zip(ids, expected, strict=True))) == expected


def test_raters_are_settled_rule_by_rule_and_a_rule_left_unknown_is_asked_again():
    audit = cw.RulesAudit(RULES.with_columns(score_hate="score_spam"), precision=0.7)
    tied, partly = audit.ask(40)[:2].tolist()
    audit.tell([tied, partly], [["spam", "hate"], {"spam": True}], rater="a")
    audit.tell([tied], [["spam"]], rater="b")
    assert audit.labels()[tied] == audit.labels()[partly] == {"spam": True, "hate": None}
    assert sorted(audit.skipped) == sorted([tied, partly])
    assert audit.to_ask_again.tolist() == [partly]


def test_an_item_known_for_one_rule_is_still_read_for_the_other():
    audit = cw.RulesAudit(RULES, precision=0.7, budget=60, known=TRUTH.select("item", "spam"))
    finished(audit)
    assert all(draw.reused for draw in audit.part("spam").draws)
    assert {draw.item for draw in audit.draws} == {draw.item for draw in audit.part("hate").draws}
    assert audit.decision().decisions["spam"].verdict == "met"
    assert cw.RulesAudit.load(audit.to_dict(), RULES).decision() == audit.decision()


def test_slices_keep_the_positions_of_a_table_without_ids():
    table = RULES.drop("item")
    audit = cw.RulesAudit(table, precision={"spam": 0.6}, each="language", budget=100)
    finished(audit, lambda at: rules_of(IDS[at]))
    assert {int(draw.item) % 2 for draw in audit.part("spam / 1").draws} == {1}
    assert "Left out, since they have no floor: 'hate'." in audit.decision().notes


def test_a_long_table_is_the_same_audit():
    long = RULES.unpivot("^score_.*$", index="item", variable_name="rule", value_name="score")
    long = long.with_columns(pl.col("rule").str.strip_prefix("score_"))
    wide = RULES.select("item", "score_hate", "score_spam")
    first, second = (
        finished(cw.RulesAudit(each, precision=0.7, budget=90)) for each in (long, wide)
    )
    assert first.draws == second.draws


def test_the_whole_budget_may_be_asked_for_at_once():
    audit = cw.RulesAudit(RULES, precision=0.6, budget=300)
    ids = audit.ask(300)
    audit.tell(TRUTH.filter(pl.col("item").is_in(ids.tolist())))
    assert (len(ids), audit.decision().verdict) == (300, "met")


def test_an_audit_of_classes_takes_probabilities_and_classes_that_are_never_picked():
    sure, picked = pl.col("confidence"), pl.col("prediction")
    columns = {
        f"prob_{c}": pl.when(picked == c).then(sure).otherwise((1 - sure) / 2)
        for c in ("cat", "dog", "eel")
    }
    table = PICKS.select("item", **columns)
    audit = cw.ClassAudit(table, accuracy=0.8, budget=200, others="fox", together=True)
    (item,) = audit.ask(1)
    with pytest.raises(cw.CrywolfError, match="'owl'"):
        audit.tell([item], ["owl"])
    audit.tell([item], ["Fox"])
    found = finished(audit, class_of).decision()
    assert (found.verdict, found.found.confidence_together) == ("met", 0.95)
    assert "fox" in found.confusions["label"]
    assert found.classes["labels"].sum() == found.labels == len(audit.draws)
    acts = found.policy().apply(table).items["route"] == "act"
    assert found.share.value == pytest.approx(acts.mean())
    assert "accuracy" in cw.report_html(found)


def test_a_study_of_one_rule_is_that_rules_own_study():
    table = PAST_RULES.select("item", "score_spam", "label_spam")
    joint = finished(cw.RulesStudy(table), lambda item: {"spam": rules_of(item)["spam"]})
    alone = cw.Study(table.rename({"score_spam": "score", "label_spam": "label"}))
    finished(alone, lambda item: rules_of(item)["spam"])
    assert joint.decision().parts[0].result.safe == alone.decision().safe


def test_a_study_gives_each_rule_its_own_decided_items_and_hears_nobody_on_their_own():
    some = pl.when(pl.int_range(pl.len()) % 2 == 0).then("label_hate")
    study = cw.RulesStudy(PAST_RULES.with_columns(label_hate=some), together=True)
    ids = study.ask(100).tolist()
    study.tell(ids, [rules_of(item) for item in ids], rater="ann")
    assert sorted(study.pending) == sorted({*ids} - {*study.for_rater(ids, "ann")}) != []
    assert {draw.item for draw in study.part("hate").draws} == {
        i for i in ids if int(i[1:]) % 2 == 0
    }
    assert study.decision().parts[0].result.confidence == 0.975


@pytest.mark.parametrize("name", ["rules audit", "class audit", "rules study"])
def test_a_panel_is_refused(name):
    with pytest.raises(cw.CrywolfError, match="one question"):
        CASES[name].start().rate_again(0.25)
