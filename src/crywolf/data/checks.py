"""What becomes of each row of a table of scores. Every rule is here once, for every engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, Self, TypeVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data import score_roles as roles
from crywolf.data.cells import blank_counts, class_codes, id_texts
from crywolf.data.classes import limit_classes, merge_spellings, positive_classes
from crywolf.data.engines.engine import POSITION, Frame
from crywolf.data.engines.scores import (
    GROUP,
    ITEM,
    POSITIVE,
    SCORE,
    UNLABELLED,
    WEIGHT,
    LazyScores,
    Span,
)
from crywolf.data.groups import group_columns, group_names
from crywolf.data.limits import MOST_CLASSES, MOST_MODELS
from crywolf.data.options import LabelReading, Need
from crywolf.data.roles import is_note, naming
from crywolf.data.rows import require_rows
from crywolf.data.sampling import PART, ask_about_cuts, require_random
from crywolf.data.table import Cells, MemoryTable, Table, among
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import ClassNames
from crywolf.results.arrays import Ints

TRAINED, OTHER_MODELS = "from the training side", "from other models"
_LABEL, _MODEL = "label", "model"
_Table = TypeVar("_Table", bound=Table)


def narrowed(table: _Table, reading: LabelReading, need: Need) -> tuple[_Table, dict[str, str]]:
    """The table without training rows and other models' rows; and the columns that told them."""
    require_rows(table.account)
    played = {}
    for column in roles.split_columns(table.head) if need.unseen else ():
        found = roles.training_rows(table, table.head.frame[column.name])
        if (number := int(found["len"].sum())) == table.account.used:
            raise CrywolfError(
                f"Every row of {table.account.source} is marked as training data, in column "
                f"{listing([column.name])}.",
                "Give items that the model was not trained on. If these are such, say so with "
                f"{naming('split', None)}.",
            )
        if number:
            table, played["split"] = (
                table.without(column, found["c0"], number, TRAINED),
                column.name,
            )
    sheet, model = table.head, reading.get("model")
    if (
        (models := sheet.find("model")) is None
        and model
        and not roles.model_column(sheet, reading, need)
    ):
        models = sheet.require("model")
    if models is not None:
        played["model"], model = models.name, model or need.usual_model
        if not need.several and len(found := roles.other_models(table, models, model)):
            table = table.without(models, found["c0"], int(found["len"].sum()), OTHER_MODELS)
    return table, played


def checked(
    table: Table, played: Mapping[str, str], reading: LabelReading, need: Need, *extras: nw.Expr
) -> LazyScores:
    """The usable rows of a table, as `narrowed` gave it. `extras` are further columns to keep."""
    rows = _Rows.of(table, dict(played), reading, need, extras)
    if _MODEL in rows.columns:
        rows = rows.widened().merged(widened=True)
    elif rows.has_ids and table.engine.has_repeats(
        rows.frame, ITEM, rows.scores.account.used, exact=need.each_once
    ):
        rows = rows.merged()
    scores = rows.usable()
    if rows.by_position and not isinstance(table, MemoryTable):
        return replace(scores, positions=_none_skipped(scores))
    return scores


