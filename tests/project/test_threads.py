"""Audits use the items' threads whether or not the project is split."""

import polars as pl
import pytest

import crywolf as cw
from crywolf.project import pools
from tests.project.scenes import population, work


def precision_width(path, **more):
    table = population(300).with_columns(**more)
    with cw.Project.create(path, classes=["spam", "ok"], positive="spam") as project:
        project.add_items(table.select("item", "text", *more))
        project.add_scores(table.select("item", "score"))
        project.invite("ann")
        name = project.audit(threshold=0.5, only_precision=True, budget=40)
        # The first of the three threads is all wrong.
        work(project, "ann", lambda item: "spam" if int(item[1:]) % 3 else "ok")
        found = project.results(name)[0].precision
    return found.high - found.low


@pytest.mark.parametrize("field", ["parent", "In Reply To"])
def test_parents_count_as_groups_with_no_split(tmp_path, field):
    threads = precision_width(tmp_path / "threads", **{field: pl.col("item").shift(3)})
    groups = precision_width(tmp_path / "groups", group=pl.int_range(pl.len()) % 3)
    alone = precision_width(tmp_path / "alone", note=pl.lit("a parent's reply"))
    assert threads == pytest.approx(groups)
    assert threads > 1.5 * alone


@pytest.mark.parametrize(("threaded", "verdict"), [(False, "met"), (True, "undecided")])
def test_an_audit_of_spans_uses_threads_too(tmp_path, threaded, verdict):
    items = population(300).select("item", "text", parent=pl.col("item").shift(3))
    with cw.Project.create(tmp_path / "project") as project:
        project.add_items(items if threaded else items.drop("parent"))
        project.add_scores(items.select("item", start=0, end=5))
        project.invite("ann")
        name = project.audit(precision=0.7, budget=40)
        while cards := project.claim("ann", 20) or (project.refill() and project.claim("ann", 20)):
            for card in cards:
                project.answer("ann", card.task, spans=[{"start": 0, "end": 5}])
        assert project.results(name)[0].verdict == verdict


def test_a_project_with_no_list_of_its_fields_finds_its_threads(project):
    project.add_items(population(30).select("item", parent=pl.col("item").shift(3)))
    with project._database.writing() as connection:  # As version 1 left it.
        connection.exec_driver_sql("DELETE FROM frames WHERE kind = 'fields'")
    project.add_items({"item": ["late"], "text": ["alone"], "size": [1]})
    with project._database.reading() as connection:
        assert pools.groups_of(connection)["group"].n_unique() == 4
