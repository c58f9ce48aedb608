"""A pool in which judges have answered every item and people have labelled a few.

This says which columns are the judges', the systems' and the labels, and puts a judge's words and a
second file's labels into the table. The rules on rows are then those of any table of scores.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import (
    SPACES,
    class_codes,
    has_single_values,
    id_texts,
    no_overlap,
    numbers,
    required_ids,
)
from crywolf.data.classes import (
    EVIDENT,
    OPPOSITES,
    class_key,
    grades_of,
    merge_spellings,
    positive_keys,
    several,
    spelling,
)
from crywolf.data.engines import may_stay
from crywolf.data.engines.engine import ITEM, POSITIVE, UNLABELLED, Frame, LazyScores
from crywolf.data.groups import group_columns
from crywolf.data.limits import MOST_CLASSES, MOST_SYSTEMS, limit
from crywolf.data.roles import (
    column_named,
    is_named,
    is_usual,
    naming,
    plain_name,
    playing,
    question,
    says,
    words_of,
)
from crywolf.data.scores import LabelReading, Need, check_options, given_beside
from crywolf.data.scores.layout import (
    ask_about_labels,
    ask_about_origins,
    ask_about_weights,
    layout_of,
    weight_column,
)
from crywolf.data.scores.rows import checked, without_training
from crywolf.data.scores.sampling import require_random
from crywolf.data.scores.tables import with_extras
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, read_table
from crywolf.data.table import PLAIN_NUMBER, Cells, MemoryTable, Table, open_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account, ClassNames
from crywolf.tools.registry import recognised

SYSTEM, VALUE, LOT = "system", "value", "lot"
ALL = "all"
"""The only system of a table that is not cut into several."""
_SYSTEM, _ID, _LABEL = "system of the row", "id of the row", "label of the row"
_NO_JUDGE = "no judge"
_ABOUT_A_JUDGE = re.compile(
    r"reason(s|ing)?|rationale|explanation|comments?|critique|feedback|notes?|prompt|raw|error"
    r"|tokens|confidence|name|id|model|version|cost|latency|time|seconds|ms"
)
"""The last words of columns that go with a judge's answers."""
_SKIP = re.compile(r"\?+|skip(ped)?|unsure|not.?sure|unclear|undecided")
_OUTPUTS = {"answer", "response"}
_UNANSWERED = re.compile(r"with no score( from .*), sent to review")


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The frame of `scores` has every item, with its `SYSTEM` and `LOT` as codes from zero.

    Where `UNLABELLED` is 0 it has a `VALUE` from 0 to 1, or null for a skip. A judge's missing
    answer is minus infinity. Unless the labelled rows are `random` within each lot, they stand only
    for themselves. `table` has every column, and `classes` are those that people used. Judges that
    answer `in_words` have 1 for positive.
    """

    scores: LazyScores
    table: Table
    judges: Sequence[str]
    systems: Sequence[str]
    classes: Sequence[str]
    in_words: bool
    random: bool
    inputs: tuple[Account, ...]

    own_columns: ClassVar = (_SYSTEM, _ID, _LABEL, _NO_JUDGE)
    """Those that reading may have added to the `table`."""


def read_judged(
    source: Any,
    reading: LabelReading,
    *,
    labels: Any = None,
    by: Sequence[str] = (),
    paired: str | None = None,
    models: Sequence[str] | None = None,
    scale: tuple[float, float] | None = None,
    for_job: bool = False,
) -> Judged:
    """With a `scale` the labels are grades on it. A job needs ids, and reads no label."""
    check_options(reading, labelled=True)
    if reading.get("missing") == "drop":
        raise CrywolfError(
            "Leaving out the items that a judge did not answer could flatter the rate.",
            f"Leave out {option('missing')}: those items are counted, and their labels tell.",
        )
    table, played = without_training(
        _with_empty_rows(_opened(source, reading, paired, in_memory=for_job))
    )
    table, systems, shown = _with_systems(table, by)
    ids = table.head.find("item")
    table, shown = _with_units(table, ids, paired, shown, needs_ids=labels is not None)
    models = [str(each) for each in models or several(reading.get("model"))]
    table, judges, long = _judge_columns(table, models, labels)
    inputs: tuple[Account, ...] = ()
    if labels is not None:
        table, account = _with_labels(table, labels, reading, shown, scale)
        inputs = (account,)
    positive = reading.get("positive")
    given = _Labels.of(table, None if for_job else _label_column(table, judges), positive, scale)
    table, words = _with_scores(table, judges, positive, given.classes)
    scored = {"score": judges[0]} if long else {"model": None}
    table = table.viewed({"label": given.name, **scored})
    need = Need(
        labelled=given.name is not None,
        named=for_job,
        each_once=for_job,
        several=True,
        models=(models or None) if long else judges or [_NO_JUDGE],
    )
    played |= {"model": long} if long else {}
    scores, random = _checked(table, played, reading, need, given.beside(words))
    judged = Judged(
        scores=scores,
        table=table,
        judges=scores.models if judges else [],
        systems=systems,
        classes=given.classes,
        in_words=bool(words),
        random=random,
        inputs=(),
    )
    if given.has_blanks and reading.get("blank") != "negative":
        if reading.get("random_sample") and given.name is not None:
            _require_random(judged, given.beside(words), reading)
    elif given.name is not None and not reading.get("human_labels"):
        _ask_about_copies(judged)
    return replace(judged, inputs=(_account(judged, shown), *inputs))


@dataclass(frozen=True)
class _Labels:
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
    ) -> "_Labels":
        """A column with no label in it is none."""
        if column is None:
            return cls(positive=positive)
        cells, sizes = table.distinct(column, most=MOST_CLASSES)
        codes, classes = merge_spellings(
            cells.to_list(), sizes.to_numpy(), named=positive, typed=table.head.typed, judged=True
        )
        known = {c: classes[code] for c, code in zip(cells, codes, strict=True) if code >= 0}
        skips = [c for c in cells if c not in known and _SKIP.fullmatch(class_key(c))]
        is_graded = grades_of(classes) is not None and not {*map(class_key, classes)} <= EVIDENT
        if is_graded and not (scale or several(positive)):
            raise CrywolfError(
                f"The labels are grades: {listing(classes)}.",
                f"For a share, name each grade that counts with {option('positive')}. For the mean "
                "grade, give the ends of the scale, as in --scale 1 5 (in Python, scale=(1, 5)).",
            )
        name = column.name if classes else None
        return cls(name, known, classes, skips, len(known) < len(cells), positive, scale)

    def beside(self, words: set[str]) -> "_Labels":
        """Given the `words` in which the judges answered."""
        wanted = {class_key(each) for each in several(self.positive)}
        unused = wanted.isdisjoint(map(class_key, self.classes))
        return replace(self, never_given=unused and bool(wanted & words))

    def values(self, source: str) -> nw.Expr:
        """From 0 to 1, given the labels' cells as `VALUE` and their sides as `POSITIVE`."""
        if self.name is None or self.never_given:
            return nw.lit(0.0)
        if self.scale is None:
            return nw.col(POSITIVE).cast(nw.Float64)
        (low, high), places = self.scale, {}
        for cell, name in self.cells.items():
            if (grade := grades_of([class_key(name)])) is None or not low <= grade[0] <= high:
                raise CrywolfError(
                    f"{source} has the label {listing([name])}, which is no grade from {low:g} to "
                    f"{high:g}.",
                    f"Correct it, or give the scale's own ends with {option('scale')}.",
                )
            places[cell] = (grade.item() - low) / (high - low)
        return nw.col(VALUE).replace_strict(places, default=0.0, return_dtype=nw.Float64)


