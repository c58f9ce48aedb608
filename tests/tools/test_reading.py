import json
from contextlib import suppress
from random import Random

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crywolf import CrywolfError
from crywolf.data.ratings import read_ratings
from crywolf.data.scores.reading import read_labelled
from crywolf.raters.consensus import consensus
from crywolf.tables.exports import read_export
from tests.data.mutations import mutated

from .test_doccano import lines, zipped

FUZZ = settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
JSON_EXAMPLES = [
    "argilla_flat.generated.json",
    "argilla_nested.generated.json",
    "doccano_spans.jsonl",
    "labelstudio_export_multirater.synthetic.json",
    "prodigy_choice.jsonl",
    "prodigy_spans_review.jsonl",
]
FLAT = [
    {"id": n, "annotator": 1, "annotation_id": n, "lead_time": 1, "text": "ab", "q": q}
    for n, q in enumerate(["x", {"choices": ["x", "y"]}, [{"rating": 3}]], start=1)
]


@pytest.mark.parametrize(
    "text",
    [
        "item,rater,label\n1,a,x\n",
        "item,rater,label,data,predictions,answer\n1,a,x,d,p,b\n",
        '{"text": "a", "rater": "r", "label": ["x"]}\n',
        '{"text": "Ratings", "rows": [{"item": 1, "rater": "a", "label": "x"}]}',
    ],
)
def test_an_ordinary_table_is_no_export(saved, text):
    assert read_export(saved(text)) is None


def test_a_wide_sheet_is_an_ordinary_table(data):
    assert read_export(data / "formats" / "wide_hatecheck.csv") is None


def test_naming_the_rater_reads_a_table_as_it_is(saved):
    path = saved("id,who,answer,_input_hash\n1,a,accept,5\n1,b,maybe,5\n")
    assert read_ratings(path, columns={"rater": "who"}).classes == ("accept", "maybe")


def test_the_statistics_take_an_export(data):
    ratings = read_ratings(data / "formats" / "toloka_assignments.synthetic.tsv")
    assert ratings.items[0] == "Buy followers now"
    assert [ratings.classes[code] for code in ratings.gold if code >= 0] == ["ok"]
    assert ratings.account.left_out == {"rejected": 2}
    found = consensus(data / "formats" / "argilla_flat.generated.json", method="majority")
    assert found.items["item", "label"].sort("item").rows() == [("c1", "spam"), ("c2", "ok")]
    with pytest.raises(CrywolfError, match="another question"):
        read_ratings(data / "formats" / "doccano_spans.jsonl")


def test_an_export_in_a_frame_keeps_its_marks():
    task = {"id": 1, "lead_time": 1, "text": "ab", "label": "x"}
    frame = pd.DataFrame({"annotator": [1, 2], "annotation_id": [1, 2], **task})
    assert read_ratings(frame).items.to_list() == ["ab"]


@pytest.mark.parametrize("depth", [150, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deep_nesting_is_refused(saved, depth, opening, closing):
    deep = opening * depth + "1" + closing * depth
    with pytest.raises(CrywolfError, match="100 levels"):
        read_export(saved(f'[{{"data": {{"x": {deep}}}, "annotations": []}}]'))


def read_every_way(path):
    for options in ({}, {"spans": True}, {"columns": {"label": "num1"}}):
        with suppress(CrywolfError):
            if export := read_export(path, **options):
                assert export.account.used == (~export.ratings["skipped"]).sum()
                export.scores("spam")
    with suppress(CrywolfError):
        read_ratings(path)
    with suppress(CrywolfError):
        read_labelled(path, positive="spam", missing="drop")


@pytest.mark.parametrize("name", [*JSON_EXAMPLES, "flat"])
def test_mutated_records_raise_only_our_error(data, saved, name):
    text = json.dumps(FLAT) if name == "flat" else (data / "formats" / name).read_text()
    records = [*map(json.loads, text.splitlines())] if name.endswith("l") else json.loads(text)
    for seed in range(20):
        read_every_way(saved(json.dumps(mutated(records, Random(seed)))))


@pytest.mark.parametrize(
    "name", ["mturk_batch_results.csv", "toloka_assignments.synthetic.tsv", "zip"]
)
@FUZZ
@given(draws=st.data())
def test_mutated_bytes_raise_only_our_error(data, saved, name, draws):
    archive = zipped({"a.jsonl": lines(["x"], ["y"]), "b.jsonl": lines(["x"], [])})
    content = bytearray(archive if name == "zip" else (data / "formats" / name).read_bytes())
    for _ in range(draws.draw(st.integers(1, 4))):
        content[draws.draw(st.integers(0, len(content) - 1))] = draws.draw(
            st.sampled_from(b'\x00\x01\xff",\t\n[{.:9')
        )
    read_every_way(saved(bytes(content)))
