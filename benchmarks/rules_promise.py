"""How often the promises of `rules` and `accept` are missed, each alone and together.

python -m benchmarks.rules_promise [RUNS] [SETTING...]

A pool stands for the population: each run draws its labels with replacement, and applies the
thresholds to the whole pool.
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks import sampling
from benchmarks.measure import DATA, show

FALSE_ALARM = 4
"""What a false alarm costs, in reviews saved."""


@dataclass
class Setting:
    """`pool` has `score_RULE` and `label_RULE`; or `label`, `prediction` and `confidence`."""

    pool: pl.DataFrame
    labels: int
    floors: dict[str, float]
    each: str | None = None

    def decide(self, sample, *, together, costs=None):
        if "prediction" not in self.pool:
            asked = {"each": self.each, "together": together, "costs": costs}
            return cw.rules(sample, precision=self.floors, **asked)
        per_class = self.each is not None
        found = cw.accept(
            sample, accuracy=self.floors[""], per_class=per_class, together=together and per_class
        )
        return found.found

    def columns(self, rule):
        """A rule's scores, and whether acting on each item would be right."""
        pool = self.pool
        if "prediction" in pool:
            return pool["confidence"].to_numpy(), (pool["prediction"] == pool["label"]).to_numpy()
        return pool[f"score_{rule}"].to_numpy(), pool[f"label_{rule}"].to_numpy() == 1


def real_rules(name):
    """The rows that have every label. A rule's floor is its precision at a third of its recall."""
    pool = pl.read_parquet(DATA / "rules" / name / "pool.parquet").drop("item").drop_nulls()
    floors = {}
    for rule in (name.removeprefix("score_") for name in pool.columns if "score_" in name):
        ranked = pool.sort(f"score_{rule}", descending=True)[f"label_{rule}"].to_numpy().cumsum()
        row = np.searchsorted(ranked, ranked[-1] / 3)
        floors[rule] = min(round(float(ranked[row] / (row + 1)), 2), 0.9)
    return pool, floors


def real_classes(name):
    pool = pl.read_parquet(DATA / "multiclass" / name / "pool.parquet")
    chances = pool.select("^prob_.*$")
    names = pl.Series(chances.columns).str.strip_prefix("prob_")
    best = chances.to_numpy().argmax(axis=1)
    return pool.select("label", prediction=names.gather(best), confidence=chances.max_horizontal())


def overlapping(rules=5, size=100_000):
    """Simulated: nine in ten of a rule's positives are shared, as is most of its scores' noise."""
    rng, columns = np.random.default_rng(0), {}
    bad, noise = rng.random(size) < 0.2, rng.normal(size=size)
    for rule in range(rules):
        broken = bad & (rng.random(size) < 0.9)
        columns[f"label_{rule}r"] = broken.astype(np.int8)
        columns[f"score_{rule}r"] = (
            1.5 * (broken + 1.0 * bad) + 0.9 * noise + 0.4 * rng.normal(size=size)
        )
    return pl.DataFrame(columns), {f"{rule}r": 0.85 for rule in range(rules)}


def on_the_floor(rules=5, size=200_000):
    """Simulated, and the worst case: whatever the threshold, precision is just under the floor."""
    rng, columns = np.random.default_rng(0), {}
    for rule in range(rules):
        order = rng.permutation(size)
        columns[f"label_{rule}r"] = (order % 5 > 0).astype(np.int8)
        columns[f"score_{rule}r"] = -order / size
    return pl.DataFrame(columns), {f"{rule}r": 0.8001 for rule in range(rules)}


def settings():
    (mlma, floors), (openai, theirs) = map(real_rules, ("mlma", "openai_moderation"))
    clinc, banking = map(real_classes, ("clinc_domains", "banking77"))
    (shared, alike), (flat, edge) = overlapping(), on_the_floor()
    return {
        "mlma": Setting(mlma, 3000, floors),
        "mlma, each language": Setting(mlma, 3000, floors, "language"),
        "openai_moderation": Setting(openai, 1500, theirs),
        "simulated, heavy overlap": Setting(shared, 2000, alike),
        "simulated, on the floor": Setting(flat, 1000, edge),
        "clinc_domains": Setting(clinc, 1000, {"": 0.9}),
        "clinc_domains, per class": Setting(clinc, 1000, {"": 0.9}, "prediction"),
        "banking77": Setting(banking, 1000, {"": 0.95}),
        "banking77, per class": Setting(banking, 5000, {"": 0.9}, "prediction"),
    }


@sampling.without_advice()
def simulate(setting, runs, *, together):
    """The misses of the worst part and of any; the mean share; the misses of three intervals."""
    rng, pool = np.random.default_rng(0), setting.pool
    columns = {rule: setting.columns(rule) for rule in setting.floors}
    broken = np.any([right for _, right in columns.values()], axis=0)
    slices = pool[setting.each] if setting.each else pl.Series([None] * len(pool))
    within = {name: slices.eq_missing(name).to_numpy() for name in slices.unique()}
    missed, any_missed, shares, uncovered = {}, 0, [], np.zeros(3)
    costs = cw.Costs(volume=1, review_cost=1, false_alarm_cost=FALSE_ALARM)
    for _ in range(runs):
        found = setting.decide(
            pool[rng.integers(len(pool), size=setting.labels)], together=together, costs=costs
        )
        fired, wrong = np.zeros(len(pool), bool), False
        for part in (part for part in found.parts if part.decides):
            scores, right = columns[part.rule]
            acts = within[part.slice] & (scores >= part.decision.threshold)
            short = right[acts].mean() < setting.floors[part.rule]
            missed[part.name] = missed.get(part.name, 0) + short
            fired, wrong = fired | acts, wrong or short
        any_missed += wrong
        shares.append(fired.mean())
        if fired.any():
            truths = [(found.precision, broken[fired].mean()), (found.share, fired.mean())]
            if found.savings:
                saved = fired.mean() - FALSE_ALARM * (fired & ~broken).mean()
                truths.append((found.savings.at["policy"].money, saved))
            uncovered[: len(truths)] += [not each.low <= x <= each.high for each, x in truths]
    return (
        max(missed.values(), default=0) / runs,
        any_missed / runs,
        np.mean(shares),
        uncovered / runs,
    )


def main(runs, names):
    def rows():
        for name, setting in settings().items():
            if names and name not in names:
                continue
            worst, _, share, uncovered = simulate(setting, runs, together=False)
            both = ["", ""]
            if setting.each or len(setting.floors) > 1:
                _, missed, less, also = simulate(setting, runs, together=True)
                both, uncovered = [f"{missed:.1%}", f"{less:.3f}"], np.maximum(uncovered, also)
            outside = [f"{x:.1%}" for x in uncovered]
            if "prediction" in setting.pool:
                outside[-1] = ""
            alone = f"{worst:.1%}", f"{share:.3f}"
            yield name, f"{setting.labels:,}", *alone, *both, *outside

    columns = (
        "Setting",
        "Labels",
        "Worst promise missed",
        "Share",
        "Together: any missed",
        "Share",
    )
    ends = (f"{each} outside its interval" for each in ("Precision", "Share", "Saving"))
    show(f"Promises at 95% confidence, {runs} runs", (*columns, *ends), rows())


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:])
