"""Numbers such as -999 that stand for a missing value."""

import math
from typing import NamedTuple

import numpy as np

_NINES = [
    float("9" * whole + "." + "9" * decimals) for whole in range(2, 11) for decimals in range(5)
]
_OTHERS = [998, 9998, 99998, 8888, 88888, 7777, 77777, 1e20, 1e30, 9.96921e36]
_SIZES = [*_NINES, *_OTHERS]
_WRITTEN = [*_SIZES, *(-size for size in _SIZES), -9.99, -9.999, -888, -777, -32767, -32768]
# From a code as it is stored to the code as it is written. A code that single precision rounds to
# an ordinary whole number, as it does 9999999.9, is known only in double precision.
_SINGLE = {float(np.float32(code)): code for code in _WRITTEN}
_CODES = {stored: code for stored, code in _SINGLE.items() if stored % 1 or abs(stored) > 1e19}
_CODES |= {code: code for code in _WRITTEN}
_FEWEST = 5  # other values, to tell what is far from them
_SAMPLE = 200


class ValueRange(NamedTuple):
    """A column's values, with the extremes that look like codes set apart."""

    low: float = math.inf
    high: float = -math.inf
    codes: frozenset[float] = frozenset()
    sample: np.ndarray = np.empty(0)  # the first of the values between low and high

    def merge(self, later: "ValueRange") -> "ValueRange":
        sample = self.sample if len(self.sample) >= len(later.sample) else later.sample
        low, high = min(self.low, later.low), max(self.high, later.high)
        return ValueRange(low, high, self.codes | later.codes, sample)


def value_range(values: np.ndarray, low: float, high: float) -> ValueRange:
    """From the values' least and greatest, which are infinite if there are none."""
    codes: frozenset[float] = frozenset()
    while found := _CODES.keys() & (min(low, 0), max(high, 0)):
        codes |= found
        for code in found:
            values = values[values != code]
        rest = values.astype(np.float64, copy=False)
        low = float(np.fmin.reduce(rest, initial=math.inf))
        high = float(np.fmax.reduce(rest, initial=-math.inf))
    sample = values[:_SAMPLE] if low <= high else values[:0]
    return ValueRange(low, high, codes, sample.copy())


def far_codes(extent: ValueRange) -> list[float]:
    """The codes that can't well be values like the others."""
    if not extent.codes or not extent.low < extent.high:
        return []
    if len(extent.sample) < _FEWEST:
        return []
    sample = extent.sample[np.isfinite(extent.sample)].astype(np.float64)
    return [
        code
        for code in sorted(extent.codes)
        if _is_far(code, extent, sample) and not (-100 < code < 10_000 and _are_prices(sample))
    ]


def code_text(code: float) -> str:
    return f"{_CODES[code]:.15g}"


def _is_far(code: float, extent: ValueRange, sample: np.ndarray) -> bool:
    if code < 0 <= extent.low:  # the only negative value
        return True
    edge = extent.high if code > 0 else -extent.low
    # The longer the tail of the other values, the further out its next value may lie.
    tail = edge / np.abs(sample).mean() if sample.any() else 1.0
    far = abs(code) - edge > _ranges_away(code) * (extent.high - extent.low)
    return far and abs(code) > edge * max(3, min(tail**2, 1000) if code > 0 else 0)


def _ranges_away(code: float) -> int:
    """A large value is likelier to be real than a negative one, and 99 likelier than 999."""
    return 1 if code < 0 else 8 if code < 100 else 4


def _are_prices(sample: np.ndarray) -> bool:
    """Whether many values end as shops' prices do: 4.99, 12.95, 149."""
    cents = np.rint(np.abs(sample) * 100)
    endings = np.isin(cents % 100, (95, 99)) | ((cents % 1000 == 900) & (cents > 1000))
    return bool(3 * endings.sum() > len(sample))
