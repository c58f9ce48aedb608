import pytest

import crywolf as cw
from crywolf.report import pictures
from tests.report.examples import parity


def drawn(result):
    return pictures.drawn(pictures.spec_of(result.chart()))


def test_the_raters_and_both_thresholds_are_drawn():
    result = parity()
    labels = [path.get("aria-label", "").partition(":")[0] for path in drawn(result).iter("path")]
    marks = {
        f"Safe threshold at {result.safe.threshold}",
        f"Matched threshold at {result.matched.threshold}",
    }
    assert {"A", "B", "C", "D", "Average", *marks} <= set(labels)


def test_the_chart_is_valid_and_cannot_be_sent_to_an_editor():
    spec = parity().chart().to_dict(validate=True)
    assert spec["usermeta"]["embedOptions"]["actions"]["editor"] is False


def test_a_few_grades_are_not_joined_by_a_line():
    svg = pictures.as_text(drawn(cw.curve([1, 0, 1, 0], [2, 1, 1, 0])))
    assert "mark-line" not in svg
    assert "Model at 2: precision 100%, recall 50.0%" in svg


@pytest.mark.parametrize(
    ("labels", "text"), [([0, 0, 0], "No curve to draw"), ([1, 0, 1], "Goal")], ids=["none", "some"]
)
def test_a_goal_is_drawn_unless_there_are_no_positives(labels, text):
    assert text in drawn(cw.threshold(labels, [0.9, 0.6, 0.3], precision=0.9)).itertext()
