"""Audits of spans as sources of tasks, whose raters correct a model's spans and links."""

from dataclasses import replace
from typing import Any

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Sheet, read_table
from crywolf.project import pools
from crywolf.project.audit_sources import LIKELY, SAYS_SOMETHING, Asking
from crywolf.project.cards import spans_from, spans_text
from crywolf.project.frame_import import DEFAULT_MODEL
from crywolf.project.sources import Task
from crywolf.results import Result
from crywolf.store import bulk, frames
from crywolf.store.schema import Reason

_SPAN = ("start", "end", "link", "score", "model")


class _Correcting(Asking):
    """Every item with a text is in the pool, with a row for each span of each `model`."""

    def population(self, connection: Connection) -> pl.DataFrame:
        texts = bulk.read_items(connection, ["text"]).drop_nulls().sort("item")
        return pools.with_groups(connection, texts).join(
            self._scores(connection), "item", "left", maintain_order="left"
        )

    def more(self, number: int) -> list[Task]:
        ids, overlap = self.audit.ask(number).tolist(), self.options["overlap"]
        return [
            Task(item, Reason.AUDIT, overlap, spans=spans_text(marks))
            for item, marks in zip(ids, self.audit.predicted(ids), strict=True)
        ]

    def _agreed(self, known: pl.DataFrame) -> dict[str, object] | None:
        """The earlier answers on which nobody differs."""
        marked = known.drop_nulls("spans").join(self.pool, "item", "semi").unique(["item", "spans"])
        agreed = marked.filter(pl.col("item").is_unique()).select("item", "spans")
        return {item: self._read(spans) for item, spans in agreed.iter_rows()} or None

    def _items(self) -> tuple[Sheet, dict[str, Any] | None]:
        """The texts, and the heuristics' picks."""
        items = self.pool.drop(_SPAN).unique("item", maintain_order=True)
        texts = read_table(items.drop(f"^{LIKELY}.*$"), name="the project's items")
        return texts, self._picks(items)

    def _spans(self, model: str) -> Sheet:
        rows = self.pool.filter(model=self.options[model]).select("item", *_SPAN[:-1])
        return self._sheet(rows.filter(SAYS_SOMETHING), model)

    def _scores(self, connection: Connection) -> pl.DataFrame:
        each = []
        for name in filter(None, self._names):
            spans = frames.read(connection, frames.SPANS, name)
            assert spans is not None
            each.append(spans.with_columns(model=pl.lit(name)).select("item", *_SPAN))
        return pl.concat(each)

    def _read(self, vote: str | None) -> object:
        return None if vote is None else list(spans_from(vote) or ())


class SpanSource(_Correcting):
    """One model's spans and links: measure them, or hold them to a goal."""

    takes = ("precision", "recall", "stage", "only_precision", "likely")

    def begin(self, known: pl.DataFrame) -> None:
        from crywolf.jobs.spans.extraction import Extraction

        texts, likely = self._items()
        question = self._chosen("precision", "recall", "stage", "threshold", "only_precision")
        self.audit = Extraction(
            self._spans("model"), texts, likely=likely, known=self._agreed(known), **question
        )

    def results(self) -> list[Result]:
        found, model = self.audit.decision(), self.options["model"]
        return [found if model == DEFAULT_MODEL else replace(found, model=model)]

    def _loaded(self, state: Any) -> Any:
        from crywolf.jobs.spans.extraction import Extraction

        texts, likely = self._items()
        return Extraction.load(state, self._spans("model"), texts, likely=likely)


class SpanComparisonSource(_Correcting):
    """Two models' spans in the same texts: which is better."""

    takes = ("against", "against_threshold", "by", "stage", "measure_all")

    def begin(self, known: pl.DataFrame) -> None:
        from crywolf.jobs.spans.comparison import SpanComparison

        self.audit = SpanComparison(
            *self._inputs(),
            names=self._names,
            threshold=self._thresholds,
            known=self._agreed(known),
            **self._chosen("by", "stage", "measure_all"),
        )

    def _loaded(self, state: Any) -> Any:
        from crywolf.jobs.spans.comparison import SpanComparison

        return SpanComparison.load(state, *self._inputs())

    def _inputs(self) -> tuple[Sheet, Sheet, Sheet]:
        return self._spans("model"), self._spans("against"), self._items()[0]
