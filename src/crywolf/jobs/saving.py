"""The saved form of every kind of audit: versioned JSON with a checksum.

Every later version must open what this one saves, so add to a form only with a new `VERSION`.
"""

import hashlib
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from crywolf.errors import CrywolfError

Saved = Mapping[str, Any] | str | PathLike[str]

VERSION = 1


def sealed(kind: str, parts: Mapping[str, Any]) -> dict[str, Any]:
    """Plain JSON data for `opened`. A changed label would look like any other, hence the check."""
    state = json.loads(json.dumps({"format": f"crywolf {kind}", "version": VERSION, **parts}))
    return {**state, "check": _checksum(state)}


def opened(kind: str, saved: Saved) -> Mapping[str, Any]:
    """What `sealed` gave, or a file that holds it, once it is known to be unchanged."""
    try:
        state = dict(saved) if isinstance(saved, Mapping) else json.loads(_file(saved))
        if state["format"] != f"crywolf {kind}":
            raise damaged(kind)
        if state["version"] > VERSION:
            raise CrywolfError(
                f"The {kind} was saved in version {state['version']} of the format, and this "
                f"crywolf reads version {VERSION}.",
                "Upgrade crywolf.",
            )
        if state.pop("check") != _checksum(state):
            raise damaged(kind)
    except CrywolfError:
        raise
    except (LookupError, TypeError, ValueError, RecursionError):
        raise damaged(kind) from None
    return dict(state)


def damaged(kind: str) -> CrywolfError:
    return CrywolfError(
        f"This is not a saved {kind}, or it has been damaged or edited.",
        "Pass a file that save wrote, or what to_dict returned. To correct a label, use tell.",
    )


def _checksum(state: Mapping[str, Any]) -> str:
    # Other programs may reorder the keys, and write 1.0 as 1.
    plain = json.loads(json.dumps(state), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()[:16]


def _file(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise CrywolfError(f"Cannot read {path}: {error.strerror}.", "Check its name.") from None
