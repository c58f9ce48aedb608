"""DuckDB. Column names in this SQL are always crywolf's own, never the user's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import narwhals as nw
import polars as pl

from crywolf.data.engines.engine import LOW, SPREAD, TOP, Engine, Frame, LazyScores
from crywolf.data.engines.polars import Polars
from crywolf.data.hashing import MIX_STEPS, hash_key

_NIBBLES = f"{0x0F0F0F0F0F0F0F0F}::UBIGINT"


class DuckDB(Engine):
    name = "DuckDB"

    def renamed(self, native: Any, names: Sequence[str]) -> Frame:
        """A collation would make `a0` and `A0` one id."""
        exact = [' COLLATE "binary"' * (str(kind) == "VARCHAR") for kind in native.types]
        columns = (f"#{at + 1}{exact[at]} AS {name}" for at, name in enumerate(names))
        return _selected(native, ", ".join(columns))

    def with_hash(self, frame: Frame, column: str, *, seed: int, purpose: str) -> Frame:
        key, text = f"{hash_key(seed, purpose)}::UHUGEINT", f'"{column}"::VARCHAR'
        # Reversing a word's hex digits reverses its bytes, and swaps the halves of each.
        word = _let(
            f"('0x' || reverse(substr(hex({text}), 2 * byte + 1, 16)))::UBIGINT",
            f"((named & {_NIBBLES}) * 16) | ((named >> 4) & {_NIBBLES})",
        )
        words = f"list_transform(range(0, strlen({text}), 8), lambda byte: {word})"
        start = _mix(_wrapped(f"strlen({text})::UHUGEINT + {key}"))
        state = f"list_reduce({words}, lambda state, word: {_mix('xor(state, word)')}, {start})"
        whole = _mix(_wrapped(f"{state}::UHUGEINT + {key}"))
        hashed = frame.to_native().select(f"*, {whole} AS whole")
        parts = f"(whole >> 11)::BIGINT AS {TOP}, (whole & 2047)::BIGINT AS {LOW}"
        return _selected(hashed, f"* EXCLUDE (whole), {parts}")

    def for_hashing(self, scores: LazyScores) -> LazyScores:
        """Streaming a row to polars and hashing it there takes a sixth of the time of that SQL."""
        frame = nw.from_native(self.local(scores.frame.to_native()))
        return replace(scores, frame=frame, engine=Polars())

    def with_spread(self, frame: Frame, column: str, among: int) -> Frame:
        return _selected(frame.to_native(), f'*, (hash("{column}") % {among})::BIGINT AS {SPREAD}')

    def with_positions(self, frame: Frame, name: str) -> Frame:
        return _selected(frame.to_native(), f"*, row_number() OVER () - 1 AS {name}")

    def stripped(self, text: nw.Expr, spaces: str) -> nw.Expr:
        """Finding the few texts with a space takes a quarter of the time of trimming them all."""
        trimmed = super().stripped(text, spaces)
        return nw.when(text.str.contains(f"[{spaces}]")).then(trimmed).otherwise(text)

    def local(self, native: Any) -> pl.LazyFrame:
        rows: pl.LazyFrame = native.pl(lazy=True)
        return rows


def _selected(relation: Any, columns: str) -> Frame:
    frame: Frame = nw.from_native(relation.select(columns))
    return frame


def _let(value: str, body: str) -> str:
    """`body` with a value in it as `named`, which is worked out once however often it is used."""
    return f"list_transform([{value}], lambda named: {body})[1]"


def _wrapped(wide: str) -> str:
    """DuckDB refuses to overflow, so sums and products are made in 128 bits and then cut."""
    return f"(({wide}) & {2**64 - 1}::UHUGEINT)::UBIGINT"


def _mix(state: str) -> str:
    for shift, factor in MIX_STEPS:
        state = _let(state, f"xor(named, named >> {shift})")
        state = state if factor == 1 else _wrapped(f"{state}::UHUGEINT * {factor}::UHUGEINT")
    return state


ENGINE = DuckDB()
