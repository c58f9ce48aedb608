"""Scores, spans and splits into the store: tables with one truth for each item."""

from dataclasses import replace as changed

import numpy as np
import polars as pl
from sqlalchemy import Connection

from crywolf.data.by_rule import RuleSheet
from crywolf.data.cells import id_texts, item_column, required_ids
from crywolf.data.classes import EVIDENT, class_key, several
from crywolf.data.extract import extracted
from crywolf.data.limits import require_rows
from crywolf.data.roles import OUTPUT_ROLES, column_named, says, side_of
from crywolf.data.scores import Need, Reading
from crywolf.data.scores.layout import split_columns, weight_column
from crywolf.data.scores.outputs import are_scores, some_cells
from crywolf.data.scores.reading import read_scores
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, read_table
from crywolf.data.spans import checked_spans, span_column, span_sheet
from crywolf.data.whose import titled_judges
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools
from crywolf.project.asked import YES_OR_NO, Asked
from crywolf.project.cards import name_of
from crywolf.project.items import (
    Imported,
    Merged,
    Sides,
    as_scores,
    distinct_rows,
    keyed_sheet,
    logged,
    mention_items,
    mentioned_items,
    training_mask,
)
from crywolf.project.picks import Picked
from crywolf.project.pools import DEFAULT_MODEL, Model
from crywolf.project.settings import Settings
from crywolf.results import Account
from crywolf.store import bulk, frames, jobs, rules
from crywolf.store.database import Database, Turn

AS_EXPORTED = {"missing": "review", "lower_is_positive": "true"}
"""Columns that stand for these options, by which `export` says how its scores are to be read."""
_HINTS = dict.fromkeys(
    (frames.SCORES, frames.SPANS, frames.PICKS),
    f"For another model or version, give it a name with {option('model')}. ",
)


def add_scores(
    database: Database, source: object, reading: Reading, utf16: bool, replace: bool
) -> Imported:
    table, encoding = by_item(source, "score"), reading.get("encoding")
    table = read_table(table, name="the scores", encoding=encoding) if encoding else table
    asked, notes = Asked.of(database), list[str]()
    sheet = span_sheet(table, asked.columns(reading), "the scores")
    sheet = extracted(sheet, reading.get("extract"), several(reading.get("model")))
    require_rows(sheet.account)
    name, spans = sheet.account.source, _has_spans(sheet)
    parts = asked.split(RuleSheet(sheet, reading.get("columns") or {}, "score"), notes)
    merged, accounts = Merged(), list[Account]()
    with database.writing(Turn.LEAD) as connection:
        for rule, part in parts.items():
            sheet = as_scores(connection, part, Settings.read(connection).positive or None)
            notes += [] if spans else mention_items(connection, mentioned_items(sheet), name)
            notes += Sides.of(sheet).store(connection, replace)
            with rules.through(connection, rule):
                what, own, read = merge_models(connection, sheet, reading, replace, utf16=utf16)
            merged, accounts = merged + own, [*accounts, *read]
        played = {*accounts[0].roles.values()}
        unread = [] if spans else [each for each in sheet.named("label") if each not in played]
        if unread:
            notes.append(
                f"The column {listing(unread[:1])} was not added. If it has the labels of a random "
                f"sample, run: crywolf add ratings {name} --random-sample"
            )
        if merged.changed and jobs.every_job(connection):
            notes.append("Audits that have begun keep the scores that they began with.")
        return logged(connection, what, merged, accounts, [*dict.fromkeys(notes)])


def add_split(database: Database, source: object, reading: Reading, replace: bool) -> Imported:
    sheet = keyed_sheet(source, "side", reading, "the split")
    require_rows(sheet.account)
    rows, account = _split_rows(sheet)
    about = mentioned_items(changed(sheet, columns={**sheet.columns, "text": None}))
    with database.writing(Turn.LEAD) as connection:
        notes = mention_items(connection, about.drop("group", strict=False), account.source)
        merged = merge_frame(connection, frames.SPLIT, "", rows, account.source, replace)
        return logged(connection, "sides", merged, [account], notes)


