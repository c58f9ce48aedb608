"""What keeps a report small and quick to open, whatever the size of its input."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from crywolf.results import Table

MOST_SVG_BYTES = 250_000
_MOST_TABLE_BYTES = 1_000_000
_MOST_CELLS = 20_000


@dataclass(frozen=True)
class ShownTable:
    """A table's first rows, and how many more there are."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    more: int


def clipped(text: str, most: int) -> str:
    """`text`, cut short with an ellipsis if it is over `most` characters."""
    return text if len(text) <= most else text[: most - 1] + "…"


def fitted(tables: Sequence[Table]) -> list[ShownTable]:
    """The tables within the page's room. Short ones go first, and leave theirs to the long."""
    shown: dict[int, ShownTable] = {}
    room = float(_MOST_TABLE_BYTES)
    for place in sorted(range(len(tables)), key=lambda place: len(tables[place].rows)):
        table, rows = tables[place], []
        allowed = left = room / (len(tables) - len(shown))
        for row in table.rows:
            cells = [clipped(cell, 200) for cell in row]
            size = sum(map(_cost, cells))
            if size > left:
                break
            rows.append(cells)
            left -= size
        room -= allowed - left
        columns = [clipped(column, 200) for column in table.columns]
        shown[place] = ShownTable(table.title, columns, rows, len(table.rows) - len(rows))
    return [shown[place] for place in range(len(tables))]


def _cost(cell: str) -> float:
    """A cell's bytes with its tags. Even an empty one takes a browser time to lay out."""
    size = len(escape(cell).encode(errors="replace")) + 30
    return max(size, _MOST_TABLE_BYTES / _MOST_CELLS)
