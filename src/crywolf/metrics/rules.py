"""A threshold for each of several rules, or for each slice of each, and what they do together."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import polars as pl

from crywolf.data.classes import NO_LABEL, class_key
from crywolf.data.limits import MOST_SLICES, limit
from crywolf.data.roles import column_named
from crywolf.data.scores import LabelReading, check_options
from crywolf.data.scores.reading import open_labelled
from crywolf.data.scores.rules import RuleTable, open_rules
from crywolf.data.scores.views import slices_of
from crywolf.data.series import takes_series
from crywolf.data.table import Table as Rows
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.band import Band, band
from crywolf.metrics.costs import Costs
from crywolf.metrics.decision import ONE_SIDED, Decision, overall
from crywolf.metrics.fired import measured
from crywolf.metrics.goal import AccuracyGoal, Goal, check_confidence
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import UNSEEN, in_own_scores, read_counts, wrong_way_round
from crywolf.metrics.savings import Savings
from crywolf.metrics.threshold import on_sample, threshold
from crywolf.results import HIDDEN, Estimate, Result, Table, Verdict, frozen
from crywolf.results.estimate import moved
from crywolf.results.parts import (
    SHOWN,
    all_of,
    flattened,
    labels_cell,
    naming_part,
    part_name,
    shared_out,
)
from crywolf.results.words import (
    Cell,
    Gloss,
    counted,
    per_hundred,
    percent,
    score_text,
    stated_percent,
)
from crywolf.stats.holm import scheffe_risk

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart

Floors = float | Mapping[str, float] | None
Decided = Decision | Band
OTHERS = "*"
"""In a mapping of floors, the rules that it does not name."""
UNMEASURED = Estimate.undefined("the rules were not measured on the same items")
_TOO_FEW = Estimate.undefined("there are too few labels")
_MEASURES = ("precision", "recall", "share", "work_saved")
_FEW = 8


@frozen
class Unread(Decision):
    """The decision on a slice whose labels are too few to be read alone. `notes` says why."""

    verdict: Verdict = Verdict.UNDECIDED
    threshold: float | None = None
    precision: Estimate = _TOO_FEW
    recall: Estimate = _TOO_FEW
    share: Estimate = _TOO_FEW
    labels: int = 0

    def method(self) -> list[str]:
        return ["Nothing was tested, so people decide these items."]


@dataclass(frozen=True)
class Part:
    """A rule, or a slice of one, with its own thresholds."""

    rule: str
    slice: str | None
    decision: Decided

    @property
    def name(self) -> str:
        return part_name(self.rule, self.slice)

    @property
    def thresholds(self) -> tuple[float | None, float | None]:
        """Where it acts from, and where it rejects below."""
        found = self.decision
        return (found.upper, found.lower) if isinstance(found, Band) else (found.threshold, None)

    @property
    def decides(self) -> bool:
        return self.thresholds != (None, None)

    @property
    def floors(self) -> dict[str, float]:
        return self.decision.goal.floors() if self.decision.goal else {}

    def estimates(self) -> dict[str, Estimate]:
        """Of what its policy does, which is nothing where it has no threshold."""
        found = self.decision
        if not self.decides:
            none, zero = Estimate.undefined("there is no threshold"), Estimate.of(0, 0, 0)
            return {"precision": none, "recall": none, "share": zero, "work_saved": zero}
        saved = found.share
        if isinstance(found, Band):
            saved = moved(found.review_share, lambda share: 1 - share)
        return {**{name: getattr(found, name) for name in _MEASURES[:3]}, "work_saved": saved}

    def row(self) -> dict[str, Any]:
        found, (act, reject) = self.decision, self.thresholds
        row: dict[str, Any] = {
            "rule": self.rule,
            "slice": self.slice,
            "verdict": found.verdict.value,
        }
        row |= {"threshold": act, "reject_below": reject}
        row |= {f"{name}_floor": self.floors.get(name) for name in ("precision", "recall")}
        return (
            row
            | flattened(self.estimates())
            | {"labels": found.labels, "labels_needed": found.labels_needed}
        )

    def policy(self) -> Policy:
        found, (act, reject) = self.decision, self.thresholds
        evidence = {name: getattr(found, name) for name in _MEASURES[:3] if self.decides}
        return Policy.part(
            found.inputs,
            act_at=act,
            reject_below=reject,
            otherwise="leave" if isinstance(found, Decision) and self.decides else "review",
            positive=found.names.positive,
            goal=found.goal or {},
            evidence={"verdict": found.verdict, "labels": found.labels, **evidence},
        )


def in_parts(parts: Mapping[str, Policy], each: str | None) -> dict[str, Any]:
    """The fields of a policy that leaves everything to its parts."""
    return {"act_at": None, "otherwise": "review", "positive": "1", "each": each, "parts": parts}


@frozen
class Rules(Result):
    """`decisions` has each rule's; with `each`, it has one for each slice of each rule.

    `rules` is the same as a frame. `precision` and `share` are those of "any rule fired", which is
    right where the item breaks any rule. `work_saved` is the share of items that the model decides,
    each counted once; with costs, `savings` has that in hours and money. `confidence_together` is
    that with which all of the promises hold at once.
    """

    title: ClassVar[str] = "A threshold for each rule"
    _derived = "verdict", "confidence_together", "rules"

    decisions: Mapping[str, Any]
    confidence: float = 0.95
    together: bool = False
    each: str | None = None
    precision: Estimate = UNMEASURED
    share: Estimate = UNMEASURED
    work_saved: Estimate = UNMEASURED
    savings: Savings | None = None
    columns: Mapping[str, str] = field(default_factory=dict, metadata=HIDDEN)

    @cached_property
    def parts(self) -> list[Part]:
        """Each rule, or each slice of each."""
        return [
            Part(rule, name, decision)
            for rule, own in self.decisions.items()
            for name, decision in (own.items() if isinstance(own, Mapping) else [(None, own)])
        ]

    @property
    def verdict(self) -> Verdict:
        """Not met if any part's is, and met if every part's is."""
        return overall(part.decision.verdict for part in self.parts)

    @property
    def confidence_together(self) -> float:
        """By Bonferroni's inequality, over every part that was tested."""
        goals = (part.decision.goal for part in self.parts if part.decision.labels)
        return round(max(1 - sum(1 - goal.confidence for goal in goals if goal), 0), 12)

    @cached_property
    def rules(self) -> pl.DataFrame:
        rows = [part.row() for part in self.parts]
        kinds = {
            name: pl.String
            if name in ("rule", "slice", "verdict")
            else pl.Int64
            if name.startswith("labels")
            else pl.Float64
            for name in rows[0]
        }
        return pl.DataFrame(rows, kinds)

    def policy(self) -> Policy:
        """All of the thresholds, to save and apply. People decide where there is none."""
        if not any(part.decides for part in self.parts):
            raise no_policy(*self.sentences())
        estimates = {name: getattr(self, name) for name in ("precision", "share", "work_saved")}
        return Policy.of(
            self,
            goal={"confidence": self.confidence, "together": self.together},
            evidence={**estimates, "columns": self.columns},
            **in_parts(self.rule_policies(), None),
        )

    def rule_policies(self) -> dict[str, Policy]:
        """The `parts` of its policy."""
        found: dict[str, dict[Any, Policy]] = {}
        for part in self.parts:
            found.setdefault(part.rule, {})[part.slice] = part.policy()
        return {rule: own.get(None) or self._sliced(own) for rule, own in found.items()}

    def _sliced(self, slices: Mapping[str, Policy]) -> Policy:
        """The rule names the columns, so that its slices need not."""
        whole = max(slices.values(), key=lambda part: len(part.roles))
        bare = {
            n: replace(p, evidence={k: v for k, v in p.evidence.items() if k != "columns"})
            for n, p in slices.items()
        }
        fields: dict[str, Any] = in_parts(bare, self.each) | {"positive": whole.positive}
        return replace(
            whole, **fields, reject_below=None, float32=False, evidence={"columns": whole.roles}
        )

    def sections(self) -> dict[str, Result]:
        return {part.name: part.decision for part in self.parts}

    def named(self, verdict: str) -> list[str]:
        """The parts with this verdict."""
        return [part.name for part in self.parts if part.decision.verdict == verdict]

    def sentences(self) -> list[str]:
        met, noun = self.named("met"), "rule" if self.each is None else "slice"
        number = counted(len(self.parts), noun)
        if len(met) == len(self.parts):
            answer = [f"Goal met for {all_of(len(met), noun)}."]
        else:
            answer = [f"Goal met for {len(met) or 'none'} of {number}."]
        answer += self.on_the_rest()
        if not any(part.decides for part in self.parts):
            return answer
        if not all(part.decides for part in self.parts):
            answer.append(
                f"A {noun} with no threshold sends to people whatever no other rule acts on."
            )
        first = next(filter(None, (part.thresholds[0] for part in self.parts)), None)
        return [
            *answer,
            *self._together(),
            *(self.savings.sentences() if self.savings else ()),
            self.on_confidence(),
            UNSEEN,
            *in_own_scores(self.inputs, first),
        ]

    def on_the_rest(self) -> list[str]:
        """Sentences on the parts whose goal is not shown to be met."""
        said = {"not_met": "Not met", "undecided": "Undecided on these labels"}
        return [
            Gloss(f"{words}: {listing(names)}.")
            for v, words in said.items()
            if (names := self.named(v))
        ]

    def on_confidence(self) -> str:
        """A sentence on how sure each promise is, and all of them."""
        sure, joint = stated_percent(self.confidence), self.confidence_together
        if joint >= self.confidence:
            hold = "all of the promises hold together" if self.parts[1:] else "the promise holds"
            return f"On new items, {hold} with {sure} confidence."
        both = f"all of them together with at least {stated_percent(joint)}"
        if joint < 0.5:
            both = "among so many a few may fail"
        return (
            f"On new items each promise holds with {sure} confidence, and {both}. For {sure} on "
            f"all at once, use {option('together', True)}."
        )

    def _together(self) -> list[str]:
        if self.share.value is None or self.work_saved.value is None:
            return [f"What the rules do together is unknown, because {self.share.reason}."]
        said = [
            f"The model decides {percent(self.work_saved.value)} of all items, each counted once."
        ]
        if self.precision.value is not None:
            said.append(
                f"Of every 100 items on which any rule fires, about "
                f"{per_hundred(self.precision.value)} really break a rule. That is an estimate, "
                "and no promise."
            )
        return [*map(Gloss, said)] if self.share.value else said

    def tables(self) -> list[Table]:
        banded = any(isinstance(part.decision, Band) for part in self.parts)
        cells = [self._cells(part, banded=banded) for part in self.parts]
        found = [Table("The rules", list(cells[0]), [[*row.values()] for row in cells], SHOWN)]
        if self.share.value:
            both = {"Precision": self.precision, "Share": self.share, "Work saved": self.work_saved}
            figures = [(name, each.as_percent()) for name, each in both.items()]
            found.append(Table("Any rule fired", ("Measure", "Estimate (interval)"), figures))
        return found

    def _cells(self, part: Part, *, banded: bool) -> dict[str, str]:
        found, figures = part.decision, part.estimates()
        act, reject = map(score_text, part.thresholds)
        shown = {
            name: figures[name].as_percent()
            for name in ("precision", "recall")
            if figures[name].value is not None
        }
        if not part.decides and isinstance(found, Decision):
            near = {"precision": found.precision.value, "recall": found.recall.value}
            shown = {
                name: Cell(f"{percent(each)} where closest", each, note="where closest")
                for name, each in near.items()
                if each
            }
        return {
            "Rule": part.rule,
            **({"Slice": part.slice or ""} if self.each else {}),
            "Verdict": found.verdict.replace("_", " "),
            "Threshold": act,
            **({"Rejects under": reject} if banded else {}),
            "Work saved": percent(figures["work_saved"].value or 0),
            "Goal": ", ".join(
                f"{name.replace('_', ' ')} {stated_percent(floor)}"
                for name, floor in part.floors.items()
            ),
            "Precision": shown.get("precision", ""),
            "Recall": shown.get("recall", ""),
            "Labels": labels_cell(found.labels, found.labels_needed),
        }

    def method(self) -> list[str]:
        shared = "They share the risk equally." if self.together else "Each has a risk of its own."
        own = next((p.decision.method() for p in self.parts if p.decision.labels), [])
        return [
            f"Each {'slice' if self.each else 'rule'} gets the answer it would alone. {shared}",
            *own,
            "What the rules do together is counted item by item, since true alarms overlap more "
            "than false ones. Its intervals are widened for the thresholds having been picked on "
            "the same labels. An item with some labels unknown counts as breaking only the others.",
            *(self.savings.method() if self.savings else ()),
        ]

    def chart(self) -> Chart:
        from crywolf.charts.intervals import CAPTION, parts_chart

        measure = (
            "precision"
            if any(getattr(p.decision.goal, "precision", None) for p in self.parts)
            else "recall"
        )
        rows = [
            {
                "name": p.name,
                "verdict": p.decision.verdict,
                "floor": getattr(p.decision.goal, measure, None),
            }
            | flattened({"value": getattr(p.decision, measure)})
            for p in self.parts
        ]
        where = "at each threshold, or at the one that comes closest"
        return parts_chart(rows, measure, where, f"{CAPTION} {ONE_SIDED}")