@dataclass(frozen=True, kw_only=True)
class _Rows:
    """The columns that play a role, in `scores`, while their rows are being checked."""

    table: Table
    reading: LabelReading
    need: Need
    scores: LazyScores
    columns: frozenset[str]
    has_ids: bool
    by_position: bool

    @classmethod
    def of(
        cls,
        table: Table,
        played: dict[str, str],
        reading: LabelReading,
        need: Need,
        extras: Sequence[nw.Expr],
    ) -> Self:
        sheet, positive, account = table.head, reading.get("positive"), table.account
        cells, ids = dict[str, Cells](), _ids(table, need)
        label = roles.label_column(sheet) if need.labelled else None
        outputs = {
            name: roles.settled_output(table, output, positive, need)
            for name, output in roles.outputs(sheet, reading, need).items()
        }
        played |= {} if ids is None else {"item": ids.name.strip() or "(the index)"}
        spans, classes = {}, need.classes
        for at, (name, output) in enumerate(outputs.items()):
            if output.is_plain:
                values, remark = output.columns[0], None
            else:
                if label is not None and classes is None:
                    classes = class_codes(sheet, label, named=positive)[1]
                values, remark = output.scores(sheet, positive, classes)
            account = account.remarking(account.used * bool(remark), remark or "")
            kind = np.float32 if values.dtype == pl.Float32 else np.float64
            spans[name] = Span(f"{SCORE} {at}" if need.several else SCORE, kind)
            cells[spans[name].column] = "numbers", values
            played |= output.roles()
        if need.several and "model" in played:
            cells[_MODEL] = "classes", sheet.require("model")
        elif need.several:
            played["score"] = ", ".join(outputs)
            passed = [n for n in sheet.frame.columns if sheet.is_spare(n) and n not in outputs]
            passed = [n for n in passed if not is_note(n) and need.models is None]
            what = f"without {listing(passed)}, which seem to hold no model's scores"
            account = account.remarking(account.used * bool(passed), what)
        if label is not None:
            taken = [column.name for output in outputs.values() for column in output.columns]
            roles.ask_about_labels(table, label, taken)
            roles.ask_about_items(table, next(iter(outputs.values())))
            _limit_labels(table, label)
            cells[_LABEL], played["label"] = ("classes", label), label.name
        cells |= _design(table, played, ids, need)
        frame = table.select(*extras, **cells)
        if reading.get("lower_is_positive"):
            frame = frame.with_columns(0 - nw.col(span.column) for span in spans.values())
        if by_position := need.named and ids is None:
            frame = frame.with_columns(nw.col(POSITION).cast(nw.Int64).alias(ITEM))
        account = replace(
            account,
            roles={**played, **account.roles},
            negated=bool(reading.get("lower_is_positive")),
        )
        scores = LazyScores(
            frame=frame, engine=table.engine, account=account, spans=spans, names=ClassNames()
        )
        return cls(
            table=table,
            reading=reading,
            need=need,
            scores=scores,
            columns=frozenset(cells),
            has_ids=ids is not None,
            by_position=by_position,
        )

    @property
    def frame(self) -> Frame:
        return self.scores.frame

    def widened(self) -> Self:
        """A long table with a column for each model, which is null in the other models' rows."""
        table, span = self.table, self.scores.span
        models = table.distinct(table.head.require("model"), most=MOST_MODELS).sort("c0")["c0"]
        texts = id_texts(models)
        if texts.has_nulls():
            raise CrywolfError(
                f"{table.account.source} has a row with no model.", "Fill it in, or drop the row."
            )
        known = texts.unique(maintain_order=True).to_list()
        names = roles.chosen_models(known, self.need.models, table.account.source)
        spans = {name: replace(span, column=f"{SCORE} of {at}") for at, name in enumerate(names)}
        columns = {
            each.column: nw.when(among(nw.col(_MODEL), models.filter(texts == name))).then(
                span.column
            )
            for name, each in spans.items()
        }
        frame = self.frame.with_columns(**columns).drop(_MODEL, span.column)
        return replace(self, scores=replace(self.scores, frame=frame, spans=spans))

    def merged(self, *, widened: bool = False) -> Self:
        """One row for each item. A blank label agrees with any, as all blanks do if `widened`."""
        frame, account = self.frame, self.scores.account
        if _LABEL in self.columns:
            counted = frame.group_by(_LABEL).agg(nw.len()).head(MOST_CLASSES + 2)
            found = self.table.engine.collect(counted)
            codes, classes = self._classes(found)
            if found[_LABEL].dtype == pl.String and classes:
                spelt = (
                    nw.when(among(nw.col(_LABEL), found[_LABEL].filter(codes == code))).then(
                        nw.lit(name)
                    )
                    for code, name in enumerate(classes)
                )
                frame = frame.with_columns(nw.coalesce(spelt).alias(_LABEL))
        frame, left = one_row_each(self.table, frame, account.used, lenient=widened)
        why = "that only add a model's score to an item" if widened else "repeated"
        account = account.without(account.used - left, why)
        return replace(self, scores=replace(self.scores, frame=frame, account=account))

    def usable(self) -> LazyScores:
        """Labels as `POSITIVE`, and no row that has no weight, or should have no score."""
        scores, missing = self.scores, self.reading.get("missing", "error")
        found, labels = self._survey(), None
        frame, account = scores.frame, scores.account
        if _LABEL in self.columns:
            labels = self._labels(found)
            frame, found = self._without_idle(labels, found)
            account = account.without(account.used - int(found["len"].sum()), "with no label")
        totals = found.select(pl.exclude(_LABEL)).sum().row(0, named=True)
        if totals["faulty"] or (missing == "error" and totals["unscored"]):
            self._refuse(frame, totals)
        account = account.without(totals["weightless"], "with zero weight")
        frame = frame.filter(self._weighted) if totals["weightless"] else frame
        lacking = {name: totals[f"unscored {span.column}"] for name, span in scores.spans.items()}
        dropped = missing == "drop" or account.used in lacking.values()
        if totals["unscored"] and dropped:
            account = account.without(totals["unscored"], "with no score")
            frame = frame.filter(~self._unscored)
        elif totals["unscored"]:
            for name, number in lacking.items():
                whose = f" from {listing([name])}" if self.need.several else ""
                account = account.remarking(number, f"with no score{whose}, sent to review")
            frame = frame.with_columns(nw.col(self._score_columns).fill_null(-np.inf))
        require_rows(account)
        spans = {
            name: replace(span, low=_end(found, "low", span), high=_end(found, "high", span))
            for name, span in scores.spans.items()
        }
        scores = replace(scores, frame=frame, account=account, spans=spans)
        if labels is None:
            return scores
        used = pl.col("len") - pl.col("weightless") - pl.col("unscored") * int(dropped)
        return self._labelled(scores, labels, found.with_columns(len=used))

    @property
    def _score_columns(self) -> list[str]:
        return [span.column for span in self.scores.spans.values()]

    @property
    def _unscored(self) -> nw.Expr:
        return _any([nw.col(name).is_null() for name in self._score_columns])

    @property
    def _weighted(self) -> nw.Expr:
        return (nw.col(WEIGHT) > 0).fill_null(False)

    def _faults(self) -> list[nw.Expr]:
        faults = [nw.col(name).abs() == np.inf for name in self._score_columns]
        if WEIGHT in self.columns:
            faults.append(~nw.col(WEIGHT).is_between(0, np.inf, "left").fill_null(False))
        return [*faults, nw.col(ITEM).is_null()] if self.has_ids else faults

    def _survey(self, frame: Frame | None = None) -> pl.DataFrame:
        """One pass: a row of counts and ranges for each distinct label."""
        frame, names = self.frame if frame is None else frame, self._score_columns
        flags = {"faulty": _any(self._faults()), "unscored": self._unscored}
        if len(names) > 1:
            flags |= {f"unscored {name}": nw.col(name).is_null() for name in names}
        ranged = {name: nw.col(name) for name in names}
        if WEIGHT in self.columns:
            flags = {n: f if n == "faulty" else f & self._weighted for n, f in flags.items()}
            flags["weightless"] = ~self._weighted
            ranged = {name: nw.when(self._weighted).then(each) for name, each in ranged.items()}
        by = _LABEL if _LABEL in self.columns else None
        found = self.table.engine.survey(frame, by, flags, ranged, most=MOST_CLASSES + 2)
        found = found if WEIGHT in self.columns else found.with_columns(weightless=0)
        return (
            found
            if len(names) > 1
            else found.with_columns(found["unscored"].alias(f"unscored {names[0]}"))
        )

    def _classes(self, found: pl.DataFrame) -> tuple[Ints, tuple[str, ...]]:
        """The class of each distinct label, or -1 for no label; and the classes."""
        sheet = self.table.head
        what = f"Column {listing([self.scores.account.roles['label']])} of {sheet.account.source}"
        limit_classes(found[_LABEL].count(), what)
        return merge_spellings(
            found[_LABEL].to_list(),
            found["len"].to_numpy(),
            named=self.reading.get("positive"),
            typed=sheet.typed,
            judged=True,
        )

    def _labels(self, found: pl.DataFrame) -> "_Labels":
        codes, classes = self._classes(found)
        if not classes:
            require_rows(self.scores.account.without(self.scores.account.used, "with no label"))
        chosen, names = positive_classes(classes, self.reading.get("positive"))
        cells = found[_LABEL]
        return _Labels(
            positive=cells.filter(np.append(chosen, False)[codes]),
            blank=cells.filter(codes < 0),
            classes=classes,
            negatives=[name for name, each in zip(classes, chosen, strict=True) if not each],
            names=names,
        )

    def _without_idle(self, labels: "_Labels", found: pl.DataFrame) -> tuple[Frame, pl.DataFrame]:
        """A row with no label is no part of the sample if it also lacks its weight or score."""
        blanks = found.filter(pl.col(_LABEL).is_in(labels.blank.implode(), nulls_equal=True))
        lacks = [nw.col(WEIGHT).is_null()] if WEIGHT in self.columns else []
        lacks += [self._unscored] if self.reading.get("missing") != "review" else []
        idle = blanks.select("faulty", "unscored").to_numpy().any()
        if not lacks or not idle or self.reading.get("blank") == "negative":
            return self.frame, found
        frame = self.frame.filter(~(among(nw.col(_LABEL), labels.blank) & _any(lacks)))
        return frame, self._survey(frame)

    def _labelled(self, scores: LazyScores, labels: "_Labels", found: pl.DataFrame) -> LazyScores:
        """Unknown labels are left out only at the user's word that they are blank at random."""
        reading, frame, account = self.reading, scores.frame, scores.account
        is_blank = found[_LABEL].is_in(labels.blank.implode(), nulls_equal=True)
        is_positive = found[_LABEL].is_in(labels.positive.implode(), nulls_equal=True)
        counts, codes = found["len"].to_numpy(), -is_blank.to_numpy().astype(int)
        blanks = blank_counts(found[_LABEL].to_list(), counts, codes, "with no label")
        blanks = {why: number for why, number in blanks.items() if number}
        frame = frame.with_columns(
            among(nw.col(_LABEL), labels.positive).cast(nw.Int64).alias(POSITIVE)
        )
        negatives = int(found["len"].filter(~is_blank & ~is_positive).sum())
        account = account.with_negatives(negatives, labels.negatives)
        sampling = f"taken to be a {'weighted ' * (WEIGHT in self.columns)}random sample"
        if blanks and reading.get("blank") == "negative":
            for why, number in blanks.items():
                account = account.remarking(number, f"{why}, taken as negative")
        elif blanks:
            require_rows(account.without(sum(blanks.values()), "with no label"))
            unknown, found = among(nw.col(_LABEL), labels.blank), found.filter(~is_blank)
            is_positive = is_positive.filter(~is_blank)
            frame = frame.with_columns(unknown.cast(nw.Int64).alias(UNLABELLED))
            if reading.get("random_sample"):
                require_random(replace(scores, frame=frame), labels.classes, reading)
                frame = frame.filter(~unknown).drop(UNLABELLED)
                sampling = "declared a random part of the rows"
                for why, number in blanks.items():
                    account = account.without(number, why)
            else:
                sampling = "not known to be a random part of the rows"
                for why, number in blanks.items():
                    account = account.remarking(number, f"{why}, counted against the model")
        account = replace(account, sampling=sampling)
        scores = replace(scores, frame=frame.drop(_LABEL), account=account, names=labels.names)
        if not reading.get("human_labels"):
            unasked = self.need.several and self.need.models is None
            ask_about_cuts(scores, found, is_positive, labels.classes, unasked=unasked)
        return scores

    def _refuse(self, frame: Frame, totals: Mapping[str, int]) -> NoReturn:
        """Raise the error of the first row at fault."""
        unscored = self._unscored & self._weighted if WEIGHT in self.columns else self._unscored
        wrong = _any(self._faults()) if totals["faulty"] else unscored
        row = self.table.engine.collect(frame.filter(wrong).head(1)).row(0, named=True)
        where, negated = self.table.where(row), self.scores.account.negated
        if self.has_ids and row[ITEM] is None:
            column = listing([self.scores.account.roles["item"]])
            raise CrywolfError(
                f"{where} has no item in column {column}.", "Fill it in, or delete the row."
            )
        if (weight := row.get(WEIGHT, 1)) is None or not 0 <= weight < np.inf:
            raise CrywolfError(
                f"{where} has {'no weight' if weight is None else f'the weight {weight:g}'}.",
                "Give each row the number of items that it stands for: zero or more.",
            )
        for name, span in self.scores.spans.items():
            whose, score = f"For {listing([name])}, " * self.need.several, row[span.column]
            if score is not None and np.isinf(score):
                raise CrywolfError(
                    f"{whose}{where} has the score {-score if negated else score}.",
                    "Replace it with a finite number beyond every other score.",
                )
            if score is None and not totals["faulty"]:
                number = totals[f"unscored {span.column}"]
                others = f" (the first of {number:,} without one)" * (number > 1)
                raise CrywolfError(
                    f"{whose}{where} has no score{others}.",
                    f"Leave such rows out with {option('missing', 'drop')}, or count them as sent "
                    f"to people with {option('missing', 'review')}.",
                )
        raise self.scores.changed()


