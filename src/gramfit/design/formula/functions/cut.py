"""cut(): intervals between given breaks, or a number of equal ones over the range of the data.

The constants, for the latter, are the least and the greatest value.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.design.formula.functions.base import Binning, Call, Option

MAX_INTERVALS = 1_000
_BREAKS = f"a count of intervals from 2 to {MAX_INTERVALS:,}, or distinct edges as in c(0, 18, Inf)"


def _are_breaks(value: object) -> bool:
    if isinstance(value, tuple):
        are_numbers = all(type(item) in (int, float) for item in value)
        return are_numbers and 1 < len(set(map(float, value))) == len(value)
    return type(value) is int and 2 <= value <= MAX_INTERVALS


def _are_labels(value: object) -> bool:
    return isinstance(value, tuple) and len({v for v in value if isinstance(v, str)}) == len(value)


class Range(NamedTuple):
    low: float
    high: float

    def merge(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))


class Cut(Binning):
    options = {
        "breaks": Option(None, _are_breaks, _BREAKS),
        "labels": Option(None, _are_labels, "distinct texts, as in c('low', 'high')"),
        "include.lowest": Option(False),
        "right": Option(True),
    }

    def check(self, call: Call) -> None:
        breaks, labels = call.options["breaks"], call.options["labels"]
        if breaks is None:
            raise call.node.error(f"cut() needs {_BREAKS}.")
        count = breaks if self.learns(call) else len(breaks) - 1
        if labels is not None and len(labels) != count:
            raise call.node.error(f"cut() needs one label for each of its {count} intervals.")

    def learns(self, call: Call) -> bool:
        return isinstance(call.options["breaks"], int)

    def summarise(self, call: Call, values: np.ndarray, counts: np.ndarray | None) -> Range:
        return Range(float(values.min()), float(values.max()))

    def learn(self, call: Call, summary: Range) -> tuple[float, ...]:
        node, (low, high) = call.node, summary
        if low == high:
            raise node.error(f"{node.label} needs values that differ, and all are {low:g}.")
        return low, high

    def accepts(self, call: Call) -> bool:
        return len(call.constants) == 2 and 0 < call.constants[1] - call.constants[0] < 1e308

    def labels(self, call: Call) -> list[str]:
        """As R writes them, with three digits or as many as tell the breaks apart."""
        options, breaks = call.options, self._breaks(call)
        if options["labels"]:
            return list(options["labels"])
        for digits in range(3, 18):
            texts = [f"{edge + 0.0:.{digits}g}".replace("inf", "Inf") for edge in breaks]
            if len(set(texts)) == len(texts):
                break
        opening, closing = "(]" if options["right"] else "[)"
        labels = [f"{opening}{a},{b}{closing}" for a, b in pairwise(texts)]
        if options["include.lowest"]:
            end = 0 if options["right"] else -1
            labels[end] = f"[{labels[end][1:-1]}]"
        return labels

    def positions(self, call: Call, values: np.ndarray, locate: Callable[[int], str]) -> np.ndarray:
        options, breaks = call.options, self._breaks(call)
        found = np.searchsorted(breaks, values, side="left" if options["right"] else "right") - 1
        if options["include.lowest"] or self.learns(call):  # widening can be lost to rounding
            found[values == breaks[0]] = 0
            found[values == breaks[-1]] = len(breaks) - 2
        if (outside := (found < 0) | (found == len(breaks) - 1)).any():
            row = int(outside.argmax())
            raise GramfitError(
                f"{call.node.label} has no interval for {values[row]:g} at {locate(row)}. Give "
                "breaks that cover every value, as in c(-Inf, 0, 10, Inf)."
            )
        return found

    def _breaks(self, call: Call) -> np.ndarray:
        """Like R, it widens a learned range by a thousandth at each end."""
        if not self.learns(call):
            return np.sort(np.array(call.options["breaks"], dtype=np.float64))
        low, high = call.constants
        breaks = np.linspace(low, high, call.options["breaks"] + 1)
        breaks[0], breaks[-1] = low - (high - low) / 1000, high + (high - low) / 1000
        return breaks
