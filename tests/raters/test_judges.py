import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import crywolf as cw
from crywolf.raters.judges import assess_judges

ITEMS = 900
NAMES = np.array(["fail", "pass"])


def labels(noise, seed, cuts=(0,)):
    return np.digitize(seen(noise, seed), cuts)


def seen(noise, seed):
    quality = np.random.default_rng(0).normal(size=ITEMS)
    return quality + noise * np.random.default_rng(seed).normal(size=ITEMS)


def table(**columns):
    return pl.DataFrame({"item": np.arange(ITEMS), **columns})


def long(wide, name="judge"):
    return wide.unpivot(index="item", variable_name=name, value_name="label")


def team(names=NAMES, cuts=(0,)):
    return long(table(**{f"r{n}": names[labels(0.5, n, cuts)] for n in (1, 2, 3)}), "rater")


RATINGS = team()
ANSWERS = table(weak=NAMES[labels(1.5, 4)], good=NAMES[labels(0.2, 5)], twin=NAMES[labels(0.2, 6)])


def figures(found):
    return [(each.name, each.verdict, each.kappa) for each in found.judges]


def test_it_answers_both_questions():
    found = assess_judges(long(ANSWERS), RATINGS)
    verdicts = {each.name: (each.verdict, each.beaten) for each in found.judges}
    assert verdicts == {"good": ("met", False), "twin": ("met", False), "weak": ("not_met", True)}
    assert found.sentences()[0].startswith("Yes: ")
    assert "could be luck. It is really better than 'weak'." in found.sentences()[1]
    assert json.dumps(found.to_dict(), allow_nan=False)
    assert "Agreement beyond chance" in cw.report_html(found)


@pytest.mark.parametrize(("level", "weights"), [("nominal", None), ("interval", "quadratic")])
def test_kappa_is_cohens_over_all_pairs(level, weights):
    cuts = (-1, 0, 0.5, 1.5)
    people = [labels(0.5, seed, cuts) for seed in (1, 2, 3)]
    judge = labels(0.7, 4, cuts)
    found = assess_judges(table(label=judge), team(np.arange(5), cuts), level=level)
    expected = cohen_kappa_score(np.tile(judge, 3), np.concatenate(people), weights=weights)
    assert found.judges[0].kappa.value == pytest.approx(expected)
    pairs = np.concatenate([[a, b] for a in people for b in people if a is not b], axis=1)
    assert found.human.value == pytest.approx(cohen_kappa_score(*pairs, weights=weights))


def test_a_judge_that_never_sees_a_rare_class_replaces_nobody():
    ratings = team(cuts=(-2,))
    assert cw.agreement(ratings).percent.value < (ratings["label"] == "pass").mean() + 0.01
    (lazy,) = assess_judges(table(label=["pass"] * ITEMS), ratings).judges
    assert (lazy.verdict, lazy.kappa.value) == ("not_met", pytest.approx(0))


def test_a_few_perfect_answers_settle_nothing():
    same = NAMES[np.arange(12) % 2]
    ratings = {"item": range(12), "ana": same, "ben": same}
    (judge,) = assess_judges({"item": range(12), "label": same}, ratings).judges
    assert (judge.verdict, judge.kappa.value) == ("undecided", 1)
    assert judge.kappa.low < 0.7


