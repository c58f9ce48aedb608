"""One sheet of past decisions, as the items, scores and ratings that it holds.

Where its column names do not say what they hold, contents can only suggest a role. A moderator's
comment taken for the text would unblind a study, so the user confirms every suggestion.
"""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
from sqlalchemy import Connection

from crywolf.data.by_rule import RuleSheet
from crywolf.data.classes import class_key
from crywolf.data.roles import plain_name
from crywolf.data.scores import Reading
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.project.asked import YES_OR_NO, Asked
from crywolf.project.items import (
    Imported,
    Merged,
    Progress,
    checked_ids,
    item_rows,
    items_sheet,
    logged,
    merge_items,
)
from crywolf.project.merging import merge_ratings
from crywolf.project.pools import OUTPUT_ROLES
from crywolf.project.ratings import (
    Incoming,
    Whose,
    checked_rows,
    from_table,
    output_columns,
    with_extras,
    with_reasons,
)
from crywolf.project.scores import merge_models
from crywolf.project.settings import Settings
from crywolf.store import rules
from crywolf.store.database import Database, Location, Turn

_ROWS_SEEN, _MOST_CLASSES = 2000, 20
_NUMBER = r"^[+-]?[0-9][0-9.,]*([eE][+-]?[0-9]+)? ?%?$"
_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]|\d\d?[ -]\p{L}{3,9}[ -]|\p{L}{3,9} \d\d?, )\d{2,4}"


class UnnamedColumnsError(CrywolfError):
    """`columns` has the likely column for each role that the sheet's names leave open."""

    columns: Mapping[str, str]


@dataclass(frozen=True)
class _Look:
    """A column's first cells. `numbers`, `dates` and `filled` are shares."""

    name: str
    values: pl.Series
    filled: float
    length: float
    numbers: float
    dates: float

    @property
    def variety(self) -> int:
        return self.values.n_unique()

    @property
    def is_words(self) -> bool:
        return self.numbers < 0.5 and self.dates < 0.5


def _is_score(look: _Look) -> bool:
    fractions = look.values.str.contains(r"[.,%]").any()
    return look.numbers > 0.9 and look.dates < 0.5 and (fractions or _is_hinted("score", look))


_MEANINGS = {
    "item": "the id",
    "text": "the text that raters see",
    "rater": "who decided",
    "label": "the decision",
    "score": "the model's score",
}


def _is_text(look: _Look) -> bool:
    varied = look.length > 10 and look.variety > len(look.values) / 4
    return look.is_words and varied and not _is_another("text", look)


_FITS: dict[str, Callable[[_Look], bool]] = {
    "label": lambda look: 2 <= look.variety <= _MOST_CLASSES and look.dates < 0.5,
    "score": _is_score,
    "item": lambda look: (
        look.filled == 1 and look.dates < 0.5 and look.variety > len(look.values) / 2
    ),
    "text": _is_text,
    "rater": lambda look: look.dates < 0.5 and 2 <= look.variety <= len(look.values) / 2,
}
_HINTS = {
    "label": "outcome|decision|action|result|verdict|status",
    "score": "score|conf|prob|risk|model",
    "item": "id$|ticket|case|ref|number|no$",
    "text": "text|post|message|content|body",
    "rater": "by$|mod|agent|review|analyst|name|who",
}
_OTHERS = {
    "text": "note|reason|remark|why",
    "rater": "author|user|report|post",
    "label": "model|^ai",
}
"""Words that mark a column as someone else's, or as what the moderator wrote."""


def with_roles(sheet: Sheet, positive: Collection[str]) -> Sheet:
    """The sheet with its time column named, or an error that suggests the other columns."""
    spare = [_look(c) for c in sheet.frame.head(_ROWS_SEEN) if sheet.is_spare(c.name)]
    lacking = [role for role in _FITS if role not in sheet.columns and sheet.find(role) is None]
    if output_columns(sheet, tuple(positive) or None):
        lacking = [role for role in lacking if role != "score"]
    likely: dict[str, str] = {}
    for role in lacking:
        fitting = [look for look in spare if _FITS[role](look) and look.name not in likely.values()]
        if fitting:
            likely[role] = max(fitting, key=lambda look: _rank(role, look, positive)).name
    for role in ("item", "rater", "label"):
        if role not in likely:
            sheet.require(role)
    if likely:
        raise _unnamed(
            sheet, {role: likely[role] for role in _MEANINGS if role in likely}, positive
        )
    dated = [look.name for look in spare if look.dates > 0.9]
    if "time" in sheet.columns or sheet.find("time") is not None or not dated:
        return sheet
    return replace(sheet, columns={**sheet.columns, "time": dated[-1]})


