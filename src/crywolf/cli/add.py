"""Commands that import into a project."""

from dataclasses import dataclass
from typing import Annotated, Literal

from cyclopts import App, Parameter

from crywolf.cli import options, session
from crywolf.cli.outputs import show

add = App(name="add", help="Add decisions, items, scores, ratings or more to a project.")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Adding:
    """What every import takes."""

    column: options.Column = None
    encoding: options.Encoding = None
    replace: Annotated[
        bool, Parameter(help="Correct the project where the file differs.", show_default=False)
    ] = False
    project: session.Location = None
    json: options.Json = False

    def run(self, method: str, file: str, **more: object) -> None:
        given = {"columns": options.columns(self.column), "encoding": self.encoding, **more}
        with session.opened(self.project) as project:
            done = getattr(project, method)(file, replace=self.replace, **given)
            step = project.next_step()
        show(done, as_json=self.json)
        session.tell_next(step)


_USUAL = Adding()


@add.command(sort_key=-1)
def decisions(
    file: Annotated[str, Parameter(help="A table with a row for each past decision.")],
    /,
    *,
    model: Annotated[str | None, Parameter(help="The model's name.", metavar="NAME")] = None,
    lower_is_positive: options.LowerIsPositive = False,
    adding: Adding = _USUAL,
) -> None:
    """One sheet of past decisions, with their items and the model's scores.

    It needs the columns item, rater and label, and may have text and score. Where its own names
    do not say which is which, you are offered the likely ones.
    """
    session.confirmed(
        lambda columns: adding.run(
            "add_decisions", file, model=model, columns=columns, lower_is_positive=lower_is_positive
        ),
        options.columns(adding.column),
    )


@add.command(sort_key=0)
def items(
    file: Annotated[str, Parameter(help="A table with an id, and a text or image, in each row.")],
    /,
    *,
    adding: Adding = _USUAL,
) -> None:
    """The things to judge. Raters see their text and image, and no other column."""
    adding.run("add_items", file)


@add.command(sort_key=1)
def scores(
    file: Annotated[str, Parameter(help="A table with a score for each item, or with spans.")],
    /,
    *,
    model: Annotated[
        str | None, Parameter(help="The model's name, or one of the file's.", metavar="NAME")
    ] = None,
    missing: Annotated[
        Literal["error", "drop", "review"], options.reading("For items with no score.", "RULE")
    ] = "error",
    offsets: Annotated[
        Literal["characters", "utf16"], options.reading("What the spans' offsets count.", "UNIT")
    ] = "characters",
    lower_is_positive: options.LowerIsPositive = False,
    adding: Adding = _USUAL,
) -> None:
    """A model's scores, or its spans if the table has the columns start and end."""
    reading = {"missing": missing, "lower_is_positive": lower_is_positive}
    adding.run("add_scores", file, model=model, utf16=offsets == "utf16", **reading)


@add.command(sort_key=2)
def ratings(
    file: Annotated[
        str, Parameter(help="A table of ratings, another tool's export, or a folder of them.")
    ],
    /,
    *,
    random_sample: Annotated[
        bool,
        Parameter(
            help="You drew these items at random, so a threshold may rest on them.",
            show_default=False,
        ),
    ] = False,
    job: Annotated[
        str | None, Parameter(help="They answer this audit's or study's tasks.", metavar="NAME")
    ] = None,
    rater: Annotated[
        str | None, options.reading("Who gave those that name nobody.", "NAME")
    ] = None,
    raters: options.Raters = None,
    blank: Annotated[
        Literal["unknown", "negative"] | None,
        options.reading("What a blank label means. Unknown ones are left out.", "MEANING"),
    ] = None,
    human_labels: options.HumanLabels = False,
    adding: Adding = _USUAL,
) -> None:
    """Past decisions, a labelled random sample, or the answers to a batch."""
    whose = {"rater": rater, "raters": options.names(raters)}
    drawn = {"random_sample": random_sample, "blank": blank, "human_labels": human_labels}
    adding.run("add_ratings", file, job=job, **drawn, **whose)


@add.command(sort_key=3)
def gold(
    file: Annotated[str, Parameter(help="A table of items and their true labels.")],
    /,
    *,
    adding: Adding = _USUAL,
) -> None:
    """True labels, from which a study draws its gold questions."""
    adding.run("add_gold", file)


@add.command(sort_key=4)
def split(
    file: Annotated[str, Parameter(help="A table with each item's side: train or test.")],
    /,
    *,
    adding: Adding = _USUAL,
) -> None:
    """A split that you made yourself."""
    adding.run("add_split", file)
