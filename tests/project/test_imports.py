"""Imports are whole or absent, repeat as no-ops, and come back from an export."""

import json
import resource

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.data.formats import csv
from crywolf.store import bulk
from tests.project.scenes import RATERS, fill, item_of, population, queued, work

AWKWARD = ["=1+1", 'say "hi", then\r\nleave', "\\.", "🐺 <b>", " padded ", "NULL", "\\N", None]


def counts(imported):
    return imported.new, imported.changed, imported.same


def exported(project, folder, format="parquet"):
    paths = project.export(folder, format=format)
    return {path.stem: path for path in paths}


def test_items_are_accounted_for_and_repeat_as_nothing(project):
    table = {"id": ["007", "7", "7", None], "text": ["a", "b\0c", "b\0c", None]}
    done = project.add_items(table)
    assert counts(done) == (2, 0, 0)
    assert done.inputs[0].left_out == {"empty": 1, "repeated": 1}
    assert counts(project.add_items(table)) == (0, 0, 2)


def test_a_late_clash_takes_back_the_whole_import(project, monkeypatch):
    monkeypatch.setattr(bulk, "ROWS_AT_ONCE", 2)
    project.add_items({"item": ["z"], "text": ["old"]})
    table = {"item": list("abcz"), "text": ["1", "2", "3", "new"]}
    with pytest.raises(cw.CrywolfError, match=r"'z' another text.*--replace"):
        project.add_items(table)
    assert project.status().items == 1
    assert counts(project.add_items(table, replace=True)) == (3, 1, 0)


def test_blanks_are_filled_in_whatever_the_order(project, tmp_path):
    project.add_scores({"a": 0.9, "b": 0.1})
    assert counts(project.add_items({"item": ["a"], "text": ["A"], "x": [1]})) == (0, 1, 0)
    assert counts(project.add_items({"item": ["a", "b"], "y": [2, 3], "x": ["1", None]})) == (
        0,
        2,
        0,
    )
    assert counts(project.add_items({"item": ["a"], "x": [1]})) == (0, 0, 1)
    items = pl.read_parquet(exported(project, tmp_path / "out")["items"])
    assert items.select("item", "text", "x", "y").rows() == [
        ("a", "A", "1", "2"),
        ("b", None, None, "3"),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"text": ["a"]}, "no item column"),
        ({"item": ["a", None], "text": ["a", "b"]}, "has no item"),
        ({"item": ["a", "a"], "text": ["a", "b"]}, "repeats the item"),
        ({"item": ["x" * 501]}, "500"),
        ({"item": ["a"], "text": ["x" * 1_000_001]}, "1,000,000"),
        (pl.DataFrame({"item": ["a"], "image": [b"\x89PNG"]}), "path or URL"),
        ({"item": []}, "no rows"),
    ],
)
def test_bad_items_are_named(tmp_path, table, message):
    with (
        cw.Project.create(tmp_path / "p.db") as project,
        pytest.raises(cw.CrywolfError, match=message),
    ):
        project.add_items(table)


def test_a_running_audit_is_safe_from_new_texts_and_scores(project):
    truth = fill(project)
    project.audit(threshold=0.5, precision=0.7, budget=60)
    with pytest.raises(cw.CrywolfError, match=r"pool of audit-1|put to raters"):
        project.add_items({"item": ["i0007"], "text": ["other"]}, replace=True)
    assert project.add_items({"item": ["i0007"], "past": ["hidden"]}, replace=True).changed == 1
    work(project, "ann", truth.get)
    before = project.check()
    assert before.verdict == "met"
    flipped = population().select("item", score=1 - pl.col("score"))
    with pytest.raises(cw.CrywolfError, match="--model"):
        project.add_scores(flipped)
    project.add_scores(flipped, replace=True)
    project._runner._loaded.clear()
    assert project.results()[0].precision == before.precision
    assert "items of its pool got other scores" in project.status().notes[0]
    with pytest.raises(cw.CrywolfError, match="other scores"):
        project.check(threshold=0.5, precision=0.7)


