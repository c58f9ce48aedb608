import itertools
import os
import warnings

import duckdb
import polars as pl
import pytest

from crywolf.data.engines.engine import engine_for


@pytest.fixture(scope="session")
def spark_url():
    """`python -m tests.data.engines.spark_server PORT` starts one."""
    if not (url := os.environ.get("CRYWOLF_TEST_SPARK")):
        pytest.skip("set CRYWOLF_TEST_SPARK to a local Spark Connect server, as sc://HOST:PORT")
    return url


@pytest.fixture(scope="session")
def spark(spark_url):
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # About pandas 3.
        from pyspark.sql.connect.session import SparkSession

        return SparkSession(spark_url)


@pytest.fixture(params=["polars", "duckdb", "spark"])
def lazy(request, tmp_path):
    """Turns a polars frame into the lazy frame of each engine in turn, in two files."""
    numbers = itertools.count()
    spark = request.getfixturevalue("spark") if request.param == "spark" else None

    def made(frame):
        folder = tmp_path / f"table{next(numbers)}"
        folder.mkdir()
        for at, part in enumerate((frame[: len(frame) // 2], frame[len(frame) // 2 :])):
            part.write_parquet(folder / f"{at}.parquet")
        if spark is not None:
            return spark.read.parquet(str(folder))
        if request.param == "polars":
            return pl.scan_parquet(folder)
        return duckdb.connect().read_parquet(f"{folder}/*.parquet")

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
