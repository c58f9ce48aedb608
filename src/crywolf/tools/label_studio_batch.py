"""A batch as Label Studio's import file, with the labelling setup that shows it."""

import json
import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crywolf.data.saving import replacing
from crywolf.errors import CrywolfError, listing
from crywolf.tools import values as v
from crywolf.tools.batch import Batch
from crywolf.tools.marks import BATCH, ITEM, QUESTION
from crywolf.tools.tasks import Mark, Record

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write(batch: Batch, path: Path) -> tuple[list[Path], str]:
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
    data = {ITEM: row["item"], BATCH: batch.name, "text": text}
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
        control = SubElement(view, "Choices", about, choice="single", required="true")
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
