"""Scores from a judge that gives only class names, yes and no, or a few grades."""

from collections.abc import Sequence

import numpy as np

from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats
from crywolf.tables.classes import EVIDENT, class_key, grades_of, positive_classes, several
from crywolf.tables.roles import naming


def judge_scores(
    answers: Sequence[str], positive: object, classes: Sequence[str] | None
) -> tuple[Floats, str | None]:
    """A score for each of the judge's distinct answers, and a remark on how they were read.

    `classes` are the ones that people used, where known. They show whether `positive` speaks of
    the judge's scale at all: beside ratings of 0 and 1, `positive=1` does not mean grade 1 of 5.
    """
    keys = [class_key(answer) for answer in answers]
    wanted = [class_key(name) for name in several(positive)]
    grades, wanted_grades = grades_of(keys), grades_of(wanted)
    if grades is None:
        return _named(answers, positive, classes)
    if not wanted:
        return grades, None
    if wanted_grades is None or not _same_scale(keys, classes):
        if wanted == ["0"]:
            raise CrywolfError(
                f"The positive class is 0, and the model's answers ({listing(answers)}) are on "
                "another scale, so it is not evident which end of it is positive.",
                f"If higher means more likely positive, name their column with {naming('score')}.",
            )
        return grades, "read as scores, where higher means positive"
    chosen = np.isin(grades, wanted_grades)
    others = grades[~chosen]
    if others.max(initial=-np.inf) < wanted_grades.min():
        return grades, None
    if len(keys) > 2 and others.min() > wanted_grades.max():
        return 0 - grades, "with the grade negated, since low grades are positive"
    return chosen.astype(float), f"scored 1 for {listing(several(positive))} and otherwise 0"


def _same_scale(keys: Sequence[str], classes: Sequence[str] | None) -> bool:
    if classes is None:
        return True
    theirs = {class_key(name) for name in classes}
    return (theirs <= EVIDENT) == (set(keys) <= EVIDENT) or set(keys) <= theirs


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
    return chosen[: len(answers)].astype(float), f"scored 1 for {names.positive!r} and otherwise 0"
