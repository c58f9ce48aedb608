"""How a blind study is drawn, and whose answers count as what."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.jobs.blind_study import BlindStudy, draw_study
from tests.jobs.pins import digest

HISTORY = pl.DataFrame({"item": map(str, range(60)), "rater": list("aab") * 20, "label": "x"})
APPEALED = pl.concat(
    [HISTORY, *[HISTORY.head(6)] * 20, HISTORY.with_columns(rater=pl.lit("b"))[:9]]
)
GOLD = pl.DataFrame({"item": [f"g{n}" for n in range(33)], "label": ["x"] * 30 + ["y"] * 3})


def drawn(history=HISTORY, seed=0):
    return draw_study(history, ["a", "b"], 10, gold=GOLD, questions=10, seed=seed)


def study(history=HISTORY, seed=0):
    job = BlindStudy(*drawn(history, seed))
    job.ask(100)
    return job


def test_a_seed_draws_what_it_drew_in_the_first_release():
    found = [digest(drawn(APPEALED, seed)[1]["item"].to_list()) for seed in (0, 1)]
    assert found == ["26 934cd39fea", "26 6b4811a692"]


def test_row_order_changes_nothing_and_gold_stays_balanced():
    assert study().orders() == study(HISTORY.reverse()).orders() != study(seed=1).orders()
    design, rows = drawn()
    assert rows.filter(pl.col("rater").is_null())["label"].unique_counts().to_list() == [3, 3]
    assert design.workload == {"a": 40, "b": 20}


def test_no_place_in_the_order_tells_a_rater_what_an_item_is():
    own, gold = [], []
    for seed in range(100):
        job = study(seed=seed)
        order, theirs = job.orders()["a"], set(job.originals.filter(rater="a")["item"])
        own += [place for place, (item, _) in enumerate(order) if item in theirs]
        gold += [place for place, (_, reason) in enumerate(order) if reason == "gold"]
    assert [np.mean(own), np.mean(gold)] == pytest.approx([12.5, 12.5], abs=1)


def test_an_item_with_many_decisions_is_no_likelier_to_be_drawn():
    history = pl.concat([HISTORY, *[HISTORY.head(6)] * 20])
    found = [study(history, seed).originals["item"].cast(int).lt(6).sum() for seed in range(100)]
    assert np.mean(found) == pytest.approx(2, abs=0.4)


def test_an_outsider_settles_a_dispute_and_is_not_rated():
    job = study()
    ids = [*job.originals["item"][:2], next(d.item for d in job.draws if d.reason == "gold")]
    job.tell(ids, ["x", "x", "x"], rater="a")
    job.tell(ids, ["none", None, "y"], rater="b")
    assert (job.decision().disputed, job.decision().settled) == (1, 0)
    job.tell(ids[:1], ["z"], rater="lead")
    assert (job.decision().settled, job.labels()[ids[0]]) == (1, "z")
    assert set(job.blind["rater"]) == {"a", "b"}


def test_a_study_takes_no_budget_and_no_earlier_label():
    with pytest.raises(cw.CrywolfError, match="no budget"):
        study().add_budget(5)
    with pytest.raises(cw.CrywolfError, match="reuses no label"):
        BlindStudy.from_design(*drawn(), known={"1": "x"})
    with pytest.raises(cw.CrywolfError, match="as its answers"):
        cw.Audit([0.1, 0.9], threshold=0.5, known=study())
