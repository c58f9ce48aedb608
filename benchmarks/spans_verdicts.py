"""Wrong verdicts on spans, with and without threads: `python -m benchmarks.spans_verdicts`.

Everything is simulated. Threads differ in how often they name a title, and in how hard each model
finds them. Each run draws new threads. The user looks after every batch and stops at a verdict.
"""

import sys
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
import polars as pl

import crywolf as cw
from benchmarks.measure import show
from crywolf.jobs.spans.comparison import SpanComparison

_BLANK = " " * 20_000
_POWER = (5,) * 16 + (10,) * 8 + (20,) * 4 + (40,) * 2 + (80,)


@dataclass(frozen=True)
class Forum:
    """`rate` of the comments name titles, and `lists` of those name one of `sizes`. Each model
    misses a title, and adds a wrong span for one, with the chances `misses` and `extras`. With
    `unseen`, both miss every title of a list but the first `noticed`. Each title adds so many
    `characters` to its comment. With `commas`, prose has some and each title brings one."""

    threads: int = 3000
    replies: int = 1
    rate: float = 0.3
    lists: float = 0
    sizes: tuple = (20,)
    unseen: bool = False
    noticed: int = 0
    commas: bool = False
    characters: int = 100
    misses: tuple = (0.2, 0.2)
    extras: tuple = (0.1, 0.1)

    def sample(self, rng):
        """Each comment's thread and titles, and each model's numbers of right and wrong spans."""
        thread = np.repeat(np.arange(self.threads), self.replies)

        def by_thread(mean):
            return rng.beta(2 * mean, 2 - 2 * mean, self.threads)[thread]

        listed = rng.random(len(thread)) < self.lists
        sizes = np.resize(self.sizes, len(thread))
        titles = np.where(listed, sizes, rng.geometric(0.6, len(thread)))
        titles *= rng.random(len(thread)) < by_thread(self.rate)
        seen = np.where(listed & self.unseen, np.minimum(titles, self.noticed), titles)
        right = [rng.binomial(seen, 1 - by_thread(mean)) for mean in self.misses]
        wrong = [rng.poisson(self._titles * by_thread(mean)) for mean in self.extras]
        return thread, titles, right, wrong

    @property
    def _titles(self):
        return self.rate * (np.mean(self.sizes) * self.lists + (1 - self.lists) / 0.6)

    def truth(self, model):
        hidden = self.unseen * self.rate * self.lists * (np.mean(self.sizes) - self.noticed)
        seen = self._titles - hidden
        right, wrong = seen * (1 - self.misses[model]), self._titles * self.extras[model]
        return {
            "precision": right / (right + wrong),
            "recall": right / self._titles,
            "f1": 2 * right / (right + wrong + self._titles),
            "errors": 1000 * (wrong + self._titles - right),
        }


def tables(forum, rng):
    """The items, each model's spans, and each item's correct spans."""
    thread, titles, right, wrong = forum.sample(rng)
    lengths = 900 + rng.exponential(500, len(thread)).astype(int) + forum.characters * titles
    commas = rng.poisson(lengths / 120) + titles if forum.commas else 0 * titles
    texts = ["," * n + _BLANK[: length - n] for length, n in zip(lengths, commas, strict=True)]
    items = pl.DataFrame({"item": np.arange(len(thread)), "group": thread, "text": texts})
    models = []
    for model in (0, 1):
        hits = pl.DataFrame({"item": items["item"], "n": right[model], "wrong": wrong[model]})
        # The second model finds the last titles, so that the two differ where both miss some.
        first = pl.lit(pl.Series(model * (titles - right[model])))
        places = pl.concat_list(
            pl.int_ranges(first, first + pl.col("n")),
            pl.int_ranges(50 + 25 * model, 50 + 25 * model + pl.col("wrong")),
        )
        rows = hits.select("item", start=places).explode("start").drop_nulls()
        models.append(rows.select("item", pl.col("start") * 9, end=pl.col("start") * 9 + 6))
    return items, models, lambda item: [(9 * n, 9 * n + 6) for n in range(titles[int(item)])]


