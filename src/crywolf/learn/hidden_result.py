"""What `hidden_positives` found."""

from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np
import polars as pl

from crywolf.data.features import Features
from crywolf.errors import CrywolfError
from crywolf.learn import texts
from crywolf.learn.hidden_check import drawn
from crywolf.metrics.goal import whole_number
from crywolf.results import HIDDEN, Estimate, Result, Table, frozen
from crywolf.results.arrays import Floats
from crywolf.results.words import counted, percent, score_text, stated_percent
from crywolf.stats.intervals import exact_bounds

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart
    from crywolf.learn.hidden_classifier import Classifier
    from crywolf.learn.hidden_evidence import Evidence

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
        from crywolf.learn.hidden_classifier import Classifier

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
        return texts.beside(self.items, self.features)

    def to_check(self, size: int = CHECK_SIZE) -> pl.DataFrame:
        """A random sample of the unlabelled items, with an empty `label` to fill in from the top.

        With a threshold, more follow until half as many are items that the model acts on. A larger
        sample holds every item of a smaller one.
        """
        size = whole_number("size of the check", size, least=1)
        rows = drawn(self.evidence.order, self.evidence.acted, size)
        sample = texts.beside(self.evidence.items.gather(rows).to_frame("item"), self.features)
        return sample.with_columns(label=pl.lit(None, pl.String))

    def sentences(self) -> list[str]:
        said = self._settled() if self.basis != "bound" and self.prevalence.value else self._bound()
        return [*said, *self._on_precision()]

    def _bound(self) -> list[str]:
        kind, guess = self.evidence.names.adjective, self.if_random
        said = [
            f"At least {percent(self.found / self.size)} of the {counted(self.size, 'item')} are "
            f"{kind}: the {self.found:,} found. That is only a lower bound.",
            "To learn how many were missed, have a random sample of the others labelled with care: "
            "--to-check FILE saves one (in Python, to_check), and in a project --queue N sends it.",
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
        rows = [(str(item), percent(chance)) for item, chance in likely.iter_rows()]
        return [Table("The likeliest hidden positives", ("Item", "Probability"), rows)]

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
        from crywolf.charts.noisy import hidden_chart

        order = np.argsort(-self.evidence.likeness, kind="stable")
        ranks = np.unique(np.linspace(0, 1, _POINTS) ** 2 * self.size // 1).astype(int)
        found, total = (
            np.r_[0, each[order].cumsum()][ranks].tolist()
            for each in (self.evidence.found, self.chance)
        )
        total = total if self.prevalence.value else []
        return hidden_chart(ranks.tolist(), found, total, checked=self.basis == "check")
