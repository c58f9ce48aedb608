"""How a saved text stays that text: it does not run as a formula, or pass for a blank."""

import re
from itertools import chain

import polars as pl

from crywolf.data.classes import PLACEHOLDERS

# A workbook that defines this name was saved with a class such as NA in it.
LITERAL_NAME = "crywolf_text_is_never_blank"
PLACEHOLDER = "(?i:'?(?:{}))".format("|".join(sorted(re.escape(p) for p in PLACEHOLDERS)))
# Text that already starts with apostrophes gets one more, so that taking one off is exact.
_RISKY = r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"
_STRETCH, _OVERLAP = 1_000_000, 100


def defused(texts: pl.Series) -> pl.Series:
    """Texts with an apostrophe before any that a spreadsheet would take for a formula."""
    guarded = texts.str.replace(f"^({_RISKY})", "'${1}")
    return texts.zip_with(texts.str.contains(_NEGATIVE_NUMBER), guarded)


def restored(texts: pl.Series) -> pl.Series:
    """Texts as they were before `defused`, or before another program saved 007 as `="007"`."""
    if texts.str.starts_with('="').any():
        texts = texts.str.replace(r'^="([^"]*)"$', "${1}")
    if not texts.str.starts_with("'").any():
        return texts
    return texts.str.replace(f"^'({_RISKY})", "${1}")


def quotes_placeholders(text: str, separator: str) -> bool:
    """Whether CSV puts quotes around a text such as NA to keep it, and not around every text."""
    if '"' not in text:
        return False
    edge = f"[\\x{{{ord(separator):x}}}\\r\\n]"
    marked = f'{edge}"{PLACEHOLDER}"{edge}'
    start = pl.Series(["\n" + text[:100_000]]).str.replace_all(f'"{PLACEHOLDER}"', "")
    by_habit = start.str.contains(f'{edge}"[\\w .]*"{edge}').item()
    # Polars makes several copies of a text, so it gets overlapping stretches, and then the end.
    stretches = (text[at : at + _STRETCH + _OVERLAP] for at in range(0, len(text), _STRETCH))
    stretches_and_end = chain(stretches, [text[-_OVERLAP:] + "\n"])
    return not by_habit and any(pl.Series([s]).str.contains(marked)[0] for s in stretches_and_end)


def workbook_text(cell: str) -> str:
    """XlsxWriter saves text between these tags as XML. A space after them keeps it text."""
    return cell + " " if cell.startswith("<r>") and cell.endswith("</r>") else cell
