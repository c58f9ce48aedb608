"""Other labelling tools: their exports in, and batches for them out.

Each name loads its module on first use, so that an ordinary table pays only to be recognised.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crywolf.tables.exports.batch import Batch as Batch
    from crywolf.tables.exports.export import Export as Export
    from crywolf.tables.exports.reading import read_export as read_export
    from crywolf.tables.exports.writing import Written as Written
    from crywolf.tables.exports.writing import write_batch as write_batch

_HOMES = {
    "Batch": "batch",
    "Export": "export",
    "Written": "writing",
    "read_export": "reading",
    "write_batch": "writing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
