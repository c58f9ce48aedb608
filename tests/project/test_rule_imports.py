"""Answers on several rules, in from tables and other tools, and out again.

The tools' exports are written here in the shapes that their documentation gives.
"""

import csv
import html
import json
from xml.etree import ElementTree

import openpyxl
import polars as pl
import pytest

import crywolf as cw
from crywolf.store import bulk

RULES = ("spam", "self-harm", "fraud")
SAID = {"007": ["spam", "fraud"], "7": [], "=1+1": ["self-harm"]}
TEXTS = ["<b>Buy</b> ${x} \U0001f43a", "=SUM(A1)", 'Say "hi",\nthen go']
WHOLE = {item: {rule: rule in broken for rule in RULES} for item, broken in SAID.items()}
NONE = "none of these"


@pytest.fixture
def project(tmp_path):
    with cw.Project.create(tmp_path / "p.db", rules=RULES, show=["lang"]) as made:
        made.add_items({"item": list(SAID), "text": TEXTS, "lang": ["en"] * 3})
        yield made


def stored(project):
    """What the live ratings say of each item and rule."""
    found = {}
    for rule in RULES:
        with project.through(rule)._database.reading() as connection:
            for item, _, label in bulk.read_ratings(connection, ["label"], *bulk.LABELLED).rows():
                assert rule not in found.setdefault(item, {})
                found[item][rule] = label == rule
    return found


TABLES = {
    "a list": 'item,label\n007,"Fraud, spam"\n7,none of these\n=1+1,self_harm',
    "a JSON list": 'item,rules\n007,"[""spam"",""fraud""]"\n7,[]\n=1+1,"[""Self harm""]"',
    "a list beside ok": "item,label\n007,spam|fraud\n7,ok\n=1+1,self-harm",
    "bare columns": "item,spam,Self Harm,fraud\n007,1,0,yes\n7,0,0,no\n=1+1,0,1,no",
    "label columns": "id,label_spam,label_self_harm,label_fraud\n007,x,n,x\n7,n,n,n\n=1+1,n,x,n",
    "a rule column": "item,Rule,label\n"
    + "\n".join(f"{i},{r.upper()},{b}" for i, own in WHOLE.items() for r, b in own.items()),
    "a column per rater": 'item,ann,bob\n007,"spam,fraud",\n7,,none\n=1+1,self-harm,',
}


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_table_gives_the_same_answers_once(project, saved, form):
    path = saved(TABLES[form])
    assert project.add_ratings(path).new == 9
    assert project.add_ratings(path).same == 9
    assert stored(project) == WHOLE
    if form != "a column per rater":
        assert project.add_gold(path).new == 9


@pytest.mark.parametrize(
    "table",
    [
        'item,label\n007,"spam,fraud"\n7,\n=1+1,self-harm',
        "item,spam,self-harm,fraud\n007,x,,x\n7,,,\n=1+1,,x,",
    ],
)
def test_a_blank_that_could_be_none_of_these_is_asked_about(project, saved, table):
    with pytest.raises(cw.CrywolfError, match="--blank negative"):
        project.add_ratings(saved(table))
    project.add_ratings(saved(table), blank="unknown")
    assert "7" not in stored(project)
    project.add_ratings(saved(table), blank="negative")
    assert stored(project) == WHOLE


def test_a_rule_that_an_answer_leaves_unknown_can_come_later(project, saved):
    project.add_ratings(saved("item,spam,fraud,self-harm\n007,1,?,\n7,0,,\n=1+1,0,0,"))
    assert stored(project) == {
        "007": {"spam": True},
        "7": {"spam": False},
        "=1+1": {"spam": False, "fraud": False},
    }
    project.add_ratings({"007": 1, "7": 0}, rule="fraud")
    project.add_ratings(saved(TABLES["a list"]), rule="self-harm")
    assert stored(project) == WHOLE
    with pytest.raises(cw.CrywolfError, match="--replace"):
        project.add_ratings({"007": 0}, rule="fraud")
    project.add_ratings({"007": 0}, rule="fraud", replace=True)
    assert stored(project)["007"] == WHOLE["007"] | {"fraud": False}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("item,label\n007,spma\n7,fraud", "'spma'"),
        ("item,label\n007,1\n7,0", "--rule"),
        ("item,label\n007,spam\n7,ok", "may be about one rule"),
        ("item,rule,label\n007,hate,1", "'hate'"),
        ("item,rule,label\n007,spam,1\n7,,0", "row 3 has no rule"),
        ("item,spam,fraud\n007,maybe,0\n7,1,0", "'maybe'"),
        ("item,colour\n007,red", "nothing on the rules"),
    ],
)
def test_a_table_that_is_not_plainly_about_the_rules_adds_nothing(project, saved, table, message):
    with pytest.raises(cw.CrywolfError, match=message):
        project.add_ratings(saved(table))
    assert stored(project) == {}


