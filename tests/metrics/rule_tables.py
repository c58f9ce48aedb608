"""Simulated tables of several rules and of many classes, in each form that users have them."""

import numpy as np
import polars as pl

RULES = ("hate", "self_harm", "spam")
CLASSES = ("billing", "refund", "shipping", "train")


def wide(size=3000, seed=0, *, strength=3.5):
    """French scores run higher, and there are only a dozen Welsh items."""
    rng = np.random.default_rng(seed)
    language = np.where(np.arange(size) < 12, "cy", rng.choice(["en", "fr"], size))
    columns = {"item": [f"{seed}-{n}" for n in range(size)], "language": language}
    bad = rng.random(size) < 0.4
    for rule in RULES:
        broken = bad & (rng.random(size) < 0.5)
        odds = rng.normal(strength * broken) - 2.5 + (language == "fr")
        columns[f"label_{rule}"] = broken.astype(np.int8)
        columns[f"score_{rule}"] = (1 / (1 + np.exp(-odds))).round(4)
    return pl.DataFrame(columns)


def long(table):
    rest = pl.exclude("^(score|label)_.*$")
    return pl.concat(
        table.select(rest, rule=pl.lit(r), score=f"score_{r}", label=f"label_{r}") for r in RULES
    )


def listed(table, *, separator=",", none="none"):
    names = [pl.when(pl.col(f"label_{r}") == 1).then(pl.lit(r)) for r in RULES]
    labels = pl.concat_str(names, separator=separator, ignore_nulls=True).replace("", none)
    return table.select(pl.exclude("^label_.*$"), labels=labels)


FORMS = {"wide": lambda table: table, "long": long, "listed": listed}


def picks(size=2000, seed=0, *, sharpness=4.0):
    """A calibrated model, but that a fifth of its `refund` items are really `shipping`."""
    rng = np.random.default_rng(seed)
    odds = np.exp(sharpness * rng.normal(size=(size, len(CLASSES))))
    chances = odds / odds.sum(axis=1, keepdims=True)
    truth = (chances.cumsum(axis=1) < rng.random((size, 1))).sum(axis=1)
    truth[(truth == 1) & (rng.random(size) < 0.2)] = 2
    columns = {f"prob_{name}": chances[:, at] for at, name in enumerate(CLASSES)}
    return pl.DataFrame({"item": np.arange(size), "label": np.array(CLASSES)[truth], **columns})


def with_confidence(table):
    chances = table.select("^prob_.*$")
    picked = pl.Series(CLASSES).gather(chances.to_numpy().argmax(axis=1))
    return table.select("item", "label", prediction=picked, confidence=chances.max_horizontal())
