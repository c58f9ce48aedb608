"""Skips that go to another rater, and items that are rated again."""

import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main
from tests.project.scenes import item_of, population, queued, work

TRUTH = dict(population(60).select("item", "truth").iter_rows())
HARD = sorted(TRUTH)[:6]


def opposite(item):
    return "ok" if TRUTH[item] == "spam" else "spam"


def test_a_skip_goes_to_one_other_rater_and_counts_only_if_they_skip_too(project):
    queued(project, 60)
    assert len(work(project, "ann", lambda item: None if item in HARD else TRUTH[item])) == 60
    assert (project.status().jobs[0].state, project.status().jobs[0].waiting) == ("running", 6)
    again = work(project, "bob", lambda item: None if item == HARD[0] else TRUTH[item])
    assert (sorted(again), work(project, "cy", TRUTH.get)) == (HARD, [])
    (found,) = project.results()
    assert (found.labels, found.skipped, project.status().jobs[0].state) == (59, 1, "finished")


def test_a_lone_raters_skip_ends_the_task_until_someone_joins(project):
    queued(project, 60)
    project.revoke("bob"), project.revoke("cy")
    work(project, "ann", lambda item: None if item in HARD else TRUTH[item])
    assert project.status().jobs[0].state == "finished"
    project.invite("dee")
    assert project.status().jobs[0].waiting == 6


def test_a_skip_that_is_taken_back_is_not_passed_on(project):
    queued(project, 60)
    card = project.claim("ann")[0]
    project.answer("ann", card.task, skip=True)
    work(project, "ann", TRUTH.get)
    assert project.status().jobs[0].waiting == 1
    project.answer("ann", card.task, TRUTH[item_of(card)])
    assert (project.status().jobs[0].state, work(project, "bob", TRUTH.get)) == ("finished", [])


def test_a_skip_in_a_spreadsheet_goes_out_in_another_raters_batch(project, tmp_path):
    queued(project, 60)
    project.export_batch(tmp_path / "a.csv", size=60, rater="ann")
    sheet = pl.read_csv(tmp_path / "a.csv")
    said = ["skip" if item in HARD else TRUTH[item] for item in sheet[:, 0].str.strip_prefix("id:")]
    sheet.with_columns(label=pl.Series(said)).write_csv(tmp_path / "a.csv")
    project.add_ratings(tmp_path / "a.csv")
    project.export_batch(tmp_path / "b.csv", size=60, rater="bob")
    assert sorted(pl.read_csv(tmp_path / "b.csv")[:, 0].str.strip_prefix("id:")) == HARD


@pytest.mark.parametrize("adjudicator", [None, "cy"])
def test_a_share_is_rated_again_and_a_third_rater_settles_disputes(project, adjudicator):
    queued(project, 60, rate_again=0.5, adjudicator=adjudicator)
    slips = set(sorted(TRUTH)[::3])
    work(project, "ann", lambda item: opposite(item) if item in slips else TRUTH[item])
    before = project.results()[0]
    second = work(project, "bob", TRUTH.get)
    assert 20 < len(second) < 40
    assert set(work(project, "cy", TRUTH.get)) == slips.intersection(second)
    own, panel = project.results()
    assert own == before
    assert (panel.items, panel.unsettled) == (len(second), 0)
    assert panel.overturned.value == len(slips.intersection(second)) / len(second)
    status = project.status()
    assert status.jobs[0].state == "finished"
    assert panel.sentences()[0] in status.sentences()
    assert "Against a panel" in project.report_html()


def test_a_finished_audit_can_have_a_share_rated_again(project, location):
    queued(project, 60)
    work(project, "ann", TRUTH.get)
    assert main(["resume", "--rate-again", "100%", "--project", str(location)]) == 0
    assert len(work(project, "bob", TRUTH.get)) == 60
    precision = project.results()[1].measures["precision"]
    assert precision.panel.value == pytest.approx(precision.single.value)


def test_an_overlap_has_a_panel_already(project):
    with pytest.raises(cw.CrywolfError, match="every item has a panel already"):
        queued(project, 60, overlap=3, rate_again=0.5)
