"""How much of a pool is read to reach 95% recall, beside ASReview 3.

    python -m benchmarks.search PYTHON_WITH_ASREVIEW [--embeddings]

Both start from the same positive and negative, and retrain after every 10 labels. Embeddings and
ASReview's runs are kept in the folder for temporary files, under crywolf-search.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import crywolf as cw
from benchmarks.measure import show
from benchmarks.search_stop import HELD_OUT, TUNED, review, with_means
from crywolf.jobs.search.embeddings import embed
from crywolf.jobs.search.stopping import needed

RUNS, BATCH = 3, 10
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


def own_share(texts, labels, first, seed, options):
    order = list(first)
    search = cw.Search(texts, known={i: labels[i] for i in first}, seed=seed, **options)
    while labels[order].sum() < needed(int(labels.sum()), 0.95):
        if not len(ids := search.ask(BATCH)):
            return 1.0  # It stopped short, which counts as the worst case.
        search.tell(ids, labels[ids])
        order += ids.tolist()
    return share_read(labels, order)


def shares(python, name):
    texts, labels = review(name)
    labels, rng = labels.astype(int), np.random.default_rng(2027)
    firsts = [[int(rng.choice(np.flatnonzero(labels == c))) for c in (1, 0)] for _ in range(RUNS)]
    ways = [{}, *([{"vectors": vectors_of(name, texts)}] if "--embeddings" in sys.argv else [])]
    own = [
        [own_share(texts, labels, first, seed, way) for seed, first in enumerate(firsts)]
        for way in ways
    ]
    return np.mean([asreview_shares(python, name, texts, labels, firsts), *own], axis=1)


def main(python):
    CACHE.mkdir(exist_ok=True)
    rows = with_means({name: shares(python, name) for name in TUNED + HELD_OUT})
    head = ["Review", "ASReview 3", "crywolf", "crywolf with embeddings"][: len(rows[0])]
    show(f"Share read to reach 95% recall, mean of {RUNS} runs", head, rows)


if __name__ == "__main__":
    main(sys.argv[1])
