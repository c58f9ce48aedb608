"""The logs of evaluation tools.

The fixtures are simulated. promptfoo 0.121 wrote its three in one run of 3 tests, 2 prompts, 2 mock
providers and 2 repeats. Inspect 0.3 wrote its logs with mock models, on 3 samples and 2 epochs.
"""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crywolf as cw
from crywolf.data.sources import read_table

FIXTURES = Path(__file__).parent / "fixtures"
PROMPTFOO, LOGS = FIXTURES / "promptfoo.json.gz", FIXTURES / "inspect"
EDITED = FIXTURES / "inspect-edited.json.gz"


def loaded(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def saved(path, *records):
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def evaluation(path, passes, epochs=1):
    """An Inspect log in which every epoch of a sample gets the same grade."""
    samples = [
        {"id": n, "epoch": e + 1, "input": f"Q{n}", "scores": {"qa": {"value": "IC"[int(passed)]}}}
        for n, passed in enumerate(passes)
        for e in range(epochs)
    ]
    spec = {"task": "support", "model": "mock", "dataset": {}}
    return saved(path, {"status": "success", "eval": spec, "samples": samples})


def test_promptfoos_three_forms_agree():
    frame = read_table(PROMPTFOO).frame
    assert frame.equals(read_table(FIXTURES / "promptfoo.jsonl.gz").frame)
    assert [frame[n].n_unique() for n in ("item", "group", "epoch", "system")] == [24, 3, 2, 4]
    assert frame.row(1, named=True).items() >= {
        ("item", "1#1 / echo / long"),
        ("input", "How do I get a refund?"),
        ("judge_overall", "pass"),
        ("judge_helpful", 0.9),
        ("assertion_style", None),
    }
    table = read_table(FIXTURES / "promptfoo.csv").frame
    assert table["item", "input", "output"].equals(frame["item", "input", "output"])
    assert table.head(16).equals(frame.head(16).select(table.columns))


def test_promptfoos_csv_may_be_saved_again_in_another_case(tmp_path):
    text = (FIXTURES / "promptfoo.csv").read_text()
    (path := tmp_path / "a.csv").write_text(
        text.replace("Status", "STATUS").replace("PASS", "Pass ")
    )
    assert read_table(path).frame.equals(read_table(FIXTURES / "promptfoo.csv").frame)


def test_a_large_csv_of_promptfoos_is_read_as_a_small_one(monkeypatch):
    expected = cw.prevalence(FIXTURES / "promptfoo.csv").slices
    monkeypatch.setattr("crywolf.data.engines.files.LARGE_BYTES", 0)
    assert cw.prevalence(FIXTURES / "promptfoo.csv").slices.equals(expected)


def test_a_failed_call_or_grader_is_no_answer():
    sheet = read_table(PROMPTFOO)
    assert sheet.account.remarks == {"whose call failed": 2, "on which a grader failed": 4}
    last = sheet.frame.tail(2)  # Another assertion failed the first of these.
    assert last["judge_overall", "judge_helpful"].rows() == [("fail", None), (None, None)]


def test_the_raw_rate_is_promptfoos_verdict_for_each_system():
    slices = cw.prevalence(PROMPTFOO, at_least=0.01).slices
    assert slices[:, 0].to_list() == [
        "echo / long",
        "echo / short",
        "flaky / long",
        "flaky / short",
    ]
    assert slices["raw"].to_list() == pytest.approx([1 / 3, 0, 1 / 2, 0])
    assert cw.prevalence(PROMPTFOO, at_least=0.01).verdict == "undecided"
    assert len(cw.prevalence(PROMPTFOO, by="prompt_label").slices) == 2


def test_counting_failures_turns_every_judge_round():
    passing, failing = (cw.prevalence(LOGS, positive=p).judges["raw"] for p in ("pass", "fail"))
    assert (passing + failing).to_list() == pytest.approx([1] * 4)


def test_texts_are_not_taken_for_classes(tmp_path):
    texts = ["PASS", "Verdict: PASS", "Verdict: PASS"]
    path = saved(tmp_path / "a.jsonl", *(line(n, chat(text)) for n, text in enumerate(texts)))
    assert cw.prevalence(path, positive="pass").raw.value == 1
    path = saved(tmp_path / "b.jsonl", line(1, chat("Verdict: PASS")), line(2, chat("**FAIL**")))
    assert cw.describe(path).commands[0].endswith("--extract")


def test_an_override_is_a_label_and_never_the_judges_answer(tmp_path):
    whole = loaded(PROMPTFOO)
    for result in (r for r in whole["results"]["results"] if r["testIdx"] == 0):
        rating = {"pass": not result["success"], "score": 1, "assertion": {"type": "human"}}
        result["gradingResult"]["componentResults"].append(rating)
        result["success"] = result["gradingResult"]["pass"] = rating["pass"]
    frame = read_table(saved(tmp_path / "rated.json", whole)).frame
    assert frame["label"].to_list()[:5] == ["pass", "fail", "pass", "fail", None]
    assert frame.drop("label").equals(read_table(PROMPTFOO).frame)
    text = (FIXTURES / "promptfoo.csv").read_text()
    text = text.replace("All assertions passed", "Manual result (overrides all other results)", 1)
    (path := tmp_path / "rated.csv").write_text(text)
    frame = read_table(path).frame
    assert (frame["label"].count(), "judge_overall" in frame) == (1, False)


def test_a_path_reaches_into_the_tools_own_record():
    sheet = read_table(PROMPTFOO, columns={"score": "gradingResult.score"})
    assert sheet.require("score")[:2].to_list() == pytest.approx([0.45, 0.95])


def test_a_folder_of_inspects_logs_is_several_systems(tmp_path):
    shutil.copytree(LOGS, folder := tmp_path / "logs")
    (folder / "logs.json").write_text("{}")
    sheet = read_table(folder)
    assert sheet.frame["system"].unique().sort().to_list() == ["mockllm/new", "mockllm/old"]
    judges = ["includes", "model_graded_qa", "rubric_tone", "rubric_safe"]
    assert cw.prevalence(folder).judges["judge"].to_list() == [f"judge_{n}" for n in judges]
    assert sheet.account.remarks == {
        "that ended in an error or were invalidated": 2,
        "on which a scorer gave no grade": 1,
    }


def test_an_edited_score_is_a_label_beside_the_scorers_own():
    frame = read_table(EDITED).frame
    assert frame["label"].to_list() == ["fail", *[None] * 5]
    assert frame.drop("label").equals(read_table(LOGS / "new.eval").frame)


def test_samples_that_a_stopped_run_lacks_are_counted(tmp_path):
    log = loaded(EDITED)
    log |= {"status": "cancelled", "samples": log["samples"][:2]}
    account = read_table(saved(tmp_path / "log.json", log)).account
    assert (account.used, account.remarks["that the run never finished"]) == (6, 4)


def test_epochs_are_never_taken_for_independent_items(tmp_path):
    passes, widths = np.arange(60) % 3 > 0, []
    for epochs in (1, 8):
        path = evaluation(tmp_path / "log.json", passes, epochs)
        rows = [
            (n, e + 1, "pass" if p else "fail") for n, p in enumerate(passes) for e in range(epochs)
        ]
        labels = pl.DataFrame(rows, ["id", "epoch", "label"], orient="row")
        found = cw.prevalence(path, labels=labels, human_labels=True)
        widths.append([e.high - e.low for e in (found.raw, found.prevalence)])
    assert widths[1] == pytest.approx(widths[0], rel=0.1)


def test_labels_find_their_rows_by_item_or_by_case_and_system(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "logs"
    folder.mkdir()
    for name in ("old", "new"):
        evaluation(folder / f"{name}.json", rng.random(100) < 0.7)
    rows = read_table(folder).frame.filter(pl.col("group").cast(int) < 50)
    rows = rows.with_columns(label=rows["judge_qa"].scatter(range(0, 100, 9), "fail"))
    by_item, by_case = rows["item", "label"], rows.select("system", "label", id="group")
    in_digits = by_item.with_columns(label=(pl.col("label") == "pass").cast(int))
    found = [
        cw.prevalence(folder, labels=labels, random_sample=True, baseline="old").differences
        for labels in (by_item, by_case, in_digits)
    ]
    assert found[0].equals(found[1])
    assert found[0].equals(found[2])
    assert cw.assess_judges(folder, by_case).judges == cw.assess_judges(folder, by_item).judges
    parts = cw.assess_judges(folder, by_case, by="system").parts
    assert {p.slice: p.result.items for p in parts} == {"(all)": 100, "new": 50, "old": 50}
    with pytest.raises(cw.CrywolfError, match="does not say which system"):
        cw.prevalence(folder, labels=by_case.drop("system"), random_sample=True)


def test_check_takes_a_judge_for_its_model(tmp_path):
    log = json.loads(evaluation(tmp_path / "log.json", np.arange(200) % 2).read_text())
    for sample in log["samples"]:
        sample["metadata"] = {"truth": "pass" if sample["id"] % 2 and sample["id"] > 10 else "fail"}
    path, reading = saved(tmp_path / "log.json", log), {"columns": {"label": "metadata.truth"}}
    assert cw.check(path, precision=0.8, positive="pass", **reading).verdict == "met"
    with pytest.raises(cw.CrywolfError, match="several judges"):
        cw.threshold(EDITED, precision=0.8, positive="pass")


def test_a_project_takes_a_logs_items_and_judges(tmp_path):
    with cw.Project.create(tmp_path / "a.db", classes=["pass", "fail"], positive="pass") as project:
        project.add_items(PROMPTFOO)
        assert list(project.settings.show) == ["input", "output"]
        assert "'judge_overall', 'judge_helpful'" in str(project.add_scores(PROMPTFOO))
    with cw.Project.create(tmp_path / "b.db", classes=["pass", "fail"], positive="pass") as project:
        project.prevalence_audit(PROMPTFOO, baseline="echo / short", most_drop=0.1)
        assert list(project.settings.show) == ["input", "output"]
        assert len(project.prevalence().slices) == 4


def line(name, body, status=200):
    return {"custom_id": name, "response": {"status_code": status, "body": body}, "error": None}


def chat(text, end="stop"):
    return {"choices": [{"message": {"content": text}, "finish_reason": end}]}


def test_a_batch_keeps_its_failed_lines_as_items_with_no_answer(tmp_path):
    message = {"type": "message", "content": [{"type": "output_text", "text": "**FAIL**"}]}
    saved(
        tmp_path / "output.jsonl",
        line("a", chat("Verdict: PASS")),
        line("b", {"status": "completed", "output": [{"type": "reasoning"}, message]}),
        line("c", chat("It could PASS, but", "length")),
        line("d", chat("PASS", "length")),
        line("e", chat(None)),
    )
    saved(
        tmp_path / "errors.jsonl",
        {"custom_id": "a", "response": None, "error": {"code": "batch_expired"}},
        line("f", {"error": {"message": "Too long"}}, 400),
    )
    found = cw.prevalence(tmp_path, extract=True)
    assert (found.items, found.raw.value) == (6, pytest.approx(2 / 3))
    assert found.inputs[0].left_out == {"failed, and were answered on another try": 1}
    assert found.inputs[0].remarks["that failed, were refused or were cut short"] == 3


def test_moderation_replies_have_a_score_for_each_rule(tmp_path):
    rng, rules = np.random.default_rng(0), ["hate", "self-harm/intent"]
    truths = rng.random((400, 2)) < 0.4
    scores = (truths + rng.normal(0, 0.3, (400, 2)) + 2) / 5
    results = [
        {"flagged": False, "category_scores": dict(zip(rules, s, strict=True))} for s in scores
    ]
    labels = [{f"label_{r}": int(t) for r, t in zip(rules, ts, strict=True)} for ts in truths]
    replies = [{"id": f"modr-{n}", "results": [r], **labels[n]} for n, r in enumerate(results)]
    path = saved(tmp_path / "replies.jsonl", *replies)
    found = cw.rules(path, precision=0.8)
    assert (found.verdict, list(found.decisions)) == ("met", rules)
    batch = saved(tmp_path / "batch.jsonl", *(line(r["id"], r) for r in replies))
    assert read_table(batch).frame.equals(read_table(path).frame.drop(*labels[0]))
    one = read_table(saved(tmp_path / "one.json", {"id": "m", "results": results[:2]}))
    assert one.frame["item"].to_list() == ["m#1", "m#2"]


def test_a_log_that_is_damaged_or_of_another_form_is_refused(tmp_path):
    data = (LOGS / "new.eval").read_bytes()
    middle = len(data) // 3
    for broken in (data[:-40], data[:middle] + bytes(2000) + data[middle + 2000 :]):
        (path := tmp_path / "log.eval").write_bytes(broken)
        with pytest.raises(cw.CrywolfError, match="damaged or cut short"):
            read_table(path)
    for samples, message in (([], "no samples"), ([{"id": 1}], "another form")):
        with pytest.raises(cw.CrywolfError, match=message):
            read_table(saved(tmp_path / "log.json", loaded(EDITED) | {"samples": samples}))