@dataclass(frozen=True, kw_only=True)
class _Labels:
    """The distinct cells that are `positive` or `blank`, and the classes that the cells spell."""

    positive: pl.Series
    blank: pl.Series
    classes: Sequence[str]
    negatives: Sequence[str]
    names: ClassNames


def _ids(table: Table, need: Need) -> pl.Series | None:
    """The item column. Where items need names, an index serves if it tells the rows apart."""
    sheet, engine = table.head, table.engine
    if (ids := sheet.find("item")) is not None:
        return ids
    if need.named and (index := sheet.ids(any_name=need.each_once)) is not None:
        frame = table.select(item=("ids", index))
        if not engine.has_repeats(frame, ITEM, table.account.used, exact=need.each_once):
            return index
    is_long = sheet.find("model") is not None and need.several
    by_position = engine.ordered and OTHER_MODELS not in table.account.left_out
    return sheet.require("item") if is_long or (need.named and not by_position) else None


def _design(
    table: Table, played: dict[str, str], ids: pl.Series | None, need: Need
) -> dict[str, Cells]:
    """The ids, weights and groups. Their columns are added to `played`."""
    sheet, cells = table.head, dict[str, Cells]()
    if need.parts:
        cells[PART] = "ids", sheet.frame.select(need.parts).hash_rows()
    if ids is not None and need.parts:
        # One item may be in several slices, as when two rules fire on it.
        ids = (id_texts(ids) + " in " + sheet.frame[need.parts[0]]).rename(ids.name)
    if ids is not None:
        cells[ITEM] = "hashed ids" if need.named else "ids", ids
    roles.ask_about_weights(table)
    if (weights := roles.weight_column(sheet)) is not None:
        cells[WEIGHT], played["weight"] = ("numbers", weights), weights.name
    if (groups := group_names(sheet)) is not None:
        cells[GROUP] = "keys", groups
        played |= {role: column.name for role, column in group_columns(sheet).items()}
    return cells