def _has_spans(sheet: Sheet) -> bool:
    return all(span_column(sheet, role) is not None for role in ("start", "end"))


def merge_models(
    connection: Connection,
    sheet: Sheet,
    reading: Reading,
    replace: bool,
    *,
    utf16: bool | None = None,
) -> tuple[str, Merged, list[Account]]:
    """Store each model's scores, or with any `utf16` perhaps its spans.

    Gives what they are, the counts and each account.
    """
    spans = utf16 is not None and _has_spans(sheet)
    kind, merged, accounts = frames.SPANS if spans else frames.SCORES, Merged(), list[Account]()
    settings, each = Settings.read(connection), _by_model(connection, sheet, reading.get("model"))
    settings = settings if rules.rule_of(connection) is None else YES_OR_NO
    for name, own in each.items():
        if not spans and (found := Picked.of(own, settings)) is not None:
            picked, account = found
            picked.write_origin(connection, name)
            new = merge_frame(connection, frames.PICKS, name, picked.rows, account.source, replace)
            if not settings.positive:
                merged, accounts = merged + new, [*accounts, account]
                continue
        if spans:
            rows, account = _span_rows(connection, own, bool(utf16))
        else:
            rows, account = _score_rows(own, settings, reading)
            _note_origin(connection, name, rows, account, replace)
        merged += merge_frame(connection, kind, name, rows, sheet.account.source, replace)
        accounts.append(account)
    return f"{kind} of {listing(list(each))}", merged, accounts


def _note_origin(
    connection: Connection, name: str, rows: pl.DataFrame, account: Account, replace: bool
) -> None:
    """Keep the model's column and direction for its policies. All its scores must run one way."""
    old = frames.read(connection, frames.SCORES, name, columns=["item"])
    turned = old is not None and Model.read(connection, name).negated != account.negated
    if old is not None and turned and (not replace or old.join(rows, "item", "anti").height):
        raise CrywolfError(
            f"{account.source} and the project's scores of {listing([name])} differ on whether "
            "low scores mean positive. Nothing was added.",
            f"Give {option('lower_is_positive', True)} to every import of a model, or to none. To "
            f"correct the project's, add all of them again with {option('replace', True)}.",
        )
    roles = {role: column for role, column in account.roles.items() if role in pools.OUTPUT_ROLES}
    Model(name, roles, account.negated).write(connection)


def _by_model(connection: Connection, sheet: Sheet, model: str | None) -> dict[str, Sheet]:
    """Each model's rows. `model` picks one from a table of several, or else names the table's."""
    known = {name.lower(): name for name in pools.models(connection)}

    def spelt(name: str) -> str:
        return known.setdefault(name_of(name, "a model's name").lower(), name.strip())

    is_log = sheet.origin and sheet.columns.keys().isdisjoint(OUTPUT_ROLES)
    judges = titled_judges(sheet) if is_log else []
    if judges and (model is None or model in sheet.frame):
        return {spelt(n): _of_one_judge(sheet, n) for n in ([model] if model else judges)}
    if (column := sheet.find("model")) is not None:
        codes, names = required_ids(sheet, column, "model")
        if model is None or len(names) > 1:
            wanted = [n for n in names if model is None or n.lower() == model.strip().lower()]
            if not wanted or len({n.lower() for n in wanted}) < len(wanted):
                raise CrywolfError(
                    f"{sheet.account.source} has the models {listing(names.to_list(), most=20)}.",
                    f"Spell each one way, and pick one with {option('model')} or take them all.",
                )
            others = "from other models"
            each = {n: sheet.without(codes != names.index_of(n), others) for n in wanted}
            for name, own in each.items() if len(each) > 1 else ():
                each[name] = changed(own, account=own.account.of_part("model", name, others))
            return {spelt(name): own for name, own in each.items()}
    if model is None and len(known) > 1:
        pools.model_named(connection, None)
    return {spelt(model or next(iter(known.values()), DEFAULT_MODEL)): sheet}


