"""Audits, comparisons, spans, splits and masks."""

import re
from functools import partial

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.speed.case import Case

_LABELS = 400


def write_pool(size, rng):
    labels = rng.random(size) < rng.uniform(0.02, 0.05)
    old, new = (1 / (1 + np.exp(4 - rng.normal(gap * labels, 1.5))) for gap in (5.5, 6))
    items = "c" + pl.Series(rng.permutation(size)).cast(pl.String)
    pl.DataFrame({"item": items, "score": new, "old": old, "label": labels}).write_parquet(
        "p.parquet"
    )


def _finish(asking, answers):
    while len(ids := asking.ask(50)):
        asking.tell(ids, answers(ids))
    return asking.decision()


def _columns(*names):
    return (column.to_numpy() for column in pl.read_parquet("p.parquet", columns=list(names)))


def audit(*, whole, named=False, second=False, **question):
    """To the first batch, or through the `whole` budget to the decision."""
    start, (scores, labels) = cw.Audit, _columns("score", "label")
    answers = labels.__getitem__
    if second:
        (question["likely"],) = _columns("old")
    if named:
        scores = pl.read_parquet("p.parquet", columns=["item", "score"])
        positives = set(scores["item"].filter(labels))
        answers = lambda ids: [item in positives for item in ids]  # noqa: E731
    if whole:
        return lambda: _finish(start(scores, budget=_LABELS, **question), answers)
    return lambda: start(scores, **question).ask(50)


def in_engine(name):
    """To the first batch, on a pool that stays in its file."""
    import duckdb

    start, scan = cw.Audit, {"polars": pl.scan_parquet, "DuckDB": duckdb.read_parquet}[name]
    return lambda: start(scan("p.parquet"), precision=0.8).ask(50)


def bargain():
    """At its coarsest grid, which is its quickest."""
    import BARGAIN  # noqa: F401

    from benchmarks.audit_thresholds import bargain_threshold

    return partial(bargain_threshold, *_columns("label", "score"), 0, 20, 0)


def comparison():
    start, (old, new, labels) = cw.Comparison, _columns("old", "score", "label")
    return lambda: _finish(start(old, new, threshold=0.5, by="f1"), labels.__getitem__)


