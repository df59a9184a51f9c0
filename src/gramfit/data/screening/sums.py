"""Finding rows that are sums of other rows, and weighing each find against chance.

Evidence is in bits: b bits mean that ordinary data would agree so well about once in 2^b tables.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gramfit.data.screening.digest import HEAD, Digest

_NEAR = 0.01  # a total is within this share of its sum, however the cells were rounded
_AT_AN_END = 2.0  # bits for a grand total in the first or last row
_EACH_RUN = 2.5  # bits that the freedom to choose a run's length costs
_PARTIAL = 4.0  # bits against subtotals that leave most rows out
_SCALES = 10.0 ** np.arange(7)


class Totals(NamedTuple):
    bits: float
    entries: list[int]  # in the digest


class _Run(NamedTuple):
    total: int
    parts: slice


def find_totals(digest: Digest) -> Iterator[Totals]:
    """Each way to read some rows as totals: one of all the others, or one for each run."""
    if len(digest.counts) < 3:
        return
    table = _Numbers(digest)
    values, size = table.values, table.size
    whole = table.before[:, -1:]
    halves = table.agree(slice(None), whole - values)
    if halves.any():
        ends = [at for at in (0, size - 1) if halves[:, at].any()]
        for entry in {table.best(halves, values, whole - values), *ends}:
            bits = table.bits(entry, np.arange(size) != entry)
            yield Totals(bits + _AT_AN_END * (bits > 0 and entry in ends), [entry])
    # Above subtotals, a grand total is a third of the column's sum.
    starts = (0, 1) if table.agree(slice(1), whole / 3).any() else (0,)
    for start in starts:
        for leading in (False, True):
            if runs := _runs(table, start, leading):
                yield _subtotals(table, runs)


class _Numbers:
    """A digest, with what the search needs of it more than once."""

    def __init__(self, digest: Digest) -> None:
        self.known = np.isfinite(digest.values)
        self.values = np.where(self.known, digest.values, 0.0)
        self.counts, self.size = digest.counts, len(digest.counts)
        self.before = np.zeros((len(self.values), self.size + 1))
        self.values.cumsum(axis=1, out=self.before[:, 1:])
        self.slack = _NEAR * np.abs(self.values) * (self.counts == 1)
        self._units = np.zeros(len(self.values))  # each found when it is first needed

    def agree(self, entries: slice, sums: np.ndarray) -> np.ndarray:
        """Which cells are near these sums. A zero or a blank never is."""
        errors = self.values[:, entries] - sums
        return np.asarray(np.abs(errors, out=errors) < self.slack[:, entries])

    def best(self, agreeing: np.ndarray, totals: np.ndarray, sums: np.ndarray) -> int:
        """The candidate in which the most digits agree."""
        columns, at = np.divmod(np.flatnonzero(agreeing), agreeing.shape[1])
        if at.min() == at.max():
            return int(at[0])
        total = np.broadcast_to(totals, sums.shape)[columns, at]
        error = np.abs(total - sums[columns, at])
        digits = np.log2(2 + np.abs(total) / (2 * error + self.units(columns)))
        return int(np.bincount(at, digits).argmax())

    def units(self, columns: np.ndarray) -> np.ndarray:
        """The step of these columns' values: 0.01 for cents, but 1 if they all end in .99."""
        if new := sorted(set(columns[self._units[columns] == 0].tolist())):
            self._units[new] = _units(np.abs(self.values[new][:, self.counts == 1]))
        return np.asarray(self._units[columns])

    def bits(
        self, entry: int, parts: slice | np.ndarray, columns: np.ndarray | bool = True
    ) -> float:
        """The evidence, in these columns, that an entry is the sum of these others."""
        total, run, counts = self.values[:, entry], self.values[:, parts], self.counts[parts]
        error = np.abs(total - run.sum(axis=1))
        near = np.flatnonzero(columns & (error <= _NEAR * np.abs(total)))
        total, run, error, values = total[near], run[near], error[near], self.values[near]
        size, units, terms = np.abs(total), self.units(near), (run != 0) @ counts
        agrees = error <= np.maximum(
            units * (0.5 + np.sqrt(terms)), 0.5 * (total == np.rint(total))
        )
        if not agrees.any():
            return 0.0
        # A total stands out from its parts. Where signs are mixed it needn't, and then any of the
        # rows might have hit the sum.
        ratio = size / np.abs(run / counts).max(axis=1)
        bits = np.log2(size / (2 * error + units) * np.where(ratio > 1, ratio, 1 / terms))
        # A value that other rows have too is no rarer than that, whatever its digits.
        repeats = np.count_nonzero(values == total[:, None], axis=1) - 1
        bits = np.where(repeats, np.minimum(bits, np.log2(self.size / repeats)), bits)
        # The more columns disagree, the more chances there were for one to agree.
        bits -= 1.5 * np.log2(1 + np.count_nonzero(np.delete(self.known[:, entry], near[agrees])))
        steps = np.diff(np.abs(values), axis=1)
        monotone = (steps >= 0).all(axis=1) | (steps <= 0).all(axis=1)
        growth = monotone & (ratio < 2.1)  # as in 1, 2, 4, 8 and 2, 3, 5, 8
        telling = np.flatnonzero(agrees & (terms > 1) & ~growth & (bits > 0))
        telling = telling[np.argsort(-bits[telling])]
        return float(bits[telling][_independent(run[telling], units[telling])].sum())


