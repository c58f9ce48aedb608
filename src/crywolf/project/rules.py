"""Answers on all of a project's rules at once. Each rule's is the one that it gets alone."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypedDict, cast

import polars as pl

import crywolf as cw
from crywolf.data.classes import UNSURE, several
from crywolf.data.roles import plain_name
from crywolf.data.scores import LabelReading
from crywolf.data.sources import read_table
from crywolf.data.verdicts import NO, YES
from crywolf.errors import CrywolfError, listing, option
from crywolf.metrics.costs import Costs
from crywolf.project import picks, pools, queues
from crywolf.project.analyses import Evidence, GoalOptions
from crywolf.project.audits import AuditWork
from crywolf.project.joint import RulesAuditWork, with_field
from crywolf.project.pools import WEIGHT, R
from crywolf.project.runner import Runner
from crywolf.project.samples import Sample
from crywolf.results import Result
from crywolf.results.parts import naming_part, shared_out
from crywolf.store import bulk

if TYPE_CHECKING:
    from crywolf.metrics.promises import PolicyCheck
    from crywolf.metrics.rules import Rules
    from crywolf.metrics.slices import Watch
    from crywolf.raters.breakdown import Breakdown

Floors = float | Mapping[str, float] | None
_DESIGN = pl.col(f"^({queues.SOURCE}|{queues.STRATUM})$")


class RuleOptions(TypedDict, total=False):
    precision: Floors
    recall: Floors
    reject_precision: Floors
    each: str | None
    together: bool
    band: bool
    confidence: float
    costs: Costs | None


def by_parts(
    runner: Runner,
    analysis: str,
    answer: Callable[[Runner, Any], R],
    options: Mapping[str, Any],
) -> "R | Breakdown":
    """The raters' `analysis` for each rule that the runner sees, and for each slice `by` fields."""
    from crywolf.raters.breakdown import Breakdown

    given, asked = dict(options), runner.settings.rules
    together = bool(given.pop("together", False))
    fields = several(given.pop("by", None))
    if runner.through(None).settings.rules:
        fields = [name for name in fields if plain_name(str(name)) not in ("rule", "rules")]
    if fields:
        with runner.database.reading() as connection:
            items = pools.expanded(bulk.read_items(connection, ["fields"]))
        pools.require_fields(fields, items.columns[1:])
        given |= {"by": fields, "items": items, "together": together}
    if not asked:
        return answer(runner, given)

    def on_rule(rule: str, confidence: float) -> Any:
        """A study has a confidence of its own, unless another is asked for."""
        return answer(
            runner.through(rule), given | {"confidence": confidence} if together else given
        )

    return Breakdown.of_rules(
        analysis, asked, on_rule, given.get("confidence") or 0.95, together=together
    )


