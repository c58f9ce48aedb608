"""Which columns hold what a model gave, and how numbers, classes or grades become scores.

A column's name suggests its role, and its values must bear that out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import class_codes, has_single_values, id_texts, numbers
from crywolf.data.classes import (
    EVIDENT,
    NO_LABEL,
    class_key,
    grades_of,
    positive_classes,
    positive_keys,
    several,
)
from crywolf.data.limits import MOST_CLASSES, MOST_MODELS
from crywolf.data.roles import (
    HEAD,
    OUTPUT_ROLES,
    class_of_column,
    column_named,
    is_note,
    naming,
    plain_name,
    playing,
    question,
    says,
    words_of,
)
from crywolf.data.scores import Need, Reading
from crywolf.data.sheet import Sheet
from crywolf.data.table import Table
from crywolf.data.whose import may_be_model, titled_judges
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats

# Wide enough for a model with misspelt numbers to be refused, and not passed over.
_NUMERAL = r"^[('+\u2212-]*(\d+([.,'\s]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?[\s%)-]*$"
_EVENTS = {"reported", "escalated", "appealed", "removed", "deleted", "blocked", "banned"}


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


@dataclass(frozen=True)
class Output:
    """What a model gave, in `columns`, and how that becomes a score.

    A "score" is one column, and so is a "prediction" of a class or a grade. The "probabilities" of
    the positive classes are added. A "confidence" follows its prediction. A list of "alarms" has
    no column.
    """

    kind: Literal["score", "prediction", "probabilities", "confidence", "alarms"]
    columns: Sequence[pl.Series] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the scores are the numbers in one column, which any engine can read."""
        return self.kind == "score" and not holds_names(self.columns[0])

    def roles(self) -> dict[str, str]:
        names = [column.name for column in self.columns]
        if self.kind == "confidence":
            return dict(zip(("prediction", "confidence"), names, strict=True))
        role = "prediction" if self.kind == "prediction" else "score"
        return {role: " + ".join(names)} if names else {}

    def scores(
        self, sheet: Sheet, positive: object, classes: Sequence[str] | None
    ) -> tuple[pl.Series, str | None]:
        """The scores of a whole sheet, and a remark on how they were read."""
        values: Floats
        remark = None
        if self.kind == "alarms":
            values = np.ones(sheet.frame.height)
        elif self.kind == "probabilities":
            values = np.sum([numbers(sheet, column) for column in self.columns], axis=0)
        elif self.kind == "confidence":
            return _by_confidence(sheet, self.columns[0], self.columns[1], positive, classes)
        else:
            judged = self.kind == "prediction"
            values, remark = column_scores(sheet, self.columns[0], judged, positive, classes)
        return pl.Series(values), remark


def _by_confidence(
    sheet: Sheet,
    predicted: pl.Series,
    confidence: pl.Series,
    positive: object,
    classes: Sequence[str] | None,
) -> tuple[pl.Series, str]:
    codes, answers, _ = class_codes(sheet, predicted, named=positive)
    keys, sure = [class_key(answer) for answer in answers], numbers(sheet, confidence)
    theirs = {class_key(name) for name in classes or ()}
    if not {*keys, *theirs} & positive_keys(positive) or (theirs and not theirs & {*keys}):
        raise CrywolfError(
            f"The model's answers are {listing(answers)}, and none is named as positive.",
            f"Give the model and the labels the same class names, and use {option('positive')}.",
        )
    said = np.array([*(key in positive_keys(positive) for key in keys), False])[codes]
    # One minus a confidence would depend on which classes a batch of items happens to hold.
    values = np.where(codes < 0, np.nan, np.where(said, sure, 0))
    return pl.Series(values), "scored by their confidence if predicted positive, and otherwise 0"


