"""A pool of texts with the spans of one or two models, cut into strata."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crywolf.data.cells import id_codes, item_column, one_row_each
from crywolf.data.groups import group_columns, group_names, parent_ids, without_decimals
from crywolf.data.hashing import keyed_hash, mix
from crywolf.data.offsets import Span
from crywolf.data.roles import Columns
from crywolf.data.scores import Need, Scores
from crywolf.data.scores.heuristics import read_heuristics
from crywolf.data.scores.rows import TRAINED, narrowed
from crywolf.data.sheet import Sheet
from crywolf.data.sources import by_item, read_table
from crywolf.data.spans import checked_spans, read_texts, span_column, span_sheet
from crywolf.data.table import MemoryTable
from crywolf.errors import CrywolfError, listing, option
from crywolf.jobs.design import ExtractionDesign, SpanComparisonDesign
from crywolf.jobs.pool import Pool, decoded, rings
from crywolf.results import Account
from crywolf.results.arrays import Floats, Ints
from crywolf.stats.stratified import ratio

# These are judgements. Saved states depend on the strata, so they must not change.
SPAN_COUNTS = [2, 4, 10]
_BANDS, _RINGS = 3, 5
"""The most bands of score among items with spans, and the most rings among those without."""
_LABELS_PER_BAND = 40
"""A further band or ring is cut for each so many answers."""
_LONG = 0.95
"""Texts above this quantile of length, or of breaks, are a stratum of their own."""
_BREAKS = r"[\n,;|•\u3001\uff0c\uff1b]"
"""What parts the entries of a list."""
FLAGGED = (len(SPAN_COUNTS) + 1) * _BANDS
"""So many strata hold items with a predicted span. Rings, heuristics and likely lists follow."""


class Predicted:
    """The spans that one model acts on, with each item's number of them and its best score."""

    def __init__(
        self, sheet: Sheet, threshold: float | None, every: pl.DataFrame, unseen: pl.DataFrame
    ) -> None:
        spans = checked_spans(sheet, every)
        kept = spans.frame.join(unseen, "item", "semi", maintain_order="left")
        roles = {role: span_column(sheet, role) for role in ("start", "end", "link", "quote")}
        played = sheet.accounted(item=sheet.ids(), **roles, score=sheet.find("score")).roles
        account = spans.account.without(spans.frame.height - kept.height, TRAINED)
        spans = replace(spans, frame=kept)
        self.frame, self.account = _acted_on(kept, threshold), replace(account, roles=played)
        self.counts = per_item(unseen, self.frame, pl.len(), 0).astype(np.intp)
        self.scores: Floats = per_item(unseen, kept, pl.col("score").max(), -np.inf)
        self.has_links = self.frame["link"].is_not_null().any()
        self._spans, self._found = spans, dict[str, tuple[Span, ...]]()

    def of(self, items: Sequence[str]) -> list[tuple[Span, ...]]:
        """The spans in each of these items."""
        if new := [item for item in items if item not in self._found]:
            rows = self.frame.filter(pl.col("item").is_in(new))
            self._found |= dict.fromkeys(new, ()) | replace(self._spans, frame=rows).by_item()
        return [self._found[item] for item in items]

    def hashes(self, seed: int) -> NDArray[np.uint64]:
        parts = pl.concat_str("item", "start", "end", "link", separator=" ", ignore_nulls=True)
        return keyed_hash(self.frame.select(parts).to_series(), seed=seed)


