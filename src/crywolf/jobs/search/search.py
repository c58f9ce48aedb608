"""`Search`: ask which items to read, tell it their labels, and stop when few can be left."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

from numpy.typing import NDArray

from crywolf.data.answers import Sides, item_ids, labels_in, paired
from crywolf.data.features import read_features
from crywolf.data.roles import Columns
from crywolf.data.saving import write_json
from crywolf.errors import CrywolfError
from crywolf.jobs.search import saving
from crywolf.jobs.search.plan import Plan, Strategy
from crywolf.jobs.search.pool import Pool
from crywolf.jobs.search.ranking import check_model
from crywolf.jobs.search.result import SearchResult, search_result
from crywolf.jobs.search.run import PENDING, POSITIVE, SKIPPED, Run
from crywolf.metrics.goal import whole_number
from crywolf.results.words import counted


class Search:
    """Active learning that finds nearly all of a rare class, and says when it has.

    `items` are texts or rows of numbers, whose ids are positions, or a table. A table's label
    column is never looked at: to start from labels, pass them as `known`.

    Args:
        recall: The share of the pool's positives to find.
        strategy: "mix" reads the top scores and keeps exploring. The others are "top",
            "uncertainty" and "random".
        keywords: Words or phrases that positives are likely to hold.
        examples: Texts of positives from outside the pool.
        known: Labels of items in the pool: a mapping from id to label, or a table.
        embeddings: True to learn from sentence embeddings too, or an ONNX model's name or folder.
        vectors: Embeddings that you already have, with a row for each item.
        model: Your own scikit-learn classifier. It is cloned for each retraining.
        budget: The most items to ask for.
        positive, negative: The classes, where labels are not 0/1, true/false or yes/no.
        use, columns: The table's columns to learn from, and those that play each role.
    """

    def __init__(
        self,
        items: object,
        *,
        recall: float = 0.95,
        confidence: float = 0.95,
        strategy: Strategy = "mix",
        keywords: str | Sequence[str] | None = None,
        examples: str | Sequence[str] | None = None,
        known: object = None,
        embeddings: bool | str | PathLike[str] | None = False,
        vectors: object = None,
        model: Any = None,
        budget: int | None = None,
        seed: int = 0,
        positive: object = None,
        negative: object = None,
        use: str | Sequence[str] | None = None,
        columns: Columns | None = None,
    ) -> None:
        plan = Plan.checked(
            recall, confidence, strategy, budget, seed, keywords, examples, embeddings
        )
        check_model(model)
        self._sides = Sides.named(positive, negative)
        features = read_features(items, use=use, columns=columns)
        self._run = Run(Pool(features, plan, vectors), plan, model)
        if known is not None:
            self.tell(*labels_in(known))

    def ask(self, number: int = 10) -> NDArray[Any]:
        """Retrain, and give up to `number` ids to read next. Each id is given once.

        Empty once the search may stop, or the budget or the pool is spent. Small batches find
        positives sooner.
        """
        number = whole_number("number of items", number, least=1)
        return self._run.pool.as_given(self._run.draw(0 if self.may_stop else number))

    def tell(self, ids: object, labels: object = None, *, rater: str = "") -> None:
        """Record labels, in any order and at any time. None or a blank skips an item.

        `ids` may instead be a table or a mapping that holds the labels too. Telling an item again
        corrects that rater's answer. Several ratings are settled by majority; a tie is a skip.
        Items that were not asked for are welcome.
        """
        items, given = paired(ids, labels)
        answers, sides = self._sides.read(given)
        self._run.tell(items, answers, str(rater))
        self._sides = sides

    def retract(self, ids: object, *, rater: str = "") -> None:
        """Take back a rater's answers. An item that has no others is pending again."""
        self._run.retract(item_ids(ids), str(rater))

    def add_budget(self, labels: int) -> None:
        """Allow so many more items, in a search that has a budget. The promise still holds."""
        more = whole_number("number of labels", labels, least=0)
        if self.budget is None:
            raise CrywolfError("The search has no budget.", "It runs until it may stop.")
        self._run.plan = replace(self._run.plan, budget=self.budget + more)

    @property
    def budget(self) -> int | None:
        return self._run.plan.budget

    @property
    def may_stop(self) -> bool:
        """Whether so few positives can be unread that more reading is needless."""
        return self._run.evidence().suffices

    @property
    def awaits_answers(self) -> bool:
        """Whether it may stop as soon as the pending items turn out to be negative."""
        return not self.may_stop and self._run.evidence(hopeful=True).suffices

    @property
    def found(self) -> NDArray[Any]:
        """The ids of the positives, in the order in which they were picked."""
        return self._ids(POSITIVE)

    @property
    def pending(self) -> NDArray[Any]:
        """The ids that were asked for and have neither an answer nor a skip."""
        return self._ids(PENDING)

    @property
    def skipped(self) -> NDArray[Any]:
        """The ids that were skipped or tied. Each counts as a missed positive until it is told."""
        return self._ids(SKIPPED)

    def decision(self) -> SearchResult:
        """The verdict, the recall and how many are left. Look as often as you like."""
        return search_result(self._run, self._sides.names)

    def to_dict(self) -> dict[str, Any]:
        """The search as plain JSON data for `load`. It holds only a fingerprint of the pool."""
        return saving.to_dict(self._run, self._sides)

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_dict` to a file, whole or not at all."""
        write_json(self.to_dict(), path)

    @classmethod
    def load(
        cls,
        saved: Mapping[str, Any] | str | PathLike[str],
        items: object,
        *,
        vectors: object = None,
        model: Any = None,
        use: str | Sequence[str] | None = None,
        columns: Columns | None = None,
    ) -> Self:
        """Resume exactly, given the same items in any row order, and any `model` or `vectors`.

        `items` may instead be a `Search` of them, whose features are then not built again.
        """

        def pool_for(plan: Plan) -> Pool:
            if isinstance(items, Search):
                return items._run.pool.under(plan)
            return Pool(read_features(items, use=use, columns=columns), plan, vectors)

        check_model(model)
        search = cls.__new__(cls)
        search._run, search._sides = saving.resume(saved, pool_for, model)
        return search

    def _ids(self, state: int) -> NDArray[Any]:
        return self._run.pool.as_given(self._run.rows[self._run.states == state])

    def __repr__(self) -> str:
        return (
            f"<Search of {counted(len(self._run.pool), 'item')}: {len(self._run.rows):,} picked, "
            f"{len(self.found):,} found, {len(self.pending):,} pending>"
        )
