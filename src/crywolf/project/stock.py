"""What a project has for a new job to work on, and what that job's labels would cost."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from crywolf.project import pools, samples
from crywolf.project.settings import Settings
from crywolf.results.words import amount, counted
from crywolf.store import bulk, frames, jobs, people, rules
from crywolf.store.schema import items, ratings

_USUAL_SECONDS = 20
"""The time of a label where nothing tells it, as in the advice on a study's size."""
_FEWEST_TIMED = 10
"""So many timed answers make a pace. A judgement."""


@dataclass(frozen=True, kw_only=True)
class Stock:
    """`models` names those of each kind of frame, on any rule, and `is_ambiguous` says whether a
    job must name its own. `seconds` is the raters' mean time for an answer, once it is known."""

    settings: Settings
    items: int
    models: dict[str, list[str]]
    is_ambiguous: bool
    raters: list[str]
    has_history: bool
    has_gold: bool
    seconds: float | None

    @classmethod
    def read(cls, connection: Connection) -> Self:
        settings, most = Settings.whole(connection), 0
        models = {
            kind: set[str]() for kind in (frames.SCORES, frames.SPANS, frames.PICKS, frames.GOLD)
        }
        for rule in (None, *settings.rules):
            with rules.through(connection, rule):
                most = max(most, len(pools.models(connection)))
                for kind, names in models.items():
                    names.update(frames.names(connection, kind))
        has_gold = bool(models.pop(frames.GOLD))
        timed, seconds = jobs.pace(connection)
        return cls(
            settings=settings,
            items=bulk.count(connection, items),
            models={kind: sorted(names) for kind, names in models.items()},
            is_ambiguous=most > 1,
            raters=[each.name for each in people.everyone(connection) if each.linked],
            has_history=bulk.has_any(connection, ratings, *samples.IN_HISTORY),
            has_gold=has_gold,
            seconds=seconds if timed >= _FEWEST_TIMED else None,
        )

    def cost(self, labels: int) -> str:
        """So many labels, with the raters' time and, where a review has a price, the money."""
        costs = self.settings.costs
        if self.seconds is not None:
            seconds, source = self.seconds, "their pace so far"
        elif costs and costs.review_minutes:
            seconds, source = 60 * costs.review_minutes, "as in your prices"
        else:
            seconds, source = _USUAL_SECONDS, "a guess"
        minutes = max(labels * seconds / 60, 1)
        time = counted(minutes, "minute") if minutes < 90 else f"{minutes / 60:,.1f} hours"
        words = (
            f"{counted(labels, 'label')}: about {time} of raters' time, at {amount(seconds)} "
            f"seconds each ({source})"
        )
        if costs and costs.review_cost:
            words += f", and {labels * costs.review_cost:,.2f} at your price of a review"
        return words
