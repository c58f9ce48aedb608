"""Python's sweeps for garbage, which would take a third of the time of reading many records."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def sweeps_paused() -> Iterator[None]:
    """For work that makes many objects and keeps them, so that a sweep would find nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
