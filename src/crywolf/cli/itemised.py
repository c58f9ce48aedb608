"""The answer of a command whose `--out` has a row for every item."""

from collections.abc import Callable, Sequence
from typing import Any

from crywolf.cli import terminal
from crywolf.cli.outputs import Outputs, answer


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
