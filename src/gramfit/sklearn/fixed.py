"""What the estimators with a given alpha, or none, share: fitting at once or in pieces."""

from typing import Any, Self

from gramfit.core.errors import GramfitError
from gramfit.data.arrays import check_zones
from gramfit.estimators.problem import Aims
from gramfit.fitting.pipeline import estimate
from gramfit.inference.result import Result
from gramfit.sklearn.base import LinearModel
from gramfit.sklearn.checking import Training, training_of


class FixedModel(LinearModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows alone.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The predictors.
        y : array
            The target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        self

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_
        array([2.])
        """
        return self._fit_rows(X, y, sample_weight, [], updatable=False)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is that of one fit to all the rows so far.

        It takes up to 10,000 columns.

        Parameters
        ----------
        X : array, frame or sparse matrix
            The predictors.
        y : array
            The target, or a column for each of several.
        sample_weight : array, optional
            A weight for each row.

        Returns
        -------
        self

        Examples
        --------
        >>> from gramfit.sklearn import LinearRegression
        >>> LinearRegression().fit([[0], [1]], [1, 3]).partial_fit([[2]], [7]).coef_
        array([3.])
        """
        return self._fit_rows(X, y, sample_weight, getattr(self, "_results", []), updatable=True)

    def _fit_rows(
        self, X: Any, y: Any, weights: Any, earlier: list[Result], *, updatable: bool
    ) -> Self:
        self._validate_params()
        training = training_of(self, X, y, weights, reset=not earlier)
        if earlier:
            training = self._continued(training)
        source, design, options, _ = training
        estimators = self._estimators(training.rows.responses)
        aims = Aims(updatable, minimum_norm=True)
        return self._adopt(estimate(source, design, options, estimators, earlier, aims), training)

    def _continued(self, training: Training) -> Training:
        """With what the earlier rows settled, if the new ones agree with them."""
        _, design, options, _ = training
        check_zones(self._design.zoned, design.zoned, design.names)
        if training.rows.responses != len(self._shortest):
            raise GramfitError(
                f"y has {training.rows.responses} targets, but the earlier rows had "
                f"{len(self._shortest)}. Give the same ones, or start again with `fit`."
            )
        return training._replace(
            design=design._replace(zoned=self._design.zoned or design.zoned),
            options=options if options.weighted else self._results[0].options,
        )