def _checked(
    table: Table, played: Mapping[str, str], reading: LabelReading, need: Need, given: _Labels
) -> tuple[LazyScores, bool]:
    """Every usable row, as `Judged` has them; and whether the labelled ones are random."""
    own = reading | LabelReading(missing="review")
    if given.scale or given.never_given:  # The rules on rows need some positive class.
        own["positive"] = given.classes
    layout, random = layout_of(table, played, own, need), bool(reading.get("random_sample"))
    extras: dict[str, Cells] = {SYSTEM: ("numbers", table.head.frame[_SYSTEM])}
    if given.name is not None and (given.scale or given.skips):
        extras[VALUE] = "classes", table.head.frame[given.name]
    frame = table.select(**layout.cells, **extras).with_columns(nw.col(SYSTEM).cast(nw.Int64))
    scores = checked(table, layout, frame, own | LabelReading(random_sample=False), need)
    value, lot = given.values(table.account.source), nw.lit(0)
    blank = nw.col(UNLABELLED) == 1 if scores.has(UNLABELLED) else nw.lit(given.name is None)
    undrawn = blank
    if random and given.name is not None and given.skips:  # They may be the hard ones.
        undrawn = blank & ~nw.col(VALUE).is_in(given.skips).fill_null(False)
    added = {VALUE: nw.when(~blank).then(value), UNLABELLED: undrawn.cast(nw.Int64), LOT: lot}
    added |= {span.column: nw.col(span.column).cast(nw.Float64) for span in scores.spans.values()}
    names = scores.names
    if given.name is None or given.never_given:
        names = ClassNames(" or ".join(map(spelling, several(given.positive))) or "1")
    return replace(scores, frame=scores.frame.with_columns(**added), names=names), random


