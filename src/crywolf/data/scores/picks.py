"""A model that picks one of many classes, as one rule: accept its pick where it is confident.

The score is the confidence, and an item is positive where the pick is right.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.arrays import flat, in_step, is_pandas, require_one_index
from crywolf.data.cells import class_codes, has_single_values, numbers
from crywolf.data.classes import class_key, limit_classes, merge_spellings, several, spelling
from crywolf.data.engines.engine import Frame
from crywolf.data.features import number_array
from crywolf.data.limits import MOST_CLASSES, require_rows
from crywolf.data.probabilities import SLACK, in_order, only_column
from crywolf.data.roles import (
    HEAD,
    OUTPUT_ROLES,
    class_of_column,
    has_role,
    naming,
    plain_name,
    question,
    says,
)
from crywolf.data.scores import LabelReading
from crywolf.data.scores.layout import ask_about_labels, label_column, require_some_label
from crywolf.data.scores.rows import without_training
from crywolf.data.scores.rules import RuleTable, open_rules
from crywolf.data.scores.views import open_whole
from crywolf.data.sheet import Sheet, from_columns, series
from crywolf.data.sources import is_table, read_table
from crywolf.data.table import Cells, Table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats

PREDICTED, CONFIDENCE, RIGHT = "class picked", "confidence in it", "whether that is the true one"
LABELLED = "class that was given"
_NO_DOUBTS = {"pick": PREDICTED, "given": LABELLED}
"""Roles of their own, so that a class called "train" or "random" is taken for nothing else."""
_BETWEEN_WORDS = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])")
_SURELY_SOME = 14
"""With so many errors expected, the chance of none is under one in a million."""
_NEAR = 0.25
"""Within this part of the doubt at a confidence, the rate of errors changes little. A judgement."""


@dataclass(frozen=True)
class Picks:
    """`rule` has the columns `PREDICTED` and `CONFIDENCE`; with labels, `RIGHT` and `LABELLED`.

    `classes` has each class's column, if it has one, and `roles` the user's other columns. The
    classes are `exclusive` unless their columns fail to add up to one, as several rules' would.
    """

    rule: RuleTable
    classes: Mapping[str, str | None]
    roles: Mapping[str, str]
    exclusive: bool


def open_picks(
    source: Any,
    probabilities: Any,
    reading: LabelReading,
    *,
    labelled: bool = True,
    classes: Sequence[object] | None = None,
    usual: Mapping[str, str | None] | None = None,
    shared: Mapping[str, str] | None = None,
) -> Picks:
    """From one table, or from labels and `probabilities`. `usual` and `shared` are a policy's."""
    if reading.get("positive") is not None or reading.get("lower_is_positive"):
        raise CrywolfError(
            "A model that picks one of many classes has no positive class.",
            f"Leave out {option('positive')} and {option('lower_is_positive', True)}.",
        )
    order: Sequence[str] = ()
    if probabilities is not None:
        source, order = beside_labels(source, probabilities, classes, reading)
    elif usual and (not is_table(source) or _is_numbered(source)):
        source, order = _from_array(
            None, source, [] if "prediction" in (shared or {}) else [*usual]
        )
    finder = _Finder(usual or {}, shared or {}, labelled)
    table, options = open_whole(source, reading, finder.number_columns)
    require_rows(table.account)
    table, played = without_training(table) if labelled else (table, {})
    roles, columns = finder.outputs(table.head, table)
    total = float(np.median(_totals(table.head, columns.values()))) if columns else 1
    table, names = _with_picks(table, roles, columns)
    own = {"score": CONFIDENCE}
    notes: tuple[str, ...] = ()
    if labelled:
        label = table.head.frame[roles["label"]]
        ask_about_labels(table, label, [*roles.values(), *columns.values(), PREDICTED, CONFIDENCE])
        table, notes = _with_marks(table, label, [*order] or names, complete=bool(order or columns))
        own["label"] = RIGHT
        if not (reading.get("human_labels") or order or says(label.name, "truth")):
            _ask_about_perfection(table, label.name)
    sheet, others = table.head, (*OUTPUT_ROLES, "label", "gold", "text")
    idle = {*roles.values(), *columns.values(), *(n for role in others for n in sheet.named(role))}
    table = table.viewed(dict.fromkeys(sheet.columns.keys() & others) | _NO_DOUBTS, idle)
    shown = (
        {"score": f"the highest of {len(columns):,} columns"}
        if columns
        else {"score": roles["confidence"]}
    )
    roles = {} if order else roles
    rule = RuleTable(
        table=table, columns={"": own}, options=options, shared=shown | roles | played, notes=notes
    )
    return Picks(
        rule,
        dict.fromkeys(order) or columns or dict.fromkeys(names),
        roles,
        abs(total - 1) < 5 * SLACK,
    )


