"""Commands that start a project and change its settings."""

import json as json_text
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal


def _setting(about: str, metavar: str) -> Parameter:
    return Parameter(help=about, metavar=metavar)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Choices:
    """A project's settings."""

    classes: Annotated[list[str] | None, _setting("What raters choose from.", "A,B,C")] = None
    positive: Annotated[
        list[str] | None,
        _setting("The class that the model looks for. Repeat for several.", "CLASS"),
    ] = None
    title: Annotated[str | None, _setting("The heading of the labelling page.", "TEXT")] = None
    question: Annotated[str | None, _setting("What raters are asked of each card.", "TEXT")] = None
    guidelines: Annotated[str | None, _setting("A text file for raters to consult.", "FILE")] = None
    show: Annotated[
        list[str] | None, _setting("The fields that raters see. By default none.", "A,B,C")
    ] = None
    images: Annotated[str | None, _setting("The folder of local images.", "FOLDER")] = None
    blur: Annotated[
        bool | None, Parameter(help="Hide each card until the rater asks.", negative="--no-blur")
    ] = None
    lease: Annotated[
        float | None, _setting("How long a rater holds a task. By default 600.", "SECONDS")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Those that were given, as the library takes them."""
        read = {
            "classes": options.names(self.classes),
            "show": options.names(self.show),
            "guidelines": self.guidelines and _text_in(self.guidelines),
        }
        return {name: value for name, value in (vars(self) | read).items() if value is not None}


_USUAL = Choices()


def init(
    *, choices: Choices = _USUAL, project: session.Location = None, json: options.Json = False
) -> None:
    """Start a project, in which to collect labels."""
    with cw.Project.create(project, **choices.keywords()) as made:
        said = f"Started a project at {made.location}.\nNext: {made.status().next_step}"
        terminal.say(json_text.dumps({"project": made.location}) if json else said)


def settings(
    *, choices: Choices = _USUAL, project: session.Location = None, json: options.Json = False
) -> None:
    """Show or change a project's classes, guidelines and other settings."""
    from crywolf.results import Table

    with session.opened(project) as opened:
        changes = choices.keywords()
        now = asdict(opened.configure(**changes) if changes else opened.settings)
    del now["inferred"]
    rows = [
        (name, (", ".join(value) if isinstance(value, tuple) else str(value or ""))[:80])
        for name, value in now.items()
    ]
    shown = Table("Settings", ("Name", "Value"), rows).as_text()
    terminal.say(json_text.dumps(now) if json else shown)


def _text_in(path: str) -> str:
    from charset_normalizer import from_bytes

    try:
        data = Path(path).expanduser().read_bytes()
    except (OSError, RuntimeError) as error:
        raise cw.CrywolfError(f"Cannot read {path}: {error}.", "Check the file's name.") from None
    found = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if found is None:
        raise cw.CrywolfError(f"{path} is not plain text.", "Save the guidelines as a .txt file.")
    return str(found)
