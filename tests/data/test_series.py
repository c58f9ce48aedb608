"""A Series does what its column's name does, in every public function, or is refused."""

import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crywolf as cw
from crywolf.tables.exports import read_export

SIZE = 240
_rng = np.random.default_rng(0)
_truth, _rows = _rng.random(SIZE) < 0.4, np.arange(SIZE)
_score = (1 / (1 + np.exp(2 - _rng.normal(4.0 * _truth)))).round(3)
_noisy = [_truth ^ (_rng.random(SIZE) < 0.1) for _ in range(3)]
EVERYTHING = pd.DataFrame(
    {
        "item": _rows + 1000,
        "score": _score,
        "label": _truth * 1,
        "judge": _noisy[0] * 1,
        "prediction": np.where(_score > 0.5, "cat", "dog"),
        "confidence": np.maximum(_score, 1 - _score),
        "gold": np.where(_truth, "cat", "dog"),
        "text": [f"{'refund' if yes else 'thanks'} w{n % 7}" for n, yes in enumerate(_truth)],
        "start": 0,
        "end": 6,
        "ann": _noisy[1] * 1,
        "bob": _noisy[2] * 1,
        "rater": np.array(["ann", "bob"])[_rows % 2],
        "x": _rng.normal(2.0 * _truth),
        "lang": np.array(["en", "fr"])[_rows % 2],
        "week": _rows // 120,
        "pair": _rows // 2,
        "heft": 1.0 + _rows % 3,
        "drawn": _rows % 3 > 0,
        "mine": _score,
        "ref": _rows + 5000,
        "above": _rows // 4 * 4 + 1000,
    }
).set_axis(_rng.permutation(SIZE) * 2)


def having(*columns):
    return EVERYTHING[list(columns)]


SCORED, SCORES = having("item", "score", "label"), having("item", "score")
RATED, TEXTS = having("item", "ann", "bob"), having("item", "text")
SPANS, PICKS = having("item", "start", "end"), having("item", "prediction", "confidence")
LONG = pd.concat(
    [
        having("item", "label").assign(rater="a"),
        having("item").assign(label=_noisy[1] * 1, rater="b"),
    ],
    ignore_index=True,
)
POLICY = cw.threshold(SCORED, precision=0.6).policy()
GOAL, AT = {"precision": 0.6}, {"precision": 0.6, "threshold": 0.5}

# An option, the column that it names, and how the option holds a name.
SCORE = ("columns", "mine", lambda c: {"score": c})
ITEM = ("columns", "ref", lambda c: {"item": c})
GROUP = ("columns", "pair", lambda c: {"group": c})
GROUPS, WEIGHT = ("groups", "pair", None), ("sample_weight", "heft", None)
RANDOM, BY = ("random_rows", "drawn", None), ("by", "lang", None)
EACH, OVER = ("each", "lang", None), ("over", "week", None)
USE, RATERS = ("use", "x", lambda c: [c]), ("raters", "judge", lambda c: ["ann", c])
LIKELY = ("likely", "drawn", lambda c: {"odd": c})
IN_ITEMS = ("item_columns", "pair", lambda c: {"group": c})
READING = [SCORE, GROUP, GROUPS, WEIGHT, RANDOM]
RULED = SCORED.rename(columns={"score": "score_spam", "label": "label_spam"})

