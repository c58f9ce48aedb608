"""Several models' scores for the same labelled items: arrays, a column each, or one long table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.arrays import flat, floats, is_pandas, labelled_arrays, require_one_index
from crywolf.data.cells import id_codes, id_texts, required_ids
from crywolf.data.classes import EVIDENT, NOT_VALUES, PLACEHOLDERS, class_key
from crywolf.data.judges import column_scores
from crywolf.data.limits import MOST_MODELS
from crywolf.data.roles import Columns, column_for, column_named, is_note
from crywolf.data.rows import usable_rows
from crywolf.data.score_tables import label_role, labelled_sheet, predictions, with_extras
from crywolf.data.scores import LabelledScores
from crywolf.data.sheet import Sheet
from crywolf.data.sources import is_frame, read_table
from crywolf.data.training import unseen_rows
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.results.arrays import Floats

# Wide enough for a model with misspelt numbers to be refused, and not passed over.
_NUMERAL = r"^[('+\u2212-]*(\d+([.,'\s]\d{3})*([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?[\s%)-]*$"
_PLACE = "place of the row"

Models = tuple[LabelledScores, dict[str, Floats]]


def read_models(
    y_true: object,
    y_scores: Any = None,
    *,
    models: Sequence[str] | None = None,
    positive: object = None,
    sample_weight: object = None,
    groups: object = None,
    columns: Columns | None = None,
    missing: str = "error",
) -> Models:
    """The items' labels, weights and groups, and each model's scores for just those items.

    `models` picks some by name. With `missing="drop"`, an item that lacks any score is left out
    for all, so that every model is judged on the same items.
    """
    if y_scores is None:
        extras = {"weight": sample_weight, "group": groups}
        sheet = unseen_rows(with_extras(y_true, extras, columns or {}))
        return _from_table(predictions(sheet, positive, labelled=True), models, positive, missing)
    named = _named_arrays(y_true, y_scores)
    named = {name: named[name] for name in chosen_models(list(named), models, "the scores")}
    size = len(flat(y_true, "y_true"))
    for name, values in named.items():
        if len(values) != size:
            raise CrywolfError(
                f"There are {size:,} labels, and {len(values):,} scores for {listing([name])}.",
                "Give every model one score for each item, in the same order.",
            )
    places = _places(named, missing)
    base = labelled_arrays(
        y_true,
        places,
        positive=positive,
        sample_weight=sample_weight,
        groups=groups,
        missing="drop",
    )
    return _kept(base, named, base.values, missing, "the item at position {}".format)


def _named_arrays(y_true: object, y_scores: Any) -> dict[str, Floats]:
    if isinstance(y_scores, Mapping):
        require_one_index(
            {"y_true": y_true, **{f"y_scores[{k!r}]": v for k, v in y_scores.items()}}
        )
        pairs = list(y_scores.items())
    elif is_frame(y_scores):
        if is_pandas(y_scores, "DataFrame"):
            require_one_index({"y_true": y_true, "y_scores": y_scores})
        sheet = read_table(y_scores, name="the scores")
        pairs = [(name, sheet.frame[name]) for name in score_columns(sheet)]
    else:
        raise CrywolfError(
            f"The scores are a {type(y_scores).__name__}, which does not name its models.",
            "Pass {'a': scores_a, 'b': scores_b}, or a frame with a column for each model.",
        )
    return {str(name): floats(flat(values, str(name)), str(name)) for name, values in pairs}


def _from_table(
    sheet: Sheet, models: Sequence[str] | None, positive: object, missing: str
) -> Models:
    source = sheet.account.source
    if sheet.find("model") is not None:
        sheet, named = _widened(sheet, models, positive)
    else:
        if models is None:
            names = score_columns(sheet)
            sheet = replace(sheet, account=noting_others(sheet, names, sheet.account))
        else:
            names = [column_named(sheet.frame.columns, name, source) for name in models]
        named = {
            name: column_scores(sheet, sheet.frame[name], False, positive, None)[0]
            for name in chosen_models(names, None, source)
        }
    # Rows that repeat an item must agree on every score, so a hash of them all stands in for one.
    together = pl.DataFrame(list(named.values())).hash_rows().to_numpy() % 2**52
    stand_in = np.where(np.isnan(_places(named, missing)), np.nan, together)
    added = pl.Series("scores of the row", stand_in), pl.Series(_PLACE, np.arange(len(stand_in)))
    columns = {**sheet.columns, "score": added[0].name}
    whole = replace(sheet, frame=sheet.frame.with_columns(added), columns=columns)
    base, used = labelled_sheet(whole, positive, "drop")
    return _kept(base, named, used.frame[_PLACE].to_numpy(), missing, sheet.where)


def _widened(
    sheet: Sheet, models: Sequence[str] | None, positive: object
) -> tuple[Sheet, dict[str, Floats]]:
    """A row for each item of a long table, and each model's scores in that order."""
    item, items = required_ids(sheet, sheet.require("item"), "item")
    model, names = required_ids(sheet, sheet.require("model"), "model")
    values = column_scores(sheet, sheet.require("score"), False, positive, None)[0]
    label, labels = id_codes(sheet.require(label_role(sheet)))
    label = np.unique([*map(class_key, labels), ""], return_inverse=True)[1][label] * (label >= 0)
    # Each item's first labelled row speaks for it: other models' rows may leave the label blank.
    order = np.argsort(label == 0, kind="stable")
    first = order[np.unique(item[order], return_index=True)[1]]
    _refuse_conflict(sheet, (label > 0) & (label != label[first][item]), "another label")
    named = {}
    for name in chosen_models(names.to_list(), models, sheet.account.source):
        rows = model == names.index_of(name)
        scores = np.full(len(items), np.nan, dtype=values.dtype)
        scores[item[rows]] = values[rows]
        differs = rows & (scores[item] != values) & ~np.isnan(values)
        _refuse_conflict(sheet, differs, "another score from the same model")
        named[name] = scores[item[np.sort(first)]]
    others = np.bincount(first, minlength=len(item)) == 0
    return sheet.without(others, "that only add a model's score to an item"), named


