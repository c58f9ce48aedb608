"""Ordinary tables that could pass for a met goal: each is read rightly, or asked about."""

import json
import shlex
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.cli import main
from crywolf.data.scores.reading import read_labelled, read_scores
from tests.data.engines.pools import in_engine

PLACES = ["frame", "pandas", "csv", "parquet", "polars", "duckdb"]
IN_SPARK_TOO = pytest.mark.parametrize("held", [*PLACES, "spark"], indirect=True)
CHECK = {"threshold": 0.5, "precision": 0.9}


def table(header, *blocks):
    """`table("score,label", (50, 0.9, 1))` has 50 such rows."""
    rows = [row for number, *row in blocks for _ in range(number)]
    return pl.DataFrame(rows, schema=header.split(","), orient="row", infer_schema_length=None)


def sample(size=400, seed=0, **more):
    rng = np.random.default_rng(seed)
    score = rng.random(size).round(4)
    return pl.DataFrame({"score": score, "label": (rng.random(size) < score) * 1, **more})


@pytest.fixture(params=PLACES)
def held(request, tmp_path):
    """The same table in each place where it can live. Spark is slow, so it gets only a few."""

    def hold(frame):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{request.param}"
        if request.param in ("csv", "parquet"):
            getattr(frame, f"write_{request.param}")(path)
            return path
        if request.param in ("frame", "pandas"):
            return frame if request.param == "frame" else frame.to_pandas()
        return in_engine(request, request.param, frame, path)

    return hold


def asks(source, match, **options):
    """The question, after checking that each answer that it offers does settle it."""
    with pytest.raises(cw.CrywolfError, match=match) as caught:
        cw.curve(source, **options)
    assert caught.value.answers
    for answer in caught.value.answers:
        columns = options.get("columns", {}) | answer.get("columns", {})
        cw.curve(source, **options | answer | {"columns": columns})
    return caught.value


TWO_LABELS = [(50, 0.9, 1, 1), (50, 0.9, 1, 0), (50, 0.1, 0, 0)]


@IN_SPARK_TOO
def test_a_second_column_of_labels_is_asked_about(held):
    source = held(table("score,label,true_label", *TWO_LABELS))
    assert "--column label=true_label" in asks(source, "could hold people's labels").hint
    found = cw.curve(source, columns={"label": "true_label"})
    assert found.at(0.5).precision.value == 0.5
    assert found.inputs[0].roles == {"score": "score", "label": "true_label"}


@pytest.mark.parametrize(
    "names",
    [
        "decision,ground_truth",
        "label,Human Label",
        "label,y_true",
        "verdict,reviewerDecision",
        "label,actual",
        "label,expected",
        "Label,moderator_label",
        "label,target",
        "class,manual",
        "label,verified_label",
        "decision,spam_label",
    ],
)
def test_whatever_the_two_are_called(names):
    asks(table(f"score,{names}", *TWO_LABELS), "could hold people's labels")


def test_the_same_classes_under_any_name_are_labels_too():
    blocks = [(50, 0.9, "SPAM", "spam"), (50, 0.9, "SPAM", "ham"), (50, 0.1, "HAM", "ham")]
    asks(table("score,label,category", *blocks), "'category' could hold", positive="spam")


def test_raters_own_columns_are_no_rivals_to_their_consensus():
    blocks = [(50, 0.9, 1, 1, 0), (50, 0.9, 0, 1, 0), (50, 0.1, 0, 0, 0)]
    assert cw.curve(table("score,label,rater_1,rater_2", *blocks)).items == 150
    asks(table("score,label,rater_1,rater_2", *blocks, (9, 0.9, 1, 0, 0)), "'rater_1' could hold")


def test_a_few_true_labels_that_agree_do_not_vouch_for_the_rest():
    blocks = [(10, 0.9, 1, 1), (90, 0.9, 1, None), (50, 0.1, 0, None)]
    with pytest.raises(cw.CrywolfError, match="could hold people's labels"):
        cw.check(table("score,label,gold", *blocks), **CHECK)


