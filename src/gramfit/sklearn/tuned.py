"""What the estimators that choose their own alpha share: splitters, and routing to them."""

from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.metaestimators import available_if

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part
from gramfit.data.arrays import Arrays
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.problem import Aims, Problem
from gramfit.estimators.tuning.splits import Split
from gramfit.inference.result import Options, Result
from gramfit.sklearn.base import LinearModel
from gramfit.sklearn.checking import WrongType, as_ours

_CALLED = MethodMapping().add(caller="fit", callee="split")


class _Given(NamedTuple):
    """The arguments of `fit`, as the user gave them."""

    X: Any
    y: Any
    params: dict[str, Any]  # those for the splitter


class TunedModel(LinearModel):
    cv: Any
    _given: _Given  # only during a fit

    # Earlier rows are gone, so they can't be split anew.
    partial_fit = available_if(lambda _: False)(LinearModel.partial_fit)

    def _tune(self, problem: Problem, part: Part) -> None:
        """Set `alpha_` and the attributes that go with it."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha by cross-validation, and fit all the rows with it.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The predictors.
        y : array
            The target. RidgeCV takes a column for each of several.
        sample_weight : array, optional
            A weight for each row, in the fits and in the held-out errors.
        **params
            `groups` for the splitter, or with metadata routing whatever the splitter asks for.

        Returns
        -------
        self

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from gramfit.sklearn import LassoCV
        >>> X, y = [[0], [1], [2], [3]], [1, 3, 5, 7]
        >>> LassoCV(cv=GroupKFold(2)).fit(X, y, groups=list("abab")).coef_.round(2)
        array([2.])
        """
        if get_config()["enable_metadata_routing"]:
            weights = {} if sample_weight is None else {"sample_weight": sample_weight}
            params = process_routing(self, "fit", **weights, **params).splitter.split
        elif unknown := params.keys() - {"groups"}:
            raise WrongType(
                f"fit takes {min(unknown)!r} only if enable_metadata_routing=True. "
                "See sklearn.set_config."
            )
        if params.get("groups") is not None and isinstance(self.cv, Integral | None):
            raise GramfitError("groups need a splitter that uses them, such as cv=GroupKFold().")
        self._given = _Given(X, y, params)
        try:
            return super().fit(X, y, sample_weight)
        finally:
            del self._given

    def _estimate(
        self,
        source: Arrays,
        design: ArrayDesign,
        options: Options,
        earlier: list[Result],
        aims: Aims,
    ) -> list[Result]:
        problem = Problem(source, design, aims=aims)
        self._tune(problem, source.part)
        if source.part.rows.responses > 1:
            return super()._estimate(source, design, options, earlier, aims)
        (estimator,) = self._estimators(1)
        solutions = tuple(estimator.fit(problem))  # with no further pass over the rows
        return [Result(design, options, problem.kept_moments, solutions)]

    def _splits(self, part: Part) -> list[Split]:
        (X, _, params), size = self._given, part.rows.size
        pairs = as_ours(lambda: list(check_cv(self.cv).split(X, part.rows.y, **params)))
        if not pairs:
            raise GramfitError("cv gave no splits. If it is a generator, make it a list.")
        return [Split(*(_positions(side, size) for side in pair)) for pair in pairs]

    def get_metadata_routing(self) -> Any:
        """Metadata such as `groups` goes to the splitter."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(splitter=self.cv, method_mapping=_CALLED)


def has_columns(y: Any) -> bool:
    """Whether y has two dimensions, be it only one column."""
    return len(getattr(y, "shape", None) or np.asarray(y, object).shape) > 1


def checked_alphas(alphas: Any, may_be_zero: bool) -> np.ndarray:
    """As a vector of floats."""
    values = np.asarray(alphas)
    if values.dtype.kind not in "fiu":
        raise WrongType(f"alphas must be numbers, not {alphas!r:.80}.")
    values = np.atleast_1d(values).astype(float)
    if values.ndim > 1 or not len(values):
        raise GramfitError("alphas must be a list of one number or more.")
    for at in np.flatnonzero(~np.isfinite(values) | (values < 0 if may_be_zero else values <= 0)):
        bound = ">= 0.0" if may_be_zero else "> 0.0"
        raise GramfitError(f"alphas[{at}] == {values[at]:g}, must be {bound} and finite.")
    return values


def _positions(side: Any, size: int) -> np.ndarray:
    """From any index of rows, such as a mask."""
    is_plain = isinstance(side, np.ndarray) and side.dtype == np.intp and side.ndim == 1
    if is_plain and 0 <= side.min(initial=0) <= side.max(initial=0) < size:
        return np.asarray(side)
    try:
        return np.arange(size)[side].ravel()
    except IndexError as error:
        raise GramfitError(f"cv must give positions among the {size:,} rows: {error}") from error
