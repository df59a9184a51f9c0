"""The product of two matrices in double-double, at a cost that goes by the entries of the first."""

from gramfit.kernels.source import dd
from gramfit.kernels.source.compiling import nonallocating_kernel
from gramfit.kernels.source.signatures import Floats3D, Out


@nonallocating_kernel
def multiply_matrices(left: Floats3D, right: Floats3D, out: Out[Floats3D]) -> None:
    """Add left @ right to `out`. Zeros in `left` cost next to nothing."""
    for i in range(left.shape[1]):
        high, low = out[0, i], out[1, i]
        for k in range(left.shape[2]):
            factor = dd.entry(left, i, k)
            if factor[0] != 0.0 or factor[1] != 0.0:
                for j in range(len(high)):
                    term = dd.multiply(factor, dd.entry(right, k, j))
                    high[j], low[j] = dd.add_term((high[j], low[j]), term)
        for j in range(len(high)):
            high[j], low[j] = dd.two_sum(high[j], low[j])
