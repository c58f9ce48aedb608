import numpy as np
import pandas as pd
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.data.constraints import read_constraints
from crywolf.data.formats.files import write_table

CLASSES = ("ash", "elm", "oak")
FULL = np.array([[-1, 0.5, -1], [0.5, 0, 0], [-1, 0, 0]])


def read(source, classes=CLASSES):
    return np.nan_to_num(read_constraints(source, classes)[0])


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "m.csv").write_text(text, "utf-8")
        return tmp_path / "m.csv"

    return save


@pytest.mark.parametrize(
    "source",
    [
        {("ash", "ash"): -1, ("Elm ", "ash"): 0.5, ("ash", "oak"): -1, ("elm", "oak"): None},
        {"ash": {"ash": -1, "elm": 0.5, "oak": -1}},
        FULL,
        np.triu(FULL).tolist(),
        pd.DataFrame(FULL, index=CLASSES, columns=CLASSES).iloc[::-1],
        pd.DataFrame(np.tril(FULL), columns=CLASSES),
        pl.DataFrame(FULL, schema=CLASSES).insert_column(0, pl.Series("class", CLASSES)),
        {"one": ["ash"] * 3, "other": list(CLASSES), "wish": [-1, 0.5, -1]},
    ],
)
def test_every_form_in_memory(source):
    assert np.array_equal(read(source), FULL)


@pytest.mark.parametrize(
    "text",
    [
        ",ash,elm,oak\nash,-1,0.5,-1\nelm,0.5,0,0\noak,-1,0,0\n",
        "class,ash,elm,oak\nash,-1,,\nelm,+0.5,,\noak,-1,,\n",
        ";ASH;Elm;oak\nash;-1;0,5;\u22121\nelm;;;\noak;-;;\n",
        "Our trees\n\n,oak,elm,ash\noak,0,0,-1\nelm,0,0,50%\nash,0,0,-1\n",
        "class,elm,oak,ash\nash,.5,-1,-1\n",
        "elm,oak,ash,class\n   \n.5,-1,-1,ash\n",
        "a,b,value\nash,ash,-1\nash,elm,0.5\noak,ash,-1\n",
    ],
)
def test_every_form_of_spreadsheet(saved, text):
    assert np.array_equal(read(saved(text)), FULL)


def test_a_workbook_whose_classes_are_numbers(tmp_path):
    write_table(pl.DataFrame({"x": [1, 2], "1": [None, 1], "2": [None, -1]}), tmp_path / "m.xlsx")
    matrix, _ = read_constraints(tmp_path / "m.xlsx", ("1", "2"))
    assert np.array_equal(matrix, [[np.nan, 1], [1, -1]], equal_nan=True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            ",ash,elm\nash,,1\nelm,-1,\n",
            r"row 3, column 'ash' has -1\. .*row 2, column 'elm' has 1",
        ),
        (",ash,elm\nash,,1.5\nelm,,\n", "row 2, column 'elm' has 1.5, which is out of range"),
        (",ash,elm\nash,,inf\nelm,,\n", "row 2, column 'elm' has inf"),
        (",ash,elm\nash,,merge\nelm,,\n", "row 2 has 'merge' in column 'elm'"),
        (",ash,elms\nash,,1\n", "header of .* 'elms'.* Did you mean 'elm'"),
        (",ash,elm\nash,,1\nfir,1,\n", "row 3 names the class 'fir'"),
        (",ash,elm\nash,,1\n,1,\n", "row 3 names no class"),
        (",ash,elm\nash,,#REF!\n", "row 2, column 'elm' has '#REF!'"),
        ("ash\n1\n2\n", "not a matrix"),
    ],
)
def test_a_bad_cell_is_named(saved, text, said):
    with pytest.raises(CrywolfError, match=said):
        read(saved(text))


def test_a_column_of_notes_is_no_class(saved):
    assert read(saved(",ash,elm,Notes\nash,,1,alike\nelm,1,,\n"))[0, 1] == 1


def test_a_class_called_total_is_no_total(saved):
    matrix = read(saved(",partial,total\npartial,,1\ntotal,,-1\n"), ("partial", "total"))
    assert matrix.tolist() == [[0, 1], [1, -1]]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({("ash", "elm"): 1, ("elm", "ash"): 0}, r"\('ash', 'elm'\) has 1\. .*has 0"),
        ({("ash", "elm"): -2}, "out of range"),
        ({("ash", "elm"): "yes"}, "has 'yes'"),
        ({("ash", "fir"): 1}, "names the class 'fir'"),
        ({"ash": 1}, "not on a pair"),
        (np.eye(2), "not evident"),
        (7, "not evident"),
    ],
)
def test_a_bad_pair_is_named(source, said):
    with pytest.raises(CrywolfError, match=said):
        read(source)


def test_an_array_is_refused_where_sorting_depends_on_letter_case():
    with pytest.raises(CrywolfError, match="not evident"):
        read(np.eye(2), ("ash", "Elm"))
