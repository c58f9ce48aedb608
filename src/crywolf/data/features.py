"""Which columns of a table are features, and what each holds: numbers, categories or text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from crywolf.data.arrays import is_pandas, own_groups, require_one_index
from crywolf.data.cells import (
    class_codes,
    id_codes,
    id_texts,
    numbers,
    refuse_rounded_ids,
    required_ids,
)
from crywolf.data.classes import NOT_VALUES, PLACEHOLDERS, positive_classes, several
from crywolf.data.groups import group_columns, group_names
from crywolf.data.limits import require_rows
from crywolf.data.references import UNIT, each_paper_once, with_abstracts_joined
from crywolf.data.roles import Columns, column_named, naming, plain_name, says
from crywolf.data.scores.tables import with_extras
from crywolf.data.sheet import Sheet, all_differ, has_own_index, kinds_of, series
from crywolf.data.sources import is_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account, ClassNames
from crywolf.results.arrays import Bools, Floats, Ints

Use = str | Sequence[str] | Mapping[str, str] | None
"""The feature columns by name, or the `kinds` of an earlier table, to read a new one like it."""
MOST_CATEGORIES = 50
SOURCE = "the features"
AS_GIVEN = "taken as they are, so the result is about items like them"
"""The `sampling` of a result that needs no random sample."""
# Such as `patient_id`, `old label` or `score_b`: they would give the answer away.
_TELLTALE = re.compile(r"(^|[\W_])(id|labels?)$|^(label|score|prob|proba|pred)[\W_]", re.IGNORECASE)
_NUMERAL = r"^[-+\u2212']?[0-9.,'\s]*[0-9][.,]?(e[-+]?[0-9]+)?\s*%?$"


def feature_columns(sheet: Sheet, use: Use) -> dict[str, Any]:
    """The `texts`, `numbers`, `names`, `kinds` and `notes` of `Features`.

    By default the text column if there is one, or else every column without a role. A column of a
    few different words becomes a 0/1 column for each word. One that is mostly numbers must be all
    numbers or blanks.
    """
    own = sheet.find("text")
    chosen = _named(sheet, use) if use else [own] if own is not None else _spare(sheet)
    texts, values, used = [], {}, {}
    for column in chosen:
        kind = "text" if own is not None and column.name == own.name else _kind(column)
        kind = use[column.name] if isinstance(use, Mapping) and column.name in use else kind
        if kind == "numbers":
            values[column.name] = _finite(sheet, column)
        elif kind == "categories":
            values |= _indicators(column)
        elif kind == "text" or (use and kind == "codes"):
            texts.append(id_texts(column).fill_null(""))
        elif use:
            raise CrywolfError(
                f"Column {listing([column.name])} of {sheet.account.source} is empty, or holds "
                "neither numbers nor text.",
                f"Leave it out of {option('use')}.",
            )
        else:
            continue
        used[column.name] = kind
    if not used:
        raise CrywolfError(
            f"{sheet.account.source} has nothing to learn from among "
            f"{listing(sheet.frame.columns, most=20)}.",
            f"Add a column 'text' or columns of numbers, or name them with {option('use')}.",
        )
    return {
        "texts": pl.select(text=pl.concat_str(texts, separator="\n"))["text"] if texts else None,
        "numbers": np.column_stack(list(values.values())) if values else None,
        "names": tuple(values),
        "kinds": used,
        "notes": () if use else _notes(sheet, list(used)),
    }


def _named(sheet: Sheet, use: Use) -> list[pl.Series]:
    source = sheet.account.source
    names = dict.fromkeys(column_named(sheet.frame.columns, name, source) for name in several(use))
    if (label := sheet.find("label")) is not None and label.name in names:
        raise CrywolfError(
            f"Column {listing([label.name])} of {source} holds the labels.",
            f"Leave it out of {option('use')}.",
        )
    return [sheet.frame[name] for name in names]


def _spare(sheet: Sheet) -> list[pl.Series]:
    label = sheet.find("label")
    plain = set(map(plain_name, sheet.frame.columns))
    coordinate = "x" in plain and label is not None and plain_name(label.name) != "y"
    return [
        column
        for column in sheet.frame
        if (sheet.is_spare(column.name) and not _TELLTALE.search(column.name))
        or (coordinate and plain_name(column.name) == "y")
    ]


def _kind(column: pl.Series) -> str:
    """ "codes" are many different single words, such as ids and dates."""
    if column.null_count() == len(column):
        return "nothing"
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return "numbers"
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return "nothing"
    cells = _words(column.gather_every(1 + len(column) // 5_000))
    cells = cells.filter(~cells.is_in([*NOT_VALUES, *PLACEHOLDERS])).drop_nulls()
    if 2 * cells.str.contains(_NUMERAL).sum() >= len(cells):
        return "numbers"
    if _words(column).drop_nulls().n_unique() <= min(MOST_CATEGORIES, max(2, len(column) // 2)):
        return "categories"
    return "text" if 2 * cells.str.contains(r"\pL\s+\pL|\p{Han}").sum() >= len(cells) else "codes"


def _words(column: pl.Series) -> pl.Series:
    return id_texts(column).str.to_lowercase()


def _finite(sheet: Sheet, column: pl.Series) -> Floats:
    values = numbers(sheet, column)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise CrywolfError(
            f"{sheet.where(row)} has {values[row]} in column {listing([column.name])}.",
            "Replace it with a finite number, or leave the cell blank.",
        )
    return values


def _indicators(column: pl.Series) -> dict[str, Floats]:
    words = _words(column)
    return {
        f"{column.name} = {word}": words.eq_missing(word).to_numpy().astype(np.float32)
        for word in words.drop_nulls().unique().sort()
    }


def _notes(sheet: Sheet, used: list[str]) -> tuple[str, ...]:
    roles = (sheet.ids(), sheet.find("label"), *group_columns(sheet).values())
    known = {*used, *(column.name for column in roles if column is not None)}
    if not (others := [name for name in sheet.frame.columns if name not in known]):
        return ()
    return (f"Learnt from {listing(used)}, not from {listing(others)}. See {option('use')}.",)


@dataclass(frozen=True, kw_only=True)
class Features:
    """One entry for each item, in the input's order. There are `texts`, `numbers` or both.

    `numbers` is a float array or a CSR matrix with a column for each of `names`. A gap in an array
    is NaN; nothing is infinite. A missing text is "". `labels` are codes into `classes`, and -1
    where there is none. `items` are the ids as text, or the rows' positions as whole numbers if
    `by_position`. `groups` are codes from zero. `kinds` says how each column of a table was read,
    and `notes` which were left out. `copies` has the id that stands for each duplicate's.
    """

    items: pl.Series
    by_position: bool
    labels: Ints
    classes: tuple[str, ...]
    account: Account
    texts: pl.Series | None = None
    numbers: Any = None
    names: tuple[str, ...] = ()
    kinds: Mapping[str, str] = field(default_factory=dict)
    groups: Ints | None = None
    notes: tuple[str, ...] = ()
    copies: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.items)

    def accounted(self, sampling: str | None = None, **roles: str) -> Self:
        """With more roles in the account, and how its labelled rows were chosen."""
        account = replace(self.account, roles={**self.account.roles, **roles}, sampling=sampling)
        return replace(self, account=account)

    def require_labels(self) -> None:
        if not self.classes:
            raise CrywolfError(
                f"There are no labels in {self.account.source}.",
                f"Add a column 'label', or name it with {naming('label')}.",
            )

    def positives(self, positive: object) -> tuple[Bools, ClassNames]:
        """Which items have the `positive` class as their label, and what to call the classes."""
        self.require_labels()
        chosen, names = positive_classes(self.classes, positive)
        return np.append(chosen, False)[self.labels], names

    def take(self, rows: Ints, why: str) -> Self:
        """Only the items at these positions. The account counts the others as `why`."""
        return replace(
            self,
            items=self.items.gather(rows),
            labels=self.labels[rows],
            account=self.account.without(len(self) - len(rows), why),
            texts=None if self.texts is None else self.texts.gather(rows),
            numbers=None if self.numbers is None else self.numbers[rows],
            groups=None if self.groups is None else own_groups(self.groups[rows]),
        )


def read_features(
    source: Any,
    labels: object = None,
    *,
    use: Use = None,
    groups: object = None,
    columns: Columns | None = None,
    named: object = None,
    encoding: str | None = None,
    distinct: bool = False,
) -> Features:
    """Read a table or its path, a list of texts, an array with a row per item or a sparse matrix.

    `labels` and `groups` are each a column's name or a value for every item; a table's own label
    and group columns serve by default. `use` names the feature columns: see `feature_columns`.
    Labels in `named` are classes even if they look like blanks. With `distinct`, duplicate
    references are merged.

    >>> read_features({"label": ["a", "b"], "price": [1, 2], "age": [30, 40]}).account.roles
    {'label': 'label', 'features': 'price, age'}
    """
    if isinstance(source, Features):
        return source
    if isinstance(labels, Mapping):
        raise CrywolfError("The labels are a mapping.", "Give a list with a label for each item.")
    extras = {"label": labels, "group": groups}
    if is_table(source):
        sheet = with_extras(source, extras, columns or {}, encoding=encoding)
        require_rows(sheet.account)
        sheet = with_abstracts_joined(sheet) if use is None else sheet
        is_merged = distinct and sheet.account.unit == UNIT
        sheet, copies = each_paper_once(sheet) if is_merged else (sheet, {})
        found = feature_columns(sheet, use)
        features = replace(identified(sheet, named), **found, copies=copies)
        features = replace(features, notes=(*features.notes, *_on_unused_ids(sheet)))
        return features.accounted(features=", ".join(features.kinds))
    if use is not None or isinstance(labels, str) or isinstance(groups, str):
        raise CrywolfError(
            "The features are not a table, so they have no named columns.",
            "Pass a data frame, or give the labels and groups as one value for each item.",
        )
    size, found = _plain(source)
    return replace(beside(source, size, extras, named), **found)


def _on_unused_ids(sheet: Sheet) -> list[str]:
    """Row numbers in a result could be taken for the table's own ids."""
    own = None if sheet.ids() is not None else sheet.ids(any_name=True)
    if own is None or not says(own.name, "id"):
        return []
    return [
        f"Items are named by their row, from 0, and not by {listing([own.name])}. To keep those "
        f"ids, use {naming('item', own.name)}."
    ]


