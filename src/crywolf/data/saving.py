"""Files that are written whole or not at all, and JSON that is read back without loss."""

import json
import os
import re
import shutil
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from crywolf.errors import CrywolfError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds.

    It never takes the place of a project, or of any other SQLite database.

    >>> with replacing("note.txt") as draft:
    ...     _ = draft.write_text("whole")
    >>> Path("note.txt").read_text()
    'whole'
    """
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.parent / f".crywolf-{os.urandom(6).hex()}{Path(path).suffix}"
    try:
        if target.exists() and not target.is_file():
            raise CrywolfError(f"{path} is a folder or a device.", "Give the name of a file.")
        _refuse_database(target, path)
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        _refuse_database(target, path)  # One may have been made there in the meantime.
        draft.replace(target)
    except OSError as error:
        raise CrywolfError(
            f"Cannot write {path}: {error.strerror or error}.",
            "Check that its folder exists, that you may write there, and that it is not open.",
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _refuse_database(target: Path, name: object) -> None:
    """A database's log and journal hold its latest changes, whether or not they exist just now."""
    owner = target.with_name(re.sub(r"(?i)(?<=.)-(wal|shm|journal)$", "", target.name))
    if _is_database(target) or (owner != target and _is_database(owner)):
        raise CrywolfError(
            f"{name} {'is' if owner == target else 'belongs to'} a project or another SQLite "
            "database, which no output may replace.",
            "Give the output another name.",
        )


def _is_database(path: Path) -> bool:
    """SQLite is asked, since opening and closing the file here would drop this process's locks."""
    if not path.is_file():
        return False
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1&mode=ro", uri=True)) as opened:
            return bool(opened.execute("PRAGMA page_count").fetchone()[0])
    except sqlite3.Error as error:
        return error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CANTOPEN)


def without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook` that raises KeyError for a key given twice, which JSON allows."""
    record = dict(pairs)
    if len(record) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return record


def write_json(data: object, path: str | os.PathLike[str], *, indent: int | None = None) -> None:
    """Save plain data whole or not at all. With no `indent` it is as small as can be."""
    text = json.dumps(data, indent=indent, separators=None if indent else (",", ":"))
    with replacing(path) as draft:
        draft.write_text(text + "\n", encoding="utf-8")
