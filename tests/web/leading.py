"""Simulated projects for every kind of job that the lead's page starts."""

import re

import numpy as np
import polars as pl

import crywolf as cw
from tests.project.scenes import RATERS, item_of, population

SHELL = re.compile(r"crywolf [a-z]|--[a-z]|in Python|\w+=\W")
TRUTH = dict(population(4000).select("item", "truth").iter_rows())
"""A smaller population is the start of this one."""
STARTS = {
    "rules audit": ("rules", "Audit all rules", {"precision": "99%\nhate=98%", "budget": "40"}),
    "rules study": ("rules", "Study all rules", {"budget": "20"}),
    "class audit": ("picks", "Audit each class", {"budget": "40"}),
    "audit": ("scores", "Audit a model", {"model": "old", "precision": "99%", "budget": "40"}),
    "comparison": ("scores", "Compare two models", {"threshold": "0.5", "budget": "20"}),
    "span audit": ("spans", "Audit a model's spans", {"budget": "20"}),
    "span comparison": ("spans", "Compare two models' spans", {"budget": "20"}),
    "study": ("history", "Study what the model can take over", {"budget": "20"}),
    "classic study": ("history", "Study each rater", {"per_rater": "3"}),
    "search": ("scores", "Search for a rare class", {"keywords": "message\ni0001", "budget": "30"}),
    "prevalence": ("scores", "Measure a rate", {"at_most": "40%", "budget": "30"}),
}
"""What the project holds, the form's title, and what is typed in it."""


def stocked(holds, folder, size=300):
    """A project with the "scores" or "spans" of two models, a "history", "picks" or "rules"."""
    asks = (
        {"rules": ["spam", "hate"]}
        if holds == "rules"
        else {"classes": ["spam", "ok"], "positive": "spam"}
    )
    asks = {"classes": ["spam", "ok", "other"]} if holds == "picks" else asks
    table = population(size)
    project = cw.Project.create(folder / "crywolf.db", **asks)
    project.add_items(table.select("item", "text"))
    noisy = pl.col("score") + np.random.default_rng(1).normal(0, 0.25, table.height)
    scores = table.select("item", "score"), table.select("item", score=noisy)
    if holds == "rules":
        for rule, own in zip(asks["rules"], scores, strict=True):
            project.add_scores(own, rule=rule)
            past = table.select("item", "rater", label=pl.col("past") == "spam")
            project.add_ratings(past, rule=rule)
    elif holds == "picks":
        spam = pl.col("score") > 0.5
        pick = pl.when(spam).then(pl.lit("spam")).otherwise(pl.lit("ok"))
        sure = pl.when(spam).then("score").otherwise(1 - pl.col("score"))
        project.add_scores(table.select("item", prediction=pick, confidence=sure))
    elif holds == "spans":
        for model, end in {"old": 5, "new": 8}.items():
            project.add_scores(table.select("item", start=0, end=end), model=model)
    else:
        for model, own in zip(("old", "new"), scores, strict=True):
            project.add_scores(own, model=model)
    if holds == "history":
        project.add_ratings(table.select("item", "rater", label="past"))
    for rater in RATERS:
        project.invite(rater)
    return project


def label_all(project, most=10_000):
    """Have ann give true answers until nothing is left, or `most` are given."""
    for _ in range(most):
        if not (cards := project.claim("ann") or (project.refill(), project.claim("ann"))[1]):
            return
        label, rules = TRUTH.get(item_of(cards[0]), "ok"), project.settings.rules
        said = {"rules": rules * (label == "spam")} if rules else {"label": label}
        said = {"spans": [{"start": 0, "end": 5}]} if cards[0].kind == "spans" else said
        project.answer("ann", cards[0].task, **said)