# A function's name, its table, a call on that table, and the options that can name its columns.
FUNCTIONS = [
    ("threshold", SCORED, GOAL, [*READING, BY, ("by", "week", lambda c: [c])]),
    ("curve", SCORED, {}, READING),
    ("check", SCORED, AT, READING),
    ("check", SCORED, {"policy": POLICY}, [OVER]),
    ("band", SCORED, {**GOAL, "recall": 0.6}, [SCORE, GROUPS]),
    ("slices", SCORED, AT, [BY]),
    ("slices", SCORED.assign(kind="a"), {**AT, "by": "kind"}, READING),
    ("watch", SCORED, AT, [OVER]),
    ("rank", SCORED, GOAL, [GROUPS, ("models", "mine", lambda c: ["score", c])]),
    ("rules", RULED, GOAL, [EACH, GROUPS, WEIGHT, RANDOM]),
    ("accept", PICKS.join(having("gold")), {"accuracy": 0.7}, [GROUPS, WEIGHT, RANDOM]),
    ("prevalence", having("item", "judge", "label"), {}, [BY, GROUPS, RANDOM]),
    ("prevalence", having("judge", "label", "lang"), {"by": "lang"}, [("paired", "pair", None)]),
    ("describe", SCORED, {}, [SCORE, GROUPS]),
    ("agreement", RATED, {}, [RATERS]),
    ("consensus", RATED, {}, [RATERS, ITEM]),
    ("assess_raters", RATED, {"raters": ["ann", "bob"]}, [BY]),
    ("parity", SCORES, {"ratings": LONG}, [SCORE, BY]),
    ("parity", RATED, {"scores": SCORES}, [RATERS, ("rating_columns", *GROUP[1:])]),
    ("assess_judges", having("item", "judge"), {"ratings": LONG, "models": ["judge"]}, [BY]),
    ("suspects", having("item", "label", "x"), {}, [GROUPS]),
    ("hidden_positives", having("item", "label"), {}, [USE]),
    ("redefine_classes", having("item", "label"), {}, [USE]),
    ("simulate_search", having("item", "label"), {"runs": 1, "strategies": "random"}, [USE]),
    ("split", TEXTS, {}, [("group", "pair", None), ("parent", "above", None), ITEM]),
    ("mask", TEXTS, {"likely": {"w": re.compile("w")}}, [ITEM]),
    ("Audit", SCORES, GOAL, [SCORE, GROUP, ITEM, LIKELY]),
    ("Comparison", SCORES, {"threshold": 0.5}, [GROUP]),
    ("Study", SCORED, {}, [SCORE, GROUP]),
    ("PrevalenceAudit", having("item", "judge"), {}, [BY]),
    ("RulesAudit", RULED.drop(columns="label_spam"), GOAL, [EACH]),
    ("RulesStudy", RULED, {}, [GROUP]),
    ("ClassAudit", PICKS, {"accuracy": 0.7}, [ITEM]),
    ("Search", having("item"), {}, [USE]),
    ("Extraction", TEXTS, {"predictions": SPANS}, [IN_ITEMS, LIKELY]),
    ("SpanComparison", TEXTS, {"a": SPANS, "b": SPANS.assign(end=5)}, [IN_ITEMS]),
]


def partly_labelled(table):
    labels = table.filter(regex="label|gold").astype(object)
    return table.assign(**labels.where(EVERYTHING["drawn"], None, axis=0))


CASES = {
    f"{name} {way[0]} {way[1]}": (
        name,
        partly_labelled(table) if way is RANDOM else table,
        others,
        way,
    )
    for name, table, others, ways in FUNCTIONS
    for way in ways
}


def outcome(name, table, others, way, column):
    """What the function gives, less the names of its columns."""
    function, (option, _, holding) = getattr(cw, name), way
    options = {**others, option: holding(column) if holding else column}
    first = next(p for p in inspect.signature(function).parameters if p not in options)
    tables = {"a": table, "b": table} if name == "Comparison" else {first: table}
    if name == "Comparison":
        options["threshold"] = (0.3, 0.7)
    found = function(**tables, **options)
    if hasattr(found, "ask"):
        return found.ask(40).tolist()
    if name == "describe":
        return sorted(found.roles)
    return [found.to_polars().to_dicts(), found.to_polars("estimates").to_dicts()]


@pytest.mark.parametrize("case", CASES)
def test_a_series_does_what_its_name_does(case):
    name, table, others, way = CASES[case]
    column = EVERYTHING[way[1]]
    named = outcome(name, table.assign(**{way[1]: column}), others, way, way[1])
    assert outcome(name, table, others, way, column) == named
    in_polars = pl.DataFrame(table.to_dict("list")), others, way
    assert outcome(name, *in_polars, pl.Series(way[1], column.tolist())) == named


@pytest.mark.parametrize("case", CASES)
def test_a_series_of_other_rows_is_refused(case):
    name, table, others, way = CASES[case]
    column, in_polars = EVERYTHING[way[1]], pl.DataFrame(table.to_dict("list"))
    for frame, values, cause in [
        (table, column[:-1], "239 values"),
        (table, column.sort_index(), "index"),
        (table, column.reset_index(drop=True), "index"),
        (in_polars, column, "index"),
    ]:
        with pytest.raises(cw.CrywolfError, match=cause):
            outcome(name, frame, others, way, values)


def test_every_public_function_that_names_a_column_takes_a_series():
    functions = [cw.Policy.apply, read_export, cw.Project.add_items, cw.Project.add_ratings]
    for each in (getattr(cw, name) for name in cw.__all__):
        functions += [each] * inspect.isfunction(each)
        functions += [each.__init__, each.load] if hasattr(each, "ask") else []
    naming = {"columns", "reading", "rating_columns", "item_columns"}
    reading = [each for each in functions if naming & {*inspect.signature(each).parameters}]
    assert [each.__qualname__ for each in reading if not hasattr(each, "__wrapped__")] == []
    tested = {name for name, *_ in FUNCTIONS} | {"Policy", "Project", "read_export", "read_spans"}
    assert {each.__qualname__.split(".")[0] for each in reading} == tested


