"""Which item each task of an export is about, and which of its questions to read."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from crywolf.data.cells import refuse_rounded_ids
from crywolf.data.classes import class_key
from crywolf.data.limits import MOST_CHARACTERS, limit_text
from crywolf.data.roles import column_for, column_named, naming, plain_name
from crywolf.data.sheet import Sheet
from crywolf.errors import CrywolfError, listing
from crywolf.tools import values as v
from crywolf.tools.tool import ITEM, QUESTION, Task, Value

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


# Above this share of answers, several labels are the question's design and no slip of the hand.
_SLIPS = 0.05


@dataclass(frozen=True)
class Question:
    """With `about`, a question that takes several classes is read as a yes or no on that one."""

    name: str | None
    spans: bool = False
    about: str | None = None

    def value(self, values: dict[str, Value], *, whole: bool = False) -> Value | None:
        """The answer to this question among `values`, or None where there is none."""
        found = values.get(self.name or "")
        if self.spans:
            return found if isinstance(found, list) else [] if whole else None
        if self.about and (found is not None or whole):
            return ("yes" if class_key(self.about) in map(class_key, found or ()) else "no",)
        return found if found and isinstance(found, tuple) else None

    def is_put_by(self, task: Task) -> bool:
        return True


def chosen(tasks: Sequence[Task], named: str | None, spans: bool | None, source: str) -> Question:
    """The question that the user named, or the only one of the kind that is wanted."""
    given = [a.values for task in tasks for a in task.answers if not (a.skipped or a.left_out)]
    kinds = _kinds(given) or _kinds([p.values for task in tasks for p in task.predictions])
    if named:
        question = named_question(named, kinds, source)
    else:
        wanted = all(kinds.values()) if spans is None else spans
        names = [name for name in kinds if kinds[name] == wanted]
        names = [QUESTION] if QUESTION in names else names
        if len(names) > 1:
            raise several_questions(source, names)
        question = Question(names[0] if names else None, wanted and bool(kinds or spans))
    _refuse_several_labels(question, given, source)
    return question


def several_questions(source: str, names: Sequence[str]) -> CrywolfError:
    return CrywolfError(
        f"{source} has several questions that could be the label: {listing(names, most=20)}.",
        f"Choose one with {naming('label')}.",
    )


def _kinds(given: list[dict[str, Value]]) -> dict[str, bool]:
    """For each question that was answered, whether with spans."""
    empty = {name: True for values in given for name, found in values.items() if found == []}
    return empty | {
        name: isinstance(found, list) for values in given for name, found in values.items() if found
    }


def named_question(named: str, kinds: dict[str, bool], source: str) -> Question:
    for wanted, _, about in ((named, "", ""), named.partition("=")):
        plain = {plain_name(wanted), plain_name(bare(wanted).removesuffix(".label"))}
        alike = [wanted] if wanted in kinds else [n for n in kinds if plain_name(n) in plain]
        if len(alike) == 1:
            return Question(alike[0], kinds[alike[0]], about or None)
    raise CrywolfError(
        f"{source} holds no answers to {listing([named])}.",
        f"Choose from {listing(list(kinds), most=20) or 'its questions'} with {naming('label')}.",
    )


def _refuse_several_labels(question: Question, given: list[dict[str, Value]], source: str) -> None:
    answers = [found for values in given if (found := values.get(question.name or ""))]
    classes = list({str(name): None for found in answers for name in found})
    if question.about and class_key(question.about) not in map(class_key, classes):
        raise CrywolfError(
            f"Nobody in {source} chose {listing([question.about])}.",
            f"The classes are {listing(classes, most=20)}.",
        )
    several = sum(len(found) > 1 for found in answers)
    if not (question.spans or question.about) and several > max(1, _SLIPS * len(answers)):
        raise CrywolfError(
            f"In {source}, {several:,} answers to {listing([question.name])} have several of the "
            f"classes {listing(classes)}.",
            f"Read one class as yes or no: give {listing([f'{question.name}={classes[0]}'])} as "
            f"the name in {naming('label')}.",
        )
