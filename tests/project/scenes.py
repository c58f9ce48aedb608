"""Small simulated projects. An item's text starts with its id, so tests can tell what a card is."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw

RATERS = ("ann", "bob", "cy")


@pytest.fixture
def project(location):
    with cw.Project.create(location, classes=["spam", "ok"], positive="spam") as made:
        yield made


def population(size=600, seed=0):
    """Items with a true label, a good score and one past decision each."""
    rng = np.random.default_rng(seed)
    truth = rng.random(size) < 0.4
    ids = [f"i{number:04}" for number in range(size)]
    return pl.DataFrame(
        {
            "item": ids,
            "text": [f"{item} is a message" for item in ids],
            "truth": np.where(truth, "spam", "ok"),
            "score": (1 / (1 + np.exp(-rng.normal(np.where(truth, 2.5, -2.5), 1.2)))).round(4),
            "rater": np.array(RATERS)[rng.choice(3, size, p=[0.5, 0.3, 0.2])],
            "past": np.where(truth ^ (rng.random(size) < 0.1), "spam", "ok"),
        }
    )


def fill(project, size=600, history=False):
    """Add a population, and return each item's true label."""
    table = population(size)
    project.add_items(table.select("item", "text", "truth", "score", "rater", "past"))
    project.add_scores(table.select("item", "score"))
    if history:
        project.add_ratings(table.select("item", "rater", label="past"))
    for rater in RATERS:
        project.invite(rater)
    return dict(table.select("item", "truth").iter_rows())


def queued(project, items, **options):
    """An audit that asks for every one of so many items."""
    table = population(items)
    project.add_items(table.select("item", "text", "truth", "score"))
    project.add_scores(table.select("item", "score"))
    for rater in RATERS:
        project.invite(rater)
    return project.audit(threshold=0, only_precision=True, budget=items, **options)


def item_of(card):
    return card.text.split()[0]


def work(project, rater, label_of):
    """Answer until nothing is left, as the page and its server would. Returns the items seen."""
    seen = []
    while cards := project.claim(rater, 20) or (project.refill() and project.claim(rater, 20)):
        for card in cards:
            seen.append(item_of(card))
            label = label_of(seen[-1])
            project.answer(rater, card.task, label, skip=label is None)
    return seen
