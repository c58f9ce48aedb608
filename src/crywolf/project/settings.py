"""What the lead decides about a project: its classes or rules, and what raters are shown."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, TypedDict, Unpack

from sqlalchemy import Connection, delete, insert, select

from crywolf.data.classes import class_key, limit_classes, positive_classes, several, spelling
from crywolf.data.limits import limit
from crywolf.data.roles import plain_name
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.costs import Costs
from crywolf.results.result import plain
from crywolf.store import bulk, frames, jobs, rules
from crywolf.store.schema import ratings, settings


class Changes(TypedDict, total=False):
    """New values for some `Settings`. None leaves one as it is."""

    title: str | None
    question: str | None
    guidelines: str | None
    classes: Sequence[object] | None
    positive: object
    rules: str | Sequence[str] | None
    show: str | Sequence[str] | None
    images: str | os.PathLike[str] | None
    blur: bool | None
    lease: float | None
    costs: Costs | None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A project's settings.

    Attributes:
        title: The heading of the labelling page and the report.
        question: What raters are asked about each card.
        guidelines: Plain text that raters have at hand.
        classes: The answers that raters choose from, in order.
        positive: The classes that the model looks for.
        rules: In place of classes, the yes-or-no questions that each card asks together.
        show: The fields that cards show besides text and image; `item` is the item's id.
        images: The only folder from which local images may be served.
        blur: Whether cards hide their content until the rater asks.
        lease: For how many seconds a rater holds an unanswered task.
        costs: The volume and prices from which results give the hours and money saved.
        inferred: Whether the classes were read from the data, so that imports may add to them.
    """

    title: str = ""
    question: str = ""
    guidelines: str = ""
    classes: tuple[str, ...] = ()
    positive: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    show: tuple[str, ...] = ()
    images: str | None = None
    blur: bool = False
    lease: float = 600
    costs: Costs | None = None
    inferred: bool = True

    @classmethod
    def read(cls, connection: Connection) -> Self:
        """Through a rule, they are those of a project that asks that rule alone, by two classes."""
        whole = cls.whole(connection)
        return whole if (rule := rules.rule_of(connection)) is None else whole.through(rule)

    @classmethod
    def whole(cls, connection: Connection) -> Self:
        """As they are stored, whatever the connection looks through."""
        return cls.of(connection.scalars(_SAVED).one())

    def through(self, rule: str) -> Self:
        classes = rules.classes_of(rule)
        return replace(self, classes=classes, positive=classes[:1], rules=(), inferred=False)

    @classmethod
    def of(cls, stored: str) -> Self:
        saved = json.loads(stored)
        saved["costs"] = saved.get("costs") and Costs(**saved["costs"])
        return cls(**(saved | {k: tuple(v) for k, v in saved.items() if isinstance(v, list)}))

    def write(self, connection: Connection) -> None:
        connection.execute(delete(settings))
        connection.execute(insert(settings).values(value=json.dumps(plain(self))))

    @classmethod
    def configure(cls, connection: Connection, changes: Changes) -> Self:
        """Store some changes. A class or rule that is in use can be neither removed nor respelt."""
        old = cls.whole(connection)
        new = old.changed(**changes)
        for rule in old.rules or [None] * bool(new.rules):
            if rule not in new.rules:
                _require_unused(connection, rule)
        if gone := [name for name in old.classes if name not in new.classes]:
            used = bulk.has_any(connection, ratings, ratings.c.label.in_(gone))
            if used or jobs.every_job(connection) or frames.names(connection, frames.GOLD):
                raise CrywolfError(
                    f"The classes {listing(gone)} are in use.",
                    "Keep them, spelt as they are. Classes can be added or put in a new order.",
                )
        new.write(connection)
        return new

    def changed(self, **changes: Unpack[Changes]) -> Self:
        """These settings with the changes that are not None, checked."""
        names = list(Changes.__annotations__)
        if strays := [name for name in changes if name not in names]:
            raise CrywolfError(
                f"There is no setting {listing(strays)}.", f"The settings are {', '.join(names)}."
            )
        given = {k: _CHECKS.get(k, str)(v) for k, v in changes.items() if v is not None}
        if "classes" in given:
            given["inferred"] = False
            if len(given["classes"]) < 2:
                raise CrywolfError(
                    "Raters need at least two classes to choose from.",
                    f"List them all, as in {option('classes', 'spam,ok')}.",
                )
        if given.get("rules"):
            given = {"classes": (), "positive": (), "inferred": True, **given}
        new = replace(self, **given)
        if new.rules and (new.classes or new.positive):
            raise CrywolfError(
                "A project has rules or classes, and not both.",
                "Each rule is a yes-or-no question of its own, so it needs no positive class.",
            )
        if new.positive and new.classes and (not new.inferred or "positive" in given):
            new.require_sides()
        return new

    def require_sides(self) -> tuple[str, ...]:
        """The positive classes, or an error that asks for them."""
        self.require_one_question()
        if len(self.classes) < 2:
            raise CrywolfError(
                "The project does not know the classes that raters choose from.",
                "Set them, as in: crywolf settings --classes spam,ok --positive spam",
            )
        try:
            chosen, _ = positive_classes(self.classes, self.positive)
        except CrywolfError as error:
            raise CrywolfError(error.problem, _NAME_POSITIVE) from None
        if chosen.all():
            raise CrywolfError("Every class is positive.", _NAME_POSITIVE)
        return tuple(name for name, picked in zip(self.classes, chosen, strict=True) if picked)

    def require_one_question(self) -> None:
        """Ask which rule is meant, in a project of rules."""
        if self.rules:
            raise CrywolfError(
                f"The project has the rules {listing(self.rules, most=20)}.",
                f"Choose one with {option('rule')}. For all their thresholds, run: crywolf rules",
                *({"rule": rule} for rule in self.rules),
            )

    def rule_named(self, rule: object) -> str:
        """The project's spelling of a rule, or an error."""
        found = [name for name in self.rules if name == rule or _key(name) == _key(rule)]
        if not found:
            raise CrywolfError(
                f"The project has no rule {listing([rule])}.",
                f"Its rules are {listing(self.rules, most=20)}."
                if self.rules
                else "It asks one question. For several, start one with: crywolf init --rules A,B",
            )
        return found[0]

    @property
    def sides(self) -> tuple[str, ...]:
        """The positive classes, or none while they are not settled."""
        try:
            return self.require_sides()
        except CrywolfError:
            return ()

    @property
    def negative(self) -> tuple[str, ...]:
        positive = self.require_sides()
        return tuple(name for name in self.classes if name not in positive)

    def class_named(self, label: object) -> str | None:
        """The project's spelling of a class, if it is one."""
        if isinstance(label, str) and label in self.classes:
            return label
        key = class_key(label)
        return next((name for name in self.classes if class_key(name) == key), None)


