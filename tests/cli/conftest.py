import shlex
from types import SimpleNamespace

import pytest

from crywolf.cli import main
from crywolf.simulate.cvs import cv_queue


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """`run("curve scores.csv")` runs a command in an empty folder: `.code`, `.out`, `.err`."""
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        code = main(shlex.split(line))
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run_command


@pytest.fixture(scope="session")
def queue():
    return cv_queue()


@pytest.fixture
def files(queue, tmp_path):
    """The folder that `run` uses, with the demo's scores.csv and ratings.csv in it."""
    for name in ("scores", "ratings"):
        queue[name].write_csv(tmp_path / f"{name}.csv")
    return tmp_path