def test_harmless_columns_cause_no_question(held):
    plain, rng = sample(), np.random.default_rng(1)
    extras = {
        "language": rng.choice(["en", "de"], 400),
        "is_mobile": rng.random(400) < 0.5,
        "user_id": rng.integers(50, size=400),
        "reviewer": rng.choice(["r1", "r2"], 400),
        "label_source": rng.choice(["web", "app"], 400),
        "label_abstract": rng.integers(2, size=400),
        "rating": rng.integers(1, 6, 400),
        "subset": rng.choice(["train", "bus", "tram"], 400),
        "train_speed": rng.random(400),
        "weight": np.full(400, 2.0),
        "true_label": plain["label"] == 1,
        "pred": plain["score"] > 0.7,
        "price": rng.random(400),
        "predicted": np.array(["allow", "hold", "block"])[(plain["score"] * 2.9).cast(int)],
        "reviewed": np.full(400, True),
        "needs_review": plain["score"] > 0.4,
        "reported_by": rng.choice(["user", "automod"], 400),
        "weight_kg": rng.random(400),
        "is_correct": (plain["score"] > 0.7) == (plain["label"] == 1),
        "inclusion": rng.integers(2, size=400),
        "sampling_temperature": rng.random(400),
    }
    found, wanted = (cw.threshold(t, precision=0.7) for t in (held(sample(**extras)), plain))
    assert (found.verdict, found.threshold, found.labels) == ("met", wanted.threshold, 400)


def test_plus_and_minus_are_two_classes(held):
    source = held(table("score,label", (50, 0.9, "+"), (50, 0.9, "-"), (50, 0.1, "-")))
    assert cw.curve(source, positive="+").at(0.5).precision.value == 0.5


PARCELS = [(200, 0.9, 1, 80), (200, 0.9, 0, 1)]


@IN_SPARK_TOO
def test_a_bare_weight_is_asked_about_and_a_sample_weight_is_taken(held):
    asks(held(table("score,label,weight", *PARCELS)), "how the rows were sampled")
    found = cw.curve(held(table("score,label,sample_weight", *PARCELS)))
    assert found.at(0.5).precision.value == pytest.approx(80 / 81)
    assert "weight 'sample_weight'" in str(found.inputs[0])


@pytest.mark.parametrize(
    "name", ["Weights", "ipw", "wt", "survey_weight", "inclusion_prob", "count"]
)
def test_a_sampling_weight_is_not_ignored_either(name):
    asks(table(f"score,label,{name}", *PARCELS), "how the rows were sampled")


@pytest.mark.parametrize(
    ("name", "seen", "unseen"),
    [
        ("dataset", "train", "test"),
        ("data_split", "Training", "live"),
        ("origin", "train_set", "val_set"),
        ("is_train", True, False),
        ("seen_in_training", 1, 0),
        ("used_for_training", "yes", "no"),
    ],
)
@IN_SPARK_TOO
def test_training_rows_are_left_out(held, name, seen, unseen):
    blocks = [(300, 0.9, 1, seen), (20, 0.9, 1, unseen), (20, 0.9, 0, unseen)]
    found = cw.curve(held(table(f"score,label,{name}", *blocks)))
    assert found.at(0.5).precision.value == 0.5
    assert found.inputs[0].left_out == {"from the training side": 300}
    assert found.inputs[0].roles["split"] == name


def test_a_chance_of_being_picked_is_not_offered_as_a_weight():
    error = asks(table("score,label,sampling_rate", *PARCELS), "how the rows were sampled")
    assert "one over it" in error.hint
    assert error.answers == ({"columns": {"weight": None}},)


