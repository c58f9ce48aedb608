"""`mask`: a copy of the texts without the patterns that picked the likely positives."""

import re
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import ClassVar

import polars as pl

from crywolf.data.formats.files import write_table
from crywolf.data.limits import require_rows
from crywolf.data.roles import Columns, column_named
from crywolf.data.scores.heuristics import Pattern
from crywolf.data.series import takes_series
from crywolf.data.sources import by_item, read_table
from crywolf.data.spans import read_texts
from crywolf.errors import CrywolfError, listing
from crywolf.results import Result, Table, frozen
from crywolf.results.words import counted, whole


@frozen
class Masked(Result):
    """`items` has only the columns item and text. `matched` counts each pattern's items."""

    title: ClassVar[str] = "Texts with the heuristics hidden"

    items: pl.DataFrame
    matched: dict[str, int]
    changed: int
    emptied: int

    def save(self, path: str | PathLike[str]) -> None:
        """Write `items` in the format that the name asks for."""
        write_table(self.items, path)

    def sentences(self) -> list[str]:
        return [
            f"Removed the patterns from {self.changed:,} of {counted(self.items.height, 'text')}.",
            "The copy has only the ids and the texts, since other columns could give away what "
            "picked an item.",
        ]

    def tables(self) -> list[Table]:
        rows = [[name, whole(number)] for name, number in self.matched.items()]
        return [Table("Patterns", ["Heuristic", "Texts"], rows)] if rows else []

    def method(self) -> list[str]:
        return [
            "Each match is deleted with the whole word or link that it is part of, and the gap is "
            "closed, until no pattern matches. Nothing marks the place: a placeholder would tell "
            "the model as much as the pattern did. The words around a match stay."
        ]


@takes_series
def mask(
    items: object,
    likely: Mapping[str, object],
    *,
    columns: Columns | None = None,
    encoding: str | None = None,
) -> Masked:
    """Copy the texts for the model to score, so that it cannot see what a heuristic saw.

    `items` is a table with ids and texts, or a mapping from id to text. `likely` is as in `Audit`:
    each compiled pattern is removed from the texts, and columns are left out of the copy.

    No trace may give a match away. So the rest of its word or link goes too (except in scripts
    without spaces), the gap is closed with no placeholder, and every item is kept, in order. A text
    that still matches after 20 passes is emptied.

    >>> import re
    >>> copy = cw.mask({"a": "see amazon.com/dp/1 for more"}, {"shop": re.compile("amazon")})
    >>> copy.items["text"].to_list()
    ['see for more']
    """
    sheet = read_table(by_item(items, "text"), columns=columns, name="the items", encoding=encoding)
    require_rows(sheet.account)
    patterns, frame = _patterns(likely, sheet.frame.columns), read_texts(sheet)
    texts = frame["text"].to_list()
    found = {
        each.name: [row for row, text in enumerate(texts) if each.is_in(text)] for each in patterns
    }
    changed = set[int]().union(*found.values())
    for row in changed:
        texts[row] = masked(texts[row], patterns)
    matched = {name: len(rows) for name, rows in found.items()}
    emptied = sum(not texts[row] for row in changed)
    notes = [f"No text matches {listing([name])}." for name in matched if not matched[name]]
    if emptied:
        notes.append(f"Nothing is left of {counted(emptied, 'text')}.")
    account = sheet.accounted(item=sheet.ids(), text=sheet.require("text"))
    return Masked(
        items=frame.with_columns(text=pl.Series(texts, dtype=pl.String)),
        matched=matched,
        changed=len(changed),
        emptied=emptied,
        notes=tuple(notes),
        inputs=(account.without(sheet.frame.height - frame.height, "repeated"),),
    )


def _patterns(likely: object, columns: list[str]) -> list[Pattern]:
    example = 'Write {"shop link": re.compile("amazon")}.'
    if not isinstance(likely, Mapping):
        raise CrywolfError("The heuristics must map names to patterns.", example)
    patterns = []
    for name, rule in likely.items():
        if isinstance(rule, str):  # It may be a pattern that was not compiled, and would stay in.
            try:
                column_named(columns, rule, "")
            except CrywolfError:
                problem = f"{listing([rule])} is neither a column nor a compiled pattern."
                raise CrywolfError(problem, example) from None
        elif isinstance(rule, re.Pattern):
            patterns.append(Pattern(name, rule))
    return patterns


_MOST_PASSES = 20
"""A text in which patterns still match after so many passes is emptied. A judgement."""
# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces: there a word ends at once.
_PART_OF_WORD = re.compile(
    r"[^\s\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uff00-\uffef]"
)


def masked(text: str, patterns: Sequence[Pattern]) -> str:
    """Closing a gap can make a new match, so this repeats. What never comes clean is emptied."""
    for _ in range(_MOST_PASSES):
        matches = sorted(span for pattern in patterns for span in pattern.spans(text))
        if not matches:
            return text
        text = _closed_up(_between(text, matches))
    return ""


def _between(text: str, matches: Sequence[tuple[int, int]]) -> list[str]:
    """What is left when each match takes its whole word along, since half a link is a clue."""
    pieces: list[str] = []
    done = 0
    for start, end in matches:
        if end <= done and pieces:
            continue
        start = max(start, done)
        while (
            start > done
            and _PART_OF_WORD.match(text, start - 1)
            and not text[start : start + 1].isspace()
        ):
            start -= 1
        while _PART_OF_WORD.match(text, end) and not text[max(end - 1, 0)].isspace():
            end += 1
        pieces.append(text[done:start])
        done = end
    return [*pieces, text[done:]]


def _closed_up(pieces: Sequence[str]) -> str:
    """Join the pieces with one of the gaps that lay around each cut, so no double space shows."""
    parts: list[str] = []
    gaps = [""]
    for number, piece in enumerate(pieces):
        if not piece.strip():
            gaps.append(piece)
            continue
        gaps.append(piece[: len(piece) - len(piece.lstrip())])
        if parts:
            parts.append(max(gaps, key=lambda gap: (gap.count("\n"), bool(gap))))
        body = piece.lstrip() if number else piece
        parts.append(body if number == len(pieces) - 1 else body.rstrip())
        gaps = [piece[len(piece.rstrip()) :]]
    return "".join(parts)
