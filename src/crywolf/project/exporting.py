"""Everything in a project as files, and batches of tasks for other tools."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from sqlalchemy import Connection, select

from crywolf.data import read_table, write_table
from crywolf.data.saving import write_json
from crywolf.errors import CrywolfError, listing
from crywolf.project.cards import Card
from crywolf.project.item_rows import CONTENT, expanded
from crywolf.project.rating_rows import WHY
from crywolf.project.settings import Settings
from crywolf.project.sources import Job
from crywolf.project.work import Work
from crywolf.store import bulk, frames, jobs, queue
from crywolf.store.database import Turn
from crywolf.store.schema import Outcome, imports
from crywolf.tables import exports
from crywolf.tools.export import SPANS
from crywolf.tools.tool import Batch

if TYPE_CHECKING:
    from crywolf.tables.exports import Written

FORMATS = ("csv", "parquet", "jsonl")
AWAY_DAYS = 7
_SAID = ["label", "spans", "round", "time", "seconds", "note", "weight", "reason"]


class Exporting(Work):
    def export(self, folder: str | os.PathLike[str], *, format: str = "csv") -> list[Path]:
        """Write all that the project holds, but its secret links, to a new or empty folder.

        `add` reads items, scores, spans, ratings, gold and split back. The rest is the record:
        every row of ratings with edits and undos, each job's pool, and how it was drawn.
        """
        if format not in FORMATS:
            raise CrywolfError(
                f"There is no format {listing([format])}.", f"Use {listing(FORMATS)}."
            )
        home = _empty_folder(folder)
        with _all_or_none() as saved, self._database.reading() as connection:
            for name, table in _tables(connection):
                self.on_progress(f"Writing {name}", 0, None)
                write_table(table, path := home / f"{name}.{format}")
                saved.append(path)
            write_json(_record(connection), path := home / "project.json", indent=1)
        return [*saved, path]

    def export_batch(
        self,
        path: str | os.PathLike[str],
        *,
        job: str | None = None,
        size: int | None = None,
        rater: str | None = None,
    ) -> "Written":
        """Write a job's next tasks for Label Studio (.json), Prodigy (.jsonl) or a spreadsheet.

        `add_ratings` brings the answers back. The labelling page leaves these tasks alone for a
        week, or until `take_back`. `size` is 50 by default, or all of a study. In a study each
        rater gets a file of their own, with their name after the file's, unless one `rater` is
        named. No file is overwritten, since it may hold answers.
        """
        from crywolf.jobs.design import MOST_LABELS
        from crywolf.metrics.goal import whole_number

        with self._thinking:
            with self._database.reading() as connection:
                found = self._job(connection, job)
                who = None if rater is None else self._rater_id(connection, rater)
                usual = MOST_LABELS if found.kind == "study" else 50
                size = whole_number("size", usual if size is None else size, least=1)
                lacking = size - len(queue.free_tasks(connection, found.id, who, size))
            self._advance(found.id, lacking)
            with _all_or_none() as saved, self._database.writing(Turn.CLAIM) as connection:
                files = {rater: Path(os.path.expanduser(path))}  # noqa: PTH111
                if rater is None and found.kind == "study":
                    files = _file_each(files[None], jobs.awaited(connection, found.id))
                for name, file in files.items():
                    who = None if name is None else self._rater_id(connection, name)
                    if ids := queue.free_tasks(connection, found.id, who, size):
                        jobs.send_away(connection, ids, time.time() + AWAY_DAYS * 24 * 3600)
                        batch = _batch(connection, found, ids, name)
                        written = exports.write_batch(batch, _new_file(file))
                        saved += written.paths
                if not saved:
                    raise CrywolfError(
                        f"{found.name} has no task left to hand out.",
                        "See why with: crywolf status. To take back earlier batches: crywolf "
                        "export --take-back",
                    )
        return replace(written, paths=tuple(saved))

    def masked(self, likely: Mapping[str, re.Pattern[str]]) -> Any:
        """The items' texts without these patterns, for a model to score. See `cw.mask`."""
        from crywolf.jobs.mask import mask

        with self._database.reading() as connection:
            texts = bulk.read_items(connection, ["text", "position"]).sort("position")
        return mask(read_table(texts.drop("position"), name="the project"), likely)

    def take_back(self, job: str | None = None) -> int:
        """Take a job's unanswered tasks back from other tools, and count them."""
        with self._database.writing(Turn.CLAIM) as connection:
            tasks = jobs.tasks_of(connection, self._job(connection, job).id)
            ids = [t.id for t in tasks if t.away_until > time.time() and t.answers < t.wanted]
            jobs.send_away(connection, ids, 0)
        return len(ids)


