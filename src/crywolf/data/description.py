"""`describe`: a table as crywolf reads it, what is in doubt, and what can be asked of it."""

import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, Unpack, cast

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.classes import several
from crywolf.data.engines import may_stay, without_secrets
from crywolf.data.engines.engine import UNLABELLED
from crywolf.data.extract import extracted
from crywolf.data.judged.reading import read_judged
from crywolf.data.ratings import Ratings, read_ratings
from crywolf.data.references import UNIT, decisions, each_paper_once, with_abstracts_joined
from crywolf.data.roles import (
    FEW_VALUES,
    OUTPUT_ROLES,
    ROLES,
    naming,
    on_pools,
    plain_name,
    says,
    words_of,
)
from crywolf.data.scores import (
    LabelledScores,
    LabelReading,
    Need,
    check_options,
    given_beside,
    random_mark,
)
from crywolf.data.scores.picks import open_picks, several_in
from crywolf.data.scores.reading import read_labelled, read_scores
from crywolf.data.scores.rules import open_rules
from crywolf.data.series import takes_series
from crywolf.data.sheet import Sheet, all_differ
from crywolf.data.sources import read_table
from crywolf.data.table import open_table
from crywolf.data.whose import titled_judges
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import HIDDEN, Result, Table, frozen
from crywolf.results.words import clipped, counted, whole
from crywolf.tools.registry import recognised

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

_MOST_ROWS = 1_000_000
"""Of a larger table that stays in its engine, only so many rows are described."""
_MOST_READINGS, _SHOWN = 6, 60
_GOAL = "--precision 90%"
_Read = TypeVar("_Read")
_Reader = Callable[[LabelReading], LabelledScores]


@dataclass(frozen=True)
class Doubt:
    """Something that the table leaves open, and how to settle it."""

    problem: str
    hint: str


@frozen
class Description(Result):
    """`table` is the flat frame as read, and `columns` has a row for each of its columns.

    `roles` has only those that no doubt touches. Where a doubt leaves several readings, `commands`
    has each, with the option that settles it.
    """

    title: ClassVar[str] = "The table as crywolf reads it"
    _main_table = "columns"
    table: pl.DataFrame = field(metadata=HIDDEN)
    holds: tuple[str, ...]
    rows: int
    roles: Mapping[str, str]
    columns: pl.DataFrame
    doubts: tuple[Doubt, ...]
    commands: tuple[str, ...]

    def sentences(self) -> list[str]:
        size = f"{counted(self.rows, 'row')} and {counted(len(self.columns), 'column')}"
        holds = " and ".join(self.holds) or "nothing that crywolf can use as it stands"
        source = "The table" if (name := self.inputs[0].source) == "the table" else name
        answer = [f"{source} has {size}. It holds {holds}."]
        return answer + [f"In doubt: {each.problem} {each.hint}" for each in self.doubts]

    def tables(self) -> list[Table]:
        cells = [
            (name, role or "", whole(filled), whole(distinct), ", ".join(examples))
            for name, role, filled, distinct, examples in self.columns.iter_rows()
        ]
        heads = ("Column", "Role", "Filled", "Different", "Such as")
        tables = [Table("The columns", heads, sorted(cells, key=lambda row: not row[1]), _SHOWN)]
        if self.commands:
            tables.append(
                Table("What it can answer", ("Command",), [(c,) for c in self.commands], _SHOWN)
            )
        return tables

    def method(self) -> list[str]:
        return [
            "The table was read as each command would read it. A column's name suggests its role, "
            "and its values must bear that out. The goals in the commands are only examples."
        ]

    def chart(self) -> "Chart":
        from crywolf.charts.intervals import columns_chart

        return columns_chart(self.columns, self.rows)


@takes_series
def describe(source: Any, **reading: Unpack[LabelReading]) -> Description:
    """How crywolf reads a table: each column's role, what is in doubt, and the commands for it.

    >>> found = cw.describe({"id": [1, 2], "prob": [0.9, 0.2], "label": [1, 0]})
    >>> found.roles
    {'item': 'id', 'score': 'prob', 'label': 'label'}
    >>> found.commands[0]
    'crywolf threshold FILE --precision 90%'
    """
    check_options(reading, labelled=True)
    sheet, notes = _sheet(source, reading)
    sheet = _as_references(extracted(sheet, reading.get("extract"), several(reading.get("model"))))
    path = without_secrets(str(source)) if isinstance(source, str | PathLike) else "FILE"
    survey = _Survey(sheet, "./" * path.startswith("-") + path, reading)
    survey.run()
    played = survey.of_rules | {name: role for role, name in survey.roles.items()}
    return Description(
        table=sheet.frame,
        holds=tuple(survey.holds),
        rows=sheet.frame.height,
        roles=survey.roles,
        columns=pl.DataFrame(
            [_about(column, played) for column in sheet.frame], _ABOUT, orient="row"
        ),
        doubts=tuple(dict.fromkeys(survey.doubts)),
        commands=tuple(dict.fromkeys(survey.commands)),
        notes=(*notes, *_unused_groups(sheet, survey.roles)),
        inputs=(sheet.account,),
    )