def outputs(sheet: Sheet, reading: Reading, need: Need) -> dict[str, Output]:
    """Each model's output, by the model's name. A long table has one for all its models."""
    source, long = sheet.account.source, sheet.find("model")
    if need.several and long is None:
        if need.models is None:
            names = score_columns(sheet)
        else:
            names = [column_named(sheet.frame.columns, name, source) for name in need.models]
        return {n: Output("score", [sheet.frame[n]]) for n in chosen_models(names, None, source)}
    if (long is None or not reading.get("model")) and (
        column := model_column(sheet, reading, need)
    ):
        return {column: _of_a_judge(sheet, column)}
    usual, present = need.usual_columns, {*map(plain_name, sheet.frame.columns)}
    if not _names_output(sheet) and present.issuperset(map(plain_name, usual.values())):
        sheet = replace(sheet, columns={**sheet.columns, **usual})
    if (judge := _only_judge(sheet)) is not None:
        return {"": _of_a_judge(sheet, judge)}
    return {"": _output(sheet, reading.get("positive"), need)}


def _only_judge(sheet: Sheet) -> str | None:
    """In an evaluation tool's log, or among extracted answers, the judge stands for the model."""
    if not (sheet.origin or sheet.extracted) or {*OUTPUT_ROLES} & {*sheet.columns}:
        return None
    if len(judges := titled_judges(sheet)) > 1:
        raise CrywolfError(
            f"{sheet.account.source} has several judges: {listing(judges)}.",
            f"Choose one with {option('model')}.",
            *({"model": judge} for judge in judges),
        )
    return next(iter(judges), None)


def _of_a_judge(sheet: Sheet, name: str) -> Output:
    column = sheet.frame[name]
    in_words = (sheet.origin or sheet.extracted) and not are_scores(some_cells(column))
    return Output("prediction" if in_words else "score", [column])


def _names_output(sheet: Sheet) -> list[str]:
    return [role for role in OUTPUT_ROLES if sheet.columns.get(role)]


def model_column(sheet: Sheet, reading: Reading, need: Need) -> str | None:
    """The column of the model that was asked for or is usual, in a table with one for each."""
    names, model = sheet.frame.columns, reading.get("model") or need.usual_model
    if model is None or _names_output(sheet):
        return None
    required = reading.get("model") and sheet.find("score") is None
    if required or plain_name(model) in map(plain_name, names):
        return column_named(names, model, sheet.account.source)
    return None


def _output(sheet: Sheet, positive: object, need: Need) -> Output:
    named = _names_output(sheet)
    if named in ([], ["prediction"]) or "score" in named:
        if (score := sheet.find("score")) is not None:
            return Output("score", [score])
        if need.as_named and (predicted := sheet.find("prediction")) is not None:
            return Output("prediction", [predicted])
        if not named and (columns := _class_probabilities(sheet, positive)):
            return Output("score" if len(columns) == 1 else "probabilities", columns)
    predicted, confidence = _prediction(sheet, need), sheet.find("confidence")
    if predicted is None:
        return _no_output(sheet, need)
    if confidence is not None and ("confidence" in named or has_fractions(confidence)):
        return Output("confidence", [predicted, confidence])
    if not named:
        _ask_about_fractions(sheet, predicted)
    return Output("prediction", [predicted])


def _prediction(sheet: Sheet, need: Need) -> pl.Series | None:
    """In a table of scores alone, or beside people's labels under another name, `label` is one."""
    if (column := sheet.find("prediction")) is not None or "prediction" in sheet.columns:
        return column
    return _displaced_label(sheet) if need.labelled else sheet.find("label")


def _displaced_label(sheet: Sheet) -> pl.Series | None:
    own = plain_name(sheet.columns.get("label") or "label")
    found = (c for c in sheet.frame if plain_name(c.name) == "label" != own)
    return next(found, None)


def _ask_about_fractions(sheet: Sheet, predicted: pl.Series) -> None:
    """A model's class is a poor score, if a column of probabilities stands beside it."""
    is_label = plain_name(predicted.name) == "label" or not says(predicted.name, "model")
    if "label" in sheet.columns and is_label:
        return
    for other in filter(has_fractions, sheet.spare()):
        if says(other.name, "model") or (is_label and not says(other.name, "other")):
            raise question(
                f"{sheet.account.source} has no score column. The model's output could be "
                f"{listing([other.name])} or {listing([predicted.name])}.",
                {
                    "it is the scores": playing("score", other.name),
                    "it is the answers": playing("prediction", predicted.name),
                },
            )


