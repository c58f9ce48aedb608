"""doccano's zip, with a JSON file for each member, as one `Sheet`."""

import io
import zipfile
import zlib
from pathlib import PurePosixPath

from crywolf.data.formats.json import looks_like_json, read_json
from crywolf.data.frames import from_records
from crywolf.data.limits import limit_files, limit_unpacked
from crywolf.data.roles import Wanted
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.tools.marks import MEMBER

_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)
_AGAIN = "Export it again from doccano, as JSONL."


def read_archive(data: bytes, source: str) -> Sheet | None:
    """The records of every member; None for a workbook, or any other zip with no JSON in it."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except _DAMAGE:
        return None
    parts = [part for part in archive.infolist() if _is_member(PurePosixPath(part.filename))]
    if not parts or "[Content_Types].xml" in archive.namelist():
        return None
    limit_files(len(parts), source)
    limit_unpacked(sum(part.file_size for part in parts), source)
    records, places = [], []
    for part in parts:
        if (sheet := _member(archive, part, f"{source}, {part.filename}")) is not None:
            member = {MEMBER: PurePosixPath(part.filename).stem}
            records += [row | member for row in sheet.frame.iter_rows(named=True)]
            places += [f"{part.filename}, {sheet.place(row)}" for row in sheet.rows]
    return Sheet(
        frame=from_records(records),
        account=Account(source, len(records), len(records)),
        rows=range(len(records)),
        first=0,
        place=places.__getitem__,
    )


def _is_member(path: PurePosixPath) -> bool:
    """macOS adds a hidden twin of each file that it packs."""
    return path.suffix.lower() in (".jsonl", ".json") and not path.name.startswith("._")


def _member(archive: zipfile.ZipFile, part: zipfile.ZipInfo, name: str) -> Sheet | None:
    """One member's records; None for a member who confirmed no example."""
    # Only these two are unpacked a bounded piece at a time, whatever size the archive claims.
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise CrywolfError(f"{name} is compressed in an unusual way.", _AGAIN)
    try:
        with archive.open(part) as file:
            text = file.read(part.file_size + 1).decode("utf-8-sig")
    except _DAMAGE as error:
        raise CrywolfError(f"{name} is damaged, locked or not in UTF-8.", _AGAIN) from error
    if not text.strip():
        return None
    if not looks_like_json(text):
        raise CrywolfError(f"{name} is not JSON.", _AGAIN)
    return read_json(text, name, Wanted({}, ()))
