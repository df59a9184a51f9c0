"""Stand-ins for scikit-learn's linear models: change the import, and keep the rest."""

from importlib.util import find_spec

from gramfit.core.errors import GramfitError, missing_extra


class _MissingExtra(GramfitError, ImportError):
    pass


if find_spec("sklearn") is None:
    raise _MissingExtra(str(missing_extra("sklearn", "gramfit.sklearn")))

from gramfit.sklearn.lasso import ElasticNet, Lasso  # noqa: E402
from gramfit.sklearn.lasso_cv import ElasticNetCV, LassoCV  # noqa: E402
from gramfit.sklearn.linear_regression import LinearRegression  # noqa: E402
from gramfit.sklearn.ridge import Ridge  # noqa: E402
from gramfit.sklearn.ridge_cv import RidgeCV  # noqa: E402

__all__ = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LinearRegression", "Ridge", "RidgeCV"]
