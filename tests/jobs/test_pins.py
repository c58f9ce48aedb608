"""The same seed draws the same items and gives the same answer, from one release to the next."""

import json

import pytest

from tests.jobs.cases import CASES, LABELS, NEW
from tests.jobs.pins import FIXTURES, PINS, SEEDS, played, rest_of, split_sides

PINNED = json.loads(PINS.read_text())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_a_job_draws_and_finds_what_it_always_has(name, seed):
    assert played(name, seed) == PINNED[f"{name} {seed}"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_split_has_the_sides_that_it_always_had(seed):
    assert split_sides(seed) == PINNED[f"split {seed}"]


WALKING, FIRST_RULE = FIXTURES / "audit-1.json", FIXTURES / "search-1.json"
SAVED = sorted(set(FIXTURES.glob("*-*.json")) - {WALKING, FIRST_RULE})


def test_an_audit_of_the_first_release_ends_by_the_test_that_it_began():
    case = CASES["audit"]
    audit, plan = case.load(WALKING), json.loads(WALKING.read_text())["plan"]
    assert len(audit.pending) == 1
    assert rest_of(case, audit)["verdict"] == "met"
    assert audit.to_dict()["state"]["plan"] == plan | {"legs": []}
    alarms = NEW["score"].to_numpy() >= audit.threshold
    assert LABELS[alarms].mean() > 0.7
    assert LABELS[alarms].sum() > 0.9 * LABELS.sum()


def test_a_search_of_the_first_release_ends_by_the_rule_that_it_began():
    case = CASES["search"]
    saved_again = case.load(FIRST_RULE).to_dict()
    found = rest_of(case, case.load(saved_again))
    assert (found["then"], found["left"]) == ("300 88b62a5c58", [14, 0, 31])
    assert found["left"] != PINNED["search 0"]["left"]


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_a_job_saved_half_way_by_any_release_ends_as_it_would_have(path):
    name = path.stem.split("-")[0].replace("_", " ")
    job = CASES[name].load(path)
    assert len(job.pending) == 1
    pin = PINNED[f"{name} 0"]
    assert {"first": pin["first"], **rest_of(CASES[name], job)} == pin


@pytest.mark.parametrize("name", ["texts", "numbers"])
def test_a_search_that_the_first_releases_model_steered_opens_and_ends(name):
    """That release saved these `half_way`. Its model differs, so only the past picks are pinned."""
    case, path = CASES[f"search of {name}"], FIXTURES / f"steered_by_{name}.json"
    search, saved = case.load(path), json.loads(path.read_text())
    picks = [[draw.item, draw.reason] for draw in search.draws]
    assert (saved["version"], picks) == (1, saved["picks"])
    assert sum(reason == "model" for _, reason in picks) > 20
    assert set(search.found) == {i for i, own in saved["answers"].items() if own[""] == [True]}
    search.add_budget(500)
    while len(ids := [*search.ask(30), *search.pending, *search.skipped]):
        search.tell(ids, [case.answer(item) for item in ids])
    assert search.decision().verdict == "met"
    assert len(search.found) >= 0.8 * LABELS[: search.decision().size].sum()
