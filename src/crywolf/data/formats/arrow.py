"""Arrow, as a file or a stream, and the folders in which Hugging Face's `datasets` saves it."""

import io
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from crywolf.data.formats.format import File, Format
from crywolf.data.formats.parquet import DAMAGE
from crywolf.data.limits import limit_table
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet, unique_names
from crywolf.errors import CrywolfError
from crywolf.results import Account

_FILE, _STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"
_END_OF_STREAM = _STREAM + bytes(4)
_FEATURES = b'{"info": {"features":'
_SIDECARS = re.compile(r"(dataset_info|dataset_dict|state)\.json|cache-.*\.arrow|LICENSE|.*\.lock")
_CACHED_SPLIT = re.compile(r".*?-(\w+)(-\d+-of-\d+)?\.arrow")


def _read(file: File, wanted: Wanted) -> Sheet:
    damaged = CrywolfError(
        f"{file.name} is an Arrow file that is damaged or cut short.", "Save or copy it again."
    )
    is_stream = file.data.startswith(_STREAM)
    if is_stream and not file.data.endswith(_END_OF_STREAM):
        raise damaged
    try:
        frame = (pl.read_ipc_stream if is_stream else pl.read_ipc)(io.BytesIO(file.data))
        features = _features(file.data)
        named = [_with_class_names(column, features.get(column.name)) for column in frame]
    except (*DAMAGE, TypeError, KeyError) as error:
        raise damaged from error
    limit_table(*frame.shape, file.name)
    frame = pl.DataFrame(dict(zip(unique_names(frame.columns), named, strict=True)))
    account = Account(file.name, frame.height, frame.height)
    return Sheet(frame=frame, account=account, rows=range(1, frame.height + 1))


def _features(data: bytes) -> dict[str, Any]:
    """What `datasets` says of each column, in the schema's metadata, which polars does not give.

    The schema is the first message. A string in it follows its length.
    """
    schema = len(_FILE) * data.startswith(_FILE) + len(_STREAM) + 4
    start = data.find(_FEATURES, schema, schema + _number_before(data, schema))
    if start < 0:
        return {}
    return dict(json.loads(data[start : start + _number_before(data, start)])["info"]["features"])


def _number_before(data: bytes, at: int) -> int:
    return int.from_bytes(data[at - 4 : at], "little")


def _with_class_names(column: pl.Series, feature: Any) -> pl.Series:
    """A `ClassLabel` is stored as its place among the names, and as -1 where it is unknown."""
    if isinstance(column.dtype, pl.List):
        feature = feature[0] if isinstance(feature, list) else (feature or {}).get("feature")
    if not isinstance(feature, dict) or feature.get("_type") != "ClassLabel":
        return column
    names = dict(enumerate(feature["names"]))
    if isinstance(column.dtype, pl.List):
        return column.list.eval(pl.element().replace_strict(names, default=None))
    return column.replace_strict(names, default=None, return_dtype=pl.String)


def is_sidecar(file: Path) -> bool:
    """Whether `datasets` left this file beside its data: a description, or what `map` cached."""
    described = ("dataset_info.json", "dataset_dict.json")
    is_usual = _SIDECARS.fullmatch(file.name) is not None
    return is_usual and any(file.with_name(name).exists() for name in described)


def split_of(file: Path, root: Path) -> str | None:
    """The split of a file under `root`: its folder in a saved dataset, or its name in the cache."""
    if file.suffix != ".arrow":
        return None
    if file.parent != root and (file.parent.parent / "dataset_dict.json").exists():
        return file.parent.name
    with suppress(OSError, ValueError, LookupError, TypeError):
        splits = json.loads(file.with_name("dataset_info.json").read_bytes())["splits"]
        if (named := _CACHED_SPLIT.fullmatch(file.name)) and named[1] in splits:
            return named[1]
    return None


FORMAT = Format(
    "Arrow",
    (".arrow", ".arrows", ".feather", ".ipc"),
    lambda data: data.startswith((_FILE, _STREAM)),
    _read,
    is_text=False,
)
