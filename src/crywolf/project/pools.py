"""A project's models, groups and sides: what its jobs and samples may draw from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from dataclasses import replace as changed
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
from sqlalchemy import Connection, or_

import crywolf as cw
from crywolf.data.groups import group_names
from crywolf.data.roles import candidates, plain_name
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.project.settings import Settings
from crywolf.results import Result
from crywolf.results.words import counted
from crywolf.store import bulk, frames, jobs, rules
from crywolf.store.schema import imports, items

if TYPE_CHECKING:
    from crywolf.jobs.split import Split

R = TypeVar("R", bound=Result)

TEST, WEIGHT, DEFAULT_MODEL = "test", "sample_weight", "model"
OUTPUT_ROLES = ("score", "prediction", "confidence")
TIES = ("parent", "thread")
TIE_WORDS = ("parent", "repl", "thread", "conversation", "dialog", "root")
"""Each usual name of such a field has one of these."""
UNIT = pl.coalesce("g" + pl.col("^group$"), "i" + pl.col("item"))
"""What is independent of the rest: an item's group, or else the item."""
_RULE = "rule"
_FIELD = r'("(?:[^"\\]|\\.)*"): ?(?:"(?:[^"\\]|\\.)*"|null)'
"""A name and its value in stored fields. Without values, a million rows have a few shapes."""


@dataclass(frozen=True)
class Model:
    """`roles` are the columns that its output was imported from. `negated` is as in `Account`."""

    name: str
    roles: Mapping[str, str] = field(default_factory=dict, compare=False)
    negated: bool = False

    def write(self, connection: Connection) -> None:
        row = pl.DataFrame({"roles": [json.dumps(self.roles)], "negated": [self.negated]})
        frames.replace(connection, frames.ORIGIN, self.name, row)

    @classmethod
    def read(cls, connection: Connection, name: str) -> "Model":
        row = frames.read(connection, frames.ORIGIN, name)
        return (
            cls(name) if row is None else cls(name, json.loads(row["roles"][0]), row["negated"][0])
        )


class Mark(StrEnum):
    """What an import said of some items."""

    TRAINED = "trained"
    HUMAN = "human labels"
    """People gave their labels in the sample, though these look like the model's."""
    UNREAD = "unread"
    """The items that were left blank beside them are unread, and not negative."""
    QUEUE = "queue"
    """A queue chose them, so their history stands for them alone."""
    RANDOM = "random row"
    """They were drawn at random beside a queue, perhaps only from the items that it left."""

    @property
    def kind(self) -> str:
        """Each rule may have a queue and random rows of its own."""
        return frames.DRAWS if self in (Mark.QUEUE, Mark.RANDOM) else frames.MARKS


def marked(connection: Connection, mark: Mark) -> pl.DataFrame:
    found = frames.read(connection, mark.kind, mark.value)
    return pl.DataFrame(schema={"item": pl.String}) if found is None else found


def all_marked(connection: Connection, mark: Mark, ids: pl.Series) -> bool:
    return ids.is_in(marked(connection, mark)["item"].implode()).all()


def add_marks(connection: Connection, mark: Mark, ids: pl.Series) -> int:
    """Mark these items, and count those that were not yet."""
    new = ids.unique().sort().to_frame("item").join(marked(connection, mark), "item", "anti")
    frames.append(connection, mark.kind, mark.value, new)
    return new.height


def credited(result: R, models: Sequence[Model], labels: str) -> R:
    """A result that says what it rests on. Its accounts give a policy the imported columns."""
    accounts = list(result.inputs)
    for at, (model, account) in enumerate(zip(models, accounts, strict=False)):
        if model.roles:
            others = {role: n for role, n in account.roles.items() if role not in OUTPUT_ROLES}
            accounts[at] = changed(account, roles={**model.roles, **others}, negated=model.negated)
    note = f"This rests on the labels of {labels}, for {listing([each.name for each in models])}."
    return changed(result, inputs=tuple(accounts), notes=(*result.notes, note))


def models(connection: Connection) -> list[str]:
    kinds = frames.SCORES, frames.SPANS, frames.PICKS
    return sorted({name for kind in kinds for name in frames.names(connection, kind)})


