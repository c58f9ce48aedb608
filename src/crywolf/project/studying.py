"""Planning and starting a blind study."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from sqlalchemy import Connection

from crywolf.data.classes import several
from crywolf.errors import CrywolfError, listing, option
from crywolf.project import pools
from crywolf.project.entries import name_of
from crywolf.project.settings import Settings
from crywolf.project.sources import Task
from crywolf.project.study_source import StudySource
from crywolf.project.work import Work, require_outsider
from crywolf.results.words import counted, percent
from crywolf.store import bulk, frames, people
from crywolf.store.schema import Reason, ratings

if TYPE_CHECKING:
    from crywolf.raters.study import StudySize

_GOLD_SHARE, _MOST_RATERS = 0.1, 50


@dataclass(frozen=True)
class _History:
    decisions: pl.DataFrame
    raters: list[str]
    model: str | None
    notes: list[str]


class Studying(Work):
    """`raters` take part; by default everyone with past decisions. Where the project has scores,
    only decisions on the items that `model` scored are drawn."""

    def study_size(
        self,
        *,
        raters: Sequence[str] | None = None,
        model: str | None = None,
        consistency: float = 0.9,
        margin: float = 0.05,
        seconds: float = 20,
    ) -> "StudySize":
        """Advise on `per_rater`, for this team, its share of positives and the model's quality."""
        from crywolf.raters.study import auc_of, study_size

        with self._database.reading() as connection:
            history = _history(connection, raters, model)
            positive = Settings.read(connection).require_sides()
        calls = history.decisions["label"].is_in(positive)
        scores = history.decisions.get_column("score", default=None)
        size = study_size(
            len(history.raters),
            prevalence=(int(calls.sum()) + 1) / (len(calls) + 2),
            auc=None
            if scores is None
            else auc_of(scores.fill_null(-np.inf).to_numpy(), calls.to_numpy()),
            consistency=consistency,
            margin=margin,
            seconds=seconds,
            on_progress=lambda done, total: self.on_progress("Simulating studies", done, total),
        )
        return replace(size, notes=(*size.notes, *history.notes, *_too_few(history, size)))

    def study(
        self,
        per_rater: int,
        *,
        raters: Sequence[str] | None = None,
        model: str | None = None,
        gold: int | None = None,
        adjudicator: str | None = None,
        seed: int | None = None,
        name: str | None = None,
    ) -> str:
        """Give `per_rater` of each rater's own past items to all of them, and return its name.

        `gold` is the most gold questions to mix in, as many of each class; by default a tenth of
        the items. The `adjudicator`, from outside the study, settles the disagreements. Each
        study has a `seed` of its own by default, or a second would repeat the first one's luck.
        """
        from crywolf.jobs.design import MOST_LABELS
        from crywolf.metrics.goal import whole_number
        from crywolf.raters.study import design_study

        if seed is None:
            seed = 1 + max(
                (j.options["seed"] for j in self.jobs() if j.kind == "study"), default=-1
            )
        with self._database.reading() as connection:
            history, settings = _history(connection, raters, model), Settings.read(connection)
            most = 10 * MOST_LABELS // len(history.raters) ** 2
            per_rater = whole_number("number for each rater", per_rater, least=1, most=most)
            usual = round(_GOLD_SHARE * per_rater * len(history.raters))
            truths = frames.read(connection, frames.GOLD)
            if truths is None and gold:
                raise CrywolfError("There are no gold labels.", "Run: crywolf add gold FILE")
            design = design_study(
                history.decisions,
                history.raters,
                per_rater,
                gold=history.decisions.select("item", "label").clear()
                if truths is None
                else truths,
                questions=whole_number("gold", usual if gold is None else gold, least=0),
                seed=whole_number("seed", seed, least=0),
            )
            pool = pl.concat([design.originals, design.gold], how="diagonal")
            pool = pools.with_groups(connection, pool)
            notes = [*history.notes, *pools.without_content(connection, pool, settings)]
        if adjudicator is not None:
            require_outsider(adjudicator := name_of(adjudicator, "a rater's name"), history.raters)
        # Without a model, a study needs no positive class.
        positive = settings.require_sides() if history.model else settings.positive
        options = {
            **{"per_rater": per_rater, "raters": history.raters, "workload": design.workload},
            **{"model": history.model, "positive": positive, "adjudicator": adjudicator},
            **{"gold": design.gold.height, "seed": int(seed), "notes": notes},
        }
        questions = set(design.gold["item"])
        tasks = [
            Task(item, Reason.GOLD if item in questions else Reason.STUDY, rater=rater)
            for rater, order in design.orders.items()
            for item in order
        ]
        source = StudySource(self._database, name or "", options, pool)
        return self._begin("study", source, tasks, drained=True)


def _too_few(history: _History, size: "StudySize") -> list[str]:
    wanted = max(size.per_rater, (history.model and size.for_takeover) or 0)
    made = history.decisions.group_by("rater").agg(pl.col("item").n_unique()).sort("item", "rater")
    if (short := made.filter(pl.col("item") < wanted)).is_empty():
        return []
    return [
        f"Too few past decisions to draw {wanted:,}: {listing(short['rater'].to_list())}, of whom "
        f"the first has {short['item'][0]:,}. Add more, or leave them out with {option('raters')}."
    ]


def _history(connection: Connection, raters: Sequence[str] | None, model: str | None) -> _History:
    """The decisions that a study may draw. A later round, such as an appeal, is not among them."""
    past = (bulk.LIVE, ratings.c.reason == Reason.HISTORY.value, ratings.c.label.is_not(None))
    rows = bulk.read_ratings(connection, ["label", "round"], *past)
    if rows.is_empty():
        raise CrywolfError(
            "A study is drawn from the raters' past decisions, and the project has none.",
            "Add them, with who made each: crywolf add ratings FILE",
        )
    first = pl.col("round").str.to_lowercase().is_in(["original", "1"]).fill_null(True)
    rows, notes = pools.on_test_side(connection, rows.filter(first | ~first.any()))
    if model is not None or frames.names(connection, frames.SCORES):
        model = pools.model_named(connection, model)
        scored = rows.join(pools.scores_of(connection, model), "item")
        if unscored := rows.height - scored.height:
            notes.append(f"Left out: {counted(unscored, 'past decision')} on items with no score.")
        rows = scored
    team = _team(rows["rater"].unique().sort().to_list(), raters)
    theirs = rows.filter(pl.col("rater").is_in(team))
    if theirs.height < rows.height:
        notes.append(
            f"The raters who take part made {percent(theirs.height / rows.height)} of the past "
            "decisions. The study, and any saving, is about work like theirs."
        )
    return _History(theirs, team, model, notes)


def _team(everyone: list[str], chosen: Sequence[str] | None) -> list[str]:
    known = {people.name_key(name): name for name in everyone}
    keys = {people.name_key(str(name).strip()): name for name in several(chosen) or everyone}
    if absent := [name for key, name in keys.items() if key not in known]:
        raise CrywolfError(
            f"There are no past decisions to draw from {listing(absent)}.",
            f"The raters who have some are {listing(everyone, most=20)}.",
        )
    if not 2 <= len(keys) <= _MOST_RATERS:
        raise CrywolfError(
            f"A study needs 2 to {_MOST_RATERS} raters with past decisions, and has {len(keys):,}.",
            f"Choose them with {option('raters')}, from {listing(everyone, most=20) or 'nobody'}.",
        )
    return sorted(known[key] for key in keys)
