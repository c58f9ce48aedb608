"""How each strategy did on a labelled pool."""

from typing import TYPE_CHECKING, ClassVar

import polars as pl

from crywolf.learn.search.result import STOPPING_RULE
from crywolf.results import ClassNames, Result, Table, frozen
from crywolf.results.words import counted, percent, stated_percent

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


@frozen
class SearchSimulation(Result):
    """`strategies` has a row for each, in shares of the pool and means over the runs.

    Its `read_to_target` is over the `runs_on_target`, and None if there were none. `curves` has
    each `strategy`'s mean `recall` and `accuracy` after so many items were `read`.
    """

    title: ClassVar[str] = "A simulated search"

    target: float
    confidence: float
    seed: int
    runs: int
    size: int
    positives: int
    names: ClassNames
    strategies: pl.DataFrame
    curves: pl.DataFrame

    def sentences(self) -> list[str]:
        goal = f"{stated_percent(self.target)} of the {self.names.adjective} items"
        setting = (
            f"The pool has {self.positives:,} of them among {self.size:,}, and each strategy had "
            f"{counted(self.runs, 'run')}."
        )
        reached = self.strategies.filter(runs_on_target=self.runs).sort("read_to_target")
        if reached.is_empty():
            return [f"No strategy found {goal} in every run.", setting]
        best = reached.row(0, named=True)
        return [
            f'The strategy "{best["strategy"]}" found {goal} {"soonest, " * (reached.height > 1)}'
            f"after reading {percent(best['read_to_target'])} of the pool.",
            f"Without the labels, nobody would know that yet: it stopped after reading "
            f"{percent(best['read_to_stop'])}.",
            setting,
        ]

    def tables(self) -> list[Table]:
        rows = [
            (
                name,
                "never" if to_target is None else percent(to_target),
                percent(to_stop),
                percent(recall),
                f"{on_target} of {self.runs}",
            )
            for name, on_target, to_target, to_stop, recall in self.strategies.iter_rows()
        ]
        reach = f"Read to reach {stated_percent(self.target)}"
        columns = ("Strategy", reach, "Read to stop", "Recall at the stop", "Runs on target")
        return [Table("Effort", columns, rows)]

    def method(self) -> list[str]:
        return [
            "Each run starts with no labels, reads 10 items at a time or a twelfth of those read "
            "so far, and ends when the stopping rule or the budget says so. Runs differ by chance, "
            "so small gaps between strategies mean little.",
            "Accuracy is over the whole pool, with the answer for each item that was read and the "
            "model's guess for the others. With a rare class it is high even when little is found.",
            STOPPING_RULE,
        ]

    def chart(self) -> "Chart":
        """Recall and accuracy against the items read, for each strategy."""
        from crywolf.charts.jobs import strategies_chart

        return strategies_chart(self.curves.to_dicts(), self.target)