def _of_one_judge(sheet: Sheet, name: str) -> Sheet:
    """A log's judge as a model. The log itself says which items it could not answer."""
    role = "score" if are_scores(some_cells(sheet.frame[name])) else "prediction"
    frame = sheet.frame.with_columns(missing=pl.lit(AS_EXPORTED["missing"]))
    return changed(sheet, frame=frame, columns={**sheet.columns, role: name})


def _score_rows(sheet: Sheet, settings: Settings, reading: Reading) -> tuple[pl.DataFrame, Account]:
    """Training rows are kept, under their marks. Weights on labelled rows alone are theirs."""
    said = {name: _says(sheet, name) for name in AS_EXPORTED}
    weights = weight_column(sheet)
    if (
        weights is not None
        and weights.has_nulls()
        and (sheet.named("label") or weights.is_null().all())
    ):
        sheet = changed(sheet, columns={**sheet.columns, "weight": None})
    usual = {"score": model} if (model := reading.get("model")) and not sheet.named("model") else {}
    scores = read_scores(
        sheet,
        Need(named=True, unseen=False, classes=settings.classes or None, usual_columns=usual),
        positive=settings.positive or None,
        missing="review" if said["missing"] else reading.get("missing", "error"),
        lower_is_positive=said["lower_is_positive"] or reading.get("lower_is_positive", False),
    )
    values = pl.Series(np.where(np.isinf(scores.values), np.nan, scores.values), nan_to_null=True)
    given = {} if scores.weights is None else {"weight": scores.weights}
    return pl.DataFrame({"item": scores.items, "score": values, **given}), scores.account


def _says(sheet: Sheet, name: str) -> bool:
    return (
        name in sheet.frame
        and (id_texts(sheet.frame[name]) == AS_EXPORTED[name]).all(ignore_nulls=False) is True
    )


def _span_rows(connection: Connection, sheet: Sheet, utf16: bool) -> tuple[pl.DataFrame, Account]:
    texts = bulk.read_items(connection, ["text"], item_column(sheet).unique())
    spans = checked_spans(sheet, texts.drop_nulls(), utf16=utf16)
    return spans.frame, spans.account


def _split_rows(sheet: Sheet) -> tuple[pl.DataFrame, Account]:
    """The reader says which rows are training data. Each of the others must say that it is none."""
    names, found = sheet.frame.columns, split_columns(sheet)
    usual = [] if "split" in sheet.columns else [n for n in names if n.lower() in ("side", "split")]
    named = column_named(names, [*usual, *(c.name for c in found), "side"][0], sheet.account.source)
    trained = training_mask(changed(sheet, columns={**sheet.columns, "split": named}))
    assert trained is not None
    said, flags = id_texts(sheet.frame[named]).fill_null(""), says(named, "flag of a split")
    held_out = [
        value
        for value in said.unique()
        if side_of(value) == pools.TEST or (flags and class_key(value) in EVIDENT)
    ]
    if (strange := ~trained & ~said.is_in(held_out)).any():
        raise CrywolfError(
            f"{sheet.where(strange.arg_true()[0])} has neither train nor test as its side.",
            "Write train for every item that a model was trained or tuned on, and test for others.",
        )
    sides = trained.replace_strict({True: "train", False: pools.TEST}).rename("side")
    rows = pl.DataFrame([item_column(sheet), sides])
    if (groups := sheet.find("group")) is not None:
        rows = rows.select("item", id_texts(groups).alias("group"), "side")
    return distinct_rows(sheet, rows)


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
            f"{_HINTS.get(kind, '')}To correct the project's, use {option('replace', True)}.",
        )
    corrected = rows.join(differing, "item", "semi", maintain_order="left")
    if corrected.height:
        kept = old.join(differing, "item", "anti", maintain_order="left")
        every = pl.concat([kept, corrected, fresh], how="diagonal_relaxed")
        frames.replace(connection, kind, name, every)
    else:
        frames.append(connection, kind, name, fresh)
    return Merged(fresh.height, corrected.height, rows.height - fresh.height - corrected.height)
