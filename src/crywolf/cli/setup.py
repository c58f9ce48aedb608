"""Commands that start a project, change its settings and import into it."""

import json as json_text
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.options import UNPRICED, CostOptions
from crywolf.cli.outputs import show
from crywolf.cli.work import switch, valued


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Choices:
    """A project's settings."""

    classes: Annotated[options.Names, valued("What raters choose from.", "A,B,C")] = None
    positive: Annotated[
        options.Choice, valued("The class that the model looks for. One or several.", "CLASS")
    ] = None
    rules: Annotated[
        options.Names, valued("In place of classes, rules to ask on one card.", "A,B,C")
    ] = None
    title: Annotated[
        str | None, valued("The heading of the report and the labelling page.", "TEXT")
    ] = None
    question: Annotated[str | None, valued("What raters are asked of each card.", "TEXT")] = None
    guidelines: Annotated[str | None, valued("A text file for raters to consult.", "FILE")] = None
    show: Annotated[
        options.Names, valued("The fields that raters see. By default none.", "A,B,C")
    ] = None
    images: Annotated[str | None, valued("The folder of local images.", "FOLDER")] = None
    blur: Annotated[
        bool | None, Parameter(help="Hide each card until the rater asks.", negative="--no-blur")
    ] = None
    lease: Annotated[
        float | None, valued("How long a rater holds a task. By default 600.", "SECONDS")
    ] = None

    def keywords(self) -> dict[str, Any]:
        """Those that were given, as the library takes them."""
        read = {"guidelines": self.guidelines and _text_in(self.guidelines)}
        return {name: value for name, value in (vars(self) | read).items() if value is not None}


_USUAL = Choices()


