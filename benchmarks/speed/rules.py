"""Several rules, many classes, and their policies."""

import json
from functools import partial
from pathlib import Path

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


def write_languages(languages, rng):
    table = rule_columns(5, 200_000, rng)
    table.with_columns(language=rng.integers(languages, size=200_000)).write_parquet(
        "rules.parquet"
    )


def write_history(decisions, rng):
    """For five rules, a rater's past decisions and another's fresh ones."""
    truth = rng.random((5, decisions)) < 0.3
    past, fresh = truth ^ (rng.random((2, *truth.shape)) < 0.1)
    columns = {f"score_rule{at}": rng.normal(3.0 * each) for at, each in enumerate(truth)}
    columns |= {f"label_rule{at}": each for at, each in enumerate(past)}
    pl.DataFrame(columns).write_parquet("history.parquet")
    np.save("fresh.npy", fresh)


def write_moderation(replies, rng):
    """OpenAI's moderation replies, to which a person's labels were added."""
    names = np.array(["hate", "violence", "sexual", "harassment", "illicit"])
    with Path("replies.jsonl").open("w") as file:
        for item, broken in enumerate(rng.random((replies, len(names))) < 0.1):
            chances = 1 / (1 + np.exp(rng.normal(2 - 4 * broken)))
            result = {"category_scores": dict(zip(names, chances, strict=True))}
            labels = names[broken].tolist()
            print(json.dumps({"id": item, "results": [result], "labels": labels}), file=file)


def moderated():
    from crywolf import rules

    return partial(rules, "replies.jsonl", precision=0.8)


def applied():
    from crywolf import Policy

    return partial(Policy.load("policy.json").apply, pl.read_parquet("rules.parquet"))


def _finish(job, answers):
    while len(ids := job.ask(100)):
        job.tell(ids, answers(ids.astype(int)))
    return job.decision()


def class_audit():
    from crywolf import ClassAudit

    table = pl.read_parquet("classes.parquet")
    start = partial(ClassAudit, table.drop("label"), accuracy=0.9, budget=1000)
    return lambda: _finish(start(), table["label"].gather)


def study():
    from crywolf import RulesStudy

    history, fresh = pl.read_parquet("history.parquet"), np.load("fresh.npy")
    return lambda: _finish(
        RulesStudy(history, budget=500),
        lambda ids: {f"rule{at}": each[ids] for at, each in enumerate(fresh)},
    )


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
        name="rules, five of them, with bands",
        library=partial(on_table, "rules", "rules.parquet", precision=0.9, recall=0.9, band=True),
        command="rules rules.parquet --precision 0.9 --recall 0.9 --band",
        **_BY_ROWS,
    ),
    Case(
        name="rules, five of them, for each language",
        grows="languages",
        small=2,
        usual=5,
        write=write_languages,
        library=partial(on_table, "rules", "rules.parquet", precision=0.9, each="language"),
        command="rules rules.parquet --precision 0.9 --each language",
    ),
    Case(
        name="rules, from moderation replies",
        grows="replies",
        small=500,
        usual=3000,
        write=write_moderation,
        library=moderated,
        command="rules replies.jsonl --precision 0.8",
    ),
    Case(
        name="one study of five rules",
        grows="decisions",
        small=1000,
        usual=10_000,
        write=write_history,
        library=study,
    ),
    Case(
        name="class audit, of 10 classes",
        grows="items",
        small=5000,
        usual=100_000,
        write=lambda rows, rng: write_classes(10, rng, rows),
        library=class_audit,
    ),
    Case(
        name="apply, of five rules",
        library=applied,
        command="apply policy.json rules.parquet --out routes.parquet",
        **_BY_ROWS,
    ),
    Case(
        name="check, of five rules",
        library=partial(on_table, "check", "rules.parquet", policy="policy.json"),
        command="check rules.parquet --policy policy.json",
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
