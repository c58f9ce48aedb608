"""A whole pool of which some rows are labelled: at random within strata, or by a queue.

The labelled rows come into memory, and the others stay in their engine to be counted. Each design
is held to the scores, which show where rows that should be random are not.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.classes import NO_LABEL, class_key
from crywolf.data.engines.engine import (
    GROUP,
    ITEM,
    PART,
    POSITION,
    Frame,
    LazyScores,
    among,
)
from crywolf.data.engines.polars import Memory
from crywolf.data.engines.strata import (
    DRAW,
    OWN,
    QUEUED,
    RANDOM,
    STRATUM,
    UNDRAWN,
    Rest,
    Strata,
    codes_of,
)
from crywolf.data.limits import limit
from crywolf.data.roles import naming, on_pools
from crywolf.data.scores import LabelReading, random_mark
from crywolf.data.scores.sampling import PLAINLY, least_likely_cut, mean_group_size
from crywolf.data.table import Table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats
from crywolf.results.words import counted, percent, score_text

_LEAST_REST = 0.2
"""With fewer unlabelled rows than this for each random one, a table is no whole pool."""
_ODDS = 100
"""The likelihood ratio at which the scores settle what the random rows were drawn from."""
_MOST_VALUES = 20_000
MOST_STRATA = 1_000


def recoded(
    table: Table, label: pl.Series, pool: Mapping[str, pl.Series], reading: LabelReading
) -> list[nw.Expr]:
    """`Layout.recoded`, from the columns that say how the `pool` was sampled."""
    found = _respelt(table, pool["stratum"]) if "stratum" in pool else []
    if "random_rows" in pool:
        found.append(draws(table, label, pool["random_rows"], reading).alias(DRAW))
    return found


def draws(table: Table, label: pl.Series, column: pl.Series, reading: LabelReading) -> nw.Expr:
    """Each row's `DRAW`, from its cell in the `column` that marks the random rows.

    A value that some labelled rows have is a queue's, and its blank rows are that queue's backlog.
    That is not so of the value that most unlabelled rows have, such as "not random".
    """
    source, wanted = table.account.source, random_mark(reading)[1]
    found = table.distinct(label, column, most=_MOST_VALUES)
    limit(found.height, _MOST_VALUES, f"values of {listing([column.name])}", source, _MARK_THEM)
    keys = [class_key(cell) for cell in found["c1"]]
    values = {class_key(wanted)} if class_key(wanted) in keys else wanted.split(",")
    is_random = pl.Series([key in {*map(class_key, values)} - NO_LABEL for key in keys])
    if not is_random.any():
        raise CrywolfError(
            f"No row of {source} has {listing([wanted])} in column {listing([column.name])}, "
            f"which holds {listing(sorted({*keys} - NO_LABEL)) or 'nothing'}.",
            _MARK_THEM,
        )
    is_blank = pl.Series([class_key(cell) in NO_LABEL for cell in found["c0"]])
    rest = found.filter(is_blank & ~is_random).sort("len", "c1")["c1"].tail(1)
    queues = found.filter(~is_blank & ~is_random)["c1"].drop_nulls()
    queues = queues.filter(~queues.is_in(rest.implode()))
    otherwise = nw.when(among(nw.col(DRAW), queues.unique())).then(OWN).otherwise(UNDRAWN)
    random = among(nw.col(DRAW), found["c1"].filter(is_random).unique())
    return nw.when(random).then(RANDOM).otherwise(otherwise).cast(nw.Int64)


_MARK_THEM = f"Name a column and its value, as in {option('random_rows', 'source=random')}."


def _respelt(table: Table, column: pl.Series) -> list[nw.Expr]:
    """`STRATUM` in each name's commonest spelling, if any has two. `a` and `A` are two codes."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return []
    found = table.distinct(column, most=_MOST_VALUES).drop_nulls()
    names: dict[str, str] = {}
    others = {}
    for cell in found.sort("len", "c0", descending=[True, False])["c0"]:
        key = class_key(cell) if sum(map(str.isalpha, cell)) > 1 else cell.strip()
        if (name := names.setdefault(key, cell)) != cell:
            others[cell] = name
    if not others:
        return []
    cells, usual = pl.Series([*others]), pl.Series([*others.values()])
    return [
        nw.coalesce(table.engine.looked_up(nw.col(STRATUM), cells, usual), STRATUM).alias(STRATUM)
    ]


def with_draws(frame: Frame, answered: nw.Expr) -> Frame:
    """A row that a person `answered` and that nothing marks is random, unless others are marked."""
    if DRAW not in frame.columns:
        return frame.with_columns(answered.cast(nw.Int64).alias(DRAW))
    unmarked = answered & (nw.col(DRAW) == UNDRAWN)
    return frame.with_columns(nw.when(unmarked).then(OWN).otherwise(nw.col(DRAW)).alias(DRAW))


def is_declared(scores: LazyScores) -> bool:
    """Whether these checked rows are a whole pool, with each one's `DRAW`."""
    return scores.has(DRAW)


