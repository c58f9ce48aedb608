"""The command line: thin commands over the public library.

A command is a function that is listed in `COMMANDS`. It imports nothing heavy until it runs, so
that `--help` stays quick, and may return an exit code.
"""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

import crywolf as cw
from crywolf.cli import (
    analyses,
    demo,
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

COMMANDS: tuple[Callable[..., int | None], ...] = (
    demo.demo,
    analyses.describe,
    analyses.curve,
    analyses.threshold,
    rules.rules,
    rules.accept,
    raters.raters,
    raters.parity,
    raters.judges,
    prevalence.prevalence,
    analyses.rank,
    analyses.band,
    analyses.apply,
    learn.classes,
    learn.suspects,
    learn.hidden,
    setup.init,
    setup.add,
    work.split,
    work.audit,
    work.study,
    search.search,
    team.serve,
    results.status,
    results.report,
    analyses.check,
    results.export,
    team.invite,
    team.revoke,
    team.team,
    work.adjudicate,
    work.stop,
    work.resume,
    setup.settings,
)

app = App(
    name="crywolf",
    help="Thresholds you can defend, and models compared with your reviewers.",
    help_epilogue="New here? Run: crywolf demo",
    help_format="plaintext",
    version=cw.__version__,
    # No --no-x twins, and a value in brackets is the user's own text, not JSON.
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    result_action="return_int_as_exit_code_else_zero",
)
for place, command in enumerate(COMMANDS):
    app.command(command)
    app[command.name[0] if isinstance(command, App) else command.__name__].sort_key = place


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code, which is 2 for bad input."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Sweeping freshly imported libraries for garbage would take a quarter of a short command.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    words = list(arguments)
    terminal.prepare(words)
    try:
        return int(app(words, exit_on_error=False, print_error=False))
    except CycloptsError as error:
        usage = " ".join(["crywolf", *(error.command_chain or ()), "--help"])
        terminal.note(f"Error: {error}", f"For the options, run: {usage}")
    except cw.CrywolfError as error:
        terminal.note(f"Error: {error.problem}", error.hint)
    return 2
