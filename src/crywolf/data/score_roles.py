"""Which columns of a table hold the model's scores, people's labels, the weights and the split.

A column's name suggests its role, and its values must bear that out. Where two readings would give
different answers, and one could flatter the model, the user is asked.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import class_codes, has_single_values, id_texts, numbers
from crywolf.data.classes import EVIDENT, NO_LABEL, class_key, positive_keys
from crywolf.data.judges import column_scores, has_fractions, holds_names
from crywolf.data.limits import MOST_CLASSES, MOST_MODELS
from crywolf.data.options import Blank, LabelReading, Need, Reading
from crywolf.data.roles import (
    FEW_VALUES,
    HEAD,
    OUTPUT_ROLES,
    RATER_WORDS,
    class_of_column,
    column_named,
    is_named,
    is_note,
    plain_name,
    playing,
    question,
    says,
    side_of,
    words_of,
)
from crywolf.data.sheet import Sheet
from crywolf.data.table import Table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats

# Wide enough for a model with misspelt numbers to be refused, and not passed over.
_NUMERAL = r"^[('+\u2212-]*(\d+([.,'\s]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?[\s%)-]*$"
_EVENTS = {"reported", "escalated", "appealed", "removed", "deleted", "blocked", "banned"}
_ROWS_SEARCHED = 20_000
_MOST_ORIGINS = HEAD // 2
"""With more different values in its first cells, a column has no raters and no strata."""
_MACHINE = re.compile(r"(model|auto|llm|gpt|classifier|machine|pseudo|predict)\w*|system|bot|ai|ml")
_RANDOM = re.compile(r"(random(ly)?|uniform)(sampled?|audit|qa)?")
_PICKED = re.compile(r"(user|review)?(queue|report|appeal|escalat|flagged|targeted)\w*")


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
        return {column: Output("score", [sheet.frame[column]])}
    usual, present = need.usual_columns, {*map(plain_name, sheet.frame.columns)}
    if not _names_output(sheet) and present.issuperset(map(plain_name, usual.values())):
        sheet = replace(sheet, columns={**sheet.columns, **usual})
    return {"": _output(sheet, reading.get("positive"), need)}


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
        cells = _some_cells(column)
        is_flag = not cells.is_empty() and {class_key(cell) for cell in cells} <= EVIDENT
        is_figure = has_fractions(cells) or (says(column.name, "model") and _are_scores(cells))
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
    columns = [c for c in sheet.frame if _may_be_model(sheet, c.name)]
    cells = {column.name: _some_cells(column) for column in columns}
    if blank := [name for name in cells if cells[name].is_empty() and not is_note(name)]:
        raise CrywolfError(
            f"{sheet.account.source} has nothing in {listing(blank)}, which could be a model's.",
            f"Fill in its scores, delete it, or name the models with {option('models')}.",
        )
    names = [name for name in cells if _are_scores(cells[name])]
    evident = {name for name in names if says(name, "model") or not _are_whole(cells[name])}
    if not evident:
        return [name for name in names if not _is_fact(name)]
    flags = {name for name in names if {*map(class_key, cells[name])} <= EVIDENT}
    return [name for name in names if name in evident or (name in flags and not _is_fact(name))]


def _are_whole(cells: pl.Series) -> bool:
    texts = id_texts(cells).str.to_lowercase()
    return bool(texts.str.contains(r"^(-?\d+(\.0+)?|true|false|yes|no)$").all())


def _is_fact(name: str) -> bool:
    """Such as `is_new` or `reported`."""
    words = words_of(name) or ("",)
    return words[0] in ("is", "has", "was") or words[-1] in _EVENTS


def _may_be_model(sheet: Sheet, name: str) -> bool:
    if name in (*sheet.named("score"), *sheet.named("prediction")):
        return True
    return sheet.is_spare(name) and may_be_model(name)


def may_be_model(name: str) -> bool:
    """Whether a column's name leaves open that it holds a model's or a judge's answers."""
    if any(says(name, hint) for hint in ("people", "weight", "flag of a split")):
        return False
    if says(name, "label") and not says(name, "model"):
        return False
    return says(name, "model") or not says(name, "other")


