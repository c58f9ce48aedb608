"""One audit for all rules or classes: its missed promises, and the reading that it saves.

python -m benchmarks.joint promise|reading|classes [RUNS] [SETTING...]

A table stands for the population. Each run draws its pool from it with replacement, and applies the
thresholds to the whole table. `banking77` and the simulated rules chose the constants.
"""

import sys

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import DATA, show
from benchmarks.rules_promise import on_the_floor, overlapping, real_classes, real_rules

BATCH = 300


def settings():
    """The population, the floors, the pool's size and the budget."""
    return {
        "mlma": (*real_rules("mlma"), 13_000, 1000),
        "openai_moderation": (*real_rules("openai_moderation"), 13_000, 1000),
        "simulated, heavy overlap": (*overlapping(3), 10_000, 400),
        "simulated, on the floor": (*copies_on_the_floor(), 10_000, 400),
    }


def copies_on_the_floor():
    """The worst case, with the most leakage: three rules with one label and nearly one score."""
    table, floors = on_the_floor(1)
    rng, ((rule, floor),) = np.random.default_rng(0), floors.items()
    label, score = table[f"label_{rule}"], table[f"score_{rule}"]
    columns = {f"label_{n}r": label for n in range(3)}
    columns |= {f"score_{n}r": score + rng.normal(0, 0.02, len(table)) for n in range(3)}
    return pl.DataFrame(columns), {f"{n}r": floor + 0.004 for n in range(3)}


class Truth:
    """One rule's precision and recall at any threshold."""

    def __init__(self, table, rule):
        ranked = table.sort(f"score_{rule}", descending=True)
        self.falling = -ranked[f"score_{rule}"].to_numpy()
        self.found = ranked[f"label_{rule}"].to_numpy().cumsum()

    def at(self, threshold):
        if threshold is None:
            return 1.0, 0.0
        acts = np.searchsorted(self.falling, -threshold, "right")
        return self.found[acts - 1] / acts, self.found[acts - 1] / self.found[-1]


