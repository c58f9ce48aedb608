"""A blind study in a project."""

import polars as pl
import pytest

import crywolf as cw
from tests.project.scenes import RATERS, fill, population, work


def test_a_study_from_start_to_finish(project):
    truth, table = fill(project, history=True), population()
    project.add_gold(table.head(100).select("item", label="truth"))
    project.add_ratings(
        table.head(300).select("item", rater=pl.lit("cy"), label="truth", round=pl.lit("appeal"))
    )
    project.study(20, gold=10)
    first = project.claim("ann")[0]
    project.answer("ann", first.task, truth[first.text.split()[0]])
    assert "Provisional" in project.results()[0].notes[0]
    assert not hasattr(project.results()[0], "safe")
    with pytest.raises(cw.CrywolfError, match="not finished"):
        project.parity()
    with pytest.raises(cw.CrywolfError, match="not all in"):
        project.threshold(precision=0.5)
    orders = {rater: work(project, rater, truth.get) for rater in RATERS}
    orders["ann"].insert(0, first.text.split()[0])
    assert len({frozenset(order) for order in orders.values()}) == 1
    assert len({tuple(order) for order in orders.values()}) == 3
    assert [len(order) for order in orders.values()] == [70] * 3

    pool = project._runner._loaded[1].work.pool
    gold, drawn = (
        pool.filter(pl.col("rater").is_null()),
        table.join(pool.drop_nulls(), ["item", "rater"]),
    )
    assert gold["label"].unique_counts().to_list() == [5, 5]
    assert drawn["rater"].unique_counts().to_list() == [20] * 3
    assert drawn["past"].equals(drawn["label"])

    blind = drawn.select("item", label="truth").join(pl.DataFrame({"rater": RATERS}), how="cross")
    rounds = [
        drawn.select("item", "rater", "label", round=pl.lit("original")),
        blind.with_columns(round=pl.lit("blind")),
    ]
    workload = dict(table["rater"].value_counts().iter_rows())
    direct = cw.parity(
        table.select("item", "score"),
        pl.concat(rounds, how="diagonal"),
        positive="spam",
        workload=workload,
    )
    parity, study, _ = project.results()
    assert parity.human.precision.value == pytest.approx(direct.human.precision.value)
    assert (
        parity.matched.threshold == project.parity().matched.threshold == direct.matched.threshold
    )
    assert study.self_consistency.value == pytest.approx((drawn["past"] == drawn["truth"]).mean())
    assert {e.value for marks in study.raters for e in marks.gold.values()} == {1}

    weights = drawn["rater"].replace_strict(workload)
    direct = cw.curve(drawn["truth"], drawn["score"], positive="spam", sample_weight=weights)
    assert project.curve().precision == pytest.approx(direct.precision)
    assert project.check(threshold=0.5, precision=0.5).labels == 60
    assert project.status().jobs[0].state == "finished"


def test_disagreements_go_to_an_outsider_whose_word_is_the_reference(project):
    truth = fill(project, history=True)
    with pytest.raises(cw.CrywolfError, match="own decisions"):
        project.study(5, adjudicator="Ann")
    project.study(10, raters=["ANN", "bob"], adjudicator="dee")
    assert project.claim("cy") == project.claim("dee") == []
    seen = work(project, "ann", truth.get)
    work(project, "bob", lambda item: "spam")
    disputed = {item for item in seen if truth[item] == "ok"}
    assert project.status().jobs[0].state == "running"
    assert set(work(project, "dee", truth.get)) == disputed
    parity, study, _ = project.results()
    assert parity.gold_items == study.disputed == study.settled == len(disputed)
    assert project.curve().at(0).precision.value < 1


def test_an_item_that_everyone_skips_does_not_help_by_its_past_decision(project):
    """Here the past decisions follow the model, and the raters skip its false alarms."""
    table = population().with_columns(score=(pl.col("score") + 0.45).clip(0, 1))
    project.add_items(table.select("item", "text"))
    project.add_scores(table.select("item", "score"))
    past = pl.when(pl.col("score") >= 0.5).then(pl.lit("spam")).otherwise(pl.lit("ok"))
    project.add_ratings(table.select("item", "rater", label=past))
    project.study(40)
    agreed = dict(table.filter(past == pl.col("truth")).select("item", "truth").iter_rows())
    for rater in RATERS:
        work(project, rater, agreed.get)
    assert project.check(threshold=0.5, precision=0.8).verdict == "undecided"


