import json
from contextlib import suppress
from random import Random

import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.formats.json import _by_polars
from crywolf.data.ratings import read_ratings
from crywolf.data.scores.reading import read_labelled, read_scores
from crywolf.data.sources import read_table
from crywolf.metrics.policy import read_policy

from ..mutations import dressed, mutated

IDS = [f"{n:03}" for n in range(6)]
LABELS = ["spam", "ok", "ok", "spam", "ok", "ok"]
TEXTS = ["café, a; b", '5" nail', "a\nb", "score", "", "x|y\tz"]
POLICY = {
    **{"format": "crywolf-policy", "version": 1, "operator": ">=", "otherwise": "review"},
    **{"act_at": 0.75, "reject_below": 0.1, "float32": False, "positive": "spam"},
    **{"goal": {}, "evidence": {}, "data_sha256": []},
}


def test_the_header_is_found_however_the_table_is_dressed(saved):
    rows = list(zip(IDS, [0.9, 0.1, 0.2, 0.8, 0.3, 0.4], LABELS, TEXTS, strict=True))
    for seed in range(60):
        path = saved(dressed(["id", "prob", "label", "text"], rows, Random(seed)))
        read = read_labelled(path, positive="spam")
        assert (read.items.to_list(), list(read.values)) == (IDS, [row[1] for row in rows]), seed


@pytest.mark.parametrize("title", ["Model,v2", "Rater,Ann", "Report,June,2026"])
def test_a_title_of_several_cells_over_unusual_names(saved, title):
    rows = "".join(f"{item},{label},{label}\n" for item, label in zip(IDS, LABELS, strict=True))
    ratings = read_ratings(saved(f"{title}\npost,Ann,Bo\n{rows}"))
    assert (ratings.items.to_list(), ratings.raters.to_list()) == (IDS, ["Ann", "Bo"])


def test_a_damaged_policy_is_refused_or_read_as_it_stands(saved):
    for seed in range(200):
        damaged = mutated(POLICY, Random(seed))
        with suppress(CrywolfError):
            read = read_policy(saved(json.dumps(damaged)))
            assert (read["act_at"], read["otherwise"]) == (damaged["act_at"], "review")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("{", '{"act_at": 0.2, ', "'act_at' twice"), ('n": 1', 'n": "1"', "'version' as a number")],
)
def test_slips_in_editing_a_policy(saved, old, new, message):
    with pytest.raises(CrywolfError, match=message):
        read_policy(saved(json.dumps(POLICY).replace(old, new, 1)))


def test_a_damaged_pandas_index_never_crashes(tmp_path):
    index = {"index_columns": [{"name": "item", "start": 1, "stop": 3, "step": 1}]}
    for seed in range(40):
        saved = {"pandas": json.dumps(mutated(index, Random(seed)))}
        pl.DataFrame({"score": [0.1, 0.2]}).write_parquet(tmp_path / "a", metadata=saved)
        with suppress(CrywolfError):
            assert read_scores(tmp_path / "a").values.tolist() == [0.1, 0.2]


def test_json_lines_read_the_same_by_either_way(saved, monkeypatch):
    def read(path, long):
        monkeypatch.setattr("crywolf.data.formats.json._LONG", long)
        try:
            found = read_labelled(path)
        except CrywolfError:
            return None
        return found.items.to_list(), list(found.values), list(found.is_positive), found.account

    records = [{"item": item, "score": 0.1 + 0.2, "label": 1} for item in IDS]
    texts = ["\n".join(map(json.dumps, mutated(records, Random(seed)))) for seed in range(30)]
    clean = "\n".join(map(json.dumps, records))
    slips = [("{", '{"score": 1, '), ('"000"', "7.0"), ("000", "\\ud83d"), ("\n", "\n\n")]
    texts.append("\n".join([clean] * 20 + ['{"item": "x", "score": 1, "label": 1, "weight": 2}']))
    for text in [clean, *texts, *(clean.replace(*slip, 1) for slip in slips)]:
        assert read(saved(text), 0) == read(saved(text), 10**9), text


def test_half_an_emoji_in_a_name(saved):
    assert read_table(saved('[{"\\ud83d": 1}]')).frame.columns == ["\\ud83d"]


VALUES = ['"a"', "null", '"\\\\"', '"\\":"', '":"', '"\\ud83d\\udc3a"', '"\\\\ud83d"', '"null"']
ODD = ["7", "1.5", "true", '["a", 1]', "[]", '{"b": "c"}', '"\\udc3a"', '"a", "text": "b"', "{}"]


@pytest.mark.parametrize("colon", [":", ": ", " : "])
def test_nulls_and_escapes_in_json_lines_read_the_same_by_either_way(saved, monkeypatch, colon):
    def read(path, long):
        monkeypatch.setattr("crywolf.data.formats.json._LONG", long)
        try:
            sheet = read_table(path)
        except CrywolfError as error:
            return str(error)
        return sheet.frame.to_dict(as_series=False), list(sheet.rows)

    monkeypatch.setattr("crywolf.data.formats.json._BLOCK", 500)
    for seed, last in enumerate([*VALUES, *ODD] * 2):
        values = Random(seed).choices(VALUES if seed % 2 else ["null"], k=150)
        lines = [f'{{"n"{colon}1,"text"{colon}{value}}}\r\n' for value in [*values, last]]
        path = saved("".join(lines))
        assert read(path, 10**9) == read(path, 0), last
        if last in VALUES and colon != " : ":
            assert _by_polars(path.read_bytes()) is not None
