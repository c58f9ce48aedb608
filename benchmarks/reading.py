"""Time and memory to read and check input: `python -m benchmarks.reading`.

The peer is what people write by hand: scikit-learn's input checks for arrays, and pandas to load
a table and factorize its ids, with pyarrow where that is faster. The data is simulated.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.measure import cost, show
from crywolf.tables import read_labelled, read_ratings


def arrays(size, dtype, ours):
    rng = np.random.default_rng(0)
    labels, scores = (rng.random(size) < 0.1).astype(dtype), rng.random(size)
    if ours:
        return lambda: read_labelled(labels, scores)
    from sklearn.utils import assert_all_finite
    from sklearn.utils.multiclass import type_of_target

    return lambda: (type_of_target(labels), assert_all_finite(scores), labels == 1)


def rating_frame(text_ids, size=1_000_000):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "item": rng.permutation(size) // 5,
            "rater": rng.integers(0, 1_000, size),
            "label": rng.integers(0, 3, size),
        }
    )
    if not text_ids:
        return frame
    return frame.with_columns(item=pl.format("post-{}", "item"), rater=pl.format("w{}", "rater"))


def score_frame(size=1_000_000):
    rng = np.random.default_rng(0)
    scores = rng.random(size)
    labels = (rng.random(size) < scores).astype(int)
    frame = pl.DataFrame({"item": rng.permutation(size), "score": scores, "label": labels})
    return frame.with_columns(item=pl.format("post-{}", "item"))


def factorized(frame):
    return [pd.factorize(frame[name], sort=True) for name in ("item", "rater", "label")]


def ratings(text_ids, library, ours):
    frame = rating_frame(text_ids)
    if library == "pandas" or not ours:
        frame = frame.to_pandas()
    read = read_ratings if ours else factorized
    read(frame[:1_000])
    return lambda: read(frame)


def file(path, ours):
    is_ratings = path.stem == "ratings"
    if ours:
        return lambda: (read_ratings if is_ratings else read_labelled)(path)

    def by_hand():
        is_csv = path.suffix == ".csv"
        frame = pd.read_csv(path, engine="pyarrow") if is_csv else pd.read_parquet(path)
        return factorized(frame) if is_ratings else frame["item"].is_unique

    return by_hand


def row(name, prepare, *arguments, repeats=5):
    figures = [cost(prepare, *arguments, ours, repeats=repeats) for ours in (True, False)]
    return [name, *(f"{seconds * 1e3:.4g} ms, {peak:.0f} MB" for seconds, peak in figures)]


def rows(folder):
    yield row("300 labels and scores", arrays, 300, int, repeats=200)
    for dtype in (int, bool, float):
        yield row(f"1e7 {dtype.__name__} labels and scores", arrays, 10_000_000, dtype)
    for text_ids in (False, True):
        for library in ("polars", "pandas"):
            name = f"1e6 ratings, {'text' if text_ids else 'integer'} ids, {library}"
            yield row(name, ratings, text_ids, library)
    for name, frame in (("scores", score_frame()), ("ratings", rating_frame(True))):
        frame.write_csv(folder / f"{name}.csv")
        frame.write_parquet(folder / f"{name}.parquet")
        yield row(f"1e6 {name}, CSV", file, folder / f"{name}.csv")
        yield row(f"1e6 {name}, Parquet", file, folder / f"{name}.parquet")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        show("Reading and checking", ["Input", "crywolf", "By hand"], list(rows(Path(scratch))))
