"""Results for the tests of reports and charts."""

import numpy as np

import crywolf as cw
from crywolf.results import Result, Table, frozen
from crywolf.simulate.teams import Team

HOSTILE_CLASS = '</script><img src=x onerror="window.hit=1">\'\\'
HOSTILE_RATERS = (
    "</script><script>window.hit=1</script>",
    "</title></svg><b id=hit>{{ 7*7 }}<!--",
    "__proto__",
    'a\x07"\\\u2028]]>&amp;',
)


@frozen
class Bare(Result):
    """A kind of result that the report has never heard of, with no chart and no slider."""

    title = "Something new"

    rows: int = 2
    cell: str = "cell"
    seed: int | None = None

    def sentences(self):
        return ["The answer.", "More about it."]

    def tables(self):
        rows = [(f"row {n}", f"{n * 700:,}", self.cell) for n in range(self.rows)]
        return [Table("Figures", ("Name", "Count", "Text"), rows)]

    def method(self):
        return ["By counting."]


def study(raters=("A", "B", "C", "D"), positive="spam"):
    """The scores and ratings of a simulated blind study."""
    rated = Team().blind_study(1500, np.random.default_rng(0))
    ratings = {
        **rated.ratings(),
        "rater": np.array(raters)[rated.rater],
        "label": np.where(rated.label, positive, "ok"),
    }
    return rated.scores.round(3), ratings


def parity(raters=("A", "B", "C", "D"), positive="spam"):
    return cw.parity(*study(raters, positive), positive=positive)
