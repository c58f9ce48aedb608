"""Label Studio's exports, and a batch as its import file with the labelling setup that shows it.

The full JSON export has tasks, each with its data, annotations and predictions. A storage gets a
file for each annotation. In JSON-MIN and CSV, the flat forms, data and answers lie side by side.
"""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crywolf.data.roles import column_for, is_note, plain_name
from crywolf.data.saving import replacing
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.tools import values as v
from crywolf.tools.questions import several_questions
from crywolf.tools.tool import (
    BATCH,
    FROM_PREDICTION,
    ITEM,
    QUESTION,
    RULES,
    Answer,
    Batch,
    Keys,
    Mark,
    Prediction,
    Record,
    Task,
    Tool,
    Value,
)

# `id` is the task's: in JSON-MIN it even overwrites an `id` in the data.
_OWN = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
_OWN |= {"agreement", "history"}
_REGIONS = ('[{"', '{"choices"', '{"selected"')
_VALUE_KEYS = ("labels", "choices", "rating", "number", "taxonomy", "selected")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def _is_full(keys: Keys) -> bool:
    has_tasks = any(name in keys.lists for name in ("annotations", "completions", "predictions"))
    return "data" in keys.tops and "data" not in keys.lists and has_tasks


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    for row in rows:
        done = v.records(row.get("annotations") or row.get("completions"))
        drafts = [Answer({}, left_out="in draft") for _ in v.listed(row.get("drafts"))]
        # Some exports give only the ids of their predictions.
        predicted = [each for each in v.listed(row.get("predictions")) if isinstance(each, dict)]
        yield Task(
            inputs=v.under(row, "data."),
            answers=[*map(_answer, done), *drafts],
            id=v.name(row.get("id")),
            predictions=[_prediction(each) for each in predicted],
        )


def _is_stored(keys: Keys) -> bool:
    return "result" in keys.lists and {"task", "completed_by"} <= keys.tops


def _stored_tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    for row in rows:
        annotation = {"completed_by": v.under(row, "completed_by.")} | row
        task = v.name(row.get("task.id", row.get("task")))
        yield Task(v.under(row, "task.data."), [_answer(annotation)], id=task)


def _answer(annotation: Record) -> Answer:
    values, note = _results(annotation)
    who = annotation.get("completed_by")
    cancelled = annotation.get("was_cancelled") or annotation.get("skipped")
    rejected = annotation.get("last_action") == "rejected"
    return Answer(
        values,
        rater=v.name(who.get("email") or who.get("id") if isinstance(who, dict) else who),
        id=v.name(annotation.get("id")),
        time=v.moment(annotation.get("updated_at") or annotation.get("created_at")),
        seconds=v.number(annotation.get("lead_time")),
        note=note,
        skipped="cancelled" if cancelled else None,
        left_out="rejected in review" if rejected else None,
        remark=FROM_PREDICTION if annotation.get("parent_prediction") else None,
        gold=annotation.get("ground_truth") is True,
        whole=True,
    )


def _prediction(prediction: Record) -> Prediction:
    model, score = v.name(prediction.get("model_version")), v.number(prediction.get("score"))
    results = v.records(prediction.get("result"))
    if score is None and len(results) == 1:  # A model may score its result and not the whole.
        score = v.number(results[0].get("score"))
    return Prediction(model, _results(prediction)[0], score)


def _results(annotation: Record) -> tuple[dict[str, Value], str | None]:
    """The value of each question, and whatever was typed."""
    regions: dict[str, list[Record]] = {}
    notes: list[str] = []
    for result in v.records(annotation.get("result")):
        value = v.record(result.get("value"))
        if result.get("type") == "textarea":
            notes += v.labels(value.get("text"))
        elif question := v.name(result.get("from_name")):
            regions.setdefault(question, []).append(value)
    values = {question: _value_of(found) for question, found in regions.items()}
    return {q: value for q, value in values.items() if value}, "\n".join(notes) or None


def _value_of(regions: list[Record]) -> Value:
    """One question's classes or spans. Boxes, sounds and choices about a region give neither."""
    chosen: list[object] = []
    marks: list[Mark] = []
    for region in regions:
        start, end = region.get("start"), region.get("end")
        if "labels" in region and "text" in region and "startOffset" not in region:
            marks += [
                v.mark(start, end, kind, region["text"]) for kind in v.labels(region["labels"])
            ]
        elif start is None and "x" not in region:
            chosen += v.listed(region.get("choices"))
            chosen += [region.get("rating"), region.get("number"), region.get("selected")]
            chosen += [" > ".join(v.labels(path)) for path in v.listed(region.get("taxonomy"))]
    return marks or v.labels(chosen)


def _is_flat(keys: Keys) -> bool:
    return {"annotation_id", "annotator", "lead_time"} <= keys.names


def _questions(rows: Sequence[Record], sheet: Sheet) -> set[str]:
    """The keys that hold answers. Where data and answers look alike, the user must say."""
    keys = list({key: None for row in rows for key in row if key.lower() not in _OWN})
    notes = set(filter(is_note, keys))
    if QUESTION in map(_question, keys):
        return {QUESTION, f"{QUESTION}.choices", *notes}
    answers, data = _evidence(rows)
    answers = answers.intersection(keys) - notes
    data |= {ITEM, BATCH, RULES, *(key for key in keys if _has_role(key, sheet))}
    doubtful = [key for key in keys if key not in answers | data | notes]
    if named := sheet.columns.get("label"):
        wanted = {plain_name(named), plain_name(named.partition("=")[0])}
        doubtful = [key for key in doubtful if plain_name(_question(key)) in wanted] or doubtful
    elif doubtful and len(choices := {*map(_question, [*answers, *doubtful])}) > 1:
        raise several_questions(sheet.account.source, sorted(choices))
    return answers | (notes - data) | set(doubtful)


