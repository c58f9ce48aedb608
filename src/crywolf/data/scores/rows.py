"""What becomes of each row of a table of scores. Every rule is here once, for every engine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NoReturn, TypeVar

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.cells import blank_counts, id_texts, tally
from crywolf.data.classes import (
    NO_LABEL,
    SKIP,
    class_key,
    limit_classes,
    merge_spellings,
    positive_classes,
)
from crywolf.data.engines.engine import (
    GROUP,
    ITEM,
    PART,
    POSITION,
    POSITIVE,
    SCORE,
    UNLABELLED,
    WEIGHT,
    Frame,
    LazyScores,
    Survey,
    among,
)
from crywolf.data.engines.strata import DRAW, OWN, RANDOM, STRATUM, UNDRAWN
from crywolf.data.limits import MOST_MODELS, require_rows
from crywolf.data.roles import HEAD, naming, playing, question, says
from crywolf.data.scores import LabelReading, Need
from crywolf.data.scores.layout import (
    LABEL,
    MODEL,
    OTHER_MODELS,
    Layout,
    split_columns,
    training_rows,
)
from crywolf.data.scores.outputs import chosen_models, model_column, other_models
from crywolf.data.scores.sampling import ask_about_cuts, may_be_cut, require_random
from crywolf.data.scores.strata import with_draws
from crywolf.data.sheet import all_differ
from crywolf.data.table import Table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Bools, Ints

TRAINED = "from the training side"
_Table = TypeVar("_Table", bound=Table)


def narrowed(table: _Table, reading: LabelReading, need: Need) -> tuple[_Table, dict[str, str]]:
    """The table without training rows and other models' rows; and the columns that told them."""
    require_rows(table.account)
    table, played = without_training(table) if need.unseen else (table, {})
    sheet, model = table.head, reading.get("model")
    if sheet.find("model") is not None or (model and not model_column(sheet, reading, need)):
        models = sheet.require("model")
        played["model"], model = models.name, model or need.usual_model
        if not need.several and len(found := other_models(table, models, model)):
            table = table.without(models, found["c0"], int(found["len"].sum()), OTHER_MODELS)
    return table, played


def without_training(table: _Table) -> tuple[_Table, dict[str, str]]:
    """The table without the rows that the model was trained on; and any column that marked some."""
    require_rows(table.account)
    played = {}
    for column in split_columns(table.head):
        found = training_rows(table, table.head.frame[column.name])
        if (number := int(found["len"].sum())) == table.account.used:
            raise question(
                f"Every row of {table.account.source} is marked as training data, in column "
                f"{listing([column.name])}.",
                {"these are such": playing("split", None)},
                "Give items that the model was not trained on.",
            )
        if number:
            table = table.without(column, found["c0"], number, TRAINED)
            played["split"] = column.name
    return table, played


def checked(
    table: Table, layout: Layout, frame: Frame, reading: LabelReading, need: Need
) -> LazyScores:
    """The usable rows of `frame`, which has the layout's cells of a table that `narrowed` gave."""
    engine, has_ids = table.engine, ITEM in layout.cells
    if layout.account.negated:
        frame = frame.with_columns(nw.col([s.column for s in layout.spans.values()]) * -1 + 0)
    if layout.recoded:
        frame = frame.with_columns(*layout.recoded)
    if by_position := need.named and not has_ids:
        frame = frame.with_columns(nw.col(POSITION).cast(nw.Int64).alias(ITEM))
    scores = LazyScores(
        frame=frame, engine=engine, account=layout.account, spans=layout.spans, names=ClassNames()
    )
    rows = _Rows(table, reading, need, frozenset(layout.cells))
    if MODEL in layout.cells:
        scores = rows.merged(rows.widened(scores), widened=True)
    elif has_ids and engine.has_repeats(frame, ITEM, scores.account.used, exact=need.each_once):
        scores = rows.merged(scores)
    scores = rows.usable(scores)
    return replace(scores, positions=_none_skipped(scores)) if by_position else scores


