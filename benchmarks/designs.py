"""Promises under weights and groups: python -m benchmarks.designs [RUNS] [tuning]

Every way of sampling is laid over a population whose truth it leaves as it is, so each can be
tried on simulated populations and on public pools alike. The strata and groups are simulated, and
most put the model's errors where the sample is thinnest.

For queues and strata in a whole pool: python -m benchmarks.designs pools [RUNS] [tuning]
For `band`, `rank`, slices and periods on those: python -m benchmarks.designs pool-calls [RUNS]
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

import crywolf as cw
from benchmarks import sampling
from benchmarks.measure import show
from crywolf.metrics.certify import best_row, goal_tests
from crywolf.metrics.check import _verdict as check_verdict
from crywolf.metrics.goal import Goal
from crywolf.metrics.sample import read_counts
from crywolf.simulate.populations import Population, population

ALARMS, MOST_ITEMS = 200, 4000
"""A sample holds about so many alarms, unless that would take more items than this."""
HAIR = 1e-6
ROOM = 0.15
"""For power, floors lie so far under the truth."""


class Cells:
    """A population as cells of one score and label. `cut` gives as many alarms as positives."""

    def __init__(self, source, cut=None):
        size = len(source.scores)
        self.source, self.cut = source, cut or source.scores[int(size * source.prevalence)]
        mass = np.append(source.chances, 1 - source.chances) / size
        kept = np.flatnonzero(mass)
        self.mass, self.label, self.score = mass[kept], kept < size, source.scores[kept % size]
        above = np.searchsorted(-source.scores, -self.score)
        self.depth = (above + 0.5) / size / source.share(self.cut)  # 1 at the cut
        self.alarm = self.score >= self.cut
        self.wrong = self.alarm != self.label
        self.truth = {name: getattr(source, name)(self.cut) for name in ("precision", "recall")}


@dataclass(frozen=True)
class Kind:
    """A `part` of each cell, drawn at a `rate` in groups of `size`: copies, or else independent.

    The number drawn is left to chance, unless it is `fixed` as a stratum's is.
    """

    part: object = 1.0
    rate: object = 1.0
    size: int = 1
    copies: bool = True
    fixed: bool = False


class Sampler:
    def __init__(self, cells, design):
        self.cells, self._kinds = cells, design(cells)
        self._drawn = [np.cumsum(cells.mass * kind.part * kind.rate) for kind in self._kinds]

    @cached_property
    def _scale(self):
        """Groups are drawn as if they were single items, as far as the limit on items allows."""
        alarms = sum(
            np.sum(self.cells.mass * k.part * k.rate * self.cells.alarm) / k.size**k.copies
            for k in self._kinds
        )
        return min(ALARMS / alarms, MOST_ITEMS / sum(drawn[-1] for drawn in self._drawn))

    def __call__(self, rng):
        picks, weights, sizes = [], [], []
        for kind, drawn in zip(self._kinds, self._drawn, strict=True):
            expected = self._scale * drawn[-1] / kind.size
            groups = max(round(expected), 1) if kind.fixed else rng.poisson(expected)
            spots = rng.random(groups if kind.copies else groups * kind.size) * drawn[-1]
            picks.append(np.searchsorted(drawn, spots).repeat(kind.size**kind.copies))
            rate = kind.rate * (groups / expected if kind.fixed else 1)
            weights.append(1 / np.broadcast_to(rate, drawn.shape)[picks[-1]])
            sizes += [kind.size] * groups
        picks, weights = np.concatenate(picks), np.concatenate(weights)
        sample = {"y_true": self.cells.label[picks], "y_score": self.cells.score[picks]}
        if any(np.any(kind.rate != 1.0) for kind in self._kinds):
            sample["sample_weight"] = weights
        if any(kind.size > 1 for kind in self._kinds):
            sample["groups"] = np.repeat(np.arange(len(sizes)), sizes)
        return sample


def strata(light, rate):
    return [Kind(light, fixed=True), Kind(1 - light, rate, fixed=True)]


def shared_out(parts, **columns):
    """A kind for each of `parts`, scaled to add up to every cell."""
    total = sum(parts)
    return [
        Kind(part / total, **{name: values[place] for name, values in columns.items()})
        for place, part in enumerate(parts)
    ]


def crossed(first, second):
    return lambda cells: [
        Kind(a.part * b.part, a.rate * b.rate, max(a.size, b.size), a.copies and b.copies)
        for a in first(cells)
        for b in second(cells)
    ]


def score_bands(cells):
    return [Kind(rate=np.select([cells.depth < 1.5, cells.depth < 5], [1, 0.2], 0.02))]


def alarms_and_the_rest(cells):
    return strata(cells.alarm * 1.0, 0.02)


def smooth_in_score(cells):
    return [Kind(rate=1 / (1 + cells.depth))]


def bands_above_the_threshold(cells):
    """The threshold reaches a little way into the thin stratum."""
    return [Kind(rate=np.where(cells.depth < 0.85, 1, 0.02))]


def thinned_negatives(cells):
    return [Kind(rate=np.where(cells.label, 1, 0.1))]


def old_rule(cells, rate=0.02):
    """It flags most real alarms, few of the model's errors, and some other items."""
    others = min(cells.source.share(cells.cut), 0.5)
    flagged = np.where(cells.alarm, np.where(cells.label, 0.97, 0.3), cells.label * 0.3)
    return strata(np.where(cells.alarm | cells.label, flagged, others), rate)