def _limit_labels(table: Table, label: pl.Series) -> None:
    """Do not let an engine group by scores or ids."""
    if len(label) and (first := label.head(200)).dtype != pl.Object and first.n_unique() > 100:
        some = table.select(label=("classes", label)).select(_LABEL).head(20_000)
        what = f"The start of column {listing([label.name])} of {table.account.source}"
        limit_classes(table.engine.collect(some)[_LABEL].n_unique(), what)


def one_row_each(
    table: Table, frame: Frame, rows: int, *, lenient: bool = False
) -> tuple[Frame, int]:
    """Each item's rows as one, and how many are left. They must agree, but for `lenient` blanks."""
    engine = table.engine
    facts = [name for name in frame.columns if name not in (ITEM, POSITION, PART)]
    blanks = facts if lenient else [_LABEL]
    merged = engine.by_key(frame, ITEM, rows, lambda part: _merged(part, facts, blanks))
    examples = {name: nw.when(nw.col(f"{name} differs")).then(nw.col(ITEM)).min() for name in facts}
    found = engine.collect(merged.select(nw.len(), **examples)).row(0, named=True)
    if (name := next((name for name in facts if found[name] is not None), None)) is None:
        return merged.drop([f"{name} differs" for name in facts]), found["len"]
    own = engine.collect(frame.filter(nw.col(ITEM) == found[name]).head(100_000))
    own = own.drop_nulls(name) if name in blanks else own
    other = own.filter(pl.col(name).ne_missing(own[name][0])).vstack(own).row(0, named=True)
    here, there = (table.where({**row, ITEM: None}) for row in (other, own.row(0, named=True)))
    earlier = f" of {there.removeprefix(table.account.source + ', ')}" * (here != there)
    raise CrywolfError(
        f"{here} repeats the item {listing([str(found[name])])}{earlier} with another "
        f"{name.split()[0]}.",
        "Keep one row for each item. If that column does not hold the items' ids, name the one "
        f"that does with {naming('item')}.",
    )