def model_named(connection: Connection, model: str | None) -> Model:
    """A model by any spelling of its name. None means the only one."""
    Settings.read(connection).require_one_question()
    names = models(connection)
    if not names:
        of = f" for the rule {listing([rule])}" if (rule := rules.rule_of(connection)) else ""
        raise CrywolfError(
            f"The project has no scores{of}.", "Add some with: crywolf add scores FILE"
        )
    found = [name for name in names if model is None or name.lower() == str(model).strip().lower()]
    if len(found) != 1:
        lack = "several models" if model is None else f"no model {listing([model])}, only"
        raise CrywolfError(
            f"The project has {lack}: {listing(names, most=20)}.",
            f"Choose one with {option('model')}.",
        )
    return Model.read(connection, found[0])


def scores_of(connection: Connection, model: str) -> pl.DataFrame:
    """`item`, `score` and perhaps `WEIGHT`. An item that goes to review has a null score."""
    scores = frames.read(connection, frames.SCORES, model)
    if scores is None and model in frames.names(connection, frames.PICKS):
        raise CrywolfError(
            f"The model {listing([model])} picks one of many classes.",
            "Use: crywolf accept. For one class against the rest, name it with: crywolf settings "
            "--positive CLASS. Then add its scores again.",
        )
    if scores is None:
        raise CrywolfError(
            f"The model {listing([model])} marks spans, and has no score for each item.",
            f"Audit its spans with: crywolf audit. Or choose another with {option('model')}.",
        )
    if "weight" not in scores and (weights := frames.read(connection, frames.WEIGHTS)) is not None:
        scores = scores.join(weights, "item", "left", maintain_order="left")
    return scores.rename({"weight": WEIGHT}, strict=False)


def digests(connection: Connection) -> tuple[str, ...]:
    """These stay the same for as long as every model, group and side does."""
    kinds = frames.SCORES, frames.SPANS, frames.PICKS, frames.SPLIT, frames.MARKS, frames.WEIGHTS
    return *frames.digests(connection, *kinds), f"{bulk.count(connection, imports)} imports"


def groups_of(connection: Connection, *, with_split: bool = True) -> pl.DataFrame:
    """`item` and `group`: all that imported groups, threads and the split's groups tie together."""
    found = [bulk.read_groups(connection), _threads(connection)]
    split = frames.read(connection, frames.SPLIT) if with_split else None
    if split is not None and "group" in split.columns and not split["group"].is_unique().all():
        found.append(split.select("item", "group"))
    groups, *others = [each for each in found if each.height] or found[:1]
    for other in others:
        both = groups.join(other.rename({"group": "thread"}), "item", "full", coalesce=True)
        groups = _tied(read_table(both.sort("item")))
    return groups


def _threads(connection: Connection) -> pl.DataFrame:
    """Each item's thread as its `group`, if a field names it or says what the item replies to."""
    none = pl.DataFrame(schema={"item": pl.String, "group": pl.String})
    if not _may_have_threads(connection):
        return none
    sheet = _grouping_fields(connection)
    # Two imports may have called the same field by different names.
    ties = {role: pl.coalesce(names) for role in TIES if (names := sheet.named(role))}
    found = (
        _tied(read_table(sheet.frame.select("item", **ties), name="the project")) if ties else none
    )
    return none if found["group"].is_unique().all() else found


def note_fields(connection: Connection, rows: pl.DataFrame, *, first: bool) -> None:
    """Keep the names of the fields of items that are coming in, if that was done from the first."""
    if (known := frames.read(connection, frames.FIELDS)) is None and not first:
        return
    names = {"item", *(_field_names(rows["fields"].head(1)) if "fields" in rows else ())}
    if new := sorted(names.difference([] if known is None else known["name"])):
        frames.append(connection, frames.FIELDS, "", pl.DataFrame({"name": new}))


def _may_have_threads(connection: Connection) -> bool:
    """Most projects are spared reading their fields. One of version 1 has no list of them."""
    if (known := frames.read(connection, frames.FIELDS)) is None:
        return bulk.has_any(connection, items, or_(*map(items.c.fields.icontains, TIE_WORDS)))
    return any(candidates(role, known["name"].to_list(), {}) for role in TIES)


