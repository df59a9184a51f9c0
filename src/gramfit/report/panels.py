"""One function for each picture."""

from functools import partial
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes

from gramfit.report.canvas import (
    BLUE,
    GREY,
    LITERAL,
    MOST_MARKERS,
    RED,
    Panel,
    cloud,
    complete,
    label_rows,
    name_axes,
    shortened,
    trend,
    worst_rows,
)
from gramfit.report.plot_data import CoefficientPath, CrossValidation, Line, Residuals

_MOST_NAMES = 8  # in the legend of a coefficient path


def choose(
    residuals: Residuals | None,
    line: Line | None,
    loss_history: np.ndarray | None,
    least_loss: float,
    cross_validation: CrossValidation | None,
    path: CoefficientPath | None,
) -> list[Panel]:
    """The panels for which there is something to draw."""
    panels: list[Panel] = [partial(fitted_line, line)] if line else []
    if residuals and _any_finite(residuals.residual):
        panels.append(partial(residuals_against_fitted, residuals))
        t, h = residuals.studentized, residuals.leverage
        if t is not None and _any_finite(t):
            panels.append(partial(normal_qq, residuals, t, "Studentized residual"))
            panels.append(partial(scale_location, residuals, t))
            if h is not None and _any_finite(h):
                panels.append(partial(residuals_against_leverage, residuals, h, t))
        else:
            panels.append(partial(normal_qq, residuals, residuals.residual, "Residual"))
    if loss_history is not None and len(loss_history):
        panels.append(partial(loss_curve, np.asarray(loss_history, dtype=float), least_loss))
    if cross_validation:
        panels.append(partial(cross_validation_curve, cross_validation))
    if path:
        panels.append(partial(coefficient_path, path))
    return panels


def fitted_line(line: Line, axes: Axes) -> None:
    name_axes(axes, "Fitted line", line.x_name, line.y_name)
    cloud(axes, line.x, line.y)
    axes.plot(line.grid, line.fit, color=RED, linewidth=1.6)
    if line.low is not None and line.high is not None and _any_finite(line.low):
        axes.fill_between(line.grid, line.low, line.high, color=RED, alpha=0.18, linewidth=0)
        axes.set_title(f"Fitted line, with its {100 * line.level:g}% confidence band", fontsize=11)


def residuals_against_fitted(data: Residuals, axes: Axes) -> None:
    name_axes(axes, "Residuals against fitted", "Fitted value", "Residual")
    cloud(axes, data.fitted, data.residual)
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    trend(axes, data.fitted, data.residual)
    rows = worst_rows(np.abs(data.residual))
    label_rows(axes, data.label, rows, data.fitted[rows], data.residual[rows])


