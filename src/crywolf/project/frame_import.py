"""Scores, spans, gold labels and splits into the store: tables with one truth for each item."""

from dataclasses import replace as changed

import numpy as np
import polars as pl
from sqlalchemy import Connection

from crywolf.data import Sheet, read_scores
from crywolf.data.cells import class_codes, id_texts, required_ids, without_blanks
from crywolf.data.options import Missing, Need
from crywolf.data.roles import column_named
from crywolf.data.spans import checked_spans, item_column, one_row_each, span_column
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools
from crywolf.project.entries import name_of
from crywolf.project.item_import import Merged
from crywolf.project.settings import Settings
from crywolf.results import Account
from crywolf.store import bulk, frames

DEFAULT_MODEL = "model"
_HINTS = dict.fromkeys(
    (frames.SCORES, frames.SPANS),
    f"For another model or version, give it a name with {option('model')}. ",
)


def has_spans(sheet: Sheet) -> bool:
    return all(span_column(sheet, role) is not None for role in ("start", "end"))


def merge_models(
    connection: Connection,
    sheet: Sheet,
    model: str | None,
    *,
    spans: bool = False,
    missing: Missing,
    utf16: bool = False,
    replace: bool,
) -> tuple[str, Merged, list[Account]]:
    """Store each model's scores or spans. Gives what they are, the counts and each account."""
    kind, merged, accounts = frames.SPANS if spans else frames.SCORES, Merged(), []
    settings, each = Settings.read(connection), _by_model(connection, sheet, model)
    for name, own in each.items():
        rows, account = (
            _span_rows(connection, own, utf16) if spans else _score_rows(own, settings, missing)
        )
        merged += merge_frame(connection, kind, name, rows, sheet.account.source, replace)
        accounts.append(account)
    return f"{kind} of {listing(list(each))}", merged, accounts


def _by_model(connection: Connection, sheet: Sheet, model: str | None) -> dict[str, Sheet]:
    """Each model's rows. `model` picks one from a table of several, or else names the table's."""
    known = {name.lower(): name for name in pools.models(connection)}

    def spelt(name: str) -> str:
        return known.setdefault(name_of(name, "a model's name").lower(), name.strip())

    if (column := sheet.find("model")) is not None:
        codes, names = required_ids(sheet, column, "model")
        if model is None or len(names) > 1:
            wanted = [n for n in names if model is None or n.lower() == model.strip().lower()]
            if not wanted or len({n.lower() for n in wanted}) < len(wanted):
                raise CrywolfError(
                    f"{sheet.account.source} has the models {listing(names.to_list(), most=20)}.",
                    f"Spell each one way, and pick one with {option('model')} or take them all.",
                )
            each = {
                n: sheet.without(codes != names.index_of(n), "from other models") for n in wanted
            }
            return {spelt(n): _alone(own, n) if len(each) > 1 else own for n, own in each.items()}
    if model is None and len(known) > 1:
        pools.model_named(connection, None)
    return {spelt(model or next(iter(known.values()), DEFAULT_MODEL)): sheet}


def _alone(sheet: Sheet, model: str) -> Sheet:
    """Where every model is taken, the other models' rows are not left out."""
    left_out, account = dict(sheet.account.left_out), sheet.account
    rows = account.rows - left_out.pop("from other models")
    source = f"{account.source}, model {listing([model])}"
    return changed(sheet, account=changed(account, source=source, rows=rows, left_out=left_out))


def _score_rows(sheet: Sheet, settings: Settings, missing: Missing) -> tuple[pl.DataFrame, Account]:
    scores = read_scores(
        sheet,
        Need(named=True, unseen=False, classes=settings.classes or None),
        positive=settings.positive or None,
        missing=missing,
    )
    values = pl.Series(np.where(np.isinf(scores.values), np.nan, scores.values), nan_to_null=True)
    weights = {} if scores.weights is None else {"weight": scores.weights}
    return pl.DataFrame({"item": scores.items, "score": values, **weights}), scores.account


def _span_rows(connection: Connection, sheet: Sheet, utf16: bool) -> tuple[pl.DataFrame, Account]:
    texts = bulk.read_items(connection, ["text"], item_column(sheet).unique())
    spans = checked_spans(sheet, texts.drop_nulls(), utf16=utf16)
    return spans.frame, spans.account


def gold_rows(sheet: Sheet, role: str) -> tuple[pl.DataFrame, Account]:
    codes, classes, blanks = class_codes(sheet, sheet.require(role))
    sheet, codes = without_blanks(sheet, codes, blanks)
    labels = pl.Series("label", classes).gather(codes)
    return _distinct(sheet, pl.DataFrame([item_column(sheet), labels]))


def split_rows(sheet: Sheet) -> tuple[pl.DataFrame, Account]:
    names = sheet.frame.columns
    named = next((name for name in names if name.lower() in ("side", "split")), "side")
    sides = id_texts(sheet.frame[column_named(names, named, sheet.account.source)])
    sides = sides.str.to_lowercase().fill_null("").rename("side")
    if (strange := ~sides.is_in(["train", pools.TEST])).any():
        raise CrywolfError(
            f"{sheet.where(strange.arg_true()[0])} has neither train nor test as its side.",
            "Write train for every item that a model was trained or tuned on, and test for others.",
        )
    rows = pl.DataFrame([item_column(sheet), sides])
    if (groups := sheet.find("group")) is not None:
        rows = rows.select("item", id_texts(groups).alias("group"), "side")
    return _distinct(sheet, rows)


def merge_frame(
    connection: Connection, kind: str, name: str, rows: pl.DataFrame, source: str, replace: bool
) -> Merged:
    """Add the rows of new items. An item that has other rows already needs `replace`."""
    other = {frames.SCORES: frames.SPANS, frames.SPANS: frames.SCORES}.get(kind)
    if other and name in frames.names(connection, other):
        raise CrywolfError(f"The model {listing([name])} has {other}, not {kind}.", _HINTS[kind])
    old = frames.read(connection, kind, name)
    if old is None:
        frames.append(connection, kind, name, rows)
        return Merged(rows.height, 0, 0)
    fresh = rows.join(old, "item", "anti", maintain_order="left")
    differing = pools.differing(rows.join(old, "item", "semi"), old.join(rows, "item", "semi"))
    if differing.height and not replace:
        raise CrywolfError(
            f"{source} differs from the project's {kind}{' of ' + listing([name]) if name else ''} "
            f"on the items {listing(differing['item'].to_list(), most=3)}. Nothing was added.",
            f"{_HINTS.get(kind, '')}To correct the project's, use {option('replace')}.",
        )
    corrected = rows.join(differing, "item", "semi", maintain_order="left")
    if corrected.height:
        kept = old.join(differing, "item", "anti", maintain_order="left")
        every = pl.concat([kept, corrected, fresh], how="diagonal_relaxed")
        frames.replace(connection, kind, name, every)
    else:
        frames.append(connection, kind, name, fresh)
    return Merged(fresh.height, corrected.height, rows.height - fresh.height - corrected.height)


def _distinct(sheet: Sheet, rows: pl.DataFrame) -> tuple[pl.DataFrame, Account]:
    distinct = one_row_each(sheet, rows)
    return distinct, sheet.account.without(rows.height - distinct.height, "repeated")