def _is_numbered(table: Any) -> bool:
    """Whether a frame's columns have only the names that it gives those of an array."""
    names = (
        [*map(str, table.columns)]
        if isinstance(table, pl.DataFrame) or is_pandas(table, "DataFrame")
        else []
    )
    return bool(names) and [name.removeprefix("column_") for name in names] == [
        *map(str, range(len(names)))
    ]


def beside_labels(
    labels: Any, probabilities: Any, classes: Sequence[object] | None, reading: LabelReading
) -> tuple[Sheet, Sequence[str]]:
    """Labels and probabilities, matched by position, as one table; and an array's classes."""
    if is_table(labels):
        raise CrywolfError(
            "With probabilities of their own, the labels must be one for each row.",
            "Pass the column of labels, or one table that holds both.",
        )
    require_one_index({"y_true": labels, "probabilities": probabilities})
    column = series("true class", flat(labels, "y_true"))
    if not is_table(probabilities) or _is_numbered(probabilities):
        return _from_array(column, probabilities, classes)
    sheet = read_table(probabilities, name="the probabilities", encoding=reading.get("encoding"))
    in_step({"y_true": column.to_numpy(), "probabilities": np.arange(sheet.account.rows)})
    frame = sheet.frame.with_columns(column.gather(sheet.positions()))
    return replace(sheet, frame=frame, columns={"label": column.name}), ()


def _from_array(
    labels: pl.Series | None, probabilities: Any, classes: Sequence[object] | None
) -> tuple[Sheet, Sequence[str]]:
    array = number_array(probabilities, "the probabilities")
    known = tuple(map(spelling, several(classes)))
    if labels is not None:
        in_step({"y_true": labels.to_numpy(), "probabilities": array[:, 0]})
        given = class_codes(Sheet.in_memory(labels.to_frame(), "the arrays"), labels)[1]
        known = known or given
    if array.shape[1] < 2 or not known:
        raise CrywolfError(
            "The array does not say which class each probability is for.",
            "Give a column for each class, or a table with a prediction and its confidence.",
        )
    _, names, _ = in_order(array, known, classes, None)
    best = array.argmax(axis=1)  # A blank comes first, so that the row has no confidence.
    columns = [
        ("prediction", pl.Series(names).gather(best)),
        ("confidence", array[np.arange(len(best)), best]),
    ]
    frame = from_columns(columns if labels is None else [*columns, ("label", labels)])
    return Sheet.in_memory(frame, "the arrays"), names


