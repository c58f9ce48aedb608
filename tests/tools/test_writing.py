import csv
import json
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest

from crywolf import CrywolfError
from crywolf.tables.exports import Batch, read_export, write_batch

IDS = ["007", "7", "1e5", "=1+1", "12345678901234567890"]
TEXTS = ["=SUM(A1)", "same", "same", "<r><b>é & 🐺</b></r>", "{=1}\n@x;=2"]
CLASSES = ['<a> & "b", c', "$text", "=ok"]
LABELS = [*CLASSES, *CLASSES[:2]]


def batch(**options):
    fields = {"note": ["+1"] * 5, "id": range(5), "Model Score": [0.987] * 5, "gold": ["TRUTH"] * 5}
    items = pl.DataFrame({"item": IDS, "text": TEXTS, **fields})
    usual = {"name": "2024-01", "items": items, "classes": CLASSES, "question": "Is it <$text>?"}
    return Batch(**usual | options)


def span_batch(end=6):
    spans = [[{"start": 2, "end": end}], None]
    items = pl.DataFrame({"item": ["1", "2"], "text": ["🐺 wolf here", "none"], "spans": spans})
    return Batch(name="spans", items=items, classes=["ANIMAL"])


def assert_came_back(export):
    assert export.ratings.select("item", "label").rows() == list(zip(IDS, LABELS, strict=True))
    assert (export.batches, export.own_ids) == (["2024-01"], True)
    assert set(export.ratings["rater"]) == {"ann"}


def rows_of(path):
    if path.suffix == ".xlsx":
        return [list(row) for row in openpyxl.load_workbook(path)["Batch"].values]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".csv", ".xlsx"])
def test_batches_are_blind(tmp_path, suffix):
    written = write_batch(batch(), tmp_path / f"b{suffix}")
    assert written.next_step.endswith("does not show 'Model Score', 'gold'.")
    path = written.paths[0]
    content = str(rows_of(path)) if suffix == ".xlsx" else path.read_text(encoding="utf-8")
    assert "+1" in content
    assert not any(word in content for word in ("0.987", "TRUTH", "predictions"))


def test_label_studio_round_trip(tmp_path, read):
    tasks_path, setup_path = write_batch(batch(), tmp_path / "b.json").paths
    setup = ElementTree.parse(setup_path)
    saved_as = [choice.get("alias", choice.get("value")) for choice in setup.iter("Choice")]
    assert saved_as == CLASSES
    assert [e.get("value") for e in setup.iter() if "$" in e.get("value", "")] == [
        "$text",
        "$fields",
    ]
    question = setup.find("Choices").get("name")
    tasks, least = json.loads(tasks_path.read_text(encoding="utf-8")), []
    for number, (task, label) in enumerate(zip(tasks, LABELS, strict=True), start=1):
        result = [{"from_name": question, "type": "choices", "value": {"choices": [label]}}]
        task |= {
            "id": number,
            "annotations": [{"id": number, "completed_by": "ann", "result": result}],
        }
        own = {"id": number, "annotator": "ann", "annotation_id": number, "lead_time": 1}
        least.append(task["data"] | own | {question: label})
    assert_came_back(read(tasks))
    assert_came_back(read(least))
    assert read(tasks).items["text"].to_list() == TEXTS


def test_prodigy_round_trip(tmp_path, read):
    written = write_batch(batch(), tmp_path / "b.jsonl")
    tasks = [json.loads(line) for line in written.paths[0].read_text().splitlines()]
    assert len({task["_input_hash"] for task in tasks}) == len(IDS)
    assert [option["id"] for option in tasks[0]["options"]] == CLASSES
    answer = {"answer": "accept", "_annotator_id": "crywolf-ann", "_view_id": "choice"}
    done = [task | answer | {"accept": [label]} for task, label in zip(tasks, LABELS, strict=True)]
    assert_came_back(read(done, "a.jsonl"))


