"""Items into the store, and what every import shares.

A blank may be filled in later; a change needs the user's word.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import polars as pl
from sqlalchemy import Connection, insert, select

from crywolf.data.cells import (
    id_texts,
    item_column,
    label_cells,
    no_overlap,
    one_row_each,
    refuse_rounded_ids,
)
from crywolf.data.formats.evals.log import JUDGE
from crywolf.data.groups import group_columns
from crywolf.data.limits import MOST_CHARACTERS, limit_text, require_rows
from crywolf.data.references import DUPLICATED, with_abstracts_joined
from crywolf.data.roles import INDEX_NAMES, Columns, candidates, column_named, plain_name
from crywolf.data.scores import Reading
from crywolf.data.scores.layout import split_columns, training_rows
from crywolf.data.scores.tables import predictions
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, read_table
from crywolf.data.table import MemoryTable
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools
from crywolf.project.pools import Mark
from crywolf.project.settings import Settings
from crywolf.results import Account, Result, Table, frozen
from crywolf.results.result import plain
from crywolf.results.words import counted
from crywolf.store import bulk, frames, jobs
from crywolf.store.schema import imports, items, ratings, tasks
from crywolf.tools.registry import recognised
from crywolf.tools.tool import Tool

Progress = Callable[[str, int, int | None], None]
"""Hears what is being done, how much of it is done, and the total if that is known."""

CONTENT = ("text", "image", "group", "fields")
LONGEST_ID = 500
_IMAGE_NAMES = ("image", "imageurl", "imagepath", "imagefile", "img", "photo", "picture")


@dataclass(frozen=True)
class Sides:
    """The items of a table that its split columns mark as `trained` on, and the `others`."""

    trained: pl.Series
    others: pl.Series

    @classmethod
    def of(cls, sheet: Sheet) -> "Sides":
        """A table that has no such column says nothing, unless the user said that it has none."""
        trained = training_mask(sheet)
        if (trained is None and "split" not in sheet.columns) or (column := sheet.ids()) is None:
            return cls(*[pl.Series("item", dtype=pl.String)] * 2)
        ids = id_texts(column)
        marked = ids.clear() if trained is None else ids.filter(trained).drop_nulls()
        return cls(marked, ids.filter(~ids.is_in(marked.implode())))

    def store(self, connection: Connection, replace: bool) -> list[str]:
        """Mark them, with a note. A mark comes off only by `replace`."""
        if replace and len(self.others):
            kept = pools.marked(connection, Mark.TRAINED)
            kept = kept.filter(~pl.col("item").is_in(self.others.implode()))
            frames.replace(connection, frames.MARKS, Mark.TRAINED.value, kept)
        if not len(self.trained):
            return []
        pools.add_marks(connection, Mark.TRAINED, self.trained)
        number = counted(self.trained.n_unique(), "item")
        return [f"Marked as training data, and so in no audit, study or sample: {number}."]


def training_mask(sheet: Sheet) -> pl.Series | None:
    """Which rows the reader would leave out as training data; None if no column could tell."""
    masks = [
        label_cells(column).is_in(
            training_rows(MemoryTable(sheet), column)["c0"].implode(), nulls_equal=True
        )
        for column in split_columns(sheet)
    ]
    return pl.select(pl.any_horizontal(masks)).to_series() if masks else None


def items_sheet(source: object, columns: Columns | None, encoding: str | None = None) -> Sheet:
    """`read_table`, where `columns` may also name the image."""
    usual = {role: name for role, name in (columns or {}).items() if role != "image"}
    sheet = read_table(source, columns=usual, name="the items", encoding=encoding)
    require_rows(sheet.account)
    return with_abstracts_joined(replace(sheet, columns=columns or {}))


def keyed_sheet(source: object, role: str, reading: Reading, name: str) -> Sheet:
    """A table, or a mapping from each item to its cell of this `role`."""
    columns, encoding = reading.get("columns"), reading.get("encoding")
    return read_table(by_item(source, role), columns=columns, name=name, encoding=encoding)


def checked_ids(sheet: Sheet) -> pl.Series:
    """Each row's id, which both databases must be able to index."""
    ids = item_column(sheet)
    if (wrong := (ids.str.len_chars() > LONGEST_ID) | ids.str.contains("\0", literal=True)).any():
        row = wrong.arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} has the id {listing([ids[row]])}, which is over {LONGEST_ID} "
            "characters long or holds a NUL.",
            "Check that this column has the ids.",
        )
    return ids


