"""`Search`: ask which items to read, tell it their labels, and stop when few can be left."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from os import PathLike
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.answers import Sides
from crywolf.data.arrays import require_one_index
from crywolf.data.features import Features, read_features, with_texts
from crywolf.data.hashing import keyed_hash
from crywolf.data.roles import Columns
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError
from crywolf.jobs.advice import Forecast, within_pool
from crywolf.jobs.design import SearchDesign, Strategy
from crywolf.jobs.job import Job, Run, State, jobs_in
from crywolf.jobs.ledger import PENDING, POSITIVE, SKIPPED, Classes
from crywolf.jobs.saving import SavedJob, opened
from crywolf.jobs.search.pacing import exploring_share, has_run_dry, turn_left
from crywolf.jobs.search.pool import SearchPool, check_model
from crywolf.jobs.search.stopping import RULE, Evidence, breaking_total, needed
from crywolf.metrics.goal import whole_number
from crywolf.results import HIDDEN, ClassNames, Estimate, Result, Table, Verdict, frozen
from crywolf.results.arrays import Bools, Floats, Ints
from crywolf.results.missed import missed_in_words
from crywolf.results.words import Cell, counted, percent, stated_percent, whole

if TYPE_CHECKING:
    from crywolf.charts.theme import Chart


_FEW_MISSES = 5
"""Up to so many misses that would break the target, the result explains why proof is dear. A
judgement."""
_USUAL_TARGETS = (0.95, 0.9, 0.8, 0.7)
STOPPING_RULE = (
    "Only random picks count toward stopping. Each is drawn evenly from the items still unread, "
    "and a test that may be checked after every answer rules out the totals at which the target "
    "would be missed. It assumes that the answers are right, and nothing about the model."
)


@dataclass(frozen=True)
class LowerTarget:
    """The random picks `to_read` in a new search for this `recall`, from the same labels."""

    recall: float
    to_read: int


def _lower_targets(evidence: Evidence) -> tuple[LowerTarget, ...]:
    lower = [recall for recall in _USUAL_TARGETS if recall < evidence.recall and evidence.found]
    costs = [LowerTarget(recall, evidence.anew(recall).still_to_pick()) for recall in lower[:2]]
    return tuple(each for each in costs if each.to_read < evidence.still_to_pick())


@frozen
class SearchResult(Result):
    """`left` estimates the positives that are unread or pending; its `high` is a one-sided bound.

    `to_read` is about how many more random picks would let it stop, if none were positive. It
    will change much while the model is `still_finding`. `lower_targets` are those that cost less.
    `recall.low` also counts every skipped item as a missed positive. `items` are the positives,
    each with its `place` in the reading and how it was `picked`. `read` includes `known` labels.

    `left.value` is a guess from the recent rate of finds, and cannot see a cluster that nobody has
    met. Though it `may_stop`, the `verdict` is undecided if nothing was found, or if skipped items
    could break the target.
    """

    title: ClassVar[str] = "The search"

    verdict: Verdict
    may_stop: bool
    target: float
    confidence: float
    strategy: str
    seed: int
    size: int
    read: int
    known: int
    random: int
    found: int
    skipped: int
    pending: int
    budget_spent: bool
    to_read: int
    still_finding: bool
    lower_targets: tuple[LowerTarget, ...]
    left: Estimate
    recall: Estimate
    items: pl.DataFrame
    names: ClassNames
    random_places: Ints = field(metadata=HIDDEN)
    features: Features = field(metadata=HIDDEN)

    def with_texts(self) -> pl.DataFrame:
        """`items` with their texts, if they have any."""
        return with_texts(self.items, self.features)

    def sentences(self) -> list[str]:
        if not self.read:
            return [f"None of the {counted(self.size, 'item')} has been read yet."]
        kind = f"{self.names.adjective} item"
        work = (
            f"It has found {counted(self.found, kind)} after reading {self.read:,} of "
            f"{self.size:,} ({percent(self.read / self.size)})."
        )
        trust = ["It takes every answer to be right."] * self.may_stop
        return [self._answer(), work, *trust, *self._what_is_left(), *self._cost(), *self._to_do()]

    def rests_on(self) -> str:
        return f"{counted(self.read, 'label')} among {counted(self.size, 'item')}"

    def what_to_do(self) -> list[str]:
        return self._to_do() or ["Stop reading." if self.may_stop else "Go on reading."]

    def _answer(self) -> str:
        goal = f"at least {stated_percent(self.target)} of the {self.names.adjective} items"
        sure = f"with {stated_percent(self.confidence)} confidence"
        if self.verdict is Verdict.MET:
            return f"The search may stop: {sure}, it has found {goal}."
        if self.may_stop and self.skipped:
            return f"The search needs answers on {counted(self.skipped, 'skipped item')} to finish."
        if self.may_stop:
            return f"The search may stop: {sure}, the pool has no {self.names.adjective} item."
        return f"The search has not yet shown that it has found {goal}."

    def _what_is_left(self) -> list[str]:
        if self.left.value is None or self.left.high is None:
            return []
        if not self.left.high:
            return ["None is left among the unread items."] * (self.read < self.size)
        return [
            *missed_in_words(self.left, f"{self.names.adjective} items among those not yet read"),
            "The random picks give the upper end. The first figure is only a guess, from the "
            "recent rate of finds.",
        ]

    def _cost(self) -> list[str]:
        if self.may_stop or not self.found:
            return []
        said = [
            f"If no more turn up, it may stop after about {self.to_read:,} more random picks, with "
            f"{percent((self.read + self.to_read) / self.size)} of the pool read."
        ]
        misses = breaking_total(self.found, self.target) - self.found
        if misses <= _FEW_MISSES and 4 * self.to_read > self.size:
            said.append(
                f"That is many because, with so few found, {counted(misses, 'miss', 'misses')} "
                "would break the target."
            )
        if self.lower_targets:
            savings = " and ".join(
                f"{stated_percent(each.recall)} would save up to {self.to_read - each.to_read:,}"
                for each in self.lower_targets
            )
            said.append(
                f"A target of {savings} of those picks, in a new search that starts from these "
                "labels."
            )
        if self.still_finding:
            said.append("The model has not run dry yet, so the cost will change.")
        return said

    def _to_do(self) -> list[str]:
        steps = []
        if self.skipped and self.verdict is not Verdict.MET:
            steps.append(
                f"{counted(self.skipped, 'item')} had a skip or a tie, and each counts as a missed "
                "positive until it is answered."
            )
        if self.pending and not self.may_stop:
            steps.append(f"It waits for {counted(self.pending, 'answer')}.")
        if self.budget_spent and not self.may_stop:
            steps.append("Its budget is spent. To go on, add to it.")
        return steps

    def tables(self) -> list[Table]:
        if not self.read:
            return []
        least = self.recall.low
        shown = Cell("none" if least is None else f"at least {percent(least)}", least)
        rows = [
            (f"Recall shown, with {stated_percent(self.confidence)} confidence", shown),
            ("Picked by the model", whole(self.read - self.random - self.known)),
            ("Picked at random", whole(self.random)),
            ("Labelled elsewhere", whole(self.known)),
        ]
        finds = [(str(item), whole(place), why) for item, place, why in self.items.iter_rows()]
        latest = Table("Finds, the latest first", ("Item", "Place", "Picked"), finds[::-1])
        return [Table("So far", ("Measure", "Value"), rows), *([latest] if finds else [])]

    def method(self) -> list[str]:
        return [
            f"A model is retrained on the answers so far, and picks by the strategy "
            f'"{self.strategy}". So these labels are no random sample.',
            STOPPING_RULE,
            "The promise is about this pool, not new items. The best guess of how many are left "
            "starts from the recent rate of finds, and carries no promise.",
        ]

    def chart(self) -> "Chart":
        """The positives found against the items read, and how many there may be in all."""
        from crywolf.charts.jobs import progress_chart

        most = None if self.left.high is None else self.found + self.left.high
        places = self.items["place"].to_numpy()
        return progress_chart(places, self.random_places, self.read, most, self.names)


RANDOM, MODEL, KNOWN = "random", "model", "known"
"""Why an item was read. A known one had a label from elsewhere."""


class SearchRun(Run[bool, SearchResult]):
    """Continuous active learning (Cormack and Grossman, 2014), with random picks to end it.

    `rows` and `reasons` have an entry for each draw. `model` is the user's own, if any.
    """

    design: SearchDesign
    pool: SearchPool
    form: Classes
    model: Any = None

    def start(self, state: State | None) -> None:
        # The model never sees this order, so its first unread item is a uniform pick.
        numbers = keyed_hash(self.pool.ids, seed=self.design.seed, purpose="search")
        self._random_order = np.argsort(numbers)
        self.rows: Ints = np.empty(0, dtype=np.intp)
        self.reasons = np.empty(0, dtype=str)
        self._rule: int = RULE if state is None else state["rule"]
        if state is None:
            known = self.ledger.known
            for copy, original in self.pool.features.copies.items():
                if copy in known:
                    known[original] = known.pop(copy) or known.get(original, False)
            self._enter_known([item for item in known if item in self.pool])

    def state(self) -> State:
        """`extras` are the options that JSON cannot hold, and so must be given again."""
        given = {"model": self.model, "vectors": self.pool.given_vectors}
        extras = [name for name, value in given.items() if value is not None]
        return {"extras": extras, "rule": self._rule}

    def fingerprint(self) -> str:
        return self.pool.fingerprint

    def redraw(self) -> bool:
        self.rows = self.pool.rows([draw.item for draw in self.ledger.draws])
        self.reasons = np.array([draw.reason for draw in self.ledger.draws], dtype=str)
        return True

    @property
    def available(self) -> int:
        return len(self.pool) - len(self.rows)

    @property
    def spent(self) -> int:
        return int((self.reasons != KNOWN).sum())

    @property
    def hits(self) -> Bools:
        return np.equal(self.ledger.states, POSITIVE)

    @property
    def _by_model(self) -> Bools:
        picks: Bools = (self.reasons == MODEL) & (self.ledger.states != PENDING)
        return picks

    @property
    def is_dry(self) -> bool:
        return has_run_dry(self.design.recall, self.available, self._by_model, self.hits)

    @property
    def is_proving(self) -> bool:
        """Whether random picks lead. A budget too small for the proof is left to the model."""
        return self.is_dry and self.evidence(hopeful=True).still_to_pick() <= self.left

    def admit(self, items: Sequence[str], answered: Sequence[bool]) -> None:
        """An item that was not asked for joins as a known one. With a blank, it stays unread."""
        self.pool.rows(items)
        labelled = dict.fromkeys(compress(items, answered))
        self._enter_known([item for item in labelled if item not in self.ledger.rows])

    def goes_on(self) -> bool:
        return not self.evidence().suffices

    def draw(self, number: int) -> list[str]:
        if not self.goes_on():
            return []
        unread = np.ones(len(self.pool), dtype=bool)
        unread[self.rows] = False
        rng = np.random.default_rng([self.design.seed, len(self.rows), 1])
        share = exploring_share(self.design, self._by_model, self.hits)
        at_random = int(share * number + rng.random())
        if self.is_proving:
            at_random = max(number - turn_left(self.reasons == RANDOM, self.hits), 0)
        chosen = self._best(unread, number - at_random)
        unread[chosen] = False
        drawn = self._random_order[unread[self._random_order]][: number - len(chosen)]
        self._enter(np.concatenate([chosen, drawn]), [MODEL] * len(chosen) + [RANDOM] * len(drawn))
        # Shuffled, so that an item's place tells a rater nothing.
        return [self.pool.ids[row] for row in rng.permutation(self.rows[-number:])]

    def evidence(self, *, hopeful: bool = False) -> Evidence:
        """`hopeful` takes every pending answer to be a no."""
        pending = (self.ledger.states == PENDING) & (not hopeful)
        random = self.reasons == RANDOM
        return Evidence.of(len(self.pool), random, self.hits, pending, self.design, self._rule)

    def scores(self, *, balanced: bool) -> Floats | None:
        settled = self.ledger.states <= POSITIVE
        rows, labels = self.rows[settled], self.hits[settled]
        return self.pool.scores(self.model, rows, labels, seed=self.design.seed, balanced=balanced)

    def decision(self) -> SearchResult:
        states = self.ledger.states
        evidence, answered = self.evidence(), states != PENDING
        hits, reasons = self.hits[answered], self.reasons[answered]
        found, skipped, may_stop = evidence.found, int((states == SKIPPED).sum()), evidence.suffices
        most = evidence.upper_bound() - found
        left = recall = Estimate.undefined("no positive has been found")
        if found or may_stop:
            # Finds thin out with a long tail: as many are left as the last third of the work gave.
            left = Estimate.of(
                evidence.likely_left(hits[len(hits) * 2 // 3 :].sum(), most), 0, most
            )
        if found and left.value is not None:
            at_skips = skipped * found / (len(hits) - skipped)
            likely = found / (found + left.value + at_skips)
            recall = Estimate.of(likely, found / (found + most + skipped), 1)
        met = found > 0 and found >= needed(found + most + skipped, self.design.recall)
        finds = {
            "item": self.pool.features.items.gather(self.rows[self.hits]),
            "place": np.flatnonzero(hits) + 1,
            "picked": pl.Series(reasons[hits].tolist(), dtype=pl.String),
        }
        return SearchResult(
            verdict=Verdict.MET if met else Verdict.UNDECIDED,
            may_stop=may_stop,
            target=self.design.recall,
            confidence=self.design.confidence,
            strategy=self.design.strategy,
            seed=self.design.seed,
            size=len(self.pool),
            read=len(hits),
            known=int((reasons == KNOWN).sum()),
            random=int((reasons == RANDOM).sum()),
            found=found,
            skipped=skipped,
            pending=int((~answered).sum()),
            budget_spent=self.design.budget is not None and self.spent >= self.ledger.budget,
            to_read=evidence.still_to_pick(),
            still_finding=not (may_stop or self.is_dry or self.design.strategy == "random"),
            lower_targets=_lower_targets(evidence),
            left=left,
            recall=recall,
            items=pl.DataFrame(finds),
            names=self.form.sides.names,
            random_places=np.flatnonzero(reasons == RANDOM) + 1,
            features=self.pool.features,
            notes=self.pool.features.notes,
            inputs=(self.pool.features.account,),
        )

    def forecast(self) -> Forecast:
        picks = self.evidence().still_to_pick()
        unanswered = self.available + len(self.ledger.items(PENDING))
        return Forecast(
            aim="end the search" if picks else "change the verdict",
            labels_needed=within_pool(picks, unanswered) if picks else None,
            would="would, if none were positive,",
            meanwhile="can find more positives, or show that few remain",
            basis="The number is of the random picks that the stopping rule still needs. Each "
            "further find raises it, so it is a forecast and no promise.",
        )

    def _best(self, unread: Bools, number: int) -> Ints:
        uncertain = self.design.strategy == "uncertainty"
        if not number or (scores := self.scores(balanced=uncertain)) is None:
            return self.rows[:0]
        rows = np.flatnonzero(unread)
        worst = np.abs(scores[rows]) if uncertain else -scores[rows]
        return rows[np.argsort(worst, kind="stable")[:number]]

    def _enter(self, rows: Ints, reasons: Sequence[str]) -> None:
        self.ledger.enter([self.pool.ids[row] for row in rows], [0] * len(rows), reasons)
        self.rows = np.concatenate([self.rows, rows])
        self.reasons = np.concatenate([self.reasons, np.array(reasons, dtype=str)])

    def _enter_known(self, items: Sequence[str]) -> None:
        self.ledger.begin_batch()
        self._enter(self.pool.rows(items), [KNOWN] * len(items))


class Search(Job[bool, SearchResult]):
    """Active learning that finds nearly all of a rare class, and says when it has.

    `items` are texts or rows of numbers, whose ids are positions, or a table. A table's label
    column is never looked at: to start from labels, pass them as `known`. `tell` also
    takes items that were not asked for. Duplicate references are merged, unless they have your own
    ids or `vectors`.

    Args:
        recall: The share of the pool's positives to find.
        strategy: "mix" reads the top scores and keeps exploring. The others are "top",
            "random" and "uncertainty", which trains an accurate model but leaves sure positives
            unread. Each turns to random picks once the model runs dry, if the budget allows.
        keywords: Words or phrases that positives are likely to hold.
        examples: Texts of positives from outside the pool.
        known: Labels of items in the pool: earlier jobs, a mapping from id to label, or a table.
        embeddings: True to learn from sentence embeddings too, from all-MiniLM-L6-v2, which is
            downloaded once and runs locally; or an ONNX model's name on the Hugging Face hub, or
            a folder with `tokenizer.json` and `model.onnx`. It needs the `embeddings` extra.
        vectors: Embeddings that you already have, with a row for each item.
        model: Your own scikit-learn classifier. It is cloned for each retraining, once there is a
            label of each class. It gets any embeddings, or else TF-IDF and scaled numbers; a
            pipeline that starts with a vectorizer gets the texts.
        budget: The most items to ask for.
        positive, negative: The classes, where labels are not 0/1, true/false or yes/no.
        use, columns: The table's columns to learn from, and those that play each role.
        encoding: A text file's encoding, where it is detected wrongly.

    >>> texts = [f"a refund for order {n}" if n < 20 else f"thanks for {n}" for n in range(300)]
    >>> search = cw.Search(texts, keywords="refund")
    >>> while len(ids := search.ask(20)):
    ...     search.tell(ids, ids < 20)
    >>> len(search.found), search.may_stop
    (20, True)
    """

    design_type, _run_type = SearchDesign, SearchRun
    _run: SearchRun

    @takes_series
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
        encoding: str | None = None,
    ) -> None:
        design = SearchDesign.among(locals())
        check_model(model)
        form = Classes(Sides.named(positive, negative))
        pool = _read_pool(items, design, vectors, use, columns, encoding)
        super().__init__(design, pool, form, known)
        self._run.model = model
        if jobs_in(known) is None:  # An earlier job may well have had a larger pool.
            pool.rows(list(self._ledger.known))

    def ask(self, number: int = 10) -> NDArray[Any]:
        """Retrain, and give up to `number` ids to read next. Each id is given once.

        Empty once the search may stop, or the budget or the pool is spent. Small batches find
        positives sooner. The last batch is no larger than the proof needs.
        """
        number = whole_number("number of items", number, least=1)
        if self._run.is_dry and (enough := self._run.evidence(hopeful=True).still_to_pick()):
            number = min(number, enough)
        return super().ask(number)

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

    @classmethod
    @takes_series
    def load(
        cls,
        saved: SavedJob,
        items: object,
        *,
        vectors: object = None,
        model: Any = None,
        use: str | Sequence[str] | None = None,
        columns: Columns | None = None,
        encoding: str | None = None,
    ) -> Self:
        """Resume exactly, given the same items in any row order, and any `model` or `vectors`.

        `items` may instead be a `Search` of them, whose features are then not built again.
        """
        check_model(model)
        found = opened(SearchDesign, saved)

        def read(older: Columns) -> tuple[SearchPool, Classes]:
            roles = {**older, **(columns or {})} or None
            merge = found.began_in > 1  # A search of that version kept every row.
            pool = _read_pool(items, found.design, vectors, use, roles, encoding, merge)
            return pool, Classes.from_dict(found.form)

        search = cls._resumed(found, read)
        search._run.model = model
        for name in set(found.state["extras"]) - set(search._run.state()["extras"]):
            raise CrywolfError(
                f"The search was made with your own {name}, which a saved search does not hold.",
                f"Pass the same again as {name}=.",
            )
        return search


def _read_pool(
    items: object,
    design: SearchDesign,
    vectors: object,
    use: str | Sequence[str] | None,
    columns: Columns | None,
    encoding: str | None,
    merge: bool = True,
) -> SearchPool:
    if isinstance(items, SearchPool | Search):
        return (items._run.pool if isinstance(items, Search) else items).under(design)
    require_one_index({"items": items, "vectors": vectors})
    distinct = merge and vectors is None  # Those have a row for each row of the table.
    features = read_features(items, use=use, columns=columns, encoding=encoding, distinct=distinct)
    return SearchPool(features, design, vectors)
