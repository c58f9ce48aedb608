import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import softmax

import crywolf as cw
from benchmarks.noisy_suspects import one_rater, precision_of
from crywolf.learn.models import assign_folds

NAMES = np.array(["cat", "dog", "fox"])


def noisy(size=1500, seed=0):
    """A fifth of the cats are labelled dog. The probabilities are of the true class."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=size)
    points = rng.normal(size=(size, 3)) + 3.5 * np.eye(3)[truth]
    labels = np.where((truth == 0) & (rng.random(size) < 0.2), 1, truth)
    return labels, softmax(2 * points, axis=1), points, labels != truth


LABELS, PROBABILITIES, POINTS, WRONG = noisy()
NAMED = pl.DataFrame(PROBABILITIES, list(NAMES))
PLAIN = cw.suspects(LABELS, PROBABILITIES)


def test_wrong_labels_come_first_with_the_right_suggestion_and_noise():
    assert precision_of(PLAIN, WRONG) > 0.95
    assert PLAIN.items["suspicion"].is_sorted(descending=True)
    assert set(PLAIN.items["suggested"][:50]) == {"0"}
    assert PLAIN.wrong == pytest.approx(WRONG.sum(), rel=0.25)
    assert PLAIN.noise.filter(likely="0", label="1")["share"].item() == pytest.approx(0.2, abs=0.05)
    assert json.loads(json.dumps(PLAIN.to_dict(), allow_nan=False))["wrong"] == PLAIN.wrong


@pytest.mark.parametrize(
    ("probabilities", "options"),
    [
        (NAMED.select("fox", "cat", "dog"), {}),
        (NAMED.select(P_Fox="fox", prob_cat="cat", **{"p(dog)": "dog"}).to_pandas(), {}),
        (PROBABILITIES[:, ::-1], {"classes": ["fox", "dog", "cat"]}),
        (pd.DataFrame(PROBABILITIES[:, ::-1]), {"classes": ["fox", "dog", "cat"]}),
        (PROBABILITIES.tolist(), {}),
    ],
)
def test_columns_meet_their_classes(probabilities, options):
    found = cw.suspects(NAMES[LABELS], probabilities, **options)
    assert found.items["item"][:50].to_list() == PLAIN.items["item"][:50].to_list()
    assert set(found.items["suggested"][:50]) == {"cat"}


@pytest.mark.parametrize("labels", [LABELS, NAMES[LABELS]])
@pytest.mark.parametrize("size", [12, 1500])
def test_unnamed_columns_in_another_order_are_refused(labels, size):
    with pytest.raises(cw.CrywolfError, match="fit the labels far better"):
        cw.suspects(labels[:size], PROBABILITIES[:size, [1, 2, 0]])


def test_an_assumed_order_and_doubtful_names_are_said():
    assert "were taken as 'cat', 'dog', 'fox'" in str(cw.suspects(NAMES[LABELS], PROBABILITIES))
    swapped = NAMED.rename({"cat": "fox", "fox": "cat"})
    assert "Check their names" in cw.suspects(NAMES[LABELS], swapped).notes[0]


def test_two_tables_meet_by_item_and_blanks_are_counted(tmp_path):
    ids = pl.Series("item", [f"{number:04}" for number in range(len(LABELS))])
    pl.DataFrame([ids, pl.Series("label", [None, *NAMES[LABELS[1:]].tolist()])]).write_csv(
        tmp_path / "labels.csv"
    )
    NAMED.with_columns(ids).reverse()[1:].write_csv(tmp_path / "p.csv", separator=";")
    found = cw.suspects(tmp_path / "labels.csv", tmp_path / "p.csv")
    assert found.inputs[0].left_out == {"with no probabilities": 1, "with no label": 1}
    assert WRONG[found.items["item"][:50].cast(int)].all()


def test_a_score_on_any_scale_needs_its_class_named():
    table = pl.DataFrame({"label": np.where(LABELS == 0, "cat", "other"), "score": POINTS[:, 0]})
    with pytest.raises(cw.CrywolfError, match="positive"):
        cw.suspects(table)
    assert precision_of(cw.suspects(table, positive="cat"), WRONG) > 0.8


def test_a_class_that_nobody_used_can_be_suggested():
    found = cw.suspects(
        ["cat", "dog", "cat"], {"cat": [0.9, 0, 0], "dog": [0.1, 1, 0], "fox": [0, 0, 1]}
    )
    assert found.items.row(0)[::2] == (2, "fox")


def test_a_model_that_knows_nothing_gives_no_count():
    found = cw.suspects(LABELS, np.random.default_rng(1).dirichlet(np.ones(3), len(LABELS)))
    assert found.wrong is None
    assert "no better than chance" in found.sentences()[0]
    assert "no better than chance" in cw.report_html(found)


def test_a_model_that_was_trained_on_the_labels_is_noticed():
    assert "agrees with every label" in cw.suspects(LABELS, np.eye(3)[LABELS]).notes[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1],), "Labels alone"),
        (([0, 1], [[0.5, 0.5]]), "2 labels and 1 rows"),
        (([0, 1], [[0.5, 0.5], [0.9, 0.9]]), "Row 1 .* add up to 1.8"),
        (([0, 1], [[0.5, 0.5], [None, 1]]), "Row 1 .* a blank"),
        (([0, 1], [[0.5, 0.5], [1.5, -0.5]]), "Row 1"),
        ((["a", "b"], np.eye(3)[:2]), "3 columns"),
        ((["a", "b", "c"], {"a": [1, 0, 0], "b": [0, 1, 1]}), "no column for the classes 'c'"),
        (({"label": ["a", "b", "typo"], "a": [1, 0, 0], "b": [0, 1, 1]},), "classes 'typo'"),
        (([], []), "no rows"),
        ((pd.Series([0, 1], [1, 0]), pd.DataFrame(np.eye(2))), "different pandas indexes"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(cw.CrywolfError, match=message):
        cw.suspects(*arguments)


def test_given_probabilities_need_no_scikit_learn():
    code = (
        "import sys, crywolf; crywolf.suspects([0, 1], [0.2, 0.7]); exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_it_learns_from_numbers_with_gaps_and_a_class_of_one():
    points, labels = POINTS[:600].copy(), [*LABELS[:599], 7]
    points[::50, 2] = np.nan
    found = cw.suspects(labels, features=points)
    assert precision_of(found, WRONG) > 0.7
    assert "'7' are too rare" in found.notes[0]


def test_it_learns_from_real_texts(data):
    table = one_rater(data / "crowd" / "llm_cebab_aspects")
    found = cw.suspects(table["label"], features=table["text"])
    assert precision_of(found, table["wrong"].to_numpy()) > 2.5 * table["wrong"].mean()


def test_groups_stay_whole_so_that_copies_cannot_vouch_for_each_other():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 6)
    points, labels = rng.normal(size=(60, 8))[groups], rng.integers(2, size=60)[groups]
    folds = assign_folds(labels, groups, 0)
    assert (folds == folds[::6][groups]).all()
    assert np.bincount(folds).tolist() == [72] * 5
    assert cw.suspects(labels, features=points).agreement > 0.9
    assert cw.suspects(labels, features=points, groups=groups).agreement < 0.75


def test_a_rare_class_that_is_hard_to_learn_is_not_called_wrong():
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.02
    odds = 0.02 * np.exp(1.5 * rng.normal(1.5 * labels) - 1.125)
    found = cw.suspects(labels, np.column_stack([1 / (1 + odds), odds / (1 + odds)]))
    assert found.wrong < 0.4 * labels.sum()
    assert len(found.unjudged) == 1
    assert "cannot say how many of those labels" in found.sentences()[0]
    assert found.items["label"][0] in found.unjudged
    assert not [row for table in found.tables() for row in table.rows if row[1] in found.unjudged]


def test_the_columns_of_probabilities_are_told(tmp_path):
    labels = {"id": [1, 2, 3], "label": ["да", "нет", "да"]}
    given = pl.DataFrame({"id": [1, 2, 3], "p_да": [0.9, 0.2, 0.7], "p_нет": [0.1, 0.8, 0.3]})
    (tmp_path / "p.csv").write_bytes(given.write_csv().encode("cp866"))
    first, second = cw.suspects(labels, tmp_path / "p.csv", encoding="cp866").inputs
    assert first.roles == {"item": "id", "label": "label"}
    assert second.roles == {"item": "id", "probabilities": "p_да, p_нет"}
    [both] = cw.suspects(given.with_columns(label=pl.Series(labels["label"]))).inputs
    assert both.roles == first.roles | second.roles
    assert not cw.suspects([0, 1], [0.2, 0.9]).inputs[0].roles


def test_a_class_may_lead_its_columns_name_unless_that_is_a_feature():
    rng = np.random.default_rng(0)
    labels = rng.choice(["maths", "reading"], 60)
    maths = (0.3 + 0.4 * (labels == "maths") + rng.normal(0, 0.1, 60)).clip(0, 1)
    table = {"label": labels, "reading_score": 1 - maths, "maths_score": maths}
    given = cw.suspects(table)
    assert given.inputs[0].roles["probabilities"] == "maths_score, reading_score"
    marks = cw.suspects(table | {"maths_score": 100 * maths})
    assert marks.inputs[0].roles["features"] == "reading_score, maths_score"
