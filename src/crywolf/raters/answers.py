"""Judges' answers, from a row for each or a column each, in the classes of the raters' items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import polars as pl

from crywolf.data.cells import id_codes, id_texts, label_cells, numbers, required_ids
from crywolf.data.classes import EVIDENT, class_key
from crywolf.data.limits import MOST_CLASSES, require_rows
from crywolf.data.ratings import Ratings, class_codes_of, match, only
from crywolf.data.roles import naming, plain_name
from crywolf.data.scores import LabelReading, Scores
from crywolf.data.scores.layout import ask_about_origins
from crywolf.data.scores.outputs import chosen_models
from crywolf.data.scores.rows import TRAINED, without_training
from crywolf.data.scores.tables import design_of
from crywolf.data.sheet import Sheet, all_differ
from crywolf.data.table import MemoryTable
from crywolf.data.whose import (
    OUTPUTS,
    ask_whose,
    judge_columns,
    names_a_person,
    people_columns,
    titled_judges,
)
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.design import totals
from crywolf.raters import premises
from crywolf.raters.votes import Votes
from crywolf.results import Account
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import SHORT, counted, shortest

_ANSWERS = ("score", "prediction", "label")
_SET_UPS = {"prompt", "promptname", "promptid", "promptversion", "version", "variant"}


@dataclass(frozen=True)
class Answers:
    """`rows` gives, for each judge, the row of `sheet` that answers each of `items`, or -1.

    `columns` gives the column that holds each judge's answers.
    """

    sheet: Sheet
    items: pl.Series
    rows: dict[str, Ints]
    columns: dict[str, pl.Series]
    others: pl.DataFrame
    """The columns that say something else about each row, such as its rule."""
    notes: tuple[str, ...]


def read_answers(sheet: Sheet, classes: Sequence[str], models: Sequence[str] | None) -> Answers:
    """`classes` are the raters'. They show which of a table's unnamed columns are judges."""
    table, played = without_training(MemoryTable(sheet))
    sheet = table.head
    ids = sheet.require_ids()
    item, items = required_ids(sheet, ids, "item")
    rows: dict[str, Ints]
    if set_up := _set_up_columns(sheet, item, classes):
        judge, names = _judge_of_each_row(sheet, set_up)
        if (column := _answer_column(sheet)) is None:
            column = sheet.require("label")
        judges = [name for name in names if models or not names_a_person(name)]
        passed = [name for name in names if name not in judges]
        chosen = chosen_models(judges, models, sheet.account.source)
        rows = {n: np.flatnonzero(judge == names.index(n)) for n in chosen}
        found = dict.fromkeys(chosen, column)
    else:
        if "label" in sheet.columns and not models and (own := _answer_column(sheet)) is not None:
            models = [own.name]
        named = judge_columns(sheet, classes, models, labels_apart=True, needed=True)
        chosen = chosen_models(named, None, sheet.account.source)
        found = {name: sheet.frame[name] for name in chosen}
        rows = dict.fromkeys(chosen, np.arange(len(item)))
    taken = {*set_up, *(column.name for column in found.values())}
    others = [name for name in sheet.frame.columns if sheet.is_spare(name) and name not in taken]
    found = {n: label_cells(c) if c.dtype.is_nested() else c for n, c in found.items()}
    rows = {n: _row_of_each(sheet, item, items, rows[n], column) for n, column in found.items()}
    guessed = not (set_up or models or sheet.origin) and _answer_column(sheet) is None
    passed = passed if set_up else others if guessed else []
    note = f"Not read as judges: {listing(passed)}. To choose them, use {option('models')}."
    answers = ", ".join(dict.fromkeys(column.name for column in found.values()))
    roles = {"item": ids, "model": ", ".join(set_up) or None, "split": played.get("split")}
    sheet = replace(sheet, account=sheet.accounted(**roles, answers=answers))
    texts = [name for name in sheet.named("text") if name not in taken]
    beside = sheet.frame.select(*texts, *others)
    return Answers(sheet, items, rows, found, beside, (note,) if passed else ())


def apart(sheet: Sheet, reading: LabelReading) -> tuple[Sheet, Sheet]:
    """One table's judges' answers, and its people's labels with a row for each item."""
    if not (people := people_columns(sheet)):
        ask_whose(sheet, titled_judges(sheet))
        raise CrywolfError(
            f"{sheet.account.source} has no column of people's labels.",
            f"Name it with {naming('label')}, or give the ratings as a second table.",
        )
    ask_about_origins(MemoryTable(sheet), sheet.frame[people[0]], reading)
    ids = sheet.ids()
    frame = sheet.frame.with_columns(sheet.positions()) if ids is None else sheet.frame
    named = {role: name for role, name in sheet.columns.items() if name not in people}
    labels = frame.select("item" if ids is None else ids.name, *people)
    account = replace(sheet.account, remarks={})
    rated = replace(sheet, frame=labels, columns={"item": labels.columns[0]}, account=account)
    rated = rated.without(~labels.to_struct().is_first_distinct(), "repeated for another judge")
    return replace(sheet, frame=frame.drop(people), columns=named), rated


