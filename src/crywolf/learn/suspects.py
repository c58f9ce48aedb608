"""The labels most likely to be wrong.

The count of wrong labels is by confident learning (Northcutt, Jiang and Chuang, 2021). The
ranking, and the constants below, are judged by benchmarks/noisy_suspects.py.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from crywolf.data.features import AS_GIVEN, Features, read_features, with_texts
from crywolf.data.limits import limit
from crywolf.data.probabilities import (
    Predictions,
    has_probabilities,
    read_predictions,
    require_two_items,
)
from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.data.sources import is_table, read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.learn.blend import Blend, some_rows
from crywolf.metrics.goal import whole_number
from crywolf.results import HIDDEN, Account, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.words import Cell, Step, counted, percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


Probabilities = Callable[[slice | Ints], Floats]
"""Gives those of some items, so that a million rows need never be held twice."""

_FITTED_ROWS, _SURVEYED_ROWS = 10_000, 50_000
_FEWEST_TO_FIT, _CELLS_AT_ONCE = 200, 1 << 16
_FLOOR = 1e-6
_RECOGNISED = 0.2
"""A class is judged only if the model predicts it for this share of the items with its label."""
_DOUBLING = 0.1
"""A one-way confusion of this share of a class doubles the odds of that mistake."""
FEWEST_TO_LEARN, MOST_CLASSES_TO_LEARN = 20, 200
_LISTED = 200


@frozen
class Suspects(Result):
    """`items` has `item`, `suspicion`, `suggested` and `label`, the worst first.

    `suspicion` runs from 0 to 1 and is for ranking. `suggested` is the likeliest class, which for
    most items is their label. `noise` counts the `items` of each `likely` class that got each
    `label`, and their `share` of that class; `wrong` is the count where the two differ. Both are
    rough, and where the model predicts nothing they are empty and None. `agreement` is the share
    of labels that are also the suggested class. `seed` is None for given probabilities.
    Neither count doubts the labels of the `unjudged` classes, which the model seldom recognises.
    """

    title: ClassVar[str] = "Labels that may be wrong"

    wrong: int | None
    unjudged: tuple[str, ...]
    agreement: float
    classes: tuple[str, ...]
    seed: int | None
    noise: pl.DataFrame
    items: pl.DataFrame
    features: Features = field(metadata=HIDDEN)

    def with_texts(self) -> pl.DataFrame:
        """`items` with their texts, if they have any."""
        return with_texts(self.items, self.features)

    def sentences(self) -> list[str]:
        size = self.items.height
        if self.wrong is None:
            return [
                f"The model predicts these {counted(size, 'label')} no better than chance, so it "
                "cannot say which are wrong.",
                Step(
                    "Do not act on the list. Give better features, more labels or a better model."
                ),
            ]
        return [*self._on_unjudged(), *self._on_count(self.wrong, size)]

    def _on_unjudged(self) -> list[str]:
        if not self.unjudged:
            return []
        return [
            f"The model seldom recognises {listing(self.unjudged)}, so it cannot say how many "
            "of those labels are wrong.",
            "Those labels rank high whether they are wrong or only hard to learn, and are not "
            "counted or listed here. For items that should have had one, use `crywolf hidden`.",
        ]

    def _on_count(self, wrong: int, size: int) -> list[str]:
        if not wrong:
            return (
                []
                if self.unjudged
                else [f"None of the {counted(size, 'label')} stands out as wrong."]
            )
        worst = self._confusions().head(1).iter_rows()
        about = "Apart from those, roughly" if self.unjudged else "Roughly"
        return [
            f"{about} {wrong:,} of {counted(size, 'label')} ({percent(wrong / size)}) look wrong.",
            *(
                f'The commonest doubt is about "{label}" on items that look like "{likely}": '
                f"roughly {count:,}."
                for likely, label, count, _ in worst
            ),
            Step(
                "The model's own mistakes are among them, so have a person look before you change "
                "any. Start from the top of the list."
            ),
        ]

    def tables(self) -> list[Table]:
        judged = ~pl.col("label").is_in(self.unjudged)
        doubted = self.items.filter(judged, pl.col("suggested") != pl.col("label")).head(_LISTED)
        worst = [
            (str(item), label, suggested, Cell(f"{suspicion:.3f}", suspicion))
            for item, suspicion, suggested, label in doubted.iter_rows()
        ]
        noise = [
            (likely, label, whole(count), percent(share))
            for likely, label, count, share in self._confusions().head(_LISTED).iter_rows()
        ]
        tables = [
            Table("The most doubtful labels", ("Item", "Label", "Suggested", "Suspicion"), worst),
            Table("Noise between classes", ("Looks like", "Label", "Items", "Of its class"), noise),
        ]
        return [table for table in tables if table.rows and self.wrong is not None]

    def method(self) -> list[str]:
        return [
            "The given probabilities were rescaled to fit the labels. They must come from a model "
            "that was not trained on the item that it judges."
            if self.seed is None
            else "Each item was judged by a blend of models that saw neither it nor its group.",
            "Suspicion is the weight of the other classes against that of the label. A class "
            "counts for more where its clear items keep getting that label, and not the reverse.",
            "The noise counts items whose probability of another class is above the mean for that "
            "class's own items (confident learning). It has no interval: a weak model inflates it, "
            "and a mistake that is made every time does not show.",
        ]

    def chart(self) -> "Chart":
        """The commonest confusions."""
        from crywolf.charts.learn import noise_chart

        return noise_chart(self._confusions().to_dicts())

    def _confusions(self) -> pl.DataFrame:
        off = self.noise.filter(pl.col("likely") != pl.col("label"))
        return off.sort("items", descending=True, maintain_order=True)


@frozen
class SecondLook(Result):
    """`items` has each answered `item`, its old `label`, the `suggested` one and the `answer`.

    The answer is null where the raters are split. `queued` counts all the items sent, and `own`
    those that were answered only by a rater who had labelled them before.
    """

    title: ClassVar[str] = "A second look at doubtful labels"

    queued: int
    own: int
    items: pl.DataFrame

    def sentences(self) -> list[str]:
        changed = self._changed()
        as_suggested = (changed["answer"] == changed["suggested"]).sum()
        split = self.items["answer"].null_count()
        own = (
            f"For {self.own:,}, the rater who gave the label looked again, without seeing it. That "
            "catches a slip, but not a mistake that they would make every time."
        )
        return [
            f"A second look disagrees with {changed.height:,} of the "
            f"{counted(self.items.height, 'doubtful label')} seen, of {self.queued:,} queued.",
            *([f"The answer is the suggested class for {as_suggested:,}."] * bool(changed.height)),
            *([f"The raters are split on {split:,}."] * bool(split)),
            *([own] * bool(self.own)),
            "These items were picked for looking wrong, so they say nothing about the others.",
        ]

    def tables(self) -> list[Table]:
        rows = self._changed().select("item", "label", "answer").rows()
        return [Table("Disagreements", ("Item", "Label", "Second look"), rows)] if rows else []

    def method(self) -> list[str]:
        return ["Raters saw the items in random order, without the old or the suggested label."]

    def _changed(self) -> pl.DataFrame:
        return self.items.filter(pl.col("answer") != pl.col("label"))


@takes_series
def suspects(
    labels: Any,
    probabilities: Any = None,
    *,
    features: Any = None,
    classes: Sequence[object] | None = None,
    positive: object = None,
    use: Sequence[str] | None = None,
    groups: object = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> Suspects:
    """Rank labels by how likely they are to be wrong, and estimate the noise between classes.

    Give `probabilities` from a model that was not trained on these labels, or `features` (texts or
    numbers) to fit out-of-fold models to. `labels` may be a table that holds either. Named columns
    of probabilities are matched to classes by name. Others are in the order of `classes`, or else
    sorted as in scikit-learn, and refused if another order clearly fits better. A single column is
    the score of the `positive` class. `use` names feature columns, and `groups` share a fold.
    `encoding` is that of text files, and is detected by default.

    A lone table is searched for a column for each class (`spam`, `p_spam`, `prob_spam`, `P(spam)`
    or `spam_score`), then for a `score`, and failing both is learnt from. Two are joined by `item`.

    >>> labels = ["cat", "cat", "dog", "dog"]
    >>> found = cw.suspects(labels, [[0.9, 0.1], [0.05, 0.95], [0.2, 0.8], [0.1, 0.9]])
    >>> found.items.select("item", "label", "suggested").row(0)
    (1, 'cat', 'dog')
    """
    seed, columns = whole_number("seed", seed, least=0), columns or {}
    learning = features is not None or bool(use) or groups is not None
    if probabilities is not None and learning:
        raise CrywolfError(
            "Features and groups are for fitting a model, and probabilities are given.",
            "Give one or the other.",
        )
    if features is not None:
        read = read_features(
            features, labels, use=use, groups=groups, columns=columns, encoding=encoding
        )
        return _learnt(read, seed)
    if isinstance(labels, Features):
        return _learnt(labels, seed)
    if probabilities is None:
        if not is_table(labels):
            raise CrywolfError(
                "Labels alone cannot show which of them are wrong.",
                "Give a model's probabilities too, or features= to learn from.",
            )
        labels = read_table(labels, columns=columns, encoding=encoding)
        if learning or not has_probabilities(labels):
            return _learnt(read_features(labels, use=use, groups=groups), seed)
    given = read_predictions(
        labels,
        probabilities,
        classes=classes,
        positive=positive,
        columns=columns,
        encoding=encoding,
    )
    return _given(given, seed)


def _given(given: Predictions, seed: int) -> Suspects:
    labelled, notes = given.labelled, []
    names = labelled.classes
    better = better_order(given.values, labelled.labels, seed)
    if better is not None:
        problem = (
            f"The columns of probabilities were taken as {listing(names, most=20)}, and fit the "
            f"labels far better as {listing([names[code] for code in better], most=20)}."
        )
        if not given.by_name:
            raise CrywolfError(problem, f"Name the class of each with {option('classes')}.")
        notes.append(f"{problem} Check their names before you trust this list.")
    elif not given.by_name and not all(map(str.isdigit, names)):
        notes.append(
            f"The columns of probabilities have no names, and were taken as {listing(names)}. To "
            f"name them, use {option('classes')}."
        )
    probabilities = recalibrated(given.values, labelled.labels, seed)
    if memorised(given.values, labelled.labels):
        notes.append(
            "The model agrees with every label. If it was trained on them, it has learnt their "
            "errors too: give out-of-fold probabilities, or features."
        )
    return _ranked(replace(labelled, notes=tuple(notes)), probabilities, given.inputs, None)


def _learnt(features: Features, seed: int) -> Suspects:
    from crywolf.learn.models import FOLDS, out_of_fold  # Imports scikit-learn.

    features.require_labels()
    features = features.take(np.flatnonzero(features.labels >= 0), "with no label").accounted(
        AS_GIVEN
    )
    require_two_items(features)
    if len(features) < FEWEST_TO_LEARN:
        raise CrywolfError(
            f"{len(features)} labels are too few to learn from.",
            f"Give at least {FEWEST_TO_LEARN}, or a model's probabilities.",
        )
    fix = "Check that this is the column of labels, or give your own model's probabilities."
    limit(len(features.classes), MOST_CLASSES_TO_LEARN, "classes", features.account.source, fix)
    counts = np.bincount(features.labels, minlength=len(features.classes))
    if rare := [name for name, n in zip(features.classes, counts, strict=True) if n < FOLDS]:
        note = f"The classes {listing(rare)} are too rare to learn, so their labels look doubtful."
        features = replace(features, notes=(*features.notes, note))
    probabilities = out_of_fold(features, features.labels, seed)
    return _ranked(features, lambda rows: probabilities[:, rows], (features.account,), seed)


def _ranked(
    labelled: Features,
    probabilities: Probabilities,
    inputs: tuple[Account, ...],
    seed: int | None,
) -> Suspects:
    labels, names = labelled.labels, pl.Series(labelled.classes, dtype=pl.String)
    judged = judge(probabilities, labels, len(names))
    order, odds = worst_first(judged.odds)
    items = {
        "item": labelled.items.gather(order),
        "suspicion": odds / np.add(odds, 1, dtype=float),
        "suggested": names.gather(judged.suggested.take(order).astype(np.uint32)),
        "label": names.gather(labels.astype(np.int16).take(order).astype(np.uint32)),
    }
    likely, given = np.nonzero(judged.joint.round() * judged.informed)
    counts = judged.joint[likely, given]
    noise = {
        "likely": names.gather(likely),
        "label": names.gather(given),
        "items": counts.round().astype(int),
        "share": counts / judged.joint.sum(axis=1)[likely],
    }
    wrong = round(judged.joint.sum() - judged.joint.trace())
    return Suspects(
        items=pl.DataFrame(items),
        noise=pl.DataFrame(noise),
        wrong=wrong if judged.informed else None,
        unjudged=tuple(names.filter(judged.overlooked)),
        agreement=judged.agreement,
        classes=labelled.classes,
        seed=seed,
        features=labelled,
        notes=labelled.notes,
        inputs=inputs,
    )


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The `odds` against each label, and the class `suggested` for it.

    `joint` counts items by likely class and by label. `agreement` is the share whose label is
    the suggested one. The model is `informed` if it predicts labels better than chance, and
    an `overlooked` class is one that it seldom predicts even for the items with that label.
    """

    odds: Floats
    suggested: Ints
    joint: Floats
    agreement: float
    informed: bool
    overlooked: Bools


