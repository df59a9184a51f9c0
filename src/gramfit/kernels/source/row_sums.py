"""Sums over rows that NumPy can't do without an array as large as the dense one."""

from gramfit.kernels.source.compiling import kernel
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import address_of, prefetch

_AHEAD = 16  # rows: the sums of many groups are far apart in memory


@kernel
def quadratic_forms(
    starts: Ints1D, columns: Int32s1D, values: Floats1D, matrix: Floats2D, out: Out[Floats1D]
) -> None:
    """xᵀ matrix x for each compressed row x. The matrix is symmetric."""
    for row in range(len(out)):
        total = 0.0
        for a in range(starts[row], starts[row + 1]):
            line = matrix[columns[a]]
            inner = 0.5 * line[columns[a]] * values[a]
            for b in range(a + 1, starts[row + 1]):
                inner += line[columns[b]] * values[b]
            total += inner * values[a]
        out[row] = 2.0 * total


@kernel
def add_by_group(columns: Floats2D, groups: Ints1D, sums: Out[Floats2D]) -> None:
    """Add each row, columns[:, row], to its group's row of `sums`."""
    for row in range(len(groups)):
        if row + _AHEAD < len(groups):
            for j in range(0, len(columns) + 7, 8):
                prefetch(address_of(sums, (groups[row + _AHEAD], j)))
        group = sums[groups[row]]
        for j in range(len(columns)):
            group[j] += columns[j, row]
