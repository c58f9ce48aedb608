"""Reading what an audit is given at the start."""

from collections.abc import Mapping

from crywolf import data
from crywolf.data.engines import may_stay
from crywolf.data.options import Missing
from crywolf.data.roles import Columns
from crywolf.jobs.audit.pool import AuditPool


def read_pool(
    source: object,
    seed: int,
    likely: Mapping[str, object] | None,
    items: object,
    positive: object,
    columns: Columns | None,
    model: str | None,
    missing: Missing,
) -> AuditPool:
    """The pool, from the options of `Audit` with the same names."""
    if isinstance(source, AuditPool):
        return source
    if items is None and may_stay(source):
        from crywolf.jobs.audit.lazy_pool import pool_in_engine

        pool = pool_in_engine(source, seed, likely, columns=columns, model=model, missing=missing)
        if pool is not None:
            return pool
    scores = data.read_scores(
        source, columns=columns, model=model, positive=positive, missing=missing
    )
    if likely is None:
        return AuditPool(scores, {}, seed)
    from crywolf.data.heuristics import read_heuristics

    table = source if items is None else items
    return AuditPool(scores, read_heuristics(likely, scores, table, columns), seed)