def _set_up_columns(sheet: Sheet, item: Ints, classes: Sequence[str]) -> list[str]:
    """The columns that say whose answer a row is: the model's, the prompt's or both."""
    if titled_judges(sheet, classes) and not sheet.columns.keys() & {"model", *_ANSWERS}:
        answer = _answer_column(sheet)
        if answer is None or (plain_name(answer.name) in OUTPUTS and all_differ(pl.Series(item))):
            return []
    model = sheet.find("model")
    found, keys = ([], [item]) if model is None else ([model.name], [item, model.alias("model")])
    prompts = [n for n in sheet.frame.columns if plain_name(n) in _SET_UPS and n not in found]
    if not prompts:
        return found
    # A prompt that never differs between an item's rows is the item's own text.
    distinct = pl.DataFrame(keys).n_unique()
    return found + [
        name
        for name in prompts
        if pl.DataFrame([*keys, sheet.frame[name].alias("prompt")]).n_unique() > distinct
    ]


def _judge_of_each_row(sheet: Sheet, set_up: Sequence[str]) -> tuple[Ints, list[str]]:
    joined = sheet.frame[set_up[0]]
    for name in set_up[1:]:
        joined = id_texts(joined) + " / " + id_texts(sheet.frame[name])
    judge, names = required_ids(sheet, joined, "judge")
    return judge, names.to_list()


def _answer_column(sheet: Sheet) -> pl.Series | None:
    """The column that the user named, or else scores before predictions before labels."""
    roles = sorted(_ANSWERS, key=lambda role: role not in sheet.columns)
    return next((column for role in roles if (column := sheet.find(role)) is not None), None)


def _row_of_each(sheet: Sheet, item: Ints, items: pl.Series, rows: Ints, column: pl.Series) -> Ints:
    """Which of one judge's `rows` answers each item. Rows that repeat an item must agree."""
    found = np.full(len(items), -1)
    found[item[rows[::-1]]] = rows[::-1]
    again = rows[found[item[rows]] != rows]
    if len(again):
        said = id_codes(column.gather(np.append(again, found[item[again]])))[0].reshape(2, -1)
        if len(torn := again[said[0] != said[1]]):
            raise CrywolfError(
                f"{sheet.where(torn[0])} gives the item {listing([items[int(item[torn[0]])]])} "
                "another answer than an earlier row does.",
                "Keep one answer from each judge on each item. If a column says which prompt or "
                f"run a row is from, name it with {naming('model')}.",
            )
    return found


Unanswered = Literal["error", "drop", "wrong"]
NO_ANSWER = -1
_FEWEST_CHECKED = 20
"""Fewer items with a second opinion say next to nothing of a rater's kappa. A judgement."""


@dataclass(frozen=True)
class Aligned:
    """`ratings` has only the compared items, and each array an entry for each of them.

    `labels` has each judge's class codes, or `NO_ANSWER`, and `given` its scores or those codes.
    `thresholds` says, of each judge that gave scores, the lowest score of each class. `rows` are
    each judge's rows among the answers. Where too few items have a second opinion to measure the
    raters by, the judges stand `alone` against whoever rated each item.
    """

    ratings: Ratings
    weights: Floats
    labels: dict[str, Ints]
    given: dict[str, Floats]
    thresholds: dict[str, dict[str, float]]
    rows: dict[str, Ints]
    accounts: tuple[Account, Account]
    alone: bool


