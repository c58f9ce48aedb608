"""A judged pool, checked. The rules on its rows are those of any table of scores."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import narwhals as nw
import polars as pl

from crywolf.data.classes import (
    NO_LABEL,
    class_key,
    several,
    spelling,
)
from crywolf.data.engines import may_stay
from crywolf.data.engines.engine import GROUP, PART, UNLABELLED, LazyScores
from crywolf.data.engines.polars import Memory, Polars
from crywolf.data.engines.strata import DRAW, OWN, RANDOM, STRATUM, UNDRAWN, Strata
from crywolf.data.extract import extracted
from crywolf.data.formats.evals import log
from crywolf.data.groups import group_columns
from crywolf.data.judged.answers import NO_JUDGE, answer_columns, with_scores
from crywolf.data.judged.labels import Labels, label_column, with_labels, with_people
from crywolf.data.judged.systems import (
    LOT,
    OWN_ID,
    OWN_LABEL,
    OWN_SYSTEM,
    SYSTEM,
    VALUE,
    with_systems,
    with_units,
)
from crywolf.data.paths import paths_among, with_paths
from crywolf.data.roles import (
    is_usual,
    playing,
    question,
    says,
)
from crywolf.data.scores import (
    LabelReading,
    Need,
    check_options,
    given_beside,
)
from crywolf.data.scores.layout import (
    layout_of,
    weight_column,
)
from crywolf.data.scores.rows import checked, without_training
from crywolf.data.scores.sampling import require_random
from crywolf.data.scores.strata import is_declared, sampled
from crywolf.data.scores.tables import with_extras
from crywolf.data.table import Cells, MemoryTable, Table, open_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account, ClassNames

_UNANSWERED = re.compile(r"with no score( from .*), sent to review")
_TOO_MANY_ALIKE = 200
"""A judge that matches so many labels, and misses none, may well have written them."""


@dataclass(frozen=True, kw_only=True)
class Judged:
    """The frame of `scores` has every item, with its `SYSTEM` and `LOT` as codes from zero.

    Where `UNLABELLED` is 0 it has a `VALUE` from 0 to 1, or null for a skip. A judge's missing
    answer is minus infinity. Unless the labelled rows are `random` within each lot, they stand only
    for themselves. `table` has every column, and `classes` are those that people used. Judges that
    answer `in_words` have 1 for positive. With a declared `design`, odd lots are a queue's.
    """

    scores: LazyScores
    table: Table
    judges: Sequence[str]
    systems: Sequence[str]
    classes: Sequence[str]
    in_words: bool
    random: bool
    design: Strata | None
    inputs: tuple[Account, ...]

    @property
    def overlap(self) -> str:
        """Whether the random rows hold items that a queue would have taken, as in `Strata`."""
        return "none" if self.design is None else self.design.overlap

    @property
    def overall(self) -> int | None:
        """The place of a judge that sums up the others, and so alone gives the raw rate."""
        return self.judges.index(log.OVERALL) if log.OVERALL in self.judges else None

    own_columns: ClassVar = (OWN_SYSTEM, OWN_ID, OWN_LABEL, NO_JUDGE)
    """Those that reading may have added to the `table`."""


def read_judged(
    source: Any,
    reading: LabelReading,
    *,
    labels: Any = None,
    by: Sequence[str] = (),
    paired: str | None = None,
    models: Sequence[str] | None = None,
    scale: tuple[float, float] | None = None,
    for_job: bool = False,
) -> Judged:
    """With a `scale` the labels are grades on it. A job needs ids, and reads no label."""
    check_options(reading, labelled=True)
    if reading.get("missing") == "drop":
        raise CrywolfError(
            "Leaving out the items that a judge did not answer could flatter the rate.",
            f"Leave out {option('missing')}: those items are counted, and their labels tell.",
        )
    models = [str(each) for each in models or several(reading.get("model"))]
    table = _opened(source, reading, [*by, *models], paired, in_memory=for_job)
    if reading.get("extract"):
        table = MemoryTable(extracted(table.whole(), reading["extract"], models))
    table, played = without_training(_with_empty_rows(table))
    if table.head.origin and log.SYSTEM in table.head.frame:
        by = by or [log.SYSTEM]
    table, systems, shown = with_systems(table, by)
    ids = table.head.find("item")
    table, shown = with_units(table, ids, paired, shown, needs_ids=labels is not None)
    inputs: tuple[Account, ...] = ()
    if labels is not None:
        table, account = with_labels(table, labels, reading, shown, scale)
        inputs = (account,)
    table, classes = (table, []) if for_job else with_people(table, bool(scale))
    apart = bool(table.head.columns.get("label"))
    table, judges, long = answer_columns(table, classes, models, labels_apart=apart)
    label = None if for_job else label_column(table, judges)
    if reading.get("positive") is None and not scale and _passes_and_fails(table, judges, classes):
        reading = reading | LabelReading(positive=log.PASS)
    positive = reading.get("positive")
    given = Labels.of(table, label, positive, scale)
    table, words = with_scores(table, judges, positive, given.classes)
    scored = {"score": judges[0]} if long else {"model": None}
    table = table.viewed({"label": given.name, **scored})
    need = Need(
        labelled=given.name is not None,
        named=for_job,
        each_once=for_job,
        several=True,
        models=(models or None) if long else judges or [NO_JUDGE],
    )
    played |= {"model": long} if long else {}
    scores, random, design = _checked(table, played, reading, need, given.beside(words))
    judged = Judged(
        scores=scores,
        table=table,
        judges=scores.models if judges else [],
        systems=systems,
        classes=given.classes,
        in_words=bool(words),
        random=random,
        design=design,
        inputs=(),
    )
    is_part = given.has_blanks and reading.get("blank") != "negative"
    if is_part and random and given.name is not None and not is_declared(scores):
        _require_random(judged, given.beside(words), reading)
    if given.name is not None and not reading.get("human_labels"):
        _ask_about_copies(judged)
    return replace(judged, inputs=(_account(judged, shown), *inputs))


def _passes_and_fails(table: Table, judges: Sequence[str], classes: Sequence[str]) -> bool:
    """Whether the rate of an evaluation tool's log is evidently its pass rate."""
    if table.head.origin is None:
        return False
    words = classes or [word for name in judges[:1] for word in table.head.frame[name].unique()]
    keys = {class_key(word) for word in words} - NO_LABEL
    return bool(keys) and keys <= {log.PASS, log.FAIL}


