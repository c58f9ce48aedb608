"""`assess_raters`, `parity` and `assess_judges` as users call them: also by rule and by slice.

The tables are split, and the analysis itself runs unchanged on each part.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Literal, ParamSpec, Protocol, Self, TypeVar, cast, overload

import numpy as np

from crywolf.data.by_rule import RuleSheet
from crywolf.data.by_slice import cut
from crywolf.data.cells import id_texts
from crywolf.data.classes import listed_classes, several
from crywolf.data.formats.evals.log import with_items_of
from crywolf.data.ratings import gold_sheet, read_ratings, with_names
from crywolf.data.roles import OUTPUT_ROLES, plain_name
from crywolf.data.rule_columns import plain_columns, rule_key
from crywolf.data.scores.tables import predictions
from crywolf.data.series import takes_series
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, read_table
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.goal import check_confidence
from crywolf.raters import assessment, judges
from crywolf.raters import parity as plain_parity
from crywolf.raters.breakdown import ALL, Breakdown, Part
from crywolf.results.parts import shared_out
from crywolf.tools.export import ratings_sheet
from crywolf.tools.registry import recognised

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_OWN = {"by": None, "rule": None, "items": None, "together": False, "blank": None}
_ABOUT = """\
`by` names "rule", or columns of these tables or of a table of `items`. The result is then
a `Breakdown`, as it is for ratings that plainly answer several rules; `rule` picks one of those.
With `together`, all parts hold at once with `confidence`. `blank` is "negative" where an empty
cell says that no rule is broken, or else "unknown"."""
_OF_BOTH = ("item", "group", "parent", "thread", "rule")
_OF_THE_MODEL = (*OUTPUT_ROLES, "model", "weight", "split")


class ByParts(Protocol[P, R_co]):
    """An analysis that also takes `by`, `rule`, `items`, `together` and `blank`."""

    @overload
    def __call__(self, *args: P.args, **options: P.kwargs) -> R_co: ...

    @overload
    def __call__(self, *args: Any, **options: Any) -> Any: ...


@dataclass(frozen=True)
class Call:
    """An analysis of some `tables`, of which the last has the ratings."""

    name: str
    analysis: Callable[..., Any]
    tables: Sequence[Any]
    options: Mapping[str, Any]

    def __call__(self, confidence: float | None = None) -> Any:
        sure = {} if confidence is None else {"confidence": confidence}
        return self.analysis(*self.tables, **{**self.options, **sure})

    @property
    def confidence(self) -> float:
        return float(self.options.get("confidence", 0.95))

    def opened(self) -> tuple[Self, list[RuleSheet]]:
        """Its tables as sheets that know their columns, and the same call without those."""
        options = dict(self.options)
        given, theirs = (
            options.pop("columns", None) or {},
            options.pop("rating_columns", None) or {},
        )
        encoding, raters = options.get("encoding"), options.get("raters")
        if self.name == "parity":  # One set of columns may name those of both tables.
            denied = {role: None for role in ("weight", "split") if not given.get(role, True)}
            theirs = {r: c for r, c in given.items() if r not in _OF_THE_MODEL} | denied | theirs
            given = {r: c for r, c in given.items() if r in (*_OF_BOTH, *_OF_THE_MODEL)}
        found = []
        if self.name != "raters":
            first = by_item(self.tables[0], "score")
            found.append(RuleSheet.read(first, given, "the scores", encoding, wanted="score"))
            if self.name == "judges" and not found[0].has_outputs():
                found[0] = replace(found[0], wanted="label", raters=options.get("models"))
        if len(self.tables) > len(found):
            source, raters = with_names(self.tables[-1], raters)
            columns = given if self.name == "raters" else theirs
            found.append(RuleSheet.read(source, columns, "the ratings", encoding, raters=raters))
            options["raters"] = raters
            if len(found) > 1:
                found[1] = replace(found[1], sheet=with_items_of(found[0].sheet, found[1].sheet))
        return replace(self, tables=[each.sheet for each in found], options=options), found

    def on(self, tables: Sequence[Sheet], **options: Any) -> Self:
        changes = {name: value for name, value in options.items() if name in self.options}
        return replace(self, tables=tables, options={**self.options, **changes})


def _by_parts(name: str, analysis: Callable[P, R_co]) -> ByParts[P, R_co]:
    signature = inspect.signature(analysis)
    usual = list(signature.parameters.values())
    tables = [each.name for each in usual if each.kind is each.POSITIONAL_OR_KEYWORD]

    @takes_series
    @wraps(analysis)
    def by_parts(*args: Any, **options: Any) -> Any:
        own = {key: options.pop(key, default) for key, default in _OWN.items()}
        given = signature.bind(*args, **options).arguments
        sources = [
            given[table] for table in tables if table == tables[0] or given.get(table) is not None
        ]
        rest = {key: value for key, value in options.items() if key not in tables}
        return _answer(Call(name, analysis, sources, rest), **own)

    added = [
        inspect.Parameter(k, inspect.Parameter.KEYWORD_ONLY, default=d) for k, d in _OWN.items()
    ]
    ordered = sorted([*usual, *added], key=lambda each: each.kind)
    vars(by_parts)["__signature__"] = signature.replace(parameters=ordered)
    text, mark, example = (inspect.getdoc(analysis) or "").partition(">>> ")
    by_parts.__doc__ = f"{text}{_ABOUT}\n\n{mark}{example}"
    return cast("ByParts[P, R_co]", by_parts)


def _answer(
    call: Call,
    by: str | Sequence[str] | None,
    rule: str | None,
    items: object,
    together: bool,
    blank: Literal["negative", "unknown"] | None,
) -> Any:
    names = [str(name) for name in several(by)]
    columns = [name for name in names if plain_name(name) not in ("rule", "rules")]
    if blank not in (None, "negative", "unknown"):
        raise CrywolfError(f"A blank cannot mean {listing([blank])}.", "Use negative or unknown.")
    known = None if items is None else read_table(items, name="the table of items")
    if names != columns and rule is None:
        sheets = [*call.opened()[1], *([] if known is None else [RuleSheet(known, {})])]
        columns = names if any(sheet.has_one_rule_each() for sheet in sheets) else columns
    if known is not None and not columns:
        raise CrywolfError("A table of items is for slices.", f"Add {option('by')}.")

    def sliced(part: Call, confidence: float | None = None) -> Any:
        if not columns:
            return part(confidence)
        return _by_slice(part, columns, known, confidence or part.confidence, together)

    given = [call.options.get(name) or {} for name in ("columns", "rating_columns")]
    is_asked = (
        rule is not None or names != columns or blank or any(plain_columns(c) != c for c in given)
    )
    if not is_asked:
        try:
            return _with_hint(sliced(call.opened()[0] if columns else call))
        except CrywolfError as error:
            if not _has_rules(call):
                raise error from None
    calls, notes = _on_each_rule(call, rule, blank)
    if rule is None:
        check_confidence(call.confidence)
        found = Breakdown.of_rules(
            call.name,
            list(calls),
            lambda r, sure: sliced(calls[r], sure),
            call.confidence,
            together=together,
        )
    else:
        found = sliced(calls[rule])
    return replace(found, notes=(*notes, *found.notes))


def _with_hint(found: Any) -> Any:
    """A note, where classes that list several names were each taken whole."""
    sets = [listed_classes(c) for c in getattr(getattr(found, "agreement", found), "classes", ())]
    if len({*sets}) < 2 or sum(map(len, sets)) == len(frozenset[str]().union(*sets)):
        return found
    note = (
        "Labels that list several classes agree only where the whole list does. For each class "
        f"as a yes or no, use {option('by', 'rule')}."
    )
    return replace(found, notes=(*found.notes, note))


def _has_rules(call: Call) -> bool:
    """Whether tables that could not be read as one question plainly answer several."""
    try:
        *others, ratings = call.opened()[1]
        if ratings.export is not None and ratings.given.get("label"):
            return False
        return ratings.has_several(in_lists=any(o.has_several(in_lists=False) for o in others))
    except CrywolfError:
        return False


def _on_each_rule(
    call: Call, rule: str | None, blank: str | None
) -> tuple[dict[str, Call], list[str]]:
    call, sheets = call.opened()
    shown = [name for sheet in sheets for name in sheet.rules()] if rule is None else [rule]
    rules = list({rule_key(name): name for name in reversed(shown)}.values())[::-1]
    if not rules:
        raise CrywolfError(
            f"{sheets[-1].sheet.account.source} names no rules.",
            "Give it a column 'rule'; or one for each rule, such as label_hate; or labels that "
            "list the rules broken.",
        )
    splits = [sheet.split(rules, blank=blank) for sheet in sheets]
    gold: Mapping[str, Sheet] = {}
    if (truth := call.options.get("gold")) is not None:
        gold = RuleSheet(gold_sheet(truth, call.options.get("encoding")), {}).split(
            rules, blank=blank
        )[0]
    calls = {
        name: call.on([parts[name] for parts, _ in splits], gold=gold.get(name))
        for name in rules
        if all(name in parts for parts, _ in splits)
    }
    if not calls:
        lacking = next(
            (s for s, (parts, _) in zip(sheets, splits, strict=True) if not parts), sheets[0]
        )
        raise CrywolfError(
            f"{lacking.sheet.account.source} and the ratings have no rule in common."
            if rule is None
            else f"{lacking.sheet.account.source} has no rule {listing([rule])}.",
            f"It has {listing(lacking.rules(), most=20) or 'no rules'}.",
        )
    notes = [note for _, said in splits for note in said]
    if lone := [name for name in rules if name not in calls]:
        notes.append(f"Left out, being in only one of the tables: {listing(lone)}.")
    return calls, notes


def _by_slice(
    call: Call, by: Sequence[str], items: Sheet | None, confidence: float, together: bool
) -> Breakdown:
    """Where some of the model's items are in no slice, the whole must show the rest typical."""
    check_confidence(confidence)
    call = call.on(_as_tables(call))
    slices, is_placed = cut(call.tables, by, items)
    sure = shared_out(confidence, len(slices) + 1, together)
    calls = {ALL: call} | {name: _within(call, tables) for name, tables in slices.items()}
    parts, errors = [], []
    for name, each in calls.items():
        try:
            parts.append(Part(None, name, each(sure)))
        except CrywolfError as error:
            if name == ALL and not is_placed:
                raise
            errors.append(error)
            parts.append(Part(None, name, reason=str(error)))
    results = [part.result for part in parts if part.result is not None]
    if all(part.result is None for part in parts[1:]):
        raise errors[0]
    return Breakdown(
        analysis=call.name,
        by=tuple(by),
        confidence=confidence,
        together=together,
        parts=tuple(parts if parts[0].result is not None else parts[1:]),
        notes=tuple(dict.fromkeys(note for each in results for note in each.notes)),
        inputs=results[0].inputs,
    )


