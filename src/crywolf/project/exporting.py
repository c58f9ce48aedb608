"""Everything in a project as files, and batches of tasks for other tools."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import polars as pl
from sqlalchemy import Connection, and_, select

from crywolf.data.formats.format import Frame
from crywolf.data.formats.registry import WRITERS
from crywolf.data.saving import write_json
from crywolf.data.verdicts import NO, YES
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.design import MOST_LABELS
from crywolf.metrics.goal import whole_number
from crywolf.project import pools, queues, samples
from crywolf.project.cards import Card
from crywolf.project.items import CONTENT, Progress
from crywolf.project.pools import WEIGHT, Mark, Model, expanded
from crywolf.project.ratings import WHY
from crywolf.project.runner import Record, Runner, named
from crywolf.project.scores import AS_EXPORTED
from crywolf.project.settings import Settings
from crywolf.store import bulk, frames, jobs, people, queue, rules
from crywolf.store.database import Database, Turn
from crywolf.store.schema import imports, ratings
from crywolf.tables import exports
from crywolf.tools.export import SPANS
from crywolf.tools.tool import Batch

if TYPE_CHECKING:
    from crywolf.tables.exports import Written

FORMATS = ("csv", "parquet", "jsonl")
AWAY_DAYS, _USUAL_BATCH = 7, 50
_DRAFT, _RECORD = ".crywolf-unfinished-", "project.json"
_SAID = ["label", "spans", "round", "time", "seconds", "note", "weight", "reason"]


def export(
    database: Database, folder: str | os.PathLike[str], format: str, tell: Progress
) -> list[Path]:
    if format not in FORMATS:
        raise CrywolfError(f"There is no format {listing([format])}.", f"Use {listing(FORMATS)}.")
    home, names = Path(os.path.expanduser(folder)), []  # noqa: PTH111 (Path's version can raise)
    with (
        _whole_folder(home) as draft,
        TemporaryDirectory(dir=draft) as spool,
        database.reading() as connection,
    ):
        for name, table in _tables(connection, Path(spool)):
            tell(f"Writing {name}", 0, None)
            names.append(f"{name}.{format}")
            WRITERS[f".{format}"](table, draft / names[-1])
        write_json(_record(connection), draft / _RECORD, indent=1)
    return [home / name for name in (*names, _RECORD)]


def export_batch(
    runner: Runner,
    path: str | os.PathLike[str],
    job: str | None,
    size: int | None,
    rater: tuple[str, int] | None,
    tool: str | None,
) -> "Written":
    """`rater` is a name and its id."""
    (name, who), path = rater or (None, None), Path(os.path.expanduser(path))  # noqa: PTH111
    with runner.thinking:
        with runner.database.reading() as connection:
            found = named(connection, job)
        with runner.opened(found.name) as work:
            team = work.team()
        with runner.database.reading() as connection:
            usual = MOST_LABELS if found.type.by_rater or team else _USUAL_BATCH
            size = whole_number("size", usual if size is None else size, least=1)
            lacking = size - len(queue.free_tasks(connection, found.id, who, size))
        runner.advance(found.id, lacking)
        with _all_or_none() as saved, runner.database.writing(Turn.CLAIM) as connection:
            files = {name: path}
            if rater is None and found.type.by_rater:
                files = _file_each(path, jobs.awaited(connection, found.id))
            hands: dict[str | None, list[int]] = {}
            if rater is None and team:
                files, members = _file_each(path, team), people.enrol(connection, team)
                each = queue.dealt(connection, found.id, [members[name] for name in team], size)
                hands = dict(zip(team, each, strict=True))
            for name, file in files.items():
                who = None if name is None else people.find(connection, name.strip())
                if (
                    ids := hands[name]
                    if hands
                    else queue.free_tasks(connection, found.id, who, size)
                ):
                    jobs.send_away(connection, ids, time.time() + AWAY_DAYS * 24 * 3600)
                    written = exports.write_batch(
                        _batch(connection, found, ids, name), _new_file(file), tool
                    )
                    saved += written.paths
            if not saved:
                raise CrywolfError(
                    f"{found.name} has no task left to hand out.",
                    "See why with: crywolf status. To take back earlier batches: crywolf "
                    "export --take-back",
                )
    return replace(written, paths=tuple(saved))


def _tables(connection: Connection, spool: Path) -> Iterator[tuple[str, Frame]]:
    with closing(bulk.item_lots(connection, CONTENT)) as lots:
        items = _spooled(map(expanded, lots), spool)
    trained = pools.marked(connection, Mark.TRAINED).unique().with_columns(was_trained_on=True)
    if trained.height:
        items = items.drop("was_trained_on", strict=False)
        items = items.join(trained.lazy(), "item", "left", maintain_order="left")
        items = items.with_columns(pl.col("was_trained_on").fill_null(False))
    yield "items", items
    found: dict[str, list[pl.LazyFrame]] = {}
    for rule in Settings.read(connection).rules or [None]:
        with rules.through(connection, rule):
            for name, table in _of_one_question(connection, spool):
                own = table if rule is None else _on_rule(table, rule)
                found.setdefault(name, []).append(own)
    for name, parts in found.items():
        yield name, pl.concat(parts, how="diagonal_relaxed")
    if (sides := frames.read(connection, frames.SPLIT)) is not None:
        yield frames.SPLIT, sides
    if bulk.has_any(connection, ratings):
        every = ["id", "supersedes", "outcome", "flagged", *_SAID, "recorded"]
        with closing(bulk.rating_lots(connection, every, by_item=False)) as lots:
            log = _spooled(lots, spool)
        yield "rating-log", log.rename({"reason": WHY})
    if each := [_spooled([pool], spool) for pool in _stacked(connection, frames.POOL, "job")]:
        yield "pools", pl.concat(each, how="diagonal_relaxed")


def _spooled(lots: Iterable[pl.DataFrame], spool: Path) -> pl.LazyFrame:
    """The lots as one table, which waits on disk: its columns are known only after the last."""
    parts = []
    for lot in lots:
        file = spool / f"{os.urandom(8).hex()}.arrow"
        lot.write_ipc(file, compression="lz4", record_batch_size=bulk.ROWS_AT_ONCE)
        parts.append(pl.scan_ipc(file, glob=False))
    return pl.concat(parts, how="diagonal")


def _of_one_question(connection: Connection, spool: Path) -> Iterator[tuple[str, pl.LazyFrame]]:
    """The tables that `add` reads back, some in several parts."""
    for name in frames.names(connection, frames.SCORES):
        yield frames.SCORES, _spooled([_as_imported(connection, name)], spool)
    for kind in (frames.SPANS, frames.PICKS):
        yield from ((kind, _spooled([t], spool)) for t in _stacked(connection, kind, "model"))
    if (gold := frames.read(connection, frames.GOLD)) is not None:
        yield frames.GOLD, gold.lazy()
    unknown = and_(*samples.SKIPPED_IN_SAMPLE)
    lots = bulk.rating_lots(connection, ["id", *_SAID], bulk.LIVE | unknown, by_item=True)
    with closing(lots):
        live = queues.exported(connection, _spooled(lots, spool).drop("id"))
    if (filled := live.count().collect())["item"].item():
        given = (c.name for c in filled if c.name == "label" or c.item())
        yield "ratings", live.select(given).rename({"reason": WHY, "weight": WEIGHT}, strict=False)


def _on_rule(table: pl.LazyFrame, rule: str) -> pl.LazyFrame:
    """A rule's rows, with its name beside each item, and its classes as yes and no."""
    label = pl.col("^label$").replace(rules.classes_of(rule), [YES, NO])
    return table.with_columns(label).select("item", pl.lit(rule).alias("rule"), pl.exclude("item"))


