"""Ratings and gold labels from tables or other tools' exports, put in one form and checked."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from dataclasses import replace as changed
from itertools import compress

import polars as pl
from sqlalchemy import Connection

from crywolf.data.by_rule import RuleSheet, on_rule
from crywolf.data.cells import (
    blank_counts,
    class_codes,
    id_codes,
    id_texts,
    item_column,
    label_cells,
    numbers,
    rater_codes,
    without_blanks,
)
from crywolf.data.classes import (
    SKIP,
    class_key,
    limit_classes,
    merge_spellings,
    positive_classes,
    several,
)
from crywolf.data.formats.folders import data_files
from crywolf.data.limits import require_rows
from crywolf.data.roles import says
from crywolf.data.scores import LabelReading, Need, Reading, check_options, declares_a_pool
from crywolf.data.scores.layout import (
    ask_about_authors,
    ask_about_weights,
    label_column,
    weight_column,
)
from crywolf.data.scores.outputs import outputs
from crywolf.data.scores.reading import read_labelled
from crywolf.data.scores.tables import design_of
from crywolf.data.sheet import Sheet
from crywolf.data.table import MemoryTable
from crywolf.data.wide import stacked
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools, queues, samples
from crywolf.project.asked import YES_OR_NO, Asked
from crywolf.project.cards import spans_from, spans_in, spans_text
from crywolf.project.items import (
    Imported,
    Merged,
    Progress,
    Sides,
    checked_ids,
    distinct_rows,
    keyed_sheet,
    logged,
    mention_items,
    mentioned_items,
    project_ids,
    storable,
)
from crywolf.project.merging import merge_ratings, withdraw
from crywolf.project.pools import Mark
from crywolf.project.scores import merge_frame
from crywolf.project.settings import Settings
from crywolf.results import Account
from crywolf.results.words import counted
from crywolf.store import bulk, frames, rules
from crywolf.store.database import Database, Turn
from crywolf.store.schema import Reason
from crywolf.tables import exports
from crywolf.tools.export import Export

UNNAMED, WHY = "unnamed", "asked_for"
"""The rater of a table that names none, and the column in which `export` keeps each reason."""
_TEXTS = ("item", "rater", "label", "spans", "round", "time", "note", "origin", "batch", "reason")
_BLANK = pl.DataFrame(
    schema={
        **dict.fromkeys((*_TEXTS, "rule"), pl.String),
        **{"seconds": pl.Float64, "weight": pl.Float64, "skipped": pl.Boolean},
    }
)


@dataclass(frozen=True, kw_only=True)
class Incoming:
    """`rows` has the columns of `_BLANK`. A skip is among them, and `account` leaves it out.

    `withdrawn` are the origins of answers that their tool has since rejected. `are_human` says
    that its column's name vouches for the labels. With a `rule`, they are a yes or no on it.
    """

    rows: pl.DataFrame
    items: pl.DataFrame
    account: Account
    gold: pl.DataFrame | None = None
    withdrawn: tuple[str, ...] = ()
    sides: Sides | None = None
    are_human: bool = False
    rule: str | None = None


@dataclass(frozen=True)
class Whose:
    """The `rater` of ratings that name none, the `raters` of a wide sheet, and their `job`.

    `queue` says that a queue chose their items.
    """

    rater: str | None = None
    raters: Sequence[str] | None = None
    job: str | None = None
    queue: bool = False


def add_ratings(
    database: Database,
    source: object,
    reading: LabelReading,
    whose: Whose,
    replace: bool,
    tell: Progress,
) -> Imported:
    is_sample = bool(check_options(reading, labelled=True).get("random_sample"))
    asked = Asked.of(database)
    is_declared = declares_a_pool(reading)
    if is_sample + is_declared + whose.queue > 1:
        ways = option("random_sample", True), option("queue", True), option("random_rows")
        raise CrywolfError(
            "These ratings were drawn in one way.",
            f"Give only one of {', '.join(ways)}. A stratum goes by itself, or with the last.",
        )
    is_unread = reading.get("blank") == "unknown" and (is_sample or not asked.rules)
    files = data_files(source) if isinstance(source, str | os.PathLike) else None
    sources: Sequence[object] = files or [source]
    given = reading | LabelReading(columns=asked.columns(reading))
    sheets = [keyed_sheet(each, "label", given, "the ratings") for each in sources]
    name, notes = str(source) if files else sheets[0].account.source, list[str]()
    # In a whole pool, a blank is a no only on the rows that were drawn, which are not yet known.
    blank = "unknown" if is_declared and reading.get("blank") else reading.get("blank")
    first = reading | LabelReading(blank=blank)
    found = [part for sheet in sheets for part in _parts(sheet, asked, first, whose, notes)]
    designs = [{} if whose.queue else queues.design_columns(p, reading, r) for r, p in found]
    is_mixed, is_human = any(designs), reading.get("human_labels")
    if not (is_sample or is_mixed) and (is_unread or (is_human and not whose.queue)):
        raise CrywolfError(
            "That option is about a sample, and these ratings would be history.",
            "Leave it out. If their items were drawn at random, add "
            f"{option('random_sample', True)}.",
        )
    if asked.rules:  # Each rule's sheet has its columns named, and most have their blanks settled.
        blank = reading.get("blank") if is_unread or is_mixed else None
        reading = reading | LabelReading(columns=None, blank=blank)
    with database.writing(Turn.LEAD) as connection:
        settings = YES_OR_NO if asked.rules else Settings.read(connection)
        for at, ((rule, part), design) in enumerate(zip(found, designs, strict=True)):
            if isinstance(part, Sheet):
                _ask_who_decided(part, design, asking=bool(design or whose.queue) and not is_human)
                with rules.through(connection, rule):
                    own = queues.marked(connection, part, design, reading) if design else part
                    found[at] = rule, queues.restored(connection, own)
        incoming = [
            changed(
                from_table(part, whose, settings, reading)
                if isinstance(part, Sheet)
                else _from_export(connection, part),
                rule=rule,
            )
            for rule, part in found
        ]
        rows = checked_rows(connection, incoming, notes)
        rows = rows.with_columns(pl.col("batch").fill_null(pl.lit(whose.job, pl.String)))
        merged = merge_ratings(connection, with_reasons(rows, is_sample, name), name, replace, tell)
        for each in incoming:
            merged = with_extras(connection, each, merged, replace, notes)
            if (is_sample or is_mixed) and (each.are_human or reading.get("human_labels")):
                pools.add_marks(connection, Mark.HUMAN, each.rows["item"])
            for mark in compress((Mark.UNREAD, Mark.QUEUE), (is_unread, whose.queue)):
                with rules.through(connection, each.rule):
                    pools.add_marks(connection, mark, each.rows["item"])
        if len({each.rule for each in incoming}) > 1 and rows["batch"].is_null().any():
            notes.append("Each yes or no on a rule counts as one rating.")
        tools = sorted({part.tool for _, part in found if isinstance(part, Export)})
        what = f"ratings from {' and '.join(tools)}" if tools else "ratings"
        return logged(
            connection, what, merged, [e.account for e in incoming], [*dict.fromkeys(notes)]
        )


def _ask_who_decided(sheet: Sheet, design: Mapping[str, pl.Series], *, asking: bool) -> None:
    """A queue's labels stand for themselves, so a model's own would vouch for it."""
    if asking and (label := sheet.find("label")) is not None:
        marks = {role: column.name for role, column in design.items()}
        ask_about_authors(MemoryTable(changed(sheet, columns={**sheet.columns, **marks})), label)


def _parts(
    sheet: Sheet, asked: Asked, reading: LabelReading, whose: Whose, notes: list[str]
) -> Iterable[tuple[str | None, Sheet | Export]]:
    """A file as a table or an export; in a project of rules, as one for each rule."""
    if not asked.rules:
        export = None if whose.raters else exports.read_export(sheet, rater=whose.rater)
        return [(None, export or sheet)]
    table = RuleSheet(
        sheet,
        reading.get("columns") or {},
        raters=whose.raters,
        rater=whose.rater,
        keeps_unsure=True,
    )
    if table.export is None:
        return asked.split(table, notes, reading.get("blank")).items()
    parts, said = table.export.by_rule(asked.rules, blank=reading.get("blank"), strict=asked.strict)
    notes += said
    return [(rule, changed(e, account=on_rule(e.account, rule))) for rule, e in parts.items()]


def add_gold(database: Database, source: object, reading: Reading, replace: bool) -> Imported:
    from crywolf.data.ratings import gold_sheet

    asked, notes, given = Asked.of(database), list[str](), reading.get("columns") or {}
    columns = asked.columns(reading)
    sheet = gold_sheet(keyed_sheet(source, "label", reading | Reading(columns=columns), "the gold"))
    sheet = changed(sheet, columns={**sheet.columns, **columns})
    parts = {
        r: _gold_rows(p, "label") for r, p in asked.split(RuleSheet(sheet, given), notes).items()
    }
    with database.writing(Turn.LEAD) as connection:
        notes += mention_items(connection, mentioned_items(sheet), sheet.account.source)
        merged = Merged()
        for rule, (rows, account) in parts.items():
            with rules.through(connection, rule):
                known = in_project_classes(connection, rows, account.source)
                merged += merge_frame(connection, frames.GOLD, "", known, account.source, replace)
        return logged(connection, "gold labels", merged, [a for _, a in parts.values()], notes)


def _gold_rows(sheet: Sheet, role: str) -> tuple[pl.DataFrame, Account]:
    codes, classes, blanks = class_codes(sheet, sheet.require(role))
    sheet, codes = without_blanks(sheet, codes, blanks)
    labels = pl.Series("label", classes).gather(codes)
    return distinct_rows(sheet, pl.DataFrame([item_column(sheet), labels]))


def from_table(sheet: Sheet, whose: Whose, settings: Settings, reading: LabelReading) -> Incoming:
    """A row for each rating, or a column for each rater."""
    require_rows(sheet.account)
    whole, is_sample, why = sheet, reading.get("random_sample"), _column(sheet, WHY)
    roles = ("rater", "label", "gold") if is_sample else ("rater", "label")
    exported = why is not None and (why == Reason.SAMPLE.value).any()
    if is_sample or exported:
        ask_about_weights(MemoryTable(sheet))
    if wide := whose.raters or all(sheet.find(role) is None for role in roles):
        checked_ids(sheet)
        sheet, _ = stacked(sheet, [str(each) for each in several(whose.raters)])
    label = label_column(sheet) if is_sample else sheet.require("label")
    labels, classes, blanks = _labels(sheet, label, settings)
    if is_sample and classes:
        _question(sheet, classes, settings, reading)
    if reading.get("blank") == "negative" and blanks:
        account = sheet.account.remarking(sum(blanks.values()), "blank, taken as negative")
        sheet, labels = (
            changed(sheet, account=account),
            labels.fill_null(_negative(classes, settings)),
        )
        blanks = {}
    blank, spans = labels.is_null(), _column(sheet, "spans")
    if spans is not None:
        blanks = {"blank": int((blank := blank & spans.is_null()).sum())}
    skipped = blank & (False if why is None or wide else why.eq_missing(Reason.SAMPLE.value))
    if is_sample and blanks:  # They were drawn, and may be the hard ones.
        cells = label_cells(label)
        words = [cell for cell in cells.unique() if SKIP.fullmatch(class_key(cell))]
        skipped |= blank & cells.is_in(words).fill_null(False)
    account, kept = sheet.account, ~blank | skipped
    for reason, number in blanks.items():
        account = account.without(number, reason)
    require_rows(account)
    sheet = sheet.without(~kept, "blank")
    said = [checked_ids(sheet), labels.filter(kept), skipped.filter(kept).rename("skipped")]
    rows = pl.DataFrame([*said, *_details(sheet)]).with_columns(rater=_raters(sheet, whose.rater))
    occasion = pl.col("round").is_not_null() | pl.col("time").is_not_null()
    distinct = _filled(rows).filter(pl.struct(*_TEXTS).is_first_distinct() | ~occasion)
    _ask_about_questions(sheet, rows)
    truth = sheet.find("gold")
    has_gold = truth is not None and truth.name != label.name and truth.is_not_null().any()
    return Incoming(
        rows=distinct,
        items=mentioned_items(whole if wide else sheet),
        account=account.without(rows.height - distinct.height, "repeated"),
        gold=_gold_rows(sheet, "gold")[0] if has_gold else None,
        sides=Sides.of(whole),
        are_human=says(label.name, "truth"),
    )


def _ask_about_questions(sheet: Sheet, rows: pl.DataFrame) -> None:
    """Only a column that plays no role here could name the question."""
    others = {name for name in sheet.frame.columns if sheet.is_spare(name)}
    own = {name for name in others if name.lower() in (WHY, "spans", "note", "seconds")}
    if others == own or rows["item"].n_unique() == rows.height:
        return
    from crywolf.data.ratings import ask_about_questions

    item, rater = (id_codes(rows[name])[0] for name in ("item", "rater"))
    again = rows.select("item", "rater").is_duplicated().any()
    ask_about_questions(changed(sheet, frame=sheet.frame.drop(own)), item, rater if again else None)


def _labels(
    sheet: Sheet, column: pl.Series, settings: Settings
) -> tuple[pl.Series, tuple[str, ...], dict[str, int]]:
    """Each cell's class as the reader spells it, the classes, and the blanks by spelling."""
    cells = label_cells(column).rename("label")
    found = cells.value_counts()
    limit_classes(
        found["label"].count(), f"Column {listing([column.name])} of {sheet.account.source}"
    )
    values, counts = found["label"].to_list(), found["count"].to_numpy()
    known = (*settings.classes, *settings.positive)
    codes, classes = merge_spellings(values, counts, named=known, typed=sheet.typed, judged=True)
    spelt = found.with_columns(spelt=pl.Series([*classes, None], dtype=pl.String).gather(codes))
    labels = cells.to_frame().join(spelt, "label", "left", maintain_order="left")["spelt"]
    return labels.rename("label"), classes, blank_counts(values, counts, codes, "blank")


