"""Ordinary tables that would give a false `safe`, or a false yes to a judge."""

import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main
from crywolf.simulate.teams import Team

ITEMS = 1500
RATED = Team().overlap(ITEMS, np.random.default_rng(0), per_item=4)
SCORES = pl.DataFrame({"item": np.arange(ITEMS), "score": RATED.scores})
WIDE = pl.DataFrame(RATED.ratings()).pivot("rater", index="item", sort_columns=True)
WIDE = WIDE.rename({"0": "ana", "1": "ben", "2": "cy", "3": "di"})
ANA, BEN, CY, ITEM = pl.col("ana"), pl.col("ben"), pl.col("cy"), pl.col("item")
BOTH = pytest.mark.parametrize("compare", [cw.parity, cw.assess_judges])


def long(wide=WIDE):
    return wide.unpivot(index="item", variable_name="rater", value_name="label").drop_nulls()


def team(*people, **others):
    return long(WIDE.select("item", *people, **others))


def figure(found):
    return getattr(found.human, "precision", found.human)


@BOTH
@pytest.mark.parametrize(
    ("scores", "ratings", "evidence"),
    [
        (SCORES, long(WIDE.filter(RATED.scores > 0.7)), "puts"),
        (SCORES, long(WIDE.filter(abs(RATED.scores - 0.5) < 0.4)), "puts"),
        (SCORES, team("ana", ben=pl.when(ANA == 1).then(BEN)), "puts"),
        (SCORES.filter(WIDE["ana"] == 1), team("ana", "ben"), "call them"),
        (SCORES.filter(WIDE["ana"] != WIDE["ben"]), team("ana", "ben", "cy"), "agree on them less"),
    ],
    ids=[
        "alarms",
        "doubtful",
        "escalated",
        "only the positives scored",
        "only the disputed scored",
    ],
)
def test_items_that_are_no_random_part_are_refused(compare, scores, ratings, evidence):
    with pytest.raises(cw.CrywolfError, match=f"no random part.*{evidence}"):
        compare(scores, ratings)


@BOTH
def test_random_parts_and_weighted_ones_are_taken(compare):
    stricter = team("ana", auditor=pl.when(ITEM % 3 == 0).then(BEN * CY))
    assert compare(SCORES, stricter).items == 500
    kept = (RATED.scores > 0.7) | (np.arange(ITEMS) % 4 == 0)
    weighted = WIDE.with_columns(sample_weight=np.where(RATED.scores > 0.7, 1, 4)).filter(kept)
    in_rows = long(weighted.drop("sample_weight")).join(weighted["item", "sample_weight"], "item")
    expected = compare(SCORES.join(weighted["item", "sample_weight"], "item"), long())
    for ratings in (weighted, in_rows):
        found = compare(SCORES, ratings)
        assert figure(found) == figure(expected)
        assert found.inputs[1].roles["weight"] == "sample_weight"


@BOTH
def test_a_column_that_owns_up_to_other_sources_is_asked_about(compare):
    mixed = long().with_columns(source=pl.lit(pl.Series(["random", "appeal"])).gather(ITEM % 2))
    with pytest.raises(cw.CrywolfError, match=r"'appeal'.*--random-sample"):
        compare(SCORES, mixed)
    assert compare(SCORES, mixed, random_sample=True).items == ITEMS


def test_a_study_may_draw_as_many_from_a_small_queue_as_from_a_large_one():
    rated = Team().blind_study(6000, np.random.default_rng(0))
    owner = np.where(rated.scores > 0.95, 0, 1 + np.arange(6000) % 3)
    drawn = np.concatenate([np.flatnonzero(owner == rater)[:250] for rater in range(3)])
    ratings = pl.DataFrame(rated.ratings())
    history = ratings.head(6000).with_columns(rater=owner)
    study = pl.concat([history, ratings[6000:].filter(ITEM.is_in(drawn), pl.col("rater") < 3)])
    loads = dict(enumerate(np.bincount(owner)))
    assert cw.parity(rated.scores, study).by_workload
    assert cw.parity(rated.scores, study.filter(ITEM.is_in(drawn)), workload=loads).items == 750
    with pytest.raises(cw.CrywolfError, match="--workload"):
        cw.parity(rated.scores, study.filter(ITEM.is_in(drawn)))


def test_a_review_of_the_positive_decisions_alone_shows_nothing_safe():
    study = Team().blind_study(2000, np.random.default_rng(0))
    accepted = np.flatnonzero(study.label[:2000])
    ratings = pl.DataFrame(study.ratings()).filter(ITEM.is_in(accepted))
    found = cw.parity({"item": accepted, "score": study.scores[accepted]}, ratings)
    assert found.safe.threshold is None
    assert "every decision compared is positive" in found.sentences()[0]


