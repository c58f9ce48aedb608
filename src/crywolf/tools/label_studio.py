"""Label Studio's full JSON export: tasks, each with its data, annotations and predictions."""

from collections.abc import Iterable, Iterator

from crywolf.tools import values as v
from crywolf.tools.tasks import FROM_PREDICTION, Answer, Mark, Prediction, Record, Task, Value


def tasks(rows: Iterable[Record]) -> Iterator[Task]:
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
    values = {question: value_of(found) for question, found in regions.items()}
    return {q: value for q, value in values.items() if value}, "\n".join(notes) or None


def value_of(regions: list[Record]) -> Value:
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
            chosen += [region.get("rating"), region.get("number")]
            chosen += [" > ".join(v.labels(path)) for path in v.listed(region.get("taxonomy"))]
    return marks or v.labels(chosen)
