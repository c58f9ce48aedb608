import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main
from tests.project.scenes import RATERS, fill, population, work

TABLE = population()
STRICT = TABLE.select("item", prediction=pl.when(pl.col("score") > 0.9).then(1).otherwise(0))


def test_a_random_sample_gives_what_the_files_give(project, location, capsys):
    project.add_scores(TABLE.select("item", "score"), model="scorer")
    project.add_scores(STRICT, model="strict")
    sample = TABLE.select("item", label="truth").head(300)
    project.add_ratings(sample.with_columns(rater=pl.lit("ann")), random_sample=True)
    said = STRICT["prediction"].replace_strict([0, 1], ["ok", "spam"])
    answers = TABLE.select("item", scorer="score", strict=said)
    expected = cw.assess_judges(answers, sample, positive="spam", models=["scorer", "strict"])
    assert project.assess_judges().judges == expected.judges
    assert main(["judges", "--models", "strict", "--project", str(location)]) == 0
    assert "'strict' is only lenient" in capsys.readouterr().out


def test_a_study_gives_a_verdict_and_past_decisions_alone_give_none(project):
    truth = fill(project, history=True)
    with pytest.raises(cw.CrywolfError, match="no random sample"):
        project.assess_judges()
    project.study(per_rater=20, gold=0)
    for turn, rater in enumerate(RATERS):
        work(project, rater, lambda item, turn=turn: "ok" if item[-1] == str(turn) else truth[item])
    found = project.assess_judges()
    assert (found.items, found.panel.alone) == (60, False)
    assert found.judges[0].verdict is not None