def beside(
    source: Any, size: int, extras: Mapping[str, Any], named: object, name: str = SOURCE
) -> Features:
    """As `identified`, for the labels and groups that were given beside `size` rows of an array."""
    given = {role: values for role, values in extras.items() if values is not None}
    require_one_index({name: source, **given})
    made = [series(role, values) for role, values in given.items()]
    for column in made:
        if len(column) != size:
            raise CrywolfError(
                f"There are {size:,} rows of {name} and {len(column):,} {column.name}s.",
                "Give one for each item, in the same order.",
            )
    for values in (source, *given.values()):
        if is_pandas(values, "Series") and has_own_index(values) and values.index.is_unique:
            made.append(series("item", values.index))
            break
    indexed = any(is_pandas(v, "Series") and has_own_index(v) for v in (source, *given.values()))
    frame = pl.DataFrame(made)
    account = Account(name, size, size, kinds=kinds_of(frame), indexed=indexed)
    require_rows(account)
    place = "row at position {} (counting from 0)".format
    sheet = Sheet(frame=frame, account=account, rows=range(size), first=0, place=place)
    return replace(identified(sheet, named), account=account)  # Arrays have no columns to name.


def identified(sheet: Sheet, named: object = None) -> Features:
    """A sheet's ids, labels and groups, with no features yet."""
    labels: Ints = np.full(len(sheet.rows), -1)
    classes: tuple[str, ...] = ()
    column = sheet.find("label")
    if column is None and "label" not in sheet.columns:
        column = sheet.find("gold")
    if column is not None:
        labels, classes, _ = class_codes(sheet, column, named=named)
    ids, groups = sheet.ids(), group_names(sheet)
    if groups is not None and not groups.dtype.is_integer():
        refuse_rounded_ids(sheet, groups, id_texts(groups))
    return Features(
        items=sheet.positions() if ids is None else _distinct_ids(sheet, ids),
        by_position=ids is None,
        labels=labels,
        classes=classes,
        account=sheet.accounted(item=ids, label=column, **group_columns(sheet)),
        groups=None if groups is None else own_groups(id_codes(groups)[0]),
    )


