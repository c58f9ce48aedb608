"""A name or a number that is spelt another way gives the clean table's result."""

import unicodedata

import duckdb
import numpy as np
import polars as pl
import pytest

import crywolf as cw

RNG = np.random.default_rng(0)
SCORES = RNG.random(200).round(3)
LABELS = RNG.random(200) < SCORES
CLASSES = ["credit_cards", "small_talk", "banking"]
CHANCES = RNG.dirichlet([0.3] * 3, 200)
TRUE = [RNG.choice(CLASSES, p=row) for row in CHANCES]


@pytest.mark.parametrize("engine", [pl.DataFrame, pl.LazyFrame, duckdb.from_arrow])
def test_a_stratum(engine):
    def recall(names):
        labels = [bool(label) if at % 3 == 0 else None for at, label in enumerate(LABELS)]
        strata = [names[at % 2] if score < 0.5 else "top" for at, score in enumerate(SCORES)]
        table = pl.DataFrame({"score": SCORES, "label": labels, "stratum": strata})
        source = engine(table.to_arrow() if engine is duckdb.from_arrow else table)
        return cw.check(source, threshold=0.5, recall=0.5).recall

    assert recall(["rest", "Rest "]) == recall(["rest", "rest"]) != recall(["a", "A"])


@pytest.mark.parametrize("heading", ["Prob {}", "{}"])
def test_a_class_in_a_heading(heading):
    def accuracy(names):
        return cw.accept({"label": TRUE, **dict(zip(names, CHANCES.T, strict=True))}, accuracy=0.7)

    found = accuracy([heading.format(name.replace("_", " ").title()) for name in CLASSES])
    assert (found.verdict, found.accuracy) == ("met", accuracy(CLASSES).accuracy)


def test_a_class_that_was_predicted():
    def accuracy(names):
        picks = {"prediction": np.array(names)[CHANCES.argmax(1)], "confidence": CHANCES.max(1)}
        return cw.accept({"label": TRUE, **picks}, accuracy=0.7).accuracy

    assert accuracy(["Credit cards", "small-talk", "banking"]) == accuracy(CLASSES)


def test_a_rule():
    names = ["menacé", unicodedata.normalize("NFD", "menacé"), "spam", "\uff53pam"] * 50
    found = cw.rules({"rule": names, "score": SCORES, "label": LABELS}, precision=0.5)
    assert len(found.decisions) == 2


@pytest.mark.parametrize("spelt", [lambda s: str(s).replace(".", ","), "{:.1%}".format])
def test_the_scores_of_a_second_judge(spelt):
    def judges(scores):
        table = {"judge_a": SCORES > 0.7, "judge_b": scores, "label": [*LABELS[:80], *[None] * 120]}
        return cw.prevalence(table, random_sample=True).prevalence.value

    scores = np.clip(0.6 * LABELS + 0.4 * SCORES, 0.011, 0.989).round(2) + 0.001
    assert judges([spelt(score.round(3)) for score in scores]) == pytest.approx(judges(scores))


@pytest.mark.parametrize("analyse", [cw.accept, lambda table: cw.rules(table, precision=0.9)])
def test_an_empty_column_of_labels_is_named_as_the_cause(analyse):
    table = pl.DataFrame({"prob_spam": SCORES, "prob_hate": 1 - SCORES})
    with pytest.raises(cw.CrywolfError, match="has no labels in column 'label'"):
        analyse(table.with_columns(label=pl.lit(None, pl.String)))
