"""A project's status as the lead's page shows it: each thing once, and each step as a control.

A control opens a `form` of `forms.py`, makes a `call` about a job, or is one of the page's `own`.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from crywolf.project.project import Project
from crywolf.project.runner import Record
from crywolf.project.status import JobStatus, Step
from crywolf.project.stock import Stock
from crywolf.results import Estimate, Verdict
from crywolf.results.missed import as_count
from crywolf.results.parts import part_name
from crywolf.results.words import Gloss, score_text
from crywolf.web.forms import KINDS, kind_of
from crywolf.web.wording import worded

Control = dict[str, Any]
_FROM_A_FILE = "Whoever runs the server adds them from a file."
_MEASURES = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "accuracy": "Accuracy",
    "share": "Share of items",
    "prevalence": "Prevalence",
    "missed": "Missed",
}
_MEASURED = {"human": "The raters", "span_exact": "Exact spans"}
"""The parts of a result that hold its measures, where it does not itself."""
_MOST_RULES = 20
"""The report has the rest."""
_REPORT: Control = {"words": "Read the report", "own": "report"}


def overview(project: Project) -> dict[str, Any]:
    status, stock = project.status(), project.stock()
    records = {job.name: job for job in project.jobs()}
    kinds = {name: kind for name, kind in KINDS.items() if kind.fits(stock)}
    jobs = [_job(job, records[job.name], stock) for job in status.jobs]
    decided = {job.rule for job in status.jobs if job.kind == "audit" and job.has_policy}
    return {
        **{name: getattr(status, name) for name in ("items", "ratings", "raters")},
        "jobs": jobs,
        "next": None if jobs else _first(status.step, stock),
        "starts": [_form(kind.title, name) | {"about": kind.about} for name, kind in kinds.items()],
        "controls": [
            _form("Question and guidelines", "guidelines"),
            _form("Settings", "settings"),
            _form("Prices", "prices"),
            *([_form("Set a test side aside", "split")] if stock.items else []),
            *[{"words": "Download the policy for all rules", "own": "policy"}] * (len(decided) > 1),
        ],
    }


def _form(words: str, form: str, **given: object) -> Control:
    return {"words": words, "form": form, "given": given}


def _call(words: str, call: str, job: JobStatus) -> Control:
    return {"words": words, "call": call, "job": job.name}


def _job(job: JobStatus, record: Record, stock: Stock) -> dict[str, Any]:
    answer = job.answer or {}
    title, estimates = _estimates(answer)
    said = [s for s in answer.get("summary", ()) if not (estimates and isinstance(s, Gloss))]
    text, control = _next(job, record, stock)
    is_settled = answer.get("verdict") in (Verdict.MET, Verdict.NOT_MET)
    adds_nothing = answer.get("labels_needed") or (
        is_settled and not (job.advice or {}).get("labels_needed")
    )
    advice = [job.course, None if adds_nothing else job.outlook]
    others = (c for c in _controls(job, record) if not control or c["words"] != control["words"])
    models = [model.name for model in record.plan.models if stock.is_ambiguous]
    about = filter(None, [job.rule, " and ".join(models)])
    own = f"This rests on the labels of {job.name}, for "  # Its heading says so.
    shown = ("name", "state", "answered", "away", "planned", "exactly")
    return {
        **{name: getattr(job, name) for name in shown},
        "summary": _each_once(*said, job.panel, job.saving),
        "about": ", ".join(about),
        "notes": _each_once(
            *(note for note in answer.get("notes", ()) if not note.startswith(own))
        ),
        "advice": _each_once(*advice),
        "estimates": {"title": title, "rows": estimates},
        "next": {"text": text, "control": control},
        "controls": list(others),
    }


def _each_once(*sentences: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, map(worded, filter(None, sentences)))))


def _estimates(answer: Mapping[str, Any]) -> tuple[str, list[dict[str, Any]]]:
    """Those that are known. A share has a `bar` to draw; a count or a verdict has none."""
    part = next((name for name in _MEASURED if answer.get(name)), "")
    measured, rows = answer[part] if part else answer, []
    for key, name in _MEASURES.items():
        modelled = (measured.get("modelled") or {}) if key in ("recall", "missed") else {}
        for words, found in ((name, measured.get(key)), (f"{name}, modelled", modelled.get(key))):
            if isinstance(found, dict) and found.get("low") is not None:
                each = Estimate(value=found["value"], low=found["low"], high=found["high"])
                is_count = key == "missed"
                text = as_count(each) if is_count else each.as_percent()
                rows.append({"name": words, "text": text, "bar": None if is_count else found})
    for row in answer.get("rules", ())[:_MOST_RULES]:
        at = "" if row["threshold"] is None else f", at {score_text(row['threshold'])}"
        name, verdict = part_name(row["rule"], row["slice"]), row["verdict"].replace("_", " ")
        rows.append({"name": f"{name}:", "text": verdict + at, "bar": None})
    return _MEASURED.get(part, "Estimates"), rows


def _controls(job: JobStatus, record: Record) -> Iterator[Control]:
    """All that can be done to a job."""
    plan, kind = record.plan, KINDS.get(kind_of(record) or "audit" * bool(record.plan.outside))
    extras = kind.extras.split() if kind else []
    if job.has_policy and not job.changes:
        yield {"words": "Download the policy", "own": "policy", "job": job.name}
    if job.state != "finished":
        yield (
            _call("Stop", "stop", job) if job.state == "running" else _call("Resume", "resume", job)
        )
    if job.away:
        yield _call("Take the batches back", "take-back", job)
    if plan.budget and (plan.design.budget or not kind):
        yield _form("Allow more labels", "allow", job=job.name)
    if "rate_again" in extras and plan.overlap == 1:
        yield _form("Have a share rated again", "rate again", job=job.name)
    if "adjudicator" in extras and (plan.overlap > 1 or plan.rate_again or job.exactly):
        words = "Change the adjudicator" if plan.adjudicator else "Name an adjudicator"
        yield _form(words, "adjudicate", job=job.name)


def _next(job: JobStatus, record: Record, stock: Stock) -> tuple[str, Control | None]:
    """A job's step, in words and as a control."""
    assert job.step is not None
    given = job.step.arguments
    match job.step.action:
        case "answer":
            return _answering(job, record, stock)
        case "collect":
            words = "Its open tasks are out in batches. Wait for them, or have them rated here."
            return words, _call("Take the batches back", "take-back", job)
        case "resume":
            return "It was stopped before it had its answer.", _call("Resume", "resume", job)
        case "allow":
            return "Its budget is too small to settle it.", _form(
                "Allow more labels", "allow", **given
            )
        case "restart" if kind_of(record):
            return "Its labels will be reused.", _form("Start it again", "restart", **given)
        case "prices":
            return "With your prices, the report says what this saves.", _form(
                "Set prices", "prices"
            )
        case "span comparison":
            return "Another model marks spans too.", _start("span comparison", given)
    if (job.answer or {}).get("verdict") == Verdict.UNDECIDED and job.state == "finished":
        return "It has gone as far as it can.", _REPORT
    return "It has its answer." * (not job.changes), _REPORT


