"""Tables that stay in polars, DuckDB or Spark, of which only counts and drawn items come back.

`engine.py` lists the few things that each engine does in its own words. All else is one set of
narwhals expressions.
"""

import atexit
from functools import cache
from os import PathLike
from typing import Any, TypeGuard

from crywolf.errors import CrywolfError

_FRAMES = ("LazyFrame", "DuckDBPyRelation", "LazyTable")
_RETRIES = 4


def may_stay(source: object) -> bool:
    """Whether `source` is a path or a lazy frame, found without importing any engine."""
    kind = type(source)
    lazy = kind.__name__ in _FRAMES or kind.__module__.startswith("pyspark.")
    return lazy or isinstance(source, str | PathLike)


def is_spark_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and source.lower().startswith("sc://")


def without_secrets(url: str) -> str:
    """The address without the settings after its host, among which may be a token."""
    if not is_spark_url(url):
        return url
    server, mark, table = url.rpartition("#") if "#" in url else (url, "", "")
    return server.partition(";")[0].rstrip("/") + mark + table


def spark_table(url: str) -> Any:
    server, table = server_and_table(url)
    return _session(server).table(table)


def server_and_table(url: str) -> tuple[str, str]:
    server, mark, table = url.rpartition("#")
    if not (mark and table):
        raise CrywolfError(
            f"{without_secrets(url)} names no table.", "Write it as sc://HOST:15002#DATABASE.TABLE."
        )
    return server, table


@cache
def _session(server: str) -> Any:
    try:
        from pyspark.errors import PySparkException
        from pyspark.sql.connect.client.retries import DefaultPolicy
        from pyspark.sql.connect.session import SparkSession
    except ImportError as error:
        raise CrywolfError(
            "Reading a Spark table needs PySpark.", "Run: pip install 'crywolf[spark]'"
        ) from error
    try:
        session = SparkSession("sc" + server[2:])
    except (PySparkException, ValueError):
        raise CrywolfError(  # Spark's own message would repeat any token.
            f"Spark cannot read the address {without_secrets(server)}.",
            "Write it as sc://HOST:15002/;SETTING=VALUE#DATABASE.TABLE.",
        ) from None
    # By default a server that is down would be tried for ten minutes.
    session.client.set_retry_policies([DefaultPolicy(max_retries=_RETRIES)])
    # PySpark would close it after gRPC's threads have ended, and may then wait for them for ever.
    atexit.register(session.client.close)
    return session
