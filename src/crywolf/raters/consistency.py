"""How often a rater who sees an item again gives it the same label."""

import polars as pl

from crywolf.data.ratings import Ratings
from crywolf.raters.shares import shares
from crywolf.raters.votes import Votes
from crywolf.results import Estimate


def self_consistency(ratings: Ratings, confidence: float = 0.95) -> Estimate:
    """The chance that two ratings of one item by one rater match, over the whole team."""
    team = shares(second_looks(Votes.of(ratings)).with_columns(team=0), ["team"], confidence)
    if team.is_empty():
        return Estimate.undefined("no rater rated the same item twice")
    return Estimate.of(*team.select("share", "low", "high").row(0))


def second_looks(votes: Votes) -> pl.DataFrame:
    """Rows for `shares`. Each rater's repeats of an item weigh one in all, however many."""
    rows, ballot, size = votes.repeats
    matching = (votes.same_in_ballot - 1) / (size[ballot] - 1)
    return pl.DataFrame(
        {
            "rater": votes.rater[rows],
            "unit": votes.unit_of(votes.item[rows]),
            "hits": matching / size[ballot],
            "total": 1 / size[ballot],
        }
    )
