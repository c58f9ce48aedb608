"""What the logs of evaluation tools share: the columns of their table, and how rows are named."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, NamedTuple

import polars as pl

from crywolf.data.cells import id_texts
from crywolf.data.limits import limit_table
from crywolf.data.roles import plain_name
from crywolf.data.sheet import Origin, Sheet, from_records
from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.results.words import clipped

Record = dict[str, Any]
PASS, FAIL = "pass", "fail"
SYSTEM, EPOCH, JUDGE, ASSERTION = "system", "epoch", "judge_", "assertion_"
REPLY = f"{JUDGE}reply"
OVERALL = f"{JUDGE}overall"
"""The tool's own verdict, from all of the other judges."""
FOR_RATERS = "input", "output"
CASE = "crywolf case"
"""Equal for the rows of one test case, in any file. Where they have no `id`, cases are numbered."""
SET_UP = "crywolf set-up"
"""What tells two systems apart where their `_PARTS` do not."""
_RUN = "crywolf run"
_PARTS = "task_name", "provider", "prompt_label", SET_UP, _RUN
_LONGEST_PART = 60


@dataclass
class Row:
    """The `cells` that a tool's `record` comes to. The account counts it under its `remarks`."""

    record: Record
    cells: Record
    remarks: list[str] = field(default_factory=list)


class Log(NamedTuple):
    """One tool's output. Both functions get a JSON file's records, or its one object in a list."""

    name: str
    recognises: Callable[[Record], bool]
    rows: Callable[[list[Any]], Iterable[Row]]

    def sheet(self, records: list[Any], source: str) -> Sheet:
        try:
            rows = list(self.rows(records))
        except CrywolfError as error:
            raise CrywolfError(f"{source} {error.problem}", error.hint) from None
        except (LookupError, TypeError, AttributeError, ValueError, ArithmeticError) as error:
            raise CrywolfError(
                f"{source} begins as {self.name} does, but some of it has another form.",
                "Give the file as the tool wrote it, or save its rows as a table.",
            ) from error
        run = {_RUN: PurePath(source).stem}
        frame = from_records([row.cells | (run if CASE in row.cells else {}) for row in rows])
        limit_table(*frame.shape, source)
        remarks = Counter(remark for row in rows for remark in row.remarks)
        return Sheet(
            frame=frame,
            account=Account(source, len(rows), len(rows), remarks=dict(remarks)),
            rows=range(1, len(rows) + 1),
            place="result {}".format,
            origin=Origin(self.name, [row.record for row in rows]),
        )


def text_of(content: object) -> str | None:
    """A message's text, whether it is a string or a list of parts. Anything else as JSON."""
    if content is None or isinstance(content, str):
        return content
    if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
        texts = [part["text"] for part in content if isinstance(part.get("text"), str)]
        return "\n".join(texts) or None
    return json.dumps(content, ensure_ascii=False)


def plain_cells(values: Mapping[str, object] | None, prefix: str = "") -> Record:
    """The values that fit in a cell. A path reaches the others."""
    pairs = (values or {}).items()
    return {prefix + key: value for key, value in pairs if not isinstance(value, list | dict)}


def verdict(passed: object) -> str:
    return PASS if passed else FAIL


def as_one_evaluation(sheet: Sheet) -> Sheet:
    """The rows of one or more logs, with an `item` that tells them apart and a `group` for a case.

    A case's epochs, and several systems' answers to it, are not independent items.
    """
    if sheet.origin is None or not sheet.frame.height:
        return sheet
    if CASE not in sheet.frame:
        return _without_retried(sheet)
    frame, systems = sheet.frame, _systems(sheet.frame)
    cases = frame[CASE].cast(pl.String)
    ids = id_texts(frame["id"]) if "id" in frame else cases.clear(len(cases))
    if ids.has_nulls():
        ids = _numbered(cases)
    keys = pl.DataFrame({"group": ids, SYSTEM: systems})
    nth = keys.select(pl.col("group").cum_count().over("group", SYSTEM)).to_series()
    epochs = frame.get_column(EPOCH, default=nth)
    own = [epochs.rename(EPOCH)] * (epochs.n_unique() > 1) + [systems] * (systems.n_unique() > 1)
    lead = [item_names(ids, *own), *[ids.rename("group")] * bool(own), *own]
    parts = [name for name in _PARTS[:3] if name in frame and frame[name].n_unique() > 1]
    rest = frame.drop("id", CASE, EPOCH, *_PARTS, strict=False)
    columns = [*lead, *(frame[name] for name in parts if len(parts) > 1), *_in_one_kind(rest)]
    return replace(sheet, frame=pl.DataFrame({column.name: column for column in columns}))