@takes_series
def rules(
    table: Any,
    *,
    precision: Floors = None,
    recall: Floors = None,
    each: str | None = None,
    together: bool = False,
    band: bool = False,
    reject_precision: Floors = None,
    confidence: float = 0.95,
    costs: Costs | None = None,
    **reading: Unpack[LabelReading],
) -> Rules:
    """A threshold and a verdict for each rule: the ones that `threshold` gives it alone.

    The table has columns such as `score_hate` and `label_hate`; or `score_hate` beside one label
    that lists the rules broken; or rows of item, rule, score and label. Other names take a
    pattern, as in `columns={"score": "risk_{rule}"}`. See `LabelReading` for the rest.

    A floor is a number, or a mapping by rule in which "*" stands for the others. A rule with no
    floor is left out. `each` is a column, such as the language, whose every value gets thresholds
    of its own. With `together`, all of the promises hold at once with `confidence`. With `band`,
    each rule gets a review band, whose floors mean what they do for `cw.band`. `costs` adds the
    hours and money that the rules save together.

    >>> scores = {"score_hate": [0.9] * 50 + [0.1] * 50, "score_spam": [0.2] * 60 + [0.8] * 40}
    >>> labels = ["hate"] * 50 + ["none"] * 10 + ["spam"] * 40
    >>> found = cw.rules({"label": labels, **scores}, precision={"*": 0.8, "hate": 0.85})
    >>> found.rules.select("rule", "verdict", "threshold").rows(), found.share.value
    ([('hate', 'met', 0.9), ('spam', 'met', 0.8)], 0.9)
    """
    check_confidence(confidence)
    if precision is None and recall is None:
        Goal()
    if reject_precision is not None and not band:
        raise CrywolfError("Only a review band rejects items.", f"Add {option('band', True)}.")
    found = open_rules(table, check_options(reading, labelled=True))
    floors = floors_by_rule(
        list(found.columns),
        found.named,
        {"precision": precision, "recall": recall, "reject_precision": reject_precision},
    )
    notes = [*found.notes]
    if idle := [rule for rule in found.columns if rule not in floors]:
        notes.append(f"Left out, since they have no floor: {listing(idle)}.")
    result = decided(
        found.only(floors), floors, each, confidence, together=together, banded=band, costs=costs
    )
    return replace(result, notes=(*notes, *result.notes))


