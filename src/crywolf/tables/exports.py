"""Another tool's export in, and a batch out for the tool that the file's name asks for."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from crywolf.data.roles import Columns
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing
from crywolf.tools.export import Export, export_of
from crywolf.tools.registry import TOOLS, recognised, tool_for
from crywolf.tools.tool import Batch as Batch


@dataclass(frozen=True)
class Written:
    """The files that were saved, and what to do with them, in a sentence or two."""

    tool: str
    paths: tuple[Path, ...]
    next_step: str


def write_batch(batch: Batch, path: str | PathLike[str]) -> Written:
    """Save `.json` for Label Studio, `.jsonl` for Prodigy, or `.xlsx`, `.csv` or `.tsv`.

    Label Studio's labelling setup is saved beside its tasks, under the same name with `.xml`.

    >>> import polars as pl
    >>> items = pl.DataFrame({"item": ["007"], "text": ["Buy followers"]})
    >>> written = write_batch(Batch(name="launch", items=items, classes=["spam", "ok"]), "a.json")
    >>> written.tool, [path.name for path in written.paths]
    ('Label Studio', ['a.json', 'a.xml'])
    """
    target = Path(path)
    tool = next((tool for tool in TOOLS if target.suffix.lower() in tool.suffixes), None)
    if tool is None or tool.write is None:
        endings = (f"{' or '.join(each.suffixes)} ({each.name})" for each in TOOLS if each.write)
        raise CrywolfError(
            f"The name {path} does not say which tool the batch is for.",
            f"End it with {', '.join(endings)}.",
        )
    if tool_for(batch.fields):  # With these fields, the answers would pass for that tool's export.
        batch = replace(batch, items=batch.items.rename({n: f"{n} (field)" for n in batch.fields}))
    paths, next_step = tool.write(batch, target)
    if batch.withheld:
        next_step += f" To keep the batch blind, it does not show {listing(batch.withheld)}."
    return Written(tool.name, tuple(paths), next_step)


def read_export(
    source: object,
    *,
    columns: Columns | None = None,
    rater: str | None = None,
    spans: bool | None = None,
    encoding: str | None = None,
) -> Export | None:
    """Read a labelling tool's export or a filled-in batch; None for an ordinary table.

    `source` is anything that `read_table` takes, its `Sheet` included. In `columns`, `label` names
    the question, and `item`, `text`, `group` and `gold` name keys of the tasks' data. `rater` gave
    the answers that name nobody. `spans` says whether spans or classes are wanted; by default,
    classes if there are any. `encoding` names that of a text file, where it is misjudged.

    >>> row = {"HITId": "H1", "WorkerId": "W1", "Input.id": "007", "Answer.verdict": "spam"}
    >>> read_export([row]).ratings.select("item", "rater", "label").rows()
    [('007', 'W1', 'spam')]
    """
    sheet = read_table(source, columns=columns, name="the export", encoding=encoding)
    tool = recognised(sheet)
    return None if tool is None else export_of(sheet, tool, rater, spans)
