import datetime as dt
import io
import sys
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import gramfit as gf
from gramfit import GramfitError
from gramfit.report.plot_data import CrossValidation, Line, Residuals
from gramfit.report.plots import plot, save_figure

pytestmark = pytest.mark.filterwarnings("error")


def draw(figure):
    figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return {axes.get_title(): axes for axes in figure.axes}


def test_every_panel_with_names_that_look_like_math():
    x = np.arange(12.0)
    y = x + np.sin(x) + 9 * (x == 11)
    fit = sm.OLS(y, sm.add_constant(x)).fit()
    influence = fit.get_influence()
    h, t = influence.hat_matrix_diag, influence.resid_studentized_external
    f, alphas = fit.fittedvalues, np.geomspace(0.01, 1, 5)
    panels = draw(
        plot(
            "$a^{$",
            residuals=Residuals(f, fit.resid, h, t, influence.cooks_distance[0], 2, 10),
            line=Line("$x_{$", r"$\no$", x, y, x, f, f - 1, f + 1),
            loss_history=np.geomspace(1, 1e-9, 500),
            cross_validation=CrossValidation(alphas, 1 + alphas, 0.01, alphas),
        )
    )
    assert len(panels) == 7
    points = panels["Normal Q-Q"].collections[0].get_offsets()
    assert np.allclose(points, np.c_[stats.norm.ppf((x + 0.5) / 12), np.sort(t)])

    leverage = panels["Residuals against leverage"]
    assert leverage.texts[0].get_text() == "11"
    [contour] = [line for line in leverage.lines if line.get_label() == "Cook's distance 1"]
    on_h, on_t = contour.get_data()
    # At that row's residual, Cook's distance is proportional to h / (1 - h).
    at = np.interp(t[11], on_t, on_h)
    distance = influence.cooks_distance[0][11] * (at / (1 - at)) / (h[11] / (1 - h[11]))
    assert distance == pytest.approx(1, rel=1e-4)


def test_a_crowd_becomes_a_density_and_outliers_keep_their_markers():
    fitted, residual = np.random.default_rng(0).normal(size=(2, 100_000))
    residual[:10] = np.nan
    residual[100:110] = 20 + np.arange(10)
    fitted[200:210], residual[200:210] = 0, -15
    axes = draw(plot("", residuals=Residuals(fitted, residual)))["Residuals against fitted"]
    markers = axes.collections[0].get_offsets()
    assert len(axes.images) == 1 and len(markers) < 2000
    assert {*residual[100:110], -15} <= set(markers[:, 1])
    assert [text.get_text() for text in axes.texts] == ["109", "108", "107"]
    assert axes.get_ylim()[1] > 29


@pytest.mark.parametrize(
    ("fitted", "residual", "leverage", "studentized", "count"),
    [
        ([1, 2], [0, 0], [1, 1], [np.nan] * 2, 2),
        ([3], [0], [1], [np.nan], 2),
        ([1, 2, 3], [1, -1, 0], [0.5, 0.5, 1], [np.inf, -1, np.nan], 4),
        ([0.7] * 5000, [0] * 5000, [2e-4] * 5000, [0] * 5000, 4),
        ([1e-200, 2e-200], [1e200, -1e200], [0.5, 0.5], [1e200, -1], 4),
    ],
)
def test_degenerate_fits_draw_quietly(fitted, residual, leverage, studentized, count):
    arrays = [np.array(a, dtype=float) for a in (fitted, residual, leverage, studentized)]
    assert len(draw(plot("", residuals=Residuals(*arrays, rank=2, df_resid=2)))) == count


@pytest.mark.parametrize("losses", [[0.0], [1, 1e-9, 0], [1, np.inf, np.nan]])
def test_degenerate_losses_draw_quietly(losses):
    assert list(draw(plot("", loss_history=np.array(losses)))) == ["Loss during descent"]


def test_saving_and_showing(tmp_path):
    figure = plot("", loss_history=np.ones(3))
    assert figure.canvas.manager is None and figure._repr_png_().startswith(b"\x89PNG")
    save_figure(figure, tmp_path / "a.SVG")
    assert "<svg" in (tmp_path / "a.SVG").read_text()
    with pytest.raises(GramfitError, match="'png'"):
        save_figure(figure, tmp_path / "a.csv")


