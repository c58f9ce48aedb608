"""Several rules and many classes give the same answers in every engine."""

from itertools import product

import polars as pl
import pytest

import crywolf as cw
from crywolf.metrics.binned import BinnedCounts
from tests.data.engines.test_commands import large  # noqa: F401
from tests.metrics.rule_tables import FORMS, picks, wide, with_confidence

TABLE = wide(900).with_columns(pl.when(pl.int_range(900) % 50 > 0).then("score_spam"))
ODD = 'it\'s "x"; --'


def rows(routed):
    return routed.local().lazy().collect().sort("item")


@pytest.mark.parametrize(
    ("lazy", "form"),
    [*product(["polars", "duckdb"], FORMS), ("spark", "listed")],
    indirect=["lazy"],
)
def test_rules_and_their_check(lazy, form):
    table, goal = FORMS[form](TABLE), {"precision": {"hate": 0.8, "spam": 0.8}, "missing": "review"}
    found, here = cw.rules(lazy(table), **goal), cw.rules(table, **goal)
    assert isinstance(found.decisions["hate"].counts, BinnedCounts)
    assert found.rules.equals(here.rules)
    assert (found.precision, found.share) == (here.precision, here.share)
    checks = (cw.check(each, policy=here.policy()).promises for each in (lazy(table), table))
    assert next(checks).equals(next(checks))


def test_one_score_with_a_threshold_for_each_slice(lazy):
    table = TABLE.select("item", "language", score="score_hate", label="label_hate")[12:]
    found, here = (cw.rules(each, precision=0.8, each="language") for each in (lazy(table), table))
    assert found.rules.equals(here.rules)
    assert found.precision == here.precision


@pytest.mark.parametrize("form", ["wide", "long"])
def test_apply_with_slices_and_bands(lazy, form):
    table = TABLE.with_columns(pl.col("language").replace({"fr": ODD}))
    policy = cw.rules(
        table, precision=0.8, recall=0.9, band=True, each="language", missing="review"
    ).policy()
    new = FORMS[form](table.with_columns(pl.col("language").replace({"cy": None})))
    source = lazy(new)
    routed, here = policy.apply(source), policy.apply(new)
    assert type(routed.items) is type(source)
    assert rows(routed).equals(rows(here))
    assert (routed.routes, routed.fired) == (here.routes, here.fired)
    assert routed.routes.keys() == {"act", "review", "reject"}


@pytest.mark.parametrize("form", [lambda table: table, with_confidence])
def test_classes(lazy, form):
    table = form(picks(900).with_columns(pl.col("^prob.*$").cast(pl.Float32)))
    found, here = (cw.accept(each, accuracy=0.8, per_class=True) for each in (lazy(table), table))
    assert found.classes.equals(here.classes)
    policy = here.policy()
    assert rows(policy.apply(lazy(table))).equals(rows(policy.apply(table)))


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("form", FORMS)
def test_large_csv_files_are_streamed(form, tmp_path):
    (table := FORMS[form](TABLE.drop_nulls())).write_csv(path := tmp_path / "rules.csv")
    found, here = (cw.rules(each, precision=0.8, each="language") for each in (path, table))
    assert isinstance(found.decisions["hate"]["en"].counts, BinnedCounts)
    assert found.rules.equals(here.rules)
    assert rows(found.policy().apply(path)).equals(rows(here.policy().apply(table)))


def test_savings_with_skips_among_the_lists(lazy):
    skipped = pl.when(pl.int_range(900) % 45 == 0).then(pl.lit("skip")).otherwise("labels")
    table = FORMS["listed"](TABLE).with_columns(labels=skipped)
    costs = cw.Costs(volume=1_000, review_cost=1, false_alarm_cost=2)
    goal = {"precision": 0.7, "missing": "review", "blank": "unknown", "costs": costs}
    found, here = (cw.rules(each, **goal).savings.at["policy"] for each in (lazy(table), table))
    assert found.money.value == pytest.approx(here.money.value)
