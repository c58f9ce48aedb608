"""An audit's labels down the ranking: the data behind its chart."""

from dataclasses import dataclass

from crywolf.results.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Profile:
    """An entry for each stretch of the ranking, which ends at `ranks` and at `scores`.

    `lows` and `highs` bound the rate of positives. `alarms` is the threshold's rank, if it has one.
    """

    ranks: Floats
    scores: Floats
    labels: Floats
    positives: Floats
    lows: Floats
    highs: Floats
    alarms: int | None
