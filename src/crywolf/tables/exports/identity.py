"""Which item each task is about."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from crywolf.errors import CrywolfError, listing
from crywolf.tables.exports import values as v
from crywolf.tables.exports.marks import ITEM
from crywolf.tables.exports.tasks import Task
from crywolf.tables.roles import Columns, column_for, naming

_TOOLS_ID = "id"


def fingerprint(*parts: object) -> str:
    """The same short text for the same parts, in every run."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Items:
    """`ids` has the item of each task, and `texts` the text of each item."""

    ids: list[str]
    texts: dict[str, str | None]
    own: bool


def items_of(
    tasks: Sequence[Task], columns: Columns, source: str, where: Callable[[int], str]
) -> Items:
    """The user's ids where the tasks carry them, and otherwise ids made from their content."""
    names = list({name: None for task in tasks for name in task.inputs})
    id_name = _id_name(names, columns, source)
    text_name = _text_name([name for name in names if name != id_name], columns, source)
    ids: list[str] = []
    texts: dict[str, str | None] = {}
    for row, task in enumerate(tasks):
        try:
            item = _item(task, id_name)
            content = task.inputs.get(text_name) if text_name else None
            text = None if isinstance(content, list) else v.text(content)
        except v.Misshapen as error:
            raise CrywolfError(f"{where(row)} has {error}.", "Export it again.") from None
        if item is None:
            raise CrywolfError(
                f"{where(row)} has no {listing([id_name or 'data'])} to say which item it is.",
                f"Fill it in, or name the id with {naming('item')}. An empty name matches items by "
                "their content.",
            )
        if texts.setdefault(item, text) != text and id_name != ITEM:
            raise CrywolfError(
                f"{where(row)} gives the id {listing([item])} to a second, different text.",
                f"Choose the id from {listing(names, most=20)} with {naming('item')}.",
            )
        ids.append(item)
    return Items(ids, texts, own=id_name is not None)


def _id_name(names: list[str], columns: Columns, source: str) -> str | None:
    if "item" in columns:
        return column_for("item", list(dict.fromkeys([*names, _TOOLS_ID])), columns, source)
    return ITEM if ITEM in names else column_for("item", names, columns, source)


def _text_name(names: list[str], columns: Columns, source: str) -> str | None:
    if "text" in columns:
        return column_for("text", names, columns, source)
    usual = [name for name in names if column_for("text", [name], {}, source)]
    found = ["text"] if "text" in names else usual or names
    return found[0] if len(found) == 1 else None


def _item(task: Task, id_name: str | None) -> str | None:
    if id_name:
        return v.name(task.inputs.get(id_name, task.id if id_name == _TOOLS_ID else None))
    content = sorted(filter(None, (v.written(value).strip() for value in task.inputs.values())))
    if not content and task.id is None:
        return None
    return "item-" + fingerprint(content or task.id)
