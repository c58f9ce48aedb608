"""Files and frames in; checked scores and ratings out.

Each name loads its module on first use, so that work on plain arrays never imports polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crywolf.data.arrays import is_positive as is_positive
    from crywolf.data.classes import class_key as class_key
    from crywolf.data.classes import positive_classes as positive_classes
    from crywolf.data.formats.files import write_table as write_table
    from crywolf.data.options import Missing as Missing
    from crywolf.data.ratings import Ratings as Ratings
    from crywolf.data.ratings import match as match
    from crywolf.data.ratings import read_ratings as read_ratings
    from crywolf.data.reading import read_labelled as read_labelled
    from crywolf.data.reading import read_scores as read_scores
    from crywolf.data.roles import Columns as Columns
    from crywolf.data.saving import replacing as replacing
    from crywolf.data.scores import LabelledScores as LabelledScores
    from crywolf.data.scores import Scores as Scores
    from crywolf.data.sheet import Sheet as Sheet
    from crywolf.data.sources import read_table as read_table

_HOMES = {
    "Columns": "roles",
    "LabelledScores": "scores",
    "Missing": "options",
    "Ratings": "ratings",
    "Scores": "scores",
    "Sheet": "sheet",
    "class_key": "classes",
    "is_positive": "arrays",
    "match": "ratings",
    "positive_classes": "classes",
    "read_labelled": "reading",
    "read_ratings": "ratings",
    "read_scores": "reading",
    "read_table": "sources",
    "replacing": "saving",
    "write_table": "formats.files",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'crywolf.data' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"crywolf.data.{_HOMES[name]}"), name)
        return globals()[name]
