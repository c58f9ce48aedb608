"""A table that holds several rules, as a table of scores for each rule and each slice of it.

It has a pair of columns for each rule; or a row for each item and rule; or a score for each rule,
and one label that lists the rules broken. Each rule's view goes through the usual reader.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import narwhals as nw
import polars as pl

from crywolf.data.cells import has_single_values
from crywolf.data.classes import (
    EVIDENT,
    UNSURE,
    class_key,
    listed_classes,
    merge_spellings,
)
from crywolf.data.engines.engine import ITEM, Frame, among
from crywolf.data.limits import MOST_CLASSES, MOST_MODELS, limit
from crywolf.data.roles import (
    HEAD,
    OUTPUT_ROLES,
    Columns,
    column_named,
    naming,
    plain_name,
    says,
)
from crywolf.data.rule_columns import (
    RULE,
    bare_columns,
    column_of_lists,
    column_of_rules,
    first_of,
    is_pattern,
    no_rule,
    pattern_for,
    rule_columns,
    rule_key,
)
from crywolf.data.scores import LabelReading, given_beside
from crywolf.data.scores.layout import label_column, require_some_label, weight_column
from crywolf.data.scores.outputs import Output, are_scores, some_cells
from crywolf.data.scores.rows import without_training
from crywolf.data.scores.views import (
    BLANK,
    label_cells,
    open_whole,
    score_cells,
    values_of,
    varies,
)
from crywolf.data.sheet import Sheet
from crywolf.data.table import Cells, Table
from crywolf.data.verdicts import (
    NO,
    YES,
    blank_question,
    is_unsure,
    keys_of,
    listed_rules,
    notes_on_lists,
    verdict_in,
    verdict_on,
)
from crywolf.errors import CrywolfError, listing
from crywolf.results import Account

_MOST_LISTS = 1_000_000
_FEW_ROWS = 20
"""In fewer rows, real scores may happen to be all 0 or 1."""
_ANSWERS = (NO, YES, UNSURE)


@dataclass(frozen=True, kw_only=True)
class RuleTable:
    """`columns` has each rule's own columns, by role, and `shared` those that serve every rule.

    A long table has the `cells` that spell each rule, in its column `shared["rule"]`. `options`
    are those of the user's that a rule's view has yet to be read with.
    """

    table: Table
    columns: Mapping[str, Mapping[str, str]]
    options: LabelReading
    shared: Mapping[str, str] = field(default_factory=dict)
    cells: Mapping[str, pl.Series] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def account(self) -> Account:
        """With the columns of all the rules."""
        roles = {
            role: ", ".join(dict.fromkeys(own[role] for own in self.columns.values()))
            for role in next(iter(self.columns.values()))
        }
        account, negated = self.table.account, bool(self.options.get("lower_is_positive"))
        return replace(account, roles={**roles, **self.shared, **account.roles}, negated=negated)

    def named(self, wanted: str) -> str:
        """The table's own spelling of a rule."""
        alike = [rule for rule in self.columns if rule_key(rule) == rule_key(str(wanted))]
        if not alike:
            raise CrywolfError(
                f"{self.table.account.source} has no rule {listing([wanted])}.",
                f"It has {listing(list(self.columns), most=20)}.",
            )
        return wanted if wanted in alike else alike[0]

    def only(self, rules: Iterable[str]) -> Self:
        """These rules, with the others' columns out of sight."""
        kept = {rule: self.columns[rule] for rule in rules}
        hidden = _own(self.columns.values()) - _own(kept.values())
        return replace(self, table=self.table.viewed({}, hidden), columns=kept)

    def views(self) -> Iterator[tuple[str, Table, LabelReading]]:
        """Each rule's table, and the options to read it with."""
        tables: Iterable[Table] = [self.table] * len(self.columns)
        if self.cells:
            cells, column = [self.cells[rule] for rule in self.columns], self.shared["rule"]
            parts = self.table.split(self.table.head.frame[column], cells, "of other rules")
            tables = (part.viewed({}, [column]) for part in parts)
        every = _own(self.columns.values())
        for (rule, own), table in zip(self.columns.items(), tables, strict=True):
            view = table.viewed(own, every - {*own.values()})
            options = self.options | {"positive": self._positive(rule, view)}
            if is_pattern(mark := options.get("random_rows")):
                options["random_rows"] = mark.replace(RULE, rule)
            yield rule, view, options

    def _positive(self, rule: str, table: Table) -> Any:
        """A rule's own name is a positive label, and so is a tick."""
        name, positive = self.columns[rule].get("label"), self.options.get("positive")
        if positive is not None or name is None or table.head.frame[name].dtype.is_numeric():
            return positive
        cells, sizes = table.distinct(table.head.frame[name], most=MOST_CLASSES)
        said = merge_spellings(cells.to_list(), sizes.to_numpy(), typed=False, judged=True)[1]
        if {*map(class_key, said)} <= EVIDENT:
            return None
        if all(verdict_on(rule, each) for each in said):
            return [class_key(each) for each in said if verdict_on(rule, each) == YES] or None
        names = {name for cell in cells for name in listed_classes(cell)}
        return sorted(name for name in names if plain_name(name) == plain_name(rule)) or None

    def as_one_sample(self) -> Self | None:
        """As `by_item`; or None where each rule was sampled on its own."""
        if not self.cells:
            return self if {*chain(*self.columns.values())} <= {"score", "label"} else None
        sheet = self.table.head
        design = weight_column(sheet), sheet.find("stratum"), sheet.find("random_rows")
        if (ids := sheet.ids()) is None or any(
            varies(self.table, ("keys", column), ("ids", ids))
            for column in design
            if column is not None
        ):
            return None
        items, fewest = self.by_item(), min(view.account.used for _, view, _ in self.views())
        return items if items.table.account.used <= fewest else None

    def by_item(self) -> Self:
        """The same rules with columns of their own, and a row for each item."""
        if not self.cells:
            return self
        table, (own, *_) = self.table, self.columns.values()
        frame, engine = table.head.frame, table.engine
        cells: dict[str, Cells] = {
            ITEM: ("ids", table.head.require_ids()),
            "rule": ("classes", frame[self.shared["rule"]]),
            "score": score_cells(table.head, own["score"], self.options.get("positive")),
        }
        if varies(table, cells["score"], cells[ITEM], cells["rule"]):
            raise CrywolfError(
                f"{table.account.source} repeats an item for one rule, with another score.",
                "Keep one row for each item and rule.",
            )
        parts = [self.cells[rule] for rule in self.columns]
        values = {f"score{at}": (at, nw.col("score")) for at in range(len(parts))}
        if "label" in own:
            cells["label"] = "classes", frame[own["label"]]
            for at, (_, view, options) in enumerate(self.views()):
                sides = label_cells(view, view.head.frame[own["label"]], options.get("positive"))
                values[f"label{at}"] = (
                    at,
                    engine.coded(nw.col("label"), sides),
                )

        def widened(rows: Frame) -> Frame:
            rows = rows.with_columns(
                place=engine.coded(nw.col("rule"), parts).fill_null(len(parts))
            )
            place = nw.col("place")
            rows = rows.with_columns(
                **{n: nw.when(place == at).then(v) for n, (at, v) in values.items()}
            )
            further = (place != place.min().over(ITEM)).fill_null(False).cast(nw.Int64)
            return rows.with_columns(nw.col(*values).max().over(ITEM), further=further)

        roles = [role for role in ("score", "label") if role in own]
        columns = {
            rule: {role: f"{own[role]} of {rule}" for role in roles} for rule in self.columns
        }
        names = {c[role]: f"{role}{at}" for at, c in enumerate(columns.values()) for role in roles}
        table = table.deriving(
            cells,
            lambda rows: engine.by_key(rows, ITEM, table.account.used, widened),
            names | {"further row": "further"},
        )
        further = table.head.frame["further row"]
        found = table.distinct(further, most=2).filter(c0=1)
        table = table.without(
            further, found["c0"], int(found["len"].sum()), "that only add a rule to an item"
        )
        table = table.viewed(
            {}, [further.name, self.shared["rule"], *(own[role] for role in roles)]
        )
        return replace(
            self, table=table, columns=columns, cells={}, options=self.options | {"positive": None}
        )


