import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.errors import listing, option
from crywolf.results import Account, Estimate, Table
from crywolf.results.result import plain
from crywolf.results.words import per_hundred, percent, score_text, short_labels, without_options


@pytest.mark.parametrize(
    ("share", "text", "words"),
    [
        (0, "0%", "0"),
        (0.9123, "91.2%", "91"),
        (0.99996, "99.996%", "99.996"),
        (2e-4, "0.02%", "0.02"),
        (0.00104, "0.1%", "0.1"),
        (0.00072, "0.072%", "0.072"),
        (1 - 2e-16, "100%", "100"),
    ],
)
def test_rounding_never_claims_none_or_all(share, text, words):
    assert (percent(share), per_hundred(share)) == (text, words)


def test_a_printed_threshold_keeps_its_ties():
    score = np.float32(0.7)
    assert float(score_text(score)) == float(score)


@pytest.mark.parametrize(
    "names",
    [
        ["x" * 60 + end for end in ("a", "b", "")],
        [f"{'x' * 40} {n} {'y' * 40}" for n in range(300)],
        [f"{'x' * 30} {a} {'y' * 30} {b}" for a in "ab" for b in "cd"],
        ["x" * 19 + "…", "x" * 25, "1. " + "x" * 30],
    ],
)
def test_long_names_are_whole_in_sentences_and_distinct_as_labels(names):
    labels = short_labels(names, 20).values()
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= 20
    assert all(name in listing([name]) for name in names)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (
            f"It is 0.5. Prices help: give {option('miss_cost', 2)}. So.",
            "It is 0.5. Prices help. So.",
        ),
        (f"It holds. For more, use {option('together', True)}.", "It holds."),
        ("An audit may go on: see `crywolf audit`.", "An audit may go on."),
        (
            "Next: write it with: crywolf report. Or run: crywolf export. Then use: crywolf apply",
            "Next: write it.",
        ),
        ('The class "--x: y" is rare.', 'The class "--x: y" is rare.'),
    ],
)
def test_advice_that_names_an_option_can_be_left_out(text, kept):
    assert without_options(text) == kept


def test_an_estimate_is_never_nan():
    with pytest.raises(ArithmeticError):
        Estimate.of(float("nan"), 0, 1)


def test_plain_data_is_strict_json():
    value = {"a": np.array([1.0, np.nan]), 1: pl.DataFrame({"x": [np.inf]}), "v": cw.Verdict.MET}
    assert json.dumps(plain(value)) == '{"a": [1.0, null], "1": [{"x": null}], "v": "met"}'


def test_users_text_drives_neither_terminal_nor_page():
    table = Table("t", ["name"], [["\x1b[2J<script>"]] * 20)
    assert "\x1b" not in table.as_text()
    assert "<script>" not in table.as_html()
    assert table.as_text().endswith("and 8 more")


def test_an_account_adds_up():
    account = Account("a.csv", 10, 10).without(2, "blank").without(0, "odd").without(1, "blank")
    assert str(account) == "a.csv: used 7 of 10 rows; left out 3 blank."


def test_every_public_name_loads():
    assert all(getattr(cw, name) for name in cw.__all__)
    assert not hasattr(cw, "misspelt")
