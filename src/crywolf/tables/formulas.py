"""The apostrophe that stops a spreadsheet from running a CSV cell, put on and taken off again."""

import polars as pl

# Text that already starts with apostrophes gets one more, so that taking one off is exact.
_RISKY = r"'*(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?$"


def defused(texts: pl.Series) -> pl.Series:
    """Texts with an apostrophe before any that a spreadsheet would take for a formula."""
    guarded = texts.str.replace(f"^({_RISKY})", "'${1}")
    return texts.zip_with(texts.str.contains(_NEGATIVE_NUMBER), guarded)


def restored(texts: pl.Series) -> pl.Series:
    """Texts as they were before `defused`."""
    if not texts.str.starts_with("'").any():
        return texts
    return texts.str.replace(f"^'({_RISKY})", "${1}")


def workbook_text(cell: str) -> str:
    """XlsxWriter saves text between these tags as XML. A space after them keeps it text."""
    return cell + " " if cell.startswith("<r>") and cell.endswith("</r>") else cell