MOST_RULES = 100
_SAVED = select(settings.c.value)
_NAME_POSITIVE = (
    f"Name the class that the model looks for with {option('positive')}, to init or to settings."
)


def _classes(given: object) -> tuple[str, ...]:
    names = tuple(map(spelling, several(given)))
    limit_classes(len(names), "The project")
    if not all(name.isprintable() and name for name in names):
        raise CrywolfError(f"A class among {listing(names)} has no name.", "Name each in words.")
    if len(set(map(class_key, names))) < len(names):
        raise CrywolfError(f"{listing(names)} names one class twice.", "Give each class once.")
    return names


def _key(name: object) -> str:
    """Equal for `Self harm`, `self-harm` and `self_harm`, as columns' names are."""
    return plain_name(spelling(name))


def _rules(given: object) -> tuple[str, ...]:
    names = tuple(map(spelling, several(given)))
    limit(len(names), MOST_RULES, "rules", "The project", "Ask them in several projects.")
    for name in names:
        if not (name.isprintable() and _key(name)) or re.search(r'[,;|#="\\]', name):
            raise CrywolfError(
                f"{listing([name])} cannot be a rule's name.",
                'Name each rule in words, without any of , ; | # = " or \\.',
            )
        if _key(name) in ("none", "noneofthese", "skip"):
            raise CrywolfError(
                f"{listing([name])} is an answer that every card has, and no rule.", "Leave it out."
            )
    if len(set(map(_key, names))) < len(names):
        raise CrywolfError(f"{listing(names)} names one rule twice.", "Give each rule once.")
    return names


def _require_unused(connection: Connection, rule: str | None) -> None:
    """Refuse to drop a rule, or with None the project's one question, once it has any data."""
    with rules.through(connection, rule):
        kept = frames.digests(connection, frames.SCORES, frames.SPANS, frames.PICKS, frames.GOLD)
        about = {json.loads(job.options).get("rule") for job in jobs.every_job(connection)}
        is_rated = bulk.has_any(connection, ratings, ratings.c.label.is_not(None))
        if kept or is_rated or about & {rule, None}:
            raise CrywolfError(
                f"The rule {listing([rule])} is in use."
                if rule
                else "The project already holds scores, ratings or jobs for its one question.",
                "Keep it, spelt as it is. Rules can be added or put in a new order."
                if rule
                else "Start another with: crywolf init --rules A,B. Add each file of this one's "
                f"export to it with {option('rule')}.",
            )


def _folder(given: Any) -> str:
    path: str = os.path.realpath(os.path.expanduser(given))  # noqa: PTH111 (Path's version can raise)
    if not os.path.isdir(path):  # noqa: PTH112
        raise CrywolfError(f"There is no folder {given}.", "Name the folder that has the images.")
    return path


def _seconds(given: object) -> float:
    if not isinstance(given, Real) or not 0 < float(given) < math.inf:
        raise CrywolfError(f"A lease cannot last {given!r} seconds.", "Give a number such as 600.")
    return float(given)


def _costs(given: object) -> Costs:
    if not isinstance(given, Costs):
        raise CrywolfError(f"{listing([given])} is not a set of prices.", "Pass a cw.Costs.")
    return given


def _names(given: object) -> tuple[str, ...]:
    return tuple(name for each in several(given) if (name := str(each).strip()))


_CHECKS: dict[str, Any] = {
    "classes": _classes,
    "positive": _classes,
    "rules": _rules,
    "show": _names,
    "images": _folder,
    "blur": bool,
    "lease": _seconds,
    "costs": _costs,
}