def test_each_rule_gets_its_own_scores_from_any_form(project):
    items, scores = list(SAID), {"spam": [0.9, 0.1, 0.2], "fraud": [0.8, 0.3, 0.4]}
    long = [(i, r, s) for r, own in scores.items() for i, s in zip(items, own, strict=True)]
    assert project.add_scores({"item": items, **{f"p_{r}": s for r, s in scores.items()}}).new == 6
    for table, columns in (
        ({"item": items, **scores}, None),
        ({"item": items, **{f"{r} risk": s for r, s in scores.items()}}, {"score": "{rule} risk"}),
        (pl.DataFrame(long, ["item", "kind", "score"], orient="row"), {"rule": "kind"}),
    ):
        assert project.add_scores(table, columns=columns).same == 6
    with pytest.raises(cw.CrywolfError, match="--rule"):
        project.add_scores({"item": items, "score": scores["spam"], "label": ["spam", "", "fraud"]})


def test_one_sheet_of_decisions_starts_a_project_of_rules(tmp_path):
    sheet = {"item": list(SAID), "text": TEXTS, "rater": ["ann", "bob", "ann"]}
    sheet |= {"label": [";".join(broken) or "none" for broken in SAID.values()]}
    sheet |= {f"score_{rule}": [0.9, 0.1, 0.2] for rule in RULES}
    cw.Project.start(sheet, tmp_path / "s.db", rules=RULES)
    with cw.Project.open(tmp_path / "s.db") as project:
        assert stored(project) == WHOLE
        assert {project.status(rule=rule).models for rule in RULES} == {("model",)}


def label_studio(paths, chosen):
    choices = ElementTree.parse(paths[1]).find("Choices")
    assert choices.get("choice") == "multiple"
    assert [each.get("value") for each in choices] == [*RULES, NONE]
    tasks = json.loads(paths[0].read_text())
    for at, task in enumerate(tasks):
        value = {"choices": chosen(task["data"]) or [NONE]}
        result = {"from_name": choices.get("name"), "type": "choices", "value": value}
        task["annotations"] = [{"id": at + 1, "completed_by": {"email": "ann"}, "result": [result]}]
    return json.dumps(tasks), "back.json"


def prodigy(paths, chosen):
    tasks = [json.loads(line) for line in paths[0].read_text().splitlines()]
    assert tasks[0]["config"] == {"choice_style": "multiple"}
    said = {"answer": "accept", "_annotator_id": "crywolf-ann", "_view_id": "choice"}
    return "\n".join(json.dumps(t | said | {"accept": chosen(t)}) for t in tasks), "back.jsonl"


def argilla(paths, chosen):
    question = json.loads(paths[1].read_text())["questions"][0]
    assert question["settings"]["type"] == "multi_label_selection"
    key, rows = f"{question['name']}.responses", []
    for each in json.loads(paths[0].read_text()):
        said = {key: [chosen(each["metadata"]) or [NONE]], f"{key}.users": ["ann"]}
        rows.append(each["fields"] | each["metadata"] | said | {f"{key}.status": ["submitted"]})
    return json.dumps(rows), "back.json"


def doccano(paths, chosen):
    assert [each["text"] for each in json.loads(paths[1].read_text())] == [*RULES, NONE]
    rows = [json.loads(line) for line in paths[0].read_text().splitlines()]
    lines = (json.dumps(row | {"id": 1, "label": chosen(row) or [NONE]}) for row in rows)
    return "\n".join(lines), "ann.jsonl"


