"""Every layout of several rules means the same to each analysis, and to a project."""

from functools import cache

import polars as pl
import pytest

import crywolf as cw
from tests.metrics.rule_tables import RULES, listed, long, wide

TABLE = wide(300).drop("language")
SECOND = TABLE.with_columns(
    pl.col("^label_.*$").xor((pl.int_range(pl.len()) % 17 == 0).cast(pl.Int8))
)
"""Another rater's labels."""


def named(score="score_{}", label="label_{}"):
    names = {f"score_{r}": score.format(r) for r in RULES}
    return lambda table: table.rename(names | {f"label_{r}": label.format(r) for r in RULES})


def saying(yes, no):
    return lambda table: table.with_columns(
        pl.col(f"label_{r}").replace_strict({1: yes.format(r), 0: no and no.format(r)})
        for r in RULES
    )


def spelt_two_ways(table):
    other = pl.col("rule").replace({"self_harm": "Self-harm", "spam": "SPAM"})
    return long(table).with_columns(
        rule=pl.when(pl.int_range(pl.len()) % 9 == 8).then(other).otherwise("rule")
    )


def lists_in(column, **how):
    return lambda table: listed(table, **how).rename({"labels": column})


NO = {"blank": "negative"}
LAYOUTS = {
    "pairs": (named(), {}),
    "suffixes": (named("{}_prob", "is_{}"), {}),
    "bare labels": (named(label="{}"), {}),
    "bare scores": (named(score="{}"), {}),
    "gold": (named(label="gold_{}"), {}),
    "yes and no": (saying("Yes", "no"), {}),
    "the rule's name": (saying("{}", "not {}"), {}),
    "the rule's name or ok": (saying("{}", "ok"), {}),
    "ticks": (saying("x", None), NO),
    "ticks or ok": (saying("\u2713", "ok"), {}),
    "long": (long, {}),
    "long, with names": (lambda table: long(saying("{}", "not {}")(table)), {}),
    "long, with ticks": (lambda table: long(saying("x", None)(table)), NO),
    "long, spelt two ways": (spelt_two_ways, {}),
    "lists": (listed, {}),
    "lists of violations": (lists_in("violations", separator="; ", none="none of these"), {}),
    "lists of rules": (lists_in("rules", separator=" ", none="ok"), {}),
    "lists with blanks": (lists_in("label", none=None), NO),
    "lists beside bare scores": (lambda table: listed(named(score="{}")(table)), {}),
}


def ratings(layout):
    both = (layout(each).with_columns(rater=pl.lit(name)) for name, each in RATERS.items())
    return pl.concat(both).select(~pl.selectors.float())


def scores(layout):
    return layout(TABLE).select(
        pl.selectors.by_name("item", "rule", require_all=False) | pl.selectors.float()
    )


RATERS = {"ann": TABLE, "bo": SECOND}


def by_rules(layout, reading, folder):
    return cw.rules(layout(TABLE), precision=0.6, **reading).rules


def by_a_project(layout, reading, folder):
    with cw.Project.create(folder / "crywolf.db", rules=RULES) as project:
        project.add_scores(layout(TABLE))
        project.add_ratings(layout(TABLE), random_sample=True, **reading)
        return project.rules(precision=0.6).rules


def by_raters(layout, reading, folder):
    return cw.assess_raters(ratings(layout), by="rule", **reading).figures


def by_parity(layout, reading, folder):
    return cw.parity(scores(layout), ratings(layout), by="rule", **reading).figures


def by_judges(layout, reading, folder):
    return cw.assess_judges(scores(layout), ratings(layout), by="rule", **reading).figures.drop(
        "judge"
    )


@cache
def expected(read):
    return (by_rules if read is by_a_project else read)(*LAYOUTS["pairs"], None).sort("rule")


@pytest.mark.parametrize("read", [by_rules, by_a_project, by_raters, by_parity, by_judges])
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_understood_alike(name, read, tmp_path):
    assert read(*LAYOUTS[name], tmp_path).sort("rule").equals(expected(read))