def _evidence(rows: Sequence[Record]) -> tuple[set[str], set[str]]:
    """Answers differ between the rows of a task, or hold regions. Data is there before any."""
    answers: set[str] = set()
    data: set[str] = set()
    first: dict[object, Record] = {}
    for row in rows:
        own = v.lowered(row)
        if own.get("annotation_id") in (None, ""):
            data |= {key for key in row if row[key] != ""}
        else:
            seen = first.setdefault(str(own.get("id", len(first))), row)
            answers |= {key for key in row.keys() | seen.keys() if row.get(key) != seen.get(key)}
            answers |= {key for key, cell in row.items() if _holds_regions(cell)}
    return answers - data, data


def _holds_regions(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.startswith(_REGIONS) and any(f'"{key}":' in cell for key in _VALUE_KEYS)
    first = cell[0] if isinstance(cell, list) and cell else None
    return isinstance(first, dict) and not first.keys().isdisjoint(_VALUE_KEYS)


def _has_role(key: str, sheet: Sheet) -> bool:
    named = {plain_name(name) for role, name in sheet.columns.items() if name and role != "label"}
    usual = any(column_for(role, [key], {}, "") for role in ("item", "text", "group"))
    return key != sheet.columns.get("label") and (usual or plain_name(key) in named)


def _flat_tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    asked = _questions(rows, sheet)
    notes = sorted(filter(is_note, asked))
    for row in rows:
        own = v.lowered(row)
        answer = Answer(
            {
                _question(k): _value(cell)
                for k, cell in row.items()
                if k in asked and k not in notes
            },
            rater=v.name(own.get("annotator")),
            id=v.name(own.get("annotation_id")),
            time=v.moment(own.get("updated_at") or own.get("created_at")),
            seconds=v.number(own.get("lead_time")),
            note="\n".join(v.written(row[key]) for key in notes if key in row) or None,
            whole=True,
        )
        inputs = {k: cell for k, cell in row.items() if k not in asked and k.lower() not in _OWN}
        yield Task(inputs, [answer] if answer.id else [], id=v.name(own.get("id")))


def _question(key: str) -> str:
    """JSON-MIN writes one choice as text, and several as an object."""
    return key.removesuffix(".choices").removesuffix(".selected")


def _value(cell: object) -> Value:
    found = v.embedded(cell)
    parts = found if isinstance(found, list) else [found]
    regions = [part for part in parts if isinstance(part, dict)]
    return _value_of(regions) if regions else v.labels([v.written(part) for part in parts])


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    setup = path.with_suffix(".xml")
    tasks = [_task(batch, row) for row in batch.shown().iter_rows(named=True)]
    with replacing(path) as tasks_draft, replacing(setup) as setup_draft:
        setup_draft.write_text(_setup(batch), encoding="utf-8")
        tasks_draft.write_text(json.dumps(tasks, ensure_ascii=False, indent=1), encoding="utf-8")
    return [path, setup], (
        f"In Label Studio, paste {setup.name} into Labeling Setup as a custom template, and import "
        f"{path.name}. Export the answers as JSON."
    )


def _task(batch: Batch, row: Record) -> Record:
    text = v.shown(row.get("text"))
    data: Record = {**batch.carried(row), "text": text}
    if "image" in row:
        data["image"] = row["image"] or ""
    if fields := batch.fields:
        data["fields"] = {name: v.shown(row[name]) for name in fields}
    if not row.get("spans"):
        return {"data": data}
    result = [_region(mark) for mark in batch.marks(row)]
    return {"data": data, "predictions": [{"model_version": "crywolf", "result": result}]}


def _region(mark: Mark) -> Record:
    value = {"start": mark.start, "end": mark.end, "text": mark.text, "labels": [mark.label]}
    return {"from_name": QUESTION, "to_name": "text", "type": "labels", "value": value}


def _setup(batch: Batch) -> str:
    if unfit := [name for name in batch.classes if _NOT_XML.search(name)]:
        raise CrywolfError(
            f"The class {listing(unfit)} has a control character, which XML cannot hold.",
            "Rename the class.",
        )
    view = Element("View")
    if batch.question:
        SubElement(view, "Header", value=_literal(_NOT_XML.sub(" ", batch.question)))
    if "image" in batch.items.columns:
        SubElement(view, "Image", name="image", value="$image")
    SubElement(view, "Text", name="text", value="$text")
    if batch.fields:
        SubElement(view, "Table", name="fields", value="$fields")
    about = {"name": QUESTION, "toName": "text"}
    if batch.marks_spans:
        control = SubElement(view, "Labels", about)
    else:
        style = "multiple" if batch.rules else "single"
        control = SubElement(view, "Choices", about, choice=style, required="true")
    for name in batch.classes:
        choice = SubElement(control, control.tag.removesuffix("s"), value=_literal(name))
        if "$" in name:  # The alias is what gets saved.
            choice.set("alias", name)
    SubElement(view, "TextArea", name="note", toName="text", placeholder="Note", maxSubmissions="1")
    indent(view)
    return tostring(view, encoding="unicode") + "\n"


def _literal(text: str) -> str:
    """Label Studio fills in `$name` from a task's data. A full-width sign is only shown."""
    return text.replace("$", "\uff04")


FORMS = (
    Tool("Label Studio", _is_full, _tasks, (".json",), _write, predicts=True, marks_spans=True),
    Tool("Label Studio", _is_stored, _stored_tasks),
    Tool("Label Studio", _is_flat, _flat_tasks),
)
