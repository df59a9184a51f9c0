"""Predictions and their intervals, for one part of a source at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError, MissingColumn, listing, warn
from gramfit.core.faults import refuse_infinity
from gramfit.core.rows import Part, Rows, Source
from gramfit.data.arrays import numbers
from gramfit.inference import existence, goodness
from gramfit.inference.basis import Basis, basis_of, in_chunks, stays_sparse, variances
from gramfit.inference.distributions import check_level, t_multiplier
from gramfit.inference.result import Result
from gramfit.linalg.linear_predictor import fitted

Interval = Literal["prediction", "confidence"]
Predictor = Callable[[Part], dict[str, np.ndarray]]


class SolePredictor(NamedTuple):
    """The one column of numbers or dates that decides a model's prediction."""

    label: str
    values: np.ndarray  # in each of the rows given
    rows_at: Callable[[np.ndarray], Source[Part]]  # new rows, with other values


def point_predictor(result: Result) -> Predictor:
    """`fit` for each row of a part's batch. It warns once, of rows that the data can't settle."""
    inference, design = result.inference, result.design
    testable = result.aliased and not result.absorbed  # new rows aren't residualised
    test = inference.estimability_test() if inference and testable else None

    def predict(part: Part) -> dict[str, np.ndarray]:
        nonlocal test
        values = fitted(result.solution.linear_predictor, part.rows)
        if not np.isfinite(values).all():
            refuse_infinity(part, design.names)
        if test and (stray := abs(fitted(test, part.rows)) > 1).any():
            test = None
            warn(
                f"The prediction for {part.place(int(stray.argmax()))} can't be estimated, and "
                "others may not be: the row breaks the relation for which "
                f"{listing(result.aliased)} had to be dropped. "
                "The value given takes the effect of what was dropped as zero."
            )
        return {"fit": part.spread(part.rows.plus_offset(values))}

    return predict


def weight_column(result: Result, kind: Interval, weights: Any) -> str | None:
    """The column that holds the new rows' weights, if this interval needs one."""
    design, options = result.design, result.options
    if kind == "confidence" or options.frequency:
        return None
    if weights is not None or not options.weighted:
        return weights if isinstance(weights, str) else None
    if design.weights is None:
        raise GramfitError(_needs_weights("weights= (--weights)"))
    return design.weights


def explained(error: MissingColumn, weights: str | None) -> GramfitError:
    """The error, with the reason why a missing column of weights is needed."""
    if error.name != weights:
        return error
    return GramfitError(_needs_weights(f"a column {weights!r}, or as weights= (--weights)"))


def _needs_weights(how: str) -> str:
    return (
        "With precision weights, a prediction interval depends on each new row's weight. "
        f"Give them in {how}."
    )


def interval_predictor(result: Result, kind: Interval, level: float, weights: Any) -> Predictor:
    """`fit`, `low` and `high`. Weights are those in the parts, unless numbers are given."""
    check_level(level)
    if result.absorbed:
        raise GramfitError(
            "A model with absorbed effects has no intervals for predictions, since the effects "
            "have no standard errors. Predict without one, or add the factors as terms, as in "
            "y ~ x + factor(g)."
        )
    cholesky = goodness.require(result, "std_error", "intervals")
    basis = basis_of(cholesky, result.inference.row_columns if result.inference else None)
    point = point_predictor(result)
    given = None if weights is None or isinstance(weights, str) else numbers(weights, "weights")
    unwarned = result.sandwich is not None

    def predict(part: Part) -> dict[str, np.ndarray]:
        nonlocal unwarned
        fit, own = point(part)["fit"], None
        if kind == "prediction":
            own = 1.0 if result.options.frequency else _weights(part, given)
        margin = part.spread(_margins(result, basis, part.rows, level, own))
        has_weights = own is None or not np.isnan(own).any()
        if unwarned and has_weights and (lacking := np.isnan(margin) & ~np.isnan(fit)).any():
            unwarned = False
            place = part.locate(int(lacking.argmax()))
            warn(f"No interval for {place}, and maybe others: {existence.reason(result)}.")
        return {"fit": fit, "low": fit - margin, "high": fit + margin}

    return predict


def _margins(
    result: Result, basis: Basis, rows: Rows, level: float, weights: np.ndarray | float | None
) -> np.ndarray:
    """Half the width of each interval: for the mean, or given their weights, for new responses."""
    multiplier = t_multiplier(level, goodness.df_tests(result)) * goodness.sigma(result)
    sparse, sandwich = stays_sparse(rows), result.sandwich

    def forms(matrix: np.ndarray | None) -> np.ndarray:
        of = variances(basis, sparse, matrix)
        return np.concatenate(list(in_chunks(lambda _, some: of(some), rows, sparse)))

    with np.errstate(invalid="ignore", divide="ignore"):
        variance = forms(sandwich.meat if sandwich else None)
        if sandwich and existence.is_singular(sandwich.meat):
            variance[existence.undefined(result, forms)] = np.nan
        if weights is not None:
            variance += 1 / weights
        return multiplier * np.sqrt(variance, out=variance)


def joined(tables: Iterable[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    first, *rest = tables
    if not rest:
        return first
    return {name: np.concatenate([table[name] for table in (first, *rest)]) for name in first}


def checked_length(parts: Iterable[Part], weights: Any) -> Iterator[Part]:
    """The parts, and then an error if `weights` has more values than they have rows."""
    rows = 0
    for part in parts:
        rows += part.size
        yield part
    if np.ndim(weights) and len(np.asarray(weights)) != rows:
        raise _unequal()


def _weights(part: Part, given: np.ndarray | None) -> np.ndarray | float:
    weights = part.rows.weights
    if given is not None:
        weights = (
            given[part.start : part.start + part.size] if given.ndim else np.full(part.size, given)
        )
        if weights.shape != (part.size,):
            raise _unequal()
        weights = weights if part.kept is None else weights[part.kept]
    if weights is None:
        return 1.0
    if (is_bad := (weights < 0) | np.isinf(weights)).any():
        row = int(is_bad.argmax())
        raise GramfitError(
            f"Weights must be finite and not negative, but {part.place(row)} has {weights[row]:g}."
        )
    return weights.astype(float)


def _unequal() -> GramfitError:
    return GramfitError("weights must be one number, or one for each new row.")