def _answering(job: JobStatus, record: Record, stock: Stock) -> tuple[str, Control | None]:
    if absent := [name for name in job.awaited if name not in stock.raters]:
        return f"{absent[0]} has no link.", {
            "words": "Make a link",
            "own": "invite",
            "name": absent[0],
        }
    if len(stock.raters) < (needed := max(record.plan.overlap, 1 + bool(record.plan.rate_again))):
        words = "No rater has a link." if needed == 1 else f"It needs {needed} raters with a link."
        return words, {"words": "Make a link", "own": "invite"}
    each = ", ".join(f"{name} ({number:,})" for name, number in job.awaited.items())
    return "The raters answer on their own pages." + f" Yet to answer: {each}." * bool(each), None


def _first(step: Step, stock: Stock) -> dict[str, Any]:
    """The step of a project that has no job."""
    given, control = step.arguments, None
    for_all = len(stock.settings.rules) > 1 and "rule" not in given
    match step.action:
        case "add items":
            text = f"The project has no items. {_FROM_A_FILE}"
        case "add scores" | "add rule scores":
            text = f"No model has scores yet. {_FROM_A_FILE} This needs none:"
            can_study = stock.has_history and given.get("instead") != "search"
            control = _start("classic study" if can_study else "search", {})
        case "split":
            text = "Keep whole threads apart from those that the model is trained on."
            control = _form("Set a test side aside", "split")
        case "study" | "span audit":
            kind = "rules study" if step.action == "study" and for_all else step.action
            text, control = KINDS[kind].about, _start(kind, given)
        case "accept" | "add sample":
            text, control = KINDS["class audit"].about, _start("class audit", given)
        case _:
            reuse = " The imported sample is reused." * (step.action != "audit")
            text = f"Find {'each rule' if for_all else 'the model'}'s threshold.{reuse}"
            control = _start("rules audit" if for_all else "audit", {**given, "precision": "90%"})
    return {"text": text, "control": control}


def _start(kind: str, given: Mapping[str, Any]) -> Control:
    return _form(KINDS[kind].title, kind, **given)
