"""A small table of ready-made text, for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from crywolf.results.words import printable

_SHOWN_ROWS = 12


@dataclass(frozen=True)
class Table:
    """A terminal or a notebook shows the first rows; a report shows them all."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def as_text(self) -> str:
        grid = [[printable(c) for c in row] for row in (self.columns, *self.rows[:_SHOWN_ROWS])]
        widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in grid]
        return "\n".join([printable(self.title), *lines, *(f"  {m}" for m in self._more())])

    def as_html(self) -> str:
        head = "".join(f"<th>{escape(column)}</th>" for column in self.columns)
        body = "".join(
            "<tr>" + "".join(f"<td>{escape(cell)}</td>" for cell in row) + "</tr>"
            for row in self.rows[:_SHOWN_ROWS]
        )
        return (
            f"<table><caption>{escape(self.title)}</caption><thead><tr>{head}</tr></thead>"
            f"<tbody>{body}</tbody></table>" + "".join(f"<p>{m}</p>" for m in self._more())
        )

    def _more(self) -> list[str]:
        hidden = len(self.rows) - _SHOWN_ROWS
        return [f"and {hidden:,} more"] if hidden > 0 else []
