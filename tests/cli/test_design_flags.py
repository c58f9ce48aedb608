"""A design's fields are its command's flags and its project's keywords."""

from dataclasses import fields

import pytest

from crywolf.cli import main
from crywolf.cli.work import AuditFlags
from crywolf.jobs.design import SearchDesign
from crywolf.project.audits import AuditOptions
from crywolf.project.search import SearchOptions
from tests.docs.reference import arguments, commands

COMMANDS = dict(commands())


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_shows_every_option(name, capsys):
    main([*name.split()[1:], "--help"])
    shown = capsys.readouterr().out.replace(",", " ").split()
    flags = {each.name for each in arguments(COMMANDS[name]) if each.name.startswith("--")}
    assert flags <= {*shown}


def test_a_project_takes_the_fields_of_the_designs():
    assert {*AuditOptions.__annotations__} == {each.name for each in fields(AuditFlags)}
    assert {*SearchOptions.__annotations__} == {each.name for each in fields(SearchDesign)}
