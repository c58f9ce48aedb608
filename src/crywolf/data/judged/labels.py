"""People's labels on a judged pool: in one of its columns, or in a table of their own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import (
    class_codes,
    id_texts,
    no_overlap,
    numbers,
    required_ids,
)
from crywolf.data.classes import (
    EVIDENT,
    SKIP,
    class_key,
    grades_of,
    majority,
    merge_spellings,
    several,
    spelling,
)
from crywolf.data.engines.engine import POSITIVE
from crywolf.data.formats.evals.log import with_items_of
from crywolf.data.groups import group_columns
from crywolf.data.judged.systems import (
    OWN_ID,
    OWN_LABEL,
    VALUE,
    mapped,
    system_columns,
    with_value,
)
from crywolf.data.limits import MOST_CLASSES, require_rows
from crywolf.data.ratings import ask_about_questions, read_ratings
from crywolf.data.roles import (
    HEAD,
    RATER_WORDS,
    column_named,
    is_named,
    naming,
    plain_name,
    words_of,
)
from crywolf.data.scores import (
    LabelReading,
    declares_a_pool,
    random_mark,
)
from crywolf.data.scores.layout import (
    ask_about_labels,
    ask_about_origins,
    ask_about_weights,
    weight_column,
)
from crywolf.data.scores.rows import without_training
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, read_table
from crywolf.data.table import MemoryTable, Table
from crywolf.data.whose import ask_whose, people_columns
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.tools.registry import recognised

_TIED = "on items whose raters tied, where a lot decided"


@dataclass(frozen=True)
class Labels:
    """A column of labels, with the class of each of its `cells` that has one.

    `skips` are the cells which say that a person saw the item and could not tell. A positive class
    is `never_given` if a judge gave it and no person did, as may happen to a rare one.
    """

    name: str | None = None
    cells: Mapping[object, str] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    skips: Sequence[object] = ()
    has_blanks: bool = True
    positive: object = None
    scale: tuple[float, float] | None = None
    never_given: bool = False

    @classmethod
    def of(
        cls,
        table: Table,
        column: pl.Series | None,
        positive: object,
        scale: tuple[float, float] | None,
    ) -> "Labels":
        """A column with no label in it is none."""
        if column is None:
            return cls(positive=positive)
        cells, sizes = table.distinct(column, most=MOST_CLASSES)
        codes, classes = merge_spellings(
            cells.to_list(), sizes.to_numpy(), named=positive, typed=table.head.typed, judged=True
        )
        known = {c: classes[code] for c, code in zip(cells, codes, strict=True) if code >= 0}
        skips = [c for c in cells if c not in known and SKIP.fullmatch(class_key(c))]
        is_graded = grades_of(classes) is not None and not {*map(class_key, classes)} <= EVIDENT
        if is_graded and not (scale or several(positive)):
            raise CrywolfError(
                f"The labels are grades: {listing(classes)}.",
                f"For a share, name each grade that counts with {option('positive')}. For the mean "
                "grade, give the ends of the scale, as in --scale 1 5 (in Python, scale=(1, 5)).",
            )
        name = column.name if classes else None
        return cls(name, known, classes, skips, len(known) < len(cells), positive, scale)

    def beside(self, words: set[str]) -> "Labels":
        """Given the `words` in which the judges answered."""
        wanted = {class_key(each) for each in several(self.positive)}
        used = {*map(class_key, self.classes)}
        # Labels in other words than the judges' may hold the positive class under another name.
        never_given = wanted.isdisjoint(used) and bool(wanted & words) and used <= words
        return replace(self, never_given=never_given)

    def values(self, table: Table) -> nw.Expr:
        """From 0 to 1, given the labels' cells as `VALUE` and their sides as `POSITIVE`."""
        if self.name is None or self.never_given:
            return nw.lit(0.0)
        if self.scale is None:
            return nw.col(POSITIVE).cast(nw.Float64)
        (low, high), places, source = self.scale, {}, table.account.source
        for cell, name in self.cells.items():
            if (grade := grades_of([class_key(name)])) is None or not low <= grade[0] <= high:
                raise CrywolfError(
                    f"{source} has the label {listing([name])}, which is no grade from {low:g} to "
                    f"{high:g}.",
                    f"Correct it, or give the scale's own ends with {option('scale')}.",
                )
            places[cell] = (grade.item() - low) / (high - low)
        return mapped(table.engine, nw.col(VALUE), places, nw.Float64)