def _some_cells(column: pl.Series) -> pl.Series:
    """Enough of the cells that have something in them to tell what the column holds."""
    if column.dtype != pl.String:
        return (column.drop_nans() if column.dtype.is_float() else column).drop_nulls().head(HEAD)
    for part in (column.head(HEAD), column):
        texts = id_texts(part).drop_nulls().str.to_lowercase()
        texts = texts.filter(~texts.is_in([*NO_LABEL]))
        if len(texts):
            break
    return texts.head(HEAD)


def _are_scores(cells: pl.Series) -> bool:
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


def label_column(sheet: Sheet) -> pl.Series:
    """Gold labels serve where there are no others."""
    gold = sheet.find("label") is None and sheet.find("gold") is not None
    return sheet.require("gold" if gold else "label")


def ask_about_labels(table: Table, label: pl.Series, taken: Sequence[str]) -> None:
    """A model's pipeline often writes a `label` of its own, beside the one that people gave."""
    sheet = table.head
    if sheet.columns.get("label") or label.name == sheet.columns.get("gold"):
        return
    others = [c for c in sheet.frame if c.name not in (label.name, *taken)]
    others = [c for c in others if not is_named(c.name, sheet.columns)]
    raters = [c for c in others if RATER_WORDS & {*words_of(c.name)} and _first_keys(c)]
    if len(raters) > 1 and _could_be_consensus(table, label, raters):
        others = [c for c in others if c.name not in {each.name for each in raters}]
    for other in (c for c in others if _may_be_labels(sheet, label, c)):
        if _differ(table, label, other) and not _marks_the_prediction(table, label, other):
            raise question(
                f"In {sheet.account.source}, both {listing([label.name])} and "
                f"{listing([other.name])} could hold people's labels, and they differ.",
                {f"{c.name!r} does": playing("label", c.name) for c in (other, label)},
            )


def _could_be_consensus(table: Table, label: pl.Series, raters: Sequence[pl.Series]) -> bool:
    """Whether the label is always one that some rater gave."""
    rows = table.distinct(label, *raters, most=_ROWS_SEARCHED).drop("len").iter_rows()
    keys = ((class_key(ours), {*map(class_key, theirs)} - NO_LABEL) for ours, *theirs in rows)
    return all(ours in theirs or ours in NO_LABEL or not theirs for ours, theirs in keys)


def _marks_the_prediction(table: Table, label: pl.Series, other: pl.Series) -> bool:
    """Whether `other` only says where the model's class is the label, as `is_correct` may."""
    predictions = [table.head.frame[name] for name in table.head.named("prediction")]
    if "correct" not in words_of(other.name) or not predictions or not _first_keys(predictions[0]):
        return False
    rows = table.distinct(label, predictions[0], other, most=_ROWS_SEARCHED).drop("len").rows()
    keys = (map(class_key, row) for row in rows)
    return all(ours in NO_LABEL or (ours == said) == (mark == "1") for ours, said, mark in keys)


def _may_be_labels(sheet: Sheet, label: pl.Series, other: pl.Series) -> bool:
    if says(other.name, "workflow"):
        return False
    if says(other.name, "truth") or other.name in sheet.named("gold"):
        is_list = other.dtype == pl.List and other.name in sheet.named("gold")
        return not says(other.name, "other") and (is_list or has_single_values(other))
    is_free = sheet.is_spare(other.name) or other.name in sheet.named("label")
    if not is_free or says(other.name, "model") or (keys := _first_keys(other)) is None:
        return False
    # Beside `label`, one such as `label_abstract` answers another question.
    is_rival = says(other.name, "checked") or plain_name(label.name) != "label"
    if says(other.name, "people") or other.name in sheet.named("label"):
        return True
    if says(other.name, "label") and is_rival:
        return True
    return (
        bool(keys - EVIDENT and keys & (_first_keys(label) or set())) and other.dtype == pl.String
    )


def _first_keys(column: pl.Series, most: int = FEW_VALUES) -> set[str] | None:
    """The classes among the first cells that are filled; None where they cannot be classes."""
    if not has_single_values(column):
        return None
    values = (column if column.head(HEAD).count() else column.drop_nulls()).head(HEAD).unique()
    return None if len(values) > most else {*map(class_key, values)} - NO_LABEL


