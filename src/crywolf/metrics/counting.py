"""From what a user gives to its counts table, in memory or by the table's own engine."""

from typing import Any

from crywolf.data import read_labelled
from crywolf.data.engines import may_stay
from crywolf.metrics.counts import Counts, count
from crywolf.results import Account, ClassNames


def read_counts(
    y_true: Any, y_score: Any, *, priced: bool, sample_weight: Any, groups: Any, **options: Any
) -> tuple[Counts, ClassNames, Account]:
    """The options are those of `read_labelled`. `priced` counts can have costs put on them."""
    if y_score is None and may_stay(y_true):
        from crywolf.metrics.binned import binned_counts, labelled_in_engine

        lazy = labelled_in_engine(y_true, sample_weight, groups, plain=priced, **options)
        if lazy is not None and lazy.names is not None:
            return binned_counts(lazy), lazy.names, lazy.account
    scores = read_labelled(y_true, y_score, sample_weight=sample_weight, groups=groups, **options)
    return count(scores), scores.names, scores.account