def untouched(
    table: Table, layout: Layout, rows: pl.DataFrame, reading: LabelReading, need: Need
) -> tuple[pl.DataFrame, Account, ClassNames] | None:
    """What `checked` would give for rows in memory, where no rule has anything to do; or None.

    That is the usual case, and its queries would take longer than reading a small file does.
    """
    scores, account = [rows[span.column] for span in layout.spans.values()], layout.account
    if account.negated or MODEL in rows or any(c.has_nulls() for c in rows if c.name != GROUP):
        return None
    numbers = [each.to_numpy() for each in scores]
    weights = rows[WEIGHT].to_numpy() if WEIGHT in rows else np.ones(1)
    if not (all(np.isfinite(each).all() for each in (*numbers, weights)) and weights.min() > 0):
        return None
    if DRAW in rows or STRATUM in rows:
        return None
    if ITEM in rows and not all_differ(rows[ITEM]):
        return None
    if LABEL not in rows:
        return rows, account, ClassNames()
    rules = _Rows(table, reading, need, frozenset(layout.cells))
    cells, sizes = tally(rows[LABEL])
    labels = rules.labels(cells, sizes, account)
    if (labels.codes < 0).any():
        return None
    positive, names, account = rules.sides(labels, sizes, account)
    chosen = cells.filter(positive)
    is_positive = rows[LABEL] == chosen if len(chosen) == 1 else rows[LABEL].is_in(chosen.implode())
    first = is_positive.head(HEAD).to_numpy()
    doubted = [] if says(account.roles["label"], "truth") else [each[:HEAD] for each in numbers]
    if may_be_cut(doubted, first, labels.classes):
        return None
    return rows.hstack([is_positive.rename(POSITIVE)]), account, names


@dataclass(frozen=True)
class _Labels:
    """The distinct `cells` of the labels, the class of each (-1 for none), and the classes."""

    cells: pl.Series
    codes: Ints
    classes: tuple[str, ...]

    @property
    def skips(self) -> Bools:
        """The cells of items that were drawn and seen. They may be the hard ones, so they stay."""
        said = [SKIP.fullmatch(class_key(cell)) is not None for cell in self.cells]
        return np.logical_and(said, self.codes < 0)

    def among(self, wanted: Bools) -> nw.Expr:
        """Whether each row's label is one of the cells that are `wanted`."""
        return among(nw.col(LABEL), self.cells.filter(wanted))


