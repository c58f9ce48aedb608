"""A decision as a small rule that can be saved, reviewed and applied to new scores."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack, cast

import numpy as np

from crywolf.data.classes import class_key
from crywolf.data.roles import OUTPUT_ROLES, Columns, has_role, naming, plain_name
from crywolf.data.saving import without_twins, write_json
from crywolf.data.scores import LabelReading, Need, Reading, check_options
from crywolf.data.scores.reading import open_scores
from crywolf.data.series import takes_series
from crywolf.errors import CrywolfError, listing, option
from crywolf.results import Account, Result
from crywolf.results.arrays import Floats, Ints
from crywolf.results.result import fingerprint, in_a_cell, plain
from crywolf.results.words import percent, score_text

if TYPE_CHECKING:
    from crywolf.metrics.routing import Routed


FORMAT, VERSION, OPERATOR = "crywolf-policy", 2, ">="
_MOST_BYTES = 20_000_000
_MOST_SAID = 8
_AGAIN = "Correct it, or write the policy again with --policy FILE."


def _is_threshold(value: Any) -> bool:
    return value is None or (type(value) in (int, float) and abs(value) < 1.7e308)


def _are_classes(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(c, str | None) for c in value.values())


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
    "classes": (_are_classes, "an object from each class to its column or null"),
    "each": (lambda value: isinstance(value, str | None), "text or null"),
    "parts": (lambda value: isinstance(value, Mapping), "an object"),
}
_OPTIONAL: dict[str, Any] = {"classes": {}, "each": None, "parts": {}}
_INHERITED = ("operator", "lower_is_positive", "data_sha256")
"""What a part has from the whole, and does not repeat in a file."""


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
    return _checked({k: v for k, v in data.items() if k not in ("format", "version")}, str(name))


def _checked(data: Mapping[str, Any], name: str) -> dict[str, Any]:
    if unknown := [key for key in data if key not in _FIELDS]:
        raise CrywolfError(f"{name} has {listing(unknown)}, which would be ignored.", _AGAIN)
    data = {**_OPTIONAL, **data}
    for key, (is_right, wanted) in _FIELDS.items():
        if key not in data or not is_right(data[key]):
            raise CrywolfError(f"{name} must have '{key}' as {wanted}.", _AGAIN)
    act, reject = (None if data[k] is None else float(data[k]) for k in ("act_at", "reject_below"))
    if (math.inf if act is None else act) < (-math.inf if reject is None else reject):
        raise CrywolfError(f"{name} would reject scores that it also acts on.", _AGAIN)
    if data["parts"] and (act, reject, data["otherwise"]) != (None, None, "review"):
        raise CrywolfError(f"{name} has parts, so its own thresholds would be ignored.", _AGAIN)
    if bool(data["each"]) != bool(data["parts"]) and (data["each"] or data["classes"]):
        raise CrywolfError(f"{name} must have both 'each' and 'parts', or neither.", _AGAIN)
    if len({*map(class_key, data["parts"])}) < len(data["parts"]):
        raise CrywolfError(f"{name} has two parts whose names differ only in spelling.", _AGAIN)
    fields = {key: data[key] for key in _FIELDS if key != "operator"}
    return fields | {
        "act_at": act,
        "reject_below": reject,
        "data_sha256": tuple(data["data_sha256"]),
        "parts": {
            key: _part(part, data, f"{name}, part {listing([key])},".replace(",,", ","))
            for key, part in data["parts"].items()
        },
    }


def _part(part: object, whole: Mapping[str, Any], name: str) -> Policy:
    """A rule may have slices. A slice or a class has thresholds only."""
    if not isinstance(part, Mapping):
        raise CrywolfError(f"{name} must be an object.", _AGAIN)
    nested = ("parts", "each") if whole["each"] or not part.get("each") else ()
    if unused := [key for key in (*_INHERITED, "classes", *nested) if key in part]:
        raise CrywolfError(f"{name} has {listing(unused)}, which would be ignored.", _AGAIN)
    return Policy(**_checked({**part, **{key: whole[key] for key in _INHERITED}}, name))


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

    Its `parts`, if any, are policies with thresholds of their own. They are rules, which all
    apply to every item; or, with `each`, there is one for each value of that column, and an item
    with any other value goes to review. `classes` are those of a model that picks one of many,
    with the column of each: the score is then its confidence, and to act is to accept its pick.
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
    classes: Mapping[str, str | None] = field(default_factory=dict)
    each: str | None = None
    parts: Mapping[str, Policy] = field(default_factory=dict)

    @property
    def model(self) -> str | None:
        """The model whose scores the thresholds are for, where it was picked from several."""
        name = self.evidence.get("model")
        return name if isinstance(name, str) else None

    @property
    def columns(self) -> dict[str, str]:
        """The columns that held the model's output, by role, where it came from a table."""
        return _outputs(self.roles)

    @property
    def roles(self) -> dict[str, str]:
        """Every column that played a role in the table behind it."""
        found = self.evidence.get("columns")
        roles = found.items() if isinstance(found, Mapping) else ()
        return {role: name for role, name in roles if isinstance(name, str)}

    @property
    def rules(self) -> Mapping[str, Policy]:
        """Each rule's policy. One that is not made of rules is its own only rule, with no name."""
        return self.parts if self.parts and self.each is None else {"": self}

    def leaves(self) -> Iterator[tuple[str, str | None, Policy]]:
        """The rule, the slice or class if any, and the policy, of each set of thresholds."""
        for rule, own in self.rules.items():
            yield from ((rule, name, part) for name, part in own.parts.items())
            if not own.parts:
                yield rule, None, own

    @classmethod
    def of(cls, result: Result, *, goal: object, evidence: Mapping[str, Any], **rule: Any) -> Self:
        """A `rule` with the words of the result behind it, and the hashes of its data."""
        files = [account.sha256 for account in result.inputs]
        hashes = tuple(filter(None, files if files and all(files) else [fingerprint(result)]))
        evidence = {"summary": result.sentences(), **evidence}
        return cls.part(result.inputs, goal=goal, evidence=evidence, **rule)._hashed(hashes)

    @classmethod
    def part(
        cls, inputs: Sequence[Account], *, goal: object, evidence: Mapping[str, Any], **rule: Any
    ) -> Self:
        """A `rule` for these inputs, as one of the `parts` that `of` takes."""
        thresholds = [rule.get(name) for name in ("act_at", "reject_below")]
        played = [account.roles for account in inputs]
        columns = dict(next((roles for roles in played if _outputs(roles)), {}))
        if "model" in evidence and not any("model" in roles for roles in played):
            columns = {role: name for role, name in columns.items() if role not in OUTPUT_ROLES}
            columns["score"] = evidence["model"]
        return cls(
            lower_is_positive=any(account.negated for account in inputs),
            float32=any(_was_float32(each) for each in thresholds if each is not None),
            goal=plain(goal),
            evidence=plain({**evidence, "columns": evidence.get("columns", columns)}),
            data_sha256=(),
            **rule,
        )

    def _hashed(self, hashes: tuple[str, ...]) -> Self:
        """With the hashes of its data, and parts that have what they inherit."""
        parts = {
            name: replace(part, lower_is_positive=self.lower_is_positive)._hashed(hashes)
            for name, part in self.parts.items()
        }
        return replace(self, data_sha256=hashes, parts=parts)

    @classmethod
    def load(cls, source: str | PathLike[str] | Mapping[str, Any]) -> Self:
        """Read what `save` wrote, or what `to_dict` returned."""
        return cls(**read_policy(source))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the policy as JSON, whole or not at all."""
        write_json(self.to_dict(), path, indent=2)

    def to_dict(self) -> dict[str, Any]:
        """In the oldest version that can say it, so that older releases still apply it."""
        fields = self._fields()
        version = VERSION if self.lower_is_positive or self.parts or self.classes else 1
        if version == 1:
            del fields["lower_is_positive"]
        return {"format": FORMAT, "version": version, "operator": OPERATOR, **fields}

    def _fields(self, *unsaid: str) -> dict[str, Any]:
        fields = plain(replace(self, parts={}))
        fields["parts"] = {name: part._fields(*_INHERITED) for name, part in self.parts.items()}
        unsaid += tuple(key for key in _OPTIONAL if not fields[key])
        return {key: value for key, value in fields.items() if key not in unsaid}

    @takes_series
    def apply(self, scores: Any, **reading: Unpack[Reading]) -> Routed:
        """Route new scores: a table, a mapping of id to score, or an array.

        From a table it takes the policy's own column, or its own model's rows unless `model` names
        another. An item with no score goes to review. A lazy frame, a Spark table or large files
        are routed by their engine, and stay there. See `Reading` for the options.
        """
        from crywolf.metrics import routing

        # Weights and groups describe a sample; here a weight of zero must not lose an item.
        columns = {"weight": None, "group": None, **(reading.get("columns") or {})}
        options = self.reading(check_options(reading, labelled=False) | {"columns": columns})
        if self.parts or self.classes:
            routed = routing.route_parts(self, scores, options)
        else:
            need = replace(self.need(), named=True, each_once=True, unseen=False)
            read = open_scores(scores, need, **cast(Reading, options))
            if _has_names(scores) and not reading.get("model"):
                self.require_own_column(read.account, columns)
            routed = routing.route(self, read)
        drift = self._drift(routed.routes)
        return replace(routed, notes=(*routed.notes, *drift))

    def reading(self, given: LabelReading) -> LabelReading:
        """The options that were `given`, over those that read a table as the policy's was read."""
        if given.get("lower_is_positive") and not self.lower_is_positive:
            raise CrywolfError(
                "This policy is for scores where higher means positive.",
                f"Make one with {option('lower_is_positive', True)}: it then needs no such option.",
            )
        usual: dict[str, Any] = {"missing": "review"}
        if "confidence" in self.columns and not self.classes:
            usual["positive"] = self.positive.split(" or ")
        usual |= {name: value for name, value in given.items() if value is not None}
        return cast(LabelReading, usual | {"lower_is_positive": self.lower_is_positive})

    def need(self) -> Need:
        """What picks the policy's own scores from a table."""
        as_named = "columns" not in self.evidence  # As the release that wrote it read tables.
        return Need(usual_model=self.model, usual_columns=self.columns, as_named=as_named)

    def require_own_column(self, account: Account, named: Columns) -> None:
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

    def _drift(self, routes: Mapping[str, int]) -> tuple[str, ...]:
        """A note where the share acted on is far from the policy's own.

        The share of a study or a parity test has the dismissed items too.
        """
        dismisses = "tolerance" in self.goal and self.reject_below is not None
        does, did = ("decides", "decided") if dismisses else ("acts on", "acted on")
        acted = routes["act"] + (routes.get("reject", 0) if dismisses else 0)
        share, items = self.evidence.get("share"), sum(routes.values())
        low, high = (
            share.get(end) if isinstance(share, Mapping) else None for end in ("low", "high")
        )
        if not (isinstance(low, float) and isinstance(high, float) and 0 <= low <= high <= 1):
            return ()
        least = low * items / 1.5
        most = min(high * 1.5, 1 - (1 - high) / 3) * items
        if least - 3 * least**0.5 <= acted <= most + 3 * min(most, items - most) ** 0.5 + 3:
            return ()
        return (
            f"The policy {does} {percent(acted / items)} of these items, and {did} "
            f"{percent(low)} to {percent(high)} of those behind it. If the model or the items have "
            "changed, its promise may no longer hold.",
        )

    def routes(self, scores: Floats) -> Ints:
        """Each score's route, as its place among act, review, reject and leave.

        >>> decision = cw.threshold([1, 0] * 50, [0.9, 0.1] * 50, precision=0.8)
        >>> decision.policy().routes(np.array([0.95, 0.2, np.nan])).tolist()
        [0, 3, 1]
        """
        if self.parts:
            raise CrywolfError("This policy has several thresholds.", "Give a table to `apply`.")
        scores = -scores if self.lower_is_positive else scores
        kind, edges, routes = self.steps(scores.dtype.type)
        most = np.finfo(kind).max
        compared = np.where(scores > -np.inf, scores.clip(-most, most), -np.inf).astype(kind)
        return routes[np.searchsorted(edges[1:], compared, side="right")]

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

    def _repr_html_(self) -> str:
        return in_a_cell(f"<p>{escape(str(self))}</p>")

    def __str__(self) -> str:
        rule = ", ".join([*["negate the scores"] * self.lower_is_positive, self._in_words()])
        if self.model:
            return f"For the model {self.model!r}: {rule}."
        return f"{rule[0].upper()}{rule[1:]}."

    def _in_words(self) -> str:
        if self.each and {part._in_words() for part in self.parts.values()} == {"review all"}:
            return "review all"
        if self.parts:
            own = [f"{name!r}: {part._in_words()}" for name, part in self.parts.items()]
            own[_MOST_SAID:] = [f"and {len(own) - _MOST_SAID:,} more"] * (len(own) > _MOST_SAID)
            if self.each is None:
                return f"act where any rule does. For {'. For '.join(own)}".replace(
                    "For and", "And"
                )
            return f"by {self.each}, and review any other ({'; '.join(own)})"
        acts = "accept the class at a confidence of" if self.classes else "act on scores of"
        said = [] if self.act_at is None else [f"{acts} {score_text(self.act_at)} or more"]
        if self.reject_below is not None:
            said.append(f"reject scores under {score_text(self.reject_below)}")
        return ", ".join([*said, f"{self.otherwise} {'the rest' if said else 'all'}"])


def _has_names(scores: Any) -> bool:
    """Whether the scores came in a table, whose columns say what they are."""
    from crywolf.data.sources import by_item, is_frame

    has_columns = isinstance(scores, Mapping) and by_item(scores, "") is scores
    is_records = isinstance(scores, list) and isinstance(scores[0], Mapping)
    return is_frame(scores) or has_columns or is_records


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
