"""How much a model is asked to learn from. Past these, it would run for hours or out of memory."""

from crywolf.data.features import Features
from crywolf.data.limits import limit

MOST_ITEMS, MOST_TEXT_BYTES = 5_000_000, 500_000_000


def require_learnable(features: Features) -> None:
    source, fix = features.account.source, "Work on one part of the items at a time."
    limit(len(features), MOST_ITEMS, "items to learn from", source, fix)
    limit(text_bytes(features), MOST_TEXT_BYTES, "bytes of text to learn from", source, fix)


def text_bytes(features: Features) -> int:
    return 0 if features.texts is None else int(features.texts.str.len_bytes().to_numpy().sum())
