"""What the lead decides about a project: its classes, and what raters are shown."""

import json
import math
import os
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, Self

from sqlalchemy import Connection, delete, insert, select

from crywolf.data.classes import class_key, limit_classes, positive_classes, several, spelling
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.costs import Costs
from crywolf.results.result import plain
from crywolf.store.schema import settings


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

    def changed(self, **changes: Any) -> Self:
        """These settings with the changes that are not None, checked."""
        names = [field.name for field in fields(self) if field.name != "inferred"]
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