def _sheet(source: Any, reading: LabelReading) -> tuple[Sheet, list[str]]:
    columns, encoding = reading.get("columns"), reading.get("encoding")
    table = None
    if may_stay(source):
        table = open_table(source, columns=columns, roles=(), name="the table", encoding=encoding)
    if table is None or table.account.used <= _MOST_ROWS:
        return read_table(source, columns=columns, encoding=encoding), []
    names = table.head.frame.columns
    first = table.engine.collect(
        table.frame.select(table.places[n] for n in names).head(_MOST_ROWS)
    )
    first.columns = names
    sheet = replace(read_table(first, columns=columns, name=table.source), typed=table.head.typed)
    return sheet, [f"These are the first {_MOST_ROWS:,} of its {table.account.used:,} rows."]


def _as_references(sheet: Sheet) -> Sheet:
    """As a search reads them, unless a model has scored them or several people have rated them."""
    if any(sheet.columns.get(role) or sheet.named(role) for role in (*OUTPUT_ROLES, "rater")):
        return replace(sheet, account=replace(sheet.account, unit="row"))
    joined = with_abstracts_joined(sheet)
    return each_paper_once(joined)[0] if joined.account.unit == UNIT else sheet


_ABOUT: dict[str, Any] = {
    **dict.fromkeys(("column", "role"), pl.String),
    **dict.fromkeys(("filled", "distinct"), pl.Int64),
    "examples": pl.List(pl.String),
}


def _about(column: pl.Series, played: Mapping[str, str]) -> tuple[Any, ...]:
    cells = column.drop_nulls()
    if column.dtype == pl.Object:
        cells = pl.Series([str(cell) for cell in cells], dtype=pl.String)
    some = cells.head(1000).unique(maintain_order=True).head(3).to_list()
    examples = [clipped(" ".join(str(cell).split()), 16) for cell in some]
    name = column.name if column.name.strip() else "(the index)"
    return name, played.get(column.name), len(cells), cells.n_unique(), examples


def _unused_groups(sheet: Sheet, roles: Mapping[str, str]) -> Iterator[str]:
    """Whether one author's items are a group depends on how the sample was drawn."""
    kin = {"author", "user", "account", "customer", "patient", "session", "cluster"}
    for column in () if roles.keys() & {"group", "parent", "thread"} else sheet.spare():
        is_kin = kin & {*words_of(column.name)[:1]}
        if is_kin and column.dtype != pl.Object and 2 < column.n_unique() < len(column):
            yield (
                f"{listing([column.name])} repeats. If its rows were sampled together, or the "
                f"promise should hold for new ones, use {naming('group', column.name)}."
            )


@dataclass(frozen=True)
class _Readings(Generic[_Read]):
    """Each way to read a table that answers all of its doubts, with the options that do so."""

    found: list[tuple[LabelReading, _Read]]
    doubts: list[Doubt]


def _readings(read: Callable[[LabelReading], _Read], options: LabelReading) -> _Readings[_Read]:
    found, doubts, waiting = list[tuple[LabelReading, _Read]](), list[Doubt](), [options]
    while waiting and len(found) < _MOST_READINGS and len(doubts) < 4 * _MOST_READINGS:
        tried = waiting.pop(0)
        try:
            found.append((tried, read(tried)))
        except CrywolfError as error:
            doubts.append(Doubt(error.problem, error.hint))
            waiting += [_with(tried, answer) for answer in error.answers]
    return _Readings(found, doubts)


def _with(options: LabelReading, answer: Mapping[str, Any]) -> LabelReading:
    columns = {**(options.get("columns") or {}), **answer.get("columns", {})}
    return cast(LabelReading, {**options, **answer, "columns": columns})


