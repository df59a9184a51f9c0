"""Tests, intervals and diagnostics, against statsmodels and against equivalent fits."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from inference.covariance_cases import ERRORS, peer_fit
from numpy.testing import assert_allclose
from scipy import stats
from statsmodels.stats import anova, diagnostic, stattools

import gramfit as gf
from gramfit.data import table as tables
from gramfit.inference import basis

FORMULA = "y ~ a + b + g"


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=700), "b": rng.random(700) + 5})
    frame["g"], frame["firm"] = rng.choice(list("pqr"), 700), rng.integers(0, 25, 700)
    frame["w"], frame["count"] = rng.lognormal(size=700), rng.integers(0, 12, 700)
    noise = np.convolve(rng.normal(size=702), [1, 0.5, 0.2], "valid") * (1 + abs(frame.a))
    return frame.assign(y=0.2 * frame.a + frame.b + 0.3 * (frame.g == "q") + noise)


@pytest.fixture(params=["whole", "in pieces"])
def pieces(request, monkeypatch):
    """Batches shorter than the lags, and several chunks, so that every merge is used."""
    monkeypatch.setattr(basis, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(basis, "_LEAST_ROWS", 250)
    if request.param == "in pieces":
        monkeypatch.setattr(tables, "BATCH_ROWS", 5)


def both(data, errors, formula=FORMULA, weights=None):
    peer = smf.wls(formula, data, weights=data[weights] if weights else 1.0)
    return gf.lm(formula, data, weights, **ERRORS[errors][0]), peer_fit(peer, errors, data.firm)


def their_names(model):
    return [name.replace("[", "[T.") for name in ["Intercept", *model.names[1:]]]


@pytest.mark.parametrize("errors", ERRORS)
@pytest.mark.parametrize("weights", [None, "w"])
def test_every_test_and_interval_uses_the_errors_asked_for(data, pieces, errors, weights):
    model, peer = both(data, errors, weights=weights)
    names = their_names(model)
    assert_allclose(model.cov, peer.cov_params().loc[names, names], 1e-9)
    assert_allclose(model.p_value, peer.pvalues[names], 1e-8)
    assert_allclose(model.conf_int(0.9), peer.conf_int(0.1).loc[names], 1e-9)
    assert_allclose([model.f_value, model.f_p_value], [peer.fvalue, peer.f_pvalue], 1e-8)
    ours = model.test("(Intercept) = 1", "b = 2 * a - g[q] / 4")
    theirs = peer.f_test("Intercept = 1, b = 2 * a - g[T.q] / 4")
    assert_allclose(ours, [theirs.fvalue, 2, theirs.df_denom, theirs.pvalue], 1e-8)
    band = model.predict_interval(data[:9], "confidence")
    margin = stats.t.ppf(0.975, theirs.df_denom) * peer.get_prediction(data[:9], weights=1).se_mean
    assert_allclose(band["high"] - band["fit"], margin, 1e-9)
    nested = gf.compare(gf.lm("y ~ a", data, weights), model).row(1, named=True)
    theirs = peer.f_test("b = 0, g[T.q] = 0, g[T.r] = 0")
    assert_allclose([nested["f_value"], nested["p_value"]], [theirs.fvalue, theirs.pvalue], 1e-8)


@pytest.mark.parametrize("errors", ["classical", "HC3"])
def test_type_two_anova(data, errors):
    model, _ = both(data, errors, "y ~ a * g + b")
    robust = None if errors == "classical" else "hc3"
    expected = anova.anova_lm(smf.ols("y ~ a * g + b", data).fit(), typ=2, robust=robust)
    table = model.anova(kind=2).to_pandas().set_index("term")
    assert list(table.index) == ["a", "g", "b", "a:g", "Residuals"]
    expected = expected.rename({"Residual": "Residuals"}).loc[table.index]
    assert_allclose(table[["df", "f_value", "p_value"]], expected[["df", "F", "PR(>F)"]], 1e-8)
    assert_allclose(table.sum_sq["b"], smf.ols("y ~ a * g", data).fit().ssr - table.sum_sq.iloc[-1])


def test_type_two_anova_with_a_term_that_another_determines(data):
    data["region"] = data.firm % 3
    table = gf.lm("y ~ a + factor(firm) + factor(region)", data).anova(kind=2)
    without = smf.ols("y ~ a + C(region)", data).fit().ssr
    assert table["df"].to_list() == [1, 22, 0, 674]
    assert_allclose(table["sum_sq"][1], without - smf.ols("y ~ a + C(firm)", data).fit().ssr)
    assert table["f_value"][2] is None


def test_sequential_anova_stays_classical_and_says_so(data):
    with pytest.warns(gf.GramfitWarning, match="classical"):
        table = gf.lm("y ~ a + b", data, errors="HC3").anova()
    expected = anova.anova_lm(smf.ols("y ~ a + b", data).fit())
    assert_allclose(table.drop("term").to_numpy(), expected, 1e-9)


def test_residual_tests(data, pieces):
    model, peer = both(data, "classical")
    table = model.check(data)[:3]
    spread = diagnostic.het_breuschpagan(peer.resid, peer.model.exog)
    normal = stattools.jarque_bera(peer.resid)
    statistics = [stattools.durbin_watson(peer.resid), spread[0], normal[0]]
    assert_allclose(table["statistic"], statistics, 1e-10)
    assert_allclose(table["p_value"][1:], [spread[1], normal[1]], 1e-8)
    assert "HAC" in table["meaning"][0]


def test_score(data, pieces):
    train, test = data[:400], data[400:]
    errors = test.y - smf.ols(FORMULA, train).fit().predict(test)
    expected = [
        1 - (errors**2).mean() / test.y.var(ddof=0),
        (errors**2).mean() ** 0.5,
        abs(errors).mean(),
    ]
    model = gf.lm(FORMULA, train, cluster="firm")
    assert_allclose(model.score(test.drop(columns="firm")), expected, 1e-11)


@pytest.mark.parametrize("errors", ERRORS)
def test_frequency_weights_equal_the_expanded_rows(data, errors):
    formula, options = "y ~ poly(a, 2) + scale(b) + g", ERRORS[errors][0]
    expanded = data.loc[data.index.repeat(data["count"])]
    short = gf.lm(formula, data, "count", weight_kind="frequency", **options)
    long = gf.lm(formula, expanded, **options)
    for name in (
        "n",
        "df_resid",
        "coef",
        "std_error",
        "p_value",
        "adj_r_squared",
        "f_value",
        "bic",
    ):
        assert_allclose(getattr(short, name), getattr(long, name), 1e-9, err_msg=name)
    assert_allclose(short.anova(2)["f_value"], long.anova(2)["f_value"], 1e-9)
    assert_allclose(short.predict_interval(data), long.predict_interval(data), 1e-9)
    assert_allclose(short.check(data)["statistic"], long.check(expanded)["statistic"], 1e-9)
    assert_allclose(short.score(data), long.score(expanded), 1e-9)
    assert_allclose(short.diagnostics(data).loc[expanded.index], long.diagnostics(expanded), 1e-8)


@pytest.mark.parametrize("errors", ERRORS)
def test_rows_of_weight_zero_count_for_nothing(data, errors):
    options, w = ERRORS[errors][0], data.w * (data["count"] > 2) * (data.firm > 0)
    data.loc[w == 0, "a"] = 1e300

    def fit(rows):
        given = options | ({"cluster": rows.firm} if errors == "clustered" else {})
        return gf.fit(rows[["a", "b"]], rows.y, w[rows.index], **given)

    model, expected = fit(data), fit(data[w > 0])
    assert_allclose([*model.p_value, model.aic], [*expected.p_value, expected.aic], 1e-10)


def test_many_levels_stay_sparse_and_agree(data):
    data["unit"], data["t"] = np.arange(700) % 90, 1.7e9 + data.b * 1000
    data["a2"] = data.a + 1e-3 * data.w
    for errors in ("HC3", "clustered"):
        model, _ = both(data, errors, "y ~ a + a2 + t + C(unit)")
        _, peer = both(data.assign(t=data.t - 1.7e9 - 5500), errors, "y ~ a + a2 + t + C(unit)")
        assert_allclose(model.std_error[1:4], peer.bse[["a", "a2", "t"]], 1e-6)
    leverage = smf.ols("y ~ a + w + b + C(unit)", data).fit().get_influence().hat_matrix_diag
    assert_allclose(model.diagnostics(data)["leverage"], leverage, 1e-8)


def test_too_few_clusters_for_the_overall_test(data):
    model = gf.lm("y ~ a + b + w", data, cluster="g")
    assert np.isnan(model.f_value) and not np.isnan(model.p_value).any()
    assert "fewer clusters than restrictions" in " ".join(str(model).split())


def test_incomplete_rows_keep_their_places(data):
    data.loc[[0, 5], "a"], data.loc[7, "y"] = np.nan, np.nan
    model = gf.lm(FORMULA, data, errors="HC3")
    assert np.flatnonzero(np.isnan(model.predict(data))).tolist() == [0, 5]
    table = model.diagnostics(data)
    assert np.flatnonzero(table["residual"].isna()).tolist() == [0, 5, 7]
    expected = smf.ols(FORMULA, data).fit(cov_type="HC3")
    assert_allclose(table["cooks_distance"].dropna(), expected.get_influence().cooks_distance[0])
    assert_allclose(model.std_error, expected.bse[their_names(model)])
    arrays = gf.fit(data[["b"]], data.w)
    assert np.isnan(arrays.predict([[1.0], [np.nan]])).tolist() == [False, True]
    with pytest.raises(gf.GramfitError, match="infinite value in row 1"):
        arrays.predict([1.0, np.inf])


def test_prediction_intervals_need_precision_weights(data):
    model, peer = both(data, "classical", weights="w")
    new = data[:5]
    rows = peer.model.exog[:5]
    variance = (rows @ np.asarray(peer.cov_params()) * rows).sum(1) + peer.scale / new.w.to_numpy()
    margin = stats.t.ppf(0.975, peer.df_resid) * np.sqrt(variance)
    expected = (rows @ np.asarray(peer.params))[:, None] + np.outer(margin, [-1, 1])
    bare = new.drop(columns="w")
    for table in (model.predict_interval(new), model.predict_interval(bare, weights=new.w)):
        assert_allclose(table[["low", "high"]], expected, 1e-10)
    with pytest.raises(gf.GramfitError, match="each new row's weight.*'w'"):
        model.predict_interval(bare)
    with pytest.raises(gf.GramfitError, match="each new row's weight"):
        gf.fit(data.a, data.y, data.w).predict_interval([1])
    for weights in ([1, 2], [1] * 6, -1):
        with pytest.raises(gf.GramfitError, match="eights must be"):
            model.predict_interval(bare, weights=weights)


@pytest.mark.parametrize(
    ("small", "large", "theirs"),
    [
        ("y ~ a", "y ~ poly(a, 3)", "y ~ a + I(a**2) + I(a**3)"),
        ("y ~ firm", "y ~ factor(firm)", "y ~ C(firm)"),
        ("y ~ a - 1", "y ~ a + b", "y ~ a + b"),
    ],
)
def test_compare_sees_nesting_under_other_names(data, small, large, theirs):
    expected = anova.anova_lm(smf.ols(small, data).fit(), smf.ols(theirs, data).fit()).iloc[1]
    found = gf.compare(gf.lm(small, data), gf.lm(large, data)).row(1, named=True)
    assert_allclose([found["df"], found["f_value"]], expected[["df_diff", "F"]].astype(float), 1e-9)


def test_compare_withholds_what_is_not_valid(data):
    small = gf.lm("y ~ a", data)
    other = gf.compare(small, gf.lm("y ~ b + g", data))
    assert other["f_value"][1] is None and other["aic"].null_count() == 0
    for large in (gf.lm("I(y + 1) ~ a + b", data), gf.lm("y ~ a + b", data, "w")):
        assert gf.compare(small, large)["aic"].null_count() == 2
    swapped = gf.compare(gf.fit(data.a.values, data.y), gf.fit(data[["b", "w"]].values, data.y))
    assert "different data" in swapped["note"][1]


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        (["aa = 0"], "no coefficient 'aa'. Did you mean 'a'"),
        (["a * b = 0"], "linear"),
        (["log(a) = 0"], "linear"),
        (["a / 0 = 1"], "undefined"),
        (["a = 0", "2 * a = 1"], "independent"),
        (["1 = 1"], "involve a coefficient"),
        (["I(2 * a) = 0"], "aliased"),
        ([], "one restriction or more"),
    ],
)
def test_bad_restrictions(data, restrictions, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm("y ~ a + b + I(2 * a)", data).test(*restrictions)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": "HC4"}, "errors must be one of"),
        ({"lags": 2}, "goes with errors='HAC'"),
        ({"errors": "HAC", "lags": -1}, "whole number"),
        ({"errors": "HAC", "lags": 700}, "less than the number of rows"),
        ({"errors": "HC3", "cluster": "firm"}, "leave out HC3"),
        ({"cluster": "firm", "where": "firm == 1"}, "two clusters"),
        ({"cluster": [1, 2]}, "name of a column"),
        ({"weight_kind": "frequency"}, "needs weights"),
        ({"weight": "w"}, "no option 'weight'. Did you mean 'weights'"),
    ],
)
def test_bad_options(data, options, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm(FORMULA, data, **options)


def test_update_equals_one_fit_and_keeps_the_reference_level(data):
    first, more = data[data.g != "p"], data[data.g == "p"].copy()
    more.iloc[0, 0] = np.nan
    model = gf.lm("y ~ a * g", first, "w")
    updated = model.update(pl.from_pandas(more))
    whole = gf.lm("y ~ a * factor(g, ref = 'q')", pd.concat([first, more]), "w")
    assert model.n == len(first) and updated.n_dropped == 1
    assert updated.names == ["(Intercept)", "a", "g[p]", "g[r]", "a:g[p]", "a:g[r]"]
    for name in ("coef", "std_error", "aic"):
        assert_allclose(getattr(updated, name), getattr(whole, name), 1e-14)


def test_update_keeps_learned_bases(data):
    model = gf.lm("y ~ scale(a)", data[:100]).update(data[100:])
    slope = smf.ols("y ~ a", data).fit().params["a"]
    assert_allclose(model.coef[1], slope * data.a[:100].std(), 1e-12)


def test_update_refuses_robust_models_and_says_what_it_cannot_resolve(data):
    with pytest.raises(gf.GramfitError, match="robust"):
        gf.lm(FORMULA, data, errors="HC1").update(data)
    x = data.a.to_numpy()
    with pytest.warns(gf.GramfitWarning, match="unresolved"):
        model = gf.fit(x[:9], x[:9] / 3 + 1).update(x[9:], x[9:] / 3 + 1)
    assert np.isnan([model.sigma, *model.std_error]).all()
    assert_allclose([*model.coef, model.r_squared], [1, 1 / 3, 1], 1e-15)


@pytest.mark.parametrize(
    ("formula", "panels"),
    [("y ~ a + g", 4), ("y ~ log(b)", 5), ("y ~ day", 5), ("y ~ factor(firm)", 4), ("y ~ 1", 4)],
)
def test_plot_has_a_line_where_one_number_decides(data, formula, panels):
    data["day"] = pd.date_range("2020-01-01", periods=700)
    figure = gf.lm(formula, data).plot(data)
    assert len([axes for axes in figure.axes if axes.get_xlabel()]) == panels
