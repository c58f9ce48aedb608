"""promptfoo's results, as `promptfoo eval -o` and its viewer save them: JSON, JSON Lines and CSV.

The forms are those of promptfoo 0.121.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from crywolf.data.classes import class_key
from crywolf.data.formats.evals.log import (
    ASSERTION,
    CASE,
    JUDGE,
    OVERALL,
    SET_UP,
    Log,
    Record,
    Row,
    plain_cells,
    text_of,
    verdict,
)
from crywolf.data.roles import is_usual, plain_name, says
from crywolf.data.sheet import Sheet

_ERROR = 2
"""The `failureReason` of a call that failed, as opposed to an assertion."""
_BY_HAND = "Manual result (overrides"
_UNGRADED = "Could not extract JSON from"
_FAILED, _NO_GRADE = "whose call failed", "on which a grader failed"
_OVERRIDDEN = "with a person's rating as the label"


def _recognises(record: Record) -> bool:
    inner = record.get("results")
    if isinstance(inner, dict):
        return _recognises(inner)
    if isinstance(inner, list):
        return {"version", "stats"} <= record.keys()
    return {"promptIdx", "testIdx", "success"} <= record.keys()


def _results(record: Record) -> list[Record]:
    inner = record.get("results", [record])
    return _results(inner) if isinstance(inner, dict) else inner


def _rows(records: list[Any]) -> list[Row]:
    """promptfoo saves results as they finish, and gives each repeat a test number of its own."""
    results = [result for record in records for result in _results(record)]
    results.sort(key=lambda result: (result.get("testIdx", 0), result.get("promptIdx", 0)))
    return _with_judges([_row(result) for result in results])


def _row(result: Record) -> tuple[Row, Record]:
    """With the answer of each assertion that was tried."""
    test, grading = result.get("testCase") or {}, result.get("gradingResult") or {}
    provider, prompt = result.get("provider") or {}, result.get("prompt") or {}
    cells = _case(test.get("vars") or result.get("vars") or {}, test.get("description")) | {
        "provider": provider.get("label") or provider.get("id"),
        "prompt_label": prompt.get("label") or prompt.get("raw"),
        SET_UP: f"column {result.get('promptIdx', 0) + 1}",
        "output": text_of((result.get("response") or {}).get("output")),
        **plain_cells(test.get("metadata"), "metadata."),
    }
    parts = list(_outermost(grading.get("componentResults") or []))
    people = [each for each in (*parts, grading) if _assertion(each).get("type") == "human"]
    parts = [each for each in parts if _assertion(each).get("type") != "human"]
    row = Row(result, cells, [_OVERRIDDEN] * bool(people))
    if people:
        cells["label"] = verdict(people[0]["pass"])
    if result.get("failureReason") == _ERROR or (result.get("error") and not grading):
        row.remarks.append(_FAILED)
        return row, {}
    row.remarks += [_NO_GRADE] * any(map(_is_ungraded, parts))
    if people or _NO_GRADE in row.remarks:
        cells[OVERALL] = _overall(parts, test.get("threshold"))
    elif parts:  # With no assertion, promptfoo passes every output.
        cells[OVERALL] = verdict(result["success"])
    return row, _answers(parts, result.get("namedScores") or {})


def _case(variables: Record, description: str | None) -> Record:
    """Tests with the same variables put the same question. Raters are not shown its answer."""
    given = {name: value for name, value in variables.items() if not name.startswith("_")}
    ids = [name for name in given if is_usual(name, "item") and says(name, "id")]
    shown = {
        name: text_of(value)
        for name, value in given.items()
        if name not in ids and not any(says(name, hint) for hint in ("people", "label", "model"))
    }
    lines = [text if len(shown) == 1 else f"{name}: {text}" for name, text in shown.items()]
    return {
        CASE: json.dumps(given, sort_keys=True),
        "id": text_of(given[ids[0]]) if ids else None,
        **({"description": description} if description else {}),
        "input": "\n\n".join(filter(None, lines)) or None,
        **plain_cells(given, "vars."),
    }


def _outermost(parts: Sequence[Record]) -> Iterator[Record]:
    """The members of a set of assertions are listed again after it."""
    members: list[Record] = []
    for part in parts:
        if members and part.get("assertion") == members[0].get("assertion"):
            members.pop(0)
        else:
            members = list(part.get("componentResults") or [])
            yield part


def _assertion(part: Record) -> Record:
    return part.get("assertion") or (part.get("metadata") or {}).get("assertionSet") or {}


def _is_ungraded(part: Record) -> bool:
    """promptfoo fails an output whose grader broke down, which says nothing of the output."""
    if (part.get("metadata") or {}).get("graderError"):
        return True
    members = part.get("componentResults") or []
    return str(part.get("reason")).startswith(_UNGRADED) or any(map(_is_ungraded, members))


def _overall(parts: Sequence[Record], threshold: float | None) -> str | None:
    """What the assertions alone come to, if that is known."""
    graded = [part for part in parts if not _is_ungraded(part)]
    if threshold is None and not all(part["pass"] for part in graded):
        return verdict(False)
    if not parts or len(graded) < len(parts):
        return None
    return verdict(threshold is None or _mean(parts) >= threshold)


def _mean(parts: Sequence[Record]) -> float:
    weights = [_assertion(part).get("weight", 1) for part in parts]
    return fmean([part["score"] for part in parts], weights if any(weights) else None)


def _answers(parts: Sequence[Record], metrics: Record) -> Record:
    """Assertions go by their metric, or else their type. Those of one name are averaged."""
    named = defaultdict(list)
    for part in parts:
        assertion = _assertion(part)
        named[assertion.get("metric") or assertion.get("type") or "assertion"].append(part)
    answers = {name: _answer(score) for name, score in metrics.items()}
    for name, own in named.items():
        answers[name] = None if any(map(_is_ungraded, own)) else _answer(_mean(own))
    return answers


def _answer(score: float | None) -> str | float | None:
    return verdict(score) if score in (0, 1) else score


def _with_judges(found: Sequence[tuple[Row, Record]]) -> list[Row]:
    """An assertion that only some tests have is no judge of all, unless the user picks it.

    A lone assertion that only passes or fails says no more than the verdict does.
    """
    tried = [answers for _, answers in found if answers]
    everywhere = set.intersection(*map(set, tried)) if tried else set()
    for name in dict.fromkeys(name for answers in tried for name in answers):
        column = f"{JUDGE if name in everywhere else ASSERTION}{name}"
        column += "_metric" * (column == OVERALL)
        if any(own.get(name) != row.cells.get(OVERALL) for row, own in found):
            for row, answers in found:
                row.cells[column] = answers.get(name)
    return [row for row, _ in found]


LOG = Log("promptfoo's output", _recognises, _rows)

_BLOCK = ["Status", "Score", "Named Scores"]
_OWN = {plain_name(name): name for name in (*_BLOCK, "Grader Reason", "Description")}
_HEADING = re.compile(r"(?:\[(.*?)\] )?(.*)", re.DOTALL)


def from_csv(sheet: Sheet) -> Sheet:
    """promptfoo's table, with some columns for each prompt and provider; others as they are."""
    names = [_OWN.get(plain_name(name), name.rstrip()) for name in sheet.frame.columns]
    starts = [at for at in range(len(names)) if names[at + 1 : at + 4] == _BLOCK]
    if not starts or "Grader Reason" not in names:
        return sheet
    spans = list(zip(starts, [*starts[1:], len(names)], strict=True))

    def rows(lines: list[Any]) -> list[Row]:
        found = [
            _csv_row(dict(zip(names[: starts[0]], line, strict=False)), names[a:b], line[a:b], nth)
            for line in lines
            for nth, (a, b) in enumerate(spans, start=1)
            if line[a + 1]
        ]
        if any("label" in row.cells for row, _ in found):
            for row, _ in found:  # A judge that is blank on just the labelled rows is of no use.
                row.cells.pop(OVERALL, None)
                row.remarks.append("without the overall verdict, which only JSON keeps once rated")
        return _with_judges(found)

    read = LOG._replace(rows=rows).sheet(sheet.frame.rows(), sheet.account.source)
    return replace(read, typed=sheet.typed)


def _csv_row(test: Record, names: list[str], line: Sequence[Any], nth: int) -> tuple[Row, Record]:
    said, description = dict(zip(names, line, strict=True)), test.pop("Description", None)
    provider, prompt = _HEADING.findall(names[0])[0]
    cells = _case({name: value for name, value in test.items() if value is not None}, description)
    cells |= {"provider": provider, "prompt_label": prompt, SET_UP: f"column {nth}"}
    row = Row({"vars": test, **said}, cells | {"output": line[0]})
    status, reason = class_key(said["Status"]).upper(), (said.get("Grader Reason") or "").strip()
    if reason.startswith(_BY_HAND):
        row.cells["label"] = verdict(status == "PASS")
        row.remarks.append(_OVERRIDDEN)
    elif status not in ("PASS", "FAIL") or reason.startswith(_UNGRADED):
        row.remarks.append(_NO_GRADE if status == "FAIL" else _FAILED)
        return row, {}
    elif reason != "No assertions":
        row.cells[OVERALL] = verdict(status == "PASS")
    return row, _answers([], json.loads(said["Named Scores"] or "{}"))