def test_a_study_that_cannot_be_drawn_says_why(project):
    fill(project)
    with pytest.raises(cw.CrywolfError, match="add ratings"):
        project.study(5)
    project.add_ratings(population().select("item", "rater", label="past"))
    for options, message in [
        ({"per_rater": 200}, "past decisions to draw from"),
        ({"per_rater": 0}, "whole number"),
        ({"per_rater": 5, "raters": ["ann"]}, "2 to 50"),
        ({"per_rater": 5, "raters": ["ann", "zed"]}, "'zed'"),
        ({"per_rater": 5, "gold": 4}, "add gold"),
    ]:
        with pytest.raises(cw.CrywolfError, match=message):
            project.study(**options)
    assert project.jobs() == []


def test_each_rater_gets_a_batch_of_their_own(project, tmp_path):
    truth = fill(project, history=True)
    project.study(4)
    project.answer("ann", project.claim("ann")[0].task, "ok")
    files = project.export_batch(tmp_path / "out" / "all.csv").paths
    assert [file.name for file in files] == [f"all-{rater}.csv" for rater in RATERS]
    assert "no ratings" in str(project.add_ratings(tmp_path / "out"))
    for file in files:
        sheet = pl.read_csv(file, infer_schema=False)
        sheet.with_columns(label=pl.col("text").str.head(5).replace_strict(truth)).write_csv(file)
    assert project.add_ratings(files[1]).new == 12
    assert project.status().jobs[0].awaited == {"ann": 11, "cy": 12}

    project.take_back()
    with pytest.raises(cw.CrywolfError, match="may hold answers"):
        project.export_batch(tmp_path / "out" / "all.csv")
    done = project.add_ratings(tmp_path / "out")
    assert (done.new, done.changed, done.same) == (23, 0, 12)
    assert project.status().jobs[0].state == "finished"
    latest = project.recent("cy")[0]
    project.undo("cy", latest.card.task)
    assert project.status().jobs[0].awaited == {"cy": 1}


def test_a_refused_batch_leaves_no_file_and_hands_out_nothing(project, tmp_path):
    fill(project, history=True)
    project.study(4)
    (tmp_path / "all-cy.csv").write_text("mine")
    with pytest.raises(cw.CrywolfError, match="new name"):
        project.export_batch(tmp_path / "all.csv")
    assert [file.read_text() for file in tmp_path.glob("*.csv")] == ["mine"]
    assert project.status().jobs[0].away == 0


def test_a_stopped_study_gives_its_figures_and_says_so(project):
    truth = fill(project, history=True)
    project.study(10)
    for rater in RATERS[:2]:
        work(project, rater, truth.get)
    project.stop()
    assert "stopped early" in project.parity().notes[0]


def test_a_study_of_a_model_needs_the_positive_class(tmp_path):
    with cw.Project.create(tmp_path / "p.db") as project:
        fill(project, history=True)
        with pytest.raises(cw.CrywolfError, match="--positive"):
            project.study(5)


def test_a_blind_study_from_elsewhere_feeds_parity(tmp_path):
    from crywolf.simulate.cvs import cv_queue

    queue = cv_queue()
    with cw.Project.create(tmp_path / "p.db", positive="accept") as project:
        project.add_scores(queue["scores"])
        project.add_ratings(queue["ratings"])
        direct = cw.parity(queue["scores"], queue["ratings"], positive="accept")
        assert project.parity().safe == direct.safe


def test_a_later_split_keeps_trained_items_out_of_earlier_work(project):
    truth = fill(project, history=True)
    project.study(15)
    project.audit(threshold=0.5, precision=0.5, budget=30)
    seen = [work(project, rater, truth.get) for rater in RATERS][-1]
    assert project.check().verdict == "met"
    tested = set(project.split(test=0.5).test) & set(seen)
    assert "training side" in project.status().notes[0]
    assert project.check(threshold=0.5, precision=0.5).labels == len(tested)
    assert project.parity().items == len(tested)


def test_a_second_study_draws_other_items_unless_it_is_given_the_seed(project, tmp_path):
    fill(project, 300, history=True)
    names = []
    for seed in (None, None, 0):
        names.append(project.study(5, seed=seed))
        project.stop()
    project.export(tmp_path / "out", format="parquet")
    pools = pl.read_parquet(tmp_path / "out" / "pools.parquet")
    first, second, again = (set(pools.filter(job=name)["item"]) for name in names)
    assert first == again
    assert len(first & second) < len(first) / 2
