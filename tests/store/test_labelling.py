"""Leases and answers, on both databases."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import crywolf as cw
from crywolf.store import bulk
from tests.project.scenes import RATERS, item_of, queued


def rows(project):
    with project._database.reading() as connection:
        return bulk.read_ratings(connection, ["id", "outcome", "label", "supersedes", "reason"])


def at_once(*calls):
    gate = Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: (gate.wait(), call())[1], calls))


def test_two_requests_at_once_get_different_items(project, location):
    queued(project, 2)
    with cw.Project.open(location) as other:
        for _ in range(15):
            first, second = at_once(lambda: project.claim("ann"), lambda: other.claim("bob"))
            assert {item_of(first[0]), item_of(second[0])} == {"i0000", "i0001"}
            assert project.claim("cy") == []
            project.release("ann")
            project.release("bob")


def test_the_second_rater_is_blind(project):
    queued(project, 1, overlap=2)
    (first,) = project.claim("ann", 5)
    project.answer("ann", first.task, "spam", note="surely spam", flag=True)
    assert project.claim("ann") == []
    (second,) = project.claim("bob", 5)
    assert second == first
    assert project.claim("cy") == []
    sent = repr([second, project.recent("bob"), project.progress("bob")])
    assert not re.search(r"spam|'ok'|truth|score|audit|ann\b|0\.\d", sent)


def test_only_named_fields_are_shown(project):
    queued(project, 1)
    assert project.claim("ann")[0].fields == {}
    project.configure(show=["Truth", "item", "absent"])
    assert set(project.claim("ann")[0].fields) == {"Truth", "item"}


KILLED = """
import os, signal, sys, crywolf as cw
project = cw.Project.open(sys.argv[1])
for card in project.claim("ann", 3):
    project.answer("ann", card.task, "spam", key=f"k{card.task}")
