"""A second model's scores steer where an audit looks for misses."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.errors import CrywolfError
from crywolf.simulate.populations import population

LABELS, SCORES = population("long_tail").sample(30_000, np.random.default_rng(0))
SECOND = np.random.default_rng(1).normal(3.0 * LABELS)
CUT = float(np.quantile(SCORES, 0.994))
TABLE = pl.DataFrame({"score": SCORES, "other": SECOND})


def audit(likely, scores=SCORES):
    return cw.Audit(scores, threshold=CUT, likely=likely)


def tiers(likely):
    return [each.items for each in audit(likely).estimate().slices]


def test_a_column_an_array_and_a_mapping_draw_the_same_items():
    by_id, texts = dict(enumerate(SECOND)), SECOND.astype(str)
    forms = [SECOND, list(SECOND), by_id, {"b": by_id}, {"b": texts}, pl.Series(SECOND)]
    audits = [*map(audit, forms), audit("other", TABLE), audit({"b": "other"}, TABLE)]
    commas = TABLE.with_columns(pl.col("other").cast(pl.String).str.replace(r"\.", ","))
    audits.append(audit("other", commas))
    judged = TABLE.rename({"other": "judge"})
    audits += [audit("judge", judged), audit("judge", judged.lazy())]
    assert len({tuple(map(str, each.ask(100))) for each in audits}) == 1


def test_a_good_one_draws_labels_and_narrows_the_range_and_a_reversed_one_costs_little(finish):
    def means(likely):
        audits = (cw.Audit(SCORES, threshold=CUT, likely=likely, seed=seed) for seed in range(8))
        found = [finish(each, LABELS).estimate() for each in audits]
        widths = [each.modelled.recall.high - each.modelled.recall.low for each in found]
        return np.mean(widths), sum(top.labels for each in found for top in each.slices[:1])

    (good, drawn), (none, _), (bad, wasted) = map(means, (SECOND, None, -SECOND))
    assert drawn > 3 * wasted
    assert good < 0.9 * none
    assert bad < 1.15 * none


def test_tiers_never_split_ties_nor_take_items_with_no_score():
    grades = np.digitize(SECOND, [-1, 0, 1, 3]) + 1
    assert tiers(grades)[0] == np.count_nonzero(grades == 5)
    assert tiers(grades)[2] == np.count_nonzero(grades >= 4)
    assert tiers({item: SECOND[item] for item in range(100)}) == [100] * 3
    assert tiers(np.full(len(SCORES), 0.5)) == [0] * 3
    assert tiers(np.where(LABELS, np.inf, -np.inf)) == [np.count_nonzero(LABELS)] * 3


def test_it_is_saved_and_must_be_the_same_when_loaded(finish):
    likely = {"judge": SECOND, "odd": np.arange(len(SCORES)) % 50 == 1}
    first = audit(likely)
    first.tell(ids := first.ask(50), LABELS[ids])
    second = cw.Audit.load(saved := first.to_dict(), SCORES, likely=likely)
    assert finish(second, LABELS).estimate() == finish(first, LABELS).estimate()
    with pytest.raises(CrywolfError):
        cw.Audit.load(saved, SCORES, likely=likely | {"judge": -SECOND})


@pytest.mark.parametrize(
    ("likely", "message"),
    [
        (SECOND[:9], "9 values for 30,000 items"),
        ({"x1": 0.3, "x2": 0.4}, "x1"),
        ({"a": SECOND, "b": SECOND, "c": SECOND}, "a model counts as 3"),
        (["high", *SECOND[1:]], "plain numbers"),
        (0.5, "must map"),
    ],
)
def test_scores_that_cannot_be_used_are_refused(likely, message):
    with pytest.raises(CrywolfError, match=message):
        audit(likely)
