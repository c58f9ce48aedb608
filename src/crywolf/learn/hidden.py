"""Positives that the experts missed: how many, and which (PU learning).

If a random share of the positives was found, then among items that are surely positive the share
marked as found is that detection rate (Elkan and Noto, 2008). It is read off a logistic curve with
a free ceiling. benchmarks/noisy_hidden.py and benchmarks/noisy_coverage.py judge the constants.

A random check settles what the data alone cannot. All the unlabelled items are put in one seeded
order. Those at its head are a random sample, and so are the first of any subset, such as the items
that a model acts on.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from crywolf.data.cells import positions_in
from crywolf.data.classes import class_key, positive_classes
from crywolf.data.features import Features, identified, read_features, with_texts
from crywolf.data.roles import Columns
from crywolf.data.scores import Need
from crywolf.data.scores.reading import read_scores
from crywolf.data.series import takes_series
from crywolf.data.sources import by_item, is_table, read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.learn.blend import some_rows
from crywolf.metrics.goal import check_confidence, whole_number
from crywolf.results import HIDDEN, Account, ClassNames, Estimate, Result, Table, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.estimate import moved
from crywolf.results.words import Step, counted, percent, score_text, stated_percent, whole
from crywolf.stats.intervals import exact_bounds, proportion
from crywolf.stats.ranks import auc

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart
    from crywolf.learn.models import Classifier


CLEAR = 0.6
"""The least mean probability of the found positives at which the top items count as positive."""
NO_SIGNAL = "the features do not tell the found positives from the other items"
_FITTED_ROWS = 200_000
_OVERSHOOT = 1.12
"""The most that the curve's ceiling may exceed the share found among the top items, as a ratio."""
_ALIKE = 1.5
"""Each item's score rests on the others' labels, so they count as this many times fewer."""


@dataclass(frozen=True, kw_only=True)
class Detection:
    """The detection `rate`, and each item's `chance` of being positive given whether it was found.

    Both assume that positives were found at random. `clear` says that the model separates
    positives well enough for the rate to have an upper bound.
    """

    rate: Estimate
    chance: Floats
    clear: bool


def fit_detection(scores: Floats, found: Bools, confidence: float) -> Detection:
    """`scores` are out-of-fold probabilities of having been found."""
    if not _has_signal(scores, found):
        chance = np.where(found, 1.0, scores)
        return Detection(rate=Estimate.undefined(NO_SIGNAL), chance=chance, clear=False)
    odds = logit(scores.astype(float).clip(1e-12, 1 - 1e-12))
    odds = (odds - odds.mean()) / odds.std()
    top, most = (odds >= np.quantile(odds[found], 1 - share) for share in (1 / 3, 0.7))
    free, free_chance = _levelling_curve(odds, found, 1.0)
    # A curve that has not levelled off by the last items says little about where it would.
    cap = min(1.0, _OVERSHOOT * found[top].mean())
    rate, chance = (free, free_chance) if free <= cap else _levelling_curve(odds, found, cap)
    clear = bool(free_chance[found].mean() >= CLEAR)
    hits, sizes = np.array([(found[each].sum(), each.sum()) for each in (top, most)]).T / _ALIKE
    lows, highs = exact_bounds(hits, sizes, confidence)
    high = min(1.0, highs[1] / free_chance[most].mean()) if clear else 1.0
    missed = chance * (1 - rate)
    chance = np.where(found, 1.0, missed / np.maximum(missed + 1 - chance, 1e-300))
    # This is `rate` unless it was capped, and keeps the estimate the sum of the items' chances.
    value = found.sum() / chance.sum()
    detection = Estimate.of(value, max(lows.max(), found.mean()), high)
    return Detection(rate=detection, chance=chance, clear=clear)


def shifted(chances: Floats, total: float) -> Floats:
    """The chances in the same order, moved on the log-odds scale until they add up to `total`."""
    odds = logit(chances.clip(1e-9, 1 - 1e-9))
    total = float(np.clip(total, 1e-6, len(chances) - 1e-6))
    moved: Floats = expit(odds + brentq(lambda by: expit(odds + by).sum() - total, -70, 70))
    return moved


def _has_signal(scores: Floats, found: Bools) -> bool:
    """A rank-sum test, at three standard errors."""
    error = np.sqrt(_ALIKE * (len(scores) + 1) / (12 * (~found).sum() * found.sum()))
    return bool(auc(scores[~found], scores[found]) - 0.5 > 3 * error)


