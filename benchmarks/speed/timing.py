"""One timing: a call or a command, in a fresh process and a fresh copy of its input."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import cost

QUICK = 1.5
"""Whatever takes fewer seconds than this runs twice, and its better time counts."""
AS_INSTALLED = {"PYTHONDONTWRITEBYTECODE": ""}
"""An ordinary install keeps its compiled modules."""


def best(timer, subject, inputs, *, once=False):
    """Seconds and peak MB of `timer(subject)`, run in a copy of the folder `inputs`."""
    first = _in_copy(timer, subject, inputs)
    return first if once or first[0] >= QUICK else min(first, _in_copy(timer, subject, inputs))


def _in_copy(timer, subject, inputs):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(inputs, scratch, dirs_exist_ok=True)
        with contextlib.chdir(scratch):
            return timer(subject)


def call(prepare):
    """The memory is what the call adds to the process."""
    return cost(prepare, repeats=1)


def command(words):
    """The memory is the whole process's."""
    return process([sys.executable, "-m", "crywolf", *shlex.split(words)])


def process(words):
    # GNU time reports on its own child, whose peak owes nothing to this large process.
    with tempfile.NamedTemporaryFile() as peak:
        start = time.perf_counter()
        done = subprocess.run(
            ["time", "--quiet", "--format=%M", f"--output={peak.name}", *words],
            env=os.environ | AS_INSTALLED,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        seconds = time.perf_counter() - start
        if done.returncode not in (0, 1, 3) or "Traceback" in done.stderr:  # `check` uses 1 and 3.
            raise RuntimeError(f"{shlex.join(words)} failed:\n{done.stderr}")
        return seconds, int(Path(peak.name).read_text()) / 1024