def sampled(scores: LazyScores) -> tuple[pl.DataFrame, Strata]:
    """The rows of a declared pool that were drawn, and how. A plainly untrue design is refused."""
    engine, frame = scores.engine, scores.frame
    if not scores.has(STRATUM):
        frame = frame.with_columns(nw.lit(0, nw.Int64).alias(STRATUM))
    names = [name for name in (PART, STRATUM) if name in frame.columns]
    columns = {model: span.column for model, span in scores.spans.items()}
    is_rest = nw.col(DRAW) == UNDRAWN
    found = _surveyed(scores, frame, names)
    rows = engine.collect(frame.filter(~is_rest))
    rows = rows.sort(POSITION if POSITION in rows else ITEM if ITEM in rows else rows.columns)
    keys, first = found.select(names), next(iter(columns.values()))
    rest = frame.filter(is_rest).select(*names, *columns.values())
    if isinstance(engine, Memory):
        rest = nw.from_native(engine.collect(rest).lazy())
    strata = Strata(
        rest=Rest(rest, engine, keys, first),
        columns=columns,
        stratum=(stratum := codes_of(rows, keys)),
        kind=rows[DRAW].to_numpy().astype(np.intp),
        undrawn=found["undrawn"].cast(pl.Float64).to_numpy(),
        first=found["first"].to_numpy(),
        part=np.unique(found.get_column(PART, default=0 * found["first"]), return_inverse=True)[1],
        group_size=mean_group_size(scores, frame, DRAW),
    )
    _require_pool(scores, strata, keys)
    values = {model: rows[column].cast(pl.Float64).to_numpy() for model, column in columns.items()}
    # Where a stratum has no unlabelled item, or none that scores so high, every label is there.
    whole = strata.undrawn[stratum] == 0
    for at, each in enumerate(values.values() if "random_rows" in scores.account.roles else ()):
        whole |= each > found[f"top {at}"].fill_null(-np.inf).to_numpy()[stratum]
    kind = np.where(whole, OWN, np.where(strata.kind == OWN, QUEUED, RANDOM))
    groups = rows.get_column(GROUP, default=None)
    strata = _held_to_the_scores(scores, replace(strata, kind=kind), values, groups)
    return rows, replace(strata, notes=_notes(scores, strata, keys))


def _surveyed(scores: LazyScores, frame: Frame, names: list[str]) -> pl.DataFrame:
    """Each stratum's cells, a row's position, and the number and top scores of its rest."""
    is_rest = nw.col(DRAW) == UNDRAWN
    tops = {
        f"top {at}": nw.when(is_rest).then(nw.col(span.column).cast(nw.Float64))
        for at, span in enumerate(scores.spans.values())
    }
    first = nw.col(POSITION) if POSITION in frame.columns else nw.lit(0, nw.Int64)
    cells = frame.with_columns(undrawn=is_rest.cast(nw.Int64), first=first, **tops)
    sums = nw.col("undrawn").sum(), nw.col("first").min(), nw.col(list(tops)).max()
    grouped = cells.group_by(names).agg(*sums)
    found = scores.engine.collect(grouped if PART in names else grouped.head(MOST_STRATA + 1))
    if found[STRATUM].n_unique() > MOST_STRATA:
        raise CrywolfError(
            f"{scores.account.source} has more strata than the limit of {MOST_STRATA:,}.",
            "Join the strata that were sampled at the same rate.",
        )
    return found.sort(names)


def _require_pool(scores: LazyScores, strata: Strata, keys: pl.DataFrame) -> None:
    """Refuse a table that lacks the unlabelled items, or whose random rows are a stratum apart."""
    source, roles, random = scores.account.source, scores.account.roles, strata.sizes(RANDOM)
    if not (strata.undrawn > _LEAST_REST * random).any():
        raise CrywolfError(
            f"{source} has {counted(int(strata.undrawn.sum()), 'row')} that nobody was asked "
            "about, too few for the whole pool from which the labelled ones were drawn.",
            "Add a row with a blank label for every other item, and do not mark it as random. Or "
            "keep only the random rows, or give how many items each row stands for in a column "
            "'sample_weight'.",
        )
    if not random[strata.undrawn > 0].any():
        column, cells = roles.get(STRATUM, "source"), keys[STRATUM].filter(random > 0)
        value = next((c for c in cells if "random" in str(c).casefold()), "VALUE")
        answer: dict[str, Any] = {"random_rows": f"{column}={value}", "columns": {STRATUM: None}}
        raise CrywolfError(
            f"In {source}, no stratum has both unlabelled rows and random labelled ones.",
            "A stratum holds the rows that were drawn from it and those that were not. If the "
            "column only says where each label came from, use "
            f"{option('random_rows', answer['random_rows'])} in its place.",
            *[answer] * (value != "VALUE"),
        )