def better_order(values: Floats, labels: Ints, seed: int) -> Ints | None:
    """The class of each column of `values`, if another order fits beyond doubt."""
    rows = some_rows(len(labels), _FITTED_ROWS, seed)
    centred, labels = values[rows] - values[rows].mean(axis=0), labels[rows]
    size = values.shape[1]
    sums = np.array([np.bincount(labels, column, size) for column in centred.T]).T
    counts = np.bincount(labels, minlength=size)
    if (sums.diagonal() >= sums.max(axis=1)).all():
        return None
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    columns = linear_sum_assignment(sums + 1e-9 * np.eye(size), maximize=True)[1]
    every = np.arange(len(labels))
    gains = centred[every, columns[labels]] - centred[every, labels]
    moved = np.count_nonzero((columns != np.arange(size)) & (counts > 0))
    # The best of many orders gains something by luck. A handful of items can still be plain.
    luck = (2.5 + np.sqrt(moved * np.log(size))) * np.sqrt(gains @ gains)
    return columns.argsort() if gains.sum() > min(luck, 0.4 * len(labels)) else None


def memorised(values: Floats, labels: Ints) -> bool:
    first = slice(_FITTED_ROWS)
    if len(labels) < _FEWEST_TO_FIT or (values[first].argmax(axis=1) != labels[first]).any():
        return False
    return bool((values.argmax(axis=1) == labels).all())


