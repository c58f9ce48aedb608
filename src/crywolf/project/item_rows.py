"""A table's rows as items: an id, a text, an image, a group and other fields."""

import json
from dataclasses import replace

import polars as pl

from crywolf.data.cells import id_texts, refuse_rounded_ids
from crywolf.data.formats.references import with_abstracts_joined
from crywolf.data.limits import MOST_CHARACTERS, limit_text
from crywolf.data.roles import INDEX_NAMES, Columns, column_named, plain_name
from crywolf.data.rows import require_rows
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.data.spans import item_column, one_row_each
from crywolf.errors import CrywolfError, listing

CONTENT = ("text", "image", "group", "fields")
LONGEST_ID = 500
_FIELD = r'("(?:[^"\\]|\\.)*"): ?(?:"(?:[^"\\]|\\.)*"|null)'
"""A name and its value in stored fields. Without values, a million rows have a few shapes."""
_IMAGE_NAMES = ("image", "imageurl", "imagepath", "imagefile", "img", "photo", "picture")


def items_sheet(source: object, columns: Columns | None) -> Sheet:
    """`read_table`, where `columns` may also name the image."""
    usual = {role: name for role, name in (columns or {}).items() if role != "image"}
    sheet = read_table(source, columns=usual, name="the items")
    require_rows(sheet.account)
    return with_abstracts_joined(replace(sheet, columns=columns or {}))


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


def item_rows(sheet: Sheet) -> tuple[pl.DataFrame, Sheet]:
    """Distinct items with all of their content, and the sheet with its repeats counted."""
    roles = {"text": sheet.find("text"), "image": _image(sheet), "group": sheet.find("group")}
    ids = sheet.ids()
    taken = {column.name for column in (ids, *roles.values()) if column is not None}
    spare = [
        c for c in sheet.frame if c.name not in taken and plain_name(c.name) not in INDEX_NAMES
    ]
    parts = _parts(sheet, roles)
    if spare:
        fields = pl.DataFrame({_field_name(c.name): _texts(sheet, c) for c in spare})
        parts["fields"] = fields.to_struct().struct.json_encode()
    rows = one_row_each(sheet, pl.DataFrame({"item": checked_ids(sheet), **parts}))
    account = sheet.account.without(sheet.frame.height - rows.height, "repeated")
    return rows, replace(sheet, account=account)


def mentioned_items(sheet: Sheet) -> pl.DataFrame:
    """The items that a table of scores or ratings is about, with any text and group beside them."""
    roles = {role: sheet.find(role) for role in ("text", "group")}
    rows = pl.DataFrame({"item": checked_ids(sheet), **_parts(sheet, roles)})
    if rows.width > 1 and rows["item"].is_duplicated().any():  # Some write it on one row only.
        rows = rows.with_columns(pl.exclude("item").forward_fill().backward_fill().over("item"))
    return one_row_each(sheet, rows)


def storable(texts: pl.Series) -> pl.Series:
    """Blank is null. PostgreSQL cannot hold a NUL, so it becomes U+FFFD, which keeps offsets."""
    if texts.str.contains("\0", literal=True).any():
        texts = texts.str.replace_all("\0", "\ufffd", literal=True)
    return texts.replace("", None) if (texts == "").any() else texts


def expanded(rows: pl.DataFrame) -> pl.DataFrame:
    """Stored items with a column for each field."""
    saved = rows["fields"]
    shapes = saved.drop_nulls().str.replace_all(_FIELD, "${1}:0").unique(maintain_order=True)
    names = list({name: None for each in shapes for name in json.loads(each)})
    if not names:
        return rows.drop("fields")
    fields = saved.fill_null("{}").str.json_decode(pl.Struct(dict.fromkeys(names, pl.String)))
    return rows.drop("fields").hstack(fields.struct.unnest())


def _parts(sheet: Sheet, roles: dict[str, pl.Series | None]) -> dict[str, pl.Series]:
    parts = {role: _texts(sheet, column) for role, column in roles.items() if column is not None}
    if (groups := roles["group"]) is not None:
        parts["group"] = storable(id_texts(groups))
        refuse_rounded_ids(sheet, groups, parts["group"])
    return parts


def _image(sheet: Sheet) -> pl.Series | None:
    names = sheet.frame.columns
    if "image" in sheet.columns:
        named = sheet.columns["image"]
        return sheet.frame[column_named(names, named, sheet.account.source)] if named else None
    found = (name for usual in _IMAGE_NAMES for name in names if plain_name(name) == usual)
    return next((sheet.frame[name] for name in found), None)


def _field_name(name: str) -> str:
    """A column that is called `text` and is not the text must not be taken for it on export."""
    return f"{name} (field)" if plain_name(name) in ("item", *CONTENT[:3]) else name


def _texts(sheet: Sheet, column: pl.Series) -> pl.Series:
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
