from xml.etree import ElementTree

import altair as alt
import pytest

import crywolf as cw
from crywolf.report.figure import figure
from tests.report.examples import HOSTILE_CLASS, HOSTILE_RATERS, Bare, parity


def test_a_chart_saves_as_png_and_svg_whatever_the_names(tmp_path):
    result = parity(HOSTILE_RATERS, HOSTILE_CLASS)
    cw.save_chart(result, tmp_path / "a.PNG")
    cw.save_chart(result.chart(), tmp_path / "a.svg")
    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    assert (tmp_path / "a.PNG").read_bytes().startswith(b"\x89PNG")
    assert svg.tag == "{http://www.w3.org/2000/svg}svg"
    assert HOSTILE_CLASS in "".join(svg.itertext())
    assert not svg.findall(".//{*}script")


def test_what_cannot_be_saved_is_refused(tmp_path):
    with pytest.raises(cw.CrywolfError, match=r"\.png or \.svg"):
        cw.save_chart(parity(), tmp_path / "a.jpg")
    with pytest.raises(cw.CrywolfError, match="has no chart"):
        cw.save_chart(Bare(), tmp_path / "a.png")
    assert not list(tmp_path.iterdir())


def test_a_chart_of_very_many_marks_is_shown_as_its_png():
    values = [{"x": n} for n in range(3000)]
    shown = figure(alt.Chart({"values": values}).mark_circle().encode(x="x:Q"), "many")
    assert shown.png
    assert shown.wide is None
