"""The names by which each tool's export is known, and those that our batches carry."""

from collections.abc import Iterable

ITEM, BATCH, QUESTION = "crywolf_item", "crywolf_batch", "crywolf_label"
# The column that says which file of an archive a record came from.
MEMBER = "crywolf_member"


def format_of(names: Iterable[str]) -> str | None:
    """The module that reads records with these keys or columns; None for an ordinary table."""
    keys = {name.strip().casefold() for name in names}
    tops = {key.partition(".")[0] for key in keys}
    if "data" in tops and keys & {"annotations", "completions", "predictions"}:
        return "label_studio"
    if {"annotation_id", "annotator", "lead_time"} <= keys:
        return "label_studio_flat"
    if "answer" in keys and keys & {"_input_hash", "_task_hash", "_view_id", "_annotator_id"}:
        return "prodigy"
    if "_server_id" in keys or any(key.endswith(".responses.users") for key in keys):
        return "argilla"
    if {"hitid", "workerid"} <= keys and any(key.startswith("answer.") for key in keys):
        return "mturk"
    if {"output", "assignment"} <= {key.partition(":")[0] for key in keys if ":" in key}:
        return "toloka"
    if MEMBER in keys:
        return "doccano"
    return None
