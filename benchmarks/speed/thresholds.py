"""Labelled scores: curves, thresholds, costs, rankings, bands, policies and bounded F1."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed.case import Case

GOAL = {"precision": 0.2, "recall": 0.9}
FLOORS = "--precision 0.2 --recall 0.9"
PRICES = {"volume": 50_000, "review_cost": 1, "false_alarm_cost": 2, "miss_cost": 20}


def scores(rows, rng):
    labels = rng.random(rows) < rng.uniform(0.05, 0.2)
    values = 1 / (1 + np.exp(1.5 - rng.normal(rng.uniform(2.5, 3.5) * labels)))
    return pl.DataFrame({"label": labels.astype(np.int8), "score": values}).with_row_index("item")


def write_scores(rows, rng):
    scores(rows, rng).write_parquet("scores.parquet")


def write_weighted(rows, rng):
    design = {
        "sample_weight": rng.uniform(0.5, 2, rows),
        "group": rng.integers(rows // 5, size=rows),
    }
    scores(rows, rng).with_columns(**design).write_parquet("scores.parquet")


def write_queue(rows, rng):
    """A queue has half of the top scores, and one in a hundred other rows is random."""
    table, luck = scores(rows, rng), pl.Series(rng.random(rows))
    queue = pl.when(pl.col("score") > 0.9, luck < 0.5).then(pl.lit("queue"))
    table = table.with_columns(source=queue.when(luck > 0.99).then(pl.lit("random")))
    known = pl.when(pl.col("source").is_not_null()).then("label")
    table.with_columns(known).write_parquet("scores.parquet")


def write_rules(rules, rng):
    table = scores(100 * rules, rng)
    table.with_columns(rule=pl.col("item") % rules).write_parquet("scores.parquet")


def write_policy(rows, rng):
    from crywolf import threshold

    threshold(scores(5000, rng), precision=0.8).policy().save("policy.json")
    scores(rows, rng).drop("label").write_parquet("scores.parquet")


def write_models(models, rows, rng):
    labels = rng.random(rows) < 0.1
    each = {f"model {n}": rng.normal(labels * rng.uniform(1.5, 3)) for n in range(models)}
    pl.DataFrame({"label": labels, **each}).write_parquet("scores.parquet")


def arrays():
    """Labels and scores, and any weights by the name that functions take them under."""
    table = pl.read_parquet("scores.parquet")
    weights = {"sample_weight": table["sample_weight"].to_numpy()} if "weight" in table else {}
    return (table["label"].to_numpy(), table["score"].to_numpy()), weights


def on_arrays(name, **options):
    import crywolf as cw

    pair, weights = arrays()
    return partial(getattr(cw, name), *pair, **weights, **options)


def on_table(name, **options):
    import crywolf as cw

    return partial(getattr(cw, name), pl.read_parquet("scores.parquet"), **options)


def priced():
    from crywolf import Costs

    return on_arrays("curve", costs=Costs(**PRICES))


def applied():
    from crywolf import Policy

    return partial(Policy.load("policy.json").apply, pl.read_parquet("scores.parquet"))


def chart():
    from crywolf import save_chart

    return partial(save_chart, on_arrays("curve")(), "curve.png")


def of_decisions(theirs):
    (labels, values), _ = arrays()
    if theirs:
        from sklearn.metrics import f1_score

        return partial(f1_score, labels, values >= 0.5)
    from crywolf import bounded_f1

    return partial(bounded_f1, labels, values >= 0.5, **GOAL)


def their_curve():
    """It is also what scikit-learn offers for a metric at the best threshold."""
    from sklearn.metrics import precision_recall_curve

    pair, weights = arrays()
    return partial(precision_recall_curve, *pair, **weights)


def their_threshold():
    from benchmarks.threshold_recall import GRIDS, mapie_threshold

    return partial(mapie_threshold, *arrays()[0], 0.9, GRIDS["100 points"])


def _by_rows(name, usual, write=write_scores, **ways):
    return Case(name=name, grows="rows", small=1000, usual=usual, write=write, **ways)


_CURVE = {"peer": their_curve, "peer_name": "scikit-learn's curve"}
_THRESHOLD = {
    "library": partial(on_table, "threshold", precision=0.9),
    "command": "threshold scores.parquet --precision 0.9",
}
_RANK = {"library": partial(on_table, "rank", **GOAL), "command": f"rank scores.parquet {FLOORS}"}
_BOUNDED = {"library": partial(on_arrays, "bounded_f1", **GOAL), **_CURVE}
CASES = [
    _by_rows(
        "curve",
        10**6,
        library=partial(on_arrays, "curve"),
        command="curve scores.parquet",
        **_CURVE,
    ),
    _by_rows("a chart", 10**5, library=chart, command="curve scores.parquet --chart curve.png"),
    _by_rows("threshold", 10**6, **_THRESHOLD),
    # MAPIE takes a gigabyte for each million rows.
    _by_rows(
        "threshold, on arrays",
        10**5,
        library=partial(on_arrays, "threshold", precision=0.9),
        peer=their_threshold,
        peer_name="MAPIE",
    ),
    _by_rows("threshold, with weights and groups", 10**5, write_weighted, **_THRESHOLD),
    _by_rows(
        "threshold, with a queue",
        10**6,
        write_queue,
        library=partial(on_table, "threshold", precision=0.9, random_rows="source=random"),
        command="threshold scores.parquet --precision 0.9 --random-rows source=random",
    ),
    _by_rows(
        "costs",
        10**5,
        library=priced,
        command="threshold scores.parquet "
        + " ".join(f"--{name.replace('_', '-')} {price}" for name, price in PRICES.items()),
    ),
    _by_rows("rank, of 5 models", 10**5, partial(write_models, 5), **_RANK),
    Case(
        name="rank, on 5,000 rows",
        grows="models",
        small=3,
        usual=30,
        write=lambda models, rng: write_models(models, 5000, rng),
        **_RANK,
    ),
    _by_rows(
        "band",
        10**5,
        library=partial(on_arrays, "band", precision=0.8, capacity=1, volume=10),
        command="band scores.parquet --precision 0.8 --capacity 1 --volume 10",
    ),
    Case(
        name="check, by slice",
        grows="slices of 100 rows",
        small=10,
        usual=400,
        write=write_rules,
        library=partial(on_table, "slices", by="rule", threshold=0.5, precision=0.5),
        command="check scores.parquet --by rule --threshold 0.5 --precision 0.5",
    ),
    _by_rows(
        "apply",
        10**6,
        write_policy,
        library=applied,
        command="apply policy.json scores.parquet --out routes.parquet",
    ),
    _by_rows(
        "bounded F1, of decisions",
        10**5,
        library=partial(of_decisions, theirs=False),
        peer=partial(of_decisions, theirs=True),
        peer_name="scikit-learn's F1",
    ),
    _by_rows("bounded F1, of scores", 10**5, **_BOUNDED),
    _by_rows("bounded F1, of weighted scores", 10**5, write_weighted, **_BOUNDED),
]
