"""What scale, center, poly and cut learn from a column in one pass, and how they apply it.

Orthogonal polynomials follow a three-term recurrence, whose coefficients form the Jacobi matrix
of the data. The Lanczos process finds that matrix from the values, and equally from the matrices
of two batches, which stand in for their values. So batches merge without power sums, which
would lose their digits. The first two coefficients are the mean and the standard deviation.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramfit.design.formula.functions import options
from gramfit.design.formula.tree import Node


class Spread(NamedTuple):
    """A mergeable summary of at least one value."""

    order: int  # the size of the Jacobi matrix, given as many distinct values
    distinct: frozenset[float]  # at least `order` of the values, or all of them
    low: float
    high: float
    weight: float
    origin: float  # near the mean, and subtracted first, so that timestamps keep their digits
    jacobi: np.ndarray


def spread(call: Node, values: np.ndarray, weights: np.ndarray | None) -> Spread:
    order = options(call).get("degree", int(call.calls("scale"))) + 1
    distinct = np.unique(values[:256])
    if len(distinct) < order:
        distinct = np.unique(values)
    weight = float(len(values) if weights is None else weights.sum())
    shares = np.full(len(values), 1 / weight) if weights is None else weights / weight
    origin = float(shares @ values)
    low, high = float(values.min()), float(values.max())
    unit = _unit(low, high)
    centred = (values - origin) / unit
    jacobi = _lanczos(centred.__mul__, np.sqrt(shares), min(order, len(distinct))) * unit
    return Spread(order, frozenset(distinct[:order].tolist()), low, high, weight, origin, jacobi)


def merge_spreads(a: Spread, b: Spread) -> Spread:
    distinct = frozenset(sorted(a.distinct | b.distinct)[: a.order])
    low, high, weight = min(a.low, b.low), max(a.high, b.high), a.weight + b.weight
    origin = a.origin + (b.origin - a.origin) * (b.weight / weight)
    size = len(a.jacobi) + len(b.jacobi)
    both, start, unit = np.zeros((size, size)), np.zeros(size), _unit(low, high)
    with np.errstate(all="ignore"):
        for part, at in ((a, 0), (b, len(a.jacobi))):
            block = slice(at, at + len(part.jacobi))
            both[block, block] = part.jacobi + (part.origin - origin) * np.eye(len(part.jacobi))
            start[at] = math.sqrt(part.weight / weight)
        jacobi = _lanczos((both / unit).__matmul__, start, len(distinct)) * unit
    return Spread(a.order, distinct, low, high, weight, origin, jacobi)


def _unit(low: float, high: float) -> float:
    """A power of two near the range, in units of which squares stay within range."""
    return math.ldexp(0.5, math.frexp(high / 2 - low / 2)[1])


def _lanczos(times: Callable[[np.ndarray], np.ndarray], start: np.ndarray, size: int) -> np.ndarray:
    basis, jacobi = np.empty((size, len(start))), np.zeros((size, size))
    basis[0] = start
    for k in range(size):
        vector = times(basis[k])
        jacobi[k, k] = basis[k] @ vector
        if k + 1 == size:
            break
        for _ in range(2):  # the second round removes the rounding of the first
            vector -= (basis[: k + 1] @ vector) @ basis[: k + 1]
        norm = math.sqrt(vector @ vector)
        if not norm > 0:
            return jacobi[: k + 1, : k + 1]
        jacobi[k, k + 1] = jacobi[k + 1, k] = norm
        basis[k + 1] = vector / norm
    return jacobi


def constants_of(call: Node, seen: Spread) -> tuple[float, ...]:
    """What a design keeps of the summary.

    scale, center   origin, mean - origin, divisor
    poly            origin, number of rows, the Jacobi diagonal, the band beside it
    cut             least value, greatest value
    """
    given, size = options(call), len(seen.jacobi)
    if call.calls("poly"):
        if size < seen.order:
            raise call.error(f"{call.label} needs {seen.order} distinct values, and has {size}.")
        constants = [seen.origin, seen.weight, *np.diag(seen.jacobi)[:-1], *np.diag(seen.jacobi, 1)]
    elif call.calls("cut"):
        if seen.low == seen.high:
            raise call.error(f"{call.label} needs values that differ, and all are {seen.low:g}.")
        constants = [seen.low, seen.high]
    else:
        constants = [seen.origin, float(seen.jacobi[0, 0]), 1.0]
        root_mean_square = float(seen.jacobi[0, 1]) if size > 1 else 0.0
        if not given.get("center", True):
            root_mean_square = math.hypot(root_mean_square, constants[0] + constants[1])
            constants[:2] = 0.0, 0.0
        if given.get("scale"):
            if root_mean_square == 0 or seen.weight <= 1:
                raise call.error(f"{call.label} needs at least two rows with values that differ.")
            constants[2] = root_mean_square * math.sqrt(seen.weight / (seen.weight - 1))
    if not are_constants(call, tuple(constants)):
        raise call.error(f"The values in {call.label} are too large or too small. Rescale them.")
    return tuple(map(float, constants))


def are_constants(call: Node, constants: tuple[float, ...]) -> bool:
    """Whether the call can work with these."""
    if not all(map(math.isfinite, constants)):
        return False
    if call.calls("poly"):
        degree = options(call)["degree"]
        return len(constants) == 2 + 2 * degree and min(constants[1], *constants[-degree:]) > 0
    if call.calls("cut"):
        return len(constants) == 2 and 0 < constants[1] - constants[0] < 1e308
    return len(constants) == 3 and constants[2] > 0


def standardised(values: np.ndarray, constants: tuple[float, ...]) -> np.ndarray:
    origin, mean, divisor = constants
    return (values - origin - mean) / divisor


def orthogonal_polynomials(values: np.ndarray, constants: tuple[float, ...]) -> list[np.ndarray]:
    """p[k+1] = ((x - a[k]) p[k] - b[k] p[k-1]) / b[k+1], each of length 1 on the rows learned."""
    origin, count, *recurrence = constants
    degree = len(recurrence) // 2
    a, b = recurrence[:degree], [0.0, *recurrence[degree:]]
    x = values - origin
    p: list = [0.0, 1 / math.sqrt(count)]
    for k in range(degree):
        p.append(((x - a[k]) * p[-1] - b[k] * p[-2]) / b[k + 1])
    return p[2:]


def edges(call: Node, constants: tuple[float, ...]) -> np.ndarray:
    """The breaks of cut(). Like R, it widens a learned range by a thousandth at each end."""
    breaks = options(call)["breaks"]
    if not isinstance(breaks, int):
        return np.sort(np.array(breaks, dtype=np.float64))
    low, high = constants
    found = np.linspace(low, high, breaks + 1)
    found[0], found[-1] = low - (high - low) / 1000, high + (high - low) / 1000
    return found


def intervals(call: Node, constants: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """The interval that each value is in, counted from 0; -1 for none."""
    given, breaks = options(call), edges(call, constants)
    found = np.searchsorted(breaks, values, side="left" if given["right"] else "right") - 1
    if given["include.lowest"] or constants:  # widening can be lost to rounding
        found[values == breaks[0]] = 0
        found[values == breaks[-1]] = len(breaks) - 2
    found[found == len(breaks) - 1] = -1
    return found


def interval_labels(call: Node, constants: tuple[float, ...]) -> list[str]:
    """As R writes them, with three digits or as many as tell the breaks apart."""
    given, breaks = options(call), edges(call, constants)
    if given["labels"]:
        return list(given["labels"])
    for digits in range(3, 18):
        texts = [f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in breaks]
        if len(set(texts)) == len(texts):
            break
    opening, closing = "(]" if given["right"] else "[)"
    labels = [f"{opening}{a},{b}{closing}" for a, b in zip(texts, texts[1:], strict=False)]
    if given["include.lowest"]:
        end = 0 if given["right"] else -1
        labels[end] = f"[{labels[end][1:-1]}]"
    return labels