def _as_tables(call: Call) -> list[Sheet]:
    """Another tool's export has its items inside its tasks."""
    *others, ratings = call.tables
    tool = None if call.options.get("raters") else recognised(ratings)
    scores = [predictions(sheet, call.options.get("positive")) for sheet in others]
    return [*scores, ratings if tool is None else ratings_sheet(ratings, tool)]


def _within(call: Call, tables: Sequence[Sheet]) -> Call:
    """The call on one slice. Prices are for all the work, and workloads and gold labels are cut."""
    gold, loads = call.options.get("gold"), call.options.get("workload")
    if gold is not None and (ids := tables[-1].ids()) is not None:
        sheet = gold_sheet(gold, call.options.get("encoding"))
        elsewhere = ~id_texts(sheet.require_ids()).is_in(id_texts(ids).implode())
        gold = None if elsewhere.all() else sheet.without(elsewhere, "of other slices")
    if loads:
        whole, own = (
            _decisions(each[-1], call.options.get("raters")) for each in (call.tables, tables)
        )
        shares = {rater: own.get(rater, 0) / number for rater, number in whole.items() if number}
        loads = {rater: load * shares.get(str(rater).strip(), 1) for rater, load in loads.items()}
    return call.on(tables, gold=gold, workload=loads, costs=None)


def _decisions(sheet: Sheet, raters: Sequence[str] | None) -> dict[str, int]:
    """How many of the ratings are each rater's own work."""
    try:
        ratings = read_ratings(sheet, raters=raters)
    except CrywolfError:  # The analysis will say why.
        return {}
    counts = np.bincount(ratings.rater, ratings.original, len(ratings.raters))
    return dict(zip(ratings.raters, counts.tolist(), strict=True))


assess_raters = _by_parts("raters", assessment.assess_raters)
parity = _by_parts("parity", plain_parity.parity)
assess_judges = _by_parts("judges", judges.assess_judges)