@pytest.mark.parametrize(
    ("name", "machine"),
    [("decided_by", "AutoMod"), ("label_source", "model"), ("reviewer", "system")],
)
def test_labels_that_a_machine_gave_are_asked_about(held, name, machine):
    blocks = [(20, 0.9, 1, "r1"), (20, 0.9, 0, "r1"), (900, 0.9, 1, machine)]
    frame = table(f"score,label,{name}", *blocks)
    asks(held(frame), "could be the model's own decisions")
    people = frame.with_columns(label=pl.when(pl.col(name) != machine).then("label"))
    assert read_labelled(people).unlabelled.sum() == 900


@pytest.mark.parametrize(
    ("name", "values"),
    [("source", ["appeal", "random"]), ("how", ["Random sample", "queue"]), ("stratum", [1, 2])],
)
def test_rows_that_were_drawn_in_several_ways_are_asked_about(held, name, values):
    frame = sample(**{name: values * 200})
    asks(held(frame), "more likely to be picked")
    assert cw.curve(frame.with_columns(sample_weight=pl.Series([1, 9] * 200))).items == 400


@pytest.mark.parametrize("name", ["reviewer", "labeler", "decided_by"])
def test_a_machine_is_found_among_many_people(held, name):
    people = [f"r{at % 60}" for at in range(300)]
    asks(held(sample(**{name: people + ["auto"] * 100})), "could be the model's own decisions")


@pytest.mark.parametrize("blank", [None, "negative"])
def test_a_few_blank_labels_do_not_vouch_for_a_mixed_draw(held, blank):
    frame = sample(how=["queue"] * 300 + ["random"] * 100)
    frame[5, "label"] = None
    asks(held(frame), "more likely to be picked", blank=blank)


@pytest.mark.parametrize("order", [1, -1])
def test_a_weight_is_asked_about_wherever_its_cells_are(held, order):
    frame = sample(ipw=[None] * 300 + [1.0, 9.0] * 50)[::order]
    with pytest.raises(cw.CrywolfError, match="could say how the rows were sampled"):
        cw.curve(held(frame))


@pytest.mark.parametrize("cell", [b"\xff", timedelta(1), {"a": 1}])
@pytest.mark.parametrize("name", ["trace_id", "prediction", "true_label", "reviewer", "weight"])
def test_cells_that_can_play_no_role_are_passed_over(name, cell):
    frame = sample(**{name: [cell] * 400})
    assert cw.curve(frame).items == cw.curve(frame.lazy()).items == 400


def test_odd_shapes_cause_no_traceback():
    assert cw.curve(sample(**{"*": [1] * 400, "^a$": ["x"] * 400, "b": [2] * 400})).items == 400
    with pytest.raises(cw.CrywolfError):
        cw.curve(pl.LazyFrame())


def test_a_policy_of_the_first_release_reads_a_table_as_that_did(held):
    frame = table("pred,confidence,label", (50, 1, 0.8, 1), (50, 0, 0.9, 0))
    own = {"columns": {"confidence": None}, "human_labels": True}
    saved = cw.threshold(frame, precision=0.8, **own).policy().to_dict()
    del saved["evidence"]["columns"]
    routed = cw.Policy.load(saved).apply(held(frame.drop("label").with_row_index("id")))
    assert routed.routes["act"] == 50


def test_training_among_many_other_words_is_asked_about(held):
    frame = sample(department=["sales", "training", "dev", "legal", "support"] * 80)
    asks(held(frame), "could mark the items that the model was trained on")


@IN_SPARK_TOO
def test_an_export_that_was_appended_twice_is_asked_about(held):
    once = sample(21_000).with_row_index("tweet_id")
    with pytest.raises(cw.CrywolfError, match="several rows could be one item"):
        cw.curve(held(pl.concat([once, once])))


def test_a_flag_for_the_test_side_is_asked_about():
    source = table("score,label,is_test", (300, 0.9, 1, 0), (20, 0.9, 1, 1), (20, 0.9, 0, 1))
    asks(source, "not trained on")
    assert cw.curve(source, columns={"split": "is_test"}).items == 40


