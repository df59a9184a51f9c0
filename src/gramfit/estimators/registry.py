"""Every estimator, under the name that saved models and the command line know it by."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from gramfit.core.errors import GramfitError

if TYPE_CHECKING:
    from gramfit.estimators.base import Estimator


class Entry(NamedTuple):
    """Where a class is. It is imported only when used, so that the command line starts at once."""

    module: str
    class_name: str
    flag: str = ""  # its value of --method, if it has one

    def load(self) -> type[Estimator]:
        return getattr(import_module(f"gramfit.estimators.{self.module}"), self.class_name)


ESTIMATORS = {
    "least-squares": Entry("least_squares", "LeastSquares"),
    "gradient-descent": Entry("descent.estimator", "GradientDescent", "gd"),
    "ridge": Entry("penalised.penalties", "Ridge", "ridge"),
    "lasso": Entry("penalised.penalties", "Lasso", "lasso"),
    "elastic-net": Entry("penalised.penalties", "ElasticNet", "elastic-net"),
    "constrained": Entry("constrained.estimator", "Constrained", "constrained"),
    "non-negative": Entry("penalised.penalties", "NonNegative"),
}


def name_of(estimator: Estimator) -> str:
    kind = type(estimator)
    for name, entry in ESTIMATORS.items():
        if entry.class_name == kind.__name__ and entry.load() is kind:
            return name
    raise GramfitError(f"A model can be saved only with gramfit's own methods, not {estimator!r}.")