def _question(
    sheet: Sheet, classes: Sequence[str], settings: Settings, reading: LabelReading
) -> None:
    """Raise whatever the reader would of the same file. Its scores may be in another."""
    positive: object = settings.positive or None
    try:
        positive_classes(classes, positive)
    except CrywolfError:  # The project has not said, or this part of the sample has none.
        positive = classes[0]
    roles: dict[str, str | None] = {"item": None, "model": None}  # Raters repeat an item.
    if not any(column.is_not_null().any() for column in output_columns(sheet, positive)):
        sheet = changed(sheet, frame=sheet.frame.with_columns(pl.lit(0.0).alias("no score")))
        roles["score"] = "no score"
    sheet = changed(sheet, account=changed(sheet.account, roles={}))
    own = LabelReading(columns=roles, positive=positive, missing="drop")
    try:
        read_labelled(sheet, **(reading | own))
    except CrywolfError as error:
        raise CrywolfError(
            error.problem, samples.hint_for_project(error.hint), *error.answers
        ) from None


def output_columns(sheet: Sheet, positive: object) -> Sequence[pl.Series]:
    """The columns in which the reader finds a model's output beside the labels, if it finds any."""
    try:
        (output,) = outputs(sheet, Reading(positive=positive), Need(labelled=True)).values()
    except CrywolfError:
        return []
    return output.columns


