"""What the lead decides about a project: its classes, and what raters are shown."""

import json
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self, TypedDict, Unpack

from sqlalchemy import Connection, delete, insert, select

from crywolf.data.classes import class_key, limit_classes, positive_classes, several, spelling
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.costs import Costs
from crywolf.results.result import plain
from crywolf.store import bulk, frames, jobs
from crywolf.store.schema import ratings, settings


class Changes(TypedDict, total=False):
    """New values for some `Settings`. None leaves one as it is."""

    title: str | None
    question: str | None
    guidelines: str | None
    classes: Sequence[object] | None
    positive: object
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
    show: tuple[str, ...] = ()
    images: str | None = None
    blur: bool = False
    lease: float = 600
    costs: Costs | None = None
    inferred: bool = True

    @classmethod
    def read(cls, connection: Connection) -> Self:
        return cls.of(connection.scalars(_SAVED).one())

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
        """Store some changes. A class that is in use can be neither removed nor respelt."""
        old = cls.read(connection)
        new = old.changed(**changes)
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
        new = replace(self, **given)
        if new.positive and new.classes and (not new.inferred or "positive" in given):
            new.require_sides()
        return new

    def require_sides(self) -> tuple[str, ...]:
        """The positive classes, or an error that asks for them."""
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
    "show": _names,
    "images": _folder,
    "blur": bool,
    "lease": _seconds,
    "costs": _costs,
}
