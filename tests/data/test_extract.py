"""Answers taken from judges' texts, by their usual forms, a pattern or a path."""

import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.data.extract import Said, extracted, said_in
from crywolf.data.sources import read_table

RNG = np.random.default_rng(0)
GRADES = RNG.integers(1, 6, 400)
LABELS = (GRADES + RNG.normal(0, 1, 400) > 3).astype(int)
CLEAN = pl.DataFrame({"item": range(400), "score": GRADES, "label": LABELS})
TEXTS = CLEAN.with_columns(score=pl.format("Reply {} has 2 points.\nScore: {}/5", "item", "score"))


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Score: 4/5", "4"),
        ("**Score:** 4", "4"),
        ("**Score: 4.5**", "4.5"),
        ("Score (1-5): 4", "4"),
        ("It lists 3 steps. I give it 4 out of 5.", "4"),
        ("I would give it a score of 2.", "2"),
        ("Rating: [[7]]", "7"),
        ("<score>3</score>", "3"),
        ("Final score = 85%", "85%"),
        ("Score: 4 - it is clear", "4"),
        ("It is not wrong. Score: 4\nScore: 4/5", "4"),
        ("0.25", "0.25"),
        ("**PASS**", "pass"),
        ("Passed.", "pass"),
        ("It does not cite a source, so: FAIL", "fail"),
        ("It would fail a stricter test.\n\nVerdict: pass", "pass"),
        ("Yes, it answers the question.", "yes"),
        ("No.", "no"),
        ("GRADE: C", "c"),
        ("Label: spam", "spam"),
        ("INCORRECT", "incorrect"),
        ('```json\n{"reason": "Not a FAIL", "pass": true}\n```', "true"),
        ('{"reason": "Score: 1 is too low", "score": 4}', "4"),
    ],
)
def test_the_usual_forms(text, answer):
    found = said_in(text)
    assert (found.word or found.number) == answer


@pytest.mark.parametrize(
    "text",
    [
        "Score: 4. On reflection, Score: 2",
        "Score: 3-4",
        "Score: 3 or 4",
        "Score: 7/5",
        "It cannot get a score of 5.",
        "PASS or FAIL",
        "Verdict: pass/fail",
        "**PASS** on tone, **FAIL** on facts",
        "This is not a PASS.",
        "It doesn't **pass**.",
        "NOT CORRECT",
        "Verdict: not correct",
        "It fails to PASS.",
        "NO PASS",
        "PASS: false",
        "PASS if the link works",
        "PASS?",
        "Yes and no.",
        "No errors were found",
        "Yes, at first sight.\nVerdict: no",
        "It was sent on 3/4/2026.",
        "It covers 2/3 of the points",
        "I am sorry, I cannot grade this.",
        '{"score": 4} {"score": 1}',
        '{"score": 4, "score": 1}',
        '{"score": 4}\nScore: 2',
        '{"score": null}',
    ],
)
def test_a_text_that_leaves_doubt_is_not_guessed_at(text):
    assert said_in(text) == Said()


def answers(texts, extract=True):
    sheet = extracted(read_table({"judge": texts}), extract)
    return sheet.frame["judge"].to_list(), sum(sheet.account.remarks.values())


def test_a_column_keeps_to_one_kind_and_one_scale():
    assert answers(["4/5", "3/5", "4/10", "Score: 9", "PASS"]) == ([4, 3, None, None, None], 3)


def test_a_pattern_is_held_to_the_same_rules():
    texts = ["stars=4", "stars=4 stars=4", "stars=4 stars=2", "not stars=5", "none", None]
    assert answers(texts, r"stars=(\d)") == ([4, 4, None, None, None, None], 3)


@pytest.mark.parametrize(
    ("extract", "message"), [("(", "cannot be used"), ("x(y)", "no answer was found"), (3, "be 3")]
)
def test_a_pattern_that_cannot_work_is_refused(extract, message):
    with pytest.raises(cw.CrywolfError, match=message):
        answers(["Score: 4"], extract)


def test_every_reader_gives_the_clean_tables_result(tmp_path):
    TEXTS.write_parquet(path := tmp_path / "texts.parquet")
    for source in (path, TEXTS.lazy()):
        found = cw.threshold(source, precision=0.7, extract=r"Score: (\d)")
        assert found.threshold == cw.threshold(CLEAN, precision=0.7).threshold is not None
        assert cw.prevalence(source, extract=True).prevalence == cw.prevalence(CLEAN).prevalence
    assert cw.assess_judges(TEXTS, extract=True).judges == cw.assess_judges(CLEAN).judges
    assert "--extract" in cw.describe(TEXTS, extract=True).commands[0]


def test_a_text_with_no_answer_is_counted_and_never_dropped():
    table = TEXTS.with_columns(TEXTS["score"].scatter(range(10), "Score: 5 or 1"))
    with pytest.raises(cw.CrywolfError, match="no score"):
        cw.threshold(table, precision=0.7, extract=True)
    found = cw.prevalence(table, extract=True)
    assert (found.items, found.inputs[0].remarks["whose text in 'score' has no one answer"]) == (
        400,
        10,
    )


@pytest.mark.parametrize("form", ["{}", "```json\n{}\n```", "Here it is: {} I hope that helps."])
def test_a_path_leads_into_json_in_a_text(form, tmp_path):
    rows = [
        {
            "item": item,
            "label": label,
            "out": {"all": [{"text": form.format(json.dumps({"n": n}))}]},
        }
        for item, n, label in CLEAN.rows()
    ]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    expected = cw.threshold(CLEAN, precision=0.7).threshold
    for source in (path, rows, pl.DataFrame(rows).lazy()):
        found = cw.threshold(source, precision=0.7, columns={"score": "out.all[0].text.n"})
        assert found.threshold == expected
    found = cw.prevalence(path, models=["out.all[0].text.n"])
    assert found.prevalence == cw.prevalence(CLEAN).prevalence


def test_where_a_path_leads_nowhere_the_row_is_counted():
    texts = ['{"n": 1}', '{"n": 0.5}', '{"n": ', '```\n{"n": 1}\n```\n```\n{"n": 2}\n```', None]
    sheet = read_table({"item": range(5), "out": texts}, columns={"score": "out.n"})
    assert sheet.require("score").to_list() == [1, 0.5, None, None, None]
    assert sheet.account.remarks == {"with nothing at 'out.n'": 3}
    with pytest.raises(cw.CrywolfError, match="finds nothing in any row"):
        read_table({"out": texts}, columns={"score": "out.m"})
    with pytest.raises(cw.CrywolfError, match="Did you mean 'out'"):
        read_table({"out": texts}, columns={"score": "ou.tt"}).require("score")
