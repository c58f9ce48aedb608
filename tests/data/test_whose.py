"""`judges` and `prevalence` take the same columns for judges' and for people's."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 2, 150)
SAID = np.where(RNG.random(150) < 0.85, TRUTH, 1 - TRUTH)
ASIDES = {
    "answer": [f"Reply {n}" for n in range(150)],
    "gold_answer": [f"Text {n}" for n in range(150)],
    "judge_reason": "Because",
    "human_notes": "None",
}


@pytest.mark.parametrize(
    ("judge", "person"),
    [
        ("judge", "label"),
        ("judge_a", "human"),
        ("gpt_judge", "human_score"),
        ("gpt4", "ground_truth"),
        ("llm_label", "rater_1"),
        ("score", "expert_verdict"),
        ("prediction", "human_judge"),
    ],
)
def test_both_read_a_table_alike(judge, person):
    table = pl.DataFrame({"item": range(150), judge: SAID, person: TRUTH, **ASIDES})
    rate = cw.prevalence(table)
    assert rate.judges["judge"].to_list() == [j.name for j in cw.assess_judges(table).judges]
    assert (rate.raw.value, rate.prevalence.value) == pytest.approx((SAID.mean(), TRUTH.mean()))


@pytest.mark.parametrize("analysis", [cw.prevalence, cw.assess_judges])
def test_both_ask_about_a_column_that_could_be_anyones(analysis):
    with pytest.raises(cw.CrywolfError, match="people's labels or a judge's answers"):
        analysis({"item": range(150), "judge_a": SAID, "verdict": TRUTH})


def test_a_column_for_each_rater_gives_their_majority():
    raters = {"rater_1": 1 - TRUTH, "rater_2": TRUTH, "rater_3": TRUTH}
    assert cw.prevalence({"judge": SAID, **raters}).prevalence.value == pytest.approx(TRUTH.mean())