@pytest.mark.parametrize("tie", ["parent", "in_reply_to", "thread_id", "conversationId"])
def test_threads_are_groups(held, tie):
    item = np.arange(1, 1001)
    thread = (item - 1) // 50
    is_root = (item - 1) % 50 == 0
    replies = pl.Series(item - 1).set(pl.Series(is_root), None)
    frame = pl.DataFrame({"id": item, "score": 0.9, "label": (thread > 0) * 1})
    as_group = cw.curve(frame.with_columns(group=thread)).at(0.5).precision
    tied = frame.with_columns(
        pl.Series(tie, replies if tie in ("parent", "in_reply_to") else thread)
    )
    assert cw.curve(held(tied)).at(0.5).precision.low == pytest.approx(as_group.low)
    assert as_group.low < 0.9 < cw.curve(frame).at(0.5).precision.low


def test_groups_and_threads_together_join_all_that_they_tie():
    frame = {"id": list("abcd"), "score": [1] * 4, "parent": [None, "a", None, None]}
    groups = read_scores(frame | {"group": [None, "x", "x", None]}).groups
    assert groups[0] == groups[1] == groups[2] != groups[3]


@pytest.mark.parametrize(
    "both", ["hate,violence", "violence; Hate", '["hate", "violence"]', "['hate' 'violence']"]
)
def test_a_label_that_lists_the_positive_class_is_positive(held, both):
    blocks = [(50, 0.9, "hate"), (50, 0.1, both), (50, 0.1, "violence"), (5, 0.1, "[]")]
    assert (
        cw.curve(held(table("score,label", *blocks)), positive="hate").at(0.5).recall.value == 0.5
    )


def test_real_lists_of_labels(tmp_path):
    labels = [["hate"], ["violence", "hate"], [], ["violence"]]
    records = [{"score": 0.5, "labels": each} for each in labels]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, records)))
    for source in (
        records,
        pl.DataFrame(records),
        pl.DataFrame(records).lazy(),
        tmp_path / "a.jsonl",
    ):
        assert cw.curve(source, positive="hate").prevalence.value == 0.5


@pytest.mark.parametrize(("label", "positive"), [("spam,ham", "spam"), ("hate|not_hate", "hate")])
def test_a_label_that_lists_opposites_is_refused(label, positive):
    with pytest.raises(cw.CrywolfError, match="its opposite"):
        cw.curve({"score": [1, 2], "label": [positive, label]}, positive=positive)


def six_classes(number="confidence"):
    rng, names = np.random.default_rng(0), np.array(list("abcdef"))
    truth, sure = rng.integers(6, size=3000), rng.uniform(0.3, 1, 3000)
    said = np.where(rng.random(3000) < sure, truth, (truth + rng.integers(1, 6, 3000)) % 6)
    return pl.DataFrame({"label": names[truth], "prediction": names[said], number: sure})


def test_a_confidence_counts_for_its_predicted_class(held):
    found = cw.threshold(held(six_classes()), positive="a", precision=0.7)
    assert found.verdict == "met"
    assert found.inputs[0].roles.keys() == {"prediction", "confidence", "label"}
    assert 0.3 < found.threshold < 1
    routes = found.policy().apply(six_classes().drop("label")).items["route"]
    assert set(six_classes().filter(routes == "act")["prediction"]) == {"a"}


def test_a_score_that_may_be_a_confidence_is_asked_about(held):
    asks(held(six_classes("score")), "confidence in the class predicted", positive="a")


def test_a_pipelines_label_and_score_beside_the_true_labels():
    frame = sample().with_columns(
        truth="label",
        label=(pl.col("score") > 0.5) * 1,
        score=pl.max_horizontal("score", 1 - pl.col("score")),
    )
    asks(frame, "confidence in the class predicted", columns={"label": "truth"})


