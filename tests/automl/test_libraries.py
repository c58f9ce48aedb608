import runpy
import sys

import pytest

import crywolf as cw


@pytest.mark.parametrize("module", ["h2o", "flaml", "optuna", "lightgbm", "xgboost"])
def test_a_missing_library_is_named_with_the_command_that_installs_it(module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, f"crywolf.automl.{module}", raising=False)
    with pytest.raises(cw.CrywolfError, match=f'pip install "?{module}') as caught:
        runpy.run_module(f"crywolf.automl.{module}")
    assert isinstance(caught.value, ImportError)
