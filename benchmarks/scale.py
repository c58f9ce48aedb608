"""Pools larger than memory: python -m benchmarks.scale [files] [rules] [engines]

`files` needs 12 GB of temporary disk. `engines` takes in Spark if CRYWOLF_TEST_SPARK is set, as
sc://127.0.0.1:PORT; `python -m tests.data.engines.spark_server PORT` starts a server.
"""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import show
from benchmarks.speed import timing
from benchmarks.speed.rules import rule_columns
from crywolf.data.engines.engine import Engine

PART = 10**7
GOAL = "--precision 0.9"
RUNS = {
    ("Parquet", 10**7): [f"threshold pool {GOAL}", f"audit pool {GOAL}"],
    ("Parquet", 2 * 10**7): [f"threshold pool {GOAL}", f"audit pool {GOAL}"],
    ("Parquet", 2 * 10**8): [
        f"threshold pool {GOAL} --policy policy.json",
        f"audit pool {GOAL}",
        "audit pool --threshold 0.7",
        "apply policy.json pool --out routes.parquet",
        "split pool",
    ],
    ("Parquet, text ids in groups", 2 * 10**7): [f"threshold pool {GOAL}", f"audit pool {GOAL}"],
    ("CSV", 5 * 10**7): [f"threshold pool {GOAL}"],
}


def write_pool(folder, form, rows):
    """Simulated scores, 5% positive, whose ids are in no order."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for start in range(0, rows, PART):
        rng, size = np.random.default_rng(), min(PART, rows - start)
        labels = rng.random(size) < 0.05
        scores = 1 / (1 + np.exp(2.5 - rng.normal(3.0 * labels)))
        items = np.arange(start, start + size) * 1_000_003 % (2**31 - 1)
        part = pl.DataFrame({"item": items, "label": labels.astype(np.int8), "score": scores})
        if "text" in form:
            part = part.with_columns(item=pl.format("post-{}", "item"), group=pl.col("item") // 999)
        if form == "CSV":
            part.write_csv(folder / f"{start}.csv")
        else:
            part.write_parquet(folder / f"{start}.parquet")


def by_commands():
    for (form, rows), commands in RUNS.items():
        write_pool(Path("pool"), form, rows)
        for words in commands:
            for file in Path().glob("crywolf.db*"):
                file.unlink()
            timing.command("init --classes 0,1 --positive 1")
            seconds, megabytes = timing.command(words)
            yield f"`{words}`", form, f"{rows:,}", f"{seconds:.1f}", f"{megabytes:,.0f}"


def by_rules(rows=10**8, part=2 * 10**6):
    (folder := Path("rules")).mkdir()
    for start in range(0, rows, part):
        table = rule_columns(5, part, np.random.default_rng(start))
        table.with_row_index("item", start).write_parquet(
            folder / f"{start}.parquet", compression="lz4"
        )
    seconds, megabytes = timing.command(words := f"rules rules {GOAL} --policy policy.json")
    yield f"`{words}`", "Parquet, five rules", f"{rows:,}", f"{seconds:.1f}", f"{megabytes:,.0f}"
    shutil.rmtree(folder)


def by_engines():
    import duckdb

    opened = {"polars": pl.scan_parquet, "DuckDB": lambda at: duckdb.read_parquet(f"{at}/*")}
    if url := os.environ.get("CRYWOLF_TEST_SPARK"):
        from pyspark.sql.connect.session import SparkSession

        atexit.register((session := SparkSession(url)).client.close)
        opened["Spark"] = session.read.parquet
    brought, collect = [], Engine.collect

    def counting(engine, frame):
        brought.append((found := collect(engine, frame)).height)
        return found

    Engine.collect = counting
    for rows in (10**5, 10**6, 10**7, 10**8):
        write_pool(folder := Path(f"pool-{rows}").absolute(), "Parquet", rows)
        for name, open_at in opened.items():
            cells = []
            for call in (cw.threshold, lambda pool, **goal: cw.Audit(pool, **goal).ask(50)):
                brought.clear()
                start = time.perf_counter()
                call(open_at(str(folder)), precision=0.9)
                cells += [f"{time.perf_counter() - start:.1f}", f"{sum(brought):,}"]
            yield name, f"{rows:,}", *cells


if __name__ == "__main__":
    wanted = sys.argv[1:] or ["files", "rules", "engines"]
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        if "files" in wanted:
            show("Commands", ("Command", "Files", "Rows", "Seconds", "Peak MB"), by_commands())
        if "rules" in wanted:
            show("Rules", ("Command", "Files", "Rows", "Seconds", "Peak MB"), by_rules())
        if "engines" in wanted:
            costs = ("`threshold`, seconds", "Rows brought", "Audit start, seconds", "Rows brought")
            show("Engines", ("Engine", "Rows", *costs), by_engines())
