# ruff: noqa: F401, F811 (fixtures are imported)
import pytest

import crywolf as cw
from tests.project.scenes import fill, item_of, project, queued, work


def flag_first(project, rater="ann", **said):
    """Flag the rater's next card, and give its item and the flag."""
    (card,) = project.claim(rater)
    project.answer(rater, card.task, **said, flag=True, note="Not sure.")
    return item_of(card), project.flagged(project.team().flags[0].id)


def precision(project, job=None):
    return project.results(job)[0].precision.value


@pytest.mark.parametrize("said", [{"label": "ok"}, {"skip": True}])
@pytest.mark.parametrize("options", [{}, {"rate_again": 1}, {"adjudicator": "cy"}])
def test_the_leads_ruling_is_the_label_now_and_in_later_jobs(project, said, options):
    queued(project, 4, **options)
    _, flagged = flag_first(project, **said)
    work(project, "ann", lambda item: "spam")
    flagged.rule("spam")
    assert (precision(project), project.results()[0].labels) == (1, 4)
    assert (project.status().flags, project.team().flags[0].handled) == (0, "Ruled: spam")
    flagged.rule("ok")
    later = project.audit(threshold=0, only_precision=True, budget=4, name="later")
    assert precision(project, "audit-1") == precision(project, later) == 0.75


def test_an_item_that_is_sent_on_is_settled_by_that_rater(project):
    queued(project, 4)
    item, flagged = flag_first(project, label="ok")
    work(project, "ann", lambda item: "spam")
    assert flagged.others == ("bob", "cy")
    with pytest.raises(cw.CrywolfError, match="has had their say"):
        flagged.send_to("ann")
    flagged.send_to("cy")
    flagged.send_to("bob")
    assert (precision(project), project.status().jobs[0].awaited) == (0.75, {"bob": 1})
    assert [work(project, name, lambda item: "spam") for name in ("cy", "bob")] == [[], [item]]
    assert (precision(project), project.status().jobs[0].state) == (1, "finished")


def test_a_dismissed_flag_changes_nothing_and_a_withdrawn_one_cannot_be_ruled_on(project):
    queued(project, 2)
    _, flagged = flag_first(project, label="ok")
    work(project, "ann", lambda item: "spam")
    flagged.dismiss()
    assert (precision(project), project.status().flags) == (0.5, 0)
    project.stop()
    with pytest.raises(cw.CrywolfError, match="audit-1 is stopped"):
        flagged.send_to("bob")
    project.undo("ann", flagged.said.card.task)
    with pytest.raises(cw.CrywolfError, match="may have changed the answer"):
        flagged.rule("spam")


def test_a_study_never_sends_an_item_to_the_one_who_decided_it(project):
    fill(project, 300, history=True)
    project.study(budget=20)
    _, flagged = flag_first(project, skip=True)
    (other,) = flagged.others
    with pytest.raises(cw.CrywolfError, match="has had their say"):
        flagged.send_to(({"bob", "cy"} - {other}).pop())


def test_a_ruling_on_rules_reaches_every_job_that_counted_the_answer(location):
    with cw.Project.create(location, rules=["spam", "hate"]) as project:
        project.add_items({"item": ["a"], "text": ["a text"]})
        project.invite("ann")
        asked = {"threshold": 0, "only_precision": True, "budget": 1}
        for rule in ("spam", "hate"):
            project.add_scores({"a": 0.9}, rule=rule)
            project.audit(rule=rule, name=rule, **asked)
        _, flagged = flag_first(project, rules=["spam"])
        assert [precision(project, job) for job in ("spam", "hate")] == [1, 0]
        flagged.rule(rules=["hate"])
        project.audit(rule="hate", name="later", **asked)
        assert [precision(project, job) for job in ("spam", "hate", "later")] == [0, 1, 1]
