import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import crywolf as cw
from tests.docs.reference import arguments, commands

CURVE = "curve scores.csv --positive accept"
PARITY = "parity scores.csv ratings.csv --positive accept"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("curv scores.csv", "curv"),
        ("curve", "no project"),
        ("curve my scores.csv", "no place for 'scores.csv'"),
        (f"{CURVE} --colour red", "--colour"),
        (f"{CURVE} --missing maybe", "review"),
        (f"{CURVE} --at nan", "--at"),
        (f"{CURVE} --column score", "has no '='"),
        (f"{CURVE} --column score=a --column score=b", "two values"),
        (f"{CURVE} --confidence high", "--confidence needs a number"),
        (f"{PARITY} --workload A=lots", "no number"),
        ("curve absent.csv --report old.html", "no file absent.csv"),
        ("curve scores.csv --report old.html --out new.csv", "--positive"),
        ("threshold scores.csv --positive accept", "no goal"),
        ("threshold scores.csv --precision 90", "below 1"),
        (f"{CURVE} --out ./scores.csv", "overwrite an input"),
        (f"{CURVE} --out link.csv", "overwrite an input"),
        ("curve book.xlsx#Sheet --out book.xlsx", "overwrite an input"),
        ("raters ratings.csv --gold scores.csv --out scores.csv", "overwrite an input"),
        ("raters ratings.csv --out a.csv --rate-next a.csv", "another output"),
        # The input is absent too, so these show that outputs are checked before the work.
        ("curve absent.csv --report old.html --chart nowhere/a.png", "Cannot write nowhere/a.png"),
        ("curve absent.csv --report ratings.csv", ".html"),
        ("curve absent.csv --chart a.gif", ".png or .svg"),
        ("curve absent.csv --out a.doc", "The name a.doc"),
        ("curve absent.csv --out ''", "folder"),
        ("demo scores.csv", "Cannot use the folder"),
        ("demo --seed -1", "--seed"),
    ],
)
def test_bad_input_is_one_error_and_changes_nothing(run, files, line, cause):
    (files / "old.html").write_text("an earlier report")
    (files / "link.csv").symlink_to("scores.csv")
    before = {path: path.read_bytes() for path in files.iterdir()}
    done = run(line)
    assert (done.code, done.out, done.err.count("Error:")) == (2, "", 1)
    assert cause in done.err
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_a_failure_in_the_last_output_leaves_the_first_unwritten(run, files, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(cw, "write_report", full_disk)
    done = run(f"{CURVE} --out a.csv --report r.html")
    assert done.code == 2
    assert "No space left" in done.err
    assert sorted(path.name for path in files.iterdir()) == ["ratings.csv", "scores.csv"]


def test_every_flag_that_a_hint_names_exists():
    flags = {
        flag for _, command in commands() for each in arguments(command) for flag in each.names
    }
    source = Path(cw.__file__).parent
    paths = [
        path for part in ("tables", "metrics", "raters") for path in source.glob(f"{part}/*.py")
    ]
    # An audit's answers are read by the library alone.
    texts = [path.read_text("utf-8") for path in paths if path.name != "answers.py"]
    named = {name for text in texts for name in re.findall(r"\boption\(['\"](\w+)", text)}
    assert "positive" in named
    assert {"--" + name.replace("_", "-") for name in named} <= flags


def python(*words, **settings):
    return subprocess.run([sys.executable, *words], stderr=subprocess.PIPE, text=True, **settings)


def test_a_closed_pipe_is_no_error(files):
    reader, writer = os.pipe()
    os.close(reader)
    done = python("-m", "crywolf", *CURVE.split(), stdout=writer, cwd=files)
    os.close(writer)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert done.stderr.startswith("scores.csv: used 2,000 of 2,000 rows.")


def test_an_ascii_terminal_gets_names_spelt_out(tmp_path):
    (tmp_path / "a.csv").write_text("item,rater,label\n1,a,狼\n1,b,狼\n2,a,x\n2,b,x\n", "utf-8")
    settings = {"env": {**os.environ, "PYTHONIOENCODING": "ascii"}, "stdout": subprocess.PIPE}
    done = python("-m", "crywolf", "raters", "a.csv", cwd=tmp_path, **settings)
    assert done.returncode == 0
    assert "\\u72fc" in done.stdout


def test_help_loads_nothing_heavy():
    done = python("-X", "importtime", "-m", "crywolf", "--help", stdout=subprocess.PIPE)
    assert "threshold" in done.stdout
    assert not re.search(r"\| +(numpy|polars|altair|jinja2|sqlalchemy)$", done.stderr, re.M)