def init(
    decisions: Annotated[
        str | None, Parameter(help="A sheet of past decisions to start from.")
    ] = None,
    /,
    *,
    choices: Choices = _USUAL,
    column: options.Column = None,
    lower_is_positive: options.LowerIsPositive = False,
    encoding: options.Encoding = None,
    prices: CostOptions = UNPRICED,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Start a project, in which to collect labels.

    A sheet of past decisions is read as by `crywolf add decisions`. Every setting can be changed
    later with `crywolf settings`.
    """
    chosen = {**choices.keywords(), "costs": prices.costs()}
    reading: dict[str, Any] = {"lower_is_positive": lower_is_positive, "encoding": encoding}
    if decisions is None:
        session.require_no_reading(column=column, **reading)
        cw.Project.create(project, **chosen).close()
    else:
        added = session.confirmed(
            lambda columns: cw.Project.start(
                decisions, project, columns=columns, **reading, **chosen
            ),
            options.columns(column),
        )
    with cw.Project.open(project) as made:
        if json:
            found = {"project": made.location, **(added.to_dict() if decisions else {})}
            terminal.say(json_text.dumps(found))
        else:
            terminal.say(f"Started a project at {made.location}.")
            if decisions:
                show(added, as_json=False)
        session.tell_next(made.next_step())


def settings(
    *,
    choices: Choices = _USUAL,
    prices: CostOptions = UNPRICED,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Show or change a project's classes, guidelines, prices and other settings.

    With a volume and prices, `status` and `report` give what a study's threshold saves. A class
    that is in use cannot be removed.
    """
    from crywolf.results import Table

    with session.opened(project) as opened:
        changes = choices.keywords()
        if costs := prices.costs(opened.settings.costs):
            changes["costs"] = costs
        now = asdict(opened.configure(**changes) if changes else opened.settings)
        step = opened.next_step()
    del now["inferred"]
    flat = {**now, **(now["costs"] or {}), "costs": None}
    rows = [(name.replace("_", "-"), _shown(value)) for name, value in flat.items() if value]
    table = Table("Settings", ("Name", "Value"), rows)
    terminal.say(json_text.dumps(now) if json else table.as_text())
    session.tell_next(step)


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(value)[:80]
    return f"{value:,.10g}" if isinstance(value, float) else str(value)[:80]


def _text_in(path: str) -> str:
    from crywolf.data.formats.encodings import as_utf8, encoding_of

    try:
        with Path(path).expanduser().open("rb") as file:
            text = as_utf8(file, path, encoding_of(file, path, None) or "utf-8")
            return b"".join(text).decode("utf-8-sig")
    except (OSError, RuntimeError) as error:
        raise cw.CrywolfError(f"Cannot read {path}: {error}.", "Check the file's name.") from None
    except cw.CrywolfError:
        hint = "Save the guidelines as a .txt file, in UTF-8."
        raise cw.CrywolfError(f"{path} is not plain text.", hint) from None


add = App(name="add", help="Add decisions, items, scores, ratings or more to a project.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Adding:
    """What every import takes."""

    column: options.Column = None
    encoding: options.Encoding = None
    replace: Annotated[bool, switch("Correct the project where the file differs.")] = False
    project: session.Location = None
    json: options.Json = False

    def run(self, method: str, *files: str, rule: str | None = None, **more: object) -> None:
        given = {"columns": options.columns(self.column), "encoding": self.encoding, **more}
        for file in files:
            with session.opened(self.project) as project:
                done = getattr(project.through(rule), method)(file, replace=self.replace, **given)
                step = project.next_step()
            show(done, as_json=self.json)
        session.tell_next(step)


_PLAINLY = Adding()
Rule = Annotated[str | None, options.reading("The one rule to add, in a project of rules.", "NAME")]


@add.command(sort_key=-1)
def decisions(
    file: Annotated[str, Parameter(help="A table with a row for each past decision.")],
    /,
    *,
    model: Annotated[str | None, valued("The model's name.", "NAME")] = None,
    lower_is_positive: options.LowerIsPositive = False,
    rule: Rule = None,
    adding: Adding = _PLAINLY,
) -> None:
    """One sheet of past decisions, with their items and the model's scores.

    It needs the columns item, rater and label, and may have text and score. Where its own names
    do not say which is which, you are offered the likely ones.
    """
    session.confirmed(
        lambda columns: adding.run(
            "add_decisions",
            file,
            rule=rule,
            model=model,
            columns=columns,
            lower_is_positive=lower_is_positive,
        ),
        options.columns(adding.column),
    )


@add.command(sort_key=0)
def items(
    file: Annotated[str, Parameter(help="A table with an id, and a text or image, in each row.")],
    /,
    *more: Annotated[str, Parameter(help="More files, such as other databases' references.")],
    adding: Adding = _PLAINLY,
) -> None:
    """The things to judge. Raters see their text and image, and no other column.

    Several files are added in turn, up to the first that is refused. With --json, each has a line.
    """
    adding.run("add_items", file, *more)


@add.command(sort_key=1)
def scores(
    file: Annotated[str, Parameter(help="A table with a score for each item, or with spans.")],
    /,
    *,
    model: Annotated[str | None, valued("The model's name, or one of the file's.", "NAME")] = None,
    missing: Annotated[
        Literal["error", "drop", "review"], options.reading("For items with no score.", "RULE")
    ] = "error",
    offsets: Annotated[
        Literal["characters", "utf16"], options.reading("What the spans' offsets count.", "UNIT")
    ] = "characters",
    lower_is_positive: options.LowerIsPositive = False,
    extract: options.Extract = None,
    rule: Rule = None,
    adding: Adding = _PLAINLY,
) -> None:
    """A model's scores, or its spans if the table has the columns start and end."""
    reading = {
        "missing": missing,
        "lower_is_positive": lower_is_positive,
        "extract": options.extract(extract),
    }
    adding.run("add_scores", file, rule=rule, model=model, utf16=offsets == "utf16", **reading)


@add.command(sort_key=2)
def ratings(
    file: Annotated[
        str, Parameter(help="A table of ratings, another tool's export, or a folder of them.")
    ],
    /,
    *,
    random_sample: Annotated[
        bool, switch("You drew these items at random, so a threshold may rest on them.")
    ] = False,
    queue: Annotated[
        bool, switch("A queue chose these items. They count beside a random sample.")
    ] = False,
    random_rows: Annotated[
        str | None, valued("These rows are random, and a queue chose the rest.", "COLUMN=VALUE")
    ] = None,
    job: Annotated[str | None, valued("They answer this audit's or study's tasks.", "NAME")] = None,
    rater: Annotated[
        str | None, options.reading("Who gave those that name nobody.", "NAME")
    ] = None,
    raters: options.Raters = None,
    blank: Annotated[
        Literal["unknown", "negative"] | None,
        options.reading("What a blank label means. Unknown ones are left out.", "MEANING"),
    ] = None,
    human_labels: options.HumanLabels = False,
    rule: Rule = None,
    adding: Adding = _PLAINLY,
) -> None:
    """Past decisions, a labelled random sample, or the answers to a batch."""
    whose = {"rater": rater, "raters": raters}
    drawn = {"random_sample": random_sample, "random_rows": random_rows, "queue": queue}
    read = {"blank": blank, "human_labels": human_labels}
    adding.run("add_ratings", file, rule=rule, job=job, **drawn, **read, **whose)


@add.command(sort_key=3)
def gold(
    file: Annotated[str, Parameter(help="A table of items and their true labels.")],
    /,
    *,
    rule: Rule = None,
    adding: Adding = _PLAINLY,
) -> None:
    """True labels, from which a study draws its gold questions."""
    adding.run("add_gold", file, rule=rule)


@add.command(sort_key=4)
def split(
    file: Annotated[str, Parameter(help="A table with each item's side: train or test.")],
    /,
    *,
    adding: Adding = _PLAINLY,
) -> None:
    """A split that you made yourself."""
    adding.run("add_split", file)
