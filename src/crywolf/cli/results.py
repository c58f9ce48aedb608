"""Commands that read a project's answers out."""

import json as json_text
import shlex
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import crywolf as cw
from crywolf import renderer
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import Outputs, answer, check_distinct, shareable_command, show
from crywolf.cli.work import Likely, patterns, switch, valued


def status(
    *, rule: session.Rule = None, project: session.Location = None, json: options.Json = False
) -> None:
    """A project's progress, its answer so far, and what to do next.

    For a finished study that is the safe threshold, and with prices in the settings, its saving.
    The JSON has the counts items, raters and ratings.
    """
    with session.opened(project, rule) as opened:
        found = opened.status()
    show(found, as_json=json)


def report(
    file: Annotated[str, Parameter(help="Where to write it.")] = "report.html",
    /,
    *,
    job: Annotated[str | None, valued("One audit or study. By default all.", "NAME")] = None,
    rule: session.Rule = None,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Write a project's report, as one page, and print its main answer."""
    renderer.start()
    check_distinct(list(filter(None, [session.file_of(project)])), [file])
    command = shareable_command(terminal.typed.get(), [file, project or ""])
    with session.opened(project, rule) as opened:
        opened.on_progress("Working out the results", 0, None)
        found = opened.report(file, job, command=command)
    show(found[0], as_json=json)
    terminal.note(f"Wrote {file}")


def export(
    folder: Annotated[str | None, Parameter(help="A new folder for all of the project.")] = None,
    /,
    *,
    format: Annotated[
        Literal["csv", "parquet", "jsonl"], valued("The format of its tables.", "FORMAT")
    ] = "csv",
    to: Annotated[
        str | None, valued("Copy the project whole, to a new file or PostgreSQL.", "FILE|URL")
    ] = None,
    batch: Annotated[
        str | None,
        valued(
            "Write the next tasks: .json for Label Studio, .jsonl for Prodigy, or .xlsx.", "FILE"
        ),
    ] = None,
    tool: Annotated[
        Literal["label-studio", "prodigy", "argilla", "doccano", "toloka", "mturk", "spreadsheet"]
        | None,
        valued("The batch's tool, where the file's name does not say.", "NAME"),
    ] = None,
    size: Annotated[
        int | None, valued("Tasks in the batch. By default 50, or all of a study.", "N")
    ] = None,
    rater: Annotated[
        str | None, valued("Whom the batch is for. In a study, by default one for each.", "NAME")
    ] = None,
    job: session.Job = None,
    take_back: Annotated[bool, switch("Take unanswered batches back.")] = False,
    masked: Annotated[str | None, valued("Write the texts without --likely.", "FILE")] = None,
    likely: Likely = None,
    references: Annotated[
        str | None,
        valued("Write the references with their decisions: .ris, .xlsx or .csv.", "FILE"),
    ] = None,
    included: Annotated[bool, switch("With --references: only the included ones.")] = False,
    project: session.Location = None,
    json: options.Json = False,
) -> None:
    """Write out all of a project, a copy of it, a batch of tasks, masked texts or references.

    A batch never overwrites a file. Its answers come back with `crywolf add ratings`.
    """
    chosen = sum(map(bool, (folder, to, batch, take_back, masked, references)))
    if chosen != 1 or bool(masked) != bool(likely) or (included and not references):
        raise cw.CrywolfError(
            "Say what to export.",
            "Give one of: a FOLDER, --to, --batch, --take-back, --references, or --masked "
            "with --likely.",
        )
    with session.opened(project) as opened:
        if masked:
            tables = [(masked, lambda found: found.items)]
            inputs = [session.file_of(project)]
            answer(
                lambda: opened.masked(patterns(likely)),
                Outputs(json=json),
                inputs=inputs,
                tables=tables,
            )
            return
        if batch:
            written = opened.export_batch(batch, job=job, size=size, rater=rater, tool=tool)
            paths, said = list(written.paths), written.next_step
        elif references:
            check_distinct([session.file_of(project) or ""], [references])
            words = opened.references(references, only_included=included)["included"].to_list()
            yes, no, blank = map(words.count, ("yes", "no", None))
            paths = [Path(references)]
            said = f"It has {yes:,} included, {no:,} excluded and {blank:,} with no decision."
        elif to:
            paths, said = [], f"Copied the project to {opened.copy(to)}. Its links work there too."
        elif folder:
            paths, said = opened.export(folder, format=format), "That is all but the secret links."
        else:
            paths, said = [], f"Tasks back in the queue: {opened.take_back(job):,}."
    text = "\n".join([*(f"Wrote {path}" for path in paths), said])
    found = {"summary": [said], "files": list(map(str, paths))}
    terminal.say(json_text.dumps(found) if json else text)
    if batch:
        several = paths[0].parent.name and len({path.name.split(".")[0] for path in paths}) > 1
        back = shlex.quote(str(paths[0].parent)) if several else "FILE"
        session.tell_next(f"bring the answers back with: crywolf add ratings {back}")
