"""What can be accepted unread, in a project. The model and its labels are simulated."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main

CLASSES = ["bill", "bug", "refund", "other"]


def pool(size=600):
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([0.15] * 4, size)
    truth = (chances.cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)
    table = {f"prob_{name}": chances[:, at] for at, name in enumerate(CLASSES)}
    return pl.DataFrame({"item": range(size), **table, "label": np.array(CLASSES)[truth]})


POOL = pool()
SAMPLE = POOL.head(400)


@pytest.fixture
def project(tmp_path):
    with cw.Project.create(tmp_path / "p.db") as made:
        made.add_scores(POOL.drop("label"))
        yield made


@pytest.mark.parametrize("per_class", [False, True])
def test_the_answer_and_the_policy_are_those_of_the_same_file(project, per_class):
    project.add_ratings(SAMPLE.select("item", "label"), random_sample=True)
    goal = {"accuracy": 0.8, "per_class": per_class}
    ours, theirs = project.accept(**goal), cw.accept(SAMPLE, **goal)
    assert (ours.threshold, ours.share, ours.verdict) == (theirs.threshold, theirs.share, "met")
    assert ours.policy().apply(POOL).local().equals(theirs.policy().apply(POOL).local())


def test_past_decisions_and_a_sample_of_easy_items_promise_nothing(project):
    project.add_ratings(SAMPLE.select("item", "label"))
    with pytest.raises(cw.CrywolfError, match="no random sample"):
        project.accept()
    easy = POOL.top_k(200, by=pl.max_horizontal("^prob_.*$"))
    project.add_ratings(easy.select("item", "label"), random_sample=True, rater="ann")
    with pytest.raises(cw.CrywolfError, match="random"):
        project.accept()


def test_an_item_on_which_raters_tie_counts_as_wrong(project):
    project.add_ratings(SAMPLE.select("item", "label"), random_sample=True, rater="ann")
    before = project.accept(accuracy=0.5).accuracy.value
    other = pl.col("label").replace(CLASSES, np.roll(CLASSES, 1).tolist())
    project.add_ratings(SAMPLE.head(40).select("item", other), random_sample=True, rater="bob")
    after = project.accept(accuracy=0.5)
    assert after.labels == 400
    assert after.accuracy.value < before - 0.05


def test_picks_are_exported_and_read_back_and_serve_the_command(project, tmp_path, capsys):
    project.add_ratings(SAMPLE.select("item", "label"), random_sample=True)
    assert "crywolf accept" in project.next_step()
    project.export(tmp_path / "out")
    project.configure(positive="bug")
    with pytest.raises(cw.CrywolfError, match="add its scores again"):
        project.audit(precision=0.9)
    with cw.Project.create(tmp_path / "again.db") as again:
        again.add_scores(tmp_path / "out" / "picks.csv")
        again.add_ratings(tmp_path / "out" / "ratings.csv")
    assert main(["accept", "--accuracy", "80%", "--project", str(tmp_path / "again.db")]) == 0
    assert capsys.readouterr().out.strip() == project.accept(accuracy=0.8).as_text()
