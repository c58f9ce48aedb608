"""Reading what an audit is given at the start."""

from collections.abc import Mapping

import numpy as np

from crywolf import data
from crywolf.data.answers import Sides, labels_in
from crywolf.data.arrays import flat, score_array
from crywolf.data.classes import class_key
from crywolf.data.engines import may_stay
from crywolf.data.roles import Columns
from crywolf.errors import CrywolfError, listing
from crywolf.jobs.audit.record import Record
from crywolf.jobs.ledger import majority
from crywolf.jobs.pool import Pool


def read_pool(
    source: object,
    seed: int,
    likely: Mapping[str, object] | None,
    items: object,
    positive: object,
    columns: Columns | None,
    model: str | None,
    missing: str,
) -> Pool:
    """The pool, from the options of `Audit` with the same names."""
    if isinstance(source, Pool):
        return source
    if items is None and may_stay(source):
        from crywolf.jobs.audit.lazy_pool import pool_in_engine

        pool = pool_in_engine(source, seed, likely, columns=columns, model=model, missing=missing)
        if pool is not None:
            return pool
    if isinstance(source, np.ndarray) and source.dtype.kind in "biuf":
        scores = score_array(flat(source, "scores"), missing)  # Needs no polars.
    else:
        scores = data.read_scores(
            source, columns=columns, model=model, positive=positive, missing=missing
        )
    if likely is None:
        return Pool(scores, {}, seed)
    from crywolf.data.heuristics import read_heuristics

    table = source if items is None else items
    return Pool(scores, read_heuristics(likely, scores, table, columns), seed)


def read_known(source: object, sides: Sides) -> tuple[dict[str, bool], Sides]:
    """Labels from the records of earlier audits, or from a table; and the sides as now known."""
    if source is None:
        return {}, sides
    if isinstance(source, list) and all(isinstance(each, Record) for each in source):
        for record in source:
            _require_same_positive(record.sides, sides)
        return {item: label for each in source for item, label in each.labels().items()}, sides
    items, labels = labels_in(source)
    answers, sides = sides.read(labels)
    ratings: dict[str, list[bool | None]] = {}
    for item, answer in zip(items, answers, strict=True):
        ratings.setdefault(item, []).append(answer)
    settled = {item: majority(each) for item, each in ratings.items()}
    return {item: label for item, label in settled.items() if label is not None}, sides


def _require_same_positive(earlier: Sides, sides: Sides) -> None:
    if set(map(class_key, earlier.positive)) != set(map(class_key, sides.positive)):
        raise CrywolfError(
            f"The earlier audit looked for {listing(earlier.positive)}, and this one looks for "
            f"{listing(sides.positive)}.",
            "Give both the same positive=.",
        )