def _distinct_ids(sheet: Sheet, column: pl.Series) -> pl.Series:
    ids = id_texts(column).rename("item")
    if ids.has_nulls() or not column.dtype.is_integer():
        required_ids(sheet, column, "item")
    if not all_differ(ids):
        row = (~ids.is_first_distinct()).arg_true()[0]
        raise CrywolfError(
            f"{sheet.where(row)} repeats the item {listing([ids[row]])}.",
            f"Keep one row for each item. If {listing([column.name])} does not hold the items' "
            f"ids, name the column that does with {naming('item')}.",
        )
    return ids


def _plain(source: Any) -> tuple[int, dict[str, Any]]:
    """The size and the content of features that have no column names."""
    if hasattr(source, "tocsr"):
        from scipy import sparse  # Slow to import, and opening a project must be quick.

        matrix = sparse.csr_matrix(source, dtype=np.result_type(source.dtype, np.float32))
        if not (finite := np.isfinite(matrix.data)).all():
            at = int(finite.argmin())
            row = int(np.searchsorted(matrix.indptr, at, side="right")) - 1
            raise _bad_cell(row, matrix.indices[at], matrix.data[at])
        return matrix.shape[0], {"numbers": matrix, "names": _positions(matrix)}
    if _is_texts(source):
        texts = series("text", source).cast(pl.String).fill_null("")
        return len(texts), {"texts": texts}
    array = number_array(source)
    return len(array), {"numbers": array, "names": _positions(array)}


