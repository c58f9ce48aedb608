"""Models and policies chosen on a project's random sample."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

import crywolf as cw
from crywolf.errors import CrywolfError, listing
from crywolf.project import pools
from crywolf.project.analysing import Analysing
from crywolf.project.samples import Sample
from crywolf.store import bulk


class Choosing(Analysing):
    """Each needs an imported random sample or a finished study: an audit's labels were drawn for
    one model and one question. The other options are those of the function of the same name."""

    def band(self, *, model: str | None = None, using: str | None = None, **options: Any) -> Any:
        """A review band for one model."""
        return self._on_sample(cw.band, model, using, {"confidence": None, **options}, promise=True)

    def rank(
        self, *, models: Sequence[str] | None = None, using: str | None = None, **options: Any
    ) -> Any:
        """The project's models, or those named, by bounded F1."""
        with self._database.reading() as connection:
            names = [pools.model_named(connection, name) for name in models or ()]
            names = names or pools.models(connection) or [pools.model_named(connection, None)]
        samples = {name: self._required_sample(name, using, options) for name in names}
        first = samples[names[0]]
        table = first.sheet.frame
        found = cw.rank(
            table["label"],
            {name: sample.sheet.frame["score"] for name, sample in samples.items()},
            positive=first.positive,
            sample_weight=table.get_column("weight", default=None),
            groups=table.get_column("group", default=None),
            missing="review",
            **options,
        )
        return replace(found, notes=first.notes, inputs=(first.sheet.account,))

    def slices(self, *, by: str | Sequence[str], **options: Any) -> Any:
        """A threshold on each value of the items' field `by`."""
        return self._with_fields(cw.slices, by=by, **options)

    def watch(self, *, over: str, **options: Any) -> Any:
        """Whether a measure has fallen, over the periods in the items' field `over`."""
        return self._with_fields(cw.watch, over=over, **options)

    def _with_fields(
        self, analysis: Any, *, model: str | None = None, using: str | None = None, **options: Any
    ) -> Any:
        sample = self._required_sample(self._model(model, using), using, options)
        by = options.get("by") or []
        wanted = [
            name for name in (*([by] if isinstance(by, str) else by), options.get("over")) if name
        ]
        frame = sample.sheet.frame.with_columns(self._fields(sample, wanted))
        sheet = replace(sample.sheet, frame=frame)
        found = analysis(sheet, positive=sample.positive, missing="review", **options)
        return replace(found, notes=(*found.notes, *sample.notes))

    def _fields(self, sample: Sample, names: Sequence[str]) -> list[pl.Series]:
        """Each named field, for each row of the sample."""
        with self._database.reading() as connection:
            stored = bulk.read_items(connection, ["fields"], sample.items.unique())
        fields = {
            item: {name.casefold(): value for name, value in json.loads(text or "{}").items()}
            for item, text in stored.rows()
        }
        known = sorted({name for each in fields.values() for name in each})
        if unknown := [name for name in names if name.casefold() not in known]:
            raise CrywolfError(
                f"The sampled items have no field {listing(unknown)}.",
                f"They have {listing(known)}." if known else "Add it with: crywolf add items FILE",
            )
        return [
            pl.Series(
                name, [fields[item].get(name.casefold()) for item in sample.items], strict=False
            )
            for name in names
        ]
