"""The figure of `plot_effect`. Matplotlib loads only when it is drawn."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.report.plots import require_matplotlib

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gramfit.inference.effects.curves import Effect


def effect_figure(effect: Effect) -> Figure:
    """Curves with their bands, or for a factor, points with their intervals."""
    require_matplotlib()
    from gramfit.report import canvas, effect_panel

    if not any(np.isfinite(curve.fit).any() for curve in effect.curves):
        raise GramfitError(
            f"The data don't settle the prediction at any value of {effect.column!r}. "
            "Look in the summary for aliased terms, and leave them out."
        )
    return canvas.single(partial(effect_panel.draw, effect))
