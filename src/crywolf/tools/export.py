"""What another tool's export holds, in one form for all tools, and as an ordinary table.

Every answer that is left out is counted.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import polars as pl

from crywolf.data.cells import numbers
from crywolf.data.classes import class_key, positive_classes, several
from crywolf.data.garbage import sweeps_paused
from crywolf.data.offsets import Claim, Place, locate
from crywolf.data.roles import naming
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account
from crywolf.tools import values as v
from crywolf.tools.questions import Items, Question, chosen, fingerprint, input_for, items_of
from crywolf.tools.tool import BATCH, Answer, Mark, Prediction, Task, Tool, Value

SPANS = pl.List(pl.Struct({"start": pl.Int64, "end": pl.Int64, "label": pl.String}))
_TEXT = pl.String()
RATINGS = pl.Schema(
    {"item": _TEXT, "rater": _TEXT, "label": _TEXT, "spans": SPANS}
    | {"time": pl.Datetime("us", "UTC"), "seconds": pl.Float64(), "note": _TEXT}
    | {"skipped": pl.Boolean(), "batch": _TEXT, "key": _TEXT}
)
ITEMS = pl.Schema({"item": _TEXT, "text": _TEXT, "group": _TEXT})
GOLD = pl.Schema({"item": _TEXT, "label": _TEXT, "spans": SPANS})
PREDICTIONS = pl.Schema({**GOLD, "model": _TEXT, "confidence": pl.Float64()})


@dataclass(frozen=True, kw_only=True)
class Export:
    """The answers to one `question` in the export of one `tool`.

    `ratings` has `item`, `rater`, `label`, `spans`, `time`, `seconds`, `note`, `skipped`, `batch`
    (the audit or study, where the task came from `write_batch`) and `key`. An answer keeps its key
    in every later export, even when it is changed. A skip has no label or spans, and `account`
    counts it as left out. `withdrawn` has the keys of answers that no longer count, such as work
    that was rejected after an earlier export.

    `items` has `item`, `text` and `group`. Where `own_ids` is false the export has none of the
    user's ids: each is made from the item's content, and items must be matched by their text.
    `gold` has `item`, `label` and `spans`, for items whose gold labels agree. `predictions` has
    those, `model`, and `confidence` as it was given. `of_class` says that the tool defines it as
    the confidence in that `label`.
    """

    tool: str
    question: str | None
    ratings: pl.DataFrame
    items: pl.DataFrame
    own_ids: bool
    gold: pl.DataFrame
    predictions: pl.DataFrame
    of_class: bool
    withdrawn: tuple[str, ...]
    account: Account

    @property
    def batches(self) -> list[str]:
        """The names of the audits and studies that the answers are for."""
        return self.ratings["batch"].drop_nulls().unique(maintain_order=True).to_list()

    def scores(self, positive: object) -> pl.DataFrame:
        """`item`, `model` and `score` for each prediction of a class; higher is more positive.

        A prediction's number may be the confidence in the predicted class, or the chance of one
        fixed class, and each model's numbers show which. Where they do not, a positive keeps its
        number and a negative scores 0. With no numbers, or some under 0, a positive scores 1.
        """
        labels = pl.concat([self.ratings["label"], self.gold["label"]])
        return _scores(self.predictions, labels, positive, of_class=self.of_class)


def _scores(
    predictions: pl.DataFrame, labels: pl.Series, positive: object, *, of_class: bool
) -> pl.DataFrame:
    """`Export.scores`, given people's `labels`.

    Where both readings of the numbers fit, they still agree on the items predicted positive.
    """
    given = predictions.drop_nulls("label").unique(
        ["item", "model"], keep="last", maintain_order=True
    )
    names = pl.concat([given["label"], labels.drop_nulls()]).unique().sort().to_list()
    keys = set(map(class_key, names))
    if not keys & set(map(class_key, several(positive))):
        positive_classes(names, positive)  # Refuses all but an evident class.
    wanted = {class_key(name) for name in several(positive)} or {"1"}
    two_classes = len(keys | wanted) <= 2
    said = pl.col("label").is_in([name for name in names if class_key(name) in wanted])
    number = pl.col("confidence")
    yes, no = number.filter(said), number.filter(~said)
    in_range = number.is_between(0, 1).all() & two_classes
    of_positive = (no.min() < 0.5) & (no.max() <= yes.min()).fill_null(True) & (not of_class)
    of_negative = (yes.min() < 0.5) & (yes.max() <= no.min()) & (not of_class)
    of_predicted = (number.min() >= 0.5) & ((no.max() > yes.min()) | of_class)
    score = (
        pl.when(number.is_null().all())
        .then(said.cast(pl.Float64))
        .when(in_range & of_positive)
        .then(number)
        .when(in_range & of_negative)
        .then(1 - number)
        .when(in_range & of_predicted)
        .then(pl.when(said).then(number).otherwise(1 - number))
        .when(number.min() >= 0)
        .then(pl.when(said).then(number).otherwise(0.0))
        .otherwise(said.cast(pl.Float64))
    )
    return given.select("item", "model", score=score.over("model"))


T = TypeVar("T")
Row = tuple[Any, ...]


@sweeps_paused()
def export_of(sheet: Sheet, tool: Tool, rater: str | None, spans: bool | None) -> Export:
    """`read_export`, for a sheet whose tool is known."""
    tasks = tasks_of(sheet, tool, rater)
    items = items_of(tasks, sheet)
    question = chosen(tasks, sheet.columns.get("label"), spans, sheet.account.source)
    return gathered(sheet, tool, tasks, items, question, rater)


def gathered(
    sheet: Sheet,
    tool: Tool,
    tasks: Sequence[Task],
    items: Items,
    question: Question,
    rater: str | None,
) -> Export:
    """The answers to one question."""
    gold = None
    if sheet.columns.get("gold"):
        gold = input_for("gold", list({name: None for t in tasks for name in t.inputs}), sheet)
    gathering = Gathering(tool.name, question, items, rater)
    for row, (task, item) in enumerate(zip(tasks, items.ids, strict=True)):
        try:
            if gold:
                task.gold = {question.name or "": v.labels(task.inputs.get(gold))}
            gathering.add(task, item)
        except v.Misshapen as error:
            raise error.at(sheet, row) from None
    return gathering.export(sheet.account)


@sweeps_paused()
def tasks_of(sheet: Sheet, tool: Tool, rater: str | None) -> list[Task]:
    """A task for each row."""
    rows = _each(sheet, map(v.flattened, sheet.frame.iter_rows(named=True)))
    return _each(sheet, tool.tasks(rows, sheet, rater))


def _each(sheet: Sheet, values: Iterator[T]) -> list[T]:
    """A value for each row, or an error that names the row."""
    found: list[T] = []
    try:
        found.extend(values)
    except v.Misshapen as error:
        raise error.at(sheet, len(found)) from None
    return found


class Cells(NamedTuple):
    """A value as a label or spans. `fault` says why it is neither; `repair`, what was put right."""

    label: str | None = None
    spans: list[dict[str, Any]] | None = None
    fault: str | None = None
    repair: str | None = None


class Kept(NamedTuple):
    row: Row
    skipped: str | None
    remarks: tuple[str | None, ...]


@dataclass
class Gathering:
    """Takes an export's tasks one by one. `rater` gave the answers that name nobody."""

    tool: str
    question: Question
    items: Items
    rater: str | None
    kept: dict[str, Kept] = field(default_factory=dict)
    gold: list[Row] = field(default_factory=list)
    predictions: list[Row] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    of_class: bool = False
    turns: dict[Row, int] = field(default_factory=dict)

    def add(self, task: Task, item: str) -> None:
        batch = v.written(task.inputs.get(BATCH)) or None
        if not self.question.is_put_by(task):
            self.left_out["not asked this"] += max(len(task.answers), 1)
            return
        if not task.answers:
            self.left_out["not yet labelled"] += 1
        for answer in task.answers:
            self._answer(answer, item, batch)
        if task.gold and not (truth := self._cells(task.gold, item)).fault:
            self.gold.append((item, truth.label, truth.spans))
        for prediction in task.predictions:
            cells, number = self._predicted(prediction, item)
            if not cells.fault:
                model = prediction.model or "model"
                self.predictions.append((item, cells.label, cells.spans, model, number))
                self.of_class |= prediction.is_confidence and self.question.about is None

    def _predicted(self, prediction: Prediction, item: str) -> tuple[Cells, float | None]:
        """One number for a choice of several classes says nothing of any one of them."""
        about = self.question.about
        if about is None:
            return self._cells(prediction.values, item), prediction.score
        if not prediction.chances or self.question.name not in prediction.values:
            return self._cells(prediction.values, item), None
        chances = {class_key(name): chance for name, chance in prediction.chances.items()}
        chance = chances.get(class_key(about), 0.0)  # Argilla scores only what it suggests.
        return Cells("yes" if chance >= 0.5 else "no"), chance

    def _answer(self, answer: Answer, item: str, batch: str | None) -> None:
        cells = Cells() if answer.skipped else self._cells(answer.values, item, answer.whole)
        why = answer.left_out or cells.fault
        if answer.gold and not why:
            why = answer.skipped or "taken as gold"
            self.gold += [] if answer.skipped else [(item, cells.label, cells.spans)]
        rater = answer.rater or self.rater or "unnamed"
        # With no id from the tool, a rater's first, second and later answers are told apart.
        place = (self.tool, batch, item, self.question.spans)
        turn = self.turns.get((*place, rater), 0)
        key = fingerprint(*place, answer.id or (rater, turn))
        if why:
            self.left_out[why] += 1
            if answer.left_out and (answer.id or answer.rater):
                self.withdrawn.append(key)
            return
        if answer.id is None:
            self.turns[*place, rater] = turn + 1
        if key in self.kept:
            self.left_out["repeated"] += 1
        facts = (answer.time, answer.seconds, answer.note, bool(answer.skipped), batch, key)
        nameless = None if answer.rater or self.rater else "with no rater's name"
        row = (item, rater, cells.label, cells.spans, *facts)
        self.kept[key] = Kept(row, answer.skipped, (answer.remark, cells.repair, nameless))

    def _cells(self, values: dict[str, Value], item: str, whole: bool = False) -> Cells:
        found = self.question.value(values, whole=whole)
        if found is None:
            return Cells(fault="to another question" if any(values.values()) else "with no label")
        if isinstance(found, tuple):
            return Cells(found[0]) if len(found) == 1 else Cells(fault="with several labels")
        if (places := _placed(found, self.items.facts[item].text)) is None:
            return Cells(fault="with a span that has no certain place in the text")
        spans = sorted({(p.start, p.end, m.label) for p, m in zip(places, found, strict=True)})
        repair = next((f"with {place.repair} repaired" for place in places if place.repair), None)
        listed = [{"start": start, "end": end, "label": label} for start, end, label in spans]
        return Cells(spans=listed, repair=repair)

    def export(self, read: Account) -> Export:
        """`read` is the account of the file's rows."""
        ratings = _frame([kept.row for kept in self.kept.values()], RATINGS)
        gold = _frame(self.gold, GOLD).unique(maintain_order=True)
        torn = gold["item"].is_duplicated()
        doubted = ratings["item"].is_in(gold["item"].filter(torn).to_list()) & ~ratings["skipped"]
        account = self._account(read).remarking(
            int(doubted.sum()), "on items whose gold labels conflict and were dropped"
        )
        return Export(
            tool=self.tool,
            question=self.question.name,
            ratings=ratings,
            items=_frame([(item, *facts) for item, facts in self.items.facts.items()], ITEMS),
            own_ids=self.items.own,
            gold=gold.filter(~torn),
            predictions=_frame(self.predictions, PREDICTIONS),
            of_class=self.of_class,
            withdrawn=tuple(key for key in self.withdrawn if key not in self.kept),
            account=account,
        )

    def _account(self, read: Account) -> Account:
        used = [kept for kept in self.kept.values() if not kept.skipped]
        skips = Counter(kept.skipped for kept in self.kept.values() if kept.skipped)
        left_out = dict(Counter(read.left_out) + skips + self.left_out)
        remarks = dict(Counter(remark for kept in used for remark in kept.remarks if remark))
        rows = len(used) + sum(left_out.values())
        return Account(read.source, rows, len(used), left_out, remarks, read.sha256, "answer")


