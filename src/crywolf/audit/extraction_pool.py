"""A pool of texts with a model's spans, cut into strata."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from crywolf.audit.pool import Pool
from crywolf.audit.rounds import rings
from crywolf.errors import CrywolfError, listing, option
from crywolf.results.arrays import Floats, Ints
from crywolf.tables.cells import id_codes
from crywolf.tables.hashing import keyed_hash, mix
from crywolf.tables.heuristics import read_heuristics
from crywolf.tables.roles import Columns
from crywolf.tables.scores import Scores
from crywolf.tables.sources import by_item, read_table
from crywolf.tables.span_columns import item_column, read_texts
from crywolf.tables.spans import Span, read_spans
from crywolf.tables.usable import own_groups, require_rows

# Saved states depend on the strata, so these must not change.
_SPAN_COUNTS = [2, 4, 10]
_BANDS, _RINGS = 3, 5
_LABELS_PER_BAND = 40
FLAGGED = (len(_SPAN_COUNTS) + 1) * _BANDS
"""So many strata hold items with a predicted span. The rings and the heuristics' strata follow."""


class SpanPool:
    """`counts` has the number of spans that the model predicts in each item, at its threshold."""

    def __init__(
        self,
        predictions: object,
        items: object,
        *,
        threshold: float | None,
        seed: int,
        likely: Mapping[str, object] | None,
        columns: Columns | None,
        item_columns: Columns | None,
    ) -> None:
        sheet = read_table(by_item(items, "text"), columns=item_columns, name="the items")
        require_rows(sheet.account)
        self.texts = read_texts(sheet)
        spans = read_spans(predictions, self.texts, columns=columns)
        self._kept = _acted_on(spans.frame, threshold)
        rows = self.texts.select("item")
        for facts in (
            spans.frame.group_by("item").agg(pl.col("score").max()),
            self._kept.group_by("item").len(),
        ):
            rows = rows.join(facts, on="item", how="left", maintain_order="left")
        self.counts: Ints = rows["len"].fill_null(0).to_numpy().astype(np.intp)
        groups = sheet.find("group")
        if groups is not None:
            groups = groups.filter(item_column(sheet).is_first_distinct())
        scores = Scores(
            values=rows["score"].fill_null(-np.inf).to_numpy(),
            account=sheet.account.without(sheet.frame.height - rows.height, "repeated"),
            items=rows["item"],
            groups=None if groups is None else own_groups(id_codes(groups)[0]),
        )
        picks = read_heuristics(likely, scores, sheet, None) if likely else {}
        self.pool = Pool(scores, dict(sorted(picks.items())), seed)
        self.inputs = (scores.account, spans.account)
        self.has_links = self._kept["link"].is_not_null().any()
        self._spans = replace(spans, frame=self._kept)

    @property
    def strata(self) -> int:
        return FLAGGED + _RINGS + len(self.pool.picks)

    def codes(self, budget: int) -> Ints:
        """Flagged items go by their spans' number and best score; others by heuristic or ring."""
        scores, flagged = self.pool.scores, self.counts > 0
        most = min(1 + budget // _LABELS_PER_BAND, _RINGS)
        codes = FLAGGED + rings(np.where(flagged, np.inf, scores), int(flagged.sum()), most)
        for number, picked in reversed(list(enumerate(self.pool.picks.values()))):
            codes[picked] = FLAGGED + _RINGS + number
        kinds = np.searchsorted(_SPAN_COUNTS, self.counts, side="right")
        for kind in np.unique(kinds[flagged]):
            rows = np.flatnonzero(flagged & (kinds == kind))
            labels = min(budget * len(rows) // flagged.sum(), len(rows))
            bands = np.clip(labels // _LABELS_PER_BAND, 1, _BANDS)
            edges = np.sort(scores[rows])[np.arange(1, bands) * len(rows) // bands]
            codes[rows] = kind * _BANDS + np.searchsorted(edges, scores[rows], side="right")
        return codes

    def weights(self, codes: Ints, *, only_precision: bool) -> Floats:
        """Each stratum's share of the labels. Up to half go to looking for missed spans."""
        sizes = np.bincount(codes, minlength=self.strata)
        spans = np.sqrt(sizes * np.bincount(codes, self.counts, self.strata))[:FLAGGED]
        rest = np.sqrt(sizes[FLAGGED:])
        share = 0 if only_precision else min(0.5, sizes[FLAGGED:].sum() / sizes.sum())
        return np.append(
            (1 - share) * spans / max(spans.sum(), 1), share * rest / max(rest.sum(), 1)
        )

    def predicted(self, items: Sequence[str]) -> dict[str, tuple[Span, ...]]:
        """The spans that the model acts on in each of these items."""
        rows = self._kept.filter(pl.col("item").is_in(list(items)))
        return dict.fromkeys(items, ()) | replace(self._spans, frame=rows).by_item()

    def fingerprint(self, codes: Ints) -> str:
        texts = keyed_hash(self.texts["item"], seed=0) + keyed_hash(self.texts["text"], seed=1)
        parts = pl.concat_str("item", "start", "end", "link", separator=" ", ignore_nulls=True)
        spans = keyed_hash(self._kept.select(parts).to_series(), seed=2)
        return f"{int(np.append(mix(mix(texts) + codes.astype(np.uint64)), spans).sum()):016x}"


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