def _opened(source: Any, reading: LabelReading, paired: str | None, *, in_memory: bool) -> Table:
    """In its engine, unless arrays come beside it or its groups must be worked out."""
    beside, columns = given_beside(reading), reading.get("columns") or {}
    encoding, table = reading.get("encoding"), None
    if may_stay(source) and not in_memory and all(isinstance(c, str) for c in beside.values()):
        named = {**columns, **beside}
        table = open_table(source, columns=named, roles=(), name="the table", encoding=encoding)
    if table is not None:
        table = table.with_samples()
        ties, weights = group_columns(table.head), weight_column(table.head)
        is_plain = weights is None or table.has_numbers(weights)
        if is_plain and "parent" not in ties and len(ties) + bool(paired) < 2:
            return table
    return MemoryTable(with_extras(table or source, beside, columns, encoding=encoding))


def _with_empty_rows(table: Table) -> Table:
    """In a table of answers alone, an empty row may be an item with no answer and no label."""
    empty = table.account.left_out.get("empty", 0)
    if not empty or not all(map(_is_answer, table.head.frame.columns)):
        return table
    sheet = table.whole()
    rows = pl.Series(sheet.rows).extend_constant(sheet.first, empty)
    left_out = {why: n for why, n in sheet.account.left_out.items() if why != "empty"}
    account = replace(sheet.account, used=len(rows), left_out=left_out)
    frame = sheet.frame.vstack(sheet.frame.clear(empty))
    return MemoryTable(replace(sheet, frame=frame, rows=rows, account=account))


def _is_answer(name: str) -> bool:
    return says(name, "model") or says(name, "people") or is_usual(name, "label")


def _texts(table: Table, name: str, columns: Sequence[pl.Series], blank: str | None) -> Table:
    """With a column of text that joins these."""
    cells: dict[str, Cells] = {f"part {at}": ("ids", each) for at, each in enumerate(columns)}
    parts = [nw.col(each).cast(nw.String) for each in cells]
    parts = [each if blank is None else each.fill_null(blank) for each in parts]
    text = nw.concat_str(parts, separator=" / ") if len(parts) > 1 else parts[0]
    return table.deriving(cells, lambda frame: frame.with_columns(text=text), {name: "text"})


def _with(table: Table, name: str, cells: Cells | None, value: nw.Expr) -> Table:
    """With a column that has this `value`, in which the `cells` are called "cell"."""

    def query(frame: Frame) -> Frame:
        return frame.with_columns(derived=value)

    any_column = next(filter(has_single_values, table.head.frame))
    return table.deriving({"cell": cells or ("classes", any_column)}, query, {name: "derived"})