def toloka(paths, chosen):
    asked = json.loads(paths[1].read_text())["view"]["items"][-1]
    assert asked["type"] == "field.checkbox-group"
    rows = []
    for given in (task["input_values"] for task in json.loads(paths[0].read_text())):
        boxes = {"spam": False} | dict.fromkeys(chosen(given) or [NONE], True)
        row = {f"INPUT:{name}": value for name, value in given.items()}
        row[f"OUTPUT:{asked['data']['path']}"] = json.dumps(boxes)
        rows.append(row | {"ASSIGNMENT:worker_id": "ann", "ASSIGNMENT:assignment_id": "a"})
    return pl.DataFrame(rows).write_csv(separator="\t"), "back.tsv"


def mturk(paths, chosen):
    assert json.dumps(RULES) in html.unescape(paths[1].read_text())
    rows = pl.read_csv(paths[0], infer_schema=False)
    assert sorted(map(html.unescape, rows["text"])) == sorted(TEXTS)
    assert not rows["text"].str.contains(r"[<$=]").any()
    ids = (item.replace("%3D", "=").replace("%2B", "+") for item in rows["crywolf_item"])
    said = pl.Series([json.dumps(chosen({"crywolf_item": item})) for item in ids])
    own = {"HITId": pl.int_range(3), "WorkerId": pl.lit("ann"), "Answer.crywolf_label.labels": said}
    return rows.rename(lambda name: f"Input.{name}").with_columns(**own).write_csv(), "back.csv"


def spreadsheet(paths, chosen):
    header, *cells = openpyxl.load_workbook(paths[0])["Batch"].values
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    for row in rows:
        broken = chosen({"crywolf_item": row["crywolf_item"].removeprefix("id:")})
        for name in [f"rule: {rule}" for rule in broken] or [NONE]:
            assert row[name] is None
            row |= {name: "x", "rater": "ann"}
    return pl.DataFrame(rows, dict.fromkeys(header, pl.String)).write_csv(), "back.csv"


TOOLS = {
    "label-studio": (label_studio, ".json"),
    "prodigy": (prodigy, ".jsonl"),
    "argilla": (argilla, ".json"),
    "doccano": (doccano, ".jsonl"),
    "toloka": (toloka, ".json"),
    "mturk": (mturk, ".csv"),
    "spreadsheet": (spreadsheet, ".xlsx"),
}


def audit(project, rule):
    project.add_scores(dict(zip(SAID, [0.9, 0.5, 0.1], strict=True)), rule=rule)
    return project.audit(rule=rule, threshold=0, only_precision=True, budget=3)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_batch_goes_out_and_its_answers_serve_every_rule_that_it_asked(
    project, tmp_path, saved, tool
):
    (answered, suffix), _, job = TOOLS[tool], audit(project, "fraud"), audit(project, "spam")
    paths = project.export_batch(tmp_path / f"out{suffix}", job=job, tool=tool).paths
    project.configure(rules=[*RULES, "later"])
    back = saved(*answered(paths, lambda task: SAID[task["crywolf_item"]]))
    assert project.add_ratings(back).new == 3
    assert project.add_ratings(back).same == 3
    assert stored(project) == WHOLE
    assert [each.waiting for each in project.status().jobs] == [0, 0]
    assert project.status(rule="later").ratings == 0


def test_a_later_file_fills_in_the_rules_of_an_answer_to_a_task(project, saved):
    job = audit(project, "spam")
    for rule in RULES:
        project.add_ratings({i: own[rule] for i, own in WHOLE.items()}, rule=rule, job=job)
    assert stored(project) == WHOLE
    assert project.status().ratings == 3


def _each(record):
    return [record(item, broken) for item, broken in SAID.items()]


def _csv(rows, separator=","):
    return pl.DataFrame(rows, infer_schema_length=None).write_csv(separator=separator)


def _result(name, choices):
    return {"from_name": name, "type": "choices", "value": {"choices": choices}}


