"""Print the tables: every feature's time, the size of reports, and start-up."""

import argparse
import contextlib
import os
import pkgutil
import secrets
import sys
import tempfile
from importlib import import_module

import numpy as np

from benchmarks import speed
from benchmarks.measure import show
from benchmarks.speed import reports, starting, timing

SIZES = ("small", "usual", "large")
WAYS = ("library", "command", "web", "peer")
TABLES = ("features", "reports", "start")
FAILURES = []
COLUMNS = (
    *("Feature", "Sizes", "Through", "Small", "Usual", "10 x usual"),
    *("Growth", "MB at 10 x"),
)


def all_cases():
    names = [found.name for found in pkgutil.iter_modules(speed.__path__)]
    modules = [import_module(f"{speed.__name__}.{name}") for name in names if name != "__main__"]
    return [case for module in modules for case in getattr(module, "CASES", ())]


def rows_of(case, options):
    ways = {
        "library": (timing.call, case.library),
        "command": (timing.command, case.command),
        "web": (timing.call, case.web),
        f"peer: {case.peer_name}": (timing.call, case.peer),
    }
    costs = {way: {} for way in ways if ways[way][1] and way.startswith(tuple(options.through))}
    for size in options.sizes if costs else ():
        with tempfile.TemporaryDirectory() as inputs:
            with contextlib.chdir(inputs):
                case.write(case.sizes[size], np.random.default_rng(options.seed))
            for way, found in costs.items():
                try:
                    found[size] = timing.best(*ways[way], inputs, once=options.once)
                except Exception as error:  # One failure must not cost the rest of a long run.
                    FAILURES.append(f"{case.name}, {way}, {size}: {error!r}")
    lead = case.name, " / ".join(f"{size:,}" for size in case.sizes.values()) + f" {case.grows}"
    for way, found in costs.items():
        yield *lead, way, *_cells(found)
        lead = "", ""


def _cells(found):
    times = [f"{found[size][0]:#.3g}".rstrip(".") if size in found else "-" for size in SIZES]
    both = "usual" in found and "large" in found
    growth = f"{found['large'][0] / found['usual'][0]:.1f}x" if both else "-"
    return *times, growth, f"{found['large'][1]:,.0f}" if "large" in found else "-"


def main():
    parser = argparse.ArgumentParser(description=speed.__doc__)
    parser.add_argument("names", nargs="*", help="run only features whose name has one of these")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--through", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--once", action="store_true", help="do not run quick features twice")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="new by default")
    parser.add_argument("--tables", nargs="+", choices=TABLES, help="all; with names, the first")
    options = parser.parse_args()
    os.environ.update(timing.AS_INSTALLED)
    tables = options.tables or (TABLES[:1] if options.names else TABLES)
    simulated = f"on simulated input with seed {options.seed}"

    def wanted(name):
        return any(part in name for part in options.names or [""])

    if "features" in tables:
        cases = [case for case in all_cases() if wanted(case.name)]
        rows = (row for case in cases for row in rows_of(case, options))
        show(f"Seconds, {simulated}", COLUMNS, rows)
    if "reports" in tables:
        show(f"Reports, {simulated}", reports.COLUMNS, reports.rows(wanted, options.seed))
    if "start" in tables:
        show("Start-up", starting.COLUMNS, starting.rows())
    sys.exit("\n".join(FAILURES) or None)


if __name__ == "__main__":
    main()
