"""`cw.prevalence` on simulated systems, groups, weights and grades: how often it is wrong.

python -m benchmarks.prevalence_designs [--runs 500]

The table on one rate has half as many runs.
"""

import argparse
from functools import partial

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import show

DECLARED = {"random_sample": True, "blank": "unknown", "human_labels": True}


def judged(truth, rng, favour=0.0):
    """A judge that finds 80% of the positives, and passes 10% of the rest, plus `favour`."""
    return (rng.random(len(truth)) < np.where(truth, 0.8 + 0.2 * favour, 0.1 + favour)) * 1.0


def some(truth, labelled):
    return pl.Series(np.where(labelled, truth, np.nan), nan_to_null=True)


def pool(rng, items=2000, labels=100, rates=0.5):
    truth, item = rng.random(items) < rates, np.arange(items)
    columns = {"judge": judged(truth, rng), "label": some(truth, item < labels)}
    return pl.DataFrame({"item": item, **columns})


def two_systems(rng, gap=0.0, favour=0.0, labels=100, alike=0.6, rate=0.5, questions=1000):
    """A has this `rate`, and B `gap` more. On a share `alike` of questions they have one luck."""
    luck, question = rng.random((2, questions)), np.arange(questions)
    luck[1] = np.where(rng.random(questions) < alike, *luck)
    return pl.concat(
        pl.DataFrame(
            {
                "question": question,
                "system": name,
                "judge": judged(truth, rng, favour * (name == "B")),
                "label": some(truth, question < labels),
            }
        )
        for name, truth in zip("AB", luck < [[rate], [rate + gap]], strict=True)
    )


def misses(table, truth, **options):
    found = cw.prevalence(table, **options, **DECLARED).prevalence
    return not found.low <= truth <= found.high


def in_groups(rng, groups, whole):
    """The groups differ in their rates and in the judge's errors. `whole` ones may be labelled."""
    group = np.arange(2000) * groups // 2000 if whole else rng.integers(groups, size=2000)
    truth = rng.random(2000) < rng.beta(0.6, 1.4, groups)[group]
    said = judged(truth, rng, 0.5 * rng.random(groups)[group])
    table = {"group": group, "judge": said, "label": some(truth, np.arange(2000) < 200)}
    return misses(table, 0.3)


def weighted(rng, share, weight):
    """A `share` of the rows is heavy, and nearly all negative."""
    heavy = rng.random(2000) < share
    table = pool(rng, rates=np.where(heavy, 0.1, 0.9))
    truth = (0.1 * share * weight + 0.9 * (1 - share)) / (share * weight + 1 - share)
    return misses(table.with_columns(sample_weight=np.where(heavy, weight, 1)), truth)


def graded(rng, chances):
    grades = rng.choice(5, 2000, p=chances) + 1
    said = (grades + rng.normal(0.4, 0.8, 2000)).round().clip(1, 5)
    table = {"judge": said, "label": some(grades, np.arange(2000) < 50)}
    return misses(table, np.arange(1, 6) @ chances, scale=(1, 5))


def unanswered(rng):
    """The judge fails on a tenth of the negatives."""
    truth = rng.random(2000) < 0.8
    said = np.where(~truth & (rng.random(2000) < 0.1), np.nan, judged(truth, rng))
    return misses({"judge": said, "label": some(truth, np.arange(2000) < 100)}, 0.8)


def queued(rng, from_all):
    """A queue took the items that it could tell were positive. Then 150 were drawn at random."""
    truth = rng.random(3000) < 0.3
    said, order = judged(truth, rng), np.arange(3000)
    taken = truth & (said > 0) & (rng.random(3000) < 0.4)
    drawn = order < 150 if from_all else ~taken & (np.cumsum(~taken) <= 150)
    source = np.where(drawn, "random", np.where(taken, "queue", ""))
    table = {"judge": said, "label": some(truth, drawn | taken), "source": source}
    found = cw.prevalence(table, random_rows="source=random").prevalence
    return not found.low <= 0.3 <= found.high


def compared(rng, **design):
    """Whether the difference's interval misses, and whether a favour is claimed."""
    found = cw.prevalence(two_systems(rng, **design), by="system", paired="question", **DECLARED)
    row, gap = found.differences.row(0, named=True), design.get("gap", 0)
    raw = not row["raw_difference_low"] <= gap <= row["raw_difference_high"]
    return not row["difference_low"] <= gap <= row["difference_high"], raw, bool(row["favoured"])


def wrongly_met(rng, confidence=0.95, **design):
    """B is exactly the margin worse."""
    goal = {"baseline": "A", "most_drop": -design["gap"], "confidence": confidence}
    table = two_systems(rng, **design)
    return cw.prevalence(table, by="system", paired="question", **goal, **DECLARED).verdict == "met"


RATES = {
    "25 groups; labels on items": partial(in_groups, groups=25, whole=False),
    "200 groups; labels on 20 whole ones": partial(in_groups, groups=200, whole=True),
    "A fifth of the rows weigh 5": partial(weighted, share=0.2, weight=5),
    "1% of the rows weigh 40": partial(weighted, share=0.01, weight=40),
    "Mean of even grades; 50 labels": partial(graded, chances=[0.2] * 5),
    "Mean of 5s with a rare 1; 50 labels": partial(graded, chances=[0.03, 0, 0, 0.1, 0.87]),
    "A queue, and random labels on the rest": partial(queued, from_all=False),
    "A queue, and random labels on all rows": partial(queued, from_all=True),
    "No answer on a tenth of the negatives": unanswered,
}
SYSTEMS = {
    "Equal; the judge favours B": {"favour": 0.3},
    "The same, with 50 labels each": {"favour": 0.3, "labels": 50},
    "Equal at 95%; the judge favours B": {"favour": 0.3, "rate": 0.95, "labels": 300},
    "B is 15 points better; a fair judge": {"gap": 0.15},
}
GATES = {
    "B is 5 points worse; the judge favours it": {"gap": -0.05, "favour": 0.3},
    "B is 3 points worse, and never better": {"gap": -0.03, "alike": 1, "rate": 0.9},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)

    def rows(cases, runs=runs):
        for name, run in cases.items():
            shares = np.mean([run(rng) for _ in range(runs)], axis=0)
            yield name, *(f"{each:.1%}" for each in np.atleast_1d(shares))

    show("95% intervals on one rate", ["Pool", "Missed"], rows(RATES, runs // 2))
    show(
        "Two systems, paired by question",
        ["Systems", "Difference missed", "By the judge alone", "Favour claimed"],
        rows({name: partial(compared, **each) for name, each in SYSTEMS.items()}),
    )
    gates = {name: partial(wrongly_met, **each) for name, each in GATES.items()}
    show("A gate whose margin is exactly the drop", ["Systems", "Met"], rows(gates))


if __name__ == "__main__":
    main()
