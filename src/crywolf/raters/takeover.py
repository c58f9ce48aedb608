"""How much of the raters' work a model can take over: what `parity` and a study both answer."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from crywolf.errors import CrywolfError, option
from crywolf.metrics.costs import Costs
from crywolf.metrics.decision import Traced, no_positives, point_at
from crywolf.metrics.policy import Policy, no_policy
from crywolf.metrics.sample import in_own_scores
from crywolf.metrics.savings import Savings, savings
from crywolf.raters.pipeline import Ends, Pipeline
from crywolf.results import HIDDEN, ClassNames, Estimate, Outcomes, Table, frozen
from crywolf.results.result import plain
from crywolf.results.words import counted, percent, score_text, stated_percent

TOO_WRONG = "at every threshold the model adds more errors than the tolerance allows"
UNRELATED = (
    "the references go with neither the raters' decisions nor the scores. Check that they answer "
    "the same question and are not the wrong way round, and that the model never saw these items"
)
_ON_NOISE = (
    "References that err inflate that rate, and with it the tolerance. So the rate at which they "
    "overrule even the calls that the model is surest of is taken off as their own slips, and the "
    "rest is cut by what a small majority adds on hard items."
)


@dataclass(frozen=True)
class Human:
    """The average rater. `negative_precision` is the part of their negative calls that is right."""

    precision: Estimate
    recall: Estimate
    accuracy: Estimate
    self_consistency: Estimate
    negative_precision: Estimate

    @classmethod
    def of(cls, pipeline: Pipeline, repeats: Estimate, confidence: float) -> Self:
        today = Ends()
        precision, recall, accuracy, negative = (
            ratio.estimate(confidence, if_none=why)
            for ratio, why in (
                (pipeline.precision(today), "no call is positive"),
                (pipeline.recall(today), "no reference is positive"),
                (pipeline.human_accuracy(), "there are no calls"),
                (pipeline.negatives_right(today), "no call is negative"),
            )
        )
        return cls(precision, recall, accuracy, repeats, negative)


@dataclass(frozen=True)
class Takeover:
    """The model acting at `threshold`, and dismissing the scores under `reject_below`.

    Either may be None, and where both are there is a `reason`. `share` is all that the model
    decides, and `precision` and `recall` are its own. The pipeline's include the rater who decides
    the rest.
    """

    threshold: float | None
    share: Estimate
    precision: Estimate
    recall: Estimate
    pipeline_precision: Estimate
    pipeline_recall: Estimate
    pipeline_negative_precision: Estimate
    reject_below: float | None = None
    reason: str | None = None

    @classmethod
    def of(
        cls, pipeline: Pipeline, ends: Ends, names: ClassNames, confidence: float, *, if_none: str
    ) -> Self:
        if ends == Ends():
            nothing = Estimate.undefined(if_none)
            return cls(None, nothing, nothing, nothing, nothing, nothing, nothing, reason=if_none)
        threshold, none = pipeline.threshold(ends), no_positives(names)
        if threshold is not None and pipeline.chance is None:
            point = point_at(pipeline.counts, threshold, names, confidence)
            precision, recall = point.precision, point.recall
        else:
            alarms = pipeline.precision(ends, people=False)
            precision = alarms.estimate(confidence, if_none="the model raises no alarm")
            recall = pipeline.recall(ends, people=False).estimate(confidence, if_none=none)
        return cls(
            threshold=threshold,
            reject_below=pipeline.reject_below(ends),
            share=pipeline.share(ends).estimate(confidence, if_none="there are no items"),
            precision=precision,
            recall=recall,
            pipeline_precision=pipeline.precision(ends).estimate(confidence, if_none=none),
            pipeline_recall=pipeline.recall(ends).estimate(confidence, if_none=none),
            pipeline_negative_precision=pipeline.negatives_right(ends).estimate(
                confidence, if_none="no call is negative"
            ),
        )


def priced(
    pipeline: Pipeline, costs: Costs | None, safe: Ends, confidence: float, **others: int | None
) -> Savings | None:
    """The savings at the `safe` ends; and with one end, at these `others` of its rows."""
    if costs is None:
        return None
    rows, dismissed = {"safe": safe.act, **others}, None
    if safe.dismiss is not None:
        if costs.reviewed not in (None, "rest"):
            raise CrywolfError(
                "With both ends, people review what lies between them, and these prices are for "
                "another way of working.",
                f"Give {option('reviewed', 'rest')}, or leave out {option('dismiss', True)}.",
            )
        rows, dismissed = {"safe": safe.act}, pipeline.dismissed(safe)
    found = savings(pipeline.counts, costs, rows, confidence, pipeline.work, dismissed)
    if found is None or pipeline.chance is None or not costs.prices_errors:
        return found
    # The best that a model could do on an item is known only where it was rated again.
    sample = savings(pipeline.sample.counts, costs, {}, confidence, pipeline.sample.work)
    return replace(found, perfection_adds=(sample or found).perfection_adds)


@frozen
class Handover(Traced):
    """`safe` is the recommendation and the only promise, and `limit` uses up the tolerance here.

    `promise` names the error that `safe` bounds: "wrong_calls" against gold labels, or else
    "overruled_calls", from which most other raters differ. Those raters err too, so the tolerance
    is granted only on the part of today's errors that is estimated to be `truly_wrong`.

    `items` have a reference, among the `history` items that were counted, if there were more.
    Without `dismiss`, `share_with_dismiss` is about what both ends would take over.
    """

    human: Human
    safe: Takeover
    limit: Takeover
    items: int
    history: int | None
    promise: Literal["wrong_calls", "overruled_calls"]
    truly_wrong: float
    dismiss: bool
    share_with_dismiss: float | None
    tolerance: float
    confidence: float
    pipeline: Pipeline = field(metadata=HIDDEN)

    def policy(self) -> Policy:
        """The safe thresholds as a rule to save and apply. People review the other items."""
        if self.safe.reason is not None:
            raise no_policy(*self.sentences())
        return Policy.of(
            self,
            act_at=self.safe.threshold,
            reject_below=self.safe.reject_below,
            otherwise="review",
            positive=self.names.positive,
            goal={"tolerance": self.tolerance, "confidence": self.confidence},
            evidence={
                "items": self.items,
                "promise": self.promise,
                "human": self.human,
                **plain(self.safe),
            },
        )

    def outcomes(self) -> Outcomes:
        rows, per_thousand = self._rows(), 1000 / self.counts.total
        alarms, calls = self.counts.alarms[rows], np.add(*self.pipeline.left_to_people)[rows]
        real, right, positives = self.pipeline.right_calls(rows)
        real, right = real.clip(0, np.minimum(alarms, positives)), right.clip(0, calls)
        found = replace(
            super().outcomes(),
            real_alarms=real * per_thousand,
            false_alarms=(alarms - real) * per_thousand,
            misses=(positives - real) * per_thousand,
            people_real=right * per_thousand,
            people_false=(calls - right) * per_thousand,
            today_real=self.pipeline.today[0] * per_thousand,
            today_false=self.pipeline.today[1] * per_thousand,
            wrong=self._wrong,
            dismisses=self.dismiss,
        )
        if self.savings is None or not self.dismiss:
            return found
        money, hours = self.savings.bill.by_dismissing(rows)
        return replace(found, money_by_dismissing=money, hours_by_dismissing=hours)

    def rests_on(self) -> str:
        rated = counted(self.items, "rated item")
        return f"{rated} among {counted(self.history, 'past decision')}" if self.history else rated

    def what_to_do(self) -> list[str]:
        if self.safe.reason is None:
            return ["Let the model decide those items, and leave the rest with people."]
        return ["Leave all the work with people for now.", *super().what_to_do()]

    def _own_marks(self) -> dict[str, float | None]:
        return {"safe": self.safe.threshold, "lower": self.safe.reject_below}

    @property
    def _wrong(self) -> str:
        return self.promise.removesuffix("_calls")

    @property
    def _judges(self) -> str:
        return "other raters"

    @property
    def _negative(self) -> str:
        is_evident = self.names.adjective == "positive" or self.names.negative is None
        return "negative" if is_evident else f'"{self.names.negative}"'

    def _rate_within(self) -> tuple[str, str]:
        kind, gold = self.names.adjective, self.promise == "wrong_calls"
        rate = f"{kind} calls that {self._judges} would overrule"
        rate = "the rate of " + (f"wrong {kind} calls" if gold else rate)
        return rate, f"at most {1 + self.tolerance:.10g} times today's"

    def _on_takeover(self) -> list[str]:
        safe, (rate, within), steps, does = self.safe, self._rate_within(), [], []
        if safe.threshold is not None:
            steps.append(f"set the threshold at {score_text(safe.threshold)}")
            at = "that score" if safe.reject_below is None else "the threshold"
            does.append(f"the items at or above {at} {self.names.adjective}")
        if safe.reject_below is not None:
            steps.append(f"dismiss scores under {score_text(safe.reject_below)}")
            does.append(f"the dismissed ones {self._negative}")
        also = f", and so does that of {self._negative} calls" * self.dismiss
        scores = (each for each in (safe.threshold, safe.reject_below) if each is not None)
        return [
            f"The model can safely take over {as_share(safe.share)} of the work: "
            f"{', and '.join(steps)}.",
            f"It then calls {' and '.join(does)}, and a person decides the rest. With "
            f"{stated_percent(self.confidence)} confidence, {rate} stays {within}{also}.",
            *in_own_scores(self.inputs, next(scores)),
        ]

    def _on_limit(self) -> list[str]:
        rate, within = self._rate_within()
        rate = "both error rates" if self.dismiss else rate
        return [
            f"On this sample the model could take over {as_share(self.limit.share)} of the work "
            f"with {rate} {within}, but that is no promise."
        ]

    def _on_both_ends(self, given: str = "") -> list[str]:
        both, one = self.share_with_dismiss, self.safe.share.value or 0
        if both is None:
            return []
        if both < one + 0.01:
            return ["Letting it dismiss the clear negatives too would add little."]
        return [
            f"If it also dismissed the clear negatives, it could take over about {both:.0%} in "
            f"all{given}: use {option('dismiss', True)}."
        ]

    def _on_noise(self) -> str:
        return (
            f"Other raters err too, so only {self.truly_wrong:.0%} of today's overruled "
            f"{self.names.adjective} calls are taken to be truly wrong, and the tolerance is "
            "granted on those alone. That is an estimate, meant to keep truly wrong calls within "
            "it too."
        )

    def _options(self, *, recall: bool, **others: Takeover) -> Table:
        """Today beside each way of using the model, with the errors among calls of their kind."""
        shown = {"Safe": self.safe, "Limit": self.limit, **others}
        shown = {name: each for name, each in shown.items() if each.reason is None}
        ways, human = shown.values(), self.human
        columns: dict[str, list[Any]] = {
            "": ["Today", *shown],
            "Threshold": [score_text(None), *(score_text(each.threshold) for each in ways)],
            "Dismiss under": [score_text(None), *(score_text(each.reject_below) for each in ways)],
            "Model takes over": [percent(0), *(each.share.as_percent() for each in ways)],
        }
        positive = [human.precision, *(each.pipeline_precision for each in ways)]
        negative = [human.negative_precision, *(each.pipeline_negative_precision for each in ways)]
        if self.dismiss:
            columns[f"Of {self.names.adjective} calls"] = list(map(_errors, positive))
            columns[f"Of {self._negative} calls"] = list(map(_errors, negative))
            title = f"The whole pipeline: {self._wrong} calls"
        else:
            del columns["Dismiss under"]
            columns[self._wrong.capitalize()] = list(map(_errors, positive))
            title = f"The whole pipeline's {self.names.adjective} calls"
        if recall and not self.dismiss:
            columns["Recall"] = [*map(as_share, (human.recall, *(w.pipeline_recall for w in ways)))]
        return Table(title, tuple(columns), list(zip(*columns.values(), strict=True)))

    def _pipeline_method(self) -> list[str]:
        both = (
            "It also dismisses the lowest scores. The same test, mirrored, holds the error rate of "
            "negative calls to the tolerance, and each end has half of the risk."
        )
        counted = (
            f"All {self.history or 0:,} past decisions show where the model disagrees with the "
            f"raters, and the {self.items:,} that were rated again show who is right. The model "
            "must not have been trained on any of them."
        )
        return [
            "In the pipeline, the model acts at or above the threshold and one rater decides the "
            f"rest. Its error rate is the part of its positive calls that is {self._wrong}.",
            *[_ON_NOISE] * (self.truly_wrong < 1),
            *[both] * self.dismiss,
            *[counted] * (self.history is not None),
        ]


def as_share(estimate: Estimate) -> str:
    return estimate.cell("undefined" if estimate.value is None else percent(estimate.value))


def error_rate(precision: float | None) -> str:
    """The part of the calls that is wrong."""
    return "undefined" if precision is None else percent(_wrong(precision))


def _wrong(precision: float) -> float:
    return round(float(np.clip(1 - precision, 0, 1)), 12)


def _errors(precision: Estimate) -> str:
    ends = precision.value, precision.high, precision.low
    middle, least, most = (None if each is None else _wrong(each) for each in ends)
    return Estimate(middle, least, most).written(percent, "undefined")
