"""The columns of a team's own sheet of decisions, where their names do not say what they hold.

Contents can only suggest a role. A moderator's comment taken for the text would unblind a study,
so the user confirms every suggestion.
"""

import re
import shlex
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

import polars as pl

from crywolf.data import Sheet, class_key
from crywolf.data.roles import plain_name
from crywolf.errors import CrywolfError, listing

_ROWS_SEEN, _MOST_CLASSES = 2000, 20
_NUMBER = r"^[+-]?[0-9][0-9.,]*([eE][+-]?[0-9]+)? ?%?$"
_DATE = r"^(\d{1,4}[-/.]\d\d?[-/.]|\d\d?[ -]\p{L}{3,9}[ -]|\p{L}{3,9} \d\d?, )\d{2,4}"


class UnnamedColumnsError(CrywolfError):
    """`columns` has the likely column for each role that the sheet's names leave open."""

    columns: Mapping[str, str]


@dataclass(frozen=True)
class _Look:
    """A column's first cells. `numbers`, `dates` and `filled` are shares."""

    name: str
    values: pl.Series
    filled: float
    length: float
    numbers: float
    dates: float

    @property
    def variety(self) -> int:
        return self.values.n_unique()

    @property
    def is_words(self) -> bool:
        return self.numbers < 0.5 and self.dates < 0.5


def _is_score(look: _Look) -> bool:
    fractions = look.values.str.contains(r"[.,%]").any()
    return look.numbers > 0.9 and look.dates < 0.5 and (fractions or _is_hinted("score", look))


_MEANINGS = {
    "item": "the id",
    "text": "the text that raters see",
    "rater": "who decided",
    "label": "the decision",
    "score": "the model's score",
}


def _is_text(look: _Look) -> bool:
    varied = look.length > 10 and look.variety > len(look.values) / 4
    return look.is_words and varied and not _is_another("text", look)


_FITS: dict[str, Callable[[_Look], bool]] = {
    "label": lambda look: 2 <= look.variety <= _MOST_CLASSES and look.dates < 0.5,
    "score": _is_score,
    "item": lambda look: (
        look.filled == 1 and look.dates < 0.5 and look.variety > len(look.values) / 2
    ),
    "text": _is_text,
    "rater": lambda look: look.dates < 0.5 and 2 <= look.variety <= len(look.values) / 2,
}
_HINTS = {
    "label": "outcome|decision|action|result|verdict|status",
    "score": "score|conf|prob|risk|model",
    "item": "id$|ticket|case|ref|number|no$",
    "text": "text|post|message|content|body",
    "rater": "by$|mod|agent|review|analyst|name|who",
}
_OTHERS = {
    "text": "note|reason|remark|why",
    "rater": "author|user|report|post",
    "label": "model|^ai",
}
"""Words that mark a column as someone else's, or as what the moderator wrote."""


def with_roles(sheet: Sheet, positive: Collection[str]) -> Sheet:
    """The sheet with its time column named, or an error that suggests the other columns."""
    spare = [_look(c) for c in sheet.frame.head(_ROWS_SEEN) if sheet.is_spare(c.name)]
    lacking = [role for role in _FITS if role not in sheet.columns and sheet.find(role) is None]
    likely: dict[str, str] = {}
    for role in lacking:
        fitting = [look for look in spare if _FITS[role](look) and look.name not in likely.values()]
        if fitting:
            likely[role] = max(fitting, key=lambda look: _rank(role, look, positive)).name
    for role in ("item", "rater", "label"):
        if role not in likely:
            sheet.require(role)
    if likely:
        raise _unnamed(
            sheet, {role: likely[role] for role in _MEANINGS if role in likely}, positive
        )
    dated = [look.name for look in spare if look.dates > 0.9]
    if "time" in sheet.columns or sheet.find("time") is not None or not dated:
        return sheet
    return replace(sheet, columns={**sheet.columns, "time": dated[-1]})


def _look(column: pl.Series) -> _Look:
    readable = not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Object)
    cells = column.cast(pl.String) if readable else pl.Series([], dtype=pl.String)
    values = cells.str.strip_chars().replace("", None).drop_nulls()
    size = max(len(values), 1)
    return _Look(
        name=column.name,
        values=values,
        filled=len(values) / len(column),
        length=int(values.str.len_chars().sum()) / size,
        numbers=int(values.str.contains(_NUMBER).sum()) / size,
        dates=int(values.str.contains(_DATE).sum()) / size,
    )


def _is_hinted(role: str, look: _Look) -> bool:
    return bool(re.search(_HINTS[role], plain_name(look.name)))


def _is_another(role: str, look: _Look) -> bool:
    return role in _OTHERS and bool(re.search(_OTHERS[role], plain_name(look.name)))


def _rank(role: str, look: _Look, positive: Collection[str]) -> tuple[float, ...]:
    """Of equals, the leftmost wins."""
    named = (not _is_another(role, look), _is_hinted(role, look))
    if role == "label":
        has_positive = {*map(class_key, positive)} & {*map(class_key, look.values.unique())}
        return bool(has_positive), *named, round(look.filled, 1), -look.variety
    if role == "text":
        return *named, look.length
    if role == "item":
        return not look.values.str.contains(" ").any(), *named
    return *named, round(look.filled, 1)


def _unnamed(
    sheet: Sheet, likely: Mapping[str, str], positive: Collection[str]
) -> UnnamedColumnsError:
    parts = "; ".join(f"{listing([name])} for {_MEANINGS[role]}" for role, name in likely.items())
    flags = " ".join(
        f"--column {shlex.quote(f'{role}={_typed(name, sheet)}')}" for role, name in likely.items()
    )
    also = "" if positive else "--positive for the decision that the model looks for, and "
    error = UnnamedColumnsError(
        f"{sheet.account.source} has column names of its own. By their contents, these seem "
        f"right: {parts}.",
        f"Check them, and run the command again with {also}these options: {flags}",
    )
    error.columns = likely
    return error


def _typed(name: str, sheet: Sheet) -> str:
    """A column is found without its spaces and punctuation, which spares the user any quoting."""
    short = re.sub(r"[\W_]+", "-", name).strip("-")
    alike = [other for other in sheet.frame.columns if plain_name(other) == plain_name(name)]
    return short if short and len(alike) == 1 else name
