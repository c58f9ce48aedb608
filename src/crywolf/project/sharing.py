"""In a project of rules, one answer serves every job that draws its item.

The other job's task gets a lease that points to the same rating. So nothing is copied, and an edit
or an undo reaches both.
"""

import json
import time
from collections import Counter
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, exists, func, select

from crywolf.project.settings import Settings
from crywolf.store import jobs, queue, rules
from crywolf.store.schema import SETTLING, Outcome, Reason, leases, ratings, tasks

_BLIND = [each.value for each in (Reason.AUDIT, Reason.STUDY, Reason.GOLD, Reason.SEARCH)]
"""Tasks that any rater's blind answer settles. A ruling stands only for another ruling."""


def share(connection: Connection, *which: ColumnElement[bool]) -> None:
    """Answer the open tasks `which` are named, wherever another job has a fit answer.

    It is fit if it says yes or no to every rule that the task's job is about, and its rater is
    not barred from the task. An expert's study takes nobody else's word.
    """
    if not (asked := Settings.whole(connection).rules):
        return
    plans = {job.id: json.loads(job.options) for job in jobs.every_job(connection)}
    needs = {
        job: {plan["rule"]} if plan.get("rule") else {*asked}
        for job, plan in plans.items()
        if plan.get("reuse", True) and not plan["design"].get("expert")
    }
    if len(plans) < 2:
        return
    given, served = Counter[int](), set[tuple[int, str, int]]()
    for offer in connection.execute(_offers(list(plans), list(needs)).where(*which)).all():
        turn = offer.job, offer.item, offer.rater
        is_fit = needs[offer.job] <= rules.verdicts_in(offer.label).keys()
        if is_fit and given[offer.task] < offer.room and turn not in served:
            given[offer.task] += queue.lend(connection, offer.rater, offer.task, offer.rating)
            served.add(turn)


def _offers(givers: list[int], takers: list[int]) -> Select[*tuple[Any, ...]]:
    """Each open task beside each answer that another job has on its item, the earliest first."""
    now, twin, done = time.time(), tasks.alias("twin"), leases.alias("done")
    sibling, own = tasks.alias("sibling"), leases.alias("own")
    in_hand = select(func.count()).where(
        own.c.task == tasks.c.id, own.c.rater != done.c.rater, ~own.c.answered, own.c.until > now
    )
    has_had_turn = exists().where(
        sibling.c.job == tasks.c.job,
        sibling.c.item == tasks.c.item,
        sibling.c.reason == tasks.c.reason,
        own.c.task == sibling.c.id,
        own.c.rater == done.c.rater,
        own.c.rating.is_not(None) | (own.c.until < 0),
    )
    both_blind = tasks.c.reason.in_(_BLIND) & twin.c.reason.in_(_BLIND)
    both_rulings = tasks.c.reason.in_(SETTLING) & (twin.c.reason == tasks.c.reason)
    room = tasks.c.wanted - tasks.c.answers - in_hand.correlate(tasks, done).scalar_subquery()
    return (
        select(tasks.c.id.label("task"), *tasks.c["job", "item"], room.label("room"))
        .add_columns(*done.c["rater", "rating"], ratings.c.label)
        .join_from(tasks, twin, twin.c.job.in_(givers) & (twin.c.item == tasks.c.item))
        .join(done, (done.c.task == twin.c.id) & done.c.answered)
        .join(ratings, (ratings.c.id == done.c.rating) & (ratings.c.task == twin.c.id))
        .where(queue.OPEN, tasks.c.job.in_(takers), tasks.c.job != twin.c.job)
        .where(tasks.c.away_until <= now, tasks.c.spans.is_(None), both_blind | both_rulings)
        .where(ratings.c.outcome == Outcome.ANSWER.value, ratings.c.label.is_not(None))
        .where(tasks.c.rater.is_(None) | (tasks.c.rater == done.c.rater))
        .where(~has_had_turn.correlate(tasks, done))
        .order_by(tasks.c.id, done.c.rating)
    )
