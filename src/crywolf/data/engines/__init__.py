"""Tables that stay in polars, DuckDB or Spark, of which only counts and drawn items come back.

`engine.py` lists the few things that each engine does in its own words. All else is one set of
narwhals expressions.
"""

from os import PathLike

_FRAMES = ("LazyFrame", "DuckDBPyRelation")


def may_stay(source: object) -> bool:
    """Whether `source` is a path or a lazy frame, found without importing any engine."""
    kind = type(source)
    lazy = kind.__name__ in _FRAMES or kind.__module__.startswith("pyspark.")
    return lazy or isinstance(source, str | PathLike)