@dataclass(frozen=True)
class _Finder:
    """Tells which columns hold the model's output, and the labels."""

    usual: Mapping[str, str | None]
    shared: Mapping[str, str]
    labelled: bool

    def number_columns(self, sheet: Sheet) -> list[str]:
        roles, columns = self.outputs(sheet, None)
        return [*columns.values()] or [roles["confidence"]]

    def outputs(self, sheet: Sheet, table: Table | None) -> tuple[dict[str, str], dict[str, str]]:
        """The columns by role, and those of probabilities by class."""
        theirs = {r: c for r, c in self.shared.items() if c in sheet.frame and r != "score"}
        sheet = replace(sheet, columns={**theirs, **sheet.columns})
        roles = {"label": label_column(sheet).name} if self.labelled else {}
        predicted, sure = sheet.find("prediction"), sheet.find("confidence")
        if predicted is None and (plain_name(roles.get("label", "")) != "label"):
            # Beside a policy's own confidence, its column of people's labels is no pipeline's.
            taken = theirs.get("label") if "confidence" in theirs else None
            free = (c for c in sheet.frame if c.name != taken)
            predicted = next((c for c in free if plain_name(c.name) == "label"), None)
        is_named = bool(sheet.columns.get("prediction") or sheet.columns.get("confidence"))
        if not is_named and (columns := self._probabilities(sheet, table, roles.get("label"))):
            return roles, columns
        if (
            predicted is not None
            and (sure := sheet.find("score") if sure is None else sure) is not None
        ):
            return roles | {"prediction": predicted.name, "confidence": sure.name}, {}
        if table is not None and self.labelled and not self.usual:
            require_some_label(sheet, roles["label"])
        found = _by_class(sheet)
        lacking = [name for name in self.usual if class_key(name) not in found]
        what = (
            f"no column for the classes {listing(lacking)}"
            if found and lacking
            else "no probabilities of classes"
        )
        raise CrywolfError(
            f"{sheet.account.source} has {what} among {listing(sheet.frame.columns, most=20)}.",
            "Head a column of probabilities with each class, as in 'spam' or 'prob_spam'. Or give "
            f"the class predicted and its confidence, with {naming('prediction')} and "
            f"{naming('confidence')}.",
        )

    def _probabilities(
        self, sheet: Sheet, table: Table | None, label: str | None
    ) -> dict[str, str]:
        """A class that no label has is known by its column being named as the others are."""
        found = _by_class(sheet, {*map(class_key, self.usual)})
        if self.usual:
            own = {
                n: [c] if c and c in sheet.frame else found.get(class_key(n))
                for n, c in self.usual.items()
            }
            return (
                {n: only_column(sheet, n, c) for n, c in own.items() if c}
                if all(own.values())
                else {}
            )
        if label is None:  # Only a name such as prob_spam shows a class.
            marked = {key: [c for c in own if _form(c) != "{}"] for key, own in found.items()}
            columns = {key: only_column(sheet, key, own) for key, own in marked.items() if own}
            return {spelling(class_of_column(c)): c for c in columns.values() if len(columns) > 1}
        cells = (
            sheet.frame[label]
            if table is None
            else table.distinct(sheet.frame[label], most=MOST_CLASSES)["c0"]
        )
        seen = {class_key(cell): spelling(cell) for cell in cells}
        found = _by_class(sheet, seen)
        roles = (c for c in sheet.frame if has_role(c.name) and c.dtype.is_float())
        found |= {key: [c.name] for c in roles if (key := class_key(c.name)) in seen.keys() - found}
        known = _Known(seen)
        forms = Counter(_form(c, known) for key in seen.keys() & found.keys() for c in found[key])
        if not forms:
            return {}
        (form, most), *others = forms.most_common()
        if others and others[0][1] == most:  # As with two models' columns.
            for key in (key for key in seen if key in found):
                only_column(sheet, seen[key], found[key])
        alike = {key: [c for c in names if _form(c, known) == form] for key, names in found.items()}
        columns = {k: only_column(sheet, k, names) for k, names in alike.items() if names}
        if form == "{}":  # Such a name could be anything's, unless the other columns fall short.
            first = sheet.frame.head(HEAD)
            total = _totals(sheet, (name for key, name in columns.items() if key in seen))
            is_short = (total < 1 - SLACK).any()
            columns = {
                k: c
                for k, c in columns.items()
                if k in seen or (is_short and _are_shares(first[c]))
            }
        named = {seen.get(key) or spelling(class_of_column(c)): c for key, c in columns.items()}
        return named if len(named) > 1 else {}


def _totals(sheet: Sheet, names: Iterable[str]) -> Floats:
    """What these columns add up to in the first rows."""
    first = sheet.frame.head(HEAD)
    return np.asarray(np.nansum([numbers(sheet, first[name]) for name in names], axis=0))


class _Known:
    """Finds a class by its key, or else as `Credit Cards` finds `credit_cards`."""

    def __init__(self, keys: Collection[str]) -> None:
        self._keys, alike = keys, Counter(_BETWEEN_WORDS.sub("", key) for key in keys)
        self._joined = {j: key for key in keys if alike[j := _BETWEEN_WORDS.sub("", key)] == 1}

    def key_of(self, name: str) -> str | None:
        key = class_key(name)
        return key if key in self._keys else self._joined.get(_BETWEEN_WORDS.sub("", key))


