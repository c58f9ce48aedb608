"""Agreement, parity and judges by rule and by slice. The teams are simulated."""

import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main
from crywolf.simulate.teams import Team

SIZE = 400
LANGUAGES = pl.DataFrame({"item": range(SIZE), "lang": ["en", "EN", "fr", "fr"] * (SIZE // 4)})


def one_rule(seed, noise):
    rated = Team(model_noise=noise).overlap(SIZE, np.random.default_rng(seed))
    ratings = pl.DataFrame(rated.ratings()).select("item", "rater", pl.col("label").cast(int))
    return pl.DataFrame({"item": range(SIZE), "score": rated.scores}), ratings


ALONE = {"spam": one_rule(0, 0.2), "hate": one_rule(1, 3.0)}
LONG = [
    pl.concat(own[at].with_columns(rule=pl.lit(rule)) for rule, own in ALONE.items())
    for at in (0, 1)
]
SCORES = LONG[0].pivot("rule", index="item").rename({r: f"score_{r}" for r in ALONE})
WIDE = LONG[1].pivot("rule", index=["item", "rater"]).drop_nulls()
LISTS = WIDE.select(
    "item",
    "rater",
    label=pl.concat_list(pl.when(pl.col(r) == 1).then(pl.lit(r)) for r in ALONE).list.drop_nulls(),
)
FORMS = {
    "rows": (
        LONG[0],
        WIDE.unpivot(index=["item", "rater"], variable_name="rule", value_name="label"),
    ),
    "columns": (SCORES, WIDE),
    "lists": (SCORES, LISTS),
    "a list for each rater": (
        SCORES,
        LISTS.with_columns(pl.col("label").list.join(",").replace("", "none")).pivot(
            "rater", index="item"
        ),
    ),
}
FIGURES = {
    "raters": lambda found: found.agreement.alpha.value,
    "parity": lambda found: (found.safe.threshold or 0) + found.human.precision.value,
    "judges": lambda found: found.judges[0].kappa.low,
}


def analysed(name, scores, ratings, **options):
    if name == "raters":
        return cw.assess_raters(ratings, **options)
    return {"parity": cw.parity, "judges": cw.assess_judges}[name](scores, ratings, **options)


def plain(rule):
    return ALONE[rule][0], WIDE.select("item", "rater", label=rule)


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize("form", FORMS)
def test_each_rule_gets_the_answer_that_it_gets_alone(name, form):
    found = analysed(name, *FORMS[form], by="rule")
    expected = {rule: FIGURES[name](analysed(name, *plain(rule))) for rule in ALONE}
    assert {rule: FIGURES[name](own) for rule, own in found.results.items()} == pytest.approx(
        expected
    )
    assert sorted(row[0] for row in found.tables()[0].rows) == ["hate", "spam"]


@pytest.mark.parametrize("name", FIGURES)
def test_ratings_of_several_rules_need_no_option_and_one_can_be_picked(name):
    found, picked = (analysed(name, *FORMS["rows"], **asked) for asked in ({}, {"rule": "HATE"}))
    assert FIGURES[name](found.results["hate"]) == FIGURES[name](picked)
    json.dumps(found.to_dict(), allow_nan=False)
    with pytest.raises(cw.CrywolfError, match="no rule 'fraud'"):
        analysed(name, *FORMS["rows"], rule="fraud")


def test_lists_are_taken_whole_unless_rules_are_asked_for():
    found = cw.assess_raters(LISTS)
    assert len(found.agreement.classes) == 4
    assert "--by rule" in found.notes[-1]


@pytest.mark.parametrize("name", FIGURES)
@pytest.mark.parametrize("holder", ["ratings", "items"])
def test_each_slice_of_each_rule_gets_the_answer_that_it_gets_alone(name, holder):
    ratings = WIDE.join(LANGUAGES, "item") if holder == "ratings" else WIDE
    items = {"items": LANGUAGES} if holder == "items" else {}
    found = analysed(name, SCORES, ratings, by="Lang", **items)
    assert list(found.results) == [f"{r} / {s}" for r in ALONE for s in ("(all)", "en", "fr")]
    french = (table.filter(pl.col("item") % 4 > 1) for table in plain("hate"))
    assert FIGURES[name](found.results["hate / fr"]) == pytest.approx(
        FIGURES[name](analysed(name, *french))
    )


def test_together_shares_the_risk_among_every_part():
    found = cw.assess_judges(SCORES, WIDE, by="lang", items=LANGUAGES, together=True)
    assert sum(1 - own.confidence for own in found.results.values()) == pytest.approx(0.05)


def test_a_slice_that_cannot_be_answered_says_why_and_spares_the_others():
    scores, ratings = plain("spam")
    ratings = ratings.filter((pl.col("item") > 0) | pl.col("item").is_first_distinct())
    scores = scores.with_columns(lang=pl.Series(["xx"] + ["en"] * (SIZE - 1)))
    found = cw.parity(scores, ratings, by="lang")
    assert list(found.results) == ["(all)", "en"]
    assert "no answer for 'xx'" in " ".join(found.sentences())


def test_slicing_does_not_hide_that_the_rated_items_are_no_random_sample():
    scores, ratings = plain("spam")
    top = scores.top_k(150, by="score")
    with pytest.raises(cw.CrywolfError, match="no random part"):
        cw.parity(scores, ratings.join(top, "item", "semi").join(LANGUAGES, "item"), by="lang")


def test_a_raters_workload_in_a_slice_is_their_share_of_it():
    study = Team().blind_study(600, np.random.default_rng(0))
    ratings = pl.DataFrame(study.ratings())
    first = ratings.filter(round="original").select("item", "rater")
    busy = first["rater"][0]
    is_rare = (pl.col("rater") != busy) | (pl.int_range(pl.len()).over("rater") % 4 == 0)
    items = first.select("item", kind=is_rare.replace_strict({True: "a", False: "b"}))
    loads = dict(first["rater"].value_counts().select("rater", pl.col("count") * 100).rows())
    scores = pl.DataFrame({"item": range(len(study.scores)), "score": study.scores}).join(
        items, "item"
    )
    found = cw.parity(scores, ratings, workload=loads, by="kind").results["a"]
    kept = items.filter(kind="a")
    unweighted = cw.parity(*(each.join(kept, "item", "semi") for each in (scores, ratings)))
    assert found.human.precision.value == pytest.approx(unweighted.human.precision.value)


def test_gold_labels_are_split_as_the_ratings_are():
    gold = {0: "spam", 1: "hate,spam", 4: "none"}
    found = cw.assess_judges(SCORES, WIDE, gold=gold, by="lang", items=LANGUAGES)
    assert [own.gold_items for own in found.results.values()] == [3, 3, 0] * 2


def test_a_column_that_gives_each_item_one_rule_makes_slices():
    scores, ratings = plain("spam")
    found = cw.assess_judges(
        scores.join(LANGUAGES.rename({"lang": "rule"}), "item"), ratings, by="rule"
    )
    assert list(found.results) == ["(all)", "en", "fr"]


def test_an_export_that_takes_several_classes_is_read_by_rule():
    rows = LISTS.select(
        HITId="item",
        WorkerId="rater",
        **{"Input.id": "item", "Answer.why": pl.col("label").list.join("|")},
    )
    found = cw.assess_raters(rows).results["spam"]
    assert FIGURES["raters"](found) == pytest.approx(
        FIGURES["raters"](cw.assess_raters(plain("spam")[1]))
    )


@pytest.mark.parametrize("by", [None, "lang"])
def test_paritys_policy_acts_only_where_it_is_safe(by):
    scores = SCORES.join(LANGUAGES.with_columns(pl.col("lang").str.to_lowercase()), "item")
    found = cw.parity(scores, WIDE, by=by, tolerance=0.3)
    fires = [
        (pl.col(f"score_{part.rule}") >= at) & (pl.col("lang") == part.slice if by else True)
        for part in found.parts
        if (at := part.result.safe.threshold) is not None and part.slice != "(all)"
    ]
    expected = scores.select(pl.any_horizontal(fires)).to_series()
    routes = cw.Policy.load(found.policy().to_dict()).apply(scores).local()["route"]
    assert (routes == "act").to_list() == expected.to_list()
    assert set(routes) == {"act", "review"}


def test_the_commands_take_rules_and_slices(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in {"s.csv": SCORES, "r.csv": WIDE, "i.csv": LANGUAGES}.items():
        table.write_csv(name)
    assert main(["raters", "r.csv", "--by", "lang", "--items", "i.csv", "--out", "o.csv"]) == 0
    assert "By rule and lang" in capsys.readouterr().out
    assert pl.read_csv("o.csv").group_by("rule", "slice").len()["len"].to_list() == [SIZE / 2] * 4
    assert main(["parity", "s.csv", "r.csv", "--rule", "spam", "--json"]) == 0
    assert "safe" in json.loads(capsys.readouterr().out)
    assert main(["judges", "s.csv", "r.csv", "--report", "j.html"]) == 0
    assert "in 1 of 2 rules" in capsys.readouterr().out