def test_spans_round_trip(tmp_path, read):
    expected = [[{"start": 2, "end": 6, "label": "ANIMAL"}], []]
    tasks = json.loads(write_batch(span_batch(), tmp_path / "b.json").paths[0].read_bytes())
    copied = [task | {"annotations": task.get("predictions", [{"result": []}])} for task in tasks]
    assert read(copied).ratings["spans"].to_list() == expected
    lines = write_batch(span_batch(), tmp_path / "b.jsonl").paths[0].read_text().splitlines()
    done = [json.loads(line) | {"answer": "accept", "_view_id": "spans_manual"} for line in lines]
    assert read(done, "a.jsonl").ratings["spans"].to_list() == expected


def test_workbook_round_trip(tmp_path):
    [path] = write_batch(batch(), tmp_path / "b.xlsx").paths
    book = openpyxl.load_workbook(path)
    sheet = book["Batch"]
    assert {cell.data_type for row in sheet for cell in row if cell.value} == {"s"}
    assert [cell.value.strip() for cell in sheet["B"][1:]] == TEXTS
    header = [cell.value for cell in sheet[1]]
    [drop_down] = sheet.data_validations.dataValidation
    assert drop_down.sqref.ranges.pop().min_col == header.index("label") + 1
    assert drop_down.formula1 == "Classes!$A$1:$A$4"
    assert [row[0] for row in book["Classes"].values] == [*CLASSES, "skip"]
    for row, label in enumerate(LABELS, start=2):
        sheet.cell(row, header.index("label") + 1, label).data_type = "s"
    sheet.cell(3, header.index("rater") + 1, "ann")
    book.save(path)
    assert_came_back(read_export(path))


def filled_in(path, labels):
    """Save the sheet again as a spreadsheet program would, with numbers where it sees them."""
    header, *rows = rows_of(path)
    for row, label in zip(rows, labels, strict=True):
        row[:] = [f"{float(cell):g}" if cell.isdigit() else cell for cell in row]
        row[header.index("label")] = label
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])
    return path


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_delimited_round_trip(tmp_path, suffix):
    [path] = write_batch(batch(rater="ann"), tmp_path / f"b{suffix}").paths
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert not any(cell.startswith(tuple("=+-@")) for row in rows_of(path) for cell in row)
    assert_came_back(read_export(filled_in(path, LABELS)))


def test_a_sheet_needs_its_rater(tmp_path):
    [path] = write_batch(batch(), tmp_path / "b.csv").paths
    filled_in(path, ["", "a", "Skip", "", ""])
    with pytest.raises(CrywolfError, match=r"row 3 has a label and no rater.*--rater"):
        read_export(path)
    ann, bob = (read_export(path, rater=name) for name in ("ann", "bob"))
    assert ann.account.left_out == {"skipped": 1, "not yet labelled": 3}
    assert {*ann.ratings["key"]}.isdisjoint(bob.ratings["key"])


@pytest.mark.parametrize(
    ("make", "name", "message"),
    [
        (batch, "b.txt", "which tool"),
        (span_batch, "b.csv", "Spans cannot"),
        (lambda: span_batch(end=99), "b.jsonl", "does not fit"),
        (lambda: batch(classes=["skip", "keep"]), "b.xlsx", "cannot be a class"),
        (lambda: batch(classes=["a\x00", "b"]), "b.json", "control character"),
        (lambda: batch(classes=["a"]), "b.json", "nothing to choose"),
        (lambda: batch(name=" "), "b.json", "no name"),
        (lambda: batch(items=pl.DataFrame({"item": [1, 1]})), "b.json", "repeated id"),
        (lambda: batch(items=pl.DataFrame({"item": [1], "text": "a" * 40_000})), "b.xlsx", "Excel"),
    ],
)
def test_a_refused_batch_leaves_no_file(tmp_path, make, name, message):
    with pytest.raises(CrywolfError, match=message):
        write_batch(make(), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("rater", [None, "ann"])
def test_a_name_is_asked_for_only_where_the_sheet_lacks_it(tmp_path, rater):
    said = write_batch(batch(rater=rater), tmp_path / "b.csv").next_step
    assert ("Write your name" in said) == (rater is None)
