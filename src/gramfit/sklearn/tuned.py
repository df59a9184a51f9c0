"""What the estimators that choose their own alpha share: splitters, and routing to them."""

from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from gramfit.core.errors import GramfitError
from gramfit.estimators.penalised.folds import Split
from gramfit.estimators.problem import Aims, Problem
from gramfit.estimators.tuning.held_out import HeldOut
from gramfit.fitting.pipeline import estimate, result_of
from gramfit.sklearn.base import LinearModel
from gramfit.sklearn.checking import Training, as_ours, training_of


class Given(NamedTuple):
    """What splitters and scorers are to see, as the user gave it."""

    X: Any
    params: dict[str, Any]  # all the metadata, `sample_weight` included
    for_splitter: dict[str, Any]
    for_scorer: dict[str, Any]


class TunedModel(LinearModel):
    cv: Any

    def _tune(self, problem: Problem, training: Training, given: Given) -> None:
        """Set `alpha_` and the attributes that go with it."""
        raise NotImplementedError

    def _training(self, X: Any, y: Any, weights: Any) -> Training:
        return training_of(self, X, y, weights)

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
            `groups` for the splitter, or with metadata routing what it or the scorer asks for.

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
        self._validate_params()
        training, aims = self._training(X, y, sample_weight), Aims(minimum_norm=True)
        (source, design, options, _), rows = training, training.rows
        if rows.weights is not None:
            params["sample_weight"] = rows.weights
        problem = Problem(source, design, aims=aims)
        self._tune(problem, training, self._routed(X, params))
        estimators = self._estimators(rows.responses)
        if len(estimators) > 1:
            return self._adopt(estimate(source, design, options, estimators, aims=aims), training)
        solutions = estimators[0].fit(problem)  # with no further pass over the rows
        return self._adopt([result_of(problem, options, solutions)], training)

    def _routed(self, X: Any, params: dict[str, Any]) -> Given:
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            for_scorer = routed.scorer.score if params and "scorer" in routed else {}
            return Given(X, params, routed.splitter.split, for_scorer)
        groups = {} if params.get("groups") is None else {"groups": params["groups"]}
        if unknown := params.keys() - {"groups", "sample_weight"}:
            raise GramfitError(
                f"Passing {min(unknown)!r} to fit is only supported if "
                "enable_metadata_routing=True. See sklearn.set_config."
            )
        if groups and isinstance(self.cv, Integral | None):
            raise GramfitError("groups need a splitter that uses them, such as cv=GroupKFold().")
        return Given(X, params, groups, {k: v for k, v in params.items() if k != "groups"})

    def _held_out(self, problem: Problem, training: Training, given: Given) -> HeldOut:
        rows, splitter = training.rows, as_ours(check_cv, self.cv)
        pairs = as_ours(lambda: list(splitter.split(given.X, rows.y, **given.for_splitter)))
        if not pairs:
            raise GramfitError("cv gave no splits. If it is a generator, make it a list.")
        splits = [Split(*(_positions(side, rows.size) for side in pair)) for pair in pairs]
        return HeldOut(problem, training.source.part, splits)

    def get_metadata_routing(self) -> MetadataRouter:
        """Where `fit` sends metadata, if scikit-learn's routing is enabled.

        Returns
        -------
        MetadataRouter
            It sends the splitter, and RidgeCV's scorer, what they ask for.

        Examples
        --------
        >>> from sklearn.model_selection import GroupKFold
        >>> from gramfit.sklearn import LassoCV
        >>> LassoCV(cv=GroupKFold()).get_metadata_routing().consumes("fit", ["groups"])
        {'groups'}
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        for name, (consumer, method) in self._consumers().items():
            mapping = MethodMapping().add(caller="fit", callee=method)
            router.add(method_mapping=mapping, **{name: consumer})
        return router

    def _consumers(self) -> dict[str, tuple[Any, str]]:
        """Those of metadata, each with the method that `fit` calls."""
        return {"splitter": (self.cv, "split")}


def _positions(side: Any, size: int) -> np.ndarray:
    """From any index of rows, such as a mask."""
    is_plain = isinstance(side, np.ndarray) and side.dtype == np.intp and side.ndim == 1
    if is_plain and 0 <= side.min(initial=0) <= side.max(initial=0) < size:
        return np.asarray(side)
    try:
        return np.arange(size)[side].ravel()
    except IndexError as error:
        raise GramfitError(f"cv must give positions among the {size:,} rows: {error}") from error
