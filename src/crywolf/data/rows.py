"""Whether any rows are left, and the codes that number them."""

import numpy as np

from crywolf.errors import CrywolfError
from crywolf.results import Account
from crywolf.results.arrays import Ints


def require_rows(account: Account) -> None:
    """Refuse an input of which nothing is left."""
    if not account.used:
        problem = str(account) if account.rows else f"{account.source} has no rows."
        raise CrywolfError(problem, "There is nothing to work on: check that it is the right data.")


def renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """Codes from zero with no gaps, and the old code of each new one."""
    present = np.zeros(codes.max(initial=-1) + 1, dtype=bool)
    present[codes] = True
    return codes if present.all() else (present.cumsum() - 1)[codes], np.flatnonzero(present)


def own_groups(codes: Ints) -> Ints:
    """Group codes from zero, where each item without a group (-1) is a group of its own."""
    alone = codes < 0
    if alone.any():
        codes = np.where(alone, codes.max() + alone.cumsum(), codes)
    return renumbered(codes)[0]
