"""Commands that learn from a file or a project: wrong labels, hidden positives and new classes."""

from dataclasses import replace
from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import PRINTED, Outputs, answer, check_distinct, drafts
from crywolf.cli.work import switch, valued

Use = Annotated[options.Names, options.reading("The columns or fields to learn from.", "A,B,C")]
Items = Annotated[
    str | None, Parameter(help="A table of labels, with texts or numbers. Else the project.")
]
Seed = Annotated[int, valued("Another seed gives other folds and samples.", "N")]


def suspects(
    labels: Annotated[
        str | None,
        Parameter(
            help="A table of labels, with probabilities, texts or numbers. Else the project."
        ),
    ] = None,
    probabilities: Annotated[
        str | None, Parameter(help="A table with a column for each class, if they are apart.")
    ] = None,
    /,
    *,
    queue: Annotated[
        int | None, valued("Send this many of a project's worst for a blind second look.", "N")
    ] = None,
    labelled: Annotated[str | None, valued("Queue only items with this label.", "CLASS")] = None,
    overlap: Annotated[int | None, valued("How many raters see each of those.", "N")] = None,
    seed: Seed = 0,
    use: Use = None,
    classes: Annotated[
        options.Names, options.reading("The classes of columns headed 0, 1, 2.", "A,B,C")
    ] = None,
    positive: options.Positive = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    out: Annotated[str | None, options.output("Save every item, the worst first.")] = None,
    noise: Annotated[str | None, options.output("Save the noise between classes.")] = None,
    rule: session.Rule = None,
    project: session.Location = None,
    outputs: Outputs = PRINTED,
) -> None:
    """The labels most likely to be wrong, and what they should be.

    It takes a model's out-of-fold probabilities, with a column for each class, or else learns from
    the texts or numbers. In a project, --queue sends each doubt to an invited rater who has not
    rated that item, or with only one expert, back to them without their label.
    """
    given: dict[str, Any] = {"use": use, "seed": seed}
    if queue is None and (overlap, labelled) != (None, None):
        raise cw.CrywolfError("--overlap and --labelled are for a second look.", "Add --queue N.")

    def work() -> Any:
        if labels:
            _require_no_project(project=project, rule=rule, queue=queue)
            reading: dict[str, Any] = {"positive": positive, "columns": options.columns(column)}
            return cw.suspects(
                labels,
                probabilities,
                classes=classes,
                encoding=encoding,
                **reading,
                **given,
            )
        session.require_no_reading(
            classes=classes, positive=positive, column=column, encoding=encoding
        )
        with session.opened(project, rule) as opened:
            found = opened.suspects(**given)
            if queue is None:
                return found
            raters = 1 if overlap is None else overlap
            job = opened.second_look(found, queue, labelled=labelled, overlap=raters)
            return _queued(found, opened, job)

    answer(
        work,
        outputs,
        inputs=[labels or session.file_of(project), probabilities],
        tables=[(out, lambda found: found.with_texts()), (noise, lambda found: found.noise)],
    )


