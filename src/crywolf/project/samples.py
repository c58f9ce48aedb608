"""Labels that may stand for a random sample, as the tables that the analyses read."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self, TypedDict, cast

import polars as pl
from sqlalchemy import Connection

import crywolf as cw
from crywolf.data.roles import Columns, on_pools, plain_name
from crywolf.data.scores import LabelReading
from crywolf.data.scores.reading import read_labelled
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.costs import Costs
from crywolf.project import pools
from crywolf.project.pools import WEIGHT, Mark, Model, R
from crywolf.project.settings import Settings
from crywolf.results.words import counted
from crywolf.store import bulk, frames
from crywolf.store.schema import Outcome, Reason, ratings

if TYPE_CHECKING:
    from crywolf.raters.parity import Parity

IN_SAMPLE = (*bulk.LABELLED, ratings.c.reason == Reason.SAMPLE.value)
IN_HISTORY = (*bulk.LABELLED, ratings.c.reason == Reason.HISTORY.value)
SKIPPED_IN_SAMPLE = (
    ratings.c.outcome == Outcome.SKIP.value,
    ratings.c.reason == Reason.SAMPLE.value,
)
IMPORTED = "the random sample"


@dataclass(frozen=True)
class Sample:
    """`sheet` has a row for each of `items`, with the model's score and one of two labels.

    `name` says whose labels they are. A blank one is unknown, and counts against the model.
    """

    sheet: Sheet
    items: pl.Series
    positive: str
    model: Model
    name: str
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        rows: pl.DataFrame,
        positive: Sequence[str],
        negative: Sequence[str],
        model: Model,
        name: str,
        notes: Sequence[str],
    ) -> Self:
        """From each `item`'s `score`, `lean`, weight and any `group`.

        A tie counts half for each class. Leaving the hard items out would flatter the model.
        """
        yes, lean = " or ".join(positive), pl.col("lean")
        rows = rows.with_columns(
            pl.col(WEIGHT) * pl.when(lean == 0).then(0.5).otherwise(1),
            group=pools.UNIT,
        )
        sides = ((lean >= 0, yes), (lean <= 0, " or ".join(negative)), (lean.is_null(), None))
        parts = (rows.filter(on).with_columns(label=pl.lit(side, pl.String)) for on, side in sides)
        table = pl.concat(parts).sort("item", "label")
        roles = dict[str, str | None](
            score="score", label="label", item=None, model=None, split=None
        )
        roles["weight"] = WEIGHT if table[WEIGHT].n_unique() > 1 else None
        roles["group"] = None if table["group"].is_unique().all() else "group"
        sheet = whole_sheet(table.select(filter(None, roles.values())), roles, name, model)
        account = sheet.account.remarking(int((table["lean"] == 0).sum()), "halves of tied items")
        return cls(replace(sheet, account=account), table["item"], yes, model, name, tuple(notes))

    @property
    def reading(self) -> LabelReading:
        """Every question on how to read it is settled by now."""
        unknown = self.sheet.frame["label"].has_nulls()
        return LabelReading(
            positive=self.positive,
            missing="review",
            human_labels=True,
            blank="unknown" if unknown else None,
        )

    def credited(self, result: R) -> R:
        noted = replace(result, notes=(*result.notes, *self.notes))
        return pools.credited(noted, [self.model], self.name)


def whole_sheet(table: pl.DataFrame, roles: Columns, name: str, model: Model) -> Sheet:
    """The reader drops a row that is all blank, but an unknown item with no score still counts."""
    name = f"{name} with the scores of {listing([model.name])}"
    sheet = read_table(table, columns=roles, name=name)
    account = replace(sheet.account, used=table.height, left_out={})
    return replace(sheet, frame=table, rows=range(table.height), account=account)


def leanings(votes: pl.DataFrame, positive: Sequence[str]) -> pl.DataFrame:
    """Each item's `lean`: 1, -1, or 0 for a tie. A rater has one vote, however many ratings."""
    each = votes.group_by("item", "rater").agg(
        lean=(2 * pl.col("label").is_in(positive).cast(pl.Int64) - 1).sum().sign()
    )
    return each.group_by("item").agg(pl.col("lean").sum().sign())


