import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw


def alarms(**right_of):
    """Labelled alarms: for each name, how many were right and how many there were."""
    rows = [(name, n < right) for name, (right, total) in right_of.items() for n in range(total)]
    return pl.DataFrame(rows, ["Rule", "label"], orient="row")


def weeks(*right_of_100):
    table = alarms(**{f"week {n}": (right, 100) for n, right in enumerate(right_of_100, 1)})
    return table.rename({"Rule": "week"})


def test_the_rules_that_cry_wolf_come_first():
    table = alarms(good=(95, 100), wolf=(30, 100), close=(60, 100), rare=(1, 3))
    found = cw.slices(table, by="rule", precision=0.65)
    assert found.slices.select("slice", "verdict", "too_few").rows() == [
        ("wolf", "not_met", False),
        ("close", "undecided", False),
        ("good", "met", False),
        ("rare", "undecided", True),
    ]
    assert found.verdict == "not_met"
    assert "'wolf'" in found.sentences()[0]
    assert "too few to tell" in str(found)
    assert found.slices["recall"].count() == 0
    assert found.chart().to_dict()
    assert json.dumps(found.to_dict(), allow_nan=False)


def test_one_bad_looking_slice_among_many_may_be_luck():
    assert cw.slices(alarms(a=(55, 100)), by="rule", precision=0.65).verdict == "not_met"
    crowd = alarms(a=(55, 100), **{f"r{n}": (65, 100) for n in range(30)})
    assert cw.slices(crowd, by="rule", precision=0.65).verdict == "undecided"


@pytest.mark.parametrize("design", [[], ["sample_weight"], ["group"]])
def test_a_slice_is_measured_like_the_same_rows_alone(design):
    """The groups are of one size, or a slice would learn from the others how large one can be."""
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.4
    extra = {"sample_weight": np.where(y, 1, 5), "group": np.arange(600) // 12}
    table = pl.DataFrame({"label": y, "score": rng.normal(2 * y), "lang": ["en", "de", None] * 200})
    table = table.with_columns(**{name: extra[name] for name in design})
    found = cw.slices(table, by="lang", threshold=1)
    assert set(found.slices["slice"]) == {"en", "de", "(blank)"}
    row = found.slices.row(by_predicate=pl.col("slice") == "de", named=True)
    alone = cw.curve(table.filter(pl.col("lang") == "de")).at(1)
    for name in ("precision", "recall"):
        estimate = getattr(alone, name)
        assert (row[name], row[f"{name}_low"]) == pytest.approx((estimate.value, estimate.low))
    assert "runs from" in str(found)


def test_spellings_of_a_slice_are_one_slice():
    table = {"rule": ["Café", "café", "café", "cafe\u0301.", "007", "7"], "label": [1] * 6}
    found = cw.slices(table, by="rule").slices
    assert dict(found.select("slice", "labels").rows()) == {"café": 4, "007": 1, "7": 1}


def test_one_item_may_be_in_two_slices():
    table = {"item": [1, 1], "rule": ["a", "b"], "label": [1, 0]}
    assert cw.slices(table, by="rule").slices["precision"].to_list() == [0, 1]


def test_a_fall_after_a_long_good_run_is_noticed_and_dated():
    history = [85] * 40 + [45, 45]
    found = cw.watch(
        weeks(*history).sample(fraction=1, shuffle=True, seed=0), over="week", precision=0.65
    )
    assert (found.verdict, found.slices["since"][0]) == ("not_met", "week 41")
    assert found.periods["verdict"][:40].to_list() == ["met"] * 40
    assert 'since the period "week 41"' in found.sentences()[0]
    assert "false alarm" not in str(found)  # That is the model's error, and not the watch's.
    assert found.chart().to_dict()
    assert cw.watch(weeks(*history, 85), over="week", precision=0.65).verdict == "met"


def test_one_unlucky_week_is_no_fall():
    found = cw.watch(weeks(66, 64, 67, 55), over="week", precision=0.65)
    assert found.verdict == "undecided"


def test_files_are_periods_and_repeated_rows_count_once(tmp_path):
    table = weeks(80, 40).with_row_index("item")
    paths = [tmp_path / "b.csv", tmp_path / "a.csv"]
    table[:100].write_csv(paths[0])
    table.write_csv(paths[1], separator=";")  # The second export holds the first week again.
    found = cw.watch(paths, precision=0.65)
    assert found.periods["precision"].to_list() == [0.8, 0.4]
    assert found.inputs[0].left_out == {"repeated": 100}


@pytest.mark.parametrize(
    "periods",
    [
        ["9", "10"],
        ["2026-12-28", "2027-01-04"],
        ["28.12.2026", "04.01.2027"],
        ["12/28/26", "1/4/27"],
        ["28 Dec 2026", "4 Jan 2027"],
        ["December 2026", "January 2027"],
        ["2026-W53", "2027-W1"],
        ["v1.9", "v1.10"],
    ],
)
def test_periods_are_put_in_time_order(periods):
    found = cw.watch({"when": periods[::-1], "label": [1, 0]}, over="when", precision=0.5)
    assert found.periods["period"].to_list() == periods


@pytest.mark.parametrize(
    "periods", [["01/02/2027", "02/01/2027"], ["spring", "autumn"], ["W1 2027", "W53 2026"]]
)
def test_an_unclear_order_is_refused(periods):
    with pytest.raises(cw.CrywolfError, match="year first"):
        cw.watch({"when": periods, "label": [1, 0]}, over="when", precision=0.5)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ({}, {"by": "rules"}, "Did you mean 'rule'"),
        ({}, {"by": "rule", "recall": 0.5}, "no score column"),
        ({"score": [0.7]}, {"by": "rule"}, "--threshold"),
    ],
)
def test_bad_input_names_the_fix(extra, options, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.slices({"rule": ["a"], "label": [1], **extra}, **options)


def test_a_log_names_every_failed_rule_with_its_figure():
    table = alarms(**{f"bad{n}": (30, 100) for n in range(20)}, new=(3, 4))
    text = cw.slices(table, by="rule", precision=0.65).as_text()
    for n in range(20):
        assert f'\nNot met in "bad{n}": precision 30.0% (18.0% to 38.4%).' in text
    assert "Undecided on these labels: 'new'." in text


def test_scores_that_run_backward_are_named_before_the_verdict():
    table = {"rule": ["a", "b"] * 50, "label": [0] * 50 + [1] * 50, "score": range(100)}
    gate = {"by": "rule", "threshold": 50, "precision": 0.5, "human_labels": True}
    assert "wrong way round" in cw.slices(table, positive=0, **gate).sentences()[0]
    assert "wrong way round" not in str(cw.slices(table, **gate))


@pytest.mark.parametrize(
    ("items", "message"),
    [
        ({"item": ["1"], "rule": ["a"]}, "has the item '2', which the table of items lacks"),
        ({"item": ["01", "02"], "rule": ["a", "b"]}, "leading zeros"),
        ({"item": [1, 2, 2], "rule": ["a", "a", "b"]}, "repeats the item '2' with another rule"),
        ({"item": [1, 2], "language": ["a", "b"]}, "none of the columns"),
    ],
)
def test_a_table_of_items_must_give_each_one_slice(items, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.slices({"item": [1, 2], "label": [1, 0]}, by="rule", items=items)


def test_several_tables_are_sliced_as_one():
    first, second = ({"rule": ["a"] * 30, "label": [1] * n + [0] * (30 - n)} for n in (29, 1))
    found = cw.slices([pl.DataFrame(first), pl.DataFrame(second)], by="rule")
    assert found.slices.select("alarms", "precision").rows() == [(60, 0.5)]
