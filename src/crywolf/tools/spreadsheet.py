"""A batch's spreadsheet, once it has been filled in."""

from collections.abc import Callable, Iterator, Sequence

from crywolf.errors import CrywolfError, option
from crywolf.tools import values as v
from crywolf.tools.marks import BATCH, ITEM, MEMBER
from crywolf.tools.tasks import Answer, Record, Task

# Behind a prefix, no spreadsheet takes 007 for a number or 1-2 for a date.
PREFIXES = {ITEM: "id:", BATCH: "for:"}
SKIP = "skip"


def tasks(rows: Sequence[Record], rater: str | None, where: Callable[[int], str]) -> Iterator[Task]:
    """A name written once stands for the whole of its sheet."""
    rows = [v.lowered(row) for row in rows]
    names: dict[object, set[str]] = {}
    for row in rows:
        names.setdefault(row.get(MEMBER), set()).update(v.labels(row.get("rater")))
    for place, row in enumerate(rows):
        written = names[row.get(MEMBER)]
        only = rater or (min(written) if len(written) == 1 else None)
        label, who = v.name(row.get("label")), v.name(row.get("rater")) or only
        if label and not who:  # Two people's sheets would pass for one person's corrections.
            raise CrywolfError(
                f"{where(place)} has a label and no rater.",
                f"Fill in the rater column, or say whose sheet it is with {option('rater')}.",
            )
        answer = Answer(
            {"label": v.labels(label)},
            rater=who,
            note=v.name(row.get("note")),
            skipped="skipped" if label and label.lower() == SKIP else None,
        )
        ours = {key: (v.name(row.get(key)) or "").removeprefix(p) for key, p in PREFIXES.items()}
        yield Task({**ours, "text": row.get("text")}, [answer] if label else [])