def test_scores_of_several_models(project):
    long = {"item": list("abab"), "model": list("xxyy"), "score": [0.1, 0.2, 0.3, 0.4]}
    assert counts(project.add_scores(long)) == (4, 0, 0)
    assert counts(project.add_scores({"b": 0.4, "c": 0.5}, model="Y")) == (1, 0, 1)
    assert project.status().models == ("x", "y")
    with pytest.raises(cw.CrywolfError, match="several models"):
        project.add_scores({"d": 1})
    with pytest.raises(cw.CrywolfError, match="no score"):
        project.add_scores({"item": ["d", "e"], "score": [1, None]}, model="x")
    assert project.status().items == 3


def test_scores_under_other_ids_are_refused(project):
    project.add_items({"item": ["007", "008"], "text": ["a", "b"]})
    with pytest.raises(cw.CrywolfError, match="leading zeros"):
        project.add_scores({"item": [7, 8], "score": [0.1, 0.2]})


def test_span_offsets_are_repaired_and_counted(project):
    project.add_items({"item": ["a", "b"], "text": ["🐺 wolf here", "a\r\nwolf"]})
    done = project.add_scores(
        {"item": ["a", "b"], "start": [3, 2], "end": [7, 6], "quote": ["wolf"] * 2}
    )
    assert sum(done.inputs[0].remarks.values()) == 2
    project.audit()
    project.invite("ann")
    cards = {card.text: card.spans for card in project.claim("ann", 2)}
    assert cards == {"🐺 wolf here": (cw.Span(2, 6),), "a\r\nwolf": (cw.Span(3, 7),)}


def test_ratings_repeat_as_nothing_and_corrections_need_a_word(project):
    rows = {
        "item": list("aaab"),
        "rater": ["Zoë", "zoe\u0308", "Al", "Al"],
        "label": ["spam", "Spam ", "ok", None],
    }
    done = project.add_ratings(rows)
    assert (counts(done), done.inputs[0].left_out) == ((3, 0, 0), {"blank": 1})
    assert counts(project.add_ratings(pl.DataFrame(rows).reverse())) == (0, 0, 3)
    other = {"item": ["a"], "rater": ["al"], "label": ["spam"]}
    with pytest.raises(cw.CrywolfError, match="correction"):
        project.add_ratings(other)
    assert counts(project.add_ratings(other, replace=True)) == (0, 1, 0)
    assert counts(project.add_ratings({**other, "round": ["appeal"]})) == (1, 0, 0)
    with pytest.raises(cw.CrywolfError, match="'eggs'"):
        project.add_ratings({"item": ["c"], "rater": ["new"], "label": ["eggs"]})
    status = project.status()
    assert (status.items, status.raters, status.ratings) == (1, 2, 4)


def test_a_wide_sheet_brings_its_classes_and_gold(location):
    sheet = {"id": [1, 2], "ann": ["cat", "dog"], "bob": ["cat", None], "gold": ["cat", "dog"]}
    with cw.Project.create(location) as project:
        done = project.add_ratings(sheet)
        assert (done.new, project.settings.classes) == (3, ("cat", "dog"))
        assert "Also added 2 gold labels." in done.notes
        with pytest.raises(cw.CrywolfError, match="in use"):
            project.configure(classes=["cat", "bird"])


def label_studio(path, tasks, label_of, when="2026-01-01T10:00:00Z"):
    """Answer a batch in the shape that Label Studio exports."""
    for number, task in enumerate(tasks, 1):
        value = {"choices": [label_of(task["data"]["text"].split()[0])]}
        result = [{"from_name": "label", "to_name": "text", "type": "choices", "value": value}]
        answer = {"id": number, "completed_by": {"email": "lee@example.com"}, "result": result}
        task |= {"id": number, "annotations": [answer | {"created_at": when, "updated_at": when}]}
    path.write_text(json.dumps(tasks))
    return path