def _differ(table: Table, label: pl.Series, other: pl.Series) -> bool:
    """Whether `other` holds labels too, and not the same ones."""
    found = table.distinct(label, other, most=MOST_CLASSES)
    pairs = {(class_key(ours), class_key(theirs)) for ours, theirs, _ in found.iter_rows()}
    ours, theirs = ({pair[side] for pair in pairs} - NO_LABEL for side in (0, 1))
    if all(a == b or {a, b} <= NO_LABEL for a, b in pairs) or not ours:
        return False
    if says(other.name, "truth") or other.name in table.head.named("gold"):
        return len(theirs) <= max(FEW_VALUES, 2 * len(ours))
    if other.name in table.head.named("label") and len(theirs) == 2 >= len(ours):
        return True
    if len({key for _, key in pairs}) == 1 and not says(other.name, "label"):
        return False  # Such as `reviewed`, which is true of every row.
    return bool(theirs) and (theirs <= ours or theirs | ours <= EVIDENT)


def weight_column(sheet: Sheet) -> pl.Series | None:
    """The sampling weights: a column that the user named, or one named as such."""
    if "weight" in sheet.columns:
        return sheet.find("weight")
    found = [name for name in sheet.named("weight") if not plain_name(name).startswith("weight")]
    return sheet.frame[found[0]] if len(found) == 1 else None


def ask_about_weights(table: Table) -> None:
    """A bare `weight` may be a parcel's; and ignoring true sampling weights is as wrong."""
    sheet = table.head
    if "weight" in sheet.columns or weight_column(sheet) is not None:
        return
    # With neither ids nor texts, a row may be a tally of items.
    may_tally = not (sheet.named("item") or sheet.named("text"))
    for column in sheet.frame:
        name = column.name
        suggests = says(name, "weight") or (may_tally and says(name, "tally"))
        if not suggests or is_named(name, sheet.columns) or not _may_weigh(table, column):
            continue
        doubt = (
            f"In {sheet.account.source}, {listing([name])} could say how the rows were sampled, "
            "or something else."
        )
        unweighted = {"the rows are a plain random sample": playing("weight", None)}
        if (says(name, "chance") or says(name, "draw")) and "weight" not in plain_name(name):
            advice = "If it is each row's chance of being picked, give one over it as"
            raise question(doubt, unweighted, f"{advice} 'sample_weight'.")
        weighted = {"it is how many items each row stands for": playing("weight", name)}
        raise question(doubt, weighted | unweighted)


def _may_weigh(table: Table, column: pl.Series) -> bool:
    """Whether it has numbers that vary. A screening's `inclusion` is only yes or no."""
    if not (has_single_values(column) and _are_scores(_some_cells(column))):
        return False
    values = table.distinct(column, most=3)["c0"]
    is_flag = {*map(class_key, values)} - NO_LABEL == EVIDENT and says(column.name, "draw")
    return len(values) > 1 and not is_flag


def ask_about_origins(table: Table, label: pl.Series, reading: LabelReading) -> None:
    """Who gave the labels and how their rows were drawn, unless the user has said."""
    if not reading.get("human_labels"):
        _ask_about_authors(table, label)
    if not reading.get("random_sample") and weight_column(table.head) is None:
        _ask_about_draws(table, label, reading.get("blank"))


def _ask_about_authors(table: Table, label: pl.Series) -> None:
    """A column may own up that a machine gave some of the labels."""
    sheet = table.head
    for column in sheet.frame:
        name = column.name
        of_labels = says(name, "label") or says(name, "people") or "by" in words_of(name)
        is_origin = says(name, "origin") and not says(name, "reporter") and sheet.is_spare(name)
        if not ((of_labels and is_origin) or name in sheet.named("rater")):
            continue
        if column.dtype.is_numeric() or _first_keys(column, _MOST_ORIGINS) is None:
            continue
        authors = _beside_labels(table, label, column)[0]
        if machines := [each for each in authors if _MACHINE.fullmatch(plain_name(each))]:
            raise question(
                f"In {sheet.account.source}, {listing([name])} says {listing(machines)} of some "
                "labels, so they could be the model's own decisions.",
                {"they can be trusted": {"human_labels": True}},
                "Blank those labels.",
            )


