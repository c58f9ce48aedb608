"""An audit of a pool that stays in its files or in Spark. The project gets only the drawn items."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.engines.spark_urls import is_spark_url, without_secrets
from crywolf.data.options import LabelReading, Need
from crywolf.data.roles import Columns
from crywolf.data.score_tables import in_engine
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.audit.engine import Census, LazyPool
from crywolf.project import pools
from crywolf.project.audit_sources import AuditSource
from crywolf.project.item_rows import item_rows, items_sheet
from crywolf.project.sources import Task


def pool_options(
    source: object, columns: Columns | None, model: str | None, likely: Mapping[str, object]
) -> dict[str, Any]:
    """What a job must keep to find its pool again, from any folder."""
    if not isinstance(source, str | os.PathLike):
        raise CrywolfError(
            "A project must be able to open its pool again, so it needs a path or a Spark URL.",
            "Save the frame as Parquet or as a Spark table. Without a project, cw.Audit takes it.",
        )
    if is_spark_url(source) and re.search(r";\s*token=", source, re.I):
        raise CrywolfError(
            "The pool's address is kept in the project, so it may hold no token.",
            "Leave it out, and set SPARK_CONNECT_AUTHENTICATE_TOKEN wherever crywolf runs.",
        )
    if patterns := [name for name, rule in likely.items() if not isinstance(rule, str)]:
        raise CrywolfError(
            f"The heuristic {listing(patterns)} is a pattern, which no two engines read alike.",
            "Add a yes-or-no column to the pool, and name that.",
        )
    whole = source if is_spark_url(source) else os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111
    return {
        "pool": {"at": whole, "columns": dict(columns or {}), "model": model, "likely": {**likely}},
        "model": model or "the pool's model",
    }


class PoolSource(AuditSource):
    """Its state has the pool's counts, so it reaches for the pool only to draw or count anew."""

    takes = (*AuditSource.takes, "columns")

    def begin(self, known: pl.DataFrame) -> None:
        self._lazy = LazyPool.of(self._census, self.options["likely"], self.options["seed"])
        super().begin(known)
        self.audit.estimate()  # Brings each stratum's first items to hand.
        with self.database.reading() as connection:
            trained = pools.on_training_side(connection, self._lazy.at_hand())
        if trained.height:
            raise CrywolfError(
                "The pool holds items of the project's training side: "
                f"{listing(trained['item'].to_list())}.",
                "Give a pool without the items that the model was trained on.",
            )

    def population(self, connection: Connection) -> pl.DataFrame:
        return pl.DataFrame(schema={"item": pl.String})

    def state(self) -> Any:
        self.audit.estimate()  # Whatever counts the answer needs are then among the facts.
        return {"audit": super().state(), "pool": self._lazy.facts(self.audit.draws)}

    def more(self, number: int) -> list[Task]:
        if not (tasks := super().more(number)):
            return []
        rows = self._census.rows_of([task.item for task in tasks])
        contents = item_rows(items_sheet(rows, self.options["pool"]["columns"]))[0]
        by_item = contents.rows_by_key("item", named=True, unique=True)
        return [replace(task, content=by_item.get(task.item, {})) for task in tasks]

    def changes(self) -> int:
        """Nothing that is added to the project bears on the pool."""
        return 0

    def _loaded(self, state: Any) -> Any:
        self._lazy = LazyPool(lambda: self._census, state["pool"])
        return cw.Audit.load(state["audit"], self._lazy)

    def _inputs(self) -> dict[str, Any]:
        return {"scores": self._lazy}

    @cached_property
    def _census(self) -> Census:
        pool = self.options["pool"]
        columns = {role: name for role, name in pool["columns"].items() if role != "image"}
        reading = LabelReading(columns=columns, model=pool["model"], missing="review")
        if (
            table := in_engine(pool["at"], reading, Need(named=True), whole=True, always=True)
        ) is None:
            raise CrywolfError(
                f"There is no Parquet or CSV table with a column of scores at "
                f"{without_secrets(pool['at'])}.",
                "Check that it is there, and name its scores with --column score=NAME. For other "
                "formats, run: crywolf add scores FILE",
            )
        table.table.head.require("item")
        return Census(table, pool["likely"], self.options["seed"])
