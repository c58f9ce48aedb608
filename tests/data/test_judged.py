"""However a judged pool is saved, it gives the clean table's result, or asks."""

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from benchmarks.prevalence_designs import pool, two_systems

TABLE = pool(np.random.default_rng(0))
SYSTEMS = two_systems(np.random.default_rng(0), favour=0.2)


def figures(table, **options):
    found = cw.prevalence(table, random_sample=True, **options)
    return pytest.approx(found.slices.select(pl.selectors.numeric()).to_numpy(), nan_ok=True)


def words(name, yes="pass", no="fail"):
    return pl.col(name).replace_strict({1: yes, 0: no}, default=None)


CLEAN = figures(TABLE).expected


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TABLE.rename({"judge": "score"}), {}),
        (TABLE.rename({"judge": "gpt_judge", "label": "human"}), {}),
        (TABLE.rename({"judge": "v2"}), {"models": ["v2"]}),
        (TABLE.rename({"judge": "verdict"}), {"columns": {"score": "verdict"}}),
        (TABLE.with_columns(judge_reason=pl.lit("As it says"), answer=pl.col("item")), {}),
        (TABLE.with_columns(pl.col("judge") == 1), {}),
        (TABLE.with_columns(words("judge", "Yes.", " no")), {}),
        (TABLE.with_columns(words("judge", "100%", "0,0")), {}),
        (TABLE.with_columns(words("judge", "PASS", "Fail"), words("label")), {"positive": "pass"}),
        (TABLE.with_columns(words("judge", "yes", "no"), words("label")), {"positive": "pass"}),
        (TABLE.with_columns((1 - pl.col("judge", "label")).name.keep()), {"positive": 0}),
        (TABLE.with_columns(words("label", "1", "0").fill_null("pending")), {}),
        (TABLE.with_columns(model=pl.lit("the only one")).rename({"judge": "score"}), {}),
    ],
)
def test_other_spellings_of_the_table(table, options, tmp_path):
    table.write_csv(tmp_path / "judged.csv")
    for source in table, table.lazy(), tmp_path / "judged.csv":
        assert figures(source, **options) == CLEAN


@pytest.mark.parametrize(("yes", "no"), [("pass", "fail"), ("1", "0"), ("good", "bad")])
def test_a_garbled_answer_is_no_answer(yes, no):
    broken = pl.col("item") % 30 == 0
    spelt = TABLE.with_columns(words("judge", yes, no), words("label", yes, no))
    excuse = pl.format("Sorry, request {} timed out", "item")
    garbled = spelt.with_columns(pl.when(~broken).then("judge").otherwise(excuse))
    blank = TABLE.with_columns(pl.when(~broken).then("judge"))
    assert figures(garbled, positive=yes) == figures(blank).expected
    assert figures(garbled.drop("label"), positive=yes) == figures(blank.drop("label")).expected
    assert "67 with no usable answer" in str(cw.prevalence(garbled.drop("label"), positive=yes))


def test_labels_in_a_second_table():
    items, labels = TABLE.drop("label"), TABLE.drop_nulls().select("item", "label")
    assert figures(items, labels=labels.reverse()) == CLEAN
    assert figures(items.lazy(), labels=dict(labels.rows())) == CLEAN
    assert figures(items.rename({"judge": "verdict"}), labels=labels) == CLEAN
    outvoted = pl.concat([labels, labels, labels.with_columns(label=1 - pl.col("label"))])
    assert figures(items, labels=outvoted.select("item", "label")) == CLEAN
    stray = pl.concat([labels, pl.DataFrame({"item": [-1], "label": [1.0]})])
    found = cw.prevalence(items, labels=stray, random_sample=True)
    assert found.inputs[1].left_out == {"not in the table": 1}
    with pytest.raises(cw.CrywolfError, match="No item is in both"):
        figures(items, labels=labels.with_columns(pl.col("item") + 5000))
    with pytest.raises(cw.CrywolfError, match="has weights"):
        figures(items, labels=labels.with_columns(sample_weight=pl.col("item") + 1))
    with pytest.raises(cw.CrywolfError, match="model's own decisions"):
        figures(items, labels=labels.with_columns(labelled_by=pl.lit("gpt-4o")))