print(card.task, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_answers_outlive_a_kill_and_are_not_doubled(project, location):
    queued(project, 5)
    project.close()
    run = subprocess.run([sys.executable, "-c", KILLED, location], capture_output=True, text=True)
    assert run.returncode == -9
    third = int(run.stdout)
    with cw.Project.open(location) as again:
        assert again.answer("ann", third, "spam", key=f"k{third}") is False
        assert rows(again).height == again.status().ratings == 3


def test_one_answer_sent_twice_at_once_is_stored_once(project, location):
    queued(project, 10)
    with cw.Project.open(location) as other:
        for card in project.claim("ann", 10):
            sends = [
                lambda p=p, task=card.task: p.answer("ann", task, "ok", key=f"k{task}")
                for p in (project, other)
            ]
            assert sorted(at_once(*sends)) == [False, True]
    assert rows(project).height == project.progress("ann").done == 10


def test_abandoned_work_moves_on_and_a_late_answer_is_kept(project, monkeypatch):
    queued(project, 2)
    done, left = project.claim("ann", 2)
    project.answer("ann", done.task, "spam")
    assert project.claim("bob") == []
    later = time.time() + project.settings.lease + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert project.claim("bob", 2) == [left]
    assert project.claim("ann") == []
    assert project.answer("ann", left.task, "ok")
    assert project.answer("bob", left.task, "ok")
    assert project.status().ratings == 3
    assert project.results()[0].labels == 2


def test_undo_leaves_one_live_rating_and_the_history(project):
    queued(project, 1)
    (card,) = project.claim("ann")
    project.answer("ann", card.task, "spam", key="a")
    assert project.results()[0].precision.value == 1
    project.undo("ann", card.task, key="b")
    assert (project.status().ratings, project.recent("ann")) == (0, [])
    assert project.results()[0].pending == 1
    assert (project.claim("bob"), project.claim("ann")) == ([], [card])
    project.answer("ann", card.task, " OK", key="c")
    assert project.undo("ann", card.task, key="b") is False
    assert project.answer("ann", card.task, "spam", key="a") is False
    assert [each.label for each in project.recent("ann")] == ["ok"]
    assert project.status().ratings == 1
    assert project.results()[0].precision.value == 0
    log = rows(project)
    assert log["outcome"].to_list() == ["answer", "undo", "answer"]
    assert log["supersedes"].to_list() == [None, *log["id"][:2]]


def test_skips_widen_the_answer(project):
    queued(project, 10)
    answers = ["spam"] * 6 + ["ok"] * 2 + [None] * 2
    for card, label in zip(project.claim("ann", 10), answers, strict=True):
        project.answer("ann", card.task, label, skip=label is None)
    (found,) = project.results()
    assert found.precision.value == pytest.approx(0.75)
    assert found.precision_range == pytest.approx((0.6, 0.8))
    assert project.status().ratings == 8


@pytest.mark.parametrize(("second", "met"), [("spam", True), (None, False)])
def test_a_skip_never_helps_a_verdict(project, second, met):
    queued(project, 60, precision=0.7)
    for turn in range(60):
        project.refill()
        for card in project.claim("ann"):
            label = second if turn % 2 else "spam"
            project.answer("ann", card.task, label, skip=label is None)
    assert (project.check().verdict == "met") is met


def test_a_reload_gives_the_same_cards_and_held_ones_are_passed_over(project):
    queued(project, 6)
    cards = project.claim("ann", 3)
    assert project.claim("ann", 3) == cards
    more = project.claim("ann", 2, held=[card.task for card in cards])
    assert len({card.task for card in cards + more}) == 5
    assert project.card("ann", cards[0].task) == cards[0]
    assert len(project.claim("bob", 5)) == 1


def test_recent_answers_progress_and_flags(project):
    queued(project, 4)
    first, second, third = project.claim("ann", 3)
    project.answer("ann", first.task, "spam", seconds=2)
    project.answer("ann", second.task, skip=True, flag=True, note="no\0idea ", seconds=float("nan"))
    project.answer("ann", first.task, "ok", seconds=4)
    recent = project.recent("ann")
    assert [(r.card, r.label, r.skipped) for r in recent] == [
        (first, "ok", False),
        (second, None, True),
    ]
    assert (project.progress("ann").done, project.progress("ann").waiting) == (2, 2)
    team = project.team()
    assert [(flag.item, flag.note) for flag in team.flags] == [(item_of(second), "no\ufffdidea")]
    ann = team.members[0]
    assert (ann.answers, ann.skips, ann.flags, ann.seconds) == (1, 1, 1, 4)
    assert third.task in [card.task for card in project.claim("ann")]


def test_bad_answers_store_nothing(project):
    queued(project, 3)
    mine, other = project.claim("ann", 2)
    project.answer("ann", other.task, "ok", key="used")
    for rater, task, options in [
        ("bob", mine.task, {"label": "ok"}),
        ("nobody", mine.task, {"label": "ok"}),
        ("ann", 2**70, {"label": "ok"}),
        ("ann", str(mine.task), {"label": "ok"}),
        ("ann", mine.task, {}),
        ("ann", mine.task, {"label": "eggs"}),
        ("ann", mine.task, {"label": "ok", "skip": True}),
        ("ann", mine.task, {"spans": []}),
        ("ann", mine.task, {"label": "ok", "note": "x" * 10_001}),
        ("ann", mine.task, {"label": "ok", "key": "used"}),
        ("ann", mine.task, {"label": "ok", "key": "a\0"}),
    ]:
        with pytest.raises(cw.CrywolfError):
            project.answer(rater, task, **options)
    with pytest.raises(cw.CrywolfError, match="not handed"):
        project.card("bob", mine.task)
    assert rows(project).height == 1


def test_tokens_are_secret_and_revocable(project):
    queued(project, 1)
    ann, lead = project.invite("Ann"), project.invite_lead()
    assert project.identify(ann).rater == "ann"
    assert not project.identify(ann).is_lead
    assert project.identify(lead).is_lead
    assert project.identify("") is project.identify("\ud800") is None
    with project._database.reading() as connection:
        stored = repr(connection.exec_driver_sql("SELECT * FROM links").all())
    assert ann not in stored
    assert lead not in stored
    project.claim("ann")
    assert project.revoke("ann") == 2
    assert project.identify(ann) is None
    assert project.claim("bob")
    assert project.revoke_lead() == 1
    assert project.identify(lead) is None
    assert [member.linked for member in project.team().members] == [False, True, True]


def test_many_raters_and_two_refillers_ask_for_each_item_once(project, location):
    queued(project, 90, overlap=2)

    def label(place, rater):
        for _ in range(1000):
            place.refill()
            for card in place.claim(rater, 2):
                place.answer(rater, card.task, "spam")
            if not (progress := place.progress(rater)).waiting and not progress.more:
                return

    with cw.Project.open(location) as other:
        at_once(
            *(
                lambda p=p, r=r: label(p, r)
                for p, r in zip((project, other, other), RATERS, strict=True)
            )
        )
    log = rows(project)
    assert log["item"].unique_counts().to_list() == [2] * 90
    assert log.select("item", "rater").n_unique() == 180
    assert project.status().jobs[0].state == "finished"
