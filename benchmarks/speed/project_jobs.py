"""Each kind of job in a project: beginning it, and the project and its pages while it is open."""

from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.serve_team import true_answer
from benchmarks.speed.case import Case
from benchmarks.speed.pages import LEAD, saving
from benchmarks.speed.projects import decisions, on_project

_RULES = ["spam", "hate", "fraud", "threat", "adult"]
_CLASSES, _ANSWERED, _HAND = 10, 200, 20


def one_question(size, rng):
    """Past decisions. As in each of these projects, a text starts with its true answer."""
    table = decisions(size, rng).with_columns(text=pl.format("{} {}", "label", "text"))
    cw.Project.start(table, classes=["spam", "ok"], positive="spam")


def of_rules(size, rng):
    evidence = rng.normal(np.where(rng.random((size, len(_RULES))) < 0.2, 2, -2))
    truth, past = (pl.DataFrame(rng.normal(evidence, 0.5) > 0, _RULES) for _ in range(2))
    scores = pl.DataFrame(rng.normal(evidence, 0.7), [f"score_{rule}" for rule in _RULES])
    named = (pl.when(rule).then(pl.lit(rule)) for rule in _RULES)
    broken = truth.select(pl.concat_str(named, separator=",", ignore_nulls=True)).to_series()
    table = decisions(size, rng).with_columns(text="rules:" + broken + " " + pl.col("text"))
    with cw.Project.create(rules=_RULES) as project:
        project.add_items(table["item", "text"])
        project.add_scores(table[["item"]].hstack(scores))
        project.add_ratings(table["item", "rater"].hstack(past))


def of_classes(size, rng):
    names, sure = np.array([f"class{n}" for n in range(_CLASSES)]), rng.beta(8, 0.4, size)
    picked, other = rng.choice(names, (2, size))
    truth = pl.Series(np.where(rng.random(size) < sure, picked, other))
    table = decisions(size, rng).with_columns(text=truth + " " + pl.col("text"))
    with cw.Project.create(classes=names.tolist()) as project:
        project.add_items(table["item", "text"])
        project.add_scores(table[["item"]].with_columns(prediction=picked, confidence=sure))


def of_references(size, rng):
    sides = np.where(rng.random(size) < 0.03, "include", "exclude")
    records = (
        f"TY  - JOUR\nTI  - {side} {text[:70]}\nAU  - Author {at}\nAB  - {text * 5}\nER  - \n"
        for at, (side, text) in enumerate(zip(sides, decisions(size, rng)["text"], strict=True))
    )
    Path("export.ris").write_text("".join(records))
    with cw.Project.create(classes=["include", "exclude"], positive="include") as project:
        project.add_items("export.ris")


def under_way(write, begin, size, rng):
    """The job is open, and has its first answers."""
    write(size, rng)
    with cw.Project.open() as project:
        begin(project)
        project.invite("ann")
        for _ in range(_ANSWERED // _HAND):
            for card in project.claim("ann", _HAND):
                project.answer("ann", card.task, **true_answer(card.text))
            project.refill()


JOBS = {
    "study of history": (one_question, methodcaller("study", budget=500), "study --budget 500"),
    "prevalence audit": (
        one_question,
        methodcaller("prevalence_audit", budget=500),
        "prevalence --ask --budget 500",
    ),
    "audit of rules": (
        of_rules,
        methodcaller("audit", precision=0.9, budget=1000),
        "audit --precision 0.9 --budget 1000",
    ),
    "study of rules": (of_rules, methodcaller("study", budget=500), "study --budget 500"),
    "audit of classes": (
        of_classes,
        methodcaller("audit", accuracy=0.9, budget=1000),
        "audit --per-class --accuracy 0.9 --budget 1000",
    ),
    "search of references": (of_references, methodcaller("search"), "search"),
}


def _case(job, what, write, call=None, **ways):
    sizes = {"grows": "items", "small": 1000, "usual": 5000}
    library = call and partial(on_project, call)
    return Case(name=f"job: {job}, {what}", write=write, library=library, **sizes, **ways)


def _cases(job, write, begin, command):
    opened = partial(under_way, write, begin)
    yield _case(job, "begin", write, begin, command=command)
    yield _case(job, "status", opened, methodcaller("status"), command="status", web=LEAD)
    yield _case(job, "report", opened, command="report")
    yield _case(job, "save answers", opened, web=saving)
    if write is of_references:
        export = methodcaller("references", "out.ris")
        yield _case(job, "export", opened, export, command="export --references out.ris")


CASES = [case for job, parts in JOBS.items() for case in _cases(job, *parts)]
