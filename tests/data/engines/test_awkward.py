"""On awkward tables an engine gives the answer of memory, or refuses what memory refuses."""

from datetime import date, datetime, timedelta
from uuid import UUID

import duckdb
import narwhals as nw
import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.data.engines.pools import same_outcome, table

SIZE = 260
ROW, ITEM, LABEL, SCORE = pl.int_range(pl.len()), pl.col("item"), pl.col("label"), pl.col("score")
LATE = ROW >= 230
"""Past the rows that tell which column is which."""
TEXT = SCORE.round(3).cast(pl.String)
POLICY = cw.Policy(
    act_at=0.5, otherwise="leave", positive="1", goal={}, evidence={}, data_sha256=()
)


def asked(pool, **options):
    audit = cw.Audit(pool, seed=1, missing="review", **options)
    return {"ids": audit.ask(25).tolist(), **audit.to_dict()}


def itemised(result):
    rows = nw.from_native(result.items).lazy().collect(backend="polars").to_native()
    return result.to_dict() | {"items": rows.sort("item").to_dicts()}


CALLS = {
    "curve": lambda t: cw.curve(t, missing="review").to_dict(),
    "rank": lambda t: cw.rank(t, precision=0.5, missing="drop").to_dict(),
    "audit": lambda t: asked(t, threshold=0.5),
    "pilot": lambda t: asked(t, precision=0.5),
    "apply": lambda t: itemised(POLICY.apply(t)),
    "split": lambda t: itemised(cw.split(t)),
}


def changed(**columns):
    return table(SIZE).with_columns(**columns)