def run(forum, seed, *, by=None, batch=50, grouped=True, **options):
    items, models, correct = tables(forum, np.random.default_rng(seed))
    options |= {"seed": seed, "item_columns": None if grouped else {"group": None}}
    if by:
        asking = SpanComparison(*models, items, by=by, **options)
    else:
        asking = cw.Extraction(models[0], items, **options)
    while len(ids := asking.ask(batch)):
        asking.tell(ids, list(map(correct, ids)))
    return asking.decision()


def outcomes(forum, runs, *, floor=None, margin=0.0, by=None, **options):
    """The runs that are met and not met, the mean labels, and the worst interval's misses.

    `floor` names a measure, whose floor is `margin` under the truth.
    """
    a, b = forum.truth(0), forum.truth(1)
    options |= {floor: a[floor] - margin} if floor else {}
    results = [run(forum, seed, by=by, **options) for seed in range(runs)]
    if by:
        truths = {f"{name}.difference": b[name] - a[name] for name in a}
        truths |= {f"{name}.a": a[name] for name in a}
    else:
        truths = {f"span_exact.{name}": a[name] for name in ("precision", "recall", "f1")}
    misses = []
    for path, true in truths.items():
        found = map(attrgetter(path), results)
        misses.append(sum(e.value is not None and not e.low <= true <= e.high for e in found))
    verdicts = [result.verdict for result in results]
    labels = np.mean([result.labels for result in results])
    return verdicts.count("met"), verdicts.count("not_met"), labels, max(misses)


FORUMS = {
    "no threads": Forum(),
    "300 threads of 10": Forum(300, 10),
    "20 threads of 150": Forum(20, 150),
    "3% name titles": Forum(rate=0.03),
    "a few long lists": Forum(lists=0.02),
    "long lists, all missed": Forum(lists=0.01, unseen=True),
    "the same, in texts of usual length": Forum(lists=0.01, unseen=True, characters=0),
    "three times as many": Forum(lists=0.03, unseen=True, characters=0),
    "lists of 5 to 80, by a power law": Forum(lists=0.03, sizes=_POWER, unseen=True, characters=0),
    "lists of 30, one title found": Forum(
        lists=0.01, sizes=(30,), unseen=True, noticed=1, characters=0
    ),
    "lists of 50, with commas": Forum(
        lists=0.01, sizes=(50,), unseen=True, characters=0, commas=True
    ),
    "lists of 50, with no sign": Forum(lists=0.01, sizes=(50,), unseen=True, characters=0),
}


QUESTIONS = {
    "precision at its floor": {"floor": "precision"},
    "recall at its floor": {"floor": "recall"},
    "equal accuracy": {"by": "accuracy"},
    "equal F1": {"by": "f1"},
    "no goal": {"batch": 400},
    "no goal, threads ignored": {"batch": 400, "grouped": False},
    "precision 15 points over": {"floor": "precision", "margin": 0.15},
    "recall 15 points over": {"floor": "recall", "margin": 0.15},
    "recall 25 points over": {"floor": "recall", "margin": 0.25},
}


def main(runs=60, list_runs=200):
    """`list_runs` are for the lists that nobody finds, where a wrong answer is likeliest."""
    precision, recall, accuracy, f1, no_goal, ignored, over, near, far = QUESTIONS
    asked = [
        (precision, over, near, far),
        (recall, f1, no_goal, over),
        (precision, accuracy, no_goal, ignored),
        (recall,),
        (accuracy,),
        (recall,),
        (recall, no_goal),
        (recall, no_goal),
        *[(recall,)] * 4,
    ]
    cases = [
        (name, forum, question, QUESTIONS[question])
        for (name, forum), questions in zip(FORUMS.items(), asked, strict=True)
        for question in questions
    ]
    better = Forum(300, 10, misses=(0.3, 0.15))
    cases.append(("300 threads of 10", better, "A misses 30%, B 15%", {"by": "accuracy"}))

    def rows():
        for name, forum, question, options in cases:
            n = runs if forum.characters else list_runs
            met, not_met, labels, misses = outcomes(forum, n, **options)
            shares = (met / n, not_met / n, 1 - misses / n)
            yield [name, question, n, *(f"{share:.1%}" for share in shares), f"{labels:.0f}"]

    columns = ["Comments", "Truth", "Runs", "Met", "Not met", "Least coverage", "Labels"]
    show("Verdicts on spans", columns, rows())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
