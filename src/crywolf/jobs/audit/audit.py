"""`Audit`: ask which items to label, tell it their labels, and read off the answer."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Self

from numpy.typing import NDArray

from crywolf.data.answers import Sides, item_ids, paired
from crywolf.data.roles import Columns
from crywolf.data.saving import write_json
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.audit.advice import Advice, aim_of, cost_of, labels_to_decide, labels_to_narrow
from crywolf.jobs.audit.opening import read_known, read_pool
from crywolf.jobs.audit.progress import Progress
from crywolf.jobs.audit.question import MOST_LABELS, Question, finite_score
from crywolf.jobs.audit.record import Record
from crywolf.jobs.audit.results import AuditDecision, Measurement
from crywolf.jobs.ledger import Draw
from crywolf.jobs.pool import Pool
from crywolf.jobs.saving import Saved, opened
from crywolf.metrics.costs import Costs
from crywolf.metrics.goal import whole_number
from crywolf.results import Verdict
from crywolf.results.words import counted


class Audit:
    """A planned sample of a scored pool, to find, check or measure a threshold with few labels.

    Give floors on `precision` or `recall` to find a threshold, a `threshold` to measure it, or
    both to check it. `scores` is an array, whose ids are positions, or a table of items.

    Args:
        budget: The most items to draw, counting those whose labels are reused.
        seed: Audits with the same seed draw the same items as far as they can.
        only_precision: Draw a plain random sample of the items at or above `threshold`.
        none_below: A score under which you assume that no item is positive.
        known: Labels already paid for: earlier audits, a table, or a mapping from id to label.
            One is used only if this audit draws its item, which is then not asked for.
        likely: Heuristics for likely positives, by name: a column, a compiled pattern for the
            text column, or a yes or no for each item. Each gets strata and a recall of its own.
        items: The table with those columns, where it is not `scores`.
        positive, negative: The classes, where labels are not 0/1, true/false or yes/no.
        columns, model, missing: How to read `scores`, as in `threshold`.
    """

    def __init__(
        self,
        scores: object,
        *,
        precision: float | None = None,
        recall: float | None = None,
        threshold: float | None = None,
        confidence: float = 0.95,
        budget: int = 400,
        seed: int = 0,
        only_precision: bool = False,
        none_below: float | None = None,
        known: object = None,
        likely: Mapping[str, object] | None = None,
        items: object = None,
        positive: object = None,
        negative: object = None,
        columns: Columns | None = None,
        model: str | None = None,
        missing: str = "error",
    ) -> None:
        question = Question(
            precision=precision,
            recall=recall,
            threshold=threshold,
            confidence=confidence,
            only_precision=only_precision,
            none_below=none_below,
        )
        budget = whole_number("budget", budget, least=1, most=MOST_LABELS)
        seed = whole_number("seed", seed, least=0)
        earlier = [known] if isinstance(known, Audit) else known
        if isinstance(earlier, Sequence) and all(isinstance(each, Audit) for each in earlier):
            known = [each._record for each in earlier]
        labels, sides = read_known(known, Sides.named(positive, negative))
        pool = read_pool(scores, seed, likely, items, positive, columns, model, missing)
        record = Record(
            question=question,
            seed=seed,
            budget=budget,
            sides=sides,
            heuristics=list(pool.picks),
            strata=pool.strata_for(question),
            known=labels,
        )
        self._record, self._progress = record, Progress(pool, record)

    def ask(self, number: int = 50) -> NDArray[Any]:
        """Up to `number` ids to label next. Each id is given once; `pending` lists the unanswered.

        Empty once the budget is spent or more labels cannot change the answer.
        """
        number = whole_number("number of items", number, least=1)
        asked: list[str] = []
        while len(asked) < number and (draws := self._progress.draw(number - len(asked))):
            asked += [draw.item for draw in draws if not draw.reused]
        return self._progress.pool.as_given(asked)

    def tell(self, ids: object, labels: object = None, *, rater: str = "") -> None:
        """Record labels, in any order and at any time. None or a blank skips an item.

        `ids` may instead be a table or a mapping that holds the labels too. Telling an item again
        corrects that rater's answer. Several ratings are settled by majority; a tie is a skip.
        """
        items, given = paired(ids, labels)
        answers, sides = self._record.sides.read(given)
        self._record.ledger.tell(items, answers, str(rater))
        self._record.sides = sides
        self._progress.refresh(items)

    def retract(self, ids: object, *, rater: str = "") -> None:
        """Take back a rater's answers. An item that has no others is pending again."""
        items = item_ids(ids)
        self._record.ledger.retract(items, str(rater))
        self._progress.refresh(items)

    def add_budget(self, labels: int) -> None:
        """Allow so many more labels. Every promise still holds."""
        most = MOST_LABELS - self.budget
        self._record.budget += whole_number("number of labels", labels, least=0, most=most)
        self._progress.refresh()

    @property
    def budget(self) -> int:
        return self._record.budget

    @property
    def threshold(self) -> float | None:
        """The threshold shown to meet the goal so far, without the work of a whole `decision`."""
        return self._progress.findings.shown.threshold

    @property
    def pending(self) -> NDArray[Any]:
        """The ids that were asked for and have neither an answer nor a skip."""
        return self._progress.pool.as_given(self._record.ledger.pending())

    @property
    def draws(self) -> tuple[Draw, ...]:
        """Every item drawn, in order, with its stratum, its batch and why it was drawn."""
        return tuple(self._record.ledger.draws)

    def decision(self, *, costs: Costs | None = None) -> AuditDecision:
        """The verdict so far. Look as often as you like, and stop when you like.

        With `costs`, a threshold that meets the goal comes with the hours and money that it saves.
        """
        findings, question = self._progress.findings, self._record.question
        needed, notes = None, []
        if question.goal and findings.verdict is Verdict.UNDECIDED:
            needed = labels_to_decide(findings, self._progress.available)
            beyond = needed is None or needed > self._progress.left
            if beyond and question.recall and question.none_below is None:
                notes.append(
                    "A promise on recall needs many labels where positives are rare, since low "
                    "scores can hide them. If you know a score under which none is positive, "
                    f"give it as {option('none_below')}."
                )
        return AuditDecision.of(
            self.estimate(costs=costs if findings.verdict is Verdict.MET else None),
            findings.verdict,
            question.goal,
            fixed=not question.searching,
            labels_needed=needed,
            notes=tuple(notes),
        )

    def estimate(
        self, threshold: float | None = None, *, costs: Costs | None = None
    ) -> Measurement:
        """Estimates at the audit's threshold or another, and with `costs`, what it saves."""
        record, findings = self._record, self._progress.findings
        if threshold is None:
            fixed = record.question.threshold
            threshold = findings.shown.threshold if fixed is None else fixed
        else:
            threshold = finite_score("threshold", threshold)
        if record.question.only_precision and threshold != record.question.threshold:
            raise CrywolfError(
                "An audit of precision alone can measure only its own threshold.",
                "Start another, and reuse this one's labels with known=.",
            )
        positives = None
        if record.known:
            positives = [item for item, label in record.labels().items() if label]
        reused = sum(draw.reused for draw in record.ledger.draws)
        return self._progress.measuring.measurement(
            threshold, record.sides.names, reused, positives, costs
        )

    def advice(self, *, price: float | None = None) -> Advice:
        """Whether more labels can change the decision, how many, and their cost at this `price`."""
        progress, question = self._progress, self._record.question
        findings, chance = progress.findings, None
        if question.goal is None and question.threshold is not None:
            above, below = progress.measuring.sides(question.threshold)
            needed = labels_to_narrow(findings, above, findings.assumed(below), progress.available)
        else:
            needed = labels_to_decide(findings, progress.available)
            chance = findings.chance(progress.left)
        return Advice(
            go_on=not progress.is_finished(),
            labels_left=progress.left,
            pending=len(self.pending),
            chance=chance,
            aim=aim_of(findings),
            labels_needed=needed,
            cost=cost_of(needed, price),
            cost_of_rest=cost_of(progress.left, price),
        )

    def to_dict(self) -> dict[str, Any]:
        """The audit as plain JSON data for `load`. It holds only a fingerprint of the pool."""
        return self._record.to_dict(self._progress.pool.fingerprint)

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_dict` to a file, whole or not at all."""
        write_json(self.to_dict(), path)

    @classmethod
    def load(
        cls,
        saved: Saved,
        scores: object,
        *,
        likely: Mapping[str, object] | None = None,
        items: object = None,
        columns: Columns | None = None,
        model: str | None = None,
        missing: str = "error",
    ) -> Self:
        """Resume a saved audit exactly, given the same pool and heuristics in any row order."""
        state = opened("audit", saved)
        record = Record.from_dict(state)
        if not isinstance(scores, Pool):
            likely = _in_order(likely, record.heuristics)
        positive = None if record.sides.positive == ("1",) else record.sides.positive
        pool = read_pool(scores, record.seed, likely, items, positive, columns, model, missing)
        pool.expect(record.strata)
        if pool.fingerprint != state["pool"]:
            raise CrywolfError(
                "These are not the items, scores and heuristics that the audit was made with.",
                "Pass the same pool. For new scores, start a new audit and reuse this one's labels "
                "with known=.",
            )
        audit = cls.__new__(cls)
        audit._record, audit._progress = record, Progress(pool, record)
        return audit

    def __repr__(self) -> str:
        pool, drawn = counted(len(self._progress.pool), "item"), len(self._record.ledger.draws)
        return (
            f"<Audit of {pool}: {drawn:,} of {self.budget:,} drawn, {len(self.pending):,} pending>"
        )


def _in_order(likely: Mapping[str, object] | None, names: list[str]) -> dict[str, object] | None:
    """The heuristics in the order that a saved audit has them."""
    given = {str(name): rule for name, rule in (likely or {}).items()}
    if given.keys() != set(names):
        raise CrywolfError(
            f"The audit was made with the heuristics [{listing(names)}].",
            "Pass the same ones as likely=.",
        )
    return {name: given[name] for name in names} or None
