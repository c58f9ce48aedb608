"""Which item each task is about."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from crywolf.data.cells import refuse_rounded_ids
from crywolf.data.limits import MOST_CHARACTERS, limit_text
from crywolf.data.roles import column_for, column_named, naming, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.tools import values as v
from crywolf.tools.tasks import Task
from crywolf.tools.tool import ITEM

# What the tools call their own ids, which stand for items only at the user's word.
_TOOLS_IDS = {"id", "hitid", "taskid", "inputhash"}
_PREFIX = re.compile(r"^(data|meta|metadata|fields|input|answer|output|assignment)[.:]", re.I)


class Facts(NamedTuple):
    text: str | None
    group: str | None


@dataclass(frozen=True)
class Items:
    """`ids` has the item of each task, and `facts` has each item once."""

    ids: list[str]
    facts: dict[str, Facts]
    own: bool


def fingerprint(*parts: object) -> str:
    """The same short text for the same parts, in every run."""
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def bare(name: str) -> str:
    """A column's name without the part that says where the tool keeps it, such as `Input.`."""
    return _PREFIX.sub("", name)


def items_of(tasks: Sequence[Task], sheet: Sheet) -> Items:
    """The user's ids where the tasks carry them, and otherwise ids made from their content."""
    names = list({name: None for task in tasks for name in task.inputs})
    id_name = _id_name(names, sheet)
    text_name, group_name = _text_name(names, id_name, sheet), input_for("group", names, sheet)
    ids: list[str] = []
    facts: dict[str, Facts] = {}
    for row, task in enumerate(tasks):
        try:
            item = _item(task, id_name, id_name in names)
            own = Facts(_single(task, text_name), _single(task, group_name))
        except v.Misshapen as error:
            raise error.at(sheet, row) from None
        if own.text and len(own.text) > MOST_CHARACTERS:
            limit_text(len(own.text), sheet.where(row))
        if item is None:
            lacking = listing([id_name]) if id_name else "id or content"
            raise CrywolfError(
                f"{sheet.where(row)} has no {lacking} to say which item it is about.",
                f"Fill it in, or choose the id with {naming('item')}. An empty name tells items "
                "apart by their content.",
            )
        if facts.setdefault(item, own).text != own.text and id_name != ITEM:
            raise CrywolfError(
                f"{sheet.where(row)} gives the id {listing([item])} to a second, different text.",
                f"Choose the id from {listing(names, most=20)} with {naming('item')}.",
            )
        ids.append(item)
    column = pl.Series(id_name or "item", ids, pl.String)
    refuse_rounded_ids(sheet, column, column)
    return Items(ids, facts, own=id_name is not None)


def input_for(role: str, names: list[str], sheet: Sheet) -> str | None:
    """The input that the user named for `role`, or else the one with a usual name for it."""
    source = sheet.account.source
    if named := sheet.columns.get(role):
        return column_named(names, named if named in names else bare(named), source)
    return None if role in sheet.columns else column_for(role, names, {}, source)


def _id_name(names: list[str], sheet: Sheet) -> str | None:
    if "item" not in sheet.columns and ITEM in names:
        return ITEM
    named = sheet.columns.get("item") or ""
    if plain_name(bare(named)) in _TOOLS_IDS - set(map(plain_name, names)):
        return named
    return input_for("item", names, sheet)


def _text_name(names: list[str], id_name: str | None, sheet: Sheet) -> str | None:
    """The input with a usual name for text, or else the only one. Among several, none."""
    if "text" in sheet.columns or "text" in names:
        return input_for("text", names, sheet)
    usual = [name for name in names if column_for("text", [name], {}, "")]
    found = usual or [name for name in names if name != id_name]
    return found[0] if len(found) == 1 else None


def _single(task: Task, name: str | None) -> str | None:
    value = None if name is None else task.inputs.get(name)
    return None if isinstance(value, list) else v.text(value)


def _item(task: Task, id_name: str | None, is_input: bool) -> str | None:
    if id_name:
        return v.name(task.inputs.get(id_name)) if is_input else task.id
    # Order matters: a pair of answers to compare is another item once they are swapped.
    names = sorted(task.inputs, key=str.lower)
    content = list(filter(None, (v.written(task.inputs[name]) for name in names)))
    return "item-" + fingerprint(content or task.id) if content or task.id else None
