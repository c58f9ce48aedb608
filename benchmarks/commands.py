"""How long commands take from start to finish, and how large and quick their reports are."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from playwright.sync_api import sync_playwright

from crywolf.simulate.teams import Team

CEBAB = Path(__file__).parents[2] / "shared" / "data" / "crowd" / "cebab_complaint"
DEMO = ["crywolf-demo/scores.csv", "--positive", "accept"]
COMMANDS = {
    "`--help`": ["--help"],
    "`demo`": ["demo"],
    "`curve`, demo": ["curve", *DEMO],
    "`threshold`, demo": ["threshold", *DEMO, "--precision", "90%"],
    "`raters`, demo": ["raters", "crywolf-demo/ratings.csv"],
    "`parity`, demo": ["parity", DEMO[0], "crywolf-demo/ratings.csv", *DEMO[1:]],
    "`parity --report`, CEBaB's 75,450 ratings": [
        *("parity", CEBAB / "items.parquet", CEBAB / "ratings.parquet"),
        *("--positive", "1", "--report", "cebab.html"),
    ],
    "`parity --report`, 600,000 simulated ratings by 20,000 raters": [
        *("parity", "scores.parquet", "ratings.parquet", "--report", "crowd.html"),
    ],
}
REPORTS = {"Demo": "crywolf-demo/report.html", "CEBaB": "cebab.html", "20,000 raters": "crowd.html"}


def write_crowd(folder):
    rng = np.random.default_rng(0)
    rated = Team().overlap(200_000, rng)
    rater = rated.rater * 5000 + rng.integers(5000, size=len(rated.rater))
    pl.DataFrame({**rated.ratings(), "rater": rater}).write_parquet(folder / "ratings.parquet")
    scores = pl.DataFrame({"score": rated.scores}).with_row_index("item")
    scores.write_parquet(folder / "scores.parquet")


def best_of_three(action, *arguments, **settings):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action(*arguments, **settings)
        times.append(time.perf_counter() - start)
    return min(times)


def main(folder):
    write_crowd(folder)
    # With compiled modules kept, as they are after an ordinary install.
    cache = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "compiled")}
    settings = {"cwd": folder, "env": os.environ | cache, "check": True, "capture_output": True}
    print("| Command | Seconds |\n|---|---|")
    for name, words in COMMANDS.items():
        seconds = best_of_three(
            subprocess.run, [sys.executable, "-m", "crywolf", *words], **settings
        )
        print(f"| {name} | {seconds:.2f} |", flush=True)
    print("\n| Report | MB | Seconds to open |\n|---|---|---|")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, file in REPORTS.items():
            path = folder / file
            seconds = best_of_three(page.goto, path.as_uri())
            print(f"| {name} | {path.stat().st_size / 1e6:.2f} | {seconds:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
