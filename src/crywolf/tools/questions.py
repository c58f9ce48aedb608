"""Which of an export's questions to read."""

from collections.abc import Sequence
from dataclasses import dataclass

from crywolf.data.classes import class_key
from crywolf.data.roles import naming, plain_name
from crywolf.errors import CrywolfError, listing
from crywolf.tools.identity import bare
from crywolf.tools.tasks import Task, Value
from crywolf.tools.tool import QUESTION

# Above this share of answers, several labels are the question's design and no slip of the hand.
_SLIPS = 0.05


@dataclass(frozen=True)
class Question:
    """With `about`, a question that takes several classes is read as a yes or no on that one."""

    name: str | None
    spans: bool = False
    about: str | None = None

    def value(self, values: dict[str, Value], *, whole: bool = False) -> Value | None:
        """The answer to this question among `values`, or None where there is none."""
        found = values.get(self.name or "")
        if self.spans:
            return found if isinstance(found, list) else [] if whole else None
        if self.about and (found is not None or whole):
            return ("yes" if class_key(self.about) in map(class_key, found or ()) else "no",)
        return found if found and isinstance(found, tuple) else None


def chosen(tasks: Sequence[Task], named: str | None, spans: bool | None, source: str) -> Question:
    """The question that the user named, or the only one of the kind that is wanted."""
    given = [a.values for task in tasks for a in task.answers if not (a.skipped or a.left_out)]
    kinds = _kinds(given) or _kinds([p.values for task in tasks for p in task.predictions])
    if named:
        question = _named(named, kinds, source)
    else:
        wanted = all(kinds.values()) if spans is None else spans
        names = [name for name in kinds if kinds[name] == wanted]
        names = [QUESTION] if QUESTION in names else names
        if len(names) > 1:
            raise several_questions(source, names)
        question = Question(names[0] if names else None, wanted and bool(kinds or spans))
    _refuse_several_labels(question, given, source)
    return question


def several_questions(source: str, names: Sequence[str]) -> CrywolfError:
    return CrywolfError(
        f"{source} has several questions that could be the label: {listing(names, most=20)}.",
        f"Choose one with {naming('label')}.",
    )


def _kinds(given: list[dict[str, Value]]) -> dict[str, bool]:
    """For each question that was answered, whether with spans."""
    empty = {name: True for values in given for name, found in values.items() if found == []}
    return empty | {
        name: isinstance(found, list) for values in given for name, found in values.items() if found
    }


def _named(named: str, kinds: dict[str, bool], source: str) -> Question:
    for wanted, _, about in ((named, "", ""), named.partition("=")):
        plain = {plain_name(wanted), plain_name(bare(wanted).removesuffix(".label"))}
        alike = [wanted] if wanted in kinds else [n for n in kinds if plain_name(n) in plain]
        if len(alike) == 1:
            return Question(alike[0], kinds[alike[0]], about or None)
    raise CrywolfError(
        f"{source} holds no answers to {listing([named])}.",
        f"Choose from {listing(list(kinds), most=20) or 'its questions'} with {naming('label')}.",
    )


def _refuse_several_labels(question: Question, given: list[dict[str, Value]], source: str) -> None:
    answers = [found for values in given if (found := values.get(question.name or ""))]
    classes = list({str(name): None for found in answers for name in found})
    if question.about and class_key(question.about) not in map(class_key, classes):
        raise CrywolfError(
            f"Nobody in {source} chose {listing([question.about])}.",
            f"The classes are {listing(classes, most=20)}.",
        )
    several = sum(len(found) > 1 for found in answers)
    if not (question.spans or question.about) and several > max(1, _SLIPS * len(answers)):
        raise CrywolfError(
            f"In {source}, {several:,} answers to {listing([question.name])} have several of the "
            f"classes {listing(classes)}.",
            f"Read one class as yes or no: give {listing([f'{question.name}={classes[0]}'])} as "
            f"the name in {naming('label')}.",
        )
