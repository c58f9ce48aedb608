"""A judge's answer, taken from the text around it. A text that leaves it in doubt has none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from crywolf.data.classes import NO_LABEL, class_key
from crywolf.data.paths import json_in
from crywolf.data.roles import column_named, naming, plain_name, playing, question, words_of
from crywolf.data.sheet import Sheet
from crywolf.data.whose import is_a_judges
from crywolf.errors import CrywolfError, listing, option

Extract = bool | str | None
"""True for the usual forms, or a regular expression whose first group is the answer."""

_KEYS = (
    "score|rating|grade|verdict|answer|result|decision|label|judge?ment|classification|pass(?:ed)?"
)
_VERDICTS = "pass(?:ed)?|fail(?:ed)?|(?:in)?correct|(?:un)?safe|(?:un)?acceptable"
_YES_OR_NO = "yes|no|true|false"
_SAME = {"passed": "pass", "failed": "fail"}
_NONE = NO_LABEL | {"none"}
_MARKS = r"[*_`\"'\[\]]{0,6}"
_DIGITS = r"-?\d{1,9}(?:[.,]\d{1,20})?"
_OUT_OF = rf"{_MARKS} ?(?:/|\(?out of) ?(?P<top>\d{{1,4}})"
_NUMBER = rf"(?P<number>{_DIGITS}(?: ?%)?)(?:{_OUT_OF})?(?![\w/]|[.,]\d)"
_ENDS = rf"(?={_MARKS} {{0,3}}(?:$|[\n\r.,;:!(<}}\u2013\u2014]|- |because\b))"
_WORD = rf"(?P<word>(?:{_VERDICTS})\b|[^\W\d_][\w-]{{0,30}}(?![\w-]){_ENDS})"
_KEY = rf"(?<![^\W_])(?:{_KEYS}){_MARKS}(?: ?\([^()]{{1,20}}\))?{_MARKS}"
_FORMS = (
    rf"\A[\s#]*{_MARKS}(?:{_NUMBER}|{_WORD}){_MARKS}[.!]?{_MARKS}\s*\Z",
    rf"{_KEY} ?[:=>]{_MARKS}\s{{0,9}}{_MARKS}(?:{_NUMBER}|{_WORD})",
    rf"{_KEY} (?:is|of) {_MARKS}(?:{_NUMBER}|(?P<word>{_VERDICTS})\b{_ENDS})",
    rf"\[\[ ?(?:{_NUMBER}|(?P<word>\w{{1,30}})) ?\]\]",
    rf"(?<![\w/.,])(?P<number>{_DIGITS}){_OUT_OF}(?![\w/]|[.,]\d)(?: stars| points)?{_ENDS}",
    rf"\*\*(?P<word>{_VERDICTS}|{_YES_OR_NO})[.!]?\*\*(?!:)",
    rf"(?-i:\b(?P<word>{_VERDICTS.upper()}|(?:{_YES_OR_NO.upper()}){_ENDS})\b)",
    rf"(?:\A\s*|[\n.!] ?){_MARKS}(?P<word>{_VERDICTS}|{_YES_OR_NO})\b(?!{_MARKS}:){_ENDS}",
)
"""A bare answer; `Score: 4`; `a score of 4`; `[[4]]`; `4/5`; bold; capitals; a sentence's start."""
_DENIAL = (
    r"(?:\b(?:not|non|never|cannot|neither|nor|hardly|almost|whether|if|unable|fail(?:s|ed)? to"
    r"|(?:short of|far from))|n['\u2019]t)\b"
)
_DENIED = re.compile(rf"(?:{_DENIAL}(?:[^.!?;,\n]|\.\d)*|\bno\W{{1,4}})\Z", re.IGNORECASE)
_HEDGED = re.compile(
    rf"{_MARKS} ?(?:\?|(?:or|if|unless)\b|[/|] ?[^\W\d]|(?:to |[-\u2013] ?)\d+(?! ?\w)"
    r"|: ?(?:no|false)\b)",
    re.IGNORECASE,
)
_CLAUSE = 80
"""How many characters before an answer are searched for its denial."""
_SECONDS = 2
"""How long a user's pattern may take on one text."""
_REPLIES = ("reply", "response", "completion", "output", "judgment", "judgement", "verdict")


class Said(NamedTuple):
    """A text's one `word` and one `number`, where it has them. `top` is what that is out of."""

    word: str | None = None
    number: str | None = None
    top: str | None = None


