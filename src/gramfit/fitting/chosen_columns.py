"""Arrays with all the columns that a model was selected from, cut down to those that it kept."""

from collections.abc import Sequence

import numpy as np

from gramfit.core.rows import Part, Sparse, single_columns


def with_columns(chosen: Sequence[int], part: Part) -> Part:
    """`chosen` ascends. The rows of arrays are all dense, or all sparse."""
    rows = part.rows._replace(width=len(chosen))
    if rows.sparse is None:
        columns = single_columns(rows.dense)
        return part._replace(rows=rows._replace(dense=tuple(columns[j] for j in chosen)))
    starts, at, values = rows.sparse
    stored = np.flatnonzero(np.isin(at, chosen))
    places = np.searchsorted(chosen, at[stored])
    sparse = Sparse(np.searchsorted(stored, starts), places, values[stored])
    return part._replace(rows=rows._replace(sparse=sparse))