def recalibrated(values: Floats, labels: Ints, seed: int) -> Probabilities:
    """A model that leans to one class would otherwise cast doubt on all the others."""
    size, classes = values.shape
    blend = Blend(np.ones(1, np.float32), np.zeros(classes, np.float32))
    if size >= _FEWEST_TO_FIT:
        rows = some_rows(size, _FITTED_ROWS, seed)
        blend = Blend.fitted(_log_odds(values[rows]), labels[rows])
    return lambda rows: blend.probabilities(_log_odds(values[rows]))


def judge(probabilities_of: Probabilities, labels: Ints, classes: int) -> Judged:
    """The odds that each label is wrong, and from a sample how the classes are confused."""
    size, step = len(labels), max(1, _CELLS_AT_ONCE // classes)
    rows = some_rows(size, _SURVEYED_ROWS, 0)
    lots = np.array_split(rows, 1 + len(rows) // step)
    sample = np.hstack([probabilities_of(lot) for lot in lots])
    counts = np.bincount(labels, minlength=classes)
    weights = _one_way_weights(sample, labels[rows])
    odds, suggested = np.empty(size, np.float32), np.empty(size, np.int16)
    for start in range(0, size, step):  # Lots this small stay in the processor's cache.
        lot = slice(start, start + step)
        part = sample[:, lot].copy() if len(rows) == size else probabilities_of(lot)
        given = labels[lot]
        own, rivals = _own(part, given), part * weights.take(given, axis=1)
        odds[lot] = rivals.sum(axis=0) / own
        best, rival = _largest(rivals)
        suggested[lot] = np.where(best > own, rival, given)
    gains = np.log(_own(sample, labels[rows]) * size / counts[labels[rows]])
    shares = _label_shares(sample, suggested[rows], labels[rows])
    # A rare class that is hard to learn looks just like one whose labels are nearly all wrong.
    overlooked = _overlooked(sample, labels[rows])
    shares[:, overlooked] = np.eye(classes)[:, overlooked]
    return Judged(
        odds=odds,
        suggested=suggested,
        joint=shares * counts,
        agreement=float(np.count_nonzero(suggested == labels) / size),
        overlooked=overlooked,
        informed=size < _FEWEST_TO_FIT or bool(gains.sum() > 2 * np.sqrt(gains @ gains)),
    )


def worst_first(odds: Floats) -> tuple[Ints, Floats]:
    """Positions by falling odds, ties by position, and their odds: all from one sort."""
    keys = np.empty((len(odds), 2), dtype="<u4")
    keys[:, 0], keys[:, 1] = np.arange(len(odds), dtype=np.uint32), ~odds.view(np.uint32)
    keys.view("<u8").ravel().sort()
    return keys[:, 0].astype(np.uint32), (~keys[:, 1]).view(np.float32)


def _own(probabilities: Floats, labels: Ints) -> Floats:
    return np.maximum(probabilities.take(labels * len(labels) + np.arange(len(labels))), 1e-30)


def _label_shares(probabilities: Floats, suggested: Ints, labels: Ints) -> Floats:
    """The share of each label that belongs to each class, among items that clear a class's bar.

    A class whose labels are clean has a higher bar, so each class is first scaled to its size.
    """
    classes, own = len(probabilities), _own(probabilities, labels)
    counts = np.bincount(labels, minlength=classes)
    usual = np.bincount(labels, own, classes) / np.maximum(counts, 1)
    bars = np.where(counts > 0, usual - _FLOOR, 0.5).astype(np.float32)[:, None]
    best, code = _largest(probabilities * (probabilities >= bars))
    sure = np.where(best > own, code, labels)[best > 0]
    tally = _tally(sure, labels[best > 0], classes).astype(float)
    tally *= (np.bincount(suggested, minlength=classes) / np.maximum(tally.sum(axis=1), 1))[:, None]
    tally[np.diag_indices(classes)] += tally.sum(axis=0) == 0
    shares: Floats = tally / tally.sum(axis=0)
    return shares


def _overlooked(probabilities: Floats, labels: Ints) -> Bools:
    tally = _tally(_largest(probabilities)[1], labels, len(probabilities))
    seldom: Bools = tally.diagonal() < _RECOGNISED * tally.sum(axis=0)
    return seldom & (len(labels) >= _FEWEST_TO_FIT)


def _one_way_weights(probabilities: Floats, labels: Ints) -> Floats:
    """How much each class counts against each label.

    Hard items are confused both ways. Where clear items of one class keep getting another's label,
    and not the reverse, the model has learnt that mistake and so understates it.
    """
    classes = len(probabilities)
    best, guess = _largest(probabilities)
    middles = np.zeros(classes)
    for code in np.flatnonzero(np.bincount(guess)):
        middles[code] = np.median(best[guess == code])
    clear = best >= middles[guess]
    tally = _tally(guess[clear], labels[clear], classes)
    totals = tally.sum(axis=1, keepdims=True) + 1
    shares, variances = tally / totals, (tally + 1) / totals**2
    excess = np.maximum(0, shares - shares.T - 2 * np.sqrt(variances + variances.T))
    weights: Floats = ((1 + excess / _DOUBLING) * (1 - np.eye(classes))).astype(np.float32)
    return weights


def _largest(rows: Floats) -> tuple[Floats, Ints]:
    """Each column's largest value and its row. Several times faster than `argmax` down columns."""
    best = rows.max(axis=0)
    return best, ((rows == best) * np.arange(len(rows), dtype=np.int16)[:, None]).max(axis=0)


def _tally(rows: Ints, columns: Ints, size: int) -> Ints:
    cells = rows.astype(np.intp) * size + columns
    return np.bincount(cells, minlength=size * size).reshape(size, size)


def _log_odds(values: Floats) -> Floats:
    odds: Floats = np.log(values.T.astype(np.float32, order="C") + np.float32(_FLOOR))
    return odds[None]
