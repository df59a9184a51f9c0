"""Each library's least squares on arrays, on the input that suits it best.

Each function prepares that input, and returns a call that gives [intercept, slopes].
"""

from functools import partial

import numpy as np


def _frame(X, y):
    import polars as pl

    names = [f"x{j}" for j in range(X.shape[1])]
    return pl.DataFrame(np.asfortranarray(X), names, orient="row").with_columns(y=y), names


def _estimator(model, X, y):
    def call():
        model.fit(X, y)
        return np.append(model.intercept_, model.coef_)

    return call


def polars_ds_frame(X, y, solver="qr"):
    import polars_ds

    frame, names = _frame(X, y)
    # With its default tolerance, it gives no answer from about 50 columns on.
    expression = polars_ds.lin_reg(
        *names, target="y", add_bias=True, solver=solver, singular_x_tol=0.0
    )
    return lambda: np.roll(frame.select(expression).item().to_numpy(), 1)


def polars_ds_array(X, y, solver="qr"):
    from polars_ds.linear_models import LR

    X = np.asfortranarray(X)

    def call():
        model = LR(has_bias=True, solver=solver).fit(X, y)
        return np.append(model.bias(), model.coeffs())

    return call


def polars_ols(X, y, solver="chol", **options):
    import polars as pl
    import polars_ols  # noqa: F401

    frame, names = _frame(X, y)
    expression = pl.col("y").least_squares.ols(
        *names, add_intercept=True, mode="coefficients", solve_method=solver, **options
    )
    return lambda: np.roll(list(frame.select(expression).item().values()), 1)


def intelex(X, y):
    from sklearnex.linear_model import LinearRegression

    return _estimator(LinearRegression(), X, y)


def glum(X, y):
    from glum import GeneralizedLinearRegressor

    return _estimator(GeneralizedLinearRegressor(family="normal", alpha=0), X, y)


def scikit_learn(X, y, **options):
    from sklearn.linear_model import LinearRegression

    return _estimator(LinearRegression(**options), X, y)


def statsmodels(X, y, solver="pinv"):
    from statsmodels.regression.linear_model import OLS

    X = np.column_stack([np.ones(len(y)), X])
    return lambda: OLS(y, X).fit(method=solver).params


FAST = {
    "polars-ds (frame)": polars_ds_frame,
    "polars-ds (array)": polars_ds_array,
    "polars-ols": polars_ols,
    "scikit-learn-intelex": intelex,
    "glum": glum,
}
ALL = FAST | {"scikit-learn": scikit_learn, "statsmodels": statsmodels}

# Each library's solvers: first the one that is timed, then those that may be more accurate.
SOLVERS = {
    "polars-ds": [
        partial(route, solver=solver)
        for route in (polars_ds_frame, polars_ds_array)
        for solver in ("qr", "svd", "cholesky")
    ],
    "polars-ols": [
        *(partial(polars_ols, solver=solver) for solver in ("chol", "lu", "qr", "svd")),
        partial(polars_ols, solver="svd", rcond=0.0),
    ],
    "scikit-learn-intelex": [intelex],
    "glum": [glum],
    "scikit-learn": [scikit_learn, partial(scikit_learn, tol=0.0)],
    "statsmodels": [statsmodels, partial(statsmodels, solver="qr")],
}