def item_rows(sheet: Sheet) -> tuple[pl.DataFrame, Account]:
    """Distinct items with all of their content, and the account with the repeats counted."""
    roles = {"text": sheet.find("text"), "image": _image(sheet), "group": sheet.find("group")}
    ids = sheet.ids()
    taken = {column.name for column in (ids, *roles.values()) if column is not None}
    spare = [
        c for c in sheet.frame if c.name not in taken and plain_name(c.name) not in INDEX_NAMES
    ]
    parts = _parts(sheet, roles)
    if fields := {_field_name(sheet, c.name): _texts(sheet, c) for c in spare} | _ties(sheet):
        parts["fields"] = pl.DataFrame(fields).to_struct().struct.json_encode()
    return distinct_rows(sheet, pl.DataFrame({"item": checked_ids(sheet), **parts}))


def distinct_rows(sheet: Sheet, rows: pl.DataFrame) -> tuple[pl.DataFrame, Account]:
    distinct = one_row_each(sheet, rows)
    return distinct, sheet.account.without(rows.height - distinct.height, "repeated")


def mentioned_items(sheet: Sheet) -> pl.DataFrame:
    """The items that a table of scores or ratings is about, with any text, group and thread."""
    roles = {role: sheet.find(role) for role in ("text", "group")}
    rows = pl.DataFrame(
        {"item": checked_ids(sheet), **_parts(sheet, roles), **(ties := _ties(sheet))}
    )
    if rows.width > 1 and rows["item"].is_duplicated().any():  # Some write it on one row only.
        rows = rows.with_columns(pl.exclude("item").forward_fill().backward_fill().over("item"))
    rows = one_row_each(sheet, rows)
    return (
        rows.with_columns(fields=pl.struct(*ties).struct.json_encode()).drop(*ties)
        if ties
        else rows
    )


def _ties(sheet: Sheet) -> dict[str, pl.Series]:
    """The columns that make threads, as fields under names by which they will be found again."""
    return {
        column.name if candidates(role, [column.name], {}) else role: _keys(sheet, column)
        for role, column in group_columns(sheet).items()
        if role in pools.TIES
    }


def storable(texts: pl.Series) -> pl.Series:
    """Blank is null. PostgreSQL cannot hold a NUL, so it becomes U+FFFD, which keeps offsets."""
    if texts.str.contains("\0", literal=True).any():
        texts = texts.str.replace_all("\0", "\ufffd", literal=True)
    return texts.replace("", None) if (texts == "").any() else texts


def _parts(sheet: Sheet, roles: dict[str, pl.Series | None]) -> dict[str, pl.Series]:
    parts = {role: _texts(sheet, column) for role, column in roles.items() if column is not None}
    if (groups := roles["group"]) is not None:
        parts["group"] = _keys(sheet, groups)
    return parts


def _keys(sheet: Sheet, column: pl.Series) -> pl.Series:
    refuse_rounded_ids(sheet, column, keys := storable(id_texts(column)))
    return keys


def _image(sheet: Sheet) -> pl.Series | None:
    names = sheet.frame.columns
    if "image" in sheet.columns:
        named = sheet.columns["image"]
        return sheet.frame[column_named(names, named, sheet.account.source)] if named else None
    found = (name for usual in _IMAGE_NAMES for name in names if plain_name(name) == usual)
    return next((sheet.frame[name] for name in found), None)


