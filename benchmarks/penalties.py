"""The scikit-learn estimators and the cross-validated penalties, beside scikit-learn's own."""

from functools import partial

import numpy as np
from harness import heading, race
from sklearn import linear_model

import gramfit as gf
import gramfit.sklearn

SHAPES = [(500_000, 50), (200, 3), (200, 17), (200, 90), (100_000, 10), (20_000, 400)]
ESTIMATORS = {
    "LinearRegression": {},
    "Ridge": {"alpha": 1.0},
    "Lasso": {"alpha": 0.01},
    "ElasticNet": {"alpha": 0.01},
}
# Each side tries 100 alphas on 5 folds, but for RidgeCV, whose leave-one-out is its quickest.
TUNED = {
    "LassoCV": (gf.Lasso(), {}),
    "ElasticNetCV": (gf.ElasticNet(), {}),
    "RidgeCV": (gf.Ridge(), {"alphas": np.geomspace(1e-3, 1e6, 100)}),
}


def cases(rows, columns):
    X, y, _ = gf.simulate(rows, columns)

    def against(name, options, ours):
        theirs = partial(getattr(linear_model, name.removeprefix("sklearn."))(**options).fit, X, y)
        case = f"{name}, {rows:,} x {columns}"
        race(case, ours, {"scikit-learn": lambda: theirs})

    for name, options in ESTIMATORS.items():
        against(name, options, partial(getattr(gramfit.sklearn, name)(**options).fit, X, y))
    for name, (method, options) in TUNED.items():
        against(name, options, partial(gf.fit, X, y, method=method))
        ours = getattr(gramfit.sklearn, name)(**options)
        against(f"sklearn.{name}", options, partial(ours.fit, X, y))


def main():
    heading("scikit-learn's estimators, and cross-validation")
    for shape in SHAPES:
        cases(*shape)


if __name__ == "__main__":
    main()
