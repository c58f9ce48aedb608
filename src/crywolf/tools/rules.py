"""An export that answers several rules, as an export of yes and no for each.

A tool asks them in one question that takes several classes, or in a yes-or-no question each.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from crywolf.data.classes import EVIDENT, class_key
from crywolf.data.roles import plain_name
from crywolf.data.sheet import Sheet
from crywolf.data.verdicts import (
    NO,
    YES,
    blank_question,
    keys_of,
    listed_rules,
    means_none,
    notes_on_lists,
    rules_among,
    verdict_in,
    verdict_on,
)
from crywolf.errors import listing
from crywolf.tools import values as v
from crywolf.tools.export import Export, gathered, tasks_of
from crywolf.tools.questions import Question, bare, items_of, named_question, several_questions
from crywolf.tools.tool import QUESTION, RULES, UNSEEN, Task, Tool, Value


@dataclass(frozen=True, kw_only=True)
class Listed(Question):
    """Whether the classes chosen for a question include the rule that this is `about`."""

    about: str
    rules: frozenset[str]

    def value(self, values: dict[str, Value], *, whole: bool = False) -> Value | None:
        if (found := values.get(self.name or "")) is None and not whole:
            return None
        verdict = verdict_in(_listed(found or (), self.rules), self.about)
        return (YES, NO) if verdict is None else (verdict,)

    def is_put_by(self, task: Task) -> bool:
        offered = task.offered or v.labels(task.inputs.get(RULES))
        return not offered or plain_name(self.about) in _listed(offered, self.rules)


@dataclass(frozen=True, kw_only=True)
class YesOrNo(Question):
    """A question on one `rule`. A checkbox leaves no value where it was not ticked."""

    rule: str
    is_checkbox: bool

    def value(self, values: dict[str, Value], *, whole: bool = False) -> Value | None:
        if not (found := values.get(self.name or "")):
            return (NO,) if whole and self.is_checkbox else None
        return tuple(verdict_on(self.rule, each) or str(each) for each in found)


def _listed(chosen: Value, rules: frozenset[str]) -> set[str]:
    return {key for each in chosen for key in listed_rules(each, rules)}


@dataclass(frozen=True)
class Answers:
    """An export's tasks, and the values that people `chose` for each question of classes."""

    sheet: Sheet
    tool: Tool
    rater: str | None
    tasks: list[Task]
    chose: Mapping[str, set[tuple[str, ...]]]

    @classmethod
    def of(cls, sheet: Sheet, tool: Tool, rater: str | None = None) -> Self:
        tasks, chose = tasks_of(sheet, tool, rater), dict[str, set[tuple[str, ...]]]()
        answers = [a for task in tasks for a in task.answers if not (a.skipped or a.left_out)]
        for answer in answers:
            answer.whole |= tool.has_forms
        predicted = [each.values for task in tasks for each in task.predictions]
        for values in [answer.values for answer in answers] or predicted:
            for name, found in values.items():
                if isinstance(found, tuple) or not found:
                    chose.setdefault(name, set()).add(tuple(map(str, found)))
        if wanted := sheet.columns.get("label"):
            asked = named_question(wanted, dict.fromkeys(chose, False), sheet.account.source)
            chose = {name: each for name, each in chose.items() if name == asked.name}
        return cls(
            sheet, tool, rater, tasks, {QUESTION: chose[QUESTION]} if QUESTION in chose else chose
        )

    def rules(self) -> list[str]:
        """Those that the export shows: a question's classes, or its yes-or-no questions."""
        lists = [name for name, each in self.chose.items() if max(map(len, each)) > 1]
        if len(lists) > 1:
            raise several_questions(self.sheet.account.source, lists)
        if lists or len(self.chose) == 1:
            return rules_among(self._labels((lists or list(self.chose))[0]))
        return [n for n in self.chose if all(verdict_on(n, x) for x in self._labels(n))]

    def has_several(self) -> bool:
        """Whether answers list several classes, or there are several questions of yes or no."""
        lists = any(len(each) > 1 for own in self.chose.values() for each in own)
        return lists or (len(self.chose) > 1 and len(self.rules()) > 1)

    def by_rule(
        self, rules: Sequence[str], *, blank: str | None, strict: bool
    ) -> tuple[dict[str, Export], list[str]]:
        """An export for each of these rules that was asked, and notes on how they were read."""
        questions, notes = self._own_questions(rules), list[str]()
        if not questions:
            questions, notes = self._list_questions(rules, strict)
            self._settle_unseen(rules, blank)
        if unasked := [rule for rule in rules if rule not in questions]:
            notes.append(f"{self.sheet.account.source} has no question on {listing(unasked)}.")
        items = items_of(self.tasks, self.sheet)
        return {
            rule: gathered(self.sheet, self.tool, self.tasks, items, question, self.rater)
            for rule, question in questions.items()
        }, notes

    def _labels(self, question: str) -> set[str]:
        return {label for each in self.chose.get(question, ()) for label in each}

    def _own_questions(self, rules: Sequence[str]) -> dict[str, Question]:
        """Those that are named after a rule; or for a lone rule, a lone question of yes or no."""
        unticked = [bare(n) for n in self.sheet.frame.columns if n.lower().startswith("output:")]
        names = {plain_name(name): name for name in (*unticked, *self.chose)}
        found = {rule: names[plain_name(rule)] for rule in rules if plain_name(rule) in names}
        if not found and len(rules) == len(self.chose) == 1:
            (rule,), (name,) = rules, self.chose
            keys = {*map(class_key, self._labels(name))}
            found = {rule: name} if keys and keys <= EVIDENT else {}
        noes = {x for r, n in found.items() for x in self._labels(n) if verdict_on(r, x) == NO}
        is_checkbox = noes <= ({"false"} if self.tool.has_forms else set())
        return {r: YesOrNo(name, rule=r, is_checkbox=is_checkbox) for r, name in found.items()}

    def _list_questions(
        self, rules: Sequence[str], strict: bool
    ) -> tuple[dict[str, Question], list[str]]:
        keys, source = keys_of(rules), self.sheet.account.source
        seen = {name: _listed(tuple(self._labels(name)), keys) for name in self.chose}
        names = [name for name in seen if seen[name] & keys] or list(seen)
        if len(names) > 1:
            raise several_questions(source, names)
        name = names[0] if names else QUESTION
        notes = notes_on_lists(seen.get(name, ()), rules, source, strict=strict)
        is_known = any(task.offered or RULES in task.inputs for task in self.tasks)
        questions = {rule: Listed(name, about=rule, rules=keys) for rule in rules}
        return dict[str, Question](questions), [] if is_known or not names else notes

    def _settle_unseen(self, rules: Sequence[str], blank: str | None) -> None:
        """Some tools list every item, and cannot tell one with no label from one that is unread."""
        empty = [a for task in self.tasks for a in task.answers if a.left_out == UNSEEN]
        keys = keys_of(rules)
        seen = _listed(tuple(x for name in self.chose for x in self._labels(name)), keys)
        can_say_none = any(means_none(key, keys) for key in seen) or any(
            RULES in task.inputs for task in self.tasks
        )
        if empty and blank is None and not can_say_none:
            raise blank_question(self.sheet.account.source, "no answer says 'none of these'")
        for answer in empty if blank == "negative" else ():
            answer.left_out, answer.whole = None, True
