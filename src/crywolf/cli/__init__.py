"""The command line: thin commands over the public library.

A command is a function that is listed in `COMMANDS`. It imports nothing heavy until it runs, so
that `--help` stays quick, and may return an exit code.
"""

import atexit
import gc
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem

from cyclopts import App, CycloptsError, Group, Parameter, UnusedCliTokensError

import crywolf as cw
from crywolf.cli import (
    analyses,
    demo,
    help,
    learn,
    prevalence,
    raters,
    results,
    rules,
    search,
    setup,
    team,
    terminal,
    work,
)
from crywolf.errors import listing

COMMANDS: dict[str, tuple[Callable[..., int | None], ...]] = {
    "Start here": (demo.demo, analyses.describe),
    "Where do we set the threshold?": (
        *(analyses.threshold, rules.rules, rules.accept, analyses.band),
        *(analyses.curve, analyses.rank, analyses.apply, analyses.check),
    ),
    "Is the model as good as our reviewers?": (
        *(work.study, raters.parity, prevalence.prevalence, raters.judges, raters.raters),
    ),
    "Which items should a person label next?": (
        *(work.audit, search.search, learn.suspects, learn.hidden, learn.classes),
    ),
    "Collect labels in a project": (
        *(setup.init, setup.add, team.serve, results.status, results.report, results.export),
        *(work.split, setup.settings, work.stop, work.resume),
    ),
    "Manage the raters": (team.invite, team.revoke, team.team, work.adjudicate),
}
"""By the user's question, with the main ones first."""

app = App(
    name="crywolf",
    help="Thresholds you can defend, and models compared with your reviewers.",
    help_epilogue="New here? Run: crywolf demo",
    help_format="plaintext",
    help_formatter=help.WithExamples(),
    version=cw.__version__,
    # No --no-x twins, and a value in brackets is the user's own text, not JSON.
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    result_action="return_int_as_exit_code_else_zero",
)
for place, (question, commands) in enumerate(COMMANDS.items()):
    group = Group(question, sort_key=place)
    for turn, command in enumerate(commands):
        app.command(command)
        added = app[command.name[0] if isinstance(command, App) else command.__name__]
        added.group, added.sort_key = group, turn
app["--help"].group = app["--version"].group = Group("Options", sort_key=len(COMMANDS))
for words, rest in help.COMMANDS.items():
    reduce(getitem, words.split(), app).help_epilogue = f"For example: crywolf {words} {rest}"


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code, which is 2 for bad input."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Sweeping freshly imported libraries for garbage would take a quarter of a short command.
        gc.set_threshold(250_000)
        atexit.register(gc.freeze)
    words = list(arguments)
    terminal.prepare(words)
    try:
        return int(app(words, exit_on_error=False, print_error=False))
    except CycloptsError as error:
        usage = " ".join(["crywolf", *(error.command_chain or ()), "--help"])
        refusal = cw.CrywolfError(str(error), f"For the options, run: {usage}")
        if isinstance(error, UnusedCliTokensError):
            refusal = cw.CrywolfError(
                f"This command has no place for {listing(error.unused_tokens or ())}.",
                "Put quotes around a name with spaces, and give several files as their folder or "
                f"as a glob in quotes. {refusal.hint}",
            )
    except cw.CrywolfError as error:
        refusal = error
    terminal.note(f"Error: {refusal.problem}", refusal.hint)
    if "--json" in words:
        problem, hint = map(terminal.without_passwords, (refusal.problem, refusal.hint))
        with suppress(cw.CrywolfError):
            terminal.say(json.dumps({"error": problem, "hint": hint}))
    return 2
