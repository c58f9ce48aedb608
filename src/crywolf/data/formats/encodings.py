"""Text in any encoding as UTF-8, which is what the readers and polars work on."""

import codecs
import re
from collections.abc import Iterator
from typing import BinaryIO

from crywolf.errors import CrywolfError, listing, option

_CHUNK = 1 << 18
_SAMPLE = 100_000
_LONG_ASCII = re.compile(rb"([\x01-\x7f]{32})[\x01-\x7f]+([\x01-\x7f]{16})")


def encoding_of(file: BinaryIO, name: str, given: str | None) -> str | None:
    """The encoding that the user gave, or else chardet's; None for valid UTF-8.

    >>> from io import BytesIO
    >>> encoding_of(BytesIO("id,text\\n1,Привет, как дела".encode("cp1251")), "a.csv", None)
    'cp1251'
    """
    if given is not None:
        return _checked(file, name, given)
    if _is_utf8(file):
        return None
    if _is_damaged_utf8(sample := _sample(file)):
        return "utf-8"  # So that `as_utf8` names the line at fault.
    import chardet  # With its models, it takes longer to load than most files take to read.

    found = chardet.detect(
        sample,
        max_bytes=_SAMPLE,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )["encoding"]
    if found is None:
        raise not_a_table(name)
    return found


def as_utf8(file: BinaryIO, name: str, encoding: str) -> Iterator[bytes]:
    """The text of `file`, a piece at a time."""
    decoder, lines = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in _chunks(file):
            text = decoder.decode(chunk)
            lines += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            lines += error.object[: error.start].decode(encoding, "replace").count("\n")
        raise CrywolfError(
            f"{name}, line {lines:,} is not text in the encoding {encoding}.",
            f"Correct that line, or name the file's encoding with {option('encoding')}. If it was "
            "cut short, save it again.",
        ) from None


def not_a_table(name: str) -> CrywolfError:
    return CrywolfError(
        f"{name} holds binary data or a document, not a table.",
        "Save it as CSV or TSV, Excel, Parquet, JSON or JSON Lines. If it is one of those, name "
        f"its encoding with {option('encoding')}.",
    )


def _checked(file: BinaryIO, name: str, given: str) -> str:
    """Most old encodings decode any bytes, and would garble UTF-8 without a word."""
    try:
        "a".encode(given)  # Unlike a look-up, this refuses codecs such as base64.
    except (LookupError, ValueError, TypeError):
        raise CrywolfError(
            f"There is no encoding {listing([given])}.",
            "Give a name such as utf-8, utf-16, cp1252, cp1251, shift_jis or gbk.",
        ) from None
    encoding = codecs.lookup(given).name
    if not encoding.startswith("utf-8") and _is_utf8(file) and _sample(file):
        raise CrywolfError(
            f"{name} is in UTF-8, and not in {given}.",
            f"Leave out {option('encoding')}, and save any file that needs it as UTF-8.",
        )
    return encoding


def _sample(file: BinaryIO) -> bytes:
    """All but plain ASCII, with a little around it: chardet judges by the start of its input."""
    sample = b""
    for chunk in _chunks(file):
        if not (sample[-1:] + chunk).isascii() or b"\0" in chunk:  # UTF-16 has zero bytes.
            sample += _LONG_ASCII.sub(rb"\1\2", chunk)
        if len(sample) > _SAMPLE:
            break
    return sample


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(_CHUNK), b"")


def _is_utf8(file: BinaryIO) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in _chunks(file):
            if b"\0" in chunk:
                return False
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _is_damaged_utf8(sample: bytes) -> bool:
    """Whether half of all beyond ASCII is sound UTF-8. One stray byte makes chardet rule it out."""
    text = sample.decode(errors="surrogateescape")
    faults = len(text) - len(sample.decode(errors="ignore"))
    return b"\0" not in sample and len(text) - len(text.encode("ascii", "ignore")) >= 2 * faults
