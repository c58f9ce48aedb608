"""A simulated project that is half-way through a job of every kind, saved as a fixture.

python -m tests.project.half_way NAME
"""

import json
import lzma
import sqlite3
import sys
import tempfile
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from tests.project.scenes import RATERS, item_of, population

FIXTURES = Path(__file__).with_name("fixtures")
TABLE = population(300).with_columns(
    text=pl.col("text") + np.where(population(300)["score"] > 0.5, " win a prize", " see you soon")
)
POOL = population(400, seed=1).with_columns(("p" + pl.col("item", "text")).name.keep())
TRUTH = dict(pl.concat([TABLE, POOL]).select("item", "truth").iter_rows())


def write_pool(path):
    POOL.select("item", "text", "score").write_parquet(path)


def answer(project, rater, number):
    """One rater is always wrong on some items, which gives the adjudicator work."""
    cards = project.claim(rater, number)
    for card in cards:
        item = item_of(card)
        if card.kind == "spans":
            project.answer(rater, card.task, spans=[{"start": 0, "end": 5}])
        elif rater == "cy" and item[-1] in "123":
            project.answer(rater, card.task, "ok" if TRUTH[item] == "spam" else "spam")
        else:
            project.answer(rater, card.task, TRUTH[item])
    return len(cards)


def finish(project, name):
    project.resume(name)
    while sum(answer(project, rater, 20) for rater in (*RATERS, "dee")) + project.refill():
        pass
    project.stop(name)


def outcome(project, name):
    """What another version must also find: the first result's main figures."""
    found = project.results(name)[0].to_dict()
    kept = ("labels", "pending", "reused", "verdict", "better", "read", "queued", "checked")
    figures = {key: found[key]["value"] for key in ("precision", "recall") if _has(found, key)}
    return {key: found[key] for key in kept if isinstance(found.get(key), int | str)} | figures


def _has(found, key):
    return isinstance(found.get(key), dict) and isinstance(found[key].get("value"), float)


def build(project):
    project.add_items(TABLE.select("item", "text", high=pl.col("score") > 0.9))
    project.add_scores(TABLE.select("item", "score"), model="new")
    project.add_scores(TABLE.select("item", score=pl.col("score") ** 3), model="old")
    for model, end in (("tagger", 5), ("short", 4)):
        project.add_scores(TABLE.head(200).select("item", start=0, end=end), model=model)
    project.add_ratings(TABLE.head(240).select("item", "rater", label="past"))
    project.add_gold(TABLE.tail(10).select("item", label="truth"))
    for rater in (*RATERS, "dee"):
        project.invite(rater)
    write_pool("pool.parquet")
    fresh = {"budget": 60, "reuse": False}
    for start in (
        lambda: project.study(10, model="old", adjudicator="dee"),
        lambda: project.audit(model="old", precision=0.7, budget=100, likely={"high": "high"}),
        lambda: project.audit(model="new", threshold=0.5, overlap=3, adjudicator="dee", **fresh),
        lambda: project.audit(model="new", against="old", threshold=0.5, **fresh),
        lambda: project.audit(model="tagger", precision=0.8, **fresh),
        lambda: project.audit(model="tagger", against="short", **fresh),
        lambda: project.search(recall=0.8, keywords="prize", reuse=False),
        lambda: project.second_look(project.suspects(), 30),
        lambda: project.check_hidden(project.hidden_positives(threshold=0.5, model="old"), 40),
        lambda: project.audit("pool.parquet", threshold=0.5, **fresh),
    ):
        name = start()
        for rater in (*RATERS, "dee"):
            answer(project, rater, 1 if rater == "dee" else 4)
            project.refill()
        project.stop(name)
    project.resume("audit-2", add_budget=10)
    project.stop("audit-2")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with cw.Project.create(classes=["spam", "ok"], positive="spam") as made:
            build(made)
        with closing(sqlite3.connect("crywolf.db", isolation_level=None)) as raw:
            raw.execute("UPDATE jobs SET options = replace(options, ?, 'FOLDER')", [folder])
            raw.execute("UPDATE jobs SET state = replace(state, ?, 'FOLDER')", [folder])
            raw.execute("VACUUM INTO 'saved.db'")
            raw.execute("UPDATE jobs SET options = replace(options, 'FOLDER', ?)", [folder])
        with cw.Project.open() as made:
            names = [job.name for job in made.jobs()]
            found = {"half-way": {name: outcome(made, name) for name in names}}
            for name in names:
                finish(made, name)
            found["finished"] = {name: outcome(made, name) for name in names}
        FIXTURES.mkdir(exist_ok=True)
        with (FIXTURES / f"{sys.argv[1]}.db.xz").open("xb") as file:
            file.write(lzma.compress(Path("saved.db").read_bytes()))
        (FIXTURES / f"{sys.argv[1]}.json").write_text(json.dumps(found, indent=1) + "\n")