def scored(
    connection: Connection, items: pl.DataFrame, model: Model, name: str, notes: Sequence[str]
) -> Sample:
    """The sample of these items. A weight of their own outranks one that came with the scores."""
    settings = Settings.read(connection)
    scores = pools.scores_of(connection, model.name).with_columns(scored=True)
    rows = pools.with_groups(connection, items).join(scores, "item", "left", suffix=" of the score")
    pools.require_scored(rows.filter(pl.col("scored").is_null())["item"].sort(), model.name, name)
    weights = rows.select(pl.coalesce(pl.col(f"^{WEIGHT}.*$"))).to_series()
    if 0 < weights.null_count() < len(weights):
        raise CrywolfError(
            f"In {name}, {counted(weights.null_count(), 'item')} came without a sampling weight, "
            "and the others with one.",
            f"Add its ratings again with a weight for every item, and {option('replace', True)}.",
        )
    rows = rows.with_columns(weights.fill_null(1.0).alias(WEIGHT))
    return Sample.of(rows, settings.require_sides(), settings.negative, model, name, notes)


def imported(connection: Connection, model: Model) -> Sample | None:
    """The ratings that the user vouched for, on the test side, unless the scores belie them."""
    if (items := imported_items(connection)).is_empty():
        return None
    items, notes = pools.on_test_side(connection, items)
    sample = scored(connection, items, model, IMPORTED, notes)
    _require_human(connection, sample)
    if items[WEIGHT].count():
        return sample
    scores, _ = pools.on_test_side(connection, pools.scores_of(connection, model.name))
    _require_random(connection, sample, scores)
    if scores.height == items.height or items["lean"].has_nulls():
        return sample
    account = replace(sample.sheet.account, pool=scores.height)
    return replace(sample, sheet=replace(sample.sheet, account=account))


def require_human(connection: Connection, models: Sequence[Model]) -> None:
    """Ask about an imported sample whose labels could be these models' own decisions."""
    items, scorers = imported_items(connection), frames.names(connection, frames.SCORES)
    for model in (each for each in models if each.name in scorers):
        scores = pools.scores_of(connection, model.name).select("item", "score")
        if (rows := items.join(scores, "item").with_columns(pl.lit(1.0).alias(WEIGHT))).height:
            _require_human(connection, Sample.of(rows, ["1"], ["0"], model, IMPORTED, ()))


def imported_ratings(connection: Connection) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The random sample's ratings and its skips, with their labels and weights."""
    read = partial(bulk.read_ratings, connection, ["label", "weight"])
    return read(*IN_SAMPLE), read(*SKIPPED_IN_SAMPLE)


def imported_items(connection: Connection) -> pl.DataFrame:
    """Each `item` with its weight and `lean`, which is null if it was only ever skipped."""
    rated, skipped = imported_ratings(connection)
    items = pl.concat([rated, skipped]).group_by("item").agg(pl.col("weight").max().alias(WEIGHT))
    positive = Settings.read(connection).require_sides() if items.height else ()
    return items.join(leanings(rated, positive), "item", "left")


def _require_human(connection: Connection, sample: Sample) -> None:
    """Scores and labels may have come in different files, and meet here for the first time."""
    rows, score = sample.sheet.frame.drop_nulls("label"), pl.col("score")
    yes = pl.col("label") == sample.positive
    if not rows.select(score.filter(yes).min() > score.filter(~yes).max()).item():
        return
    if pools.all_marked(connection, Mark.HUMAN, sample.items):
        return
    with settled_on_import():
        if plain_name(sample.model.roles.get("prediction", "")) == "label":
            raise CrywolfError(
                f"The labels of {IMPORTED} are exactly the answers of "
                f"{listing([sample.model.name])}, which came from a column 'label' too.",
                f"If people did give these, say so with {option('human_labels', True)}.",
            )
        read_labelled(sample.sheet, **(sample.reading | LabelReading(human_labels=False)))


