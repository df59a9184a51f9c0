"""Classical errors: sigma² (XᵀWX)⁻¹, which needs no further pass over the rows."""

from gramfit.inference.covariance.base import CovarianceEstimator


class Classical(CovarianceEstimator):
    name = "classical"

    @property
    def spread_advice(self) -> str:
        return "Use errors='HC3'."
