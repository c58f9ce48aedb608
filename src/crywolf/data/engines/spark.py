"""Spark, classic or through Spark Connect. No Python runs on its workers.

Column names in this SQL are always crywolf's own, never the user's.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crywolf.data.engines.engine import LOW, SPREAD, TOP, Engine, Frame, query_errors
from crywolf.data.hashing import MIX_STEPS, hash_key
from crywolf.data.limits import MOST_ROWS, limit
from crywolf.results.arrays import Floats, Ints

_HALF = f"{2**32 - 1}L"
_NIBBLES = f"{0x0F0F0F0F0F0F0F0F}L"
_CHAINED_BYTES = 40


class Spark(Engine):
    name = "Spark"
    most_rows = 50_000
    most_parts = 4_000

    def renamed(self, native: Any, names: Sequence[str]) -> Frame:
        """A collation would make `a0` and `A0` one id."""
        native = native.toDF(*names)
        for name in (name for name, kind in native.dtypes if kind.startswith("string collate")):
            native = native.withColumn(name, native[name].cast("string collate UTF8_BINARY"))
        frame: Frame = nw.from_native(native)
        return frame

    def with_hash(self, frame: Frame, column: str, *, seed: int, purpose: str) -> Frame:
        """Spark compiles a chain of selections, and runs a loop some twenty times slower."""
        key, kept = hash_key(seed, purpose), _quoted(frame.columns)
        text = f"cast(`{column}` AS STRING)"
        native = frame.to_native().selectExpr(
            "*", f"hex({text}) AS digits", f"bigint(octet_length({text})) AS state"
        )
        numbers = frame.collect_schema()[column].is_integer()
        chained = range(0, 24 if numbers else _CHAINED_BYTES, 8)
        chains = [[_plus(key), *_MIX]]
        for byte in chained:
            if byte % 16:  # Two words to a chain, of which the start is one.
                chains.append([])
            steps = _taking(str(byte))
            chains[-1] += [f"if(length(digits) > {2 * byte}, {step}, state)" for step in steps]
        if not numbers:
            loop = reduce(_then, _taking("byte"))
            rest = f"sequence({_CHAINED_BYTES}, int(length(digits) / 2) - 1, 8)"
            looped = f"aggregate({rest}, state, (state, byte) -> {loop})"
            chains.append([f"if(length(digits) > {2 * _CHAINED_BYTES}, {looped}, state)"])
        chains[-1] += [_plus(key), *_MIX]
        for chain in chains:
            for step in chain:
                native = native.selectExpr(*kept, "digits", f"{step} AS state")
            native = _sealed(native, "state")
        parts = f"shiftrightunsigned(state, 11) AS {TOP}", f"state & 2047L AS {LOW}"
        return _with(native, *parts).drop("state", "digits")

    def with_steps(
        self, frame: Frame, column: str, edges: Floats | Ints, values: Mapping[str, Floats | Ints]
    ) -> Frame:
        """A binary search in arrays, since the spelt-out one is too long to be compiled."""
        strides = 2 ** np.arange((len(edges) - 1).bit_length())[::-1]
        listed = _array(np.pad(edges.astype(float), (0, len(edges)), constant_values=np.nan))
        native, kept = frame.to_native().selectExpr("*", "0 AS step"), _quoted(frame.columns)
        for stride in strides:  # To Spark, NaN is above every number.
            reached = f"`{column}` >= {listed}[step + {stride}]"
            native = native.selectExpr(*kept, f"if({reached}, step + {stride}, step) AS step")
        found = (f"{_array(each)}[step] AS {name}" for name, each in values.items())
        return _with(_sealed(native, "step"), *found).drop("step")

    def with_spread(self, frame: Frame, column: str, among: int) -> Frame:
        return _with(frame.to_native(), f"pmod(xxhash64(`{column}`), {among}L) AS {SPREAD}")

    def with_positions(self, frame: Frame, name: str) -> Frame:
        return _with(frame.to_native(), f"monotonically_increasing_id() AS {name}")

    def local(self, native: Any) -> pl.DataFrame:
        with query_errors():
            rows = native.count()
        hint = "Save it in Spark, as sc://HOST:15002#DATABASE.NEW_TABLE."
        limit(rows, MOST_ROWS, "rows to bring from Spark", "The result", hint)
        return self.collect(nw.from_native(native))


def _with(native: Any, *columns: str) -> Frame:
    frame: Frame = nw.from_native(native.selectExpr("*", *columns))
    return frame


def _quoted(names: Sequence[str]) -> list[str]:
    return [f"`{name}`" for name in names]


def _array(values: Floats | Ints) -> str:
    kind = "DOUBLE" if values.dtype.kind == "f" else "BIGINT"
    return f"cast(split('{' '.join(map(repr, values.tolist()))}', ' ') AS ARRAY<{kind}>)"


def _sealed(native: Any, name: str) -> Any:
    """End a chain of selections that works out this column.

    No filter is moved past `explode`, where it would spell out the whole chain. `coalesce` moves
    no rows but starts a new Java method, and Java is ten times slower in one of over 8 KB.
    """
    others = _quoted([each for each in native.columns if each != name])
    return native.selectExpr(*others, f"explode(array({name})) AS {name}").coalesce(2**31 - 1)


def _then(first: str, second: str) -> str:
    """Two steps as one."""
    return f"aggregate(array(0), {first}, (state, unused) -> {second})"


def _taking(byte: str) -> list[str]:
    """The steps that take in the word at this place.

    Reversing its hex digits reverses its bytes and also swaps the halves of each, so the state's
    are swapped to match, and then swapped back.
    """
    swapped = f"shiftleft(state & {_NIBBLES}, 4) | (shiftrightunsigned(state, 4) & {_NIBBLES})"
    word = f"bigint(conv(reverse(substr(digits, 2 * {byte} + 1, 16)), 16, -10))"
    return [f"({swapped}) ^ {word}", swapped, *_MIX]


# Spark refuses to overflow, so sums and products are made from 32-bit halves.


def _joined(high: str, low: str) -> str:
    return f"shiftleft({high} + shiftright({low}, 32), 32) | (({low}) & {_HALF})"


def _plus(term: int) -> str:
    high, low = divmod(term, 2**32)
    return _joined(f"shiftright(state, 32) + {high}L", f"(state & {_HALF}) + {low}L")


def _mixing(shift: int, factor: int) -> str:
    mixed = f"(state ^ shiftrightunsigned(state, {shift}))"
    if factor == 1:
        return mixed
    low = _signed(factor)
    high = _signed((factor - low) >> 32)
    crossed = f"(({mixed} & {_HALF}) * {high}L)", f"(shiftright({mixed}, 32) * {low}L)"
    return _joined(
        " + ".join(f"({each} & {_HALF})" for each in crossed), f"({mixed} & {_HALF}) * {low}L"
    )


def _signed(number: int) -> int:
    """The lowest 32 bits, as a number so small that its product with a half cannot overflow."""
    return (number + 2**31) % 2**32 - 2**31


_MIX = [_mixing(*step) for step in MIX_STEPS]
ENGINE = Spark()
