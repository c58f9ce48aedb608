"""The lead's forms, as data. The page draws any of them, and sends back what was typed as text.

A job's form is made of the flags that its design declares, so a new kind takes one line in `KINDS`.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args

from crywolf.errors import CrywolfError, listing
from crywolf.jobs import design as designs
from crywolf.jobs.design import FLOORS, Design, Flag, PairDesign, checked_share
from crywolf.jobs.typed import floors, share
from crywolf.metrics.costs import Costs, Period
from crywolf.project.project import Project
from crywolf.project.runner import Record
from crywolf.project.stock import Stock
from crywolf.results.words import stated_percent
from crywolf.store.frames import PICKS, SCORES, SPANS
from crywolf.web.wording import label

Options = dict[str, Any]
Typed = Mapping[str, str | bool]
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def _number(text: str, what: str) -> float:
    try:
        number = float(re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text) if text[0] != "0" else text)
    except ValueError:
        raise CrywolfError(
            f"{what} needs a number, not {listing([text])}.", "Write it as in 400 or 0.5."
        ) from None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _lines(text: str, what: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


_READERS: dict[str, Callable[[str, str], object]] = {
    "SHARE": share,
    "SCORE": _number,
    "N": _number,
    "TEXT": _lines,
    "WORDS": _lines,
    "FIELDS": _lines,
    "NAMES": _lines,
    FLOORS: lambda text, what: floors(_lines(text, what), what),
}
"""By what a flag `takes`. Any other takes its text as it is."""
_LONG = ("TEXT", "WORDS", "FIELDS", "NAMES", "PROSE", FLOORS)


@dataclass(frozen=True)
class Field:
    """`takes` is as in a `Flag`. `usual` is what a blank means, and `value` what it starts with."""

    name: str
    about: str
    takes: str | None = "NAME"
    choices: Sequence[str] = ()
    usual: object = None
    value: object = None
    required: bool = False

    def read(self, typed: str | bool) -> Any:
        """None for a blank."""
        what = f"“{label(self.name)}”"
        if self.takes is None:
            return typed is True
        if text := _UNSTORABLE.sub("\ufffd", str(typed)).strip():
            return _READERS.get(self.takes, lambda text, what: text)(text, what)
        if self.required:
            raise CrywolfError(f"{what} is blank.", "Fill it in.")
        return None

    def shown(self) -> dict[str, object]:
        kind = "choice" if self.choices else "lines" if self.takes in _LONG else "line"
        return {
            "name": self.name,
            "label": label(self.name),
            "about": self.about,
            "kind": kind if self.takes else "switch",
            "choices": [*([] if self.required else [""]), *self.choices],
            "usual": self._as_text(self.usual),
            "value": self._as_text(self.value) if self.takes else bool(self.value),
        }

    def _as_text(self, value: object) -> str:
        if isinstance(value, Mapping):
            each = (f"{rule}={self._as_text(floor)}" for rule, floor in value.items())
            return "\n".join(line.removeprefix("*=") for line in each)
        if isinstance(value, list | tuple):
            return "\n".join(map(self._as_text, value))
        if isinstance(value, float):
            is_share = "SHARE" in str(self.takes)
            return stated_percent(value) if is_share else repr(value).removesuffix(".0")
        return "" if value is None else str(value)


@dataclass(frozen=True, kw_only=True)
class Form:
    """`do` acts on the options and says what came of it; `cost` says beforehand what that takes.

    The fields after the first `main` are folded away.
    """

    title: str
    about: str
    verb: str
    fields: Sequence[Field]
    do: Callable[[Options], str]
    cost: Callable[[Options], str] = lambda options: ""
    main: int = 100

    def shown(self) -> dict[str, object]:
        every = [each.shown() for each in self.fields]
        words = {"title": self.title, "about": self.about, "verb": self.verb}
        return {**words, "main": every[: self.main], "more": every[self.main :]}

    def submit(self, typed: Typed) -> str:
        return self.do({each.name: each.read(typed.get(each.name, "")) for each in self.fields})

    def estimate(self, typed: Typed) -> str:
        """Nothing while what it depends on is unfit. `submit` says why."""
        sizes = (each for each in self.fields if each.name in _SIZES)
        try:
            options = {each.name: each.read(typed.get(each.name, "")) for each in sizes}
        except CrywolfError:
            return ""
        numbers = (n for n in options.values() if isinstance(n, int | float))
        return self.cost(options) if all(0 <= n < 10**9 for n in numbers) else ""


_SIZES = ("budget", "labels", "overlap", "rate_again", "per_rater", "gold", "raters", "rule")
"""The options that a cost depends on."""


# Starting a job.


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of job, which the `method` of a project begins.

    It works on so many `models` of a kind of `frame`. Beside its design's flags it takes the
    `extras`. The form shows the `main` options, and folds the others away; those that are `fixed`
    it does not ask. In a project of `rules` it is about one, perhaps any, or all of them.
    """

    title: str
    about: str
    design: type[Design]
    method: str
    main: str
    extras: str = "overlap rate_again adjudicator fresh"
    frame: str = SCORES
    models: int = 1
    needs_history: bool = False
    rules: Literal["one", "any", "all"] = "one"
    fixed: Mapping[str, object] = field(default_factory=dict)

    def fits(self, stock: Stock) -> bool:
        has_models = len(stock.models[self.frame]) >= self.models
        has_rules = self.rules != "all" or len(stock.settings.rules) > 1
        has_history = stock.has_history or not self.needs_history
        return bool(stock.items) and has_models and has_rules and has_history

    def options(self, stock: Stock) -> Iterator[Field]:
        """What it is about first, then the flags, then how the raters are asked."""
        if stock.settings.rules and self.rules != "all":
            usual: object = "any rule" if self.rules == "any" else None
            yield Field("rule", "", "NAME", stock.settings.rules, usual, required=not usual)
        names = stock.models[self.frame]
        if names and stock.is_ambiguous and (self.models or self.needs_history):
            yield Field("model", "", choices=names, required=True)
        if self.models == 2:
            yield Field("against", "", choices=names, value=names[1], required=True)
            yield Field("threshold", "The score from which a model acts.", "SCORE")
            yield Field("against_threshold", "The second model's, if not the same.", "SCORE")
        for each in fields(self.design):
            if flag := each.metadata.get(Flag):
                usual = each.default if isinstance(each.default, int | float | str) else None
                required = usual is None and each.name == self.main
                yield Field(
                    each.name, _about(flag), flag.takes, flag.choices, usual, None, required
                )
        yield from (_EXTRAS[name] for name in (*self.extras.split(), "name"))


