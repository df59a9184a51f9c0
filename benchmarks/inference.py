"""What comes after the fit, beside statsmodels and scikit-learn."""

from functools import partial

import numpy as np
from harness import heading, race

import gramfit as gf


def statsmodels(X, y, use, fitted=False):
    """`use` takes the model, or the fit if that isn't part of what is timed."""

    def prepare():
        from statsmodels.regression.linear_model import OLS

        design = np.column_stack([np.ones(len(y)), X])
        if fitted:
            return partial(use, OLS(y, design).fit())
        return lambda: use(OLS(y, design))

    return {"statsmodels": prepare}


def their_diagnostics(fit):
    """Without the externally studentized residuals, for which it would fit n models."""
    influence = fit.get_influence()
    return influence.hat_matrix_diag, influence.resid_studentized_internal, influence.cooks_distance


def their_checks(fit):
    from statsmodels.stats import diagnostic, stattools

    spread = diagnostic.het_breuschpagan(fit.resid, fit.model.exog)
    return stattools.durbin_watson(fit.resid), spread, stattools.jarque_bera(fit.resid)


def their_predict(X, y):
    from sklearn.linear_model import LinearRegression

    return partial(LinearRegression().fit(X[:1000], y[:1000]).predict, X)


def cases(rows, columns):
    X, y, _ = gf.simulate(rows, columns)
    groups, model, size = (
        np.random.default_rng(0).integers(0, rows // 10, rows),
        gf.fit(X, y),
        f"{rows:,} x {columns}",
    )

    def robust(case, ours, theirs):
        peer = statsmodels(X, y, lambda model: model.fit(**theirs).bse)
        race(f"{case}, {size}", lambda: gf.fit(X, y, **ours).std_error, peer)

    def after(case, ours, theirs):
        race(f"{case}, {size}", ours, statsmodels(X, y, theirs, fitted=True))

    robust("Fit with HC3", {"errors": "HC3"}, {"cov_type": "HC3"})
    robust(
        "Fit with clusters",
        {"cluster": groups},
        {"cov_type": "cluster", "cov_kwds": {"groups": groups}},
    )
    robust(
        "Fit with Newey-West",
        {"errors": "HAC", "lags": 8},
        {"cov_type": "HAC", "cov_kwds": {"maxlags": 8}},
        1,
    )
    after("`diagnostics`", partial(model.diagnostics, X, y), their_diagnostics)
    after("`check`", partial(model.check, X, y), their_checks)
    after(
        "`predict_interval`",
        partial(model.predict_interval, X),
        lambda fit: fit.get_prediction().conf_int(obs=True),
    )
    race(
        f"`predict`, {size}",
        partial(model.predict, X),
        {"scikit-learn": partial(their_predict, X, y)},
    )


def main():
    heading("After the fit")
    cases(1_000_000, 20)
    cases(200, 3)


if __name__ == "__main__":
    main()
