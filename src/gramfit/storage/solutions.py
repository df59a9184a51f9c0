"""The saved form of solutions. Their Cholesky factor isn't saved: the moments give it again."""

import math

import numpy as np

from gramfit.core.documents import Json, array, entries, items, require, typed
from gramfit.design.base import Design
from gramfit.estimators.base import CrossValidation, Estimator, Inference, Solution
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.penalised.penalties import Penalty
from gramfit.estimators.registry import ESTIMATORS, name_of
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments
from gramfit.storage.settings import decode_settings, encode_settings


def encode_solution(solution: Solution) -> Json:
    norm, curve = solution.residual_norm, solution.cross_validation
    return {
        "method": encode_settings(name_of(solution.estimator), solution.estimator),
        "title": solution.title,
        "centre": solution.linear_predictor.centre.tolist(),
        "coef": solution.linear_predictor.coef.tolist(),
        "residual_norm": None if np.isnan(norm) else float(norm),
        "warnings": solution.warnings,
        "no_inference": solution.no_inference,
        "loss_history": solution.loss_history,
        "converged": solution.converged,
        "cross_validation": curve and curve._asdict(),
    }


def decode_solutions(saved: list[Json], moments: Moments, design: Design) -> tuple[Solution, ...]:
    inference, intercept = None, design.intercept
    has_inference = not all(each["no_inference"] for each in items(saved, dict))
    if moments.predictors != design.width:  # a wide fit, which few methods make
        methods = [_estimator(each["method"]) for each in saved]
        can_be_wide = all(isinstance(method, Penalty | LeastSquares) for method in methods)
        require(can_be_wide and not has_inference, "method")
    if has_inference:
        cholesky = factorise(moments, intercept)
        require(cholesky.kept[0] == intercept, "column of ones")
        inference = Inference(cholesky, cholesky.rank)
    return tuple(_solution(each, design.width + 1, inference) for each in saved)


def _solution(data: Json, count: int, inference: Inference | None) -> Solution:
    norm, history = typed(data["residual_norm"], float, None), data["loss_history"]
    require(norm is None or 0 <= norm < math.inf, "residual norm")
    centre, coef = array(data["centre"], count), array(data["coef"], 2, count + 1)
    return Solution(
        estimator=_estimator(data["method"]),
        linear_predictor=LinearPredictor(centre, coef),
        residual_norm=math.nan if norm is None else norm,
        inference=None if data["no_inference"] else inference,
        warnings=items(data["warnings"], str),
        loss_history=None if history is None else array(history, len(history)),
        cross_validation=_cross_validation(data["cross_validation"]),
        **entries(data, title=str, no_inference=str, converged=(bool, None)),
    )


def _estimator(data: Json) -> Estimator:
    require(data["name"] in ESTIMATORS, "method")
    return decode_settings(ESTIMATORS[data["name"]].load(), data)


def _cross_validation(data: Json | None) -> CrossValidation | None:
    if data is None:
        return None
    counts, size = entries(data, chosen=int, folds=int, rows=int), len(data["alphas"])
    require(0 <= counts["chosen"] < size, "choice of alpha")
    alphas, errors, std_errors = (array(data[name], size) for name in CrossValidation._fields[:3])
    return CrossValidation(alphas, errors, std_errors, **counts)
