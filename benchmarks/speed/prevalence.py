"""A rate from judges and a few labels: `prevalence`, and the audit that asks for them."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.speed.case import Case


def write_judged(rows, rng, judges=1, systems=1):
    """The first 300 rows of each system have a label, and systems share their questions."""
    place, truth = np.arange(rows), rng.random(rows) < 0.4
    scores = {f"judge_{n}": rng.normal(2.0 * truth).astype(np.float32) for n in range(judges)}
    table = pl.DataFrame({"item": place // systems, "system": place % systems, "label": truth})
    labelled = pl.when(pl.col("item") < 300).then("label")
    table.with_columns(labelled, **scores).write_parquet("judged.parquet")


def write_replies(rows, rng):
    """An OpenAI batch's output, in which a judge explains each grade."""
    with Path("replies.jsonl").open("w") as file:
        for item, grade in enumerate(rng.integers(0, 2, rows)):
            text = f"Reply {item} answers the question, and is polite. " * 4 + f"Score: {grade}/1"
            body = {"choices": [{"message": {"content": text}, "finish_reason": "stop"}]}
            print(json.dumps({"custom_id": item, "response": {"body": body}}), file=file)


def write_inspect(samples, rng):
    """A model's answers, each with a scorer's grade."""
    rows = [
        {
            "id": n,
            "epoch": 1,
            "input": f"Question {n}",
            "output": {"completion": f"Reply {n} answers the question. " * 8},
            "scores": {"graded": {"value": str(grade), "explanation": "It matches the target."}},
        }
        for n, grade in enumerate(rng.choice(["C", "I"], samples))
    ]
    task = {"task": "questions", "model": "model", "dataset": {}}
    Path("log.json").write_text(json.dumps({"status": "success", "eval": task, "samples": rows}))


def write_promptfoo(outputs, rng):
    """Two prompts on the same tests, with one assertion."""
    rows = []
    for n, passed in enumerate((rng.random(outputs) < 0.7).tolist()):
        graded = {"pass": passed, "score": int(passed), "assertion": {"type": "llm-rubric"}}
        rows.append(
            {
                **{"promptIdx": n % 2, "testIdx": n // 2, "success": passed},
                **{"provider": {"id": "model"}, "prompt": {"label": f"prompt {n % 2}"}},
                "vars": {"question": f"Question {n // 2}"},
                "response": {"output": f"Reply {n} answers the question. " * 8},
                "gradingResult": {"pass": passed, "componentResults": [graded]},
            }
        )
    Path("log.json").write_text(json.dumps({"version": 3, "stats": {}, "results": rows}))


def from_file(path, **options):
    return partial(cw.prevalence, path, **options)


def measured(by=None):
    table = pl.read_parquet("judged.parquet")
    cw.prevalence(table.head(10_000), by=by, random_sample=True)
    return partial(cw.prevalence, table, by=by, random_sample=True)


def audited():
    table = pl.read_parquet("judged.parquet").drop("label")

    def run():
        audit = cw.PrevalenceAudit(table, at_least=0.5)
        while len(ids := audit.ask(50)):
            audit.tell(ids, ids.astype(int) % 2)
        return audit.decision()

    return run


_ROWS = {"grows": "rows", "small": 10_000, "usual": 1_000_000}
_COMMAND = "prevalence judged.parquet --random-sample"
CASES = [
    Case(name="prevalence", **_ROWS, write=write_judged, library=measured, command=_COMMAND),
    Case(
        name="prevalence, 5 judges",
        **_ROWS,
        write=partial(write_judged, judges=5),
        library=measured,
        command=_COMMAND,
    ),
    Case(
        name="prevalence, 2 paired systems",
        **_ROWS,
        write=partial(write_judged, systems=2),
        library=partial(measured, "system"),
        command=f"{_COMMAND} --by system",
    ),
    Case(
        name="prevalence, answers extracted from a batch",
        grows="replies",
        small=1_000,
        usual=10_000,
        write=write_replies,
        library=partial(from_file, "replies.jsonl", extract=True),
        command="prevalence replies.jsonl --extract",
    ),
    *(
        Case(
            name=f"prevalence, from {tool}'s log",
            grows="outputs",
            small=300,
            usual=3000,
            write=write,
            library=partial(from_file, "log.json"),
            command="prevalence log.json",
        )
        for tool, write in (("Inspect", write_inspect), ("promptfoo", write_promptfoo))
    ),
    Case(
        name="prevalence audit, 400 labels",
        grows="items",
        small=10_000,
        usual=100_000,
        write=write_judged,
        library=audited,
    ),
]
