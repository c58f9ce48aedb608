"""How much of a pool is read to reach 95% recall, beside ASReview 3.

    python -m benchmarks.search PYTHON_WITH_ASREVIEW

Both start from the same positive and negative, and retrain after every 10 labels. Embeddings and
ASReview's runs are kept in the folder for temporary files, under crywolf-search.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import DATA, show
from crywolf.jobs.search.embeddings import embed
from crywolf.jobs.search.stopping import needed

REVIEWS = ("review_ace", "review_software", "review_opioids")
RUNS, BATCH = 5, 10
CACHE = Path(tempfile.gettempdir()) / "crywolf-search"


def vectors_of(name, texts):
    if not (path := CACHE / f"{name}.npy").exists():
        np.save(path, embed(texts))
    return np.load(path)


def asreview_shares(python, name, texts, labels, firsts):
    enough = needed(int(labels.sum()), 0.95)
    if not (path := CACHE / f"{name}-asreview-{RUNS}.json").exists():
        job = {"texts": texts, "labels": labels.tolist(), "firsts": firsts}
        done = subprocess.run(
            [python, "-P", Path(__file__).with_name("search_asreview.py")],
            input=json.dumps(job | {"batch": BATCH, "needed": enough}),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        path.write_text(done.stdout)
    orders = json.loads(path.read_text())["orders"]
    return [share_read(labels, order) for order in orders]


def share_read(labels, order):
    """The share of the pool that had been read, in this order, on reaching 95% recall."""
    return (np.flatnonzero(labels[order])[needed(int(labels.sum()), 0.95) - 1] + 1) / len(labels)


def own_share(texts, labels, first, seed, vectors):
    order = list(first)
    search = cw.Search(texts, known={i: labels[i] for i in first}, seed=seed, vectors=vectors)
    while labels[order].sum() < needed(int(labels.sum()), 0.95):
        if not len(ids := search.ask(BATCH)):
            return 1.0  # It stopped short, which counts as the worst case.
        search.tell(ids, labels[ids])
        order += ids.tolist()
    return share_read(labels, order)


def shares(python, name):
    pool = pl.read_parquet(DATA / "pools" / name / "pool.parquet")
    texts, labels = pool["text"].fill_null("").to_list(), pool["label"].to_numpy()
    rng = np.random.default_rng(2027)
    firsts = [[int(rng.choice(np.flatnonzero(labels == c))) for c in (1, 0)] for _ in range(RUNS)]
    own = [
        [own_share(texts, labels, first, seed, vectors) for seed, first in enumerate(firsts)]
        for vectors in (None, vectors_of(name, texts))
    ]
    return np.mean([asreview_shares(python, name, texts, labels, firsts), *own], axis=1)


def stops(name):
    """Whole searches from no labels, to see what the promise costs where positives are few."""
    pool = pl.read_parquet(DATA / "pools" / name / "pool.parquet")
    found = cw.simulate_search(pool["text"], pool["label"], strategies="mix", runs=RUNS)
    _, on_target, *shares = found.strategies.row(0)
    lead = name, f"{found.positives} of {found.size:,}"
    return *lead, *(f"{share:.0%}" for share in shares), f"{on_target} of {RUNS}"


def main(python):
    CACHE.mkdir(exist_ok=True)
    found = {name: shares(python, name) for name in REVIEWS}
    found["Mean of the reviews"] = np.mean(list(found.values()), axis=0)
    found["sms_spam"] = shares(python, "sms_spam")
    show(
        f"Share read to reach 95% recall, mean of {RUNS} runs",
        ["Pool", "ASReview 3", "crywolf", "crywolf with embeddings"],
        [[name, *(f"{share:.1%}" for share in row)] for name, row in found.items()],
    )
    head = "Pool", "Positives", "Read to reach 95%", "Read to stop", "Recall", "Runs on target"
    show(f"To the end, mean of {RUNS} runs", head, map(stops, (*REVIEWS, "sms_spam")))


if __name__ == "__main__":
    main(sys.argv[1])
