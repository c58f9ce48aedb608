"""The library's words as the lead's page says them: by its own labels, and with no shell."""

import re

from crywolf.results.words import without_options

_LABELS = {
    "against": "Compare with",
    "against_threshold": "Its threshold",
    "budget": "Budget",
    "by": "By",
    "dismiss": "Close clear negatives",
    "each": "Thresholds for each",
    "fresh": "Ask afresh",
    "gold": "Gold questions",
    "labels": "More labels",
    "likely": "Likely positives",
    "none_below": "No positive below",
    "only_precision": "Precision only",
    "overlap": "Raters for each item",
    "per_rater": "Items from each rater",
    "positive": "Positive classes",
    "rate_again": "Share to rate again",
    "reuse_all": "Use past decisions",
    "show": "Fields to show",
    "test": "Test share",
    "use": "Learn from",
}
"""The labels that are not just their option's name."""

_OPTION = re.compile(r"--([a-z-]+)(?: ([^()]*?))? \(in Python, \w+=[^()]*\)")
"""What `errors.option` writes."""
_SENTENCE_END = re.compile(r"(?<=[.?]) (?=[A-Z])")
_COMMAND = re.compile(r"(?::|`|[Rr]un|with|let) ?`?crywolf ([a-z]+)|(?<![\w'-])--[a-z]{2}")
_INSTEAD = {
    "add": "Whoever runs the server can add that from a file.",
    "invite": "Make their links under “Raters”.",
    "stop": "Stop that job first.",
    "split": "Use “Set a test side aside”.",
    "settings": "That is among the project's settings.",
}
"""What stands for a sentence with each of these commands. One with any other is left out."""


def label(option: str) -> str:
    return _LABELS.get(option) or option.replace("_", " ").capitalize()


def worded(text: str) -> str:
    """
    >>> worded("It is empty. Give --budget 5 (in Python, budget=5). Or run: crywolf rules")
    'It is empty. Give 5 under “Budget”.'
    """
    text = _OPTION.sub(_labelled, text.replace(", to init or to settings", " in the settings"))
    text = re.sub(r"^[a-z]+(?:_[a-z]+)*(?= must be)", lambda name: f"“{label(name[0])}”", text)
    kept = []
    for sentence in _SENTENCE_END.split(text):
        command = _COMMAND.search(sentence)
        fact = without_options(sentence) if "`" in sentence else ""  # It may say more than that.
        kept.append(_INSTEAD.get(command[1], fact) if command else sentence)
    return " ".join(dict.fromkeys(filter(None, kept)))


def _labelled(option: re.Match[str]) -> str:
    name = f"“{label(option[1].replace('-', '_'))}”"
    return f"{option[2]} under {name}" if option[2] else name
