import json
import shlex

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main

RNG = np.random.default_rng(0)
SCORE = RNG.random(300).round(3)
LABEL = (RNG.random(300) < SCORE) * 1
WORDS = np.where(LABEL, "spam", "not spam")
TEXTS = [f"{'buy now' if each else 'see you'} number {at}" for at, each in enumerate(LABEL)]
OTHER = RNG.integers(2, size=300)

TABLES = {
    "plain": ({"score": SCORE, "label": LABEL, "lang": ["en", "de"] * 150}, "check --by"),
    "words": ({"prob": SCORE, "decision": WORDS}, "threshold --positive"),
    "two labels": ({"score": SCORE, "label": OTHER, "true label": LABEL}, "threshold --column"),
    "blanks": (
        {"score": SCORE, "label": [*LABEL[:100], *[None] * 200]},
        "threshold --random-sample",
    ),
    "weight": ({"score": SCORE, "label": LABEL, "weight": OTHER + 1}, "curve --column"),
    "models": ({"label": LABEL, "net": SCORE, "tree": RNG.random(300)}, "rank"),
    "classes": ({"label": LABEL, "p_0": 1 - SCORE, "p_1": SCORE}, "threshold"),
    "alarms": ({"rule": ["a", "b", "c"] * 100, "label": LABEL}, "check --by"),
    "texts": ({"text": TEXTS, "label": WORDS}, "suspects"),
    "pool": ({"id": range(300), "text": TEXTS, "score": SCORE}, "audit"),
    "wide": ({"id": range(300), "rater 1": LABEL, "rater 2": OTHER}, "raters"),
    "long": (
        {
            "item": [*range(300)] * 2,
            "rater": ["a"] * 300 + ["b"] * 300,
            "label": [*LABEL, *(LABEL | OTHER * (SCORE > 0.8))],
            "score": [*SCORE] * 2,
        },
        "parity",
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_every_command_runs_as_it_is_given(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    columns, expected = TABLES[name]
    pl.DataFrame(columns, strict=False).write_csv("my file.csv")
    assert main(["describe", "my file.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found == cw.describe("my file.csv").to_dict()
    commands = [shlex.split(each) for each in found["commands"]]
    assert any(set(expected.split()) <= set(words) for words in commands)
    for words in commands:
        assert main(words[1:]) in (0, 1, 3), (words, capsys.readouterr().err)


def test_it_gives_the_table_as_read_and_each_role(saved):
    found = cw.describe(saved("Week 3\n\nID;Prob;Label;Lang\n007;0,5;1;en\n008;0,25;0;de\n"))
    assert found.table.rows() == [("007", "0,5", "1", "en"), ("008", "0,25", "0", "de")]
    assert found.roles == {"item": "ID", "score": "Prob", "label": "Label"}
    assert found.columns["role"].to_list() == ["item", "score", "label", None]
    assert not found.doubts


def test_a_role_in_doubt_is_not_guessed():
    found = cw.describe(TABLES["two labels"][0])
    assert found.roles == {"score": "score"}
    assert "could hold people's labels" in found.sentences()[1]
    settled = cw.describe(TABLES["two labels"][0], columns={"label": "true label"})
    assert (settled.roles["label"], settled.doubts) == ("true label", ())
    assert all("--column 'label=true label'" in each for each in settled.commands)


def test_a_queue_is_not_offered_as_a_random_sample():
    found = cw.describe({"score": SCORE, "label": np.where(SCORE > 0.6, LABEL, np.nan)})
    assert "no random part" in found.doubts[0].problem
    assert found.commands
    assert not any("--random-sample" in each for each in found.commands)


def test_a_table_that_answers_nothing_is_still_described():
    found = cw.describe([{"a": {"deep": 1}, "b": [1, 2]}, {"a": None, "b": []}])
    assert (found.rows, found.commands) == (2, ())
    assert "nothing that crywolf can use" in str(found)


def test_only_the_start_of_a_large_table_is_read(monkeypatch):
    monkeypatch.setattr("crywolf.data.description._MOST_ROWS", 250)
    found = cw.describe(pl.LazyFrame(TABLES["plain"][0]))
    assert (found.rows, found.notes) == (250, ("These are the first 250 of its 300 rows.",))


def test_its_report_keeps_names_as_text():
    html = cw.report_html(cw.describe({"<script>x</script>": SCORE, "label": LABEL}))
    assert "<svg" in html
    assert "<script>x" not in html


def test_a_history_is_pointed_to_a_study():
    plain = {"item": range(200), "score": [n / 200 for n in range(200)], "label": [0, 1] * 100}
    assert "crywolf study" not in str(cw.describe(plain))
    assert "crywolf study" in cw.describe(plain | {"rater": list("abcd") * 50}).sentences()[0]