def _held_to_the_scores(
    scores: LazyScores, strata: Strata, values: Mapping[str, Floats], groups: pl.Series | None
) -> Strata:
    """Random rows score like the rest of their stratum, or else like the rest and the queue.

    The likelihood ratio of those two is multivariate hypergeometric, over a few bands of score.
    A refusal allows for the largest group, since a few floods of copies can fill any band.
    """
    is_random, evidence = strata.kind == RANDOM, 0.0
    design_effect = largest = 1.0
    if groups is not None and len(grouped := groups.filter(is_random).drop_nulls()):
        sizes = grouped.unique_counts().to_numpy().astype(float)
        design_effect, largest = sizes @ sizes / sizes.sum(), sizes.max()
    for model, each in values.items():
        edges = _edges(each[is_random], each[strata.kind == QUEUED])
        random, queued = (strata.labelled(each, edges, strata.kind == k) for k in (RANDOM, QUEUED))
        rest = strata.of(model).tally(edges)[0] + random
        tests = [
            least_likely_cut(pool.cumsum(axis=0), random.cumsum(axis=0), largest)
            for pool in (rest, rest + queued)
        ]
        if max(test[0] for test in tests) * len(values) < PLAINLY:
            raise _not_random(scores, strata, edges, random, rest, *tests[0][1:])
        evidence += (_log_chance(rest + queued, random) - _log_chance(rest, random)) / len(values)
    odds = evidence / design_effect / np.log(_ODDS)
    queued = (strata.kind == QUEUED) & (strata.sizes(RANDOM) > 0)[strata.stratum]
    if odds < -1 or not queued.any():
        return replace(strata, kind=np.minimum(strata.kind, OWN))
    if odds > 1:
        return replace(strata, kind=np.where(queued, UNDRAWN, strata.kind), overlap="shown")
    return replace(strata, overlap="possible")


def _edges(*samples: Floats) -> Floats:
    """Falling cuts among each sample's scores, and just past its ends, where queues draw."""
    cuts = [np.zeros(0)]
    for ranked in (np.sort(each[each > -np.inf]) for each in samples):
        if len(ranked):
            places = np.array([0, 0.02, 0.2, 0.5, 0.8, 0.95, 0.99]) * len(ranked)
            cuts += [ranked[places.astype(np.intp)], np.nextafter(ranked[-1:], np.inf)]
    return np.unique(np.concatenate(cuts))[::-1]


def _log_chance(items: Floats, drawn: Floats) -> float:
    """That of drawing just so many from each row, given how many each column gave."""
    from scipy.special import gammaln  # Opening a project needs no statistics.

    def ways(of: Floats, taken: Floats) -> float:
        return float(np.sum(gammaln(of + 1) - gammaln(taken + 1) - gammaln(of - taken + 1)))

    return ways(items, drawn) - ways(items.sum(axis=0), drawn.sum(axis=0))


def _not_random(
    scores: LazyScores,
    strata: Strata,
    edges: Floats,
    random: Floats,
    items: Floats,
    row: int,
    stratum: int,
) -> CrywolfError:
    source, roles = scores.account.source, scores.account.roles
    rows = "rows marked as random" if "random_rows" in roles else "labelled rows"
    if STRATUM in roles:
        rows += f" in the stratum {listing([_name(strata.rest.keys[STRATUM][stratum])])}"
    ours, theirs = (
        each[: row + 1, stratum].sum() / each[:, stratum].sum() for each in (random, items)
    )
    above = "have a score"
    if row < len(edges):
        above = f"score {score_text(float(f'{edges[row]:.6g}'))} or more"
    return CrywolfError(
        f"In {source}, the {rows} are no random sample: {percent(ours)} of them {above}, against "
        f"{percent(theirs)} of the rows that they would stand for.",
        on_pools(),
    )


def _name(cell: object) -> object:
    return "(blank)" if cell is None else cell


def _notes(scores: LazyScores, strata: Strata, keys: pl.DataFrame) -> tuple[str, ...]:
    """What the design cost, and what would win it back."""
    mark = (
        "mark every item that the queue took or would have taken, random or not, in a column, and "
        f"name it with {naming(STRATUM)}."
    )
    notes = {
        "none": [],
        "possible": [
            "The scores do not show whether the random rows also hold items that the queue would "
            f"have taken, so the intervals allow for both. For narrower ones, {mark}"
        ],
        "shown": [
            "The random rows score like a sample of all items, the queue's among them, so they "
            f"alone stand for the pool and {counted(int(strata.sizes(UNDRAWN).sum()), 'label')} "
            f"of the queue went unused. To use those, {mark}"
        ],
    }[strata.overlap]
    if (unsampled := strata.unsampled).any():
        names = [*map(_name, keys[STRATUM].filter(unsampled).unique(maintain_order=True))]
        where = f" in the stratum {listing(names)}" * (STRATUM in scores.account.roles)
        notes.append(
            f"No random label stands for {counted(int(strata.undrawn[unsampled].sum()), 'item')}"
            f"{where}. Verdicts and intervals allow for any labels on them, and the figures take "
            "them to be like other items with their scores. Label a random few of them."
        )
    return tuple(notes)