@dataclass(frozen=True)
class _Said:
    """One judge's class codes among the raters' own classes, or else its scores. NaN is neither."""

    values: Floats
    scored: bool


def align(
    answers: Answers, every: Ratings, positive: object, missing: str, *, graded: bool, negated: bool
) -> Aligned:
    """Put all answers in one set of classes, on the items where a rater can be judged too, if any.

    With `positive` there are two classes, the positive one last.
    """
    _check(answers, every, missing)
    said = {name: _said(answers, name, every, negated) for name in answers.rows}
    every_answer = _design(answers)
    shared, ratings = match(every_answer, every)
    ratings = replace(ratings, weights=shared.weights, groups=shared.groups)
    checked = Votes.of(ratings).checked(ratings.gold)
    if alone := bool(checked.sum() < min(_FEWEST_CHECKED, len(checked) / 2)):
        checked = np.ones_like(checked)
    places = shared.values.astype(np.intp)[checked]
    answered = np.all([~np.isnan(each.values[places]) for each in said.values()], axis=0)
    if missing == "error" and not answered.all():
        raise _unanswered(answers, said, places, every)
    rated = ratings if TRAINED in answers.sheet.account.left_out else every
    account, ratings = _only(shared.account, ratings, checked, "with no second rater")
    if ratings.weights is None:
        pool, even = every_answer.values.astype(np.intp), np.ones(len(places))
        scores = {listing([name]): each.values[pool] for name, each in said.items()}
        premises.require_random(scores, np.searchsorted(pool, places), rated, ratings, even)
    usable = answered | (missing == "wrong")
    account, ratings = _only(account, ratings, usable, "that some judge did not answer")
    places = places[usable]
    code: Ints = np.arange(len(ratings.classes))
    if positive is not None:
        ratings, code = premises.in_two_classes(ratings, positive)
    weights = np.ones(len(places)) if ratings.weights is None else ratings.weights
    labels, given, thresholds = {}, {}, {}
    for name, each in said.items():
        values = each.values[places]
        if each.scored:
            _require_an_order(name, ratings, graded or positive is not None)
            labels[name], thresholds[name] = _cut(values, ratings, weights)
        else:
            labels[name] = np.append(code, NO_ANSWER)[np.nan_to_num(values, nan=-1).astype(np.intp)]
        given[name] = values if each.scored else np.where(labels[name] < 0, np.nan, labels[name])
    rows = {name: each[places] for name, each in answers.rows.items()}
    accounts = replace(account, negated=negated), ratings.account
    return Aligned(ratings, weights, labels, given, thresholds, rows, accounts, alone)


def _check(answers: Answers, ratings: Ratings, missing: str) -> None:
    if missing not in get_args(Unanswered):
        raise CrywolfError(
            f"{missing!r} is not a way to treat missing answers.",
            f"Choose {listing(get_args(Unanswered))}.",
        )
    if both := sorted(set(answers.rows) & set(ratings.raters)):
        raise CrywolfError(
            f"{listing(both)} is both a judge and a rater, and would be compared with itself.",
            f"Name the judges with {option('models')}, and keep only people in the ratings.",
        )


def _said(answers: Answers, name: str, ratings: Ratings, negated: bool) -> _Said:
    """Numbers are scores where too many of them are not the raters' labels to be slips."""
    rows, column = answers.rows[name], answers.columns[name]
    cells, sign = column.gather(np.maximum(rows, 0)), -1.0 if negated else 1.0
    if cells.dtype.is_float() and cells.n_unique() > MOST_CLASSES:
        return _Said(np.where(rows < 0, np.nan, sign * numbers(answers.sheet, cells)), scored=True)
    codes, texts = id_codes(cells)
    codes = np.where(rows < 0, -1, codes)
    numeric = texts.str.contains(r"^[-+]?[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)?\s?%?$").to_numpy()
    if numeric.sum() <= MOST_CLASSES and not negated:
        known = np.append(class_codes_of(texts.to_list(), ratings.classes), -1)
        label = np.where(known < 0, np.nan, known)
        strays = numeric & np.isnan(label[:-1])
        if strays.sum() < 3 and np.append(strays, False)[codes].mean() < 0.1:
            return _Said(label[codes], scored=False)
    readable = pl.Series(np.append(numeric, False)[codes])
    sheet = replace(answers.sheet, rows=pl.Series(answers.sheet.rows).gather(np.maximum(rows, 0)))
    return _Said(sign * numbers(sheet, cells.set(~readable, None)).astype(float), scored=True)