def floors_by_rule(
    names: Sequence[str], spelt: Callable[[str], str], given: Mapping[str, Floors]
) -> dict[str, dict[str, float]]:
    """Each rule's floors, by measure. `spelt` gives the one of the `names` that a user means."""
    found: dict[str, dict[str, float]] = {rule: {} for rule in names}
    for measure, floors in given.items():
        by_name = floors if isinstance(floors, Mapping) else {OTHERS: floors}
        named = {spelt(name): floor for name, floor in by_name.items() if name != OTHERS}
        for rule, own in found.items():
            if (floor := named.get(rule, by_name.get(OTHERS))) is not None:
                own[measure] = floor
    if not any(found.values()):
        Goal()
    return {rule: own for rule, own in found.items() if own}


def decided(
    table: RuleTable,
    floors: Mapping[str, Mapping[str, float]],
    each: str | None,
    confidence: float,
    *,
    together: bool,
    banded: bool = False,
    costs: Costs | None = None,
) -> Rules:
    """Every part's decision, and what they do together."""
    source = table.table.account.source
    if each is not None:
        each = column_named(table.table.head.frame.columns, each, source)
        taken = (own[role] for own in table.columns.values() for role in ("score", "label"))
        if each in (*taken, table.shared.get("rule")):
            raise CrywolfError(
                f"Column {listing([each])} of {source} has rules, scores or labels.",
                f"Give {option('each')} what is known of a new item, such as its language.",
            )
    views = [
        (rule, name, part, view, options)
        for rule, view, options in table.views()
        for name, part in (slices_of(view, each) if each else [(None, view)])
    ]
    limit(
        len(views), MOST_SLICES, "slices of rules", source, "Slice by a column with fewer values."
    )
    own = shared_out(confidence, len(views), together)
    decisions: dict[str, Any] = {}
    for rule, name, view, whole, options in views:
        with naming_part(part_name(rule, name)):
            found = _decision(view, floors[rule], own, options, banded=banded, whole=whole)
        decisions[rule] = found if name is None else decisions.get(rule, {}) | {name: found}
    result = Rules(
        decisions=decisions,
        confidence=confidence,
        together=together,
        each=each,
        columns=table.shared,
    )
    accounts = [account for part in result.parts for account in part.decision.inputs]
    if not accounts:
        read_counts(*next((view, None, options) for _, view, options in table.views()))
    account = table.account
    if accounts:
        roles = {**accounts[0].roles, **account.roles, **({"slice": each} if each else {})}
        account = replace(account, roles=roles, sampling=accounts[0].sampling)
    result = replace(result, inputs=(account,), notes=tuple(_notes(result.parts, account.left_out)))
    return replace(result, **any_rule(table, result, costs))


