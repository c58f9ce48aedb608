"""`redefine_classes`: from features, labels and an expert's matrix to new classes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from crywolf.data.classes import class_key
from crywolf.data.constraints import read_constraints
from crywolf.data.features import AS_GIVEN, Features, read_features
from crywolf.data.limits import limit
from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.learn.classes.mixture import Sample, Space, by_class, one_hot, sample_of
from crywolf.learn.classes.plan import Fit, Plan, fitted, planned, settled
from crywolf.learn.classes.result import (
    NewClasses,
    confusion_of,
    mapping_of,
    outcomes_of,
    recognition_of,
    several_in,
)
from crywolf.learn.features import Encoder, encode
from crywolf.learn.models import FOLDS
from crywolf.metrics.goal import check_confidence, whole_number
from crywolf.results.arrays import Bools, Floats, Ints

MOST_CLASSES = 100
_CHUNK = 20_000


@takes_series
def redefine_classes(
    features: Any,
    labels: object = None,
    constraints: object = None,
    *,
    n_classes: int | None = None,
    use: str | Sequence[str] | None = None,
    groups: object = None,
    columns: Columns | None = None,
    encoding: str | None = None,
    confidence: float = 0.95,
    seed: int = 0,
) -> NewClasses:
    """Propose new classes that fit both the features and an expert's wishes.

    `features` is an array, a list of texts, a table or its path; `use` names a table's feature
    columns. `labels` is a column's name or a label for each item, and None marks an unlabelled one.

    `constraints` is a dict such as `{("a", "b"): 1.0}`, or a matrix in a frame or a file. Between
    two classes +1 merges, -1 keeps apart, and the features decide in between. On the diagonal, a
    negative number invites a split, and a blank keeps the class whole. A dict of rows works too,
    and so does a square array, whose classes are in sorted order. Any other form may leave classes
    out, and one triangle may be blank or all zeros.

    The number of new classes is chosen unless `n_classes` gives it. `encoding` is that of a file of
    features, and is detected by default.

    >>> rng = np.random.default_rng(0)
    >>> labels = np.repeat(["fir", "oak", "pine"], 100)
    >>> height = rng.normal(6.0 * (labels == "oak"))
    >>> cw.redefine_classes(height, labels, {("fir", "pine"): 1}).classes
    ('fir + pine', 'oak')
    """
    check_confidence(confidence)
    seed = whole_number("seed", seed, least=0)
    if n_classes is not None:
        n_classes = whole_number("number of classes", n_classes, least=1, most=MOST_CLASSES)
    table = read_features(
        features, labels, use=use, groups=groups, columns=columns, encoding=encoding
    )
    table = table.accounted(AS_GIVEN)
    table.require_labels()
    fix = "Work on one family of classes at a time."
    limit(len(table.classes), MOST_CLASSES, "classes", table.account.source, fix)
    stated, account = read_constraints(constraints, table.classes)

    matrix, encoder = encode(table)
    rows, space, sample = _sampled(table, matrix, seed)
    plan = planned(sample, stated, n_classes)
    fit = fitted(sample, plan, settled(stated))
    codes, memberships = _assigned(matrix, table.labels, rows, space, plan, fit)

    old, count = table.classes, plan.count
    cells = table.labels % (len(old) + 1) * count + codes
    flows = np.bincount(cells, minlength=(len(old) + 1) * count).reshape(-1, count)
    origins = np.array(plan.parts.origins)
    homes = one_hot(origins, len(old)).T @ one_hot(plan.classes, count) > 0
    described = matrix[rows], encoder, None if table.texts is None else table.texts.gather(rows)
    new = class_names(old, homes, flows, (sample.labels, codes[rows]), described)
    before = by_class(plan.densities, origins, len(old))
    after = _held_out_after(sample, plan, fit, codes[rows])
    return NewClasses(
        classes=new,
        old_classes=old,
        labels=np.array(new, dtype=object)[codes],
        items=_items(table, new, codes, memberships),
        mapping=mapping_of(flows, old, new),
        merged=several_in(homes.T, new, old),
        split=several_in(homes, old, new),
        constraints=outcomes_of(stated, flows, old),
        confusion=confusion_of(sample, before, old),
        before=recognition_of(sample, before, sample.labels, old, confidence),
        after=recognition_of(sample, after, codes[rows], new, confidence),
        stated=stated,
        sampled=len(rows),
        confidence=confidence,
        seed=seed,
        notes=(*table.notes, *_notes(table, plan, n_classes)),
        inputs=(table.account, *([account] if account else [])),
    )


def _sampled(table: Features, matrix: Any, seed: int) -> tuple[Ints, Space, Sample]:
    rows, weights = sample_of(table.labels, np.random.default_rng(seed))
    some, labels = matrix[rows], table.labels[rows]
    space = Space.of(some, labels)
    points = space.points(some)
    if not np.ptp(points, axis=0).any():
        raise CrywolfError(
            f"The items of {table.account.source} all have the same features.",
            f"Add features that vary, or name them with {option('use')}.",
        )
    units = np.unique(rows if table.groups is None else table.groups[rows], return_inverse=True)[1]
    return rows, space, Sample(points, labels, weights, units, space.binary)


def _assigned(
    matrix: Any, labels: Ints, sampled: Ints, space: Space, plan: Plan, fit: Fit
) -> tuple[Ints, Floats]:
    """Every item's new class, and how strongly it belongs there."""
    into_class = one_hot(plan.classes, plan.count)
    doors = np.isfinite(fit.pulls) @ into_class > 0
    codes, memberships = doors.argmax(axis=1)[labels], np.ones(len(labels))

    def settle(rows: Ints, shares: Floats) -> None:
        by_new = shares @ into_class
        codes[rows], memberships[rows] = by_new.argmax(axis=1), by_new.max(axis=1).clip(0, 1)

    settle(sampled, fit.shares)
    free = (doors.sum(axis=1) > 1)[labels]
    free[sampled] = False
    rest = np.flatnonzero(free)
    for start in range(0, len(rest), _CHUNK):
        rows = rest[start : start + _CHUNK]
        settle(rows, fit.memberships(space.points(matrix[rows]), labels[rows]))
    return codes, memberships


