"""Finding rows that are sums of other rows, and weighing each find against chance.

Evidence is in bits: b bits mean that ordinary data would agree so well about once in 2^b tables.
The loops over the cells are in `kernels/source/totals.py`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.data.screening.digest import HEAD, Digest

_NEAR = 0.01  # a total is within this share of its sum, however the cells were rounded
_AT_AN_END = 2.0  # bits for a grand total in the first or last row
_EACH_RUN = 2.5  # bits that the freedom to choose a run's length costs
_PARTIAL = 4.0  # bits against subtotals that leave most rows out


class Totals(NamedTuple):
    bits: float
    rows: list[int]  # their positions in the file


def find_totals(digest: Digest) -> Iterator[Totals]:
    """Each way to read some rows as totals: one of all the others, or one for each run."""
    if len(digest.counts) < 3:
        return
    table = _Numbers(digest)
    yield from _grand_totals(table)
    # Above subtotals, a grand total is a third of the column's sum.
    has_grand_total = table.is_near(slice(1), table.before[:, -1:] / 3).any()
    for start in (0, 1) if has_grand_total else (0,):
        for leading in (False, True):
            runs = table.runs(start, leading)
            if found := _subtotals(table, runs):
                yield found


class _Numbers:
    """A digest, with what the search needs of it more than once."""

    def __init__(self, digest: Digest) -> None:
        values = np.ascontiguousarray(digest.values)
        self.known = np.isfinite(values)
        self.values = np.where(self.known, values, 0.0)
        self.counts, self.size = digest.counts, len(digest.counts)
        self.before = np.zeros((len(values), self.size + 1))
        self.values.cumsum(axis=1, out=self.before[:, 1:])
        self.steps = _steps(np.abs(self.values.compress(self.counts == 1, axis=1)))
        self.rows = digest.rows
        self.all_columns = np.ones(len(values), dtype=bool)

    def is_near(self, entries: np.ndarray | slice, sums: np.ndarray) -> np.ndarray:
        """Which cells of these entries are near these sums. A zero or a blank never is."""
        totals = self.values[:, entries] * (self.counts[entries] == 1)
        return np.asarray(np.abs(totals - sums) < _NEAR * np.abs(totals))

    def runs(self, start: int, leading: bool) -> np.ndarray:
        """A row for each run from `start` on: its total's entry, and where it starts and stops."""
        runs = np.empty((self.size, 3), dtype=np.int64)
        arrays = self.values, self.known, self.before, self.counts, self.steps
        return runs[: kernels.find_runs(*arrays, _NEAR, start, leading, runs)]

    def weigh(self, entry: int, first: int, stop: int, columns: np.ndarray) -> np.ndarray | None:
        """Each column's evidence that an entry is the sum of the others in a range, if any has."""
        bits = np.empty(len(columns))
        arrays = self.values, self.known, self.counts, self.steps
        found = kernels.weigh_total(*arrays, _NEAR, columns, entry, first, stop, bits)
        return bits if found else None

    def bits(self, entry: int, first: int, stop: int, columns: np.ndarray) -> float:
        """The evidence of these columns together. Those that follow from others add none."""
        bits = self.weigh(entry, first, stop, columns)
        if bits is None:
            return 0.0
        telling = np.flatnonzero(bits > 0)
        telling = telling[np.argsort(-bits[telling])]
        others = np.arange(first, stop) != entry
        parts = self.values[telling, first:stop][:, others]
        return float(bits[telling][_independent(parts, self.steps[telling])].sum())


def _steps(sizes: np.ndarray) -> np.ndarray:
    """The step of each row's sizes; without one, what single precision keeps of their median."""
    ordered, rows, last = np.sort(sizes), np.arange(len(sizes)), sizes.shape[1] - 1
    filled = (sizes != 0).sum(axis=1)  # zeros, which sort first, don't count
    below, above = last - filled // 2, last - np.maximum(filled - 1, 0) // 2
    steps = 1e-7 * (ordered[rows, below] + ordered[rows, above]) / 2
    kernels.find_decimal_steps(sizes, steps)
    return np.asarray(steps)


def _independent(columns: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Which columns aren't, up to rounding, combinations of earlier ones, whose sums they share."""
    rest, fresh = columns / steps[:, None], np.zeros(len(columns), dtype=bool)
    for at, column in enumerate(rest):  # Gram-Schmidt
        square = column @ column
        if square > 0.15 * np.count_nonzero(columns[at]):  # rounding alone gives 1/12 a cell
            fresh[at] = True
            rest[at + 1 :] -= np.outer(rest[at + 1 :] @ column / square, column)
    return fresh


def _grand_totals(table: _Numbers) -> Iterator[Totals]:
    """The entry that agrees best with the sum of all the others, and either end if it agrees."""
    scores, ends = np.zeros(table.size), (0, table.size - 1)
    kernels.score_grand_totals(table.values, table.before, table.counts, table.steps, _NEAR, scores)
    for entry in {int(scores.argmax()), *ends}:
        if scores[entry] and (bits := table.bits(entry, 0, table.size, table.all_columns)):
            yield Totals(bits + _AT_AN_END if entry in ends else bits, [int(table.rows[entry])])


def _subtotals(table: _Numbers, runs: np.ndarray) -> Totals | None:
    """The runs' totals, and those above them, if the evidence outweighs chance."""
    spans = runs.tolist()
    if all(table.weigh(at, first, stop, table.all_columns) is None for at, first, stop in spans):
        return None
    entries, firsts, stops = runs.T
    # Only a column that is summed in one run after another counts.
    hits = table.is_near(entries, table.before[:, stops] - table.before[:, firsts]).sum(axis=1)
    summed = hits >= np.maximum(0.75 * (table.values[:, entries] != 0).sum(axis=1), 1)
    bits, covered = 0.0, np.zeros(table.size, dtype=bool)
    for entry, first, stop in spans:
        covered[first:stop] = covered[entry] = True
        if stop - first > 1 or table.counts[first] > 1:
            bits += table.bits(entry, first, stop, summed) - _EACH_RUN
    if len(runs) < 2 or 2 * table.counts[covered].sum() < min(table.counts.sum(), HEAD):
        bits -= _PARTIAL
    if bits <= 0:
        return None
    # A row outside the runs is a total too if it sums the subtotals just before or after it.
    before = np.c_[table.before[:, :1], table.values[:, entries].cumsum(axis=1)]
    higher = []
    for entry in np.flatnonzero(~covered).tolist():
        at = int(np.searchsorted(entries, entry))
        sums = (before - before[:, at, None]) * np.sign(np.arange(len(entries) + 1) - at)
        if table.is_near(slice(entry, entry + 1), sums)[summed].all(axis=0).any():
            higher.append(entry)
    return Totals(bits, table.rows[sorted([*entries, *higher])].tolist())
