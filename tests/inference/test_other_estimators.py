"""The statistics follow what a solution's `Inference` states, not what least squares would."""

from dataclasses import dataclass

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.core.rows import Rows
from gramfit.estimators.base import Estimator, Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import least_squares
from gramfit.linalg.linear_predictor import residuals
from gramfit.linalg.moments import moments_of

ROWS, GROUPS = 60, 6
INSTRUMENT, CONFOUNDER, NOISE = np.random.default_rng(0).normal(size=(3, ROWS))
X = INSTRUMENT + CONFOUNDER
Y = 2 * X + CONFOUNDER + NOISE
PROJECTED = sm.OLS(X, sm.add_constant(INSTRUMENT)).fit().fittedvalues


class Within(LeastSquares):
    """For columns from which each group's mean was taken."""

    def fit(self, problem):
        (solution,) = super().fit(problem)
        return [solution._replace(inference=Inference(solution.inference.cholesky, 1 + GROUPS))]


@pytest.mark.parametrize("errors", ["classical", "HC1"])
def test_absorbed_effects_count_as_parameters(errors):
    dummies = np.eye(GROUPS)[np.arange(ROWS) % GROUPS]
    x, y = (sm.OLS(column, dummies).fit().resid for column in (X, Y))
    model = gf.fit(x, y, intercept=False, method=Within(), errors=errors)
    peer = sm.OLS(Y, np.column_stack([X, dummies]))
    peer = peer.fit(cov_type=errors.replace("classical", "nonrobust"), use_t=True)
    assert model.df_resid == peer.df_resid
    assert_allclose([*model.std_error, *model.p_value], [peer.bse[0], peer.pvalues[0]], 1e-10)
    assert_allclose(model.aic, peer.aic + 2)  # statsmodels doesn't count sigma


class Instrumented(Inference):
    def scores(self, linear_predictor, rows):
        return rows._replace(dense=(PROJECTED,)), residuals(linear_predictor, rows)[0]

    def explained(self):
        return None


@dataclass(frozen=True)
class TwoStage(Estimator):
    def fit(self, problem):
        cholesky = factorise(moments_of(Rows(ROWS, 1, (PROJECTED,), Y)), True)
        predictor = least_squares(cholesky, None).linear_predictor
        norm = np.linalg.norm(residuals(predictor, Rows(ROWS, 1, (X,), Y))[0])
        return [Solution(self, predictor, norm, Instrumented(cholesky, 2))]


def test_two_stages_have_their_own_scores_and_r_squared():
    projected = sm.add_constant(PROJECTED)
    bread = np.linalg.inv(projected.T @ projected)
    errors = Y - sm.add_constant(X) @ bread @ projected.T @ Y
    classical, robust = (gf.fit(X, Y, method=TwoStage(), errors=e) for e in ("classical", "HC0"))
    assert_allclose(classical.cov, bread * (errors @ errors) / (ROWS - 2), 1e-10)
    assert_allclose(robust.cov, bread @ (projected.T * errors**2) @ projected @ bread, 1e-10)
    assert_allclose(classical.r_squared, 1 - errors @ errors / (ROWS * Y.var()), 1e-12)
    assert_allclose(robust.f_value, robust.t_value[1] ** 2, 1e-10)
