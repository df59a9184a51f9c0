"""Finding and naming the value that can't be fitted, once a kernel has met one."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_WEIGHT, Part, Rows
from gramfit.core.threads import in_order, row_ranges

_SEARCHED_CELLS = 1 << 20


def checked(names: Sequence[str], part: Part) -> Part:
    """The part, if all its values can be fitted."""
    spans = row_ranges(part.rows.size, 6 * part.rows.width + 12)
    is_valid = all(in_order(_is_surely_valid, [part.rows.between(*span) for span in spans]))
    if not is_valid and (fault := find_fault(part, names)):
        raise fault
    return part


@np.errstate(all="ignore")
def _is_surely_valid(rows: Rows) -> bool:
    arrays = [*rows.dense, rows.y, rows.weights, rows.sparse and rows.sparse.values]
    finite = all(np.isfinite(array.sum()) for array in arrays if array is not None)
    return finite and (rows.weights is None or rows.weights.min(initial=0) >= 0)


def find_fault(part: Part, names: Sequence[str], start: int = 0) -> GramfitError | None:
    """The error for the first row, from `start` on, with a value that can't be fitted."""
    step = max(1, _SEARCHED_CELLS // (part.rows.width + 1))
    for first in range(start, part.rows.size, step):
        rows = part.rows.between(first, first + step)
        faults = list(_faults(rows, names, lambda values: ~np.isfinite(values)))
        if rows.weights is not None:
            weights = rows.weights.astype(float)
            for row in np.flatnonzero(~((weights >= 0) & (weights <= MAX_WEIGHT)))[:1]:
                faults.append((row, "weights", weights[row]))
        if faults:
            return _fault(part, first, *min(faults, key=lambda fault: fault[0]))
    return None


def refuse_infinity(part: Part, names: Sequence[str]) -> None:
    """Raise if a value is infinite, and not merely missing."""
    for fault in _faults(part.rows, names, np.isinf):
        raise _fault(part, 0, *fault)


def _faults(
    rows: Rows, names: Sequence[str], is_bad: Callable[[np.ndarray], np.ndarray]
) -> Iterator[tuple[int, str, float]]:
    """The first bad (row, column, value) of each array."""
    places = np.arange(rows.width) if rows.dense_at is None else rows.dense_at
    at = 0
    for array in [*rows.dense, *([] if rows.y is None else [rows.y])]:
        table = array[:, None] if array.ndim == 1 else array
        with np.errstate(over="ignore"):
            bad = is_bad(table.astype(float) if table.dtype.itemsize > 8 else table)
        if bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            name = f"column {names[places[at + column]]!r}" if at < len(places) else "y"
            yield int(row), name, table[row, column]
        at += table.shape[1]
    if rows.sparse is not None:
        starts, columns, values = rows.sparse
        for at in np.flatnonzero(is_bad(values))[:1]:
            row = np.searchsorted(starts, at, side="right") - 1
            yield int(row), f"column {names[columns[at]]!r}", values[at]


def _fault(part: Part, first: int, row: int, name: str, value: float) -> GramfitError:
    where = f"{part.place(first + int(row))} of {name}"
    if np.isnan(value):
        return GramfitError(
            f"There is a missing value (NaN) in {where}. Remove or fill such rows, "
            "or use `lm`, which leaves them out and counts them."
        )
    if name == "weights" and np.isfinite(value):
        rule = "negative" if value < 0 else f"above {MAX_WEIGHT:g}"
        return GramfitError(f"A weight can't be {rule}, but {where} is {value:g}. Correct it.")
    return GramfitError(f"There is an infinite value in {where}. Correct it, or remove the row.")