@BOTH
@pytest.mark.parametrize(
    ("ratings", "doubt"),
    [
        (team("ana", "ben", eve=pl.Series(RATED.scores > 0.5).cast(int)), "'eve' and .* agree"),
        (team("ana", "ben", "cy", eve=(ANA + BEN + CY) // 2), "'eve' never differs"),
        (team("ana", "ben", "cy", eve=ANA), "'ana' and 'eve' never differ"),
        (team("ana", ben=1 - BEN), "no more than chance"),
        (team("ana", "ben", gpt4=CY), "'gpt4'"),
        (team("ana", "ben", majority_vote=CY), "named like no person"),
        (team("ana", "ben", **{"ana@example.org": CY}), "could be one person"),
    ],
    ids=["model", "majority", "copy", "swapped", "an LLM", "a vote", "two names"],
)
def test_a_rater_who_is_no_independent_person_is_asked_about(compare, ratings, doubt):
    with pytest.raises(cw.CrywolfError, match=f"{doubt}.*--human-labels"):
        compare(SCORES, ratings)
    assert compare(SCORES, ratings, human_labels=True).items == ITEMS


@BOTH
@pytest.mark.parametrize("guess", [ITEM % 2, 1 - CY, ITEM * 0], ids=["coin", "swapped", "never"])
def test_a_rater_at_chance_level_is_left_out_with_a_note(compare, guess):
    ratings = team("ana", "ben", eve=guess)
    found = compare(SCORES, ratings)
    assert found.as_text() == compare(SCORES, team("ana", "ben")).as_text()
    assert "no more than chance: 'eve'" in found.notes[0]
    assert found.inputs[1].left_out == {"by 'eve'": ITEMS}
    counted = compare(SCORES, ratings, human_labels=True)
    assert (counted.notes, counted.inputs[1].used) == ((), 3 * ITEMS)


def test_a_rater_at_chance_level_would_let_a_weak_judge_pass():
    rated = Team(model_noise=1.8).overlap(ITEMS, np.random.default_rng(0), per_item=4)
    ratings = pl.DataFrame(rated.ratings()).filter(pl.col("rater") < 3)
    ratings = ratings.with_columns(label=pl.when(rater=2).then(ITEM % 2).otherwise("label"))
    answers = {"item": range(ITEMS), "score": rated.scores}
    assert cw.assess_judges(answers, ratings, human_labels=True).judges[0].verdict == "met"
    assert cw.assess_judges(answers, ratings).judges[0].verdict == "not_met"


@BOTH
@pytest.mark.parametrize(
    "ratings",
    [
        team("ana", **{"Sam Gold": BEN, "Abbot": CY, "Botond": "di"}),
        team(**{"ana@example.org": ANA, "ana@example.com": BEN}),
        team(
            "ben",
            ana=pl.when(ITEM < 700).then(ANA),
            **{"ana@example.org": pl.when(ITEM >= 700).then(ANA)},
        ),
    ],
    ids=["surnames", "namesakes", "renamed half-way"],
)
def test_harmless_names_are_not_asked_about(compare, ratings):
    assert compare(SCORES, ratings).items == ITEMS


@BOTH
def test_a_model_made_from_its_references_is_asked_about(compare):
    with pytest.raises(cw.CrywolfError, match="the raters' majority and"):
        compare(WIDE.select("item", score=(ANA + BEN + CY) / 3), team("ana", "ben", "cy"))
    with pytest.raises(cw.CrywolfError, match="the gold labels and"):
        compare(SCORES, team("ana"), gold=SCORES.select("item", label=pl.col("score") > 0.5))


@BOTH
def test_small_honest_studies_are_not_asked_about(compare):
    rng = np.random.default_rng(0)
    for team_ in (Team(noise=(0.2, 0.3, 1, 1.5), model_noise=0.3), Team(group_size=5)):
        for _ in range(15):
            rated = team_.overlap(600, rng)
            ratings = pl.DataFrame(rated.ratings()).filter(ITEM < 200)
            scores = {"item": range(600), "score": rated.scores, "group": rated.groups}
            assert compare(scores, ratings).items == 200


@BOTH
def test_training_rows_are_left_out_of_either_table(compare):
    side = pl.when(ITEM % 3 == 0).then(pl.lit("train")).otherwise(pl.lit("test"))
    expected = compare(SCORES.filter(ITEM % 3 > 0), long())
    for at, tables in enumerate(
        [(SCORES.with_columns(dataset=side), long()), (SCORES, long().with_columns(dataset=side))]
    ):
        found = compare(*tables)
        assert (found.items, figure(found)) == (1000, figure(expected))
        assert found.inputs[at].roles["split"] == "dataset"


@BOTH
def test_a_bare_weight_is_asked_about_in_either_table(compare):
    with pytest.raises(cw.CrywolfError, match="--column weight=weight"):
        compare(SCORES.with_columns(weight=ITEM % 7 + 1), long())
    ratings = long().with_columns(weight=ITEM % 7 + 1)
    with pytest.raises(cw.CrywolfError, match="--rating-column weight=weight"):
        compare(SCORES, ratings)
    assert str(compare(SCORES, ratings, rating_columns={"weight": None})) == str(
        compare(SCORES, long())
    )


@BOTH
def test_threads_are_groups_in_either_table(compare):
    expected = figure(compare(SCORES.with_columns(group=ITEM // 50), long()))
    parent = pl.when(ITEM % 50 > 0).then(ITEM - 1)
    for tables in (
        (SCORES.with_columns(parent=parent), long()),
        (SCORES, long().with_columns(parent=parent)),
        (SCORES, WIDE.with_columns(thread_id=ITEM // 50)),
        (SCORES.with_columns(group=ITEM // 2), long().with_columns(thread=ITEM // 50)),
    ):
        assert figure(compare(*tables)).low == pytest.approx(expected.low)
    assert expected.low < figure(compare(SCORES, long())).low - 0.005


@BOTH
def test_a_skip_is_no_dissent(compare):
    skips = (ITEM % 5 == 0) & (pl.col("rater") == "ben")
    marked = long().with_columns(label=pl.when(skips).then(pl.lit("skip")).otherwise("label"))
    found = compare(SCORES, marked, positive=1)
    assert figure(found) == figure(compare(SCORES, long().filter(~skips), positive=1))
    assert found.inputs[1].left_out == {"marked 'skip'": 300}


@BOTH
@pytest.mark.parametrize(
    ("positive", "spellings"),
    [
        ("+", ["-", "+", "+"]),
        ("hate", ["ok", "hate,ad", "hate"]),
        ("hate", [[], ["ad", "hate"], ["hate"]]),
    ],
)
def test_signs_and_lists_are_labels(compare, positive, spellings):
    ratings = long()
    labels = pl.Series(spellings).gather(ratings["label"] * (1 + ratings["item"] % 2))
    found = compare(SCORES, ratings.with_columns(label=labels), positive=positive)
    assert figure(found) == figure(compare(SCORES, ratings))


@BOTH
def test_reading_options_reach_every_file_and_roles_are_told(compare, tmp_path):
    words = pl.Series(["нет", "да"])
    tables = {
        "scores": SCORES.select("item", дистанция=-pl.col("score")),
        "ratings": long().select("item", worker="rater", vote=pl.lit(words).gather("label")),
        "gold": pl.DataFrame({"item": range(50), "truth": words.gather(RATED.truth[:50] * 1)}),
    }
    for name, table in tables.items():
        (tmp_path / f"{name}.csv").write_bytes(table.write_csv().encode("mac_cyrillic"))
    found = compare(
        tmp_path / "scores.csv",
        tmp_path / "ratings.csv",
        gold=tmp_path / "gold.csv",
        positive="да",
        columns={"score": "дистанция"},
        lower_is_positive=True,
        encoding="mac_cyrillic",
    )
    scores, ratings = json.loads(json.dumps(found.to_dict()))["inputs"]
    assert scores["negated"]
    assert {*scores["roles"].values()} == {"item", "дистанция"}
    assert ratings["roles"].pop("gold").startswith("truth of ")
    assert ratings["roles"] == {"item": "item", "rater": "worker", "label": "vote"}
    assert found.gold_items == 50


@pytest.mark.parametrize("command", ["raters", "parity", "judges"])
def test_each_command_takes_the_options_that_its_questions_name(command, tmp_path, capsys):
    ratings = team("ana", "ben", бот=ANA).with_columns(stratum=ITEM % 2)
    (tmp_path / "ratings.csv").write_bytes(ratings.write_csv().encode("mac_cyrillic"))
    SCORES.write_csv(tmp_path / "scores.csv")
    words = [str(tmp_path / "ratings.csv"), "--encoding", "mac_cyrillic", "--json"]
    if command != "raters":
        words = [str(tmp_path / "scores.csv"), *words, "--random-sample"]
        assert main([command, *words]) == 2
        assert "бот" in capsys.readouterr().err
        words.append("--human-labels")
    assert main([command, *words]) == 0
    assert json.loads(capsys.readouterr().out)["inputs"][-1]["roles"]["rater"] == "rater"


def test_a_misspelt_option_is_named():
    with pytest.raises(cw.CrywolfError, match="Did you mean 'positive'"):
        cw.parity(SCORES, long(), postive=1)


@pytest.mark.parametrize("name", ["majority", "human", "expected", "Human Label", "final_verdict"])
def test_peoples_own_answers_are_no_judge_unasked(name):
    answers = SCORES.select("item", WIDE["di"].alias(name), llama_label=pl.col("score") > 0.5)
    in_rows = answers.cast(pl.Int64).unpivot(
        index="item", variable_name="judge", value_name="label"
    )
    for layout in (answers, in_rows):
        found = cw.assess_judges(layout, team("ana", "ben"))
        assert [judge.name for judge in found.judges] == ["llama_label"]
        assert repr(name) in found.notes[0]
        assert cw.assess_judges(layout, team("ana", "ben"), models=[name]).judges[0].name == name
