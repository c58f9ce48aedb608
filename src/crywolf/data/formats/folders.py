"""The files of a folder or a glob, as one table that still knows where each row came from."""

import glob
import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from os import PathLike
from pathlib import Path, PurePath
from urllib.parse import unquote

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.formats import arrow
from crywolf.data.formats.evals import inspect
from crywolf.data.formats.registry import named_format
from crywolf.data.roles import INDEX_NAMES, plain_name
from crywolf.data.sheet import Origin, Sheet, series
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account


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
        files = [f for f in files if not (arrow.is_sidecar(f) or inspect.is_sidecar(f))]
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
    real, found = root.resolve(), dict[str, Path]()
    for file in files:
        first = found.get(target := os.path.realpath(file))
        if first is None or Path(target) != real / first.relative_to(root):
            found[target] = file
    return sorted(found.values())


def partitions(
    files: Sequence[Path], path: str | PathLike[str]
) -> dict[str, dict[str, str | None]]:
    """What folders such as `day=2026-01-01` say of each of the `data_files` of `path`, by name."""
    root = _root(_expanded(path))
    return {
        str(file): partition_cells(file.parts[len(root.parts) :])
        | ({"split": split} if (split := arrow.split_of(file, root)) else {})
        for file in files
    }


def partition_cells(parts: Sequence[str]) -> dict[str, str | None]:
    pairs = (name.partition("=") for name in parts[:-1])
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
    entries, found = {entry.name: entry for entry in os.scandir(folder)}, []
    if "_delta_log" in entries or "metadata" in entries:
        _refuse_managed(folder)
    for name in filter(_is_data, entries):
        found += _below(folder / name) if entries[name].is_dir() else [folder / name]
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


def joined(sheets: Sequence[Sheet], source: str) -> Sheet:
    """Columns meet by name. One that a sheet lacks is blank in its rows."""
    spans = [sheet.rows[-1] - sheet.first + 1 if len(sheet.rows) else 0 for sheet in sheets]
    starts = list(accumulate(spans, initial=0))
    places = [(sheet.account.source, sheet.place, sheet.first) for sheet in sheets]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        name, own_place, first = places[at]
        within = own_place(row - starts[at] + first)
        return within if name == source else f"{name}, {within}"

    names = dict.fromkeys(name for sheet in sheets for name in sheet.frame.columns)
    frame = pl.DataFrame({name: _column(name, sheets) for name in names})
    rows: range | pl.Series = range(frame.height)
    if starts[-1] > frame.height:
        rows = pl.concat([s.positions() + start for s, start in zip(sheets, starts, strict=False)])
    left_out = sum((Counter(sheet.account.left_out) for sheet in sheets), Counter[str]())
    remarks = sum((Counter(sheet.account.remarks) for sheet in sheets), Counter[str]())
    total = frame.height + left_out.total()
    return Sheet(
        frame=frame,
        account=Account(source, total, frame.height, dict(left_out), dict(remarks)),
        rows=rows,
        first=0,
        place=place,
        typed=all(sheet.typed for sheet in sheets),
        index=sheets[0].index,
        origin=_origin(sheets, source),
    )


def _origin(sheets: Sequence[Sheet], source: str) -> Origin | None:
    kinds = {each.origin and each.origin.name: each.account.source for each in sheets}
    if len(kinds) > 1:
        raise CrywolfError(
            f"{source} holds files of several kinds, such as {listing(list(kinds.values()))}.",
            "Pick the logs of one tool with a glob in quotes, such as 'logs/run-*.json'.",
        )
    origins = [sheet.origin for sheet in sheets if sheet.origin]
    return Origin(origins[0].name, [r for o in origins for r in o.records]) if origins else None


def _column(name: str, sheets: Sequence[Sheet]) -> pl.Series:
    parts = [
        sheet.frame.get_column(name)
        if name in sheet.frame
        else pl.Series(name).clear(len(sheet.rows))
        for sheet in sheets
    ]
    kinds = {part.dtype for part in parts} - {pl.Null}
    if pl.Object in kinds or (len(kinds) > 1 and any(kind.is_nested() for kind in kinds)):
        return series(name, [value for part in parts for value in part.to_list()])
    if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
        parts = [id_texts(part) for part in parts]
    if all(part.dtype == parts[0].dtype for part in parts):
        return pl.concat(parts)
    return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()


def with_cells(sheet: Sheet, cells: dict[str, str | None]) -> Sheet:
    """As categories, so that `day=1` is not taken for a model's scores. A file's own cells win."""
    own = set(map(plain_name, sheet.frame.columns))
    added = [
        pl.Series(name, [value], pl.Categorical).new_from_index(0, sheet.frame.height)
        for name, value in cells.items()
        if plain_name(name) not in own
    ]
    return replace(sheet, frame=sheet.frame.hstack(added))


def respelt(sheet: Sheet, known: dict[str, str]) -> Sheet:
    """The sheet with its columns `spelt` as in those before it."""
    names = dict(zip(sheet.frame.columns, spelt(sheet.frame.columns, known), strict=True))
    same = list(names) == list(names.values())
    return sheet if same else replace(sheet, frame=sheet.frame.rename(names))


def spelt(names: list[str], known: dict[str, str]) -> list[str]:
    """`Score` in one file and `score` in another are one column, as `known` first had it."""
    usual = [known.setdefault(plain_name(name), name) for name in names]
    return usual if len(set(usual)) == len(usual) else names


def require_same_roles(columns: Mapping[str, Collection[str]], roles: Sheet) -> None:
    """A file whose labels go by another name would otherwise pass for unlabelled.

    `columns` has each file's names, and `roles` knows which of those play one.
    """
    first, *others = columns
    for other in others:
        for name in sorted(set(columns[first]) ^ set(columns[other])):
            if not roles.is_spare(name) and plain_name(name) not in INDEX_NAMES:
                has, lacks = (first, other) if name in columns[first] else (other, first)
                raise CrywolfError(
                    f"{has} has the column {listing([name])}, and {lacks} does not.",
                    "Give every file the same columns, or pick the files with a glob in quotes.",
                )
