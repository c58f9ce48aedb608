"""How large an input may be, and the refusal of one that is larger, or empty."""

from crywolf.errors import CrywolfError
from crywolf.results import Account

MOST_ROWS = 50_000_000
MOST_COLUMNS = 20_000
MOST_CELLS = 500_000_000
MOST_CLASSES = 1_000
MOST_RATERS = 1_000_000
MOST_MODELS = 2_000
MOST_SYSTEMS = 100
MOST_SLICES = MOST_PERIODS = 5_000
MOST_CHARACTERS = 1_000_000
MOST_NESTING = 100
MOST_FILES = 100_000
MOST_BYTES = 2_000_000_000
MOST_JSON_BYTES = 1_000_000_000
MOST_UNPACKED_BYTES = 500_000_000
MOST_SHEET_CELLS = 30_000_000

_ANY_SIZE = (
    "curve, threshold, rules, check, rank, prevalence, split, audit and apply work on Parquet or "
    "CSV folders of any size. For anything else, give a random sample of the items."
)


def limit(number: int, most: int, what: str, source: str, hint: str) -> None:
    """Refuse a `source` that has more than `most` of `what`, a plural such as "rows"."""
    if number > most:
        raise CrywolfError(f"{source} has {number:,} {what}; the limit is {most:,}.", hint)


def limit_table(rows: int, columns: int, source: str) -> None:
    """Refuse a table that is too large for memory. Call this before loading it."""
    limit(rows, MOST_ROWS, "rows to hold in memory", source, _ANY_SIZE)
    hint = "Keep the columns that you need. Give ratings as rows of item, rater and label."
    limit(columns, MOST_COLUMNS, "columns", source, hint)
    limit(rows * columns, MOST_CELLS, "cells to hold in memory", source, hint)


def limit_file(size: int, source: str) -> None:
    """Refuse a file other than Parquet, or a folder of them, by its size."""
    limit(size, MOST_BYTES, "bytes", source, f"Save it as Parquet. {_ANY_SIZE}")


def limit_json(size: int, source: str) -> None:
    """JSON takes some ten times its size in memory."""
    hint = "Save it as Parquet, or export it in parts."
    limit(size, MOST_JSON_BYTES, "bytes of JSON", source, hint)


def limit_unpacked(size: int, source: str) -> None:
    """A small archive or workbook can unpack to gigabytes."""
    if size > MOST_UNPACKED_BYTES:
        raise CrywolfError(
            f"{source} unpacks to more than the limit of {MOST_UNPACKED_BYTES / 1e6:g} MB.",
            "Unpack it if it is an archive. Save a workbook's table as CSV or Parquet.",
        )


def limit_files(number: int, source: str) -> None:
    limit(number, MOST_FILES, "files", source, "Join them into fewer, larger files.")


def limit_raters(number: int, source: str) -> None:
    hint = "Check that the rater column names people, and not sessions or ratings."
    limit(number, MOST_RATERS, "different raters", source, hint)


def limit_text(characters: int, where: str) -> None:
    hint = "Shorten it to what a rater needs to read, or cut it into several items."
    limit(characters, MOST_CHARACTERS, "characters of text", where, hint)


def too_deep(source: str) -> CrywolfError:
    return CrywolfError(
        f"{source} is nested deeper than the limit of {MOST_NESTING} levels.",
        "Save a flat record for each row.",
    )


def require_rows(account: Account) -> None:
    """Refuse an input of which nothing is left."""
    if not account.used:
        problem = str(account) if account.rows else f"{account.source} has no rows."
        raise CrywolfError(problem, "There is nothing to work on: check that it is the right data.")