def _decision(
    view: Rows,
    floors: Mapping[str, float],
    confidence: float,
    options: LabelReading,
    *,
    banded: bool,
    whole: Rows,
) -> Decided:
    decide: Callable[..., Decided] = band if banded else threshold
    if "accuracy" in floors:
        own: Goal = AccuracyGoal(floors["accuracy"], None, confidence)
    else:
        own = Goal(floors.get("precision"), floors.get("recall"), confidence)
    try:
        if "accuracy" in floors:
            return on_sample(own, view, None, options)
        return decide(view, **floors, confidence=confidence, **options)
    except CrywolfError as error:
        if whole is view or not is_past_reading(view, whole, options):
            raise
        return Unread(goal=own, notes=(str(error),))


def is_past_reading(view: Rows, whole: Rows, options: LabelReading) -> bool:
    """Whether a slice has only one side of the labels, or cannot be read as the whole can.

    A fault that the whole shares, such as a cell that is no number, is never the slice's own.
    """
    cells = view.distinct(view.head.require("label"), most=SHOWN)["c0"]
    is_thin = len({*map(class_key, cells)} - NO_LABEL) < 2
    if (own := _problem(view, options)) is None:
        return is_thin
    return (shared := _problem(whole, options)) is None or (is_thin and shared != own)


