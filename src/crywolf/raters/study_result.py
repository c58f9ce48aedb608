"""What a blind study shows of its raters, with no model in it."""

from dataclasses import dataclass
from typing import ClassVar

import polars as pl

from crywolf.data import read_ratings
from crywolf.raters.consistency import self_consistency
from crywolf.results import Estimate, Result, Table, frozen
from crywolf.results.words import counted, per_hundred
from crywolf.stats.intervals import proportion

_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Marks:
    """How often a rater repeated their past decision, and was right on each class's gold."""

    rater: str
    self_consistency: Estimate
    gold: dict[str, Estimate]


@frozen
class StudyResult(Result):
    """`disputed` items drew different answers, and an adjudicator has `settled` some of them."""

    title: ClassVar[str] = "The blind study"

    items: int
    self_consistency: Estimate
    disputed: int
    settled: int
    raters: tuple[Marks, ...]

    def sentences(self) -> list[str]:
        value = self.self_consistency.value
        settled = f", and an adjudicator has settled {self.settled:,}" if self.settled else ""
        return [
            "No rater has met one of their own past items yet."
            if value is None
            else f"Shown their own past items blind, raters repeat their decision about "
            f"{per_hundred(value)} times in 100.",
            f"They disagree on {self.disputed:,} of {counted(self.items, 'item')}{settled}.",
        ]

    def tables(self) -> list[Table]:
        classes = list(self.raters[0].gold)
        columns = ["Rater", "Repeats own decision", *(f"Right on gold: {c}" for c in classes)]
        rows = [
            [m.rater, *(e.as_percent() for e in (m.self_consistency, *m.gold.values()))]
            for m in self.raters
        ]
        return [Table("Each rater", columns, rows)]

    def method(self) -> list[str]:
        return [
            "Every rater had the same items in an order of their own, with nothing to mark their "
            "own past items or the gold questions. Gold is scored class by class, and a skipped "
            "question counts as wrong."
        ]


def study_result(
    originals: pl.DataFrame, blind: pl.DataFrame, gold: pl.DataFrame, *, disputed: int, settled: int
) -> StudyResult:
    """Each table has `item` and `label`, and the first two `rater`. A null label is a skip."""
    again = originals.join(blind.drop_nulls(), ["item", "rater"], suffix="_now")
    marked = blind.join(gold, "item", suffix="_now")

    def agreeing(rows: pl.DataFrame, reason: str) -> Estimate:
        hits = int((rows["label"] == rows["label_now"]).sum())
        return proportion(hits, rows.height, _CONFIDENCE, if_none=reason)

    both = pl.concat([originals, blind.drop_nulls().join(originals, "item", "semi")])
    return StudyResult(
        items=originals.height,
        self_consistency=self_consistency(read_ratings(both), _CONFIDENCE),
        disputed=disputed,
        settled=settled,
        raters=tuple(
            Marks(
                rater,
                agreeing(again.filter(rater=rater), "none seen yet"),
                {
                    name: agreeing(marked.filter(rater=rater, label_now=name), "none seen yet")
                    for name in gold["label"].unique().sort()
                },
            )
            for rater in originals["rater"].unique().sort()
        ),
    )