def _as_imported(connection: Connection, name: str) -> pl.DataFrame:
    """A model's scores as they came, with columns for the options that they need."""
    scores, negated = pools.scores_of(connection, name), Model.read(connection, name).negated
    needs = {"missing": scores["score"].has_nulls(), "lower_is_positive": negated}
    said = {key: pl.lit(value) for key, value in AS_EXPORTED.items() if needs[key]}
    score = 0 - pl.col("score") if negated else pl.col("score")
    return scores.with_columns(score=score, model=pl.lit(name), **said)


def _stacked(connection: Connection, kind: str, column: str) -> Iterator[pl.DataFrame]:
    for name in frames.names(connection, kind):
        if (table := frames.read(connection, kind, name)) is not None:
            yield table.with_columns(pl.lit(name).alias(column))


def _record(connection: Connection) -> dict[str, Any]:
    logged = connection.execute(select(imports).order_by(imports.c.id))
    return {
        "settings": asdict(Settings.read(connection)),
        "imports": [{**row._asdict(), "account": json.loads(row.account)} for row in logged],
        "jobs": [
            {
                **row._asdict(),
                "options": json.loads(row.options),
                "drained": bool(row.drained),
                "closed": bool(row.closed),
                "state": jobs.state_of(connection, row.id),
            }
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


@contextmanager
def _whole_folder(home: Path) -> Iterator[Path]:
    """A hidden folder to write in, which takes the place of a new `home` at one stroke.

    An empty folder that exists may be in use, so the files move into it, with the record last.
    """
    exists = os.path.lexists(home)
    draft = (home if exists else home.parent) / f"{_DRAFT}{os.urandom(6).hex()}"
    try:
        if exists and any(not each.name.startswith(_DRAFT) for each in home.iterdir()):
            raise CrywolfError(f"{home} is not empty, and was left as it is.", "Name a new folder.")
        draft.mkdir(parents=True)
        yield draft
        if not exists:
            draft.rename(home)
            return
        for file in sorted(draft.iterdir(), key=lambda each: each.name == _RECORD):
            file.rename(home / file.name)
    except (OSError, pl.exceptions.ComputeError) as error:  # The second is Parquet's full disk.
        reason = getattr(error, "strerror", None) or error
        raise CrywolfError(
            f"Cannot use the folder {home}: {reason}.", "Name a new folder, on a disk with room."
        ) from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _batch(connection: Connection, job: Record, ids: list[int], rater: str | None) -> "Batch":
    """Only what the cards would show."""
    settings = Settings.whole(connection)
    lots = (queue.cards(connection, ids[at : at + 10_000]) for at in range(0, len(ids), 10_000))
    cards = {row.item: Card.of(row, settings) for lot in lots for row in lot}
    rows = [
        {**c.fields, "item": item, "text": c.text, "image": c.image} for item, c in cards.items()
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    table, classes = table.select(c for c in table if c.is_not_null().any()), settings.classes
    asked = settings.rules
    if any(card.kind == "spans" for card in cards.values()):
        if any(span.link for card in cards.values() for span in card.spans):
            raise CrywolfError(
                f"{job.name} checks links, which other tools would lose.", "Run: crywolf serve"
            )
        classes, asked = ("span",), ()
        marks = [
            [{"start": s.start, "end": s.end, "label": "span"} for s in c.spans]
            for c in cards.values()
        ]
        table = table.with_columns(spans=pl.Series(marks, dtype=SPANS))
    return Batch(
        name=job.name,
        items=table,
        classes=classes,
        rules=asked,
        question=settings.question or None,
        rater=rater,
    )