def _design(answers: Answers) -> Scores:
    """The answered items' places among `answers.items` (as `values`), weights and groups."""
    sheet, first = answers.sheet, np.max(list(answers.rows.values()), axis=0)
    places = np.flatnonzero(first >= 0)
    trained = sheet.account.left_out.get(TRAINED, 0)
    remarks = {f"without {counted(trained, 'row')} {TRAINED}": len(places)} if trained else {}
    remarks |= sheet.account.remarks
    sizes = len(places), len(places)
    account = Account(sheet.account.source, *sizes, {}, remarks, sheet.account.sha256, "item")
    frame = sheet.frame[first[places]].with_columns(
        answers.items.gather(places).alias("id of the item")
    )
    rows, columns = (
        pl.Series(sheet.rows).gather(first[places]),
        {**sheet.columns, "item": "id of the item"},
    )
    one_each = replace(sheet, frame=frame, rows=rows, account=account, columns=columns)
    scores = design_of(one_each, unseen=False)
    roles = {role: name for role, name in scores.account.roles.items() if role != "item"}
    return replace(
        scores,
        values=places[scores.values.astype(int)] * 1.0,
        account=replace(scores.account, roles={**sheet.account.roles, **roles}),
    )


def _only(account: Account, ratings: Ratings, kept: Bools, why: str) -> tuple[Account, Ratings]:
    """The account of the answers, and the ratings, with only the `kept` items."""
    if kept.all():
        return account, ratings
    require_rows(account := account.without(int((~kept).sum()), why))
    return account, only(ratings, kept[ratings.item], f"of items {why}")


def _require_an_order(name: str, ratings: Ratings, ordered: bool) -> None:
    if not ordered and {*map(class_key, ratings.classes)} != EVIDENT:
        raise CrywolfError(
            f"{listing([name])} gives scores, and it is not evident which of the labels "
            f"{listing(ratings.classes)} a high score means.",
            f"Name it with {option('positive')}, or list the grades with {option('order')}.",
        )


def _cut(scores: Floats, ratings: Ratings, weights: Floats) -> tuple[Ints, dict[str, float]]:
    """Scores as classes, each about as common as the raters make it. Ties are never split."""
    votes, given = Votes.of(ratings), ~np.isnan(scores)
    tally = votes.tally
    part = tally.votes * (weights * given / votes.voters)[tally.item]
    wanted_below = np.cumsum(totals(tally.label, part, votes.classes))[:-1]
    values, which = np.unique(scores[given], return_inverse=True)
    below = np.append(0, np.cumsum(totals(which, weights[given])))
    nearest = np.searchsorted((below[1:] + below[:-1]) / 2, wanted_below)
    starts = np.append(values, np.inf)[nearest]
    under = np.append(-np.inf, values)[nearest]
    cuts = [shortest(*ends, digits=SHORT) for ends in zip(starts, under, strict=True)]
    used = starts < np.append(starts[1:], np.inf)
    return (
        np.where(given, np.searchsorted(starts, scores, side="right"), NO_ANSWER),
        {ratings.classes[at + 1]: cuts[at] for at in np.flatnonzero(used)},
    )


def _unanswered(
    answers: Answers, said: dict[str, _Said], places: Ints, ratings: Ratings
) -> CrywolfError:
    gaps = {name: places[np.isnan(each.values[places])] for name, each in said.items()}
    name, gap = next((name, gap) for name, gap in gaps.items() if len(gap))
    rows = answers.rows[name][gap]
    strays = answers.columns[name].gather(rows[rows >= 0]).drop_nulls().unique(maintain_order=True)
    problem = (
        f"In {answers.sheet.account.source}, {listing([name])} has no usable answer on "
        f"{len(gap):,} of {len(places):,} items, such as {listing([answers.items[int(gap[0])]])}."
    )
    if len(strays):
        problem += f" It says {listing(strays.to_list())}; raters say {listing(ratings.classes)}."
    return CrywolfError(
        problem,
        f"Correct them, count them against the judge with {option('missing', 'wrong')}, or leave "
        f"those items out for every judge with {option('missing', 'drop')}.",
    )
