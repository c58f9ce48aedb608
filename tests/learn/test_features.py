import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import crywolf as cw
from crywolf.learn import features
from crywolf.learn.features import Terms, runs_of_letters, words_and_pairs
from tests.jobs.search.pools import messages

TEXTS = pl.Series(["", "The cat sat. The CAT!", "the café sat", "...", "cats\nsat down", " "])


@pytest.mark.parametrize("at_once", [10, 10**6])
@pytest.mark.parametrize(
    ("counter", "options"),
    [
        (words_and_pairs, {"ngram_range": (1, 2), "token_pattern": r"\w+"}),
        (runs_of_letters, {"ngram_range": (2, 5), "analyzer": "char_wb"}),
    ],
)
def test_texts_are_as_alike_as_scikit_learn_has_them(counter, options, at_once, monkeypatch):
    monkeypatch.setattr(features, "_CHARACTERS_AT_ONCE", at_once)
    ours, found = Terms.of(TEXTS, counter)
    theirs = TfidfVectorizer(sublinear_tf=True, **options).fit_transform(TEXTS)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)
    assert abs(found.transform(TEXTS.reverse())[::-1] - ours).max() < 1e-6
    assert found.transform(pl.Series(["", "zzz"])).nnz == 0


def test_rare_terms_go_and_words_keep_their_names():
    matrix, found = Terms.of(TEXTS, words_and_pairs, fewest=2)
    holders = {word: matrix[:, column].nnz for column, word in found.words(TEXTS).items()}
    assert holders == {"the": 2, "sat": 3}


def test_a_script_without_spaces_is_read_by_the_character():
    matrix, _ = Terms.of(pl.Series(["我要退款", "请退款吧", "谢谢"]), words_and_pairs)
    alike = (matrix @ matrix.T).toarray()
    assert alike[0, 1] > alike[0, 2] == 0


@pytest.mark.parametrize("learn", [cw.suspects, cw.hidden_positives, cw.Search])
def test_too_much_text_is_refused(learn, monkeypatch):
    monkeypatch.setattr(features, "MOST_TEXT_BYTES", 1000)
    with pytest.raises(cw.CrywolfError, match="the limit is 1,000"):
        learn(dict(zip(("text", "label"), messages(), strict=True)))


def test_scikit_learn_is_imported_only_to_learn():
    code = """
import sys, crywolf as cw
cw.hidden_positives, cw.Search, cw.Project, cw.suspects([0, 1, 1], [0.2, 0.9, 0.1])
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
