"""The project that a command works on, and a progress bar while it works."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, terminal

if TYPE_CHECKING:
    from crywolf.project.project import Project

T = TypeVar("T")
Location = Annotated[
    str | None,
    Parameter(
        help="The project's file or PostgreSQL URL. By default $CRYWOLF_PROJECT, or crywolf.db.",
        metavar="FILE|URL",
    ),
]
Job = Annotated[
    str | None, Parameter(help="An audit or a study. By default the latest.", metavar="NAME")
]

Rule = Annotated[str | None, Parameter(help="The rule, in a project of several.", metavar="NAME")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Place:
    """What an analysis command reads when no file is named."""

    project: Location = None
    using: Annotated[
        str | None,
        Parameter(help="The project's audit or study to rest on, or 'sample'.", metavar="NAME"),
    ] = None
    rule: Rule = None

    def inputs(self, file: str | None) -> list[str | None]:
        return [file or file_of(self.project)]

    def require_unused(self) -> None:
        if self != HERE:
            raise cw.CrywolfError(
                "--project, --using and --rule are for a project, and a file is named.",
                "Give one or the other.",
            )


HERE = Place()


def require_no_reading(**given: object) -> None:
    """Refuse the options on how to read a file, which a project would silently ignore."""
    hint = "Name the file. A project keeps its classes in: crywolf settings"
    used = {name: value for name, value in given.items() if value}
    options.refuse("is for reading a file, and no file is named", hint, **used)


@contextmanager
def opened(location: str | None, rule: str | None = None) -> Iterator["Project"]:
    """On a terminal, long work shows a bar, which is gone when the block ends."""
    with ExitStack() as stack:
        project = stack.enter_context(cw.Project.open(location))
        if sys.stderr.isatty():
            _show_progress(project, stack)
        yield project.through(rule)


def tell_next(step: str) -> None:
    """The next step is no part of a result, so it goes where the notes go."""
    terminal.note(f"Next: {step}")


def confirmed(read: Callable[[dict[str, str]], T], columns: dict[str, str]) -> T:
    """`read` a sheet of decisions. On a terminal, a yes to the suggested columns is enough."""
    from crywolf.project.decisions import UnnamedColumnsError

    try:
        return read(columns)
    except UnnamedColumnsError as error:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        terminal.note(error.problem, "Is that right? Type yes or no.")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise cw.CrywolfError("The columns are not settled.", error.hint) from None
        return read({**columns, **error.columns})


def file_of(location: str | None) -> str | None:
    """The project's file, so that no output takes its place."""
    from crywolf.store.database import location_or_default

    place = str(location_or_default(location))
    return None if "://" in place else place


def _show_progress(project: "Project", stack: ExitStack) -> None:
    from rich.console import Console
    from rich.progress import Progress, TaskID

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    stack.callback(bar.stop)
    shown: dict[str, TaskID] = {}

    def update(what: str, done: int, total: int | None) -> None:
        if what not in shown:
            for earlier in bar.task_ids:
                bar.remove_task(earlier)
            shown.clear()
            shown[what] = bar.add_task(what, total=total)
            bar.start()
        bar.update(shown[what], completed=done)

    project.on_progress = update
