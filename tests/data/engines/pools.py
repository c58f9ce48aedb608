"""Simulated tables for the engines' tests."""

import duckdb
import numpy as np
import polars as pl
import pytest

import crywolf as cw


def table(size=6000, seed=0, *, rate=0.15):
    rng = np.random.default_rng(seed)
    labels = rng.random(size) < rate
    scores = 1 / (1 + np.exp(1.5 - rng.normal(3 * labels)))
    return pl.DataFrame({"item": rng.permutation(size) * 7, "label": labels * 1, "score": scores})


def memorised():
    """A model that is perfect on its 5,000 training rows."""
    training = pl.int_range(pl.len()) >= 1000
    side = pl.when(training).then(pl.lit("Train ")).otherwise(pl.lit("test"))
    score = pl.when(training).then(pl.col("label") * 1.0).otherwise("score")
    return table().with_columns(Split=side, score=score)


def designed(frame, *, weights=True, groups=True):
    rng, size = np.random.default_rng(1), len(frame)
    if weights:
        frame = frame.with_columns(
            sample_weight=pl.Series(rng.integers(3, size=size)) * (3 - pl.col("label"))
        )
    if groups:
        names = pl.Series(rng.integers(size // 4, size=size)).cast(pl.String)
        frame = frame.with_columns(group=names.set(pl.Series(rng.random(size) < 0.1), None))
    return frame


def close(found, wanted):
    """Whether two results' plain data agree, but for the order of their sums."""
    if isinstance(wanted, dict):
        return found.keys() == wanted.keys() and all(close(found[k], v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return len(found) == len(wanted) and all(map(close, found, wanted))
    if isinstance(wanted, float):
        return bool(np.isclose(found, wanted, rtol=1e-7, atol=1e-12))
    return found == wanted


def same(found, wanted):
    _same_data(found.to_dict(), wanted.to_dict())


def same_outcome(call, large, small):
    """`call` gives the same plain data for both tables, or refuses both."""
    try:
        wanted = call(small)
    except cw.CrywolfError:
        with pytest.raises(cw.CrywolfError):
            call(large)
    else:
        _same_data(_unsigned(call(large)), _unsigned(wanted))


def _unsigned(data):
    """Only files that are read into memory have a hash."""
    if isinstance(data, dict):
        return {key: _unsigned(each) for key, each in data.items() if key != "sha256"}
    return list(map(_unsigned, data)) if isinstance(data, list) else data


def _same_data(a, b):
    differing = {key: (a[key], b[key]) for key in b if not close(a[key], b[key])}
    assert not differing, differing


def in_engine(request, engine, frame, folder):
    """A polars frame as the lazy frame of an engine, in two files of a new folder."""
    folder.mkdir()
    for at, part in enumerate((frame[: len(frame) // 2], frame[len(frame) // 2 :])):
        part.write_parquet(folder / f"{at}.parquet")
    if engine == "spark":
        return request.getfixturevalue("spark").read.parquet(str(folder))
    if engine == "polars":
        return pl.scan_parquet(folder)
    return duckdb.connect().read_parquet(f"{folder}/*.parquet")
