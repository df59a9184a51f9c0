"""The scikit-learn estimators and the cross-validated penalties, beside scikit-learn's own."""

from functools import partial

import numpy as np
import pandas as pd
import sklearn
from harness import heading, race
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import gramfit as gf
import gramfit.sklearn

TALL, NARROWER, SMALL, BROAD = (500_000, 50), (400_000, 45), (200, 17), (20_000, 400)
FIXED = {
    "LinearRegression": {},
    "Ridge": {"alpha": 1.0},
    "Lasso": {"alpha": 0.01},
    "ElasticNet": {"alpha": 0.01},
}
TUNED = {"RidgeCV": {}, "LassoCV": {}, "ElasticNetCV": {}}
# Each side tries 100 alphas on 5 folds, but for RidgeCV, whose leave-one-out is its quickest.
METHODS = {
    "LassoCV": (gf.Lasso(), {}),
    "RidgeCV": (gf.Ridge(), {"alphas": np.geomspace(1e-3, 1e6, 100)}),
}


def against(case, X, ours, theirs):
    race(f"{case}, {X.shape[0]:,} x {X.shape[1]}", ours, {"scikit-learn": lambda: theirs}, tries=1)


def both(name, **options):
    return [getattr(library, name)(**options) for library in (gramfit.sklearn, linear_model)]


def fits(estimators, X, y):
    for name, options in estimators.items():
        against(name, X, *(partial(each.fit, X, y) for each in both(name, **options)))


def with_splitters(X, y):
    groups = np.random.default_rng(0).integers(0, 1000, len(y))
    for cv, params in (TimeSeriesSplit(), {}), (GroupKFold(), {"groups": groups}):
        for name in "RidgeCV", "LassoCV":
            calls = (partial(each.fit, X, y, **params) for each in both(name, cv=cv))
            with sklearn.config_context(enable_metadata_routing=True):
                against(f"{name}, {type(cv).__name__}", X, *calls)


def predictions(X, y):
    for label, form in {"array": X, "float32": X.astype("f4"), "pandas": pd.DataFrame(X)}.items():
        calls = (partial(each.fit(form, y).predict, form) for each in both("Ridge"))
        against(f"predict, {label}", X, *calls)


def main():
    heading("scikit-learn's estimators, and cross-validation")
    X, y, _ = gf.simulate(*TALL)
    fits(FIXED | TUNED, X, y)
    with_splitters(X, y)
    predictions(X, y)
    X, y = X[:100_000], y[:100_000]  # scikit-learn takes seconds over 100 alphas even so
    for name, (method, options) in METHODS.items():
        theirs = partial(getattr(linear_model, name)(**options).fit, X, y)
        against(f"gf.{type(method).__name__}()", X, partial(gf.fit, X, y, method=method), theirs)
    fits({"LinearRegression": {}}, *gf.simulate(*NARROWER)[:2])
    fits(FIXED | TUNED, *gf.simulate(*SMALL)[:2])
    fits(FIXED, *gf.simulate(*BROAD)[:2])


if __name__ == "__main__":
    main()