def _flags(options: Mapping[str, Any]) -> Iterator[str]:
    """The options as a command takes them."""
    columns = {**(options.get("columns") or {}), **given_beside(cast(LabelReading, options))}
    columns.pop("random_rows", None)  # Its own option names it.
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name in ("columns", "sample_weight", "groups"):
            continue
        if value is True:
            yield flag
        elif value is not None and value is not False and (name, value) != ("missing", "error"):
            for text in map(str, several(value)):
                yield flag + ("=" if text.startswith("-") else " ") + shlex.quote(text)
    for role, column in columns.items():
        if isinstance(column, str | None):
            yield "--column " + shlex.quote(f"{role}={column or ''}")


def _with_most_blanks(sheet: Sheet, command: str, options: LabelReading) -> LabelledScores:
    """Read every rule of a table, as this command would."""
    table = (
        open_rules(sheet, options) if command == "rules" else open_picks(sheet, None, options).rule
    )
    scores = (read_labelled(view, **own) for _, view, own in table.views())
    return max(scores, key=lambda each: 0 if each.unlabelled is None else each.unlabelled.sum())


_SYSTEMS = ("system", "version", "variant", "provider")
_IF_RANDOM = Doubt(
    "Only some rows have a label.", "Use --random-sample only if those were drawn at random."
)


