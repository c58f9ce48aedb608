"""How often each interval about raters misses its true value, on simulated teams.

python -m benchmarks.raters_coverage    (several minutes)
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.measure import show
from crywolf.data.ratings import read_ratings
from crywolf.raters.agreement import agreement
from crywolf.raters.consensus import consensus
from crywolf.simulate.teams import Team

CAREFUL = Team(noise=(0.1,) * 4, leniency=(0,) * 4, clarity=2.2)


def checked(rated, *, keep=slice(None), label=None, gold=False):
    label = rated.label if label is None else label
    table = {"item": rated.item[keep], "rater": rated.rater[keep], "label": label[keep]}
    ratings = read_ratings(table, order=range(5 if label is not rated.label else 2))
    item = ratings.items.cast(int).to_numpy()
    truth = rated.truth[item].astype(int) if gold else None
    return replace(ratings, groups=rated.groups[item], gold=truth)


def overlapping(team, per_item=3, gold=False):
    return lambda items, rng: checked(team.overlap(items, rng, per_item=per_item), gold=gold)


def uneven(items, rng):
    """One to four raters per item, and some raters far busier than others."""
    rated = Team().overlap(items, rng, per_item=4)
    busy = np.array([0.9, 0.6, 0.3, 0.15])[rated.rater]
    return checked(rated, keep=rng.random(len(busy)) < busy)


def blind_study(items, rng):
    return checked(Team(group_size=2).blind_study(items, rng))


def graded(items, rng):
    """Five grades, and now and then a slip of the hand."""
    rated = Team().overlap(items, rng)
    grade = np.digitize(rng.normal(rated.evidence[rated.item], 0.5), [-1.5, 0, 1.5, 3])
    slip = rng.random(len(grade)) < 0.02
    return checked(rated, label=np.where(slip, rng.integers(5, size=len(grade)), grade))


RARE = Team(noise=(0.7, 0.9), leniency=(0, 0.2), prevalence=0.02, clarity=2.6)
TEAMS = {
    "10 items": (overlapping(Team()), 10),
    "500 items": (overlapping(Team()), 500),
    "Rare class, 100 items": (overlapping(RARE, 2), 100),
    "Rare class, 1,000 items": (overlapping(RARE, 2), 1000),
    "Nearly perfect, 30 items": (overlapping(CAREFUL), 30),
    "Near chance, 40 items": (overlapping(Team(noise=(4,) * 4, prevalence=0.2)), 40),
    "Uneven overlap, 60 items": (uneven, 60),
    "12 groups of 20": (overlapping(Team(group_size=20)), 240),
    "Repeats, 40 items": (blind_study, 40),
    "Five grades, 50 items": (graded, 50),
    "Gold, 60 items": (overlapping(Team(prevalence=0.15), gold=True), 60),
}
MEASURES = {
    "Percent": ["percent"],
    "Alpha": ["alpha_nominal", "alpha_ordinal", "alpha_interval"],
    "Kappa": ["fleiss_kappa", "cohen_kappa"],
    "AC1": ["ac1", "brennan_prediger"],
    "By class": ["agreement"],
    "Pairs": ["kappa"],
    "Repeats": ["self_consistency", "own_consistency"],
    "Raters": ["accuracy", "precision", "recall", "share"],
}


def intervals(ratings, confidence=0.95):
    """Every interval that is defined, as {(measure, of what): (value, low, high)}."""
    agreed = agreement(ratings, confidence=confidence)
    labelled = consensus(ratings, method="majority", confidence=confidence)
    found = {}
    for name in (name for names in MEASURES.values() for name in names if hasattr(agreed, name)):
        estimate = getattr(agreed, name)
        found[name, ()] = estimate.value, estimate.low, estimate.high
    own = labelled.raters.rename(lambda name: name.replace("self_", "own_"))
    for frame, keys, names in (
        (agreed.per_class, ["label"], ["agreement"]),
        (agreed.pairs, ["first", "second"], ["kappa"]),
        (own, ["rater"], ["accuracy", "own_consistency"]),
        (labelled.per_class, ["rater", "label"], ["precision", "recall"]),
        (labelled.confusion, ["rater", "reference", "label"], ["share"]),
    ):
        for row in frame.to_dicts():
            for name in names:
                figures = row[name], row[f"{name}_low"], row[f"{name}_high"]
                found[name, tuple(row[key] for key in keys)] = figures
    return {key: figures for key, figures in found.items() if figures[0] is not None}


def misses(name, runs, *, population=200_000):
    """For each measure: its misses, its intervals, and the narrowest width of any."""
    draw, items = TEAMS[name]
    rng = np.random.default_rng(0)
    truth = intervals(draw(population, rng))
    missed, made, narrowest = Counter(), Counter(), np.inf
    for _ in range(runs):
        for key, (_, low, high) in intervals(draw(items, rng)).items():
            missed[key[0]] += not low <= truth[key][0] <= high
            made[key[0]] += 1
            narrowest = min(narrowest, high - low)
    return missed, made, narrowest


def main(runs=500):
    rows = []
    for name in TEAMS:
        missed, made, _ = misses(name, runs)
        rates = [[missed[m] / made[m] for m in names if made[m]] for names in MEASURES.values()]
        rows.append([name, *(f"{max(each):.1%}" if each else "" for each in rates)])
    show(
        f"Misses of 95% intervals in {runs:,} runs (worst of each kind)", ["Team", *MEASURES], rows
    )


if __name__ == "__main__":
    main()