def _negative(classes: Sequence[str], settings: Settings) -> str:
    """The class that a blank stands for. One that no file has named is named after its opposite."""
    new = (name for name in classes if settings.class_named(name) is None)
    every = [*settings.classes, *new]
    chosen, names = positive_classes(every, settings.positive or None)
    others = [name for name, is_positive in zip(every, chosen, strict=True) if not is_positive]
    if len(others) > 1:
        raise CrywolfError(
            f"A blank could be any of the classes {listing(others)}.", "Fill the blanks in."
        )
    if others:
        return others[0]
    return "0" if class_key(names.positive) == "1" else f"not {names.positive}"


def _from_export(connection: Connection, export: Export) -> Incoming:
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
            f"Leave out {option('random_sample', True)}.",
        )
    return rows.with_columns(reason=pl.lit(Reason.SAMPLE.value) if random_sample else plain)


def checked_rows(connection: Connection, every: list[Incoming], notes: list[str]) -> pl.DataFrame:
    """The rows in the project's classes, once their items exist."""
    parts, known = [], pl.DataFrame()
    for incoming in every:
        source = incoming.account.source
        # Mostly, each rule's sheet has the same items.
        if incoming.items.height and not incoming.items.equals(known):
            notes += mention_items(connection, known := incoming.items, source)
        with rules.through(connection, incoming.rule):
            rows = in_project_classes(connection, incoming.rows, source)
        rows = rows.with_columns(rule=pl.lit(incoming.rule, pl.String))
        parts.append(_with_checked_spans(connection, rows, source))
    return pl.concat(parts)


