"""Ratings, gold labels or scores on several rules, as a sheet on each.

A table has a `rule` column; or a column for each rule, such as `label_hate` or `score_hate`; or
labels that list the rules broken. Each rule's sheet says yes or no, and is read like any other.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import polars as pl

from crywolf.data.cells import has_single_values, id_texts, label_cells
from crywolf.data.classes import UNSURE, merge_spellings
from crywolf.data.limits import MOST_MODELS, limit, require_rows
from crywolf.data.roles import OUTPUT_ROLES, Columns, column_named, plain_name
from crywolf.data.rule_columns import (
    RULE,
    bare_columns,
    column_of_lists,
    column_of_rules,
    no_rule,
    pattern_for,
    plain_columns,
    rule_columns,
    rule_key,
)
from crywolf.data.sheet import Sheet
from crywolf.data.sources import read_table
from crywolf.data.verdicts import (
    NO,
    YES,
    blank_question,
    is_unsure,
    keys_of,
    listed_rules,
    means_none,
    notes_on_lists,
    rules_among,
    verdict_in,
    verdict_on,
)
from crywolf.data.wide import stacked
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account
from crywolf.tools.export import Export, ratings_sheet, scores_sheet
from crywolf.tools.registry import recognised
from crywolf.tools.rules import Answers

_ROLES = ("score", "prediction", "label", "gold")
_MOST_LISTS, _OTHERS = 100_000, "of other rules"
Split = tuple[dict[str, Sheet], list[str]]
"""Each rule's sheet, and notes on how they were read."""


