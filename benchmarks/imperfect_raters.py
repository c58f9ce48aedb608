"""What skips cost an audit, and how well the estimates against a panel cover.

python -m benchmarks.imperfect_raters
"""

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.audit_runs import read_pool
from benchmarks.measure import DATA, show
from crywolf.simulate.populations import Population

RUNS, SKIPS, POOL = 500, 0.03, 10_000
GOALS = [
    ("sms_spam", {"recall": 0.8}),
    ("sms_spam", {"recall": 0.8, "threshold": 0.3}),
    ("page_blocks", {"precision": 0.8, "threshold": 0.6}),
    ("supg_ontonotes", {"precision": 0.9}),
]


def is_met(labels, scores, goal, seed, *, skips, second):
    """The second rater skips as often as the first."""
    audit, rng = cw.Audit(scores, **goal, seed=seed), np.random.default_rng(seed)

    def tell(ids, rater):
        skipped = rng.random(len(ids)) < skips
        audit.tell(ids, np.where(skipped, None, labels[ids]).tolist(), rater=rater)

    while len(ids := audit.ask(50)):
        tell(ids, "a")
        if second:
            tell(audit.to_ask_again, "b")
    return audit.threshold is not None


def skipping():
    for name, goal in GOALS:
        pool = read_pool(name)
        shares = (
            np.mean([is_met(*pool, goal, seed, skips=skips, second=second) for seed in range(RUNS)])
            for skips, second in ((0, False), (SKIPS, False), (SKIPS, True))
        )
        yield name, ", ".join(f"{k} {v}" for k, v in goal.items()), *(f"{s:.0%}" for s in shares)


def crowd(name):
    """Each simulated rater says yes to an item as often as its real raters did."""
    folder = DATA / "crowd" / name
    said = pl.read_parquet(folder / "ratings.parquet").group_by("item").agg(pl.col("label").mean())
    rows = pl.read_parquet(folder / "items.parquet").join(said, "item").drop_nulls("score")
    scores, one = rows.sort("item").select("score", "label").to_numpy().T
    return Population(scores, one), Population(scores, one**2 * (3 - 2 * one))


def rated_again(single, seed, copies):
    rng = np.random.default_rng(seed)
    picks = rng.integers(len(single.scores), size=POOL // copies).repeat(copies)
    said = rng.random((3, POOL // copies)).repeat(copies, axis=1) < single.chances[picks]
    items = np.arange(POOL)
    pool = {"item": items, "score": single.scores[picks], "group": items // copies}
    audit = cw.Audit(pool, threshold=0.5, seed=seed)
    audit.rate_again(0.25)
    while len(ids := audit.ask(100)):
        audit.tell(ids, said[0, ids.astype(int)], rater="a")
    further = 0
    for rater, labels in zip("bc", said[1:], strict=True):
        audit.tell(ids := audit.to_ask_again, labels[ids.astype(int)], rater=rater)
        further += len(ids)
    return audit.panel().measures, further


def panels():
    for name, copies in (("cebab_complaint", 1), ("md_agreement", 1), ("md_agreement", 50)):
        single, panel = crowd(name)
        found, further = zip(*(rated_again(single, s, copies) for s in range(RUNS)), strict=True)
        for measure in ("precision", "recall"):
            one, truth = (getattr(each, measure)(0.5) for each in (single, panel))
            value, low, high = np.array(
                [[(e := each[measure].panel).value, e.low, e.high] for each in found]
            ).T
            yield (
                name + f", in groups of {copies}" * (copies > 1),
                measure,
                *(f"{each:.3f}" for each in (one, truth, value.mean(), (high - low).mean())),
                f"{np.mean((low <= truth) & (truth <= high)):.1%}",
                f"{np.mean(further):.0f}",
            )


if __name__ == "__main__":
    columns = ["Pool", "Goal", "No skips", "3% skips, one rater", "3% skips, two raters"]
    show(f"Goals met, of {RUNS} audits with 400 labels", columns, skipping())
    columns = ["Set", "Measure", "One rater", "Panel", "Estimate", "Width", "Covered", "Ratings"]
    show(f"A quarter of 400 labels rated again, {RUNS} runs", columns, panels())
