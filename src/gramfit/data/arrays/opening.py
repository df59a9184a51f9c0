"""The choice between arrays in memory and Dask's."""

import sys
from typing import TYPE_CHECKING, Any

from gramfit.data.arrays.in_memory import Arrays, open_local
from gramfit.data.values import is_dask

if TYPE_CHECKING:
    from gramfit.data.dask.arrays import DaskArrays


def open_arrays(
    X: Any, y: Any, weights: Any = None, cluster: Any = None, *, several_responses: bool = False
) -> "Arrays | DaskArrays":
    """Check types and shapes. The kernels check the values, as they read them anyway."""
    if "dask" in sys.modules and any(map(is_dask, (X, y, weights, cluster))):
        from gramfit.data.dask.arrays import open_dask_arrays

        given = {"X": X, "y": y, "weights": weights, "cluster": cluster}
        return open_dask_arrays(given, several_responses)
    return open_local(X, y, weights, cluster, several_responses=several_responses)
