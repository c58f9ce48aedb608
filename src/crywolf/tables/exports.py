"""Another tool's export in, and a batch out for the tool that the file's name asks for."""

from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

from crywolf.data.roles import Columns, plain_name
from crywolf.data.series import takes_series
from crywolf.data.sources import read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.tools.export import Export, export_of
from crywolf.tools.registry import WRITERS, recognised, tool_for
from crywolf.tools.tool import Batch as Batch
from crywolf.tools.tool import Tool


@dataclass(frozen=True)
class Written:
    """The files that were saved, and what to do with them, in a sentence or two."""

    tool: str
    paths: tuple[Path, ...]
    next_step: str


def write_batch(batch: Batch, path: str | PathLike[str], tool: str | None = None) -> Written:
    """Save `.json` for Label Studio, `.jsonl` for Prodigy, or `.xlsx`, `.csv` or `.tsv`.

    Or name the `tool`: "argilla" and "toloka" take `.json`, "doccano" `.jsonl`, and "mturk" `.csv`.
    A tool's labelling setup is saved beside its tasks, under the same name with another ending.

    >>> import polars as pl
    >>> items = pl.DataFrame({"item": ["007"], "text": ["Buy followers"]})
    >>> written = write_batch(Batch(name="launch", items=items, classes=["spam", "ok"]), "a.json")
    >>> written.tool, [path.name for path in written.paths]
    ('Label Studio', ['a.json', 'a.xml'])
    """
    target = Path(path)
    chosen = _writer(target, tool)
    assert chosen.write is not None
    if batch.marks_spans and not chosen.marks_spans:
        raise CrywolfError(
            f"Spans cannot be marked in a {'batch for ' * (tool is not None)}{chosen.name}.",
            "Write a .json file for Label Studio, or a .jsonl file for Prodigy.",
        )
    if tool_for(batch.fields):  # With these fields, the answers would pass for that tool's export.
        batch = replace(batch, items=batch.items.rename({n: f"{n} (field)" for n in batch.fields}))
    paths, next_step = chosen.write(batch, target)
    if batch.withheld:
        next_step += f" To keep the batch blind, it does not show {listing(batch.withheld)}."
    return Written(chosen.name, tuple(paths), next_step)


def _writer(path: Path, name: str | None) -> Tool:
    suffix = path.suffix.lower()
    if name is None:
        usual = [WRITERS[each] for each in ("label-studio", "prodigy", "spreadsheet")]
        if found := [tool for tool in usual if suffix in tool.suffixes]:
            return found[0]
        endings = (f"{' or '.join(each.suffixes)} ({each.name})" for each in usual)
        raise CrywolfError(
            f"The name {path} does not say which tool the batch is for.",
            f"End it with {', '.join(endings)}. For another, add {option('tool')}.",
        )
    key = plain_name(name)
    found = [t for n, t in WRITERS.items() if key in (plain_name(n), plain_name(t.name))]
    if not found:
        raise CrywolfError(f"There is no tool {listing([name])}.", f"Use {listing(list(WRITERS))}.")
    if suffix not in found[0].suffixes:
        raise CrywolfError(
            f"{path} is no name for a batch for {found[0].name}.",
            f"End it with {' or '.join(found[0].suffixes)}.",
        )
    return found[0]


@takes_series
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