def normal_qq(data: Residuals, values: np.ndarray, name: str, axes: Axes) -> None:
    name_axes(axes, "Normal Q-Q", "Normal quantile", name)
    ordered = np.sort(values[np.isfinite(values)])
    n = len(ordered)

    def quantiles(ranks: np.ndarray) -> np.ndarray:
        a = 3 / 8 if n <= 10 else 1 / 2  # R's plotting positions
        return np.array([NormalDist().inv_cdf(p) for p in (ranks + 1 - a) / (n + 1 - 2 * a)])

    ranks = np.arange(min(n, MOST_MARKERS))
    if n > MOST_MARKERS:  # every row of the tails, and ever fewer where they merge into a line
        half = np.geomspace(1, n / 2, MOST_MARKERS // 2).astype(np.intp) - 1
        ranks = np.union1d(half, n - 1 - half)
    x = quantiles(ranks)
    cloud(axes, x, ordered[ranks])

    low, high = np.quantile(ordered, [0.25, 0.75])
    slope = (high - low) / (2 * NormalDist().inv_cdf(0.75))
    ends = x[[0, -1]]
    axes.plot(ends, (low + high) / 2 + slope * ends, color=GREY, linewidth=1, linestyle="--")

    rows = worst_rows(np.where(np.isfinite(values), np.abs(values), 0))
    label_rows(
        axes, data.label, rows, quantiles(np.searchsorted(ordered, values[rows])), values[rows]
    )


def scale_location(data: Residuals, studentized: np.ndarray, axes: Axes) -> None:
    name_axes(axes, "Scale-location", "Fitted value", "√|Studentized residual|")
    fitted, spread = data.fitted, np.sqrt(np.abs(studentized))
    cloud(axes, fitted, spread)
    trend(axes, fitted, spread)
    rows = worst_rows(spread)
    label_rows(axes, data.label, rows, fitted[rows], spread[rows])


def residuals_against_leverage(data: Residuals, h: np.ndarray, t: np.ndarray, axes: Axes) -> None:
    # Such rows have no studentized residual, yet they are the most influential of all.
    pinned = np.flatnonzero(h > 1 - 1e-10)
    named = ", ".join(map(data.label, pinned[:2])) + (", …" if len(pinned) > 2 else "")
    x_name = f"Leverage (1, not shown, in row {named})" if named else "Leverage"
    name_axes(axes, "Residuals against leverage", x_name, "Studentized residual")
    cloud(axes, h, t)
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.set_xlim(left=0)
    if data.rank and data.df_resid > 1:
        _cooks_contours(axes, data.rank, data.df_resid)
    rows = worst_rows(np.abs(t) if data.cooks_distance is None else data.cooks_distance)
    label_rows(axes, data.label, rows, h[rows], t[rows])


def _cooks_contours(axes: Axes, rank: int, df: float) -> None:
    """D = r²h / (rank (1 - h)), where r² = t² df / (df - 1 + t²), solved for the leverage h."""
    bottom, top = axes.set_ylim(axes.get_ylim())  # the contours must not stretch the view
    t = np.linspace(bottom, top, 400)
    r_squared = df * (t / np.hypot(t, np.sqrt(df - 1))) ** 2
    for distance, style in ((0.5, "--"), (1, "-")):
        h = distance * rank / (distance * rank + r_squared)
        if h.min() < axes.get_xlim()[1]:
            label = f"Cook's distance {distance}"
            axes.plot(h, t, color=GREY, linewidth=0.9, linestyle=style, label=label)
    if axes.get_legend_handles_labels()[0]:
        axes.legend(fontsize=8, framealpha=0.6, edgecolor="none", loc="best")


def loss_curve(losses: np.ndarray, least: float, axes: Axes) -> None:
    name_axes(axes, "Loss during descent", "Step", "Mean squared error")
    steps, losses = complete(np.arange(len(losses)), losses)
    axes.plot(steps, losses, color=BLUE, marker="o" if len(steps) <= 30 else "", markersize=3)
    axes.locator_params(axis="x", integer=True)
    if len(steps) > 200:  # most of the fall is in the first few steps
        axes.set_xscale("symlog", linthresh=1, linscale=0.3)
        axes.set_xlim(left=0)
    _log_if_wide(axes, losses)
    if least > 0:  # a perfect fit's zero has no place on a logarithmic axis
        axes.axhline(least, color=RED, linestyle=":", label=f"least possible: {least:.4g}")
        axes.legend(fontsize=8, frameon=False, loc="upper right")


def cross_validation_curve(data: CrossValidation, axes: Axes) -> None:
    name_axes(axes, "Cross-validation", "alpha", "Held-out mean squared error")
    axes.plot(data.alphas, data.errors, color=BLUE)
    if data.std_errors is not None:
        low, high = data.errors - data.std_errors, data.errors + data.std_errors
        label = "± 1 standard error"
        axes.fill_between(data.alphas, low, high, color=BLUE, alpha=0.18, linewidth=0, label=label)
    rule = "chosen" if data.least is None else "one-standard-error rule"
    axes.axvline(data.chosen, color=RED, linestyle="--", label=f"{rule}: {data.chosen:.4g}")
    if data.least is not None:
        axes.axvline(data.least, color=GREY, linestyle=":", label=f"least error: {data.least:.4g}")
    if (data.alphas > 0).all():
        axes.set_xscale("log")
    _log_if_wide(axes, complete(data.errors)[0])
    axes.legend(fontsize=8, framealpha=0.9, edgecolor="none", loc="best")


def coefficient_path(path: CoefficientPath, axes: Axes) -> None:
    """The curves with the most area under them are coloured and named, and the others grey."""
    name_axes(axes, "Coefficient path", "alpha", "Coefficient per standard deviation")
    order = np.argsort(-abs(path.coef).sum(axis=0), kind="stable")
    named, others = order[:_MOST_NAMES], order[_MOST_NAMES:]
    axes.plot(path.alphas, path.coef[:, others], color="#c4c4c4", linewidth=0.7)
    lines = axes.plot(path.alphas, path.coef[:, named], linewidth=1.4)
    axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    axes.axvline(path.alpha, color=RED, linestyle="--")
    axes.set_xscale("log")
    names = [shortened(path.names[j], 20) for j in named]
    legend = axes.legend(
        lines, names, fontsize=8, frameon=False, loc="center left", bbox_to_anchor=(1, 0.5)
    )
    for text in legend.get_texts():
        text.set(**LITERAL)


def _log_if_wide(axes: Axes, values: np.ndarray) -> None:
    positive = values[values > 0]
    if len(positive) and positive.max() / 30 > positive.min():
        axes.set_yscale("log")


def _any_finite(values: np.ndarray) -> bool:
    return bool(np.isfinite(values).any())