def _frame(rows: list[Row], schema: pl.Schema) -> pl.DataFrame:
    columns = zip(*rows, strict=True) if rows else [()] * len(schema)
    return pl.DataFrame(dict(zip(schema, map(list, columns), strict=True)), schema=schema)


def _placed(marks: Sequence[Mark], text: str | None) -> list[Place] | None:
    """Where each span lies, in code points; None if one lies nowhere, or could lie in two places.

    A quote shows how the tool counted. doccano and Argilla give none and may count an emoji as
    two, so there the count that keeps every word whole decides.
    """
    claims = [Claim(mark.start, mark.end, mark.text) for mark in marks]
    if text is None:
        fit = all(0 <= claim.start < claim.end for claim in claims)
        return [Place(claim.start, claim.end) for claim in claims] if fit else None
    as_given = _all_placed(locate(text, claims))
    if text.isascii() or any(claim.quote for claim in claims):
        return as_given
    as_utf16 = _all_placed(locate(text, claims, utf16=True))
    if as_given == as_utf16 or as_given is None or as_utf16 is None:
        return as_utf16 if as_given is None else as_given
    whole = [way for way in (as_given, as_utf16) if all(_is_whole(text, place) for place in way)]
    return whole[0] if len(whole) == 1 else None


def _all_placed(places: list[Place | None]) -> list[Place] | None:
    found = [place for place in places if place is not None]
    return found if len(found) == len(places) else None