def joint(pool, floors, budget, seed, *, together=False, late=False):
    """The audit, and its thresholds after each batch. `late` answers come a batch behind."""
    audit = cw.RulesAudit(
        pool.select("^score_.*$"), precision=floors, budget=budget, seed=seed, together=together
    )
    labels = pool.select(**{rule: f"label_{rule}" for rule in floors}).to_numpy()
    seen, held = [], []
    while len(ids := audit.ask(BATCH // (1 + late)).tolist()) or held:
        due, held = (held, ids) if late else (ids, [])
        audit.tell(due, [[r for r, y in zip(floors, labels[i], strict=True) if y] for i in due])
        seen.append([audit.part(rule).threshold for rule in floors])
    return audit, seen


def pools(table, size, runs):
    rng = np.random.default_rng(0)
    return ((seed, table[rng.integers(len(table), size=size)]) for seed in range(runs))


def missed(pool, floors, budget, seed, truths, *, together):
    """Whether each rule was ever shown a wrong threshold, which covers every way of stopping.

    Every other run has late answers.
    """
    seen = joint(pool, floors, budget, seed, together=together, late=seed % 2)[1]
    precision = [[t.at(x)[0] for t, x in zip(truths, own, strict=True)] for own in seen]
    return (np.array(precision) < [*floors.values()]).any(axis=0)


def promise(runs, table, floors, size, budget):
    truths = [Truth(table, rule) for rule in floors]
    alone, together = (
        np.array(
            [missed(p, floors, budget, s, truths, together=t) for s, p in pools(table, size, runs)]
        )
        for t in (False, True)
    )
    return f"{alone.mean(axis=0).max():.1%}", f"{together.any(axis=1).mean():.1%}"


def separate(pool, floors, budget, seed):
    """The labels asked, the distinct items among them, and the thresholds."""
    asked, thresholds = [], []
    for rule, floor in floors.items():
        audit = cw.Audit(
            pool[f"score_{rule}"].to_numpy(), precision=floor, budget=budget, seed=seed
        )
        while len(ids := audit.ask(max(budget // 8, 25))):
            audit.tell(ids, pool[f"label_{rule}"].to_numpy()[ids])
            asked += ids.tolist()
        thresholds.append(audit.threshold)
    return len(asked), len(set(asked)), thresholds


def reading(runs, table, floors, size, budget):
    """Separate audits with equal budgets, interpolated to the same mean recall."""
    truths, factors = [Truth(table, rule) for rule in floors], (1, 1.5, 2.25, 3.5)

    def recall(thresholds):
        return np.mean([t.at(x)[1] for t, x in zip(truths, thresholds, strict=True)])

    ours, theirs = [], []
    for seed, pool in pools(table, size, runs):
        audit, seen = joint(pool, floors, budget, seed)
        ours.append((len(audit.draws), recall(seen[-1])))
        each = (separate(pool, floors, round(f * budget / len(floors)), seed) for f in factors)
        theirs.append([(asked, distinct, recall(found)) for asked, distinct, found in each])
    (read, reached), (asked, distinct, recalls) = np.mean(ours, 0), np.mean(theirs, 0).T
    ratios = (np.interp(reached, recalls, n, np.nan, np.nan) / read for n in (asked, distinct))
    curve = ", ".join(f"{r:.3f} from {n:,.0f}" for r, n in zip(recalls, asked, strict=True))
    return f"{read:,.0f}", f"{reached:.3f}", curve, *(f"{each:.2f}" for each in ratios)


def elevens():
    """Seven models, each of which picks among eleven of `banking77`'s classes.

    A fifth of each one's items are of other classes, so that it must be wrong on them.
    """
    table = pl.read_parquet(DATA / "multiclass" / "banking77" / "pool.parquet")
    for first in range(7):
        columns = table.select("^prob_.*$").columns[first::7]
        names, own = pl.Series(columns).str.strip_prefix("prob_"), table.select(columns)
        picks = table.select(
            "label",
            prediction=names.gather(own.to_numpy().argmax(axis=1)),
            confidence=own.max_horizontal(),
        )
        picks = picks.with_columns(pl.col("confidence") / own.sum_horizontal())
        is_theirs = pl.col("label").is_in(names.implode())
        yield pl.concat([picks.filter(is_theirs), picks.filter(~is_theirs).sample(110, seed=0)])


def class_settings():
    return {
        "clinc_domains": ([real_classes("clinc_domains")],),
        "banking77, by elevens": ([*elevens()],),
    }


def classes(runs, tables, floor=0.9, budget=1000):
    """The share accepted from chosen and from random labels, and the worst class's misses."""
    rng, shares, wrong = np.random.default_rng(0), [], {}
    for seed in range(runs):
        table = tables[seed % len(tables)]
        pool, others = table[rng.integers(len(table), size=5500)], table["label"].unique().to_list()
        audit = cw.ClassAudit(
            pool.drop("label"), accuracy=floor, budget=budget, seed=seed, others=others
        )
        while len(ids := audit.ask(BATCH)):
            audit.tell(ids, pool["label"][ids])
        chosen = {name: audit.part(name).threshold for name in pool["prediction"].unique()}
        found = cw.accept(pool[:budget], accuracy=floor, per_class=True).decisions
        taken = [
            table.filter(
                pl.col("confidence")
                >= pl.col("prediction").replace_strict(cuts, default=None, return_dtype=pl.Float64)
            )
            for cuts in (chosen, {name: each.threshold for name, each in found.items()})
        ]
        shares.append([len(each) / len(table) for each in taken])
        right = (pl.col("label") == pl.col("prediction")).mean()
        for name, accuracy in taken[0].group_by("prediction").agg(right).rows():
            wrong[name] = wrong.get(name, 0) + (accuracy < floor)
    gain = np.subtract(*np.transpose(shares))
    return (
        *(f"{each:.3f}" for each in np.mean(shares, axis=0)),
        f"{gain.mean():+.3f} ± {gain.std() / runs**0.5:.3f}",
        f"{max(wrong.values(), default=0) * len(tables) / runs:.1%}",
    )


HEADS = {
    promise: ("Worst rule's misses", "Any rule's, with together"),
    reading: ("Items read", "Mean recall", "Separate audits", "Ratio", "Sharing answers"),
    classes: ("Chosen labels", "Random labels", "Gain", "Worst class's misses"),
}

if __name__ == "__main__":
    measure = next(each for each in HEADS if each.__name__ == sys.argv[1])
    runs, names = int(sys.argv[2]) if sys.argv[2:] else 500, sys.argv[3:]
    every = class_settings() if measure is classes else settings()
    rows = ((name, *measure(runs, *every[name])) for name in names or every)
    show(f"{runs:,} runs", ("Setting", *HEADS[measure]), rows)
