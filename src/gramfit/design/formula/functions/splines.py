"""bs() and ns(): B-splines and natural cubic splines, in the bases of R's package splines.

The constants are the two boundary knots, and then the interior ones in order.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gramfit.design.formula.functions.base import MAX_DEGREE, Basis, Call, Option, count_up_to

if TYPE_CHECKING:
    from scipy.interpolate import BSpline

MAX_DF = 1_000


def _are_numbers(value: object) -> bool:
    items = value if isinstance(value, tuple) else (value,)
    return len(items) <= MAX_DF and all(type(v) in (int, float) and abs(v) < 1e308 for v in items)


def _is_interval(value: object) -> bool:
    return isinstance(value, tuple) and _are_numbers(value) and len(value) == len(set(value)) == 2


_KNOTS = {"df": count_up_to(MAX_DF, None), "knots": Option(None, _are_numbers, "numbers in c()")}
_ENDS = {
    "intercept": Option(False),
    "Boundary.knots": Option(None, _is_interval, "two different numbers, as in c(0, 100)"),
}


class Sample(NamedTuple):
    """Values, with any frequency weights, batch by batch. Exact quantiles need them all."""

    values: tuple[np.ndarray, ...]
    counts: tuple[np.ndarray, ...]

    def merge(self, other: Sample) -> Sample:
        return Sample(self.values + other.values, self.counts + other.counts)

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        """R's type 7, of the values each repeated as often as its count."""
        values = np.concatenate(self.values)
        if not self.counts:
            return np.quantile(values, shares, overwrite_input=True)
        order = np.argsort(values)
        ends = np.cumsum(np.concatenate(self.counts)[order])
        rank, fraction = np.divmod(max(ends[-1] - 1, 0) * shares, 1)
        places = np.minimum(np.searchsorted(ends, [rank, rank + 1], side="right"), len(ends) - 1)
        below, above = values[order[places]]
        return np.asarray(below + fraction * (above - below))


class BasisSpline(Basis):
    """Beyond the boundary knots, the outermost polynomials go on."""

    options = {**_KNOTS, "degree": count_up_to(MAX_DEGREE, 3), **_ENDS}

    def least_width(self, call: Call) -> int:
        """The number of columns without any interior knot."""
        return int(call.options["degree"] + call.options["intercept"])

    def width(self, call: Call) -> int:
        if call.options["knots"] is None:
            return call.options["df"] or self.least_width(call)
        return self.least_width(call) + len(_given(call, "knots"))

    def check(self, call: Call) -> None:
        if (df := call.options["df"]) and df < (least := self.least_width(call)):
            raise call.node.error(f"In {call.node.label}, df must be at least {least}.")
        if not self.learns(call):
            _check_knots(call, self._knots(call))

    def learns(self, call: Call) -> bool:
        return call.options["Boundary.knots"] is None or self._quantile_count(call) > 0

    def summarise(self, call: Call, values: np.ndarray, counts: np.ndarray | None) -> Sample:
        if not self._quantile_count(call):
            return Sample((np.array([values.min(), values.max()]),), ())
        low, high = _given(call, "Boundary.knots") or (-np.inf, np.inf)
        inside = (low <= values) & (values <= high)
        return Sample((values[inside],), () if counts is None else (counts[inside],))

    def learn(self, call: Call, summary: Sample) -> tuple[float, ...]:
        node, found = call.node, [values for values in summary.values if len(values)]
        if not found:
            raise node.error(f"{node.label} has no values between its boundary knots.")
        extent = min(map(np.min, found)), max(map(np.max, found))
        low, high = _given(call, "Boundary.knots") or extent
        if low == high:
            raise node.error(f"{node.label} needs values that differ, and all are {low:g}.")
        interior = np.array(_given(call, "knots"))
        if count := self._quantile_count(call):
            interior = summary.quantiles(np.linspace(0, 1, count + 2)[1:-1])
            # As in R, knots that ties put on a boundary move an eighth of the way to the next.
            for end, nearest in ((low, np.min), (high, np.max)):
                if len(others := interior[interior != end]):
                    interior[interior == end] += (nearest(others) - end) / 8
        _check_knots(call, (low, high, *interior))
        return low, high, *interior

    def accepts(self, call: Call) -> bool:
        low, high, *interior = call.constants
        is_complete = len(interior) == self.width(call) - self.least_width(call)
        return is_complete and interior == sorted(interior) and _are_inside(interior, low, high)

    def columns(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        return list(self._basis(call)(values[0]).T.copy())

    def derivatives(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        return list(self._basis(call)(values[0], 1).T)

    def _basis(self, call: Call) -> BSpline:
        return self._b_splines(call, call.options["degree"])

    def _b_splines(self, call: Call, degree: int) -> BSpline:
        """The B-splines as one vector-valued function. Without an intercept, the first is cut."""
        from scipy.interpolate import BSpline

        low, high, *interior = self._knots(call)
        knots = np.array([*[low] * (degree + 1), *interior, *[high] * (degree + 1)])
        each = np.eye(len(interior) + degree + 1)
        each = each if call.options["intercept"] else each[:, 1:].copy()
        return BSpline.construct_fast(knots, each, degree)

    def _knots(self, call: Call) -> tuple[float, ...]:
        return call.constants or (*_given(call, "Boundary.knots"), *_given(call, "knots"))

    def _quantile_count(self, call: Call) -> int:
        return self.width(call) - self.least_width(call) if call.options["knots"] is None else 0


class NaturalSpline(BasisSpline):
    """Cubic splines with no curvature at the boundary knots, which go on as straight lines."""

    options = {**_KNOTS, **_ENDS}

    def least_width(self, call: Call) -> int:
        return int(1 + call.options["intercept"])

    def columns(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        splines, x = self._basis(call), values[0]
        nearest = self._within(call, x)
        basis, beyond = splines(nearest), np.flatnonzero(x != nearest)
        if len(beyond):
            basis[beyond] += (x - nearest)[beyond, None] * splines(nearest[beyond], 1)
        return list(basis.T.copy())

    def derivatives(self, call: Call, *values: np.ndarray) -> list[np.ndarray]:
        return super().derivatives(call, self._within(call, values[0]))

    def _within(self, call: Call, x: np.ndarray) -> np.ndarray:
        low, high, *_ = self._knots(call)
        return x.clip(low, high)

    def _basis(self, call: Call) -> BSpline:
        """The null space of the two constraints, from a Householder QR, as R's is."""
        cubic = self._b_splines(call, 3)
        curvatures = cubic(self._knots(call)[:2], 2).T + 0.0  # -0.0 would flip a reflection
        null_space = np.linalg.qr(curvatures, mode="complete")[0][:, 2:]
        return cubic.construct_fast(cubic.t, cubic.c @ null_space, 3)


def _given(call: Call, option: str) -> list[float]:
    knots = call.options[option]
    return [] if knots is None else sorted(map(float, np.atleast_1d(knots)))


def _are_inside(interior: list[float], low: float, high: float) -> bool:
    return low < high and all(low < knot < high for knot in interior)


def _check_knots(call: Call, knots: tuple[float, ...]) -> None:
    low, high, *interior = knots
    if not _are_inside(interior, low, high):
        advice = "Move them, or give wider Boundary.knots."
        if call.options["knots"] is None:
            advice = "Too many values are at one end for quantiles to do that, so give `knots`."
        raise call.node.error(
            f"The knots of {call.node.label} must lie between {low:g} and {high:g}. {advice}"
        )
