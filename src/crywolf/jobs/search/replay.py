"""Replaying a labelled pool, to see which strategy suits it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from crywolf.data.classes import positive_classes, several
from crywolf.data.features import Features, read_features
from crywolf.data.roles import Columns, naming
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import STRATEGIES, SearchDesign, check_strategy
from crywolf.jobs.search.pool import SearchPool, check_model
from crywolf.jobs.search.search import STOPPING_RULE, Search
from crywolf.jobs.search.stopping import needed
from crywolf.metrics.goal import whole_number
from crywolf.results import ClassNames, Result, Table, frozen
from crywolf.results.arrays import Bools
from crywolf.results.words import Cell, counted, percent, stated_percent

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
                Cell("never") if to_target is None else percent(to_target),
                percent(to_stop),
                percent(recall),
                Cell(f"{on_target} of {self.runs}", on_target, of=self.runs),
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


_BATCH, _POINTS, _MOST_RUNS = 10, 60, 1_000
"""The smallest batch, the points on a curve, and the most runs of a strategy. Judgements."""


@dataclass(frozen=True)
class _Trace:
    """One run: its `hits` in the order read, and its `accuracy` after each of `checked` items."""

    hits: Bools
    checked: list[int]
    accuracy: list[float]


@takes_series
def simulate_search(
    items: object,
    labels: object = None,
    *,
    strategies: str | Sequence[str] = STRATEGIES,
    runs: int = 3,
    recall: float = 0.95,
    confidence: float = 0.95,
    keywords: str | Sequence[str] | None = None,
    examples: str | Sequence[str] | None = None,
    embeddings: bool | str | PathLike[str] | None = False,
    vectors: object = None,
    model: Any = None,
    budget: int | None = None,
    seed: int = 0,
    positive: object = None,
    use: str | Sequence[str] | None = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> SearchSimulation:
    """Search a labelled pool `runs` times with each strategy, with its labels as the answers.

    `labels` are a value for each item or a column's name; by default a table's label column. The
    other options are those of `Search`.

    >>> texts = [f"a refund for order {n}" if n < 20 else f"thanks for {n}" for n in range(200)]
    >>> replay = cw.simulate_search(texts, np.arange(200) < 20, strategies="top", runs=1)
    >>> replay.strategies["recall_at_stop"].to_list()
    [1.0]
    """
    chosen = [check_strategy(each) for each in dict.fromkeys(several(strategies))] or STRATEGIES
    design = SearchDesign.among(locals())
    runs = whole_number("number of runs", runs, least=1, most=_MOST_RUNS)
    check_model(model)
    features = read_features(
        items,
        labels,
        use=use,
        columns=columns,
        named=positive,
        encoding=encoding,
        distinct=vectors is None,
    )
    _require_labels(features)
    sides, names = positive_classes(features.classes, positive)
    pool = SearchPool(features, design, vectors)
    truth = sides[pool.features.labels]
    if truth.all() or not truth.any():
        raise CrywolfError(
            f"{'Every' if truth.any() else 'No'} item is {names.adjective}.",
            f"A replay needs both classes. Check {option('positive')}.",
        )
    traces: dict[str, list[_Trace]] = {strategy: [] for strategy in chosen}
    for done, (strategy, run) in enumerate((s, run) for s in chosen for run in range(runs)):
        on_progress(done, runs * len(chosen))
        varied = replace(design, strategy=strategy, seed=design.seed + run)
        traces[strategy].append(_replay(Search.from_design(varied, pool, model=model), truth))
    return SearchSimulation(
        target=design.recall,
        confidence=design.confidence,
        seed=design.seed,
        runs=runs,
        size=len(pool),
        positives=int(truth.sum()),
        names=names,
        strategies=pl.DataFrame(
            [_summary(name, each, truth, design.recall) for name, each in traces.items()],
            schema_overrides={"read_to_target": pl.Float64},
        ),
        curves=pl.concat(_curve(name, each, truth) for name, each in traces.items()),
        notes=features.notes,
        inputs=(features.account,),
    )


def _require_labels(features: Features) -> None:
    source, blank = features.account.source, np.flatnonzero(features.labels < 0)
    if len(blank) == len(features):
        raise CrywolfError(
            f"There are no labels in {source} to replay.",
            f"Head their column 'label', or name it with {naming('label')}.",
        )
    if len(blank):
        raise CrywolfError(
            f"In {source}, these items have no label: {listing(features.items[blank].to_list())}.",
            "A replay needs every answer. Label them, or leave them out.",
        )


def _replay(search: Search, truth: Bools) -> _Trace:
    run, checked, accuracy = search._run, [0], [float((~truth).mean())]
    # Batches grow with the work done, so a pool of any size takes few retrainings.
    while len(ids := search.ask(max(_BATCH, len(run.rows) // 12))):
        search.tell(ids, truth[run.pool.rows(ids.astype(str).tolist())])
        if len(run.rows) >= 1.4 * checked[-1] or not run.left or search.may_stop:
            scores = run.scores(balanced=True)
            right = ~truth if scores is None else (scores > 0) == truth
            right[run.rows] = True
            checked.append(len(run.rows))
            accuracy.append(float(right.mean()))
    return _Trace(run.hits, checked, accuracy)


def _summary(strategy: str, traces: list[_Trace], truth: Bools, recall: float) -> dict[str, Any]:
    enough = needed(int(truth.sum()), recall)
    reached = [np.flatnonzero(t.hits)[enough - 1] + 1 for t in traces if t.hits.sum() >= enough]
    return {
        "strategy": strategy,
        "runs_on_target": len(reached),
        "read_to_target": float(np.mean(reached)) / len(truth) if reached else None,
        "read_to_stop": float(np.mean([len(t.hits) for t in traces])) / len(truth),
        "recall_at_stop": float(np.mean([t.hits.sum() for t in traces]) / truth.sum()),
    }


def _curve(strategy: str, traces: list[_Trace], truth: Bools) -> pl.DataFrame:
    """Means over the runs. One that has stopped stays where it was."""
    longest = max(len(trace.hits) for trace in traces)
    read = np.unique((np.linspace(0, 1, _POINTS) ** 2 * longest).round().astype(int))

    def found(hits: Bools) -> Any:
        return np.interp(read, np.arange(len(hits) + 1), np.append(0, np.cumsum(hits)))

    curve = {
        "strategy": strategy,
        "read": read,
        "recall": np.mean([found(trace.hits) for trace in traces], axis=0) / truth.sum(),
        "accuracy": np.mean([np.interp(read, t.checked, t.accuracy) for t in traces], axis=0),
    }
    return pl.DataFrame(curve)