def _is_whole(text: str, place: Place) -> bool:
    """Whether a span cuts no word, and has no space at either end."""
    inside = text[place.start : place.end]
    cuts = (text[at - 1 : at + 1] for at in (place.start, place.end) if 0 < at < len(text))
    return inside == inside.strip() and not any(pair.isalnum() for pair in cuts)


def ratings_sheet(sheet: Sheet, tool: Tool, export: Export | None = None) -> Sheet:
    """An export's classes, or those of one rule's `export`, with a row for each rating."""
    export = export or export_of(sheet, tool, None, spans=False)
    rated = export.ratings.filter(~pl.col("skipped")).select("item", "rater", "label")
    gold = export.gold.select("item", gold="label")
    frame = _with_items(rated.join(gold, on="item", how="left", maintain_order="left"), export)
    return Sheet(
        frame=frame,
        account=export.account,
        rows=range(1, frame.height + 1),
        place="answer {}".format,
        typed=sheet.typed or not tool.typed_by_hand,
    )


def scores_sheet(
    sheet: Sheet, tool: Tool, positive: object, *, labelled: bool, export: Export | None = None
) -> Sheet:
    """A row for each item and model, with no score where the model made no prediction."""
    export = export or export_of(sheet, tool, None, spans=False)
    source = export.account.source
    scores = (
        _named_scores(sheet, tool)
        if sheet.columns.get("score")
        else _predicted_scores(export, positive)
    )
    models = scores.select(pl.col("model").unique(maintain_order=True))
    frame = export.items.select("item").join(models, how="cross", maintain_order="left_right")
    frame = frame.join(scores, on=["item", "model"], how="left", maintain_order="left")
    if labelled:
        frame = frame.join(_labels(export), on="item", how="left", maintain_order="left")
    frame = _with_items(frame, export)
    return Sheet(
        frame=frame,
        account=Account(source, frame.height, frame.height, sha256=export.account.sha256),
        rows=range(frame.height),
        first=0,
        place=lambda row: f"item {listing([frame['item'][row]])}",
    )


