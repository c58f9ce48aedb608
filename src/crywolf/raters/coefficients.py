"""Agreement beyond chance. Each coefficient is 1 - observed disagreement / expected disagreement.

They differ in how far apart two labels lie, how items are weighed and what chance is taken to be.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crywolf.metrics.design import totals
from crywolf.raters.votes import Votes, pair_codes
from crywolf.results import Estimate
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.intervals import beta_quantile

Chance = Callable[[Floats], tuple[float, Floats]]
"""From the classes' shares: the disagreement expected by chance, and its gradient."""


@dataclass(frozen=True)
class Coefficient:
    """`apart`, `weight` and `mass` have an entry per item.

    `apart` is the mean distance between two raters' labels, averaged over items by `weight`.
    `mass` is the item's weight in the classes' shares. `worst` is the `apart` and the shares of
    the most divided item possible. `shift` corrects the expected disagreement, and
    `shift_influence` is each item's part in that.
    """

    votes: Votes
    apart: Floats
    weight: Floats
    mass: Floats
    chance: Chance
    worst: tuple[float, Floats]
    without_replacement: bool = False
    shift: float = 0.0
    shift_influence: Floats | None = None

    def estimate(self, confidence: float) -> Estimate:
        """Each bound imagines one more unit, as bad or as good as can be, and fits a Beta.

        For a plain share that is the Clopper-Pearson interval. It stays wide when raters never
        disagree, or never agree on a rare class, where the standard error is zero.
        """
        units, tail = _Units(self), (1 - confidence) / 2
        unanimous = np.zeros(self.votes.classes)
        unanimous[self.chance(units.mass_by_class / units.mass.sum())[1].argmax()] = 1
        most, least = units.bound(*self.worst, 1 - tail), units.bound(0.0, unanimous, tail)
        return Estimate.of(1 - units.ratio(), 1 - most, 1 - least)

    def standard_error(self) -> float | None:
        """Gwet's large-sample standard error, the one that papers report."""
        units = _Units(replace(self, without_replacement=False))
        counted = units.mass > 0
        size = int(counted.sum())
        if size < 2:
            return None
        ratio, influence = units.linearised()
        # Gwet takes the number of items with two raters as fixed, which adds this term.
        influence -= (1 - ratio) * (
            units.weight / units.weight.sum() - units.mass / units.mass.sum()
        )
        return float(np.sqrt(influence @ influence * size / (size - 1)))


class _Units:
    """A coefficient's sums over independent units, and how much each unit moves it."""

    def __init__(self, of: Coefficient) -> None:
        votes = of.votes
        self.of = of
        self.weight, self.mass = votes.per_unit(of.weight), votes.per_unit(of.mass)
        self.apart = votes.per_unit(of.weight * of.apart)
        self.entry_mass = (of.mass / votes.voters)[votes.tally.item] * votes.tally.votes
        self.mass_by_class = totals(votes.tally.label, self.entry_mass, votes.classes)

    def ratio(self) -> float:
        mass = self.mass.sum()
        expected = self._expected(self.mass_by_class / mass, mass)[0]
        return float(self.apart.sum() / self.weight.sum() / expected)

    def bound(self, apart: float, shares: Floats, level: float) -> float:
        """A quantile of the ratio with an imagined unit, as heavy as a typical rating's unit."""
        size = self.weight @ self.weight / self.weight.sum()
        ratio, influence = self.linearised(size, apart, shares)
        # The ratio runs from 0 to 2, as a coefficient runs from 1 to -1.
        return 2 * beta_quantile(ratio / 2, float(influence @ influence) / 4, level)

    def linearised(
        self, size: float = 0.0, apart: float = 0.0, shares: Floats | float = 0.0
    ) -> tuple[float, Floats]:
        """The ratio and each unit's influence on it; the imagined unit's last, if there is one."""
        votes = self.of.votes
        weight, mass = self.weight.sum() + size, self.mass.sum() + size
        observed = (self.apart.sum() + size * apart) / weight
        pooled = (self.mass_by_class + size * shares) / mass
        expected, gradient = self._expected(pooled, mass)
        ratio = observed / expected
        pull = (gradient - gradient @ pooled) / mass
        on_expected = votes.per_item(self.entry_mass * pull[votes.tally.label])
        if self.of.shift_influence is not None:
            on_expected += self.of.shift_influence
        influence = (self.apart - observed * self.weight) / weight
        influence -= ratio * votes.per_unit(on_expected)
        if size:
            imagined = size * ((apart - observed) / weight - ratio * (shares * pull).sum())
            influence = np.append(influence, imagined)
        return float(ratio), influence / expected

    def _expected(self, shares: Floats, mass: float) -> tuple[float, Floats]:
        expected, gradient = self.of.chance(shares)
        factor = mass / (mass - 1) if self.of.without_replacement else 1.0
        return expected * factor + self.of.shift, gradient * factor


def fleiss_kappa(votes: Votes) -> Coefficient:
    """Chance is two draws from the pooled labels. For two raters this is Scott's pi."""
    seats = _usual_voters(votes)
    common = np.argsort(-totals(votes.tally.label, votes.tally.votes, votes.classes))[:seats]
    spread = np.bincount(common, minlength=votes.classes) / len(common)
    worst = (1 - 1 / len(common)) * seats / (seats - 1), spread
    return Coefficient(votes, votes.apart, votes.shared * 1.0, np.ones(votes.items), _pooled, worst)


def percent_agreement(votes: Votes) -> Coefficient:
    """No allowance for chance."""
    return replace(fleiss_kappa(votes), chance=lambda shares: (1.0, 0 * shares))


