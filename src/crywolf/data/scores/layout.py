"""The one place where each column of a table of scores gets its role.

Where two readings would give different answers, and one could flatter the model, the user is asked.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import class_codes, has_single_values, id_texts
from crywolf.data.classes import EVIDENT, NO_LABEL, class_key, limit_classes
from crywolf.data.engines.engine import GROUP, ITEM, PART, SCORE, SPREAD, WEIGHT, Frame, Span
from crywolf.data.engines.strata import DRAW, STRATUM
from crywolf.data.groups import group_columns, group_names
from crywolf.data.limits import MOST_CLASSES
from crywolf.data.roles import (
    FEW_VALUES,
    HEAD,
    RATER_WORDS,
    is_named,
    is_note,
    is_usual,
    naming,
    plain_name,
    playing,
    question,
    says,
    side_of,
    words_of,
)
from crywolf.data.scores import LabelReading, Need
from crywolf.data.scores.outputs import Output, are_scores, outputs, settled_output, some_cells
from crywolf.data.scores.sampling import require_both_classes
from crywolf.data.scores.strata import recoded
from crywolf.data.sheet import Sheet
from crywolf.data.table import Cells, Table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account

LABEL, MODEL = "label", "model"
_CELLS = {"label": LABEL, "stratum": STRATUM, "random_rows": DRAW}
OTHER_MODELS = "from other models"
_ROWS_SEARCHED = 20_000
_MOST_ORIGINS = HEAD // 2
"""With more different values in its first cells, a column has no raters and no strata."""
_MACHINE = re.compile(r"(model|auto|llm|gpt|classifier|machine|pseudo|predict)\w*|system|bot|ai|ml")
_RANDOM = re.compile(r"(random(ly)?|uniform)(sampled?|audit|qa)?")
_PICKED = re.compile(r"(user|review)?(queue|report|appeal|escalat|flagged|targeted)\w*")


@dataclass(frozen=True)
class Layout:
    """The columns to read, under their roles' names, and each model's. `account` names them.

    `recoded` gives each row's `DRAW` from its cell, where a column marks the random rows, and its
    `STRATUM`, where one is spelt in several ways.
    """

    cells: Mapping[str, Cells]
    spans: Mapping[str, Span]
    account: Account
    recoded: Sequence[nw.Expr] = ()


def layout_of(table: Table, played: Mapping[str, str], reading: LabelReading, need: Need) -> Layout:
    """Settle every role, or ask. `played` has the columns by which rows were left out."""
    sheet, positive = table.head, reading.get("positive")
    label = label_column(sheet) if need.labelled else None
    models = {
        name: settled_output(table, output, positive, need)
        for name, output in outputs(sheet, reading, need).items()
    }
    cells, names = _ids(table, need)
    spans, classes, account = {}, need.classes, table.account
    for at, (name, output) in enumerate(models.items()):
        values, remark = output.columns[0] if output.is_plain else None, None
        if values is None:
            if label is not None and classes is None:
                classes = class_codes(sheet, label, named=positive)[1]
            values, remark = output.scores(sheet, positive, classes)
        account = account if remark is None else account.remarking(account.used, remark)
        kind = np.float32 if values.dtype == pl.Float32 else np.float64
        spans[name] = Span(f"{SCORE} {at}" if need.several else SCORE, kind)
        cells[spans[name].column] = "numbers", values
        names |= output.roles()
    if need.several and "model" in played:
        cells[MODEL] = "classes", sheet.require("model")
    elif need.several:
        names["score"] = ", ".join(models)
        account = account if need.models else _noting_others(table, models, account)
    pool: dict[str, pl.Series] = {}
    if label is not None:
        taken = [column.name for output in models.values() for column in output.columns]
        ask_about_labels(table, label, taken)
        pool = pool_columns(table, label, reading)
        account = replace(account, random_rows=ask_about_origins(table, label, reading, pool))
        ask_about_items(table, next(iter(models.values())))
        _limit_labels(table, label)
        account = _noting_rules(table, account, need)
        columns = {"label": label, **pool}
        cells |= {_CELLS[role]: ("classes", column) for role, column in columns.items()}
        names |= {role: column.name for role, column in columns.items()}
    if not pool:
        ask_about_weights(table)
    if (weights := weight_column(sheet)) is not None:
        cells[WEIGHT], names["weight"] = ("numbers", weights), weights.name
    if (groups := group_names(sheet)) is not None:
        cells[GROUP] = "keys", groups
        names |= {role: column.name for role, column in group_columns(sheet).items()}
    cells |= {PART: ("ids", sheet.frame.select(need.parts).hash_rows())} if need.parts else {}
    negated = bool(reading.get("lower_is_positive"))
    account = replace(account, roles={**names, **played, **account.roles}, negated=negated)
    return Layout(
        cells, spans, account, () if label is None else recoded(table, label, pool, reading)
    )


def pool_columns(table: Table, label: pl.Series, reading: LabelReading) -> dict[str, pl.Series]:
    """The columns that say how the labelled rows were drawn from the others, by role.

    One that is called `stratum` is taken unasked where most rows have no label, and no option says
    what that means. Where blanks are negative, strata alone leave no row unlabelled.
    """
    sheet = table.head
    found = {r: c for r in ("random_rows", "stratum") if (c := sheet.find(r)) is not None}
    is_weighted = weight_column(sheet) is not None
    if [*found] == ["stratum"]:
        is_said = is_weighted or reading.get("random_sample") or reading.get("blank")
        is_unasked = "stratum" not in sheet.columns
        if reading.get("blank") == "negative" or (is_unasked and is_said):
            return {}
        classes, blanks = _beside_labels(table, label, label)
        if is_unasked and blanks <= table.account.used / 2:
            return {}
        if blanks and classes:
            require_both_classes(sheet.account.source, classes, reading)
    if found and is_weighted:
        raise question(
            f"{sheet.account.source} has sampling weights, and also "
            f"{listing([each.name for each in found.values()])} to say how its rows were drawn.",
            {"it holds the whole pool": playing("weight", None)},
            "Use only one of the two.",
        )
    return found


def _ids(table: Table, need: Need) -> tuple[dict[str, Cells], dict[str, str]]:
    """The item column. Where items need names, an index serves if it tells the rows apart."""
    sheet, engine = table.head, table.engine
    ids = sheet.find("item")
    if ids is None and need.named and (index := sheet.ids(any_name=need.each_once)) is not None:
        frame = table.select(item=("ids", index))
        repeats = engine.has_repeats(frame, ITEM, table.account.used, exact=need.each_once)
        ids = None if repeats else index
    by_position = engine.ordered and OTHER_MODELS not in table.account.left_out
    is_long = need.several and sheet.find("model") is not None
    if ids is None and not (is_long or (need.named and not by_position)):
        return {}, {}
    ids = sheet.require("item") if ids is None else ids
    name = {"item": ids.name.strip() or "(the index)"}
    if need.parts:  # One item may be in several slices, as when two rules fire on it.
        ids = (id_texts(ids) + " in " + sheet.frame[need.parts[0]]).rename(ids.name)
    return {ITEM: ("hashed ids" if need.named else "ids", ids)}, name


def _noting_others(table: Table, models: Mapping[str, object], account: Account) -> Account:
    spare = (column.name for column in table.head.spare())
    if not (others := [name for name in spare if name not in models and not is_note(name)]):
        return account
    return account.remarking(
        account.used, f"without {listing(others)}, taken for no model's scores"
    )


def _noting_rules(table: Table, account: Account, need: Need) -> Account:
    """One answer over a long table's rows may hide a rule that falls short."""
    column = next((c for c in table.head.spare() if plain_name(c.name) == "rule"), None)
    if column is None or need.parts or not has_single_values(column):
        return account
    number = table.distinct(column, most=MOST_CLASSES).height
    said = f"of {number:,} rules taken together, which `crywolf rules` would part"
    return account.remarking(account.used * (number > 1), said)


