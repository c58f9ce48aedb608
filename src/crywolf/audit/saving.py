"""An audit as plain JSON: its settings, strata, plan, draws and answers, but never its pool.

Every later version must open what this one saves, so add to the form only with a new `VERSION`.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from crywolf.audit.certificate import Plan
from crywolf.audit.question import Question
from crywolf.audit.strata import Bands, Strata
from crywolf.errors import CrywolfError
from crywolf.results.arrays import Floats
from crywolf.tables.answers import Sides
from crywolf.tables.ledger import Draw, Ledger

FORMAT, VERSION = "crywolf audit", 1


@dataclass(kw_only=True)
class Record:
    """All that an audit knows beyond its pool. `known` has the labels from elsewhere."""

    question: Question
    seed: int
    budget: int
    sides: Sides
    heuristics: list[str]
    strata: Strata
    pilot: int = 0
    plan: Plan | None = None
    known: dict[str, bool] = field(default_factory=dict)
    ledger: Ledger[bool] = field(default_factory=Ledger)

    def labels(self) -> dict[str, bool]:
        """Every settled label. The audit's own raters overrule those from elsewhere."""
        labels = self.known | {item: self.ledger.label(item) for item in self.ledger.answers}
        return {item: label for item, label in labels.items() if label is not None}

    def to_dict(self, fingerprint: str) -> dict[str, Any]:
        bands = self.strata.bands
        state = {
            "format": FORMAT,
            "version": VERSION,
            "pool": fingerprint,
            "question": asdict(self.question),
            "seed": self.seed,
            "budget": self.budget,
            "classes": asdict(self.sides),
            "heuristics": self.heuristics,
            "lanes": self.strata.lanes,
            "float32": bands.edges.dtype == np.float32,
            # As text, which holds the infinities that JSON's numbers cannot.
            "edges": list(map(repr, bands.edges.tolist())),
            "middles": list(map(repr, bands.middles.tolist())),
            "pilot": self.pilot,
            "plan": self.plan and asdict(self.plan),
            "draws": list(map(astuple, self.ledger.draws)),
            "answers": self.ledger.answers,
            "known": self.known,
        }
        return dict(json.loads(json.dumps(state)))

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        dtype = np.float32 if state["float32"] else np.float64
        edges: Floats = np.array(state["edges"], dtype=dtype)
        middles: Floats = np.array(state["middles"], dtype=dtype)
        if edges.shape != middles.shape or edges[-1] != -np.inf or state["lanes"] not in (1, 2):
            raise damaged()
        ledger: Ledger[bool] = Ledger()
        ledger.add(Draw(*draw) for draw in state["draws"])
        for item, raters in state["answers"].items():
            for rater, ratings in raters.items():
                ledger.tell([item] * len(ratings), ratings, rater)
        return cls(
            question=Question(**state["question"]),
            seed=int(state["seed"]),
            budget=int(state["budget"]),
            sides=Sides(**_with_tuples(state["classes"])),
            heuristics=list(state["heuristics"]),
            strata=Strata(Bands(edges, middles), 1 + len(state["heuristics"]), state["lanes"]),
            pilot=int(state["pilot"]),
            plan=state["plan"] and Plan(**_with_tuples(state["plan"])),
            known=dict(state["known"]),
            ledger=ledger,
        )


def _with_tuples(parts: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(part) if isinstance(part, list) else part for key, part in parts.items()}


def read_state(source: Mapping[str, Any] | str | PathLike[str]) -> Mapping[str, Any]:
    """A saved audit of a version that this one knows, from a file or as `to_dict` gave it."""
    state: object = source
    if isinstance(source, str | PathLike):
        try:
            state = json.loads(Path(source).expanduser().read_bytes())
        except OSError as error:
            raise CrywolfError(
                f"Cannot read {source}: {error.strerror}.", "Check the file's name."
            ) from None
        except (ValueError, RecursionError):
            raise damaged() from None
    if not isinstance(state, Mapping) or state.get("format") != FORMAT:
        raise damaged()
    if state.get("version") != VERSION:
        raise CrywolfError(
            f"The audit was saved in version {state.get('version')} of the format, and this "
            f"crywolf reads version {VERSION}.",
            "Upgrade crywolf.",
        )
    return state


def damaged() -> CrywolfError:
    return CrywolfError(
        "This is not a saved audit, or it has been damaged.",
        "Pass a file that Audit.save wrote, or what Audit.to_dict returned.",
    )
