"""Files that are written whole or not at all, and JSON that is read back without loss."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from crywolf.errors import CrywolfError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    draft = target.parent / f".crywolf-{os.urandom(6).hex()}{target.suffix}"
    try:
        if target.exists() and not target.is_file():
            raise CrywolfError(f"{path} is a folder or a device.", "Give the name of a file.")
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        raise CrywolfError(
            f"Cannot write {path}: {error.strerror or error}.",
            "Check that its folder exists, that you may write there, and that it is not open.",
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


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
