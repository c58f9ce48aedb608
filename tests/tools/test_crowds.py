import pytest

from crywolf import CrywolfError

HEAD = "HITId,AssignmentId,WorkerId,AssignmentStatus,Input.text,{},Approve,Reject\n"


def test_mturk_rows_shorter_than_the_header(example):
    with pytest.raises(CrywolfError, match="'num1', 'num2'"):
        example("mturk_batch_results.csv")
    export = example("mturk_batch_results.csv", columns={"label": "Answer.num2"})
    assert export.ratings["label"].to_list() == ["246", "246", "256", "256"]
    first = export.ratings.row(0, named=True)
    assert (first["seconds"], str(first["time"])) == (1113, "2019-11-05 06:33:52+00:00")
    assert (export.tool, export.items.height, export.own_ids) == ("Mechanical Turk", 1, False)


def test_mturk_rejections_are_left_out_and_withdrawn(read, said):
    text = HEAD.format("Answer.verdict.label,Answer.comment") + (
        "H1,A1,W1,Approved,a,spam,{}\nH1,A2,W2,Rejected,a,ok,\nH1,A3,W3,Submitted,a,ok,,,too fast\n"
    )
    export = read(text, "a.csv", columns={"rater": "WorkerId"})
    assert said(export) == [("a", "W1", "spam")]
    assert export.account.left_out == {"rejected": 2}
    earlier = read(text.replace("Rejected", "Submitted"), "a.csv")
    assert earlier.ratings["key"][1] in export.withdrawn


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("Answer.taskAnswers", '"[{""category"": {""label"": ""spam""}}]"'),
        ("Answer.taskAnswers", '"[{""q"": {""ok"": false, ""spam"": true}}]"'),
        ("Answer.q.ok,Answer.q.spam", "false,true"),
        ("Answer.ok.on,Answer.spam.on", "FALSE,TRUE"),
    ],
)
def test_mturk_crowd_forms(read, said, names, cells):
    export = read(HEAD.format(names) + f"H1,A1,W1,Approved,a,{cells}\n", "a.csv")
    assert said(export) == [("a", "W1", "spam")]


def test_toloka_pages_are_not_items(example, said):
    export = example("toloka_assignments.synthetic.tsv")
    assert said(export) == [
        ("Buy followers now", "w1", "spam"),
        ("Nice photo", "w1", "ok"),
        ("Buy followers now", "w3", "spam"),
        ('He said "hi"\nand left', "w3", "ok"),
    ]
    assert export.account.left_out == {"rejected": 2}
    assert export.gold.join(export.items, on="item")["text", "label"].rows() == [
        ("Nice photo", "ok")
    ]


def test_toloka_ids_and_gold_among_the_inputs(read):
    text = (
        "INPUT:id\tINPUT:known\tOUTPUT:r\tASSIGNMENT:worker_id\tASSIGNMENT:status\n"
        "007\tok\tok\tw1\tAPPROVED\n\t\t\t\t\n  \n7\t\t\tw1\tSKIPPED\n8\t\t\tw1\tEXPIRED\n"
    )
    export = read(text, "a.tsv", columns={"gold": "INPUT:known"})
    assert export.ratings.select("item", "skipped").rows() == [("007", False), ("7", True)]
    assert export.gold["item", "label"].rows() == [("007", "ok")]
    assert export.account.left_out == {"empty": 2, "skipped": 1, "expired": 1}


def test_a_crowd_needs_its_workers(read):
    text = "INPUT:text\tOUTPUT:r\tASSIGNMENT:{}\na\tok\tw1\n"
    assert read(text.format("Worker Id"), "a.tsv").ratings["rater"].to_list() == ["w1"]
    with pytest.raises(CrywolfError, match="row 2 has nothing in place of the worker's id"):
        read(text.format("link"), "a.tsv")


def test_toloka_arrays_are_sets_of_labels(read):
    cells = ["spam,ad", "ad,spam", '["spam"]', "Yes, spam", "a\\,spam"]
    rows = "".join(f"t{n}\t{cell}\tW\tA{n}\n" for n, cell in enumerate(cells))
    text = f"INPUT:text\tOUTPUT:kind\tASSIGNMENT:worker_id\tASSIGNMENT:assignment_id\n{rows}"
    export = read(text, "a.tsv", columns={"label": "kind=spam"})
    assert export.ratings["label"].to_list() == ["yes", "yes", "yes", "no", "no"]
    with pytest.raises(CrywolfError, match="2 answers to 'kind' have several"):
        read(text, "a.tsv")
