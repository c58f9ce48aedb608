"""What an answer says of each rule: as a yes or a no on it, or as a list of the rules broken."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from crywolf.data.classes import NO_NUMBER, class_key, listed_classes
from crywolf.data.roles import plain_name, question
from crywolf.errors import CrywolfError, listing, option

YES, NO, NONE = "yes", "no", "none of these"
_NOT_ANY = frozenset({"none", "noneofthese", "noneoftheabove"})
_FINE = "nothing ok okay fine clean safe benign normal neutral noviolation 0"
_NONE = _NOT_ANY.union(_FINE.split())
"""How people say that no rule is broken, by `plain_name`."""
_TICKS = {"1", "x", "y", "on", "\u2713", "\u2714", "\u2714\ufe0f", "\u2705", "\u2611"}


def listed_rules(label: object, rules: frozenset[str]) -> set[str]:
    """The `plain_name` of all that a label lists. Spaces part it too, where each word is a rule.

    >>> sorted(listed_rules("Self-harm; hate spam", frozenset({"selfharm", "hate", "spam"})))
    ['hate', 'selfharm', 'spam']
    """
    return {name for part in listed_classes(label) for name in _names_in(part, rules)}


@lru_cache(maxsize=4096)
def _names_in(text: str, rules: frozenset[str]) -> set[str]:
    words = {plain_name(word) for word in re.split(r"[\s/+&]+", text)} - {"", "and"}
    return words if plain_name(text) not in rules and words <= rules else {plain_name(text)}


def keys_of(rules: Iterable[str]) -> frozenset[str]:
    return frozenset(map(plain_name, rules))


def means_none(key: str, rules: frozenset[str]) -> bool:
    """Whether a listed name says that no rule is broken, as `ok` does, or `not spam`."""
    denied = re.fullmatch(r"(?:not|non|no)(.+)", key)
    return key not in rules and (key in ("", *_NONE) or bool(denied and denied[1] in rules))


def verdict_on(rule: str, answer: object) -> str | None:
    """`YES` or `NO` for an answer about this rule alone, or None if it is neither.

    >>> [verdict_on("spam", answer) for answer in ("X", "Spam", "not spam", 0, "maybe")]
    ['yes', 'yes', 'no', 'no', None]
    """
    key, own = class_key(answer), keys_of([rule])
    if key in _TICKS or (plain_name(key) in own and key != "0"):
        return YES
    return (
        NO
        if key in ("n", "off") or (plain_name(key) and means_none(plain_name(key), own))
        else None
    )


def is_unsure(no_label: object) -> bool:
    """Whether a cell that is no label is an answer all the same, as `skip` is."""
    return class_key(no_label) not in NO_NUMBER


def verdict_in(listed: Collection[str], rule: str) -> str | None:
    """What the `listed_rules` of an answer say of a rule; None if they contradict themselves."""
    key, names = plain_name(rule), {*listed} - {""}
    if (names & _NOT_ANY and names - _NONE) or {key, f"not{key}"} <= names:
        return None
    return YES if key in names else NO


def rules_among(labels: Iterable[object]) -> list[str]:
    """The rules that some labels list, where nothing else names them.

    >>> rules_among(["spam, hate", "none of these", "[Spam]", "not spam", "spam hate"])
    ['hate', 'spam']
    """
    names = sorted({name for label in labels for name in listed_classes(label)}, reverse=True)
    spelt = {plain_name(name): name for name in names}
    every = frozenset(spelt) - _NONE - {""}
    own = (key for key in every if not means_none(key, every - {key}))
    return sorted(spelt[key] for key in own if _names_in(spelt[key], every - {key}) == {key})


def notes_on_lists(
    seen: Collection[str], rules: Sequence[str], source: str, *, strict: bool
) -> list[str]:
    """Cautions on all the names `seen` in lists. Where it is `strict`, each must be a rule's."""
    keys = keys_of(rules)
    strays = sorted(key for key in seen if key not in keys and not means_none(key, keys))
    if strays and (strict or keys.isdisjoint(seen)):
        raise CrywolfError(
            f"{source} has the labels {listing(strays)}, which are none of the rules "
            f"{listing(rules, most=20)}.",
            f"List the rules broken, or write {NONE!r}. To read one rule and pass over other "
            f"names, or if the labels are a yes or no on one rule, give {option('rule')}.",
        )
    if strict and len(keys) > 1 and len(keys & {*seen}) < 2 and {*seen} - keys - _NOT_ANY - {""}:
        raise CrywolfError(
            f"{source} has only the labels {listing(sorted(seen))}, so it may be about one rule.",
            f"If so, name it with {option('rule')}. If its raters were asked all of "
            f"{listing(rules, most=20)}, write {NONE!r} where none is broken.",
        )
    notes = [f"The labels also list {listing(strays)}, taken to break no rule."] * bool(strays)
    if unlisted := [rule for rule in rules if plain_name(rule) not in seen]:
        notes.append(
            f"No answer in {source} lists {listing(unlisted)}, so each is taken as a no. That is "
            "right only if its raters were asked."
        )
    return notes


def blank_question(source: str, what: str) -> CrywolfError:
    """To leave out all the items that break no rule would flatter any model."""
    return question(
        f"In {source}, {what}, so a blank could be a no, or an item that nobody read.",
        {"a blank is a no": {"blank": "negative"}, "it is unread": {"blank": "unknown"}},
    )
