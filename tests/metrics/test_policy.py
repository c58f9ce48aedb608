import hashlib
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crywolf as cw
from crywolf.simulate.teams import Team

FIRST_VERSION = Path(__file__).with_name("policy-1.json")
SAVED = json.loads(FIRST_VERSION.read_text())


def test_the_first_version_opens_whole_and_routes_ties():
    policy = cw.Policy.load(FIRST_VERSION)
    assert policy.to_dict() == SAVED
    routed = policy.apply({"007": 0.8, "7": 0.79, "a": 0.2, "b": 0.19, "c": None})
    assert routed.items.select("item", "route").rows() == [
        ("007", "act"),
        ("7", "review"),
        ("a", "review"),
        ("b", "reject"),
        ("c", "review"),
    ]


@pytest.mark.parametrize("tie", [0.1, 0.5, 0.7])
@pytest.mark.parametrize("made_from", [np.float32, np.float64])
def test_a_tie_is_acted_on_at_either_precision(tie, made_from, tmp_path):
    scores = np.repeat([0.8, tie, 0.05], 100).astype(made_from)
    cw.threshold(np.repeat([1, 1, 0], 100), scores, precision=0.9).policy().save(tmp_path / "p")
    (tmp_path / "new.csv").write_text(f"score\n{tie}\n0.05\n")
    for new in (tmp_path / "new.csv", np.float32([tie, 0.05]), [tie, 0.05]):
        assert cw.Policy.load(tmp_path / "p").apply(new).items["route"].to_list() == [
            "act",
            "leave",
        ]


def test_a_policy_holds_its_goal_evidence_and_data_hash(tmp_path):
    pl.DataFrame({"label": [1, 0] * 100, "score": [1, 0] * 100}).write_csv(tmp_path / "s.csv")
    policy = cw.threshold(tmp_path / "s.csv", precision=0.9).policy()
    assert policy.data_sha256 == (hashlib.sha256((tmp_path / "s.csv").read_bytes()).hexdigest(),)
    assert (policy.goal["precision"], policy.evidence["labels"]) == (0.9, 200)
    assert cw.Policy.load(policy.to_dict()) == policy
    assert len(cw.threshold([1, 0] * 100, [1, 0] * 100, precision=0.9).policy().data_sha256) == 1


def test_parity_leaves_the_rest_to_people():
    rated = Team().blind_study(2000, np.random.default_rng(0))
    result = cw.parity(rated.scores, rated.ratings())
    routed = result.policy().apply(rated.scores)
    assert routed.routes["act"] == round(2000 * result.safe.share.value)
    assert (set(routed.routes), routed.notes) == ({"act", "review"}, ())
    assert "may no longer hold" in result.policy().apply(rated.scores * 100).notes[0]


def test_dismissed_items_are_no_drift():
    rng = np.random.default_rng(0)
    truth = rng.random(10_000) < 0.4
    scores, calls = rng.normal(3 * truth), truth ^ (rng.random(10_000) < 0.1)
    study = cw.Study({"score": scores, "label": calls}, budget=500, dismiss=True, expert=True)
    while len(ids := study.ask(500)):
        study.tell(ids, truth[ids])
    policy = study.decision().policy()
    routed = policy.apply(scores)
    assert routed.routes["reject"] > routed.routes["act"]
    assert routed.notes == ()
    assert "decides 100%" in policy.apply(scores + 100).notes[0]


def test_an_unmet_goal_has_no_policy():
    with pytest.raises(cw.CrywolfError, match="no policy"):
        cw.threshold([1, 0], [1, 0], precision=0.9).policy()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade"),
        ({"operator": ">"}, "'operator'"),
        ({"act_at": "0.8"}, "a number"),
        ({"act_at": float("nan")}, "a number"),
        ({"act_at": 0.1}, "also acts on"),
        ({"threshold": 0.5}, "would be ignored"),
        ({"format": "other"}, "not a crywolf policy"),
    ],
)
def test_an_edited_policy_is_checked(change, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.Policy.load(SAVED | change)


@pytest.mark.parametrize("text", ["item,score\n1,2", "[" * 100_000, "\udcff", "", "9" * 5000])
def test_other_files_are_refused(text, tmp_path):
    (tmp_path / "p").write_text(text, errors="surrogateescape")
    with pytest.raises(cw.CrywolfError, match="policy"):
        cw.Policy.load(tmp_path / "p")


@given(
    st.sampled_from(list(SAVED)),
    st.recursive(
        st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
        lambda parts: st.lists(parts, max_size=2) | st.dictionaries(st.just("share"), parts),
    ),
)
def test_any_edit_is_refused_or_routes_every_item(key, value):
    with suppress(cw.CrywolfError):
        assert sum(cw.Policy.load(SAVED | {key: value}).apply([0, 1]).routes.values()) == 2
