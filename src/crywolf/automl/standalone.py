"""Bounded F1 as one file that needs only NumPy, for Python 3.9 and later."""

import inspect
from os import PathLike
from pathlib import Path

from crywolf.automl import autosklearn
from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError
from crywolf.metrics import bounded

_FIRST_LINE = b"# Written by `python -m crywolf.automl`, under crywolf's MIT licence.\n"


def write_bounded_f1(path: str | PathLike[str]) -> None:
    """Write a module with `bounded`, `bounded_f1` and `autosklearn_scorer`.

    It replaces an earlier copy, and no other file.

    >>> write_bounded_f1("bounded_f1.py")
    """
    target = Path(path).expanduser()
    if target.suffix != ".py" or not target.stem.isidentifier():
        raise CrywolfError(f"Python cannot import {path}.", "Give a name such as bounded_f1.py.")
    adapter = inspect.getsource(autosklearn)
    source = inspect.getsource(bounded) + adapter[adapter.index("\n\ndef ") :]
    with replacing(target) as draft:
        if target.exists() and not target.read_bytes().startswith(_FIRST_LINE):
            raise CrywolfError(f"{path} already holds something else.", "Give another name.")
        draft.write_bytes(_FIRST_LINE + source.encode())
