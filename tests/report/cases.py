"""Every kind of result, on simulated inputs that are awkward to report.

They have rare positives, ties, weights, skips, goals that are not met or undecided, and long names
that differ only in the middle.
"""

import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.speed import reports
from benchmarks.speed.reports import worked
from crywolf.jobs.blind_study import BlindStudy, draw_study
from crywolf.learn.suspects import SecondLook
from crywolf.metrics.goal import Goal
from crywolf.metrics.rules import Unread
from crywolf.simulate.teams import Team
from tests.project.scenes import item_of, population

CASES = {}
COSTS = cw.Costs(volume=50_000, review_cost=0.5, review_minutes=1.5, false_alarm_cost=5)
_WORDS = ["people", "animals", "places", "groups", "brands", "staff"]


def alike(stem, number):
    start = f"{stem} for posts that make threats of violence against"
    return np.array([f"{start} {word} in any public channel" for word in _WORDS[:number]])


def case(make):
    CASES[make.__name__] = cache(lambda: make(np.random.default_rng(0)))
    return make


def scored(rng, rows=1500, rate=0.2, gap=3.0):
    labels = rng.random(rows) < rate
    return labels, 1 / (1 + np.exp(1.5 - rng.normal(gap * labels)))


def table(rng, rows=2400, **more):
    labels, scores = scored(rng, rows)
    part = np.arange(rows) % 4
    labels &= (part != 0) | (rng.random(rows) < 0.5)
    return pl.DataFrame({"label": labels, "score": scores, "kind": alike("rule", 4)[part], **more})


def by_rule(rng, rows=1200):
    columns = {}
    for name, gap in zip(alike("rule", 3), (4, 2.2, 0.2), strict=True):
        columns[f"label_{name}"], columns[f"score_{name}"] = scored(rng, rows, gap=gap)
    return pl.DataFrame(columns)


@case
def threshold_met(rng):
    return cw.threshold(*scored(rng), precision=0.85, recall=0.5, costs=COSTS)


@case
def threshold_for_recall_of_float32(rng):
    labels, scores = scored(rng)
    return cw.threshold(labels, scores.astype(np.float32), recall=0.9)


@case
def threshold_not_met(rng):
    return cw.threshold(*scored(rng, gap=0.7), precision=0.9)


@case
def threshold_undecided(rng):
    return cw.threshold(*scored(rng, 200), precision=0.88)


@case
def threshold_weighted_by_slice(rng):
    weights = rng.choice([1.0, 3.0], 2400)
    return cw.threshold(table(rng, sample_weight=weights), precision=0.75, by="kind")


@case
def threshold_on_a_pool(rng):
    labels, scores = scored(rng, 20_000, 0.05)
    source = np.where(scores > 0.8, "queue", np.where(rng.random(20_000) < 0.05, "random", ""))
    pool = pl.DataFrame({"score": scores, "label": labels * 1, "source": source})
    pool = pool.with_columns(label=pl.when(pl.col("source") != "").then("label"))
    return cw.threshold(pool, precision=0.8, random_rows="source=random")


@case
def curve_of_rare_tiny_scores(rng):
    labels, scores = scored(rng, 30_000, 0.001)
    return cw.curve(labels, scores * 1e-6, costs=cw.Costs(volume=50_000, review_minutes=2))


@case
def curve_at_half(rng):
    return cw.curve(*scored(rng, 300)).at(0.5)


@case
def check_barely_met(rng):
    labels, scores = [1] * 87 + [0] * 113, [0.9] * 100 + [0.1] * 100
    return cw.check(labels, scores, threshold=0.5, precision=0.795)


@case
def check_not_met(rng):
    labels, scores = scored(rng)
    return cw.check(labels, scores.round(1), threshold=0.3, precision=0.9, recall=0.5)


@case
def band(rng):
    return cw.band(*scored(rng), precision=0.9, recall=0.95)


@case
def slices(rng):
    return cw.slices(table(rng), by="kind", threshold=0.6, precision=0.8)


