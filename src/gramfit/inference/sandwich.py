"""The further pass over the rows that robust errors need, whichever their kind."""

import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from gramfit.core.rows import Part, Rows, Source
from gramfit.estimators.instruments import Derived, Instrumented
from gramfit.inference import goodness
from gramfit.inference.basis import basis_of, in_chunks, stays_sparse
from gramfit.inference.covariance.base import SandwichEstimator
from gramfit.inference.covariance.scores import Matrix, Scores, scale_rows, with_weight
from gramfit.inference.existence import is_singular
from gramfit.inference.result import Result

_ORTHONORMAL_RCOND = 1e-8  # below this, the moments leave z short of orthonormal by over 1e-14
_ONE_TAG = 1e-12  # a variance of tags, which lie between 0 and 1, that is only rounding


def with_sandwich(result: Result, source: Source[Part], corrected: bool = True) -> Result:
    """The result with the robust errors that it asks for, if it has an error to measure."""
    estimator = result.options.covariance
    if not isinstance(estimator, SandwichEstimator) or (scores := _scores(result)) is None:
        return result
    scores = scores._replace(corrected=corrected)
    estimator = estimator.for_rows(scores.n)
    repair = None
    if scores.inference.cholesky.rcond < _ORTHONORMAL_RCOND:  # CholeskyQR2
        gram = source.reduce(partial(_gram, scores), operator.add)
        repair = np.triu(np.linalg.inv(np.linalg.cholesky(gram)).T)
        scores = scores.transformed(repair)
    sums = source.reduce(partial(estimator.summarise, scores), partial(estimator.merge, scores))
    finished, sandwich = estimator.finish(scores, sums)
    if not sandwich.undefined and is_singular(sandwich.meat):
        blind = np.vstack([_blind_directions(source, way, scores) for way in estimator.ways()])
        sandwich = sandwich._replace(blind=blind if len(blind) else None)
    if repair is not None:  # back to the columns of the model's own factor
        sandwich = sandwich._replace(meat=repair @ sandwich.meat @ repair.T)
    return result._replace(options=result.options._replace(covariance=finished), sandwich=sandwich)


def _scores(result: Result) -> Scores | None:
    solution, sigma = result.solution, goodness.sigma(result)
    if solution.inference is None or not sigma > 0:
        return None
    inference = solution.inference
    real = inference.regressors if isinstance(inference, Instrumented) else None
    return Scores(
        inference=inference,
        linear_predictor=solution.linear_predictor,
        basis=basis_of(
            inference.cholesky, inference.columns if isinstance(inference, Derived) else None
        ),
        sigma=sigma,
        n=goodness.observations(result),
        df_resid=goodness.df_resid(result),
        frequency=result.options.frequency,
        real_basis=real and basis_of(inference.cholesky, real),
    )


def _gram(scores: Scores, part: Part) -> np.ndarray:
    """Σ w z zᵀ, which would be the identity but for rounding."""
    return _weighted_squares(scores, part, np.ones((1, part.rows.size)))[0]


def _blind_directions(
    source: Source[Part], estimator: SandwichEstimator[Any], scores: Scores
) -> np.ndarray:
    """The combinations of columns that are zero outside one unit: a cluster, or a row.

    Each unit gets a random tag t. Such a combination v is then an eigenvector of Σ t w z zᵀ,
    and the only kind for which the tags have no variance under the weights w (zᵀv)².
    """
    first, second = source.reduce(partial(_tagged_squares, estimator, scores), operator.add)
    vectors, is_blind = tagged_directions(first, second)
    return vectors[is_blind]


def tagged_directions(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `_tagged_squares`, or stacks of them: eigenvectors as rows, and which have one tag."""
    means, vectors = np.linalg.eigh(first)
    variances = np.einsum("...ij,...ij->...j", second @ vectors, vectors) - means**2
    return vectors.swapaxes(-1, -2), variances < _ONE_TAG


def tag_powers(estimator: SandwichEstimator[Any], part: Part, frequency: bool) -> np.ndarray:
    """t and t² for each row. One that stands for several units has a variance of its own."""
    tags, several = estimator.tags(part, frequency)
    return np.array([tags, tags**2 + several])


def _tagged_squares(estimator: SandwichEstimator[Any], scores: Scores, part: Part) -> np.ndarray:
    """Σ t w z zᵀ and Σ t² w z zᵀ."""
    return _weighted_squares(scores, part, tag_powers(estimator, part, scores.frequency))


def _weighted_squares(scores: Scores, part: Part, multiples: np.ndarray) -> np.ndarray:
    """Σ m w z zᵀ, for each row m of `multiples`."""
    sparse = stays_sparse(part.rows)

    def of_chunk(start: int, rows: Rows) -> list[Matrix]:
        z, _, weights = scores.factors(rows, sparse)
        own = multiples[:, start : start + rows.size]
        return [z.T @ scale_rows(z.copy(), with_weight(each, rows) * weights) for each in own]

    chunks = in_chunks(of_chunk, part.rows, sparse)
    sums = reduce(lambda first, second: list(map(operator.add, first, second)), chunks)
    return np.array([scores.dense_square(total) for total in sums])