def _by_class(sheet: Sheet, keys: Collection[str] = ()) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    known = _Known(keys)
    for column in filter(has_single_values, sheet.spare()):
        bare = class_of_column(column.name)
        key = known.key_of(column.name) or known.key_of(bare) or class_key(bare)
        found.setdefault(key, []).append(column.name)
    return found


def _form(name: str, known: _Known | None = None) -> str:
    """`prob_{}` for `prob_spam`, unless a `known` class has that whole name."""
    if known and known.key_of(name):
        return "{}"
    return "{}".join(name.rsplit(class_of_column(name), 1)) if class_of_column(name) else name


def _are_shares(column: pl.Series) -> bool:
    values = column.cast(pl.Float64, strict=False)
    return bool(
        values.is_between(0, 1).fill_null(False).all() and values.is_between(0, 1, "none").any()
    )


def _classes(
    table: Table, column: pl.Series, named: Sequence[str] = ()
) -> tuple[tuple[str, ...], list[pl.Series]]:
    """A column's classes, and the `distinct` cells that spell each."""
    cells, sizes = table.distinct(column, most=MOST_CLASSES + 1).sort("c0")
    limit_classes(cells.count(), f"Column {listing([column.name])} of {table.account.source}")
    codes, classes = merge_spellings(
        cells.to_list(), sizes.to_numpy(), named=named, typed=table.head.typed
    )
    return classes, [cells.filter(codes == code) for code in range(len(classes))]


def _named(table: Table, code: nw.Expr, names: Sequence[str]) -> nw.Expr:
    return table.engine.looked_up(
        code, pl.Series(range(len(names))), pl.Series(names, dtype=pl.String)
    )


def _with_picks(
    table: Table, roles: Mapping[str, str], columns: Mapping[str, str]
) -> tuple[Table, Sequence[str]]:
    """With `PREDICTED` and `CONFIDENCE`; and the classes. Of equal probabilities the first wins."""
    frame = table.head.frame
    cells: dict[str, Cells]
    if columns:
        limit_classes(len(columns), table.account.source)
        names: Sequence[str] = list(columns)
        cells = {f"p{at}": ("numbers", frame[c]) for at, c in enumerate(columns.values())}
        every = nw.col(*cells)
        top = nw.when(~nw.any_horizontal(every.is_null(), ignore_nulls=True)).then(
            nw.max_horizontal(every)
        )
        code = nw.min_horizontal(
            nw.when(nw.col(p) == nw.col("top")).then(nw.lit(at, nw.Int16))
            for at, p in enumerate(cells)
        )
    else:
        names, spellings = _classes(table, frame[roles["prediction"]])
        cells = {
            "said": ("classes", frame[roles["prediction"]]),
            "p0": ("numbers", frame[roles["confidence"]]),
        }
        code = table.engine.coded(nw.col("said"), spellings)
        top = nw.when(~code.is_null()).then("p0")
    narrow = all(column.dtype == pl.Float32 for kind, column in cells.values() if kind == "numbers")

    def picked(rows: Frame) -> Frame:
        rows = rows.with_columns(top=top).with_columns(code=code.cast(nw.Int64))
        sure = nw.col("top").cast(nw.Float32 if narrow else nw.Float64)
        return rows.with_columns(top=sure, pick=_named(table, nw.col("code"), names))

    return table.deriving(cells, picked, {PREDICTED: "pick", CONFIDENCE: "top"}), names