def _with_systems(table: Table, by: Sequence[str]) -> tuple[Table, list[str], dict[str, str]]:
    """With each row's system as a code; their names; and the roles for the account."""
    source = table.account.source
    names = [column_named(table.head.frame.columns, each, source) for each in by]
    if not names:
        return _with(table, _SYSTEM, None, nw.lit(0, nw.Int8)).viewed({SYSTEM: _SYSTEM}), [ALL], {}
    table = _texts(table, _SYSTEM, [table.head.frame[each] for each in names], "(blank)")
    column = table.head.frame[_SYSTEM]
    systems = sorted(table.distinct(column, most=100 * MOST_SYSTEMS)["c0"], key=_in_order)
    hint = "Cut by a column with fewer values, such as the system or the rule."
    limit(len(systems), MOST_SYSTEMS, f"or more values of {listing(names)}", source, hint)
    code = table.engine.coded(nw.col("cell"), [pl.Series([each]) for each in systems])
    table = _with(table, _SYSTEM, ("classes", column), code)
    roles = {SYSTEM: _SYSTEM, **{f"{SYSTEM} {at}": name for at, name in enumerate(names)}}
    return table.viewed(roles), systems, {SYSTEM: ", ".join(names)}


def _in_order(name: str) -> list[tuple[str, int]]:
    """`v9` comes before `v10`."""
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d{0,18})", name)]


def _cutting(sheet: Sheet) -> list[str]:
    return [str(name) for role, name in sheet.columns.items() if role.startswith(f"{SYSTEM} ")]


def _with_units(
    table: Table, ids: pl.Series | None, paired: str | None, shown: dict[str, str], needs_ids: bool
) -> tuple[Table, dict[str, str]]:
    """Pairs become groups. Where systems share an id, an item is known by the id and its system."""
    sheet, cutting = table.head, _cutting(table.head)
    if paired is not None:
        paired = column_named(sheet.frame.columns, paired, sheet.account.source)
        ids = sheet.frame[paired] if ids is None and needs_ids else ids
    ids = sheet.require_ids() if ids is None and needs_ids else ids
    if ids is not None:
        shown, table = {"item": ids.name, **shown}, table.viewed({"item": ids.name})
        frame = table.select(item=("ids", ids))
        if cutting and table.engine.has_repeats(frame, ITEM, table.account.used):
            parts = [ids, *(sheet.frame[each] for each in cutting)]
            table = _texts(table, _ID, parts, "(blank)").viewed({"item": _ID, "id": ids.name})
            paired = paired or (None if group_columns(sheet) else ids.name)
    if paired is None:
        return table, shown
    ties = {role: column.name for role, column in group_columns(sheet).items()}
    free = next((role for role in ("group", "thread") if role not in ties), "thread")
    ties |= {} if paired in ties.values() else {free: paired}
    return table.viewed(ties), {**shown, "pair": paired}


def _judge_columns(
    table: Table, models: Sequence[str], labels: object
) -> tuple[Table, list[str], str | None]:
    """The columns of answers; and the one that names each row's judge, in a long table."""
    sheet = table.head
    source, names = sheet.account.source, sheet.frame.columns
    roles = [role for role in ("score", "prediction") if role in sheet.columns]
    answers = [column.name for role in roles if (column := sheet.find(role)) is not None]
    if roles and not answers:
        return table, [], None
    free = [name for name in names if not is_named(name, sheet.columns)]
    own = [] if answers else [name for name in free if _is_a_judges(name)]
    if not answers:
        answers = [*sheet.named("score"), *sheet.named("prediction")]
    if not answers and not own and (labels is not None or sheet.columns.get("label")):
        answers = [n for n in free if is_usual(n, "label") and plain_name(n) not in _OUTPUTS]
    long = _naming_judges(table, bool(answers and not own))
    if long is not None:
        return table.viewed({"model": long}), answers[:1], long
    if models:
        return table, list(dict.fromkeys(column_named(names, n, source) for n in models)), None
    bare = [name for name in free if plain_name(name) == "judge"]
    return table, own + bare or answers, None


