"""A file, and the same file in a project, give the same answer and raise the same questions."""

import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.data import roles
from crywolf.project import pools
from tests.project.scenes import population, work

GOAL = {"threshold": 0.5, "precision": 0.8}
ROW = pl.int_range(pl.len())
TABLE = population(400).select("item", "score", label="truth")
IS_SPAM = pl.col("label") == "spam"


@pytest.fixture
def project(tmp_path):
    with cw.Project.create(tmp_path / "crywolf.db", positive="spam") as made:
        yield made


def through(project, table, *, columns=None, lower_is_positive=False, **declared):
    project.add_scores(table, columns=columns, lower_is_positive=lower_is_positive)
    project.add_ratings(table, random_sample=True, columns=columns, **declared)


def figures(found):
    parts = (found.precision, found.recall)
    return [found.verdict, found.labels, *(x for e in parts for x in (e.value, e.low, e.high))]


def label(yes, no):
    return pl.when(IS_SPAM).then(pl.lit(yes)).otherwise(pl.lit(no))


def pick(condition, yes, no):
    return pl.when(condition).then(yes).otherwise(no)


SURE = pl.max_horizontal("score", 1 - pl.col("score"))
SAID = pick(pl.col("score") > 0.5, pl.lit("spam"), pl.lit("ok"))
CUT = TABLE.with_columns(label=SAID)
SAME = {
    "split": (TABLE.with_columns(dataset=pick(ROW < 300, pl.lit("train"), pl.lit("val"))), {}),
    "flag of a split": (TABLE.with_columns(is_train=ROW < 300), {}),
    "no split": (TABLE.with_columns(subset=pick(ROW < 300, pl.lit("train"), pl.lit("bus"))), {}),
    "parents": (TABLE.with_columns(parent_id=pl.col("item").shift(5)), {}),
    "threads": (TABLE.with_columns(conversation_id=ROW % 5), {}),
    "groups and parents": (TABLE.with_columns(group=ROW // 2, parent=pl.col("item").shift(10)), {}),
    "named thread": (TABLE.with_columns(topic=ROW % 5), {"columns": {"thread": "topic"}}),
    "no thread": (TABLE.with_columns(thread=ROW % 5), {"columns": {"thread": None}}),
    "weights": (TABLE.with_columns(sample_weight=1 + ROW % 7), {}),
    "named weights": (TABLE.with_columns(weight=1 + ROW % 7), {"columns": {"weight": "weight"}}),
    "kilograms": (TABLE.with_columns(weight=1 + ROW % 7), {"columns": {"weight": None}}),
    "random blanks": (TABLE.with_columns(label=pl.when(ROW % 2 == 0).then("label")), {}),
    "pending": (TABLE.with_columns(label=pick(ROW % 2 == 0, "label", pl.lit("pending"))), {}),
    "blank is no": (TABLE.with_columns(label=label("spam", None)), {"blank": "negative"}),
    "listed": (TABLE.with_columns(label=pick(ROW % 2 == 0, "label", label("ad,spam", "ad"))), {}),
    "lists": (TABLE.with_columns(label=label("ad,spam", "ad").str.split(",")), {}),
    "confidence": (TABLE.select("item", "label", prediction=SAID, confidence=SURE), {}),
    "probabilities": (TABLE.select("item", "label", p_ok=1 - pl.col("score"), p_spam="score"), {}),
    "distances": (TABLE.with_columns(score=-pl.col("score")), {"lower_is_positive": True}),
    "vouched for": (CUT, {"human_labels": True}),
    "the other label": (
        CUT.with_columns(true_label=TABLE["label"]),
        {"columns": {"label": "true_label"}},
    ),
}
ASKED = {
    "bare weight": (TABLE.with_columns(weight=1 + ROW % 7), "how the rows were sampled"),
    "two labels": (CUT.with_columns(true_label=TABLE["label"]), "could hold people's labels"),
    "cut": (CUT, "the score cut at a threshold"),
    "only positives": (TABLE.with_columns(label=label("spam", None)), "blanks could be the other"),
    "a queue": (
        TABLE.with_columns(label=pl.when(pl.col("score") > 0.1).then("label")),
        "no random part",
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_the_answer_is_the_files_and_survives_an_export(project, case, tmp_path):
    table, reading = SAME[case]
    expected = figures(cw.check(table, positive="spam", random_sample=True, **GOAL, **reading))
    through(project, table, **reading)
    assert figures(project.check(**GOAL)) == pytest.approx(expected)
    if "human_labels" in reading:
        return
    project.export(tmp_path / "out")
    with cw.Project.create(tmp_path / "next.db", positive="spam") as moved:
        for name in ("items", "scores", "ratings"):
            getattr(moved, f"add_{name}")(tmp_path / "out" / f"{name}.csv")
        assert figures(moved.check(**GOAL)) == pytest.approx(expected)


@pytest.mark.parametrize("case", ASKED)
def test_the_question_is_the_files(project, case):
    table, question = ASKED[case]
    with pytest.raises(cw.CrywolfError, match=question):
        cw.check(table, positive="spam", random_sample=True, **GOAL)
    with pytest.raises(cw.CrywolfError, match=question):
        project.add_ratings(table, random_sample=True)
    assert project.status().ratings == 0


@pytest.mark.parametrize("case", ["cut", "only positives", "a queue"])
def test_it_is_asked_too_where_scores_and_labels_come_apart(project, case):
    table, question = ASKED[case]
    project.configure(classes=["spam", "ok"])
    project.add_ratings(table.select("item", "label").drop_nulls(), random_sample=True)
    project.add_scores(table.select("item", "score"))
    with pytest.raises(cw.CrywolfError, match=question):
        project.check(**GOAL)
    with pytest.raises(cw.CrywolfError, match=question):
        project.rank(precision=0.8)


def test_an_audit_reuses_no_labels_that_could_be_the_models_own(project):
    project.add_ratings(labels := CUT.select("item", "label"), random_sample=True)
    project.add_scores(CUT.select("item", "score"))
    with pytest.raises(cw.CrywolfError, match="score cut"):
        project.audit(**GOAL)
    project.add_ratings(labels, random_sample=True, human_labels=True)
    assert project.results(project.audit(**GOAL))[0].labels


def test_one_column_is_not_both_the_model_and_its_labels(project):
    through(project, TABLE.select("item", "label"))
    with pytest.raises(cw.CrywolfError, match="exactly the answers"):
        project.check(**GOAL)


def test_plus_and_minus_are_two_classes(tmp_path):
    TABLE.with_columns(label=label("+", "-")).write_csv(file := tmp_path / "signs.csv")
    with cw.Project.create(tmp_path / "p.db", positive="+") as project:
        through(project, file)
        assert figures(project.check(**GOAL)) == figures(cw.check(file, positive="+", **GOAL))


@pytest.mark.parametrize("case", ["split", "parents", "threads", "weights"])
@pytest.mark.parametrize("way", ["items", "decisions"])
def test_sides_threads_and_weights_may_come_with_the_items(project, case, way):
    table = SAME[case][0]
    getattr(project, f"add_{way}")(table.with_columns(rater=pl.lit("ann")))
    through(project, TABLE)
    assert figures(project.check(**GOAL)) == pytest.approx(
        figures(cw.check(table, positive="spam", **GOAL))
    )


@pytest.mark.parametrize("case", ["confidence", "probabilities", "distances"])
def test_a_sheet_of_decisions_has_the_same_scores(project, case):
    table, reading = SAME[case]
    project.add_decisions(table.with_columns(rater=pl.lit("ann")), **reading)
    project.add_ratings(TABLE.drop("score"), random_sample=True, rater="bob")
    expected = cw.check(table, positive="spam", **GOAL, **reading)
    assert figures(project.check(**GOAL)) == pytest.approx(figures(expected))


def test_training_marks_come_off_only_when_asked(project):
    through(project, table := SAME["split"][0])
    project.add_scores(TABLE, replace=True)
    assert project.check(**GOAL).labels == 100
    project.add_scores(table, columns={"split": None}, replace=True)
    assert project.check(**GOAL).labels == 400


@pytest.mark.parametrize("ties", [None, "parent", "thread", "group"])
def test_a_split_that_cuts_threads_is_no_test_side(project, ties):
    """They are known from the scores, or else from the split's own file."""
    through(project, TABLE if ties else SAME["parents"][0])
    own = {ties: pl.col("item").shift(5) if ties == "parent" else ROW % 5} if ties else {}
    project.add_split(TABLE.select("item", is_train=ROW < 100, **own))
    for attempt in (project.check, project.audit):
        with pytest.raises(cw.CrywolfError, match="both sides"):
            attempt(**GOAL)


def test_every_usual_name_of_a_thread_is_looked_for():
    names = [name for role in pools.TIES for name in (role, *roles._NAMES[role])]
    assert all(any(word in name for word in pools.TIE_WORDS) for name in names)


def test_weights_are_not_lost_by_the_order_or_the_layout(project):
    table = SAME["weights"][0]
    through(project, TABLE)
    wide = table.select("item", "sample_weight", unnamed="label")
    project.add_ratings(wide, raters=["unnamed"], random_sample=True)
    project.add_ratings(TABLE.drop("score"))
    assert figures(project.check(**GOAL)) == pytest.approx(
        figures(cw.check(table, positive="spam", **GOAL))
    )
    with pytest.raises(cw.CrywolfError, match="other weights"):
        project.add_ratings(TABLE, random_sample=True)
    through(project, pl.DataFrame({"item": ["late"], "score": [0.9], "label": ["ok"]}))
    with pytest.raises(cw.CrywolfError, match="without a sampling weight"):
        project.check(**GOAL)


def test_a_samples_skips_count_against_the_goal(project, tmp_path):
    """The raters skip the false alarms, which would leave a precision of 100%."""
    rng = np.random.default_rng(0)
    scores = {f"i{n}": round(score, 3) for n, score in enumerate(rng.uniform(0.5, 1, 200))}
    tasks = [
        {"id": item, "text": item, "accept": ["ok" if n < 3 else "spam"], "_input_hash": n}
        | {"_task_hash": n, "_view_id": "choice", "answer": "ignore" if n >= 120 else "accept"}
        for n, item in enumerate(scores)
    ]
    (file := tmp_path / "prodigy.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    project.add_scores(scores)
    for _ in range(2):
        project.add_ratings(file, random_sample=True)
        assert project.check(**GOAL).verdict == "undecided"
    project.export(tmp_path / "out")
    with cw.Project.create(tmp_path / "next.db", positive="spam") as moved:
        moved.add_scores(tmp_path / "out" / "scores.csv")
        moved.add_ratings(tmp_path / "out" / "ratings.csv")
        assert figures(moved.check(**GOAL)) == figures(project.check(**GOAL))


def test_blank_scores_are_exported_so_that_they_import(project, tmp_path):
    project.add_scores({"a": 0.9, "b": None}, missing="review")
    project.export(tmp_path / "out")
    with cw.Project.create(tmp_path / "next.db") as moved:
        assert moved.add_scores(tmp_path / "out" / "scores.csv").new == 2


@pytest.mark.parametrize("source", ["sample", "audit"])
def test_a_policy_knows_the_column_and_its_direction(project, source):
    table = TABLE.select("item", "label", text="item", distance=-pl.col("score"))
    project.configure(classes=["spam", "ok"])
    project.add_scores(table, model="near", columns={"score": "distance"}, lower_is_positive=True)
    if source == "sample":
        project.add_ratings(table, random_sample=True)
    else:
        project.invite("ann")
        project.audit(precision=0.7)
        work(project, "ann", dict(table.select("item", "label").rows()).get)
    found = project.threshold(precision=0.7)
    assert f"{source}{'-1' * (source == 'audit')}, for 'near'." in " ".join(found.notes)
    routed = found.policy().apply(table.with_columns(other=0.99))
    assert routed.routes["act"] == (TABLE["score"] >= found.threshold).sum()
    with pytest.raises(cw.CrywolfError, match="low scores mean positive"):
        project.add_scores({"i0000": 0.3})


@pytest.mark.parametrize("what", ["items", "scores", "ratings", "gold", "split", "decisions"])
def test_every_import_takes_an_encoding(project, what, tmp_path):
    rows = "item,text,rater,label,score,side\né1,x,ann,spam,0.5,test\né2,y,bob,ok,0.1,test\n"
    (file := tmp_path / "old.csv").write_bytes(rows.encode("cp850"))
    getattr(project, f"add_{what}")(file, encoding="cp850")
    assert project.add_items({"item": ["é1", "é2"]}).new == 0


def test_a_thread_that_the_projects_own_rule_cuts_is_left_out(project):
    through(project, TABLE.with_columns(thread=ROW // 2))
    project.add_items(TABLE.select("item", author="item"))
    tested = set(project.split(group="author", test=0.7).test)
    whole = [item for item in tested if f"i{int(item[1:]) ^ 1:04}" in tested]
    assert project.check(**GOAL).labels == len(whole) < len(tested)


def test_answers_to_two_questions_are_not_taken_for_repeats(project):
    rows = pl.concat(
        TABLE.select("item", "label", rater=pl.lit("ann"), question=pl.lit(each)) for each in "ab"
    )
    for read in (cw.assess_raters, project.add_ratings):
        with pytest.raises(cw.CrywolfError, match="different questions"):
            read(rows)
    assert project.add_ratings(rows, columns={"round": "question"}).new == 800


def test_parity_too_refuses_a_sample_that_is_a_queue(project):
    labels = ASKED["a queue"][0].select("item", "label").drop_nulls()
    for rater in ("ann", "bob"):
        project.add_ratings(labels, random_sample=True, rater=rater)
    project.add_scores(TABLE)
    with pytest.raises(cw.CrywolfError, match="no random part"):
        project.parity()
