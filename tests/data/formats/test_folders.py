import json

import duckdb
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.formats.folders import data_files
from crywolf.data.ratings import read_ratings
from crywolf.data.scores.reading import read_labelled, read_scores
from crywolf.data.sources import read_table
from tests.data.models import read_models

FRAME = pl.DataFrame(
    {"item": ["007", "7", "c"], "score": [0.9, 0.2, 0.4], "label": [1, 0, 0], "day": [1, 1, 2]}
)


@pytest.fixture
def folder(tmp_path):
    """Save files by their paths in a folder, and give the folder."""

    def save(files):
        for name, content in files.items():
            path = tmp_path / "pool" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content)
        return tmp_path / "pool"

    return save


def test_only_data_files_count(folder):
    others = ["_SUCCESS", ".a.csv.crc", "a.csv.crc", "_temporary/0/c.csv", ".git/d.csv", "~$e.xlsx"]
    pool = folder(dict.fromkeys(["b/a.csv", "a.CSV", *others], ""))
    (pool / "latest").symlink_to(pool / "b")
    for path in (pool, pool / "*", pool / "**", pool.parent / "p?ol"):
        assert data_files(path) == [pool / "a.CSV", pool / "b/a.csv"]
    assert data_files(pool / "a.CSV") is None
    assert data_files(pool / "absent.csv") is None


def test_a_path_that_exists_is_no_glob(folder):
    pool = folder({"run[1]/a.csv": "", "run1/b.csv": ""})
    assert data_files(pool / "run[1]") == data_files(pool / "run[1]/*") == [pool / "run[1]/a.csv"]


@pytest.mark.parametrize(
    ("names", "path", "message"),
    [
        (["_SUCCESS"], "", "no data files"),
        (["a.csv"], "*.parquet", "no data files"),
        (["a.csv", "b.parquet"], "", "several formats"),
        *(
            (["t/_delta_log/0.json", "t/day=1/a.parquet"], path, "scan_delta")
            for path in ("", "t", "t/day=1", "**/*.parquet")
        ),
        (["metadata/v1.metadata.json", "data/a.parquet"], "data", "scan_iceberg"),
    ],
)
def test_folders_that_are_no_table(folder, names, path, message):
    with pytest.raises(CrywolfError, match=message):
        read_table(folder(dict.fromkeys(names, "")) / path)


def test_partitioned_parquet_is_its_table(tmp_path):
    FRAME.write_parquet(tmp_path / "pool", partition_by="day")
    assert read_table(tmp_path / "pool").frame.equals(FRAME)
    assert read_labelled(tmp_path / "pool/**/*.parquet").values.tolist() == [0.9, 0.2, 0.4]


def test_each_file_is_read_as_it_was_saved(folder):
    pool = folder(
        {
            "day=2026-01-01 09%3A00/a.csv": "Title\n\nitem;score;label\n007;0,9;1\n",
            "day=2026-01-02/empty.csv": "",
            "day=2026-01-02/header.csv": "id,prob\n",
            "day=__HIVE_DEFAULT_PARTITION__/b.csv": "Label,Score,ITEM,note\n0,0.2,7,x\n",
        }
    )
    sheet = read_table(pool)
    assert sheet.frame["item", "label", "day", "note"].rows() == [
        ("007", "1", "2026-01-01 09:00", None),
        ("7", "0", None, "x"),
    ]
    assert (sheet.account.rows, sheet.account.left_out) == (3, {"above the header": 1})


def test_an_error_names_the_file_and_its_row(folder):
    pool = folder({"a.csv": "item,score\na,1\n\nb,2\n", "b.csv": "Title\nitem,score\nc,1\na,3\n"})
    with pytest.raises(CrywolfError, match=r"b.csv, row 4 repeats .*a.csv, row 2 with"):
        read_scores(pool)


def test_a_role_under_two_names_is_refused(folder):
    pool = folder({"a.csv": "score,label\n1,1\n", "b.csv": "score,y_true\n2,0\n"})
    with pytest.raises(CrywolfError, match=r"a.csv has the column 'label', and .*b.csv does not"):
        read_labelled(pool)


def test_positions_run_on_and_the_hash_follows_the_content(folder):
    pool = folder({"a.csv": "score,x\n1,a\n,\n2,a\n", "b.csv": "score,x\n3,a\n"})
    before = read_scores(pool)
    assert before.items.to_list() == ["0", "2", "3"]
    assert read_scores(folder({"b.csv": "score,x\n4,a\n"})).account.sha256 != before.account.sha256


def test_columns_of_other_types_meet(tmp_path):
    pl.DataFrame({"item": [7.0], "score": [1], "label": [True]}).write_parquet(tmp_path / "a.pq")
    pl.DataFrame({"item": ["007"], "score": [0.5], "label": [0]}).write_parquet(tmp_path / "b.pq")
    read = read_labelled(tmp_path)
    assert (read.items.to_list(), read.is_positive.tolist()) == (["7", "007"], [True, False])


def test_a_partition_is_no_model(folder):
    pool = folder({f"day={n}/a.csv": f"item,label,tree\n{n},{n},0.5\n" for n in (0, 1)})
    assert list(read_models(pool)[1]) == ["tree"]


def test_each_members_file_keeps_its_rater(folder):
    record = json.dumps({"id": 1, "text": "a", "label": ["x"]})
    ratings = read_ratings(folder({"ann.jsonl": record, "bo.jsonl": record}))
    assert ratings.raters.to_list() == ["ann", "bo"]


def test_a_name_stands_only_for_its_own_sheet(folder):
    sheet = "crywolf_item,label,rater\nid:1,x,{}\nid:2,y,\n".format
    pool = folder({"a.csv": sheet("ann"), "b.csv": sheet("bo")})
    assert read_ratings(pool).rater.tolist() == [0, 0, 1, 1]
    with pytest.raises(CrywolfError, match=r"b.csv, row 2 has a label and no rater"):
        read_ratings(folder({"b.csv": sheet("")}))


def test_queries_are_collected():
    relation = duckdb.sql("from (values ('007', 0.9, true), ('7', 0.2, false)) t(id, Prob, label)")
    for source in (relation, FRAME.head(2).lazy()):
        read = read_labelled(source)
        assert (read.items.to_list(), read.values.tolist()) == (["007", "7"], [0.9, 0.2])


def test_many_parquet_files_keep_their_order_and_their_names(tmp_path):
    for at in range(130):
        rows = {"item": [f"{at}a", f"{at}b"][: at % 3], "score": [0.1, 0.2][: at % 3]}
        table = pl.DataFrame(rows, {"item": str, "score": float})
        table.write_parquet(tmp_path / f"day={at:03}/part.parquet", mkdir=True)
    sheet = read_table(tmp_path)
    wanted = [(f"{at}{end}", f"{at:03}") for at in range(130) for end in "ab"[: at % 3]]
    assert sheet.frame["item", "day"].rows() == wanted
    assert sheet.where(len(wanted) - 1).endswith("day=128/part.parquet, row 2")
    # Its footer is sound, so it fails only when it is read among the others.
    data = (path := tmp_path / "day=110/part.parquet").read_bytes()
    path.write_bytes(data[:4] + b"\xff" * 40 + data[44:])
    with pytest.raises(CrywolfError, match=r"day=110/part.parquet is a Parquet file that is damag"):
        read_table(tmp_path)


def test_a_link_to_itself_is_refused(folder):
    (folder({"a.csv": "score\n1\n"}) / "b.csv").symlink_to("b.csv")
    with pytest.raises(CrywolfError, match=r"b.csv"):
        read_table(folder({}))
