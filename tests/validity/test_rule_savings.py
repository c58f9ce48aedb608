"""The money that several rules save, though their thresholds were picked on the same labels."""

import polars as pl

import crywolf as cw
from benchmarks import sampling
from tests.metrics.rule_tables import wide
from tests.validity.misses import assert_rarely_misses


@sampling.without_advice()
def test_the_interval_holds_what_the_policy_saves_on_all_items():
    everything, runs, misses = wide(50_000, seed=1_000), 30, 0
    broken = pl.any_horizontal(pl.col("^label_.*$") == 1)
    costs = cw.Costs(volume=1, review_cost=1, false_alarm_cost=10)
    for seed in range(runs):
        found = cw.rules(wide(600, seed), precision=0.8, costs=costs)
        cuts = {rule: each.threshold for rule, each in found.decisions.items() if each.threshold}
        fired = pl.any_horizontal(pl.col(f"score_{rule}") >= at for rule, at in cuts.items())
        truth = everything.select(fired.mean() - 10 * (fired & ~broken).mean()).item()
        money = found.savings.at["policy"].money
        misses += not money.low <= truth <= money.high
    assert_rarely_misses(misses, runs)