def _field_name(sheet: Sheet, name: str) -> str:
    """A column that was denied the role of its name must not get it back as a field."""
    denied = {role for role, column in sheet.columns.items() if not column}
    untied = any(candidates(role, [name], {}) for role in pools.TIES if {role, "group"} & denied)
    return f"{name} (field)" if untied or plain_name(name) in ("item", *CONTENT[:3]) else name


def _texts(sheet: Sheet, column: pl.Series) -> pl.Series:
    """Lists and objects, such as the messages of a chat, are kept as JSON."""
    if column.dtype == pl.Object:
        with suppress(TypeError, ValueError):
            spelled = [c if c is None or isinstance(c, str) else json.dumps(c) for c in column]
            column = pl.Series(column.name, spelled, dtype=pl.String)
    if column.dtype in (pl.Binary, pl.Object):
        raise CrywolfError(
            f"Column {listing([column.name])} of {sheet.account.source} holds {column.dtype} data.",
            "Leave it out. For an image, give its path or URL.",
        )
    if column.dtype.is_nested() or column.dtype == pl.Duration:
        cells = (None if c is None else json.dumps(c, default=str) for c in column.to_list())
        column = pl.Series(column.name, cells, dtype=pl.String)
    texts = storable((column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String))
    if (texts.str.len_bytes() > MOST_CHARACTERS).any():
        row = texts.str.len_chars().arg_max() or 0
        limit_text(len(texts[row]), f"{sheet.where(row)}, column {listing([column.name])},")
    return texts


@dataclass(frozen=True)
class Merged:
    """How many rows were `new`, `changed` something stored, or said the `same` again."""

    new: int = 0
    changed: int = 0
    same: int = 0

    def __add__(self, other: "Merged") -> "Merged":
        return Merged(self.new + other.new, self.changed + other.changed, self.same + other.same)


def merge_items(
    connection: Connection,
    rows: pl.DataFrame,
    source: str,
    *,
    replace: bool = False,
    tell: Callable[[int], None] = lambda done: None,
) -> Merged:
    """Store `rows`, which has distinct ids in `item` and any of the other columns of items.

    Every row has the same fields, if only as blanks.
    """
    stored, parts = bulk.count(connection, items), rows.columns[1:]
    pools.note_fields(connection, rows, first=not stored)
    # In the order of the index, both databases take rows several times faster.
    rows = rows.with_row_index("position", stored).sort("item")
    new = changed = done = 0
    for some in rows.iter_slices(bulk.ROWS_AT_ONCE):
        old = bulk.read_items(connection, parts, some["item"] if stored else some["item"].clear())
        fresh = some.join(old, "item", "anti", maintain_order="left")
        bulk.insert_rows(connection, "items", fresh)
        if parts and old.height:
            both = some.join(old, "item", suffix="_old", maintain_order="left")
            updates = _updates(connection, both, parts, source, replace)
            bulk.update_items(connection, updates)
            changed += updates.height
        new, done = new + fresh.height, done + some.height
        tell(done)
    return Merged(new, changed, rows.height - new - changed)


def mention_items(connection: Connection, rows: pl.DataFrame, source: str) -> list[str]:
    """Make sure that the items of some scores or ratings exist, and note any new ones."""
    query = select(items.c.item).where(items.c.text.is_not(None) | items.c.image.is_not(None))
    bare = "text" not in rows.columns or rows["text"].is_null().all()
    others = connection.scalars(query.limit(1000)).all() if bare else []
    new = merge_items(connection, rows, source).new
    if others and new == rows.height:
        error = no_overlap(source, rows["item"], "the project", pl.Series(others))
        raise CrywolfError(error.problem, f"{error.hint} If they are new, add the items first.")
    lack = ", with no text. For that, run: crywolf add items FILE" if bare else "."
    return [f"Also added {counted(new, 'new item')}{lack}"] if new else []


