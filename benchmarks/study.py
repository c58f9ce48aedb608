"""What a study of the history takes over, and how often it misses.

python -m benchmarks.study [RUNS [POPULATION ... | rules]]

Each run draws 10,000 past decisions from a population, and one other rater rates each chosen item.
A miss is a pair of thresholds at which either end's rate of overruled calls rises past the
tolerance. The design's constants were chosen on the simulated default team, careful raters and
weak model, and on `cebab_complaint`. The other populations had no part in that.
"""

import sys
from collections import Counter
from functools import cache

import numpy as np

import crywolf as cw
from benchmarks import parity_references as references
from benchmarks.measure import show
from benchmarks.parity_promise import CAREFUL, bad_top, five_grades
from crywolf.raters.calls import Judged
from crywolf.raters.history import History, Priorities
from crywolf.raters.pipeline import Pipeline
from crywolf.raters.rerating import Rerated
from crywolf.simulate.teams import Team

TOLERANCE, HISTORY = 0.1, 10_000


class Source:
    """A population whose items come `copies` at a time, and the truth about any two thresholds."""

    def __init__(self, population, copies=1, judge=lambda scores: scores):
        self.population, self.copies, self.scores = population, copies, judge(population.scores)
        order, yes, panel = np.argsort(self.scores), population.yes, population.panel
        differ = yes * (1 - yes) * (1 if panel is None else panel / (panel - 1))
        truly = yes * population.negative_if_yes, (1 - yes) * (1 - population.negative_if_no)
        self.rising = self.scores[order]
        self._sums = {
            kind: np.cumsum(np.pad(np.array([yes, *wrong])[:, order], ((0, 0), (1, 0))), axis=1)
            for kind, wrong in (("overruled", (differ, differ)), ("truly wrong", truly))
        }

    def rises(self, act, reject, kind="overruled"):
        """Of the error rates of positive and of negative calls, given the items under each end."""
        sums, size = self._sums[kind], len(self.rising)
        (calls, false, missed), low, high = sums[:, -1], sums[:, reject], sums[:, act]
        above, middle = sums[:, -1] - high.T, high.T - low
        negatives_above = (size - act) - above[..., 0] + above[..., 1] - above[..., 2]
        positives_below, now = low[0] - low[1] + low[2], size - act + middle[..., 0]
        with np.errstate(invalid="ignore", divide="ignore"):
            return (
                (negatives_above + middle[..., 1]) / now / (false / calls) - 1,
                (positives_below + middle[..., 2]) / (size - now) / (missed / (size - calls)) - 1,
            )

    def breaks(self, pipeline, ends, dismiss, kind="overruled"):
        return self.broken_by(pipeline.threshold(ends), pipeline.reject_below(ends), dismiss, kind)

    def broken_by(self, act, reject, dismiss, kind="overruled"):
        under = np.searchsorted(
            self.rising, [np.inf if act is None else act, -np.inf if reject is None else reject]
        )
        if kind == "either end alone":
            rises = self.rises(under[0], 0)[0], self.rises(len(self.rising), under[1])[1]
            return bool(max(rises) > TOLERANCE)
        return bool(max(self.rises(*under, kind)[: 1 + dismiss]) > TOLERANCE)

    def ceiling(self):
        under = np.flatnonzero(np.diff(self.rising, prepend=-np.inf))
        return 1 - under[self.rises(under, 0)[0] <= TOLERANCE].min(initial=len(self.rising)) / len(
            self.rising
        )

    def draw(self, rng, size=HISTORY, raters=1):
        """A history, and what the majority of so many other raters would say of each item."""
        groups, found = np.arange(size) // self.copies, self.population
        drawn = rng.integers(len(self.scores), size=groups[-1] + 1)[groups]
        calls = rng.random(size) < found.yes[drawn]
        if found.panel is None:
            yeses = rng.binomial(raters, found.yes[drawn])
        else:
            good = np.rint(found.yes * found.panel).astype(int)[drawn] - calls
            yeses = rng.hypergeometric(good, found.panel[drawn] - 1 - good, raters)
        history = History(
            self.scores[drawn], calls * 1.0, groups=groups if self.copies > 1 else None
        )
        return history, (np.sign(2 * yeses - raters) + 1) / 2


def of_team(team=Team(), **options):  # noqa: B008
    return lambda: Source(references.of_team(team), **options)


def of_crowd(name):
    return lambda: Source(references.of_crowd(name, 1))


SOURCES = {
    "default team": of_team(),
    "careful raters": of_team(CAREFUL),
    "weak model": of_team(Team(model_noise=2)),
    "cebab_complaint": of_crowd("cebab_complaint"),
    "rare positives": of_team(Team(prevalence=0.04, clarity=2)),
    "groups of five": of_team(copies=5),
    "five-grade judge": of_team(judge=five_grades),
    "errors at the top": of_team(judge=bad_top),
    "slips": lambda: Source(references.with_slips(0.4)),
    **{
        name: of_crowd(name)
        for name in ("md_agreement", "cebab_service", "hs_brexit", "amazon_is_book")
    },
}


@cache
def source(name):
    return SOURCES[name]()