class _Survey:
    """Tries each reader on a sheet, and gathers what they find."""

    def __init__(self, sheet: Sheet, path: str, options: LabelReading) -> None:
        self._sheet, self._path, self._options = sheet, shlex.quote(path), options
        self._of_columns = LabelReading(
            columns=options.get("columns"), encoding=options.get("encoding")
        )
        self.holds: list[str] = []
        self.doubts: list[Doubt] = []
        self.commands: list[str] = []
        self.of_rules: dict[str, str] = {}
        self.roles = {role: found[0] for role in ROLES if len(found := self._named(role)) == 1}

    def run(self) -> None:
        if self._sheet.origin:
            self.holds.append(self._sheet.origin.name)
            if titled_judges(self._sheet) or not self._several():
                self._judged()
            if self.of_rules and not (self.commands or self.doubts):
                self.commands.append(f"crywolf add scores {self._path}")
        elif self._sheet.account.unit == UNIT:
            self._references()
        else:
            self._table()

    def _table(self) -> None:
        if tool := recognised(self._sheet):
            self.holds.append(f"an export of {tool.name}")
        elif self._several():
            if self._named("text") and "label" in self.roles:
                self._with_texts()
            return
        if titled_judges(self._sheet) and self._judged():
            return
        rated, has_labels = self._ratings(), self._has("label", "gold")
        if not (rated or self._models() or (has_labels and self._labelled())):
            self._unlabelled()
        if self._named("text") and has_labels and not rated:
            self._with_texts()

    def _references(self) -> None:
        is_screened = any(decisions(self._sheet.frame))
        self.holds += ["references"] + ["earlier screening decisions"] * is_screened
        self.commands.append("crywolf init --classes include,exclude --positive include")
        self._command("add items", self._of_columns)
        self.commands.append("crywolf search")
        if "label" in self.roles and not self._sheet.frame[self.roles["label"]].has_nulls():
            positive = {"positive": self._options.get("positive")}
            self._command("search", {**self._of_columns, **positive}, "--simulate")
            self._with_texts()

    def _several(self) -> bool:
        """Whether the table has several rules or classes, and cannot pass for plain scores."""
        if (found := several_in(self._sheet, self._options)) is None:
            return False
        rules, ids = found.table, self._sheet.find("item")
        only = not rules.cells or not (ids is None or all_differ(ids))
        only &= not {"prediction", "positive"} & {*rules.shared, *self._options}
        read = partial(_with_most_blanks, self._sheet, found.command)
        readings, said = _readings(read, self._options), len(self.doubts)
        ways = [way for o, scores in readings.found for way in self._on_blanks(o, scores, read)]
        goal = _GOAL if found.command == "rules" else "--accuracy 95%"
        for way in ways:
            self._command(found.command, way, goal)
        if len(ways) == 1 and found.command == "accept":
            self._command("accept", ways[0], goal, "--per-class")
        elif len(ways) == 1 and (column := self._slicer(rules.shared.values())):
            self._command("rules", ways[0], goal, *_flags({"each": column}))
        self.holds.append(str(found))
        self.doubts = [*self.doubts, *readings.doubts] if only else self.doubts[:said]
        if only:
            kept = {r: c for r, c in self.roles.items() if r not in ("label", *OUTPUT_ROLES)}
            self.roles = kept | {r: c for r, c in rules.shared.items() if c in self._sheet.frame}
            self.of_rules = {name: f"{role} of {rule}" for rule, role, name in found.columns}
        return only

    def _judged(self) -> bool:
        """Whether it is a judged pool and nothing else, since not every row has a label."""
        systems = [name for name in self._sheet.frame.columns if plain_name(name) in _SYSTEMS][:1]
        read = partial(read_judged, self._sheet, by=systems)
        if not (readings := _readings(read, self._options)).found:
            self.doubts += readings.doubts if self._sheet.origin else []
            return False
        self.holds.append("judges' answers")
        blanks = False
        for options, judged in readings.found:
            rows = judged.scores.frame.filter(nw.col(UNLABELLED) == 1)
            blanks = bool(judged.scores.engine.count(rows))
            drawn = (
                {"random_sample": True} if blanks and judged.classes and not judged.random else {}
            )
            self._command("prevalence", {**options, **drawn, "by": systems})
            self.doubts += [_IF_RANDOM] * (bool(drawn) and _IF_RANDOM not in self.doubts)
        if blanks:
            self.doubts += readings.doubts
            self.roles = dict(readings.found[0][1].inputs[0].roles)
        return blanks

    def _named(self, role: str) -> list[str]:
        if role in self._sheet.columns:
            return [] if (column := self._sheet.find(role)) is None else [column.name]
        return self._sheet.named(role)

    def _has(self, *roles: str) -> bool:
        return any(map(self._named, roles))

    def _command(self, name: str, options: Mapping[str, Any], *words: str) -> None:
        self.commands.append(" ".join(["crywolf", name, self._path, *words, *_flags(options)]))

    def _settle(self, readings: _Readings[LabelledScores], what: str) -> None:
        """Keep the roles on which every reading agrees."""
        self.doubts += readings.doubts
        self.holds += [what] if readings.found else []
        played = [scores.account.roles for _, scores in readings.found] or [{}]
        agreed = {r: c for r, c in played[0].items() if all(each.get(r) == c for each in played)}
        others = ("text", "rater", "time", "round") if readings.found else self.roles
        self.roles = agreed | {role: name for role, name in self.roles.items() if role in others}

    def _ratings(self) -> bool:
        """Whether some item has several ratings."""
        readings = _readings(self._read_ratings, self._of_columns)
        if not (shared := [(o, r) for o, r in readings.found if len(r.item) > len(r.items)]):
            self.doubts += readings.doubts if self._named("rater") and self._named("label") else []
            return False
        ratings = shared[0][1]
        if not (self._named("rater") or recognised(self._sheet)) and self._named("label"):
            return False  # Columns that share their values beside a label are more likely models.
        self.doubts += readings.doubts
        raters, items = counted(len(ratings.raters), "rater"), counted(len(ratings.items), "item")
        self.holds.append(f"the ratings of {items} by {raters}")
        self.roles.pop("weight", None)
        self.roles |= ratings.account.roles
        for each, _ in shared:
            self._command("raters", each)
        if self._named("score"):
            with suppress(CrywolfError):
                read_scores(self._sheet)
                evident = len(ratings.classes) == 2 and self._options.get("positive") is None
                rarest = ratings.classes[int(np.bincount(ratings.label).argmin())]
                positive = self._options.get("positive") or (
                    ratings.classes[1] if evident and ratings.grades is not None else rarest
                )
                self._command("parity", shared[0][0] | {"positive": positive}, self._path)
        return True

    def _read_ratings(self, options: LabelReading) -> Ratings:
        return read_ratings(self._sheet, columns=options.get("columns"))

    def _read(self, need: Need) -> _Readings[LabelledScores]:
        return _readings(self._reader(need), self._options)

    def _reader(self, need: Need) -> _Reader:
        return lambda options: read_labelled(self._sheet, None, need, **options)

    def _models(self) -> bool:
        """Whether there are several models' scores, and no one column of them stands out."""
        if "model" in self._options or self._has("prediction", "confidence"):
            return False
        has_one_score = len(self._named("score")) == 1 and not self._has("model")
        if has_one_score or not self._has("label", "gold"):
            return False
        readings = self._read(need := Need(labelled=True, several=True))
        if not readings.found or len(models := readings.found[0][1].models) < 2:
            return False
        if not self._has("model", "score") and self._read(Need(labelled=True)).found:
            return False  # They are one model's probabilities of each class.
        self._settle(readings, f"labels, and the scores of {counted(len(models), 'model')}")
        for options, scores in readings.found:
            for each in self._on_blanks(options, scores, self._reader(need)):
                self._command("rank", each, _GOAL)
        return True

    def _labelled(self) -> bool:
        need = Need(labelled=True, alarms=not self._named("text"))
        if self._named("model") and not self._has(*OUTPUT_ROLES):
            self.holds.append("judges' answers, for `crywolf judges` beside a file of ratings")
            return True
        readings = self._read(need)
        if not readings.found and not self._has("score", "prediction"):
            return False
        alarms = all(s.all_alarms for _, s in readings.found)
        self._settle(readings, "labelled alarms" if alarms else "a model's scores, with labels")
        options = [
            (e, s) for o, s in readings.found for e in self._on_blanks(o, s, self._reader(need))
        ]
        for each, scores in options:
            scored = not scores.all_alarms
            if scored:
                self._command("threshold", each, _GOAL)
            if len(options) <= 2 or not scored:
                self._further(each, scores, scored=scored)
        if options and {"item", "rater", "score", "label"} <= self.roles.keys():
            self.holds.append("raters' past decisions, for `crywolf init` and then `crywolf study`")
        return True

    def _further(self, options: LabelReading, scores: LabelledScores, *, scored: bool) -> None:
        values, at = scores.values[scores.values > -np.inf], []
        if scored and not np.isin(values, (0, 1)).all():
            middle = 0.5 if values.min() >= 0 and values.max() <= 1 else float(np.median(values))
            at = [*_flags({"threshold": f"{middle:g}"})]
        if scored:
            self._command("curve", options)
            self._command("check", options, *at, _GOAL)
            self._command("band", options, _GOAL, "--recall 95%")
        if column := self._slicer([*scores.account.roles.values(), random_mark(options)[0]]):
            self._command("check", options, *at, _GOAL, *_flags({"by": column}))

    def _slicer(self, taken: Collection[str]) -> str | None:
        """The first column that could cut the rows into a few slices."""
        for column in (c for c in self._sheet.spare() if c.dtype == pl.String):
            is_plain = not says(column.name, "people") and "," not in column.name
            is_few = 1 < column.n_unique() <= min(FEW_VALUES, len(column) / 5)
            if is_plain and is_few and column.name not in taken:
                return column.name
        return None

    def _on_blanks(
        self, options: LabelReading, scores: LabelledScores, read: _Reader
    ) -> list[LabelReading]:
        """The options for each thing that blank labels could mean."""
        if scores.unlabelled is None or "blank" in options or scores.strata:
            return [options]
        meanings: list[Mapping[str, Any]] = [{"blank": "negative"}, {"blank": "unknown"}]
        hint = (
            f"If they are negative, say so with {option('blank', 'negative')}. To count them "
            f"against the goal, use {option('blank', 'unknown')}."
        )
        try:
            if likely := scores.account.random_rows:
                return self._on_random_rows(_with(options, {"random_rows": likely}), read)
            read(_with(options, {"random_sample": True}))
            meanings.insert(0, {"random_sample": True})
            declared = option("random_sample", True)
            hint = f"If the labelled rows are a random part, use {declared}. {hint}"
            why = "Nothing says how the labelled rows were chosen."
        except CrywolfError as error:
            why = error.problem
            hint += f" {on_pools()}"
        blanks = counted(int(scores.unlabelled.sum()), "row")
        self.doubts.append(Doubt(f"There is no label in {blanks}. {why}", hint))
        return [_with(options, meaning) for meaning in meanings]

    def _on_random_rows(self, options: LabelReading, read: _Reader) -> list[LabelReading]:
        """A column seems to mark the random rows of a pool, and the scores allow for that."""
        read(options)
        said = "Some labelled rows seem to have been drawn at random, and others not."
        self.doubts.append(Doubt(said, on_pools(options["random_rows"])))
        return [options]

    def _unlabelled(self) -> None:
        """Items for people to label, in a project."""
        scored, has_texts = bool(self._named("score")), bool(self._named("text"))
        if scored:
            readings = _readings(
                lambda o: read_scores(self._sheet, columns=o.get("columns")), self._options
            )
            self.doubts += readings.doubts
            scored = bool(readings.found) and not readings.doubts
        self.holds += ["a model's scores"] * scored + ["texts"] * has_texts
        if not (scored and self._named("item")) or self._named("label"):
            return
        self.commands.append("crywolf init --classes yes,no --positive yes")
        if has_texts:
            self._command("add items", self._of_columns)
        self._command("add scores", self._of_columns)
        self.commands.append(f"crywolf audit {_GOAL}")

    def _with_texts(self) -> None:
        labels = self._sheet.frame[(self._named("label") or self._named("gold"))[0]]
        if self.doubts or labels.dtype == pl.Object:
            return
        if 1 < labels.drop_nulls().n_unique() <= len(labels) / 10:
            self.holds += ["labels"] * (not self._has("score"))
            self._command("suspects", self._of_columns)
