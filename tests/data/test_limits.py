import gzip

import duckdb
import openpyxl
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data import limits
from crywolf.data.ratings import read_ratings
from crywolf.data.scores.reading import read_scores
from crywolf.data.sources import read_table
from crywolf.data.spans import read_texts
from crywolf.tables.exports import read_export

FRAME = pl.DataFrame({"item": [1, 2, 3], "rater": ["a", "b", "c"], "label": 1, "score": 0.5})


@pytest.mark.parametrize("suffix", ["parquet", "csv", "json"])
@pytest.mark.parametrize(
    ("name", "most", "message"),
    [
        ("MOST_ROWS", 2, "3 rows to hold in memory; the limit is 2.*folders of any size"),
        ("MOST_COLUMNS", 3, "4 columns"),
        ("MOST_CELLS", 11, "12 cells"),
        ("MOST_RATERS", 2, "3 different raters"),
    ],
)
def test_a_table_may_reach_a_limit_but_not_pass_it(
    tmp_path, monkeypatch, suffix, name, most, message
):
    path = tmp_path / f"a.{suffix}"
    getattr(FRAME, f"write_{suffix}")(path)
    monkeypatch.setattr(limits, name, most + 1)
    assert len(read_ratings(path).label) == 3
    monkeypatch.setattr(limits, name, most)
    with pytest.raises(CrywolfError, match=message):
        read_ratings(path)


def test_parquet_is_counted_before_any_of_it_is_read(tmp_path, monkeypatch):
    for name in ("a", "b"):
        FRAME.write_parquet(path := tmp_path / f"{name}.parquet")
        content = path.read_bytes()
        path.write_bytes(content[:4] + bytes(60) + content[64:])
    with pytest.raises(CrywolfError, match="damaged"):
        read_table(tmp_path)
    monkeypatch.setattr(limits, "MOST_ROWS", 2)
    for source, rows in ((tmp_path, 6), (path, 3)):
        with pytest.raises(CrywolfError, match=f"has {rows} rows"):
            read_table(source)


def test_a_query_is_counted_by_its_engine():
    with pytest.raises(CrywolfError, match="60,000,000 rows"):
        read_scores(duckdb.sql("select range as score from range(60000000)"))


@pytest.mark.parametrize(
    ("name", "most", "message"),
    [("MOST_ROWS", 5, "6 rows"), ("MOST_FILES", 1, "2 files"), ("MOST_BYTES", 60, "bytes")],
)
def test_a_folder_counts_as_a_whole(tmp_path, monkeypatch, name, most, message):
    for part in ("a.csv", "b.csv"):
        FRAME.write_csv(tmp_path / part)
    monkeypatch.setattr(limits, name, most)
    read_table(tmp_path / "a.csv")
    with pytest.raises(CrywolfError, match=message):
        read_table(tmp_path)


def test_a_large_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(limits.MOST_BYTES + 1)
    with pytest.raises(CrywolfError, match="Save it as Parquet"):
        read_table(tmp_path / "sparse.csv")


def test_json_has_a_lower_limit(saved, monkeypatch):
    monkeypatch.setattr(limits, "MOST_JSON_BYTES", 50)
    with pytest.raises(CrywolfError, match="bytes of JSON"):
        read_table(saved(FRAME.write_json()))


def test_a_text_is_measured_in_characters():
    longest = "é" * limits.MOST_CHARACTERS
    assert read_texts({"a": longest}).height == 1
    with pytest.raises(CrywolfError, match=r"position 1 .* 1,000,001 characters"):
        read_texts({"a": longest, "b": longest + "x"})
    with pytest.raises(CrywolfError, match="1,000,001 characters"):
        read_export([{"text": longest + "x", "_input_hash": 1, "answer": "accept"}])


def test_too_many_classes():
    with pytest.raises(CrywolfError, match="1,001 different labels"):
        read_ratings(pl.DataFrame({"item": 1, "rater": "a", "label": range(1_001)}))


def test_small_files_that_unpack_to_large_ones(tmp_path, saved, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CV400000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(CrywolfError, match="40,000,000 cells in one sheet"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 100)
    for path in (tmp_path / "far.xlsx", saved(gzip.compress(b"a\n" * 51))):
        with pytest.raises(CrywolfError, match="unpacks to more"):
            read_table(path)
