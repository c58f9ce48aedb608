import re
from pathlib import Path

import pytest

from tests.docs.commands import commands

PAGE = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^#+ `(crywolf [a-z -]+)`\n(.*?)(?=^#+ |\Z)", PAGE, re.M | re.S))


@pytest.mark.parametrize(("command", "options"), commands().items(), ids=list(commands()))
def test_each_command_has_a_section_that_names_exactly_its_options(command, options):
    assert command in SECTIONS, f"Add a section headed `{command}` to docs/commands.md."
    assert set(re.findall(r"`(--[a-z-]+)", SECTIONS[command])) == options


def test_no_section_is_for_a_command_that_does_not_exist():
    assert set(SECTIONS) <= set(commands())
