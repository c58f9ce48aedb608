"""Five rules: a project of them, and the raters' agreement on each."""

from functools import partial
from operator import methodcaller

import numpy as np
import polars as pl

from benchmarks.speed.case import Case
from benchmarks.speed.projects import on_project

_RULES = ["spam", "hate", "fraud", "threat", "adult"]
_SCORES = methodcaller("add_scores", "scores.csv")
_SAMPLE = methodcaller("add_ratings", "ratings.csv", random_sample=True)


def write(steps, size, rng):
    """Each item's scores, and two raters' lists of the rules that it breaks."""
    import crywolf as cw

    evidence = rng.normal(np.where(rng.random((size, len(_RULES))) < 0.2, 2, -2))
    items = pl.DataFrame({"item": range(size), "lang": rng.choice(["en", "fr", "ar"], size)})
    scores = pl.DataFrame(rng.normal(evidence, 0.7), [f"score_{rule}" for rule in _RULES])
    items.hstack(scores).write_csv("scores.csv")
    broken = pl.concat_str(
        (pl.when(r).then(pl.lit(r)) for r in _RULES), separator=",", ignore_nulls=True
    )
    said = (pl.DataFrame(rng.normal(evidence, 0.7) > 0, _RULES) for _ in range(2))
    pl.concat(
        items.hstack(each.select(label=broken.replace("", "none"))).with_columns(rater=rater)
        for rater, each in enumerate(said)
    ).write_csv("ratings.csv")
    with cw.Project.create(rules=_RULES) as project:
        for step in steps:
            step(project)


def agreement():
    import crywolf as cw

    return partial(cw.assess_raters, "ratings.csv", by=["rule", "lang"])


def audit():
    """Through the whole budget to the decision. The first rater's answers are the truth."""
    import crywolf as cw

    scores, said = pl.read_csv("scores.csv"), pl.read_csv("ratings.csv")["label"]

    def run():
        job = cw.RulesAudit(scores, precision=0.8, budget=1000)
        while len(ids := job.ask(100)):
            job.tell(ids, said[ids.astype(int)])
        return job.decision()

    return run


def _case(name, steps, library, command):
    sizes = {"grows": "items", "small": 1000, "usual": 10_000}
    return Case(name=name, write=partial(write, steps), library=library, command=command, **sizes)


CASES = [
    _case(
        "project of rules: add scores", [], partial(on_project, _SCORES), "add scores scores.csv"
    ),
    _case(
        "project of rules: add ratings",
        [_SCORES],
        partial(on_project, _SAMPLE),
        "add ratings ratings.csv --random-sample",
    ),
    _case(
        "project of rules: rules",
        [_SCORES, _SAMPLE],
        partial(on_project, methodcaller("rules", precision=0.8)),
        "rules --precision 0.8",
    ),
    _case("one audit of five rules", [_SCORES], audit, "audit --precision 0.8 --budget 1000"),
    _case("raters by rule and slice", [], agreement, "raters ratings.csv --by rule,lang"),
]