@dataclass(frozen=True)
class RuleSheet:
    """`given` are the user's columns. One that has just a rule's name plays the `wanted` role.

    `raters` names the columns of a sheet that has one for each rater, and `rater` gave the
    answers of an export that name nobody. A skip becomes a blank, unless it `keeps_unsure`.
    """

    sheet: Sheet
    given: Columns
    wanted: Literal["label", "score"] = "label"
    raters: Sequence[str] | None = None
    rater: str | None = None
    keeps_unsure: bool = False

    @classmethod
    def read(
        cls, source: object, columns: Columns | None, name: str, encoding: str | None, **more: Any
    ) -> Self:
        sheet = read_table(source, columns=plain_columns(columns), name=name, encoding=encoding)
        return cls(sheet, columns or {}, **more)

    def rules(self, *, in_lists: bool = True) -> list[str]:
        """The rules that it shows by itself, by its columns or else `in_lists`."""
        if self.export is not None:
            return self.export.rules()
        if self._rule_column is not None:
            return sorted(self._rule_names.unique("key", keep="first", maintain_order=True)["rule"])
        if found := self._affixed(self.wanted) or self._affixed("prediction"):
            return list(found)
        if self._label is None and self.sheet.find("rater") is not None:
            return [c.name for c in self.sheet.spare() if self._is_yes_or_no(c)]
        column = self._label
        if column is None and in_lists:
            with suppress(CrywolfError):
                column = stacked(self.sheet, self.raters)[0].frame["label"]
        return [] if column is None or not in_lists else rules_among(self._answers(column))

    def has_outputs(self) -> bool:
        """Whether it has scores or predictions, as a model gives them."""
        roles = ("score", "prediction")
        return any(
            self._affixed(r) or (not pattern_for(r, self.given) and self.sheet.named(r))
            for r in roles
        )

    def has_one_rule_each(self) -> bool:
        """Whether a column gives each item its one rule, so that the rules are mere slices."""
        if (
            self.export is not None
            or self._rule_column is None
            or (ids := self.sheet.ids()) is None
        ):
            return False
        pairs = pl.DataFrame({"item": id_texts(ids), "rule": id_texts(self._rule_column)})
        return pairs.n_unique() == pairs["item"].n_unique()

    def has_several(self, *, in_lists: bool) -> bool:
        """Whether it plainly answers several rules: by its columns, or by labels `in_lists`."""
        if self.export is not None:
            return self.export.has_several()
        if len(self.rules(in_lists=False)) > 1:
            return True
        cells = self._answers(self._label) if in_lists and self._label is not None else []
        return any(len(listed_rules(cell, frozenset())) > 1 for cell in cells)

    def split(
        self, rules: Sequence[str], *, blank: str | None = None, strict: bool = False
    ) -> Split:
        """Those of the `rules` that it speaks of. Where it is `strict`, it may have no others."""
        require_rows(self.sheet.account)
        if self.export is not None:
            exports, notes = self.export.by_rule(rules, blank=blank, strict=strict)
            parts = {rule: self._as_sheet(self.export, each) for rule, each in exports.items()}
        elif self._rule_column is not None:
            parts, notes = self._by_rows(rules, blank, strict)
        else:
            parts, notes = self._by_columns(rules, blank, strict)
        if said := {rule: part for rule, part in parts.items() if not self._is_blank(part)}:
            notes += [f"Every answer on {listing([r])} is blank." for r in parts if r not in said]
            parts = said
        return {r: replace(p, account=on_rule(p.account, r)) for r, p in parts.items()}, notes

    def _is_blank(self, part: Sheet) -> bool:
        label = part.find("label") if self.wanted == "label" else None
        return label is not None and label.is_null().all()

    def _as_sheet(self, answers: Answers, export: Export) -> Sheet:
        if self.wanted == "label":
            return ratings_sheet(self.sheet, answers.tool, export)
        return scores_sheet(self.sheet, answers.tool, YES, labelled=False, export=export)

    @cached_property
    def export(self) -> Answers | None:
        """Its answers, if it is another tool's."""
        tool = None if self.raters else recognised(self.sheet)
        return None if tool is None else Answers.of(self.sheet, tool, self.rater)

    @cached_property
    def _label(self) -> pl.Series | None:
        """The one column of answers, for every rule."""
        roles = ("label", "gold") if self.wanted == "label" else ("prediction",)
        found = (None if pattern_for(role, self.given) else self.sheet.find(role) for role in roles)
        return next((c for c in found if c is not None), column_of_lists(self.sheet))

    @cached_property
    def _rule_column(self) -> pl.Series | None:
        found = column_of_rules(self.sheet, self.given)
        if "rule" in self.given:
            return found
        is_answer = found is not None and self._label is not None and found.name == self._label.name
        is_alone = self.wanted == "label" and self.sheet.find("rater") is not None
        return None if is_answer and is_alone else found

    @cached_property
    def _rule_names(self) -> pl.DataFrame:
        """Each spelling of a `rule` in the rule column, and its `key`, the commonest first."""
        assert self._rule_column is not None
        cells = id_texts(self._rule_column).rename("rule")
        if cells.has_nulls():
            raise no_rule(self.sheet.where(cells.is_null().arg_true()[0]), self._rule_column.name)
        names = cells.value_counts().sort("count", "rule", descending=[True, False])["rule"]
        limit(len(names), MOST_MODELS, "rules", self._source, "Check the column of rules.")
        return pl.DataFrame([names, pl.Series("key", map(rule_key, names))])

    @property
    def _source(self) -> str:
        return self.sheet.account.source

    def _affixed(self, role: str) -> dict[str, str]:
        """Each rule's column for a role. Gold is the label, unless there are labels beside it."""
        names, pattern = self.sheet.frame.columns, pattern_for(role, self.given)
        if role in self.given:
            return rule_columns(names, role, pattern) if pattern else {}
        names = [column.name for column in self.sheet.spare()]
        gold = rule_columns(names, "gold", f"gold_{RULE}") if role in ("label", "gold") else {}
        if role not in ("label", "gold"):
            return rule_columns(names, role)
        labels = rule_columns([name for name in names if name not in gold.values()], "label")
        return labels or gold if role == "label" else gold if labels else {}

    def _answers(self, column: pl.Series) -> list[Any]:
        """A column's different cells, but for those that stand for a blank."""
        cells = label_cells(column).drop_nulls().unique().to_list()
        limit(len(cells), _MOST_LISTS, "different labels", self._source, "Check that column.")
        ones = np.ones(len(cells), dtype=int)
        codes, _ = merge_spellings(cells, ones, named="none", typed=False, judged=True)
        return [cell for cell, code in zip(cells, codes, strict=True) if code >= 0]

    def _is_yes_or_no(self, column: pl.Series) -> bool:
        if not has_single_values(column) or not 0 < column.drop_nulls().n_unique() < 10:
            return False
        return all(verdict_on(column.name, cell) for cell in self._answers(column))

    def _read(self, column: pl.Series, verdict: Callable[[Any], str | None]) -> pl.Series:
        said = {cell: verdict(cell) for cell in self._answers(column)}
        if not said:
            return pl.Series(column.name, [None] * len(column), pl.String)
        cells = label_cells(column).rename(column.name)
        if self.keeps_unsure:
            asked = (
                cell for cell in cells.drop_nulls().unique() if cell in said or is_unsure(cell)
            )
            said = {cell: said.get(cell) or UNSURE for cell in asked}
        return cells.replace_strict(said, default=None, return_dtype=pl.String)

    def _on(self, rule: str, column: pl.Series) -> pl.Series:
        """Answers about one rule as yes and no. Others, such as grades, stay as they are."""
        if all(verdict_on(rule, cell) for cell in self._answers(column)):
            return self._read(column, lambda cell: verdict_on(rule, cell))
        return column

    def _by_rows(self, rules: Sequence[str], blank: str | None, strict: bool) -> Split:
        assert self._rule_column is not None
        names, parts = self._rule_names, {}
        strays = names.filter(~pl.col("key").is_in([*map(rule_key, rules)]))["rule"].to_list()
        if strays and strict:
            raise CrywolfError(
                f"{self._source} has the rules {listing(strays)}, which are none of "
                f"{listing(rules, most=20)}.",
                f"Add them with: crywolf settings --rules A,B,C. Or pick one: {option('rule')}.",
            )
        cells = id_texts(self._rule_column)
        for rule in rules:
            if (own := cells.is_in(names.filter(key=rule_key(rule))["rule"].implode())).any():
                part = self.sheet.without(~own, _OTHERS)
                frame = part.frame.drop(self._rule_column.name)
                roles = ("label", "gold") if self.wanted == "label" else ("prediction",)
                said = [self._on(rule, c) for role in roles if (c := part.find(role)) is not None]
                if blank == "negative" and roles[0] == "label" and said:
                    said[0] = _with_blanks_as_no(said[0], part.frame)
                parts[rule] = replace(part, frame=frame.with_columns(said))
        return parts, []

    def _by_columns(self, rules: Sequence[str], blank: str | None, strict: bool) -> Split:
        """Columns of the rules' own come first. Failing those, the labels list them."""
        keys, frame = keys_of(rules), self.sheet.frame
        found = {role: _by_key(self._affixed(role)) for role in _ROLES}
        found = {role: own if keys & own.keys() else {} for role, own in found.items()}
        found["prediction"] = {} if found["score"] else found["prediction"]
        answers = found[self.wanted] or (found["prediction"] if self.wanted == "score" else {})
        if not answers and (self._label is None or self.wanted == "score"):
            answers = found[self.wanted] = _by_key(bare_columns(self.sheet, rules))
        if not answers and len(rules) == 1 and self._is_all_about(rules[0]):
            if self._label is None or self.wanted == "score":
                return {rules[0]: self.sheet}, []
            answers = found["label"] = _by_key({rules[0]: self._label.name})
            if (gold := self.sheet.find("gold")) is not None and gold.name != self._label.name:
                found["gold"] = _by_key({rules[0]: gold.name})
        listed, notes = ({}, []) if answers else self._lists(rules, blank, strict)
        fill = self.wanted == "label" and self._means_no(found["label"], keys, blank)
        hidden, parts = {name for own in found.values() for name in own.values()}, {}
        for rule in (each for each in rules if listed or plain_name(each) in answers):
            own = {r: found[r][plain_name(rule)] for r in _ROLES if plain_name(rule) in found[r]}
            said = [self._on(rule, frame[own[role]]) for role in ("label", "gold") if role in own]
            said[:fill] = [_with_blanks_as_no(each, frame) for each in said[:fill]]
            if listed and self._label is not None:
                own["label" if self.wanted == "label" else "prediction"] = self._label.name
            unused = dict.fromkeys(OUTPUT_ROLES if own.keys() & {*OUTPUT_ROLES} else ())
            part = frame.drop(hidden - {*own.values()}).with_columns(*said, *listed.get(rule, ()))
            parts[rule] = replace(
                self.sheet, frame=part, columns={**self.sheet.columns, **unused, **own}
            )
        if strict and (unread := [name for key, name in answers.items() if key not in keys]):
            notes.append(f"Not read, being about none of the rules: {listing(unread)}.")
        if lacking := [rule for rule in rules if rule not in parts]:
            notes.append(f"{self._source} has no column for {listing(lacking)}.")
        return parts, notes

    def _is_all_about(self, rule: str) -> bool:
        """Whether it could be an ordinary table of this one rule, since nothing lists any."""
        if self._label is None:
            return not any(self._lists_only(c, keys_of([rule])) for c in self.sheet.spare())
        is_scored = self.wanted == "score" and self.sheet.find("score") is not None
        return is_scored or all(verdict_on(rule, cell) for cell in self._answers(self._label))

    def _means_no(
        self, columns: Mapping[str, str], keys: frozenset[str], blank: str | None
    ) -> bool:
        """Whether a blank in a rule's own column is a no. Where a no is written out, it is not."""
        own = [(key, self.sheet.frame[name]) for key, name in columns.items() if key in keys]
        if own and blank is None and any(column.has_nulls() for _, column in own):
            said = {verdict_on(key, cell) for key, column in own for cell in self._answers(column)}
            if said <= {YES}:
                raise blank_question(self._source, "the rules' columns never say no")
        return bool(own) and blank == "negative"

    def _lists(
        self, rules: Sequence[str], blank: str | None, strict: bool
    ) -> tuple[dict[str, list[pl.Series]], list[str]]:
        """Each rule's yes or no in every column that lists rules: a label, gold, or a rater's."""
        keys, label = keys_of(rules), self._label
        if label is not None:
            gold = self.sheet.find("gold")
            columns = [label, *([] if gold is None or gold.name == label.name else [gold])]
        elif self.raters:
            names = self.sheet.frame.columns
            columns = [self.sheet.frame[column_named(names, n, self._source)] for n in self.raters]
        else:
            columns = [column for column in self.sheet.spare() if self._lists_only(column, keys)]
        if not columns or (self.wanted == "score" and self.sheet.find("score") is not None):
            raise CrywolfError(
                f"{self._source} has nothing on the rules {listing(rules, most=20)} among "
                f"{listing(self.sheet.frame.columns, most=20)}.",
                f"Give it a column 'rule'; or one for each rule, such as {self.wanted}_{rules[0]}"
                f"{'; or a label that lists the rules broken' * (self.wanted == 'label')}. If it "
                f"is all about one rule, name that with {option('rule')}.",
            )
        lists = {cell: listed_rules(cell, keys) for c in columns for cell in self._answers(c)}
        seen = set[str]().union(*lists.values())
        notes = notes_on_lists(seen, rules, self._source, strict=strict)
        has_blanks = label is not None and label_cells(label).has_nulls()
        if has_blanks and blank is None and not any(map(keys.isdisjoint, lists.values())):
            raise blank_question(self._source, "no label says 'none of these'")
        found = {}
        for rule in rules:
            said = {cell: verdict_in(each, rule) for cell, each in lists.items()}
            found[rule] = [self._read(column, said.get) for column in columns]
            if label is not None and blank == "negative":
                found[rule][0] = _with_blanks_as_no(found[rule][0], self.sheet.frame)
        return found, notes

    def _lists_only(self, column: pl.Series, keys: frozenset[str]) -> bool:
        if column.dtype.is_numeric() or not (has_single_values(column) or column.dtype == pl.List):
            return False
        cells = label_cells(column).drop_nulls().head(1000).unique()
        seen = {key for cell in cells for key in listed_rules(cell, keys)}
        return bool(seen) and all(key in keys or means_none(key, keys) for key in seen)


def _with_blanks_as_no(said: pl.Series, given: pl.DataFrame) -> pl.Series:
    """A no for each cell that was `given` empty. One that says `?` or `skip` stays unknown."""
    is_empty = label_cells(given[said.name]).is_null()
    return said.set(is_empty, NO) if said.dtype == pl.String else said


def _by_key(columns: Mapping[str, str]) -> dict[str, str]:
    return {plain_name(rule): name for rule, name in columns.items()}


def on_rule(account: Account, rule: str) -> Account:
    """An account that names its rule, and does not count the rows of others as left out."""
    return account.of_part("rule", rule, _OTHERS)