def old_rule_with_few_others(cells):
    return old_rule(cells, rate=0.002)


def old_model(cells, noise=0.15):
    """A noisy copy of the score, so that the weights nearly follow it."""
    share = cells.source.share(cells.cut)
    lead = ndtri(share) - ndtri(np.minimum(cells.depth * share, 1 - HAIR))
    return strata(ndtr(lead / noise - cells.wrong * np.where(cells.alarm, 1, -1) * 0.5), 0.02)


def nearly_the_same_model(cells):
    """So close a copy that often every flagged item in a sample outscores all the others."""
    return old_model(cells, noise=0.03)


def languages(cells):
    """Three of them. The model errs most in the one that is sampled least."""
    parts = [np.where(cells.wrong, *each) for each in ((0.1, 0.45), (0.2, 0.45), (0.7, 0.1))]
    return shared_out(parts, rate=[1, 0.4, 0.05])


def months(cells):
    """Each older month is sampled less, and has more errors."""
    age = np.arange(12)
    return shared_out([np.where(cells.wrong, 1.25, 0.8) ** each for each in age], rate=0.7**age)


def propensities(cells):
    """Log-normal weights of many values, with the errors among the heaviest."""
    z = np.linspace(-2.5, 3.5, 25)
    return shared_out([np.exp(-((x - 1.5 * cells.wrong) ** 2) / 2) for x in z], rate=np.exp(-z))


def plain_groups(cells):
    sizes = np.arange(1, 25)
    return shared_out(list(sizes * 0.6**sizes), size=sizes)


def authors(cells):
    """Large groups whose items have nothing in common."""
    return [Kind(size=20, copies=False)]


def heavy_tailed_groups(cells, tilt=0.0):
    """Pareto sizes, with a tail index of 1.5."""
    sizes = np.unique(np.geomspace(1, 500, 18).round().astype(int))
    return shared_out([size ** (tilt * cells.wrong - 0.5) for size in sizes], size=sizes)


def large_groups_err(cells):
    return heavy_tailed_groups(cells, tilt=0.7)


def campaigns(cells):
    """Single items, and floods of 40 copies that hold most of the errors."""
    return shared_out(
        [np.where(cells.wrong, 0.3, 0.9), np.where(cells.wrong, 0.7, 0.1)], size=[1, 40]
    )


