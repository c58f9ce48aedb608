"""A project in SQLite: filling it, planning work in it, and reading it out."""

from functools import partial
from operator import methodcaller
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed.case import Case

_SIDES = {"classes": ["spam", "ok"], "positive": "spam"}
_PER_RATER = 100


def decisions(size, rng, *, raters=4, groups=None):
    """Ids in no order, texts of about 200 characters, and one past decision on each."""
    words = "w" + pl.Series(rng.integers(10_000, 60_000, 7 * 5000)).cast(pl.String)
    phrases = words.reshape((-1, 7)).arr.join(" ")
    parts = [phrases.gather(rng.integers(0, len(phrases), size)) for _ in range(4)]
    evidence = rng.normal(np.where(rng.random(size) < rng.uniform(0.1, 0.4), 1.5, -1.5))
    table = pl.DataFrame(
        {
            "item": "m-" + pl.Series(rng.integers(0, 2**62, size)).cast(pl.String),
            "text": parts[0] + ", " + parts[1] + " " + parts[2] + " " + parts[3],
            "channel": pl.Series(["web", "app", "mail"]).gather(rng.integers(0, 3, size)),
            "score": 1 / (1 + np.exp(-rng.normal(evidence, 0.7))),
            "rater": "rater " + pl.Series(np.arange(size) % raters).cast(pl.String),
            "label": np.where(rng.normal(evidence, 0.7) > 0, "spam", "ok"),
        }
    )
    return table.with_columns(group=rng.integers(0, groups, size)) if groups else table


def _project(table, *steps):
    """Leave the table's files, and a project that has taken these steps."""
    import crywolf as cw

    table.write_csv("decisions.csv")
    table.drop("score", "rater", "label").write_csv("items.csv")
    table.select("item", "score").write_csv("scores.csv")
    table.select("item", "rater", "label").write_csv("ratings.csv")
    with cw.Project.create(**_SIDES) as project:
        for step in steps:
            step(project)


def _finish_study(project):
    project.study(_PER_RATER)
    labels = dict(pl.read_csv("decisions.csv").select("text", "label").iter_rows())
    for file in project.export_batch("sheets/study.csv").paths:
        sheet = pl.read_csv(file, infer_schema=False)
        said = [labels[text] for text in sheet["text"]]
        sheet.with_columns(label=pl.Series(said)).write_csv(file)
    project.add_ratings("sheets")


_ITEMS = methodcaller("add_items", "items.csv")
_SCORES = methodcaller("add_scores", "scores.csv")
_RATINGS = methodcaller("add_ratings", "ratings.csv")
_STUDIED = (_ITEMS, _SCORES, _RATINGS, _finish_study)


def _after(*steps):
    return lambda size, rng: _project(decisions(size, rng), *steps)


def write_raters(raters, rng):
    _project(decisions(10_000, rng, raters=raters), _ITEMS)


def write_references(size, rng):
    """An export, of which the project has half from another."""
    table = decisions(size, rng)
    _project(table, methodcaller("add_items", table[::2].select(title="text", abstract="text")))
    records = (f"TY  - JOUR\nTI  - {text}\nAB  - {text}\nER  - \n" for text in table["text"])
    Path("export.ris").write_text("".join(records))


def write_groups(groups, rng):
    _project(decisions(10_000, rng, groups=groups), _ITEMS, _SCORES)


def write_ratings(ratings, rng):
    """More and more raters of the same thousand items."""
    table = decisions(1000, rng)
    _project(table, _ITEMS)
    each = pl.DataFrame({"rater": np.arange(ratings // 1000)})
    table.select("item", "label").join(each, how="cross").write_csv("ratings.csv")


def on_project(call):
    from crywolf import Project

    return partial(call, Project.open())


def start():
    from crywolf import Project

    return partial(Project.start, "decisions.csv", "new.db", **_SIDES)


def _case(name, write, call, command=None, **sizes):
    sizes = {"grows": "items", "small": 1000, "usual": 10_000} | sizes
    library = partial(on_project, call)
    return Case(name=f"project: {name}", write=write, library=library, command=command, **sizes)


_AUDIT = methodcaller("audit", precision=0.9)
_GROUPS = {"grows": "groups", "small": 100, "usual": 1000}
CASES = [
    Case(
        name="project: init",
        grows="decisions",
        small=1000,
        usual=10_000,
        write=_after(),
        library=start,
        command="init decisions.csv --positive spam --project new.db",
    ),
    _case("add items", _after(), _ITEMS, "add items items.csv"),
    _case(
        "add references",
        write_references,
        methodcaller("add_items", "export.ris"),
        "add items export.ris",
    ),
    _case("add scores", _after(_ITEMS), _SCORES, "add scores scores.csv"),
    _case("add ratings", write_ratings, _RATINGS, "add ratings ratings.csv", grows="ratings"),
    _case(
        "add ratings",
        write_raters,
        _RATINGS,
        "add ratings ratings.csv",
        grows="raters",
        small=10,
        usual=1000,
    ),
    _case("split", _after(_ITEMS), methodcaller("split"), "split"),
    _case("split", write_groups, methodcaller("split"), "split", **_GROUPS),
    _case("audit", _after(_ITEMS, _SCORES), _AUDIT, "audit --precision 0.9"),
    _case("audit", write_groups, _AUDIT, "audit --precision 0.9", **_GROUPS),
    _case(
        "study",
        _after(*_STUDIED[:-1]),
        methodcaller("study", _PER_RATER),
        f"study --per-rater {_PER_RATER}",
    ),
    _case("status", _after(*_STUDIED), methodcaller("status"), "status"),
    _case("report", _after(*_STUDIED), methodcaller("report"), "report"),
    _case("export", _after(*_STUDIED), methodcaller("export", "out"), "export out"),
    _case(
        "check",
        _after(*_STUDIED),
        methodcaller("check", threshold=0.5, precision=0.7),
        "check --threshold 0.5 --precision 0.7",
    ),
]
