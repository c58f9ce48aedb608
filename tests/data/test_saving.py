import sqlite3
import subprocess
import sys
from contextlib import closing

import polars as pl
import pytest

import crywolf as cw
from crywolf.data.formats.files import write_table
from crywolf.data.saving import replacing

TABLE = pl.DataFrame({"score": [0.9] * 50 + [0.1] * 50, "label": [1] * 50 + [0] * 50})
OUTPUTS = {
    "json": lambda path: cw.threshold(TABLE, precision=0.8).policy().save(path),
    "csv": lambda path: write_table(TABLE, path),
    "html": lambda path: cw.write_report(cw.curve(TABLE), path),
}


@pytest.mark.parametrize("suffix", OUTPUTS)
def test_no_output_replaces_a_project_whatever_its_name(tmp_path, suffix):
    path, link = tmp_path / f"odd #?% name.{suffix}", tmp_path / f"link.{suffix}"
    cw.Project.create(tmp_path / "a.db", classes=["spam", "ok"], positive="spam").close()
    before = (tmp_path / "a.db").rename(path).read_bytes()
    link.symlink_to(path)
    for target in (path, link):
        with pytest.raises(cw.CrywolfError, match="is a project"):
            OUTPUTS[suffix](target)
    assert path.read_bytes() == before
    assert sorted(tmp_path.iterdir()) == [link, path]


@pytest.mark.parametrize("ending", ["", "-wal", "-shm", "-journal"])
def test_nor_an_open_project_or_its_log(tmp_path, ending):
    with (
        cw.Project.create(tmp_path / "a.db", classes=["spam", "ok"], positive="spam"),
        pytest.raises(cw.CrywolfError, match="a project"),
    ):
        OUTPUTS["json"](tmp_path / f"a.db{ending}")
    cw.Project.open(tmp_path / "a.db").close()


def test_nor_a_database_that_appears_while_the_output_is_written(tmp_path):
    with pytest.raises(cw.CrywolfError, match="a project"), replacing(tmp_path / "a"):  # noqa: SIM117
        with closing(sqlite3.connect(tmp_path / "a")) as database:
            database.execute("CREATE TABLE t (x)")


def test_the_refusal_leaves_the_locks_of_this_process(tmp_path):
    path = tmp_path / "a.db"
    code = f"import sqlite3; sqlite3.connect({str(path)!r}, timeout=0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE TABLE t (x); BEGIN IMMEDIATE")
        with pytest.raises(cw.CrywolfError), replacing(path):
            pass
        assert b"locked" in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr


@pytest.mark.parametrize("old", ["", "x", "SQLite format 3", "{}" * 5_000])
@pytest.mark.parametrize("name", ["a.db", "a-journal"])
def test_other_files_are_replaced(tmp_path, name, old):
    for each in ("a", name):
        (tmp_path / each).write_text(old)
    with replacing(tmp_path / name) as draft:
        draft.write_text("new")
    assert (tmp_path / name).read_text() == "new"
