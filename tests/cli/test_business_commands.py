import json

import numpy as np
import polars as pl
import pytest

import crywolf as cw

PRICES = "--volume 50000 --review-cost 0.5 --false-alarm-cost 5 --review-minutes 2"
COSTS = cw.Costs(volume=50000, review_cost=0.5, false_alarm_cost=5, review_minutes=2)
FLOORS = {"precision": 0.7, "recall": 0.8}


@pytest.fixture(autouse=True)
def table(run, tmp_path):
    """Two models on 3,000 items. The rule "wolf" is mostly wrong, and only in the last week."""
    rng, size = np.random.default_rng(0), 3000
    label, rule, week = (
        rng.random(size) < 0.3,
        rng.choice(["fox", "wolf"], size),
        rng.integers(1, 4, size),
    )
    score = rng.normal(3.0 * label)
    label &= ~((rule == "wolf") & (week == 3) & (rng.random(size) < 0.8))
    made = pl.DataFrame(
        {"item": range(size), "label": label * 1, "score": score, "rule": rule, "week": week}
    )
    made.write_csv(tmp_path / "s.csv")
    made.select("item", "label", good="score", poor=pl.Series(rng.random(size))).write_csv(
        tmp_path / "m.csv"
    )
    return made


@pytest.mark.parametrize(
    ("line", "call"),
    [
        (
            "rank m.csv --precision 70% --recall 80% --weights 1 2",
            lambda: cw.rank("m.csv", weights=(1, 2), **FLOORS),
        ),
        ("band s.csv --precision 70% --recall 80%", lambda: cw.band("s.csv", **FLOORS)),
        ("band s.csv --capacity 5 --volume 50", lambda: cw.band("s.csv", capacity=5, volume=50)),
        (f"threshold s.csv {PRICES}", lambda: cw.curve("s.csv", costs=COSTS)),
        (
            f"threshold s.csv --precision 0.7 --by rule {PRICES}",
            lambda: cw.threshold("s.csv", precision=0.7, by="rule", costs=COSTS),
        ),
        (
            "curve s.csv --at 2 --by rule,week",
            lambda: cw.slices("s.csv", by=["rule", "week"], threshold=2),
        ),
    ],
)
def test_a_command_prints_what_the_library_returns(run, line, call):
    done = run(f"{line} --json")
    assert (done.code, json.loads(done.out)) == (0, call().to_dict())


def test_check_fails_the_build_on_a_slice_or_a_fall(run, table, tmp_path):
    rule = "--threshold 2 --precision 0.8"
    by_rule = run(f"check s.csv {rule} --by rule --out slices.csv")
    assert (by_rule.code, pl.read_csv("slices.csv")["verdict"].to_list()) == (1, ["not_met", "met"])
    for (week,), rows in table.group_by("week"):
        rows.write_csv(tmp_path / f"{week}.csv")
    assert run(f"check 1.csv 2.csv {rule}").code == 0
    for line in (f"check 1.csv 2.csv 3.csv {rule}", f"check s.csv --over week --by rule {rule}"):
        done = run(line)
        assert (done.code, 'since the period "3' in " ".join(done.out.split())) == (1, True)


def test_check_takes_its_slices_from_a_table_of_items(run, table):
    table.drop("rule", "week").write_csv("labels.csv")
    table.select("item", "rule", "week").reverse().write_csv("items.csv")
    for cut in ("--by rule", "--by rule --over week"):
        rule = f"--threshold 2 --precision 0.8 {cut} --json"
        apart, together = (
            run(f"check labels.csv --items items.csv {rule}"),
            run(f"check s.csv {rule}"),
        )
        assert apart.code == together.code == 1
        assert json.loads(apart.out)["slices"] == json.loads(together.out)["slices"]


def test_a_policy_is_saved_and_applied(run, table):
    made = run("threshold s.csv --precision 0.7 --policy policy.json --json")
    assert run("apply policy.json s.csv --out routes.csv").code == 0
    acts = table["score"] >= json.loads(made.out)["threshold"]
    assert (pl.read_csv("routes.csv")["route"] == "act").equals(acts)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("threshold s.csv --precision 0.9999 --policy p.json", "no policy"),
        ("threshold s.csv --volume 5 --miss-cost -1", "--miss-cost"),
        ("threshold s.csv --miss-cost 1", "--volume"),
        ("rank m.csv --precision 20", "--precision 0.95"),
        ("check s.csv --threshold 2 --by rule", "no goal"),
        ("check s.csv --threshold 2 --over week", "no goal"),
        ("check s.csv --threshold 2", "no goal"),
        ("rank m.csv --precision 0.7 --recall 0.999 --policy p.json", "'good' can promise"),
        ("apply s.csv s.csv", "policy first"),
        ("check s.csv --threshold 1 --precision 0.5 --over rule", "year first"),
    ],
)
def test_bad_input_is_one_error_and_writes_nothing(run, tmp_path, line, cause):
    done = run(line)
    assert (done.code, done.out, cause in done.err) == (2, "", True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.csv", "s.csv"]


def test_a_projects_random_sample_gives_the_same_answers(run, table):
    with cw.Project.create("crywolf.db", classes=["1", "0"], positive="1") as project:
        project.add_items(table.select("item", "rule", "week", text=pl.lit("words")))
        for name in ("good", "poor"):
            project.add_scores(pl.read_csv("m.csv").select("item", score=name), model=name)
        project.add_ratings(table.select("item", "label", rater=pl.lit("ann")), random_sample=True)
    goal = "--precision 0.7 --recall 0.8 --json"
    for command, file, key in (
        ("rank", "m.csv", "summary"),
        ("band", "s.csv", "upper"),
        ("check --threshold 2 --by rule", "s.csv", "slices"),
        ("check --threshold 2 --over week", "s.csv", "periods"),
    ):
        model = "" if command == "rank" else "--model good"
        of_project, of_file = (run(f"{command} {each} {goal}") for each in (model, file))
        assert json.loads(of_project.out)[key] == json.loads(of_file.out)[key], of_project.err
