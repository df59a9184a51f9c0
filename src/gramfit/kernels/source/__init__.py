"""The kernels as Numba reads them. None may use `fastmath`, which would reorder exact sums."""