def with_people(table: Table, graded: bool) -> tuple[Table, list[str]]:
    """With one column of labels where several raters have one each; and the classes in sight."""
    people = people_columns(table.head)
    if len(people) > 1 and all(map(_is_one_of_a_team, people)):
        sheet = table.whole()
        cells = pl.DataFrame([id_texts(sheet.frame[name]) for name in people])
        votes = cells.with_row_index("key").unpivot(index="key", value_name="label")
        given, classes, _ = class_codes(sheet, votes["label"])
        votes = votes.with_columns(label=pl.Series([*classes, None], dtype=pl.String).gather(given))
        settled, tied = _settled(votes.drop_nulls(), graded)
        people = [", ".join(people)]
        labels = pl.Series(people[0], [*map(settled.get, range(len(cells)))], pl.String)
        frame, account = sheet.frame.drop(cells.columns), sheet.account.remarking(tied, _TIED)
        table = MemoryTable(replace(sheet, frame=frame.with_columns(labels), account=account))
        table = table.viewed({"label": labels.name})
    some = (cell for name in people[:1] for cell in table.head.frame[name].drop_nulls().head(HEAD))
    return table, list(dict.fromkeys(map(spelling, some)))


def _is_one_of_a_team(name: str) -> bool:
    return name[-1].isdigit() or not RATER_WORDS.isdisjoint(words_of(name))


def label_column(table: Table, judges: Sequence[str]) -> pl.Series | None:
    sheet = table.head
    if people := people_columns(sheet, judges):
        ask_about_labels(table, sheet.frame[people[0]], judges)
        return sheet.frame[people[0]]
    ask_whose(sheet, judges)
    if not judges and "label" not in sheet.columns:
        names = [name for name in sheet.frame.columns if not is_named(name, sheet.columns)]
        raise CrywolfError(
            f"{sheet.account.source} has neither a judge's answers nor labels among "
            f"{listing(names, most=20)}.",
            f"Name the judges' columns with {option('models')}, or people's labels with "
            f"{naming('label')}.",
        )
    return None


def with_labels(
    table: Table,
    source: Any,
    reading: LabelReading,
    shown: Mapping[str, str],
    scale: tuple[float, float] | None,
) -> tuple[Table, Account]:
    """With the labels of a second table, matched by id and, where systems share ids, by system."""
    sheet = with_items_of(table.head, _label_sheet(source, reading, shown["item"]))
    ids = table.head.require("item")
    codes, texts = required_ids(sheet, sheet.require_ids(), "item")
    keys = [texts.gather(codes)]
    if ids.name == OWN_ID:
        names = [
            column_named(sheet.frame.columns, n, sheet.account.source)
            for n in system_columns(table.head)
        ]
        keys += [id_texts(sheet.frame[name]).fill_null("(blank)") for name in names]
    key = pl.select(pl.concat_str(keys, separator=" / ")).to_series()
    ask_about_questions(sheet, key.rank("dense").to_numpy(), None)
    if not group_columns(table.head) and (ties := [*group_columns(sheet).values()]):
        raise CrywolfError(
            f"{sheet.account.source} has groups, in {listing([ties[0].name])}.",
            "Put them in the table of items, where they are read.",
        )
    column = sheet.require("label")
    given, classes, _ = class_codes(sheet, column, named=reading.get("positive"))
    rows = pl.DataFrame(
        {"key": key, "label": pl.Series([*classes, None], dtype=pl.String).gather(given)}
    )
    ours = table.select(cell=("ids", ids)).select(nw.col("cell").cast(nw.String))
    (present,) = table.engine.collect(ours.filter(nw.col("cell").is_in(key.unique().to_list())))
    if present.is_empty() and len(key):
        first = table.engine.collect(ours.head(200))["cell"]
        raise no_overlap(table.account.source, first, sheet.account.source, key)
    found = key.is_in(present.implode())
    account = sheet.accounted(item=sheet.require_ids(), label=column)
    account = account.without(int((~found).sum()), f"not in {table.account.source}")
    account = account.without(int((found & pl.Series(given < 0)).sum()), "with no label")
    settled, tied = _settled(rows.filter(found).drop_nulls(), bool(scale))
    account = account.remarking(tied, _TIED)
    table = _looked_up(table, OWN_LABEL, ids, settled).viewed({"label": OWN_LABEL})
    mark, wanted = random_mark(reading)
    if isinstance(mark, str) and plain_name(mark) not in map(plain_name, table.head.frame.columns):
        cells = id_texts(sheet.frame[column_named(sheet.frame.columns, mark, sheet.account.source)])
        # A random item that a queue took too is the queue's.
        marks = sorted(
            zip(key, cells, strict=True), key=lambda m: class_key(m[1]) != class_key(wanted)
        )
        table = _looked_up(table, mark, ids, dict(marks))
    return table, account


