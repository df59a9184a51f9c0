"""Each row's leverage in the regression on the dummies alone, for a weight of one.

It is 1 / D + uᵀ S⁻¹ u, where u is the row's dummies in the other factors less their means in its
group. The names are those of `system`.
"""

from collections.abc import Callable

import numpy as np

from gramfit import kernels
from gramfit.fitting.absorbing.panel import Panel
from gramfit.fitting.absorbing.rank import further_dependences
from gramfit.fitting.absorbing.system import (
    dense_schur_complement,
    dummies,
    forming_work,
    group_sums,
)
from gramfit.inference.absorbed import FEW_LEVELS

Leverages = Callable[[np.ndarray], np.ndarray]

_MOST_PRODUCTS = 2e10
_ENTRIES_AT_ONCE = 1 << 22


def leverages(panel: Panel) -> Leverages | None:
    """The function from a part's codes to its rows' leverages; None if that would cost too much."""
    from scipy.linalg import cho_factor, cho_solve

    system = panel.system
    if system is None:
        return lambda codes: 1 / panel.totals[codes[0]]
    work = forming_work(system) * panel.moments.rows / len(system.totals)
    if system.size > FEW_LEVELS or work > _MOST_PRODUCTS:
        return None
    at = np.flatnonzero(further_dependences(system, panel.free)[0])
    inverse = np.zeros((system.size, system.size))
    if len(at):
        matrix = dense_schur_complement(system)[at[:, None], at]
        inverse[at[:, None], at] = cho_solve(cho_factor(matrix), np.eye(len(at)))
    means = group_sums(system, slice(0, len(system.totals)))[1]
    means.data /= np.repeat(system.totals, np.diff(means.indptr))
    offsets = system.offsets
    step = max(1, _ENTRIES_AT_ONCE // int(np.diff(means.indptr).max()))

    def of(codes: np.ndarray) -> np.ndarray:
        groups, others = codes[panel.largest], np.delete(codes, panel.largest, axis=0).T + offsets
        out = np.empty(len(groups))
        for start in range(0, len(out), step):
            cut = slice(start, start + step)
            u = dummies(others[cut], system.size) - means[groups[cut]]
            starts, columns = u.indptr.astype(np.int64), u.indices.astype(np.int32)
            kernels.quadratic_forms(starts, columns, u.data, inverse, out[cut])
        leverage: np.ndarray = out + 1 / system.totals[groups]
        return leverage

    return of
