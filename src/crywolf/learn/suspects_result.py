"""What `suspects` found, and what a second look made of it."""

from dataclasses import field
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from crywolf.data.features import Features
from crywolf.errors import listing
from crywolf.learn import texts
from crywolf.results import HIDDEN, Result, Table, frozen
from crywolf.results.words import counted, percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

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
        return texts.beside(self.items, self.features)

    def sentences(self) -> list[str]:
        size = self.items.height
        if self.wrong is None:
            return [
                f"The model predicts these {counted(size, 'label')} no better than chance, so it "
                "cannot say which are wrong.",
                "Do not act on the list. Give better features, more labels or a better model.",
            ]
        return [*self._on_unjudged(), *self._on_count(self.wrong, size)]

    def _on_unjudged(self) -> list[str]:
        if not self.unjudged:
            return []
        return [
            f"The model seldom recognises {listing(self.unjudged)}, so it cannot say how many "
            "labels are wrong.",
            "Those labels rank high whether they are wrong or only hard to learn, and are not "
            "counted. For items that should have had one, use: crywolf hidden.",
        ]

    def _on_count(self, wrong: int, size: int) -> list[str]:
        if not wrong:
            return (
                []
                if self.unjudged
                else [f"None of the {counted(size, 'label')} stands out as wrong."]
            )
        worst = self._confusions().head(1).iter_rows()
        return [
            f"Roughly {wrong:,} of {counted(size, 'label')} ({percent(wrong / size)}) look wrong.",
            *(
                f'The commonest doubt is about "{label}" on items that look like "{likely}": '
                f"roughly {count:,}."
                for likely, label, count, _ in worst
            ),
            "The model's own mistakes are among them, so have a person look before you change any. "
            "Start from the top of the list.",
        ]

    def tables(self) -> list[Table]:
        doubted = self.items.filter(pl.col("suggested") != pl.col("label")).head(_LISTED)
        worst = [
            (str(item), label, suggested, f"{suspicion:.3f}")
            for item, suspicion, suggested, label in doubted.iter_rows()
        ]
        noise = [
            (likely, label, f"{count:,}", percent(share))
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
        from crywolf.charts.noisy import noise_chart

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
