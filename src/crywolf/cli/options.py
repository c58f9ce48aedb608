"""Options that several commands share, each defined once."""

import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

import crywolf as cw
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.typed import share

READING = Group("Reading the input", sort_key=1)
COSTS = Group("Hours and money", sort_key=2)
OUTPUT = Group("Output", sort_key=3)


def _fraction(_: object, tokens: Sequence[Token]) -> float:
    return share(tokens[0].value, tokens[0].keyword)


def fraction(about: str) -> Parameter:
    """An option that takes `0.9` or `90%`."""
    return Parameter(help=about, converter=_fraction, metavar="SHARE")


def reading(about: str, metavar: str) -> Parameter:
    """An option on how the input is read."""
    return Parameter(help=about, metavar=metavar, group=READING)


def switch(about: str) -> Parameter:
    """An option on how the input is read, which takes no value."""
    return Parameter(help=about, group=READING, show_default=False)


def cost(about: str, metavar: str) -> Parameter:
    """An option on prices and volumes."""
    return Parameter(help=about, metavar=metavar, group=COSTS)


def output(about: str) -> Parameter:
    """An option that names a file to write."""
    return Parameter(help=about, metavar="FILE", group=OUTPUT)


def _parted_at(comma: str) -> Parameter:
    """A list is given once with commas, or entry by entry so that an entry may hold commas."""

    def entries(_: object, tokens: Sequence[Token]) -> list[str]:
        if len(tokens) > 1:
            return [token.value for token in tokens]
        return [entry.strip() for entry in re.split(comma, tokens[0].value)]

    return Parameter(converter=entries)


COMMAS = _parted_at(",")
Names = Annotated[list[str] | None, COMMAS]
Choice = Annotated[list[str] | None, _parted_at(",(?! )")]
"""A list that is often one name, which may be a phrase such as "Yes, spam"."""
Pairs = Annotated[list[str] | None, _parted_at(",(?=[^ ,=][^,=]*=)")]
"""A list of `NAME=VALUE`, whose names and values may hold commas."""

Precision = Annotated[float | None, fraction("Floor on precision, as 0.9 or 90%.")]
Recall = Annotated[float | None, fraction("Floor on recall, as 0.9 or 90%.")]
Confidence = Annotated[float, fraction("Confidence of every promise and interval.")]

Positive = Annotated[
    Choice, reading("The class that the model looks for. One or several.", "CLASS")
]
Column = Annotated[
    Pairs,
    reading("The column for a role, such as score=p_spam; weight= for none.", "ROLE=NAME"),
]
Model = Annotated[str | None, reading("The model to use, in a file of several.", "NAME")]
Missing = Annotated[
    Literal["error", "drop", "review"], reading("What becomes of items with no score.", "RULE")
]
LowerIsPositive = Annotated[bool, switch("Low scores mean positive, so negate them.")]
Encoding = Annotated[
    str | None, reading("A text file's encoding, such as cp1251. By default detected.", "NAME")
]
Extract = Annotated[
    list[str] | None,
    reading("Take answers from texts such as 'Score: 4/5'; or give a regex.", "[REGEX]"),
    Parameter(consume_multiple=(0, 1), negative=()),
]
RandomSample = Annotated[bool, switch("The labelled rows are a random part of all the rows.")]
RandomRows = Annotated[
    str | None,
    reading("In a whole pool, only these labelled rows were drawn at random.", "COLUMN=VALUE"),
]
Blank = Annotated[
    Literal["unknown", "negative"] | None,
    reading("What a blank label means. Unknown ones count against the goal.", "MEANING"),
]
HumanLabels = Annotated[bool, switch("People gave the labels, though they look like the model's.")]
Gold = Annotated[str | None, reading("A table of items and their true labels.", "FILE")]
Raters = Annotated[Names, reading("The raters' columns, where each has their own.", "A,B,C")]

By = Annotated[Names, Parameter(help="Slice by this column, such as a rule.", metavar="COLUMN")]

Volume = Annotated[float | None, cost("The number of items in a day, a month or a year.", "N")]
FALSE_ALARM_COST = cost("The cost of one false alarm.", "MONEY")
MISS_COST = cost("The cost of one miss.", "MONEY")

