"""What `rank` returns, and how it reads."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from crywolf.errors import CrywolfError, listing
from crywolf.metrics.goal import Goal
from crywolf.metrics.policy import Policy, no_policy
from crywolf.results import HIDDEN, ClassNames, Result, Table, frozen
from crywolf.results.arrays import Floats
from crywolf.results.words import counted, percent, score_text, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@frozen
class Ranking(Result):
    """`models` has a row for each model, best first.

    `bounded_f1` is reached at `bounded_f1_at`, which is no promise. `threshold` is the promised
    one, and null unless the `verdict` is met. `precision` and `recall` are at `threshold`, or at
    `bounded_f1_at` where there is none. `behind_leader` is true for a model shown to be worse.
    """

    title: ClassVar[str] = "Models ranked by the goal"

    models: pl.DataFrame
    goal: Goal
    labels: int
    names: ClassNames
    curves: Mapping[str, tuple[Floats, Floats]] = field(metadata=HIDDEN)

    def policy(self, model: str | None = None) -> Policy:
        """The rule of a model that meets the goal: by default the best such model."""
        if model is not None and model not in self.models["model"]:
            known = listing(self.models["model"].to_list())
            raise CrywolfError(f"There is no model {listing([model])}.", f"There are {known}.")
        met = [row for row in self._met() if model in (None, row["model"])]
        if not met:
            raise no_policy()
        row = met[0]
        evidence = {name: row[name] for name in ("model", "precision", "recall", "bounded_f1")}
        return Policy.of(
            self,
            act_at=row["threshold"],
            positive=self.names.positive,
            goal=self.goal,
            evidence={**evidence, "labels": self.labels, "models_compared": len(self.models)},
        )

    def sentences(self) -> list[str]:
        leader = self.models.row(0, named=True)
        name, met = _quoted(leader), self._met()
        sure = f"{stated_percent(self.goal.confidence)} confidence"
        answer = [f"{name} is the best of {counted(len(self.models), 'model')} for {self.goal}."]
        if met:
            answer.append(
                f"{'It' if met[0] == leader else _quoted(met[0])} meets the goal on new items at a "
                f"threshold of {score_text(met[0]['threshold'])}, with {sure}, allowing for "
                "having picked among them."
            )
        elif (self.models["verdict"] == "not_met").all():
            answer.append(f"With {sure}, none of them meets the goal.")
        else:
            labels = counted(self.labels, "label")
            answer.append(f"{labels} do not show, with {sure}, that any meets it on new items.")
        close = self.models[1:].filter(~pl.col("behind_leader"))["model"].to_list()
        if close:
            answer.append(f"These labels cannot tell it from {listing(close, most=4)}.")
        elif len(self.models) > 1:
            answer.append("Every other model is shown to be worse.")
        if leader["place_by_average_precision"] > 1:
            other = self.models.sort("place_by_average_precision").row(0, named=True)
            answer.append(f"Ranking by average precision would have picked {_quoted(other)}.")
        return answer

    def tables(self) -> list[Table]:
        heads = ("Model", "Bounded F1", "Verdict", "Threshold", "Precision", "Recall")
        rows = [
            (
                row["model"],
                f"{math.floor(row['bounded_f1'] * 1000) / 1000:.3f}",  # A miss never reads as 1.
                row["verdict"].replace("_", " "),
                "none" if row["threshold"] is None else score_text(row["threshold"]),
                percent(row["precision"]),
                percent(row["recall"]),
                "worse" if row["behind_leader"] else "too close to tell" if place else "leader",
                str(row["place_by_average_precision"]),
            )
            for place, row in enumerate(self.models.iter_rows(named=True))
        ]
        return [Table("The leaderboard", (*heads, "Against the leader", "Place by AP"), rows)]

    def method(self) -> list[str]:
        return [
            "Bounded F1 is taken at each model's best threshold on this sample, and is at least 1 "
            "exactly when the sample meets the goal there. AP is average precision.",
            "The verdicts are those of `threshold`, with the risk shared equally among the models, "
            "so they hold for whichever you pick. Precision and recall are at the promised "
            "threshold, or at the best one where there is none.",
            "Models are told from the leader by a seeded paired bootstrap over groups.",
        ]

    def chart(self) -> Chart:
        from crywolf.charts.ranking import ranking_chart

        curves = {name: self.curves[name] for name in self.models["model"]}
        return ranking_chart(curves, self.names, self.goal.floors())

    def _met(self) -> list[dict[str, Any]]:
        return self.models.filter(pl.col("verdict") == "met").to_dicts()


def _quoted(row: Mapping[str, Any]) -> str:
    return f'"{row["model"]}"'
