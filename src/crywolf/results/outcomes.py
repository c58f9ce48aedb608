"""What happens to 1,000 items at each threshold: the data behind a report's slider."""

from collections.abc import Mapping
from dataclasses import dataclass

from crywolf.results.arrays import Floats
from crywolf.results.words import ClassNames


@dataclass(frozen=True)
class Outcomes:
    """Items per 1,000, at up to a few hundred descending thresholds that include all `marks`.

    `real_alarms` and `false_alarms` are what the model acts on; every other item is left for
    people, and `misses` are the positives among those. Where raters were measured,
    `people_real` and `people_false` are the right and wrong positive calls that one rater makes
    on the items left, and `today_real` and `today_false` the same with no model at all.
    Where costs were given, `money_saved` and `hours_saved` are for their volume, not per 1,000.
    The slider starts at the first of `marks`. `wrong` is the result's own word for such calls.
    Where the model `dismisses` too, a second slider starts at the mark "lower", and the last two
    arrays are what dismissing the items under each threshold adds to the savings.
    """

    names: ClassNames
    thresholds: Floats
    real_alarms: Floats
    false_alarms: Floats
    misses: Floats
    marks: Mapping[str, float]
    people_real: Floats | None = None
    people_false: Floats | None = None
    today_real: float | None = None
    today_false: float | None = None
    money_saved: Floats | None = None
    hours_saved: Floats | None = None
    volume: float | None = None
    wrong: str = "wrong"
    dismisses: bool = False
    money_by_dismissing: Floats | None = None
    hours_by_dismissing: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Profile:
    """An entry for each stretch of the ranking, which ends at `ranks` and at `scores`.

    `rates` of positives allow for how unevenly the labels were drawn, and `lows` and `highs` bound
    them. `alarms` is the threshold's rank, if it has one.
    """

    ranks: Floats
    scores: Floats
    labels: Floats
    positives: Floats
    rates: Floats
    lows: Floats
    highs: Floats
    alarms: int | None
