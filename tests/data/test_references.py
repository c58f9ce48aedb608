import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.data.references import citations

TITLES = [f"Naps at work among the nurses of ward {n}" for n in range(8)]
COPIES = {"duplicated, by DOI": 1, "duplicated, by title": 1}


@pytest.fixture
def papers():
    """Row 2 repeats row 0 and has its abstract, and the last row repeats row 3."""
    rows = [{"Title": t, "Abstract": "They slept.", "DOI": None} for t in TITLES]
    rows[0] |= {"Abstract": None, "DOI": "10.1000/a"}
    rows[2] = {"Title": f"{TITLES[0]}.", "Abstract": "Naps helped.", "DOI": "10.1000/A"}
    return pl.DataFrame([*rows, rows[3] | {"Title": TITLES[3].upper()}])


def test_a_search_describe_and_a_project_merge_the_same_duplicates(papers, tmp_path):
    papers.write_csv(path := tmp_path / "scopus.csv")
    search, found = cw.Search(path), cw.describe(path)
    with cw.Project.create(tmp_path / "review.db") as project:
        added = project.add_items(path)
        texts = project.features().texts.to_list()
    for result in (search.decision(), found, added):
        assert result.inputs[0].left_out == COPIES
    assert texts[0] == f"{TITLES[0]}\n\nNaps helped."
    assert found.table["text"].to_list() == texts
    assert sorted(search.decision().features.texts) == sorted(texts)
    assert sorted(search.ask(20)) == [0, 1, 3, 4, 5, 6, 7]
    assert (found.holds, found.commands[-1]) == (("references",), "crywolf search")


def test_overlapping_exports_of_pubmed_are_one_pool(tmp_path):
    for name, ids in {"a": [1, 2], "b": [2, 3]}.items():
        text = "".join(f"PMID- {n}\nTI  - {TITLES[n]}\n\n" for n in ids)
        (tmp_path / f"{name}.nbib").write_text(text)
    assert sorted(cw.Search(tmp_path).ask(9)) == ["1", "2", "3"]


def test_a_label_on_a_duplicate_counts_for_its_paper(papers):
    search = cw.Search(papers, known={0: False, 2: True, 8: False})
    assert (search.found.tolist(), search.decision().read) == ([0], 2)
    replay = cw.simulate_search(papers, np.arange(9) == 8, strategies="random", runs=1)
    assert (replay.size, replay.positives) == (7, 1)


def test_rows_stay_that_have_the_users_ids_vectors_or_scores(papers):
    own = cw.Search(papers.with_row_index("id")).decision()
    assert own.size == 9
    assert "2 that repeat another" in str(own.inputs[0])
    assert cw.Search(papers, vectors=np.eye(9)).decision().size == 9
    assert cw.describe(papers.with_columns(score=0.5)).rows == 9


def test_a_saved_search_resumes_with_the_rows_that_it_began_with(papers, tmp_path):
    cw.Search(papers).save(path := tmp_path / "search.json")
    assert cw.Search.load(path, papers).decision().size == 7
    texts = cw.describe(papers.with_row_index("id")).table.select("text")
    older = cw.Search(texts)
    older._began_in = 1
    older.save(path)
    assert cw.Search.load(path, papers).decision().size == 9


def test_a_pmid_that_a_spreadsheet_formatted_is_whole_or_missing():
    cells = ["30,922,926", "30.922.926", "30 922 926,00", "30922926.0", "3.09E+07", None]
    found = citations(pl.DataFrame({"text": "Naps", "PMID": cells}))
    assert found["pmid"].to_list() == ["30922926"] * 4 + [None] * 2
