import os
import warnings

import pytest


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
