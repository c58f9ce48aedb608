import polars as pl
import pytest

import crywolf as cw

TITLE = "Café hours and the sleep of students"


@pytest.fixture
def project(location):
    with cw.Project.create(location) as made:
        yield made


def papers(*rows):
    usual = {"Title": TITLE, "Abstract": None, "Authors": "Doe, J.", "Year": "2001"}
    return pl.DataFrame([usual | {"DOI": None, "PMID": None} | row for row in rows])


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ({"DOI": "10.1000/X"}, {"DOI": "https://doi.org/10.1000/x", "Year": "2002"}, "DOI"),
        ({"PMID": "7"}, {"PMID": "PUBMED 7", "Title": f"{TITLE}: a trial"}, "PMID"),
        (
            {},
            {"Title": "CAFE HOURS, and the <i>sleep</i> of students.", "Authors": "Doe J"},
            "title",
        ),
        ({"DOI": "10.1000/x"}, {"DOI": "10.1000/x", "Title": f"{TITLE[:-8]} nurses"}, None),
        ({"DOI": "10.1000/x"}, {"DOI": "10.1000/y"}, None),
        ({}, {"Year": "2003"}, None),
        ({}, {"Authors": "Roe, R."}, None),
        ({"Title": "Editorial", "Abstract": "a"}, {"Title": "Editorial", "Abstract": "b"}, None),
    ],
)
def test_a_duplicate_is_counted_and_a_paper_in_doubt_is_kept(project, first, second, kind):
    (account,) = project.add_items(papers(first, second)).inputs
    assert account.left_out == ({f"duplicated, by {kind}": 1} if kind else {})
    assert project.references().height == (1 if kind else 2)
    assert kind or "seems another paper" in str(account)
    assert project.add_items(papers(first, second)).new == 0


def test_a_duplicate_gives_its_abstract_and_its_ids(project):
    bare = papers({"PMID": "7"}).drop("Abstract")
    project.add_items(bare)
    added = project.add_items(papers({"DOI": "10.1000/x", "Abstract": "They slept."}))
    assert added.notes == ("Took the abstract of 1 reference from a duplicate.",)
    assert project.add_items(bare).same == 1
    found = project.references().select("item", "abstract", "doi", "pmid")
    assert found.rows() == [("7", "They slept.", "10.1000/x", "7")]


def test_a_text_that_was_rated_stays_as_it_was(project):
    project.add_items(papers({"included": "no"}))
    assert "was not added" in project.add_items(papers({"Abstract": "They slept."})).notes[0]
    assert project.references()["abstract"].to_list() == [None]


def test_two_exports_of_one_name_both_come_in(project, tmp_path):
    for title in (TITLE, "Naps"):
        papers({"Title": title}).write_csv(tmp_path / "savedrecs.csv")
        project.add_items(tmp_path / "savedrecs.csv")
    found = project.references().select("item", "title")
    assert found.rows() == [("savedrecs-1", TITLE), ("savedrecs-2", "Naps")]


def test_a_later_export_of_the_same_paper_is_a_duplicate_though_a_field_changed(project):
    project.add_items(papers({"Cited by": "1"}))
    added = project.add_items(papers({"Cited by": "2"}))
    assert added.inputs[0].left_out == {"duplicated, by title": 1}
    assert added.sentences() == ["Nothing to add: the project already has these items."]


def test_rows_with_the_users_own_ids_all_stay(project):
    added = project.add_items(papers({"id": "a"}, {"id": "b"}))
    assert added.new == 2
    assert "1 that repeat another" in str(added.inputs[0])


@pytest.mark.parametrize("name", ["out.ris", "out.xlsx", "out.csv"])
def test_decisions_come_along_and_go_back_out(project, tmp_path, name):
    notes = ['RAYYAN-INCLUSION: {"Ann"=>"Excluded", "Bo"=>"Maybe"}', "ASReview_relevant", None]
    rows = [
        {"Title": f"Paper {n}", "Abstract": "=a\nER  - ", "notes": e} for n, e in enumerate(notes)
    ]
    assert project.add_items(papers(*rows)).notes == (
        "Also added 2 earlier screening decisions.",
        "Left out 1 earlier decision such as Maybe.",
    )
    said = [("Paper 1", "yes"), ("Paper 0", "no"), ("Paper 2", None)]
    assert project.references().select("title", "included").rows() == said
    project.references(tmp_path / name)
    assert project.references(only_included=True).height == 1
    with cw.Project.create(tmp_path / "next.db", classes=["out", "in"], positive="in") as other:
        other.add_items(tmp_path / name)
        assert other.references().select("title", "included").rows() == said
        assert other.references()["authors"].to_list() == ["Doe, J."] * 3


def test_a_paper_that_one_duplicate_includes_is_included(project):
    added = project.add_items(papers({"label_included": 0}, {"label_included": 1}))
    assert "both ways" in added.notes[1]
    assert project.references()["included"].to_list() == ["yes"]


def test_real_exports_load_alone_and_together(project, data):
    for path in sorted((data / "formats" / "references").iterdir(), reverse=True):
        size = cw.Search(path).decision().size
        added = project.add_items(path)
        left_out = added.inputs[0].left_out
        assert size == added.new + sum(n for why, n in left_out.items() if "duplicated" in why)
        assert size == (3 if "cochrane" in path.name else 10)
    found = project.references()
    assert found["doi"].drop_nulls().str.to_lowercase().is_unique().all()
    assert found["title"].is_unique().all()
    assert set(found["included"]) == {"yes", "no", None}
