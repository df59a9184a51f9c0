"""Every covariance estimator by its name, and the one that a fit's arguments ask for."""

from typing import Literal, get_args

from gramfit.core.arguments import choice
from gramfit.core.errors import GramfitError
from gramfit.inference.covariance.base import CovarianceEstimator
from gramfit.inference.covariance.classical import Classical
from gramfit.inference.covariance.clustered import Clustered
from gramfit.inference.covariance.heteroskedastic import HC0, HC1, HC2, HC3
from gramfit.inference.covariance.newey_west import NeweyWest

COVARIANCE_ESTIMATORS: dict[str, type[CovarianceEstimator]] = {
    kind.name: kind for kind in (Classical, HC0, HC1, HC2, HC3, NeweyWest, Clustered)
}

Errors = Literal["classical", "HC0", "HC1", "HC2", "HC3", "HAC"]  # `cluster=` asks for Clustered
_ERRORS = get_args(Errors)


def covariance_estimator(
    errors: Errors,
    lags: int | None,
    cluster: object,
    time: str | None = None,
    unit: str | None = None,
) -> CovarianceEstimator:
    """`cluster` is a key's name, several of them, or None."""
    kind = COVARIANCE_ESTIMATORS[choice("errors", errors, _ERRORS)]
    if lags is not None and kind is not NeweyWest:
        raise GramfitError("lags goes with errors='HAC'.")
    if cluster is None:
        return kind() if lags is None else NeweyWest(lags)
    if kind not in (Classical, HC1):
        raise GramfitError(f"Clustered errors have their own correction: leave out {errors}.")
    names = [cluster] if isinstance(cluster, str) else cluster
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        return Clustered()
    return Clustered(tuple(dict.fromkeys(map(str, names))))
