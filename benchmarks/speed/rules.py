"""Several rules, many classes, and their policies."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed.case import Case


def rule_columns(rules, rows, rng):
    columns = {}
    for rule in range(rules):
        broken = rng.random(rows, np.float32) < 0.02
        columns[f"label_rule{rule}"] = broken.astype(np.int8)
        columns[f"score_rule{rule}"] = (
            rng.standard_normal(rows, np.float32) + np.float32(3) * broken
        )
    return pl.DataFrame(columns)


def write_rules(rules, rows, rng):
    import crywolf as cw

    table = rule_columns(rules, rows, rng).with_row_index("item")
    table.write_parquet("rules.parquet")
    cw.rules(rule_columns(rules, 20_000, rng), precision=0.8).policy().save("policy.json")


def write_classes(classes, rng, rows=100_000):
    chances = rng.random((rows, classes), np.float32) / np.float32(classes)
    picked, sure = rng.integers(classes, size=rows), rng.beta(8, 0.4, rows)
    chances[np.arange(rows), picked] = sure
    labels = np.where(rng.random(rows) < sure, picked, rng.integers(classes, size=rows))
    table = pl.DataFrame(chances, [f"prob_{name}" for name in range(classes)])
    table.with_columns(label=labels).write_parquet("classes.parquet")


def on_table(name, path, **options):
    import crywolf as cw

    return partial(getattr(cw, name), pl.read_parquet(path), **options)


_RULES = {
    "library": partial(on_table, "rules", "rules.parquet", precision=0.9),
    "command": "rules rules.parquet --precision 0.9",
}
_BY_ROWS = {"grows": "rows", "small": 1000, "usual": 10**5, "write": partial(write_rules, 5)}
CASES = [
    Case(
        name="rules, on a million rows",
        grows="rules",
        small=2,
        usual=5,
        write=lambda rules, rng: write_rules(rules, 10**6, rng),
        **_RULES,
    ),
    Case(name="rules, five of them", **_BY_ROWS, **_RULES),
    Case(
        name="apply, of five rules",
        command="apply policy.json rules.parquet --out routes.parquet",
        **_BY_ROWS,
    ),
    Case(
        name="check, of five rules",
        library=partial(on_table, "check", "rules.parquet", policy="policy.json"),
        **_BY_ROWS,
    ),
    *(
        Case(
            name=f"accept{', per class' * per_class}, on 100,000 rows",
            grows="classes",
            small=3,
            usual=100,
            write=write_classes,
            library=partial(
                on_table, "accept", "classes.parquet", accuracy=0.9, per_class=per_class
            ),
            command="accept classes.parquet --accuracy 0.9" + " --per-class" * per_class,
        )
        for per_class in (False, True)
    ),
]