def _predicted_scores(export: Export, positive: object) -> pl.DataFrame:
    if not export.predictions["label"].count():
        raise CrywolfError(
            f"{export.account.source} is an export of {export.tool} that holds no model's "
            "predictions of a class.",
            f"If the tasks' data has scores, name them with {naming('score')}.",
        )
    return export.scores(positive)


def _named_scores(sheet: Sheet, tool: Tool) -> pl.DataFrame:
    """The scores that the user named among the export's own keys."""
    items = items_of(tasks_of(sheet, tool, None), sheet).ids
    scores = pl.Series(numbers(sheet, sheet.require("score")), nan_to_null=True)
    return pl.DataFrame({"item": items, "model": "model", "score": scores}).unique(
        maintain_order=True
    )


def _labels(export: Export) -> pl.DataFrame:
    """Each item's gold label, or else the one that all of its raters gave."""
    gold = export.gold.select("item", "label").drop_nulls()
    rated = export.ratings.select("item", "label").drop_nulls().join(gold, on="item", how="anti")
    keys = {name: class_key(name) for name in rated["label"].unique()}
    labels = rated.filter(pl.struct("item", pl.col("label").replace(keys)).is_first_distinct())
    if disputed := labels["item"].filter(labels["item"].is_duplicated()).n_unique():
        raise CrywolfError(
            f"The raters in {export.account.source} disagree on {disputed:,} of its items.",
            "Give the export to parity, as both the scores and the ratings.",
        )
    return pl.concat([gold, labels])


def _with_items(frame: pl.DataFrame, export: Export) -> pl.DataFrame:
    """Rows with their item's group, and under its text where that is the best id."""
    frame = frame.join(export.items, on="item", maintain_order="left")
    texts = export.items["text"].str.strip_chars().replace("", None)
    if not (export.own_ids or texts.has_nulls() or texts.is_duplicated().any()):
        frame = frame.with_columns(item="text")  # Unlike a made-up id, it can be looked up.
    unused = [c.name for c in frame if c.name in ("gold", "group") and not c.count()]
    return frame.drop("text", *unused)