@dataclass(frozen=True)
class _Rows:
    """The rules for one reading of a table. `columns` are the roles that it fills."""

    table: Table
    reading: LabelReading
    need: Need
    columns: frozenset[str]

    def widened(self, scores: LazyScores) -> LazyScores:
        """A long table with a column for each model, which is null in the other models' rows."""
        table, span, source = self.table, scores.span, scores.account.source
        models = table.distinct(table.head.require("model"), most=MOST_MODELS).sort("c0")["c0"]
        texts = id_texts(models)
        if texts.has_nulls():
            raise CrywolfError(f"{source} has a row with no model.", "Fill it in, or drop the row.")
        known = texts.unique(maintain_order=True).to_list()
        spans, columns = {}, {}
        for at, name in enumerate(chosen_models(known, self.need.models, source)):
            spans[name] = replace(span, column=f"{SCORE} of {at}")
            own = among(nw.col(MODEL), models.filter(texts == name))
            columns[spans[name].column] = nw.when(own).then(span.column)
        frame = scores.frame.with_columns(**columns).drop(MODEL, span.column)
        return replace(scores, frame=frame, spans=spans)

    def merged(self, scores: LazyScores, *, widened: bool = False) -> LazyScores:
        """One row for each item. A blank label agrees with any, as all blanks do if `widened`."""
        frame, account = scores.frame, scores.account
        if LABEL in self.columns:
            found = scores.engine.survey(frame, LABEL, {}, {})
            labels = self.labels(found.values, found.sizes, account)
            if labels.cells.dtype == pl.String and labels.classes:
                spelt = (
                    nw.when(labels.among(labels.codes == code)).then(nw.lit(name))
                    for code, name in enumerate(labels.classes)
                )
                frame = frame.with_columns(nw.coalesce(spelt).alias(LABEL))
        frame, left = merged_rows(self.table, frame, account.used, lenient=widened)
        why = "that only add a model's score to an item" if widened else "repeated"
        return replace(scores, frame=frame, account=account.without(account.used - left, why))

    def usable(self, scores: LazyScores) -> LazyScores:
        """No row that has no weight or should have no score, and the labels as `POSITIVE`."""
        missing, found = self.reading.get("missing", "error"), self._survey(scores)
        if LABEL in self.columns and (fewer := self._without_idle(scores, found)) is not None:
            found = self._survey(fewer)
            idle = scores.account.used - int(found.sizes.sum())
            scores = replace(fewer, account=scores.account.without(idle, "with no label"))
        if found.total("faulty") or (missing == "error" and found.total("unscored")):
            self._refuse(scores, found)
        frame, account = scores.frame, scores.account
        sizes = found.sizes - found.flagged.get("weightless", 0)
        if weightless := found.total("weightless"):
            frame, account = (
                frame.filter(_WEIGHTED),
                account.without(weightless, "with zero weight"),
            )
        if found.total("unscored"):
            lacking = self._lacking(scores)
            unscored = (max if self.need.labelled else min)(lacking.values())
            if missing == "drop" or unscored == account.used:
                account = account.without(found.total("unscored"), "with no score")
                frame, sizes = frame.filter(~_unscored(scores)), sizes - found.flagged["unscored"]
            else:
                for name, number in lacking.items():
                    whose = f" from {listing([name])}" * self.need.several
                    account = account.remarking(number, f"with no score{whose}, sent to review")
                frame = frame.with_columns(_every_score(scores).fill_null(-np.inf))
        require_rows(account)
        spans = {
            name: replace(span, low=found.ranges[span.column][0], high=found.ranges[span.column][1])
            for name, span in scores.spans.items()
        }
        scores = replace(scores, frame=frame, account=account, spans=spans)
        if LABEL not in self.columns:
            return scores
        return self._labelled(scores, self.labels(found.values, found.sizes, account), sizes)

    def _faults(self, scores: LazyScores) -> nw.Expr:
        faults = [_every_score(scores).abs() == np.inf]
        if WEIGHT in self.columns:
            faults.append(~nw.col(WEIGHT).is_between(0, np.inf, "left").fill_null(False))
        return _any([*faults, nw.col(ITEM).is_null()] if ITEM in self.columns else faults)

    def _counts(self, flag: nw.Expr) -> nw.Expr:
        """A row with no weight is left out, whatever else it lacks."""
        return flag & _WEIGHTED if WEIGHT in self.columns else flag

    def _survey(self, scores: LazyScores) -> Survey:
        flags = {"faulty": self._faults(scores), "unscored": self._counts(_unscored(scores))}
        ranged: dict[str, nw.Expr | None] = {span.column: None for span in scores.spans.values()}
        if WEIGHT in self.columns:
            flags["weightless"] = ~_WEIGHTED
            ranged = {name: nw.when(_WEIGHTED).then(name) for name in ranged}
        by = LABEL if LABEL in self.columns else None
        return scores.engine.survey(scores.frame, by, flags, ranged)

    def _lacking(self, scores: LazyScores) -> dict[str, int]:
        """How many rows each model has no score for."""
        flags = {s.column: self._counts(nw.col(s.column).is_null()) for s in scores.spans.values()}
        found = scores.engine.survey(scores.frame, None, flags, {})
        return {name: found.total(span.column) for name, span in scores.spans.items()}

    def labels(self, cells: pl.Series, sizes: Ints, account: Account) -> _Labels:
        """The classes that the distinct `cells` of the labels spell."""
        limit_classes(
            cells.count(), f"Column {listing([account.roles['label']])} of {account.source}"
        )
        named, typed = self.reading.get("positive"), self.table.head.typed
        found = merge_spellings(cells.to_list(), sizes, named=named, typed=typed, judged=True)
        return _Labels(cells, *found)

    def sides(
        self, labels: _Labels, sizes: Ints, account: Account
    ) -> tuple[Bools, ClassNames, Account]:
        """Which distinct cells are positive, what to call the two sides, and the account."""
        chosen, names = positive_classes(labels.classes, self.reading.get("positive"))
        positive = np.append(chosen, False)[labels.codes]
        negatives = [name for name, each in zip(labels.classes, chosen, strict=True) if not each]
        account = account.with_negatives(
            int(sizes[~positive & (labels.codes >= 0)].sum()), negatives
        )
        sampling = f"taken to be a {'weighted ' * (WEIGHT in self.columns)}random sample"
        return positive, names, replace(account, sampling=sampling)

    def _without_idle(self, scores: LazyScores, found: Survey) -> LazyScores | None:
        """A row with no label is no part of the sample if it also lacks its weight or score."""
        lacks = [nw.col(WEIGHT).is_null()] if WEIGHT in self.columns else []
        lacks += [_unscored(scores)] if self.reading.get("missing") != "review" else []
        lacking = found.flagged["faulty"] + found.flagged["unscored"]
        if not (lacks and lacking.any()) or self.reading.get("blank") == "negative":
            return None
        labels = self.labels(found.values, found.sizes, scores.account)
        if not lacking[labels.codes < 0].any():
            return None
        idle = labels.among(labels.codes < 0) & _any(lacks)
        return replace(scores, frame=scores.frame.filter(~idle))

    def _labelled(self, scores: LazyScores, labels: _Labels, sizes: Ints) -> LazyScores:
        """Unknown labels are left out only at the user's word that they are blank at random."""
        reading, account, blank = self.reading, scores.account, labels.codes < 0
        counted = blank_counts(labels.cells.to_list(), sizes, labels.codes, "with no label")
        blanks = {why: number for why, number in counted.items() if number}
        if reading.get("blank") != "negative" or not labels.classes:
            require_rows(account.without(sum(blanks.values()), "with no label"))
        positive, names, account = self.sides(labels, sizes, account)
        frame = scores.frame.with_columns(labels.among(positive).cast(nw.Int64).alias(POSITIVE))
        if {DRAW, STRATUM} & self.columns:
            frame, account = self._of_a_pool(replace(scores, frame=frame, account=account), labels)
            sizes = sizes * ~blank
        elif blanks and reading.get("blank") == "negative":
            for why, number in blanks.items():
                account = account.remarking(number, f"{why}, taken as negative")
        elif blanks:
            frame = frame.with_columns(labels.among(blank).cast(nw.Int64).alias(UNLABELLED))
            sizes = sizes * ~blank
            if reading.get("random_sample"):
                require_random(replace(scores, frame=frame), labels.classes, reading)
                undrawn = blank & ~labels.skips
                frame = frame.filter(~labels.among(undrawn))
                frame = frame if labels.skips.any() else frame.drop(UNLABELLED)
                pool = None if WEIGHT in self.columns else account.used
                account = replace(account, sampling="declared a random part of the rows", pool=pool)
                codes = np.where(undrawn, -1, 0)
                for why in blank_counts(labels.cells.to_list(), sizes, codes, "with no label"):
                    account = account.without(blanks.pop(why, 0), why)
            else:
                account = replace(account, sampling="not known to be a random part of the rows")
            for why, number in blanks.items():
                account = account.remarking(number, f"{why}, counted against the model")
        scores = replace(scores, frame=frame.drop(LABEL), account=account, names=names)
        if not reading.get("human_labels"):
            sides = int(sizes[positive].sum()), int(sizes[~positive].sum())
            unasked = self.need.several and self.need.models is None
            ask_about_cuts(scores, sides, labels.classes, unasked=unasked)
        return scores

    def _of_a_pool(self, scores: LazyScores, labels: _Labels) -> tuple[Frame, Account]:
        """Every row with its `DRAW`. `blank` and `random_sample` speak of the drawn ones."""
        blank, roles = labels.among(labels.codes < 0), scores.account.roles
        answered = np.array([class_key(cell) not in NO_LABEL for cell in labels.cells])
        frame = with_draws(scores.frame, labels.among(answered | (labels.codes >= 0)))
        if self.reading.get("blank") == "negative":
            blank &= nw.col(DRAW) == UNDRAWN
        elif self.reading.get("random_sample"):
            undrawn = labels.among((labels.codes < 0) & ~labels.skips)
            frame = frame.with_columns(nw.when(undrawn).then(UNDRAWN).otherwise(DRAW).alias(DRAW))
        frame = frame.with_columns(blank.cast(nw.Int64).alias(UNLABELLED))
        flags = {"random": nw.col(DRAW) == RANDOM, "own": nw.col(DRAW) == OWN}
        flags["unknown"] = (nw.col(UNLABELLED) == 1) & (nw.col(DRAW) != UNDRAWN)
        found, account = scores.engine.survey(frame, None, flags, {}), scores.account
        drawn, own, unknown = map(found.total, flags)
        account = account.remarking(drawn, "drawn at random").remarking(own, "chosen otherwise")
        account = account.remarking(unknown, "of those with no label, counted against the model")
        account = account.remarking(account.used - drawn - own, "never labelled")
        sampling = "declared random" + f" where {listing([roles.get('random_rows')])} says so" * (
            DRAW in self.columns
        )
        if STRATUM in self.columns:
            sampling += f" within each stratum of {listing([roles['stratum']])}"
        return frame, replace(account, sampling=sampling, pool=account.used)

    def _refuse(self, scores: LazyScores, found: Survey) -> NoReturn:
        """Raise the error of the first row at fault."""
        faulty, account = found.total("faulty"), scores.account
        wrong = self._faults(scores) if faulty else self._counts(_unscored(scores))
        row = scores.engine.collect(scores.frame.filter(wrong).head(1)).row(0, named=True)
        where = self.table.where(row)
        if ITEM in self.columns and row[ITEM] is None:
            raise CrywolfError(
                f"{where} has no item in column {listing([account.roles['item']])}.",
                "Fill it in, or delete the row.",
            )
        if (weight := row.get(WEIGHT, 1)) is None or not 0 <= weight < np.inf:
            raise CrywolfError(
                f"{where} has {'no weight' if weight is None else f'the weight {weight:g}'}.",
                "Give each row the number of items that it stands for: zero or more.",
            )
        for name, span in scores.spans.items():
            whose, score = f"For {listing([name])}, " * self.need.several, row[span.column]
            if score is not None and np.isinf(score):
                raise CrywolfError(
                    f"{whose}{where} has the score {-score if account.negated else score}.",
                    "Replace it with a finite number beyond every other score.",
                )
            if score is None and not faulty:
                number = self._lacking(scores)[name]
                others = f" (the first of {number:,} without one)" * (number > 1)
                raise CrywolfError(
                    f"{whose}{where} has no score{others}.",
                    f"Leave such rows out with {option('missing', 'drop')}, or count them as sent "
                    f"to people with {option('missing', 'review')}.",
                    {"missing": "review"},
                )
        raise scores.changed()


_WEIGHTED = (nw.col(WEIGHT) > 0).fill_null(False)


def _every_score(scores: LazyScores) -> nw.Expr:
    return nw.col([span.column for span in scores.spans.values()])


def _unscored(scores: LazyScores) -> nw.Expr:
    return _any([_every_score(scores).is_null()])


def _any(conditions: list[nw.Expr]) -> nw.Expr:
    return nw.any_horizontal(conditions, ignore_nulls=True)


def merged_rows(
    table: Table, frame: Frame, rows: int, *, lenient: bool = False
) -> tuple[Frame, int]:
    """Each item's rows as one, and how many are left. They must agree, but for `lenient` blanks."""
    engine = table.engine
    facts = [name for name in frame.columns if name not in (ITEM, POSITION, PART)]
    blanks = facts if lenient else [LABEL]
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
    if DRAW in facts:  # A random item that the queue took too is the queue's.
        differs[DRAW] = nw.lit(False)
    for name in (name for name in facts if name not in (*lenient, DRAW)):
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
