"""Which columns hold the judges' answers, and those answers as numbers.

An answer that is garbled becomes a blank.
"""

import re
from collections.abc import Sequence
from functools import partial

import narwhals as nw
import polars as pl

from crywolf.data.cells import (
    SPACES,
)
from crywolf.data.classes import (
    EVIDENT,
    OPPOSITES,
    class_key,
    positive_keys,
)
from crywolf.data.formats.evals.log import ASSERTION, FAIL, JUDGE, PASS, REPLY
from crywolf.data.judged.systems import (
    mapped,
    with_value,
)
from crywolf.data.limits import MOST_CLASSES
from crywolf.data.roles import (
    plain_name,
    playing,
    question,
    words_of,
)
from crywolf.data.table import PLAIN_NUMBER, Table
from crywolf.data.whose import FIGURE, is_a_judges, judge_columns
from crywolf.errors import CrywolfError, listing, option

NO_JUDGE = "no judge"
_PROSE = re.compile(r"[:*{\n]|( .*){4}")
"""Marks a text that may hold an answer, and is not itself the name of a class."""
_PASSING = {"1", "c", "correct"}
"""Other labels for what an evaluation tool passes."""


def answer_columns(
    table: Table, classes: Sequence[str], models: Sequence[str], *, labels_apart: bool
) -> tuple[Table, list[str], str | None]:
    """The columns of answers; and the one that names each row's judge, in a long table."""
    sheet = table.head
    find = partial(judge_columns, sheet, classes, labels_apart=labels_apart, needed=False)
    has_rows = "model" in sheet.columns or sheet.named("model")
    answers = [name for name in find(None) if not is_a_judges(name)] if has_rows else []
    long = _naming_judges(table, bool(answers) and plain_name(answers[0]) != "judge")
    if long is not None:
        return table.viewed({"model": long}), answers[:1], long
    return table, find(models), None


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


def with_scores(
    table: Table, judges: Sequence[str], positive: object, classes: Sequence[str]
) -> tuple[Table, set[str]]:
    """With the judges' answers as numbers, or null where they are none; and the words that told."""
    if not judges:
        return with_value(table, NO_JUDGE, None, nw.lit(0.0)), set()
    words: set[str] = set()
    for name in judges:
        column = table.head.frame[name]
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            if _scores_the_other_class(table, column, positive):
                table = with_value(table, name, ("numbers", column), 1 - nw.col("cell"))
            continue
        tally = table.select(cell=("classes", column)).drop_nulls("cell").group_by("cell")
        top = tally.agg(nw.len()).sort("len", "cell", descending=True).head(MOST_CLASSES)
        cells, sizes = table.engine.collect(top)
        numeric = cells.str.contains(FIGURE)
        keys = [class_key(cell) for cell in cells]
        scores = _meanings(keys, positive, classes)
        if table.head.origin and positive_keys(positive) <= _PASSING and {PASS, FAIL} & {*keys}:
            scores = {PASS: 1.0, FAIL: 0.0}
        if (
            sizes.filter(numeric).sum()
            > sizes.filter(~numeric & pl.Series(keys).is_in([*scores])).sum()
        ):
            value = _as_number(nw.col("cell"))
        elif known := {c: scores[key] for c, key in zip(cells, keys, strict=True) if key in scores}:
            value = mapped(table.engine, nw.col("cell"), known, nw.Float64)
            words |= scores.keys() & {*keys}
        else:
            some = listing(cells.to_list()) or "nothing"
            raise CrywolfError(
                f"In {table.account.source}, {listing([name])} has {some}, and no "
                "answer that is a number or the positive class.",
                f"Name the class to count with {option('positive')}, or the judges' columns with "
                f"{option('models')}. For answers within texts, use {option('extract', True)}.",
                *(
                    [{"extract": True}]
                    if any(map(_PROSE.search, keys))
                    else [{"positive": word} for word in cells[: 2 * (positive is None)]]
                ),
            )
        table = with_value(table, name, ("classes", column), value)
    return table, words


def _scores_the_other_class(table: Table, column: pl.Series, positive: object) -> bool:
    """In promptfoo's and Inspect's logs, 1 is a pass, whichever class the user counts."""
    is_logged = table.head.origin and column.name.startswith((JUDGE, ASSERTION))
    if not is_logged or column.name == REPLY or positive_keys(positive) != {FAIL}:
        return False
    return column.cast(pl.Float64).is_between(0, 1).all()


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
        negative = {*[key for key in keys if key not in wanted and not _PROSE.search(key)][:1]}
    return dict.fromkeys(negative, 0.0) | dict.fromkeys(wanted, 1.0)


def _as_number(cell: nw.Expr) -> nw.Expr:
    text = cell.str.strip_chars(SPACES).str.replace_all(",", ".", literal=True)
    bare = text.str.strip_chars(" %")
    number = nw.when(bare.str.contains(PLAIN_NUMBER)).then(bare).cast(nw.Float64)
    return nw.when(text.str.ends_with("%")).then(number / 100).otherwise(number)
