"""Ratings from an ordinary table or another tool's export, in one form for the store."""

import json
from dataclasses import dataclass, replace

import polars as pl
from sqlalchemy import Connection

from crywolf.data import Sheet, class_key
from crywolf.data.cells import class_codes, id_texts, numbers, rater_codes
from crywolf.data.classes import limit_classes
from crywolf.data.rows import require_rows
from crywolf.data.score_tables import design_of
from crywolf.data.wide import stacked
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import entries
from crywolf.project.cards import spans_from, spans_text
from crywolf.project.export_items import project_ids
from crywolf.project.frame_import import gold_rows
from crywolf.project.item_import import mention_items
from crywolf.project.item_rows import checked_ids, mentioned_items, storable
from crywolf.project.settings import Settings
from crywolf.results import Account
from crywolf.store import bulk
from crywolf.store.schema import Reason
from crywolf.tools.export import Export

UNNAMED, WHY = "unnamed", "asked_for"
"""The rater of a table that names none, and the column in which `export` keeps each reason."""
_TEXTS = ("item", "rater", "label", "spans", "round", "time", "note", "origin", "batch", "reason")
_BLANK = pl.DataFrame(
    schema={
        **dict.fromkeys(_TEXTS, pl.String),
        **{"seconds": pl.Float64, "weight": pl.Float64, "skipped": pl.Boolean},
    }
)


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """`rows` has the columns of `_BLANK`. A skip is among them, and `account` leaves it out.

    `withdrawn` are the origins of answers that their tool has since rejected.
    """

    rows: pl.DataFrame
    items: pl.DataFrame
    account: Account
    gold: pl.DataFrame | None = None
    withdrawn: tuple[str, ...] = ()


def from_table(sheet: Sheet, rater: str | None, raters: list[str]) -> Incoming:
    """A row for each rating, or a column for each rater."""
    require_rows(sheet.account)
    whole, wide = sheet, raters or (sheet.find("rater") is None and sheet.find("label") is None)
    if wide:
        checked_ids(sheet)
        sheet, _ = stacked(sheet, raters)
    codes, classes, blanks = class_codes(sheet, sheet.require("label"))
    labels = pl.Series("label", [*classes, None], pl.String).gather(codes % (len(classes) + 1))
    spans = _column(sheet, "spans")
    blank = labels.is_null() if spans is None else labels.is_null() & spans.is_null()
    sheet, account = sheet.without(blank, "blank"), sheet.account
    for why, number in (blanks if spans is None else {"blank": int(blank.sum())}).items():
        account = account.without(number, why)
    require_rows(account)
    rows = pl.DataFrame([checked_ids(sheet), labels.filter(~blank), *_details(sheet)])
    rows = _filled(rows.with_columns(rater=_raters(sheet, rater), skipped=False))
    occasion = pl.col("round").is_not_null() | pl.col("time").is_not_null()
    distinct = rows.filter(pl.struct(*_TEXTS).is_first_distinct() | ~occasion)
    has_gold = (truth := sheet.find("gold")) is not None and truth.is_not_null().any()
    return Incoming(
        rows=distinct,
        items=mentioned_items(whole if wide else sheet),
        account=account.without(rows.height - distinct.height, "repeated"),
        gold=gold_rows(sheet, "gold")[0] if has_gold else None,
    )


def from_export(connection: Connection, export: Export) -> Incoming:
    """Where the tool kept none of the user's ids, items are found by their text."""
    items = project_ids(connection, export.items, own_ids=export.own_ids)
    own = pl.col("item").replace(items["item"], items["ours"])
    given = export.ratings
    spans = [
        None if each is None else json.dumps(sorted([s["start"], s["end"], None] for s in each))
        for each in given["spans"].to_list()
    ]
    rows = given.with_columns(
        own,
        pl.col("rater").fill_null(UNNAMED),
        pl.col("time").dt.strftime("%Y-%m-%dT%H:%M:%SZ"),
        storable(given["note"]),
        spans=pl.Series(spans, dtype=pl.String),
    )
    gold = export.gold.drop_nulls("label").select(own, "label").unique(maintain_order=True)
    return Incoming(
        rows=_filled(rows.rename({"key": "origin"})),
        items=items.select(own, "text").unique("item", keep="first", maintain_order=True),
        account=export.account,
        gold=gold if gold.height else None,
        withdrawn=export.withdrawn,
    )


