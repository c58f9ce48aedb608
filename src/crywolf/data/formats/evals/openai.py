"""OpenAI's replies: a batch's output and error files, and those of the moderation endpoint."""

from collections.abc import Iterator
from typing import Any

from crywolf.data.formats.evals.log import REPLY, Log, Record, Row, plain_cells, text_of
from crywolf.data.roles import is_usual

_STOPPED = "length", "content_filter", "incomplete", "failed", "cancelled"


def _is_batch(record: Record) -> bool:
    is_reply = isinstance(record.get("response"), dict) or isinstance(record.get("error"), dict)
    return "custom_id" in record and is_reply


def _batch_rows(lines: list[Any]) -> Iterator[Row]:
    """A line that failed keeps its row, with no answer. Keys that the user added are kept."""
    for line in filter(None, lines):
        response = line.get("response") or {}
        body = response.get("body") or {}
        cells = {"item": line["custom_id"], **_added(line), "failure": None}
        error = line.get("error") or body.get("error")
        if error or int(response.get("status_code", 200)) != 200:
            reason = error.get("code") or error.get("message") if isinstance(error, dict) else error
            yield Row(
                line, cells | {"failure": str(reason or response.get("status_code", "error"))}
            )
        elif _is_moderation(body):
            yield from _moderated(line, body, cells)
        else:
            yield Row(line, cells | _reply(body))


def _added(record: Record) -> Record:
    own = "id", "custom_id", "response", "error", "model", "flagged"
    added = {key: value for key, value in record.items() if key not in own}
    lists = {key: value for key, value in added.items() if key in ("label", "labels")}
    return plain_cells(added) | lists


def _reply(body: Record) -> Record:
    """A reply that was cut short may not have come to its verdict, unless it is one word."""
    if "choices" in body:
        messages = [each.get("message") or {"content": each["text"]} for each in body["choices"]]
        calls = [call.get("function", {}) for m in messages for call in m.get("tool_calls") or []]
        ends = [each.get("finish_reason") for each in body["choices"]]
    else:
        messages = [each for each in body["output"] if each["type"] == "message"]
        calls = [each for each in body["output"] if each["type"] == "function_call"]
        ends = [body.get("status")]
    texts = [*(call.get("arguments") for call in calls), *(m.get("content") for m in messages)]
    text = "\n".join(dict.fromkeys(filter(None, map(text_of, texts))))
    stopped = next((end for end in ends if end in _STOPPED), None)
    if not text or (stopped and len(text.split()) > 1):
        return {REPLY: None, "failure": stopped or "no reply"}
    return {REPLY: text}


def _is_moderation(record: Record) -> bool:
    results = record.get("results")
    first = results[0] if isinstance(results, list) and results else record
    return isinstance(first, dict) and isinstance(first.get("category_scores"), dict)


def _moderation_rows(replies: list[Any]) -> Iterator[Row]:
    for reply in filter(None, replies):
        cells = _added(reply)
        name = reply.get("custom_id", reply.get("id"))
        if name is not None and not any(is_usual(key, "item") for key in cells):
            cells = {"item": name, **cells}
        if _is_moderation(reply):
            yield from _moderated(reply, reply, cells)
        else:
            yield Row(reply, cells | {"failure": "no scores"})


def _moderated(record: Record, reply: Record, cells: Record) -> Iterator[Row]:
    """Each category is a rule. A category that was not applied to the input has a score of 0."""
    results = reply.get("results") or [reply]
    for nth, result in enumerate(results, start=1):
        applied = result.get("category_applied_input_types") or {}
        scores = {
            f"score_{name}": None if score is None or applied.get(name) == [] else float(score)
            for name, score in result["category_scores"].items()
        }
        item = {"item": f"{cells['item']}#{nth}"} if len(results) > 1 and "item" in cells else {}
        yield Row(record | result, cells | item | {"flagged": result.get("flagged")} | scores)


BATCH = Log("an OpenAI batch's output", _is_batch, _batch_rows)
MODERATION = Log("OpenAI's moderation output", _is_moderation, _moderation_rows)
