"""Sheets with a row for each item and a column for each rater."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.classes import NO_LABEL, class_key, several
from crywolf.data.groups import group_columns, group_names
from crywolf.data.limits import MOST_CLASSES
from crywolf.data.roles import RATER_WORDS, column_named, naming, plain_name, words_of
from crywolf.data.scores.layout import weight_column
from crywolf.data.sheet import Sheet, all_differ
from crywolf.data.whose import people_columns
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account

_RATING_WORDS = RATER_WORDS | {"label", "rating", "annotation", "judge", "vote", "r", "mod", "ann"}
_OTHER_WORDS = frozenset(
    """gold golden truth true actual expected correct reference majority maj consensus final
    aggregate aggregated agg adjudicated resolved mode mean median avg average sum total std
    variance entropy count counts num number votes agreement agree agreed disagreement unanimous
    percent pct share index idx id ids row text comment comments note notes reason rationale
    explanation score scores prob proba probability confidence prediction pred predicted model
    weight group split fold batch date time timestamp duration seconds length url source language
    lang is has""".split()  # noqa: SIM905
)


def stacked(sheet: Sheet, raters: Sequence[str] | None) -> tuple[Sheet, bool]:
    """A sheet with a column for each rater, as one with a row for each of their cells.

    Also says whether the ids are positions, for want of any others.
    """
    frame, source = sheet.frame, sheet.account.source
    names = [column_named(frame.columns, name, source) for name in several(raters)]
    names = list(dict.fromkeys(names)) or _rater_columns(sheet)
    if twice := [name.strip() for name in names if name.endswith(" ") and name.strip()]:
        raise CrywolfError(
            f"{source} has more than one column {listing(twice)}.", "Give each rater one column."
        )
    rest = replace(sheet, frame=frame.select(c for c in frame if c.name not in names))
    ids = _ids(rest) if rest.frame.width else None
    if not raters:
        _refuse_other_layouts(sheet, names, ids)
    found = {role: rest.find(role) for role in ("gold", "round", "time")}
    found |= {"item": ids, "sample_weight": weight_column(rest)}
    ties = group_columns(rest)
    used = {column.name for column in (*found.values(), *ties.values()) if column is not None}
    others = [name for name in rest.frame.columns if name not in used]
    given = found | {"item": sheet.positions() if ids is None else ids, "group": group_names(rest)}
    facts = {role: column for role, column in given.items() if column is not None}
    if ids is not None and not all_differ(ids):  # Another column may say why.
        spare = [name for name in others if rest.is_spare(name) or name in rest.named("model")]
        facts |= {name: rest.frame[name] for name in spare}
    cells = [frame[name] for name in names]
    if len({column.dtype for column in cells}) > 1:
        cells = [id_texts(column) for column in cells]
    row, place = np.divmod(np.arange(frame.height * len(names)), len(names))
    long = pl.DataFrame(facts)[row].with_columns(
        rater=pl.Series(names, dtype=pl.Enum(names)).gather(place),
        label=pl.concat([c.rename("label") for c in cells]).gather(place * frame.height + row),
    )
    del found["sample_weight"]
    played = sheet.accounted(**found, **ties, raters=", ".join(names))
    account = _in_cells(played, len(names))
    if not raters and others:
        account = account.remarking(
            long.height, f"from raters' columns, not from {listing(others)}"
        )
    rows = sheet.positions().gather(row) + sheet.first
    return replace(
        sheet, frame=long, rows=rows, account=account, columns={}, index=None
    ), ids is None


def lone_rater(sheet: Sheet) -> list[str] | None:
    """One person's column, in a sheet that is not evidently a team's."""
    with suppress(CrywolfError):
        _rater_columns(sheet)
        return None
    people = people_columns(sheet) or sheet.named("label")[:1]
    return people if len(people) == 1 else None


def _in_cells(account: Account, raters: int) -> Account:
    left_out = {why: number * raters for why, number in account.left_out.items()}
    rows, used = account.rows * raters, account.used * raters
    return replace(account, rows=rows, used=used, left_out=left_out, unit="cell")


def _ids(rest: Sheet) -> pl.Series | None:
    """The ids among the columns that are not raters: failing a usual name, a first that differs."""
    first = rest.frame[:, 0]
    spare = rest.is_spare(first.name) and first.dtype != pl.Object and "item" not in rest.columns
    if rest.find("item") is None and spare and not first.has_nulls() and all_differ(first):
        return first
    return rest.ids()


def _refuse_other_layouts(sheet: Sheet, names: list[str], ids: pl.Series | None) -> None:
    """Columns can share labels without being raters: with no header, or with numbered raters."""
    if ids is None:
        labels = set().union(*(_labels(sheet.frame[name]) for name in names))
        if all(class_key(name) in labels for name in names) and not sheet.typed:
            raise CrywolfError(
                f"{sheet.account.source} seems to have no header: it starts {listing(names)}.",
                "Add a first row that names the raters.",
            )
    elif ids.n_unique() <= len(ids) / 2 and sheet.find("round") is None:
        raise _not_evident(sheet, "its items repeat, as they do with a row for each rating")


def _rater_columns(sheet: Sheet) -> list[str]:
    """The columns that hold ratings: not named as anything else, and sharing their labels."""
    names = [name for name in sheet.frame.columns if _may_be_rater(sheet, name)]
    labels = {name: found for name in names if (found := _labels(sheet.frame[name]))}
    titled = [name for name in labels if _RATING_WORDS & set(words_of(name))]
    teams = _sharing_labels(labels)
    if len(titled) > 1:
        doubtful = [n for team in teams if {*team} & {*titled} for n in team if n not in titled]
        if not doubtful:
            return titled
        problem = f"{listing(titled)} look like raters, and {listing(doubtful)} may be too"
    elif len(teams) == 1 and not _has_outlier(teams[0], labels, sheet.frame.height):
        return teams[0]
    elif teams:
        problem = f"it is not evident which of {listing(list(labels), most=20)} are raters"
    else:
        problem = f"no two of {listing(sheet.frame.columns, most=20)} look like raters"
    raise _not_evident(sheet, problem)


def _not_evident(sheet: Sheet, problem: str) -> CrywolfError:
    return CrywolfError(
        f"{sheet.account.source} has no rater column, and {problem}.",
        f"With a row for each rating, name the column of raters with {naming('rater')}. With a "
        f"column for each rater, name those columns with {option('raters')}.",
    )


def _may_be_rater(sheet: Sheet, name: str) -> bool:
    if not sheet.is_spare(name) and plain_name(name) != "y":
        return False
    words = words_of(name)
    if words[:1] == ("n",) and len(words) > 1:
        return False
    # In "rater_1_score" the score is a person's.
    personal = {"score"} if RATER_WORDS & set(words) else set()
    return not (_OTHER_WORDS - personal) & set(words)


def _labels(column: pl.Series) -> set[str]:
    """The classes in a column; none where it cannot hold ratings."""
    if not (
        column.dtype.is_numeric()
        or column.dtype in (pl.String, pl.Boolean, pl.Categorical, pl.Enum)
    ):
        return set()
    values = column.unique()
    if len(values) > MOST_CLASSES:
        return set()
    keys = {class_key(text) for text in id_texts(values)}
    return keys - (NO_LABEL - {"-"} if "+" in keys else NO_LABEL)


def _sharing_labels(labels: dict[str, set[str]]) -> list[list[str]]:
    """The sets of two or more columns that are linked by labels in common."""
    teams: list[tuple[set[str], set[str]]] = []
    for name, own in labels.items():
        names, used = {name}, set(own)
        for other_names, other_used in teams:
            if own & other_used:
                names |= other_names
                used |= other_used
        teams = [team for team in teams if not own & team[1]] + [(names, used)]
    return [[name for name in labels if name in names] for names, _ in teams if len(names) > 1]


def _has_outlier(team: list[str], labels: dict[str, set[str]], rows: int) -> bool:
    """Whether some column, such as a row number or an age, is mostly values that no other has."""
    users = Counter(label for name in team for label in labels[name])
    for name in team:
        own = sum(users[label] == 1 for label in labels[name])
        others = max(len(labels[other]) for other in team if other != name)
        if own > 2 and len(labels[name]) > min(2 * others, max(others, rows - 1)):
            return True
    return False
