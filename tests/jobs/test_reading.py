"""Every job reads its tables by the rules of the one reader."""

import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from tests.jobs.cases import CASES, KINDS
from tests.jobs.old_roles import SAVED, TABLES
from tests.jobs.pins import FIXTURES

ROWS = np.arange(1000)
THREADS = pl.DataFrame({"item": [f"i{n}" for n in ROWS], "text": "a wolf"}).with_columns(
    parent=pl.when(pl.Series(ROWS % 100 > 0)).then(pl.col("item").shift(1))
)
SPANS = THREADS.select("item", start=2, end=6)
MARKED = pl.Series("dataset", np.where(ROWS % 100 < 80, "train", "test"))


def started(kind, items, **options):
    """A job whose model, or whose second model, is right on every item."""
    if kind == "audit":
        return cw.Audit(items.with_columns(score=1.0), threshold=0.5, precision=0.9, **options)
    if kind == "comparison":
        return cw.Comparison(items.select("item", score=0), items.with_columns(score=1), **options)
    if kind == "extraction":
        return cw.Extraction(SPANS, items, precision=0.9, **options)
    return cw.SpanComparison(SPANS.with_columns(start=0), SPANS, items, **options)


def verdict(job):
    answer = 1 if isinstance(job, cw.Audit | cw.Comparison) else [(2, 6)]
    while len(ids := job.ask(200)):
        job.tell(ids, [answer] * len(ids))
    return job.decision().verdict


@pytest.mark.parametrize("kind", ["audit", "comparison", "extraction", "span comparison"])
def test_ten_long_threads_count_as_ten(kind):
    few = THREADS.head(300 if "comparison" in kind else 1000)
    items = pl.concat([few, THREADS[len(few) :].with_columns(parent=pl.lit("i0"))])
    assert verdict(started(kind, items.drop("parent"))) == "met"
    assert verdict(job := started(kind, items)) == "undecided"
    assert any(each.roles.get("parent") == "parent" for each in job.decision().inputs)


def test_threads_are_groups_in_a_lazy_frame_too():
    pool = THREADS.with_columns(score=1.0).lazy()
    assert verdict(cw.Audit(pool, threshold=0.5, precision=0.9)) == "undecided"


@pytest.mark.parametrize("kind", ["audit", "extraction", "span comparison"])
def test_training_rows_are_never_drawn(kind):
    job = started(kind, THREADS.with_columns(MARKED))
    asked = job.ask(400).tolist()
    assert len(asked) == 200
    assert all(int(item[1:]) % 100 >= 80 for item in asked)
    assert job.decision().inputs[0].roles["split"] == "dataset"


@pytest.mark.parametrize("name", TABLES)
def test_an_audit_of_version_1_reads_its_table_as_it_did_then(name):
    saved, next_ids = json.loads(SAVED.read_text())[name]
    for table in (TABLES[name], TABLES[name].lazy()):
        audit = cw.Audit.load(cw.Audit.load(saved, table).to_dict(), table)
        assert audit.ask(5).tolist() == next_ids
    with pytest.raises(cw.CrywolfError):
        cw.Audit.load(saved, TABLES[name][1:])


def test_an_extraction_of_version_1_keeps_its_training_rows():
    case, saved = CASES["extraction"], FIXTURES / "extraction-1.json"
    spans, texts = case.inputs
    again = cw.Extraction.load(saved, spans, texts.with_columns(MARKED[:500]), **case.again)
    assert again.ask().tolist() == case.load(saved).ask().tolist()


def test_a_split_by_group_says_when_it_cuts_threads():
    items = THREADS.with_columns(group=ROWS % 50)
    assert "cuts 10 groups of it in two" in cw.split(items).notes[0]
    assert "may cut" in cw.split(items.lazy()).notes[0]
    assert not any("cut" in note for note in cw.split(items.with_columns(group=ROWS // 200)).notes)


@pytest.mark.parametrize("kind", KINDS[:-1])
def test_every_input_names_its_columns(kind):
    assert all(each.roles["item"] == "item" for each in CASES[kind].start().decision().inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_is_read_in_the_encoding_given(kind, tmp_path):
    case, paths = CASES[kind], []
    for at, table in enumerate(case.inputs):
        paths.append(tmp_path / f"{at}.csv")
        paths[-1].write_bytes(
            table.with_columns(item="ж" + pl.col("item")).write_csv().encode("cp866")
        )
    job = type(case.start())(*paths, **case.options | {"known": None}, encoding="cp866")
    again = type(job).load(job.to_dict(), *paths, encoding="cp866")
    assert again.ask(1)[0] == job.ask(1)[0]
    assert job.pending[0].startswith("жi")


def test_low_scores_may_mean_positive():
    distances = np.linspace(0, 1, 2000)
    audit = cw.Audit(distances, threshold=-0.1, only_precision=True, lower_is_positive=True)
    assert distances[audit.ask(100)].max() <= 0.1
    with pytest.raises(cw.CrywolfError, match="not the items"):
        cw.Audit.load(audit.to_dict(), distances)
    pair = cw.Comparison(distances, distances, threshold=(-0.1, -0.2), lower_is_positive=True)
    assert np.ptp(distances[pair.ask(100)]) < 0.1


@pytest.mark.parametrize("kind", ["audit", "comparison"])
def test_a_misspelt_option_is_named(kind):
    with pytest.raises(cw.CrywolfError, match="Did you mean 'recall'"):
        CASES[kind].start(recal=0.5)


def test_a_second_model_with_weights_is_refused():
    weighted = THREADS.select("item", score=1, sample_weight=1 + ROWS % 2)
    with pytest.raises(cw.CrywolfError, match="has weights"):
        cw.Comparison(THREADS.select("item", score=0), weighted)


@pytest.mark.parametrize(
    ("name", "roles"),
    [("texts", {"features": "text"}), ("numbers", {"features": "x, z", "label": "y"})],
)
def test_a_search_names_the_columns_that_it_learns_from(name, roles):
    case = CASES[f"search of {name}"]
    for search in (case.start(), case.load(case.start().to_dict())):
        assert search.decision().inputs[0].roles == {"item": "item", **roles}