def _look(column: pl.Series) -> _Look:
    readable = not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Object)
    cells = column.cast(pl.String) if readable else pl.Series([], dtype=pl.String)
    values = cells.str.strip_chars().replace("", None).drop_nulls()
    size = max(len(values), 1)
    return _Look(
        name=column.name,
        values=values,
        filled=len(values) / len(column),
        length=int(values.str.len_chars().sum()) / size,
        numbers=int(values.str.contains(_NUMBER).sum()) / size,
        dates=int(values.str.contains(_DATE).sum()) / size,
    )


def _is_hinted(role: str, look: _Look) -> bool:
    return bool(re.search(_HINTS[role], plain_name(look.name)))


def _is_another(role: str, look: _Look) -> bool:
    return role in _OTHERS and bool(re.search(_OTHERS[role], plain_name(look.name)))


def _rank(role: str, look: _Look, positive: Collection[str]) -> tuple[float, ...]:
    """Of equals, the leftmost wins."""
    named = (not _is_another(role, look), _is_hinted(role, look))
    if role == "label":
        has_positive = {*map(class_key, positive)} & {*map(class_key, look.values.unique())}
        return bool(has_positive), *named, round(look.filled, 1), -look.variety
    if role == "text":
        return *named, look.length
    if role == "item":
        return not look.values.str.contains(" ").any(), *named
    return *named, round(look.filled, 1)


def _unnamed(
    sheet: Sheet, likely: Mapping[str, str], positive: Collection[str]
) -> UnnamedColumnsError:
    parts = "; ".join(f"{listing([name])} for {_MEANINGS[role]}" for role, name in likely.items())
    flags = " ".join(
        f"--column {shlex.quote(f'{role}={_typed(name, sheet)}')}" for role, name in likely.items()
    )
    also = "" if positive else "--positive for the decision that the model looks for, and "
    error = UnnamedColumnsError(
        f"{sheet.account.source} has column names of its own. By their contents, these seem "
        f"right: {parts}.",
        f"Check them, and run the command again with {also}these options: {flags}",
    )
    error.columns = likely
    return error


def _typed(name: str, sheet: Sheet) -> str:
    """A column is found without its spaces and punctuation, which spares the user any quoting."""
    short = re.sub(r"[\W_]+", "-", name).strip("-")
    alike = [other for other in sheet.frame.columns if plain_name(other) == plain_name(name)]
    return short if short and len(alike) == 1 else name


_OF_A_DECISION = ("rater", "label", "round", "model")


@dataclass(frozen=True)
class Decisions:
    """`scores` is None where the sheet has none. `notes` say how it was read."""

    items: pl.DataFrame
    scores: Sheet | None
    ratings: Incoming
    reading: Reading
    notes: list[str]


def start(location: Location, source: object, reading: Reading, settings: Settings) -> Imported:
    """A new project with these decisions in it, or else none."""
    found, done = read_decisions(source, reading, settings, Asked(settings.rules, strict=True)), []

    def fill(connection: Connection) -> None:
        settings.write(connection)
        done.append(store_decisions(connection, found, False, lambda *told: None))

    Database.create(location, fill).close()
    return done[0]


def add_decisions(
    database: Database, source: object, reading: Reading, replace: bool, tell: Progress
) -> Imported:
    with database.glancing() as connection:
        settings = Settings.read(connection)
    found = read_decisions(source, reading, settings, Asked.of(database))
    with database.writing(Turn.LEAD) as connection:
        return store_decisions(connection, found, replace, tell)


def read_decisions(
    source: object, reading: Reading, settings: Settings, asked: Asked
) -> list[Decisions]:
    """Those on each of the rules that are `asked`, or else on the project's one question."""
    sheet = items_sheet(source, asked.columns(reading), reading.get("encoding"))
    if not asked.rules:
        return [_decisions(sheet, reading, settings)]
    notes, found = list[str](), []
    for rule, part in asked.split(RuleSheet(sheet, reading.get("columns") or {}), notes).items():
        own = _decisions(part, reading, replace(YES_OR_NO, show=settings.show))
        notes.append(f"On {listing([rule])}: {own.notes[0].partition('. The model')[0].lower()}.")
        found.append(replace(own, ratings=replace(own.ratings, rule=rule), notes=own.notes[1:]))
    return [replace(found[0], notes=[*notes, *found[0].notes]), *found[1:]]


