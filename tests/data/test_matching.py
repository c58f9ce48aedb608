import pytest

from crywolf import CrywolfError
from crywolf.data.ratings import match, read_ratings
from crywolf.data.scores.reading import read_scores


def rated(*items):
    return read_ratings([(item, f"rater {item}", "ok") for item in items])


def test_only_items_in_both_are_kept_and_the_rest_counted():
    scores, ratings = match(read_scores({"c": 3, "x": 9, "a": 1}), rated("a", "b", "c", "b"))
    assert (ratings.items.to_list(), scores.values.tolist()) == (["a", "c"], [1, 3])
    assert (ratings.raters.to_list(), ratings.rater.tolist()) == (["rater a", "rater c"], [0, 1])
    assert scores.account.left_out == {"with no rating": 1}
    assert ratings.account.left_out == {"of items with no score": 2}


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ("7", "leading zeros"),
        ("AB", "letter case"),
        ("007.0", "trailing '.0'"),
        ("z", "same items"),
    ],
)
def test_no_overlap_names_the_cause(item, cause):
    with pytest.raises(CrywolfError, match=f"'007', 'ab'.*'{item}'.*{cause}"):
        match(read_scores({"007": 1, "ab": 2}), rated(item))


def test_a_partial_slip_is_named():
    _, ratings = match(read_scores({"09": 1, "10": 2}), rated(9, 10))
    assert "leading zeros" in str(ratings.account)


def test_positions_are_not_paired_with_ids_that_count_from_one():
    assert match(read_scores([5, 6, 7]), rated(2, 0))[0].values.tolist() == [5, 7]
    with pytest.raises(CrywolfError, match="positions 0 to 2"):
        match(read_scores([5, 6, 7]), rated(1, 2, 3))
    with pytest.raises(CrywolfError, match="No item ids came with the ratings"):
        match(read_scores({1: 5, 2: 6}), read_ratings([[0, 1], [1, 1]]))
