"""Which columns of a table hold judges' answers, and which hold people's labels."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from crywolf.data.cells import has_single_values
from crywolf.data.classes import EVIDENT, OPPOSITES, class_key
from crywolf.data.roles import (
    HEAD,
    RATER_WORDS,
    column_named,
    is_named,
    is_usual,
    plain_name,
    playing,
    question,
    says,
    words_of,
)
from crywolf.data.sheet import Sheet, all_differ
from crywolf.errors import CrywolfError, listing, option

OUTPUTS = {"answer", "response"}
"""Usual names for a label that, beside a judge, are those of the text that it judged."""
FIGURE = r"^\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s?%?\s*$"
"""An answer that is a number, perhaps with a decimal comma or as a percentage."""
_ASIDE = re.compile(
    r"reason(s|ing)?|rationale|explanation|comments?|critique|feedback|notes?|prompt|raw|error"
    r"|tokens|confidence|name|id|model|version|cost|latency|time|seconds|ms"
)
"""The last words of columns that go with someone's answers."""
_PEOPLE = RATER_WORDS | {"human", "humans", "expert", "manual"}
_TEXTS = OUTPUTS | {"text", "output", "summary", "reply", "solution", "translation", "readable"}
_ANYONES = {"label", "labels", "verdict", "decision", "annotation", "review"}
_OF_THE_CASE = ("vars.", "metadata.")
_VERDICTS = EVIDENT.union(*OPPOSITES)


def may_be_model(name: str) -> bool:
    """Whether a column's name leaves open that it holds a model's or a judge's answers."""
    if any(says(name, hint) for hint in ("people", "weight", "flag of a split")):
        return False
    if says(name, "label") and not says(name, "model"):
        return False
    return says(name, "model") or not says(name, "other")


def may_be_judge(name: str) -> bool:
    """`majority` and `fold` are no judges. In `gpt_label`, the label is not a person's."""
    return may_be_model(" ".join(word for word in words_of(name) if word not in _ANYONES))


def is_a_judges(name: str) -> bool:
    """`judge_a` and `gpt_judge` are, and `judge_reason` and `human_judge` are not."""
    words = words_of(name)
    is_titled = "judge" in words and plain_name(name) != "judge" and not _is_aside(name)
    return is_titled and (words[0] == "judge" or _PEOPLE.isdisjoint(words))


def is_peoples(name: str) -> bool:
    """`human_score`, `gold` and `rater_ann` are, and `gold_answer` is a text to compare with."""
    words = {*words_of(name)}
    if _is_aside(name) or is_usual(name, "rater") or is_a_judges(name):
        return False
    if words & _PEOPLE:
        rest = " ".join(words - {"score", "scores", "judge"})
        return not (says(rest, "model") or says(rest, "workflow") or words & (_TEXTS - OUTPUTS))
    return says(name, "truth") and not says(name, "model") and words.isdisjoint(_TEXTS)


def names_a_person(name: str) -> bool:
    """Whether, in a column that says whose answer each row is, this one is no judge."""
    return not may_be_judge(name) and says(name, "people") and not says(name, "model")


def _is_aside(name: str) -> bool:
    words = words_of(name)
    return bool(words and _ASIDE.fullmatch(words[-1]) and not name[-1].isdigit())


def _free(sheet: Sheet) -> list[pl.Series]:
    """What a log says of a test case is no one's answer, unless the user names it."""
    return [
        column
        for column in sheet.frame
        if not is_named(column.name, sheet.columns)
        and not (sheet.origin and column.name.startswith(_OF_THE_CASE))
    ]


def people_columns(sheet: Sheet, judges: Collection[str] = ()) -> list[str]:
    """The columns of people's labels: those whose names say so, or else `label`."""
    if "label" in sheet.columns:
        return [] if (column := sheet.find("label")) is None else [column.name]
    free = [c for c in _free(sheet) if c.name not in judges and has_single_values(c)]
    people = [c.name for c in free if is_peoples(c.name) and not _is_prose(c)]
    return (
        people or [c.name for c in free if plain_name(c.name) in ("label", "labels", "ytrue")][:1]
    )


