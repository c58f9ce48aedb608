"""The base of results with a row for every item, which may be too many for memory."""

from dataclasses import field
from os import PathLike
from typing import Any
from urllib.parse import urlsplit

import polars as pl

from crywolf.data.engines import is_spark_url, server_and_table, without_secrets
from crywolf.data.engines.engine import engine_for, query_errors
from crywolf.data.formats.files import write_table
from crywolf.errors import CrywolfError
from crywolf.results import HIDDEN, Result, frozen
from crywolf.results.result import plain


@frozen
class Itemised(Result):
    """`items` is a polars DataFrame; or, where the input stayed in its engine, a query there."""

    items: Any = field(metadata=HIDDEN)

    def to_dict(self) -> dict[str, Any]:
        """`items` is None where they stayed in their engine."""
        listed = plain(self.items) if isinstance(self.items, pl.DataFrame) else None
        return {**super().to_dict(), "items": listed}

    def to_polars(self, table: str | int | pl.DataFrame | None = None) -> pl.DataFrame:
        """By default `items`, which are fetched if they stayed in their engine."""
        is_items = not isinstance(table, pl.DataFrame) and table in (None, "items")
        return self.local().lazy().collect() if is_items else super().to_polars(table)

    def _frames(self) -> list[str]:
        return ["items"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write `items` in the format that the name asks for, or as a new table in their Spark."""
        if is_spark_url(path):
            _save_to_spark(self.items, path)
        else:
            write_table(self.local(), path)

    def local(self) -> pl.DataFrame | pl.LazyFrame:
        """`items` as a polars frame, which is lazy where it can be."""
        if isinstance(self.items, pl.DataFrame):
            return self.items
        return engine_for(self.items).local(self.items)


def _save_to_spark(native: Any, url: str) -> None:
    """A table that exists is never replaced."""
    server, table = server_and_table(url)
    client = getattr(getattr(native, "sparkSession", None), "client", None)
    if client is None or urlsplit(server).hostname != client.host.lower():
        raise CrywolfError(
            f"The rows are not on the server of {without_secrets(url)}.",
            "Save them to a file. Only what was read from a Spark table can be saved beside it.",
        )
    with query_errors():
        native.write.saveAsTable(table)