def said_in(text: str) -> Said:
    """The answer in any of the usual forms.

    >>> said_in("It is clear. **Score:** 4/5"), said_in("Not a PASS.").word
    (Said(word=None, number='4', top='5'), None)
    """
    if isinstance(found := json_in(text), dict):  # Its reasons may mention any answer.
        own = [v for k, v in found.items() if re.fullmatch(f"(final)?({_KEYS})", plain_name(k))]
        around = text[: text.find("{")], text[text.rfind("}") + 1 :]
        text = "\n".join([*(f"score: {value}" for value in own), *around]) if own else text
    matches = [match for form in _FORMS for match in re.finditer(form, text, re.IGNORECASE)]
    if any(_is_in_doubt(text, *match.span()) for match in matches):
        return Said()
    groups = [match.groupdict() for match in matches]
    words, numbers, tops = (
        [each[kind].lower() for each in groups if each.get(kind)] for kind in Said._fields
    )
    words = [_SAME.get(word, word) for word in words]
    if not _NONE.isdisjoint(words) or any(
        len({*map(class_key, each)}) > 1 for each in (words, numbers, tops)
    ):
        return Said()
    number = numbers[0].replace(",", ".") if numbers else None
    if number and tops and float(number.rstrip(" %")) > float(tops[0]):
        return Said()
    return Said(next(iter(words), None), number, next(iter(tops), None))


def _is_in_doubt(text: str, start: int, end: int) -> bool:
    """Whether the answer at this place is denied, or is one of two, or has a condition."""
    start += text[start] in ".!\n"
    return bool(_DENIED.search(text[max(0, start - _CLAUSE) : start]) or _HEDGED.match(text, end))


def _usual(texts: Sequence[str]) -> list[str | None]:
    """Words or numbers, whichever more texts have. A number on another scale is no answer."""
    found = [said_in(text) for text in texts]
    if sum(each.word is not None for each in found) >= sum(e.number is not None for e in found):
        return [each.word for each in found]
    tops = Counter(each.top for each in found if each.top)
    top = max(tops, key=tops.__getitem__, default=None)
    return [
        each.number
        if each.number
        and (top is None or (each.top in (None, top) and _is_within(each.number, top)))
        else None
        for each in found
    ]


def _is_within(number: str, top: str) -> bool:
    return not number.endswith("%") and float(number) <= float(top)


def _matched(texts: Iterable[str], pattern: str) -> Iterator[str | None]:
    import regex

    try:
        compiled = regex.compile(pattern)
        for text in texts:
            matches = [m for m in compiled.finditer(text, timeout=_SECONDS) if m[0]]
            found = [next(filter(None, m.groups()), m[0]).strip() for m in matches]
            is_denied = any(_is_in_doubt(text, *match.span()) for match in matches)
            yield found[0] if len({*map(class_key, found)}) == 1 and not is_denied else None
    except (regex.error, TimeoutError) as error:
        raise CrywolfError(
            f"The pattern {listing([pattern])} cannot be used: {error}.",
            r"Give a regular expression with the answer in brackets, such as 'Rating: (\d)'.",
        ) from None


def extracted(sheet: Sheet, extract: Extract, models: Sequence[object] = ()) -> Sheet:
    """With the answers in place of the texts that hold them, and a count of those with none."""
    if not extract or sheet.extracted:
        return sheet
    if not isinstance(extract, bool | str):
        raise CrywolfError(f"extract cannot be {extract!r}.", "Give True or a regular expression.")
    names, frame, account = _answer_columns(sheet, models), sheet.frame, sheet.account
    for name in (name for name in names if frame[name].dtype in (pl.String, pl.Categorical)):
        cells = frame[name].cast(pl.String)
        texts = [t for t in cells.drop_nulls().unique(maintain_order=True) if _is_filled(t)]
        if not texts:
            continue
        answers = _usual(texts) if extract is True else list(_matched(texts, extract))
        if not any(answers):
            if len(names) > 1 and not any(" " in text for text in texts):
                continue
            raise CrywolfError(
                f"In {account.source}, no answer was found in any text of {listing([name])}, such "
                f"as {listing(texts[:1])}.",
                f"Give {option('extract')} a regular expression with the answer in brackets, such "
                r"as 'Rating: (\d)'.",
            )
        found = cells.replace_strict(texts, answers, default=None, return_dtype=pl.String)
        unread = found.null_count() - cells.null_count()
        account = account.remarking(unread, f"whose text in {listing([name])} has no one answer")
        numbers = found.cast(pl.Float64, strict=False)
        frame = frame.with_columns(numbers if numbers.count() == found.count() else found)
    return replace(sheet, frame=frame, account=account, extracted=True)


def _is_filled(text: str) -> bool:
    return text.strip().lower() not in NO_LABEL


def _answer_columns(sheet: Sheet, models: Sequence[object]) -> list[str]:
    """A column such as `response` may as well hold the text that was judged."""
    names, source = sheet.frame.columns, sheet.account.source
    plain = {*map(plain_name, names)}
    given = [sheet.columns.get(role) for role in ("score", "prediction")]
    given += [str(model) for model in models if plain_name(str(model)) in plain]
    usual = [*sheet.named("score"), *sheet.named("prediction")]
    found = [column_named(names, name, source) for name in given if name]
    found = found or [*filter(is_a_judges, names), *usual]
    found = found or [n for n in names if plain_name(n) == "judge" or words_of(n)[:1] == ("score",)]
    if found:
        return found
    replies = [name for name in names if plain_name(name) in _REPLIES]
    raise question(
        f"It is not evident which column of {source} holds the texts to extract answers from.",
        {f"it is {name!r}": playing("score", name) for name in replies},
        "" if replies else f"Name it with {naming('score')}.",
    )