def _problem(view: Rows, options: LabelReading) -> str | None:
    try:
        open_labelled(view, **options)
    except CrywolfError as error:
        return error.problem
    return None


def _notes(parts: Sequence[Part], shared: Mapping[str, int]) -> Iterator[str]:
    """What became of a part's rows, what its design leaves open, and scores that run backward."""
    fates, caveats = dict[str, list[str]](), dict[str, None]()
    for part in parts:
        if len(parts) <= SHOWN:
            yield from (f"For {listing([part.name])}: {why}" for why in part.decision.notes)
        for account in part.decision.inputs:
            own = {
                why: n
                for why, n in account.left_out.items()
                if why not in shared and not why.startswith("of other")
            }
            for fate, numbers in (("left out", own), ("used", account.remarks)):
                for why, number in numbers.items():
                    fates.setdefault(f"Rows {fate} {why}", []).append(
                        f"{number:,} for {part.name}" if part.name else f"{number:,}"
                    )
        counts = getattr(part.decision, "counts", None)
        caveats |= dict.fromkeys(counts.caveats(part.decision.verdict) if counts else ())
        if counts is not None and not part.decides and len(parts) <= SHOWN:
            yield from (
                f"For {listing([part.name])}: {doubt}"
                for doubt in wrong_way_round(counts, part.decision.names)
            )
    yield from islice(caveats, _FEW)
    for fate, found in fates.items():
        more = f" and {len(found) - _FEW:,} more" * (len(found) > _FEW)
        yield f"{fate}: {', '.join(found[:_FEW])}{more}."


def any_rule(table: RuleTable, result: Rules, costs: Costs | None = None) -> dict[str, Any]:
    """The precision and share of "any rule fired", and the work that the rules save."""
    if not any(part.decides for part in result.parts):
        zero = Estimate.of(0, 0, 0)
        return {
            "precision": Estimate.undefined("no rule has a threshold"),
            "share": zero,
            "work_saved": zero,
        }
    alone = {}
    if len(result.parts) == 1:
        alone = {n: each for n, each in result.parts[0].estimates().items() if n != "recall"}
    if (alone and costs is None) or (sample := table.as_one_sample()) is None:
        return alone
    policy = Policy.part(
        result.inputs, goal={}, evidence={}, **in_parts(result.rule_policies(), None)
    )
    tail = scheffe_risk(
        1 - result.confidence if alone else (1 - result.confidence) / 2, len(result.parts)
    )
    return measured(sample, policy, tail, costs) | alone
