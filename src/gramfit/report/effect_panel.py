"""The picture of a prediction along one column."""

from itertools import cycle

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

from gramfit.report.canvas import BLUE, LITERAL, RED, name_axes, shortened
from gramfit.report.plot_data import Effect

# Lines differ in shape as well as colour, so that they can be told apart in grey print.
_COLOURS = (BLUE, RED, "#2a8a62", "#d99114", "#8659a8", "#404040", "#4fb0d1")
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv"
_MOST_TICKS = 30
_LEGEND_ROWS = 16


def draw(effect: Effect, axes: Axes) -> None:
    title = f"Predicted, with {100 * effect.level:g}% confidence "
    title += "bands" if effect.levels is None else "intervals"
    has_intervals = np.isfinite(effect.low).any()
    name_axes(axes, title if has_intervals else "Predicted", effect.x_name, effect.y_name)
    handles = _curves(effect, axes) if effect.levels is None else _points(effect, axes)
    if effect.by_name:
        legend = axes.legend(
            handles,
            [shortened(name, 30) for name in effect.groups],
            title=shortened(effect.by_name, 30),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            ncols=min(1 + (len(handles) - 1) // _LEGEND_ROWS, 3),
            fontsize=9,
            frameon=False,
        )
        for text in (legend.get_title(), *legend.get_texts()):
            text.set(**LITERAL)


def _curves(effect: Effect, axes: Axes) -> list[Artist]:
    handles: list[Artist] = []
    for rows, colour, dashes in zip(effect.groups.values(), cycle(_COLOURS), cycle(_DASHES)):
        x, low, high = effect.x[rows], effect.low[rows], effect.high[rows]
        handles += axes.plot(x, effect.estimate[rows], color=colour, linestyle=dashes)
        axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    if effect.x.dtype == object:  # dates
        axes.xaxis.set_major_locator(locator := AutoDateLocator())
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    axes.margins(x=0)
    return handles


def _points(effect: Effect, axes: Axes) -> list[Artist]:
    assert effect.levels is not None
    handles: list[Artist] = []
    count = len(effect.groups)
    shifts = (np.arange(count) - (count - 1) / 2) * min(0.15, 0.7 / count)  # side by side
    styles = zip(effect.groups.values(), shifts, cycle(_COLOURS), cycle(_MARKERS))
    for rows, shift, colour, marker in styles:
        x = effect.x[rows] + shift
        axes.vlines(x, effect.low[rows], effect.high[rows], color=colour)
        handles += axes.plot(x, effect.estimate[rows], color=colour, marker=marker, linestyle="")
    places = range(0, len(effect.levels), 1 + (len(effect.levels) - 1) // _MOST_TICKS)
    names = [shortened(effect.levels[place], 24) for place in places]
    crowded = len(names) * max(map(len, names)) > 55
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(places, names, **(LITERAL | slant))
    axes.set_xlim(-0.5, len(effect.levels) - 0.5)
    return handles