def _no_output(sheet: Sheet, need: Need) -> Output:
    if not need.alarms:
        return Output("score", [sheet.require("score")])
    spare = [c for c in sheet.frame if sheet.is_spare(c.name) or says(c.name, "model")]
    for column in () if "score" in sheet.columns else spare:
        cells = some_cells(column)
        is_flag = not cells.is_empty() and {class_key(cell) for cell in cells} <= EVIDENT
        is_figure = has_fractions(cells) or (says(column.name, "model") and are_scores(cells))
        if (is_flag or is_figure) and not says(column.name, "other"):
            raise question(
                f"{sheet.account.source} has no score column. Every row could be an alarm, or "
                f"{listing([column.name])} could say which are.",
                {"it does": playing("score", column.name), "all are": playing("score", None)},
            )
    return Output("alarms")


def _class_probabilities(sheet: Sheet, positive: object) -> list[pl.Series]:
    """The positive classes' columns, such as `p_spam`. `score_1` may be only a model's number."""
    columns = [*filter(has_fractions, sheet.spare())]
    keys = [class_key(class_of_column(column.name)) for column in columns]
    wanted = positive_keys(positive)
    found = [column for column, key in zip(columns, keys, strict=True) if key in wanted]
    if len(found) != len(wanted) or not wanted <= {*keys}:
        return []
    numbered = [column for column, key in zip(columns, keys, strict=True) if key.isdigit()]
    if not any(key.isdigit() for key in wanted):
        return found
    totals = np.sum([numbers(sheet, column.head(HEAD)) for column in numbered], axis=0)
    return [] if (np.abs(totals - 1) > 0.02).any() else found


def settled_output(table: Table, output: Output, positive: object, need: Need) -> Output:
    """A number beside a prediction may be for the positive class, or for the one predicted."""
    sheet = table.head
    if output.kind == "confidence":
        predicted, number = output.columns
        known = "confidence" in {*sheet.columns, *need.usual_columns}
        if known or _is_confidence(table, predicted, number, positive):
            return output
        # With more classes, a low confidence in another says nothing of the positive one.
        two = table.distinct(predicted, most=2).height <= 2
        return Output("score", [number]) if two else output
    known = bool({"score", "prediction"} & {*sheet.columns, *need.usual_columns})
    if known or need.several or need.as_named or not output.is_plain:
        return output
    (score,), predictions = output.columns, [sheet.frame[n] for n in sheet.named("prediction")]
    if (displaced := _displaced_label(sheet)) is not None:
        predictions.append(displaced)
    for predicted in predictions if score.name in sheet.named("score") else ():
        if _is_confidence(table, predicted, score, positive):
            raise question(
                f"In {sheet.account.source}, {listing([score.name])} is high for items that "
                f"{listing([predicted.name])} puts in other classes than the positive one, so it "
                "could be the confidence in the class predicted.",
                {
                    "it is": playing("confidence", score.name),
                    "higher means more likely positive": playing("score", score.name),
                },
            )
    return output


def _is_confidence(table: Table, predicted: pl.Series, number: pl.Series, positive: object) -> bool:
    """No confidence is under an even chance, and no positive class has half of another's item."""
    if not has_single_values(predicted) or has_fractions(predicted):
        return False
    both = table.select(said=("classes", predicted), number=("numbers", number))
    ends = {"low": nw.col("number").min(), "high": nw.col("number").max()}
    found = table.engine.collect(both.group_by("said").agg(**ends).head(MOST_CLASSES)).drop_nulls()
    chosen = pl.Series(
        [class_key(each) in positive_keys(positive) for each in found["said"]], dtype=pl.Boolean
    )
    if chosen.all() or found["high"].to_numpy().max() > 1:
        return False
    lows, highest_other = found["low"].to_numpy(), found["high"].filter(~chosen).to_numpy().max()
    if not chosen.any():  # The classes may answer another question, or be bands of the score.
        return bool(highest_other > 0.5 and lows.min() >= 1 / max(2, len(found)))
    mixed = highest_other >= lows[chosen.to_numpy()].min()
    return bool(mixed and highest_other > 0.5 and (len(found) > 2 or lows.min() >= 0.5))


