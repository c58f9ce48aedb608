"""Nothing that leaves the evidence as it is, or weakens it, turns another verdict into met."""

import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

import crywolf as cw

NAMES = [
    *["language", "notes", "weight", "subset", "dataset", "parent", "flagged", "pred", "fold"],
    *["prob_1", "confidence", "human", "decision", "is_train", "tweet_id", "class", "rating"],
    *["source", "status", "price", "label_source", "count", "y", "index", "type", "n"],
]
KINDS = {
    "fractions": lambda rng, size: rng.random(size),
    "counts": lambda rng, size: rng.integers(1, 100, size),
    "words": lambda rng, size: rng.choice(["train", "bus", "tram"], size),
    "ids": lambda rng, size: [f"x{n}" for n in rng.permutation(size)],
}


@st.composite
def samples(draw):
    """A table near its goal, and a way to ask for the verdict."""
    rng = np.random.default_rng(draw(st.integers(0, 2**20)))
    size, floor = draw(st.integers(40, 400)), draw(st.sampled_from([0.6, 0.75, 0.85]))
    score = rng.random(size).round(draw(st.sampled_from([1, 3])))
    label = rng.random(size) < np.where(score >= 0.5, floor + 0.05, 0.25)
    goal = {draw(st.sampled_from(["precision", "recall"])): floor}
    checked = draw(st.booleans())
    ask = (cw.check, goal | {"threshold": 0.5}) if checked else (cw.threshold, goal)
    return pl.DataFrame({"score": score, "label": label * 1}), ask, rng


def verdict(table, ask, **options):
    try:
        return ask[0](table, **ask[1], **options).verdict
    except cw.CrywolfError:
        return "asks"


@settings(max_examples=120)
@given(
    samples(), st.lists(st.tuples(st.sampled_from(NAMES), st.sampled_from([*KINDS])), max_size=3)
)
def test_unrelated_columns_under_any_name(sample, extras):
    table, ask, rng = sample
    wider = table.with_columns(**{n: pl.Series(KINDS[kind](rng, len(table))) for n, kind in extras})
    if "parent" not in wider or wider["parent"].is_unique().all():  # Others are truly groups.
        assert verdict(wider, ask) in (verdict(table, ask), "asks")


@settings(max_examples=120)
@given(samples(), st.sampled_from(["errors", "negatives", "misses", "low", "any"]), st.floats(0, 1))
def test_blanking_labels(sample, which, share):
    table, ask, rng = sample
    acts, positive = pl.col("score") >= 0.5, pl.col("label") == 1
    chosen = {
        "errors": acts != positive,
        "negatives": ~positive,
        "misses": positive & ~acts,
        "low": ~acts,
        "any": pl.lit(True),
    }[which] & pl.Series(rng.random(len(table)) < share)
    blanked = table.with_columns(label=pl.when(~chosen).then("label"))
    if verdict(table, ask) != "met":
        assert verdict(blanked, ask) != "met"
        assert verdict(blanked, ask, blank="unknown") != "met"


@given(samples())
def test_reordering_rows_and_columns(sample):
    table, ask, rng = sample
    table = table.with_columns(stage=pl.Series(rng.choice(["train", "test", "val"], len(table))))
    orders = table[rng.permutation(len(table))], table.sort("stage", "label"), table[:, ::-1]
    assert {verdict(each, ask) for each in orders} == {verdict(table, ask)}


@settings(max_examples=15)
@given(samples(), st.permutations([1, 2, 10]))
def test_reordering_files(tmp_path_factory, sample, weeks):
    (table, (_, goal), _), folder = sample, tmp_path_factory.mktemp("weeks")
    for at, week in enumerate(sorted(weeks)):
        table.gather_every(3, offset=at).write_csv(folder / f"week{week}.csv")
    ask = cw.watch, goal | {"threshold": 0.5}
    given_order, right = (
        [folder / f"week{n}.csv" for n in each] for each in (weeks, sorted(weeks))
    )
    assert verdict(given_order, ask) == verdict(right, ask)
