"""What can be drawn of a fit, and the functions that draw it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gramfit.core.atomic import replacing
from gramfit.core.errors import GramfitError, listing, missing_extra
from gramfit.report.cells import Columns, plain_columns
from gramfit.report.plot_data import CrossValidation, Effect, Line, Residuals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = [
    "CrossValidation",
    "Line",
    "Residuals",
    "check_image_path",
    "plot",
    "plot_effect",
    "save_figure",
]


def plot(
    title: str,
    *,
    residuals: Residuals | None = None,
    line: Line | None = None,
    loss_history: np.ndarray | None = None,
    cross_validation: CrossValidation | None = None,
) -> Figure:
    """A figure with a panel for each picture that the given data allow.

    `loss_history[i]` is drawn at step i.
    """
    _require_matplotlib()
    from gramfit.report import canvas, panels

    chosen = panels.choose(residuals, line, loss_history, cross_validation)
    if not chosen:
        raise GramfitError("There is nothing to plot. Give the data that the model was fitted to.")
    return canvas.lay_out(title, chosen)


def plot_effect(
    columns: Columns, x: str, by: Sequence[str], response: str, discrete: bool, level: float = 0.95
) -> Figure:
    """The prediction along `x`: a curve with its band, or if `discrete`, points with intervals.

    `columns` has `x`, each of `by`, estimate, conf_low and conf_high.
    """
    _require_matplotlib()
    from gramfit.report import canvas, effect_panel

    values = plain_columns(columns)
    estimate, low, high = (
        np.array(values[name], dtype=float) for name in ("estimate", "conf_low", "conf_high")
    )
    if not np.isfinite(estimate).any():
        raise GramfitError(f"The data don't settle the prediction at any value of {x!r}.")
    groups: dict[str, list[int]] = {}
    for row in range(len(estimate)):
        groups.setdefault(", ".join(_named(values[name][row]) for name in by), []).append(row)
    places = {value: place for place, value in enumerate(dict.fromkeys(values[x]))}
    along = np.array([places[value] for value in values[x]] if discrete else values[x])
    levels = [_named(value) for value in places] if discrete else None
    effect = Effect(x, response, along, levels, estimate, low, high, ", ".join(by), groups, level)
    return canvas.single(partial(effect_panel.draw, effect))


def _named(value: object) -> str:
    return f"{value:z.12g}" if isinstance(value, float) else str(value)


def check_image_path(path: str | os.PathLike[str]) -> str:
    """The format that the name asks for. Call it early, to fail before a long fit."""
    _require_matplotlib()
    from matplotlib.backend_bases import FigureCanvasBase

    format = Path(path).suffix[1:].lower() or "png"
    known = sorted(FigureCanvasBase.get_supported_filetypes().keys() - {"pgf"})  # pgf runs TeX
    if format not in known:
        raise GramfitError(
            f"Can't save a picture as {os.fspath(path)!r}. The endings are {listing(known, 20)}."
        )
    return format


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    format = check_image_path(path)
    with replacing(path) as draft, draft.open("wb") as file:
        figure.savefig(file, format=format, dpi=150)


def _require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise missing_extra("plot", "Plotting") from None
