"""Reading and checking files. The peer loads them with pandas, which checks much less."""

from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.speed.case import Case


def scores(rows, rng):
    score = rng.random(rows)
    table = pl.DataFrame({"item": rng.permutation(rows), "score": score})
    label = pl.Series(["ok", "spam"]).gather((rng.random(rows) < score).astype(int))
    return table.with_columns(item=pl.format("post-{}", "item"), label=label)


def write_scores(suffix, rows, rng):
    writer = {"jsonl": "ndjson", "xlsx": "excel"}.get(suffix, suffix)
    getattr(scores(rows, rng), f"write_{writer}")(f"scores.{suffix}")


def write_texts(suffix, rows, rng):
    """With a text that needs quotes, nulls, and Windows' line ends."""
    row = pl.int_range(pl.len())
    table = scores(rows, rng).with_columns(
        text=pl.when(row % 7 > 0).then(pl.format('She said, "see {}" and left the café', "item")),
        language=pl.when(row % 3 > 0).then(pl.lit("en")),
    )
    lines = table.write_csv() if suffix == "csv" else table.write_ndjson()
    Path(f"scores.{suffix}").write_text(lines, encoding="utf-8", newline="\r\n")


def write_folder(files, rng):
    for day, part in enumerate(scores(1000 * files, rng).iter_slices(1000)):
        part.write_parquet(f"scores/day={day}/part.parquet", mkdir=True)


def write_ratings(rows, rng):
    table = pl.DataFrame(
        {
            "item": rng.permutation(rows) // 5,
            "rater": rng.integers(0, max(5, rows // 1000), rows),
            "label": rng.integers(0, 3, rows),
        }
    )
    table = table.with_columns(item=pl.format("post-{}", "item"), rater=pl.format("w{}", "rater"))
    table.write_csv("ratings.csv")


def write_wide(raters, rng):
    cells = {f"rater {n}": rng.integers(1, 6, 500) for n in range(raters)}
    pl.DataFrame(cells).with_row_index("item").write_csv("ratings.csv")


def write_export(answers, rng):
    table = pl.DataFrame(
        {
            "_input_hash": rng.permutation(answers) // 3,
            "_annotator_id": rng.choice(["ann", "bo", "cy"], answers),
            "answer": rng.choice(["accept", "reject"], answers),
        }
    )
    table = table.with_columns(text=pl.format("Post {}", "_input_hash"), label=pl.lit("SPAM"))
    table.write_ndjson("ratings.jsonl")


def read():
    import numpy.ma  # noqa: F401 (polars loads it late; importing pandas or scipy has loaded it)

    from crywolf.data.ratings import read_ratings
    from crywolf.data.scores import tables  # noqa: F401 (not timed)
    from crywolf.data.scores.reading import read_labelled

    path = next(Path().iterdir())
    reader = read_ratings if path.stem == "ratings" else partial(read_labelled, positive="spam")
    return partial(reader, path)


def their_read():
    import pandas as pd

    path = next(Path().iterdir())
    load = {
        ".csv": partial(pd.read_csv, engine="pyarrow"),
        ".jsonl": partial(pd.read_json, lines=True, engine="pyarrow"),
        ".xlsx": partial(pd.read_excel, engine="calamine"),
    }.get(path.suffix, pd.read_parquet)

    def by_hand():
        frame = load(path)
        if path.stem == "ratings":
            return [pd.factorize(frame[name], sort=True) for name in ("item", "rater", "label")]
        return frame["item"].is_unique, frame["label"] == "spam"

    return by_hand


def case(name, grows, small, usual, write, peer=their_read):
    sizes = {"grows": grows, "small": small, "usual": usual}
    return Case(
        name=f"read {name}", **sizes, write=write, library=read, peer=peer, peer_name="pandas"
    )


CASES = [
    case("Parquet", "rows", 1000, 10**6, partial(write_scores, "parquet")),
    case("CSV", "rows", 1000, 300_000, partial(write_scores, "csv")),
    case("JSON Lines", "rows", 1000, 100_000, partial(write_scores, "jsonl")),
    case("CSV with texts", "rows", 1000, 300_000, partial(write_texts, "csv")),
    case("JSON Lines with texts", "rows", 1000, 100_000, partial(write_texts, "jsonl")),
    case("Excel", "rows", 1000, 10_000, partial(write_scores, "xlsx")),
    case("a folder", "files", 3, 100, write_folder),
    case("ratings", "rows", 1000, 300_000, write_ratings),
    case("a column for each rater", "raters", 5, 50, write_wide, peer=None),
    case("a Prodigy export", "answers", 300, 10_000, write_export, peer=None),
]