def _tied(sheet: Sheet) -> pl.DataFrame:
    return sheet.frame.select("item", group=group_names(sheet)).drop_nulls()


def newly_tied(connection: Connection, pool: pl.DataFrame) -> int:
    """How many of a pool's items are now in one group, though the pool has them in several."""
    both = pool.select("item", then=UNIT).unique().join(groups_of(connection), "item")
    return both.filter(pl.col("then").n_unique().over("group") > 1).height


def expanded(rows: pl.DataFrame) -> pl.DataFrame:
    """Stored items with a column for each field."""
    saved = rows["fields"]
    if not (names := _field_names(saved)):
        return rows.drop("fields")
    fields = saved.fill_null("{}").str.json_decode(pl.Struct(dict.fromkeys(names, pl.String)))
    return rows.drop("fields").hstack(fields.struct.unnest())


def fields_of(
    connection: Connection, ids: pl.Series, names: Sequence[object], taken: Sequence[str]
) -> list[pl.Series]:
    """These fields for each of the `ids`, under these spellings. None may have a `taken` name."""
    stored = expanded(bulk.read_items(connection, ["fields"], ids.unique()))
    rows = ids.to_frame("item").join(stored, "item", "left", maintain_order="left")
    known = [each for each in rows.columns[1:] if plain_name(each) not in map(plain_name, taken)]
    found = require_fields(names, known)  # Two imports may have spelt one field in two ways.
    return rows.select(pl.coalesce(own).alias(name) for name, own in found.items()).get_columns()


def require_fields(names: Sequence[object], known: Sequence[str]) -> dict[str, list[str]]:
    """The `known` fields that each of these names spells."""
    found = {n: [k for k in known if plain_name(k) == plain_name(n)] for n in map(str, names)}
    if unknown := [name for name, own in found.items() if not own]:
        raise CrywolfError(
            f"The items have no field {listing(unknown)} to go by.",
            f"They have {listing(known)}." if known else "Add it with: crywolf add items FILE",
        )
    return found


def _field_names(saved: pl.Series) -> list[str]:
    shapes = saved.drop_nulls().str.replace_all(_FIELD, "${1}:0").unique(maintain_order=True)
    return list({name: None for each in shapes for name in json.loads(each)})


def _grouping_fields(connection: Connection) -> Sheet:
    """Every item, with whatever could name its group or its parent."""
    rows = expanded(bulk.read_items(connection, ["group", "fields"]))
    rows = rows.select(c for c in rows if c.name == "item" or c.is_not_null().any())
    return read_table(rows.sort("item"), name="the project")