THEIR_OWN = {
    "Label Studio, where no choice leaves no result.json": json.dumps(
        _each(
            lambda item, broken: {
                "data": {"item": item},
                "annotations": [{"result": [_result("why", broken)] * bool(broken)}],
            }
        )
    ),
    "Label Studio, a question each.json": json.dumps(
        _each(
            lambda item, broken: {
                "data": {"item": item},
                "annotations": [
                    {"result": [_result(r, ["Yes" if r in broken else "No"]) for r in RULES]}
                ],
            }
        )
    ),
    "Prodigy, a yes or no each.jsonl": "\n".join(
        json.dumps(
            {"item": i, "label": r.upper(), "answer": "accept" if b else "reject", "_input_hash": 1}
        )
        for i, own in WHOLE.items()
        for r, b in own.items()
    ),
    "Argilla, nested.json": json.dumps(
        _each(
            lambda item, broken: {
                "id": item,
                "_server_id": "s",
                "responses": {"why": [{"value": broken, "user_id": "u"}]},
            }
        )
    ),
    "Toloka, a checkbox each.tsv": _csv(
        _each(
            lambda item, broken: {
                "INPUT:item": item,
                **{f"OUTPUT:{rule}": rule in broken or None for rule in RULES},
                "ASSIGNMENT:worker_id": "w",
            }
        ),
        "\t",
    ),
    "Mechanical Turk, a checkbox each.csv": _csv(
        _each(
            lambda item, broken: {
                **{"HITId": item, "WorkerId": "w", "Input.item": item},
                **{f"Answer.{rule}.on": rule in broken for rule in RULES},
            }
        )
    ),
    "Mechanical Turk, a plain form.csv": _csv(
        _each(
            lambda item, broken: {
                **{"HITId": item, "WorkerId": "w", "Input.item": item},
                "Answer.why": "|".join(broken) or None,
            }
        )
    ),
}


@pytest.mark.parametrize("name", THEIR_OWN)
def test_a_tools_own_way_of_asking_several_rules_is_read(project, saved, name):
    project.add_ratings(saved(THEIR_OWN[name], name))
    assert stored(project) == WHOLE


def test_an_empty_label_in_doccano_is_asked_about(project, saved):
    rows = _each(lambda item, broken: {"item": item, "text": "t", "label": broken})
    path = saved("\n".join(map(json.dumps, rows)), "ann.jsonl")
    with pytest.raises(cw.CrywolfError, match="--blank negative"):
        project.add_ratings(path)
    project.add_ratings(path, blank="negative")
    assert stored(project) == WHOLE


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ({"rule: spam": "x", "rule: fraud": "?"}, {"spam": True, "self-harm": False}),
        ({"rule: spam": "no"}, {"spam": False}),
        ({"skip": "x"}, None),
        ({"rule: spam": "x", NONE: "x"}, "both a rule and"),
        ({"rule: spam": "perhaps"}, "'perhaps'"),
    ],
)
def test_a_sheet_may_leave_a_rule_unknown_but_not_contradict_itself(project, tmp_path, cells, said):
    audit(project, "spam")
    (path,) = project.export_batch(tmp_path / "out.csv", size=1, rater=None).paths
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = [row | cells | {"rater": "ann"} for row in csv.DictReader(file)]
    if isinstance(said, str):
        with pytest.raises(cw.CrywolfError, match=said):
            project.add_ratings(rows)
    else:
        project.add_ratings(rows)
        assert list(stored(project).values()) == [said] * bool(said)
        assert project.status().jobs[0].answered == 1


@pytest.mark.parametrize("format", ["csv", "parquet", "jsonl"])
def test_an_export_and_a_copy_keep_every_rule(project, tmp_path, location, saved, format):
    audit(project, "spam")
    project.add_scores({"007": 3.0, "7": 1.0}, rule="fraud", model="b", lower_is_positive=True)
    project.add_ratings(saved("item,spam,fraud\n007,1,\n7,0,1"), rater="old")
    project.add_gold({"007": "spam", "7": "fraud"})
    project.invite("ann")
    project.answer("ann", project.claim("ann")[0].task, rules=[])
    project.export(tmp_path / "a", format=format)
    project.copy(location)
    with cw.Project.open(location) as copied:
        assert copied.status() == project.status()
        assert copied.recent("ann") == project.recent("ann")
    with cw.Project.create(tmp_path / "again.db", rules=RULES) as again:
        for name in ("items", "scores", "ratings", "gold"):
            getattr(again, f"add_{name}")(tmp_path / "a" / f"{name}.{format}")
        again.export(tmp_path / "b", format=format)
    for name in (f"{each}.{format}" for each in ("scores", "ratings", "gold")):
        read = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}[format]
        first, second = (read(tmp_path / each / name).sort(pl.all()) for each in "ab")
        assert first.equals(second)
        assert first["rule"].n_unique() > 1
