"""One text with every trace of some patterns removed."""

import re
from collections.abc import Sequence

from crywolf.data.heuristics import Pattern

_MOST_PASSES = 20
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
