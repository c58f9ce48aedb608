"""A simulated job board: CVs of varied quality, four moderators and a model."""

from collections.abc import Sequence
from random import Random

import numpy as np
import polars as pl
from scipy.special import expit

from crywolf.simulate import cv_phrases as phrases
from crywolf.simulate.teams import Team

_TEAM = Team(
    noise=(0.5, 0.6, 0.7, 0.9), leniency=(0.0, 0.35, -0.35, 0.1), prevalence=0.55, model_noise=0.9
)
_MODERATORS = np.array([f"Moderator {letter}" for letter in "ABCD"])
_ITEMS = 2000


def cv_queue(seed: int = 0) -> dict[str, pl.DataFrame]:
    """The tables `items`, `scores` and `ratings` of a blind study, each marked as simulated."""
    study = _TEAM.blind_study(_ITEMS, np.random.default_rng(seed))
    ids = np.array([f"cv-{number:04}" for number in range(1, _ITEMS + 1)])
    random = Random(seed)
    tables: dict[str, dict[str, object]] = {
        "items": {"item": ids, "text": [cv_text(each, random) for each in study.evidence]},
        "scores": {
            "item": ids,
            "score": study.scores.round(3),
            "label": np.where(study.truth, "accept", "reject"),
        },
        "ratings": {
            **study.ratings(),
            "item": ids[study.item],
            "rater": _MODERATORS[study.rater],
            "label": np.where(study.label, "accept", "reject"),
        },
    }
    mark = pl.lit("simulated")
    return {name: pl.DataFrame(table).with_columns(data=mark) for name, table in tables.items()}


def cv_text(evidence: float, random: Random) -> str:
    """A CV whose every part is likelier to be well written the higher its `evidence`."""
    trade, years = random.choice(phrases.TRADES), random.randint(2, 14)
    quality = expit(1.6 * evidence)

    def part(good: Sequence[str], poor: Sequence[str]) -> str:
        return random.choice(good if random.random() < quality else poor)

    deeds = zip(random.sample(trade.deeds, 2), random.sample(phrases.POOR_DEEDS, 2), strict=True)
    parts = [
        part([f"{trade.title}."], phrases.POOR_TITLES),
        part(phrases.GOOD_OPENINGS, phrases.POOR_OPENINGS),
        *(part([good], [poor]) for good, poor in deeds),
        part(["Skills: {skills}."], phrases.POOR_SKILLS),
        part([f"{trade.training}.", *phrases.GOOD_ENDINGS], phrases.POOR_ENDINGS),
    ]
    if evidence < -2 and random.random() < 0.4:
        parts.append(random.choice(phrases.ADVERTS))
    return " ".join(filter(None, parts)).format(
        job=trade.title.lower(),
        years=years,
        place=random.choice(trade.places),
        skills=", ".join(random.sample(trade.skills, 3)),
        few=random.randint(3, 9),
        some=random.randint(12, 40),
        many=random.randrange(60, 300, 10),
    )
