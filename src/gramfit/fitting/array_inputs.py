"""The rows that are given to a model made by `fit`."""

from collections.abc import Mapping
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.faults import checked
from gramfit.core.rows import Mapped, Part, Source
from gramfit.data.arrays import check_zones, matched, open_arrays
from gramfit.design.arrays import ArrayDesign
from gramfit.fitting.pipeline import extend
from gramfit.inference.prediction import SolePredictor
from gramfit.inference.result import Result


class ArrayInputs(NamedTuple):
    """See `Inputs`."""

    result: Result
    design: ArrayDesign
    X: Any
    y: Any
    weights: Any
    read: Mapping[str, Any]

    def to_predict(self, weights: str | None = None) -> Source[Part]:
        if weights is None:
            return self._open(self.X, None, None)
        from gramfit.fitting.table_inputs import table_to_predict

        return Mapped(*table_to_predict(self.result, self.X, self.read, weights))

    def to_score(self, where: str | None) -> Source[Part]:
        if where is not None:
            raise GramfitError(
                "`where` needs a model made by `lm`. Choose the rows of X and y instead."
            )
        # Values are checked as they are read, which saves Dask a pass.
        return Mapped(self.unchecked(), partial(checked, self.design.names))

    def unchecked(self) -> Source[Part]:
        """The rows with their response, for a caller that notices bad values itself."""
        if self.y is None:
            raise GramfitError("This model was made by `fit`, so give it both X and y.")
        return self._open(self.X, self.y, self.weights)

    def as_fitted(self) -> Source[Part]:
        source = self.to_score(None)
        if self.weights is None and self.result.options.weighted:
            raise GramfitError("This model has weights, so give these rows' too: weights=.")
        return source

    def added(self) -> Result:
        options = self.result.options._replace(weighted=self.weights is not None)
        return extend(self.result._replace(options=options), self.as_fitted())

    def sole_predictor(self) -> SolePredictor | None:
        if self.design.width != 1:
            return None
        columns = [part.rows.all_dense()[0].ravel() for part in self.to_predict().batches()]
        return SolePredictor(
            self.design.names[0], np.concatenate(columns).astype(float), self._open
        )

    def _open(self, X: Any, y: Any = None, weights: Any = None) -> Source[Part]:
        design = self.design
        if self.read:
            name = next(iter(self.read))
            raise GramfitError(f"A model made by `fit` takes arrays, and no option {name!r}.")
        X = matched(X, design.labels, design.width)
        if design.width != 1 and design.among and getattr(X, "shape", ()) == (design.among,):
            X = matched(X, None, design.among)  # one row
        source = open_arrays(X, y, weights)
        if design.width != source.width == design.among:
            zoned = tuple(source.zoned[j] for j in design.chosen if source.zoned)
            check_zones(design.zoned, zoned, design.names)
            return Mapped(source, methodcaller("only", design.chosen))
        if source.width != design.width:
            raise GramfitError(
                f"The model has {design.width:,} predictors, but X has {source.width:,} columns. "
                "Give the same columns as in the fit, without one for the intercept."
            )
        if source.zoned:
            check_zones(design.zoned, source.zoned, design.names)
        return source