def _checked(
    table: Table, played: Mapping[str, str], reading: LabelReading, need: Need, given: Labels
) -> tuple[LazyScores, bool, Strata | None]:
    """Every usable row, as `Judged` has them; whether the labelled ones are random; any design."""
    own = reading | LabelReading(missing="review")
    if given.scale or given.never_given:  # The rules on rows need some positive class.
        own["positive"] = given.classes
    layout, random = layout_of(table, played, own, need), bool(reading.get("random_sample"))
    extras: dict[str, Cells] = {SYSTEM: ("numbers", table.head.frame[OWN_SYSTEM])}
    if given.name is not None and (given.scale or given.skips):
        extras[VALUE] = "classes", table.head.frame[given.name]
    frame = table.select(**layout.cells, **extras).with_columns(nw.col(SYSTEM).cast(nw.Int64))
    scores = checked(table, layout, frame, own | LabelReading(random_sample=False), need)
    if scores.account.used > scores.engine.most_rows and isinstance(scores.engine, Memory):
        scores = replace(scores, engine=Polars())  # It streams, which is thrice as fast by then.
    value, lot = given.values(table), nw.lit(0)
    blank = nw.col(UNLABELLED) == 1 if scores.has(UNLABELLED) else nw.lit(given.name is None)
    undrawn, design = blank, None
    if is_declared(scores):
        design, undrawn, lot = _in_lots(scores)
        random = True
    elif random and given.name is not None and given.skips:  # They may be the hard ones.
        undrawn = blank & ~nw.col(VALUE).is_in(given.skips).fill_null(False)
    added = {VALUE: nw.when(~blank).then(value), UNLABELLED: undrawn.cast(nw.Int64), LOT: lot}
    added |= {span.column: nw.col(span.column).cast(nw.Float64) for span in scores.spans.values()}
    names = scores.names
    if given.name is None or given.never_given:
        names = ClassNames(" or ".join(map(spelling, several(given.positive))) or "1")
    return replace(scores, frame=scores.frame.with_columns(**added), names=names), random, design


def _in_lots(scores: LazyScores) -> tuple[Strata, nw.Expr, nw.Expr]:
    """For a declared pool: its design, which rows tell nothing, and each one's lot.

    A queue's rows stand for themselves. But where the random rows are a sample of all rows, they
    alone stand for the pool; and where they may be, the bounds cannot rely on the queue's rows.
    """
    _, strata = sampled(
        replace(scores, frame=scores.frame.with_columns(nw.col(SYSTEM).alias(PART)))
    )
    lot, is_queued = nw.lit(0), nw.col(DRAW) == OWN
    if scores.has(STRATUM):
        cells = strata.rest.keys[STRATUM].unique(maintain_order=True)
        parts = [cells[at : at + 1] for at in range(len(cells))]
        lot = 2 * scores.engine.coded(nw.col(STRATUM), parts).fill_null(0)
    if strata.overlap != "shown":
        lot += is_queued.cast(nw.Int64)
    undrawn = nw.col(DRAW) == UNDRAWN if strata.overlap != "shown" else nw.col(DRAW) != RANDOM
    return strata, undrawn, lot


