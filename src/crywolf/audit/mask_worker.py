"""Removes patterns from texts, as a program of its own: Python cannot interrupt a slow pattern.

It reads the patterns, a time limit and the texts as JSON, and imports nothing from crywolf.
"""

import faulthandler
import json
import re
import sys
import time
from collections.abc import Sequence

_MOST_PASSES = 20
# Thai, Lao, Burmese, Khmer, Chinese and Japanese have no spaces: there a word ends at once.
_PART_OF_WORD = re.compile(
    r"[^\s\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uff00-\uffef]"
)


def masked(text: str, patterns: Sequence[re.Pattern[str]]) -> str:
    """Closing a gap can make a new match, so this repeats. What never comes clean is emptied."""
    for _ in range(_MOST_PASSES):
        matches = sorted(match.span() for pattern in patterns for match in pattern.finditer(text))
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


def main() -> None:
    sources, seconds, texts = json.load(sys.stdin)
    patterns = [re.compile(source, flags) for source, flags in sources]
    faulthandler.dump_traceback_later(seconds, exit=True)
    greedy = [number for number, pattern in enumerate(patterns) if pattern.search("")]
    changes, wound = [], time.monotonic()
    for row, text in enumerate([] if greedy else texts):
        if time.monotonic() > wound + seconds / 10:
            faulthandler.dump_traceback_later(seconds, exit=True)
            wound = time.monotonic()
        found = [number for number, pattern in enumerate(patterns) if pattern.search(text)]
        if found:
            changes.append((row, masked(text, patterns), found))
    faulthandler.cancel_dump_traceback_later()
    sys.stdout.write(json.dumps([greedy, changes]))


if __name__ == "__main__":
    main()
