import csv
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crywolf import CrywolfError
from crywolf.data.formats.csv import FORMAT
from crywolf.data.formats.format import File
from crywolf.data.roles import Wanted
from crywolf.data.sources import read_table


def read(text):
    return FORMAT.read(File(text.encode(), "a.csv"), Wanted({}, ()))


@pytest.mark.parametrize("ending", ["", "\n", "\n9,ok\n" * 40])
def test_a_quoted_placeholder_is_seen_wherever_the_text_is_cut(monkeypatch, ending):
    monkeypatch.setattr("crywolf.data.formats.csv._BLOCK", 16)
    for padding in range(40):
        start = "item,label\n" + "1" * padding
        assert read(f'{start},"NA"{ending}').typed
        assert not read(f'{start},"NA"" or not!"{ending}').typed
        assert not read(f'{start},"ok"\n2,"NA"{ending}').typed


@settings(max_examples=500, deadline=None, derandomize=True)
@given(
    st.sampled_from(
        ["item,text\n", '"item","text"\r\n', 'A 5" title\nitem,text\n', "item,text,\n"]
    ),
    st.lists(st.sampled_from([*',,"\n\r', "\r\n", "a", "é", '""', '"a,\nb"', "1,2\n"])),
)
def test_polars_and_python_read_the_same_cells(header, pieces):
    def outcome():
        try:
            sheet = read(header + "".join(pieces))
        except CrywolfError as error:
            return str(error)
        return sheet.frame.to_dict(as_series=False), list(sheet.rows), sheet.account

    fast = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("crywolf.data.formats.csv._by_polars", lambda *_: None)
        assert outcome() == fast


def test_long_cells_are_read_whatever_the_limit_of_the_process(saved):
    long, before = "word " * 60_000, csv.field_size_limit(100)
    try:
        sheet = read_table(saved(f'item,text\na,"{long}"\nb,a 5" nail\n'))
        assert csv.field_size_limit() == 100
    finally:
        csv.field_size_limit(before)
    assert sheet.frame["text"].to_list() == [long, 'a 5" nail']


def test_importing_leaves_the_limit_of_the_process():
    code = "import csv; a = csv.field_size_limit(); import crywolf.data.formats.csv; "
    subprocess.run([sys.executable, "-c", code + "assert csv.field_size_limit() == a"], check=True)


def test_rows_that_end_with_a_separator_still_show_which_it_is():
    frame = read("AU;TI\nDoe, J;Naps;\nRoe, R;Shifts;\n").frame
    assert frame.to_dict(as_series=False) == {"AU": ["Doe, J", "Roe, R"], "TI": ["Naps", "Shifts"]}
