import ast
import runpy
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.automl.standalone import write_bounded_f1
from tests.automl.problem import GOAL


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("standalone") / "bounded_f1.py"
    write_bounded_f1(path)
    return path


@pytest.fixture(scope="module")
def alone(written):
    """The written module's `bounded_f1`, loaded where crywolf cannot be imported."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in sys.modules if name.split(".")[0] == "crywolf"]:
            patch.setitem(sys.modules, name, None)
        return runpy.run_path(str(written))["bounded_f1"]


def test_it_is_python_39_and_loads_only_numpy(written):
    tree = ast.parse(written.read_text("utf-8"), feature_version=(3, 9))
    modules = [node.module for node in tree.body if isinstance(node, ast.ImportFrom)]
    modules += [node.names[0].name for node in tree.body if isinstance(node, ast.Import)]
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"numpy"}


@given(
    items=st.lists(st.tuples(st.booleans(), st.integers(0, 4), st.sampled_from([0, 0.1, 2]))),
    decided=st.booleans(),
    kind=st.sampled_from(["auto", "scores"]),
)
def test_it_agrees_with_the_library(alone, items, decided, kind):
    y, grades, weight = zip((True, 1, 1), *items, strict=True)
    predicted = [grade % 2 if decided else grade / 4 for grade in grades]
    options = {**GOAL, "weights": (1, 2), "sample_weight": weight, "kind": kind}
    assert alone(y, predicted, **options) == cw.bounded_f1(y, predicted, **options)


@pytest.mark.parametrize(
    ("y_true", "y_pred", "options", "fix"),
    [
        ([1, 0], [1, 0], {"recall": 90}, r"not 90\. Write 90% as recall=0\.9"),
        (["spam", "ham"], [1, 0], {}, "y_true == 'spam'"),
        ([1, 0], [1], {}, "one value for each item"),
        ([1, 0], [1, float("nan")], {}, "leave its item out"),
        ([1, 0], [0.7, 0], {"kind": "decisions"}, "Choose 'scores'"),
    ],
)
def test_it_refuses_bad_input(alone, y_true, y_pred, options, fix):
    with pytest.raises(ValueError, match=fix):
        alone(y_true, y_pred, **{**GOAL, **options})


def command(monkeypatch, path):
    monkeypatch.setattr(sys, "argv", ["crywolf.automl", str(path)])
    runpy.run_module("crywolf.automl", run_name="__main__")


def test_the_command_writes_the_file_and_renews_it(written, tmp_path, monkeypatch):
    for _ in range(2):
        command(monkeypatch, tmp_path / "metric.py")
    assert (tmp_path / "metric.py").read_bytes() == written.read_bytes()


@pytest.mark.parametrize("name", ["train.py", "bounded-f1.py", "nowhere/metric.py"])
def test_the_command_spares_other_files_and_refuses_bad_names(name, tmp_path, monkeypatch):
    (tmp_path / "train.py").write_text("mine")
    with pytest.raises(SystemExit, match="2"):
        command(monkeypatch, tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("train.py", "mine")]