def _is_a_judges(name: str) -> bool:
    words = words_of(name)
    is_other = words and _ABOUT_A_JUDGE.fullmatch(words[-1]) and not name[-1].isdigit()
    return "judge" in words and plain_name(name) != "judge" and not is_other


def _naming_judges(table: Table, has_answers: bool) -> str | None:
    """A column `model` may as well name the system that was judged."""
    sheet = table.head
    if not has_answers or (column := sheet.find("model")) is None:
        return None
    if "model" in sheet.columns or "judge" in words_of(column.name):
        return column.name
    if table.distinct(column, most=2).height < 2:
        return None
    raise question(
        f"In {sheet.account.source}, {listing([column.name])} could name the judges, or the "
        "systems that they judged.",
        {
            "it names the systems": {"by": column.name},
            "it names the judges": playing("model", column.name),
            "their items are one pool": playing("model", None),
        },
    )


def _label_column(table: Table, judges: Sequence[str]) -> pl.Series | None:
    """A column such as `verdict` or `grade` is as likely a judge's, so its name is not enough."""
    sheet = table.head
    if "label" in sheet.columns:
        return sheet.find("label")
    free = [c for c in sheet.frame if c.name not in judges and not is_named(c.name, sheet.columns)]
    free = [c for c in free if has_single_values(c) and plain_name(c.name) not in _OUTPUTS]
    sure = [c for c in free if plain_name(c.name) in ("label", "labels", "ytrue")]
    sure += [c for c in free if is_usual(c.name, "gold") or _is_peoples(c.name)]
    if sure:
        ask_about_labels(table, sure[0], judges)
        return sure[0]
    for column in (c for c in free if is_usual(c.name, "label")):
        raise question(
            f"In {sheet.account.source}, {listing([column.name])} could hold people's labels or "
            "a judge's answers.",
            {
                "people gave them": playing("label", column.name),
                "nobody labelled these items": playing("label", None)
                if judges
                else playing("score", column.name),
            },
        )
    if not judges:
        raise CrywolfError(
            f"{sheet.account.source} has neither a judge's answers nor labels among "
            f"{listing([c.name for c in free], most=20)}.",
            f"Name the judges' columns with {option('models')}, or people's labels with "
            f"{naming('label')}.",
        )
    return None


def _is_peoples(name: str) -> bool:
    """`human_label` is, and `gold_answer` is a text to compare with."""
    rest = {*words_of(name)} - {"human", "humans", "expert", "manual"}
    return len(rest) < len(words_of(name)) and all(is_usual(w, "label") for w in rest - _OUTPUTS)


def _with_scores(
    table: Table, judges: Sequence[str], positive: object, classes: Sequence[str]
) -> tuple[Table, set[str]]:
    """With the judges' answers as numbers, or null where they are none; and the words that told."""
    if not judges:
        return _with(table, _NO_JUDGE, None, nw.lit(0.0)), set()
    words: set[str] = set()
    for name in judges:
        column = table.head.frame[name]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            continue
        tally = table.select(cell=("classes", column)).drop_nulls("cell").group_by("cell")
        top = tally.agg(nw.len()).sort("len", "cell", descending=True).head(MOST_CLASSES)
        cells, sizes = table.engine.collect(top)
        numeric = cells.str.contains(r"^\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s?%?\s*$")
        keys = [class_key(cell) for cell in cells]
        scores = _meanings(keys, positive, classes)
        if (
            sizes.filter(numeric).sum()
            > sizes.filter(~numeric & pl.Series(keys).is_in([*scores])).sum()
        ):
            value = _as_number(nw.col("cell"))
        elif known := {c: scores[key] for c, key in zip(cells, keys, strict=True) if key in scores}:
            value = nw.col("cell").replace_strict(known, default=None, return_dtype=nw.Float64)
            words |= scores.keys() & {*keys}
        else:
            some = listing(cells.to_list()) or "nothing"
            raise CrywolfError(
                f"In {table.account.source}, {listing([name])} has {some}, and no "
                "answer that is a number or the positive class.",
                f"Name the class to count with {option('positive')}, or the judges' columns with "
                f"{option('models')}.",
            )
        table = _with(table, name, ("classes", column), value)
    return table, words


