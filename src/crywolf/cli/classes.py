"""The command that redefines classes, from a file or from a project."""

from typing import Annotated, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf.cli import options, session, terminal
from crywolf.cli.outputs import PRINTED, Outputs, answer, check_distinct, drafts


def classes(
    items: Annotated[
        str | None, Parameter(help="A table with each item's label and features. Else the project.")
    ] = None,
    /,
    *,
    matrix: Annotated[
        str | None,
        Parameter(help="Classes by classes, from -1 (keep apart) to +1 (merge).", metavar="FILE"),
    ] = None,
    n_classes: Annotated[
        int | None, Parameter(help="How many new classes. By default it is chosen.", metavar="N")
    ] = None,
    confidence: options.Confidence = 0.95,
    seed: Annotated[int, Parameter(help="For the sample and the folds.", metavar="N")] = 0,
    use: Annotated[list[str] | None, options.reading("The feature columns.", "A,B,C")] = None,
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
    given |= {"use": options.names(use), "confidence": confidence}
    place, pages = session.Place(project=project), [] if page is None else [page]
    reads = [path for path in (*place.inputs(items), matrix) if path]
    for path in pages:
        from crywolf.report.page import check_report_name

        check_report_name(path)
        check_distinct(reads, [path] if outputs.report is None else [outputs.report, path])

    def proposed() -> Any:
        if items:
            place.require_unused()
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
