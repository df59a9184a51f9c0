"""Linear regression with every digit right."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gramfit.core.errors import GramfitError, GramfitWarning

if TYPE_CHECKING:
    from gramfit.api import compare, fit, lm, lm_by, lm_rolling, load, merge, table
    from gramfit.data.simulation import simulate
    from gramfit.estimators.constrained.estimator import Constrained
    from gramfit.estimators.descent.estimator import GradientDescent
    from gramfit.estimators.penalised.penalties import ElasticNet, Lasso, Ridge
    from gramfit.model import Model

# Names load at their first use, so that `gramfit.scratch` needs no third party, a fit to arrays
# imports no Polars, and the command line starts at once.
_HOMES = {
    **dict.fromkeys(
        ("compare", "fit", "lm", "lm_by", "lm_rolling", "load", "merge", "table"), "api"
    ),
    **dict.fromkeys(("ElasticNet", "Lasso", "Ridge"), "estimators.penalised.penalties"),
    "Constrained": "estimators.constrained.estimator",
    "GradientDescent": "estimators.descent.estimator",
    "Model": "model",
    "simulate": "data.simulation",
}

__all__ = [
    "Constrained",
    "ElasticNet",
    "GradientDescent",
    "GramfitError",
    "GramfitWarning",
    "Lasso",
    "Model",
    "Ridge",
    "compare",
    "fit",
    "lm",
    "lm_by",
    "lm_rolling",
    "load",
    "merge",
    "simulate",
    "table",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        from gramfit.core.habits import PACKAGE_ATTRIBUTES, no_attribute

        raise no_attribute("module 'gramfit'", name, PACKAGE_ATTRIBUTES, __all__)
    globals()[name] = value = getattr(import_module(f"gramfit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
