"""A model's scores, checked and ready for statistics, and the options on how they are read.

`reading` is the way in. For a table, `tables` runs the steps: `layout` gives each column its role,
with `outputs` for the model's own, and `rows` and `sampling` say what becomes of each row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, cast, get_args

from crywolf.data.roles import has_role
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    import polars as pl

    from crywolf.data.engines.strata import Strata


class _Ids:
    """A field of text ids. Whole numbers become text only when asked for: a curve never asks."""

    def __get__(self, scores: object, owner: type) -> "pl.Series | None":
        ids: pl.Series | None = None if scores is None else vars(scores)["items"]
        if ids is not None and ids.dtype.is_integer():
            ids = vars(scores)["items"] = ids.cast(str)
        return ids

    def __set__(self, scores: object, ids: "pl.Series | None") -> None:
        vars(scores)["items"] = ids


@dataclass(frozen=True, kw_only=True)
class Scores:
    """One entry per item in every array. The arrays may be the user's own: never write to them.

    `values` is float64, or float32 where the user's was, and finite, except for `-inf`, which
    marks an item with no score that goes to review at any threshold. `items` holds distinct text
    ids, or is None where positions are the ids. `weights` are above zero. `groups` are codes from
    zero.
    """

    values: Floats
    account: Account
    items: _Ids = _Ids()
    weights: Floats | None = None
    groups: Ints | None = None

    def ids(self) -> "pl.Series":
        """`items`, or else the positions as text."""
        import polars as pl

        if self.items is not None:
            return self.items
        return pl.int_range(len(self.values), eager=True).cast(pl.String).rename("item")


@dataclass(frozen=True, kw_only=True)
class LabelledScores(Scores):
    """Scores with labels.

    `unlabelled` marks the items whose label is unknown, if there are any: `is_positive` is false
    for them, and they must count against the model. `by_model` has every model's scores, where
    several were read, and `parts` each item's cells in the columns `Need.parts`. With `strata`,
    these are the labelled items of a known pool, and `parts` goes on with a row for each stratum.
    """

    is_positive: Bools
    names: ClassNames
    unlabelled: Bools | None = None
    by_model: Mapping[str, Floats] = field(default_factory=dict)
    parts: "pl.DataFrame | None" = None
    strata: "Strata | None" = None

    @property
    def models(self) -> list[str]:
        return list(self.by_model)

    @property
    def all_alarms(self) -> bool:
        """Whether the table that these came from had no scores, so that each is 1."""
        return not {"score", "prediction"} & {*self.account.roles}

    def of(self, model: str) -> Self:
        """One model's scores."""
        strata = self.strata and self.strata.of(model)
        return replace(self, values=self.by_model[model], by_model={}, strata=strata)


Missing = Literal["error", "drop", "review"]
Blank = Literal["unknown", "negative"]


class Reading(TypedDict, total=False):
    """How to read a model's scores: the keywords that a function takes as `**reading`.

    Attributes:
        positive: The class that the model looks for, or several. It is evident for 0 and 1, true
            and false, or yes and no.
        columns: A table's columns by role, such as `{"score": "prob_v2"}`. None for a name says
            that no column plays the role. Here and in other options, a Series may stand for a name.
        model: The model to use, in a table of several.
        missing: What becomes of an item with no score: "error", "drop", or "review" by people.
        lower_is_positive: Low scores mean positive, as with a distance. They are negated, and
            every threshold is for the negated scores.
        encoding: A text file's encoding, such as "cp1251", where it is detected wrongly.
        extract: Take each answer from a judge's text, such as "Score: 4/5" or "**PASS**". True
            knows the usual forms; for others give a regular expression with the answer as a group.
    """

    positive: Any
    columns: Mapping[str, str | None] | None
    model: str | None
    missing: Missing
    lower_is_positive: bool
    encoding: str | None
    extract: bool | str | None


class LabelReading(Reading, total=False):
    """Beside those of `Reading`: how to read labels, and how the labelled items were chosen.

    Attributes:
        sample_weight: How many items each one stands for: an array, or a column's name.
        groups: Marks the items that are not independent: an array, or a column's name.
        random_sample: The labelled rows are a random part of all the rows, so the others are
            left out. It is refused where their scores plainly differ.
        random_rows: Only these rows were drawn at random, such as "source=random", or a column or
            array of yes and no. Other labelled rows stand for themselves. The table holds the whole
            pool, as it does where `columns` names a "stratum" within which rows were drawn.
        blank: What a blank label means: "negative", or "unknown". An unknown label counts against
            the goal, unless the labelled rows are a `random_sample`.
        human_labels: People gave the labels, although they look like the model's own.
    """

    sample_weight: Any
    groups: Any
    random_sample: bool
    random_rows: Any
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
    """The columns that have options of their own, by role: arrays, or their names."""
    given = {"weight": reading.get("sample_weight"), "group": reading.get("groups")}
    given["random_rows"] = random_mark(reading)[0]
    return {role: each for role, each in given.items() if each is not None}


def declares_a_pool(reading: LabelReading) -> bool:
    """Whether the user says that the table is a whole pool, and how its labels were drawn."""
    stratum = (reading.get("columns") or {}).get("stratum")
    return reading.get("random_rows") is not None or bool(stratum)


def random_mark(reading: LabelReading) -> tuple[Any, str]:
    """The column or array that marks the random rows, and what it says of them."""
    mark = reading.get("random_rows")
    if not isinstance(mark, str):
        return mark, "yes"
    column, equals, value = mark.partition("=")
    return column.strip(), value.strip() if equals else "yes"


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
    mark = reading.get("random_rows")
    if mark is not None and not (hasattr(mark, "__len__") and len(mark)):
        raise CrywolfError(
            f"random_rows cannot be {mark!r}.",
            "Give a column and its value: 'source=random'.",
        )
    return cast(LabelReading, reading)
