"""The rows of a wide fit, which its result holds until something needs their moments."""

from collections.abc import Sequence
from copy import deepcopy
from functools import reduce
from typing import NamedTuple

from gramfit.core.rows import MAX_COLUMNS, Part, Rows
from gramfit.linalg.moments import Moments, merge, moments_of

# Saving, plots and diagnostics sum up to so many columns. More would dwarf the model in a file.
MOST_SAVED = 1000


class Unsummed(NamedTuple):
    """They take less room than their moments. No file or pickle of a model has them."""

    batches: tuple[Rows, ...]

    def moments(self) -> Moments:
        return reduce(merge, map(moments_of, self.batches))

    def of_response(self, response: int) -> "Unsummed":
        def only(rows: Rows) -> Rows:
            assert rows.y is not None
            return rows._replace(y=rows.y[:, response]) if rows.responses > 1 else rows

        return Unsummed(tuple(map(only, self.batches)))


def unsummed(parts: Sequence[Part], width: int) -> Unsummed | None:
    """Copies, since the caller may change its arrays. None if they could never be summed."""
    return None if width > MAX_COLUMNS else Unsummed(tuple(deepcopy(part.rows) for part in parts))