def _require_random(connection: Connection, sample: Sample, scores: pl.DataFrame) -> None:
    """Hold the sample to the scores of the other items, as if they were blank rows of its file."""
    drawn = pl.DataFrame([sample.items, sample.sheet.frame["label"].fill_null("skipped item")])
    drawn = drawn.unique("item", keep="last", maintain_order=True)
    if drawn.height == scores.height or not (drawn["label"] == sample.positive).any():
        return
    rows = pools.with_groups(connection, scores.select("item", "score")).join(drawn, "item", "left")
    name = f"the project's items with the scores of {listing([sample.model.name])}"
    unread = pools.all_marked(connection, Mark.UNREAD, sample.items)
    declared = LabelReading(random_sample=True, blank="unknown" if unread else None)
    with settled_on_import():
        read_labelled(read_table(rows.drop("item"), name=name), **(sample.reading | declared))


@contextmanager
def settled_on_import() -> Iterator[None]:
    try:
        yield
    except CrywolfError as error:
        again = "In a project, that is said to: crywolf add ratings FILE --random-sample"
        raise CrywolfError(
            error.problem, f"{hint_for_project(error.hint)} {again}", *error.answers
        ) from None


def hint_for_project(hint: str) -> str:
    """Without a file's way out, since labels that are no random sample are only history here."""
    queue = f"Add the labels that a queue chose with {option('queue', True)}."
    return hint.partition(" Or, in place of the random sample")[0].replace(on_pools(), queue)


class PartOptions(TypedDict, total=False):
    by: str | Sequence[str] | None
    together: bool


class ParityOptions(PartOptions, total=False):
    tolerance: float
    dismiss: bool
    confidence: float
    costs: Costs | None
    workload: Mapping[str, float] | None
    gold: object
    human_labels: bool


def parity(
    connection: Connection,
    model: Model,
    rated: pl.DataFrame,
    name: str,
    own: ParityOptions,
    given: ParityOptions,
) -> "Parity":
    """`cw.parity` on the test side of these ratings. `given` options outrank their `own`."""
    settings, scores = Settings.read(connection), pools.scores_of(connection, model.name)
    scores, _ = pools.on_test_side(connection, scores.join(rated, "item", "semi").sort("item"))
    if "weight" in rated and rated["weight"].is_not_null().any():
        weights = rated.group_by("item").agg(pl.col("weight").max().alias(WEIGHT))
        scores = scores.select("item", "score").join(weights, "item", maintain_order="left")
    chosen = cast(
        ParityOptions,
        {key: each for key, each in given.items() if each is not None},
    )
    found: Parity = cw.parity(
        read_table(scores, name=f"the scores of {model.name}"),
        read_table(rated.drop("weight", strict=False), name=name),
        positive=settings.positive or None,
        missing="review",
        **(ParityOptions(costs=settings.costs) | own | chosen),
    )
    return pools.credited(found, [model], name)


def imported_overlap(connection: Connection, model: Model) -> pl.DataFrame | None:
    """Imported ratings that parity may use: those of a random sample, or of a blind study."""
    rows = bulk.read_ratings(connection, ["label", "round", "weight"], *IN_SAMPLE)
    if rows["item"].is_duplicated().any():
        imported(connection, model)  # Refuses a sample that the scores belie.
    else:
        rows = bulk.read_ratings(connection, ["label", "round", "weight"], *IN_HISTORY)
        rounds = pl.col("round").str.to_lowercase()
        rows = rows.filter(rounds.is_in(["original", "blind"]))
        if rows.select(rounds.n_unique()).item() < 2:
            return None
    return pools.with_groups(connection, pools.on_test_side(connection, rows)[0])
