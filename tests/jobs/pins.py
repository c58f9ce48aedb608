"""What each case draws and finds. `python -m tests.jobs.pins` writes it down anew.

It also saves a half-finished job of each kind, in the present version of the saved form.
"""

import hashlib
import json
from pathlib import Path

import crywolf as cw
from tests.jobs.cases import CASES, KINDS, THREADS

FIXTURES = Path(__file__).with_name("fixtures")
PINS, SEEDS = FIXTURES / "pins.json", (0, 1)
_PINNED = ("verdict", "threshold", "labels", "reused", "labels_needed", "read", "found", "to_read")
_MEASURES = ("precision", "recall", "f1", "left", "span_exact", "link_exact")


def digest(ids):
    return f"{len(ids)} {hashlib.sha256(' '.join(ids).encode()).hexdigest()[:10]}"


def _figures(part):
    if "value" in part:
        return [None if part[k] is None else round(part[k], 4) for k in ("value", "low", "high")]
    return [figure for each in part.values() for figure in _figures(each)]


def half_way(case, seed):
    """A job after two batches, with one answer still out; and the ids that it asked for."""
    job = case.start(seed=seed)
    return job, case.step(job) + case.step(job)


def rest_of(case, job):
    asked, found = case.finish(job), job.decision().to_dict()
    figures = {name: _figures(found[name]) for name in _MEASURES if name in found}
    if parts := found.get("rules") or found.get("classes"):
        figures["parts"] = [[row["threshold"], row["labels"]] for row in parts]
    if "safe" in found:
        figures["safe"] = [found["safe"][end] for end in ("threshold", "reject_below")]
    return {"then": digest(asked), **{k: found[k] for k in _PINNED if k in found}, **figures}


def played(name, seed):
    job, first = half_way(CASES[name], seed)
    return {"first": digest(first), **rest_of(CASES[name], job)}


def split_sides(seed):
    replies = THREADS.select("item", parent=THREADS["item"].shift(3))
    tables = (THREADS["item"], THREADS, replies.head(40).vstack(replies.tail(400)))
    return [digest(cw.split(table, test=0.4, seed=seed).test.tolist()) for table in tables]


if __name__ == "__main__":
    pins = {f"{name} {seed}": played(name, seed) for name in CASES for seed in SEEDS}
    pins |= {f"split {seed}": split_sides(seed) for seed in SEEDS}
    lines = (f"{json.dumps(name)}: {json.dumps(pin)}" for name, pin in pins.items())
    PINS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for name in KINDS:
        job = half_way(CASES[name], 0)[0]
        job.save(FIXTURES / f"{name.replace(' ', '_')}-{job.to_dict()['version']}.json")
