"""How a project of several rules is stored, and how it looks through one of them.

A rating's label is then a JSON object, with true for each rule broken and false for each rule
kept. A rule that it leaves out is unknown, and one that was skipped is null.

A connection may look `through` one rule. Whatever reads the settings, ratings, scores or gold
by that connection finds a project of two classes, such as `hate` and `not hate`.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection

from crywolf.store.schema import ratings

OPTION = "crywolf_rule"


def rule_of(connection: Connection) -> str | None:
    """The rule that a connection looks through, if any."""
    rule: str | None = connection.get_execution_options().get(OPTION)
    return rule


@contextmanager
def through(connection: Connection, rule: str | None) -> Iterator[None]:
    """Look through another rule for a while, or with None at the whole project."""
    before = rule_of(connection)
    connection.execution_options(**{OPTION: rule})
    try:
        yield
    finally:
        connection.execution_options(**{OPTION: before})


def classes_of(rule: str) -> tuple[str, str]:
    """The positive and the negative class of a rule."""
    return rule, f"not {rule}"


def label_of(verdicts: Mapping[str, bool | None]) -> str:
    """The stored label, which is the same text for the same answer.

    >>> label_of({"spam": True, "hate": False})
    '{"hate":false,"spam":true}'
    """
    return json.dumps(verdicts, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


@lru_cache(maxsize=4096)
def verdicts_in(label: str) -> Mapping[str, bool | None]:
    verdicts: dict[str, bool | None] = json.loads(label)
    return verdicts


def broken_in(label: str) -> tuple[str, ...]:
    return tuple(rule for rule, broken in verdicts_in(label).items() if broken)


def class_in(label: str | None, rule: str) -> str | None:
    """What a stored label says of one rule.

    >>> [class_in('{"hate":false,"spam":true}', rule) for rule in ("spam", "hate", "fraud")]
    ['spam', 'not hate', None]
    """
    broken = None if label is None else verdicts_in(label).get(rule)
    return None if broken is None else classes_of(rule)[not broken]


def speaks_of(rule: str) -> ColumnElement[bool]:
    """The ratings that bear on a rule. One with no label, such as a skipped card, bears on all."""
    return ratings.c.label.is_(None) | ratings.c.label.contains(f'"{rule}":', autoescape=True)
