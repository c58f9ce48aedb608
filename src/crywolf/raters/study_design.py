"""Drawing a blind study from the history of decisions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crywolf.errors import CrywolfError, listing, option
from crywolf.results.words import counted


@dataclass(frozen=True)
class Design:
    """`originals` has each drawn `item`, its `rater` and past `label`; `gold` has `item`, `label`.

    `workload` counts the decisions that each rater's were drawn from, and `orders` gives each
    rater every item of both kinds, in an order of their own.
    """

    originals: pl.DataFrame
    gold: pl.DataFrame
    workload: Mapping[str, int]
    orders: Mapping[str, Sequence[str]]


def design_study(
    history: pl.DataFrame,
    raters: Sequence[str],
    per_rater: int,
    *,
    gold: pl.DataFrame,
    questions: int,
    seed: int,
) -> Design:
    """Draw `per_rater` of each rater's own items, and up to so many gold `questions`."""
    rng = np.random.default_rng(seed)
    own = decisions_of(history, raters, rng)
    workload = {rater: int((own["rater"] == rater).sum()) for rater in raters}
    fewest = min(raters, key=workload.__getitem__)
    if workload[fewest] < per_rater:
        raise CrywolfError(
            f"{listing([fewest])} has {counted(workload[fewest], 'past decision')} to draw from, "
            f"and the study needs {per_rater:,} from each rater.",
            f"Draw fewer with {option('per_rater')}, or choose who takes part with "
            f"{option('raters')}.",
        )
    originals = own.filter(pl.int_range(pl.len()).over("rater") < per_rater)
    asked = _balanced(gold.join(originals, "item", "anti"), questions, rng)
    items = pl.concat([originals["item"], asked["item"]])
    orders = {rater: items.gather(rng.permutation(len(items))).to_list() for rater in raters}
    return Design(originals, asked, workload, orders)


def decisions_of(
    history: pl.DataFrame, raters: Sequence[str], rng: np.random.Generator
) -> pl.DataFrame:
    """One decision on each item, in random order. Where an item has several, chance picks."""
    theirs = history.filter(pl.col("rater").is_in(list(raters))).select("item", "rater", "label")
    theirs = _shuffled(theirs, rng).filter(pl.col("item").is_first_distinct())
    return _shuffled(theirs, rng)  # Or items with many decisions would come first.


def _balanced(gold: pl.DataFrame, number: int, rng: np.random.Generator) -> pl.DataFrame:
    """As many of each class, so that always giving the commonest answer does not score well."""
    if gold.is_empty():
        return gold
    sizes = gold["label"].unique_counts().to_numpy()
    each = min(-(-number // len(sizes)), sizes.min())
    return _shuffled(gold, rng).filter(pl.int_range(pl.len()).over("label") < each)


def _shuffled(rows: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    return rows.sort(rows.columns)[rng.permutation(rows.height)]
