import json
import re
import shlex

import pytest

from crywolf.cli import app, help
from tests.docs.reference import arguments, commands

COMMANDS = dict(commands())


def shown(run, line):
    return " ".join(re.sub(r"[│╭╮╰╯─]", " ", run(f"{line} --help").out).split())


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_shows_every_option_with_an_example_that_parses(name, run):
    words = name.removeprefix("crywolf ")
    text, line = shown(run, words), f"{words} {help.COMMANDS[words]}"
    assert f"For example: crywolf {line}" in text
    app.parse_args(shlex.split(line), exit_on_error=False)
    needed = ["x" for each in arguments(COMMANDS[name]) if each.required]
    for each in (each for each in arguments(COMMANDS[name]) if each.name.startswith("--")):
        assert each.name in text.replace(",", " ").split()
        if not (each.is_flag() or each.get_choices() or each.hint == bool | None):
            value = help.example(each.name, each.parameter.metavar)
            assert f"[such as: {value}]" in text, each.name
            typed = [*words.split(), *needed, each.name, *shlex.split(value)]
            app.parse_args(typed, exit_on_error=False)


def parsed(name, *typed):
    needed = ["x" for each in arguments(COMMANDS[name]) if each.required]
    bound = app.parse_args([*name.split()[1:], *needed, *typed], exit_on_error=False)[1]
    return repr([getattr(each, "__dict__", each) for each in bound.arguments.values()])


@pytest.mark.parametrize("name", COMMANDS)
def test_every_list_takes_commas_or_a_repeated_option(name):
    for each in arguments(COMMANDS[name]):
        if "list[" in str(each.hint) and each.name not in ("--example", "--likely", "--extract"):
            one, two = ("a=1", "b=2") if "=" in each.parameter.metavar else ("mix", "top")
            repeated = parsed(name, each.name, one, each.name, two)
            assert parsed(name, each.name, f"{one},{two}") == repeated, each.name
            assert str([one, two]) in repeated


@pytest.mark.parametrize(
    ("typed", "entries"),
    [
        (["--positive", "Yes, spam"], ["Yes, spam"]),
        (["--positive", "a,b", "--positive", "c"], ["a,b", "c"]),
        (["--column", "score=a,b"], ["score=a,b"]),
        (["--column", "score=f(a, t=1),item=id"], ["score=f(a, t=1)", "item=id"]),
    ],
)
def test_an_entry_may_hold_a_comma(typed, entries):
    assert str(entries) in parsed("crywolf threshold", *typed)


def test_commands_stand_under_the_users_questions_with_the_main_ones_first(run):
    text = shown(run, "")
    order = ["Start here demo", "the threshold? threshold", "reviewers? study", "label next? audit"]
    places = [text.index(each) for each in order]
    assert places == sorted(places)


@pytest.mark.parametrize("line", ["threshold absent.csv --precision 90%", "threshold --presicion"])
def test_with_json_an_error_is_json_too(line, run):
    done = run(f"{line} --json")
    said = json.loads(done.out)
    assert (done.code, done.err) == (2, f"Error: {said['error']}\n{said['hint']}\n")
    assert run(line).out == ""


def test_an_error_in_json_shows_no_password(run):
    assert "secret" not in run("status postgresql://ana:secret@db/team --json").out