def _merged(frame: Frame, facts: Sequence[str], lenient: Sequence[str]) -> Frame:
    sums = {f"least {name}": nw.col(name).min() for name in facts}
    differs = {name: nw.col(name) != nw.col(f"least {name}") for name in facts}
    for name in (name for name in facts if name not in lenient):
        sums[f"filled {name}"] = nw.col(name).count()
        differs[name] |= nw.col(f"filled {name}").is_between(0, nw.col("len"), "none")
    first = {name: nw.col(name).min() for name in (POSITION, PART) if name in frame.columns}
    items = frame.group_by(ITEM).agg(nw.len(), *(nw.col(n).max() for n in facts), **sums, **first)
    return items.select(ITEM, *facts, *first, **{f"{n} differs": d for n, d in differs.items()})


def _none_skipped(scores: LazyScores) -> bool:
    """Whether the positions in `ITEM` are all there."""
    account = scores.account
    if not account.left_out or not set(account.left_out) <= {"empty", "above the header", TRAINED}:
        return not account.left_out
    last = scores.engine.collect(scores.frame.select(nw.col(ITEM).max())).item()
    return bool(last < account.used)


def _any(conditions: list[nw.Expr]) -> nw.Expr:
    return nw.any_horizontal(conditions, ignore_nulls=True)


def _end(found: pl.DataFrame, end: str, span: Span) -> float:
    ends = found[f"{end} {span.column}"].drop_nulls().to_numpy()
    return float((ends.min() if end == "low" else ends.max()) if len(ends) else 0)