def _held_out_after(sample: Sample, plan: Plan, fit: Fit, codes: Ints) -> Floats:
    """The same kind of model as judged the old classes, fitted to the new ones."""
    parts = np.where(plan.classes == codes[:, None], fit.shares, -1).argmax(axis=1)
    parts[(sample.labels < 0) & (plan.parts.codes < 0)] = -1
    unchanged = np.array_equal(parts, plan.parts.codes)
    return by_class(
        plan.densities if unchanged else sample.held_out(parts), plan.classes, plan.count
    )


def _items(table: Features, new: Sequence[str], codes: Ints, memberships: Floats) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "item": table.items,
            "label": pl.Series(new).gather(codes),
            "old_label": pl.Series([*table.classes, None]).gather(table.labels),
            "membership": memberships,
        }
    )


def _notes(table: Features, plan: Plan, n_classes: int | None) -> Iterator[str]:
    old = table.classes
    if not plan.informative and len(old) > 1:
        yield (
            "The features tell no two of these classes clearly apart, so they are no guide to "
            "which belong together."
        )
    if arbitrary := [old[code] for code in sorted(plan.parts.arbitrary)]:
        yield (
            f"The features show no clear gap inside {listing(arbitrary)}, so another cut could "
            "serve as well as this one."
        )
    lumpy = [name for code, name in enumerate(old) if plan.parts.origins.count(code) > 2]
    if lumpy and n_classes is None:
        yield (
            f"The features show more than one gap inside {listing(lumpy)}, but one kind of item "
            f"can have gaps too. For fewer parts, give {option('n_classes', plan.count - 1)}."
        )
    sizes = np.bincount(table.labels + 1)[1:]
    if small := [name for name, size in zip(old, sizes, strict=True) if size < 2 * FOLDS]:
        yield f"There are too few items of {listing(small)} to learn what they look like."


Traits = dict[int, tuple[str, str | None]]
_MOST_NAMED = 3


def traits_of(encoder: Encoder, texts: pl.Series | None) -> Traits:
    """The words for much and for little of each encoded column that has a name."""
    traits: list[tuple[str, str | None]] = []
    names = [f"feature {name}" if name.isdigit() else name for name in encoder.names]
    for name in names:
        traits.append((name, f"not {name}") if " = " in name else (f"high {name}", f"low {name}"))
    if encoder.scaling is not None:
        gappy = np.flatnonzero(encoder.scaling.gappy)
        traits += [(f"no {names[column]}", f"with {names[column]}") for column in gappy]
    if texts is None:
        return dict(enumerate(traits))
    [terms] = encoder.terms
    words: Traits = {column: (f'"{word}"', None) for column, word in terms.words(texts).items()}
    return words | dict(enumerate(traits, max(len(terms.buckets), 1)))


def mark_of(matrix: Any, inside: Bools, outside: Bools, traits: Traits) -> str:
    """The one feature that most sets the rows `inside` apart from those `outside`."""
    near, far = (np.asarray(matrix[rows].mean(axis=0)).ravel() for rows in (inside, outside))
    columns = sorted(traits)
    excess = (near - far)[columns]
    two_sided = np.array([traits[column][1] is not None for column in columns])
    best = int(np.where(two_sided, np.abs(excess), excess).argmax())
    high, low = traits[columns[best]]
    return high if low is None or excess[best] > 0 else low


def class_names(
    old: tuple[str, ...],
    homes: Bools,
    sizes: Ints,
    codes: tuple[Ints, Ints],
    described: tuple[Any, Encoder, pl.Series | None],
) -> tuple[str, ...]:
    """`homes` says which old classes found each new one, and `sizes` how many items they bring.

    `codes` are the sample's old and new classes, and `described` its rows, encoder and texts.
    """
    (before, after), (matrix, encoder, texts) = codes, described
    divided = homes.sum(axis=1) > 1
    traits = traits_of(encoder, texts) if divided.any() else {}

    def named(code: int, new: int) -> str:
        if not divided[code]:
            return old[code]
        own = before == code
        return (
            f"{old[code]} ({mark_of(matrix, own & (after == new), own & (after != new), traits)})"
        )

    names = []
    for new, founders in enumerate(homes.T):
        largest = sorted(np.flatnonzero(founders).tolist(), key=lambda code: -sizes[code, new])
        words = [named(code, new) for code in sorted(largest[:_MOST_NAMED])]
        more = [f"{len(largest) - _MOST_NAMED} more"] if len(largest) > _MOST_NAMED else []
        names.append(" + ".join(words + more) or "new group")
    return _distinct(names)


def _distinct(names: list[str]) -> tuple[str, ...]:
    """Numbered where two would be read back as one class."""
    found: dict[str, str] = {}
    for name in names:
        numbered, number = name, 1
        while class_key(numbered) in found:
            number += 1
            numbered = f"{name} {number}"
        found[class_key(numbered)] = numbered
    return tuple(found.values())
