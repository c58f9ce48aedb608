"""A search as plain JSON: its plan, picks and answers, but never its pool or a fitted model.

Every later version must open what this one saves, so add to the form only with a new `VERSION`.
"""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any

from crywolf.data.answers import Sides
from crywolf.errors import CrywolfError
from crywolf.jobs.search.plan import Plan
from crywolf.jobs.search.pool import Pool
from crywolf.jobs.search.run import KNOWN, MODEL, RANDOM, Run

FORMAT, VERSION = "crywolf search", 1


def _extras(run: Run) -> list[str]:
    """The options that JSON cannot hold, and so must be given again."""
    given = {"model": run.model, "vectors": run.pool.given_vectors}
    return [name for name, value in given.items() if value is not None]


def to_dict(run: Run, sides: Sides) -> dict[str, Any]:
    state = {
        "format": FORMAT,
        "version": VERSION,
        "pool": run.pool.fingerprint,
        "plan": asdict(run.plan),
        "classes": asdict(sides),
        "extras": _extras(run),
        "picks": [(draw.item, draw.reason) for draw in run.ledger.draws],
        "answers": run.ledger.answers,
    }
    return dict(json.loads(json.dumps(state)))


def resume(
    saved: Mapping[str, Any] | str | PathLike[str], pool_for: Callable[[Plan], Pool], model: Any
) -> tuple[Run, Sides]:
    try:
        is_file = isinstance(saved, str | PathLike)
        state = json.loads(Path(str(saved)).expanduser().read_bytes()) if is_file else saved
        return _restored(state, pool_for, model)
    except CrywolfError:
        raise
    except OSError as error:
        raise CrywolfError(f"Cannot read {saved}: {error.strerror}.", "Check its name.") from None
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise CrywolfError(
            "This is not a saved search, or it has been damaged.",
            "Pass a file that Search.save wrote, or what Search.to_dict returned.",
        ) from None


def _restored(state: Any, pool_for: Callable[[Plan], Pool], model: Any) -> tuple[Run, Sides]:
    if state["format"] != FORMAT:
        raise ValueError(state["format"])
    if state["version"] != VERSION:
        raise CrywolfError(
            f"The search is in version {state['version']} of the format, not {VERSION}.",
            "Upgrade crywolf.",
        )
    plan = Plan.checked(**state["plan"])
    run = Run(pool_for(plan), plan, model)
    if lacking := [name for name in state["extras"] if name not in _extras(run)]:
        raise CrywolfError(
            f"The search was made with your own {lacking[0]}, which a saved search does not hold.",
            f"Pass the same again as {lacking[0]}=.",
        )
    if run.pool.fingerprint != state["pool"]:
        raise CrywolfError(
            "These are not the items that the search was made with.",
            "Pass the same ones. For other items, start a new search and pass labels as known=.",
        )
    picks = dict(state["picks"])
    if len(picks) != len(state["picks"]) or set(picks.values()) - {KNOWN, MODEL, RANDOM}:
        raise ValueError(picks)
    run.add(run.pool.rows(list(picks)), list(picks.values()))
    told: dict[str, list[tuple[str, bool | None]]] = {}
    for item, raters in state["answers"].items():
        for rater, ratings in raters.items():
            if item not in picks or set(ratings) - {True, False, None}:
                raise ValueError(item)
            told.setdefault(rater, []).extend((item, rating) for rating in ratings)
    for rater, pairs in told.items():
        run.tell([item for item, _ in pairs], [rating for _, rating in pairs], rater)
    return run, Sides(**{side: tuple(names) for side, names in state["classes"].items()})