def _looked_up(table: Table, name: str, ids: pl.Series, texts: Mapping[str, str]) -> Table:
    """With a column that has these texts, by the rows' ids."""
    value = mapped(table.engine, nw.col("cell").cast(nw.String), texts, nw.String)
    return with_value(table, name, ("ids", ids), value)


def _label_sheet(source: Any, reading: LabelReading, ids: str) -> Sheet:
    """A row for each label, from a table, a mapping or a labelling tool's export."""
    sheet = read_table(
        by_item(source, "label"), name="the labels", encoding=reading.get("encoding")
    )
    require_rows(sheet.account)
    if recognised(sheet):
        found = read_ratings(sheet)
        rows = {
            "item": found.items.gather(found.item),
            "label": pl.Series(found.classes)[found.label],
        }
        return Sheet.in_memory(pl.DataFrame(rows), sheet.account.source)
    present = {*map(plain_name, sheet.frame.columns)}
    named = {"item": ids, "label": (reading.get("columns") or {}).get("label")}
    sheet = replace(
        sheet, columns={r: n for r, n in named.items() if n and plain_name(n) in present}
    )
    table = without_training(MemoryTable(sheet))[0]
    sheet = table.head
    people = people_columns(sheet)
    label = sheet.frame[people[0]] if len(people) == 1 else sheet.require("label")
    ask_about_labels(table, label, ())
    ask_about_origins(
        table,
        label,
        reading | LabelReading(random_sample=True) if declares_a_pool(reading) else reading,
    )
    ask_about_weights(table)
    if (weights := weight_column(sheet)) is not None and np.ptp(numbers(sheet, weights)):
        raise CrywolfError(
            f"{sheet.account.source} has weights, in {listing([weights.name])}.",
            "Put them in the table of items, where they are read.",
        )
    return replace(sheet, columns={**sheet.columns, "label": label.name})


def _settled(rows: pl.DataFrame, graded: bool) -> tuple[dict[Any, str], int]:
    """Each item's mean grade, or else its `majority`; and the number of rows in ties.

    A tie is drawn by lot, since leaving out those hard items would bias the rate.
    """
    if graded and grades_of(rows["label"].unique().to_list()) is not None:
        means = rows.group_by("key").agg(pl.col("label").cast(pl.Float64).mean().round(2))
        return dict(means.cast({"label": pl.String}).rows()), 0
    votes = dict(rows.sort("key", "label").group_by("key", maintain_order=True).agg("label").rows())
    settled, lot = {key: majority(own) for key, own in votes.items()}, np.random.default_rng(0)
    tied = sum(len(votes[key]) for key, label in settled.items() if label is None)
    return {key: label or str(lot.choice(votes[key])) for key, label in settled.items()}, tied