def _limit_labels(table: Table, label: pl.Series) -> None:
    """Do not let an engine group by scores or ids."""
    if label.dtype != pl.Object and label.head(HEAD).n_unique() > HEAD / 2:
        some = table.select(label=("classes", label)).select(LABEL).head(20_000)
        what = f"The start of column {listing([label.name])} of {table.account.source}"
        limit_classes(table.engine.collect(some)[LABEL].n_unique(), what)


def require_some_label(sheet: Sheet, label: str) -> None:
    """Labels show which columns are classes' or rules', so that a lack of them is the cause."""
    if not sheet.frame[label].count():
        raise CrywolfError(
            f"{sheet.account.source} has no labels in column {listing([label])}.",
            f"Fill in some, or name another column with {naming('label')}.",
        )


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
    if says(other.name, "truth") or is_usual(other.name, "gold"):
        is_list = other.dtype == pl.List and is_usual(other.name, "gold")
        return not says(other.name, "other") and (is_list or has_single_values(other))
    is_free = sheet.is_spare(other.name) or is_usual(other.name, "label")
    if not is_free or says(other.name, "model") or (keys := _first_keys(other)) is None:
        return False
    # Beside `label`, one such as `label_abstract` answers another question.
    is_rival = says(other.name, "checked") or plain_name(label.name) != "label"
    if says(other.name, "people") or is_usual(other.name, "label"):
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
    if says(other.name, "truth") or is_usual(other.name, "gold"):
        return len(theirs) <= max(FEW_VALUES, 2 * len(ours))
    if is_usual(other.name, "label") and len(theirs) == 2 >= len(ours):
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
    if not (has_single_values(column) and are_scores(some_cells(column))):
        return False
    values = table.distinct(column, most=3)["c0"]
    is_flag = {*map(class_key, values)} - NO_LABEL == EVIDENT and says(column.name, "draw")
    return len(values) > 1 and not is_flag