def _ask_about_draws(table: Table, label: pl.Series, blank: Blank | None) -> None:
    """A column may own up that only some of the rows were drawn at random."""
    sheet = table.head
    for column in sheet.spare():
        name, is_stratum = column.name, says(column.name, "stratum")
        if (keys := _first_keys(column, _MOST_ORIGINS if is_stratum else FEW_VALUES)) is None:
            continue
        tells = any(_is_random(key) or _PICKED.fullmatch(plain_name(key)) for key in keys)
        if not (is_stratum or tells or says(name, "origin")):
            continue
        values, blanks = _beside_labels(table, label, column)
        # In a whole pool the blanks count against the model. A few do not make a table one.
        least = {"unknown": 0, None: table.account.used / 2, "negative": np.inf}[blank]
        if len(values) > 1 and (is_stratum or any(map(_is_random, values))) and blanks <= least:
            raise question(
                f"In {sheet.account.source}, {listing([name])} has {listing(values)}, so some rows "
                "could have been more likely to be picked than others.",
                {"all are random": {"random_sample": True}},
                "Keep only the random ones, or give how many items each row stands for in a column "
                "'sample_weight'.",
            )


def _beside_labels(table: Table, label: pl.Series, column: pl.Series) -> tuple[list[str], int]:
    """What a column says in the rows that have a label, and how many rows have none."""
    rows = table.distinct(label, column, most=_ROWS_SEARCHED).rows()
    values = {class_key(value) for cell, value, _ in rows if class_key(cell) not in NO_LABEL}
    return sorted(values), sum(size for cell, _, size in rows if class_key(cell) in NO_LABEL)


def _is_random(value: str) -> bool:
    return _RANDOM.fullmatch(plain_name(value)) is not None


def ask_about_items(table: Table, output: Output) -> None:
    """Rows that repeat an item would pass for so many more labels."""
    sheet = table.head
    if "item" in sheet.columns or sheet.find("item") is not None or not output.is_plain:
        return
    for column in (c for c in sheet.spare() if says(c.name, "id") and has_single_values(c)):
        both = table.select(id=("keys", column), score=("numbers", output.columns[0]))
        rows = table.engine.collect(both.select("id", "score").head(_ROWS_SEARCHED)).drop_nulls()
        ids = rows["id"].n_unique()
        if ids < rows.height and rows.n_unique() == ids and rows["score"].n_unique() >= 10:
            raise question(
                f"In {sheet.account.source}, {listing([column.name])} repeats, always with the "
                "same score, so several rows could be one item.",
                {
                    "it holds the items' ids": playing("item", column.name),
                    "each row is an item of its own": playing("item", None),
                },
            )


def split_columns(sheet: Sheet) -> list[pl.Series]:
    """The columns that could tell the items that the model was trained on from the rest."""
    if "split" in sheet.columns:
        return [] if (column := sheet.find("split")) is None else [column]
    spare = [c for c in sheet.frame if sheet.is_spare(c.name) or c.name in sheet.named("split")]
    return [column for column in spare if _may_be_split(column)]


def _may_be_split(column: pl.Series) -> bool:
    is_flag = says(column.name, "flag of a split")
    if (column.dtype.is_numeric() and not is_flag) or (keys := _first_keys(column)) is None:
        return False
    return is_flag or says(column.name, "split") or any(map(side_of, keys))


def training_rows(table: Table, column: pl.Series) -> pl.DataFrame:
    """The `distinct` values of one of the `split_columns` that mark training rows.

    The values decide: `train` beside `test` is a split under any name, and beside `bus` is none.
    """
    found = table.distinct(column, most=MOST_CLASSES)
    keys = [class_key(value) for value in found["c0"]]
    training = _training_keys(table.head, column.name, {*keys} - NO_LABEL)
    return found.filter(pl.Series([key in training for key in keys], dtype=pl.Boolean))


def _training_keys(sheet: Sheet, name: str, present: set[str]) -> set[str]:
    named = "split" in sheet.columns
    if present <= EVIDENT and (named or says(name, "flag of a split")):
        if "train" in map(side_of, words_of(name)):
            return {"1"}
        if not named and present == EVIDENT:
            raise question(
                f"In {sheet.account.source}, {listing([name])} could mark the only items that the "
                "model was not trained on.",
                {
                    "it does": playing("split", name),
                    "the model was trained on none of these items": playing("split", None),
                },
            )
        return {"0"} if named else set()
    training = {key for key in present if side_of(key) == "train"}
    sides = {key for key in present if side_of(key)}
    if named or "split" in words_of(name) or (says(name, "split") and present == training):
        return training
    if training and sides > training and len(sides) < len(present) / 2 and not says(name, "split"):
        raise question(
            f"In {sheet.account.source}, {listing(sorted(training))} in {listing([name])} could "
            "mark the items that the model was trained on.",
            {"it does": playing("split", name), "it does not": playing("split", None)},
        )
    return training if sides > training else set()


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
