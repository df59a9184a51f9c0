"""The choice between arrays in memory and Dask's."""

import sys
from typing import TYPE_CHECKING, Any

from gramfit.data.arrays.in_memory import Arrays, columns_of, is_frame, open_local
from gramfit.data.values import is_dask

if TYPE_CHECKING:
    from gramfit.data.dask.arrays import DaskArrays


def open_arrays(
    X: Any, y: Any, weights: Any = None, cluster: Any = None, *, several_responses: bool = False
) -> "Arrays | DaskArrays":
    """Check types and shapes. The kernels check the values, as they read them anyway."""
    clusters = cluster_ways(cluster)
    if "dask" in sys.modules and any(map(is_dask, (X, y, weights, *clusters.values()))):
        from gramfit.data.dask.arrays import open_dask_arrays

        given = {"X": X, "y": y, "weights": weights, **clusters}
        return open_dask_arrays(given, several_responses)
    return open_local(X, y, weights, several_responses=several_responses, **clusters)


def cluster_ways(cluster: Any) -> dict[str, Any]:
    """The labels for each way of clustering, under its name in `Part.keys`.

    Several ways come as a list of arrays, or as the columns of a frame or a matrix.
    """
    if cluster is None:
        return {}
    ways = [cluster]
    if isinstance(cluster, list | tuple):
        several = cluster and hasattr(cluster[0], "__len__")
        ways = list(cluster) if several and not isinstance(cluster[0], str | bytes) else ways
    elif is_frame(cluster) and getattr(cluster, "ndim", 2) == 2:  # Dask series have columns too
        ways = columns_of(cluster) or ways
    elif getattr(cluster, "ndim", 1) == 2:
        ways = list(cluster.T) or ways
    return {f"cluster {at + 1}" if at else "cluster": way for at, way in enumerate(ways)}
