"""Saving an expert's time: the search, new classes, wrong labels and hidden positives."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.speed.case import Case

ITEMS, GIVEN = "items.parquet", "given.parquet"


def write_texts(rows, rng, length=40):
    """Words by Zipf's law. The positives use a few of them more, and half were marked."""
    positive = rng.random(rows) < rng.uniform(0.1, 0.2)
    words = (30_000 ** rng.random((rows, length))).astype(int)
    topical = positive[:, None] & (rng.random(words.shape) < 4 / length)
    words[topical] = rng.integers(100, 130, topical.sum())
    spelt = pl.Series(
        ["".join(rng.choice([*"etaoinshrdlu"], n)) for n in rng.integers(2, 9, 30_000)]
    )
    spelt[100] = "trial"
    texts = spelt.gather(words.ravel()).reshape(words.shape).arr.join(" ")
    marked = positive & (rng.random(rows) < 0.5)
    pl.DataFrame({"text": texts, "label": marked}).with_row_index("item").write_parquet(ITEMS)


def write_lengths(length, rng):
    write_texts(1000, rng, length)


def write_numbers(rows, rng, classes=5, features=20):
    truth = rng.integers(classes, size=rows)
    centres = rng.normal(0, 3 / features**0.5, (classes, features))
    table = pl.DataFrame(centres[truth] + rng.standard_t(8, (rows, features)))
    labels = np.where(rng.random(rows) < 0.1, rng.permutation(truth), truth)
    table.with_columns(label=labels).with_row_index("item").write_parquet(ITEMS)
    pl.DataFrame({"a": [0, 1], "b": [0, 2], "wish": [-1, 1]}).write_csv("matrix.csv")


def write_classes(classes, rng):
    write_numbers(2000, rng, classes=classes)


def write_features(features, rng):
    write_numbers(1000, rng, features=features)


def write_given(rows, rng, classes=10):
    truth = rng.integers(classes, size=rows)
    odds = np.exp(rng.normal(size=(rows, classes)) + 3 * (truth[:, None] == np.arange(classes)))
    table = pl.DataFrame(odds / odds.sum(axis=1, keepdims=True), [f"p_{c}" for c in range(classes)])
    labels = np.where(rng.random(rows) < 0.1, rng.permutation(truth), truth)
    table.with_columns(label=labels).write_parquet(GIVEN)


def write_given_classes(classes, rng):
    write_given(20_000 if classes > 2 else 1000, rng, classes)


def in_project(write, size, rng):
    from crywolf import Project

    write(size, rng)
    with Project.create("crywolf.db", classes=["yes", "no"]) as project:
        project.add_items(pl.read_parquet(ITEMS).drop("label"))


def search_start():
    from crywolf import Search
    from crywolf.jobs.search import views  # noqa: F401

    table = pl.read_parquet(ITEMS)
    return lambda: Search(table, known={0: 1}).ask(10)


