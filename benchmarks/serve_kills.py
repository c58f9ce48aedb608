"""Kills the server at random while raters answer, then checks every acknowledged answer.

python -m benchmarks.serve_kills [KILLS]

The kills are shared between SQLite and, if CRYWOLF_TEST_POSTGRES has its URL, PostgreSQL.
"""

import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import polars as pl
from sqlalchemy import select

import crywolf as cw
from benchmarks.measure import show
from benchmarks.serve_team import LOST, Rater, Visitor, places, running, scored_project
from crywolf.store.database import Database
from crywolf.store.schema import ratings, tasks
from crywolf.web.visitors import Handles
from tests.store.databases import VARIABLE

STUDY, AUDIT = [f"study {n}" for n in range(6)], [f"audit {n}" for n in range(4)]


def prepare(location, size):
    """A study with tasks for each rater, and an audit whose tasks the others share."""
    with scored_project(location, size, np.random.default_rng(0)) as project:
        ids = range(size)
        history = {"item": list(map(str, ids)), "rater": [STUDY[n % len(STUDY)] for n in ids]}
        project.add_ratings(pl.DataFrame(history).with_columns(label=pl.lit("ok")))
        project.study(size // 10)
        project.audit(threshold=0.5, budget=size // 2, overlap=2)
        return {name: Rater(project.invite(name)) for name in STUDY + AUDIT}, project.secret()


def work(rater, url, rng):
    """Answer as fast as the server allows, with some edits and undos, until it dies."""
    with rater.connected(url), suppress(*LOST):
        while True:
            rater.sync()
            if not rater.hand:
                time.sleep(0.05)
                continue
            card, luck = rater.hand[0]["id"], rng.random()
            rater.answer()
            if luck < 0.1:
                rater.say(card, skip=True)
            elif luck < 0.2:
                rater.say(card, undo=True)


def survive(location, kills, *, size=20_000, longest=3.0):
    """Counts what was acknowledged, resent, lost, doubled, out of order and over-answered."""
    (raters, secret), rng, resent = prepare(location, size), random.Random(0), 0
    for life in range(1, kills + 1):
        with cw.Project.open(location) as project:
            project.refill()  # A short life ends before the server's own refills begin.
            lead = Visitor(project.invite_lead())
        with ThreadPoolExecutor(len(raters)) as pool:
            with running("serve", "--project", location) as (process, said):
                if life % 10 == 0:  # Wait for them, so that these kills fall among refills too.
                    with lead.connected(said["url"]):
                        lead.call("lead/status")
                shifts = [pool.submit(work, each, said["url"], rng) for each in raters.values()]
                time.sleep(rng.uniform(0.2, longest))
                process.kill()
            for shift in shifts:
                shift.result()
        resent += sum(len(rater.outbox) for rater in raters.values())
    with running("serve", "--project", location) as (_, said):
        for rater in raters.values():
            with rater.connected(said["url"]):
                rater.sync()
    return {"resent": resent, **compare(location, raters, secret)}


def compare(location, raters, secret):
    database = Database.open(location)
    with database.reading() as connection:
        given = select(*ratings.c["key", "task", "label"]).where(ratings.c.task.is_not(None))
        rows = [tuple(row) for row in connection.execute(given.order_by(ratings.c.id))]
        surplus = connection.execute(select(tasks).where(tasks.c.answers > tasks.c.wanted)).all()
    database.close()
    sent = [
        [(a["key"], Handles(secret, name).task(a["card"]), a.get("label")) for a in rater.saved]
        for name, rater in raters.items()
    ]
    acknowledged, stored = Counter(row for own in sent for row in own), Counter(rows)
    place = {row: number for number, row in enumerate(rows)}
    orders = [[place[row] for row in own if row in place] for own in sent]
    return {
        "acknowledged": acknowledged.total(),
        "lost": (acknowledged - stored).total(),
        "doubled": (stored - acknowledged).total(),
        "raters out of order": sum(order != sorted(order) for order in orders),
        "tasks answered too often": len(surplus),
    }


if __name__ == "__main__":
    each = int(sys.argv[1] if sys.argv[1:] else 100) // (2 if os.environ.get(VARIABLE) else 1)
    found = {name: survive(location, each) for name, location in places()}
    show(
        f"{len(STUDY + AUDIT)} raters flat out; SIGKILL after 0.2 to 3 s",
        ["Database", "Kills", *(name.capitalize() for name in found["SQLite"])],
        [[name, each, *(f"{n:,}" for n in counts.values())] for name, counts in found.items()],
    )
