import re

import pytest

import crywolf as cw
from crywolf.data.cells import numbers
from crywolf.data.engines.files import scanned
from crywolf.data.roles import Wanted
from crywolf.data.sources import read_table

# The first cells, and the last.
COLUMNS = [
    ("0.25", "50%"),
    ("0.25", "0,5"),
    ("0.25", "high"),
    ("0.25", "NA"),
    ("0.25", "1.234"),
    ("1", "0,5"),
    ("0,25", "0.5"),
    ("0,25", "1.234"),
    ("1.234", "0,5"),
    ("1.234", "0.5"),
    ("1,234", "0,5"),
    ("1,234", "0.5"),
    ("1,234", "7"),
    ("60", "50%"),
    ("50%", "60"),
    ("50%", "0.6"),
]


def outcome(read):
    try:
        return repr(read().tolist())
    except cw.CrywolfError as error:
        return re.sub(r".*a\.csv", "", error.problem)


@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize(("first", "last"), COLUMNS)
def test_a_number_deep_in_a_file_reads_as_in_a_small_one(
    tmp_path, monkeypatch, first, last, in_folder
):
    monkeypatch.setattr("crywolf.data.engines.files._BLOCK", 1_000)
    rows = [f"{n};{first}\n" for n in range(700)], [f"x{n};{last}\n" for n in range(150)]
    files = {"0.csv": rows[0], "a.csv": rows[1]} if in_folder else {"a.csv": rows[0] + rows[1]}
    for name, lines in files.items():
        (tmp_path / name).write_text("item;score\n" + "".join(lines))
    source = str(tmp_path if in_folder else tmp_path / "a.csv")

    def whole():
        sheet = read_table(source)
        return numbers(sheet, sheet.frame["score"])

    def in_blocks():
        scan = scanned(source, Wanted({}, ["score"]), lambda head: ["score"], always=True)
        return scan.frame.collect()["score"].to_numpy()

    assert outcome(in_blocks) == outcome(whole)