def ask_about_origins(
    table: Table,
    label: pl.Series,
    reading: LabelReading,
    pool: Mapping[str, pl.Series] | None = None,
) -> str | None:
    """Who gave the labels and how their rows were drawn, unless the user has said.

    Where the blanks of a whole pool put that off, it gives what `random_rows` seems to be. `pool`
    has the `pool_columns`, unless the reader takes none.
    """
    sheet = table.head
    if not reading.get("human_labels"):
        ask_about_authors(table, label)
    is_said = reading.get("random_sample") or any(role in sheet.columns for role in pool or ())
    if is_said or weight_column(sheet) is not None:
        return None
    # In a whole pool the blanks count against the model. A few do not make a table one.
    least = {"unknown": 0, None: table.account.used / 2, "negative": np.inf}[reading.get("blank")]
    strata = [] if pool or "stratum" in sheet.columns else sheet.named("stratum")
    columns = [*sheet.spare(), *(sheet.frame[name] for name in strata)]
    return _ask_about_draws(
        table, label, columns, np.inf if pool else least, pools=pool is not None
    )


def ask_about_authors(table: Table, label: pl.Series) -> None:
    """A column may own up that a machine gave some of the labels."""
    sheet = table.head
    raters = [*sheet.named("rater"), sheet.columns.get("random_rows")]
    for column in sheet.frame:
        name = column.name
        of_labels = says(name, "label") or says(name, "people") or "by" in words_of(name)
        is_origin = says(name, "origin") and not says(name, "reporter") and sheet.is_spare(name)
        if not ((of_labels and is_origin) or name in raters):
            continue
        if column.dtype.is_numeric() or _first_keys(column, _MOST_ORIGINS) is None:
            continue
        if not _matching(_MACHINE, table.distinct(column, most=_ROWS_SEARCHED)["c0"]):
            continue
        if machines := _matching(_MACHINE, _beside_labels(table, label, column)[0]):
            raise question(
                f"In {sheet.account.source}, {listing([name])} says {listing(machines)} of some "
                "labels, so they could be the model's own decisions.",
                {"they can be trusted": {"human_labels": True}},
                "Blank those labels.",
            )


