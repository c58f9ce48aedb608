import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import crywolf as cw
from crywolf.automl.autosklearn import autosklearn_scorer
from crywolf.automl.standalone import write_bounded_f1
from tests.automl.problem import GOAL, problem

OLD = Path(__file__).parents[2] / ".venv-py39"


@pytest.mark.skipif(
    not (OLD / "installed").exists(), reason="no Python 3.9 environment; run `make adapters`"
)
def test_the_goal_changes_the_winner_of_a_search(tmp_path):
    X, y = problem(6000, 0)
    labels, goal = np.where(y, "fraud", "ok"), {**GOAL, "positive": "fraud"}
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", labels)
    (tmp_path / "goal.json").write_text(json.dumps(goal))
    write_bounded_f1(tmp_path / "bounded_f1.py")
    script = shutil.copy(Path(__file__).with_name("autosklearn_run.py"), tmp_path)
    done = subprocess.run(
        [OLD / "bin" / "python", script], cwd=tmp_path, capture_output=True, text=True, timeout=700
    )
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads((tmp_path / "found.json").read_text())
    values, accuracy = np.array(found["bounded_f1"]), np.array(found["accuracy"])
    assert values.min() > 0, "a model crashed"
    assert values.max() >= 1 > values[accuracy == accuracy.max()].max()
    winner = np.array(found["probabilities"])[:, 0]
    assert values.max() == pytest.approx(cw.bounded_f1(labels[3000:], winner, **goal), abs=1e-9)


def test_without_the_library_the_error_says_how_to_get_it():
    with pytest.raises(cw.CrywolfError, match=r"python -m crywolf\.automl.*pip install auto-sk"):
        autosklearn_scorer([0, 1], **GOAL)


def test_the_positive_class_is_never_guessed():
    with pytest.raises(cw.CrywolfError, match="positive="):
        autosklearn_scorer(["fraud", "ok"], **GOAL)
