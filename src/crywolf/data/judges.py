"""Scores from a column of numbers, or from a judge that gives class names or a few grades."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import polars as pl

from crywolf.data.cells import class_codes, id_texts, numbers
from crywolf.data.classes import EVIDENT, class_key, grades_of, positive_classes, several
from crywolf.data.limits import MOST_CLASSES
from crywolf.data.roles import HEAD, naming
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats


def has_fractions(column: pl.Series) -> bool:
    """Whether some of a column's first cells are numbers that are not whole."""
    if not column.dtype.is_float() and column.dtype != pl.String:
        return False
    fraction = r"^-?\d*[.,]\d*[1-9]\d*(e-?\d+)?\s?%?$|^-?\d+e-\d+$"
    return bool(id_texts(column.head(HEAD)).str.contains(fraction).any())


def column_scores(
    sheet: Sheet, column: pl.Series, judged: bool, positive: object, classes: Sequence[str] | None
) -> tuple[Floats, str | None]:
    """The scores in a column, and a remark on how they were read. `judged` columns hold labels."""
    if column.dtype == pl.Object or not (judged or holds_names(column)):
        return numbers(sheet, column), None
    values = column.unique()
    if len(values) > MOST_CLASSES or has_fractions(values.filter(_below_one(values))):
        return numbers(sheet, column), None
    codes, answers, _ = class_codes(sheet, column, named=positive)
    if not judged and {class_key(answer) for answer in answers} <= EVIDENT:
        positive = None  # In a score column, yes means that the model flags the item.
    scores, remark = _judge_scores(answers, positive, classes)
    return np.append(scores, np.nan)[codes], remark


def _below_one(column: pl.Series) -> pl.Series:
    """The cells that look like probabilities, which no scale of grades has."""
    return id_texts(column).str.contains(r"^0?[.,]|%").fill_null(False)


def holds_names(column: pl.Series) -> bool:
    """Whether a column has words, and no numbers."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Object):
        return False
    return not any(id_texts(part).str.contains("[0-9]").any() for part in (column[:100], column))


def _judge_scores(
    answers: Sequence[str], positive: object, classes: Sequence[str] | None
) -> tuple[Floats, str | None]:
    """A score for each of the judge's distinct answers, and a remark on how they were read.

    `classes` are the ones that people used, where known. They show whether `positive` speaks of
    the judge's scale at all: beside ratings of 0 and 1, `positive=1` does not mean grade 1 of 5.
    """
    keys = [class_key(answer) for answer in answers]
    wanted = [class_key(name) for name in several(positive)]
    grades, wanted_grades = grades_of(keys), grades_of(wanted)
    theirs = [class_key(name) for name in classes or ()]
    if grades is None or (wanted_grades is None and {*keys} <= {*theirs}):
        return _named(answers, positive, classes)
    if not wanted:
        return grades, None
    scale = np.array([float(key) for key in theirs if grades_of([key]) is not None])
    if wanted_grades is None or (classes is not None and not _on_scale(grades, scale)):
        if wanted_grades is not None and (scale > wanted_grades.max()).any():
            raise CrywolfError(
                f"Low labels are positive, and the model's answers ({listing(answers)}) are on "
                "another scale, so it is not evident which end of it is positive.",
                f"If higher means more likely positive, name their column with {naming('score')}.",
            )
        return grades, "read as scores, where higher means positive"
    if classes is None and wanted == ["1"] and len(keys) > 2 and grades.max() > 2:
        raise CrywolfError(
            f"The model's answers are {listing(answers)}, and the positive class 1 could be that "
            "grade, or the 1 of labels that are 0 and 1.",
            f"If higher means more likely positive, name their column with {naming('score')}. If "
            "not, give the model a score column in which it does.",
        )
    chosen = np.isin(grades, wanted_grades)
    others = grades[~chosen]
    if len(others) and others.max() < wanted_grades.min():
        return grades, None
    if len(keys) > 2 and len(others) and others.min() > wanted_grades.max():
        return 0 - grades, "with the grade negated, since low grades are positive"
    return chosen.astype(float), f"scored 1 for {listing(several(positive))} and otherwise 0"


def _on_scale(grades: Floats, scale: Floats) -> bool:
    """Whether a judge's grades are on people's scale, of which they may not have used the ends."""
    if not len(scale):
        return False
    if {*grades} <= {*scale}:
        return True
    if {*grades} <= {0, 1} or {*scale} <= {0, 1}:
        return {*grades, *scale} <= {0, 1}
    return bool(scale.min() - 1 <= grades.min() and grades.max() <= scale.max() + 1)


def _named(
    answers: Sequence[str], positive: object, classes: Sequence[str] | None
) -> tuple[Floats, str | None]:
    known = {class_key(name) for name in classes or ()}
    keys = [class_key(answer) for answer in answers]
    if classes is None and positive is not None:
        # A judge need not use every one of several positive classes.
        positive = [name for name in several(positive) if class_key(name) in keys] or positive
    if known & set(keys):
        unused = [name for name in classes or () if class_key(name) not in keys]
        chosen, names = positive_classes([*answers, *unused], positive)
    elif positive is None or not {class_key(name) for name in several(positive)} & set(keys):
        raise CrywolfError(
            f"The model's answers are {listing(answers)}, and none is named as positive.",
            f"Give the model and the labels the same class names, and use {option('positive')}.",
        )
    else:
        chosen, names = positive_classes(answers, positive)
    chosen = chosen[: len(answers)]
    others = listing(list(compress(answers, ~chosen))) or "nothing"
    return chosen.astype(float), f"scored 1 for {names.positive!r} and 0 for {others}"