def _meanings(keys: Sequence[str], positive: object, classes: Sequence[str]) -> dict[str, float]:
    """1 for a positive answer and 0 for a negative one. `keys` are a judge's, the commonest first.

    A word that is neither people's nor a positive's opposite is garbled, unless it is the
    commonest beside the positive one and no word is known to be negative.
    """
    wanted = positive_keys(positive)
    if positive is not None and wanted.isdisjoint([*keys, *EVIDENT]) and EVIDENT & {*keys}:
        return {"1": 1.0, "0": 0.0}  # As in any column of scores, yes means positive.
    opposites = {key for pair in OPPOSITES if pair & wanted for key in pair}
    negative = ({*map(class_key, classes)} | opposites & {*keys}) - wanted
    if not negative and wanted & {*keys}:
        negative = {*[key for key in keys if key not in wanted][:1]}
    return dict.fromkeys(negative, 0.0) | dict.fromkeys(wanted, 1.0)


def _as_number(cell: nw.Expr) -> nw.Expr:
    text = cell.str.strip_chars(SPACES).str.replace_all(",", ".", literal=True)
    bare = text.str.strip_chars(" %")
    number = nw.when(bare.str.contains(PLAIN_NUMBER)).then(bare).cast(nw.Float64)
    return nw.when(text.str.ends_with("%")).then(number / 100).otherwise(number)


def _with_labels(
    table: Table,
    source: Any,
    reading: LabelReading,
    shown: Mapping[str, str],
    scale: tuple[float, float] | None,
) -> tuple[Table, Account]:
    """With the labels of a second table, matched by id and, where systems share ids, by system."""
    sheet, ids = _label_sheet(source, reading, shown["item"]), table.head.require("item")
    codes, texts = required_ids(sheet, sheet.require_ids(), "item")
    keys = [texts.gather(codes)]
    if ids.name == _ID:
        names = [
            column_named(sheet.frame.columns, n, sheet.account.source) for n in _cutting(table.head)
        ]
        keys += [id_texts(sheet.frame[name]).fill_null("(blank)") for name in names]
    key = pl.select(pl.concat_str(keys, separator=" / ")).to_series()
    column = sheet.require("label")
    given, classes, _ = class_codes(sheet, column, named=reading.get("positive"))
    rows = pl.DataFrame(
        {"key": key, "label": pl.Series([*classes, None], dtype=pl.String).gather(given)}
    )
    ours = table.select(cell=("ids", ids)).select(nw.col("cell").cast(nw.String))
    present = table.engine.collect(ours.filter(nw.col("cell").is_in(key.unique().to_list())))[
        "cell"
    ]
    if present.is_empty() and len(key):
        first = table.engine.collect(ours.head(200))["cell"]
        raise no_overlap(table.account.source, first, sheet.account.source, key)
    found = key.is_in(present.implode())
    account = sheet.accounted(item=sheet.require_ids(), label=column)
    account = account.without(int((~found).sum()), f"not in {table.account.source}")
    account = account.without(int((found & pl.Series(given < 0)).sum()), "with no label")
    settled, tied = _settled(rows.filter(found).drop_nulls(), bool(scale))
    account = account.remarking(tied, "on items whose raters tied, where a lot decided")
    value = (
        nw.col("cell").cast(nw.String).replace_strict(settled, default=None, return_dtype=nw.String)
    )
    table = _with(table, _LABEL, ("ids", ids), value if settled else nw.lit(None, nw.String))
    return table.viewed({"label": _LABEL}), account


