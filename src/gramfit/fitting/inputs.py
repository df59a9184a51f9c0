"""Rows that are given to a fitted model: arrays for one made by `fit`, or else a table."""

from collections.abc import Mapping
from typing import Any, Protocol

from gramfit.core.rows import Part, Source
from gramfit.design.arrays import ArrayDesign
from gramfit.fitting.array_inputs import ArrayInputs
from gramfit.inference.prediction import SolePredictor
from gramfit.inference.result import Result


class Inputs(Protocol):
    """The arguments of one of a model's methods, opened for each purpose."""

    def to_predict(self, weights: str | None = None) -> Source[Part]:
        """Rows that need no response; with their weights, if a column of them is named."""

    def to_score(self, where: str | None) -> Source[Part]:
        """Rows with a response, which `where` alone chooses."""

    def as_fitted(self) -> Source[Part]:
        """Rows chosen and weighted as in the fit."""

    def added(self) -> Result:
        """The result for the model's rows and these together."""

    def sole_predictor(self) -> SolePredictor | None:
        """The one column of numbers or dates that decides the prediction, if there is such."""


def inputs_for(
    result: Result, data: Any, read: Mapping[str, Any], y: Any = None, weights: Any = None
) -> Inputs:
    if isinstance(result.design, ArrayDesign):
        return ArrayInputs(result, result.design, data, y, weights, read)
    from gramfit.fitting.table_inputs import table_inputs

    return table_inputs(result, data, y, weights, read)