def few_groups(cells):
    """About ten sources of unrelated items, of which one or two hold most of the errors."""
    size = int(min(ALARMS / cells.source.share(cells.cut), MOST_ITEMS) / 10)
    bad = np.where(cells.wrong, 0.6, 0.1)
    return [Kind(part, size=size, copies=False) for part in (bad, 1 - bad)]


def rule_inside_the_alarms(cells):
    """It flags only alarms, so a sample often looks just like `alarms_and_the_rest`."""
    return strata(cells.alarm * np.where(cells.label, 0.99, 0.3), 0.02)


def confirmed_positives(cells):
    """Only positives are flagged, so a sample often looks just like `thinned_negatives`."""
    return strata(cells.label * np.where(cells.alarm, 0.99, 0.3), 0.02)


DESIGNS = {
    "Score bands": score_bands,
    "Alarms and the rest": alarms_and_the_rest,
    "Smooth in the score": smooth_in_score,
    "Negatives thinned": thinned_negatives,
    "Plain groups": plain_groups,
    "Authors": authors,
    "Score bands, negatives thinned": crossed(score_bands, thinned_negatives),
    "Score bands, groups": crossed(score_bands, plain_groups),
    "Bands above the threshold": bands_above_the_threshold,
    "Old rule": old_rule,
    "Old rule, few others": old_rule_with_few_others,
    "Old model": old_model,
    "Languages": languages,
    "Months": months,
    "Propensities": propensities,
    "Score bands, languages": crossed(score_bands, languages),
    "Languages, negatives thinned": crossed(languages, thinned_negatives),
    "Old rule, negatives thinned": crossed(old_rule, thinned_negatives),
    "Old rule, groups": crossed(old_rule, plain_groups),
    "Heavy-tailed groups": heavy_tailed_groups,
    "Large groups err more": large_groups_err,
    "Campaigns": campaigns,
    "Few groups": few_groups,
}
LOOKALIKES = {
    "Nearly the same model": nearly_the_same_model,
    "Rule inside the alarms": rule_inside_the_alarms,
    "Confirmed positives": confirmed_positives,
}
"""Many of their samples are just what a design by score or by label would give."""


def yes_or_no(source):
    return Cells(Population(source.scores >= Cells(source).cut, source.chances), cut=0.5)


def simulated(*shapes):
    return {shape: Cells(population(shape, size=20_000)) for shape in shapes}


def tuning():
    """The populations on which constants were chosen. No quoted figure comes from them."""
    pools, place = sampling.pools(), np.linspace(0, 1, 20_000)
    return {
        **simulated("smooth", "cliff", "plateau"),
        "mostly alarms": Cells(Population(place, 0.6 + 0.35 * place)),
        "smooth, yes or no": yes_or_no(population("smooth", size=20_000)),
        **{name: Cells(pools[name]) for name in ("page_blocks", "supg_ontonotes")},
    }


def held_out():
    pools = sampling.pools()
    return {
        **simulated("two_humps", "bad_top"),
        "sawtooth": Cells(sampling.sawtooth()),
        "two_humps, 11 grades": Cells(population("two_humps", size=20_000, levels=11)),
        "sms_spam, yes or no": yes_or_no(pools["sms_spam"]),
        **{
            name: Cells(pools[name])
            for name in ("sms_spam", "supg_tacred", "mammography", "campaign", "wilt")
        },
    }


def _keeps(source, threshold, goal):
    return threshold is None or all(getattr(source, n)(threshold) >= x for n, x in goal.items())