def test_the_items_needed_would_settle_it():
    few = pl.col("item") < 150
    answers = table(label=NAMES[labels(0.35, 4)])
    (first,) = assess_judges(answers.filter(few), RATINGS).judges
    assert first.verdict == "undecided"
    copies = [pl.col("item") + ITEMS * n for n in range(-(-first.items_needed // 150))]
    grown = (pl.concat(t.filter(few).with_columns(c) for c in copies) for t in (answers, RATINGS))
    assert assess_judges(*grown).judges[0].verdict == "met"


def test_every_layout_gives_the_same_answer(tmp_path):
    expected = figures(assess_judges(long(ANSWERS), RATINGS))
    messy = long(ANSWERS, "Prompt").with_columns(pl.col("label").str.to_uppercase() + ".")
    messy.reverse().write_csv(tmp_path / "answers.csv", separator=";")
    with_text = long(ANSWERS).with_columns(prompt=pl.format("Question {}", "item"))
    twice = pl.concat([long(ANSWERS)] * 2)
    wide = ANSWERS.with_columns(tokens=7, rule=pl.lit("tone"))
    for answers in (wide, tmp_path / "answers.csv", with_text, twice):
        assert figures(assess_judges(answers, RATINGS)) == expected


def test_a_column_that_is_not_taken_for_a_judge_is_named():
    (note,) = assess_judges(ANSWERS.with_columns(sure=seen(0.2, 5)), RATINGS).notes
    assert "'sure'" in note
    assert not assess_judges(ANSWERS, RATINGS).notes


def test_models_and_prompts_are_crossed():
    both = pl.concat(long(ANSWERS, "prompt").with_columns(model=pl.lit(m)) for m in "ab")
    found = assess_judges(both, RATINGS, models=["a / good", "b / weak"])
    assert [each.name for each in found.judges] == ["a / good", "b / weak"]
    assert "the difference is real" in found.sentences()[1]


def test_scores_are_cut_where_they_match_the_raters_rate():
    scores = seen(0.2, 5)
    (judge,) = assess_judges(table(score=scores), RATINGS, positive="pass").judges
    rate = (RATINGS["label"] == "pass").mean()
    assert np.mean(scores >= judge.thresholds["pass"]) == pytest.approx(rate, abs=1 / ITEMS)
    assert judge.verdict == "met"


def test_grades_beside_yes_and_no_are_scores():
    grades = labels(0.2, 5, (-1, -0.5, 0, 1)) + 1
    (judge,) = assess_judges(table(label=grades), team(np.arange(2))).judges
    assert judge.thresholds == {"1": 4}


def test_numbers_are_grades_only_where_that_is_evident():
    cuts, answers = (-1, 0, 1), table(label=labels(0.2, 5, (-1, 0, 1)))
    assert assess_judges(answers, team(np.arange(4), cuts)).graded
    with pytest.raises(cw.CrywolfError, match="--level"):
        assess_judges(answers, team(np.array([0, 3, 1, 2]), cuts))


def test_missing_answers_never_flatter_a_judge_unasked():
    garbled = pl.when(pl.col("item") % 4 == 0).then(pl.lit("I cannot say")).otherwise("good")
    answers = ANSWERS.with_columns(good=garbled).select("item", "good", "twin")
    with pytest.raises(cw.CrywolfError, match=r"225 of 900 .* 'I cannot say'"):
        assess_judges(answers, RATINGS)
    wrong = assess_judges(answers, RATINGS, missing="wrong").judges[1]
    assert (wrong.name, wrong.verdict, wrong.unanswered) == ("good", "not_met", 225)
    dropped = assess_judges(answers, RATINGS, missing="drop")
    assert (dropped.items, dropped.inputs[1].used) == (675, 3 * 675)


def test_gold_is_the_reference_and_one_rater_is_then_enough():
    truth, ratings = NAMES[labels(0, 0)], RATINGS.filter(rater="r1")
    found = assess_judges(ANSWERS, ratings, gold=table(label=truth))
    assert found.human.value == pytest.approx(cohen_kappa_score(ratings["label"], truth))
    passed = (ratings["label"].to_numpy() == "pass")[truth == "pass"].mean()
    assert found.per_class["rater"][1] == pytest.approx(passed)


def test_weights_count_and_groups_widen():
    plain, first = assess_judges(ANSWERS, RATINGS), pl.col("item") < 300
    weighted = assess_judges(ANSWERS.with_columns(sample_weight=first * 5), RATINGS)
    assert weighted.human.value == pytest.approx(
        assess_judges(ANSWERS.filter(first), RATINGS).human.value
    )
    grouped = assess_judges(ANSWERS.with_columns(group=pl.col("item") // 90), RATINGS)
    assert grouped.human.low < plain.human.low - 0.1


def test_its_answers_feed_a_check_and_keep_tied_items():
    answers = long(ANSWERS).with_columns(rule=pl.format("rule {}", pl.col("item") % 2))
    found = assess_judges(answers, RATINGS.filter(pl.col("rater") != "r3"))
    assert found.answers["label"].null_count() == 0
    gate = {"by": "rule", "positive": "fail", "precision": 0.78}
    assert cw.slices(found.answers, model="good", **gate).verdict == "met"
    assert cw.slices(found.answers, model="weak", **gate).verdict == "not_met"


@pytest.mark.parametrize(
    ("answers", "ratings", "options", "message"),
    [
        (table(score=seen(0.2, 5)), RATINGS, {}, "--positive"),
        (table(score=seen(0.2, 5)), RATINGS, {"positive": "fail"}, "wrong way"),
        (long(ANSWERS, "run"), RATINGS, {}, "another answer"),
        (long(ANSWERS), RATINGS, {"models": ["best"]}, "no model 'best'"),
        (long(ANSWERS)[1:], RATINGS, {}, "'weak' has no usable answer on 1 of"),
        (ANSWERS.rename({"weak": "label"}), RATINGS, {}, "--models"),
        (ANSWERS.rename({"weak": "r1"}), RATINGS, {}, "both a judge and a rater"),
        (ANSWERS, None, {}, "no column of people"),
        (table(label=["pass"] * ITEMS), team(cuts=(-99,)), {}, "Every reference"),
        (ANSWERS, RATINGS, {"level": "interval"}, "--order"),
        (ANSWERS, RATINGS, {"missing": "review"}, "'wrong'"),
        (pl.DataFrame({"item": 0, "judge": range(2001), "label": "pass"}), RATINGS, {}, "to 2,000"),
    ],
)
def test_bad_input_names_the_fix(answers, ratings, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        assess_judges(answers, ratings, **options)


def test_real_judges_miss_the_ties_that_experts_see(data):
    folder = data / "crowd" / "llm_mtbench"
    found = assess_judges(folder / "judges.parquet", folder / "ratings.parquet")
    assert not any(each.verdict == "met" or each.beaten for each in found.judges)
    assert any('"tie"' in sentence for sentence in found.sentences())


PERSON = NAMES[labels(0.3, 1)]


def test_against_one_person_the_figures_are_the_usual_ones_and_there_is_no_verdict():
    found = assess_judges(ANSWERS, table(label=PERSON), positive="pass")
    best, said = found.judges[0], ANSWERS[found.judges[0].name].to_numpy()
    (tn, fp), (fn, tp) = confusion_matrix(PERSON, said)
    assert best.kappa.value == pytest.approx(cohen_kappa_score(PERSON, said))
    assert best.true_positive_rate.value == pytest.approx(tp / (tp + fn))
    assert best.true_negative_rate.value == pytest.approx(tn / (tn + fp))
    assert found.confusion["items"].to_list() == [tn, fp, fn, tp]
    assert (best.verdict, found.bar, found.human.value) == (None, None, None)
    assert [each.beaten for each in found.judges] == [False, False, True]
    assert json.dumps(found.to_dict(), allow_nan=False)
    assert "True positive rate" in cw.report_html(found)


@pytest.mark.parametrize(
    "tables",
    [
        lambda: (ANSWERS, table(label=PERSON, rater=["ana"] * ITEMS)),
        lambda: (ANSWERS, table(human=PERSON, human_comment=["fine"] * ITEMS)),
        lambda: (ANSWERS.with_columns(label=PERSON),),
        lambda: (ANSWERS.with_columns(ground_truth=PERSON).drop("item"),),
        lambda: (long(ANSWERS).join(table(human_label=PERSON), "item"),),
    ],
)
def test_one_persons_labels_are_read_in_any_layout(tables):
    assert figures(assess_judges(*tables())) == figures(assess_judges(ANSWERS, table(label=PERSON)))


def test_several_people_in_the_judges_table_give_a_verdict():
    people = {f"annotator_{n}": NAMES[labels(0.5, n)] for n in (1, 2, 3)}
    found = assess_judges(ANSWERS.with_columns(**people))
    assert figures(found) == figures(assess_judges(ANSWERS, RATINGS))


def test_a_few_second_ratings_do_not_throw_the_other_items_away():
    ratings = RATINGS.filter((pl.col("rater") == "r1") | (pl.col("item") < 5))
    found = assess_judges(ANSWERS, ratings)
    assert (found.items, found.judges[0].verdict) == (ITEMS, None)


def test_labels_that_were_given_only_to_passes_are_refused():
    said = pl.when(pl.col("good") == "pass").then(pl.Series(PERSON))
    with pytest.raises(cw.CrywolfError, match="no random part"):
        assess_judges(ANSWERS.with_columns(label=said))


@pytest.mark.parametrize(
    ("noise", "cut", "words", "only"),
    [
        (0.1, 0.7, "is only harsh:", True),
        (0.1, -0.7, "is only lenient:", True),
        (1.5, 1.0, "is harsh:", False),
        (0.1, 0, None, False),
    ],
)
@pytest.mark.parametrize("people", [table(label=PERSON), RATINGS])
def test_a_judge_that_is_only_harsh_or_lenient_is_called_so(noise, cut, words, only, people):
    found = assess_judges(table(gpt=NAMES[labels(noise, 4, [cut])]), people)
    on_shift = [each for each in found.sentences() if "harsh" in each or "lenient" in each]
    assert found.judges[0].only_shifted == only
    assert [words in each for each in on_shift] == [True] * bool(words)


def test_harsh_grades_are_told_from_noisy_ones_and_from_a_constant():
    cuts = np.array([-1, 0, 0.5, 1.5])
    answers = table(
        low=labels(0.1, 4, cuts + 0.9), noisy=labels(2, 5, cuts + 1), zero=np.zeros(ITEMS, int)
    )
    found = assess_judges(answers, table(label=labels(0.1, 1, cuts)), level="interval")
    assert {each.name for each in found.judges if each.only_shifted} == {"low"}
    gap = np.mean(labels(0.1, 1, cuts) - answers["low"].to_numpy())
    assert f"is only harsh: its grades are {gap:.2f} lower" in found.sentences()[1]


def test_the_first_disagreements_are_the_labels_that_slipped():
    said = NAMES[labels(0.05, 1)]
    slipped = np.argsort(seen(0, 0))[:3]
    said[slipped] = "pass"
    answers = table(score=seen(0.3, 4), text=[f"=text {n}" for n in range(ITEMS)])
    found = assess_judges(answers, table(label=said), positive="pass")
    assert set(found.disagreements["item"][:3].cast(int)) == set(slipped)
    assert found.disagreements.height == found.confusion["items"][[1, 2]].sum()
    assert f"=text {slipped[0]}" in found.disagreements["text"]
    assert "=text" not in cw.report_html(found) + json.dumps(found.to_dict())


@pytest.mark.parametrize(
    ("column", "values", "option"),
    [
        ("label_source", ["model", "human"], "human_labels"),
        ("source", ["appeal", "random"], "random_sample"),
    ],
)
def test_one_table_is_asked_where_its_labels_came_from(column, values, option):
    both = table(human=labels(0.3, 1), gpt=labels(0.3, 2), **{column: values * (ITEMS // 2)})
    with pytest.raises(cw.CrywolfError, match=f"'{column}' (says|has) '{values[0]}'"):
        assess_judges(both)
    assert assess_judges(both, **{option: True}).items == ITEMS
