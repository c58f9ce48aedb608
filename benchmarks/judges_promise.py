"""How often a verdict on a judge is wrong: python -m benchmarks.judges_promise [RUNS]

Wrong verdicts are likeliest for judges that lie exactly on the bar, and false differences for
judges that are exactly alike, so each study has three such judges. A second study has a judge that
is one more rater beside one with half of a rater's noise, and counts the right answers.
"""

import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from benchmarks.measure import show
from crywolf.raters.judges import assess_judges

TOLERANCE = 0.1


@dataclass(frozen=True)
class Task:
    """Everyone sees an item's quality through noise, and `cuts` turn what they see into a label."""

    cuts: tuple[float, ...] = (0.25,)
    noise: float = 0.5
    raters: int = 3
    level: str = "nominal"
    group_size: int = 1
    gold: bool = False
    scores: bool = False
    lean: float = 0

    def draw(self, items, judge_noises, rng):
        """Groups, true labels, ratings (raters by items) and what each judge sees."""
        groups = np.arange(items) // self.group_size
        quality = rng.normal(size=groups[-1] + 1)[groups]

        def seen(noise):
            return (quality + noise * rng.normal(size=groups[-1] + 1)[groups]) / np.hypot(1, noise)

        ratings = np.digitize([seen(self.noise) for _ in range(self.raters)], self.cuts)
        judges = [seen(noise) + self.lean for noise in judge_noises]
        return groups, np.digitize(quality, self.cuts), ratings, judges

    def kappas(self, noise):
        """A rater's and a judge's true kappa, summed over a fine grid of qualities."""
        quality = ndtri((np.arange(20_000) + 0.5) / 20_000)
        edges, grades = np.array([-np.inf, *self.cuts, np.inf]), np.arange(len(self.cuts) + 1)
        gaps = np.subtract.outer(grades, grades)
        distance = gaps**2 if self.level == "interval" else gaps != 0

        def chances(noise, lean=0):
            limits = (edges[:, None] - lean) * np.hypot(1, noise)
            return np.diff(ndtr((limits - quality) / noise), axis=0)

        def kappa(said):
            table = said @ chances(1e-9 if self.gold else self.noise).T / len(quality)
            by_chance = np.outer(table.sum(axis=1), table.sum(axis=0))
            return 1 - (table * distance).sum() / (by_chance * distance).sum()

        return kappa(chances(self.noise)), kappa(chances(noise, self.lean))

    @cached_property
    def on_the_bar(self):
        """The noise at which a judge only just fails to replace a rater."""

        def margin(noise):
            human, judge = self.kappas(noise)
            return judge - human + TOLERANCE * min(human, 1 - human)

        return brentq(margin, 0.01, 5)

    def study(self, items, judge_noises, rng, confidence=0.95):
        groups, truth, ratings, judges = self.draw(items, judge_noises, rng)
        said = judges if self.scores else np.digitize(judges, self.cuts)
        names, item = [f"judge {n}" for n in range(len(said))], np.arange(items)
        rater = np.repeat(np.arange(self.raters), items)
        return assess_judges(
            {"item": item, "group": groups, **dict(zip(names, said, strict=True))},
            {"item": np.tile(item, self.raters), "rater": rater, "label": ratings.ravel()},
            models=names,
            level=self.level,
            order=range(len(self.cuts) + 1),
            gold={"item": item, "label": truth} if self.gold else None,
            tolerance=TOLERANCE,
            confidence=confidence,
            human_labels=True,  # Among copies, an honest rater can look like the majority.
        )


GRADES = (-1.6, -0.9, 0, 0.8)
TASKS = {
    "yes or no": Task(),
    "two raters an item": Task(raters=2),
    "careful raters": Task(noise=0.15),
    "careless raters": Task(noise=1.5),
    "a class of 5%": Task(cuts=(ndtri(0.95),), noise=0.3),
    "four classes": Task(cuts=(-1, 0, 1.5), noise=0.4),
    "five grades": Task(cuts=GRADES, level="interval"),
    "a lenient judge": Task(cuts=GRADES, level="interval", lean=0.3),
    "groups of five": Task(group_size=5),
    "gold labels, one rater": Task(gold=True, raters=1),
    "scores": Task(scores=True),
    "scores against grades": Task(cuts=GRADES, level="interval", scores=True),
}