def brennan_prediger(votes: Votes) -> Coefficient:
    """Chance is a fair die."""
    return replace(fleiss_kappa(votes), chance=lambda shares: (1 - 1 / len(shares), 0 * shares))


def ac1(votes: Votes) -> Coefficient:
    """Gwet's AC1: chance is a fair die, thrown only as often as the labels are mixed."""

    def chance(shares: Floats) -> tuple[float, Floats]:
        mixed, gradient = _pooled(shares)
        return 1 - mixed / (len(shares) - 1), -gradient / (len(shares) - 1)

    return replace(fleiss_kappa(votes), chance=chance)


def cohen_kappa(votes: Votes) -> Coefficient:
    """Chance is each rater drawing from their own labels: Conger's form, for any number."""
    pooled, raters = fleiss_kappa(votes), votes.raters
    part = votes.weight / totals(votes.rater, votes.weight, raters)[votes.rater]
    habit = pair_codes(votes.rater, votes.label, raters, votes.classes)
    if raters * votes.classes > len(habit):  # Most pairs never occur, and need no room.
        habit = np.unique(habit, return_inverse=True)[1]
    own = totals(habit, part)[habit]
    others = (totals(votes.label, part)[votes.label] - own) / (raters * (raters - 1))
    by_rater = totals(votes.rater, part * others, raters)
    influence = -2 * totals(votes.item, part * (others - by_rater[votes.rater]), votes.items)

    part = votes.weight / votes.voters[votes.item] / votes.items
    shares = totals(votes.label, part, votes.classes)
    expected, gradient = _pooled(shares)
    influence -= totals(votes.item, part * (gradient - gradient @ shares)[votes.label], votes.items)
    return replace(pooled, shift=1 - by_rater.sum() - expected, shift_influence=influence)


def nominal_alpha(votes: Votes) -> Coefficient:
    """Krippendorff's alpha weighs every vote alike, and leaves out items with one rater."""
    weight = votes.voters * votes.shared
    return replace(fleiss_kappa(votes), weight=weight, mass=weight, without_replacement=True)


def ordinal_alpha(votes: Votes) -> Coefficient:
    """Interval alpha, with each class placed at the middle of its votes' ranks."""
    counts = shared_votes(votes)
    return interval_alpha(votes, np.cumsum(counts) - counts / 2)


def interval_alpha(votes: Votes, grades: Floats) -> Coefficient:
    """The distance between two labels is the square of the difference in their grades."""
    place, tally, voters = (grades - grades.min()) / np.ptp(grades), votes.tally, votes.voters
    placed = place[tally.label]
    mean = votes.per_item(tally.votes * placed) / voters
    scatter = voters * votes.per_item(tally.votes * (placed - mean[tally.item]) ** 2)
    rows, ballot, size = votes.repeats
    again, part = place[votes.label[rows]], 1 / size[ballot]
    wavering = part * (again - totals(ballot, part * again)[ballot]) ** 2
    scatter -= totals(votes.item[rows], wavering, votes.items)
    apart = votes.per_pair(2 * scatter.clip(0))

    def chance(shares: Floats) -> tuple[float, Floats]:
        squares = 2 * (place - shares @ place) ** 2
        return float(shares @ squares), squares

    seats, weight = _usual_voters(votes), voters * votes.shared
    ends = np.bincount([place.argmin(), place.argmax()], minlength=len(place)) / 2
    worst = seats / (seats - 1) / 2, ends
    return Coefficient(votes, apart, weight, weight, chance, worst, without_replacement=True)


def ratio_alpha(votes: Votes, grades: Floats) -> Coefficient:
    """The distance is the square of two grades' difference over their sum. None is negative."""
    total = np.add.outer(grades, grades)
    distance = (np.subtract.outer(grades, grades) / np.where(total > 0, total, 1)) ** 2
    tally, (rows, ballot, size) = votes.tally, votes.repeats
    order = np.argsort(ballot)
    rows, ballot = rows[order], ballot[order]
    wavering = _to_later_ones(ballot, votes.label[rows], 1 / size[ballot], distance)
    scatter = votes.per_item(_to_later_ones(tally.item, tally.label, tally.votes, distance))
    scatter -= totals(votes.item[rows], wavering, votes.items)
    alpha = interval_alpha(votes, grades)
    return replace(
        alpha,
        apart=votes.per_pair(2 * scatter.clip(0)),
        chance=lambda shares: (float(shares @ distance @ shares), 2 * distance @ shares),
        worst=(alpha.worst[0] * distance.max(), alpha.worst[1]),
    )


def _to_later_ones(owner: Ints, label: Ints, part: Floats, distance: Floats) -> Floats:
    """Each part of a vote's distance from the later parts of its `owner`, which is in order."""
    found, first, gap = np.zeros(len(owner)), np.arange(len(owner)), 0
    while len(first):
        gap += 1
        first = first[first + gap < len(owner)]
        first = first[owner[first] == owner[first + gap]]
        found[first] += part[first] * part[first + gap] * distance[label[first], label[first + gap]]
    return found


def shared_votes(votes: Votes) -> Floats:
    """The votes for each class on items with two or more raters."""
    tally = votes.tally
    return totals(tally.label, tally.votes * votes.shared[tally.item], votes.classes)


def _pooled(shares: Floats) -> tuple[float, Floats]:
    return float(1 - shares @ shares), -2 * shares


def _usual_voters(votes: Votes) -> int:
    return int(votes.voters[votes.shared].mean())