@pytest.mark.parametrize(
    "names", [("prob_0", "prob_1"), ("p0", "p1"), ("P(no)", "P(yes)"), ("False", "True")]
)
def test_the_positive_classes_probability_beats_a_prediction(held, names):
    plain, score = sample(), pl.col("score")
    frame = plain.select(
        (1 - score).alias(names[0]), score.alias(names[1]), "label", pred=score > 0.5
    )
    found = cw.threshold(held(frame), precision=0.8)
    assert found.threshold == cw.threshold(plain, precision=0.8).threshold > 0.5
    assert found.inputs[0].roles["score"] == names[1]


def test_numbered_scores_that_are_not_classes_are_asked_about():
    frame = sample(score_0=np.linspace(0, 1, 400), pred=[0, 1] * 200).rename({"score": "score_1"})
    asks(frame, "could be 'score_1' or 'pred'")


@pytest.mark.parametrize("scores", [np.linspace(0, 1, 200), np.repeat([0, 0.25, 0.5, 0.75, 1], 40)])
@IN_SPARK_TOO
def test_a_label_that_is_the_score_cut_at_a_threshold_is_asked_about(held, scores):
    frame = pl.DataFrame({"score": scores, "label": scores >= 0.75})
    asks(held(frame), "score cut at a threshold")
    asks(frame.rename({"label": "pass"}), "score cut at a threshold", columns={"label": "pass"})


def test_a_model_that_sets_the_classes_far_apart_is_believed():
    rng = np.random.default_rng(0)
    label = np.arange(200) % 2
    frame = {"score": 0.6 * label + 0.4 * rng.random(200), "label": label}
    assert cw.check(frame, **CHECK).verdict == "met"
    assert cw.check(table("score,label", (50, 0.9, 1), (50, 0.1, 0)), **CHECK).verdict == "met"


def test_a_pipelines_own_class_names_are_asked_about():
    frame = sample().with_columns(label=pl.format("LABEL_{}", "label"))
    with pytest.raises(cw.CrywolfError, match="as a model writes"):
        cw.curve(frame, positive="LABEL_1")


def test_flags_say_which_rows_are_alarms():
    blocks = [(50, "a", 1, 1), (50, "a", 1, 0), (900, "a", 0, 1)]
    found = cw.slices(table("rule,flagged,label", *blocks), by="rule", precision=0.9)
    assert (found.verdict, found.slices["alarms"][0]) == ("not_met", 100)
    unknown = table("rule,hit,label", *blocks)
    with pytest.raises(cw.CrywolfError, match="'hit' could say which"):
        cw.slices(unknown, by="rule", precision=0.9)
    assert cw.slices(unknown, by="rule", precision=0.9, columns={"score": None}).verdict == "met"


def test_counts_folds_and_peoples_answers_are_not_ranked(held):
    frame, label = sample().rename({"score": "net"}), pl.col("label")
    frame = frame.with_columns(
        fold=pl.int_range(400) % 2, n_reports=3 * label, priority=label + 1, upvotes=7 * label,
        human=label, reported=label, old_rule=pl.col("net") > 0.8,
    )  # fmt: skip
    found = cw.rank(held(frame), precision=0.7)
    assert set(found.models["model"]) == {"net", "old_rule"}
    assert len(cw.rank(frame, precision=0.7, models=["net", "upvotes"]).models) == 2
    with pytest.raises(cw.CrywolfError, match=r"'spam' of .* equals the labels"):
        cw.rank(held(frame.with_columns(spam=label)), precision=0.7)


def test_rows_that_repeat_an_item_under_another_name_are_asked_about(held):
    frame = pl.concat([sample(40).with_row_index("tweet_id")] * 10)
    asks(held(frame), "'tweet_id' repeats")
    assert cw.curve(frame, columns={"item": "tweet_id"}).items == 40


