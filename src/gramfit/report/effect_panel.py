"""The picture of a prediction along one column."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.lines import Line2D

from gramfit.report.canvas import BLUE, LITERAL, RED, name_axes, shortened

if TYPE_CHECKING:
    from gramfit.inference.effects.curves import Curve, Effect

# Lines differ in shape as well as colour, so that they can be told apart in grey print.
_COLOURS = (BLUE, RED, "#2a8a62", "#d99114", "#8659a8", "#404040", "#4fb0d1")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
_MOST_TICKS = 30
_MOST_IN_LEGEND = 16


def draw(effect: Effect, axes: Axes) -> None:
    if isinstance(effect.x, np.ndarray):
        lines, spread = _curves(axes, effect.x, effect.curves), "band"
    else:
        lines, spread = _points(axes, effect.x, effect.curves), "interval"
    title = "Prediction"
    if any(np.isfinite(curve.low).any() for curve in effect.curves):
        title += f", with its {100 * effect.level:g}% confidence {spread}"
    name_axes(axes, title, effect.column, effect.response)
    if any(curve.label for curve in effect.curves):
        _legend(axes, lines, [curve.label for curve in effect.curves])


def _curves(axes: Axes, x: np.ndarray, curves: Sequence[Curve]) -> list[Line2D]:
    lines = []
    for curve, colour, dashes in zip(curves, cycle(_COLOURS), cycle(_DASHES)):
        lines += axes.plot(x, curve.fit, color=colour, linestyle=dashes)
        axes.fill_between(x, curve.low, curve.high, color=colour, alpha=0.18, linewidth=0)
    if np.issubdtype(x.dtype, np.datetime64):
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.margins(x=0)
    return lines


def _points(axes: Axes, levels: Sequence[str], curves: Sequence[Curve]) -> list[Line2D]:
    lines, count = [], len(curves)
    shifts = (np.arange(count) - (count - 1) / 2) * min(0.15, 0.7 / count)  # side by side
    for curve, shift, colour, marker in zip(curves, shifts, cycle(_COLOURS), cycle(_MARKERS)):
        x = np.arange(len(levels)) + shift
        axes.vlines(x, curve.low, curve.high, color=colour)
        lines += axes.plot(x, curve.fit, color=colour, marker=marker, linestyle="")
    places = range(0, len(levels), 1 + (len(levels) - 1) // _MOST_TICKS)
    names = [shortened(levels[place], 24) for place in places]
    axes.set_xticks(places, names, **LITERAL)
    if len(names) * max(map(len, names)) > 50:  # characters, which would run into each other
        for name in axes.get_xticklabels():
            name.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")
    axes.set_xlim(-0.5, len(levels) - 0.5)
    return lines


def _legend(axes: Axes, lines: Sequence[Line2D], labels: Sequence[str]) -> None:
    """Beside the picture, where it hides nothing."""
    crowded = len(lines) > _MOST_IN_LEGEND
    legend = axes.legend(
        lines[:_MOST_IN_LEGEND],
        [shortened(label, 40) for label in labels[:_MOST_IN_LEGEND]],
        title=f"The first {_MOST_IN_LEGEND} of {len(lines):,}" if crowded else None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        fontsize=9,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set(**LITERAL)
