"""Which column plays which role."""

import re
import shlex
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from crywolf.errors import CrywolfError, listing, option

Columns = Mapping[str, str | None]
"""A column name for each role that needs one. None says that no column plays the role."""
Peek = Callable[[list[int]], Iterable[Iterable[object]]]
"""Gives the first `HEAD` cells of the columns at these places."""
HEAD = 200
FEW_VALUES = 20
"""A column with more different values is no split, and no second column of labels."""

# What a data frame's index is called once it has been saved.
INDEX_NAMES = frozenset({"", "unnamed0", "index", "indexlevel0"})
_PEOPLE = "rater worker annotator reviewer moderator coder labeler labeller grader observer"
RATER_WORDS = frozenset(_PEOPLE.split())

_OTHER_NAMES = {
    "item": "id itemid task taskid caseid exampleid sampleid docid documentid recordid unit unitid "
    "subjectid instanceid postid commentid messageid questionid uid uuid",
    "score": "scores yscore yscores prob probs proba probability yprob yproba ypredproba predprob "
    "predproba predictedprobability modelscore predictedscore predictionscore riskscore logit",
    "prediction": "pred ypred predicted predictedlabel predlabel modellabel "
    "predictedclass predclass flagged isflagged alarm isalarm alerted fired triggered",
    "confidence": "conf predconfidence predictionconfidence modelconfidence",
    "label": "labels ytrue y class target rating annotation decision answer response judgment "
    "judgement verdict vote grade",
    "gold": "goldlabel labelgold golden truth groundtruth truelabel actual goldstandard",
    "rater": " ".join(f"{word} {word}id {word}name" for word in RATER_WORDS),
    "model": "judge modelname modelid judgename judgeid",
    "round": "pass phase repeat",
    "time": "timestamp datetime createdat ratedat submittedat",
    "group": "groupid groups",
    "parent": "parentid inreplyto replyto",
    "thread": "threadid conversationid dialogueid dialogid rootid",
    "split": "",
    "weight": "weights sampleweight sampleweights samplingweight samplingweights designweight",
    "stratum": "strata",
    "random_rows": "",
    "text": "content body sentence",
}
_NAMES = {role: frozenset(names.split()) for role, names in _OTHER_NAMES.items()}
ROLES = tuple(_NAMES)
OUTPUT_ROLES = ("score", "confidence", "prediction")
"""The roles in which a model's output can come."""
_LAST_RESORTS = {"item": "pmid"}
_NOTES = {"note", "notes", "comment", "comments", "feedback", "reason", "rationale", "remarks"}
_WORDS = {
    "model": "score scores prob probs proba probability p logit pred predicted prediction conf "
    "confidence model judge llm gpt claude classifier clf auto ai ml flagged",
    "truth": "true truth groundtruth gold golden actual human humans manual expert",
    "people": "true truth groundtruth gold golden actual human humans manual expert "
    "annotation annotated annotator rater reviewer reviewed review moderator expected reference "
    "majority consensus adjudicated final decision verdict correct corrected target",
    "label": "label labels",
    "checked": "verified checked confirmed fixed revised real my our hand qa audit audited",
    "other": "id ids idx index row fold seed batch epoch step version n num number count counts "
    "total votes reports likes views length len size words tokens age year month week day hour "
    "date time timestamp at duration seconds minutes ms latency cost price amount priority rank "
    "name note notes comment comments source kg",
    "weight": "weight weights wt wgt ipw iptw propensity",
    "draw": "inclusion sampling",
    "chance": "propensity prob probability p rate ratio fraction frac factor interval pct chance",
    "split": "split side set subset partition dataset fold stage phase usage",
    "flag of a split": "train training trained test holdout heldout",
    "origin": "by source origin method type",
    "workflow": "needs need requires required sent queued readable confident",
    "reporter": "reported flagged posted submitted requested",
    "unit": "kg g grams lb lbs oz",
    "stratum": "stratum strata",
    "tally": "count counts cnt n freq frequency",
    "question": "question rule criterion criteria aspect dimension rubric",
    "id": "id uid uuid guid key url path file filename",
}
"""Words in a column's name that hint at what it holds."""
_BESIDE_SCORES = _WORDS.keys() - {
    "other",
    "question",
    "chance",
    "draw",
    "workflow",
    "reporter",
    "unit",
}
"""The hints for which a column is loaded with a model's scores."""
_FILLERS = "is in was used for on set data split row seen sample"
_SIDES = {
    "train": re.compile(r"(in)?train(ing|ed)?(set|data|split|fold|sample)?v?\d*|trn"),
    "test": re.compile(
        r"(test(ing)?|tst|val(id(ate|ation)?)?|dev|eval(uation)?|h[eo]ldout|cal(ib(ration)?)?"
        r"|oo[fst])(set|data|split|fold|sample)?v?\d*"
    ),
}
_CLASS_PREFIX = re.compile(
    r"^(p|prob|proba|probability|score|pred|class)[\W_]+|^(p|proba?)(?=\d)", re.I
)
_CLASS_SUFFIX = re.compile(r"[\W_]+(prob|proba|probability|score)$", re.I)
_STAND_INS = {"label": "gold", "score": "prediction"}


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column name without letter case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name).casefold())


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    """The words in a column's name, however they are joined."""
    return (*re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()),)


