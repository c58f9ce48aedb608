"""Positives that the experts missed: how many, and which."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from crywolf.data import Columns, class_key, positive_classes, read_scores, read_table
from crywolf.data.features import Features, identified, is_table, read_features
from crywolf.data.matching import positions_in
from crywolf.data.probabilities import require_labels
from crywolf.data.sources import by_item
from crywolf.errors import CrywolfError, listing, option
from crywolf.learn.folds import out_of_fold
from crywolf.learn.hidden_check import BLANK
from crywolf.learn.hidden_evidence import Evidence
from crywolf.learn.hidden_result import HiddenPositives
from crywolf.metrics.goal import check_confidence, whole_number
from crywolf.results import ClassNames
from crywolf.results.arrays import Bools, Ints

FEWEST = 10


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
    seed: int = 0,
) -> HiddenPositives:
    """Estimate how many positives sit among the "negatives", and rank them.

    Items labelled `positive` were found; all others, blank or not, may hide more. Whether experts
    found the easy ones cannot be seen in the data, so by default the prevalence is only bounded.
    Settle it with `checked`, a table or mapping of careful labels for the items of `to_check`, or
    vouch with `assume_random` that positives were found at random.

    With a `threshold`, the precision of a model is corrected too. Its `scores` are by default the
    table's score column. `use` names feature columns, and `groups` share a fold.
    """
    check_confidence(confidence)
    seed = whole_number("seed", seed, least=0)
    if is_table(features):
        features = read_table(features, columns=columns)
    table = read_features(features, labels, use=use, groups=groups, named=positive)
    found, names = _found(table, positive)
    if scores is None and threshold is not None and is_table(features):
        scores = features
    acted = _acted_on(table, scores, threshold)
    answers = None if checked is None else _answers(checked, table.classes, positive)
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
        inputs=(table.account,),
    )


def _found(table: Features, positive: object) -> tuple[Bools, ClassNames]:
    require_labels(table)
    chosen, names = positive_classes(table.classes, positive)
    found = np.append(chosen, False)[table.labels]
    if min(found.sum(), (~found).sum()) < FEWEST:
        raise CrywolfError(
            f"{table.account.source} has {found.sum():,} items labelled {names.adjective} and "
            f"{(~found).sum():,} others, which is too few to learn from.",
            f"Give at least {FEWEST} of each, with every item that the experts did not mark.",
        )
    return found, names


def _acted_on(table: Features, scores: object, threshold: float | None) -> Bools | None:
    if scores is None and threshold is None:
        return None
    if scores is None or not isinstance(threshold, Real) or not math.isfinite(threshold):
        raise CrywolfError(
            "Correcting a model's precision takes its scores and a finite threshold.",
            f"Give a score for each item, and {option('threshold', 0.5)}.",
        )
    read = read_scores(scores, unseen=False)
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
    return values >= float(threshold)


def _answers(checked: object, classes: Sequence[str], positive: object) -> tuple[pl.Series, Ints]:
    """The ids of the checked items, and for each 1, 0 or `BLANK`."""
    sheet = read_table(by_item(checked, "label"), name="the checked items")
    sheet.require("item")
    said = identified(sheet, positive)
    require_labels(said)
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
    return said.items, np.array([*codes, BLANK])[said.labels]