def rules(runner: Runner, model: str | None, using: str | None, options: RuleOptions) -> "Rules":
    """With no floors, each audited rule's answer. A rule with no floor or no audit is left out."""
    from crywolf.metrics.goal import check_confidence
    from crywolf.metrics.rules import Rules

    check_confidence(confidence := options.get("confidence", 0.95))
    each, together = options.get("each"), options.get("together", False)
    evidence = {
        rule: Evidence(runner.through(rule), model, using)
        for rule in runner.settings.rules or filter(None, [runner.database.rule])
    }
    if not evidence:
        raise CrywolfError("The project asks one question.", "Use: crywolf threshold")
    for job in runner.latest(AuditWork | RulesAuditWork, using)[:1]:
        with runner.opened(job.name) as audit:
            if isinstance(audit, RulesAuditWork) and audit.answers(options, model):
                return cast("Rules", runner.results(job.name)[0])
    floors = _floors(runner, evidence, options)
    own = shared_out(confidence, len(floors), together)
    decisions: dict[str, Any] = {}
    accounts = []
    found: Result
    for rule, goal in floors.items():
        with naming_part(rule):
            if each or options.get("band") or "reject_precision" in goal:
                found = _on_sample(
                    evidence[rule], options | goal | {"confidence": own, "costs": None}
                )
                (decisions[rule],) = found.decisions.values()
            else:
                asked = cast("GoalOptions", goal | {"confidence": own})
                decisions[rule] = found = evidence[rule].threshold(asked, {})
        accounts.append(found.inputs[0])
    if len({account.negated for account in accounts}) > 1:
        raise CrywolfError(
            "Low scores mean positive for only some of these rules, which no one policy can say.",
            "Give floors to the rules of one kind at a time.",
        )
    notes = [n for d in decisions.values() for n in getattr(d, "notes", ())]
    if idle := [rule for rule in evidence if rule not in floors]:
        notes.insert(0, f"Left out, since they have no goal: {listing(idle)}.")
    result = Rules(
        decisions=decisions,
        confidence=confidence,
        together=together,
        each=each,
        inputs=tuple(accounts),
        notes=tuple(dict.fromkeys(notes)),
    )
    least = min(part.decision.goal.confidence for part in result.parts if part.decision.goal)
    if least < own and not (each and together):  # An audit may have been less sure.
        result = replace(result, confidence=least)
    costs = options.get("costs") or runner.settings.costs
    return replace(result, **_any_rule(result, {rule: evidence[rule] for rule in floors}, costs))


def check_policy(
    runner: Runner, policy: Any, model: str | None, using: str | None, options: Mapping[str, Any]
) -> "cw.Decision | Watch | PolicyCheck":
    """`cw.check` of a policy, on each rule's random sample. `over` is a field of the items."""
    policy = policy if isinstance(policy, cw.Policy) else cw.Policy.load(policy)
    fields = [*{own.each for own in policy.rules.values() if own.each and not policy.classes}]
    fields += several(options.get("over"))
    if policy.classes:
        with runner.database.reading() as connection:
            rows, reading, notes = picks.sampled(
                connection, pools.model_named(connection, model).name
            )
        rows = with_field(runner, rows, fields[0]) if fields else rows
        reading["columns"] = {"prediction": "prediction", "confidence": "confidence"}
    else:
        whole = runner.through(None).settings
        views = {r: runner.through(whole.rule_named(r)) if r else runner for r in policy.rules}
        found = {r: Evidence(view, model, using).sample({}, fields) for r, view in views.items()}
        rows, reading = _stacked(found), LabelReading(positive="1", human_labels=True)
        reading["blank"] = "unknown" if rows["label"].has_nulls() else None
        reading["columns"] = {"score": "score", "label": "label", "model": None}
        notes = [
            note
            for own in found.values()
            for note in (*own.notes, f"This rests on the labels of {own.name}.")
        ]
    table = read_table(rows, name="the project's random sample")
    checked: cw.Decision | Watch | PolicyCheck = cw.check(
        table, policy=policy, **options, **reading
    )
    fresh = "If these labels chose the thresholds, they say nothing new. Check fresh ones."
    return replace(checked, notes=(*checked.notes, *dict.fromkeys(notes), fresh))


def _stacked(samples: Mapping[str, Sample]) -> pl.DataFrame:
    """A row for each rule and label, with the scores as they were imported."""
    rows = (
        own.sheet.frame.with_columns(
            pl.col("score") * (-1 if own.model.negated else 1),
            (pl.col("label") == own.positive).cast(pl.Int8),
            own.sheet.frame.get_column(WEIGHT, default=pl.Series(WEIGHT, [1.0] * len(own.items))),
            own.sheet.frame.get_column("group", default=own.items).rename("group"),
            **({"rule": pl.lit(rule)} if rule else {}),
        )
        for rule, own in samples.items()
    )
    return pl.concat(rows, how="diagonal_relaxed")