def ask_whose(sheet: Sheet, judges: Collection[str]) -> None:
    """With no `people_columns`, one such as `verdict` or `grade` is as likely a judge's."""
    free = [] if "label" in sheet.columns else [c.name for c in _free(sheet)]
    for name in free:
        if is_usual(name, "label") and name not in judges and plain_name(name) not in OUTPUTS:
            raise question(
                f"In {sheet.account.source}, {listing([name])} could hold people's labels or a "
                "judge's answers.",
                {
                    "people gave them": playing("label", name),
                    "nobody labelled these items": playing("label", None)
                    if judges
                    else playing("score", name),
                },
            )


def titled_judges(sheet: Sheet, classes: Sequence[str] = ()) -> list[str]:
    """The columns that are called a judge's.

    Where some of them hold evident answers, one that holds none says something else of a judge.
    """
    free = _free(sheet)
    if sheet.origin and (logged := [c.name for c in free if c.name.startswith("judge_")]):
        return logged
    titled = [c for c in free if is_a_judges(c.name)]
    bare = [c for c in free if plain_name(c.name) == "judge"]
    titled += [c for c in bare if titled or not _names_judges(sheet, c, classes)]
    return [c.name for c in [c for c in titled if _has_answers(c, classes)] or titled]


def _names_judges(sheet: Sheet, column: pl.Series, classes: Sequence[str]) -> bool:
    """Whether a bare `judge` says whose answer each row has, in some other column."""
    if any(sheet.columns.get(role) or sheet.named(role) for role in ("score", "prediction")):
        return True
    if not (sheet.columns.get("label") or sheet.named("label")) or not has_single_values(column):
        return False
    ids = sheet.ids()
    repeats = ids is not None and has_single_values(ids) and not all_differ(ids)
    return (repeats or column.n_unique() == 1) and not _has_answers(column, classes)


def _has_answers(column: pl.Series, classes: Sequence[str]) -> bool:
    known = _VERDICTS.union(map(class_key, classes))
    return any(key in known or re.match(FIGURE, key) for key in _keys(column))


def judge_columns(
    sheet: Sheet,
    classes: Sequence[str],
    models: Sequence[str] | None,
    *,
    labels_apart: bool,
    needed: bool,
) -> list[str]:
    """The columns of judges' answers: as the user names them, by their names, or by their cells.

    `classes` are people's. With their `labels_apart`, a column such as `label` is a judge's. Where
    a judge is `needed`, any column of numbers may be one.
    """
    source, names = sheet.account.source, sheet.frame.columns
    if models:
        return list(dict.fromkeys(column_named(names, name, source) for name in models))
    if roles := [role for role in ("score", "prediction") if role in sheet.columns]:
        named = [column.name for role in roles if (column := sheet.find(role)) is not None]
        if named or not needed:
            return named[:1]
    if titled := titled_judges(sheet, classes):
        return titled
    usual = [c.name for r in ("score", "prediction") if (c := sheet.find(r)) is not None]
    if labels_apart:
        found = [c for c in _free(sheet) if is_usual(c.name, "label")]
        usual += [c.name for c in found if plain_name(c.name) not in OUTPUTS]
        usual += [c.name for c in found if needed and _has_answers(c, classes)]
    spare = {
        c.name: _keys(c) for c in _free(sheet) if sheet.is_spare(c.name) and may_be_judge(c.name)
    }
    spare = {name: keys for name, keys in spare.items() if needed or says(name, "model")}
    known = {*map(class_key, classes)}
    alike = [n for n, keys in spare.items() if 2 * sum(k in known for k in keys) > len(keys)]
    scores = [n for n, keys in spare.items() if keys and all(re.match(FIGURE, k) for k in keys)]
    if usual and not alike:
        return usual[:1]
    if not usual and (alike or scores or not needed):
        return alike or scores
    raise CrywolfError(
        f"In {source}, it is not evident which of {listing([*usual[:1], *alike] or names)} hold a "
        f"judge's answers. The raters' labels are {listing(classes)}.",
        f"Name the judges' columns with {option('models')}.",
    )


def _keys(column: pl.Series) -> list[str]:
    if column.dtype == pl.Object:
        return []
    return [class_key(cell) for cell in column.drop_nulls().head(HEAD)]


def _is_prose(column: pl.Series) -> bool:
    """Whether most cells have more words than any label has."""
    keys = _keys(column) if column.dtype == pl.String else []
    return 2 * sum(key.count(" ") > 4 for key in keys) > len(keys)
