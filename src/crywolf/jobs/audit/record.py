"""All that an audit keeps: its settings, strata, plan, draws and answers, but never its pool."""

from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass, field
from typing import Any, Self

import numpy as np

from crywolf.data.answers import Sides
from crywolf.jobs.audit.certificate import Plan
from crywolf.jobs.audit.question import Question
from crywolf.jobs.audit.strata import Bands, Strata
from crywolf.jobs.ledger import Draw, Ledger
from crywolf.jobs.saving import sealed
from crywolf.results.arrays import Floats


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
        return sealed("audit", state)

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        dtype = np.float32 if state["float32"] else np.float64
        edges: Floats = np.array(state["edges"], dtype=dtype)
        middles: Floats = np.array(state["middles"], dtype=dtype)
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
