"""Drawing that every panel shares: the figure, clouds of points and labels."""

import io
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from gramfit.report.escaping import for_terminal

Panel = Callable[[Axes], None]

BLUE, RED, GREY = "#2b6ca3", "#c8432b", "#707070"
MOST_MARKERS = 4000
_BINS = 120  # along each side of a density picture
_FEW_ROWS = 2  # a bin with no more rows than this shows them as markers
_DENSITY = LinearSegmentedColormap.from_list("density", ["#a9c8e3", BLUE, "#0a2238"])
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}  # or $ would begin maths


class NotebookFigure(Figure):
    """A figure that a notebook shows once, whether or not pyplot has heard of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()

    def _repr_mimebundle_(self, **_: object) -> None:
        """IPython calls this as it shows the figure, which pyplot must then not show again."""
        if self.canvas.manager is not None:
            sys.modules["matplotlib.pyplot"].close(self)


def _figure(width: float, height: float) -> Figure:
    """Pyplot keeps a figure until it is closed, so it gets only those that a cell's end closes."""
    layout = ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1)
    if not _in_notebook():
        return NotebookFigure(figsize=(width, height), layout=layout)
    from matplotlib import pyplot

    return pyplot.figure(figsize=(width, height), layout=layout, FigureClass=NotebookFigure)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    in_kernel = ipython is not None and hasattr(ipython.get_ipython(), "kernel")
    return in_kernel and "inline" in matplotlib.get_backend()


def lay_out(title: str, panels: Sequence[Panel]) -> Figure:
    across = 2 if len(panels) == 4 else min(len(panels), 3)
    down = math.ceil(len(panels) / across)
    figure = _figure(4.4 * across + 0.6, 3.6 * down + 0.4)
    figure.suptitle(shortened(title, 40 * across), fontweight="bold", **LITERAL)
    for number, panel in enumerate(panels, start=1):
        panel(_styled(figure.add_subplot(down, across, number)))
    return figure


def single(panel: Panel) -> Figure:
    """One picture, as wide as the text of a page."""
    figure = _figure(6.4, 4.0)
    panel(_styled(figure.add_subplot()))
    return figure


def _styled(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    axes.locator_params(nbins=6)
    axes.ticklabel_format(scilimits=(-3, 6))
    return axes


def name_axes(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, fontsize=11)
    axes.set_xlabel(shortened(x, 45), **LITERAL)
    axes.set_ylabel(shortened(y, 35), **LITERAL)


def cloud(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Draw the rows as markers or, where they crowd, as shades. A lone row always has a marker."""
    x, y = complete(x, y)
    if len(x) <= MOST_MARKERS:
        size, alpha = (20, 0.8) if len(x) <= 300 else (8, 0.45)
        axes.scatter(x, y, s=size, alpha=alpha, color=BLUE, linewidths=0)
        return
    (column, x_range), (row, y_range) = _bins(x), _bins(y)
    bin_of_row = row * _BINS + column
    counts = np.bincount(bin_of_row, minlength=_BINS**2)
    image = axes.imshow(
        np.ma.masked_less_equal(counts, _FEW_ROWS).reshape(_BINS, _BINS),
        extent=(*x_range, *y_range),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap=_DENSITY,
        norm=LogNorm(_FEW_ROWS, max(counts.max(), 10 * _FEW_ROWS)),
    )
    image.sticky_edges.x.clear()  # leave a margin, or the extreme rows hide under the frame
    image.sticky_edges.y.clear()

    # A small crowd far from the rest would be a faint speck, so it gets markers too.
    filled = np.pad(counts.reshape(_BINS, _BINS) > _FEW_ROWS, 1)
    alone = ~(filled[:-2, 1:-1] | filled[2:, 1:-1] | filled[1:-1, :-2] | filled[1:-1, 2:]).ravel()
    marked = np.flatnonzero(((counts <= _FEW_ROWS) | alone)[bin_of_row])
    marked = marked[np.unique(bin_of_row[marked], return_index=True)[1]]
    axes.scatter(x[marked], y[marked], s=5, color=BLUE, alpha=0.7, linewidths=0, rasterized=True)
    axes.autoscale()


def trend(axes: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """Join the means of slices of x, which show a curve or a funnel that the cloud hides."""
    x, y = complete(x, y)
    if len(x) < 24:
        return
    slices = min(int(math.sqrt(len(x) / 2)), 40)
    sample = x[:: 1 + len(x) // 10_000]
    which = np.searchsorted(np.quantile(sample, np.arange(1, slices) / slices), x)
    counts = np.bincount(which)
    means = [np.bincount(which, values)[counts > 0] / counts[counts > 0] for values in (x, y)]
    axes.plot(*means, color=RED, linewidth=1.4)


def worst_rows(badness: np.ndarray) -> np.ndarray:
    """The positions of the three largest positive values, largest first."""
    rows = np.flatnonzero(badness > 0)
    if len(rows) > 3:
        rows = rows[np.argpartition(badness[rows], -3)[-3:]]
    return rows[np.argsort(-badness[rows])]


def label_rows(
    axes: Axes, label: Callable[[int], str], rows: np.ndarray, x: np.ndarray, y: np.ndarray
) -> None:
    """Ring and label these rows, at these places. Labels point inward, and dodge each other."""
    rows, x, y = complete(rows, x, y)
    axes.scatter(x, y, s=36, facecolors="none", edgecolors=RED, linewidths=1, zorder=4)
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    taken: list[tuple[float, float]] = []
    for row, at_x, at_y in zip(rows, x, y, strict=True):
        across, up = (at_x - left) / (right - left), (at_y - bottom) / (top - bottom)
        height = up + (-0.05 if up > 0.9 else 0.05)  # clear of a ring beside this one
        while any(abs(across - a) < 0.25 and abs(height - b) < 0.05 for a, b in taken):
            height += -0.02 if up > 0.9 else 0.02
        taken.append((across, height))
        axes.annotate(
            label(row),
            (at_x, at_y),
            xytext=(-9 if across > 0.5 else 9, 190 * (height - up)),  # a panel is 190 points high
            textcoords="offset points",
            horizontalalignment="right" if across > 0.5 else "left",
            verticalalignment="center",
            fontsize=8,
            parse_math=False,
            color=RED,
            bbox={"facecolor": "white", "alpha": 0.5, "linewidth": 0, "pad": 0.5},
            arrowprops={"arrowstyle": "-", "color": RED, "linewidth": 0.5, "shrinkA": 0},
        )


def complete(*arrays: np.ndarray) -> list[np.ndarray]:
    """The rows that are finite in every array."""
    keep = np.logical_and.reduce([np.isfinite(array) for array in arrays])
    return list(arrays) if keep.all() else [array[keep] for array in arrays]


def _bins(values: np.ndarray) -> tuple[np.ndarray, tuple[float, float]]:
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-13 * abs(high):  # constant, for all that a picture can show
        margin = 0.05 * abs(high) or 0.5
        low, high = low - margin, high + margin
    bins = ((values - low) / (high - low) * _BINS).astype(np.intp)
    return np.minimum(bins, _BINS - 1), (low, high)


def shortened(text: str, most: int) -> str:
    text = for_terminal(text)
    return text if len(text) <= most else text[: most - 1] + "…"