def _levelling_curve(odds: Floats, found: Bools, cap: float) -> tuple[float, Floats]:
    """Fit P(found) = rate * sigmoid(slope * odds + offset). Gives the rate and the sigmoid."""
    others = np.flatnonzero(~found)
    some = others[some_rows(len(others), _FITTED_ROWS, 0)]
    hit = np.arange(found.sum() + len(some)) < found.sum()
    seen, weights = np.r_[odds[found], odds[some]], np.where(hit, 1, len(others) / len(some))

    def loss(point: Floats) -> tuple[float, Floats]:
        slope, offset, rate = point[0], point[1], expit(point[2])
        risen = expit(slope * seen + offset).clip(1e-100)
        chance = rate * risen
        value = 0.01 * slope**2 - weights @ np.log(np.where(hit, chance, 1 - chance))
        # How the log of each chance moves with the point.
        moves = np.array([(1 - risen) * seen, 1 - risen, np.full(len(seen), 1 - rate)])
        slopes = moves @ (weights * (chance - hit) / (1 - chance)) + [0.02 * slope, 0, 0]
        return float(value), slopes

    highest = float(logit(min(cap, 0.999)))
    start = np.array([2, -2 * np.quantile(odds[found], 0.2), -1])
    bounds = [(0.01, None), (None, None), (min(logit(found.mean()), highest), highest)]
    slope, offset, rate = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return float(expit(rate)), expit(slope * odds + offset)


NEGATIVE, POSITIVE, BLANK, UNASKED = 0, 1, -1, -2


def random_order(items: pl.Series, found: Bools, seed: int) -> Ints:
    """The positions of the items that were not found. The order of the rows does not matter."""
    ordered = items.arg_sort().to_numpy().astype(np.intp)
    return np.random.default_rng([seed, len(items)]).permutation(ordered[~found[ordered]])


