import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.scores.slices import in_time_order


@pytest.mark.parametrize(
    "names",
    [
        ["12/30/2025 0:00", "1/2/2026 0:00"],
        ["2025-12-30T00:00:00", "2026-01-02"],
        ["Dec-25", "Jan-26"],
        ["30th Dec 2025", "2nd January 2026"],
        ["Tue 30 Dec 2025", "Monday, 5 January 2026"],
        ["10.2025", "01.2026"],
        ["25-12-30", "26-01-02"],
        ["30.12.25", "02.01.26"],
        ["-1", "0.5", "2"],
        ["1.2", "1.3"],
    ],
)
def test_spellings_of_time(names):
    assert in_time_order(pl.Series(names[::-1]), "week").tolist() == [*range(len(names))][::-1]


@pytest.mark.parametrize("names", [["1.9", "1.10"], ["30/12", "2/1"], ["2026-1-2", "2026-01-02"]])
def test_an_order_in_doubt_is_refused(names):
    with pytest.raises(CrywolfError, match="order in time"):
        in_time_order(pl.Series(names), "week")
