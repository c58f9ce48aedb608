"""Seeded ways to dress up a table and to damage JSON."""

import copy
import csv
import io

ODD = [None, True, -1, 2**70, 10**400, 1e999, float("nan"), 0.5, "", " ", "x", "\ud83d", "[{", "1"]
ODD += [[], {}, [[]], [{}], [None], ["x", "y"], {"a": []}, "accept", "NA", "\0"]
TITLES = [
    ["Moderation scores"],
    ["Scores, labels; and more"],
    ["Score"],
    ["Model:", "v2"],
    ["Model", "v2"],
    ["Exported", "2026-01-01"],
    ["Rater", "Ann"],
    ["# a comment"],
    ["", "", "Confidential"],
    ["Report", "June", "2026"],
    [],
]
FEET = [["Exported by the data team"], ["Total", "1234"], ["Source: the June batch"], []]


def places(value):
    """Every (container, key) in a JSON value."""
    if isinstance(value, list | dict):
        for key in range(len(value)) if isinstance(value, list) else value:
            yield value, key
            yield from places(value[key])


def mutated(value, random):
    """A JSON value with a few parts replaced, dropped, wrapped or taken from elsewhere in it."""
    value = copy.deepcopy(value)
    for _ in range(random.randint(1, 3)):
        if not (found := list(places(value))):
            break
        (container, key), (other, other_key) = random.choices(found, k=2)
        own = container[key]
        new = random.choice([*random.choices(ODD, k=4), other[other_key], [own], {"value": own}])
        if random.random() < 0.2:
            del container[key]
        else:
            container[key] = copy.deepcopy(new)
    return value


def dressed(header, rows, random):
    """A table as CSV, with titles, gaps, margins and notes that change nothing in it."""
    case = random.choice([str, str.upper, str.title, " {} ".format])
    body = [each for row in rows for each in [row, *[[]] * (random.random() < 0.1)]]
    lines = [*random.choices(TITLES, k=random.randint(0, 3)), [*map(case, header)], *body]
    lines += random.choice([[], [[], random.choice(FEET)]])
    margin, width = [""] * random.randint(0, 1), random.choice([0, len(header) + 2])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=random.choice(",;\t|"),
        lineterminator=random.choice(["\n", "\r\n"]),
        quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows([*margin, *line, *[""] * (width - len(line))] for line in lines)
    return text.getvalue().encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