def _numbered(cases: pl.Series) -> pl.Series:
    distinct = cases.unique(maintain_order=True)
    return cases.replace_strict(distinct, range(1, len(distinct) + 1)).cast(pl.String)


def item_names(cases: pl.Series, *parts: pl.Series) -> pl.Series:
    """`7#2 / new` is the second epoch of the case 7, as the system `new` answered it."""
    names = id_texts(cases)
    for part in parts:
        names = names + ("#" if part.name == EPOCH else " / ") + id_texts(part)
    return names.rename("item")


def with_items_of(judged: Sheet, labels: Sheet) -> Sheet:
    """Labels that name a log's case, epoch and system in a column each, under the log's items."""
    wanted = [name for name in (EPOCH, SYSTEM) if judged.origin and name in judged.frame]
    given = {plain_name(column.name): column for column in labels.frame}
    if not wanted or (ids := labels.ids()) is None:
        return labels
    if id_texts(ids).is_in(judged.frame["item"].implode()).any():
        return labels
    if lacking := [name for name in wanted if name not in given]:
        raise CrywolfError(
            f"{labels.account.source} does not say which {' and '.join(lacking)} of "
            f"{judged.account.source} each label is for.",
            f"Give it the columns id, {', '.join(wanted)} and label; or an item column with names "
            f"such as {judged.frame['item'][0]!r}.",
        )
    parts = [given[name] for name in wanted]
    items = item_names(ids, *map(pl.Series.rename, parts, wanted)).rename(ids.name)
    return replace(labels, frame=labels.frame.with_columns(items).drop(p.name for p in parts))


def _systems(frame: pl.DataFrame) -> pl.Series:
    """Each row's system, named by those of its parts that tell it from another."""
    parts, systems = list[pl.Series](), 1
    for name in (name for name in _PARTS if name in frame):
        texts = frame[name].cast(pl.String).fill_null("")
        short = {text: clipped(" ".join(text.split()), _LONGEST_PART) for text in texts.unique()}
        part = texts.replace_strict(short)
        if (more := pl.DataFrame([*parts, part]).n_unique()) > systems:
            parts, systems = [*parts, part], more
    if not parts:
        return pl.repeat("", frame.height, eager=True).rename(SYSTEM)
    return pl.select(pl.concat_str(parts, separator=" / ").alias(SYSTEM)).to_series()


def _in_one_kind(frame: pl.DataFrame) -> Iterator[pl.Series]:
    """A judge that gives partial credit beside pass and fail gives scores."""
    for column in frame:
        if column.name.startswith((JUDGE, ASSERTION)) and column.dtype == pl.String:
            scores = column.replace({PASS: "1", FAIL: "0"}).cast(pl.Float64, strict=False)
            if scores.count() == column.count() > column.is_in([PASS, FAIL]).sum():
                yield scores
                continue
        yield column


def _without_retried(sheet: Sheet) -> Sheet:
    """A request that failed, and that a later batch answered, counts once."""
    if not {"item", "failure"} <= {*sheet.frame.columns}:
        return sheet
    failed = pl.col("failure").is_not_null()
    retried = sheet.frame.select(failed & ~failed.all().over("item")).to_series()
    sheet = sheet.without(retried, "failed, and were answered on another try")
    failures = sheet.frame["failure"].count()
    account = sheet.account.remarking(failures, "that failed, were refused or were cut short")
    return replace(sheet, account=account, frame=sheet.frame.drop(["failure"] * (not failures)))
