"""Projects of earlier releases are finished by this one, and a copy is the whole project."""

import json
import lzma
import signal
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import crywolf as cw
from tests.project import half_way
from tests.project.scenes import fill, work


def unpacked(folder):
    path = folder / "old.db"
    path.write_bytes(lzma.decompress((half_way.FIXTURES / "version-1.db.xz").read_bytes()))
    half_way.write_pool(pool := folder / "pool.parquet")
    # Version 1 gave such columns no role.
    row = pl.int_range(pl.len())
    others = {"is_train": row % 2 == 0, "parent": pl.col("item").shift(), "wt": row}
    pl.read_parquet(pool).with_columns(**others).write_parquet(pool)
    with closing(sqlite3.connect(path, isolation_level=None)) as raw:
        raw.execute("UPDATE jobs SET options = replace(options, 'FOLDER', ?)", [str(folder)])
        raw.execute("PRAGMA journal_mode = WAL")
    return path


def counts(found):
    return {key: value for key, value in found.items() if not isinstance(value, float)}


def test_every_kind_of_job_of_version_1_is_finished(location, tmp_path):
    then = json.loads((half_way.FIXTURES / "version-1.json").read_text())
    with cw.Project.open(unpacked(tmp_path)) as old:
        old.copy(location)
    with cw.Project.open(location) as project:
        assert [job.name for job in project.jobs()] == list(then["half-way"])
        assert not project.status().notes
        for name, expected in then["half-way"].items():
            found = half_way.outcome(project, name)
            assert found == pytest.approx(expected) or name.startswith("hidden"), name
            assert counts(found) == counts(expected)
        for name, expected in then["finished"].items():
            half_way.finish(project, name)
            found = half_way.outcome(project, name)
            # A search's model picks in another order, and this audit's reused labels are free.
            if name.startswith("search") or name == "audit-1":
                found, expected = found["verdict"], expected["verdict"]
                assert found == expected
            else:
                assert counts(found) == counts(expected), name
        assert {job.state for job in project.status().jobs} == {"finished"}
        assert project.parity().items == 30


def test_a_copy_there_and_back_is_the_same_project(location, tmp_path):
    def exported(project, name):
        return {path.name: path.read_bytes() for path in project.export(tmp_path / name)}

    with cw.Project.open(unpacked(tmp_path)) as first:
        token, secret, before = first.invite("ann"), first.secret(), exported(first, "first")
        first.copy(location)
        with pytest.raises(cw.CrywolfError, match="already holds a project"):
            first.copy(location)
    with cw.Project.open(location) as there:
        there.copy(tmp_path / "back.db")
        assert there.add_ratings({"i0000": "ok"}, rater="new").new == 1
    with cw.Project.open(tmp_path / "back.db") as back:
        assert exported(back, "back") == before
        assert (back.identify(token).rater, back.secret()) == ("ann", secret)


def test_a_read_only_project_gives_its_status_and_its_export():
    """Root may write anywhere, so the child gives up its rights once it has imported all."""
    code = """if True:
        import os, sys, crywolf as cw
        for number, place in enumerate(sys.argv[2:]):
            with cw.Project.open(place) as project:
                print(len(project.status().jobs), len(project.export(f"{sys.argv[1]}/{number}")))
                if number:
                    project.invite("eve")
            if os.getuid() == 0:
                os.setuid(65534)
    """
    with tempfile.TemporaryDirectory() as folder:
        out, free, locked = (Path(folder, name) for name in ("out", "free", "locked"))
        for each in (out, free, locked):
            each.mkdir()
        places = [unpacked(free), unpacked(locked)]
        before = places[1].read_bytes()
        for path, mode in (
            (Path(folder), 0o755),
            (out, 0o777),
            (places[1], 0o444),
            (locked, 0o555),
        ):
            path.chmod(mode)
        done = subprocess.run(
            [sys.executable, "-c", code, out, *places], capture_output=True, text=True, cwd=folder
        )
        assert done.stdout.split() == ["10", "8"] * 2, done.stderr
        assert "StoreError" in done.stderr
        assert places[1].read_bytes() == before


def test_an_export_that_is_killed_leaves_no_folder(tmp_path):
    with cw.Project.create(tmp_path / "p.db", classes=["spam", "ok"], positive="spam") as project:
        truth = fill(project, 50, history=True)
        project.audit(threshold=0.5, budget=10)
        work(project, "ann", truth.get)
    code = """if True:
        import os, crywolf as cw
        project = cw.Project.open("p.db")
        project.on_progress = lambda what, *_: "ratings" in what and os.kill(os.getpid(), 9)
        project.export("out")
    """
    killed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path)
    assert killed.returncode == -signal.SIGKILL
    assert not (tmp_path / "out").exists()
    (tmp_path / "empty").mkdir()
    with cw.Project.open(tmp_path / "p.db") as project:
        for name in ("out", "empty"):
            assert sorted(project.export(tmp_path / name)) == sorted((tmp_path / name).iterdir())
        with pytest.raises(cw.CrywolfError, match="not empty"):
            project.export(tmp_path / "out")


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(cw.CrywolfError, match=r"SQLite 3\.35 or later"):
        cw.Project.create(tmp_path / "p.db")
    assert not list(tmp_path.iterdir())


def test_the_one_question_of_version_1_can_become_one_rule_of_several(location, tmp_path):
    with cw.Project.open(unpacked(tmp_path)) as old:
        assert old.settings.rules == ()
        old.export(tmp_path / "old")
        (rule,), before = old.settings.positive, old.assess_raters().agreement
    with cw.Project.create(location, rules=[rule, "fraud"]) as project:
        project.add_items(tmp_path / "old" / "items.csv")
        for name in ("scores", "ratings", "gold"):
            getattr(project, f"add_{name}")(tmp_path / "old" / f"{name}.csv", rule=rule)
        assert project.assess_raters(rule=rule).agreement.alpha == before.alpha
        assert list(project.assess_raters().results) == [rule]
