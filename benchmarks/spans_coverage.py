"""How often an extraction's intervals hold the truth: `python -m benchmarks.spans_coverage`.

The predictions are simulated, from correct spans that are public or simulated. Each run draws a new
pool from the population, and the truth is the population's.
"""

import sys

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import DATA, show
from crywolf.jobs.spans.job import Tally, tally

STAGES = ("item", "span_overlap", "span_exact", "link_overlap", "link_exact")
_BLANK = " " * 4000


def public(name):
    """Each item's correct spans."""
    folder = DATA / "spans" / name
    items, spans = (pl.read_parquet(folder / f"{part}.parquet") for part in ("items", "spans"))
    if name == "hn_books":
        items = items.filter(task="spans", answer="accept")
    else:
        spans = spans.filter(optional=False, alternative=False)
    found = cw.read_spans(spans, folder / "items.parquet").by_item()
    return [found.get(item, ()) for item in items["item"]]


def simulated(rate, *, lists=0.0, size=20_000):
    """Spans in this share of the items. The share `lists` of those hold thirty each."""
    rng = np.random.default_rng(0)
    counts = np.where(rng.random(size) < lists, 30, rng.geometric(0.6, size))
    counts *= rng.random(size) < rate
    return [tuple(cw.Span(9 * n, 9 * n + 6, f"book {n}") for n in range(k)) for k in counts]


def with_predictions(correct, faults):
    """A model whose `faults` (the mean share of spans missed, or moved) cluster in hard items."""
    rng, predictions = np.random.default_rng(1), []
    false_alarms = faults * np.mean([bool(spans) for spans in correct])
    for spans in correct:
        hard = rng.beta(0.5, 0.5 / faults - 0.5)
        own = [
            (s.start, s.end + (moved < hard), "wrong" if unlinked < hard else s.link, 1 + score)
            for s, (missed, moved, unlinked, score) in zip(
                spans, rng.random((len(spans), 4)).tolist(), strict=True
            )
            if missed > hard
        ]
        if not any(span.link for span in spans):
            own = [(start, end, None, score) for start, end, _, score in own]
        if rng.random() < false_alarms:
            own += [
                (3900 + n, 3901 + n, None, 0.5 + rng.random()) for n in range(rng.geometric(0.5))
            ]
        predictions.append(own)
    return correct, predictions


def truth(correct, predictions):
    pairs = zip(predictions, correct, strict=True)
    tallies = [tally([cw.Span(*span[:3]) for span in own], spans) for own, spans in pairs]
    total = Tally(*np.sum(tallies, axis=0))
    counts = {
        stage: (getattr(total, stage), total.predicted, total.correct) for stage in STAGES[1:]
    }
    counts["item"] = (total.found, total.flagged, total.positive)
    return {
        (stage, name): value
        for stage, (hits, guesses, truths) in counts.items()
        for name, value in (
            ("precision", hits / guesses),
            ("recall", hits / truths),
            ("f1", 2 * hits / (guesses + truths)),
        )
    }


def run(correct, predictions, size, budget, seed):
    rows = np.random.default_rng(seed).integers(len(correct), size=size).tolist()
    spans = [(item, *span) for item, row in enumerate(rows) for span in predictions[row]]
    names = ["item", "start", "end", "link", "score"]
    table = pl.DataFrame(spans, schema=names, orient="row", infer_schema_length=None)
    items = pl.select(item=pl.int_range(size), text=pl.lit(_BLANK))
    extraction = cw.Extraction(table, items, budget=budget, seed=seed)
    ids = extraction.ask(budget)
    extraction.tell(ids, [correct[rows[int(item)]] for item in ids])
    return extraction.estimate()


def misses(population, size, budget, runs):
    """Each interval's misses, and the mean widths of exact precision and recall."""
    results = [run(*population, size, budget, seed) for seed in range(runs)]
    counts, widths = {}, {}
    for (stage, name), value in truth(*population).items():
        found = [getattr(getattr(result, stage), name) for result in results]
        if found := [e for e in found if e.value is not None]:
            counts[stage, name] = sum(not e.low <= value <= e.high for e in found)
            widths[stage, name] = np.mean([e.high - e.low for e in found])
    return counts, widths["span_exact", "precision"], widths["span_exact", "recall"]


def main(runs=300):
    cases = [
        ("hn_books", public("hn_books"), 0.2, 2000, 200),
        ("wiki_fair, all labelled", public("wiki_fair"), 0.2, 100, 100),
        ("wiki_fair", public("wiki_fair"), 0.2, 1000, 60),
        ("2% have spans", simulated(0.02), 0.2, 5000, 200),
        ("a few long lists", simulated(0.3, lists=0.02), 0.2, 2000, 200),
        ("a nearly perfect model", simulated(0.3), 0.01, 2000, 100),
    ]

    def rows():
        for name, correct, faults, size, budget in cases:
            counts, *widths = misses(with_predictions(correct, faults), size, budget, runs)
            coverage = 1 - np.array(list(counts.values())) / runs
            figures = [f"{coverage.min():.1%}", f"{coverage.mean():.1%}"]
            yield [name, f"{size:,}", budget, *figures, *(f"{width:.2f}" for width in widths)]

    columns = ["Correct spans", "Pool", "Labels", "Least coverage", "Mean coverage"]
    show(f"95% intervals, {runs} runs", [*columns, "Precision's width", "Recall's width"], rows())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