@lru_cache(maxsize=4096)
def says(name: str, hint: str) -> bool:
    """Whether a column's name has one of the `_WORDS` for this hint."""
    words, hints = words_of(name), set(_WORDS[hint].split())
    if hint == "flag of a split":  # `is_train` is one, and `train_speed` is none.
        rest = {*words}.difference(_FILLERS.split())
        return len(rest) == 1 and rest <= hints
    if hint == "weight":  # `sampling_rate` may be one, and `sampling_temperature` is none.
        of_chance = len(words) == 1 or says(name, "chance")
        is_weight = not hints.isdisjoint(words) and not says(name, "unit")
        return is_weight or (of_chance and says(name, "draw"))
    if hint == "tally":  # `n_reports` counts something else.
        return plain_name(name) in hints
    return not hints.isdisjoint(words[-1:] if hint == "id" else words)


def side_of(text: str) -> str | None:
    """ "train" for a word such as `training_set`, "test" for one such as `val`, or else None."""
    return next((side for side, form in _SIDES.items() if form.fullmatch(plain_name(text))), None)


def class_of_column(name: str) -> str:
    """`p_spam`, `P(spam)` and `spam_score` are columns for the class `spam`."""
    bare = _CLASS_PREFIX.sub("", name, count=1).removesuffix(")" * ("(" in name[:12]))
    return _CLASS_SUFFIX.sub("", name) if bare == name else bare


def is_usual(name: str, role: str) -> bool:
    """Whether this is one of the usual names for a column that plays `role`.

    >>> is_usual("Y true", "label"), is_usual("price", "score")
    (True, False)
    """
    return plain_name(name) == role or plain_name(name) in _NAMES[role]


@lru_cache(maxsize=4096)
def has_role(name: str) -> bool:
    """Whether a column of this name plays some role without being asked to."""
    return any(is_usual(name, role) for role in ROLES) or plain_name(name) in _LAST_RESORTS.values()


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


def naming(role: str, column: str | None = "NAME") -> str:
    """How to name the column for a role, or say that there is none, for both kinds of user."""
    flag, value = (
        shlex.quote(f"{role}={column or ''}"),
        "NAME" if column == "NAME" else repr(column),
    )
    return f"--column {flag} (in Python, columns={{{role!r}: {value}}})"


def on_pools(likely: str | None = None) -> str:
    """How to declare the design of a whole pool. `likely` marks its random rows, if known."""
    return (
        "If only some were drawn at random, and others came from a queue, mark the random ones "
        f"with {option('random_rows', likely or 'COLUMN=VALUE')}. If parts of the pool were "
        f"sampled at different rates, name them with {naming('stratum')}."
    )


def playing(role: str, name: str | None) -> dict[str, Columns]:
    """The option that gives a column this role, or gives it to none."""
    return {"columns": {role: name}}