def test_nothing_to_draw_or_nothing_to_draw_with(monkeypatch):
    with pytest.raises(GramfitError, match="nothing to plot"):
        plot("")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(GramfitError, match="'plot' extra"):
        plot("", loss_history=np.ones(3))


def test_the_loss_plot_marks_the_least_possible_loss():
    x, y, weights = np.arange(6.0), np.array([1.0, 3, 2, 5, 4, 9]), np.arange(1.0, 7)
    with pytest.warns(gf.GramfitWarning, match="stopped short"):
        model = gf.fit(
            x[:, None], y, weights, method=gf.GradientDescent(learning_rate=0.01, iterations=3)
        )
    least = draw(model.plot())["Loss during descent"].lines[1].get_ydata()[0]
    assert least == pytest.approx(sm.WLS(y, sm.add_constant(x), weights).fit().ssr / weights.sum())


def test_a_notebook_gives_pyplot_the_figure_until_it_is_shown(monkeypatch):
    from matplotlib import pyplot

    shell = SimpleNamespace()
    ipython = SimpleNamespace(get_ipython=lambda: shell, version_info=(9, 0))
    monkeypatch.setattr("matplotlib.get_backend", lambda: "inline")
    pyplot.switch_backend("agg")
    pyplot.close(pyplot.figure())  # pyplot looks for IPython once, with its first figure
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    plot("", loss_history=np.ones(3))
    assert not pyplot.get_fignums()
    shell.kernel = object()
    figure = plot("", loss_history=np.ones(3))
    assert pyplot.get_fignums() == [figure.number]
    figure._repr_mimebundle_(include=None, exclude=None)
    assert not pyplot.get_fignums()


def test_effects_are_curves_with_bands_or_points_with_intervals():
    rng = np.random.default_rng(0)
    x, second = rng.normal(size=40), np.arange(40) % 2
    data = {"x": x, "g": np.array(["$a^{$", "_b"])[second], "y": x + second + rng.normal(size=40)}
    model = gf.lm("y ~ x + g", data)
    fit = sm.OLS(data["y"], np.c_[np.ones(40), x, second]).fit()

    [axes] = draw(model.plot_effect(data, "x", by="g")).values()
    grid, curve = axes.lines[1].get_data()
    expected = fit.get_prediction(np.c_[grid**0, grid, grid**0])
    band = axes.collections[1].get_paths()[0].vertices[:, 1]
    assert curve == pytest.approx(expected.predicted_mean)
    assert np.unique(band) == pytest.approx(np.sort(expected.conf_int(), axis=None))
    assert [text.get_text() for text in axes.get_legend().texts] == ["g = $a^{$", "g = _b"]

    [axes] = draw(model.plot_effect(data, "g")).values()
    expected = fit.get_prediction([[1, x.mean(), 0], [1, x.mean(), 1]])
    assert np.array(axes.collections[0].get_segments())[..., 1] == pytest.approx(
        expected.conf_int()
    )
    assert [name.get_text() for name in axes.get_xticklabels()] == ["$a^{$", "_b"]


def ends_of_line(formula, x):
    """Where the fitted line begins and ends, for a y that rises from 8 to 12."""
    rows = pl.DataFrame({"x": x, "y": np.arange(8, 13) + np.array([1, -1, 0, -1, 1]) / 10})
    return gf.lm(formula, rows).plot(rows).axes[0].lines[0].get_xydata()[[0, -1]]


def test_the_line_along_a_duration_is_in_days():
    durations = [dt.timedelta(days=k) for k in range(1, 6)]
    assert np.allclose(ends_of_line("y ~ x", durations), [[1, 8], [5, 12]])


def test_the_line_along_zoned_times_follows_their_clock():
    times = pl.Series([dt.datetime(2024, 1, 1, hour, 30) for hour in range(8, 13)])
    ends = ends_of_line("y ~ hour(x)", times.dt.replace_time_zone("America/New_York"))
    assert np.allclose(ends[:, 1], [8, 12])
