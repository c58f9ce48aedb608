"""Which spellings are one class, which mean no label, and which classes are positive."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal
from typing import TypeVar

import numpy as np

from crywolf.data.limits import MOST_CLASSES, limit
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import ClassNames
from crywolf.results.arrays import Bools, Floats, Ints

_Answer = TypeVar("_Answer")
EVIDENT = {"0", "1"}
# What programs write for a missing value; no class is called this.
NOT_VALUES = {"", "nan", "<na>", "<null>", "#n/a", "#na", "\\n", "#value!", "#div/0!", "#ref!"}
# What people write for a missing value, and now and then for a class.
PLACEHOLDERS = {"na", "n/a", "n.a", "null", "-", "--", "\u2013", "\u2014", "."}
NO_LABEL = NOT_VALUES | PLACEHOLDERS
NO_NUMBER = sorted(NO_LABEL | {"none"})
UNSURE = "neither yes nor no"
"""Stands for a skip, or a list of rules that contradicts itself. It is no label, as a blank is
none; but it shows that somebody was asked."""
SKIP = re.compile(rf"\?+|skip(ped)?|unsure|not.?sure|unclear|undecided|{UNSURE}")
"""What people write where they saw the item and could not tell."""
# What people write where they have not judged an item. Beside scores, it is no negative.
_NOT_JUDGED = re.compile(
    rf"{SKIP.pattern}|pending|to.?do|tbd|unknown"
    r"|(un|not.?|needs?.?)(label+ed|review(ed)?|rated|checked|annotated)"
)
OPPOSITES = ({"0", "1"}, {"pass", "fail"}, {"spam", "ham"}, {"accept", "reject"}, {"+", "-"})

_FEW_CLASSES = 6  # Among more, two names may well be alike by chance.
_SYNONYMS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+|[0-9]+,[05]0?)([eE][+-]?[0-9]{1,2})?")


def spelling(label: object) -> str:
    """A label as it is shown: without stray spaces, and a number in its shortest form."""
    if isinstance(label, bool | np.bool_):
        return "true" if label else "false"
    text = "" if label is None else " ".join(unicodedata.normalize("NFKC", str(label)).split())
    number = text.replace("\u2212", "-")
    if len(number) > 28 or not _NUMBER.fullmatch(number):
        return text
    return f"{Decimal(number.replace(',', '.')).normalize() + 0:f}"


def class_key(label: object) -> str:
    """Equal for every spelling of one class: `Spam` and `spam `; `1`, `1.0`, `true` and `yes`."""
    text = spelling(label).casefold()
    if text[-2:-1].isalpha():
        text = text.removesuffix(".")  # Judges and people end an answer as they would a sentence.
    return _SYNONYMS.get(text, text)


def grades_of(classes: Sequence[str]) -> Floats | None:
    """The classes as numbers, if they all are."""
    return np.array(classes, dtype=float) if all(map(_NUMBER.fullmatch, classes)) else None


def natural_key(name: str) -> list[tuple[str, int]]:
    """Sorts `v9` before `v10`."""
    return [(text, int(number or -1)) for text, number in re.findall(r"(\D*)(\d{0,18})", name)]


def majority(ratings: Sequence[_Answer | None]) -> _Answer | None:
    """The answer that more than half of those who answered gave.

    >>> majority(["spam", None, "spam", "ok"]), majority(["spam", "ok"])
    ('spam', None)
    """
    if len(ratings) == 1:
        return ratings[0]
    votes = [rating for rating in ratings if rating is not None]
    return next((vote for vote in votes if 2 * votes.count(vote) > len(votes)), None)


def several(value: object) -> list[object]:
    """An option that takes one value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def merge_spellings(
    labels: Sequence[object],
    counts: Ints,
    *,
    named: object = None,
    typed: bool = True,
    judged: bool = False,
) -> tuple[Ints, tuple[str, ...]]:
    """The class code of each distinct label (-1 for no label), and the classes in order.

    A class is shown in its commonest spelling. Classes in `named` were named by the user, so they
    are classes whatever they look like. A `typed` source has a real null to say "no label" with.
    Where only `judged` items have a label, a word such as "pending" is none, and so is "n/a" beside
    two classes.
    """
    keys = [class_key(label) for label in labels]
    blank = _blank_keys(set(keys), typed) | {k for k in keys if judged and _NOT_JUDGED.fullmatch(k)}
    if judged and len({*keys} - NO_LABEL) > 1:
        blank |= PLACEHOLDERS - {"na", "null", *(["-"] if "+" in keys else [])}
    blank -= {class_key(name) for name in several(named)}
    uses: Counter[tuple[str, str]] = Counter()
    for label, key, count in zip(labels, keys, counts.tolist(), strict=True):
        uses[spelling(label), key] += count
    shown: dict[str, str] = {}
    for text, key in sorted(uses, key=lambda pair: (-uses[pair], pair)):
        if key not in blank:
            shown.setdefault(key, text)
    ordered = sorted(shown, key=lambda k: (0, float(k), k) if _NUMBER.fullmatch(k) else (1, 0, k))
    codes = {key: code for code, key in enumerate(ordered)}
    merged = np.array([codes.get(key, -1) for key in keys], dtype=np.intp)
    return merged, tuple(shown[key] for key in ordered)