def question(
    doubt: str, answers: Mapping[str, Mapping[str, Any]], advice: str = ""
) -> CrywolfError:
    """The error for a table that can be read in several ways, with the option for each case.

    >>> question("Who gave the labels?", {"people did": {"human_labels": True}}).hint
    'If people did, use --human-labels (in Python, human_labels=True).'
    """
    cases = (f"If {case}, use {_spelt(answer)}." for case, answer in answers.items())
    return CrywolfError(doubt, " ".join([advice, *cases]).lstrip(), *answers.values())


def _spelt(answer: Mapping[str, Any]) -> str:
    ((name, value),) = answer.items()
    return naming(*next(iter(value.items()))) if name == "columns" else option(name, value)


def is_named(name: str, columns: Columns) -> bool:
    """Whether the user gave this column a role."""
    return any(plain_name(name) == plain_name(str(each)) for each in columns.values() if each)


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


def candidates(role: str, names: Sequence[str], columns: Columns) -> list[str]:
    """The columns that have a usual name for `role`, and that the user named for no other."""
    taken = {plain_name(str(name)) for other, name in columns.items() if name and other != role}
    free = {name: plain for name in names if (plain := plain_name(name)) not in taken}
    found = [name for name, plain in free.items() if plain == role or plain in _NAMES[role]]
    return found or [name for name, plain in free.items() if plain == _LAST_RESORTS.get(role)]


def column_for(role: str, names: Sequence[str], columns: Columns, source: str) -> str | None:
    """The column that the user named for `role`, or else the one with a usual name for it."""
    if role in columns:
        return column_named(names, columns[role], source) if columns[role] else None
    found = candidates(role, names, columns)
    found = [name for name in found if plain_name(name) == role] or found
    if len(found) > 1:
        raise CrywolfError(
            f"{source} has several columns that could be the {role}: {listing(found)}.",
            f"Rename all but one, or choose with {naming(role)}.",
            *(playing(role, name) for name in found),
        )
    return found[0] if found else None


@dataclass(frozen=True)
class Wanted:
    """The `roles` that a reader needs, the `columns` that the user named, and known `classes`.

    `is_export` knows a labelling tool's file by its columns, all of which are then needed.
    """

    columns: Columns
    roles: Sequence[str]
    classes: Sequence[str] = ()
    encoding: str | None = None
    is_export: Callable[[Sequence[str]], object] = lambda names: False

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
        """The columns worth loading: those that could play a role, or all if one is unfilled.

        Beside scores, a column of a few words could be a split or other labels, under any name.
        Beside ratings, one of a few values could be a split or the question asked.
        """
        plain = [plain_name(name) for name in names]
        named = {plain_name(str(name)) for name in self.columns.values() if name}
        filled = all({*plain} & self._names(role) for role in self.roles) and named <= {*plain}
        if not self.roles or not filled or self.is_export(names):
            return list(names)
        scored, rated = "score" in self.roles, "rater" in self.roles
        hints = _BESIDE_SCORES if scored else ("weight", "question") * rated
        idle = {"text", *(("round", "time") if scored else ())} - {*self.roles}
        unused = {name for role in idle for name in self._names(role)}
        kept = [
            each in named | INDEX_NAMES
            or (has_role(name) and each not in unused)
            or any(says(name, hint) for hint in hints)
            for name, each in zip(names, plain, strict=True)
        ]
        others = [at for at, name in enumerate(names) if not kept[at] and not has_role(name)]
        if scored and others:
            for at, cells in zip(others, peek(others), strict=True):
                words = {cell for cell in cells if isinstance(cell, str)}
                kept[at] = bool(words) and (at == 0 or len(words) <= FEW_VALUES)
        elif rated and others:
            for at, cells in zip(others, peek(others), strict=True):
                kept[at] = len({str(cell) for cell in cells}) <= FEW_VALUES
        return [name for name, is_kept in zip(names, kept, strict=True) if is_kept]

    def _names(self, role: str) -> set[str]:
        named = self.columns.get(role)
        return {plain_name(str(named))} if named else {role, *_NAMES[role]}