def _tables(connection: Connection) -> Iterator[tuple[str, pl.DataFrame]]:
    items = bulk.read_items(connection, ["position", *CONTENT]).sort("position").drop("position")
    yield "items", expanded(items)
    del items
    for kind in (frames.SCORES, frames.SPANS):
        if each := _stacked(connection, kind, "model"):
            yield kind, pl.concat(each, how="diagonal_relaxed")
    for kind in (frames.GOLD, frames.SPLIT):
        if (table := frames.read(connection, kind)) is not None:
            yield kind, table
    every = ["id", "supersedes", "outcome", "flagged", *_SAID, "recorded"]
    log = bulk.read_ratings(connection, every)
    live = log.filter(outcome=Outcome.ANSWER.value).select("item", "rater", "id", *_SAID)
    live = live.filter(~pl.col("id").is_in(log["supersedes"].drop_nulls().implode())).drop("id")
    if live.height:
        live = live.sort("item", maintain_order=True)
        given = (c for c in live if c.name == "label" or c.is_not_null().any())
        yield "ratings", live.select(given).rename({"reason": WHY})
    if log.height:
        yield "rating-log", log.rename({"reason": WHY})
    if each := _stacked(connection, frames.POOL, "job"):
        yield "pools", pl.concat(each, how="diagonal_relaxed")


def _stacked(connection: Connection, kind: str, column: str) -> list[pl.DataFrame]:
    tables = {name: frames.read(connection, kind, name) for name in frames.names(connection, kind)}
    return [t.with_columns(pl.lit(n).alias(column)) for n, t in tables.items() if t is not None]


def _record(connection: Connection) -> dict[str, Any]:
    logged = connection.execute(select(imports).order_by(imports.c.id))
    return {
        "settings": asdict(Settings.read(connection)),
        "imports": [{**row._asdict(), "account": json.loads(row.account)} for row in logged],
        "jobs": [
            {**vars(Job.of(row)), "state": jobs.state_of(connection, row.id)}
            for row in jobs.every_job(connection)
        ],
    }


@contextmanager
def _all_or_none() -> Iterator[list[Path]]:
    """A list for the files written, which go on an error. Half could be mistaken for the whole."""
    saved: list[Path] = []
    try:
        yield saved
    except BaseException:
        for path in saved:
            path.unlink(missing_ok=True)
        raise


def _file_each(path: Path, raters: Iterable[str]) -> dict[str | None, Path]:
    """File names with nothing in them that a shell or a file system would treat specially."""
    words = {rater: re.sub(r"\W+", "-", rater).strip("-")[:50] for rater in raters}
    if len({word.casefold() for word in words.values()}) < len(words):
        words = {rater: f"{place}-{words[rater]}" for place, rater in enumerate(words, 1)}
    return {
        rater: path.parent / f"{path.stem}-{word}{path.suffix}" for rater, word in words.items()
    }


def _new_file(path: Path) -> Path:
    if os.path.lexists(path):
        raise CrywolfError(
            f"{path} exists and may hold answers, so no batch was written.",
            "Give the batch a new name.",
        )
    with suppress(OSError):  # Writing the file will say what is wrong.
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _empty_folder(folder: str | os.PathLike[str]) -> Path:
    home, hint = Path(os.path.expanduser(folder)), "Name a new folder."  # noqa: PTH111
    try:
        home.mkdir(parents=True, exist_ok=True)
        if any(home.iterdir()):
            raise CrywolfError(f"{home} is not empty, and was left as it is.", hint)
    except OSError as error:
        raise CrywolfError(f"Cannot use the folder {home}: {error.strerror}.", hint) from None
    return home


def _batch(connection: Connection, job: Job, ids: list[int], rater: str | None) -> "Batch":
    """Only what the cards would show."""
    settings = Settings.read(connection)
    lots = (queue.cards(connection, ids[at : at + 10_000]) for at in range(0, len(ids), 10_000))
    cards = {row.item: Card.of(row, settings) for lot in lots for row in lot}
    rows = [
        {**c.fields, "item": item, "text": c.text, "image": c.image} for item, c in cards.items()
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    table, classes = table.select(c for c in table if c.is_not_null().any()), settings.classes
    if any(card.kind == "spans" for card in cards.values()):
        if any(span.link for card in cards.values() for span in card.spans):
            raise CrywolfError(
                f"{job.name} checks links, which other tools would lose.", "Run: crywolf serve"
            )
        classes = ("span",)
        marks = [
            [{"start": s.start, "end": s.end, "label": "span"} for s in c.spans]
            for c in cards.values()
        ]
        table = table.with_columns(spans=pl.Series(marks, dtype=SPANS))
    return Batch(
        name=job.name, items=table, classes=classes, question=settings.question or None, rater=rater
    )
