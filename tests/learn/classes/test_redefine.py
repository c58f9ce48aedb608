import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import GaussianMixture

import crywolf as cw
from crywolf.learn.classes import mixture
from tests.learn.classes.blobs import blobs, named

CORNERS = [(0, 0), (8, 0), (0, 8), (8, 8)]
SPLIT = {("a", "a"): -1}


def redefined(centres, names, wishes=None, **options):
    points, truth = blobs(centres)
    return cw.redefine_classes(points, named(truth, names), wishes, **options), truth


@pytest.mark.parametrize(
    ("distance", "wish", "merges"),
    [
        (0, 0, True),
        (0, -1, False),
        (0.9, 0, False),
        (0.9, 0.5, True),
        (5, 0.5, False),
        (5, 1, True),
    ],
)
def test_a_wish_is_weighed_against_the_separation(distance, wish, merges):
    found, _ = redefined([0, distance, 20], "abc", {("a", "b"): wish})
    assert found.classes == (("a + b", "c") if merges else ("a", "b", "c"))


def test_keeping_apart_beats_a_chain_of_merges_and_the_loser_is_named():
    found, _ = redefined([0, 1, 5], "abc", {("a", "b"): 1, ("b", "c"): 1, ("a", "c"): -1})
    assert found.classes == ("a + b", "c")
    assert found.constraints.row(0) == ("b", "c", 1, 0, "broken")
    assert "The wish to merge 'b' and 'c' did not hold." in " ".join(found.sentences())


@settings(max_examples=30)
@given(st.lists(st.sampled_from([-1, -1, -0.5, 0, 0.5, 1, None]), min_size=10, max_size=10))
def test_no_new_class_holds_both_sides_of_a_minus_one(values):
    points, truth = blobs([0, 0, 1, 4], size=30, width=2)
    wishes = dict(zip(zip(*np.triu_indices(4), strict=True), values, strict=True))
    found = cw.redefine_classes(points, truth, wishes)
    assert set(found.labels) == set(found.classes)
    for (a, b), wish in wishes.items():
        if wish == -1:
            first, second = (set(found.labels[truth == code]) for code in (a, b))
            assert len(first) > 1 if a == b else not first & second


@pytest.mark.parametrize("names", ["aabc", "aaab", "aaaa"])
def test_a_split_finds_how_many_kinds_a_class_holds(names):
    found, truth = redefined(CORNERS, names, SPLIT)
    assert len(found.classes) == 4
    assert ari(truth, found.labels) > 0.98


def test_a_class_stays_whole_unless_invited_and_a_mild_invitation_needs_a_gap():
    assert redefined(CORNERS, "aabc")[0].classes == ("a", "b", "c")
    found, _ = redefined(CORNERS, "aabc", {("a", "a"): -0.5, ("b", "b"): -0.5})
    assert list(found.split) == ["a"]


def test_a_forced_split_of_one_cluster_is_called_arbitrary():
    found, _ = redefined(CORNERS, "abcd", SPLIT)
    assert len(found.split["a"]) == 2
    assert "no clear gap inside 'a'" in found.notes[0]


def test_a_mixed_class_dissolves_into_the_classes_it_is_made_of():
    wishes = {("m", "m"): -1, ("m", "a"): 0.5, ("m", "b"): 0.5, ("a", "b"): -1}
    found, truth = redefined([0, 8, 0, 8], "abmm", wishes)
    assert found.classes == ("a + m (low feature 0)", "b + m (high feature 0)")
    assert ari(truth % 2, found.labels) > 0.98


@pytest.mark.parametrize(("diagonal", "moves"), [(None, False), (1, False), (0, True)])
def test_a_misfit_leaves_only_where_the_diagonal_lets_it(diagonal, moves):
    points, truth = blobs([0, 12])
    labels = named(truth, "ab")
    labels[-1] = "a"
    found = cw.redefine_classes(points, labels, {("a", "a"): diagonal})
    assert found.labels.tolist() == [*labels[:-1], "b" if moves else "a"]


