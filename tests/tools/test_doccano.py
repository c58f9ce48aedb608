import io
import json
import zipfile

import pytest

from crywolf import CrywolfError
from crywolf.data import limits


def zipped(files, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as out:
        for name, content in files.items():
            out.writestr(name, content)
    return packed.getvalue()


def lines(*labels):
    rows = [{"id": n, "text": f"t{n}", "label": label} for n, label in enumerate(labels)]
    return "\n".join(map(json.dumps, rows))


def test_the_file_names_the_rater(example, said):
    export = example("doccano_classification.jsonl")
    assert said(export)[0] == ("Terrible customer service.", "doccano_classification", "negative")
    assert example("doccano_spans.jsonl", rater="ann").ratings.select("rater", "spans").row(0) == (
        "ann",
        [{"start": 0, "end": 2, "label": "ORG"}, {"start": 11, "end": 17, "label": "MISC"}],
    )


def test_a_zip_has_a_file_for_each_member(read, said):
    files = {"x/ann.jsonl": lines(["spam"], ["ok"]), "x/bob.jsonl": lines(["ok"], [])}
    export = read(zipped(files | {"cy.jsonl": "", "__MACOSX/._ann.jsonl": "\0"}), "all.zip")
    assert said(export) == [("t0", "ann", "spam"), ("t1", "ann", "ok"), ("t0", "bob", "ok")]
    assert export.account.left_out == {"with no label, perhaps unseen": 1}
    assert not export.own_ids
    assert export.ratings["key"][2] == read(files["x/bob.jsonl"], "bob.jsonl").ratings["key"][0]


def test_entities_and_comments(read):
    entity = {"id": 1, "label": "X", "start_offset": 0, "end_offset": 2}
    row = {"id": 1, "text": "ab", "entities": [entity], "relations": [], "Comments": ["odd"]}
    [rating] = read([row], "ann.jsonl").ratings.to_dicts()
    assert (rating["spans"], rating["note"]) == ([{"start": 0, "end": 2, "label": "X"}], "odd")


def test_an_error_names_the_member_and_the_line(read):
    with pytest.raises(CrywolfError, match=r"bob\.jsonl, line 2 has a list in place of a span"):
        read(zipped({"bob.jsonl": lines(["a"], [[1, 2]])}), "all.zip")


def test_limits(read, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILES", 3)
    with pytest.raises(CrywolfError, match="4 files; the limit is 3"):
        read(zipped({f"{n}.jsonl": "" for n in range(4)}), "all.zip")
    with pytest.raises(CrywolfError, match="unusual way"):
        read(zipped({"a.jsonl": lines(["a"])}, zipfile.ZIP_BZIP2), "all.zip")
    monkeypatch.setattr(limits, "MOST_UNPACKED_BYTES", 1000)
    with pytest.raises(CrywolfError, match="limit"):
        read(zipped({"a.jsonl": " " * 1001}), "all.zip")


def test_a_zip_of_csv_files_joins_labels_with_a_hash(read, said):
    ann = "id,text,label,Comments\n1,t1,spam#ad,\n2,t2,ad#spam,odd\n3,t3,C#,\n"
    archive = zipped({"ann.csv": ann, "bob.csv": "id,text,label,Comments\n1,t1,ad,\n2,t2,,\n"})
    export = read(archive, "all.zip", columns={"label": "label=spam"})
    yes = [("t1", "ann", "yes"), ("t2", "ann", "yes")]
    assert said(export) == [*yes, ("t3", "ann", "no"), ("t1", "bob", "no")]
    assert export.ratings["note"].drop_nulls().to_list() == ["odd"]
    export = read(archive, "all.zip", columns={"label": "label=C#"})
    assert export.ratings["label"].to_list() == ["no", "no", "yes", "no"]