def test_a_label_belongs_to_one_systems_answer():
    options = {"by": "system", "paired": "question"}
    items, labels = SYSTEMS.drop("label"), SYSTEMS.drop_nulls().drop("judge")
    assert figures(items, labels=labels, **options) == figures(SYSTEMS, **options).expected
    with pytest.raises(cw.CrywolfError, match="no column 'system'"):
        figures(items, labels=labels.drop("system"), **options)


def test_a_row_for_each_judge():
    wide = TABLE.rename({"judge": "judge_a"}).with_columns(judge_b=pl.col("item") % 3 / 2)
    long = wide.unpivot(index=["item", "label"], variable_name="judge", value_name="score")
    assert figures(long) == figures(wide).expected
    assert figures(long, models=["judge_a"]) == CLEAN


def test_a_rare_class_that_no_person_gave():
    table = TABLE.with_columns(words("judge", "fail", "pass"), words("label", "pass", "pass"))
    found = cw.prevalence(table, positive="fail", random_sample=True, at_most=0.1)
    assert (found.prevalence.value, found.verdict, found.names.positive) == (0, "met", "fail")
    with pytest.raises(cw.CrywolfError, match="not among the labels"):
        cw.prevalence(table.with_columns(label=TABLE["label"]), positive="fail", random_sample=True)
    with pytest.raises(cw.CrywolfError, match="'fial'"):
        cw.prevalence(table, positive="fial", random_sample=True, at_most=0.1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE.select("item", verdict="judge"), "people's labels or a judge's answers"),
        (TABLE.with_columns(label="judge"), "could be the judge's own"),
        (SYSTEMS.rename({"system": "model", "judge": "score"}), "or the systems"),
        (TABLE.select("item", colour="judge"), "neither a judge's answers nor labels"),
        (TABLE.with_columns(words("judge")), "no answer that is a number or the positive"),
        (pl.concat([TABLE, TABLE.with_columns(judge=0.5)]), "repeats the item"),
    ],
)
def test_it_asks_where_a_guess_could_flatter(table, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.prevalence(table, at_least=0.1, random_sample=True)


def test_too_many_systems_are_refused():
    with pytest.raises(cw.CrywolfError, match="the limit is 100"):
        cw.prevalence(SYSTEMS, by="question")


def test_strata_that_were_sampled_at_different_rates():
    rng, rare = np.random.default_rng(0), np.arange(3000) % 10 == 0
    table = pool(rng, 3000, 3000, np.where(rare, 0.9, 0.1)).with_columns(part=rare)
    drawn = table.with_columns(
        pl.when(pl.Series(rng.random(3000) < np.where(rare, 0.5, 0.05))).then("label")
    )
    assert drawn["label"].mean() > 0.4
    for source in drawn, drawn.lazy():
        found = cw.prevalence(source, columns={"stratum": "part"}).prevalence
        assert found.low < 0.18 < found.high < 0.25


def test_a_queues_labels_stand_for_themselves():
    table = pool(np.random.default_rng(0), 3000, 3000, 0.3)
    taken = (pl.col("judge") == 1) & (pl.col("item") % 3 > 0)
    source = pl.when(taken).then(pl.lit("queue")).when(pl.col("item") < 200).then(pl.lit("random"))
    marked = table.with_columns(pl.when(source.is_not_null()).then("label"), source=source)
    found = cw.prevalence(marked, random_rows="source=random")
    assert found.prevalence.low < table["label"].mean() < found.prevalence.high < 0.36
    apart = marked.select("item", "judge"), marked.drop("judge").drop_nulls()
    again = cw.prevalence(apart[0], labels=apart[1], random_rows="source=random")
    assert again.prevalence == found.prevalence


def test_describe_offers_the_command(tmp_path):
    SYSTEMS.write_csv(path := tmp_path / "judged.csv")
    found = cw.describe(path)
    assert [*found.commands] == [f"crywolf prevalence {path} --random-sample --by system"]
    assert found.roles["judge"] == "judge"


def test_a_queue_that_may_overlap_the_random_rows_counts_in_the_value_alone():
    source = ["queue"] * 120 + ["random"] * 150 + [None] * 2730
    labels = [1] * 120 + [0] * 149 + [1] + [None] * 2730
    table = {"item": range(3000), "label": labels, "source": source}
    found = cw.prevalence(table, random_rows="source=random")
    assert found.prevalence.value == pytest.approx(0.04 + 0.96 / 150)
    assert found.prevalence.low < 1 / 150
    assert "allow for both" in found.notes[0]