def _own(columns: Iterable[Mapping[str, str]]) -> set[str]:
    return {name for own in columns for name in own.values()}


def open_rules(
    source: Any,
    reading: LabelReading,
    *,
    labelled: bool = True,
    usual: Mapping[str, Mapping[str, str]] | None = None,
    shared: Columns | None = None,
) -> RuleTable:
    """The rules of a table. A policy's `usual` and `shared` columns are taken where it has them."""
    patterns = {role: c for role, c in given_beside(reading).items() if is_pattern(c)}
    finder = _Finder(
        {**(reading.get("columns") or {}), **patterns}, usual or {}, shared or {}, labelled
    )
    table, options = open_whole(source, reading, finder.score_columns)
    table, played = without_training(table) if labelled else (table, {})
    found = finder.rules(table, options)
    limit(len(found.columns), MOST_MODELS, "rules", table.account.source, "Give fewer at a time.")
    sheet = found.table.head
    given = {role: None for role in (*OUTPUT_ROLES, "label", "text") if role in sheet.columns}
    table = found.table.viewed(given, sheet.named("text"))
    return replace(found, table=table, shared={**found.shared, **played})


@dataclass(frozen=True)
class _Finder:
    """Tells a table's form from its columns, and those that the user has `given`."""

    given: Columns
    usual: Mapping[str, Mapping[str, str]]
    shared: Columns
    labelled: bool

    def rules(self, table: Table, options: LabelReading) -> RuleTable:
        sheet = table.head
        column = column_of_rules(sheet, self.given, self.shared.get("rule"))
        if column is not None and ("rule" in self.given or self._shared(sheet, "score")):
            return self._long(table, column.name, options)
        scores = self._scores(sheet)
        if not self.labelled and scores:
            return self._wide(table, scores, {}, options)
        if labels := self._labels(sheet, scores):
            return self._wide(table, scores, labels, options)
        lists = column_of_lists(sheet) if "label" not in self.given else None
        if label := self._shared(sheet, "label") or (None if lists is None else lists.name):
            if (listed := self._listed(table, label, scores, options)) is not None:
                return listed
            if (score := self._shared(sheet, "score")) is not None:
                scores = {score: score}
            if len(scores) == 1:
                rule = next(iter(self.usual if len(self.usual) == 1 else scores))
                return self._wide(
                    table, dict.fromkeys([rule], *scores.values()), {rule: label}, options
                )
            require_some_label(sheet, label)
        raise CrywolfError(
            f"{sheet.account.source} has no rules among {listing(sheet.frame.columns, most=20)}.",
            "Give each rule a pair of columns such as score_hate and label_hate; or a score_hate "
            "beside one label that lists the rules broken; or rows of item, rule, score and label. "
            f"For other names, use {naming('score', 'risk_' + RULE)}.",
        )

    def score_columns(self, sheet: Sheet) -> list[str]:
        names = [*self._scores(sheet).values(), self._shared(sheet, "score")]
        return [name for name in names if name and Output("score", [sheet.frame[name]]).is_plain]

    def _shared(self, sheet: Sheet, role: str) -> str | None:
        """The column that has this role for every rule."""
        if pattern_for(role, self.given):
            return None
        if role not in self.given and (name := self.shared.get(role)) in sheet.frame.columns:
            return name
        stand_in = "gold" if role == "label" else "prediction"
        column = found if (found := sheet.find(role)) is not None else sheet.find(stand_in)
        return None if column is None else column.name

    def _long(self, table: Table, column: str, options: LabelReading) -> RuleTable:
        sheet = table.head
        cells = values_of(table, sheet.frame[column], MOST_MODELS, "rules", rule_key)
        if BLANK in cells:
            rows = table.select(rule=("classes", sheet.frame[column]))
            row = table.engine.collect(rows.filter(among(nw.col("rule"), cells[BLANK])).head(1))
            raise no_rule(table.where(row.row(0, named=True)), column)
        own = {"score": self._shared(sheet, "score") or sheet.require("score").name}
        if self.labelled:
            own["label"] = self._shared(sheet, "label") or label_column(sheet).name
        columns = dict.fromkeys(sorted(cells), own)
        return RuleTable(
            table=table,
            columns=columns,
            options=options,
            shared={"rule": column, **own},
            cells=cells,
        )

    def _found(self, sheet: Sheet, role: str) -> dict[str, str]:
        """Each rule's column for a role, where that is the rule's alone."""
        names, pattern = sheet.frame.columns, pattern_for(role, self.given)
        usual = {rule: own.get(role, "") for rule, own in self.usual.items()}
        alone = len({*usual.values()}) == len(usual) and not pattern
        usual = {rule: name for rule, name in usual.items() if alone and name in names}
        if usual and len(usual) == len(self.usual):
            return usual
        spare = names if pattern else [column.name for column in sheet.spare()]
        return first_of(usual, rule_columns(spare, role, pattern))

    def _scores(self, sheet: Sheet) -> dict[str, str]:
        """Failing a score, a rule's prediction serves; failing that, a column of its name."""
        found = self._found(sheet, "score")
        if pattern_for("score", self.given) or (self.usual and found.keys() == self.usual.keys()):
            return found
        if len(self.usual) == 1 and self.given.get("score"):
            return dict.fromkeys(self.usual, sheet.require("score").name)
        known = self.usual or self._found(sheet, "label")
        bare = {
            r: c
            for r, c in bare_columns(sheet, known).items()
            if not self._could_be_label(sheet, r, c)
        }
        return first_of(found, {} if self.usual else self._found(sheet, "prediction"), bare)

    def _could_be_label(self, sheet: Sheet, rule: str, name: str) -> bool:
        """Yes and no under a rule's name are no stand-in for the scores that a policy knows."""
        if rule not in self.usual or name == self.usual[rule].get("score"):
            return False
        cells = sheet.frame[name].head(HEAD).drop_nulls()
        is_sure = len(cells) >= _FEW_ROWS or not cells.dtype.is_float()
        is_binary = is_sure and all(verdict_on(rule, cell) for cell in cells)
        return is_binary or name == self.usual[rule].get("label")

    def _labels(self, sheet: Sheet, scores: Mapping[str, str]) -> dict[str, str]:
        """Failing a label, a column of a rule's name serves."""
        if self.given.get("label") and not pattern_for("label", self.given):
            return {}
        bare = {
            rule: name for rule, name in bare_columns(sheet, scores).items() if name != scores[rule]
        }
        if self._shared(sheet, "label") is not None and not self._found(sheet, "label"):
            bare = {}  # Beside one label, they may well be the model's own decisions.
        labels = first_of(self._found(sheet, "label"), bare)
        return labels if {*map(plain_name, labels)} & {*map(plain_name, scores)} else {}

    def _wide(
        self,
        table: Table,
        scores: Mapping[str, str],
        labels: Mapping[str, str],
        options: LabelReading,
    ) -> RuleTable:
        names, source = table.head.frame.columns, table.account.source
        by_key = {plain_name(rule): name for rule, name in labels.items()}
        patterns = {
            r: p
            for r in self.given
            if r not in ("score", "label") and (p := pattern_for(r, self.given))
        }
        columns = {}
        for rule, score in scores.items():
            if self.labelled and plain_name(rule) not in by_key:
                continue
            own = {"score": score, **({"label": by_key[plain_name(rule)]} if self.labelled else {})}
            more = {
                r: column_named(names, p.replace(RULE, rule), source) for r, p in patterns.items()
            }
            columns[rule] = own | more
        lone = [
            name
            for name in (*scores.values(), *labels.values())
            if name not in _own(columns.values()) and not says(name, "origin")
        ]
        notes = (
            [f"Left out, for want of a matching score or label: {listing(lone)}."] if lone else []
        )
        return RuleTable(
            table=table.viewed({}, lone), columns=columns, options=options, notes=(*notes,)
        )

    def _listed(
        self, table: Table, label: str, scores: Mapping[str, str], options: LabelReading
    ) -> RuleTable | None:
        """With a label of 0 or 1 for each rule; None unless the labels list some."""
        sheet, source = table.head, table.account.source
        if not scores and self._shared(sheet, "score") is None:
            scores = {
                c.name: c.name
                for c in sheet.spare()
                if has_single_values(c) and are_scores(some_cells(c))
            }
        cells, sizes = table.distinct(sheet.frame[label], most=_MOST_LISTS)
        limit(
            len(cells), _MOST_LISTS, "or more different labels", source, "Give each rule its own."
        )
        keys, values = keys_of(scores), cells.to_list()
        known = merge_spellings(values, sizes.to_numpy(), typed=False, judged=True)[0] >= 0
        lists = [
            listed_rules(cell, keys) if is_known else None
            for cell, is_known in zip(values, known, strict=True)
        ]
        seen = set[str]().union(*filter(None, lists)) - {""}
        if not (keys & seen - {"0", "1"} or (self.usual and seen - {"0", "1"})):
            return None
        is_open = options.get("random_sample") and not options.get("blank") and not known.all()
        if is_open and all(each & keys for each in lists if each is not None):
            raise blank_question(source, "no label says 'none of these'")
        scores = {
            r: name
            for r, name in scores.items()
            if r != name or plain_name(r) in seen or r in self.usual
        }
        labels = {rule: f"{label} lists {rule}" for rule in scores}
        own = {}
        for at, rule in enumerate(scores):
            said = [_verdict(cell, each, rule) for cell, each in zip(values, lists, strict=True)]
            parts = [cells.filter([each == answer for each in said]) for answer in _ANSWERS]
            code = table.engine.coded(nw.col("cell"), parts)
            own[f"rule{at}"] = (
                table.engine.looked_up(code, pl.Series(range(3)), pl.Series(_ANSWERS))
                if len(parts[-1])
                else code.cast(nw.Int8)
            )
        table = table.deriving(
            {"cell": ("classes", sheet.frame[label])},
            lambda rows: rows.with_columns(**own),
            dict(zip(labels.values(), own, strict=True)),
        )
        found = self._wide(table.viewed({}, [label]), scores, labels, options | {"positive": None})
        notes = notes_on_lists(seen, list(scores), source, strict=False)
        return replace(found, shared={"label": label}, notes=(*notes,))


def _verdict(cell: object, listed: set[str] | None, rule: str) -> str | None:
    """A list that contradicts itself is `UNSURE`, like a skip. Only a blank is None."""
    if listed is None:
        return UNSURE if is_unsure(cell) else None
    return verdict_in(listed, rule) or UNSURE