def _label_sheet(source: Any, reading: LabelReading, ids: str) -> Sheet:
    """A row for each label, from a table, a mapping or a labelling tool's export."""
    sheet = read_table(
        by_item(source, "label"), name="the labels", encoding=reading.get("encoding")
    )
    if recognised(sheet):
        from crywolf.data.ratings import read_ratings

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
    table = MemoryTable(sheet)
    label = (
        _label_column(table, [])
        if sheet.named("label")[1:] or not sheet.named("label")
        else sheet.require("label")
    )
    assert label is not None
    ask_about_origins(table, label, reading)
    ask_about_weights(table)
    if (weights := weight_column(sheet)) is not None and np.ptp(numbers(sheet, weights)):
        raise CrywolfError(
            f"{sheet.account.source} has weights, in {listing([weights.name])}.",
            "Put them in the table of items, where they are read.",
        )
    return replace(sheet, columns={**sheet.columns, "label": label.name})


def _settled(rows: pl.DataFrame, graded: bool) -> tuple[dict[str, str], int]:
    """Each item's mean grade, or else its commonest label; and the number of rows in ties.

    A tie is drawn by lot, since leaving out those hard items would bias the rate.
    """
    if graded and grades_of(rows["label"].unique().to_list()) is not None:
        means = rows.group_by("key").agg(pl.col("label").cast(pl.Float64).mean().round(2))
        return dict(means.cast(pl.String).rows()), 0
    votes = rows.group_by("key", "label").len().sort("key", "label")
    top = votes.filter(pl.col("len") == pl.col("len").max().over("key"))
    tied = int(top.filter(pl.col("key").is_duplicated())["len"].sum())
    return dict(top[np.random.default_rng(0).permutation(len(top)), :2].rows()), tied


def _require_random(judged: Judged, given: _Labels, reading: LabelReading) -> None:
    """Each system's labelled rows against its own. Systems may have had unequal numbers."""
    scores, classes = judged.scores, given.classes
    if (
        given.scale or given.never_given
    ):  # One class alone does not suggest that blanks are another.
        classes += ("",)
    for code, name in enumerate(judged.systems):
        own = (
            scores.frame.filter(nw.col(SYSTEM) == code) if len(judged.systems) > 1 else scores.frame
        )
        source = scores.account.source + f" for {listing([name])}" * (len(judged.systems) > 1)
        account = replace(scores.account, source=source)
        require_random(replace(scores, frame=own, account=account), classes, reading)


_TOO_MANY_ALIKE = 200
"""A judge that matches so many labels, on every row, may well have written them."""


def _ask_about_copies(judged: Judged) -> None:
    scores = judged.scores
    if not judged.judges or scores.account.used < _TOO_MANY_ALIKE:
        return
    unlike = {s.column: nw.col(s.column) != nw.col(VALUE) for s in scores.spans.values()}
    found = scores.engine.survey(scores.frame, None, unlike, {})
    for name in (name for name, span in scores.spans.items() if not found.total(span.column)):
        raise question(
            f"In {scores.account.source}, every label equals the answer of {listing([name])}, so "
            "the labels could be the judge's own.",
            {"people did give these": {"human_labels": True}, "not": playing("label", None)},
        )


def _account(judged: Judged, shown: Mapping[str, str]) -> Account:
    """In the user's own names for the columns, and the words of this analysis."""
    account = judged.scores.account
    own = (_ID, _LABEL, _NO_JUDGE, shown.get("pair"))
    roles = {role: name for role, name in account.roles.items() if name not in own}
    roles = {"judge" if role == "score" else role: name for role, name in roles.items()}
    remarks = {
        _UNANSWERED.sub(r"with no usable answer\1", why).removesuffix(
            ", counted against the model"
        ): n
        for why, n in account.remarks.items()
    }
    declared = "declared a random part of the rows" if judged.random else account.sampling
    sampling = declared if judged.classes else None
    return replace(account, roles={**shown, **roles}, remarks=remarks, sampling=sampling)
