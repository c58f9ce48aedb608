import itertools

import polars as pl
import pytest

from crywolf.data.engines.engine import engine_for
from tests.data.engines.pools import in_engine


@pytest.fixture(params=["polars", "duckdb", "spark"])
def lazy(request, tmp_path):
    """Turns a polars frame into the lazy frame of each engine in turn, in two files."""
    numbers = itertools.count()
    if request.param == "spark":
        request.getfixturevalue("spark")

    def made(frame):
        return in_engine(request, request.param, frame, tmp_path / f"table{next(numbers)}")

    made.name = request.param
    return made


@pytest.fixture
def binning(lazy, monkeypatch):
    """Makes a few thousand rows too many to bring back, and counts those of each query."""
    kind = type(engine_for(lazy(pl.DataFrame({"a": [1, 2]}))))
    brought, collect = [], kind.collect

    def counting(self, frame):
        found = collect(self, frame)
        brought.append(found.height)
        return found

    monkeypatch.setattr(kind, "most_rows", 1500)
    monkeypatch.setattr(kind, "collect", counting)
    monkeypatch.setattr("crywolf.data.engines.bins.MOST_BINS", 1500)
    monkeypatch.setattr("crywolf.data.engines.polars._PART_ROWS", 2500)
    return brought