def with_groups(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    groups = groups_of(connection)
    return rows if groups.is_empty() else rows.join(groups, "item", "left", maintain_order="left")


def on_test_side(connection: Connection, rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """The rows that no model was trained on, and notes on those that were left out."""
    notes, split, tested = [], frames.read(connection, frames.SPLIT), rows

    def leave_out(ids: pl.DataFrame, why: str) -> pl.DataFrame:
        if number := tested.join(ids, "item", "semi")["item"].n_unique():
            notes.append(f"Left out: {counted(number, 'item')} {why}")
        return tested.join(ids, "item", "anti", maintain_order="left") if number else tested

    tested = leave_out(marked(connection, Mark.TRAINED), "marked as training data.")
    if tested.is_empty() and not rows.is_empty():
        raise CrywolfError(
            "Every one of these items was imported as training data.",
            "Add items that the model was not trained on. If these are such, add their file again "
            f"with --column split= and {option('replace', True)}.",
        )
    if split is None:
        return tested, notes
    notes.append("Only the test side of the split is used.")
    late = tested.select("item").join(split, "item", "anti")
    tested = leave_out(late, "on neither side. To place them, run: crywolf split")
    tested = tested.join(split.filter(side=TEST), "item", "semi", maintain_order="left")
    tested = leave_out(_in_cut_threads(connection, split), "whose thread is on both sides.")
    if tested.is_empty() and not rows.is_empty():
        raise CrywolfError(
            "None of these items is on the test side of the project's split, with all its thread.",
            "If they came after the split, extend it with: crywolf split. Or add --replace.",
        )
    return tested, notes


def _in_cut_threads(connection: Connection, split: pl.DataFrame) -> pl.DataFrame:
    """The items of threads that the project's own rule has cut. Any other cut is an error."""

    def cut(groups: pl.DataFrame) -> pl.DataFrame:
        sides = groups.join(split.select("item", "side"), "item")
        return sides.filter(pl.col("side").n_unique().over("group") > 1)

    is_own = _RULE in frames.names(connection, frames.SPLIT)
    torn = cut(groups_of(connection, with_split=not is_own))
    if (refused := cut(bulk.read_groups(connection)) if is_own and torn.height else torn).height:
        raise CrywolfError(
            f"The groups or threads {listing(refused['group'].unique().sort().to_list())} have "
            "items on both sides of the split, so the test side is not independent of training.",
            "Split again with: crywolf split --replace",
        )
    return torn


def split(connection: Connection, given: Mapping[str, Any], replace: bool) -> "Split":
    """Split the items by the `given` options of `cw.split`, or place new ones by the old rule."""
    earlier = None if replace else frames.read(connection, frames.SPLIT)
    saved = None if replace else frames.read(connection, frames.SPLIT, _RULE)
    rule = given if saved is None else saved.row(0, named=True)
    if any(rule.get(name) != value for name, value in given.items()):
        was = ", ".join(f"{name} {value}" for name, value in rule.items())
        raise CrywolfError(
            f"The project is already split, with {was}.",
            f"Give no options to place new items. If no model has been trained on that split, "
            f"start afresh with {option('replace', True)}.",
        )
    if replace and (running := [job.name for job in jobs.every_job(connection) if not job.closed]):
        raise CrywolfError(
            f"A new split would put items of {listing(running)} on the training side.",
            "Stop that work first, with: crywolf stop NAME",
        )
    found = cw.split(_grouping_fields(connection), earlier=earlier, **rule)
    rule = {**rule, "test": found.test_share, "seed": found.seed}
    frames.replace(connection, frames.SPLIT, "", found.items)
    frames.replace(connection, frames.SPLIT, _RULE, pl.DataFrame([rule]))
    return found


def on_training_side(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """The items among these that the split or an import now gives to training."""
    trained, split = marked(connection, Mark.TRAINED), frames.read(connection, frames.SPLIT)
    if split is not None:
        trained = pl.concat([trained, split.filter(pl.col("side") != TEST).select("item")])
    return trained.unique(maintain_order=True).join(rows, "item", "semi")


def differing(new: pl.DataFrame, old: pl.DataFrame) -> pl.DataFrame:
    """The items whose rows are not the same in both, as far as the new columns go."""
    both = pl.concat([new, old], how="diagonal_relaxed").select(new.columns)
    return both.filter(both.is_unique()).select(pl.col("item").unique().sort())


def without_content(connection: Connection, rows: pl.DataFrame) -> list[str]:
    """A note if raters would see nothing of some of these items but their ids.

    `rows` may bring a `text` or an `image` that the project does not have yet.
    """
    rows = rows.select("item", pl.col("^(text|image)$").name.prefix("own ")).unique("item")
    found = rows.join(bulk.read_items(connection, ["text", "image"], rows["item"]), "item", "left")
    bare = found.select(pl.all_horizontal(pl.exclude("item").is_null()).sum()).item()
    if not bare or Settings.read(connection).show:
        return []
    return [
        f"Of the first {counted(found.height, 'item')}, {bare:,} had no text or image when drawn, "
        "so their cards show only an id. Add their content with: crywolf add items FILE"
    ]


def require_scored(unscored: pl.Series, model: str, sample: str) -> None:
    """Leaving them out would hide the positives among them."""
    if len(unscored):
        raise CrywolfError(
            f"The model {listing([model])} has no score for {counted(len(unscored), 'item')} of "
            f"{sample}: {listing(unscored.to_list(), most=3)}.",
            "Add their scores. If it never acts on them, add them with blank scores and "
            f"{option('missing', 'review')}.",
        )
