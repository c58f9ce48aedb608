"""A study of the whole history, on the page and through spreadsheets."""

import polars as pl
import pytest

import crywolf as cw
from tests.project.scenes import RATERS, fill, population, work

SIZE = 4000
DECIDER = dict(population(SIZE).select("item", "rater").iter_rows())


@pytest.fixture
def truth(project):
    return fill(project, SIZE, history=True)


def items_of(sheet):
    return sheet["text"].str.extract(r"^(\w+)")


def all_work(project, label_of):
    seen = {rater: [] for rater in RATERS}
    for rater in RATERS * 2:  # A skip is passed on.
        seen[rater] += work(project, rater, label_of)
    return seen


def test_nobody_is_handed_their_own_decision_and_the_answer_is_the_librarys(project, truth):
    assert project.study(budget=150, dismiss=True) == "study-1"
    seen = all_work(project, truth.get)
    assert all(DECIDER[item] != rater for rater, items in seen.items() for item in items)
    assert project.status().jobs[0].state == "finished"
    history = population(SIZE).select("item", "score", label="past")
    study = cw.Study(history, positive="spam", budget=150, dismiss=True)
    ids = study.ask(150).tolist()
    study.tell(ids, [truth[item] for item in ids])
    assert sorted(ids) == sorted(item for items in seen.values() for item in items)
    assert project.parity().safe == study.decision().safe
    assert project.parity().policy().act_at == study.decision().safe.threshold > 0


def test_one_rater_alone_can_answer_all_but_their_own(project, truth):
    project.study(budget=100)
    seen = work(project, "ann", truth.get)
    rest = work(project, "bob", truth.get)
    assert {DECIDER[item] for item in rest} == {"ann"}
    assert len(seen) + len(rest) == 100


@pytest.mark.parametrize("overlap", [1, 2])
def test_sheets_are_dealt_evenly_and_never_to_the_first_rater(project, truth, tmp_path, overlap):
    project.study(budget=90, overlap=overlap)
    paths = project.export_batch(tmp_path / "sheets" / "study.csv").paths
    sheets = {path.stem.removeprefix("study-"): pl.read_csv(path) for path in paths}
    assert sorted(sheets) == sorted(RATERS)
    assert sum(map(len, sheets.values())) == 90 * overlap
    assert overlap == 2 or max(map(len, sheets.values())) <= 35
    for path, (rater, sheet) in zip(paths, sheets.items(), strict=True):
        assert rater not in {DECIDER[item] for item in items_of(sheet)}
        sheet.with_columns(label=items_of(sheet).replace_strict(truth)).write_csv(path)
    project.add_ratings(tmp_path / "sheets")
    assert (project.status().jobs[0].state, project.parity().items) == ("finished", 90)


def test_an_own_decision_that_comes_back_on_a_sheet_goes_to_someone_else(project, truth, tmp_path):
    project.study(budget=40, expert=True)
    (path,) = project.export_batch(tmp_path / "all.csv").paths
    sheet = pl.read_csv(path)
    sheet.with_columns(label=items_of(sheet).replace_strict(truth), rater=pl.lit("ann")).write_csv(
        path
    )
    project.add_ratings(path)
    own = [item for item in items_of(sheet) if DECIDER[item] == "ann"]
    assert project.parity().items == 40 - len(own) < 40
    project.refill()
    assert sorted(work(project, "bob", truth.get)) == sorted(own)
    assert project.parity().items == 40


def test_a_skip_goes_to_another_rater_and_the_budget_can_grow(project, truth):
    project.study(budget=30)
    skipped = work(project, "cy", lambda item: None)
    all_work(project, truth.get)
    project.resume(add_budget=20)
    all_work(project, truth.get)
    assert skipped
    assert project.parity().items == 50


def test_another_question_needs_another_study_which_reuses_the_ratings(project, truth):
    project.study(budget=60)
    first = {item for items in all_work(project, truth.get).values() for item in items}
    with pytest.raises(cw.CrywolfError, match="study-1 was drawn without --dismiss"):
        project.parity(dismiss=True)
    assert project.study(budget=60) == "study-1"
    assert project.study(budget=60, dismiss=True) == "study-2"
    second = {item for items in all_work(project, truth.get).values() for item in items}
    assert first.isdisjoint(second)
    assert project.parity().items > len(second)


def test_advice_covers_both_designs(project, truth):
    size = project.study_size()
    assert size.per_rater > 0
    assert f"Have about {size.history.budget:,} of the 4,000" in size.sentences()[0]
    assert project.study_size(raters=["ann"]).history < SIZE


@pytest.mark.parametrize(
    "options",
    [
        {"gold": 5},
        {"adjudicator": "lee"},
        {"per_rater": 5, "budget": 9},
        {"per_rater": 5, "dismiss": True},
    ],
)
def test_options_of_the_other_design_are_refused(project, truth, options):
    with pytest.raises(cw.CrywolfError, match="has no use for"):
        project.study(**options)


def test_a_models_own_decisions_are_no_history_of_people(project):
    fill(project)
    rater = pl.when(pl.col("score") > 0.95).then(pl.lit("automod")).otherwise("rater")
    project.add_ratings(population().select("item", rater=rater, label="past"))
    with pytest.raises(cw.CrywolfError, match="by 'automod'"):
        project.study(budget=100)
    assert project.study(budget=100, raters=RATERS) == "study-1"


def test_a_history_with_weights_is_refused_as_its_file_is(project):
    fill(project)
    weight = 1 + 19 * (pl.col("past") == "ok")
    project.add_ratings(population().select("item", "rater", label="past", sample_weight=weight))
    with pytest.raises(cw.CrywolfError, match="have weights"):
        project.study(budget=100)
