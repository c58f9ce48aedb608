"""The examples in `--help`: one of each command, and one of each option that takes a value."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console, ConsoleOptions

COMMANDS = {
    "demo": "--serve",
    "describe": "scores.csv",
    "threshold": "scores.csv --precision 90% --policy policy.json",
    "rules": "posts.csv --precision 90%,hate=95% --each language",
    "accept": "tickets.csv --accuracy 95% --per-class",
    "band": "scores.csv --precision 95% --recall 98%",
    "curve": "scores.csv --at 0.5 --chart curve.png",
    "rank": "models.csv --precision 90% --recall 60%",
    "apply": "policy.json new.csv --out routes.csv",
    "check": "this-week.csv --policy policy.json",
    "study": "--budget 500 --dismiss",
    "parity": "scores.csv ratings.csv --positive accept --report report.html",
    "prevalence": "judged.csv labels.csv --random-sample --by system --at-least 80%",
    "judges": "answers.csv ratings.csv --positive pass",
    "raters": "ratings.csv --out consensus.csv",
    "audit": "--precision 90% --budget 400",
    "search": "--recall 95% --keyword refund",
    "suspects": "labels.csv probabilities.csv --out suspects.csv",
    "hidden": "items.csv --out likely.csv",
    "classes": "items.csv --page matrix.html",
    "init": "--classes spam,ok --positive spam",
    "add decisions": "decisions.xlsx",
    "add items": "posts.csv",
    "add scores": "scores.csv --model v2",
    "add ratings": "ratings.csv --random-sample",
    "add gold": "gold.csv",
    "add split": "sides.csv",
    "serve": "--port 8000",
    "status": "--json",
    "report": "report.html",
    "export": "--batch batch.xlsx --size 100",
    "split": "--test 20% --group author",
    "settings": "--guidelines guidelines.txt",
    "stop": "audit-1",
    "resume": "audit-1 --add-budget 200",
    "invite": "ana ben",
    "revoke": "ben",
    "team": "--json",
    "adjudicate": "ana",
}
"""What might follow each command's name."""

_BY_KIND = {
    **{"SHARE": "90%", "[RULE=]SHARE": "hate=95%", "SCORE": "0.5", "N": "100", "MONEY": "0.25"},
    **{"FILE": "table.csv", "FILE|URL": "team.db", "FOLDER": "pictures", "SECONDS": "600"},
    **{"CLASS": "spam", "RATER": "ana", "COLUMN": "language", "FIELD": "author", "NAME": "v2"},
    **{
        "ROLE=NAME": "label=verdict,score=p",
        "COLUMN=VALUE": "source=random",
        "RATER=N": "ana=1200,ben=800",
    },
    **{"NAME=REGEX": "shop=amazon", "LOW,MID,HIGH": "bad,fair,good", "LOW HIGH": "1 5"},
    **{"A,B,C": "v1,v2", "P R": "2 1", "WORDS": "refund,chargeback", "ADDRESS": "0.0.0.0"},
}
_BY_NAME = {
    **{"confidence": "99%", "tolerance": "5%", "rate-again": "25%", "test": "20%", "width": "5%"},
    **{"margin": "5%", "most-drop": "2%", "most-rise": "2%", "most-missed": "1%", "at-most": "5%"},
    **{"overlap": "3", "seed": "1", "port": "8000", "n-classes": "5", "seconds": "20"},
    **{"volume": "50000", "review-minutes": "2", "runs": "5", "none-below": "0.01"},
    **{"report": "report.html", "page": "matrix.html", "chart": "chart.png", "batch": "batch.xlsx"},
    **{"policy": "policy.json", "guidelines": "guidelines.txt", "encoding": "cp1251"},
    **{"job": "audit-1", "using": "audit-1", "name": "march", "rule": "hate", "rater": "ana"},
    **{"classes": "spam,ok", "rules": "spam,hate", "raters": "ana,ben", "show": "author,url"},
    **{"use": "title,price", "over": "week", "paired": "question", "parent": "reply_to"},
    **{"likely-field": "reported", "embedding-model": "Xenova/all-MiniLM-L6-v2"},
    **{"title": "'March queue'", "question": "'Is this spam?'", "example": "'I paid twice'"},
    "references": "screened.ris",
    "extract": "'Grade: (.+)'",
    "url": "https://labels.example.org",
}


def example(flag: str, takes: str | None) -> str | None:
    """A value for an option, by its name or else by the kind of value that it `takes`."""
    return _BY_NAME.get(flag.removeprefix("--")) or _BY_KIND.get(takes or "")


class WithExamples:
    """The usual formatter, loaded only for help. An option that lists choices needs no example."""

    def __call__(self, console: "Console", options: "ConsoleOptions", panel: "HelpPanel") -> None:
        from cyclopts.help import DefaultFormatter

        for entry in panel.entries:
            _add_example(entry)
        DefaultFormatter()(console, options, panel)

    def render_usage(self, console: "Console", options: "ConsoleOptions", usage: object) -> None:
        from cyclopts.help import DefaultFormatter

        DefaultFormatter().render_usage(console, options, usage)


def _add_example(entry: "HelpEntry") -> None:
    from rich.text import Text

    has_value = entry.metavar and entry.names and not entry.choices
    if has_value and (value := example(entry.names[0], entry.metavar)):
        entry.description.append(Text(f"[such as: {value}]", "dim"))