def _opened(
    source: Any, reading: LabelReading, named: Sequence[str], paired: str | None, *, in_memory: bool
) -> Table:
    """In its engine, unless arrays come beside it or its groups must be worked out."""
    beside, columns = given_beside(reading), reading.get("columns") or {}
    encoding, table = reading.get("encoding"), None
    if may_stay(source) and not in_memory and all(isinstance(c, str) for c in beside.values()):
        roles = {**columns, **beside}
        table = open_table(source, columns=roles, roles=(), name="the table", encoding=encoding)
    if table is not None:
        table = table.with_samples()
        ties, weights = group_columns(table.head), weight_column(table.head)
        is_plain = weights is None or table.has_numbers(weights)
        is_plain &= not paths_among([*named, paired], table.head.frame.columns)
        if is_plain and "parent" not in ties and len(ties) + bool(paired) < 2:
            return table
    sheet = with_extras(table or source, beside, columns, encoding=encoding)
    return MemoryTable(with_paths(sheet, [*named, paired]))


def _with_empty_rows(table: Table) -> Table:
    """In a table of answers alone, an empty row may be an item with no answer and no label."""
    empty = table.account.left_out.get("empty", 0)
    if not empty or not all(map(_is_answer, table.head.frame.columns)):
        return table
    sheet = table.whole()
    rows = pl.Series(sheet.rows).extend_constant(sheet.first, empty)
    left_out = {why: n for why, n in sheet.account.left_out.items() if why != "empty"}
    account = replace(sheet.account, used=len(rows), left_out=left_out)
    frame = sheet.frame.vstack(sheet.frame.clear(empty))
    return MemoryTable(replace(sheet, frame=frame, rows=rows, account=account))


def _is_answer(name: str) -> bool:
    return says(name, "model") or says(name, "people") or is_usual(name, "label")


def _require_random(judged: Judged, given: Labels, reading: LabelReading) -> None:
    """Each system's labelled rows against its own. Systems may have had unequal numbers."""
    scores, classes = judged.scores, given.classes
    if (
        given.scale or given.never_given
    ):  # One class alone does not suggest that blanks are another.
        classes += ("",)
    ties = [column.name for column in group_columns(judged.table.head).values()]
    if ties == [judged.table.head.columns.get("id")]:  # Within a system, these tie nothing.
        scores = replace(scores, frame=scores.frame.drop(GROUP))
    for code, name in enumerate(judged.systems):
        own = (
            scores.frame.filter(nw.col(SYSTEM) == code) if len(judged.systems) > 1 else scores.frame
        )
        source = scores.account.source + f" for {listing([name])}" * (len(judged.systems) > 1)
        account = replace(scores.account, source=source)
        require_random(replace(scores, frame=own, account=account), classes, reading)


def _ask_about_copies(judged: Judged) -> None:
    scores = judged.scores
    if not judged.judges or scores.account.used < _TOO_MANY_ALIKE:
        return
    unlike = {s.column: nw.col(s.column) != nw.col(VALUE) for s in scores.spans.values()}
    sides = {"low": nw.col(VALUE) < 0.5, "high": nw.col(VALUE) >= 0.5}
    found = scores.engine.survey(scores.frame, None, unlike | sides, {})
    rarer, commoner = sorted(map(found.total, sides))
    # On a sample of a rare class, a judge may well be flawless.
    if rarer + commoner < scores.account.used and rarer < _TOO_MANY_ALIKE / 4:
        return
    for name in (name for name, span in scores.spans.items() if not found.total(span.column)):
        raise question(
            f"In {scores.account.source}, every label equals the answer of {listing([name])}, so "
            "the labels could be the judge's own.",
            {"people did give these": {"human_labels": True}, "not": playing("label", None)},
        )


def _account(judged: Judged, shown: Mapping[str, str]) -> Account:
    """In the user's own names for the columns, and the words of this analysis."""
    account = judged.scores.account
    own = (OWN_ID, OWN_LABEL, NO_JUDGE, shown.get("pair"))
    roles = {role: name for role, name in account.roles.items() if name not in own}
    roles = {"judge" if role == "score" else role: name for role, name in roles.items()}
    remarks = {
        _UNANSWERED.sub(r"with no usable answer\1", why).removesuffix(
            ", counted against the model"
        ): n
        for why, n in account.remarks.items()
    }
    is_plain = judged.random and not is_declared(judged.scores)
    declared = "declared a random part of the rows" if is_plain else account.sampling
    sampling = declared if judged.classes else None
    return replace(account, roles={**shown, **roles}, remarks=remarks, sampling=sampling)