@sampling.without_advice()
def trial(cells, design, runs, *, seed=0):
    """Count wrong verdicts with the truth a hair from each floor, and power with room to spare."""
    draw, rng, tally = Sampler(cells, design), np.random.default_rng(seed), Counter(runs=runs)
    for _ in range(runs):
        sample = draw(rng)
        for name, truth in cells.truth.items():
            goal = {name: min(truth + HAIR, 1 - HAIR)}
            checked = cw.check(**sample, threshold=cells.cut, **goal)
            estimate = getattr(checked, name)
            tally[f"check {name}"] += checked.verdict == "met"
            tally[f"outside {name}"] += estimate.value is not None and not (
                estimate.low <= truth <= estimate.high
            )
            chosen = cw.threshold(**sample, **goal).threshold
            tally[f"threshold {name}"] += not _keeps(cells.source, chosen, goal)
            easy = {name: round(max(truth - ROOM, truth / 2), 2)}
            tally[f"met {name}"] += cw.check(**sample, threshold=cells.cut, **easy).verdict == "met"
            if name == "precision" and (found := cw.threshold(**sample, **easy).threshold):
                tally["recall kept"] += cells.source.recall(found)
    return tally


WRONG = [f"{call} {name}" for call in ("check", "threshold") for name in ("precision", "recall")]
OUTSIDE = ["outside precision", "outside recall"]


def table(populations, designs, runs):
    """The population with most wrong verdicts gets fresh runs, since chance picked it too."""
    for name, design in designs.items():
        tallies = {cells: trial(cells, design, runs) for cells in populations.values()}
        total = sum(tallies.values(), Counter())
        mean = Counter({key: value / total["runs"] for key, value in total.items()})
        worst = max(tallies, key=lambda cells: sum(tallies[cells][key] for key in WRONG))
        again = trial(worst, design, 5 * runs, seed=1)
        yield (
            name,
            *(f"{mean[key]:.1%}" for key in WRONG),
            f"{max(again[key] for key in WRONG) / again['runs']:.1%}",
            *(f"{1 - mean[key]:.1%}" for key in OUTSIDE),
            *(f"{mean[f'met {measure}']:.0%}" for measure in ("precision", "recall")),
            f"{mean['recall kept']:.2f}",
        )


def as_table(sample, **more):
    names = {"y_true": "label", "y_score": "score", "groups": "group"}
    return pl.DataFrame({names.get(key, key): values for key, values in sample.items()} | more)


def in_periods(draw, rng, periods):
    """Fresh samples end to end. No group spans two of them."""
    tables = [as_table(draw(rng)).with_columns(period=number) for number in range(periods)]
    table = pl.concat(tables)
    if "group" in table.columns:
        table = table.with_columns(pl.col("group") * periods + pl.col("period"))
    return table


@sampling.without_advice()
def other_calls(cells, design, runs, *, seed=0):
    """Count the wrong verdicts of the other calls, with precision a hair from its floor."""
    draw, rng, tally = Sampler(cells, design), np.random.default_rng(seed), Counter(runs=runs)
    source, truth = cells.source, cells.truth["precision"]
    goal, fixed = {"precision": truth + HAIR}, {"threshold": cells.cut, "human_labels": True}
    for _ in range(runs):
        sample = draw(rng)
        band = cw.band(**sample, **goal, recall=0.9)
        kept = _keeps(source, band.upper, goal) and _keeps(source, band.lower, {"recall": 0.9})
        tally["band"] += not kept
        models = {"a": sample["y_score"], "b": rng.permutation(sample["y_score"])}
        design_of = {key: sample[key] for key in ("sample_weight", "groups") if key in sample}
        ranked = cw.rank(sample["y_true"], models, **goal, **design_of).models
        tally["rank"] += not _keeps(source, ranked.filter(model="a")["threshold"].item(), goal)
        table = as_table(sample, part=rng.integers(2, size=len(sample["y_true"])))
        sliced = cw.slices(table, by="part", **fixed, **goal)
        tally["slices"] += "met" in sliced.slices["verdict"]
        periods = in_periods(draw, rng, 8)
        tally["watch"] += cw.watch(periods, over="period", **fixed, **goal).verdict == "met"
        watched = cw.watch(periods, over="period", **fixed, precision=truth)
        tally["fall"] += "not_met" in watched.periods["verdict"]
    return tally


CALLS = ("band", "rank", "slices", "watch", "fall")
CALL_HEADS = ("`band`", "`rank`", "`slices`", "`watch`, met", "`watch`, a fall in any period")