def misses(task, items, runs, rng, *, number=3, confidence=0.95):
    """Studies with a wrong yes, a wrong no, a false difference, or a lead outside its interval."""
    human, judge = task.kappas(task.on_the_bar)
    tally = Counter()
    for _ in range(runs):
        found = task.study(items, [task.on_the_bar] * number, rng, confidence)
        judges = found.judges
        lead, kappa = next((each.lead, each.kappa) for each in judges if each.name == "judge 0")
        tally["yes"] += any(each.verdict == "met" for each in judges)
        tally["no"] += any(each.verdict == "not_met" for each in judges)
        tally["difference"] += any(each.beaten for each in judges)
        tally["interval"] += not lead.low <= judge - human <= lead.high
        tally["kappa"] += not kappa.low <= judge <= kappa.high
        tally["rater"] += not found.human.low <= human <= found.human.high
    return tally


def finds(task, items, runs, rng):
    """Studies with a yes for each of the two judges, and with a real difference between them."""
    tally = Counter()
    for _ in range(runs):
        found = {j.name: j for j in task.study(items, [task.noise, task.noise / 2], rng).judges}
        tally["equal"] += found["judge 0"].verdict == "met"
        tally["better"] += found["judge 1"].verdict == "met"
        tally["difference"] += found["judge 0"].beaten
    return tally


def row(name, runs):
    task, rng = TASKS[name], np.random.default_rng(0)
    small, large = (misses(task, items, runs, rng) for items in (150, 1000))
    wrong = [
        f"{small[key] / runs:.1%} / {large[key] / runs:.1%}"
        for key in ("yes", "no", "difference", "interval")
    ]
    right = finds(task, 1000, runs // 5, rng)
    return (
        name,
        *wrong,
        *(f"{right[key] / (runs // 5):.0%}" for key in ("equal", "better", "difference")),
    )


def alone(prevalence, items, runs, *, copies=1, confidence=0.95):
    """Each interval's misses, for an unshifted judge that finds 80% of a person's positives."""
    rng, false = np.random.default_rng(0), 0.2 * prevalence / (1 - prevalence)
    truths = {"kappa": 0.8 - false, "true_positive_rate": 0.8, "true_negative_rate": 1 - false}
    tally = dict.fromkeys([*truths, "shift"], 0)
    for _ in range(runs):
        label = rng.random(items // copies) < prevalence
        label[0] |= not label.any()
        said = rng.random(len(label)) < np.where(label, 0.8, false)
        table = {"label": label.repeat(copies), "gpt": said.repeat(copies)}
        table |= {"item": np.arange(items), "group": np.arange(items) // copies}
        (judge,) = assess_judges(table, confidence=confidence).judges
        for name in tally:
            found = getattr(judge, name)
            tally[name] += not found.low <= truths.get(name, 0) <= found.high
    return tally


def main(runs):
    heads = ("Task", "Wrong yes", "Wrong no", "False difference", "Lead outside its interval")
    heads += ("Yes to an equal", "Yes to a better", "Difference found")
    title = f"Misses in {runs} studies of 150 / 1,000 items, and finds in {runs // 5} of 1,000"
    show(title, heads, (row(name, runs) for name in TASKS))
    cases = {"50% positive": (0.5, 1), "5% positive": (0.05, 1), "30%, in groups of five": (0.3, 5)}
    rows = (
        (name, *(f"{n / runs:.1%}" for n in alone(share, 200, runs, copies=copies).values()))
        for name, (share, copies) in cases.items()
    )
    heads = ("Labels", "Kappa", "True positive rate", "True negative rate", "Shift")
    show(f"Intervals missed against one person's 200 labels, in {runs} runs", heads, rows)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