def with_reasons(rows: pl.DataFrame, random_sample: bool, source: str) -> pl.DataFrame:
    """A reason that came with the rows stands, so steered labels stay steered in any project."""
    plain = pl.col("reason").fill_null(Reason.HISTORY.value)
    chosen = pl.col("batch").is_not_null() | ~plain.is_in(
        [Reason.HISTORY.value, Reason.SAMPLE.value]
    )
    if random_sample and rows.select(chosen.any()).item():
        raise CrywolfError(
            f"{source} has answers to an audit or a study, whose items are no plain random sample.",
            f"Leave out {option('random_sample')}.",
        )
    return rows.with_columns(reason=pl.lit(Reason.SAMPLE.value) if random_sample else plain)


def checked_rows(connection: Connection, incoming: Incoming, notes: list[str]) -> pl.DataFrame:
    """The rows in the project's classes, once their items exist."""
    source = incoming.account.source
    notes += mention_items(connection, incoming.items, source) if incoming.items.height else []
    rows = in_project_classes(connection, incoming.rows, source)
    return _with_checked_spans(connection, rows, source)


def in_project_classes(connection: Connection, rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """`rows` with each label in the project's spelling. Classes that nobody declared may grow."""
    settings = Settings.read(connection)
    known = {class_key(name): name for name in settings.classes}
    labels = rows["label"].drop_nulls().unique().sort().to_list()
    if strays := [label for label in labels if class_key(label) not in known]:
        if not settings.inferred:
            raise CrywolfError(
                f"{source} has the labels {listing(strays)}, and the project's classes are "
                f"{listing(settings.classes)}. Nothing was added.",
                "Correct the file, or list every class with: crywolf settings --classes A,B,C",
            )
        for label in strays:
            known.setdefault(class_key(label), label)
        limit_classes(len(known), "The project")
        replace(settings, classes=tuple(known.values())).write(connection)
    spelt = {label: known[class_key(label)] for label in labels}
    return rows.with_columns(pl.col("label").replace(spelt))


def _with_checked_spans(connection: Connection, rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """`rows`, once every span has been found to lie in the project's text of its item."""
    if rows["spans"].is_null().all():
        return rows
    texts = dict(bulk.read_items(connection, ["text"], rows["item"].unique()).iter_rows())
    checked = []
    for item, given in rows.select("item", "spans").iter_rows():
        try:
            spans = spans_from(given)
            checked.append(spans and entries.spans_in(spans, texts[item] or ""))
        except (ValueError, TypeError, RecursionError):
            raise CrywolfError(
                f"{source} has spans that do not fit the text of the item {listing([item])}.",
                "Add the items first, with the texts that were marked. In a table, write spans as "
                "[[start, end, link], ...].",
            ) from None
    return rows.with_columns(spans=pl.Series(map(spans_text, checked), dtype=pl.String))


def _filled(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([_BLANK, rows], how="diagonal_relaxed")


def _column(sheet: Sheet, name: str) -> pl.Series | None:
    found = (c for c in sheet.frame if c.name.lower() == name and not c.dtype.is_nested())
    return next((storable(column.cast(pl.String)).rename(name) for column in found), None)


def _details(sheet: Sheet) -> list[pl.Series]:
    details = [c for name in ("spans", "note") if (c := _column(sheet, name)) is not None]
    for role in ("round", "time"):
        if (column := sheet.find(role)) is not None:
            details.append(storable(id_texts(column)).rename(role))
    if (column := _column(sheet, "seconds")) is not None:
        details.append(column.cast(pl.Float64, strict=False).fill_nan(None))
    if (column := sheet.find("weight")) is not None and column.is_not_null().any():
        weights = pl.Series("weight", numbers(sheet, column), nan_to_null=True)
        given = weights.fill_null(1).to_frame()
        design_of(replace(sheet, frame=given, columns={"weight": "weight"}))  # Refuses bad ones.
        details.append(weights)
    if (column := _column(sheet, WHY)) is not None:
        details.append(column.fill_null(Reason.HISTORY.value).rename("reason"))
    return details


def _raters(sheet: Sheet, rater: str | None) -> pl.Expr | pl.Series:
    if sheet.find("rater") is None:
        return pl.lit(rater or UNNAMED)
    if rater is not None:
        raise CrywolfError(
            f"{sheet.account.source} names its raters itself.", f"Leave out {option('rater')}."
        )
    codes, names = rater_codes(sheet)
    return names.gather(codes)