def other_table(populations, designs, runs):
    for name, design in designs.items():
        total = sum((other_calls(cells, design, runs) for cells in populations.values()), Counter())
        yield name, *(f"{total[key] / total['runs']:.1%}" for key in CALLS)


def heavy_tail(index, role, runs, *, units=200):
    """Wrong verdicts on a list of alarms with Pareto weights or groups, whose large ones err."""
    sizes, rng, wrong = np.arange(1, 2001), np.random.default_rng(0), 0
    chances, errs = sizes ** -(index + 1), 0.75 * (1 - sizes**-0.4)
    truth = 1 - np.average(errs, weights=chances * sizes)
    for _ in range(runs):
        drawn = rng.choice(len(sizes), units, p=chances / chances.sum())
        rows = np.arange(units).repeat(sizes[drawn] if role == "groups" else 1)
        labels = (rng.random(units) > errs[drawn])[rows]
        design = {role: rows if role == "groups" else sizes[drawn]}
        goal = {"precision": truth + HAIR}
        wrong += cw.check(labels, np.ones(len(rows)), **goal, **design).verdict == "met"
    return wrong


POOL, RANDOM_LABELS = 30_000, 900
SOME = 3
"""Power and the modelled interval are measured in one of so many runs."""


@dataclass(frozen=True)
class Queue:
    """Items of each cell reach a queue with the chance that `takes` gives; others may be drawn.

    A random sample `of_all` items is drawn first, and the queue never sees it. With `strata`, each
    item has one of several rates, and with `sizes` it comes in a group of copies. Of the random
    rows that the model gets wrong, a part is `skipped`.
    """

    takes: Callable = lambda cells: 0.0
    of_all: bool = False
    strata: Callable | None = None
    sizes: Callable | None = None
    skipped: float = 0
    items: int = POOL
    labels: int = RANDOM_LABELS

    def __call__(self, cells, rng):
        """A whole pool, with each row's `chance` of a label and its `truth`; and how to read it."""
        picks, group = self._items(cells, rng)
        table = {"score": cells.score[picks], "truth": cells.label[picks]}
        unit = np.arange(len(picks)) if group is None else group
        chance, reading = np.ones(len(picks)), {"random_rows": "source=random"}
        if self.strata:
            kinds = self.strata(cells)
            parts = np.cumsum([kind.part + 0 * cells.mass for kind in kinds], axis=0)[:-1, picks]
            table["stratum"] = (rng.random(len(picks)) > parts).sum(axis=0)
            chance = np.array([kind.rate for kind in kinds])[table["stratum"]]
            reading = {"columns": {"stratum": "stratum"}}
        queued = rng.random(len(picks))[unit] < (self.takes(cells) + 0 * cells.mass)[picks]
        chance = np.minimum(chance * self.labels / chance.sum(), 1)
        drawn = rng.random(len(picks))[unit] < chance
        random = drawn & (self.of_all | ~queued)
        known = (drawn | queued) & ~(
            random & cells.wrong[picks] & (rng.random(len(picks)) < self.skipped)
        )
        table |= {"chance": np.where(queued, 1, chance), "drawn": drawn, "asked": drawn | queued}
        table |= {} if group is None else {"group": group}
        source = pl.Series(["", "queue", "random"]).gather(np.where(random, 2, queued))
        label = pl.when(pl.Series(known)).then("truth")
        frame = pl.DataFrame(table).with_columns(source=source, label=label)
        return frame, reading | {"blank": "unknown", "human_labels": True}

    def _items(self, cells, rng):
        if self.sizes is None:
            return np.repeat(np.arange(len(cells.mass)), rng.poisson(self.items * cells.mass)), None
        kinds = self.sizes(cells)
        groups = [rng.poisson(self.items * cells.mass * k.part / k.size) for k in kinds]
        picks = np.concatenate([np.repeat(np.arange(len(cells.mass)), each) for each in groups])
        sizes = np.repeat([kind.size for kind in kinds], [each.sum() for each in groups])
        return picks.repeat(sizes), np.arange(len(sizes)).repeat(sizes)


