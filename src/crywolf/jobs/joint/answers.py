"""What a rater answers in a job of several parts: the rules broken, or the true class."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from crywolf.data.answers import item_ids, labels_in, paired, require_one_order
from crywolf.data.arrays import is_pandas
from crywolf.data.by_rule import RuleSheet
from crywolf.data.cells import item_column
from crywolf.data.classes import NO_LABEL, class_key, majority
from crywolf.data.roles import plain_name
from crywolf.data.verdicts import (
    NONE,
    YES,
    keys_of,
    listed_rules,
    means_none,
    verdict_in,
    verdict_on,
)
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.ledger import by_item

Said = tuple[bool | None, ...]
"""For each rule, whether it is broken; None where that is unknown."""


def settled(answers: Iterable[Said | None]) -> Said | None:
    """The majority on each rule.

    >>> settled([(True, True), (True, False), None])
    (True, None)
    """
    return _or_skip(map(majority, zip(*filter(None, answers), strict=True)))


def _or_skip(verdicts: Iterable[bool | None]) -> Said | None:
    said = tuple(verdicts)
    return said if {*said} - {None} else None


def _is_blank(answer: object) -> bool:
    return (answer is None or np.isscalar(answer)) and class_key(answer) in NO_LABEL


@dataclass(frozen=True)
class Verdicts:
    """The `Form` for several yes-or-no questions about one item.

    >>> Verdicts(("spam", "hate")).read([1, 2, 3, 4], [["Hate"], "none", {"spam": 1}, None])[1]
    [(False, True), (False, False), (True, None), None]
    """

    asks_for: ClassVar[str] = "rules"

    rules: tuple[str, ...]

    def read(self, ids: object, given: Any) -> tuple[list[str], list[Said | None], Self]:
        if given is None and not np.isscalar(ids):
            return *self._from_table(ids), self
        require_one_order(ids, given)
        if np.isscalar(ids) or np.isscalar(given):
            given = [given]
        elif isinstance(given, Mapping) or hasattr(given, "columns"):
            return *self._beside(item_ids(ids), given), self
        items, answers = paired(ids, list(given))
        return items, list(map(self._answer, answers)), self

    def read_known(self, source: object) -> tuple[list[str], list[Said | None], Self]:
        every = by_item(*self._from_table(source))
        return list(every), list(map(settled, every.values())), self

    def carried(self, earlier: Self, labels: dict[str, Said]) -> dict[str, Said]:
        theirs = [*map(plain_name, earlier.rules)]
        shown = {item: dict(zip(theirs, said, strict=True)) for item, said in labels.items()}
        found = {i: _or_skip(map(own.get, map(plain_name, self.rules))) for i, own in shown.items()}
        return {item: said for item, said in found.items() if said}

    def shown(self, answer: Said) -> dict[str, bool | None]:
        return dict(zip(self.rules, answer, strict=True))

    def revived(self, saved: Any) -> Said:
        return tuple(saved)

    def to_dict(self) -> dict[str, Any]:
        return {"rules": self.rules}

    @cached_property
    def _keys(self) -> frozenset[str]:
        return keys_of(self.rules)

    def _answer(self, answer: Any) -> Said | None:
        if isinstance(answer, Mapping):
            own = {self._key(rule): self._verdict(rule, each) for rule, each in answer.items()}
            return _or_skip(own.get(plain_name(rule)) for rule in self.rules)
        if (_is_blank(answer) and str(answer).lower() != "none") or answer is None:
            return None
        names = answer if isinstance(answer, Iterable) and not np.isscalar(answer) else [answer]
        listed = {key for name in names for key in listed_rules(name, self._keys)}
        for key in listed:
            if not means_none(key, self._keys):
                self._key(key)
        verdicts = (verdict_in(listed, rule) for rule in self.rules)
        return _or_skip(None if each is None else each == YES for each in verdicts)

    def _key(self, rule: object) -> str:
        if (key := plain_name(str(rule))) not in self._keys:
            raise CrywolfError(
                f"An answer names {listing([rule])}, and the rules are "
                f"{listing(self.rules, most=20)}. Nothing was recorded.",
                f"List the rules broken. Give [] or {NONE!r} if none is, and None to skip.",
            )
        return key

    def _verdict(self, rule: str, answer: object) -> bool | None:
        if _is_blank(answer):
            return None
        if (verdict := verdict_on(str(rule), answer)) is None:
            raise CrywolfError(
                f"{listing([answer])} is neither a yes nor a no on {listing([rule])}. Nothing was "
                "recorded.",
                "Correct it, or leave it blank.",
            )
        return verdict == YES

    def _beside(self, items: list[str], table: object) -> tuple[list[str], list[Said | None]]:
        """A table with a row for each of these ids, in their order."""
        sheet = RuleSheet.read(table, None, "the labels", None).sheet
        if sheet.ids() is not None:
            return self._from_table(table)
        paired(items, [None] * sheet.frame.height)
        return self._from_table(sheet.frame.with_columns(item=np.array(items)))

    def _from_table(self, source: Any) -> tuple[list[str], list[Said | None]]:
        """From a mapping of id to answer, or a table of ratings in any of its forms."""
        is_by_id = isinstance(source, Mapping) and "item" not in map(str, source)
        if is_by_id or is_pandas(source, "Series"):
            return self.read(list(source.keys()), [each for _, each in source.items()])[:2]
        table = RuleSheet.read(source, None, "the labels", None)
        if not table.sheet.frame.height:
            return [], []
        sheets = table.split(self.rules, blank="unknown")[0]
        verdict = cache(self._verdict)  # A great many cells have a few spellings.
        votes: list[dict[str, list[bool | None]]] = [
            {}
            if (sheet := sheets.get(rule)) is None
            else by_item(
                item_column(sheet).to_list(),
                [verdict(rule, each) for each in sheet.require("label")],
            )
            for rule in self.rules
        ]
        rows = [
            (item, _or_skip(said))
            for item in dict.fromkeys(item for own in votes for item in own)
            for said in zip_longest(*(own.get(item, ()) for own in votes))
        ]
        return [item for item, _ in rows], [said for _, said in rows]


@dataclass(frozen=True)
class TrueClass:
    """The `Form` for an item's one class among many.

    >>> TrueClass(("cat", "dog")).read([1, 2], ["Dog ", None])[1]
    ['dog', None]
    """

    asks_for: ClassVar[str] = "one of many classes"

    classes: tuple[str, ...]

    def read(self, ids: object, given: object) -> tuple[list[str], list[str | None], Self]:
        items, labels = paired(ids, given)
        return items, self._spelt(labels), self

    def read_known(self, source: object) -> tuple[list[str], list[str | None], Self]:
        items, labels = labels_in(source)
        return items, self._spelt(labels), self

    def carried(self, earlier: Self, labels: dict[str, str]) -> dict[str, str]:
        spelt = zip(labels, self._spelt([*labels.values()]), strict=True)
        return {item: label for item, label in spelt if label is not None}

    def shown(self, answer: str) -> str:
        return answer

    def revived(self, saved: Any) -> str:
        return str(saved)

    def to_dict(self) -> dict[str, Any]:
        return {"classes": self.classes}

    def _spelt(self, labels: Sequence[object]) -> list[str | None]:
        names = dict.fromkeys(NO_LABEL) | {class_key(name): name for name in self.classes}
        keys = [None if label is None else class_key(label) for label in labels]
        if strays := [
            label for label, key in zip(labels, keys, strict=True) if key and key not in names
        ]:
            raise CrywolfError(
                f"The labels include {listing(strays)}, where the classes are only "
                f"{listing(self.classes)}. Nothing was recorded.",
                "Correct them, or leave them blank to skip those items. Name the classes that the "
                f"model never picks with {option('others')}.",
            )
        return [names[key] if key else None for key in keys]