def slices_of(*tables, **options):
    return cw.threshold(*tables, precision=0.6, **options).slices.slices


def test_it_goes_beside_arrays_files_and_dicts(tmp_path):
    SCORED.to_csv(tmp_path / "a.csv", index=False)
    lang, expected = EVERYTHING["lang"], slices_of(SCORED.join(having("lang")), by="lang")
    assert slices_of(SCORED["label"], _score, by=lang).equals(expected)
    assert slices_of(dict(SCORED.items()), by=lang).equals(expected)
    assert slices_of(tmp_path / "a.csv", by=lang.to_numpy()).equals(expected)
    with pytest.raises(cw.CrywolfError, match="different pandas indexes"):
        slices_of(SCORED["label"], _score, by=lang.sort_index())
    with pytest.raises(cw.CrywolfError, match="different pandas indexes"):
        cw.curve(_truth, SCORED["score"], random_rows=EVERYTHING["drawn"].sort_index())


def test_one_worked_out_from_a_column_leaves_that_column_and_the_frame_alone():
    before = SCORED.copy()
    found = cw.threshold(SCORED, precision=0.6, by=pd.cut(SCORED["score"], [0, 0.9, 1]))
    assert found.threshold == cw.threshold(SCORED, precision=0.6).threshold
    assert {*found.slices.slices["slice"]} == {"(0.0, 0.9]", "(0.9, 1.0]"}
    pd.testing.assert_frame_equal(SCORED, before)


def test_a_series_may_list_names():
    expected = cw.agreement(RATED, raters=["ann", "bob"])
    assert cw.agreement(RATED, raters=pd.Series(["ann", "bob"])) == expected
    table = SCORED.join(having("lang"))
    assert slices_of(table, by=table.columns[-1:]).equals(slices_of(table, by="lang"))


def test_two_tables_that_it_could_belong_to_must_be_in_one_order():
    scores, lang = SCORES.reset_index(drop=True), EVERYTHING["lang"].reset_index(drop=True)
    with pytest.raises(cw.CrywolfError, match="scores or of ratings"):
        cw.parity(scores, RATED[::-1].reset_index(drop=True), by=lang)


def test_a_query_has_no_order_to_follow():
    relation = pytest.importorskip("duckdb").from_df(SCORED)
    with pytest.raises(cw.CrywolfError, match="in no order"):
        cw.curve(relation, groups=pl.Series(_rows))


def test_a_saved_job_is_given_its_series_again():
    table, by = having("item", "judge"), EVERYTHING["lang"]
    audit = cw.PrevalenceAudit(table, by=by)
    resumed = cw.PrevalenceAudit.load(audit.to_dict(), table, by=by)
    assert resumed.ask(20).tolist() == audit.ask(20).tolist()


def test_a_policy_and_a_project_take_one(tmp_path):
    columns = {"score": EVERYTHING["mine"]}
    assert POLICY.apply(having("item"), columns=columns).routes == POLICY.apply(SCORES).routes
    with cw.Project.create(tmp_path / "a.db", classes=["1", "0"], positive="1") as project:
        project.add_items(having("item"), columns={"text": EVERYTHING["text"]})
        project.add_scores(having("item"), model="m", columns=columns)
        project.add_ratings(having("item", "label"), random_sample=True)
        assert project.threshold(precision=0.6).threshold == POLICY.act_at
        with pytest.raises(cw.CrywolfError, match="no one table"):
            project.slices(by=EVERYTHING["lang"])


@pytest.mark.parametrize("kind", ["Audit", "Study", "RulesAudit"])
def test_labels_in_the_frames_order_are_not_paired_with_ids_in_another(kind):
    frame = {"Audit": having("score"), "Study": having("score", "label")}.get(
        kind, RULED[["score_spam"]]
    )
    job = getattr(cw, kind)(frame, **({} if kind == "Study" else GOAL))
    ids = job.ask(20).astype(int)
    labels = RULED[["label_spam"]] if kind == "RulesAudit" else EVERYTHING["label"]
    with pytest.raises(cw.CrywolfError, match="in another order"):
        job.tell(ids, labels[labels.index.isin(ids)])
    job.tell(ids, labels.loc[ids])
    assert len(job.labels()) == len(ids)