@pytest.mark.parametrize("word", ["pending", "Not reviewed", "?", "skip"])
def test_a_word_for_no_judgement_is_no_negative(word):
    blocks = [(50, 0.9, "spam"), (10, 0.9, "ok"), (500, 0.1, word)]
    assert read_labelled(table("score,label", *blocks), positive="spam").unlabelled.sum() == 500


def queue(size=20_000):
    """Labels on the alarms, and on what users reported."""
    rng, frame = np.random.default_rng(1), sample(size)
    read = (pl.col("score") > 0.7) | ((pl.col("label") == 1) & pl.Series(rng.random(size) < 0.3))
    return frame.with_columns(label=pl.when(read).then("label"))


@IN_SPARK_TOO
def test_a_queue_is_refused_as_a_random_sample(held):
    with pytest.raises(cw.CrywolfError, match="no random part"):
        cw.threshold(held(queue()), precision=0.8, random_sample=True)


def test_a_random_part_gives_the_answer_of_its_labelled_rows(held):
    whole = sample(3000)
    frame = whole.with_columns(label=pl.when(pl.int_range(3000) < 400).then("label"))
    found = cw.threshold(held(frame), precision=0.7, random_sample=True)
    assert found.threshold == cw.threshold(whole.head(400), precision=0.7).threshold
    assert found.inputs[0].left_out == {"with no label": 2600}


@pytest.mark.parametrize("grouped", [False, True])
def test_random_samples_are_hardly_ever_refused(grouped):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(60):
        group = np.arange(2000) // (20 if grouped else 1)
        score = rng.beta(0.3, 3, 2000).round(2)[group]
        read = (rng.random(2000) < rng.choice([0.1, 0.5, 0.9]))[group]
        label = np.where(read, np.arange(2000) % 2, np.nan)
        try:
            read_labelled({"score": score, "label": label, "group": group}, random_sample=True)
        except cw.CrywolfError:
            refused += 1
    assert not refused


def test_each_slice_may_be_sampled_at_its_own_rate():
    low, high = sample(2000), sample(2000, seed=1).with_columns(score=pl.col("score") ** 0.2)
    rows = pl.int_range(2000)
    frame = pl.concat(
        each.with_columns(label=pl.when(rows < size).then("label"), rule=pl.lit(name))
        for each, size, name in ((low, 100, "a"), (high, 1000, "b"))
    )
    found = cw.slices(frame, by="rule", threshold=0.5, random_sample=True)
    assert sorted(found.slices["labels"]) == [100, 1000]


def test_a_sheet_with_only_its_positives_marked(held):
    source = held(table("score,label", (50, 0.9, 1), (50, 0.9, None)))
    with pytest.raises(cw.CrywolfError, match="--blank negative"):
        cw.curve(source, random_sample=True)
    assert cw.curve(source, blank="negative").at(0.5).precision.value == 0.5
    assert cw.curve(source, random_sample=True, blank="unknown").items == 50


def test_arrays_take_the_same_word_on_blanks():
    labels, scores = [1, None, 0, 1], [0.9, 0.8, 0.1, 0.7]
    with pytest.raises(cw.CrywolfError, match="random_sample=True"):
        cw.curve(labels, scores)
    assert cw.curve(labels, scores, random_sample=True).items == 3
    assert cw.curve(labels, scores, blank="negative").prevalence.value == 0.5


@IN_SPARK_TOO
def test_lower_scores_can_mean_positive(held, tmp_path):
    plain = sample().with_row_index("item")
    distances = plain.with_columns(score=-pl.col("score"))
    found = cw.threshold(held(distances), precision=0.7, lower_is_positive=True)
    assert found.threshold == cw.threshold(plain, precision=0.7).threshold
    found.policy().save(tmp_path / "policy.json")
    routed = cw.Policy.load(tmp_path / "policy.json").apply(held(distances))
    assert routed.routes["act"] == (plain["score"] >= found.threshold).sum()
    on_arrays = cw.threshold(
        plain["label"], distances["score"], precision=0.7, lower_is_positive=True
    )
    assert on_arrays.threshold == found.threshold