def search_batch():
    """With a tenth of the pool read, up to 2,000 items."""
    from crywolf import Search

    table = pl.read_parquet(ITEMS)
    labels = table["label"].to_numpy() == 1
    search = Search(
        table.drop("item"), known=dict(enumerate(labels[: min(len(table) // 10, 2000)]))
    )
    search.ask(10)
    return lambda: search.tell(ids := search.ask(10), labels[ids])


def on_table(name, **options):
    import crywolf
    from crywolf.learn import models  # noqa: F401

    return partial(getattr(crywolf, name), pl.read_parquet(ITEMS), **options)


def matrix_page():
    from crywolf import write_matrix_page

    return partial(write_matrix_page, on_table("redefine_classes")(), "matrix.html")


def certified():
    """A quick model, so that the time is mostly that of the folds and the threshold."""
    from sklearn.naive_bayes import GaussianNB

    from crywolf.automl.sklearn import CertifiedClassifier

    table = pl.read_parquet(ITEMS)
    features, labels = table.drop("item", "label").to_numpy(), table["label"].to_numpy() == 0
    return partial(CertifiedClassifier(GaussianNB(), precision=0.5).fit, features, labels)


def terms():
    from crywolf.learn import models  # noqa: F401
    from crywolf.learn.features import Terms, runs_of_letters, words_and_pairs

    texts = pl.read_parquet(ITEMS)["text"]
    return lambda: [Terms.of(texts, counter) for counter in (words_and_pairs, runs_of_letters)]


def their_terms():
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = pl.read_parquet(ITEMS)["text"].to_list()
    kinds = {"ngram_range": (1, 2)}, {"ngram_range": (2, 5), "analyzer": "char_wb"}
    return lambda: [HashingVectorizer(**kind).transform(texts) for kind in kinds]


def write_topics(classes, rng):
    write_texts(3000, rng)
    table = pl.read_parquet(ITEMS)
    label = rng.integers(classes, size=3000)
    hint = np.where(rng.random(3000) < 0.7, label, rng.permutation(label))
    table.with_columns(
        label=label, text=pl.format("{} topic{}", "text", pl.Series(hint))
    ).write_parquet(ITEMS)


def folds(by_scikit_learn=False):
    """A regression for each class and fold, with and without scales on the terms."""
    from sklearn.linear_model import LogisticRegression

    from crywolf.data.features import read_features
    from crywolf.learn.features import encode
    from crywolf.learn.models import logistic_scores

    table = read_features(ITEMS)
    matrix = encode(table, letters=True)[0]
    taught = np.tile(np.arange(len(table))[:, None] % 5 != np.arange(5), 2)
    scales = np.ones((matrix.shape[1], 10), np.float32)
    sides = [table.labels == code for code in range(len(table.classes))]
    model = LogisticRegression(C=3, solver="liblinear", dual=True, tol=1)  # Its fastest here.
    if by_scikit_learn:
        return lambda: [model.fit(matrix[rows], s[rows]) for s in sides for rows in taught.T]
    return lambda: [logistic_scores(matrix, scales, s[:, None], 3 * taught) for s in sides]


def given():
    table = pl.read_parquet(GIVEN)
    return table["label"].to_numpy(), table.drop("label").to_numpy(order="c")


def suspects():
    from crywolf import suspects

    return partial(suspects, *given())


def their_suspects():
    from cleanlab.filter import find_label_issues

    return partial(
        find_label_issues, *given(), return_indices_ranked_by="self_confidence", n_jobs=1
    )


def their_suspects_in_texts():
    from cleanlab.classification import CleanLearning
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    table = pl.read_parquet(ITEMS)
    terms = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    peer = CleanLearning(LogisticRegression(C=4), find_label_issues_kwargs={"n_jobs": 1})
    labels = table["label"].to_numpy().astype(int)
    return lambda: peer.find_label_issues(terms.fit_transform(table["text"]), labels)


def _cases(name, inputs, **ways):
    """One case for each of the `inputs`: what grows, the small and usual sizes, and the writer."""
    keys = "grows", "small", "usual", "write"
    return [Case(name=name, **dict(zip(keys, each, strict=True)), **ways) for each in inputs]


_TEXTS, _LENGTHS = ("texts", 500, 3000, write_texts), ("words a text", 20, 200, write_lengths)
_ROWS = "rows of numbers", 500, 5000, write_numbers
_CLASSES, _FEATURES = ("classes", 3, 8, write_classes), ("features", 5, 20, write_features)
_CLEANLAB = {"peer_name": "cleanlab"}
CASES = [
    *_cases(
        "counting terms",
        [_TEXTS],
        library=terms,
        peer=their_terms,
        peer_name="scikit-learn's HashingVectorizer",
    ),
    *_cases(
        "fitting folds",
        [("classes", 2, 5, write_topics)],
        library=folds,
        peer=partial(folds, by_scikit_learn=True),
        peer_name="scikit-learn's liblinear",
    ),
    *_cases(
        "search, start",
        [(*each[:3], partial(in_project, each[3])) for each in (_TEXTS, _LENGTHS)],
        library=search_start,
        command="search --keyword trial",
    ),
    *_cases("search, each batch", [_TEXTS, _ROWS], library=search_batch),
    *_cases(
        "search, replayed once",
        [("texts", 200, 300, write_texts)],
        library=partial(on_table, "simulate_search", strategies="mix", runs=1),
        command=f"search {ITEMS} --simulate --strategy mix --runs 1",
    ),
    *_cases("a certified classifier", [_ROWS], library=certified),
    *_cases(
        "the page of classes",
        [_CLASSES],
        library=matrix_page,
        command=f"classes {ITEMS} --page matrix.html",
    ),
    *_cases(
        "classes",
        [_ROWS, _CLASSES, _FEATURES],
        library=partial(on_table, "redefine_classes", constraints="matrix.csv"),
        command=f"classes {ITEMS} --matrix matrix.csv",
    ),
    *_cases(
        "suspects, given probabilities",
        [("rows", 1000, 10**5, write_given), ("classes", 2, 20, write_given_classes)],
        library=suspects,
        command=f"suspects {GIVEN}",
        peer=their_suspects,
        **_CLEANLAB,
    ),
    *_cases(
        "suspects, from texts",
        [_TEXTS],
        library=partial(on_table, "suspects"),
        command=f"suspects {ITEMS}",
        peer=their_suspects_in_texts,
        **_CLEANLAB,
    ),
    *_cases(
        "suspects, from numbers",
        [("rows", 500, 1000, write_numbers), _CLASSES],
        command=f"suspects {ITEMS}",
    ),
    *_cases(
        "hidden",
        [_TEXTS, _LENGTHS],
        library=partial(on_table, "hidden_positives"),
        command=f"hidden {ITEMS}",
    ),
    *_cases("hidden", [_FEATURES], command=f"hidden {ITEMS} --positive 1"),
]