@pytest.mark.parametrize("count", [1, 2, 3, 4, 6])
def test_the_number_of_classes_can_be_given(count):
    found, truth = redefined(CORNERS, "aabc", n_classes=count)
    assert len(set(found.labels)) == count
    assert count != 4 or ari(truth, found.labels) > 0.98


@pytest.mark.parametrize(
    ("wishes", "count", "said"),
    [
        ({("a", "b"): -1}, 1, "keep 2 classes apart"),
        ({("a", "a"): 1, ("b", "b"): 1}, 3, "allow only 2"),
        (None, 0, "whole number"),
        (None, 2.5, "whole number"),
    ],
)
def test_a_number_that_cannot_be_had_is_refused(wishes, count, said):
    with pytest.raises(cw.CrywolfError, match=said):
        redefined([0, 8], "ab", wishes, n_classes=count)


def test_unlabelled_items_join_the_classes_or_form_a_new_group():
    points, truth = blobs(CORNERS)
    labels = named(truth, ["a", "b", "c", None])
    labels[::2] = None
    found = cw.redefine_classes(points, labels)
    assert found.classes == ("a", "b", "c", "new group")
    assert ari(truth, found.labels) > 0.97
    assert cw.redefine_classes(points[:450], labels[:450]).classes == ("a", "b", "c")


def test_items_outside_the_sample_are_placed_too(monkeypatch):
    monkeypatch.setattr(mixture, "SAMPLE", 240)
    points, truth = blobs(CORNERS)
    labels = named(truth, "aabc")
    labels[::3] = None
    found = cw.redefine_classes(points, labels, SPLIT)
    assert found.sampled == 240
    assert ari(truth, found.labels) > 0.98
    assert found.mapping["items"].sum() == 600


def spoilt(points, how):
    random, size = np.random.default_rng(1), len(points)
    return {
        "constant": lambda: np.c_[points, np.full((size, 3), 0.1)],
        "collinear": lambda: np.c_[points, points, points @ random.normal(size=(4, 9))],
        "flags": lambda: np.c_[points, random.random((size, 12)) < np.linspace(0.01, 0.5, 12)],
        "many": lambda: np.c_[points, random.normal(size=(size, 700))],
        "scales": lambda: points * [1e-9, 1e9, 1, 1] + [0, 0, 1e9, 0],
        "wild cell": lambda: np.r_[[[1e9, 0, 0, 0]], points[1:]],
        "gaps": lambda: np.where(random.random(points.shape) < 0.01, np.nan, points),
        "sparse": lambda: sparse.csr_matrix(points),
    }[how]()


@pytest.mark.parametrize(
    "how", ["constant", "collinear", "flags", "many", "scales", "wild cell", "gaps", "sparse"]
)
def test_awkward_features(how):
    points, truth = blobs(CORNERS)
    labels = named(truth, "aabc")
    labels[-75:] = "d"
    wishes = SPLIT | {("c", "d"): 0.5}
    assert ari(truth, cw.redefine_classes(spoilt(points, how), labels, wishes).labels) > 0.95


def test_features_that_are_all_flags():
    random = np.random.default_rng(0)
    truth = np.arange(600) % 3
    flags = random.random((600, 18)) < np.where(np.arange(18) % 3 == truth[:, None], 0.9, 0.1)
    assert ari(truth, cw.redefine_classes(flags, named(truth, "aab"), SPLIT).labels) > 0.95


def test_texts_are_split_and_named_by_a_word():
    random = np.random.default_rng(0)
    topics = ["refund invoice charge card", "crash freeze error bug", "parcel late courier box"]
    truth = np.arange(240) % 3
    texts = [" ".join(["my", *random.choice(topics[t].split(), 5)]) for t in truth]
    found = cw.redefine_classes(texts, named(truth, "aab"), SPLIT)
    assert ari(truth, found.labels) == 1
    assert found.labels[0].split('"')[1] in topics[0].split()


def test_noise_merges_nothing_and_is_not_found_out_of_sample():
    points, truth = blobs([0, 0, 0], width=100)
    found = cw.redefine_classes(points, truth)
    assert found.classes == ("0", "1", "2")
    assert found.before.accuracy.low < 1 / 3 < found.before.accuracy.high
    assert "no guide" in found.notes[0]