@pytest.mark.parametrize(
    "names",
    [
        [f"week{n}.csv" for n in range(1, 12)],
        [f"run-{n}/scores_v2.csv" for n in (9, 10, 11)],
        ["30-11-2026.csv", "15-12-2026.csv", "14-01-2027.csv"],
    ],
)
def test_files_go_in_the_order_that_their_names_give(tmp_path, names):
    paths = [tmp_path / name for name in names]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        good = 10 if path == paths[-1] else 100
        table("score,label", (good, 0.9, 1), (100 - good, 0.9, 0)).write_csv(path)
    for order in (sorted(paths), paths[::-1]):
        found = cw.watch(order, **CHECK)
        assert (found.verdict, found.slices["period"][0]) == ("not_met", str(paths[-1]))


def test_months_in_the_order_of_the_alphabet_are_refused(tmp_path):
    paths = [tmp_path / f"{month}.csv" for month in ("jan", "feb", "mar")]
    for path in paths:
        sample().write_csv(path)
    assert cw.watch(paths, **CHECK).slices["period"][0].endswith("mar.csv")
    with pytest.raises(cw.CrywolfError, match="order of the alphabet"):
        cw.watch(sorted(paths), **CHECK)


def test_a_policy_knows_its_column(held):
    frame = sample().with_row_index("id").with_columns(spam=1 - pl.col("score"), hate="score")
    policy = cw.threshold(frame, precision=0.7, columns={"score": "hate"}).policy()
    acted = (frame["hate"] >= policy.act_at).sum()
    assert policy.apply(held(frame.with_columns(score="spam"))).routes["act"] == acted
    assert policy.apply(frame["hate"].to_numpy()).routes["act"] == acted
    assert policy.apply(frame.drop("hate"), columns={"score": "score"}).routes["act"] == acted
    for columns, named in (
        (["id", "label"], {}),
        (["id", "score"], {}),
        (["id", "spam"], {"score": "spam"}),
    ):
        with pytest.raises(cw.CrywolfError, match="policy is for the column 'hate'"):
            policy.apply(held(frame.select(columns)), columns=named)


@pytest.mark.parametrize("frame", [sample(), table("score,label", (50, 1, 1), (50, 0, 0))])
def test_labels_are_never_routed_as_scores(frame):
    policy = cw.threshold(frame, precision=0.7).policy()
    assert policy.apply({"prob": [1.0, 0.0]}).routes["act"] == 1
    with pytest.raises(cw.CrywolfError, match="would be routed by 'label'"):
        policy.apply({"id": ["a", "b"], "label": [1, 0]})


@IN_SPARK_TOO
def test_routes_can_be_joined_to_their_input(held):
    policy = cw.threshold(sample(), precision=0.7).policy()
    frame = pl.DataFrame({"user_id": [1, 1, 2], "tweet_id": [70, 80, 90], "score": [1.0, 0, 1]})
    routed = policy.apply(held(frame)).local().lazy().collect().sort("item")
    assert routed["item"].to_list() == ["70", "80", "90"]


def test_a_misspelt_option_is_named():
    with pytest.raises(cw.CrywolfError, match="Did you mean 'random_sample'"):
        cw.threshold(sample(), precision=0.7, random_samples=True)


def test_the_command_asks_with_an_option_that_works(tmp_path, capsys):
    table("score,label,true label", *TWO_LABELS).write_csv(tmp_path / "a.csv")
    check = ["check", str(tmp_path / "a.csv"), "--threshold", "0.5", "--precision", "90%"]
    assert main(check) == 2
    option = shlex.split(capsys.readouterr().err.split("does, use ")[1].split(" (in")[0])
    assert main([*check, *option, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["inputs"][0]["roles"]["label"] == "true label"
