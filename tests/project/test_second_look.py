import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.project.scenes import RATERS, population, work

TABLE = population(500)
TRUTH = dict(TABLE.select("item", "truth").iter_rows())


def filled(project, past):
    words = np.where(TABLE["score"] > 0.5, " win a prize", " see you soon")
    project.add_items(TABLE.select("item", text=pl.col("text") + words))
    project.add_scores(TABLE.select("item", "score"))
    project.add_ratings(TABLE.select("item", "rater", label=past))
    for rater in RATERS:
        project.invite(rater)


def mostly_missed():
    return np.where(np.random.default_rng(0).random(500) < 0.3, TABLE["truth"], "ok")


def test_a_second_look_repairs_labels_and_is_no_random_sample(project):
    filled(project, "past")
    before = project.suspects()
    name = project.second_look(before, 30)
    assert project.second_look(before, 30) == name
    by = {rater: work(project, rater, TRUTH.get) for rater in RATERS}
    first = dict(TABLE.select("item", "rater").iter_rows())
    assert all(first[item] != rater for rater, items in by.items() for item in items)
    seen = [item for items in by.values() for item in items]
    worst = before.items["item"][:30].to_list()
    assert sorted(seen) == sorted(worst)
    assert by["ann"] != sorted(by["ann"], key=worst.index)
    look = project.results(name)[0]
    assert look.own == 0
    assert (look.items["answer"] != look.items["label"]).sum() > 20
    table = project.features()
    labels = dict(zip(table.items, np.array(table.classes)[table.labels], strict=True))
    assert all(labels[item] == TRUTH[item] for item in seen)
    assert project.status().sample == 0
    with pytest.raises(cw.CrywolfError, match="no random sample"):
        project.threshold(precision=0.5)
    project.second_look(before, 10)
    assert not set(work(project, "bob", TRUTH.get)) & set(seen)


def test_one_expert_looks_again_blind_and_is_said_to(project):
    words = np.where(TABLE["score"] > 0.5, " win a prize", " see you soon")
    project.add_items(TABLE.select("item", text=pl.col("text") + words))
    project.add_ratings(TABLE.select("item", rater=pl.lit("ann"), label="past"))
    project.invite("ann")
    name = project.second_look(project.suspects(), 10, labelled="OK")
    assert "10 of these may go back" in project.jobs()[-1].plan.notes[0]
    assert len(work(project, "ann", TRUTH.get)) == 10
    assert "For 10, the rater who gave the label looked again" in str(project.results(name)[0])
    assert set(project.results(name)[0].items["label"]) == {"ok"}


def test_a_team_is_invited_before_its_second_look(project):
    filled(project, "past")
    for rater in RATERS:
        project.revoke(rater)
    with pytest.raises(cw.CrywolfError, match="crywolf invite"):
        project.second_look(project.suspects(), 10)


def test_the_test_side_is_kept_out_of_learning(project):
    filled(project, mostly_missed())
    project.split(test=0.4)
    tested = project.status().test_items
    assert project.suspects().items.height == 500 - tested
    measured = project.hidden_positives(threshold=0.5)
    assert measured.size == tested
    with pytest.raises(cw.CrywolfError, match="without a threshold"):
        _ = measured.classifier


def test_a_check_settles_the_prevalence_and_can_grow(project):
    filled(project, mostly_missed())
    bound = project.hidden_positives(threshold=0.5)
    name = project.check_hidden(bound, 60)
    assert project.results(name) == []
    work(project, "ann", TRUTH.get)
    settled = project.hidden_positives(threshold=0.5)
    assert (settled.basis, settled.found) == ("check", bound.found)
    assert settled.prevalence.low < (TABLE["truth"] == "spam").mean() < settled.prevalence.high
    assert settled.prevalence == project.results(name)[0].prevalence
    with pytest.raises(cw.CrywolfError, match="add-budget"):
        project.check_hidden(bound, 70)
    assert project.check_hidden(bound, 60) == name
    project.resume(name, add_budget=40)
    work(project, "bob", TRUTH.get)
    assert project.results(name)[0].checked >= 100
    assert "By a random check" in str(project.status())
    table, checked = project.features(), bound.to_check(100)["item"]
    labels = dict(zip(table.items, np.array(table.classes)[table.labels], strict=True))
    assert all(labels[item] == TRUTH[item] for item in checked)
    assert "is not used here" in project.hidden_positives(seed=1).notes[-1]


def test_numeric_fields_are_features_and_a_bad_one_is_named(project):
    project.add_items({"item": ["a", "b", "c"], "size": ["1", "2", "big"], "age": [1, 2, 3]})
    assert project.features(use=["age"]).numbers.tolist() == [[1], [2], [3]]
    with pytest.raises(cw.CrywolfError, match="item 'c' has 'big' in column 'size'"):
        project.features()
    with pytest.raises(cw.CrywolfError, match="no ratings"):
        project.suspects(use=["age"])
