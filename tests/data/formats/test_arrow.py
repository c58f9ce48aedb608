"""Arrow. `fixtures/dataset` has simulated rows, as `save_to_disk` of datasets 5.2 wrote them."""

import json
import shutil
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import crywolf as cw
from crywolf.data.scores.reading import read_scores
from crywolf.data.sources import read_table

SAVED = Path(__file__).parent / "fixtures" / "dataset"
TRAIN = SAVED / "train" / "data-00000-of-00001.arrow"


def test_a_saved_dataset_has_its_class_names_and_splits():
    frame = read_table(SAVED).frame
    assert frame["label"].to_list() == ["ham", "spam", None, "spam", "ham", "spam", "ham", "spam"]
    assert frame["tags"].to_list()[:3] == [["a"], ["a", "b"], []]
    assert frame["split"].to_list() == ["test"] * 4 + ["train"] * 4
    assert read_scores(SAVED).account.used == 4
    assert read_table(SAVED / "test").frame.equals(frame.head(4).drop("split"))


def test_what_map_cached_is_not_read_as_more_rows(tmp_path):
    shutil.copytree(SAVED, folder := tmp_path / "saved")
    shutil.copy(TRAIN, folder / "test" / "cache-0a1b.arrow")
    assert read_table(folder).frame.height == 8


def test_in_the_cache_a_files_name_gives_its_split(tmp_path):
    (tmp_path / "dataset_info.json").write_text(json.dumps({"splits": {"train": {}, "test": {}}}))
    for name in ("my-mail-train-00000-of-00001.arrow", "my-mail-test.arrow"):
        shutil.copy(TRAIN, tmp_path / name)
    assert read_table(tmp_path).frame["split"].to_list() == ["test"] * 4 + ["train"] * 4


def test_the_file_form_reads_as_the_stream_does(tmp_path):
    table = pa.ipc.open_stream(TRAIN).read_all()
    with pa.ipc.new_file(path := tmp_path / "file.arrow", table.schema) as writer:
        writer.write_table(table)
    assert read_table(path).frame.equals(read_table(TRAIN).frame)
    (plain := pl.DataFrame({"label": [0, 1]})).write_ipc(path, compression="zstd")
    assert read_table(path).frame.equals(plain)


@pytest.mark.parametrize("end", [10, 500, -8])
def test_a_stream_that_was_cut_short_is_refused(tmp_path, end):
    (path := tmp_path / "cut.arrow").write_bytes(TRAIN.read_bytes()[:end])
    with pytest.raises(cw.CrywolfError, match="damaged or cut short"):
        read_table(path)
