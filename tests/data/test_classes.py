import numpy as np
import pytest

from crywolf import CrywolfError
from crywolf.data.arrays import is_positive
from crywolf.data.classes import class_key, positive_classes
from crywolf.results import ClassNames


@pytest.mark.parametrize(
    "spellings",
    [
        [0, "0", 0.0, "0.0", "0,0", -0.0, False, "FALSE", " no", np.float32(0)],
        ["Spam", "spam ", "SPAM", "spam.", "\u00a0spam"],
        ["caf\u00e9", "cafe\u0301"],
        [-1, "\u22121", "-1.00"],
    ],
)
def test_spellings_of_one_class(spellings):
    assert len(set(map(class_key, spellings))) == 1


@pytest.mark.parametrize(
    ("classes", "positive", "expected"),
    [
        (["0", "1"], None, [False, True]),
        (["Yes", "No"], None, [True, False]),
        (["false"], None, [False]),
        (["0"], 1, [False]),
        (["false", "true"], "1", [False, True]),
        (["0", "1"], 0.0, [True, False]),
        (["ok", "Spam"], "spam ", [False, True]),
        (["3", "4", "5"], [4, "5"], [False, True, True]),
    ],
)
def test_positive_classes(classes, positive, expected):
    assert positive_classes(classes, positive)[0].tolist() == expected


def test_names_keep_the_spelling_in_the_data():
    assert positive_classes(["ok", "Spam"], "spam")[1] == ClassNames("Spam", "ok")
    assert positive_classes(["2", "3", "4", "5"], [5, 4])[1] == ClassNames("4 or 5", None)


@pytest.mark.parametrize(
    ("labels", "positive", "message"),
    [
        (["abuse", "abuse", "ok"], None, "'abuse', 'ok'.*--positive"),
        ([1, 0, -1], None, "include '-1'"),
        ([1, 2], None, "not evident"),
        ([-1, 1], None, "not evident"),
        (["ok", "spam"], "spma", "'spma' is not among the labels: 'ok', 'spam'"),
        ([3, 4], [4, 5], "'5' is not among"),
        ([1, None], None, r"labels\[1\] has no label"),
        (np.linspace(0, 1, 2_000), None, "limit is 1,000"),
    ],
)
def test_the_positive_class_is_never_guessed(labels, positive, message):
    with pytest.raises(CrywolfError, match=message):
        is_positive(labels, positive)
