"""Tables whose columns the first release read in another way.

Under that release, `python -m tests.jobs.old_roles` saved an audit of each, and its next draws.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl

import crywolf as cw

SAVED = Path(__file__).with_name("fixtures") / "old_roles.json"
_ROWS = np.arange(200)
_PLAIN = pl.DataFrame({"item": [f"i{n}" for n in _ROWS], "score": _ROWS / 200})
_CLASSES = pl.Series(["spam", "ok", "hate", "ok"] * 50)
TABLES = {
    "training rows": _PLAIN.with_columns(dataset=pl.Series(["train", "test"] * 100)),
    "a flag that could mark them": _PLAIN.with_columns(is_test=_ROWS % 2),
    "a weight": _PLAIN.with_columns(weight=2.5),
    "parents with a prefix": _PLAIN.with_columns(parent="t1_" + pl.col("item").shift(1)),
    "a confidence": _PLAIN.rename({"score": "confidence"}).with_columns(prediction=_CLASSES),
    "a confidence named score": _PLAIN.with_columns(prediction=_CLASSES),
    "probabilities": _PLAIN.select(
        "item",
        prob_ok=1 - pl.col("score"),
        prob_spam="score",
        pred=pl.Series(np.where(_ROWS < 100, "ok", "spam")),
    ),
}

if __name__ == "__main__":
    lines = []
    for name, table in TABLES.items():
        audit = cw.Audit(table, threshold=0.5, only_precision=True, positive="spam")
        audit.tell(audit.ask(2), ["spam", "ok"])
        lines.append(f'"{name}": {json.dumps([audit.to_dict(), audit.ask(5).tolist()])}')
    SAVED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
