"""Tables of several rules, as people save them."""

import polars as pl
import pytest

import crywolf as cw
from tests.metrics.rule_tables import RULES, listed, long, picks, wide

TABLE = wide(1200)
CLEAN = cw.rules(TABLE, precision=0.85)


def renamed(score, label):
    forms = {"score": score, "label": label}
    return TABLE.rename({f"{role}_{r}": forms[role].format(r) for r in RULES for role in forms})


def as_lists(table):
    return listed(table, none="").with_columns(
        pl.col("labels").str.split(",").list.set_difference([""])
    )


def in_words(table):
    said = {r: pl.col(f"label_{r}").replace_strict({0: "ok", 1: r.upper()}) for r in RULES}
    return table.with_columns(*said.values())


SHAPES = {
    "suffixes": (renamed("{}_score", "{}_label"), {}),
    "bare labels": (renamed("P({})", "{}"), {}),
    "bare scores": (renamed("{}", "is_{}"), {}),
    "nested": (renamed("category_scores.{}", "labels.{}"), {}),
    "spelt apart": (TABLE.rename({"label_self_harm": "Label Self-Harm"}), {}),
    "patterns": (
        renamed("v2 {} risk", "mod[{}]"),
        {"columns": {"score": "v2 {rule} risk", "label": "mod[{rule}]"}},
    ),
    "beside decisions": (TABLE.with_columns(pred_hate=pl.col("score_hate") > 0.5, label=1), {}),
    "labels in words": (in_words(TABLE), {}),
    "semicolons": (listed(TABLE, separator="; ", none="OK"), {}),
    "spaces": (listed(TABLE, separator=" ", none="[]"), {}),
    "lists": (as_lists(TABLE), {}),
    "blank for none": (listed(TABLE, none=None), {"blank": "negative"}),
    "lists beside bare scores": (listed(TABLE).rename(lambda n: n.removeprefix("score_")), {}),
    "long, shuffled": (long(TABLE).sample(fraction=1, shuffle=True, seed=0), {}),
    "long, twice": (pl.concat([long(TABLE)] * 2), {}),
    "long, named": (long(TABLE).rename({"rule": "policy"}), {"columns": {"rule": "policy"}}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_clean_result_and_a_policy_that_reads_it_again(shape):
    table, options = SHAPES[shape]
    found = cw.rules(table, precision=0.85, **options)
    assert found.rules.equals(CLEAN.rules)
    assert (found.precision, found.share) == (CLEAN.precision, CLEAN.share)
    assert found.policy().apply(table).fired == CLEAN.policy().apply(TABLE).fired
    blank = {name: options[name] for name in options.keys() & {"blank"}}
    assert cw.check(table, policy=found.policy(), **blank).verdict == "met"


def test_a_spreadsheet_from_europe(tmp_path):
    text = listed(TABLE).rename(str.upper).write_csv(separator=";", decimal_comma=True)
    (tmp_path / "rules.csv").write_text(f"März\n\n{text}", "cp1252")
    found = cw.rules(tmp_path / "rules.csv", precision=0.85)
    assert found.rules.drop("rule").equals(CLEAN.rules.drop("rule"))


def test_what_is_left_out_or_matches_nothing_is_said():
    lone = cw.rules(TABLE.drop("label_spam"), precision=0.85)
    assert "spam" not in lone.decisions
    assert "matching score or label: 'score_spam'" in lone.notes[0]
    misspelt = listed(TABLE).with_columns(pl.col("labels").str.replace("spam", "junk"))
    notes = " ".join(cw.rules(misspelt, precision=0.85).notes)
    assert "also list 'junk'" in notes
    assert "lists 'spam', so each is taken as a no" in notes


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (TABLE.select("item", "language"), {}, "has no rules among"),
        (TABLE.select("^score.*$", label="label_hate"), {}, "has no rules among"),
        (TABLE.with_columns(human_hate=0), {}, "Both 'label_hate' and 'human_hate'"),
        (
            listed(TABLE, none=None),
            {"random_sample": True},
            "a blank could be a no, or an item that nobody read",
        ),
        (listed(TABLE, none=None), {}, "For 'hate': There is no label in"),
        (TABLE.with_columns(label_spam=pl.col("score_spam") > 0.5), {}, "the model's own decision"),
        (TABLE.with_columns(pl.col("score_spam").shift()), {}, "For 'spam': .* 0 .* has no score"),
        (long(TABLE).with_columns(pl.col("rule").shift()), {}, "position 0 .* has no rule"),
        (
            pl.concat([long(TABLE), long(TABLE)[:1].with_columns(score=0.123)]),
            {},
            "repeats the item",
        ),
        (TABLE.clear(), {}, "has no rows"),
    ],
)
def test_bad_tables(table, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.rules(table, precision=0.85, **options)


def test_apply_refuses_two_scores_for_an_item_and_a_rule():
    twice = pl.concat([long(TABLE), long(TABLE)[-1:].with_columns(score=0.123)])
    with pytest.raises(cw.CrywolfError, match="repeats an item for one rule"):
        CLEAN.policy().apply(twice)


@pytest.mark.parametrize(
    ("table", "command"),
    [(TABLE, "rules"), (long(TABLE), "rules"), (listed(TABLE), "rules"), (picks(300), "accept")],
)
def test_threshold_and_describe_name_the_right_command(table, command):
    with pytest.raises(cw.CrywolfError, match=f"Use `crywolf {command}`"):
        cw.threshold(table, precision=0.9)
    described = cw.describe(table)
    assert {each.split()[1] for each in described.commands} == {command}
    assert not described.doubts


def test_threshold_says_when_it_takes_several_rules_together():
    found = cw.threshold(long(TABLE).drop("item"), precision=0.9)
    assert "of 3 rules taken together, which `crywolf rules` would part" in str(found.inputs[0])


def test_a_policy_takes_no_labels_for_the_scores_that_a_table_lacks():
    with pytest.raises(cw.CrywolfError, match="no rule 'hate'"):
        CLEAN.policy().apply(TABLE.drop("score_hate").rename({"label_hate": "hate"}))


def test_a_policy_says_which_scores_it_knows_nothing_of():
    assert not CLEAN.policy().apply(TABLE).notes
    assert "no rule 'fraud'" in CLEAN.policy().apply(TABLE.with_columns(score_fraud=0.99)).notes[0]


def test_a_rule_whose_labels_a_model_gave_is_asked_about():
    table = TABLE.with_columns(label_source_hate=pl.Series(["model", "human"] * 600))
    with pytest.raises(cw.CrywolfError, match="could be the model's own"):
        cw.rules(table, precision=0.85)


@pytest.mark.parametrize("said", ["n/a", "skip", "none of these, hate"])
def test_a_list_that_says_nothing_is_no_label(said):
    table, hole = listed(TABLE), pl.int_range(pl.len()) % 50 == 0
    unsaid = table.with_columns(labels=pl.when(hole).then(pl.lit(said)).otherwise("labels"))
    blank = table.with_columns(labels=pl.when(~hole).then("labels"))
    found = (cw.rules(each, recall=0.7, blank="unknown").rules for each in (unsaid, blank))
    assert pl.DataFrame.equals(*found)


def test_a_list_that_contradicts_itself_is_called_by_no_word_that_the_user_did_not_write():
    scores = {"score_hate": [0.9] * 50 + [0.1] * 50, "score_spam": [0.2] * 60 + [0.8] * 40}
    labels = ["hate, none"] + ["hate"] * 49 + ["none"] * 10 + ["spam"] * 40
    said = str(cw.rules({"label": labels, **scores}, precision=0.8, blank="unknown"))
    assert "skipped or contradictory" in said
    assert "unsure" not in said
    assert "neither" not in said
