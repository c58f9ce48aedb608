import sys

import numpy as np
import pytest

import crywolf as cw
from crywolf.jobs.search.embeddings import embed

TEXTS = [f"The train to platform {n} is late" for n in range(30)] + ["My puppy keeps barking", ""]


def test_embeddings_find_what_shares_no_word_with_the_keyword():
    search = cw.Search(TEXTS, keywords="dog", embeddings=True, strategy="top")
    assert 30 in search.ask(2)


def test_row_order_and_long_texts():
    texts = [*TEXTS, "word " * 10_000]
    vectors = embed(texts)
    assert np.array_equal(embed(texts[::-1])[::-1], vectors)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_a_text_has_the_same_vector_alone_and_among_others():
    assert np.array_equal(embed(TEXTS[30:31])[0], embed(TEXTS)[30])


def test_a_folder_without_a_whole_model_is_named(tmp_path):
    with pytest.raises(cw.CrywolfError, match=r"tokenizer\.json"):
        embed(TEXTS, str(tmp_path))
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("half a file")
    with pytest.raises(cw.CrywolfError, match="cannot be loaded"):
        embed(TEXTS, str(tmp_path))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(cw.CrywolfError, match=r"crywolf\[embeddings\]"):
        embed(TEXTS)