def _units(sizes: np.ndarray) -> np.ndarray:
    """The step of each row; if it has none in six decimals, what single precision keeps."""
    ordered, rows, last = np.sort(sizes), np.arange(len(sizes)), sizes.shape[1] - 1
    filled = np.count_nonzero(sizes, axis=1)
    below, above = last - filled // 2, last - np.maximum(filled - 1, 0) // 2  # the median's places
    units, peaks = 1e-7 * (ordered[rows, below] + ordered[rows, above]) / 2, ordered[:, -1:]
    # A few values rule out most scales.
    possible = _are_whole(_SCALES[:, None] * ordered[:, None, -4:]) & (_SCALES * peaks < 2**53)
    for at in np.flatnonzero(possible.any(axis=1)):
        values = sizes[at][sizes[at] != 0]
        for scale in _SCALES[possible[at]]:
            if _are_whole(values * scale):
                step = np.gcd.reduce(np.diff(np.rint(values * scale)).astype(np.int64))
                units[at] = step / scale or peaks[at, 0] or 1
                break
    return np.asarray(units)


def _are_whole(values: np.ndarray) -> np.ndarray:
    whole = np.rint(values)
    return np.asarray((np.abs(values - whole) <= 1e-12 * whole).all(axis=-1))


def _independent(columns: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Which columns aren't, up to rounding, combinations of earlier ones, whose sums they share."""
    rest, fresh = columns / units[:, None], np.zeros(len(columns), dtype=bool)
    for at, column in enumerate(rest):  # Gram-Schmidt
        square = column @ column
        if square > 0.15 * np.count_nonzero(columns[at]):  # rounding alone gives 1/12 a cell
            fresh[at] = True
            rest[at + 1 :] -= np.outer(rest[at + 1 :] @ column / square, column)
    return fresh


def _runs(table: _Numbers, start: int, leading: bool) -> list[_Run]:
    """Runs one after another, each with its total above it (`leading`) or below it."""
    runs: list[_Run] = []
    misses = 0
    # Up to two rows between runs may be totals of a higher level.
    while start < table.size - 1 and misses <= 2 * bool(runs):
        run = _run_from(table, start, leading)
        if run is None:
            start, misses = start + 1, misses + 1
            continue
        runs.append(run)
        start, misses = max(run.total + 1, run.parts.stop), 0
        if len(runs) == 5 and start <= 10:  # only rows that are repeated
            return []
    return runs


def _run_from(table: _Numbers, start: int, leading: bool) -> _Run | None:
    first = start + leading
    totals = slice(start, start + 1) if leading else slice(start + 1, None)
    sums = table.before[:, first + 1 : table.size + leading] - table.before[:, first, None]
    agreeing = table.agree(totals, sums)
    if table.counts[first] == 1:  # the total of a single row repeats all of it
        same = table.values[:, start] == table.values[:, start + 1]
        agreeing[:, 0] &= (same | ~table.known[:, start + (not leading)]).all()
    if not agreeing.any():
        return None
    stop = first + 1 + table.best(agreeing, table.values[:, totals], sums)
    return _Run(start if leading else stop, slice(first, stop))


def _subtotals(table: _Numbers, runs: list[_Run]) -> Totals:
    entries = [run.total for run in runs]
    # Only a column that is summed in one run after another counts.
    hits = np.sum([_sums_up(table, run) for run in runs], axis=0)
    summed = hits >= np.maximum(0.75 * (table.values[:, entries] != 0).sum(axis=1), 1)
    longer = (run for run in runs if table.counts[run.parts].sum() > 1)
    bits = sum(table.bits(*run, summed) - _EACH_RUN for run in longer)
    covered = np.zeros(table.size, dtype=bool)
    for run in runs:
        covered[run.parts] = covered[run.total] = True
    if len(runs) < 2 or 2 * table.counts[covered].sum() < min(table.counts.sum(), HEAD):
        bits -= _PARTIAL
    if bits <= 0:
        return Totals(0.0, entries)
    # A row outside the runs is a total too if it sums the subtotals just before or after it.
    before = np.c_[table.before[:, :1], table.values[:, entries].cumsum(axis=1)]
    higher = []
    for entry in np.flatnonzero(~covered).tolist():
        at = int(np.searchsorted(entries, entry))
        sums = (before - before[:, at, None]) * np.sign(np.arange(len(entries) + 1) - at)
        if table.agree(slice(entry, entry + 1), sums)[summed].all(axis=0).any():
            higher.append(entry)
    return Totals(bits, sorted(entries + higher))


def _sums_up(table: _Numbers, run: _Run) -> np.ndarray:
    sums = table.values[:, run.parts].sum(axis=1, keepdims=True)
    return table.agree(slice(run.total, run.total + 1), sums)[:, 0]