def hidden(
    items: Items = None,
    /,
    *,
    to_check: Annotated[
        str | None, options.output("Save a random sample of the unlabelled items, to label.")
    ] = None,
    check_size: Annotated[
        int | None, valued("The size of that sample. By default 300.", "N")
    ] = None,
    checked: Annotated[str | None, options.reading("That sample, filled in.", "FILE")] = None,
    queue: Annotated[
        int | None, valued("Send a random check of this size to a project's raters.", "N")
    ] = None,
    assume_random: Annotated[bool, switch("Vouch that positives were found at random.")] = False,
    threshold: Annotated[
        float | None, valued("Correct the precision of the scores at this threshold.", "SCORE")
    ] = None,
    model: Annotated[str | None, valued("The model, in a project of several.", "NAME")] = None,
    confidence: options.Confidence = 0.95,
    seed: Seed = 0,
    use: Use = None,
    positive: options.Positive = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    out: Annotated[
        str | None, options.output("Save the unlabelled items, the likeliest first.")
    ] = None,
    rule: session.Rule = None,
    project: session.Location = None,
    outputs: Outputs = PRINTED,
) -> None:
    """How many positives the experts missed, and which.

    The labels alone give a ranking and a lower bound. For an estimate, save a random sample with
    --to-check, have it labelled with care, and run the same command with --checked. In a project,
    --queue sends the sample to the raters.
    """
    given: dict[str, Any] = {"use": use, "seed": seed, "threshold": threshold}
    given |= {"assume_random": assume_random, "confidence": confidence}
    size = () if check_size is None else (check_size,)
    if size and to_check is None:
        raise cw.CrywolfError("--check-size is for a sample to save.", "Add --to-check FILE.")

    def work() -> Any:
        if items:
            _require_no_project(project=project, rule=rule, queue=queue, model=model)
            reading: dict[str, Any] = {"positive": positive, "columns": options.columns(column)}
            return cw.hidden_positives(
                items, checked=checked, encoding=encoding, **reading, **given
            )
        session.require_no_reading(
            positive=positive, column=column, encoding=encoding, checked=checked, to_check=to_check
        )
        with session.opened(project, rule) as opened:
            found = opened.hidden_positives(model=model, **given)
            if queue is None:
                return found
            return _queued(found, opened, opened.check_hidden(found, queue))

    answer(
        work,
        outputs,
        inputs=[items or session.file_of(project), checked],
        tables=[
            (out, lambda found: found.with_texts()),
            (to_check, lambda found: found.to_check(*size)),
        ],
    )
    if to_check:
        terminal.note(
            f"Next: fill in the labels of {to_check} from the top. Then run this again with "
            f"--checked {to_check} in place of --to-check."
        )


def classes(
    items: Items = None,
    /,
    *,
    matrix: Annotated[
        str | None, valued("Classes by classes, from -1 (keep apart) to +1 (merge).", "FILE")
    ] = None,
    n_classes: Annotated[
        int | None, valued("How many new classes. By default it is chosen.", "N")
    ] = None,
    confidence: options.Confidence = 0.95,
    seed: Seed = 0,
    use: Use = None,
    column: options.Column = None,
    encoding: options.Encoding = None,
    page: Annotated[
        str | None, options.output("Write an .html page on which to fill in the matrix.")
    ] = None,
    save_matrix: Annotated[
        str | None, options.output("Save the matrix, to fill in as a spreadsheet.")
    ] = None,
    out: Annotated[str | None, options.output("Save each item's new label.")] = None,
    mapping: Annotated[
        str | None, options.output("Save the flows from old classes to new ones.")
    ] = None,
    project: session.Location = None,
    outputs: Outputs = PRINTED,
) -> None:
    """Merge and split classes, by the features and an expert's matrix.

    Run it with --page or --save-matrix, have the expert fill that in, and pass it back as
    --matrix. On the diagonal, -1 splits a class. It only proposes, and changes no label.
    """
    given: dict[str, Any] = {"constraints": matrix, "n_classes": n_classes, "seed": seed}
    given |= {"use": use, "confidence": confidence}
    pages = [] if page is None else [page]
    reads = [path for path in (items or session.file_of(project), matrix) if path]
    for path in pages:
        from crywolf.report.page import check_report_name

        check_report_name(path)
        check_distinct(reads, [path] if outputs.report is None else [outputs.report, path])

    def proposed() -> Any:
        if items:
            _require_no_project(project=project)
            return cw.redefine_classes(
                items, columns=options.columns(column), encoding=encoding, **given
            )
        session.require_no_reading(column=column, encoding=encoding)
        with session.opened(project) as opened:
            opened.on_progress("Redefining the classes", 0, None)
            return opened.redefine_classes(**given)

    with drafts(pages) as draft:

        def work() -> Any:
            found = proposed()
            for path in pages:
                cw.write_matrix_page(found, draft[path])
            return found

        tables = [
            (out, lambda found: found.items),
            (mapping, lambda found: found.mapping),
            (save_matrix, lambda found: found.matrix()),
        ]
        answer(work, outputs, inputs=[*reads, *pages], tables=tables)
    terminal.note(*(f"Wrote {path}" for path in pages))
    if not (matrix or page or save_matrix):
        terminal.note("To say which classes to merge, split or keep apart, add: --page matrix.html")


def _require_no_project(**given: object) -> None:
    options.refuse("is for a project, and a file is named", "Give one or the other.", **given)


def _queued(found: Any, project: Any, name: str) -> Any:
    notes = next(job for job in project.jobs() if job.name == name).plan.notes
    start = f"{name} is queued. Have the raters answer: crywolf serve"
    return replace(found, notes=(*found.notes, *notes, start))