@case
def watch_barely_met(rng):
    alarms = {"week": [1] * 100 + [2] * 100, "label": [1] * 80 + [0] * 33 + [1] * 87}
    return cw.watch(alarms, over="week", precision=0.795)


@case
def rank(rng):
    return reports.rank(4, alike, rng)


@case
def rules(rng):
    return cw.rules(by_rule(rng), precision=0.85, costs=COSTS)


@case
def savings_of_rules(rng):
    return CASES["rules"]().savings


@case
def policy_check(rng):
    return cw.check(by_rule(rng), policy=cw.rules(by_rule(rng), recall=0.8).policy())


@case
def routed(rng):
    return CASES["band"]().policy().apply(scored(rng)[1])


@case
def accepted(rng):
    truth, names = np.arange(1500) % 3, alike("topic", 3)
    odds = np.exp(rng.normal(size=(1500, 3)) + 2.5 * np.eye(3)[truth])
    chances = pl.DataFrame(odds / odds.sum(axis=1, keepdims=True), schema=list(names))
    return cw.accept(names[truth], chances, accuracy=0.95, per_class=True)


@case
def prevalence_of_one_in_a_thousand(rng):
    said = rng.random(20_000) < 0.001
    labels = [int(yes) if n < 2000 else None for n, yes in enumerate(said)]
    return cw.prevalence({"judge": said, "label": labels}, random_sample=True, at_most=0.002)


@case
def prevalence_of_systems(rng):
    truth = rng.random(3000) < 0.6 + 0.1 * (np.arange(3000) % 3)
    labels = [int(yes) if n < 450 else None for n, yes in enumerate(truth)]
    judged = {"judge": truth ^ (rng.random(3000) < 0.1), "label": labels}
    systems = alike("system", 3)[np.arange(3000) % 3]
    return cw.prevalence({**judged, "system": systems}, by="system", random_sample=True)


@case
def parity(rng):
    return reports.parity(4, alike, rng)


@case
def parity_of_too_few(rng):
    rated = Team().overlap(120, rng)
    return cw.parity(rated.scores, rated.ratings())


@case
def breakdown(rng):
    rated = Team().overlap(1200, rng)
    items = {"item": range(1200), "kind": alike("kind", 2)[np.arange(1200) % 2]}
    return cw.parity({**items, "score": rated.scores}, rated.ratings(), by="kind")


@case
def study_of_both_ends(rng):
    team = Team().overlap(4000, rng, per_item=2)
    past, fresh = team.label.reshape(-1, 2).T
    study = cw.Study({"score": team.scores, "label": past}, budget=400, dismiss=True)
    return worked(study, fresh).decision()


@case
def raters(rng):
    return reports.raters(4, alike, rng)


@case
def agreement(rng):
    return CASES["raters"]().agreement


@case
def consensus(rng):
    return CASES["raters"]().consensus


@case
def judges(rng):
    rated, names = Team(model_noise=0.3).overlap(400, rng), alike("judge", 2)
    answers = {"item": range(400), names[0]: rated.scores, names[1]: rng.normal(rated.scores)}
    return cw.assess_judges(answers, rated.ratings(), models=list(names))


@case
def study_size(rng):
    return cw.study_size(4, prevalence=0.3)


@case
def audit_met(rng):
    labels, scores = scored(rng, 5000)
    return worked(cw.Audit(scores, precision=0.8, budget=300), labels).decision(costs=COSTS)


@cache
def _audit_with_a_skip():
    labels, scores = scored(np.random.default_rng(0), 5000)
    audit = cw.Audit(scores, threshold=0.7, budget=300)
    audit.rate_again(0.5)
    ids = audit.ask(200)
    audit.tell(ids, labels[ids], rater="a")
    audit.tell([skipped := ids[scores[ids].argmax()]], [None], rater="a")
    for rater in "bc":
        again = audit.to_ask_again[audit.to_ask_again != skipped]
        audit.tell(again, labels[again] ^ (again % (11 + 2 * (rater == "c")) == 0), rater=rater)
    return audit


