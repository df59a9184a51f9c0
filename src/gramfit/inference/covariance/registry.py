"""Every covariance estimator by its name, and the one that a fit's arguments ask for."""

from typing import Literal, get_args

from gramfit.core.arguments import choice
from gramfit.core.errors import GramfitError
from gramfit.inference.covariance.base import CovarianceEstimator
from gramfit.inference.covariance.classical import Classical
from gramfit.inference.covariance.clustered import Clustered
from gramfit.inference.covariance.heteroskedastic import HC0, HC1, HC2, HC3
from gramfit.inference.covariance.newey_west import NeweyWest
from gramfit.inference.covariance.panel_newey_west import PanelNeweyWest

COVARIANCE_ESTIMATORS: dict[str, type[CovarianceEstimator]] = {
    kind.name: kind
    for kind in (Classical, HC0, HC1, HC2, HC3, NeweyWest, PanelNeweyWest, Clustered)
}

Errors = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC"]  # `cluster=` asks for Clustered
_ERRORS = get_args(Errors)


def covariance_estimator(
    errors: Errors,
    lags: int | None,
    cluster: object,
    time: object = None,
    unit: object = None,
) -> CovarianceEstimator:
    """`cluster` is a key's name, several of them, or None."""
    kind = COVARIANCE_ESTIMATORS[choice("errors", errors, _ERRORS)]
    if lags is not None and kind is not NeweyWest:
        raise GramfitError("lags goes with errors='HAC'.")
    if cluster is not None:
        if kind not in (Classical, HC1):
            raise GramfitError(f"Clustered errors have their own correction: leave out {errors}.")
        return Clustered(_names("cluster", cluster))
    if kind is not NeweyWest:
        return kind()
    if time is None and unit is None:
        return NeweyWest(lags)
    (column,) = (None,) if time is None else _names("time", [time])
    return PanelNeweyWest(lags, column, () if unit is None else _names("unit", unit))


def _names(option: str, given: object) -> tuple[str, ...]:
    """Those of one column or several, each once."""
    names = given if isinstance(given, list | tuple) and given else [given]
    for name in names:
        if not isinstance(name, str):
            raise GramfitError(
                f"With a formula, {option} is given as the name of a column, not as "
                f"{type(name).__name__}."
            )
    return tuple(dict.fromkeys(map(str, names)))
