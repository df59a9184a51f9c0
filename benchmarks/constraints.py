"""Tracking portfolios, long only and summing to one, beside two solvers of quadratic programs."""

from functools import partial

import numpy as np
from harness import heading, race

import gramfit as gf


def returns(days, assets):
    """Of assets that share five factors, and of an index that holds some of them."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(days, 5)) @ random.normal(0.5, 0.5, (5, assets))
    X = 0.01 * (factors + 1.5 * random.normal(size=(days, assets)))
    return X, X @ random.dirichlet(np.full(assets, 0.05)) + random.normal(0, 0.002, days)


def gram(X):
    """With a slight ridge, since the solvers need it to be positive definite."""
    return X.T @ X + 1e-10 * np.eye(X.shape[1])


def with_quadprog(X, y):
    import quadprog

    assets = X.shape[1]
    normals = np.column_stack([np.ones(assets), np.eye(assets)])
    limits = np.append(1.0, np.zeros(assets))
    return lambda: quadprog.solve_qp(gram(X), X.T @ y, normals, limits, 1)


def with_daqp(X, y):
    import daqp

    assets = X.shape[1]
    lower, upper = np.append(np.zeros(assets), 1), np.append(np.full(assets, 1e30), 1)
    kinds = np.append(np.zeros(assets), 5).astype(np.intc)  # 5 marks an equality
    return lambda: daqp.solve(gram(X), -X.T @ y, np.ones((1, assets)), upper, lower, kinds.copy())


def main():
    heading("Constraints")
    method = gf.Constrained(lower=0, total=1)
    for days, assets in [(500, 100), (1_250, 500), (250, 500)]:
        X, y = returns(days, assets)
        race(
            f"{days:,} x {assets}, long only",
            partial(gf.fit, X, y, intercept=False, method=method),
            {"quadprog": partial(with_quadprog, X, y), "DAQP": partial(with_daqp, X, y)},
        )


if __name__ == "__main__":
    main()
