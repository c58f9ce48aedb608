"""Simulated inputs for every kind of job, and a rater who is sometimes late and sometimes skips.

Only public names are used, so that any release can play these cases.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

import crywolf as cw

_rng = np.random.default_rng(0)
_SIZE, _TEXTS = 3000, 500
IDS = [f"i{n}" for n in range(_SIZE)]
LABELS = _rng.random(_SIZE) < 0.12
_OLD, _NEW = (
    np.round(1 / (1 + np.exp(2 - gap * LABELS - _rng.normal(size=_SIZE))), 4) for gap in (2.8, 3.6)
)
OLD, NEW = (pl.DataFrame({"item": IDS, "score": each}) for each in (_OLD, _NEW))
GROUPED = NEW.with_columns(group=np.arange(_SIZE) // 6)
PICKED = NEW.with_columns(odd=_rng.random(_SIZE) < 0.02 + 0.2 * LABELS)
PAST = NEW.with_columns(
    label=(LABELS ^ (np.random.default_rng(1).random(_SIZE) < 0.08)) * 1,
    rater=pl.Series(["ann", "bo", "cy"] * (_SIZE // 3)),
)
SYSTEMS = pl.DataFrame({"item": IDS, "judge_old": _OLD, "judge_new": _NEW}).with_columns(
    system=np.arange(_SIZE) % 2, question=np.arange(_SIZE) // 2
)
KNOWN = {item: int(label) for item, label in zip(IDS[::5], LABELS[::5], strict=True)}
NUMBERS = pl.DataFrame(
    np.round(_rng.normal(size=(_TEXTS, 3)) + 2.0 * LABELS[:_TEXTS, None], 3), ["x", "y", "z"]
).with_columns(item=pl.Series(IDS[:_TEXTS]))
TEXTS = pl.DataFrame(
    {
        "item": IDS[:_TEXTS],
        "text": [
            f"{'refund' if label else 'thanks'} w{n % 7} w{n % 31}" + ", and more" * (n % 9)
            for n, label in enumerate(LABELS[:_TEXTS])
        ],
    }
)
THREADS = TEXTS.with_columns(group=np.arange(_TEXTS) // 4)
_SPANS = [(0, 6, "a"), (7, 9, "b"), (10, 12, "c")]
CORRECT = {item: _SPANS[: _rng.choice(4, p=[0.5, 0.3, 0.1, 0.1])] for item in IDS[:_TEXTS]}
WEAK, STRONG = (
    pl.DataFrame(
        [
            (item, start, end - (_rng.random() < faults), link, round(_rng.random(), 3))
            for item, correct in CORRECT.items()
            for start, end, link in _SPANS
            if ((start, end, link) in correct) != (_rng.random() < faults)
        ],
        schema=["item", "start", "end", "link", "score"],
        orient="row",
    )
    for faults in (0.08, 0.03)
)
_own = np.random.default_rng(2)
_HATE = _own.random(_SIZE) < np.where(LABELS, 0.5, 0.15)
RULES = pl.DataFrame({"item": IDS, "score_spam": _NEW}).with_columns(
    score_hate=np.round(_own.normal(3.0 * _HATE), 3), language=np.arange(_SIZE) % 2
)
PAST_RULES = RULES.with_columns(
    PAST["rater"], label_spam=PAST["label"], label_hate=_HATE ^ (_own.random(_SIZE) < 0.08)
)
_SURE, _PICKED = np.round(_own.uniform(0.4, 1, _SIZE), 3), _own.integers(3, size=_SIZE)
_ANIMALS = np.array(["cat", "dog", "eel"])
_TRUE = _ANIMALS[(_PICKED + (_own.random(_SIZE) > _SURE + 0.2)) % 3].tolist()
PICKS = pl.DataFrame({"item": IDS, "prediction": _ANIMALS[_PICKED], "confidence": _SURE})


def rules_of(item):
    return {"spam": bool(label_of(item)), "hate": bool(_HATE[int(item[1:])])}


def class_of(item):
    return _TRUE[int(item[1:])]


def label_of(item):
    return int(LABELS[int(item[1:])])


def word_of(item):
    return "spam" if label_of(item) else "ok"


@dataclass(frozen=True)
class Case:
    """`load` needs the `inputs` and the options that are given `again`."""

    kind: str
    inputs: tuple
    options: dict
    again: dict = field(default_factory=dict)
    answer: Callable = label_of
    rater: str = ""
    nonsense: object = "perhaps"

    def start(self, **more):
        return getattr(cw, self.kind)(
            *self.inputs, **self.again, **{"budget": 120} | self.options | more
        )

    def load(self, saved):
        return getattr(cw, self.kind).load(saved, *self.inputs, **self.again)

    def step(self, job):
        """Ask for a batch, and answer all that is pending but its last item. Returns the batch."""
        ids = job.ask(30).tolist()
        due = [item for item in job.pending.tolist() if item not in ids[-1:]]
        said = [self.answer(i) if zlib.crc32(i.encode()) % 40 else None for i in due]
        job.tell(due, said, rater=self.rater)
        return ids

    def finish(self, job):
        """Go on to the end, then allow more labels and go on again. Returns the ids asked."""
        asked = []
        for extra in (0, 60):
            job.add_budget(extra)
            while ids := self.step(job):
                asked += ids
        return asked


def _spans(kind, inputs, options, again=None):
    return Case(kind, inputs, options, again or {}, CORRECT.get)


_FEW_RULES, _FEW_CLASSES = ({item: of(item) for item in KNOWN} for of in (rules_of, class_of))
_FEW_SPANS = dict(list(CORRECT.items())[::5])
CASES = {
    "audit": Case(
        "Audit", (PICKED,), {"precision": 0.7, "known": KNOWN}, {"likely": {"odd": "odd"}}
    ),
    "audit of recall": Case("Audit", (NEW,), {"recall": 0.6, "none_below": 0.08}),
    "audit of both": Case("Audit", (GROUPED,), {"precision": 0.5, "recall": 0.4}),
    "audit to measure": Case(
        "Audit", (GROUPED,), {"threshold": 0.6, "positive": "spam"}, answer=word_of
    ),
    "audit to check": Case(
        "Audit", (NEW,), {"threshold": 0.6, "precision": 0.8, "only_precision": True}
    ),
    "comparison": Case("Comparison", (OLD, NEW), {"threshold": 0.5, "by": "f1", "known": KNOWN}),
    "comparison of groups": Case(
        "Comparison", (GROUPED, OLD), {"threshold": (0.6, 0.5), "positive": "spam"}, answer=word_of
    ),
    "comparison of all": Case(
        "Comparison", (OLD, NEW), {"threshold": 0.5, "measure_all": True, "most_missed": 0.05}
    ),
    "extraction": _spans(
        "Extraction",
        (STRONG, TEXTS),
        {"precision": 0.85, "recall": 0.7, "known": _FEW_SPANS},
        {"likely": {"tenth": np.arange(_TEXTS) % 10 == 0}},
    ),
    "extraction to measure": _spans("Extraction", (WEAK, THREADS), {"threshold": 0.2}),
    "extraction of links": _spans(
        "Extraction",
        (STRONG, TEXTS),
        {"precision": 0.7, "stage": "link_overlap", "only_precision": True},
    ),
    "span comparison": _spans(
        "SpanComparison", (WEAK, STRONG, TEXTS), {"by": "f1", "known": _FEW_SPANS}
    ),
    "span comparison of all": _spans(
        "SpanComparison", (WEAK, STRONG, THREADS), {"measure_all": True, "names": ("old", "new")}
    ),
    "prevalence audit": Case("PrevalenceAudit", (NEW,), {"at_most": 0.14, "known": KNOWN}),
    "prevalence audit of systems": Case(
        "PrevalenceAudit",
        (SYSTEMS,),
        {"by": "system", "paired": "question", "positive": "spam"},
        answer=word_of,
    ),
    "search": Case(
        "Search",
        (TEXTS,),
        {"strategy": "random", "known": dict(list(KNOWN.items())[:20]), "budget": 300},
    ),
    "search of texts": Case(
        "Search",
        (TEXTS,),
        {"keywords": "refund", "recall": 0.8, "positive": "spam", "budget": 300},
        answer=word_of,
    ),
    "search of numbers": Case("Search", (NUMBERS,), {"recall": 0.8}),
    "history study": Case("Study", (PAST,), {"known": KNOWN}),
    "history study of both ends": Case(
        "Study", (PAST.with_columns(GROUPED["group"]),), {"dismiss": True, "expert": True}
    ),
    "rules audit": Case(
        "RulesAudit",
        (RULES,),
        {"precision": {"*": 0.7, "hate": 0.75}, "known": _FEW_RULES, "budget": 200},
        answer=rules_of,
    ),
    "rules audit of slices": Case(
        "RulesAudit",
        (RULES,),
        {"precision": {"spam": 0.6}, "recall": {"hate": 0.3}, "each": "language", "together": True},
        answer=rules_of,
    ),
    "class audit": Case(
        "ClassAudit", (PICKS,), {"accuracy": 0.8, "known": _FEW_CLASSES}, answer=class_of
    ),
    "rules study": Case("RulesStudy", (PAST_RULES,), {"known": _FEW_RULES}, answer=rules_of),
}
KINDS = [
    "audit",
    "comparison",
    "extraction",
    "span comparison",
    "prevalence audit",
    "search",
    "history study",
    "rules audit",
    "class audit",
    "rules study",
]
"""One case of each kind. A release's saved form of each is in `fixtures`."""
