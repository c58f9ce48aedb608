import csv

import openpyxl
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.formats.files import write_table
from crywolf.data.ratings import read_ratings
from crywolf.data.saving import replacing
from crywolf.data.scores.reading import read_labelled

IDS = ["007", "7", "=1+1", "'=1+1", "@a", "-3", "+x", "a;=b", 'q"\n,', "{=1}", "NA", "'tis", "é"]
FRAME = pl.DataFrame(
    {"item": IDS, "label": ["=bad", *["None"] * 12], "score": 0.1 + 0.2, "=head": [[1, 2]] * 13}
)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "json", "jsonl"])
def test_our_own_files_read_back(tmp_path, suffix):
    write_table(FRAME, tmp_path / f"out.{suffix}")
    read = read_labelled(tmp_path / f"out.{suffix}", positive="=bad")
    assert read.items.to_list() == IDS
    assert (read.names.positive, read.names.negative) == ("=bad", "None")
    assert set(read.values) == {0.1 + 0.2}


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
@pytest.mark.parametrize("name", ["NA", "n/a", "-", "null"])
def test_a_class_that_looks_like_a_blank_reads_back(tmp_path, suffix, name):
    labels = [name, "EU", None, "a, b"]
    write_table(
        pl.DataFrame({"item": range(4), "rater": "x", "label": labels}), tmp_path / f"a.{suffix}"
    )
    ratings = read_ratings(tmp_path / f"a.{suffix}")
    assert [ratings.classes[code] for code in ratings.label] == [name, "EU", "a, b"]


def test_quotes_around_every_text_make_no_class(saved):
    ratings = read_ratings(saved('"item","rater","label"\n1,"x","N/A"\n2,"x","EU"\n'))
    assert ratings.account.left_out == {"marked 'N/A'": 1}


def test_no_cell_is_a_formula(tmp_path):
    write_table(FRAME, tmp_path / "out.csv")
    write_table(FRAME, tmp_path / "out.xlsx")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8-sig") as file:
        assert [c for row in csv.reader(file) for c in row if c[0] in "=+-@"] == ["-3"]
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet for cell in row} == {"s"}


def test_a_failed_write_changes_nothing(saved):
    path = saved("old", "out.xlsx")
    with pytest.raises(CrywolfError, match="at most"):
        write_table(pl.DataFrame({"text": ["x" * 40_000]}), path)
    with pytest.raises(ZeroDivisionError), replacing(path) as draft:
        draft.write_text("new") / 0
    assert (path.read_text(), list(path.parent.iterdir())) == ("old", [path])


def test_a_private_file_stays_private(saved):
    path = saved("old")
    path.chmod(0o600)
    write_table(FRAME, path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "message"), [("x.doc", "format"), ("no/x.csv", "Cannot write")])
def test_bad_names(tmp_path, name, message):
    with pytest.raises(CrywolfError, match=message):
        write_table(FRAME, tmp_path / name)
