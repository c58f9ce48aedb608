"""Files and frames in; checked scores and ratings out.

Each name loads its module on first use, so that work on plain arrays never imports polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crywolf.tables.arrays import is_positive as is_positive
    from crywolf.tables.classes import class_key as class_key
    from crywolf.tables.classes import positive_classes as positive_classes
    from crywolf.tables.labelled import read_labelled as read_labelled
    from crywolf.tables.matching import match as match
    from crywolf.tables.rating_tables import read_ratings as read_ratings
    from crywolf.tables.ratings import Ratings as Ratings
    from crywolf.tables.roles import Columns as Columns
    from crywolf.tables.saving import replacing as replacing
    from crywolf.tables.score_tables import read_scores as read_scores
    from crywolf.tables.scores import LabelledScores as LabelledScores
    from crywolf.tables.scores import Scores as Scores
    from crywolf.tables.sheet import Sheet as Sheet
    from crywolf.tables.sources import read_table as read_table
    from crywolf.tables.usable import Missing as Missing
    from crywolf.tables.writing import write_table as write_table

_HOMES = {
    "Columns": "roles",
    "LabelledScores": "scores",
    "Missing": "usable",
    "Ratings": "ratings",
    "Scores": "scores",
    "Sheet": "sheet",
    "class_key": "classes",
    "is_positive": "arrays",
    "match": "matching",
    "positive_classes": "classes",
    "read_labelled": "labelled",
    "read_ratings": "rating_tables",
    "read_scores": "score_tables",
    "read_table": "sources",
    "replacing": "saving",
    "write_table": "writing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'crywolf.tables' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"crywolf.tables.{_HOMES[name]}"), name)
        return globals()[name]
