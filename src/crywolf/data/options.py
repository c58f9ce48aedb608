"""The options on how scores and labels are read, declared once for every function."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Literal, TypedDict, cast, get_args

from crywolf.data.roles import has_role
from crywolf.errors import CrywolfError, listing

Missing = Literal["error", "drop", "review"]
Blank = Literal["unknown", "negative"]


class Reading(TypedDict, total=False):
    """How to read a model's scores: the keywords that a function takes as `**reading`.

    Attributes:
        positive: The class that the model looks for, or several. It is evident for 0 and 1, true
            and false, or yes and no.
        columns: A table's columns by role, such as `{"score": "prob_v2"}`. None for a name says
            that no column plays the role.
        model: The model to use, in a table of several.
        missing: What becomes of an item with no score: "error", "drop", or "review" by people.
        lower_is_positive: Low scores mean positive, as with a distance. They are negated, and
            every threshold is for the negated scores.
        encoding: A text file's encoding, such as "cp1251", where it is detected wrongly.
    """

    positive: Any
    columns: Mapping[str, str | None] | None
    model: str | None
    missing: Missing
    lower_is_positive: bool
    encoding: str | None


class LabelReading(Reading, total=False):
    """Beside those of `Reading`: how to read labels, and how the labelled items were chosen.

    Attributes:
        sample_weight: How many items each one stands for: an array, or a column's name.
        groups: Marks the items that are not independent: an array, or a column's name.
        random_sample: The labelled rows are a random part of all the rows, so the others are
            left out. It is refused where their scores plainly differ.
        blank: What a blank label means: "negative", or "unknown". An unknown label counts against
            the goal, unless the labelled rows are a `random_sample`.
        human_labels: People gave the labels, although they look like the model's own.
    """

    sample_weight: Any
    groups: Any
    random_sample: bool
    blank: Blank | None
    human_labels: bool


@dataclass(frozen=True, kw_only=True)
class Need:
    """What the caller needs of a table, whatever the user's options.

    `named` items get ids, for which positions serve where the engine keeps rows in order, and
    `each_once` ids are all searched for repeats, however many they are. `unseen` leaves out rows
    that are marked as training data. With `several`, every model is read, or those in `models`.
    `classes` are the ones that people used, which show whether a judge is on their scale.
    `parts` are columns that cut the rows into samples of their own: slices, then periods. With
    `alarms`, a table that has no scores is a list of alarms. `each_item` brings weighted or grouped
    items into memory. The `usual_model` and `usual_columns`, by role, are taken where the table
    has them. `as_named` takes a score column, or else a prediction, and looks at no other.
    """

    labelled: bool = False
    named: bool = False
    each_once: bool = False
    unseen: bool = True
    several: bool = False
    models: Sequence[str] | None = None
    classes: Sequence[str] | None = None
    parts: Sequence[str] = ()
    alarms: bool = False
    each_item: bool = False
    usual_model: str | None = None
    usual_columns: Mapping[str, str] = field(default_factory=dict)
    as_named: bool = False

    @property
    def roles(self) -> list[str]:
        """Those that a table must fill. With none, every column is loaded."""
        unusual = self.usual_model or not all(map(has_role, self.usual_columns.values()))
        if self.several or self.parts or unusual:
            return []
        return ["score", "label"] if self.labelled else ["score"]

    @property
    def name(self) -> str:
        """What messages call a table that is not a file."""
        return "the table" if self.labelled else "the scores"


def given_beside(reading: LabelReading) -> dict[str, Any]:
    """The weights and groups that have options of their own, by role: arrays, or columns' names."""
    given = {"weight": reading.get("sample_weight"), "group": reading.get("groups")}
    return {role: each for role, each in given.items() if each is not None}


def check_options(reading: Mapping[str, Any], *, labelled: bool) -> LabelReading:
    """The same options. A misspelt one, which would otherwise be ignored, is refused."""
    known = list((LabelReading if labelled else Reading).__annotations__)
    for name in (name for name in reading if name not in known):
        close = get_close_matches(name, [*known, "precision", "recall", "confidence"], n=1)
        raise CrywolfError(
            f"There is no option {listing([name])}.",
            f"Did you mean {listing(close)}?" if close else f"For reading: {', '.join(known)}.",
        )
    for name, what, choices in (
        ("missing", "a way to treat missing scores", get_args(Missing)),
        ("blank", "a meaning of blank labels", (*get_args(Blank), None)),
    ):
        if name in reading and reading[name] not in choices:
            listed = listing([each for each in choices if each])
            raise CrywolfError(f"{reading[name]!r} is not {what}.", f"Choose {listed}.")
    if reading.get("random_sample") not in (None, True, False):
        raise CrywolfError(
            f"random_sample cannot be {reading['random_sample']!r}.", "Give True or False."
        )
    return cast(LabelReading, reading)
