"""Which columns hold each of several rules. Every reader of such a table goes by these names."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

import polars as pl

from crywolf.data.roles import column_named, has_role, naming, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing

RULE = "{rule}"
"""Stands for each rule's name in a column's, as in `prob_{rule}`."""
_AFFIXES = {
    "score": "category.?scores|y.?score|scores?|prob(s|a|ability|abilities)?|p|logits?",
    "prediction": "y.?pred|pred(icted|ictions?)?",
    "label": "y.?true|(true|gold|human).?labels?|labels?|y|true|truth|gold|human|actual|is",
}
_RULE_NAMES = ("rule", "rulename", "ruleid")
_LIST_NAMES = ("rules", "rulesbroken", "brokenrules", "violations", "categories", *_RULE_NAMES)


def is_pattern(column: object) -> TypeGuard[str]:
    return isinstance(column, str) and RULE in column


def pattern_for(role: str, given: Mapping[str, Any]) -> str | None:
    return name if is_pattern(name := given.get(role)) else None


def plain_columns(columns: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those that any reader takes: all but the `rule` column, and patterns."""
    return {r: c for r, c in (columns or {}).items() if r != "rule" and not is_pattern(c)}


def rule_key(rule: str) -> str:
    """Equal for `Self-harm` and `self_harm`, and not for `c` and `c++`."""
    return re.sub(r"[\s_./-]+", "", unicodedata.normalize("NFKC", rule).casefold())


def rule_columns(names: Iterable[str], role: str, pattern: str | None = None) -> dict[str, str]:
    """Each rule's column for a role: those that fit a `pattern`, or else have a usual name.

    >>> rule_columns(["id", "score_hate", "spamScore", "label_hate"], "score")
    {'hate': 'score_hate', 'spam': 'spamScore'}
    """
    if pattern:
        forms = [re.escape(pattern).replace(re.escape(RULE), "(?P<rule>.+)", 1)]
    else:
        gap, affix = r"(?:[\W_]+|(?-i:(?<=[a-z])(?=[A-Z])))", _AFFIXES[role]
        forms = [rf"(?:{affix}){gap}(?P<rule>.+?)\)?", rf"(?P<rule>.+?){gap}(?:{affix})"]
    found: dict[str, tuple[str, str]] = {}
    for name in (name for name in names if pattern or not has_role(name)):
        matches = (re.fullmatch(form, name.strip(), re.IGNORECASE) for form in forms)
        if (match := next(filter(None, matches), None)) is None:
            continue
        rule, first = found.setdefault(plain_name(match["rule"]), (match["rule"], name))
        if first != name:
            raise CrywolfError(
                f"Both {listing([first])} and {listing([name])} could be the {role} of the rule "
                f"{listing([rule])}.",
                f"Keep one, or say which with {naming(role, name.replace(match['rule'], RULE))}.",
            )
    return dict(found.values())


def bare_columns(sheet: Sheet, rules: Iterable[str]) -> dict[str, str]:
    """The columns that have just a rule's name."""
    names = {plain_name(column.name): column.name for column in sheet.spare()}
    return {rule: names[plain_name(rule)] for rule in rules if plain_name(rule) in names}


def first_of(*choices: Mapping[str, str]) -> dict[str, str]:
    """Each rule's column in the first of these that has the rule, however it is spelt."""
    found: dict[str, tuple[str, str]] = {}
    for rule, name in (pair for choice in choices for pair in choice.items()):
        found.setdefault(plain_name(rule), (rule, name))
    return dict(found.values())


def column_of_rules(
    sheet: Sheet, given: Mapping[str, Any], usual: str | None = None
) -> pl.Series | None:
    """The one that says which rule each row is about, by the user's word or by its name."""
    if "rule" in given:
        name, frame = given["rule"], sheet.frame
        return frame[column_named(frame.columns, name, sheet.account.source)] if name else None
    names = (*_RULE_NAMES, plain_name(usual or "rule"))
    return next((column for column in sheet.spare() if plain_name(column.name) in names), None)


def column_of_lists(sheet: Sheet) -> pl.Series | None:
    """One whose name says that it lists the rules broken, such as `violations`."""
    return next((c for c in sheet.spare() if plain_name(c.name) in _LIST_NAMES), None)


def no_rule(where: str, column: str) -> CrywolfError:
    return CrywolfError(
        f"{where} has no rule in column {listing([column])}.",
        f"Fill it in. If that column lists the rules broken, use {naming('label', column)}.",
    )
