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