Items = Annotated[
    str | None, output("Save a row for each item: to a file, or as a new Spark table by its URL.")
]
Policy = Annotated[str | None, output("Save the promised rule as JSON, for `crywolf apply`.")]
Json = Annotated[
    bool, Parameter(help="Print the result as JSON.", group=OUTPUT, show_default=False)
]
Report = Annotated[str | None, output("Write the report, as one .html file.")]
Chart = Annotated[str | None, output("Save the chart, as .png or .svg.")]


def pairs(values: Sequence[str] | None, flag: str, example: str) -> dict[str, str]:
    """The `NAME=VALUE` pairs of a repeated option."""
    found: dict[str, str] = {}
    for text in values or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise CrywolfError(f"{flag} {listing([text])} has no '='.", f"Write {flag} {example}.")
        if found.setdefault(name.strip(), value) != value:
            raise CrywolfError(f"{flag} gives {listing([name])} two values.", "Keep one.")
    return found


def chosen(**values: Any) -> dict[str, Any]:
    """The options that were given: a switch that is off was not."""
    return {key: value for key, value in values.items() if value is not None and value is not False}


def refuse(why: str, hint: str = "Leave it out.", /, **values: object) -> None:
    """Raise an error for the first of these options that was given."""
    for name in chosen(**values):
        raise CrywolfError(f"--{name.replace('_', '-')} {why}.", hint)


def columns(values: Sequence[str] | None, flag: str = "--column") -> dict[str, str]:
    """Column names by role."""
    return pairs(values, flag, "item=NAME")


def extract(values: Sequence[str] | None) -> bool | str | None:
    """`--extract` alone is True, and with a value is that pattern."""
    if values and os.path.exists(values[-1]):  # noqa: PTH110 (Path.exists raises for a long name)
        raise CrywolfError(
            f"--extract took the file {listing(values[-1:])} for its pattern.",
            "Put --extract after the files.",
        )
    return values[-1] if values else None if values is None else True


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """How to read a file of scores."""

    positive: Positive = None
    column: Column = None
    model: Model = None
    missing: Missing = "error"
    lower_is_positive: LowerIsPositive = False
    encoding: Encoding = None
    extract: Extract = None

    def keywords(self) -> dict[str, Any]:
        """The options that were given, as the library takes them."""
        given = {each.name: getattr(self, each.name) for each in fields(self)}
        given["columns"] = columns(given.pop("column"))
        given["extract"] = extract(self.extract)
        return {name: value for name, value in given.items() if value}


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class LabelOptions(ScoreOptions):
    """How to read a file of scores and labels."""

    random_sample: RandomSample = False
    random_rows: RandomRows = None
    blank: Blank = None
    human_labels: HumanLabels = False


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class CostOptions:
    """Prices, for hours and money saved."""

    volume: Volume = None
    per: Annotated[
        Literal["day", "week", "month", "year"] | None,
        cost("The period that the volume is for.", "PERIOD"),
    ] = None
    review_cost: Annotated[float | None, cost("The cost of one review.", "MONEY")] = None
    false_alarm_cost: Annotated[float | None, FALSE_ALARM_COST] = None
    miss_cost: Annotated[float | None, MISS_COST] = None
    review_minutes: Annotated[float | None, cost("The minutes that one review takes.", "N")] = None
    reviewed: Annotated[
        Literal["rest", "alarms", "none"] | None,
        cost(
            "What people still review: the rest below the threshold, its alarms, or none.", "WHAT"
        ),
    ] = None

    def costs(self, saved: "cw.Costs | None" = None) -> "cw.Costs | None":
        """These prices, over any `saved` ones, as the library takes them. None if none is given."""
        given = {name: value for name, value in asdict(self).items() if value is not None}
        earlier: dict[str, Any] = asdict(saved) if saved else {"volume": None}
        return cw.Costs(**(earlier | given)) if given else None


UNPRICED = CostOptions()

AS_FOUND, AS_LABELLED = ScoreOptions(), LabelOptions()
