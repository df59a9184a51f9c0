"""Figures, drawn and saved. Matplotlib loads only then."""

from __future__ import annotations

import math
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gramfit.core.atomic import replacing
from gramfit.core.errors import GramfitError, listing, missing_extra
from gramfit.report.plot_data import CoefficientPath, CrossValidation, Line, Residuals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gramfit.inference.effects.curves import Effect


def plot(
    title: str,
    *,
    residuals: Residuals | None = None,
    line: Line | None = None,
    loss_history: np.ndarray | None = None,
    least_loss: float = math.nan,
    cross_validation: CrossValidation | None = None,
    path: CoefficientPath | None = None,
) -> Figure:
    """A figure with a panel for each picture that the given data allow.

    `loss_history[i]` is drawn at step i, above a line at `least_loss`.
    """
    _require_matplotlib()
    from gramfit.report import canvas, panels

    chosen = panels.choose(residuals, line, loss_history, least_loss, cross_validation, path)
    if not chosen:
        raise GramfitError("There is nothing to plot. Give the data that the model was fitted to.")
    return canvas.lay_out(title, chosen)


def effect_figure(effect: Effect) -> Figure:
    """Curves with their bands, or for a factor, points with their intervals."""
    _require_matplotlib()
    from gramfit.report import canvas, effect_panel

    if not any(np.isfinite(curve.fit).any() for curve in effect.curves):
        raise GramfitError(
            f"The data don't settle the prediction at any value of {effect.column!r}. "
            "Look in the summary for aliased terms, and leave them out."
        )
    return canvas.single(partial(effect_panel.draw, effect))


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
