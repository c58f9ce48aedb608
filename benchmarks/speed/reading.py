"""Reading and checking files. The peer loads them with pandas, which checks much less."""

import json
from functools import partial
from pathlib import Path

import numpy as np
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


def write_folder(suffix, files, rng):
    for day, part in enumerate(scores(1000 * files, rng).iter_slices(1000)):
        (folder := Path(f"scores/day={day}")).mkdir(parents=True)
        getattr(part, f"write_{suffix}")(folder / f"part.{suffix}")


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


def write_tasks(tasks, rng):
    """Label Studio's export, with two people's answers to each task."""

    def answer(task, rater):
        value = {"choices": [str(rng.choice(["ok", "spam"]))]}
        result = {"from_name": "label", "to_name": "text", "type": "choices", "value": value}
        return {"id": 2 * task + rater, "completed_by": rater, "result": [result]}

    listed = [
        {"id": n, "data": {"text": f"Post {n}"}, "annotations": [answer(n, 1), answer(n, 2)]}
        for n in range(tasks)
    ]
    Path("ratings.json").write_text(json.dumps(listed))


def write_references(records, rng):
    """RIS, in which about one record in five repeats a paper, and half have no DOI."""
    words = ["".join(rng.choice([*"etaoinshrdlu"], 7)) for _ in range(5000)]
    titles = [" ".join(words[at] for at in row) for row in rng.integers(5000, size=(records, 9))]
    with Path("references.ris").open("w") as file:
        for paper in np.where(rng.random(records) < 0.2, 0, 1).cumsum() % records:
            doi = f"DO  - 10.1000/{paper}\n" * (rng.random() < 0.5)
            file.write(
                f"TY  - JOUR\nAU  - {words[paper % 5000]}, A.\nTI  - {titles[paper]}\n"
                f"PY  - {2000 + paper % 25}\nAB  - {f'{titles[paper]}. ' * 15}\n{doi}ER  - \n\n"
            )


def references():
    from crywolf.data.references import each_paper_once
    from crywolf.data.sources import read_table

    return lambda: each_paper_once(read_table("references.ris"))


def describe():
    import crywolf as cw

    return partial(cw.describe, "scores.csv")


def batch(path):
    from crywolf.tables.exports import Batch, write_batch

    items = pl.read_csv("scores.csv", columns=["item", "text"])
    return lambda: write_batch(Batch(name="audit", items=items, classes=["ok", "spam"]), path)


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
        parts = sorted(path.glob("*/*.csv"))
        frame = pd.concat(map(pd.read_csv, parts)) if parts else load(path)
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
    case("a folder", "files", 3, 100, partial(write_folder, "parquet")),
    case("a folder of CSV", "files", 3, 100, partial(write_folder, "csv")),
    case("ratings", "rows", 1000, 300_000, write_ratings),
    case("a column for each rater", "raters", 5, 50, write_wide, peer=None),
    case("a Prodigy export", "answers", 300, 10_000, write_export, peer=None),
    case("a Label Studio export", "tasks", 300, 3000, write_tasks, peer=None),
    Case(
        name="read references, and find duplicates",
        grows="records",
        small=300,
        usual=3000,
        write=write_references,
        library=references,
        command="describe references.ris",
    ),
    Case(
        name="describe",
        grows="rows",
        small=1000,
        usual=100_000,
        write=partial(write_texts, "csv"),
        library=describe,
        command="describe scores.csv",
    ),
    *(
        Case(
            name=f"write a batch for {tool}",
            grows="items",
            small=100,
            usual=1000,
            write=partial(write_texts, "csv"),
            library=partial(batch, path),
        )
        for tool, path in (("Label Studio", "batch.json"), ("a spreadsheet", "batch.xlsx"))
    ),
]
