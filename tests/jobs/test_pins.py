"""The same seed draws the same items and gives the same answer, from one release to the next."""

import json

import pytest

from tests.jobs.cases import CASES
from tests.jobs.pins import FIXTURES, PINS, SEEDS, played, rest_of, split_sides

PINNED = json.loads(PINS.read_text())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_a_job_draws_and_finds_what_it_always_has(name, seed):
    assert played(name, seed) == PINNED[f"{name} {seed}"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_split_has_the_sides_that_it_always_had(seed):
    assert split_sides(seed) == PINNED[f"split {seed}"]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*-*.json")), ids=lambda path: path.stem)
def test_a_job_saved_half_way_by_any_release_ends_as_it_would_have(path):
    name = path.stem.split("-")[0].replace("_", " ")
    job = CASES[name].load(path)
    assert len(job.pending) == 1
    pin = PINNED[f"{name} 0"]
    assert {"first": pin["first"], **rest_of(CASES[name], job)} == pin
