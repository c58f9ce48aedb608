"""The examples in docstrings run as tests, each in a folder of its own."""

import numpy as np
import pytest

import crywolf as cw


@pytest.fixture(autouse=True)
def _example(doctest_namespace, tmp_path, monkeypatch):
    doctest_namespace.update(cw=cw, np=np)
    monkeypatch.chdir(tmp_path)