def studies(name, budget, *, runs, grown=1, dismiss=False, size=HISTORY, raters=1, **options):
    """A study's mean share and its misses. Its answer is the boldest of its looks, so these are
    the misses of a lead who stops at whichever look suits them, up to `grown` times the budget."""
    found, rng, tally = source(name), np.random.default_rng(1), Counter()
    for _ in range(runs):
        history, said = found.draw(rng, size, raters)
        queue = Priorities(history.sizes(TOLERANCE, dismiss=dismiss), rng.random(size))
        asked = queue.order[: budget * grown]
        voters = np.full(len(asked), 0 if options.get("expert") else raters)
        study = Rerated(history, queue, budget, said[asked], voters, dismiss=dismiss, **options)
        looks, pipeline = study.looks(), study.pipeline
        tally["share"] += max(map(pipeline.taken, looks))
        for kind in ("overruled", "truly wrong", "either end alone"):
            tally[kind] += any(found.breaks(pipeline, ends, dismiss, kind) for ends in looks)
    return tally


def forecast(name, budget, *, runs=20):
    """The mean share that is foretold before any rating."""
    found, rng, shares = source(name), np.random.default_rng(1), []
    for _ in range(runs):
        history, _ = found.draw(rng)
        queue = Priorities(history.sizes(TOLERANCE), rng.random(HISTORY))
        study = Rerated(history, queue, budget, np.zeros(0), np.zeros(0, int))
        shares.append(study.shares(budget, afresh=True).mean())
    return np.mean(shares)


def on_files(name, items, *, runs, size=HISTORY, risk=0.05, voters=1):
    """`parity` where so many random items were rated again: with the history, and without it."""
    found, rng, tally = source(name), np.random.default_rng(1), Counter()
    ones = np.ones(items)
    for _ in range(runs):
        history, said = found.draw(rng, size)
        scores, calls, _, groups = history.given
        item = rng.choice(size, items, replace=False)
        judged = Judged(item, 0 * item, calls[item], said[item], ones, np.full(items, voters))
        pipeline = Pipeline(history, judged, np.full(size, items / size))
        tally["share"] += pipeline.taken(ends := pipeline.safe(TOLERANCE, risk))
        tally["overruled"] += found.breaks(pipeline, ends, dismiss=False)
        alone = Pipeline.of(scores, judged, groups)
        tally["alone"] += alone.taken(alone.safe(TOLERANCE, risk))
    return tally


def on_rules(names, budget, *, runs, size=HISTORY, **options):
    """One `RulesStudy` with a rule from each population: in each run, whether each rule's answer
    breaks the tolerance, and the share that it takes over. The rules share their items."""
    rng, missed, shares = np.random.default_rng(1), [], []
    for run in range(runs):
        table, said = {}, {}
        for at, name in enumerate(names):
            history, said[f"rule{at}"] = source(name).draw(rng, size)
            table[f"score_rule{at}"], table[f"label_rule{at}"], *_ = history.given
        study = cw.RulesStudy(table, budget=budget, expert=True, seed=run, **options)
        ids = study.ask(budget)
        study.tell(ids, {rule: each[ids] for rule, each in said.items()})
        safe = [study.part(rule).decision().safe for rule in said]
        pairs = zip(map(source, names), safe, strict=True)
        missed.append([found.broken_by(each.threshold, None, False) for found, each in pairs])
        shares.append([each.share.value or 0 for each in safe])
    return np.array(missed), np.array(shares)


def main_on_rules(runs):
    names, rows = ("careful raters", "weak model", "rare positives", "cebab_service"), []
    for together in (False, True):
        missed, shares = on_rules(names, 500, runs=runs, together=together)
        each = (missed.mean(axis=0).max(), missed.any(axis=1).mean(), shares.mean())
        rows.append(("together" if together else "each alone", *(f"{x:.1%}" for x in each)))
    heads = ("Promises", "The worst rule's misses", "Any rule's", "Mean share")
    show(f"One study of {', '.join(names)}: 500 ratings, {runs} runs", heads, rows)


def main(runs, names):
    shares, misses = [], []
    for name in names:
        one = studies(name, 100, runs=runs)
        both, files = studies(name, 500, runs=runs, dismiss=True), on_files(name, 500, runs=runs)
        edge = studies(name, 100, runs=runs, grown=2, expert=True)
        each = [one["share"], both["share"], files["share"], files["alone"]]
        known = source(name).ceiling(), forecast(name, 100)
        shares.append((name, *(f"{x:.1%}" for x in (*known, *np.divide(each, runs)))))
        worst = [max(t[kind] for t in (one, both)) for kind in ("overruled", "truly wrong")]
        misses.append(
            (name, *(f"{x / runs:.1%}" for x in (*worst, edge["overruled"], files["overruled"])))
        )
        print(*shares[-1], "|", *misses[-1][1:], file=sys.stderr, flush=True)
    heads = (
        "Ceiling",
        "Forecast for 100",
        "Study of 100",
        "500, both ends",
        "`parity`, 500",
        "Without the history",
    )
    show(f"Mean share taken over in {runs} runs", ("Population", *heads), shares)
    heads = ("Overruled", "Truly wrong", "`expert`, grown from 100 to 200", "`parity`")
    show(f"Misses in {runs} runs, at any look", ("Population", *heads), misses)


if __name__ == "__main__":
    runs, names = int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:] or SOURCES
    main_on_rules(runs) if names == ["rules"] else main(runs, names)