def _updates(
    connection: Connection, both: pl.DataFrame, parts: list[str], source: str, replace: bool
) -> pl.DataFrame:
    """The stored items that the rows fill in or change, as they will be."""
    both = both.filter(
        pl.any_horizontal(
            pl.col(p).is_not_null() & pl.col(p).ne_missing(pl.col(f"{p}_old")) for p in parts
        )
    )
    clashes = {p: both.filter(pl.col(p) != pl.col(f"{p}_old"))["item"].to_list() for p in parts}
    if clashes.pop("fields", None):
        both = _with_merged_fields(both, clashes)
    clashes = {part: ids for part, ids in clashes.items() if ids}
    if clashes and not replace:
        part, ids = next(iter(clashes.items()))
        raise CrywolfError(
            f"{source} gives the item {listing(ids[:1])} another {part} than the project has. "
            "Nothing was added.",
            "Give new items new ids. To correct the project's, run: crywolf add items FILE with "
            f"{option('replace', True)}.",
        )
    seen = {
        "text",
        "image",
        *(f"field {name.lower()!r}" for name in Settings.read(connection).show),
    }
    if in_view := [item for part, ids in clashes.items() if part.lower() in seen for item in ids]:
        _require_unused(connection, in_view, source)
    merged = both.with_columns(pl.coalesce(p, f"{p}_old") for p in parts)
    differs = pl.any_horizontal(pl.col(p).ne_missing(pl.col(f"{p}_old")) for p in parts)
    return merged.filter(differs).select("item", *parts)


def _with_merged_fields(both: pl.DataFrame, clashes: dict[str, list[str]]) -> pl.DataFrame:
    merged = []
    for item, given, saved in both.select("item", "fields", "fields_old").iter_rows():
        old = json.loads(saved or "{}")
        new = {k: v for k, v in json.loads(given).items() if v is not None and v != old.get(k)}
        for name in new:
            if old.get(name) is not None:
                clashes.setdefault(f"field {name!r}", []).append(item)
        merged.append(json.dumps(old | new, ensure_ascii=False) if new else saved)
    return both.with_columns(fields=pl.Series(merged, dtype=pl.String))


def _require_unused(connection: Connection, ids: list[str], source: str) -> None:
    """Ratings, spans and a running job's scores are all about the content as it was."""
    changed = pl.DataFrame({"item": ids})
    uses: dict[str, pl.DataFrame | None] = {
        why: bulk.frame_of(connection, select(table.c.item).distinct())
        for why, table in (("has been rated", ratings), ("has been put to raters", tasks))
    }
    for model in frames.names(connection, frames.SPANS):
        uses[f"has spans from {listing([model])}"] = frames.read(connection, frames.SPANS, model)
    for job in jobs.every_job(connection):
        if not job.closed:
            uses[f"is in the pool of {job.name}"] = frames.read(connection, frames.POOL, job.name)
    for why, used in uses.items():
        if used is not None and (found := changed.join(used, "item", "semi")).height:
            raise CrywolfError(
                f"{source} changes what raters see of the item {listing([found['item'][0]])}, "
                f"which {why}. Nothing was added.",
                "Add the changed item under a new id.",
            )


def project_ids(connection: Connection, items: pl.DataFrame, *, own_ids: bool) -> pl.DataFrame:
    """An export's `items` with the project's id of each as `ours`, and the project's text.

    Where the tool kept none of the user's ids, items are found by their text.
    """
    items = items.with_columns(storable(items["text"]))
    names = {} if own_ids else _same_texts(connection, items)
    items = items.with_columns(ours=pl.col("item").replace(names))
    # A tool may have trimmed a text or changed its line ends, and the project's is the true one.
    known = bulk.read_items(connection, ["text"], items["ours"].unique()).drop_nulls()
    return items.update(known, left_on="ours", right_on="item")