@case
def audit_running_with_a_skip(rng):
    return _audit_with_a_skip().estimate()


@case
def panel(rng):
    return _audit_with_a_skip().panel()


@case
def advice(rng):
    return _audit_with_a_skip().advice(price=0.5)


@case
def savings(rng):
    return CASES["threshold_met"]().savings


@case
def comparison(rng):
    return reports.comparison(2000, alike, rng)


@case
def extraction(rng):
    return reports.extraction(200, alike, rng)


@case
def span_comparison(rng):
    texts = dict.fromkeys(range(200), "a wolf")
    old, new = ([{"item": n, "start": at, "end": 6} for n in texts] for at in (0, 2))
    return worked(cw.SpanComparison(old, new, texts), {str(n): [(2, 6)] for n in texts}).decision()


@case
def search(rng):
    return reports.search(200, alike, rng)


@case
def replay(rng):
    return reports.replay(200, alike, rng)


@case
def hidden_with_poor_features(rng):
    labels = rng.random(1000) < 0.2
    return cw.hidden_positives(rng.normal(1.2 * labels), labels & (rng.random(1000) < 0.4))


@case
def suspects(rng):
    return reports.suspects(4, alike, rng)


@case
def new_classes(rng):
    return reports.new_classes(4, alike, rng)


@case
def description(rng):
    return cw.describe(by_rule(rng, 300).with_columns(pl.col(pl.Float64).round(3)))


@case
def split(rng):
    return cw.split({"item": list("abcd"), "parent": [None, "a", None, "c"]})


@case
def masked(rng):
    return cw.mask({"a": "see a shop for more"}, {"shop": re.compile("shop")})


@case
def audit_of_rules(rng):
    whole, names = by_rule(rng, 2000), alike("rule", 3)
    truth = [dict(zip(names, row, strict=True)) for row in whole.select("^label_.*$").rows()]
    return worked(
        cw.RulesAudit(whole.select("^score_.*$"), precision=0.8, budget=300), truth
    ).decision()


@case
def history_size(rng):
    team = Team().overlap(1500, rng, per_item=2)
    return cw.Study({"score": team.scores, "label": team.label[::2]}).size()


@case
def unread(rng):
    return Unread(goal=Goal(0.9), notes=("There are no labelled items for it.",))


@case
def audit_savings(rng):
    return CASES["audit_met"]().savings


@case
def second_look(rng):
    label, other = alike("class", 2)
    items = pl.DataFrame({"item": ["a"], "label": [label], "suggested": [other], "answer": [other]})
    return SecondLook(items=items, queued=3, own=0)


@case
def blind_study(rng):
    history = pl.DataFrame({"item": list("abcd"), "rater": ["ann", "bob"] * 2, "label": "ok"})
    none = history.select("item", "label").clear()
    job = BlindStudy(*draw_study(history, ["ann", "bob"], 2, gold=none, questions=0, seed=0))
    ids = job.ask()
    job.tell(ids, ["ok"] * 4, rater="ann")
    job.tell(ids, ["ok", "ok", "ok", "spam"], rater="bob")
    return job.decision()


@cache
def _of_a_project():
    table = population()
    truth = dict(table.select("item", "truth").rows())
    with (
        tempfile.TemporaryDirectory() as folder,
        cw.Project.create(Path(folder, "a.db"), classes=["spam", "ok"], positive="spam") as project,
    ):
        imported = project.add_items(table.select("item", "text"))
        project.add_scores(table.select("item", "score"))
        project.audit(precision=0.8, budget=120, name="Weekly")
        project.invite("ann")
        for card in project.claim("ann", 8):
            project.answer("ann", card.task, truth[item_of(card)])
        return imported, project.status(), project.team(), project.report_results()[0]


for place, name in enumerate(("imported", "status", "team", "audit_in_a_project")):
    CASES[name] = lambda place=place: _of_a_project()[place]