def repeating(**columns):
    frame = changed(label=LABEL.replace_strict({0: "no", 1: "yes"}), group=(ROW // 3).cast(str))
    return pl.concat([frame, frame[:4].with_columns(**columns)], how="vertical_relaxed")


def with_empty_rows(frame):
    return pl.concat([frame[:9], frame.clear(2), frame[9:], frame.clear(1)])


IDS = {
    "UInt64": ITEM.cast(pl.UInt64) + 2**63,
    "negative Int16": -ITEM.cast(pl.Int16),
    "whole floats": ITEM.cast(pl.Float64),
    "float32 with fractions": (ITEM / 10).cast(pl.Float32),
    "floats that lose digits late": pl.when(LATE).then(ITEM * 2.0**54).otherwise(ITEM),
    "dates": pl.lit(date(2020, 1, 1)) + pl.duration(days=ITEM),
    "categories": pl.format(" 0{}\u00a0", ITEM).cast(pl.Categorical),
    "decimals": ITEM.cast(pl.Decimal(12, 2)) / 4,
    "text with .0": pl.format("{}.0", ITEM),
    "bytes": ITEM.cast(pl.String).cast(pl.Binary),
    "lists": pl.concat_list(ITEM),
}
LABELS = {
    "booleans": LABEL == 1,
    "floats with NaN": pl.when(LATE).then(np.nan).otherwise(LABEL).cast(pl.Float32),
    "decimals": LABEL.cast(pl.Decimal(4, 2)),
    "an enum": LABEL.replace_strict({0: "No", 1: "Yes"}).cast(pl.Enum(["?", "Yes", "No"])),
    "late spellings": pl.when(LATE).then(pl.format(" {}.0", LABEL)).otherwise(LABEL.cast(str)),
    "only late": pl.when(LATE).then(LABEL),
    "no positives": LABEL * 0,
    "none": pl.lit(None, pl.Int8),
    "lists": pl.concat_list(LABEL),
}
SCORES = {
    "equal": pl.lit(0.0),
    "missing": pl.lit(None, pl.Float64),
    "only late": pl.when(LATE).then(SCORE),
    "whole": (SCORE * 5).cast(pl.UInt8),
    "booleans": SCORE > 0.5,
    "decimals": TEXT.cast(pl.Decimal(38, 18)),
    "categories": TEXT.cast(pl.Categorical),
    "dates": pl.lit(date(2020, 1, 1)) + pl.duration(days=ITEM),
    "decimal commas": TEXT.str.replace(".", ",", literal=True),
    "percentages": pl.format("{}%", (SCORE * 100).round(1)),
    "late NA": pl.when(LATE).then(pl.lit(" N/A")).otherwise(TEXT),
}
TABLES = {
    **{f"ids: {k}": (changed(item=v), "apply split") for k, v in IDS.items()},
    **{f"groups: {k}": (changed(group=IDS[k]), "curve split") for k in IDS if "digits" in k},
    **{f"labels: {k}": (changed(label=v), "curve") for k, v in LABELS.items()},
    **{f"scores: {k}": (changed(score=v), "curve apply") for k, v in SCORES.items()},
    "a model with only late scores": (changed(other=SCORES["only late"]), "rank"),
    "one row": (table(1), "curve pilot apply split"),
    "no rows": (table(0), "curve audit apply split"),
    "too few for a pilot": (table(5), "pilot"),
    "blank groups": (changed(group=pl.lit(None, pl.String)), "curve split"),
    "zero weights": (changed(sample_weight=(SCORE < 0.45) * 1), "curve audit apply"),
    "only zero weights": (changed(sample_weight=0), "curve audit"),
    "weights with commas": (changed(sample_weight=pl.lit("1,5")), "curve"),
    "empty rows": (with_empty_rows(table(SIZE)), "curve audit split"),
    "repeats": (repeating(), "rank audit split"),
    "repeats with no score": (repeating(score=None), "curve audit apply"),
    "repeats with no group": (repeating(group=None), "curve split"),
    "repeats with no label": (repeating(label=None, score=0.123), "curve"),
    "repeats in another spelling": (repeating(label=LABEL.str.to_uppercase()), "curve"),
    "repeats whose group has .0": (repeating(group=pl.format("{}.0", "group")), "split"),
    "odd names": (changed(**{'a."b`': 1, "*": SCORE / 2, "c0": -SCORE}), "rank split"),
    "a long table in two spellings": (
        pl.concat(
            [
                changed(model=pl.lit("a"), label=LABEL.cast(str)),
                changed(model=pl.lit("b"), label=(LABEL == 1).cast(str), score=SCORE**2),
            ]
        ),
        "rank",
    ),
    "one model and blanks": (changed(model=pl.when(LATE).then(pl.lit("a"))), "curve apply"),
}


@pytest.fixture(params=["polars", "duckdb"])
def quick(request, monkeypatch):
    """Turns a polars frame into an engine's, which then works in parts."""
    monkeypatch.setattr("crywolf.data.engines.polars._PART_ROWS", 200)
    if request.param == "polars":
        return pl.DataFrame.lazy
    return lambda frame: duckdb.from_arrow(frame.to_arrow())


@pytest.mark.parametrize("name", TABLES)
def test_an_awkward_table_gives_the_outcome_of_memory(quick, name):
    frame, calls = TABLES[name]
    for call in calls.split():
        same_outcome(CALLS[call], quick(frame), frame)


def test_times_that_an_engine_spells_in_its_own_way_name_no_items():
    frame = changed(group=pl.lit(datetime(2020, 1, 1)) + ROW // 2 * timedelta(hours=1))
    relation = duckdb.from_arrow(frame.to_arrow())
    same_outcome(CALLS["split"], frame.lazy(), frame)
    same_outcome(CALLS["curve"], relation, frame)
    with pytest.raises(cw.CrywolfError, match="as text"):
        cw.split(relation)


def test_a_float32_class_is_named_as_it_prints(quick):
    frame = changed(label=(LABEL / 10).cast(pl.Float32))
    same_outcome(lambda t: cw.curve(t, positive=0.1).to_dict(), quick(frame), frame)


def test_uuids_are_their_text():
    frame = changed(item=pl.Series([str(UUID(int=3**80 + n)) for n in range(SIZE)]))
    relation = duckdb.from_arrow(frame.to_arrow()).select("item::UUID AS item, label, score")
    for call in ("audit", "split"):
        same_outcome(CALLS[call], relation, frame)


def test_a_name_that_a_join_repeats_shifts_no_column():
    frame = table(SIZE)
    relation = duckdb.from_arrow(frame.to_arrow()).select("1 AS a, 0 AS a, label, score, item")
    same_outcome(CALLS["curve"], relation, frame)


@pytest.mark.parametrize(
    "frame",
    [
        with_empty_rows(table(SIZE).drop("item")),
        with_empty_rows(table(SIZE).select("score")),
        table(SIZE).select(index=ROW % 230, score=SCORE),
    ],
    ids=["empty rows", "a lone column", "an index that starts again"],
)
def test_positions_are_those_of_memory(frame):
    for call in ("audit", "apply"):
        same_outcome(CALLS[call], frame.lazy(), frame)


def test_one_id_on_many_rows_is_found_in_a_large_pool(quick, monkeypatch):
    """All of its rows would have one random number, and no audit would ever draw them."""
    monkeypatch.setattr("crywolf.data.engines.engine._SAMPLED", 100)
    frame = table(5000).with_columns(item=pl.when(ROW < 4000).then(ITEM).otherwise(-1))
    with pytest.raises(cw.CrywolfError, match="repeats the item '-1'"):
        cw.Audit(quick(frame), threshold=0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 7.0},
        {"threshold": -1e300},
        {"threshold": 0.5, "precision": 0.6, "only_precision": True},
        {"precision": 0.6, "known": {"item": ["x", "007"], "label": [1, 0]}},
        {"recall": 0.6, "known": table(60)[:20, :2]},
    ],
    ids=["above all", "below all", "only precision", "strangers known", "some known"],
)
def test_an_audit_that_exhausts_its_pool_ends_as_in_memory(quick, options):
    frame = table(60)
    truth = dict(frame.select(ITEM.cast(str), LABEL).iter_rows())

    def finished(pool):
        audit = cw.Audit(pool, **options)
        while len(ids := audit.ask(30)):
            audit.tell(ids, [truth[each] for each in ids])
        return {**audit.to_dict(), "estimate": audit.estimate(0.4).to_dict()}

    same_outcome(finished, quick(frame), frame)


@pytest.mark.parametrize(
    "score",
    [10.0 ** -(345 * (1 - SCORE) ** 0.3), SCORES["equal"], -SCORES["only late"]],
    ids=["down to the least float, as from naive Bayes", "equal", "mostly missing"],
)
def test_binned_scores_give_the_strata_of_memory(quick, monkeypatch, score):
    monkeypatch.setattr("crywolf.data.engines.engine.Engine.most_rows", 10)
    frame = changed(score=score)
    same_outcome(CALLS["audit"], quick(frame), frame)


HALVES = {
    "another column order": lambda a, b: (a, b.select(reversed(b.columns))),
    "another letter case": lambda a, b: (a, b.rename(str.title)),
    "wider numbers later": lambda a, b: (a.cast({"score": pl.Float32, "item": pl.Int16}), b),
    "narrower numbers later": lambda a, b: (a, b.cast({"score": pl.Float32, "item": pl.Int16})),
    "whole scores first": lambda a, b: (a.with_columns(SCORE.round().cast(int)), b),
    "text ids later": lambda a, b: (a, b.with_columns(item=pl.format("x{}", ITEM))),
    "float ids later": lambda a, b: (a, b.cast({"item": pl.Float64})),
    "boolean labels later": lambda a, b: (a, b.with_columns(LABEL == 1)),
    "no labels first": lambda a, b: (a.with_columns(label=None), b),
    "weights only later": lambda a, b: (a, b.with_columns(sample_weight=2)),
    "a spare column first": lambda a, b: (a.with_columns(city=pl.lit("Oslo")), b),
    "a model only later": lambda a, b: (a, b.with_columns(other=SCORE / 2)),
    "no rows first": lambda a, b: (a.clear(), b),
    "empty rows and no ids": lambda a, b: (with_empty_rows(t.drop("item")) for t in (a, b)),
    "gaps in a lone column": lambda a, b: (
        t.select(pl.when(ROW % 3 == 0).then(SCORE)) for t in (a, b)
    ),
}


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("name", HALVES)
def test_files_that_differ_give_one_outcome_at_any_size(tmp_path, monkeypatch, name, form):
    for day, part in enumerate(HALVES[name](*table(2 * SIZE).iter_slices(SIZE))):
        (folder := tmp_path / str(day)).mkdir()
        getattr(part, f"write_{form}")(folder / f"part.{form}")
    monkeypatch.setattr("crywolf.data.engines.files._BLOCK", 2000)

    def read(call, largest):
        for limit in ("LARGE_ROWS", "LARGE_BYTES"):
            monkeypatch.setattr(f"crywolf.data.engines.files.{limit}", largest)
        return CALLS[call](tmp_path)

    for call in ("rank" if "model" in name else "curve", "apply"):
        same_outcome(lambda largest, call=call: read(call, largest), 0, 10**9)


def test_a_damaged_file_among_large_ones_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.files.LARGE_ROWS", 0)
    table(SIZE).write_parquet(tmp_path / "a.parquet")
    (tmp_path / "b.parquet").write_bytes((tmp_path / "a.parquet").read_bytes()[:500])
    with pytest.raises(cw.CrywolfError, match=r"b\.parquet is no Parquet file, or is damaged"):
        cw.curve(tmp_path)


def test_a_last_line_with_text_and_no_score_goes_to_review(tmp_path, monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.files.LARGE_BYTES", 0)
    (tmp_path / "a.csv").write_text("text,score\nhello,0.9\nagain,\n")
    assert POLICY.apply(tmp_path / "a.csv").routes == {"act": 1, "review": 1, "leave": 0}


@pytest.mark.parametrize("odd", ["50%", "0,5", "'0.5"])
def test_a_number_typed_by_hand_far_down_reads_as_in_memory(lazy, odd):
    scores = ["1", "0"] * 400
    frame = pl.DataFrame(
        {"score": [*scores[:700], odd, *scores[701:]], "label": [1, 0, 0, 1] * 200}
    )
    assert cw.curve(lazy(frame)).thresholds.tolist() == [1, 0.5, 0]


def test_one_repeated_id_is_found_however_large_the_table(lazy, monkeypatch):
    monkeypatch.setattr("crywolf.data.engines.engine._SAMPLED", 10)
    monkeypatch.setattr("crywolf.data.engines.polars._PART_ROWS", 1000)
    monkeypatch.setattr("crywolf.data.engines.polars._PART_HASHES", 1000)
    policy = cw.threshold([1] * 50 + [0] * 50, [1] * 50 + [0] * 50, precision=0.8).policy()
    frame = pl.DataFrame({"item": [f"p{n}" for n in range(5000)], "score": [1.0, 0.0] * 2500})
    assert policy.apply(lazy(frame)).routes["act"] == 2500
    with pytest.raises(cw.CrywolfError, match="repeats the item 'p1234'"):
        policy.apply(lazy(frame.vstack(pl.DataFrame({"item": ["p1234"], "score": [0.0]}))))


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_a_collation_does_not_make_two_ids_one(request, engine):
    rows = "(VALUES ('a0', 0.9, 1), ('A0', 0.1, 0)) AS t(item, score, label)"
    if engine == "duckdb":
        sql, text = duckdb.connect().sql, "item COLLATE NOCASE"
    else:
        sql, text = request.getfixturevalue("spark").sql, "item COLLATE UTF8_LCASE"
    table = sql(f"SELECT {text} AS item, CAST(score AS DOUBLE) AS score, label FROM {rows}")
    assert cw.curve(table).items == 2
