"""The names by which each tool's export is known, and those that our batches carry."""

from collections.abc import Collection, Iterable

ITEM, BATCH, QUESTION = "crywolf_item", "crywolf_batch", "crywolf_label"
# The Prodigy data set that a batch's command names.
DATASET = "crywolf"
# The column that says which file of an archive or a folder a record came from.
MEMBER = "crywolf_member"
WITH_PREDICTIONS = ("label_studio", "prodigy", "argilla")
DOCCANO_QUESTIONS = ("label", "cats", "entities")


def format_of(names: Iterable[str], lists: Collection[str] = ()) -> str | None:
    """The module that reads records with these keys or columns; None for an ordinary table.

    `lists` are the names whose values are lists.
    """
    keys = {name.strip().casefold() for name in names}
    tops = {key.partition(".")[0] for key in keys}
    kinds = {key.partition(":")[0] for key in keys if ":" in key}
    has_tasks = "data" not in lists and {"annotations", "completions", "predictions"} & {*lists}
    has_labels = "text" not in lists and {*DOCCANO_QUESTIONS} & {*lists}
    fits = {
        "label_studio": "data" in tops and has_tasks,
        "label_studio_flat": {"annotation_id", "annotator", "lead_time"} <= keys,
        "prodigy": "answer" in keys and keys & {"_input_hash", "_view_id", "_annotator_id"},
        "argilla": "_server_id" in keys or any(key.endswith(".responses.users") for key in keys),
        "mturk": {"hitid", "workerid"} <= keys and any(k.startswith("answer.") for k in keys),
        "toloka": {"output", "assignment"} <= kinds,
        "doccano": (MEMBER in keys and ITEM not in keys)
        or (has_labels and keys & {"text", "filename"}),
        "spreadsheet": ITEM in keys,
    }
    return next((form for form, fit in fits.items() if fit), None)


def is_one_record(data: dict[str, object]) -> bool:
    """Whether a JSON object is an export of one line, and no wrapper around a table."""
    lists = [key for key, value in data.items() if isinstance(value, list)]
    return len(lists) < len(data) and format_of(data, lists) is not None