def _floors(
    runner: Runner, evidence: Mapping[str, Evidence], options: RuleOptions
) -> dict[str, dict[str, Any]]:
    """Each rule's floors, by measure. An audited rule needs none."""
    from crywolf.metrics.rules import floors_by_rule

    given = {m: options.get(m) for m in ("precision", "recall", "reject_precision")}
    if any(floor is not None for floor in given.values()):
        named = runner.through(None).settings.rule_named
        return floors_by_rule(list(evidence), named, cast("dict[str, Floors]", given))
    if not (audited := [rule for rule, own in evidence.items() if own.has_sought_threshold]):
        raise CrywolfError(
            "There is no goal, and no audit has looked for a threshold.",
            f"Give {option('precision')}, {option('recall')} or both.",
        )
    return {rule: {} for rule in audited}


def _on_sample(evidence: Evidence, options: Mapping[str, Any]) -> "Rules":
    """Slices or a band for one rule. Each part names the columns that were imported."""
    each = options.get("each")
    sample = evidence.sample(options, several(each), pooled=True)
    found = cw.rules(sample.sheet, **options, **sample.reading)
    (own,) = found.decisions.values()
    own = (
        {name: sample.credited(part) for name, part in own.items()}
        if each
        else sample.credited(own)
    )
    return sample.credited(replace(found, decisions={sample.positive: own}))


def _any_rule(
    result: "Rules", evidence: Mapping[str, Evidence], costs: Costs | None
) -> dict[str, Any]:
    """What the rules do together, if one sample or pool has a label for each of them."""
    from crywolf.data.scores.rules import open_rules
    from crywolf.metrics.rules import any_rule

    try:
        found = {
            rule: own.sample({}, several(result.each), pooled=True)
            for rule, own in evidence.items()
        }
    except CrywolfError:
        return {}
    first, *others = found.values()
    if not all(_how_drawn(each).equals(_how_drawn(first)) for each in others):
        return {}
    unknown = any(each.reading.get("blank") for each in found.values())
    reading = first.reading | LabelReading(positive=None, blank="unknown" if unknown else None)
    patterns = {"score": "{rule} score", "label": "{rule} label"}
    reading["columns"] = {**(reading.get("columns") or {}), **patterns}
    return any_rule(open_rules(_side_by_side(found, result.each), reading), result, costs)


def _as_yes_or_no(sample: Sample) -> pl.Expr:
    label = pl.col("label")
    said = (label == sample.positive).replace_strict({True: YES, False: NO}, default=None)
    return pl.when(label == UNSURE).then(label).otherwise(said)


def _how_drawn(sample: Sample) -> pl.DataFrame:
    return sample.sheet.frame.select(sample.items, _DESIGN).unique().sort("item")


def _side_by_side(samples: Mapping[str, Sample], each: str | None) -> pl.DataFrame:
    """Each rule's scores and labels. An item with a tie has two halves: a no, then a yes."""
    halves = []
    for keep in ("first", "last"):
        columns: list[pl.Series] = []
        for rule, sample in samples.items():
            rows = sample.sheet.frame.with_columns(sample.items, _as_yes_or_no(sample))
            rows = rows.sort("item", "label")
            weight = pl.col(WEIGHT).sum().over("item") if WEIGHT in rows else pl.lit(1.0)
            rows = rows.with_columns(weight.alias(WEIGHT)).unique(
                "item", keep=keep, maintain_order=True
            )
            if not columns:
                unit = rows.get_column("group", default=rows["item"]).rename("group")
                columns += [unit, rows[WEIGHT], *rows.select(_DESIGN, *filter(None, [each]))]
            columns.append(rows["score"].rename(f"{rule} score"))
            columns.append(rows["label"].rename(f"{rule} label"))
        halves.append(pl.DataFrame(columns))
    tied = halves[0].to_struct().ne_missing(halves[1].to_struct())
    halved = pl.col(WEIGHT) / (1 + tied.cast(pl.Float64))
    table = pl.concat([halves[0].with_columns(halved), halves[1].with_columns(halved).filter(tied)])
    idle = [WEIGHT] * (table[WEIGHT].n_unique() == 1) + ["group"] * table["group"].is_unique().all()
    return table.drop(idle)