def score_columns(sheet: Sheet) -> list[str]:
    """The columns that hold a model's scores, in a table with one for each model.

    Counts, folds and people's own answers would often win. So a column is passed over if its name
    says that it is something else, or if it counts something beside real scores.
    """
    named = {*sheet.named("score"), *sheet.named("prediction")}
    named |= {column.name for column in sheet.spare() if may_be_model(column.name)}
    columns = [column for column in sheet.frame if column.name in named]
    cells = {column.name: some_cells(column) for column in columns}
    if blank := [name for name in cells if cells[name].is_empty() and not is_note(name)]:
        raise CrywolfError(
            f"{sheet.account.source} has nothing in {listing(blank)}, which could be a model's.",
            f"Fill in its scores, delete it, or name the models with {option('models')}.",
        )
    names = [name for name in cells if are_scores(cells[name])]
    evident = {name for name in names if says(name, "model") or not _are_whole(cells[name])}
    if not evident:
        return [name for name in names if not _is_fact(name)]
    others = (name for name in names if name not in evident and not _is_fact(name))
    flags = {name for name in others if {*map(class_key, cells[name].unique())} <= EVIDENT}
    return [name for name in names if name in evident or name in flags]


def _are_whole(cells: pl.Series) -> bool:
    if cells.dtype.is_float():
        return np.array_equal(values := cells.to_numpy(), values.round())
    texts = id_texts(cells).str.to_lowercase()
    return bool(texts.str.contains(r"^(-?\d+(\.0+)?|true|false|yes|no)$").all())


def _is_fact(name: str) -> bool:
    """Such as `is_new` or `reported`."""
    words = words_of(name) or ("",)
    return words[0] in ("is", "has", "was") or words[-1] in _EVENTS


def some_cells(column: pl.Series) -> pl.Series:
    """Enough of the cells that have something in them to tell what the column holds."""
    if column.dtype != pl.String:
        return (column.drop_nans() if column.dtype.is_float() else column).drop_nulls().head(HEAD)
    for part in (column.head(HEAD), column):
        texts = id_texts(part).drop_nulls().str.to_lowercase()
        texts = texts.filter(~texts.is_in([*NO_LABEL]))
        if len(texts):
            break
    return texts.head(HEAD)


def are_scores(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return len(cells) > 0 and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean)
    flags = sum(class_key(cell) in EVIDENT for cell in cells)
    return bool(cells.str.contains(_NUMERAL).sum() > len(cells) / 4 or flags > len(cells) / 2)


def chosen_models(names: list[str], models: Sequence[str] | None, source: str) -> list[str]:
    if unknown := [name for name in models or () if name not in names]:
        raise CrywolfError(
            f"There is no model {listing(unknown)} in {source}.", f"It has {listing(names)}."
        )
    chosen = list(dict.fromkeys(models or names))
    if not 0 < len(chosen) <= MOST_MODELS:
        raise CrywolfError(
            f"There are {len(chosen):,} models in {source}, and 1 to {MOST_MODELS:,} will do.",
            f"Give a column of scores for each model, or name them with {option('models')}.",
        )
    return chosen


def other_models(table: Table, column: pl.Series, model: str | None) -> pl.DataFrame:
    """The `distinct` values of the model column that are not the one asked for."""
    found = table.distinct(column, most=MOST_MODELS).sort("c0")
    texts = id_texts(found["c0"])
    names, asked = texts.drop_nulls().unique(maintain_order=True).to_list(), str(model).strip()
    if model is None and len(names) < 2:
        return found.clear()
    alike = [n for n in names if n == asked] or [n for n in names if n.lower() == asked.lower()]
    if model is None or len(alike) != 1:
        lack = "several models" if model is None else f"no model {listing([model])}, only"
        raise CrywolfError(
            f"{table.account.source} has {lack}: {listing(names, most=20)}.",
            f"Choose one with {option('model')}. If the column means something else, rename it.",
            *({"model": name} for name in names[:3]),
        )
    return found.filter(texts.ne_missing(alike[0]))
