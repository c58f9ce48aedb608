"""Which column plays which role."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache

from crywolf.errors import CrywolfError, listing

Columns = Mapping[str, str | None]
"""A column name for each role that needs one. None says that no column plays the role."""
Peek = Callable[[list[int]], Iterable[Iterable[object]]]
"""Gives the first `HEAD` cells of the columns at these places."""
HEAD = 200

# What a data frame's index is called once it has been saved.
INDEX_NAMES = frozenset({"", "unnamed0", "index", "indexlevel0"})
SIDE_NAMES = frozenset({"split", "side", "set", "subset", "partition"})

_PEOPLE = "rater worker annotator reviewer moderator coder labeler labeller grader observer"
RATER_WORDS = frozenset(_PEOPLE.split())

_OTHER_NAMES = {
    "item": "id itemid task taskid caseid exampleid sampleid docid documentid recordid unit unitid "
    "subjectid instanceid postid commentid messageid questionid uid uuid",
    "score": "scores yscore yscores prob probs proba probability yprob yproba ypredproba predprob "
    "predproba predictedprobability modelscore predictedscore predictionscore riskscore logit",
    "prediction": "pred ypred predicted predictedlabel predlabel modellabel",
    "label": "labels ytrue y class target rating annotation decision answer response judgment "
    "judgement verdict vote grade",
    "gold": "goldlabel labelgold golden truth groundtruth truelabel actual goldstandard",
    "rater": " ".join(f"{word} {word}id {word}name" for word in RATER_WORDS),
    "model": "judge modelname modelid judgename judgeid",
    "round": "pass phase repeat",
    "time": "timestamp datetime createdat ratedat submittedat",
    "group": "groupid groups",
    "weight": "weights sampleweight sampleweights",
    "text": "content body sentence",
}
_NAMES = {role: frozenset(names.split()) for role, names in _OTHER_NAMES.items()}
_LAST_RESORTS = {"item": "pmid"}
_NOTES = {"note", "notes", "comment", "comments", "feedback", "reason", "rationale", "remarks"}
_STAND_INS = {"label": "gold", "score": "prediction"}


def plain_name(name: str) -> str:
    """A column name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def has_role(name: str) -> bool:
    """Whether a column of this name plays some role without being asked to."""
    plain = plain_name(name)
    usual = any(plain == role or plain in others for role, others in _NAMES.items())
    return usual or plain in _LAST_RESORTS.values()


@lru_cache(maxsize=256)
def is_note(name: str) -> bool:
    """Whether the name of a column or a question says that it takes free text."""
    return plain_name(name) in _NOTES


def check_roles(columns: Columns) -> None:
    """Refuse a role that does not exist, which would otherwise be ignored."""
    if unknown := [role for role in columns if role not in _NAMES]:
        raise CrywolfError(
            f"No column can play the role {listing(unknown)}.",
            f"Map a role to a column's name. The roles are {', '.join(_NAMES)}.",
        )


def naming(role: str) -> str:
    """How to name the column for a role, for both kinds of user."""
    return f"--column {role}=NAME (in Python, columns={{{role!r}: NAME}})"


def column_named(names: Sequence[str], wanted: object, source: str) -> str:
    """The column that the user means by `wanted`, in any letter case."""
    if str(wanted) in names:
        return str(wanted)
    alike = [name for name in names if plain_name(name) == plain_name(str(wanted))]
    if len(alike) == 1:
        return alike[0]
    close = alike or get_close_matches(str(wanted), names, n=1)
    raise CrywolfError(
        f"{source} has no column {listing([wanted])}.",
        f"Did you mean {listing(close)}?" if close else f"It has {listing(names, most=20)}.",
    )


def column_for(role: str, names: Sequence[str], columns: Columns, source: str) -> str | None:
    """The column that the user named for `role`, or else the one with a usual name for it."""
    if role in columns:
        return column_named(names, columns[role], source) if columns[role] else None
    taken = {plain_name(str(name)) for name in columns.values() if name}
    free = {name: plain for name in names if (plain := plain_name(name)) not in taken}
    found = [name for name, plain in free.items() if plain == role]
    found = found or [name for name, plain in free.items() if plain in _NAMES[role]]
    found = found or [name for name, plain in free.items() if plain == _LAST_RESORTS.get(role)]
    if len(found) > 1:
        raise CrywolfError(
            f"{source} has several columns that could be the {role}: {listing(found)}.",
            f"Rename all but one, or choose with {naming(role)}.",
        )
    return found[0] if found else None


@dataclass(frozen=True)
class Wanted:
    """The `roles` that a reader needs, the `columns` that the user named, and known `classes`."""

    columns: Columns
    roles: Sequence[str]
    classes: Sequence[str] = ()
    encoding: str | None = None

    def present(self, names: Sequence[str]) -> int:
        """How many of the needed roles these column names fill."""
        plain = set(map(plain_name, names))
        return sum(
            bool(plain & (self._names(role) | self._names(_STAND_INS.get(role, role))))
            for role in self.roles
        )

    def recognised(self, cells: Sequence[str]) -> int:
        """How many of the main roles these cells name, which marks them as a header."""
        plain = {plain_name(cell) for cell in cells if not cell.endswith(":")} - {"y"}
        roles = {"item", "score", "label", "rater", "text", *self.columns}
        return sum(bool(plain & self._names(role)) for role in roles)

    def needed(self, names: Sequence[str], peek: Peek) -> list[str]:
        """The columns worth loading: those with a role, or all if a needed one is not there."""
        from crywolf.tools.registry import tool_for  # The tools' readers are built on roles.

        named = {plain_name(str(name)) for name in self.columns.values() if name}
        all_there = self.present(names) == len(self.roles) and named <= {*map(plain_name, names)}
        if not self.roles or not all_there or tool_for(names):
            return list(names)
        idle = {"text", *(("rater", "round", "time") if "score" in self.roles else ())}
        sides = SIDE_NAMES if "score" in self.roles else frozenset()
        unused = {name for role in idle - {*self.roles} for name in self._names(role)}
        return [
            name
            for name in names
            if plain_name(name) in named | INDEX_NAMES | sides
            or (has_role(name) and plain_name(name) not in unused)
        ]

    def _names(self, role: str) -> set[str]:
        named = self.columns.get(role)
        return {plain_name(str(named))} if named else {role, *_NAMES[role]}