def as_items(connection: Connection, sheet: Sheet) -> Sheet:
    """An export's ids, texts and groups. A sheet that can be stored as it is keeps its fields."""
    if sheet.origin:  # A later run may judge the same items otherwise.
        said = [n for n in sheet.frame.columns if n.startswith(JUDGE) or n == "label"]
        return replace(sheet, frame=sheet.frame.drop({*said} - {*sheet.columns.values()}))
    form = recognised(sheet)
    if form is None or (sheet.ids() is not None and pl.Object not in sheet.frame.dtypes):
        return sheet
    items = _each_task(connection, sheet, form)
    return replace(sheet, frame=items.select("text", "group", item="ours"), columns={}, index=None)


def as_scores(connection: Connection, sheet: Sheet, positive: object) -> Sheet:
    """An export's predictions, with a row for each item and model; other sheets as they are."""
    scores, form = predictions(sheet, positive), recognised(sheet)
    if form is None or scores is sheet:
        return sheet
    items = _each_task(connection, sheet, form).unique("item", maintain_order=True)
    # `predictions` has a block of rows for each item, in this order.
    rows = items.select(pl.all().repeat_by(scores.frame.height // items.height).explode())
    return replace(scores, frame=scores.frame.with_columns(item=rows["ours"], text=rows["text"]))


def _each_task(connection: Connection, sheet: Sheet, form: Tool) -> pl.DataFrame:
    from crywolf.tools.export import ITEMS, tasks_of
    from crywolf.tools.questions import items_of

    found = items_of(tasks_of(sheet, form, None), sheet)
    rows = pl.DataFrame([(item, *found.facts[item]) for item in found.ids], ITEMS, orient="row")
    return project_ids(connection, rows, own_ids=found.own)


def _same_texts(connection: Connection, items: pl.DataFrame) -> dict[str, str]:
    """The project's id for each made-up id whose text it has."""
    plain = pl.col("text").str.replace_all("\r\n", "\n", literal=True).str.strip_chars()
    ours = bulk.read_items(connection, ["text"]).with_columns(plain)
    both = items.unique("item").with_columns(plain).join(ours, "text", suffix="_ours")
    if (twice := both.filter(pl.col("item").is_duplicated())).height:
        raise CrywolfError(
            f"The export has no ids, and its text {listing([twice['text'].min()])} is that of "
            "several items in the project.",
            "Name the key of its data that holds the ids with --column item=NAME.",
        )
    return dict(both.select("item", "item_ours").iter_rows())


@frozen
class Imported(Result):
    """Of the rows used, `new` ones were added, `changed` ones altered the project's, and the
    `same` ones were there already. `inputs` accounts for the rest."""

    title: ClassVar[str] = "Import"

    what: str
    new: int
    changed: int
    same: int

    def sentences(self) -> list[str]:
        has_copies = any(why.startswith(DUPLICATED) for e in self.inputs for why in e.left_out)
        if not (self.new or self.changed or self.same or has_copies):
            return [f"Nothing to add: there are no {self.what} here yet."]
        if not self.new and not self.changed:
            return [f"Nothing to add: the project already has these {self.what}."]
        parts = {"new": self.new, "changed": self.changed, "already there": self.same}
        counts = ", ".join(f"{number:,} {state}" for state, number in parts.items() if number)
        return [f"Added {self.what}: {counts}."]

    def tables(self) -> list[Table]:
        return []

    def method(self) -> list[str]:
        return ["An import is stored whole or not at all, and repeating it changes nothing."]


def logged(
    connection: Connection, what: str, merged: Merged, accounts: list[Account], notes: list[str]
) -> Imported:
    """What an import did, which the project keeps a record of if it changed anything."""
    if merged.new or merged.changed:
        row = {"kind": what, "account": json.dumps(plain(accounts)), "created": time.time()}
        connection.execute(insert(imports).values(row))
    return Imported(what=what, **vars(merged), inputs=tuple(accounts), notes=tuple(notes))
