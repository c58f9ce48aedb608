from xml.etree import ElementTree

import pytest

import crywolf as cw
from crywolf import renderer
from crywolf.report import pictures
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


def test_the_second_process_draws_the_same_and_its_death_loses_no_chart(monkeypatch):
    spec = pictures.spec_of(parity(("Zoë 🐺", "B", "C", "D")))
    monkeypatch.setattr(renderer, "_engines", [])
    here = pictures.as_text(pictures.drawn(spec))
    monkeypatch.setattr(renderer.atexit, "register", lambda stop: None)
    renderer.start()
    with monkeypatch.context() as patch:
        patch.delattr(renderer, "_draw")
        assert pictures.as_text(pictures.drawn(spec)) == here
    renderer._engines[0].kill()
    assert pictures.as_text(pictures.drawn(spec)) == here
    renderer._stop()
