"""Sentence embeddings from an ONNX model, on this machine. No text leaves it."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from crywolf.errors import CrywolfError, listing
from crywolf.jobs.design import DEFAULT_MODEL
from crywolf.results.arrays import Floats

# The 8-bit weights come first: they are a quarter of the size and run about twice as fast.
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MOST_TOKENS, _MOST_CHARACTERS = 256, 4_000


def embed(
    texts: Sequence[str],
    model: str = DEFAULT_MODEL,
    *,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Floats:
    """A vector of length 1 for each text: the mean over its first 256 tokens.

    `model` is a folder, or a name on the Hugging Face hub, with `tokenizer.json` and ONNX weights.
    """
    tokenizer, session = _load(model)
    texts = [text[:_MOST_CHARACTERS] for text in texts]
    vectors = dict.fromkeys(texts, np.zeros(0, dtype=np.float32))
    # One text at a time: 8-bit models scale by the largest value in a batch, which would make a
    # vector depend on its neighbours.
    workers = ThreadPoolExecutor(os.cpu_count())
    try:
        made = workers.map(lambda text: _vector(tokenizer, session, text), list(vectors))
        for done, text in enumerate(vectors):
            on_progress(done, len(vectors))
            vectors[text] = next(made)
    finally:
        workers.shutdown(cancel_futures=True)
    return np.array([vectors[text] for text in texts], dtype=np.float32)


def _vector(tokenizer: Any, session: Any, text: str) -> Floats:
    ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
    known = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
    found = session.run(None, {each.name: known[each.name] for each in session.get_inputs()})[0]
    total = found[0] if found.ndim == 2 else found[0].sum(axis=0)
    unit: Floats = total / max(float(np.linalg.norm(total)), 1e-12)
    return unit


def _load(model: str) -> tuple[Any, Any]:
    try:
        import huggingface_hub  # noqa: F401
        import onnxruntime
        from tokenizers import Tokenizer, Truncation
    except ImportError as error:
        raise CrywolfError(
            f"Embeddings need {error.name}, which is not installed.",
            "Run: pip install 'crywolf[embeddings]'",
        ) from None
    words, weights = _file(model, ["tokenizer.json"]), _file(model, _WEIGHTS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The texts run side by side instead.
    try:
        tokenizer = Tokenizer.from_file(words)
        session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # Neither library has a base class for its errors.
        raise CrywolfError(
            f"The model {listing([model])} cannot be loaded: {error}",
            "Check that its files are whole.",
        ) from None
    tokenizer.truncation, tokenizer.padding = Truncation(max_length=_MOST_TOKENS), None
    return tokenizer.compile(), session


def _file(model: str, names: Sequence[str]) -> str:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    folder = Path(model).expanduser()
    for name in names:
        if not folder.is_dir():
            try:
                return str(hf_hub_download(model, name))
            except (EntryNotFoundError, OSError, ValueError):
                continue
        if (folder / name).is_file():
            return str(folder / name)
    raise CrywolfError(
        f"Cannot get {' or '.join(names)} of the model {listing([model])}.",
        f"Name a folder, or a model on the Hugging Face hub with ONNX weights, such as "
        f"{DEFAULT_MODEL}. Its first use needs the internet.",
    )