def write_spans(size, rng, *, each=None):
    """`size` texts with a few spans, or with `each`, so many texts with `size` spans in all."""
    texts = each or size
    counts = rng.poisson(size / texts if each else 0.5, texts)
    items = pl.DataFrame(
        {"item": "c" + pl.int_range(texts, eager=True).cast(pl.String), "n": counts}
    )
    text = pl.lit("The Title, " * (int(counts.max()) + 20)).str.slice(0, 11 * pl.col("n") + 200)
    items.select("item", text=text, group=rng.integers(0, texts // 5, texts)).write_parquet(
        "t.parquet"
    )
    rows = items.select("item", start=pl.int_ranges(0, 11 * pl.col("n"), 11)).explode("start")
    rows = rows.drop_nulls().with_columns(end=pl.col("start") + 9)
    for name, right in (("truth", 1), ("a", 0.8), ("b", 0.81)):
        slips = pl.Series(rng.random(rows.height) > right).cast(pl.Int64)
        rows.with_columns(pl.col("end") + slips).write_parquet(f"{name}.parquet")


def _corrected(start, *models, **options):
    truth = pl.read_parquet("truth.parquet")
    tables = [pl.read_parquet(f"{name}.parquet") for name in (*models, "t")]
    return lambda: _finish(
        start(*tables, budget=_LABELS, **options),
        lambda ids: truth.filter(pl.col("item").is_in(list(ids))),
    )


def extraction():
    return _corrected(cw.Extraction, "a", precision=0.8)


def spans():
    return partial(cw.read_spans, "a.parquet", "t.parquet")


def span_comparison():
    from crywolf.jobs.spans.comparison import SpanComparison

    return _corrected(SpanComparison, "a", "b")


def write_threads(size, rng, *, depth=8, groups=None):
    """Comments in no order, in chains of replies `depth` long, or else in so many `groups`."""
    ids = "c" + pl.Series(rng.permutation(size)).cast(pl.String)
    if groups:
        link = {"group": "g" + pl.Series(rng.integers(0, groups, size)).cast(pl.String)}
    else:
        link = {"parent": ids.shift().set(pl.Series(np.arange(size) % depth == 0), None)}
    pl.DataFrame({"item": ids, **link})[rng.permutation(size)].write_parquet("c.parquet")


def write_depth(depth, rng):
    write_threads(200_000, rng, depth=depth)


def write_groups(groups, rng):
    write_threads(200_000, rng, groups=groups)


def split():
    return partial(cw.split, pl.read_parquet("c.parquet"))


def group_shuffle():
    from sklearn.model_selection import GroupShuffleSplit

    groups = pl.read_parquet("c.parquet")["group"].to_numpy()
    return lambda: next(GroupShuffleSplit(1, test_size=0.2).split(groups, groups=groups))


def write_texts(size, rng):
    words = "w" + pl.Series(rng.integers(0, 10**5, 5000 * 30)).cast(pl.String)
    texts = words.reshape((-1, 30)).arr.join(" ").gather(rng.integers(0, 5000, size))
    links = pl.Series(["", " see https://amazon.com/dp/1 now"]).gather(
        (rng.random(size) < 0.05) * 1
    )
    pl.DataFrame({"text": texts + links}).with_row_index("item").write_parquet("t.parquet")


def mask():
    return partial(cw.mask, pl.read_parquet("t.parquet"), {"shop": re.compile(r"amazon\.com")})


_POOL = {"grows": "scores", "small": 10_000, "usual": 300_000, "write": write_pool}
_TEXTS = {"grows": "texts", "small": 1000, "usual": 30_000}
_SPANS = {
    "grows": "spans",
    "small": 2000,
    "usual": 10_000,
    "write": partial(write_spans, each=1000),
}
_SPLIT = {"library": split, "command": "split c.parquet --out sides.parquet"}
_FIND = partial(audit, precision=0.8)
CASES = [
    Case(name="audit: start", **_POOL, library=partial(_FIND, whole=False)),
    Case(name="audit: start, text ids", **_POOL, library=partial(_FIND, whole=False, named=True)),
    *(
        Case(name=f"audit: start, in {name}", **_POOL, library=partial(in_engine, name))
        for name in ("polars", "DuckDB")
    ),
    Case(
        name="audit: find a threshold",
        **_POOL,
        library=partial(_FIND, whole=True),
        peer=bargain,
        peer_name="BARGAIN",
    ),
    Case(name="audit: find, text ids", **_POOL, library=partial(_FIND, whole=True, named=True)),
    Case(name="audit: measure", **_POOL, library=partial(audit, whole=True, threshold=0.5)),
    Case(
        name="audit: measure, with a second model",
        **_POOL,
        library=partial(audit, whole=True, second=True, threshold=0.5),
    ),
    Case(name="comparison", **_POOL, library=comparison),
    Case(name="extraction", **_TEXTS, write=write_spans, library=extraction),
    Case(name="extraction", **_SPANS, library=extraction),
    Case(name="read spans", **_TEXTS, write=write_spans, library=spans),
    Case(name="span comparison", **_TEXTS, write=write_spans, library=span_comparison),
    Case(
        name="split by thread",
        grows="items",
        small=1000,
        usual=200_000,
        write=write_threads,
        **_SPLIT,
    ),
    Case(
        name="split by thread",
        grows="replies deep",
        small=10,
        usual=10_000,
        write=write_depth,
        library=split,
    ),
    Case(
        name="split by group",
        grows="groups",
        small=100,
        usual=10_000,
        write=write_groups,
        library=split,
        peer=group_shuffle,
        peer_name="scikit-learn",
    ),
    Case(name="mask", **_TEXTS, write=write_texts, library=mask),
]
