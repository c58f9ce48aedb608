"""Another tool's export in, and a batch out for the tool that the file's name asks for."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from crywolf.data.roles import Columns
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing
from crywolf.tools import label_studio_batch, prodigy_batch, spreadsheet_batch
from crywolf.tools.batch import Batch
from crywolf.tools.export import Export
from crywolf.tools.reading import export_of
from crywolf.tools.recognising import recognised

_WRITERS = {
    ".json": ("Label Studio", label_studio_batch.write),
    ".jsonl": ("Prodigy", prodigy_batch.write),
    **dict.fromkeys((".xlsx", ".csv", ".tsv"), ("spreadsheet", spreadsheet_batch.write)),
}


@dataclass(frozen=True)
class Written:
    """The files that were saved, and what to do with them, in a sentence or two."""

    tool: str
    paths: tuple[Path, ...]
    next_step: str


def write_batch(batch: Batch, path: str | PathLike[str]) -> Written:
    """Save `.json` for Label Studio, `.jsonl` for Prodigy, or `.xlsx`, `.csv` or `.tsv`.

    Label Studio's labelling setup is saved beside its tasks, under the same name with `.xml`.
    """
    target = Path(path)
    if target.suffix.lower() not in _WRITERS:
        raise CrywolfError(
            f"The name {path} does not say which tool the batch is for.",
            "End it with .json for Label Studio, .jsonl for Prodigy, or .xlsx, .csv or .tsv.",
        )
    tool, write = _WRITERS[target.suffix.lower()]
    paths, next_step = write(batch, target)
    if batch.withheld:
        next_step += f" To keep the batch blind, it does not show {listing(batch.withheld)}."
    return Written(tool, tuple(paths), next_step)


def read_export(
    source: object,
    *,
    columns: Columns | None = None,
    rater: str | None = None,
    spans: bool | None = None,
) -> Export | None:
    """Read a labelling tool's export or a filled-in batch; None for an ordinary table.

    `source` is anything that `read_table` takes, its `Sheet` included. In `columns`, `label` names
    the question, and `item`, `text`, `group` and `gold` name keys of the tasks' data. `rater` gave
    the answers that name nobody. `spans` says whether spans or classes are wanted; by default,
    classes if there are any.
    """
    sheet = read_table(source, columns=columns, name="the export")
    form = recognised(sheet)
    return None if form is None else export_of(sheet, form, rater, spans)
