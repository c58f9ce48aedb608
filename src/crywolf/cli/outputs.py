"""What a command hands back: its files, all or none, and then its printed answer."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

import crywolf as cw
from crywolf import renderer
from crywolf.cli import options, terminal

if TYPE_CHECKING:
    from crywolf.results import Result


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """The output options of a command whose result has a picture."""

    json: options.Json = False
    report: options.Report = None
    chart: options.Chart = None


PRINTED = Outputs()
EXIT_CODES = {None: 0, "met": 0, "not_met": 1, "undecided": 3}


def answer(
    work: Callable[[], Any],
    outputs: Outputs,
    *,
    inputs: Sequence[str | None],
    tables: Sequence[tuple[str | None, Callable[[Any], Any]]] = (),
    shown: Callable[[Any], Sequence[Result]] = lambda result: [result],
    policy: str | None = None,
) -> Any:
    """Check the outputs, do the `work`, write the files, print the answer and return the result.

    `inputs` are the files read. Each of `tables` is a path, or None where it was not asked for,
    and how to get its frame from the result. `shown` gives the results for the report, of which
    the first is printed. `policy` is where to save the result's policy.
    """
    if outputs.report is not None or outputs.chart is not None:
        renderer.start()  # Before the other imports, which take about as long.
    from crywolf.data.formats.files import write_table

    frames = {path: frame_of for path, frame_of in tables if path is not None}
    named = (outputs.report, outputs.chart, policy, *(path for path, _ in tables))
    reads, writes = [p for p in inputs if p], [p for p in named if p is not None]
    check_distinct(reads, writes)
    _check_formats(outputs)
    with drafts(writes) as draft:
        for path in frames:
            write_table(_no_rows(), draft[path])  # Refuses an unknown format before the work.
        result = work()
        results = shown(result)
        for path, frame_of in frames.items():
            write_table(frame_of(result), draft[path])
        if policy is not None:
            _policy_of(result).save(draft[policy])
        if outputs.chart is not None:
            cw.save_chart(
                results[0] if hasattr(results[0], "chart") else result, draft[outputs.chart]
            )
        if outputs.report is not None:
            command = shareable_command(terminal.typed.get(), [*reads, *writes])
            cw.write_report(results, draft[outputs.report], command=command)
    show(results[0], as_json=outputs.json)
    terminal.note(*(f"Wrote {path}" for path in writes))
    return result


def _policy_of(result: Any) -> Any:
    try:
        return result.policy()
    except cw.CrywolfError as error:
        rest = "Nothing was written. For the figures, run it again without --policy."
        raise cw.CrywolfError(error.problem, f"{error.hint} {rest}") from None


def show(result: Result, *, as_json: bool) -> None:
    """The answer on standard output; its notes and what became of each row on standard error."""
    terminal.say(json.dumps(result.to_dict(), allow_nan=False) if as_json else result.as_text())
    terminal.note(*(f"Note: {note}" for note in result.notes), *map(str, result.inputs))


@contextmanager
def drafts(paths: Sequence[str]) -> Iterator[Mapping[str, Path]]:
    """A draft for each path. They take their places only once all have been written."""
    from crywolf.data.saving import replacing

    found: dict[str, Path] = {}
    try:
        with ExitStack() as stack:
            for path in paths:
                found[path] = stack.enter_context(replacing(path))
                found[path].write_bytes(b"")  # Fails now if the file is read-only.
            yield found
    except cw.CrywolfError as error:
        problem = error.problem
        for path, draft in found.items():
            problem = problem.replace(str(draft), path)
        raise cw.CrywolfError(problem, error.hint) from error


def shareable_command(words: Sequence[str], paths: Sequence[str]) -> list[str]:
    """The command for a report, with nothing in its `paths` that maps out this machine."""
    from crywolf.report.page import shareable

    def shortened(word: str) -> str:
        flag, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
        return flag + equals + (shareable(value) if value in paths else value)

    return ["crywolf", *map(shortened, words)]


def _no_rows() -> Any:
    import polars as pl

    return pl.DataFrame(schema={"item": pl.String})


def _check_formats(outputs: Outputs) -> None:
    if outputs.report is not None:
        from crywolf.report.page import check_report_name

        check_report_name(outputs.report)
    if outputs.chart is not None:
        from crywolf.report.pictures import picture_format

        picture_format(outputs.chart)


def check_distinct(reads: Sequence[str], writes: Sequence[str]) -> None:
    # `book.xlsx#Sheet` reads book.xlsx.
    taken = {
        _identity(path): "an input" for each in reads for path in (each, each.rsplit("#", 1)[0])
    }
    for path in writes:
        if (identity := _identity(path)) in taken:
            raise cw.CrywolfError(
                f"Writing {path} would overwrite {taken[identity]}.", "Give it a name of its own."
            )
        taken[identity] = "another output"


def _identity(path: str) -> object:
    """Equal for two names of one file, through links and letter case too."""
    real = os.path.realpath(os.path.expanduser(path))  # noqa: PTH111 (Path's version can raise)
    try:
        status = Path(real).stat()
    except OSError:
        return real
    return status.st_dev, status.st_ino


def itemised(
    work: Callable[[], Any], out: str | None, *, json: bool, inputs: Sequence[str | None]
) -> None:
    """`out` is a file, or the URL of a new table on the Spark server that the items are on."""
    from crywolf.data.engines import is_spark_url, without_secrets

    if not is_spark_url(out):
        answer(work, Outputs(json=json), inputs=inputs, tables=[(out, lambda found: found.local())])
        return

    def saved() -> Any:
        (found := work()).save(out)
        return found

    answer(saved, Outputs(json=json), inputs=inputs)
    terminal.note(f"Wrote {without_secrets(out)}")