def by_the_old_rule(cells):
    return old_rule(cells)[0].part


def top_alarms(cells):
    """Every item above a stricter threshold than the one that is checked."""
    return 1.0 * (cells.depth < 0.7)


def user_reports(cells):
    return np.where(cells.label, 0.3, 0.005)


def confirmed(cells):
    return cells.label * np.where(cells.alarm, 0.7, 0.2)


def appeals(cells):
    """People appeal against alarms, and mostly against false ones."""
    return cells.alarm * np.where(cells.label, 0.05, 0.5)


def never_sampled(cells):
    """A twentieth of the items, with more of the errors, has no chance of a label."""
    part = np.where(cells.wrong, 0.1, 0.05)
    return [Kind(1 - part), Kind(part, rate=0.0)]


QUEUES = {
    "Old rule": Queue(by_the_old_rule),
    "Top alarms": Queue(top_alarms),
    "User reports": Queue(user_reports),
    "Confirmed positives": Queue(confirmed),
    "Appeals": Queue(appeals),
    "User reports, sample of all items": Queue(user_reports, of_all=True),
    "Confirmed positives, sample of all items": Queue(confirmed, of_all=True),
    "Old rule, groups": Queue(by_the_old_rule, sizes=plain_groups, labels=3 * RANDOM_LABELS),
    "User reports, campaigns": Queue(user_reports, sizes=campaigns, labels=3 * RANDOM_LABELS),
    "Old rule, errors left blank": Queue(by_the_old_rule, skipped=0.3),
    "Strata: languages": Queue(strata=languages),
    "Strata: 12 months": Queue(strata=months),
    "Strata: one never sampled": Queue(strata=never_sampled),
}


def old_rule_case(rng):
    """100,000 items, of which an old rule flags 2,000, with 300 labels in each of the two strata.

    The model alarms on 1,000 flagged items, 95% of them real, and on 300 others, 20% of them real.
    """
    sizes = rng.multinomial(100_000, np.array([1_000, 1_000, 300, 97_700]) / 100_000)
    kind = np.repeat(np.arange(4), sizes)
    flagged, truth = kind < 2, rng.random(len(kind)) < np.array([0.95, 0.1, 0.2, 0.002])[kind]
    drawn = np.zeros(len(kind), bool)
    for stratum in (flagged, ~flagged):
        drawn[rng.choice(np.flatnonzero(stratum), 300, replace=False)] = True
    score = (rng.random(len(kind)) + (kind % 2 == 0)) / 2
    label = pl.when(pl.Series(drawn)).then(pl.Series(truth))
    return pl.DataFrame({"score": score, "stratum": flagged}).with_columns(label=label)


def old_rule_trial(runs):
    """Precision is 77.7% at every threshold from 0.5 up, and lower under it."""
    rng, truth, tally = np.random.default_rng(0), 1_010 / 1_300, Counter()
    for _ in range(runs):
        counts = read_counts(old_rule_case(rng), None, {}, at=0.5)[0]
        for floor in (0.85, truth + HAIR, 0.65):
            tally["check", floor] += _checked(counts, 0.5, {"precision": floor})
            tally["threshold", floor] += _chosen(counts, {"precision": floor}) is not None
        low, high = counts.ratios_at(0.5)[0].bounds(0.95)
        tally["covered"] += low <= truth <= high
    for floor in (0.85, truth + HAIR, 0.65):
        met = (f"{tally[call, floor] / runs:.1%}" for call in ("check", "threshold"))
        yield f"{floor:.1%}", *met, f"{tally['covered'] / runs:.1%}"


def _checked(counts, threshold, goal):
    """Whether `cw.check` says met. One reading of a pool then serves every question."""
    tests = Goal(**goal).floored(*counts.ratios_at(threshold)[:2])
    return check_verdict(tests, 0.05, 1) == "met"


