"""The data that the report's slider reads."""

from dataclasses import fields
from typing import Any

import numpy as np

from crywolf.results import Outcomes
from crywolf.results.result import plain
from crywolf.results.words import clipped, score_text


def slider_data(outcomes: Outcomes) -> dict[str, Any] | None:
    """Every field of `outcomes`, with thresholds as exact text and marks as places among them."""
    if not len(outcomes.thresholds):
        return None
    data = {field.name: plain(getattr(outcomes, field.name)) for field in fields(outcomes)}
    del data["names"]
    data["positive"] = clipped(outcomes.names.adjective, 40)
    data["thresholds"] = [score_text(each) for each in outcomes.thresholds]
    data["marks"] = [
        {"name": name, "place": int(np.count_nonzero(outcomes.thresholds >= value)) - 1}
        for name, value in outcomes.marks.items()
        if value <= outcomes.thresholds[0]
    ]
    return data