def _ask_about_draws(
    table: Table, label: pl.Series, columns: Sequence[pl.Series], least: float, *, pools: bool
) -> str | None:
    """A column may own up that only some rows are random. Over `least` blanks put off asking."""
    sheet, likely = table.head, None
    for column in columns:
        name, is_stratum = column.name, says(column.name, "stratum")
        if column.dtype.is_numeric() and not is_stratum:
            continue
        if (keys := _first_keys(column, _MOST_ORIGINS if is_stratum else FEW_VALUES)) is None:
            continue
        tells = says(name, "origin") or _matching(_RANDOM, keys) or _matching(_PICKED, keys)
        cells = table.distinct(column, most=_ROWS_SEARCHED)["c0"] if tells else ()
        if not (is_stratum or _matching(_RANDOM, cells)):
            continue
        values, blanks = _beside_labels(table, label, column)
        random = _matching(_RANDOM, values)
        if len(values) < 2 or not (is_stratum or random):
            continue
        likely = likely or (f"{name}={random[0]}" if random else None)
        if blanks <= least:
            settling = naming("stratum", name) if is_stratum else option("random_rows", likely)
            raise question(
                f"In {sheet.account.source}, {listing([name])} has {listing(values)}, so some rows "
                "could have been more likely to be picked than others.",
                {"all are random": {"random_sample": True}},
                f"With a row for every other item of the pool too, use {settling}. "
                * pools
                + "With the labelled rows alone, keep only the random ones, or give how many items "
                "each row stands for in a column 'sample_weight'.",
            )
    return likely


def _beside_labels(table: Table, label: pl.Series, column: pl.Series) -> tuple[list[str], int]:
    """What a column says in the rows that have a label, and how many rows have none."""
    rows = table.distinct(label, column, most=_ROWS_SEARCHED).rows()
    values = {class_key(value) for cell, value, _ in rows if class_key(cell) not in NO_LABEL}
    return sorted(values), sum(size for cell, _, size in rows if class_key(cell) in NO_LABEL)


def _matching(form: re.Pattern[str], cells: Iterable[object]) -> list[object]:
    return [cell for cell in cells if form.fullmatch(plain_name(str(cell)))]


def ask_about_items(table: Table, output: Output) -> None:
    """Rows that repeat an item would pass for so many more labels."""
    sheet = table.head
    if "item" in sheet.columns or sheet.find("item") is not None or not output.is_plain:
        return
    for column in (c for c in sheet.spare() if says(c.name, "id") and has_single_values(c)):
        both = table.select(id=("classes", column), score=("numbers", output.columns[0]))
        if _repeats_items(table, both.select("id", "score")):
            raise question(
                f"In {sheet.account.source}, {listing([column.name])} repeats, always with the "
                "same score, so several rows could be one item.",
                {
                    "it holds the items' ids": playing("item", column.name),
                    "each row is an item of its own": playing("item", None),
                },
            )


def _repeats_items(table: Table, frame: Frame) -> bool:
    """Whether some `id` recurs, and none with another `score`, though the scores vary."""
    rows = table.engine.collect(frame.head(_ROWS_SEARCHED)).drop_nulls()
    among = -(-table.account.used // _ROWS_SEARCHED)
    if among > 1 and rows["id"].n_unique() == rows.height:  # Repeats may lie far apart.
        some_ids = table.engine.with_spread(frame, "id", among).filter(nw.col(SPREAD) == 0)
        rows = table.engine.collect(some_ids.head(2 * _ROWS_SEARCHED)).drop_nulls()
    ids = rows["id"].n_unique()
    return ids < rows.height and rows.n_unique() == ids and rows["score"].n_unique() >= 10


def split_columns(sheet: Sheet) -> list[pl.Series]:
    """The columns that could tell the items that the model was trained on from the rest."""
    if "split" in sheet.columns:
        return [] if (column := sheet.find("split")) is None else [column]
    spare = [*sheet.spare(), *(sheet.frame[name] for name in sheet.named("split"))]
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
