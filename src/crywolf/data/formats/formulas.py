"""How a saved text stays that text: it does not run as a formula, or pass for a blank."""

import re

import polars as pl

from crywolf.data.classes import PLACEHOLDERS

# A workbook that defines this name was saved with a class such as NA in it.
LITERAL_NAME = "crywolf_text_is_never_blank"
PLACEHOLDER = "(?i:'?(?:{}))".format("|".join(sorted(re.escape(p) for p in PLACEHOLDERS)))
# Text that already starts with apostrophes gets one more, so that taking one off is exact.
_RISKY = r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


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


def workbook_text(cell: str) -> str:
    """XlsxWriter saves text between these tags as XML. A space after them keeps it text."""
    return cell + " " if cell.startswith("<r>") and cell.endswith("</r>") else cell
