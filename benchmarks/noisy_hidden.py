"""`hidden_positives` beside pulearn's Elkan-Noto: python -m benchmarks.noisy_hidden [SET]

Each run hides 70 to 80% of the positives at random in three quarters of a set, and measures F1
against the true labels of the other quarter.
"""

import sys

import numpy as np
from pulearn import ElkanotoPuClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import crywolf as cw
from benchmarks.measure import DATA, show
from crywolf.data.features import read_features
from crywolf.learn.features import encode

SETS = {
    "sms_spam": ("pools/sms_spam/pool.parquet", ["1"] * 6),
    "mammography": ("pools/mammography/pool.parquet", ["1"] * 10),
    "landsat": ("classes/landsat/items.parquet", None),
}


def models(texts, **options):
    yield from (LogisticRegression(C=c, max_iter=500, **options) for c in (1, 10, 100))
    if not texts:
        yield RandomForestClassifier(50, min_samples_leaf=5, random_state=0, **options)


def one_run(table, matrix, truth, seed):
    rng = np.random.default_rng(100 + seed)
    test, train = np.split(rng.permutation(len(truth)), [len(truth) // 4])
    found = (truth[train] & (rng.random(len(train)) < rng.uniform(0.2, 0.3))).astype(int)
    texts, real = table.texts is not None, truth[train].mean()
    raw = table.texts if texts else table.numbers
    ours = cw.hidden_positives(raw[train], found, assume_random=True)
    # pulearn takes no sparse matrix, so it gets row numbers and the model looks them up.
    lookup = FunctionTransformer(lambda rows: matrix[rows[:, 0]])
    peers = (ElkanotoPuClassifier(make_pipeline(lookup, m), 0.2, seed) for m in models(texts))
    fits = [peer.fit(train[:, None], found) for peer in peers]

    def f1_of(**options):
        trained = (model.fit(matrix[train], found) for model in models(texts, **options))
        return [f1_score(truth[test], model.predict(matrix[test])) for model in trained]

    return {
        "ours": abs(ours.prevalence.value / real - 1),
        "theirs": [abs(min(1, found.mean() / fit.c) / real - 1) for fit in fits],
        "missed": not ours.prevalence.low <= real <= ours.prevalence.high,
        "f1": f1_score(truth[test], ours.classifier.predict(raw[test])),
        "given": f1_of(),
        "balanced": f1_of(class_weight="balanced"),
    }


def rows():
    for name in sys.argv[1:] or SETS:
        path, positives = SETS[name]
        table = read_features(DATA / path)
        matrix = encode(table)[0]
        runs = [
            one_run(table, matrix, table.labels == table.classes.index(positive), seed)
            for seed, positive in enumerate(positives or table.classes)
        ]
        mean = {key: np.mean([run[key] for run in runs], axis=0) for key in runs[0]}
        yield (
            name,
            f"{mean['ours']:.1%}",
            f"{mean['theirs'].min():.1%}",
            f"{sum(run['missed'] for run in runs)} of {len(runs)}",
            *(f"{mean[key].max():.2f}" for key in ("f1", "given", "balanced")),
        )


if __name__ == "__main__":
    head = ("Set", "Error", "Elkan-Noto's", "Interval missed", "F1", "As given", "Class-weighted")
    show("Mean relative error of the prevalence, and F1; peers at their best model", head, rows())
