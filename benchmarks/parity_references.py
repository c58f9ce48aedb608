"""Whether `safe` holds for truly wrong calls, when few raters serve as the references.

python -m benchmarks.parity_references [RUNS]

Each study draws items from a population, and two, three or four ratings of each. A call is truly
wrong if most raters would differ: in a simulated team, of very many; in a real crowd, of all the
item's other raters. The same studies are also tested with no allowance for the references' errors.
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr

from benchmarks.measure import DATA, show
from crywolf.raters.calls import judged_ratings
from crywolf.raters.pipeline import Pipeline
from crywolf.raters.votes import Votes
from crywolf.simulate.teams import Team

TOLERANCE, ITEMS = 0.1, 200_000


@dataclass
class Population:
    """For each item: the chance of a positive rating, and that a yes, or a no, is truly negative.

    `panel` has the number of a real item's raters, from whom a study draws without replacement.
    """

    scores: np.ndarray
    yes: np.ndarray
    negative_if_yes: np.ndarray
    negative_if_no: np.ndarray
    panel: np.ndarray | None = None

    def __post_init__(self):
        order, wrong = np.argsort(-self.scores), self.yes @ self.negative_if_yes
        added = np.cumsum((1 - self.yes)[order])
        added_wrong = np.cumsum(((1 - self.yes) * self.negative_if_no)[order])
        self.rises = (1 + added_wrong / wrong) / (1 + added / self.yes.sum()) - 1
        self.falling = self.scores[order]

    def breaks(self, threshold):
        return self.rises[np.count_nonzero(self.falling >= threshold) - 1] > TOLERANCE

    def study(self, items, raters, rng):
        drawn = rng.integers(len(self.scores), size=items)
        if self.panel is None:
            yeses = rng.binomial(raters, self.yes[drawn])
        else:
            good = np.rint(self.yes * self.panel).astype(int)[drawn]
            yeses = rng.hypergeometric(good, self.panel[drawn] - good, raters)
        item, rater = np.divmod(np.arange(items * raters), raters)
        said = rater < yeses[item]
        votes = Votes(item, rater, said * 1, items, raters, classes=2)
        judged = judged_ratings(votes, said, original=None, truth=None, workload=None)
        return Pipeline.of(self.scores[drawn], judged, None)


def of_team(team):
    rated = team.overlap(ITEMS, np.random.default_rng(99), per_item=1)
    yes = ndtr((rated.evidence[:, None] + team.leniency) / team.noise).mean(axis=1)
    return Population(rated.scores, yes, yes < 0.5, yes < 0.5)


def with_slips(prevalence, missed=0.1, false=0.1):
    """No item is hard, and raters err independently."""
    rng = np.random.default_rng(99)
    truth = rng.random(ITEMS) < prevalence
    return Population(rng.normal(2.5 * truth), np.where(truth, 1 - missed, false), ~truth, ~truth)


def of_crowd(name, positive):
    """Where a set has no model, two of each item's raters stand in for one, and give no votes."""
    folder, rng = DATA / "crowd" / name, np.random.default_rng(99)
    rated = pl.read_parquet(folder / "ratings.parquet").sort("item", "rater", "label")
    rated = rated.unique(["item", "rater"], keep="first", maintain_order=True)
    rated = rated[rng.permutation(rated.height)].with_columns(yes=pl.col("label") == positive)
    if (path := folder / "items.parquet").exists() and "score" in pl.read_parquet_schema(path):
        scores = pl.read_parquet(path).select("item", pl.col("score") * (1 if positive else -1))
    else:
        is_model = pl.int_range(pl.len()).over("item") < 2
        scores = rated.filter(is_model).group_by("item").agg(score=pl.col("yes").mean())
        scores = scores.sort("item").with_columns(
            pl.col("score") + rng.normal(0, 0.15, len(scores))
        )
        rated = rated.filter(~is_model)
    items = rated.group_by("item").agg(pl.col("yes").sum(), pl.len()).filter(pl.col("len") >= 5)
    items = items.join(scores, "item").sort("item")
    yes, panel = (items[column].to_numpy().astype(int) for column in ("yes", "len"))
    negative = [(1 - np.sign(2 * (yes - own) - (panel - 1))) / 2 for own in (1, 0)]
    return Population(items["score"].to_numpy(), yes / panel, *negative, panel)


SIMULATED = {
    "default team": lambda: of_team(Team()),
    "weak model": lambda: of_team(Team(model_noise=2)),
    "strict raters": lambda: of_team(Team(leniency=(-0.6,) * 4)),
    "rare positives": lambda: of_team(Team(prevalence=0.04, clarity=2)),
    "mostly positives": lambda: of_team(Team(prevalence=0.85)),
    "slips": lambda: with_slips(0.4),
    "slips, mostly positives": lambda: with_slips(0.8),
    "slips, mostly misses": lambda: with_slips(0.3, missed=0.2, false=0.05),
}
CROWDS = ("cebab_complaint", "md_agreement", "medical_treats", "rte", "cebab_service", "hs_brexit")
CROWDS += ("amazon_is_book", "zencrowd_all", "temporal", "viper_film", "bluebird")
"""The method was chosen on the simulated teams, and on the first four with 1 as positive."""


def trial(population, items, raters, runs):
    """Misses and summed shares: without the allowance for the references' errors, and with it."""
    rng, tally = np.random.default_rng(1), np.zeros((2, 2))
    for _ in range(runs):
        pipeline = population.study(items, raters, rng)
        for sums, part in zip(tally, (1, pipeline.truly_wrong), strict=True):
            pipeline.truly_wrong = part
            if (ends := pipeline.safe(TOLERANCE, 0.05)).act is not None:
                sums += population.breaks(pipeline.threshold(ends)), pipeline.taken(ends)
    return tally


def main(runs):
    populations = {name: make() for name, make in SIMULATED.items()}
    for name in CROWDS:
        populations |= {f"`{name}`, {side}": of_crowd(name, side) for side in (1, 0)}
    for items in (500, 3000):
        rows = []
        for name, population in populations.items():
            tallies = (trial(population, items, raters, runs) / runs for raters in (2, 3, 4))
            cells = (" → ".join(f"{a:.0%} ({b:.0%})" for a, b in each) for each in tallies)
            rows.append((name, *cells))
        title = f"Misses in {runs} studies of {items:,} items (and the mean share taken over)"
        show(title, ("Population", "2 raters an item", "3 raters", "4 raters"), rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
