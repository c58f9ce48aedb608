"""The saved form of every job: versioned JSON with a checksum, and never the pool itself.

Every later release must open what this one saves. A change raises `VERSION`, and adds a step to
`_MIGRATIONS` and a file of each kind to `tests/jobs/fixtures`.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar

from crywolf.data.roles import Columns
from crywolf.errors import CrywolfError
from crywolf.jobs.design import Design
from crywolf.jobs.ledger import Answer, Draw, Form, Ledger
from crywolf.jobs.panel import Rerating

D = TypeVar("D", bound=Design)
SavedJob = Mapping[str, Any] | str | PathLike[str]
"""What `to_dict` returned, or the file that `save` wrote."""

VERSION = 2
_SCORES_OF_VERSION_1 = (
    *("score", "prediction", "pred", "y_pred", "predicted"),
    *("predicted_label", "pred_label", "model_label"),
)


@dataclass(frozen=True, kw_only=True)
class Saved(Generic[D]):
    """`pool` is a fingerprint. `form` and `state` are what the `Form` and the `Run` save.

    `again` is what the `Rerating` saves, and is left out where there is none.
    """

    design: D
    pool: str
    form: Mapping[str, Any]
    state: Mapping[str, Any]
    budget: int | None
    draws: list[Any]
    answers: Mapping[str, Mapping[str, list[Any]]]
    known: Mapping[str, Any]
    began_in: int = VERSION
    again: Mapping[str, Any] = field(default_factory=dict)

    def readings(self) -> list[Columns]:
        """Columns by role, with one set of which the inputs are read as when the job began.

        Version 1 knew no threads, weights in doubt, confidences or class probabilities, and few
        marks of training rows. The fingerprint tells which reading is right.
        """
        if self.began_in > 1:
            return [{}]
        if self.design.kind == "search":  # It knew few headings of abstracts, and used all columns.
            return [{}, {"text": None}]
        scores: list[Columns] = [{}, *({"score": name} for name in _SCORES_OF_VERSION_1)]
        unknown: list[Columns] = [
            {},
            {"weight": None},
            dict.fromkeys(("weight", "parent", "thread")),
        ]
        splits: list[Columns] = [{}, {"split": None}]
        return [{**a, **b, **c} for a, b, c in product(scores, unknown, splits)]

    def ledger(self, form: Form[Answer], size: int) -> Ledger[Answer]:
        """The record again, for a pool of this `size`."""
        known = {item: form.revived(label) for item, label in self.known.items()}
        ledger = Ledger(self.budget or size, known)
        ledger.answers = _revived(form, self.answers)
        ledger.add(map(Draw._make, self.draws))
        return ledger

    def rerating(self, form: Form[Answer], ledger: Ledger[Answer]) -> Rerating[Answer]:
        answers = _revived(form, self.again.get("answers", {}))
        return Rerating(ledger, self.design.seed, self.again.get("share", 0.0), answers)

    def as_json(self) -> str:
        """A changed label would look like any other, hence the check."""
        head = {"format": f"crywolf {self.design.kind}", "version": VERSION}
        parts = {**head, **vars(self), "design": vars(self.design)}
        if not self.again:
            del parts["again"]
        record = _pop_record(parts)
        return f"{_json(parts | {'check': _checksum(parts, record)})[:-1]},{record[1:]}"


def opened(design: type[D], saved: SavedJob) -> Saved[D]:
    """A saved job of this design and of any version, once it is known to be unchanged."""
    kind = design.kind
    try:
        parts = dict(saved) if isinstance(saved, Mapping) else json.loads(_file(saved))
        version = parts["version"]
        if parts["format"] != f"crywolf {kind}":
            raise ValueError(parts["format"])
        if version > VERSION:
            raise CrywolfError(
                f"The {kind} was saved in version {version} of the format, and this crywolf reads "
                f"version {VERSION}.",
                "Upgrade crywolf.",
            )
        # A search had no checksum in version 1.
        if (kind, version) != ("search", 1) and not _is_unchanged(parts.pop("check"), parts):
            raise ValueError(version)
        del parts["format"], parts["version"]
        for migration in _MIGRATIONS[int(version) - 1 :]:
            parts = migration(kind, parts)
        return Saved(**parts | {"design": design(**parts["design"])})
    except CrywolfError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise CrywolfError(
            f"This is not a saved {kind}, or it has been damaged or edited.",
            "Pass a file that save wrote, or what to_dict returned. To correct a label, use tell.",
        ) from None


def _revived(
    form: Form[Answer], answers: Mapping[str, Mapping[str, list[Any]]]
) -> dict[str, dict[str, list[Answer | None]]]:
    return {
        item: {
            rater: [None if each is None else form.revived(each) for each in ratings]
            for rater, ratings in raters.items()
        }
        for item, raters in answers.items()
    }


def _json(data: object) -> str:
    """Sorted, since other programs may reorder the keys."""
    return json.dumps(data, sort_keys=True, separators=(",", ":"), check_circular=False)


def _pop_record(parts: dict[str, Any]) -> str:
    """Take out the parts that grow with the job, as JSON, which is then written only once."""
    return _json({name: parts.pop(name) for name in ("answers", "draws", "known")})


def _checksum(parts: Mapping[str, Any], record: str = "") -> str:
    # Other programs may write 1.0 as 1. The record has no such numbers.
    plain = json.dumps(json.loads(json.dumps(parts), parse_int=float), sort_keys=True)
    return hashlib.sha256((plain + record).encode()).hexdigest()[:16]


def _is_unchanged(check: str, parts: Mapping[str, Any]) -> bool:
    """An older checksum takes the record as it does the other parts, which is slower."""
    record = _pop_record(rest := dict(parts))
    return check == _checksum(rest, record) or check == _checksum(parts)


def _file(path: str | PathLike[str]) -> bytes:
    try:
        return Path(path).expanduser().read_bytes()
    except OSError as error:
        raise CrywolfError(f"Cannot read {path}: {error.strerror}.", "Check its name.") from None


def _from_version_1(kind: str, old: dict[str, Any]) -> dict[str, Any]:
    """Each kind had keys of its own."""
    if kind == "search":
        old = _checked_search(old)
    new = {key: old.pop(key) for key in ("pool", "budget", "draws", "answers", "known")}
    options = (
        old.pop("question") | {"seed": old.pop("seed")} if kind == "audit" else old.pop("settings")
    )
    form = old.pop("classes") if "classes" in old else {"repairs": old.pop("repairs")}
    design = {"budget": new["budget"], **options}
    return new | {"design": design, "form": form, "state": old, "began_in": 1}


def _checked_search(old: dict[str, Any]) -> dict[str, Any]:
    """With no checksum, all that can be checked is that the parts fit together."""
    picks, plan, classes = dict(old["picks"]), old["plan"], old["classes"]
    ratings = [
        each for raters in old["answers"].values() for own in raters.values() for each in own
    ]
    if (
        len(picks) != len(old["picks"])
        or set(picks.values()) - {"known", "model", "random"}
        or old["answers"].keys() - picks.keys()
        or set(ratings) - {True, False, None}
        or not all(raters and all(raters.values()) for raters in old["answers"].values())
        or not all(isinstance(name, str) for name in (*picks, classes["positive"][0]))
    ):
        raise ValueError(picks)
    return {
        **{key: old[key] for key in ("pool", "answers")},
        "settings": plan,
        "classes": {side: list(map(str, classes[side])) for side in ("positive", "negative")},
        "extras": list(old["extras"]),
        "rule": 1,
        "budget": plan["budget"],
        "draws": [(item, 0, 0, reason, False) for item, reason in picks.items()],
        "known": {},
    }


_MIGRATIONS = (_from_version_1,)
