"""A batch as a spreadsheet to fill in, and that sheet once it has been."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from crywolf.data.formats.csv import write_delimited
from crywolf.data.formats.format import workbook_text
from crywolf.data.roles import has_role, is_note
from crywolf.data.saving import replacing
from crywolf.data.sheet import Sheet
from crywolf.data.verdicts import NO, NONE, YES, verdict_on
from crywolf.errors import CrywolfError, listing, option
from crywolf.tools import values as v
from crywolf.tools.tool import BATCH, ITEM, MEMBER, Answer, Batch, Record, Task, Tool, Value

# Behind a prefix, no spreadsheet takes 007 for a number or 1-2 for a date.
_PREFIXES = {ITEM: "id:", BATCH: "for:"}
_SKIP, _OF_A_RULE = "skip", "rule: "
_OTHER_TOOLS = "Write a .json file for Label Studio, or a .jsonl file for Prodigy."


def _tasks(rows: Sequence[Record], sheet: Sheet, rater: str | None) -> Iterator[Task]:
    """A name written once stands for the whole of its sheet."""
    rows = [v.lowered(row) for row in rows]
    names: dict[object, set[str]] = {}
    headers = [name.lower() for name in sheet.frame.columns]
    rules = [name.removeprefix(_OF_A_RULE) for name in headers if name.startswith(_OF_A_RULE)]
    for row in rows:
        names.setdefault(row.get(MEMBER), set()).update(v.labels(row.get("rater")))
    for place, row in enumerate(rows):
        written = names[row.get(MEMBER)]
        only = rater or (min(written) if len(written) == 1 else None)
        label, who = v.name(row.get("label")), v.name(row.get("rater")) or only
        values: dict[str, Value] = {"label": v.labels(label)}
        if rules and not label:
            values = _ticks(row, rules, sheet, place)
        is_skip = (label or "").lower() == _SKIP or bool(rules and _is_ticked(row.get(_SKIP)))
        is_answered = is_skip or any(values.values())
        if is_answered and not who:  # Two people's sheets would pass for one person's corrections.
            raise CrywolfError(
                f"{sheet.where(place)} has a label and no rater.",
                f"Fill in the rater column, or say whose sheet it is with {option('rater')}.",
            )
        answer = Answer(
            values,
            rater=who,
            note=v.name(row.get("note")),
            skipped="skipped" if is_skip else None,
        )
        ours = {key: (v.name(row.get(key)) or "").removeprefix(p) for key, p in _PREFIXES.items()}
        yield Task({**ours, "text": row.get("text")}, [answer] if is_answered else [])


def _is_ticked(cell: object) -> bool:
    return verdict_on(_SKIP, v.name(cell)) == YES


def _ticks(row: Record, rules: Sequence[str], sheet: Sheet, place: int) -> dict[str, Value]:
    """Beside a tick, a blank is a no. Beside a no that was written out, it is unknown."""
    cells = {rule: cell for rule in rules if (cell := v.name(row.get(_OF_A_RULE + rule)))}
    said = {rule: verdict_on(rule, cell) for rule, cell in cells.items()}
    none, unread = v.name(row.get(NONE)), [c for r, c in cells.items() if not said[r] and c != "?"]
    is_none = verdict_on(NONE, none) == YES
    unread += [none] if none and not verdict_on(NONE, none) else []
    if unread or (is_none and YES in said.values()):
        raise CrywolfError(
            f"{sheet.where(place)} has {listing(unread) or 'both a rule and ' + repr(NONE)}.",
            f"Put an x under each rule that is broken or under {NONE!r}, and a ? where unsure.",
        )
    is_whole = is_none or (YES in said.values() and NO not in said.values())
    said = {**dict.fromkeys(rules if is_whole else (), NO), **said}
    return {rule: v.labels(said.get(rule)) for rule in rules} if any(said.values()) else {}


def _write(batch: Batch, path: Path) -> tuple[list[Path], str]:
    if _SKIP in map(str.lower, batch.classes):
        raise CrywolfError(f"In a spreadsheet, {_SKIP!r} cannot be a class.", _OTHER_TOOLS)
    frame, choices = _frame(batch), ["x", "?"] if batch.rules else [*batch.classes, _SKIP]
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(frame, _asked(batch), choices, batch.question, draft)
        else:
            write_delimited(frame, draft)
    how = f"Fill in the label column with one of {listing(choices, most=20)}."
    if batch.rules:
        how = f"Put an x under each rule that is broken, or else under {NONE!r} or {_SKIP!r}."
    if not batch.rater:
        how += " Write your name once in the rater column."
    return [path], f"{how} Leave the first and last columns as they are."


def _asked(batch: Batch) -> list[str]:
    """The columns to fill in."""
    return [*(_OF_A_RULE + r for r in batch.rules), NONE, _SKIP] if batch.rules else ["label"]


def _frame(batch: Batch) -> pl.DataFrame:
    shown, fields = batch.shown(), batch.fields
    columns: dict[str, object] = {ITEM: _PREFIXES[ITEM] + shown["item"]}
    for name in shown.columns[1:]:
        # A field must not be taken for one of our columns.
        clashes = name in fields and (has_role(name) or is_note(name))
        header = f"{name} (field)" if clashes or name.lower() in (NONE, _SKIP) else name
        header = f"({header})" if header.lower().startswith(_OF_A_RULE) else header
        columns[header] = [v.shown(value) or None for value in shown[name].to_list()]
    ours: dict[str, str | None] = dict.fromkeys([*_asked(batch), "note"])
    ours |= {"rater": batch.rater, BATCH: _PREFIXES[BATCH] + batch.name}
    columns |= {name: [value] * shown.height for name, value in ours.items()}
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))


def _write_workbook(
    frame: pl.DataFrame,
    asked: Sequence[str],
    choices: Sequence[str],
    question: str | None,
    path: Path,
) -> None:
    """Every cell is text, those to be filled in too, so that nothing typed there can run."""
    from xlsxwriter import Workbook  # type: ignore[import-untyped]

    first, last = (frame.columns.index(name) for name in (asked[0], asked[-1]))
    with Workbook(path, {"in_memory": True}) as book:
        sheet, lists = book.add_worksheet("Batch"), book.add_worksheet("Classes")
        style = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        for place, column in enumerate(frame):
            sheet.set_column(place, place, 80 if column.name == "text" else 18, style)
            for row, cell in enumerate([column.name, *column]):
                if cell is not None and sheet.write_string(row, place, workbook_text(cell)):
                    raise CrywolfError(
                        f"Row {row + 1:,} of the batch has more than Excel can hold.",
                        "Save it as .csv.",
                    )
        # A list on a sheet of its own may be of any length, and have commas in its classes.
        for row, choice in enumerate(choices):
            lists.write_string(row, 0, workbook_text(choice))
        lists.hide()
        drop_down = {"validate": "list", "source": f"=Classes!$A$1:$A${len(choices)}"}
        prompt = {"input_message": question[:255]} if question else {}
        sheet.data_validation(1, first, frame.height, last, drop_down | prompt)
        sheet.freeze_panes(1, 0)


TOOL = Tool(
    "spreadsheet",
    lambda keys: ITEM in keys.names,
    _tasks,
    (".xlsx", ".csv", ".tsv"),
    _write,
    file_per_rater=True,
    typed_by_hand=True,
)
