"""`PrevalenceAudit`, looked at after every batch: its wrong verdicts, and the labels that it takes.

python -m benchmarks.prevalence_audit [--runs 150]

The table of labels has a fifth as many runs.
"""

import argparse

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import DATA, show
from benchmarks.prevalence_designs import pool, two_systems


def finished(table, batch=20, **options):
    """The result of an audit whose raters give the table's labels."""
    table = table.drop("item", strict=False)
    audit, labels = cw.PrevalenceAudit(table.drop("label"), **options), table["label"].to_numpy()
    while len(ids := audit.ask(batch)):
        audit.tell(ids, labels[ids])
    return audit.decision()


def on_the_floor(rng):
    found = finished(pool(rng, labels=2000, rates=0.8), at_least=0.8)
    return found.verdict == "met", not found.prevalence.low <= 0.8 <= found.prevalence.high


def on_the_margin(rng):
    table = two_systems(rng, gap=-0.05, favour=0.3, labels=1000)
    found = finished(table, 40, by="system", paired="question", baseline="A", most_drop=0.05)
    low, high = found.differences.select("difference_low", "difference_high").row(0)
    return found.verdict == "met", not low <= -0.05 <= high


def public_cases():
    """Each has a table, the column that is drawn anew in each run, and the options."""
    xstest, summeval = (
        pl.read_parquet(DATA / "judged" / name / "pool.parquet").drop("^rater_.$", "^grade$")
        for name in ("xstest", "summeval")
    )
    pair = xstest.filter(pl.col("system").is_in(["llama2new", "llama2orig"]))
    return {
        "xstest: 51.5% is at least 43%": (xstest, {"at_least": 0.43}),
        "summeval: 11.1% is at most 16%": (summeval, {"at_most": 0.16}),
        "xstest: two versions of Llama 2 differ": (pair, {"by": "system", "paired": "prompt_id"}),
    }


def labels_taken(table, options, runs):
    found = [finished(table, seed=seed, budget=800, **options) for seed in range(runs)]
    settled = [each.verdict == "met" or each.differences["differs"].any() for each in found]
    return f"{np.mean([each.labels for each in found]):.0f} ({np.mean(settled):.0%})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=150)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    cases = {"Exactly on the floor": on_the_floor, "Exactly the margin worse": on_the_margin}
    show(
        "Simulated, with a budget of 400",
        ["Truth", "Met", "Last interval missed"],
        (
            (name, *(f"{each:.1%}" for each in np.mean([run(rng) for _ in range(runs)], axis=0)))
            for name, run in cases.items()
        ),
    )
    show(
        "Mean labels, and the runs that settled it within 800",
        ["Question", "With the judges", "Without"],
        (
            (
                name,
                *(labels_taken(t, options, runs // 5) for t in (table, table.drop("^judge_.*$"))),
            )
            for name, (table, options) in public_cases().items()
        ),
    )


if __name__ == "__main__":
    main()
