"""How often `safe` is not safe, in simulated teams: python -m benchmarks.parity_promise [RUNS]"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

import crywolf as cw
from benchmarks.measure import show
from crywolf.simulate.teams import Team

TOLERANCE = 0.1


def as_given(scores):
    return scores


def yes_or_no(scores):
    return (scores > 0.9).astype(float)


def five_grades(scores):
    return np.digitize(scores, [0.2, 0.5, 0.85, 0.97]).astype(float)


def bad_top(scores):
    """The model is surest of the few items that it should be least sure of."""
    return np.where(scores < 0.0007, 1.5, scores)


def blind(team, items, rng):
    return team.blind_study(items, rng)


def pairs(team, items, rng):
    return team.overlap(items, rng, per_item=2)


def threes(team, items, rng):
    return team.overlap(items, rng, per_item=3)


CAREFUL = Team(noise=(0.25, 0.3, 0.3, 0.4), leniency=(0, 0.1, -0.1, 0), clarity=2)
TEAMS = {
    "blind study": (Team(), blind, as_given),
    "two raters an item": (Team(), pairs, as_given),
    "three raters an item": (Team(), threes, as_given),
    "weak model": (Team(model_noise=2), threes, as_given),
    "model better than raters": (Team(noise=(1.2,) * 4, model_noise=0.3), blind, as_given),
    "careful raters": (CAREFUL, blind, as_given),
    "rare positives": (Team(prevalence=0.04, clarity=2), threes, as_given),
    "mostly positives": (Team(prevalence=0.85), blind, as_given),
    "groups of five": (Team(group_size=5), threes, as_given),
    "yes-or-no judge": (Team(), threes, yes_or_no),
    "five-grade judge": (Team(), blind, five_grades),
    "errors at the top": (Team(), threes, bad_top),
}


class Truth:
    """The pipeline's error rate on a great many items, worked out the slow and obvious way."""

    def __init__(self, team, design, judge):
        rated = design(replace(team, group_size=1), 400_000, np.random.default_rng(99))
        blind_votes = np.where(rated.original, 0, 2 * rated.label - 1)
        by_rater = np.zeros((len(rated.scores), len(team.noise)))
        np.add.at(by_rater, (rated.item, rated.rater), blind_votes)
        others = by_rater.sum(axis=1)[rated.item] - by_rater[rated.item, rated.rater]
        judged = rated.original if rated.original.any() else slice(None)
        self.wrong = ((1 - np.sign(others)) / 2)[judged]
        self.call, self.score = rated.label[judged] == 1, judge(rated.scores)[rated.item][judged]
        self.today = self.wrong[self.call].mean()
        order = np.argsort(-self.score)
        self.descending, added = self.score[order], ~self.call[order]
        more_wrong, more_calls = np.cumsum(self.wrong[order] * added), np.cumsum(added)
        self.errors = (self.wrong[self.call].sum() + more_wrong) / (self.call.sum() + more_calls)

    def error(self, threshold):
        return self.errors[len(self.errors) - 1 - np.searchsorted(self.descending[::-1], threshold)]


def trial(name, sizes, *, runs, seed=0):
    """For each number of items: runs with a safe threshold, misses, and the shares taken over."""
    team, design, judge = TEAMS[name]
    truth, rng, tallies = Truth(team, design, judge), np.random.default_rng(seed), []
    for items in sizes:
        tally = Counter()
        for _ in range(runs):
            rated = design(team, items, rng)
            scores = {"item": np.arange(items), "score": judge(rated.scores), "group": rated.groups}
            if not rated.label[rated.original if rated.original.any() else slice(None)].any():
                continue
            try:
                result = cw.parity(scores, rated.ratings(), tolerance=TOLERANCE)
                tally["asked"] += bool(result.notes)  # An honest rater was left out.
            except cw.CrywolfError:
                tally["asked"] += 1
                result = cw.parity(scores, rated.ratings(), tolerance=TOLERANCE, human_labels=True)
            human = result.human.precision
            tally["outside"] += not human.low <= 1 - truth.today <= human.high
            if (safe := result.safe).threshold is not None:
                error, pipeline = truth.error(safe.threshold), safe.pipeline_precision
                tally["found"] += 1
                tally["share"] += safe.share.value
                tally["missed"] += error > (1 + TOLERANCE) * truth.today
                tally["pipeline outside"] += not pipeline.low <= 1 - error <= pipeline.high
        tallies.append(tally)
    return tallies


def slipping(items, rng):
    """True labels, a rater who slips on one item in ten, and a model that only finds positives."""
    truth = rng.random(items) < 0.4
    return truth, truth ^ (rng.random(items) < 0.1), truth & (rng.random(items) < 0.8)


def old_rule(rng):
    """What an old rule passed was sampled thinly, and the model's alarms there are all false."""
    passed = np.zeros(150, dtype=bool), np.zeros(150, dtype=bool), rng.random(150) < 0.005
    columns = map(np.append, slipping(3000, rng), passed)
    return *columns, {"sample_weight": np.repeat([1, 80], [3000, 150])}


def campaigns(rng):
    """A few posts come in 60 copies, all harmless, and the model falls for half of those."""
    truth, call, alarm = slipping(3000, rng)
    copied = rng.random(3000) < 0.0015
    alarm = np.where(copied, rng.random(3000) < 0.5, alarm)
    group = np.repeat(np.arange(3000), np.where(copied, 60, 1))
    return (truth & ~copied)[group], (call & ~copied)[group], alarm[group], {"group": group}


DESIGNS = {"strata from an old rule": old_rule, "campaigns of copies": campaigns}
"""In each, acting on the model's alarms breaks the tolerance, so any safe threshold is a miss."""


def against_gold(truth, call, alarm, design, confidence=0.95):
    item = np.arange(len(truth))
    ratings = {"item": item, "rater": 0 * item, "label": call, "gold": truth}
    return cw.parity({"item": item, "score": alarm * 1.0, **design}, ratings, confidence=confidence)


def design_misses(name, runs):
    rng = np.random.default_rng(0)
    return sum(against_gold(*DESIGNS[name](rng)).safe.threshold is not None for _ in range(runs))


def main(runs):
    sizes, rows = (100, 500, 3000), []
    for name in TEAMS:
        tallies = trial(name, sizes, runs=runs)
        cells = (f"{each['missed'] / runs:.1%} ({each['share'] / runs:.0%})" for each in tallies)
        outside = max(each[key] for each in tallies for key in ("outside", "pipeline outside"))
        asked = max(each["asked"] for each in tallies)
        rows.append((name, *cells, f"{outside / runs:.1%}", f"{asked / runs:.1%}"))
    heads = ("Team", *(f"{size:,} items" for size in sizes), "Precision outside its interval")
    heads += ("Asked needlessly",)
    show(f"Misses of `safe` in {runs} runs (and the mean share taken over)", heads, rows)
    rows = [(name, f"{design_misses(name, runs) / runs:.1%}") for name in DESIGNS]
    show("Misses on weighted and grouped samples of about 3,000 items", ("Design", "Misses"), rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