def _blank_keys(keys: set[str], typed: bool) -> set[str]:
    """`None` is no label beside numbers or opposites, and is a class beside `low` and `high`."""
    if "+" in keys:
        return NOT_VALUES if typed else NO_LABEL - {"-", "--", "\u2013", "\u2014"}
    doubtful = {*NO_NUMBER}
    others = keys - doubtful
    if others in OPPOSITES or (others and all(map(_NUMBER.fullmatch, others))):
        return doubtful
    return NOT_VALUES if typed else NO_LABEL


def limit_classes(distinct: int, what: str) -> None:
    """Refuse labels that cannot be classes, before any time is spent on them."""
    hint = "Check that these are the labels, and not scores, ids or free text."
    limit(distinct, MOST_CLASSES, "different labels", what, hint)


def is_pipeline_class(name: str) -> bool:
    """Whether a class is named as a transformers pipeline names it by default."""
    return re.fullmatch(r"LABEL_\d+", name) is not None


def positive_keys(positive: object) -> set[str]:
    """The `class_key` of each positive class."""
    return {class_key(name) for name in several(positive)} or {"1"}


def listed_classes(label: object) -> frozenset[str]:
    """The `class_key` of each class that a label lists, as `hate,violence` and `["hate"]` do."""
    text = spelling(label)
    parts = re.split(r"[,;|#]|['\"] ['\"]", text.strip("[]{}()") if text[:1] in "[{(" else text)
    return frozenset(class_key(part.strip(" '\"")) for part in parts)


def _members(name: str, wanted: Collection[str]) -> set[str]:
    """The classes that a label lists, or else itself. Opposites are refused."""
    key = class_key(name)
    if key in wanted or _NUMBER.fullmatch(key):
        return {key}
    members = {*listed_classes(name)}
    for one in members & {*wanted}:
        denials = {f"{no}{gap}{one}" for no in ("no", "not", "non") for gap in ("", " ", "_", "-")}
        if members & denials or any(one in pair and pair <= members for pair in OPPOSITES):
            raise CrywolfError(
                f"The label {listing([name])} lists both {listing([one])} and its opposite.",
                "Give each item one label. Several raters' answers go in a row each.",
            )
    return members


def positive_classes(classes: Sequence[str], positive: object) -> tuple[Bools, ClassNames]:
    """Which of `classes` are positive, and what to call the two sides.

    `positive` is one class or several, in any spelling. It may be None only where the classes are
    0 and 1, true and false, or yes and no. A label that lists a positive class is positive.
    """
    keys = [class_key(name) for name in classes]
    wanted = {class_key(name): spelling(name) for name in several(positive)}
    if not wanted:
        _require_evident(classes, keys)
        wanted = {"1": "1"}
    members = [_members(name, wanted) for name in classes]
    absent = [name for key, name in wanted.items() if not any(key in each for each in members)]
    if absent and not {*keys, *wanted} <= EVIDENT:
        raise CrywolfError(
            f"The positive class {listing(absent)} is not among the labels: {listing(classes)}.",
            f"Name one of them with {option('positive')}.",
        )
    shown = [name for name, key in zip(classes, keys, strict=True) if key in wanted]
    chosen = np.array([not each.isdisjoint(wanted) for each in members], dtype=bool)
    others = [name for name, is_chosen in zip(classes, chosen, strict=True) if not is_chosen]
    for name in others if len(classes) <= _FEW_CLASSES else ():
        if alike := [own for key, own in wanted.items() if _is_tense(key, class_key(name))]:
            raise CrywolfError(
                f"The labels include {listing([name])}, which would not count as {listing(alike)}.",
                f"Spell them alike, or name both with {option('positive')}.",
            )
    positives = " or ".join(shown or wanted.values())
    return chosen, ClassNames(positives, others[0] if len(others) == 1 else None)


def _is_tense(*keys: str) -> bool:
    """Whether one is the other's past tense, as `removed` is of `remove`."""
    short, long = sorted(keys, key=len)
    return len(short) > 3 and long in (f"{short.removesuffix('e')}ed", f"{short}{short[-1]}ed")


def _require_evident(classes: Sequence[str], keys: Collection[str]) -> None:
    strays = [name for name, key in zip(classes, keys, strict=True) if key not in EVIDENT]
    if not strays:
        return
    if set(keys) > EVIDENT:
        pair = [name for name in classes if name not in strays]
        raise CrywolfError(
            f"Besides {listing(pair)}, the labels include {listing(strays)}.",
            "Correct those labels, or blank them in the table if they mean unlabelled. If they are "
            f"classes, name the positive ones with {option('positive')}: all others are negative.",
        )
    raise CrywolfError(
        f"The labels are {listing(classes)}, and it is not evident which is the positive class.",
        f"Name the class that the model looks for with {option('positive')}.",
        *({"positive": name} for name in classes[:3]),
    )
