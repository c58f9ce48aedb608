import gzip
import hashlib
import json
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crywolf import CrywolfError
from crywolf.data.ratings import read_ratings
from crywolf.data.scores.reading import read_labelled, read_scores
from crywolf.data.sources import read_table
from crywolf.tables.exports import read_export

CLEAN = "item,score,label\n007,0.07,1\n7,0.125,0\nZoë,0.5,1\n"
FRAME = pd.DataFrame({"item": ["007", "7", "Zoë"], "score": [0.07, 0.125, 0.5], "label": [1, 0, 1]})
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def assert_clean(path):
    read = read_labelled(path)
    assert read.items.to_list() == ["007", "7", "Zoë"]
    assert read.values.tolist() == [0.07, 0.125, 0.5]
    assert read.is_positive.tolist() == [True, False, True]
    assert read.account.rows == 3 + sum(read.account.left_out.values())


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        ("# Scores\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("item", "_id").encode("cp1252"),
        gzip.compress(SEMICOLONS.encode(), mtime=0),
        "sep=;\r\n" + SEMICOLONS,
        *(CLEAN.replace(",", mark) for mark in ("\t", "|", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\r\r\n", "\n\n", ",,\n", "\n,,\n")),
        *(CLEAN.encode(code) for code in ("utf-8-sig", "utf-16", "cp1252")),
        "Scores, final\nModel:,v2\n\n" + CLEAN + "\nExported by the data team\n",
        CLEAN + "Total,0.695,2\n",
        CLEAN + "# Written by the nightly job\n",
        CLEAN.replace("007", '="007"'),
        CLEAN.replace(",", " | ").replace("label\n", "label\n-----+-----+-----\n") + "(3 rows)\n",
        "|item|score|label|\n|---|---:|---|\n|007|0.07|1|\n|7|0.125|0|\n|Zoë|0.5|1|\n",
        CLEAN.replace("\n7,", "\nitem,score,label\n7,"),
        ",ID,Prob,y_true\n,007,7%,TRUE\n,7,12.5 %,false\n,Zoë,50%,True",
        'item,score,label,text\n007,"0,07",1,"a\nb"\n7,"0,125",0\nZoë,"0,5",1,""\n',
        'item,score,label,text\n007,0.07,1,a 5" nail\n7,0.125,0,a 6" nail\nZoë,0.5,1,\n',
        *(FRAME.to_json(orient=shape) for shape in ("records", "columns", "split", "table")),
        FRAME.to_json(orient="index"),
        FRAME.to_json(orient="records", lines=True).replace('"7"', "7").replace("\n", "\r\n\r\n"),
        json.dumps(FRAME.to_dict("list")),
        FRAME.to_parquet(),
        FRAME.set_index("item").to_parquet(),
    ],
    ids=lambda content: repr(content[:30]),
)
def test_files_as_people_save_them(saved, content):
    assert_clean(saved(content))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff \n", "is empty"),
        ("item,score,label\n", "no rows"),
        (bytes(range(256)), "binary"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (FRAME.to_parquet()[:-20], "cut short"),
        (b"PK\x03\x04 and no more", "cut short"),
        ("Title\n\n" + CLEAN + "\nx,,1\n", r"data.csv, row 8 has no score"),
        ('item,score,label\n"a\nb",1,1\nc,high,0\n', r"row 3 \(line 4\) has 'high'"),
        (CLEAN + "x,0,5,1\n", "row 5 has 4 cells"),
        (CLEAN + '"x,0.5,1\ny,0.5,1\n', "row 5 opens a quotation mark"),
        (CLEAN + '"x,0.5,1\n"y",0.5,1\n', "row 5 opens a quotation mark"),
        ("score;label\n1,234;1\n", "decimals or thousands"),
        ("score;label\n0,5;1\n0.25;1\n0,75;0\n", "row 3 has '0.25'"),
        ("score,label\n50%,1\n60,0\n", "among percentages"),
        ("score,score,label\n1,2,1\n", "several columns"),
        ("item,score,label\n1.23E+17,1,1\n", "lost digits"),
        ('[{"score": 1, "label": 1},\n{"score": ', "line 2, column 11 is not valid JSON"),
        ('{"score": 1, "label": 1}\n\n{"score": null, "label": 1}', "line 3 has no score"),
        ('// Scores\n[{"score": 1}]', "line 1, column 1 is not valid JSON"),
        ('{"a": 1, "a": 2}', "key 'a' twice"),
        ("[" * 100_000, "nested deeper"),
        ("[" + '{"a":' * 101 + "1" + "}" * 101 + "]", "nested deeper"),
        ('[{"a": 1}, 2]', "which part"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_bad_files(saved, content, message):
    with pytest.raises(CrywolfError, match=message):
        read_labelled(saved(content))


@pytest.mark.parametrize("rows", ["0,5;1.234\n0,25;7", "0.5;1,234\n0.25;7", "0,5;1.234\n0,25; 7"])
def test_other_columns_show_which_mark_is_for_thousands(saved, rows):
    assert read_scores(saved(f"score;sample_weight\n{rows}")).weights.tolist() == [1234, 7]


def test_an_accent_saved_two_ways_is_one_rater(saved):
    assert len(read_ratings(saved("item,rater,label\n1,Zo\u00eb,x\n2,Zoe\u0308,y")).raters) == 1


def test_a_gold_file_must_hold_labels(saved):
    with pytest.raises(CrywolfError, match="used 0 of 1"):
        read_ratings([("a", "r", "x")], gold=saved("item,gold\na,\n"))


def test_paths_that_are_not_files(tmp_path):
    for path, message in (
        (tmp_path, "no data files"),
        (tmp_path / "x", "no file"),
        ("x" * 999, "x"),
    ):
        with pytest.raises(CrywolfError, match=message):
            read_table(path)


def test_a_name_is_not_a_pattern_and_the_hash_is_of_the_bytes(saved):
    content = FRAME.to_parquet()
    read = read_labelled(saved(content, "run[1]*.parquet"))
    assert read.account.sha256 == hashlib.sha256(content).hexdigest()


def test_ids_that_pandas_saved_as_a_range(saved):
    frame = pd.DataFrame({"score": [0.1, 0.2]}, index=pd.RangeIndex(1, 3, name="item"))
    assert read_scores(saved(frame.to_parquet())).items.to_list() == ["1", "2"]


def test_only_needed_columns_of_parquet_are_read(saved):
    path = saved(FRAME.assign(text="long", x0=1.0).to_parquet())
    assert read_table(path, roles=["score"]).frame.columns == ["item", "score", "label"]


def test_nested_records_and_mappings_in_json(saved):
    path = saved('[{"id": "a", "tags": [1], "out": {"p": 0.5}}]')
    assert read_scores(path, columns={"score": "out.p"}).values.tolist() == [0.5]
    assert read_scores(saved('{"007": 0.5, "7": 1}')).items.to_list() == ["007", "7"]


def test_labels_are_not_taken_for_a_header_or_a_total(saved):
    assert len(read_ratings(saved("ann,bo\nanswer,text\nanswer,answer\ntext,text\n")).label) == 6
    assert (
        len(read_labelled(saved("label,score\naverage,1\naverage,2\n"), positive="average").values)
        == 2
    )
    with pytest.raises(CrywolfError, match="no header"):
        read_ratings(saved("spam,ok\nok,ok\nspam,spam\n"))


ROWS = "item,score,label\na,0.9,1\nb,0.2,0\nc,0.4,0\n"


@pytest.mark.parametrize(
    "foot",
    [
        "Total,1.5,1",
        "Mean,0.5,0.33",
        "Average:,50%,33%",
        "Total,3,3",
        "Total,,1",
        "Total,17.2,1",  # Of rows that have since been deleted.
        "Total,=SUM(B2:B4),=SUM(C2:C4)",
        "\nTotal,0.7,1",
        "Sum,1.5,1\nMean,0.5,0.333",
    ],
)
def test_totals_are_left_out(saved, foot):
    assert read_labelled(saved(ROWS + foot)).items.to_list() == ["a", "b", "c"]


@pytest.mark.parametrize("foot", ["total,0.7,1", "mean,0.5,0", "sum,0.99,1\nmean,0,0"])
@pytest.mark.parametrize("total", ["", "\nGrand total,9.5,4"])
def test_an_item_called_total_is_kept(saved, foot, total):
    ids = [row.partition(",")[0] for row in foot.splitlines()]
    assert read_labelled(saved(ROWS + foot + total)).items.to_list() == ["a", "b", "c", *ids]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_workbooks(tmp_path):
    table = [["Title"], [], [None, *FRAME], [None, "007", 0.07, True], [None, 7, "12.5%", 0]]
    table += [[], [None, "Zoë", 0.5, 1]]
    ratings = [["item", "rater", "label"], [1, "a", "x"]]
    path = workbook(tmp_path / "book.xlsx", notes=[["Read me"]], scores=table, ratings=ratings)
    assert_clean(path)
    assert read_ratings(path).account.source.endswith("#ratings")
    path = workbook(path, may=table, june=[[], [], ["score", "label"], [1 / 3, 1], [None, 0]])
    assert read_labelled(f"{path}#June", missing="drop").values.tolist() == [1 / 3]
    for source, message in (
        (path, "'may', 'june'"),
        (f"{path}#june", "row 5"),
        (f"{path}#x", "may"),
    ):
        with pytest.raises(CrywolfError, match=message):
            read_labelled(source)


PIECES = [*',;\t"\n\r []{}:', "item", "score", "label", "rater", "1", "0.5", "NA", "é", "Total"]


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["", CLEAN, "item,a,b\n"]), st.lists(st.sampled_from(PIECES)))
def test_any_text_is_read_or_refused(saved, start, pieces):
    path = saved(start + "".join(pieces))
    for read in (read_labelled, read_scores, read_ratings):
        try:
            account = read(path).account
        except CrywolfError:
            continue
        assert account.rows == account.used + sum(account.left_out.values())


def test_a_large_file_keeps_its_row_numbers(saved):
    rows = pl.DataFrame({"score": [*range(50_000), None], "label": 1, "text": 'a "b", c'})
    with pytest.raises(CrywolfError, match="row 50002 has no score"):
        read_labelled(saved(rows.write_csv()))


@pytest.mark.parametrize("item", ["€5", "日本語", "🐺", "§¶†‡•"])
def test_text_that_is_not_prose_keeps_its_letters(saved, item):
    assert read_scores(saved(f"item,score\n{item},1\n")).items.to_list() == [item]


def test_a_column_name_is_not_a_pattern(saved):
    assert len(read_ratings(saved("item,^a$,b,*\n1,x,x,\n2,x,y,\n")).label) == 4


@pytest.mark.parametrize(
    "body", ["item,score\na,1\nb,2", '{"item":"a","score":1}\n{"item":"b","score":2}']
)
def test_a_table_pasted_with_its_markdown_fence(tmp_path, body):
    (tmp_path / "scores.txt").write_text(f"```text\n{body}\n```\n")
    assert read_scores(tmp_path / "scores.txt").items.to_list() == ["a", "b"]


def test_a_large_file_is_cut_only_between_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("crywolf.data.formats.csv._BLOCK", 7)
    (tmp_path / "items.csv").write_text(
        'item,text\na,"one\ntwo\n""x""\nthree"\nb,plain words\nc,end\n'
    )
    texts = read_table(tmp_path / "items.csv").frame["text"].to_list()
    assert texts == ['one\ntwo\n"x"\nthree', "plain words", "end"]


def test_a_row_of_spaces_is_empty(tmp_path):
    (tmp_path / "scores.csv").write_text("item,score\na,1\n   \n , \nb,2\n")
    assert read_scores(tmp_path / "scores.csv").account.left_out == {"empty": 2}


@pytest.mark.parametrize("number", [1234567890123456789, 1234567890123450, 2**53 + 1])
@pytest.mark.parametrize("read", [read_scores, read_labelled, read_ratings, read_export])
def test_a_long_number_in_a_workbook_is_no_id(tmp_path, read, number):
    header = ["item", "score", "label", "rater"]
    if read is read_export:
        header = ["Input.id", "HITId", "Answer.label", "WorkerId"]
    path = workbook(tmp_path / "a.xlsx", a=[header, ["b", 0.1, 0, "x"], [number, 0.9, 1, "x"]])
    with pytest.raises(CrywolfError, match=r"row 3 has the id .* lost digits"):
        read(path)


def test_long_ids_that_a_workbook_holds_exactly_are_kept(tmp_path):
    ids = ["1234567890123456789", "1234567890123457024", 1234567890123456, 1234567890123450]
    path = workbook(tmp_path / "a.xlsx", a=[["item", "score"], *([each, 2.5e18] for each in ids)])
    assert read_scores(path).items.to_list() == list(map(str, ids))
    assert read_scores(path).values.tolist() == [2.5e18] * 4


def test_a_zip_is_read_as_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("day=1/a.csv", ROWS)
        archive.writestr("day=2/a.csv", "Item,Score,Label\nd,high,1\n")
        archive.writestr("README.txt", "Scores")
    assert read_table(tmp_path / "a.zip").frame.row(-1) == ("d", "high", "1", "2")
    with pytest.raises(CrywolfError, match=r"a\.zip, day=2/a\.csv, row 2 has 'high'"):
        read_labelled(tmp_path / "a.zip")