def _is_texts(source: Any) -> bool:
    if getattr(source, "ndim", 1) != 1 or not hasattr(source, "__len__"):
        return False
    if isinstance(source, np.ndarray) and source.dtype.kind in "biuf":
        return False
    return any(isinstance(cell, str) for cell in source)


def number_array(source: Any, name: str = SOURCE) -> Any:
    """Floats with a row for each item and NaN for gaps, or an error that names the cell."""
    try:
        array = np.asarray(source)
    except ValueError:
        array = np.empty(())
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise CrywolfError(
            f"Cannot read {name} from a {type(source).__name__} of this shape.",
            "Give a table, or an array with a row for each item and rows of one length.",
        )
    if isinstance(source, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(source), np.nan, array)
    array = array[:, None] if array.ndim == 1 else array
    if array.dtype.kind not in "biuf":
        array = _cell_by_cell(array, name)
    array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    if (infinite := np.isinf(array)).any():
        row, column = np.argwhere(infinite)[0]
        raise _bad_cell(row, column, array[row, column], name)
    return array


def _cell_by_cell(array: Any, name: str) -> Any:
    values = np.full(array.shape, np.nan)
    for (row, column), cell in np.ndenumerate(array):
        try:
            values[row, column] = float(cell)
        except (ValueError, TypeError):
            if cell is not None and str(cell).strip() not in ("", "<NA>"):
                raise _bad_cell(row, column, cell, name) from None
    return values


def _positions(matrix: Any) -> tuple[str, ...]:
    return tuple(map(str, range(matrix.shape[1])))


def _bad_cell(row: int, column: int, cell: object, name: str = SOURCE) -> CrywolfError:
    return CrywolfError(
        f"Row {row}, column {column} (counting from 0) of {name} is {listing([cell])}, which is "
        "not a finite number.",
        "Correct it. Columns of words need a data frame.",
    )


def with_texts(rows: pl.DataFrame, features: Features | None) -> pl.DataFrame:
    """`rows` with the `text` of each `item`, if the items have texts."""
    if features is None or features.texts is None:
        return rows
    texts = pl.DataFrame({"item": features.items, "text": features.texts})
    return rows.join(texts, "item", "left", maintain_order="left")
