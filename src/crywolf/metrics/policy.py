"""A decision as a small rule that can be saved, reviewed and applied to new scores."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import numpy as np

from crywolf.data.roles import OUTPUT_ROLES, Columns, has_role, naming, plain_name
from crywolf.data.saving import without_twins, write_json
from crywolf.data.scores import Need, Reading
from crywolf.data.scores.reading import open_scores
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account, Result
from crywolf.results.arrays import Floats, Ints
from crywolf.results.result import fingerprint, plain
from crywolf.results.words import percent, score_text

if TYPE_CHECKING:
    from crywolf.metrics.routing import Routed


FORMAT, VERSION, OPERATOR = "crywolf-policy", 2, ">="
_MOST_BYTES = 1_000_000
_AGAIN = "Correct it, or write the policy again with --policy FILE."


def _is_threshold(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and abs(value) < 1.7e308)


_FIELDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "operator": (lambda value: value == OPERATOR, f"'{OPERATOR}'"),
    "act_at": (_is_threshold, "a number or null"),
    "reject_below": (_is_threshold, "a number or null"),
    "otherwise": (lambda value: value in ("review", "leave"), "'review' or 'leave'"),
    "float32": (lambda value: isinstance(value, bool), "true or false"),
    "lower_is_positive": (lambda value: isinstance(value, bool), "true or false"),
    "positive": (lambda value: isinstance(value, str), "text"),
    "goal": (lambda value: isinstance(value, Mapping), "an object"),
    "evidence": (lambda value: isinstance(value, Mapping), "an object"),
    "data_sha256": (lambda value: isinstance(value, list), "a list"),
}


def read_policy(source: str | PathLike[str] | Mapping[str, Any]) -> dict[str, Any]:
    """The checked fields of a policy."""
    name, data = ("The policy", source) if isinstance(source, Mapping) else (source, _read(source))
    if not isinstance(data, Mapping) or data.get("format") != FORMAT:
        raise _no_policy(name)
    if type(data.get("version")) not in (int, float):
        raise CrywolfError(f"{name} must have 'version' as a number.", _AGAIN)
    if data["version"] == 1:
        data = dict[str, Any](data, lower_is_positive=data.get("lower_is_positive", False))
    if data["version"] not in (1, VERSION):
        raise CrywolfError(
            f"{name} has the format version {listing([data['version']])}, and this crywolf "
            f"reads up to version {VERSION}.",
            "Upgrade crywolf.",
        )
    if unknown := [key for key in data if key not in (*_FIELDS, "format", "version")]:
        raise CrywolfError(f"{name} has {listing(unknown)}, which would be ignored.", _AGAIN)
    for key, (is_right, wanted) in _FIELDS.items():
        if key not in data or not is_right(data[key]):
            raise CrywolfError(f"{name} must have '{key}' as {wanted}.", _AGAIN)
    act, reject = (None if data[k] is None else float(data[k]) for k in ("act_at", "reject_below"))
    if (math.inf if act is None else act) < (-math.inf if reject is None else reject):
        raise CrywolfError(f"{name} would reject scores that it also acts on.", _AGAIN)
    fields = {key: data[key] for key in _FIELDS if key != "operator"}
    return fields | {
        "act_at": act,
        "reject_below": reject,
        "data_sha256": tuple(data["data_sha256"]),
    }


def _read(path: str | PathLike[str]) -> object:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
        if len(data) > _MOST_BYTES:
            raise _no_policy(path)
        return json.loads(data, object_pairs_hook=without_twins)
    except OSError as error:
        raise CrywolfError(f"Cannot read {path}: {error.strerror}.", "Check its name.") from None
    except json.JSONDecodeError as error:
        raise CrywolfError(
            f"{path}, line {error.lineno} is not valid JSON, as a policy must be.",
            "Give the policy first and the scores second. Or else correct that line.",
        ) from None
    except KeyError as error:
        raise CrywolfError(f"{path} has {listing(error.args)} twice.", _AGAIN) from None
    except (ValueError, RecursionError):
        raise _no_policy(path) from None


def _no_policy(name: object) -> CrywolfError:
    return CrywolfError(
        f"{name} is not a crywolf policy.",
        "Write one with --policy FILE, or in Python with result.policy().save(path).",
    )


@dataclass(frozen=True, kw_only=True)
class Policy:
    """Act when `score >= act_at`; reject when `score < reject_below`; `otherwise` for the rest.

    Either threshold may be None. An item with no score goes to review. `float32` says that the
    thresholds are float32 scores, so that a new score of 0.1 read from text still equals one.
    With `lower_is_positive`, the thresholds are for the negated scores.
    """

    act_at: float | None
    reject_below: float | None = None
    otherwise: str = "leave"
    float32: bool = False
    lower_is_positive: bool = False
    positive: str
    goal: Mapping[str, Any]
    evidence: Mapping[str, Any]
    data_sha256: tuple[str, ...]

    @property
    def model(self) -> str | None:
        """The model whose scores the thresholds are for, where it was picked from several."""
        name = self.evidence.get("model")
        return name if isinstance(name, str) else None

    @property
    def columns(self) -> dict[str, str]:
        """The columns that held the model's output, by role, where it came from a table."""
        found = self.evidence.get("columns")
        return _outputs(found) if isinstance(found, Mapping) else {}

    @classmethod
    def of(cls, result: Result, *, goal: object, evidence: Mapping[str, Any], **rule: Any) -> Self:
        """A `rule` with the words of the result behind it, and the hashes of its data."""
        files = [account.sha256 for account in result.inputs]
        hashes = files if files and all(files) else [fingerprint(result)]
        thresholds = [rule.get(name) for name in ("act_at", "reject_below")]
        played = [account.roles for account in result.inputs]
        columns = next(filter(None, map(_outputs, played)), {})
        if "model" in evidence and not any("model" in roles for roles in played):
            columns = {"score": evidence["model"]}
        return cls(
            lower_is_positive=any(account.negated for account in result.inputs),
            float32=any(_was_float32(each) for each in thresholds if each is not None),
            goal=plain(goal),
            evidence={"summary": result.sentences(), **plain(evidence), "columns": columns},
            data_sha256=tuple(each for each in hashes if each),
            **rule,
        )

    @classmethod
    def load(cls, source: str | PathLike[str] | Mapping[str, Any]) -> Self:
        """Read what `save` wrote, or what `to_dict` returned."""
        return cls(**read_policy(source))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the policy as JSON, whole or not at all."""
        write_json(self.to_dict(), path, indent=2)

    def to_dict(self) -> dict[str, Any]:
        """In the oldest version that can say it, so that older releases still apply it."""
        fields = plain(self)
        version = VERSION if self.lower_is_positive else 1
        if version == 1:
            del fields["lower_is_positive"]
        return {"format": FORMAT, "version": version, "operator": OPERATOR, **fields}

    def apply(self, scores: Any, **reading: Unpack[Reading]) -> Routed:
        """Route new scores: a table, a mapping of id to score, or an array.

        From a table it takes the policy's own column, or its own model's rows unless `model` names
        another. An item with no score goes to review. A lazy frame, a Spark table or large files
        are routed by their engine, and stay there. See `Reading` for the options.
        """
        from crywolf.data.sources import by_item, is_frame
        from crywolf.metrics.routing import Routed, route

        if reading.get("lower_is_positive") and not self.lower_is_positive:
            raise CrywolfError(
                "This policy is for scores where higher means positive.",
                f"Make one with {option('lower_is_positive', True)}: it then needs no such option.",
            )
        # Weights and groups describe a sample; here a weight of zero must not lose an item.
        columns = {"weight": None, "group": None, **(reading.get("columns") or {})}
        own = Reading(columns=columns, lower_is_positive=self.lower_is_positive)
        need = Need(
            named=True,
            each_once=True,
            unseen=False,
            usual_model=self.model,
            usual_columns=self.columns,
            as_named="columns" not in self.evidence,  # As the release that wrote it read tables.
        )
        usual = Reading(missing="review")
        if "confidence" in self.columns:
            usual["positive"] = self.positive.split(" or ")
        given = cast(Reading, {name: value for name, value in reading.items() if value is not None})
        read = open_scores(scores, need, **(usual | given | own))
        has_names = isinstance(scores, Mapping) and by_item(scores, "") is scores
        is_records = isinstance(scores, list) and isinstance(scores[0], Mapping)
        if (is_frame(scores) or has_names or is_records) and not reading.get("model"):
            self._require_own_column(read.account, columns)
        items, numbers = route(read, self.steps)
        return Routed(
            routes={name: n for name, n in numbers.items() if n or name in ("act", self.otherwise)},
            items=items,
            policy=self,
            notes=self._drift(numbers["act"], read.account.used),
            inputs=(read.account,),
        )

    def _require_own_column(self, account: Account, named: Columns) -> None:
        """Thresholds mean nothing on another rule's scores, or on labels."""
        ours = next(iter(self.columns.values()), None)
        role, theirs = next(iter(_outputs(account.roles).items()))
        own_names = {plain_name(name) for name in (ours, self.model) if name}
        if "model" in account.roles or plain_name(theirs) in own_names:
            return
        was_named = any(named.get(each) for each in (*OUTPUT_ROLES, "label"))
        if role == "prediction":
            is_label = plain_name(theirs) == "label" and ours is not None
            fits = was_named or (self._is_for_classes() and not is_label)
        elif ours is None or has_role(ours):  # `score` and `prob` do not say what they are for.
            fits = True
        else:  # `hate` does, so only a name as plain as those can stand in, and not unasked.
            fits = has_role(theirs) and (was_named or self.model is not None)
        if not fits:
            fix = f"head their column {listing([ours or 'score'])}"
            if role != "prediction" and has_role(theirs):
                fix = f"say so with {naming('score', theirs)}"
            raise CrywolfError(
                f"This policy is for {f'the column {listing([ours])}' if ours else 'scores'}, and "
                f"{account.source} would be routed by {listing([theirs])}.",
                f"Give the scores that the policy was made for. If these are they, {fix}.",
            )

    def _is_for_classes(self) -> bool:
        """A judge's classes and grades give whole thresholds."""
        return all(cut % 1 == 0 for cut in (self.act_at, self.reject_below) if cut is not None)

    def _drift(self, acted: int, items: int) -> tuple[str, ...]:
        """A note where the share acted on is far from the policy's own."""
        share = self.evidence.get("share")
        low, high = (
            share.get(end) if isinstance(share, Mapping) else None for end in ("low", "high")
        )
        if not (isinstance(low, float) and isinstance(high, float) and 0 <= low <= high <= 1):
            return ()
        least, most = low * items / 1.5, high * items * 1.5
        if least - 3 * least**0.5 <= acted <= most + 3 * most**0.5 + 3:
            return ()
        return (
            f"The policy acts on {percent(acted / items)} of these items, and acted on "
            f"{percent(low)} to {percent(high)} of those behind it. If the model or the items have "
            "changed, its promise may no longer hold.",
        )

    def routes(self, scores: Floats) -> Ints:
        """Each score's route, as its place among act, review, reject and leave.

        >>> decision = cw.threshold([1, 0] * 50, [0.9, 0.1] * 50, precision=0.8)
        >>> decision.policy().routes(np.array([0.95, 0.2, np.nan])).tolist()
        [0, 3, 1]
        """
        from crywolf.metrics.routing import route_codes

        return route_codes(-scores if self.lower_is_positive else scores, self.steps)

    def steps(self, given: type[np.floating[Any]]) -> tuple[type[np.floating[Any]], Floats, Ints]:
        """The rule as rising edges, and the place in `ROUTES` of the scores from each edge up.

        First comes the coarser of the two precisions, at which scores and thresholds meet.
        """
        from crywolf.metrics.routing import ROUTES

        kind = np.float32 if self.float32 else given
        lowest, act = np.finfo(kind).min, np.inf if self.act_at is None else self.act_at
        kept = lowest if self.reject_below is None else min(self.reject_below, act)
        with np.errstate(over="ignore"):
            edges = np.array([lowest, kept, act], dtype=kind).clip(min=lowest)
        routes = map(ROUTES.index, ("review", "reject", self.otherwise, "act"))
        return kind, np.append(-np.inf, edges), np.fromiter(routes, np.intp)

    def __str__(self) -> str:
        parts = (
            [] if self.act_at is None else [f"act on scores of {score_text(self.act_at)} or more"]
        )
        if self.reject_below is not None:
            parts.append(f"reject scores under {score_text(self.reject_below)}")
        rule = ", ".join(
            [*["negate the scores"] * self.lower_is_positive, *parts, f"{self.otherwise} the rest"]
        )
        return f"For the model {self.model!r}: {rule}." if self.model else f"{rule.capitalize()}."


def _outputs(roles: Mapping[str, Any]) -> dict[str, str]:
    """Those of the roles that hold a model's output, the one with its numbers first."""
    return {role: roles[role] for role in OUTPUT_ROLES if isinstance(roles.get(role), str)}


def _was_float32(threshold: float) -> bool:
    """Whether this is a widened float32, whose own text would read back as another number."""
    with np.errstate(over="ignore"):
        narrow = np.float32(threshold)
    return float(narrow) == threshold and float(str(narrow)) != threshold


def no_policy(*why: str) -> CrywolfError:
    """The error for asking an unmet goal for its policy. `why` are the result's own sentences."""
    return CrywolfError(
        "No threshold is shown to meet the goal, so there is no policy.",
        " ".join(why),
    )
