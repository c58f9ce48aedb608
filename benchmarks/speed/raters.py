"""Ratings and gates: agreement, consensus, parity, judges, study size, check and slices."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.speed.case import Case

PER_ITEM = 5


def write_ratings(rng, *, ratings=100_000, raters=500, classes=3, groups=None, judges=3):
    """Raters are right 55% to 95% of the time. Each item has a score, and the judges' labels."""
    items = ratings // PER_ITEM
    truth, item = rng.integers(classes, size=items), np.repeat(np.arange(items), PER_ITEM)
    step = np.tile(np.arange(PER_ITEM), items) * rng.integers(1, raters // 5 + 1, items)[item]
    rater = (rng.integers(raters, size=items)[item] + step) % raters

    def labels(true, accuracy):
        wrong = rng.random(len(true)) > accuracy
        return (true + wrong * rng.integers(1, classes, len(true))) % classes

    label = labels(truth[item], rng.uniform(0.55, 0.95, raters)[rater])
    rated = pl.DataFrame({"task": item, "worker": rater, "label": label})
    if groups:
        rated = rated.with_columns(group=rng.integers(groups, size=items)[item])
    rated[rng.permutation(len(item))].write_parquet("ratings.parquet")
    scores = pl.DataFrame({"score": rng.normal(3.0 * (truth == 1))})
    scores.with_row_index("item").write_parquet("scores.parquet")
    answers = pl.DataFrame({f"judge {n}": labels(truth, 0.8) for n in range(judges)})
    answers = answers.with_row_index("item").unpivot(index="item")
    answers.rename({"variable": "judge", "value": "label"}).write_parquet("answers.parquet")


def write_labelled(rng, *, rows=100_000, slices=20, periods=20):
    label = rng.random(rows) < rng.uniform(0.1, 0.3)
    columns = {"rule": rng.integers(slices, size=rows), "week": rng.integers(periods, size=rows)}
    table = pl.DataFrame({"label": label, "score": rng.normal(3.0 * label), **columns})
    table.with_row_index("item").write_parquet("labelled.parquet")


def write_team(rng, *, raters):
    Path("raters.txt").write_text(str(raters))


def on_ratings(call):
    """From a pandas table. A first run on a few rows keeps imports off every library's clock."""
    import pandas as pd

    frame = pd.DataFrame({c.name: c.to_numpy() for c in pl.read_parquet("ratings.parquet")})
    call(frame[frame.task < 100])
    return partial(call, frame)


def alpha():
    return on_ratings(lambda frame: cw.agreement(frame).alpha)


def their_alpha():
    """The package's fastest route from a table. It gives no interval."""
    import krippendorff
    import pandas as pd

    def counted(frame):
        (item, items), (label, labels) = pd.factorize(frame.task), pd.factorize(frame.label)
        counts = np.bincount(item * len(labels) + label, minlength=len(items) * len(labels))
        counts = counts.reshape(len(items), -1)
        return krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")

    return on_ratings(counted)


def agreement():
    return on_ratings(lambda frame: cw.agreement(frame).to_dict())


def consensus(method):
    return on_ratings(lambda frame: cw.consensus(frame, method=method).items)


def their_consensus():
    from crowdkit.aggregation import DawidSkene

    warnings.filterwarnings("ignore", module="crowdkit")
    return on_ratings(lambda frame: DawidSkene().fit_predict(frame))


def assessment():
    return on_ratings(lambda frame: cw.assess_raters(frame).to_dict())


def parity():
    scores = pl.read_parquet("scores.parquet")
    return on_ratings(lambda frame: cw.parity(scores, frame, positive=1).to_dict())


def judges():
    from crywolf.raters.judges import assess_judges

    answers = pl.read_parquet("answers.parquet")
    return on_ratings(lambda frame: assess_judges(answers, frame, level="nominal").to_dict())


def study_size():
    return partial(cw.study_size, int(Path("raters.txt").read_text()))


def write_history(rng, *, decisions):
    truth = rng.random(decisions) < 0.3
    past, fresh = truth ^ (rng.random((2, decisions)) < 0.1)
    pl.DataFrame({"score": rng.normal(3.0 * truth), "label": past}).write_parquet("history.parquet")
    np.save("fresh.npy", fresh)


def study():
    history, fresh = pl.read_parquet("history.parquet"), np.load("fresh.npy")

    def call():
        job = cw.Study(history, budget=500, dismiss=True)
        while len(ids := job.ask(50)):
            job.tell(ids, fresh[ids])
        return job.decision().to_dict()

    return call


def gate(name, **options):
    table = pl.read_parquet("labelled.parquet")
    call = partial(getattr(cw, name), threshold=2, precision=0.8, **options)
    call(table.head(100))
    return lambda: call(table).to_dict()


def _write(writer, grows, size, rng, **fixed):
    writer(rng, **{grows: size}, **fixed)


def _case(name, ways, grows, small, usual, writer=write_ratings, **fixed):
    write = partial(_write, writer, grows, **fixed)
    return Case(name=name, grows=grows, small=small, usual=usual, write=write, **ways)


_ALPHA = {"library": alpha, "peer": their_alpha, "peer_name": "krippendorff"}
_FIT = {
    "library": partial(consensus, "dawid_skene"),
    "peer": their_consensus,
    "peer_name": "crowd-kit",
}
_RATERS = {"library": assessment, "command": "raters ratings.parquet"}
_PARITY = {"library": parity, "command": "parity scores.parquet ratings.parquet --positive 1"}
_JUDGES = {"library": judges, "command": "judges answers.parquet ratings.parquet --level nominal"}
_CHECK = "check labelled.parquet --threshold 2 --precision 0.8"
_SLICES = {"library": partial(gate, "slices", by="rule"), "command": f"{_CHECK} --by rule"}
_WATCH = {
    "library": partial(gate, "watch", by="rule", over="week"),
    "command": f"{_CHECK} --by rule --over week",
}
_PLAIN = {"library": partial(gate, "check"), "command": _CHECK}
_RATINGS, _ROWS = ("ratings", 1000, 100_000), ("rows", 1000, 100_000, write_labelled)
CASES = [
    _case("alpha, 5 raters", _ALPHA, *_RATINGS, raters=5, classes=2),
    _case("alpha, 500 raters", _ALPHA, *_RATINGS, classes=5),
    _case("agreement", {"library": agreement}, *_RATINGS, raters=5),
    _case("consensus, dawid_skene", _FIT, "ratings", 1000, 300_000),
    _case("consensus, dawid_skene, 2 classes", _FIT, "ratings", 3000, 30_000, classes=2),
    _case("consensus, dawid_skene, 8 classes", _FIT, "ratings", 3000, 30_000, classes=8),
    _case("consensus, auto", {"library": partial(consensus, "auto")}, *_RATINGS),
    _case("raters", _RATERS, *_RATINGS),
    _case("raters", _RATERS, "raters", 5, 500),
    _case("raters", _RATERS, "classes", 2, 20),
    _case("raters", _RATERS, "groups", 10, 1000),
    _case("parity", _PARITY, *_RATINGS),
    _case("parity", _PARITY, "raters", 5, 500),
    _case("parity", _PARITY, "groups", 10, 1000),
    _case("judges", _JUDGES, *_RATINGS),
    _case("judges", _JUDGES, "judges", 2, 10),
    _case("study", {"library": study}, "decisions", 1000, 100_000, write_history),
    _case("study size", {"library": study_size}, "raters", 2, 5, write_team),
    _case("check", _PLAIN, *_ROWS),
    _case("check by slice", _SLICES, *_ROWS),
    _case("check by slice", _SLICES, "slices", 5, 500, write_labelled),
    _case("check over periods", _WATCH, "periods", 5, 50, write_labelled),
]