def test_a_batch_goes_out_blind_and_its_answers_come_back_once(project, tmp_path):
    queued(project, 30)
    project.export_batch(out := tmp_path / "batch.json", size=25)
    assert not {"score", "truth", "predictions"} & set(out.read_text().split('"'))
    assert len(project.claim("ann", 30)) + project.refill() == 5
    tasks = json.loads(out.read_text())[:20]
    first = label_studio(tmp_path / "first.json", tasks, lambda item: "spam")
    assert counts(project.add_ratings(first)) == (20, 0, 0)
    assert counts(project.add_ratings(first)) == (0, 0, 20)
    assert project.results()[0].labels == project.status().ratings == 20
    edited = label_studio(tmp_path / "b.json", tasks[:5], lambda item: "ok", "2026-01-02T10:00:00Z")
    assert counts(project.add_ratings(edited)) == (0, 5, 0)
    assert counts(project.add_ratings(first)) == (0, 0, 20)
    assert project.results()[0].precision.value == pytest.approx(0.75)
    with pytest.raises(cw.CrywolfError, match="no plain random sample"):
        project.add_ratings(first, random_sample=True)
    assert (project.status().jobs[0].away, project.take_back()) == (5, 5)
    assert len(project.claim("bob", 30)) >= 5


def test_a_tools_export_as_history_is_found_by_text(project, tmp_path):
    project.add_items({"item": ["a", "b"], "text": ["one x", "two y"]})
    tasks = [{"data": {"text": text}} for text in ("one x", "two y")]
    file = label_studio(tmp_path / "a.json", tasks, lambda item: "spam")
    assert counts(project.add_ratings(file)) == (2, 0, 0)
    assert counts(project.add_ratings(file)) == (0, 0, 2)
    later = label_studio(tmp_path / "b.json", tasks, lambda item: "ok", "2026-02-01T10:00:00Z")
    assert counts(project.add_ratings(later)) == (0, 2, 0)
    assert counts(project.add_ratings(file)) == (0, 0, 2)
    assert (project.status().items, project.status().ratings) == (2, 2)


def test_a_spreadsheet_with_skips_answers_an_audit(project, tmp_path):
    queued(project, 4)
    project.export_batch(file := tmp_path / "batch.csv", rater="ann")
    sheet = pl.read_csv(file, infer_schema=False)
    sheet.with_columns(label=pl.Series(["spam", "ok", "skip", None])).write_csv(file)
    assert counts(project.add_ratings(file)) == (2, 0, 0)
    assert counts(project.add_ratings(file)) == (0, 0, 2)
    (found,) = project.results()
    assert (found.labels, found.skipped, found.pending) == (2, 1, 1)


def test_only_drawn_items_can_answer_an_audit(project):
    fill(project)
    project.audit(threshold=0.5)
    drawn = item_of(project.claim("ann")[0])
    with pytest.raises(cw.CrywolfError, match="did not ask"):
        project.add_ratings(population().select("item", label="truth"), job="audit-1")
    assert project.add_ratings({drawn: "ok"}, job="audit-1", rater="zed").new == 1
    assert project.results()[0].labels == 1


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_an_export_is_read_back_whole(project, tmp_path, format):
    truth = fill(project, 120, history=True)
    ids = [f"=x{number}" for number in range(len(AWKWARD))]
    project.add_items(
        {"item": ids, "text": AWKWARD, "group": ["g"] * len(ids), "odd field": AWKWARD[::-1]}
    )
    scores = np.array([0.7, np.nan, 1e-9], np.float32)
    project.add_scores({"item": ids[:3], "score": scores}, model="other", missing="review")
    project.add_scores({"item": ids[:2], "start": [0, None], "end": [2, None]}, model="tagger")
    project.add_gold({"i0001": "ok"})
    project.add_ratings({"i0002": "ok"}, random_sample=True)
    project.split(test=0.5)
    project.audit(model="model", threshold=0.5, budget=10)
    work(project, RATERS[0], truth.get)
    project.audit(model="tagger", budget=3)
    for card in project.claim("bob", 3):
        project.answer("bob", card.task, spans=[{"start": 0, "end": 1, "link": "Q1"}], note="n")
    files = exported(project, tmp_path / "first", format)
    with cw.Project.create(tmp_path / "copy.db") as copy:
        for place in (copy, project):
            added = [
                place.add_items(files["items"]),
                place.add_scores(files["scores"], missing="review"),
                place.add_scores(files["spans"]),
                place.add_ratings(files["ratings"]),
                place.add_gold(files["gold"]),
                place.add_split(files["split"]),
            ]
        assert not any(each.new or each.changed for each in added)
        assert copy.status().sample == 1
        with pytest.raises(cw.CrywolfError, match="no plain random sample"):
            copy.add_ratings(files["ratings"], random_sample=True)
        again = exported(copy, tmp_path / "second", format)
    for name in ("items", "scores", "spans", "ratings", "gold", "split"):
        assert again[name].read_bytes() == files[name].read_bytes(), name
    with pytest.raises(cw.CrywolfError, match="not empty"):
        project.export(tmp_path / "first")


