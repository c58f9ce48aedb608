"""The default consensus beside crowd-kit's Dawid-Skene, on crowd sets with truth and simulations.

python -m benchmarks.consensus
"""

import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
from crowdkit.aggregation import DawidSkene

from benchmarks.measure import DATA, show
from crywolf.data.ratings import read_ratings
from crywolf.raters import dawid_skene
from crywolf.raters.consensus import consensus
from crywolf.raters.votes import Votes
from crywolf.simulate.teams import Team

FLOOR = 1e-6  # One sure mistake costs at most 13.8, which is kind to an overconfident method.
TEAMS = {
    "4 raters, 3 per item": (Team(), 2000, 3),
    "2 per item": (Team(), 2000, 2),
    "60 items": (Team(), 60, 3),
    "5% positive": (Team(prevalence=0.05, clarity=1.8), 2000, 3),
    "Two careless raters": (Team(noise=(0.5, 0.6, 0.6, 3, 5), leniency=(0, 0, 0, 1, -1)), 2000, 4),
    "Crowd of 100": (Team(tuple(np.linspace(0.4, 3, 100)), (0.5, -0.5) * 50), 2000, 5),
}
COLUMNS = ["Majority", "crowd-kit", "crywolf", "crowd-kit log loss", "crywolf log loss"]


def crowd_sets():
    for path in sorted(DATA.glob("crowd/*/truth.parquet")):
        ratings = read_ratings(path.with_name("ratings.parquet"), gold=path)
        yield path.parent.name, ratings


def sets_without_truth():
    """Sets with no truth. One rater of each item is held out as its truth."""
    for path in sorted(DATA.glob("crowd/*/ratings.parquet")):
        if path.with_name("truth.parquet").exists():
            continue
        table = pl.read_parquet(path, columns=["item", "rater", "label"])
        table = table.unique(["item", "rater"], keep="first", maintain_order=True)
        table = table[np.random.default_rng(0).permutation(table.height)]
        held = pl.col("item").is_first_distinct() & (pl.len().over("item") > 2)
        gold = table.filter(held).drop("rater")
        yield path.parent.name, read_ratings(table.filter(~held), gold=gold)


def hidden(ratings):
    """The ratings without their truth."""
    return replace(ratings, gold=None)


def score(probabilities, truth):
    """Accuracy, with ties shared, and log loss."""
    probabilities, truth = probabilities[truth >= 0], truth[truth >= 0]
    rows = np.arange(len(truth))
    leading = probabilities >= probabilities.max(axis=1, keepdims=True) - 1e-9
    loss = -np.log(probabilities[rows, truth].clip(FLOOR))
    return (leading[rows, truth] / leading.sum(axis=1)).mean(), loss.mean()


def ours(ratings, method):
    found = consensus(hidden(ratings), method=method).probabilities
    return score(found.drop("item").to_numpy(), ratings.gold)


def crowd_kit(ratings):
    table = pd.DataFrame({"task": ratings.item, "worker": ratings.rater, "label": ratings.label})
    found = DawidSkene().fit_predict_proba(table).sort_index().sort_index(axis=1)
    return score(found.to_numpy(), ratings.gold)


def compared(ratings):
    peer, own = crowd_kit(ratings), ours(ratings, "auto")
    return [ours(ratings, "majority")[0], peer[0], own[0], peer[1], own[1]]


def cells(figures):
    return [*(f"{share:.1%}" for share in figures[:3]), *(f"{loss:.2f}" for loss in figures[3:])]


def with_means(figures):
    rows = {**figures, "**Mean**": np.mean(list(figures.values()), axis=0)}
    return [[name, *cells(row)] for name, row in rows.items()]


def simulated(team, items, per_item, seed):
    rated = team.overlap(items, np.random.default_rng(seed), per_item=per_item)
    return read_ratings(rated.ratings(), gold=dict(enumerate(rated.truth.astype(int).tolist())))


def other_settings(sets):
    """Score each set with the settings that did best on all the other sets."""
    grid = [
        dawid_skene.Settings(*each)
        for each in product((0, 0.3, 0.6), (0.1, 0.2, 0.4), (0.03, 0.1, 0.3))
    ]
    scores = np.array(
        [
            [
                score(dawid_skene.calibrated(Votes.of(r), None, s).beliefs.T, r.gold)
                for r in sets.values()
            ]
            for s in grid
        ]
    )
    on_others, each = scores.sum(axis=1, keepdims=True) - scores, np.arange(len(sets))
    means = scores.mean(axis=1)
    rows = {
        "Most accurate on the other sets": scores[on_others[..., 0].argmax(0), each].mean(axis=0),
        "Least log loss on the other sets": scores[on_others[..., 1].argmin(0), each].mean(axis=0),
        f"Worst of {len(grid)} fixed settings": (means[:, 0].min(), means[:, 1].max()),
    }
    return [[name, f"{accuracy:.1%}", f"{loss:.2f}"] for name, (accuracy, loss) in rows.items()]


def another_rating(ratings):
    """Keep two ratings per item, give a fifth of the items one more, and see what is gained."""
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"item": ratings.item, "rater": ratings.rater, "label": ratings.label})
    table = table.unique(["item", "rater"], maintain_order=True)
    table = table[rng.permutation(table.height)].with_columns(
        turn=pl.int_range(pl.len()).over("item")
    )

    def refit(chosen):
        kept = table.filter(pl.col("turn") < 2 + pl.col("item").is_in(list(chosen)).cast(int))
        return consensus(kept.drop("turn"), order=range(len(ratings.classes)))

    items = len(ratings.items)
    advised = refit([]).rate_next["item"].cast(int).head(items // 5).to_list()
    choices = [], rng.permutation(items)[: items // 5].tolist(), advised
    found = (refit(chosen).probabilities.drop("item").to_numpy() for chosen in choices)
    return [score(probabilities, ratings.gold)[0] for probabilities in found]


def main():
    warnings.filterwarnings("ignore", module="crowdkit")
    sets = dict(crowd_sets())
    figures = {name: compared(ratings) for name, ratings in sets.items()}
    show("Accuracy and log loss on crowd sets", ["Set", *COLUMNS], with_means(figures))
    figures = {
        name: np.mean([compared(simulated(*design, seed)) for seed in range(5)], axis=0)
        for name, design in TEAMS.items()
    }
    show("On simulated teams, five of each", ["Team", *COLUMNS], with_means(figures))
    figures = {name: compared(ratings) for name, ratings in sets_without_truth()}
    show("Foretelling a held-out rater", ["Set", *COLUMNS], with_means(figures))
    show("Other settings", ["Settings", "Accuracy", "Log loss"], other_settings(sets))
    gains = np.mean([another_rating(ratings) for ratings in sets.values()], axis=0)
    columns = ["Two ratings each", "A third for a random fifth", "A third for the fifth advised"]
    show("Mean accuracy on the crowd sets", columns, [[f"{share:.1%}" for share in gains]])


if __name__ == "__main__":
    main()
