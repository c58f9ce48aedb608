import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.metrics.rule_tables import CLASSES, picks, with_confidence

TABLE = picks()
CHANCES, PICKED = TABLE.select("^prob_.*$"), with_confidence(TABLE)
CLEAN = cw.accept(TABLE, accuracy=0.85)
RIGHT = pl.col("label") == pl.col("prediction")


def test_the_figures_are_those_of_the_accepted_items():
    taken = PICKED.filter(pl.col("confidence") >= CLEAN.threshold)
    assert CLEAN.share.value == len(taken) / len(TABLE) > 0.5
    assert CLEAN.accuracy.value == taken.select(RIGHT.mean()).item() > 0.85
    worst, refunds = CLEAN.classes.row(0, named=True), taken.filter(prediction="refund")
    assert (worst["class"], worst["accepted"]) == ("refund", len(refunds))
    assert worst["accuracy"] == refunds.select(RIGHT.mean()).item()
    errors = len(PICKED.filter(prediction="refund", label="shipping"))
    assert CLEAN.confusions.row(0)[:3] == ("refund", "shipping", errors)
    assert "'refund' seems to fall short" in " ".join(CLEAN.sentences())


SHAPES = {
    "an array": ((TABLE["label"].to_list(), CHANCES.to_numpy()), {}),
    "an array in another order": (
        (TABLE["label"], CHANCES.to_numpy()[:, ::-1]),
        {"classes": CLASSES[::-1]},
    ),
    "a frame": ((TABLE["label"].to_numpy(), CHANCES), {}),
    "pandas": ((TABLE["label"].to_pandas(), CHANCES.to_pandas().set_axis(CLASSES, axis=1)), {}),
    "unnamed columns": ((TABLE["label"], pl.DataFrame(CHANCES.to_numpy())), {}),
    "bare names": ((TABLE.rename(lambda n: n.removeprefix("prob_")).with_columns(age=0.5),), {}),
    "other spellings": ((TABLE.with_columns(pl.col("label").str.to_uppercase() + " "),), {}),
    "a confidence": ((PICKED,), {}),
    "a pipeline's": (
        (PICKED.rename({"label": "truth", "prediction": "label", "confidence": "score"}),),
        {"columns": {"label": "truth"}},
    ),
    "named": (
        (PICKED.rename({"prediction": "guess", "confidence": "sure"}),),
        {"columns": {"prediction": "guess", "confidence": "sure"}},
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_clean_result_and_a_policy_that_reads_it_again(shape):
    given, options = SHAPES[shape]
    found = cw.accept(*given, accuracy=0.85, **options)
    assert (found.threshold, found.accuracy) == (CLEAN.threshold, CLEAN.accuracy)
    assert found.classes["accuracy"].equals(CLEAN.classes["accuracy"])
    policy = cw.Policy.load(found.policy().to_dict())
    assert policy.apply(given[-1]).routes == CLEAN.policy().apply(TABLE).routes
    assert cw.check(*given, policy=policy).promises["precision"][0] == CLEAN.accuracy.value


def test_apply_says_which_class_was_accepted():
    new = {"id": list("abc"), **{f"prob_{name}": [0.0, 0.25, 0.0] for name in CLASSES}}
    new |= {"prob_refund": [1, 0.25, 1], "prob_train": [0, 0.25, None]}
    items = CLEAN.policy().apply(new).items
    assert items.select("item", "route", "predicted", "accepted").rows() == [
        ("a", "act", "refund", "refund"),
        ("b", "review", "billing", None),
        ("c", "review", None, None),
    ]
    del new["prob_train"]
    with pytest.raises(cw.CrywolfError, match="no column for the classes 'train'"):
        CLEAN.policy().apply(new)


def test_per_class_keeps_the_floor_in_each_class_and_leaves_the_rest_to_people():
    found = cw.accept(TABLE, accuracy=0.85, per_class=True)
    verdicts = dict(found.classes.select("class", "verdict").rows())
    assert verdicts.pop("refund") != "met"
    assert set(verdicts.values()) == {"met"}
    assert found.threshold is None
    own = cw.accept(PICKED.filter(prediction="train"), accuracy=0.85)
    assert found.decisions["train"].threshold == own.threshold
    policy = found.policy()
    accepted = policy.apply(TABLE).items["accepted"]
    assert set(accepted.drop_nulls()) == verdicts.keys()
    assert accepted.count() == found.classes["accepted"].sum() == round(found.share.value * 2000)
    unseen = {"prediction": ["train", "legal"], "confidence": [1.0, 1.0]}
    assert policy.apply(unseen).items["route"].to_list() == ["act", "review"]
    assert (
        cw.accept(TABLE, accuracy=0.85, per_class=True, together=True).share.value
        < found.share.value
    )


def test_a_class_that_no_label_has_is_still_one_that_the_model_picks():
    table = TABLE.with_columns(pl.col("label").replace("train", "out of scope"))
    for form in (table, table.rename(lambda name: name.removeprefix("prob_"))):
        found = cw.accept(form, accuracy=0.6)
        assert found.classes.row(0, named=True)["accuracy"] == 0
        assert "no class 'out of scope'" in found.notes[0]


def test_blank_labels_count_against_the_goal_unless_they_are_random():
    holes = TABLE.with_columns(pl.when(pl.col("item") % 2 == 0).then("label"))
    with pytest.raises(cw.CrywolfError, match="How were the labelled rows chosen"):
        cw.accept(holes, accuracy=0.85)
    assert cw.accept(holes, accuracy=0.85, blank="unknown").verdict == "undecided"
    found = cw.accept(holes, accuracy=0.85, random_sample=True)
    assert found.threshold == cw.accept(holes.drop_nulls(), accuracy=0.85).threshold


def test_queue_labels_stand_for_themselves():
    unsure = pl.col("confidence") < 0.7
    drawn = pl.when(pl.col("item") % 3 == 0).then(pl.lit("random"))
    pool = PICKED.with_columns(source=pl.when(unsure).then(pl.lit("queue")).otherwise(drawn))
    pool = pool.with_columns(pl.when(pl.col("source").is_not_null()).then("label"))
    for per_class in (False, True):
        found = cw.accept(pool, accuracy=0.8, per_class=per_class, random_rows="source=random")
        taken = PICKED.filter(found.policy().apply(pool).items["route"] == "act")
        assert found.share.value == len(taken) / len(pool)
        assert found.accuracy.low < taken.select(RIGHT.mean()).item() < found.accuracy.high


def test_the_classes_count_only_the_rows_that_are_used():
    other = TABLE.with_columns(pl.col("label").shuffle(0), model=pl.lit("b"))
    twice = [TABLE.with_columns(model=pl.lit("a"))] * 2
    found = cw.accept(pl.concat([*twice, other]), accuracy=0.85, model="a")
    assert found.classes.equals(CLEAN.classes)
    assert found.confusions.equals(CLEAN.confusions)


def test_an_item_with_no_pick_is_in_no_class():
    holes = TABLE.with_columns(pl.when(pl.col("item") > 9).then("prob_train"))
    found = cw.accept(holes, accuracy=0.7, per_class=True, missing="review")
    assert (found.verdict, found.decisions.keys()) == ("met", set(CLASSES))


def test_a_class_may_have_the_name_of_a_role():
    table = TABLE.rename(lambda name: name.removeprefix("prob_").replace("train", "group"))
    found = cw.accept(table.with_columns(pl.col("label").replace("train", "group")), accuracy=0.85)
    assert found.accuracy == CLEAN.accuracy


def test_groups_cost_share():
    copies = pl.concat([TABLE[:500].with_columns(group="item")] * 4).drop("item")
    grouped, naive = (cw.accept(t, accuracy=0.8) for t in (copies, copies.drop("group")))
    assert grouped.share.value < naive.share.value


def test_an_unmet_goal_says_what_can_be_promised():
    found = cw.accept(TABLE[:200], accuracy=0.99)
    assert found.threshold is None
    assert "% accuracy, at a threshold of" in " ".join(found.sentences())
    with pytest.raises(cw.CrywolfError, match="there is no policy"):
        found.policy()


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ((PICKED.with_columns(label="prediction"),), {}, "the model's own decision"),
        ((PICKED.with_columns(label=pl.col("item") % 3),), {}, "the same class names"),
        ((PICKED.drop("confidence"),), {}, "has no probabilities of classes"),
        (
            (TABLE.with_columns(CHANCES.rename(lambda n: n.replace("prob", "p"))),),
            {},
            "several columns",
        ),
        ((TABLE["label"][:5], CHANCES.to_numpy()), {}, "The lengths differ"),
        ((TABLE["label"], np.ones(2000)), {}, "does not say which class"),
        ((TABLE["label"], CHANCES.to_numpy()[:, :3]), {}, "Name the class of each column"),
        ((TABLE,), {"accuracy": 95}, "The accuracy must be"),
        ((TABLE,), {"accuracy": 1}, "The accuracy must be"),
        ((TABLE,), {"positive": "refund"}, "has no positive class"),
        ((TABLE,), {"together": True}, "One floor is one promise"),
    ],
)
def test_bad_input(given, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.accept(*given, **options)


def test_labels_that_were_left_as_the_model_gave_them_above_a_cut_are_doubted():
    unread = pl.col("confidence") > 0.6
    table = PICKED.with_columns(label=pl.when(unread).then("prediction").otherwise("label"))
    with pytest.raises(cw.CrywolfError, match=r"predicted where the confidence is over 0\.[56]"):
        cw.accept(table, accuracy=0.95)
    assert cw.accept(table, accuracy=0.95, human_labels=True).verdict == "met"


def test_labels_that_favour_some_classes_are_no_random_sample_of_all():
    drawn = pl.int_range(pl.len()) % pl.when(prediction="refund").then(10).otherwise(2) == 0
    table = PICKED.with_columns(label=pl.when(drawn).then("label"))
    with pytest.raises(cw.CrywolfError, match="picks 'refund' for"):
        cw.accept(table, accuracy=0.85, random_sample=True)
    found = cw.accept(table.with_columns(stratum="prediction"), accuracy=0.85)
    truth = PICKED.filter(pl.col("confidence") >= found.threshold).select(RIGHT.mean()).item()
    assert found.accuracy.low < truth < found.accuracy.high


def test_a_policy_does_not_take_peoples_labels_for_missing_picks():
    policy = cw.accept(PICKED, accuracy=0.85).policy()
    with pytest.raises(cw.CrywolfError, match="give the class predicted"):
        policy.apply(PICKED.drop("prediction"))


def test_a_policy_that_accepted_most_items_notices_when_it_accepts_all():
    policy = cw.accept(PICKED, accuracy=0.85).policy()
    assert not policy.apply(PICKED).notes
    assert "acts on 100%" in policy.apply(PICKED.with_columns(pl.col("confidence") * 100)).notes[0]


def test_a_class_may_be_named_like_a_column_of_probabilities():
    names = {name: name for name in CLASSES} | {"billing": "credit score", "refund": "class A"}
    chances = CHANCES.rename(lambda column: names[column.removeprefix("prob_")])
    found = cw.accept(TABLE["label"].replace(names), chances, accuracy=0.85)
    assert (found.threshold, found.share) == (CLEAN.threshold, CLEAN.share)
    assert found.policy().apply(chances).routes == CLEAN.policy().apply(CHANCES).routes