def _refuse_conflict(sheet: Sheet, rows: Any, what: str) -> None:
    if rows.any():
        raise CrywolfError(
            f"{sheet.where(int(rows.argmax()))} has an item that elsewhere has {what}.",
            "Give each item one label, and one score from each model.",
        )


def score_columns(sheet: Sheet) -> list[str]:
    """The columns that hold numbers and play no other role."""
    taken = [sheet.find(role) for role in ("item", "label", "gold", "weight", "group", "text")]
    others = {column.name for column in taken if column is not None} | {sheet.index}
    columns = [c for c in sheet.frame if c.name not in others and _may_be_model(sheet, c.name)]
    cells = {column.name: _some_cells(column) for column in columns}
    if blank := [name for name in cells if cells[name].is_empty() and not is_note(name)]:
        raise CrywolfError(
            f"{sheet.account.source} has nothing in {listing(blank)}, which could be a model's.",
            f"Fill in its scores, delete it, or name the models with {option('models')}.",
        )
    return [name for name in cells if _are_scores(cells[name])]


def noting_others(sheet: Sheet, models: Collection[str], account: Account) -> Account:
    """`account` with a remark on the columns that could have been models, but hold no scores."""
    names = (name for name in sheet.frame.columns if name not in models and not is_note(name))
    if not (others := [name for name in names if sheet.is_spare(name)]):
        return account
    return account.remarking(account.used, f"without {listing(others)}, where there are no scores")


def _may_be_model(sheet: Sheet, name: str) -> bool:
    return sheet.is_spare(name) or any(
        column_for(role, [name], {}, "") for role in ("score", "prediction")
    )


def _some_cells(column: pl.Series) -> pl.Series:
    """Enough of the cells that have something in them to tell what the column holds."""
    if column.dtype != pl.String:
        return (column.drop_nans() if column.dtype.is_float() else column).drop_nulls().head(200)
    for part in (column.head(200), column):
        texts = id_texts(part).drop_nulls().str.to_lowercase()
        texts = texts.filter(~texts.is_in([*NOT_VALUES, *PLACEHOLDERS]))
        if len(texts):
            break
    return texts.head(200)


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


def _places(named: Mapping[str, Floats], missing: str) -> Floats:
    """Each row's position, or NaN where it is to be dropped for a missing score."""
    places = np.arange(len(next(iter(named.values()))), dtype=float)
    for values in named.values() if missing == "drop" else ():
        places[np.isnan(values)] = np.nan
    return places


def _kept(
    base: LabelledScores, named: Mapping[str, Floats], places: Any, missing: str, where: Any
) -> Models:
    places, kept = np.asarray(places, dtype=np.intp), {}
    for name, values in named.items():

        def place(position: int, name: str = name) -> str:
            return f"For {listing([name])}, {where(places[position])}"

        used = values if len(places) == len(values) else values[places]
        kept[name] = usable_rows(used, None, missing, base.account, place)[0]
        if unscored := int(np.isinf(kept[name]).sum()):
            what = f"with no score from {listing([name])}, sent to review"
            base = replace(base, account=base.account.remarking(unscored, what))
    return base, kept
