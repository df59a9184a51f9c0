"""Linear regression with every digit right.

Names load at their first use, so that `gramfit.scratch` needs no third party, a fit to arrays
imports no Polars, and the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gramfit.errors import GramfitError, GramfitWarning

if TYPE_CHECKING:
    from gramfit.fitting import fit, lm
    from gramfit.groups import lm_by, lm_rolling
    from gramfit.model import Model, compare, load
    from gramfit.simulation import simulate
    from gramfit.solvers.descent import GradientDescent
    from gramfit.solvers.penalties import ElasticNet, Lasso, Ridge

_HOMES = {
    "fit": "fitting",
    "lm": "fitting",
    "lm_by": "groups",
    "lm_rolling": "groups",
    "Model": "model",
    "compare": "model",
    "load": "model",
    "simulate": "simulation",
    "GradientDescent": "solvers.descent",
    "Ridge": "solvers.penalties",
    "Lasso": "solvers.penalties",
    "ElasticNet": "solvers.penalties",
}

__all__ = [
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
    "simulate",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gramfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"gramfit.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
