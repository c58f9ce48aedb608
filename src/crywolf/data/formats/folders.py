"""The files that make up one table, given as a folder or a glob."""

import glob
import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path, PurePath
from urllib.parse import unquote

from crywolf.data.formats.registry import named_format
from crywolf.errors import CrywolfError, listing


def data_files(path: str | PathLike[str]) -> list[Path] | None:
    """The sorted data files of a folder or a glob, or None where `path` is neither.

    Folders are searched to any depth. A path that exists is never taken for a glob. The order is
    that of plain text, so `week10` precedes `week2`: rows with no ids are named by their positions.
    """
    whole = _expanded(path)
    is_folder = os.path.isdir(whole)  # noqa: PTH112 (Path.is_dir raises for a very long name)
    if not (is_folder or _is_glob(whole)):
        return None
    try:
        root = _root(whole)
        for folder in root.resolve().parents:
            _refuse_managed(folder)
        files = _below(whole) if is_folder else _matches(whole, root)
    except OSError as error:
        raise CrywolfError(
            f"Cannot read {error.filename}: {error.strerror}.", "Check that you may read it."
        ) from error
    if not files:
        raise CrywolfError(
            f"There are no data files in {path}.",
            "Check the name. Files and folders whose names start with '.' or '_' are skipped.",
        )
    require_one_format(files, path)
    # A link such as `latest` must not bring the same rows in twice.
    direct_last = sorted(files, key=lambda f: f.resolve() == root.resolve() / f.relative_to(root))
    return sorted({file.resolve(): file for file in direct_last}.values())


def partitions(file: Path, path: str | PathLike[str]) -> dict[str, str | None]:
    """What folders such as `day=2026-01-01` say of one of the `data_files` of `path`."""
    return partition_cells(file.relative_to(_root(_expanded(path))))


def partition_cells(relative: PurePath) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in relative.parts[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _expanded(path: str | PathLike[str]) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for "~$a.xlsx")


def _is_glob(path: Path) -> bool:
    """`book.xlsx#Sheet [2]` is none."""
    exists = os.path.lexists(path) or os.path.lexists(str(path).rpartition("#")[0])
    return glob.has_magic(str(path)) and not exists


def _root(path: Path) -> Path:
    """The folder itself, or the one in which a glob starts."""
    return next(folder for folder in (path, *path.parents) if not _is_glob(folder))


def _is_data(name: str) -> bool:
    return not name.startswith((".", "_", "~$")) and not name.endswith(".crc")


def _below(folder: Path) -> list[Path]:
    _refuse_managed(folder)
    found = []
    for path in folder.iterdir():
        if _is_data(path.name):
            found += _below(path) if path.is_dir() else [path]
    return found


def _matches(pattern: Path, root: Path) -> list[Path]:
    found = []
    for name in glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True):  # noqa: PTH207
        if all(map(_is_data, Path(name).parts)):
            path = root / name
            for folder in Path(name).parents:
                _refuse_managed(root / folder)
            found += _below(path) if path.is_dir() else [path]
    return found


def _refuse_managed(folder: Path) -> None:
    """Delta and Iceberg keep replaced and deleted rows in files that only their log rules out."""
    if os.path.isdir(folder / "_delta_log"):  # noqa: PTH112
        kind = "Delta"
    elif any((folder / "metadata").glob("*.metadata.json")):
        kind = "Iceberg"
    else:
        return
    raise CrywolfError(
        f"{folder} is a table in the {kind} format, whose files also hold rows that were deleted.",
        f"In Python, pass polars.scan_{kind.lower()}(...) in place of the path; or export the "
        "table as plain Parquet.",
    )


def require_one_format(files: Sequence[PurePath], path: object) -> None:
    examples = {named_format(f) or f.suffix.lower(): f.name for f in files}
    if len(examples) > 1:
        raise CrywolfError(
            f"{path} holds files of several formats, such as {listing(sorted(examples.values()))}.",
            "Pick those of one format with a glob in quotes, such as 'scores/**/*.parquet'.",
        )