class SpanPool(Pool):
    """`texts` are those of `every` item that are not marked as training data. `counts` has the
    most spans that any of the `models` predicts in each."""

    def __init__(
        self,
        design: ExtractionDesign | SpanComparisonDesign,
        predictions: Sequence[object],
        items: object,
        likely: Mapping[str, object] | None,
        columns: Columns | None,
        item_columns: Columns | None,
        encoding: str | None,
    ) -> None:
        sheet, account, groups = self._read_items(items, item_columns, encoding)
        sheets = (span_sheet(decoded(each, encoding), columns, "the spans") for each in predictions)
        self.models = [
            Predicted(spans, threshold, self.every, self.texts)
            for spans, threshold in zip(sheets, design.thresholds, strict=True)
        ]
        self.counts: Ints = np.max([model.counts for model in self.models], axis=0)
        self._lengths = self.texts["text"].str.len_chars().to_numpy()
        self.usual_length = max(round(self._lengths.mean()), 1)
        self.room: Floats = np.maximum(self._lengths / self.usual_length, 1)
        """Each text's length in usual lengths, and at least one."""
        scores = Scores(
            values=np.max([model.scores for model in self.models], axis=0),
            account=account,
            items=self.texts["item"],
            groups=groups,
        )
        picks = read_heuristics(likely, scores, sheet, None) if likely else {}
        super().__init__(scores, dict(sorted(picks.items())), design.seed)
        self.inputs = (scores.account, *(model.account for model in self.models))
        if design.judges_links and not all(model.has_links for model in self.models):
            raise CrywolfError(
                f"The stage {design.stage} judges links, and a model gives none.",
                f"Add a link column to its spans, or leave out {option('stage')}.",
            )

    def _read_items(
        self, items: object, columns: Columns | None, encoding: str | None
    ) -> tuple[Sheet, Account, Ints | None]:
        source, columns = by_item(items, "text"), {"model": None, **(columns or {})}
        whole = read_table(source, columns=columns, name="the items", encoding=encoding)
        table, played = narrowed(MemoryTable(whole), {}, Need())
        sheet, self.every = table.head, read_texts(whole)
        self.texts, groups = read_texts(sheet) if played else self.every, None
        if (names := group_names(sheet)) is not None:
            facts = pl.DataFrame({"item": item_column(sheet), "group": parent_ids(sheet, names)})
            own = pl.coalesce("group", without_decimals(self.texts["item"]))
            groups = id_codes(one_row_each(sheet, facts).select(own).to_series())[0]
        roles: dict[str, pl.Series | str] = {**played, **group_columns(sheet)}
        account = sheet.accounted(item=sheet.ids(), text=sheet.require("text"), **roles)
        return sheet, account.without(sheet.frame.height - self.texts.height, "repeated"), groups

    @property
    def strata(self) -> int:
        return FLAGGED + _RINGS + len(self.picks) + 1

    def codes(self, budget: int) -> Ints:
        """Flagged items go by their spans' number and best score; others as FLAGGED says."""
        scores, flagged = self.scores, self.counts > 0
        most = min(1 + budget // _LABELS_PER_BAND, _RINGS)
        codes = FLAGGED + rings(np.where(flagged, np.inf, scores), int(flagged.sum()), most)
        # A few long texts and lists can hold much of what a model misses.
        for size in (self._lengths, self.texts["text"].str.count_matches(_BREAKS).to_numpy()):
            codes[size > np.quantile(size, _LONG, method="higher")] = self.strata - 1
        for number, picked in reversed(list(enumerate(self.picks.values()))):
            codes[picked] = FLAGGED + _RINGS + number
        kinds = np.searchsorted(SPAN_COUNTS, self.counts, side="right")
        for kind in np.unique(kinds[flagged]):
            rows = np.flatnonzero(flagged & (kinds == kind))
            labels = min(budget * len(rows) // flagged.sum(), len(rows))
            bands = np.clip(labels // _LABELS_PER_BAND, 1, _BANDS)
            edges = np.sort(scores[rows])[np.arange(1, bands) * len(rows) // bands]
            codes[rows] = kind * _BANDS + np.searchsorted(edges, scores[rows], side="right")
        return codes

    def weights(self, codes: Ints, searching: float) -> Floats:
        """Each stratum's share of the labels. Up to `searching` go to items with no span."""
        sizes = np.bincount(codes, minlength=self.strata)[: self.strata]
        spans = np.sqrt(sizes[:FLAGGED] * np.bincount(codes, self.counts, self.strata)[:FLAGGED])
        rest = np.sqrt(sizes[FLAGGED:])
        share = min(searching, sizes[FLAGGED:].sum() / max(sizes.sum(), 1))
        return np.append(
            (1 - share) * spans / max(spans.sum(), 1), share * rest / max(rest.sum(), 1)
        )

    def fingerprint(self, codes: Ints) -> str:
        texts = keyed_hash(self.texts["item"], seed=0) + keyed_hash(self.texts["text"], seed=1)
        spans = np.concatenate([each.hashes(2 + at) for at, each in enumerate(self.models)])
        return f"{int(np.append(mix(mix(texts) + codes.astype(np.uint64)), spans).sum()):016x}"


def per_item(texts: pl.DataFrame, spans: pl.DataFrame, fact: pl.Expr, usual: float) -> NDArray[Any]:
    """A fact about each item's spans, in the order of `texts`; `usual` where it has none."""
    facts = spans.group_by("item").agg(fact=fact)
    rows = texts.select("item").join(facts, on="item", how="left", maintain_order="left")
    return rows["fact"].fill_null(usual).to_numpy()


def typical(codes: Ints, counts: Ints, strata: int) -> Floats:
    """By stratum, how many spans there are in the item of a span picked at random."""
    squares, spans = (np.bincount(codes, counts**power, strata) * 1.0 for power in (2, 1))
    return ratio(squares, spans)


def _acted_on(frame: pl.DataFrame, threshold: float | None) -> pl.DataFrame:
    spans = frame.drop_nulls("start")
    if threshold is None:
        return spans
    if len(blank := spans.filter(pl.col("score").is_null())):
        raise CrywolfError(
            f"A span of the item {listing([blank['item'][0]])} has no score.",
            f"Give every span a score, or leave out {option('threshold')} to count them all.",
        )
    return spans.filter(pl.Series(spans["score"].to_numpy() >= threshold))