def _chosen(counts, goal):
    """What `cw.threshold` promises."""
    goal = Goal(**goal)
    certified = goal_tests(goal, counts).certified(counts.precision(), counts.recall())
    return counts.thresholds[best_row(goal, counts, certified)] if certified.any() else None


def rivals(pool):
    """The same labels as weights alone, and those that were drawn at random alone."""
    for name, rows in (("weights", pool.filter("asked")), ("random", pool.filter("drawn"))):
        weights = 1 / rows["chance"] if name == "weights" or "stratum" in rows else None
        beside = {"sample_weight": weights, "groups": rows.get_column("group", default=None)}
        labels = rows["label"] if rows["label"].has_nulls() else rows["truth"].to_numpy()
        blank = {"blank": "unknown"} if rows["label"].has_nulls() else {}
        yield name, read_counts(labels, rows["score"].to_numpy(), beside | blank)[0]


def pool_trial(cells, queue, runs, *, seed=0):
    """As `trial`, with the whole pool; and the power of the same labels without it."""
    rng, tally = np.random.default_rng(seed), Counter(runs=runs)
    for run in range(runs):
        pool, reading = queue(cells, rng)
        table = pool.drop("truth", "chance", "drawn", "asked")
        counts = read_counts(table, None, reading, at=cells.cut)[0]
        for (name, truth), ratio in zip(
            cells.truth.items(), counts.ratios_at(cells.cut), strict=False
        ):
            goal = {name: min(truth + HAIR, 1 - HAIR)}
            tally[f"check {name}"] += _checked(counts, cells.cut, goal)
            tally[f"threshold {name}"] += not _keeps(cells.source, _chosen(counts, goal), goal)
            sides = ratio.p_value(truth), ratio.flipped().p_value(1 - truth)
            tally[f"outside {name}"] += min(sides) < 0.025
        missed = pool.filter("truth", pl.col("score") < cells.cut).height
        split = counts.split(cells.cut, None)
        cautious = split.missed(0.95)
        tally["outside missed"] += not cautious.low <= missed <= cautious.high
        if run % SOME:
            continue
        tally["some"] += 1
        if (modelled := split.modelled(0.95).missed).value is not None:
            tally["modelled"] += 1
            tally["inside modelled"] += modelled.low <= missed <= min(modelled.high, cautious.high)
        easy = {"precision": round(max(cells.truth["precision"] - ROOM, 0.1), 2)}
        for name, each in (("pool", counts), *rivals(pool)):
            tally[f"met, {name}"] += _checked(each, cells.cut, easy)
            if (chosen := _chosen(each, easy)) is not None:
                tally[f"kept, {name}"] += cells.source.recall(chosen)
    return tally


def other_calls_on_a_pool(cells, queue, rng):
    """Whether each of `CALLS` gave a wrong verdict, with precision a hair from its floor."""
    pool, reading = queue(cells, rng)
    table, source = pool.drop("truth", "chance", "drawn", "asked"), cells.source
    truth, fixed = cells.truth["precision"], {"threshold": cells.cut, **reading}
    goal = {"precision": truth + HAIR}
    band = cw.band(table, **goal, recall=0.9, **reading)
    models = table.with_columns(other=pl.col("score").shuffle(0))
    ranked = cw.rank(models, models=["score", "other"], **goal, **reading).models
    parted = table.with_columns(part=rng.integers(4, size=table.height))
    return (
        not (_keeps(source, band.upper, goal) and _keeps(source, band.lower, {"recall": 0.9})),
        not _keeps(source, ranked.filter(model="score")["threshold"].item(), goal),
        "met" in cw.slices(parted, by="part", **fixed, **goal).slices["verdict"],
        cw.watch(parted, over="part", **fixed, **goal).verdict == "met",
        "not_met" in cw.watch(parted, over="part", **fixed, precision=truth).periods["verdict"],
    )