def _about(flag: Flag) -> str:
    """A flag's help, less what is only for a command."""
    words = re.sub(r"^(Start|With --[\w-]+), (with )?| By default [^.]*\.", "", flag.about)
    words = words.replace(" Repeat.", "")
    return words[0].upper() + words[1:] + " One on each line." * (flag.takes in _LONG)


_EXTRAS = {
    each.name: each
    for each in (
        Field("overlap", "How many raters answer each item.", "N", usual=1),
        Field("rate_again", "A random share goes to a panel, to show how raters err.", "SHARE"),
        Field("adjudicator", "The rater who settles disagreements."),
        Field("fresh", "Ask again where the project has a blind label.", None),
        Field("reuse_all", "They count as labels. The score must not have swayed them.", None),
        Field("likely", "A second model, or a yes-or-no field, that points to misses."),
        Field("raters", "Who takes part, one on each line. By default all.", "NAMES"),
        Field("use", "The fields to learn from, one on each line. By default the text.", "NAMES"),
        Field("name", "What to call the job."),
    )
}
KINDS = {
    "rules audit": Kind(
        title="Audit all rules",
        about="One audit finds every rule's threshold. Each item is read once, for all of them.",
        design=designs.RulesAuditDesign,
        method="audit",
        main="precision recall budget",
        extras="overlap adjudicator fresh",
        rules="all",
    ),
    "audit": Kind(
        title="Audit a model",
        about="Give a floor to find a threshold, a threshold to measure it, or both to check it.",
        design=designs.AuditDesign,
        method="audit",
        main="precision recall threshold budget",
        extras="likely overlap rate_again adjudicator fresh reuse_all",
    ),
    "class audit": Kind(
        title="Audit each class",
        about="Find how sure the model must be of each class for its pick to be accepted unread.",
        design=designs.ClassAuditDesign,
        method="audit",
        main="accuracy budget",
        extras="overlap adjudicator fresh",
        frame=PICKS,
        fixed={"per_class": True},
    ),
    "comparison": Kind(
        title="Compare two models",
        about="Raters label mostly where the two disagree, until one is shown to be better.",
        design=designs.ComparisonDesign,
        method="audit",
        main="against threshold by budget",
        models=2,
    ),
    "span audit": Kind(
        title="Audit a model's spans",
        about="Raters correct the spans in a sample of texts. Give a floor for a verdict.",
        design=designs.ExtractionDesign,
        method="audit",
        main="precision recall budget",
        frame=SPANS,
    ),
    "span comparison": Kind(
        title="Compare two models' spans",
        about="Raters correct the spans where the two differ, until one is shown to be better.",
        design=designs.SpanComparisonDesign,
        method="audit",
        main="against by budget",
        frame=SPANS,
        models=2,
    ),
    "rules study": Kind(
        title="Study all rules",
        about="One study finds what the models can take over, on every rule.",
        design=designs.RulesStudyDesign,
        method="study",
        main="budget tolerance dismiss",
        extras="raters overlap",
        needs_history=True,
        rules="all",
    ),
    "study": Kind(
        title="Study what the model can take over",
        about="Raters rate a few of each other's past decisions again, blind.",
        design=designs.StudyDesign,
        method="study",
        main="budget tolerance dismiss",
        extras="raters overlap",
        needs_history=True,
    ),
    "classic study": Kind(
        title="Study each rater",
        about="All rate the same past decisions again, blind, for each rater's scorecard.",
        design=designs.BlindStudyDesign,
        method="study",
        main="per_rater",
        extras="raters adjudicator",
        models=0,
        needs_history=True,
    ),
    "search": Kind(
        title="Search for a rare class",
        about="Raters read the likeliest items first, until nearly all positives are found.",
        design=designs.SearchDesign,
        method="search",
        main="keywords recall budget",
        extras="use overlap adjudicator fresh",
        models=0,
    ),
    "prevalence": Kind(
        title="Measure a rate",
        about="How common positives are by people's standard, in all or for each system.",
        design=designs.PrevalenceDesign,
        method="prevalence_audit",
        main="by at_least at_most budget",
        models=0,
        rules="any",
    ),
}


