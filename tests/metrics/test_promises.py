"""A policy checked on new labels."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import crywolf as cw
from tests.metrics.rule_tables import FORMS, picks, wide

OLD, NEW = wide(1000), wide(6000, seed=1)
POLICY = cw.rules(OLD, precision={"*": 0.85, "spam": 0.8}, confidence=0.99).policy()
BROKEN = NEW.with_columns(pl.col("score_spam").shuffle(0))


def one(table):
    return table.select(
        "item", risk="score_hate", verdict=pl.col("label_hate").replace_strict({0: "ok", 1: "bad"})
    )


@pytest.mark.parametrize("form", FORMS)
def test_nothing_is_retyped(form):
    found = cw.check(FORMS[form](NEW), policy=POLICY)
    own = cw.check(
        NEW["label_spam"],
        NEW["score_spam"],
        threshold=POLICY.parts["spam"].act_at,
        precision=0.8,
        confidence=0.99,
    )
    assert (found.verdict, found.confidence) == ("met", 0.99)
    assert (found.checks["spam"].precision, found.checks["spam"].goal) == (own.precision, own.goal)


def test_the_rule_that_fell_is_named():
    found = cw.check(BROKEN, policy=POLICY)
    assert found.promises.select("rule", "verdict").rows()[0] == ("spam", "not_met")
    assert found.sentences()[0].startswith("Goal not met: 'spam' fell short")
    assert cw.check(BROKEN, policy=POLICY, precision=0.1).verdict == "met"


def test_a_fall_that_too_few_labels_hint_at_comes_first():
    found = cw.check(BROKEN[:24].with_columns(label_hate=1, label_self_harm=1), policy=POLICY)
    assert found.promises.select("rule", "verdict").row(0) == ("spam", "undecided")
    assert "perhaps only by chance: 'spam'" in found.sentences()[1]


def test_over_weeks_it_says_since_when(tmp_path):
    weeks = [NEW[:1500], NEW[1500:3000], BROKEN[3000:4500], BROKEN[4500:]]
    table = pl.concat(each.with_columns(week=n) for n, each in enumerate(weeks, 8))
    found = cw.check(table, policy=POLICY, over="week")
    assert found.promises.select("rule", "verdict", "since").row(0) == ("spam", "not_met", "10")
    for n, each in enumerate(weeks, 8):
        each.write_csv(tmp_path / f"week{n}.csv")
    files = cw.check(sorted(tmp_path.iterdir()), policy=POLICY)
    assert files.rests_on() == found.rests_on() == "6,000 rows"
    assert files.promises.drop("since").equals(found.promises.drop("since"))
    assert (Path(files.promises["since"][0]).name, Path(files.latest).name) == (
        "week10.csv",
        "week11.csv",
    )


def test_a_slice_with_no_new_labels_is_never_met():
    policy = cw.rules(OLD, precision={"hate": 0.7}, each="language").policy()
    weeks = pl.concat(
        [NEW[:3000].with_columns(week=1), NEW[3000:].filter(language="en").with_columns(week=2)]
    )
    for found in (
        cw.check(weeks, policy=policy, over="week"),
        cw.check(weeks.filter(week=2), policy=policy),
    ):
        assert found.promises.select("slice", "verdict", "labels").row(0) == ("fr", "undecided", 0)
        assert (found.verdict, found.named("met")) == ("undecided", ["hate / en"])


def test_one_threshold_gives_the_plain_check_with_its_class_columns_and_groups():
    old, new = (one(t).with_columns(author=pl.int_range(pl.len()) // 2) for t in (OLD, NEW))
    reading = {"positive": "bad", "columns": {"score": "risk"}, "groups": "author"}
    policy = cw.threshold(old, precision=0.8, **reading).policy()
    plain = cw.check(new, threshold=policy.act_at, precision=0.8, **reading)
    found = cw.check(new, policy=policy)
    assert (found.verdict, found.precision) == ("met", plain.precision)
    with pytest.raises(cw.CrywolfError, match="This policy is for the column 'risk'"):
        cw.check(new.rename({"risk": "score"}), policy=policy)


def test_a_version_1_policy_is_checked():
    table = {"label": ["spam"] * 90 + ["ok"] * 90, "score": [0.9] * 90 + [0.1] * 90}
    found = cw.check(table, policy=Path(__file__).with_name("policy-1.json"))
    assert found.verdict == "met"


@pytest.mark.parametrize("sign", [1, -1])
def test_each_side_of_a_band_is_checked_as_the_policy_routes_it(sign):
    old, new = (t.select(label="label_hate", score=sign * pl.col("score_hate")) for t in (OLD, NEW))
    new = new.with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("score"))
    floors = {"precision": 0.85, "recall": 0.9, "reject_precision": 0.95}
    policy = cw.band(old, **floors, lower_is_positive=sign < 0).policy()
    rows = {row["name"]: row for row in cw.check(new, policy=policy).promises.to_dicts()}
    routes, labels = policy.apply(new).items["route"], new["label"]
    assert rows["acted on"]["precision"] == labels.filter(routes == "act").mean()
    assert rows["rejected"]["precision"] == (labels.filter(routes == "reject") == 0).mean()
    assert rows["not rejected"]["recall"] == (routes.filter(labels == 1) != "reject").mean()
    careless = replace(policy, reject_below=policy.act_at + 0.2, act_at=policy.act_at + 0.2)
    assert set(cw.check(new, policy=careless).named("not_met")) == {"rejected", "not rejected"}


def test_float32_ties_count_as_they_are_routed(tmp_path):
    table = pl.DataFrame(
        {"label": [1, 0] * 60, "score": pl.Series([0.1, 0.05] * 60, dtype=pl.Float32)}
    )
    table.write_csv(tmp_path / "new.csv")
    policy = cw.threshold(table, precision=0.9).policy()
    assert cw.check(tmp_path / "new.csv", policy=policy).recall.value == 1


def test_the_class_that_fell_is_named():
    policy, new = cw.accept(picks(), accuracy=0.85, per_class=True).policy(), picks(seed=1)
    wrong = pl.when((pl.col("label") == "train") & (pl.col("item") % 2 == 0)).then(pl.lit("refund"))
    found = cw.check(new.with_columns(label=wrong.otherwise("label")), policy=policy)
    assert found.named("not_met") == ["train"]
    assert "For 'train': accuracy" in found.sentences()[1]


def test_the_labels_that_chose_the_thresholds_are_called_out(tmp_path):
    OLD.write_csv(path := tmp_path / "old.csv")
    found = cw.check(path, policy=cw.rules(path, precision=0.8).policy())
    assert "These labels chose the thresholds" in found.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (NEW.drop("label_spam"), {}, "has no rule 'spam'"),
        (NEW, {"threshold": 0.5}, "has its own thresholds"),
        (NEW, {"over": "weak"}, "has no column 'weak'"),
        (
            NEW,
            {"policy": replace(POLICY.parts["spam"], goal={"tolerance": 0.1})},
            "promises no floor",
        ),
        (
            NEW,
            {"policy": replace(POLICY.parts["spam"], goal={"precision": "high"})},
            "must be above",
        ),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.check(table, **{"policy": POLICY, **options})