def _with_marks(
    table: Table, label: pl.Series, picks: Sequence[str], *, complete: bool
) -> tuple[Table, tuple[str, ...]]:
    """With `RIGHT` and `LABELLED`; and a note on labels that none of the `complete` picks is."""
    classes, spellings = _classes(table, label, picks)
    own = {class_key(name): name for name in picks}
    known = _Known(own)
    picked = {name: own[key] for name in classes if (key := known.key_of(name)) is not None}
    others = [name for name in classes if name not in picked]
    if classes and len(others) == len(classes):
        raise CrywolfError(
            f"The labels in {table.account.source} are {listing(classes)}, and the model's classes "
            f"are {listing(picks)}.",
            "Give the model and the labels the same class names.",
        )
    given = _named(table, nw.col("code"), [picked.get(name, name) for name in classes])
    right = (nw.col("given") == nw.col("pick")).fill_null(False).cast(nw.Int8)

    def marked(rows: Frame) -> Frame:
        rows = rows.with_columns(code=table.engine.coded(nw.col("label"), spellings)).with_columns(
            given=given
        )
        return rows.with_columns(right=nw.when(~nw.col("given").is_null()).then(right))

    cells: dict[str, Cells] = {
        "label": ("classes", label),
        "pick": ("classes", table.head.frame[PREDICTED]),
    }
    notes = [f"The model has no class {listing(others)}, so it is wrong on all such items."]
    return table.deriving(cells, marked, {RIGHT: "right", LABELLED: "given"}), tuple(
        notes * bool(others and complete)
    )


def _ask_about_perfection(table: Table, label: str) -> None:
    """Labels that the model made agree with it even where it is unsure, or from a cut upward."""
    frame, right, sure = table.head.frame, nw.col("right"), nw.col("sure")
    rows = table.select(right=("numbers", frame[RIGHT]), sure=("numbers", frame[CONFIDENCE]))
    rows, collect = rows.drop_nulls(), table.engine.collect
    cut = collect(rows.filter(right == 0).select(sure.max())).item()
    if cut is None:
        where, doubt = "", collect(rows.select((1 - sure.clip(0, 1)).sum())).item()
        is_plain = (doubt or 0) > _SURELY_SOME
    else:
        where, reach = f" where the confidence is over {cut:.3g}", _NEAR * (1 - cut)
        near = rows.filter((sure - cut).abs() < reach)
        sums = right.sum(), (sure > cut).cast(nw.Int64).sum().alias("over"), nw.len()
        hits, over, items = (each or 0 for each in collect(near.select(*sums)).row(0))
        is_plain = items - hits > _SURELY_SOME and (1 - over / items) ** (items - hits) < 1e-6
    if is_plain:
        raise question(
            f"The label in column {listing([label])} of {table.account.source} is always the class "
            f"predicted{where}, so it could be the model's own decision.",
            {"people did give these": {"human_labels": True}},
            "Blank the labels that nobody read."
            if where
            else f"Name the column of people's labels with {naming('label')}.",
        )


@dataclass(frozen=True)
class Several:
    """A table that asks more than one yes-or-no question, and the `command` that answers it."""

    command: Literal["rules", "accept"]
    names: Sequence[str]
    table: RuleTable
    columns: Sequence[tuple[str, str, str]]
    """Each rule or class, a role, and its column for that."""

    def __str__(self) -> str:
        if self.command == "accept":
            return f"a model's pick among {len(self.names):,} classes"
        return f"{len(self.names):,} rules ({listing(self.names)})"


def several_in(source: Any, reading: LabelReading) -> Several | None:
    """Whether a table has several rules, or a model that picks one of three or more classes."""
    with suppress(CrywolfError):
        picks = open_picks(source, None, reading | {"human_labels": True})
        if len(picks.classes) > 2 and picks.exclusive:
            own = [(name, "probability", c) for name, c in picks.classes.items() if c]
            return Several("accept", list(picks.classes), picks.rule, own)
        if picks.exclusive:
            return None
    with suppress(CrywolfError):
        if len((rules := open_rules(source, reading)).columns) > 1:
            own = [(rule, *pair) for rule, each in rules.columns.items() for pair in each.items()]
            return Several("rules", list(rules.columns), rules, own * (not rules.cells))
    return None


def naming_the_command(error: CrywolfError, source: Any, reading: LabelReading) -> CrywolfError:
    """Where a table cannot be read as one question, since it has several, say what reads it."""
    is_told = reading.get("positive") is not None or reading.get("columns")
    if is_told or isinstance(source, Table) or (found := several_in(source, reading)) is None:
        return error
    one = f"For one class against the rest, name it with {option('positive')}."
    if found.command == "rules":
        one = f"For one rule alone: {'Keep only its rows.' if found.table.cells else error.hint}"
    return CrywolfError(
        f"{error.problem} It holds {found}.",
        f"Use `crywolf {found.command}` (in Python, cw.{found.command}). {one}",
        *error.answers,
    )
