"""Time and peak memory at a million ratings, from a table of ratings to the answer.

python -m benchmarks.raters_speed
"""

import warnings

import numpy as np
import pandas as pd

from benchmarks.measure import cost, show

RATINGS, PER_ITEM = 1_000_000, 5
TEAMS = {
    "500 raters, 2 classes": (500, 2, False),
    "500 raters, 5 classes": (500, 5, False),
    "500 raters, 5 classes, text ids": (500, 5, True),
    "5 raters, 2 classes": (5, 2, False),
}


def table(raters, classes, text):
    """Simulated ratings in random order, by raters who are right 55% to 95% of the time."""
    rng, items = np.random.default_rng(0), RATINGS // PER_ITEM
    item = np.repeat(np.arange(items), PER_ITEM)
    steps = (
        np.tile(np.arange(PER_ITEM), items) * rng.integers(1, raters // PER_ITEM + 1, items)[item]
    )
    rater = (rng.integers(raters, size=items)[item] + steps) % raters
    wrong = rng.random(RATINGS) > rng.uniform(0.55, 0.95, raters)[rater]
    label = rng.integers(classes, size=items)[item] + wrong * rng.integers(1, classes, RATINGS)
    frame = pd.DataFrame({"task": item, "worker": rater, "label": label % classes})
    if text:
        frame = frame.assign(
            task="t" + frame.task.astype(str), worker="w" + frame.worker.astype(str)
        )
    return frame.sample(frac=1, random_state=0, ignore_index=True)


def warmed(call, team):
    """Run once on a few rows, so that no library is charged for its imports."""
    frame = table(*team)
    call(frame.head(5000))
    return lambda: call(frame)


def our_labels(team, method):
    from crywolf.raters.consensus import consensus

    return warmed(lambda frame: consensus(frame, method=method).items, team)


def crowd_kit(team):
    from crowdkit.aggregation import DawidSkene

    warnings.filterwarnings("ignore", module="crowdkit")
    return warmed(lambda frame: DawidSkene().fit_predict(frame), team)


def our_alpha(team):
    from crywolf.raters.agreement import agreement

    return warmed(lambda frame: agreement(frame).alpha, team)


def alpha_from_matrix(team):
    """The package's usual input, raters by items, which is built outside the clock."""
    import krippendorff

    matrix = table(*team).pivot(index="worker", columns="task", values="label").to_numpy(np.float32)
    return lambda: krippendorff.alpha(matrix, level_of_measurement="nominal")


def alpha_from_pivot(team):
    """The usual route from a table."""
    import krippendorff

    def alpha(frame):
        matrix = frame.pivot(index="worker", columns="task", values="label").to_numpy(float)
        return krippendorff.alpha(matrix, level_of_measurement="nominal")

    return warmed(alpha, team)


def alpha_from_counts(team):
    """The package's fastest route from a table: count the labels with NumPy first."""
    import krippendorff

    def alpha(frame):
        (item, items), (label, labels) = pd.factorize(frame.task), pd.factorize(frame.label)
        counts = np.bincount(item * len(labels) + label, minlength=len(items) * len(labels))
        counts = counts.reshape(len(items), -1)
        return krippendorff.alpha(value_counts=counts, level_of_measurement="nominal")

    return warmed(alpha, team)


def row(name, peer, ours, theirs):
    figures = [f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (ours, theirs)]
    return [name, peer, *figures, f"{theirs[0] / ours[0]:.1f}x"]


def main():
    labels, alphas = [], []
    routes = {
        "the table, pivoted": alpha_from_pivot,
        "a ready matrix": alpha_from_matrix,
        "the table, counted": alpha_from_counts,
    }
    for name, team in TEAMS.items():
        theirs = cost(crowd_kit, team, repeats=1)
        for method in ("dawid_skene", "auto"):
            labels.append(row(name, f"`{method}`", cost(our_labels, team, method), theirs))
        ours = cost(our_alpha, team)
        for route, peer in routes.items():
            alphas.append(row(name, route, ours, cost(peer, team, repeats=2)))
    show("Consensus", ["Ratings", "Method", "crywolf", "crowd-kit", "Speed"], labels)
    show("Alpha", ["Ratings", "Peer's input", "crywolf", "krippendorff", "Speed"], alphas)


if __name__ == "__main__":
    main()