def test_classes_that_differ_only_in_a_fine_pattern_are_not_merged():
    points = np.random.default_rng(0).uniform(0, 6, (2400, 2))
    labels = points.astype(int).sum(axis=1) % 2
    points[:300] += 20
    labels[:300] = 2
    assert len(cw.redefine_classes(points, labels).classes) == 3


def test_copies_in_a_group_are_not_judged_by_each_other():
    points, truth = blobs([0, 0], size=20, width=15)
    copies = np.repeat(np.arange(40), 10)
    assert cw.redefine_classes(points[copies], truth[copies]).before.accuracy.low > 0.8
    assert (
        cw.redefine_classes(points[copies], truth[copies], groups=copies).before.accuracy.low < 0.5
    )


@pytest.mark.parametrize("labels", ["ab", "aa", "aab", "abc", ["a", None, None], "aaaaaaab"])
def test_a_handful_of_items_gives_an_answer_with_a_caution(labels):
    found = cw.redefine_classes(np.arange(len(labels)) ** 2, list(labels), SPLIT)
    assert len(found.labels) == len(labels)
    assert "too few items" in found.notes[-1]
    assert json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("points", "labels", "said"),
    [
        (np.ones((9, 2)), list("abc") * 3, "all have the same features"),
        (np.ones((9, 200)), list("abc") * 3, "all have the same features"),
        (np.eye(3), [None] * 3, "no labels"),
        (np.eye(101), range(101), "the limit is 100"),
        ([[1, 2], [3, "x"]], ["a", "b"], "Row 1, column 1"),
    ],
)
def test_unusable_input_is_refused(points, labels, said):
    with pytest.raises(cw.CrywolfError, match=said):
        cw.redefine_classes(points, list(labels))


def test_a_frame_keeps_its_ids_and_lends_its_column_names():
    points, truth = blobs(CORNERS)
    frame = pd.DataFrame(points, columns=["height", "age", "p", "q"], index=range(5, 605))
    found = cw.redefine_classes(frame.assign(kind=named(truth, "aabc")), "kind", SPLIT)
    assert found.items.row(0)[:3] == ("5", "a (low height)", "a")
    assert "partly by construction" in " ".join(found.sentences())
    assert found == cw.redefine_classes(frame.assign(kind=named(truth, "aabc")), "kind", SPLIT)


def test_a_new_name_never_collides_with_an_old_one():
    found, _ = redefined([0, 0, 9], ["a", "b", "A + B"], {("a", "b"): 1})
    assert found.classes == ("a + b", "A + B 2")


@pytest.mark.parametrize(
    ("name", "pair"),
    [("landsat", ("cotton crop", "grey soil")), ("covertype", ("aspen", "krummholz"))],
)
def test_public_classes_are_recovered_better_than_by_a_plain_mixture(data, name, pair):
    table = pl.read_parquet(data / "classes" / name / "items.parquet").sample(2_000, seed=0)
    points, truth = table.drop("item", "label").to_numpy(), table["label"].to_numpy()
    labels = np.where(truth == pair[1], pair[0], truth)
    halved = max(truth)
    labels[(labels == halved) & (np.arange(2_000) % 2 == 0)] = "twin"
    found = cw.redefine_classes(points, labels, {(pair[0], pair[0]): -1, (halved, "twin"): 0.5})
    plain = GaussianMixture(len(set(truth)), random_state=0, tol=0.1).fit_predict(points * 1.0)
    assert ari(truth, found.labels) > max(0.9, ari(truth, plain), ari(truth, labels))


def test_a_tiny_class_gets_no_figures_and_is_not_merged():
    points, truth = blobs([0, 9])
    truth[0] = 2
    found = cw.redefine_classes(points, truth)
    assert found.confusion["separation"].to_list() == [1, None, None]
    assert found.before.by_class["2"].value is None
    assert found.classes == ("0", "1", "2")


def test_one_group_leaves_nothing_to_judge_by():
    found, _ = redefined([0, 0, 9], "abc", groups=[1] * 450)
    assert found.classes == ("a", "b", "c")
    assert found.before.accuracy.value is None
