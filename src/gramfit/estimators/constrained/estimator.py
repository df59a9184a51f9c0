"""The estimator: least squares under linear restrictions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from gramfit.core.errors import GramfitError, listing
from gramfit.design.base import Design
from gramfit.estimators.base import Estimator, Solution, setting
from gramfit.estimators.constrained.active_set import minimise
from gramfit.estimators.constrained.equalities import eliminated, reduced, solve
from gramfit.estimators.constrained.inference import restricted
from gramfit.estimators.constrained.restrictions import Restriction, on_slopes, parsed
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.problem import Problem
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import OUT_OF_RANGE
from gramfit.linalg.linear_predictor import LinearPredictor
from gramfit.linalg.moments import Moments

_NOT_UNIQUE = (
    "The columns are linearly dependent, so other coefficients may meet the restrictions and fit "
    "as well as these. Take out the redundant terms, or add rows or equalities."
)


def _texts(name: str, value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return (value,)
    if not isinstance(value, list | tuple):
        raise GramfitError(f"Write each restriction as text, like 'a + b = 1', not {value!r:.80}.")
    return tuple(text for item in value for text in _texts(name, item))


def _limit(name: str, value: object) -> float | None:
    number = math.nan
    if isinstance(value, Real) and not isinstance(value, bool):
        if value == {"lower": -math.inf, "upper": math.inf}.get(name):
            return None
        number = float(value) if abs(value) < 1e308 else math.nan  # type: ignore[operator]
    if math.isnan(number):
        raise GramfitError(
            f"{name} must be one finite number, for all the slopes, not {value!r:.80}. "
            "Restrict a single coefficient in words, like 'a >= 0'."
        )
    return number


def _withheld(binding: list[Restriction]) -> str:
    """Why a fit that inequalities have shaped has no standard errors."""
    if not (texts := dict.fromkeys(each.text for each in binding)):
        return "the inequalities chose among coefficients that fit equally well"
    return (
        f"{listing(texts)} bind{'s' * (len(texts) == 1)}, and estimates at a bound don't "
        "follow the t distribution"
    )


@dataclass(frozen=True, init=False)
class Constrained(Estimator):
    """Least squares under linear equalities, inequalities and bounds.

    Equalities keep standard errors, tests and intervals, and each adds a residual degree of
    freedom. An inequality that binds is named in the summary, and withholds them.

    Parameters
    ----------
    *texts : str
        Restrictions such as "a + b = 1" or "a >= 2 * b", with coefficients as in `model.names`.
    restrictions : list of str
        More of them, as a list.
    lower, upper : float, optional
        Bounds on every coefficient but the intercept.
    total : float, optional
        What the coefficients but the intercept add up to.

    Examples
    --------
    >>> import gramfit as gf
    >>> mixture = gf.Constrained(lower=0, total=1)
    >>> gf.fit([[1, 0], [0, 1]], [0.75, 0.75], intercept=False, method=mixture).coef.tolist()
    [0.5, 0.5]
    """

    restrictions: tuple[str, ...] = setting((), _texts)
    lower: float | None = setting(None, _limit)
    upper: float | None = setting(None, _limit)
    total: float | None = setting(None, _limit)

    def __init__(
        self,
        *texts: str | Sequence[str],
        restrictions: Sequence[str] = (),
        lower: float | None = None,
        upper: float | None = None,
        total: float | None = None,
    ) -> None:
        vars(self).update(restrictions=(texts, restrictions), lower=lower, upper=upper, total=total)
        self.__post_init__()

    def fit(self, problem: Problem) -> list[Solution]:
        restrictions = self._on(problem.design)  # a slip in one shows before any row is summed
        count = problem.moments.responses
        problems = map(problem.only, range(count)) if count > 1 else [problem]
        try:
            return [self._fit_one(each, restrictions) for each in problems]
        except OverflowError:
            raise GramfitError(f"{OUT_OF_RANGE} Or those of the restrictions.") from None

    def restored(self, solution: Solution, design: Design, moments: Moments) -> Solution:
        equalities = {k: each for k, each in self._on(design).items() if each.is_equality}
        if solution.inference is None or not (rows := eliminated(equalities, moments).rows):
            return solution
        problem = reduced(solution.inference.cholesky, moments, rows)
        return solution._replace(inference=restricted(problem, solution.linear_predictor))

    def _on(self, design: Design) -> dict[int, Restriction]:
        written = (each for text in self.restrictions for each in parsed(text, design))
        return dict(enumerate([*written, *on_slopes(design, self.lower, self.upper, self.total)]))

    def _fit_one(self, problem: Problem, restrictions: dict[int, Restriction]) -> Solution:
        full = factorise(problem.moments, problem.intercept)
        active, binding, is_unique = minimise(full, problem.moments, restrictions)
        if not active.solved:
            return LeastSquares().fit(problem)[0]._replace(estimator=self, title=self._title)
        fit, norm, warnings = solve(full, active, problem.reread)
        fit = self._within_bounds(fit)
        if not binding and is_unique:
            return Solution(self, fit, norm, restricted(active, fit), "", warnings, self._title)
        reason = _withheld([restrictions[k] for k in binding])
        warnings += (_NOT_UNIQUE,) * (not is_unique)
        return Solution(self, fit, norm, None, reason, warnings, self._title)

    def _within_bounds(self, fit: LinearPredictor) -> LinearPredictor:
        """A slope that is on a bound without pressing on it may have crossed it by rounding."""
        coef = fit.coef.copy()
        slopes = coef[:, 1:-1]
        for sign, bound in (-1, self.lower), (1, self.upper):
            if bound is not None:
                slopes[:, sign * slopes[0] > sign * bound] = [[bound], [0.0]]
        return fit._replace(coef=coef)

    @property
    def _title(self) -> str:
        limits = {"slopes >=": self.lower, "slopes <=": self.upper, "sum of slopes =": self.total}
        texts = [" ".join(text.split()) for text in self.restrictions]
        texts += [f"{what} {value:.15g}" for what, value in limits.items() if value is not None]
        return "Least squares" + f" subject to {', '.join(texts)}" * bool(texts)
