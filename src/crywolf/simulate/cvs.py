"""A simulated job board: CVs that name no person or employer, four moderators and a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
import polars as pl
from scipy.special import expit

from crywolf.simulate.teams import Team


@dataclass(frozen=True)
class Trade:
    """What a good CV in one line of work might say. Braces are filled in for each CV."""

    title: str
    places: tuple[str, ...]
    deeds: tuple[str, ...]
    skills: tuple[str, ...]
    training: str


TRADES = (
    Trade(
        "Warehouse supervisor",
        ("a grocery distribution centre", "a parcel depot", "a cold store"),
        (
            "Led a night shift of {some} pickers and loaders.",
            "Cut picking errors by {some}% by relabelling the racks.",
            "Ran weekly stock counts across {many} product lines.",
        ),
        ("stock control", "shift planning", "reach trucks", "goods-in checks", "safety audits"),
        "Forklift licence and first aid certificate",
    ),
    Trade(
        "Accountant",
        ("a building supplier", "a small audit practice", "a housing charity"),
        (
            "Closed the monthly books for {few} companies.",
            "Ran the payroll for {many} staff.",
            "Reduced overdue invoices by {some}% in one year.",
        ),
        ("reconciliation", "tax returns", "payroll", "budgeting", "cash flow forecasts"),
        "Degree in accounting and finance",
    ),
    Trade(
        "Nurse",
        ("a district hospital", "a care home", "a community clinic"),
        (
            "Coordinated care on a ward of {some} beds.",
            "Mentored {few} newly qualified nurses.",
            "Ran a vaccination clinic for {many} patients a week.",
        ),
        ("triage", "wound care", "medication rounds", "care plans", "infection control"),
        "Degree in adult nursing, with current registration",
    ),
    Trade(
        "Software developer",
        ("a travel booking site", "a payments start-up", "a regional insurer"),
        (
            "Made the search page {some}% faster by rewriting its queries.",
            "Maintained {few} services and shared the on-call rota.",
            "Added {many} automated tests to the billing system.",
        ),
        ("Python", "SQL", "TypeScript", "code review", "monitoring", "API design"),
        "Degree in computer science",
    ),
    Trade(
        "Chef",
        ("a hotel restaurant", "a school kitchen", "a seafood bistro"),
        (
            "Cooked for {many} guests a day with a team of {few}.",
            "Cut food waste by {some}% with a shorter seasonal menu.",
            "Took charge of ordering, rotas and hygiene records.",
        ),
        ("menu costing", "pastry", "allergen control", "butchery", "training apprentices"),
        "Diploma in professional cookery",
    ),
    Trade(
        "Customer support agent",
        ("a broadband provider", "an online furniture shop", "a savings bank"),
        (
            "Resolved about {many} tickets a week by phone and chat.",
            "Wrote {some} help articles for the commonest questions.",
            "Coached {few} new colleagues through their first month.",
        ),
        ("complaint handling", "live chat", "refunds", "fluent Spanish", "ticket triage"),
        "Certificate in customer service",
    ),
    Trade(
        "Electrician",
        ("a housing contractor", "a bottling plant", "a solar installer"),
        (
            "Rewired {some} flats while their tenants stayed at home.",
            "Inspected and certified {many} installations.",
            "Supervised {few} apprentices on site.",
        ),
        ("fault finding", "three-phase systems", "testing", "wiring diagrams", "fire alarms"),
        "Four-year apprenticeship in electrical installation",
    ),
    Trade(
        "Shop manager",
        ("a garden centre", "a chain of shoe shops", "a family bookshop"),
        (
            "Raised sales by {some}% over two years.",
            "Hired and trained a team of {few} assistants.",
            "Opened a second branch on time and within budget.",
        ),
        ("merchandising", "rota planning", "cashing up", "buying", "loss prevention"),
        "Diploma in retail management",
    ),
)

GOOD_OPENINGS = (
    "{years} years of experience, most recently at {place}.",
    "Worked for {years} years at {place}, and was promoted twice.",
    "Currently at {place}, with {years} years in the field.",
    "After {years} years at {place}, I am looking for more responsibility.",
)
GOOD_ENDINGS = (
    "Available at one month's notice.",
    "References from my last two employers on request.",
    "Looking for full-time work, and willing to relocate.",
)
POOR_TITLES = ("Any job.", "{job} or whatever.", "NEED WORK!!!", "Specialist.", "my cv.", "{job}??")
POOR_OPENINGS = (
    "worked at {place} for a bit.",
    "Lots of experiance in diffrent places.",
    "Used to be {job}, dont remember the dates.",
    "Experience: yes.",
    "[Describe your last job here]",
    "",
)
POOR_DEEDS = (
    "Did what I was told.",
    "Duties: various.",
    "Responsible for responsibilities.",
    "Left because the boss was useless.",
    "Will explain at the interview.",
    "same as above.",
    "",
)
POOR_SKILLS = ("Skills: everything.", "Skills: computer, internet.", "hard worker fast lerner.", "")
POOR_ENDINGS = ("Education: some.", "Top salary only.", "just call me.", "to be finished later", "")
ADVERTS = (
    "Also selling winter tyres, nearly new.",
    "EARN {many} A DAY FROM HOME, message me to learn how!",
    "test test asdf",
    "Follow my channel for daily betting tips.",
)


_TEAM = Team(
    noise=(0.5, 0.6, 0.7, 0.9), leniency=(0.0, 0.35, -0.35, 0.1), prevalence=0.55, model_noise=0.9
)
_MODERATORS = np.array([f"Moderator {letter}" for letter in "ABCD"])
_ITEMS, _HISTORY = 2000, 10_000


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


def cv_history(seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """An earlier month's decisions with their scores, and what another moderator would say."""
    rated = _TEAM.overlap(_HISTORY, np.random.default_rng([seed, 1]), per_item=2)
    ratings = pl.DataFrame(
        {
            "item": [f"past-{number + 1:05}" for number in rated.item],
            "rater": _MODERATORS[rated.rater],
            "label": np.where(rated.label, "accept", "reject"),
        }
    ).with_columns(data=pl.lit("simulated"))
    return ratings[::2].insert_column(1, pl.Series("score", rated.scores.round(3))), ratings[1::2]


def cv_text(evidence: float, random: Random) -> str:
    """A CV whose every part is likelier to be well written the higher its `evidence`."""
    trade, years = random.choice(TRADES), random.randint(2, 14)
    quality = expit(1.6 * evidence)

    def part(good: Sequence[str], poor: Sequence[str]) -> str:
        return random.choice(good if random.random() < quality else poor)

    deeds = zip(random.sample(trade.deeds, 2), random.sample(POOR_DEEDS, 2), strict=True)
    parts = [
        part([f"{trade.title}."], POOR_TITLES),
        part(GOOD_OPENINGS, POOR_OPENINGS),
        *(part([good], [poor]) for good, poor in deeds),
        part(["Skills: {skills}."], POOR_SKILLS),
        part([f"{trade.training}.", *GOOD_ENDINGS], POOR_ENDINGS),
    ]
    if evidence < -2 and random.random() < 0.4:
        parts.append(random.choice(ADVERTS))
    return " ".join(filter(None, parts)).format(
        job=trade.title.lower(),
        years=years,
        place=random.choice(trade.places),
        skills=", ".join(random.sample(trade.skills, 3)),
        few=random.randint(3, 9),
        some=random.randint(12, 40),
        many=random.randrange(60, 300, 10),
    )
