"""Writes the two reference pages from the code: python -m tests.docs.reference

Each page keeps what stands above its `MARK`.
"""

import inspect
import re
from collections import Counter
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import get_args

import crywolf as cw
from crywolf.cli import app
from crywolf.raters.judges import Judge
from crywolf.raters.takeover import Human, Takeover
from crywolf.results import Result

DOCS = Path(__file__).parents[2] / "docs"
MARK = "<!-- The rest is written by: make docs -->\n"
_SHARED_BY = 4
_NOT_SHOWN = ("notes", "inputs", "counts", "basis", "would", "progress")
_PARTS = {Human, Judge, Takeover}  # Results hold these, and users read their fields.


def commands(parent=app, words="crywolf"):
    """Each command's full name, and its app."""
    for name in (name for name in parent if not name.startswith("-")):
        if parent[name].default_command is not None:
            yield f"{words} {name}", parent[name]
        yield from commands(parent[name], f"{words} {name}")


def arguments(command):
    found = command.assemble_argument_collection(default_parameter=app.default_parameter)
    return [each for each in found if each.show]


def row(argument):
    """How to type an argument, and what it means."""
    about, default = argument.parameter.help, argument.field_info.default
    if choices := argument.get_choices():
        about += f" One of {', '.join(f'`{each}`' for each in choices)}."
    if not argument.required and default not in (None, False, inspect.Parameter.empty):
        about += f" Default {' '.join(map(str, default)) if type(default) is tuple else default}."
    flags = ", ".join(argument.names)
    usual = "" if argument.is_flag() or "--no-" in flags else "NAME" if choices else "N"
    value = (argument.parameter.metavar or usual) if flags.startswith("-") else None
    return f"`{flags} {value}`" if value else f"`{flags}`", about


def table(head, rows):
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", "\\|") for c in each) + " |" for each in lines
    )


def command_page():
    rows = {name: list(map(row, arguments(command))) for name, command in commands()}
    uses = Counter(each for found in rows.values() for each in found if each[0].startswith("`-"))
    usual = {flag: about for (flag, about), n in reversed(uses.most_common()) if n >= _SHARED_BY}
    shared = sorted(usual.items())
    yield "## Shared options"
    yield table(("Option", "Meaning"), shared)
    for name, command in commands():
        yield f"## `{name}`"
        yield inspect.getdoc(command.default_command)
        if own := [each for each in rows[name] if each not in shared]:
            yield table(("Argument", "Meaning"), own)
        if also := [f"`{each[0].strip('`').split()[0]}`" for each in rows[name] if each in shared]:
            yield f"{'Also takes' if own else 'Takes'} {', '.join(also)}."


def call(name, function):
    """The signature, without its types."""
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty)
        for each in signature.parameters.values()
        if each.name not in ("self", "cls")
    ]
    text = f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}"
    return re.sub(r"<function .*? at 0x\w+>", "...", text)


def prose(thing):
    """A docstring as Markdown, in which the arguments are a list."""
    text, example = re.match(r"(.*?)(\n>>> .*|$)", inspect.getdoc(thing) or "", re.S).groups()
    text, *listed = re.split(r"\n(?:Args|Attributes):\n", text)
    entries = (each for block in listed for each in re.split(r"\n(?=    \S)", block))
    items = [" ".join(each.split()).split(": ", 1) for each in entries]
    named = [f"- `{'`, `'.join(each[0].split(', '))}`: {each[1]}" for each in items]
    shown = ["", "```pycon", example.strip(), "```"] if example else []
    return "\n".join([text.strip(), *[""] * bool(named), *named, *shown]).strip()


def members(kind):
    """What a class adds to those of every result, a line for each."""
    if kind in _PARTS or (is_dataclass(kind) and issubclass(kind, Result)):
        own = [f"`{f.name}`" for f in fields(kind) if f.name not in _NOT_SHOWN]
        yield f"- Fields: {', '.join(own)}."
    for name in dict.fromkeys(name for base in kind.__mro__ for name in vars(base)):
        member = inspect.getattr_static(kind, name)
        if name.startswith("_") or (hasattr(Result, name) and issubclass(kind, Result)):
            continue
        if isinstance(member, property | cached_property):
            shown = name
        elif inspect.isfunction(getattr(member, "__func__", member)):
            shown = call(name, member := getattr(kind, name))
        else:
            continue
        about = prose(member).replace("\n\n", "\n").replace("\n", "\n  ")
        if name not in ("of", "outcomes"):  # These serve the library itself.
            yield f"- `{shown}`{': ' if about else ''}{about}"


def results_of(thing):
    """The classes of the results that a function, or the methods of a class, return."""
    bases = getattr(thing, "__mro__", ())
    functions = [each for base in bases for each in vars(base).values()] or [thing]
    for kind in (k for base in getattr(thing, "__orig_bases__", ()) for k in get_args(base)):
        if inspect.isclass(kind) and issubclass(kind, Result):  # A job names it as a type argument.
            yield kind
    for function in filter(inspect.isfunction, functions):
        function = inspect.unwrap(function)
        returned = function.__annotations__.get("return")
        returned = function.__globals__.get(returned) if isinstance(returned, str) else returned
        for kind in get_args(returned) or [returned]:
            concrete = inspect.isclass(kind) and issubclass(kind, Result) and kind is not Result
            if concrete and function.__name__[0] != "_":
                yield kind


def python_page():
    public = {name: getattr(cw, name) for name in sorted(cw.__all__, key=str.lower)}
    results = {
        each for each in public.values() if inspect.isclass(each) and issubclass(each, Result)
    }
    for name, thing in public.items():
        if thing in results and inspect.isclass(thing):
            continue
        yield f"## `{name}`"
        plain = inspect.isclass(thing) and issubclass(thing, Exception | Enum | dict)
        if not plain and name != "Project":
            yield f"`{call(f'cw.{name}', thing)}`"
        yield prose(thing)
        returned = list(dict.fromkeys(results_of(thing)))
        results.update(returned)
        if inspect.isclass(thing) and not plain:
            yield "\n".join(members(thing))
        if returned:
            links = (f"[`{each.__name__}`](#{each.__name__.lower()}-result)" for each in returned)
            yield f"Gives {', '.join(links)}."
    results |= {kind for each in results for kind in results_of(each)} | _PARTS
    for kind in sorted(results, key=lambda each: each.__name__):
        yield f"## `{kind.__name__}` (result)"
        yield prose(kind)
        yield "\n".join(members(kind))


def pages():
    """Each page's path, and what it should hold."""
    for name, parts in (("commands.md", command_page()), ("python.md", python_page())):
        opening = (DOCS / "reference" / name).read_text("utf-8").partition(MARK)[0]
        yield (
            DOCS / "reference" / name,
            opening + MARK + "\n" + "\n\n".join(filter(None, parts)) + "\n",
        )


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, "utf-8")