def in_project_classes(connection: Connection, rows: pl.DataFrame, source: str) -> pl.DataFrame:
    """`rows` with each label in the project's spelling. Classes that nobody declared may grow."""
    settings = Settings.read(connection)
    settings.require_one_question()
    known = {class_key(name): name for name in settings.classes}
    if (rule := rules.rule_of(connection)) is not None:
        known = dict(zip("10", settings.classes, strict=True)) | known
    labels = rows["label"].drop_nulls().unique().sort().to_list()
    if strays := [label for label in labels if class_key(label) not in known]:
        if rule is not None:
            raise CrywolfError(
                f"{source} has the labels {listing(strays)}. Nothing was added.",
                "Write yes or no for each rule, or leave it blank where it is unknown.",
            )
        if not settings.inferred:
            raise CrywolfError(
                f"{source} has the labels {listing(strays)}, and the project's classes are "
                f"{listing(settings.classes)}. Nothing was added.",
                "Correct the file, or list every class with: crywolf settings --classes A,B,C",
            )
        for label in strays:
            known.setdefault(class_key(label), label)
        limit_classes(len(known), "The project")
        changed(settings, classes=tuple(known.values())).write(connection)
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
            checked.append(spans and spans_in(spans, texts[item] or ""))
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
    if (column := weight_column(sheet)) is not None and column.is_not_null().any():
        weights = pl.Series("weight", numbers(sheet, column), nan_to_null=True)
        given, plain = weights.fill_null(1).to_frame(), changed(sheet.account, roles={})
        alone = changed(sheet, frame=given, columns={"weight": "weight"}, account=plain)
        design_of(alone)  # Refuses bad ones.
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


def with_extras(
    connection: Connection, incoming: Incoming, merged: Merged, replace: bool, notes: list[str]
) -> Merged:
    """Store the sides, gold labels and rejections that came with some ratings, and note them."""
    source = incoming.account.source
    notes += [] if incoming.sides is None else incoming.sides.store(connection, replace)
    if incoming.gold is not None:
        with rules.through(connection, incoming.rule):
            gold = in_project_classes(connection, incoming.gold, source)
            if new := merge_frame(connection, frames.GOLD, "", gold, source, replace).new:
                notes.append(f"Also added {counted(new, 'gold label')}.")
    with rules.through(connection, incoming.rule):
        gone = withdraw(connection, incoming.withdrawn)
    if gone:
        notes.append(f"Took back {counted(gone, 'rating')} that the tool has since rejected.")
    return merged + Merged(changed=gone)
