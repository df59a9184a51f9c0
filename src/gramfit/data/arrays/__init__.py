"""The arguments of `fit` as rows of numbers. Nothing large is copied."""

from gramfit.data.arrays.conversion import as_array, numbers
from gramfit.data.arrays.in_memory import Arrays, columns_of
from gramfit.data.arrays.labels import check_indexes, named_row
from gramfit.data.arrays.matching import check_zones, matched
from gramfit.data.arrays.opening import cluster_ways, open_arrays

__all__ = [
    "Arrays",
    "as_array",
    "check_indexes",
    "check_zones",
    "cluster_ways",
    "columns_of",
    "matched",
    "named_row",
    "numbers",
    "open_arrays",
]