def kind_of(job: Record) -> str | None:
    """The form that starts a job like this one, if any does."""
    names = (name for name, kind in KINDS.items() if kind.design is type(job.plan.design))
    return None if job.plan.outside else next(names, None)


def _as_begun(job: Record) -> Options:
    """The options that would start a job again, with the budget that it has come to."""
    plan = job.plan
    options = {
        **vars(plan.design),
        **dict(zip(("model", "against"), (m.name for m in plan.models), strict=False)),
    }
    if isinstance(plan.design, PairDesign):
        options["threshold"], options["against_threshold"] = plan.design.thresholds
    return options | {
        "budget": plan.design.budget and plan.budget,
        "rule": plan.rule,
        "overlap": plan.overlap,
        "rate_again": plan.rate_again or None,
        "adjudicator": plan.adjudicator,
        "raters": list(options.get("workload", ())),
        "models": None,
    }


@dataclass
class Forms:
    """The forms of a project as it now is. `given` has a `job`, or values to start from."""

    project: Project
    given: Mapping[str, Any]

    def named(self, name: str) -> Form:
        others = {
            "restart": self._restart,
            "allow": self._allow,
            "rate again": self._rate_again,
            "adjudicate": self._adjudicate,
            "guidelines": self._guidelines,
            "settings": self._settings,
            "prices": self._prices,
            "split": self._split,
        }
        if name in KINDS:
            return self._start(KINDS[name], self.given)
        if name not in others:
            raise CrywolfError(f"There is no form {listing([name])}.", "Reload the page.")
        return others[name]()

    @cached_property
    def _stock(self) -> Stock:
        return self.project.stock()

    @cached_property
    def _job(self) -> Record:
        name = self.given.get("job")
        if not (found := [job for job in self.project.jobs() if job.name == name]):
            raise CrywolfError(f"The project has no job {listing([name])}.", "Reload the page.")
        return found[0]

    def _start(self, kind: Kind, values: Mapping[str, Any]) -> Form:
        if not kind.fits(self._stock):
            raise CrywolfError("The project has nothing for such a job.", "Reload the page.")
        every = {each.name: each for each in kind.options(self._stock)}
        main = [name for name in ("rule", "model", *kind.main.split()) if name in every]
        ordered = (every[name] for name in dict.fromkeys([*main, *every]))
        return Form(
            title=kind.title,
            about=kind.about,
            verb="Start",
            fields=[replace(each, value=values.get(each.name, each.value)) for each in ordered],
            main=len(main),
            do=lambda options: self._begin(kind, options),
            cost=lambda options: self._at_most(self._labels(kind, options)),
        )

    def _begin(self, kind: Kind, options: Options) -> str:
        given = {k: v for k, v in options.items() if v is not None and v is not False}
        if given.pop("reuse_all", False):
            given["reuse"] = "all"
        if given.pop("fresh", False):
            given["reuse"] = False
        earlier = [job.name for job in self.project.jobs()]
        if (name := getattr(self.project, kind.method)(**given, **kind.fixed)) in earlier:
            return f"The project has this job already, so {name} carries on."
        return f"{name} has begun."

    def _labels(self, kind: Kind, options: Options) -> float:
        """What a job asks for if it runs to its end."""
        if "per_rater" in options:
            team = len(options["raters"] or self.project.deciders(rule=options.get("rule")))
            items = options["per_rater"] * team
            gold = items / 10 if options["gold"] is None else options["gold"]
            return float(team * (items + gold * self._stock.has_gold))
        items = min(options["budget"] or kind.design.budget or self._stock.items, self._stock.items)
        return float(items * ((options["overlap"] or 1) + (options.get("rate_again") or 0)))

    def _at_most(self, labels: float) -> str:
        return f"Up to {self._stock.cost(round(labels))}. Skips and disagreements add a few."

    def _restart(self) -> Form:
        if (kind := kind_of(self._job)) is None:
            raise CrywolfError(f"{self._job.name} was not begun from a form.", "Start a new job.")
        return self._start(KINDS[kind], _as_begun(self._job))

    # Changing a job.

    def _allow(self) -> Form:
        name, plan = self._job.name, self._job.plan

        def allow(options: Options) -> str:
            self.project.resume(name, add_budget=options["labels"])
            return f"{name} may draw {options['labels']:,} more items."

        each, usual = (
            plan.overlap + plan.rate_again,
            self.given.get("labels", plan.budget // 2 or 1),
        )
        return Form(
            title=f"Allow {name} more labels",
            about="Its promises still hold, and it stops by itself once it has its answer.",
            verb="Allow",
            fields=[
                Field("labels", "How many more items it may draw.", "N", (), None, usual, True)
            ],
            do=allow,
            cost=lambda options: self._at_most(options["labels"] * each),
        )

    def _rate_again(self) -> Form:
        name, plan = self._job.name, self._job.plan

        def rate_again(options: Options) -> str:
            self.project.resume(name, rate_again=checked_share(options["rate_again"]))
            return f"{stated_percent(options['rate_again'])} of {name} is rated again."

        return Form(
            title=f"Have a share of {name} rated again",
            about="A second rater answers these, and a third where the two differ.",
            verb="Rate again",
            fields=[replace(_EXTRAS["rate_again"], value=plan.rate_again or 0.25, required=True)],
            do=rate_again,
            cost=lambda options: self._at_most(options["rate_again"] * plan.budget),
        )

    def _adjudicate(self) -> Form:
        name, plan = self._job.name, self._job.plan

        def adjudicate(options: Options) -> str:
            self.project.adjudicate(options["adjudicator"], name)
            return f"{options['adjudicator']} settles the disagreements of {name}."

        return Form(
            title=f"Name an adjudicator for {name}",
            about="They get each item on which raters differ, now and later, as an ordinary card.",
            verb="Name",
            fields=[replace(_EXTRAS["adjudicator"], value=plan.adjudicator, required=True)],
            do=adjudicate,
        )

    # Changing the project.

    def _guidelines(self) -> Form:
        return self._configuring(
            "Question and guidelines",
            "Raters see a change within seconds. Earlier answers stay as they are.",
            Field("question", "What raters are asked about each card."),
            Field("guidelines", "Plain text that raters have at hand.", "PROSE"),
        )

    def _settings(self) -> Form:
        classes = (
            Field("classes", "The answers that raters choose from, one on each line.", "NAMES"),
            Field("positive", "Those that the model looks for.", "NAMES"),
        )
        rules = [Field("rules", "What each card asks about, one on each line.", "NAMES")]
        return self._configuring(
            "Settings",
            "A class or a rule that is in use cannot be removed or respelt.",
            Field("title", "The heading of the pages and of the report."),
            *(rules if self.project.settings.rules else classes),
            Field("show", "What cards show besides text and image, one on each line.", "NAMES"),
            Field("blur", "Cards hide their content until the rater asks.", None),
        )

    def _configuring(self, title: str, about: str, *own: Field) -> Form:
        now = vars(self.project.settings)

        def configure(options: Options) -> str:
            """Classes that were only read from the data stay open to more, unless they change."""
            typed = {
                name: type(now[name])(value or type(now[name])()) for name, value in options.items()
            }
            changes: Any = {name: value for name, value in typed.items() if value != now[name]}
            self.project.configure(**changes)
            return "Saved."

        filled = [replace(each, value=now[each.name]) for each in own]
        return Form(title=title, about=about, verb="Save", fields=filled, do=configure)

    def _prices(self) -> Form:
        old = self.project.settings.costs

        def price(options: Options) -> str:
            given = {name: value for name, value in options.items() if value is not None}
            self.project.configure(costs=Costs(**given, reviewed=old.reviewed if old else None))
            return "Saved."

        own = (
            Field("volume", "How many items come in a period.", "N", required=True),
            Field("per", "That period.", choices=get_args(Period), value="month"),
            Field("review_cost", "What one review by a person costs.", "N"),
            Field("review_minutes", "How long it takes.", "N"),
            Field("false_alarm_cost", "What acting on a negative costs.", "N"),
            Field("miss_cost", "What missing a positive costs.", "N"),
        )
        return Form(
            title="Prices",
            about="In any one currency. They give each job's cost, and what its threshold saves.",
            verb="Save",
            fields=[replace(f, value=getattr(old, f.name) or None) if old else f for f in own],
            main=4,
            do=price,
        )

    def _split(self) -> Form:
        return Form(
            title="Set a test side aside",
            about="Audits and studies then use only that side, so train no model on it.",
            verb="Split",
            fields=[
                Field("test", "The share of the items. Threads stay whole.", "SHARE", usual=0.2),
                Field("group", "A field whose groups stay together."),
            ],
            do=lambda options: self.project.split(**options).sentences()[0],
        )
