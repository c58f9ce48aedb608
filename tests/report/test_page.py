import re

import pytest
from markupsafe import Markup

import crywolf as cw
from crywolf.report.page import options, shareable
from crywolf.report.pictures import Figure
from crywolf.results import Account, Table, frozen
from crywolf.results.result import fingerprint
from tests.report.examples import Bare, parity, study


def test_any_result_has_its_answer_first_and_then_the_rest():
    inputs = (Account("a.csv", 5, 4, {"blank": 1}, sha256="abc123"),)
    page = cw.report_html(Bare(notes=("Take care.",), inputs=inputs, seed=41))
    pieces = [
        "The answer.",
        "Take care.",
        "row 1",
        "By counting.",
        "a.csv: used 4 of 5 rows; left out 1 blank.",
        "abc123",
        "<dd>41</dd>",
        f"crywolf {cw.__version__}",
    ]
    places = [page.index(piece) for piece in pieces]
    assert places == sorted(places)
    assert "<figure" not in page


def test_every_input_shows_its_columns_and_how_its_labels_were_chosen():
    labelled = Account("a.csv", 5, 5, roles={"label": "<b>", "score": "p"}, sampling="a sample")
    wide = Account("b.csv", 5, 5, roles={f"judge {n}": "x" * 9000 for n in range(900)})
    page = cw.report_html(Bare(inputs=(labelled, wide)))
    pieces = [
        "a.csv: used 5 of 5 rows.<",
        "label: <code>&lt;b&gt;</code>",
        "score: <code>p</code>",
        "The labelled rows are a sample.",
        "b.csv",
        "judge 0: <code>xxx",
        "860 more",
    ]
    places = [page.index(piece) for piece in pieces]
    assert places == sorted(places)


def test_several_results_share_a_page_and_no_id():
    curve = cw.curve([1, 0, 1], [0.9, 0.6, 0.3])
    page = cw.report_html([curve, Bare(), curve], title="Weekly review")
    ids = re.findall(r' id="([^"]+)"', page)
    assert page.count("<article") == 3
    assert len(ids) == len(set(ids))
    assert set(re.findall(r"url\(#([^)]+)\)", page)) <= set(ids)


def test_the_same_result_gives_the_same_file(tmp_path):
    cw.write_report(parity(), tmp_path / "a.html")
    assert (tmp_path / "a.html").read_bytes() == cw.report_html(parity()).encode()


def test_no_absolute_path_is_shown():
    source = "/home/someone/secret plan/a.csv"
    page = cw.report_html(Bare(inputs=(Account(source, 1, 1),), notes=(f"Look at {source}.",)))
    assert "someone" not in page
    assert "Look at a.csv." in page


@pytest.mark.parametrize(
    ("path", "shown"),
    [("~/x/a.csv", "a.csv"), (r"C:\Users\x\a.csv", "a.csv"), ("data/a.csv", "data/a.csv")],
)
def test_shareable_paths(path, shown):
    assert shareable(path) == shown


def test_the_hash_of_data_in_memory_follows_the_data_alone():
    result, (scores, ratings) = parity(), study()
    before = fingerprint(result)
    assert before in cw.report_html(result)
    assert fingerprint(result) == before
    scores[0] += 0.01
    assert fingerprint(cw.parity(scores, ratings, positive="spam")) != before


def test_options_are_found_in_the_parts_of_a_result():
    found = options(cw.assess_raters(study()[1], method="majority", confidence=0.9))
    assert (found["Consensus method"], found["Confidence"]) == ("majority", "90%")


@pytest.mark.parametrize("cell", ["x", "<🐺" * 5000], ids=["short", "long"])
def test_huge_tables_are_cut_and_say_so(cell):
    page = cw.report_html([Bare(rows=100_000, cell=cell), Bare()])
    shown = page.count('<th scope="row">') - 2
    assert len(page.encode()) < 1_200_000
    assert f"{100_000 - shown:,} more rows" in page
    assert page.count("more rows") == 1


@frozen
class Endless(Bare):
    """Too much of everything, in characters that grow when they are escaped."""

    def sentences(self):
        return ["'🐺" * 5000] * 1000

    method = sentences

    def tables(self):
        return [Table("Wide", ["<" * 500] * 1000, [["&" * 500] * 1000] * 1000)]


def test_nothing_makes_a_report_larger_than_three_megabytes(monkeypatch):
    heavy = Figure(Markup("x" * 200_000), Markup("x" * 200_000), None, "")
    monkeypatch.setattr("crywolf.report.page.figure", lambda result, name, phone: heavy)
    monkeypatch.setattr(Bare, "chart", lambda self: None, raising=False)
    inputs = tuple(Account(f"week-{week}.csv", 1, 1, sha256="0" * 64) for week in range(5000))
    endless = Endless(notes=("\x00" * 5000,) * 1000, inputs=inputs)
    page = cw.report_html([endless, *[Bare(rows=1000, cell="<" * 500)] * 1000])
    assert len(page.encode()) < 3_000_000
    for said in ("960 more columns", "And 4,980 more.", "chart is left out", "more results"):
        assert said in page


def test_a_seed_is_spoken_of_only_where_it_is_known():
    assert "Seed" not in cw.report_html(Bare())
    assert "<dd>7</dd>" in cw.report_html(Bare(), seed=7)


@pytest.mark.parametrize(("results", "name"), [([], "a.html"), (3, "a.html"), (Bare(), "a.csv")])
def test_a_refused_report_overwrites_nothing(tmp_path, results, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(cw.CrywolfError, match="report"):
        cw.write_report(results, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