def _decisions(sheet: Sheet, reading: Reading, settings: Settings) -> Decisions:
    """An item may have several rows, as after an appeal. Its fields are those of the first."""
    sheet = with_roles(sheet, settings.positive)
    ratings, ids = from_table(sheet, Whose(), settings, {}), checked_ids(sheet)
    output = output_columns(sheet, settings.positive or None)
    own = {c.name for c in (*map(sheet.find, _OF_A_DECISION), *output) if c is not None}
    first = sheet.without(~ids.is_first_distinct(), "repeated")
    kept = {
        role: name
        for role, name in sheet.columns.items()
        if role not in (*_OF_A_DECISION, *OUTPUT_ROLES)
    }
    items, _ = item_rows(replace(first, frame=first.frame.drop(own), columns=kept))
    notes = [_on_classes(ratings.rows["label"], settings), _on_cards(sheet, items, settings.show)]
    scores = _scores(sheet, ids, output) if output else None
    return Decisions(items, scores, ratings, reading | Reading(missing="review"), notes)


def store_decisions(
    connection: Connection, every: Sequence[Decisions], replace: bool, tell: Progress
) -> Imported:
    notes, merged = [note for each in every for note in each.notes], Merged()
    stored = dict.fromkeys(("items", "scores"), Merged())
    for found in every:
        source = found.ratings.account.source
        new = merge_items(connection, found.items, source, replace=replace)
        stored["items"] += new if found is every[0] else Merged(new.new, new.changed)
        rows = with_reasons(checked_rows(connection, [found.ratings], notes), False, source)
        merged += merge_ratings(connection, rows, source, replace, tell)
        merged = with_extras(connection, found.ratings, merged, replace, notes)
        if found.scores is not None:
            with rules.through(connection, found.ratings.rule):
                what, new, read = merge_models(connection, found.scores, found.reading, replace)
            stored["scores"] += new
            notes += [f"Of the {what}: {n:,} {why}." for a in read for why, n in a.remarks.items()]
    accounts = [each.ratings.account for each in every]
    also = [
        logged(connection, what, part, accounts, []).sentences()[0]
        for what, part in stored.items()
        if part.new or part.changed
    ]
    said = [*filter(None, [" ".join(also)]), *dict.fromkeys(notes)]
    return logged(connection, "decisions", merged, accounts, said)


def _scores(sheet: Sheet, ids: pl.Series, output: Sequence[pl.Series]) -> Sheet:
    """A row for each item's score. One that was given on any of its rows is no blank."""
    model = [] if (column := sheet.find("model")) is None else [column.rename("model")]
    rows = pl.DataFrame([ids, output[0].rename("score"), *model]).hstack(
        [column.rename(f"output {at}") for at, column in enumerate(output[1:])]
    )
    elsewhere = pl.col("score").is_null() & pl.col("score").is_not_null().any().over("item")
    needless = rows.select(elsewhere | ~pl.struct(pl.all()).is_first_distinct()).to_series()
    roles = {role: name for role, name in sheet.columns.items() if role != "image"}
    return replace(sheet.without(needless, "repeated"), columns=roles)


def _on_classes(labels: pl.Series, settings: Settings) -> str:
    """A second spelling of the positive class would count as negative, so show them all."""
    tally = labels.drop_nulls().value_counts().sort("count", "label", descending=[True, False])
    new = [name for name in tally["label"] if settings.class_named(name) is None]
    positive = replace(settings, classes=(*settings.classes, *new)).require_sides()
    counts = ", ".join(f"{number:,} {listing([name])}" for name, number in tally.head(20).rows())
    return f"The decisions are {counts}. The model looks for {listing(positive)}."


def _on_cards(sheet: Sheet, items: pl.DataFrame, show: Collection[str]) -> str:
    seen = [column.name for column in [sheet.find("text")] if column is not None]
    seen += [*(["the image"] if "image" in items.columns else []), *show]
    return (
        f"Raters will see only {listing(seen) or 'the id'}. To show other columns, run: crywolf "
        "settings --show A,B"
    )