def pool_table(populations, queues, runs):
    for name, queue in queues.items():
        each = enumerate(populations.values())
        total = sum((pool_trial(cells, queue, runs, seed=at) for at, cells in each), Counter())
        mean = Counter({key: value / total["runs"] for key, value in total.items()})
        ways = ("pool", "weights", "random")
        yield (
            name,
            *(f"{mean[key]:.1%}" for key in WRONG),
            *(f"{1 - mean[key]:.1%}" for key in (*OUTSIDE, "outside missed")),
            f"{total['inside modelled'] / total['modelled']:.1%}" if total["modelled"] else "",
            " / ".join(f"{total[f'met, {way}'] / total['some']:.0%}" for way in ways),
            " / ".join(f"{total[f'kept, {way}'] / total['some']:.2f}" for way in ways),
        )


def main_on_pools(runs=50, which="held_out"):
    runs, populations = int(runs), {"held_out": held_out, "tuning": tuning}[which]()
    show(
        f"An old rule's strata, {10 * runs} runs",
        ("Floor", "`check` met", "`threshold` met", "Precision covered"),
        old_rule_trial(10 * runs),
    )
    heads = (
        "Design",
        *(f"Wrong `{key.replace(' ', '`, ')}" for key in WRONG),
        *("Precision covered", "Recall covered", "Missed covered", "Modelled covered"),
        *(f"{what}: pool / weights / random rows" for what in ("Met", "Recall kept")),
    )
    over = f"{runs} runs on each of {len(populations)} populations"
    show(f"Queues and strata, {over}", heads, pool_table(populations, QUEUES, runs))
    rare = simulated("rare")
    few = {"Old rule": QUEUES["Old rule"]}
    show(f"Rare positives, {10 * runs} runs", heads, pool_table(rare, few, 10 * runs))


def main_on_pool_calls(runs=50, *names):
    """Queues that hold the model's errors, beside a sample that may or may not overlap them."""
    runs, populations = int(runs), held_out()

    def row(name):
        wrong = [
            other_calls_on_a_pool(cells, QUEUES[name], np.random.default_rng([at, run]))
            for at, cells in enumerate(populations.values())
            for run in range(runs)
        ]
        return name, *(f"{share:.1%}" for share in np.mean(wrong, axis=0))

    with sampling.without_advice():
        show(
            f"Wrong verdicts of other calls, {runs} runs on each of {len(populations)} populations",
            ("Design", *CALL_HEADS),
            map(row, names or ("Confirmed positives, sample of all items", "Strata: languages")),
        )


def main(runs, which="held_out"):
    populations = {"held_out": held_out, "tuning": tuning}[which]()
    over = f"{runs} runs on each of {len(populations)} populations"
    heads = (
        *(f"Wrong `{key.replace(' ', '`, ')}" for key in WRONG),
        "Worst population",
        *("Precision covered", "Recall covered", "Precision met", "Recall met", "Recall kept"),
    )
    show(f"Designs, {over}", ("Design", *heads), table(populations, DESIGNS, runs))
    show(f"Lookalikes, {over}", ("Design", *heads), table(populations, LOOKALIKES, runs))
    names = ("Alarms and the rest", "Old rule", "Languages")
    designs = {name: DESIGNS[name] for name in (*names, "Large groups err more", "Campaigns")}
    show(
        f"Wrong verdicts of other calls, {runs // 2} runs on each population",
        ("Design", *CALL_HEADS),
        other_table(populations, designs, runs // 2),
    )
    roles, many = ("groups", "sample_weight"), 30 * runs
    show(
        f"Wrong `met` on 200 alarms with a Pareto tail, {many} runs",
        ("Tail index", "Groups", "Weights"),
        (
            (index, *(f"{heavy_tail(index, role, many) / many:.1%}" for role in roles))
            for index in (1.1, 1.4, 1.8)
        ),
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["pools"]:
        main_on_pools(*sys.argv[2:])
    elif sys.argv[1:2] == ["pool-calls"]:
        main_on_pool_calls(*sys.argv[2:])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 30, *sys.argv[2:])