def test_an_export_in_lots_is_whole_and_of_one_moment(project, location, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "ROWS_AT_ONCE", 2)
    monkeypatch.setattr(csv, "_BATCH", 2)
    project.add_items({"item": list("edcb"), "text": list("EDCB")})
    project.add_items({"item": ["a"], "text": ["café"], "late": [1]})
    project.add_ratings({"d": "ok", "e": "spam"}, rater="ann")
    project.add_ratings({"b": "spam", "d": "spam"}, rater="bob", queue=True)

    def write_meanwhile(what, done, total):
        with cw.Project.open(location) as other:
            other.add_ratings({"c": "ok"}, rater=what)

    project.on_progress = write_meanwhile
    files = exported(project, tmp_path / "out", "csv")
    assert {*(tmp_path / "out").iterdir()} == {*files.values()}
    lines = ["\ufeffitem,text,image,group,late", *(f"{c},{c.upper()},,," for c in "edcb")]
    assert files["items"].read_text("utf-8").splitlines() == [*lines, "a,café,,,1"]
    assert pl.read_csv(files["ratings"])["item", "rater", "item_marks"].rows() == [
        ("b", "bob", "queue"),
        ("d", "ann", "queue"),
        ("d", "bob", "queue"),
        ("e", "ann", None),
    ]
    assert pl.read_csv(files["rating-log"])["item"].to_list() == list("debd")


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_an_export_to_a_full_disk_leaves_nothing(project, tmp_path, format):
    fill(project)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    project.on_progress = lambda *_: resource.setrlimit(resource.RLIMIT_FSIZE, (100, before[1]))
    try:
        with pytest.raises(cw.CrywolfError, match=r"File too large.*disk with room"):
            project.export(tmp_path / "disk" / "out", format=format)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not any((tmp_path / "disk").iterdir())


@pytest.mark.parametrize("own_ids", [True, False])
def test_an_export_gives_its_items_and_each_of_its_models(project, tmp_path, own_ids):
    def said(model, label):
        region = {"from_name": "q", "type": "choices", "value": {"choices": [label]}}
        return {"model_version": model, "score": 0.75, "result": [region]}

    tasks = [
        {
            "id": 100 + n,
            "data": {"text": f"text {n}", **({"item": f"i{n}"} if own_ids else {})},
            "annotations": [],
            "predictions": [said("a", "spam"), said("b", ("spam", "ok")[n % 2])],
        }
        for n in range(4)
    ]
    (path := tmp_path / "export.json").write_text(json.dumps(tasks))
    assert project.add_items(path).new == 4
    assert project.add_scores(path).new == 8
    project.export(tmp_path / "out")
    items, scores = (pl.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("items", "scores"))
    assert items.height == 4
    assert scores.join(items, "item").filter(model="b").sort("text")["score"].to_list() == [
        *(0.75, 0) * 2
    ]


def test_items_come_from_an_argilla_export(project, data):
    assert project.add_items(data / "formats" / "argilla_nested.generated.json").new == 3