def drawn(order: Ints, acted: Bools | None, size: int) -> Ints:
    """The first `size` of `order`, and more until half as many are among those `acted` on."""
    chosen = np.arange(len(order)) < size
    if acted is not None:
        chosen |= acted[order] & (acted[order].cumsum() <= size // 2)
    return order[chosen]


@dataclass(frozen=True)
class RandomCheck:
    """The random `order`, and for every item its answer or why it has none."""

    order: Ints
    answers: Ints

    @classmethod
    def of(
        cls, items: pl.Series, order: Ints, acted: Bools | None, ids: pl.Series, said: Ints
    ) -> Self:
        """Refuse answers that are not about the drawn items, such as those at the top of a list."""
        rows = positions_in(items.cast(pl.String), ids.cast(pl.String))
        answers = np.full(len(items), UNASKED)
        answers[rows[rows >= 0]] = said[rows >= 0]
        check = cls(order, answers)
        sampled = np.zeros(len(items) + 1, dtype=bool)
        for among in (None, acted):
            sampled[check._head(among)] = True
        if (strays := ~sampled[rows] & (said >= 0)).any():
            raise CrywolfError(
                f"{strays.sum():,} of the checked items, such as "
                f"{listing(ids.filter(strays).to_list(), most=3)}, are not the random sample that "
                "was drawn for these labels.",
                "Check the items from --to-check (in Python, to_check) and delete no rows. Keep "
                "the labels, the seed and the threshold as they were when it was drawn.",
            )
        return check

    def sample(self, among: Bools | None = None) -> Ints:
        """The random sample of the unlabelled items `among` these, up to its last answer."""
        head = self._head(among)
        return head[: np.flatnonzero(self.answers[head] >= 0).max(initial=-1) + 1]

    def hidden(self, chance: Floats, confidence: float, among: Bools | None = None) -> Estimate:
        """How many unlabelled items are positive. A blank counts whichever way widens the interval.

        The interval is exact and owes nothing to `chance`, which only steadies the value.
        """
        pool = self.order if among is None else self.order[among[self.order]]
        rows = self.sample(among)
        if not len(rows):
            return Estimate.of(float(chance[pool].sum()), 0, len(pool))
        said = self.answers[rows]
        least, most = np.count_nonzero(said == POSITIVE), np.count_nonzero(said != NEGATIVE)
        lows, highs = exact_bounds([least, most], len(rows), confidence)
        known = self.answers[pool]
        low = max(lows[0] * len(pool), np.count_nonzero(known == POSITIVE))
        high = min(highs[1] * len(pool), np.count_nonzero(known != NEGATIVE))
        if len(rows) == len(pool):
            low, high = least, most
        errors = (said - chance[rows])[said >= 0]
        value = chance[pool].sum() + len(pool) * errors.mean()
        return Estimate.of(float(np.clip(value, low, high)), float(low), float(high))

    def _head(self, among: Bools | None) -> Ints:
        order = self.order if among is None else self.order[among[self.order]]
        return order[: np.append(self.answers[order] == UNASKED, True).argmax()]


Basis = Literal["bound", "assumed", "check"]
CHECK_SIZE = 300
_LISTED, _WORTH_LISTING, _POINTS = 200, 0.005, 150


@frozen
class HiddenPositives(Result):
    """Of `size` items, `found` were labelled positive. `items` ranks the rest by `probability`.

    `prevalence`, the number `hidden`, the experts' `detection` rate and a model's `precision` are
    about these items, and their intervals depend on `basis`:

    - "bound": they span all that the labels allow. The values hold if finding was random.
    - "assumed": they hold if finding was random, as the user vouched.
    - "check": they come from `checked` random items, and hold however positives were found.

    `if_random` is the prevalence had finding been random, whatever the basis. `clear` says that the
    features separate positives well. `measured_precision` is against the labels as given.
    """

    title: ClassVar[str] = "Hidden positives"

    basis: Basis
    size: int
    found: int
    prevalence: Estimate
    hidden: Estimate
    detection: Estimate
    if_random: Estimate
    clear: bool
    checked: int
    threshold: float | None = None
    measured_precision: float | None
    precision: Estimate | None
    confidence: float
    seed: int
    items: pl.DataFrame
    evidence: "Evidence" = field(metadata=HIDDEN)
    chance: Floats = field(metadata=HIDDEN)
    features: Features | None = field(default=None, metadata=HIDDEN)

    @cached_property
    def classifier(self) -> "Classifier":
        """A model for new items, with `predict` and `predict_proba`. It is trained on first use."""
        from crywolf.learn.models import Classifier

        if self.features is None:
            raise CrywolfError(
                "This result has no items that a classifier may learn from.",
                "In a project, call hidden_positives() without a threshold.",
            )
        if self.prevalence.reason:
            raise CrywolfError(
                f"There is no classifier, because {self.prevalence.reason}.",
                "Give better features, or more found positives.",
            )
        return Classifier.trained(self.features, self.chance, self.seed)

    def with_texts(self) -> pl.DataFrame:
        """`items` with their texts, if they have any."""
        return with_texts(self.items, self.features)

    def to_check(self, size: int = CHECK_SIZE) -> pl.DataFrame:
        """A random sample of the unlabelled items, with an empty `label` to fill in from the top.

        With a threshold, more follow until half as many are items that the model acts on. A larger
        sample holds every item of a smaller one.
        """
        size = whole_number("size of the check", size, least=1)
        rows = drawn(self.evidence.order, self.evidence.acted, size)
        sample = with_texts(self.evidence.items.gather(rows).to_frame("item"), self.features)
        return sample.with_columns(label=pl.lit(None, pl.String))

    def sentences(self) -> list[str]:
        said = self._settled() if self.basis != "bound" and self.prevalence.value else self._bound()
        return [*said, *self._on_precision()]

    def _bound(self) -> list[str]:
        kind, guess = self.evidence.names.adjective, self.if_random
        said = [
            f"At least {percent(self.found / self.size)} of the {counted(self.size, 'item')} are "
            f"{kind}: the {self.found:,} found. That is only a lower bound.",
            Step(
                "To learn how many were missed, have a random sample of the others labelled with "
                "care: --to-check FILE saves one (in Python, to_check), and in a project --queue N "
                "sends it."
            ),
            self._on_check_size(),
        ]
        if guess.value is None:
            return [*said, f"There is no estimate without it, because {guess.reason}."]
        if not self.clear:  # The guess is then often twice the truth.
            return [*said, "The features separate positives too poorly for a guess without it."]
        return [
            *said,
            f"Until then, a guess: if they were found at random, about {guess.as_percent()} are "
            f"{kind}. If the easy ones were found, there may be many more; if some negatives look "
            "just like positives, fewer.",
        ]

    def _on_check_size(self) -> str:
        """So that nobody labels a sample which is too small to tell them anything."""
        others = self.size - self.found
        if others <= CHECK_SIZE:
            return f"A check of all {others:,} would count them exactly."
        most = others * float(exact_bounds(0, CHECK_SIZE, self.confidence)[1])
        return (
            f"A check of {CHECK_SIZE} that finds none would still allow about {most:,.0f} missed, "
            "and one twice as large about half as many."
        )

    def _settled(self) -> list[str]:
        said = (
            f"{self.prevalence.as_percent()} of the {counted(self.size, 'item')} are "
            f"{self.evidence.names.adjective}"
        )
        missed, least, most = (
            round(n or 0) for n in (self.hidden.value, self.hidden.low, self.hidden.high)
        )
        rest = (
            f"The experts found {self.found:,}, which is {self.detection.as_percent()} of them, "
            f"and missed about {missed:,} ({least:,} to {most:,})."
        )
        if self.basis == "assumed":
            bound = "If the easy ones were found, there are more; if some negatives look just like "
            bound += "positives, there are fewer."
            lead = f"If positives were found at random, as you assume, {said}."
            return [lead, rest, bound, *self._on_overlap()]
        lead = f"By a random check of {counted(self.checked, 'item')}, {said}."
        if (self.if_random.high or 1) >= (self.prevalence.low or 0):
            return [lead, rest]
        easy = "That is more than look like the found ones: the experts found the easy ones."
        return [lead, rest, f"{easy} The list and the classifier will miss many of the others."]

    def _on_overlap(self) -> list[str]:
        rough = "The features separate positives poorly, so the figure may also be far too high."
        return [] if self.clear else [rough]

    def _on_precision(self) -> list[str]:
        if self.precision is None or self.threshold is None:
            return []
        lead = f"At {score_text(self.threshold)}, the model's precision"
        if self.measured_precision is None:
            return [f"{lead} is {self.precision}."]
        lead += f" measures {percent(self.measured_precision)} against these labels"
        if self.precision.value is None or (self.basis == "bound" and not self.clear):
            return [f"{lead}, which is only a lower bound."]
        if self.basis == "bound":
            guess = f"if finding was random, it is about {percent(self.precision.value)}"
            return [f"{lead}. That is a lower bound too: {guess}."]
        return [f"{lead}. Counting the hidden positives, it is {self.precision.as_percent()}."]

    def tables(self) -> list[Table]:
        likely = self.items.head(_LISTED).filter(pl.col("probability") >= _WORTH_LISTING)
        if self.if_random.reason or likely.is_empty():
            return []
        title = "The likeliest hidden positives"
        if self.basis == "bound" and not self.clear:  # They rest on the guess that is withheld.
            places = [(str(item), whole(at)) for at, item in enumerate(likely["item"], 1)]
            return [Table(title, ("Item", "Place"), places)]
        rows = [(str(item), percent(chance)) for item, chance in likely.iter_rows()]
        return [Table(title, ("Item", "Probability"), rows)]

    def method(self) -> list[str]:
        level = stated_percent(self.confidence)
        said = [
            "Models that saw neither an item nor its group scored how much it looks like the found "
            "positives. The share found rises with that score, and the level where it stops rising "
            "is taken as the detection rate. Every found item is taken to be truly positive.",
            f"That estimate, its approximate {level} interval and the items' probabilities assume "
            "that positives were found at random and that nearly all the top items are positive.",
        ]
        if self.basis == "check":
            said.append(
                f"The check needs neither assumption. Its {level} interval is exact if its labels "
                "are right and its size was fixed beforehand. A blank counts both ways."
            )
        return said

    def chart(self) -> "Chart":
        """The found and the estimated positives, going down the ranking."""
        from crywolf.charts.learn import hidden_chart

        order = np.argsort(-self.evidence.likeness, kind="stable")
        ranks = np.unique(np.linspace(0, 1, _POINTS) ** 2 * self.size // 1).astype(int)
        found, total = (
            np.r_[0, each[order].cumsum()][ranks].tolist()
            for each in (self.evidence.found, self.chance)
        )
        declined = self.prevalence.value is None or (self.basis == "bound" and not self.clear)
        total = [] if declined else total
        return hidden_chart(ranks.tolist(), found, total, checked=self.basis == "check")


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Which `items` were `found`, their out-of-fold `likeness` to those, and the `acted` on."""

    items: pl.Series
    found: Bools
    likeness: Floats
    acted: Bools | None
    names: ClassNames
    seed: int

    @property
    def order(self) -> Ints:
        return random_order(self.items, self.found, self.seed)

    def concluded(
        self, answers: tuple[pl.Series, Ints] | None, *, assume_random: bool, confidence: float
    ) -> HiddenPositives:
        """`answers` are the ids of the checked items, and for each 1, 0 or `BLANK`."""
        fit = fit_detection(self.likeness, self.found, confidence)
        size, found = len(self.found), int(self.found.sum())
        if_random = _reciprocal(found, fit.rate)
        basis: Basis = "assumed" if assume_random else "bound"
        total = if_random if assume_random else _unsettled(if_random, found, size)
        chance, check, notes = fit.chance, None, []
        if answers is not None:
            basis, check = "check", RandomCheck.of(self.items, self.order, self.acted, *answers)
            total = _plus(found, check.hidden(fit.chance, confidence))
            chance = self._corrected(fit, check, total, if_random)
            if blanks := int((check.answers[check.sample()] == BLANK).sum()):
                notes.append(f"The interval allows for {counted(blanks, 'blank')} in the check.")
        ranked = np.lexsort((-self.likeness, -chance))
        ranked = ranked[~self.found[ranked]]
        measured, precision = self._precision(fit, check, assume_random, confidence)
        return HiddenPositives(
            basis=basis,
            size=size,
            found=found,
            prevalence=total.times(1 / size),
            hidden=_plus(-found, total),
            detection=_reciprocal(found, total),
            if_random=if_random.times(1 / size),
            clear=fit.clear,
            checked=0 if check is None else int((check.answers[check.sample()] >= 0).sum()),
            measured_precision=measured,
            precision=precision,
            confidence=confidence,
            seed=self.seed,
            items=pl.DataFrame({"item": self.items.gather(ranked), "probability": chance[ranked]}),
            evidence=self,
            chance=chance,
            notes=tuple(notes),
        )

    def _corrected(
        self, fit: Detection, check: RandomCheck, total: Estimate, if_random: Estimate
    ) -> Floats:
        """Checked items are known. The rest are rescaled if the check contradicts the model."""
        chance = np.where(check.answers >= 0, check.answers, fit.chance)
        open_ = ~self.found & (check.answers < 0)
        value, low, high = _parts(total)
        if open_.any() and not low <= (if_random.value or -1) <= high:
            chance[open_] = shifted(chance[open_], value - chance[~open_].sum())
        return chance

    def _precision(
        self, fit: Detection, check: RandomCheck | None, assume_random: bool, confidence: float
    ) -> tuple[float | None, Estimate | None]:
        """The model's precision against the labels as given, and against all the positives."""
        if self.acted is None:
            return None, None
        size, hits = int(self.acted.sum()), int((self.acted & self.found).sum())
        if not size:
            return None, Estimate.undefined("the model acts on no item")
        if check is not None:
            total = _plus(hits, check.hidden(fit.chance, confidence, self.acted))
        else:
            total = _scaled_up(hits, size, fit.rate, int(self.found.sum()), confidence)
            total = total if assume_random else _unsettled(total, hits, size)
        return hits / size, total.times(1 / size)


def _parts(estimate: Estimate) -> Floats:
    return np.array([estimate.value, estimate.low, estimate.high], dtype=float)


def _plus(number: int, estimate: Estimate) -> Estimate:
    return moved(estimate, lambda value: number + value)


def _reciprocal(number: int, estimate: Estimate) -> Estimate:
    return moved(estimate, lambda value: number / value)


def _unsettled(count: Estimate, least: int, most: int) -> Estimate:
    """Without an assumption, any item that was not found may be positive, or none."""
    return count if count.value is None else Estimate.of(count.value, least, most)


def _scaled_up(hits: int, size: int, rate: Estimate, found: int, confidence: float) -> Estimate:
    """The positives among `size` items that hold `hits` of the `found`, a random share of all."""
    if rate.reason:
        return rate
    share = proportion(hits, found, confidence, if_none="nothing was found")
    return Estimate.of(*np.clip(_parts(share) * _parts(_reciprocal(found, rate)), hits, size))


FEWEST = 10
_MARKED = "those that the experts marked, with no assumption on how they were found"
_VOUCHED = "those that the experts marked, and the positives are declared to be found at random"


@takes_series
def hidden_positives(
    features: Any,
    labels: object = None,
    *,
    positive: object = None,
    checked: object = None,
    assume_random: bool = False,
    scores: object = None,
    threshold: float | None = None,
    confidence: float = 0.95,
    use: Sequence[str] | None = None,
    groups: object = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    seed: int = 0,
) -> HiddenPositives:
    """Estimate how many positives sit among the "negatives", and rank them.

    Items labelled `positive` were found; all others, blank or not, may hide more. Whether experts
    found the easy ones cannot be seen in the data, so by default the prevalence is only bounded.
    Settle it with `checked`, a table or mapping of careful labels for the items of `to_check`, or
    vouch with `assume_random` that positives were found at random.

    With a `threshold`, the precision of a model is corrected too. Its `scores` are by default the
    table's score column. `use` names feature columns, and `groups` share a fold. `encoding` is
    that of the files of features and scores, and is detected by default.

    >>> rng = np.random.default_rng(0)
    >>> ill = rng.random(1000) < 0.2
    >>> found = cw.hidden_positives(rng.normal(5 * ill), ill & (rng.random(1000) < 0.3))
    >>> found.basis, round(found.if_random.value, 1)
    ('bound', 0.2)
    """
    from crywolf.learn.models import out_of_fold  # Imports scikit-learn.

    check_confidence(confidence)
    seed = whole_number("seed", seed, least=0)
    if is_table(features):
        features = read_table(features, columns=columns, encoding=encoding)
    table = read_features(features, labels, use=use, groups=groups, named=positive)
    found, names = _found(table, positive)
    if scores is None and threshold is not None and is_table(features):
        scores = features
    acted, scored = _acted_on(table, scores, threshold, encoding)
    others = []
    if scored is not None and scores is features:
        table = table.accounted(score=scored.roles["score"])
    elif scored is not None and scored.roles and table is not features:
        others.append(scored)
    table = table.accounted(_VOUCHED if assume_random and checked is None else _MARKED)
    answers = None
    if checked is not None:
        answers, account = _answers(checked, table.classes, positive)
        others.append(account)
    likeness = out_of_fold(table, found.astype(np.intp), seed)[1]
    evidence = Evidence(
        items=table.items, found=found, likeness=likeness, acted=acted, names=names, seed=seed
    )
    result = evidence.concluded(answers, assume_random=assume_random, confidence=confidence)
    return replace(
        result,
        threshold=None if threshold is None else float(threshold),
        features=table,
        notes=(*result.notes, *table.notes),
        inputs=(table.account, *others),
    )


def _found(table: Features, positive: object) -> tuple[Bools, ClassNames]:
    found, names = table.positives(positive)
    if min(found.sum(), (~found).sum()) < FEWEST:
        raise CrywolfError(
            f"{table.account.source} has {found.sum():,} items labelled {names.adjective} and "
            f"{(~found).sum():,} others, which is too few to learn from.",
            f"Give at least {FEWEST} of each, with every item that the experts did not mark.",
        )
    return found, names


def _acted_on(
    table: Features, scores: object, threshold: float | None, encoding: str | None
) -> tuple[Bools | None, Account | None]:
    if scores is None and threshold is None:
        return None, None
    if scores is None or not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise CrywolfError(
            "Correcting a model's precision takes its scores and a finite threshold.",
            f"Give a score for each item, and {option('threshold', 0.5)}.",
        )
    read = read_scores(scores, Need(named=True, unseen=False), encoding=encoding)
    values = read.values
    if read.items is not None:
        rows = positions_in(read.items, table.items.cast(pl.String))
        if (rows < 0).any():
            raise CrywolfError(
                f"{read.account.source} has no score for the items "
                f"{listing(table.items.filter(rows < 0).to_list(), most=3)}.",
                "Give every item a score.",
            )
        values = values[rows]
    if len(values) != len(table):
        raise CrywolfError(
            f"There are {len(table):,} items and {len(values):,} scores.", "Give one for each."
        )
    return values >= float(threshold), read.account


def _answers(
    checked: object, classes: Sequence[str], positive: object
) -> tuple[tuple[pl.Series, Ints], Account]:
    """The ids of the checked items, and for each 1, 0 or `BLANK`; and their account."""
    sheet = read_table(by_item(checked, "label"), name="the checked items")
    sheet.require("item")
    said = identified(sheet, positive)
    said.require_labels()
    chosen = positive_classes(classes, positive)[0]
    sides = {class_key(name): int(side) for name, side in zip(classes, chosen, strict=True)}
    strays = [name for name in said.classes if class_key(name) not in sides]
    # Where only positives were ever marked, the check brings the first word for a negative.
    if len(strays) > int(chosen.all()):
        raise CrywolfError(
            f"{sheet.account.source} has the labels {listing(strays)}, and the classes are "
            f"{listing(classes)}.",
            "Use the same classes, and leave an item blank if it cannot be decided.",
        )
    codes = [sides.get(class_key(name), 0) for name in said.classes]
    account = said.accounted("the random sample that crywolf drew").account
    return (said.items, np.array([*codes, BLANK])[said.labels]), account
