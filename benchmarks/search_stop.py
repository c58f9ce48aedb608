"""How much of nine reviews is read before a proven stop, and how often the target is missed.

    python -m benchmarks.search_stop

Searches on fixed rankings are cheap enough to count misses. Whole searches, which retrain and start
from no labels, confirm them. The three `review_` pools shaped the defaults; the other six did not.
"""

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import DATA, show
from crywolf.jobs.search.stopping import needed
from tests.jobs.search.stopping_runs import FixedView

TUNED = ("review_ace", "review_software", "review_opioids")
HELD_OUT = ("antipsychotics", "beta_blockers", "calcium", "nsaids", "triptans", "urinary")
RANKINGS, RUNS_EACH, WHOLE_RUNS, BATCH = 3, 20, 3, 20


def review(name):
    pool = pl.read_parquet(DATA / ("reviews" if name in HELD_OUT else "pools") / name / "*.parquet")
    return pool["text"].fill_null("").to_list(), pool["label"].to_numpy().astype(bool)


def ranked_labels(texts, labels, seed):
    """The labels in the order in which the model alone reads, from a positive and a negative."""
    rng, pool = np.random.default_rng(seed), cw.Search(texts)._run.pool
    labels = labels[pool.as_given(pool.ids)]
    rows = np.array([rng.choice(np.flatnonzero(labels == each)) for each in (True, False)])
    while labels[rows].sum() < labels.sum():
        order = np.argsort(-pool.scores(None, rows, labels[rows], seed=seed))
        rows = np.append(rows, order[~np.isin(order, rows)][:BATCH])
    return np.append(labels[rows], np.zeros(len(labels) - len(rows), bool))


def to_the_end(search, labels):
    """The share read, and whether the target was missed."""
    while len(ids := search.ask(BATCH)):
        search.tell(ids, labels[ids])
    missed = len(search.found) < needed(int(labels.sum()), search.design.recall)
    return len(search.draws) / len(labels), missed


def on_ranking(labels, seed, recall=0.95):
    search = cw.Search(np.zeros(len(labels)), recall=recall, seed=seed)
    pool = search._run.pool
    pool.views = [FixedView(-pool.as_given(pool.ids).astype(float))]
    return to_the_end(search, labels)


def figures(name):
    texts, labels = review(name)
    rankings = [ranked_labels(texts, labels, seed) for seed in range(RANKINGS)]
    seeds = range(100, 100 + RANKINGS * RUNS_EACH)
    fixed = [on_ranking(rankings[seed % RANKINGS], seed) for seed in seeds]
    lower = [on_ranking(rankings[seed % RANKINGS], seed, 0.9)[0] for seed in seeds[:9]]
    whole = [to_the_end(cw.Search(texts, seed=seed), labels) for seed in range(WHOLE_RUNS)]
    replay = cw.simulate_search(texts, labels, strategies="mix", runs=WHOLE_RUNS).strategies
    replayed = replay["read_to_stop"][0], 1 - replay["runs_on_target"][0] / WHOLE_RUNS
    return [*np.mean(fixed, axis=0), *np.mean(whole, axis=0), *replayed, np.mean(lower)]


def with_means(found):
    """A row for each review, and the means of those that shaped the defaults, the rest and all."""
    groups = {"The first three": TUNED, "The six held out": HELD_OUT, "All nine": TUNED + HELD_OUT}
    means = {title: np.mean([found[n] for n in names], axis=0) for title, names in groups.items()}
    return [[name, *(f"{share:.1%}" for share in row)] for name, row in (found | means).items()]


if __name__ == "__main__":
    ways = "Fixed rankings", "Whole searches", "Replays"
    show(
        f"Read before the stop: {RANKINGS * RUNS_EACH} runs on fixed rankings, {WHOLE_RUNS} others",
        ["Review", *(head for way in ways for head in (way, "Missed")), "Fixed, target 90%"],
        with_means({name: figures(name) for name in TUNED + HELD_OUT}),
    )
