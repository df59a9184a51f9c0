"""What comes after the plain fit, beside statsmodels, pyfixest and scikit-learn.

For `diagnostics` and `check`, statsmodels starts from a fit that holds its rows, their residuals
and their pseudoinverse, while a gramfit model reads and verifies the rows again. So each is also
timed together with its fit, where both sides start from the data.

Give other shapes as arguments, such as `inference.py 50000x40`.
"""

import io
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd
from harness import ms

import gramfit as gf

SHAPES = (200, 3), (10_000, 17), (10_000, 120), (1_000_000, 10)

# A title, our call, and for each peer a function that prepares its call.
Case = tuple[str, Callable[[], object], dict[str, Callable[[], Callable[[], object]]]]


def sample(rows, columns):
    X, y, _ = gf.simulate(rows, columns)
    random = np.random.default_rng(0)
    frame = pd.DataFrame(X, columns=[f"x{j}" for j in range(columns)]).assign(
        y=y,
        z=X[:, 0] + random.normal(size=rows),
        firm=random.integers(0, rows // 10, rows),
        year=random.integers(0, 20, rows),
        g=pd.Categorical.from_codes(random.integers(0, 4, rows), list("abcd")),
    )
    return X, y, frame


def ols(X, y):
    from statsmodels.regression.linear_model import OLS

    return partial(OLS, y, np.column_stack([np.ones(len(y)), X]))


def anew(fit, use):
    """A peer that uses a statsmodels fit, which is made to forget what it has worked out."""

    def call(results):
        results._cache.clear()
        return use(results)

    return {"statsmodels": lambda: partial(call, fit())}


def after(prepare, use):
    """A peer that makes a statsmodels fit in each call, and then uses it."""
    return {"statsmodels": lambda: partial(lambda model: use(model().fit()), prepare())}


def their_diagnostics(fit):
    """Without the externally studentized residuals, for which it would fit n models."""
    influence = fit.get_influence()
    return influence.hat_matrix_diag, influence.resid_studentized_internal, influence.cooks_distance


def their_checks(fit):
    """Three of our five."""
    from statsmodels.stats import diagnostic, stattools

    spread = diagnostic.het_breuschpagan(fit.resid, fit.model.exog)
    return stattools.durbin_watson(fit.resid), spread, stattools.jarque_bera(fit.resid)


def on_arrays(X, y, frame) -> Iterator[Case]:
    model, fit = gf.fit(X, y), cache(lambda: ols(X, y)().fit())
    firm, year = frame["firm"].to_numpy(), frame["year"].to_numpy()

    def robust(ours, kind, **options):
        def prepare():
            theirs = ols(X, y)
            return lambda: theirs().fit(cov_type=kind, cov_kwds=options).bse

        return lambda: gf.fit(X, y, **ours).std_error, {"statsmodels": prepare}

    def scikit_learn(use):
        def prepare():
            from sklearn.linear_model import LinearRegression

            return partial(use, LinearRegression().fit(X[:1000], y[:1000]))

        return {"scikit-learn": prepare}

    yield "`fit`", *robust({}, "nonrobust")
    yield "`fit`, HC3", *robust({"errors": "HC3"}, "HC3")
    yield "`fit`, clusters", *robust({"cluster": firm}, "cluster", groups=firm)
    both = np.column_stack([firm, year])
    yield "`fit`, two-way clusters", *robust({"cluster": [firm, year]}, "cluster", groups=both)
    yield "`fit`, Newey-West", *robust({"errors": "HAC", "lags": 8}, "HAC", maxlags=8)
    yield "`predict`", partial(model.predict, X), scikit_learn(lambda peer: peer.predict(X))
    residuals = scikit_learn(lambda peer: y - peer.predict(X))
    yield "`residuals`", partial(model.residuals, X, y), residuals
    intervals = anew(fit, lambda fit: fit.get_prediction().conf_int(obs=True))
    yield "`predict_interval`", partial(model.predict_interval, X), intervals
    yield "`diagnostics`", partial(model.diagnostics, X, y), anew(fit, their_diagnostics)
    yield "`check`", partial(model.check, X, y), anew(fit, their_checks)
    for name, theirs in ("diagnostics", their_diagnostics), ("check", their_checks):
        yield (
            f"`fit` and `{name}`",
            lambda name=name: getattr(gf.fit(X, y), name)(X, y),
            after(lambda: ols(X, y), theirs),
        )


def on_formulas(X, y, frame) -> Iterator[Case]:
    others = " + ".join(f"x{j}" for j in range(1, X.shape[1]))
    formula = f"y ~ x0 + {others} + g"
    model = gf.lm(formula, frame)

    def their_model():
        from statsmodels.formula.api import ols

        return partial(ols, formula, frame)

    fit = cache(lambda: their_model()().fit())

    def fitted(formula, ours, vcov):
        def prepare():
            from pyfixest import feols

            return lambda: feols(formula, frame, vcov=vcov, copy_data=False).se()

        return lambda: gf.lm(formula, frame, **ours).std_error, {"pyfixest": prepare}

    def afresh(use):
        return lambda: use(gf.Model(model._result))  # without the covariance that it keeps

    def their_anova(fit):
        from statsmodels.stats.anova import anova_lm

        return anova_lm(fit, typ=2)

    def their_table(fit):
        from statsmodels.iolib.summary2 import summary_col

        return str(summary_col([fit, fit]))

    def their_means(fit):
        grid = pd.DataFrame({"g": list("abcd"), **frame.iloc[:, : X.shape[1]].mean()})
        return fit.get_prediction(grid).summary_frame()

    def their_reload(fit):
        fit.save(file := io.BytesIO())
        return fit.load(io.BytesIO(file.getvalue()))

    def reload():
        model.save(file := io.StringIO())
        return gf.load(io.StringIO(file.getvalue()))

    yield "`lm`, HC3", *fitted(formula, {"errors": "HC3"}, "HC3")
    yield "`lm`, clusters", *fitted(formula, {"cluster": "firm"}, {"CRV1": "firm"})
    yield "`lm`, instruments", *fitted(f"y ~ {others} | x0 ~ z", {}, "iid")
    calls = {
        "`predict`, formula": (partial(model.predict, frame), lambda fit: fit.predict(frame)),
        "`predict_interval`, formula": (
            partial(model.predict_interval, frame),
            lambda fit: fit.get_prediction(frame).conf_int(obs=True),
        ),
        "`diagnostics`, formula": (partial(model.diagnostics, frame), their_diagnostics),
        "`check`, formula": (partial(model.check, frame), their_checks),
        "`means`": (partial(model.means, frame, "g"), their_means),
        "`anova(2)`": (afresh(lambda model: model.anova(2)), their_anova),
        "`test`": (afresh(lambda model: model.test("x0 = x1")), lambda fit: fit.f_test("x0 = x1")),
        "`estimate`": (
            afresh(lambda model: model.estimate("x0 + x1")),
            lambda fit: fit.t_test("x0 + x1").summary_frame(),
        ),
        "`coefficients`": (
            afresh(gf.Model.coefficients),
            lambda fit: (fit.pvalues, fit.conf_int()),
        ),
        "Printing": (afresh(str), lambda fit: str(fit.summary())),
        "`table`": (afresh(lambda model: str(gf.table(model, model))), their_table),
        "`save` and `load`": (reload, their_reload),
    }
    for title, (ours, theirs) in calls.items():
        yield title, ours, anew(fit, theirs)
    for name, theirs in ("diagnostics", their_diagnostics), ("check", their_checks):
        yield (
            f"`lm` and `{name}`",
            lambda name=name: getattr(gf.lm(formula, frame), name)(frame),
            after(their_model, theirs),
        )
    yield "`contrasts`", partial(model.contrasts, frame, "g"), {}
    yield "`slopes`", partial(model.slopes, frame, "x0"), {}


def quickest(call):
    """Of a first call, and of further ones for 0.1 s."""
    times = []
    while sum(times[1:]) < 0.1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def cell(own, peers):
    """Our time, and the ratio of the peer's to it."""
    try:
        ratios = [f", {quickest(prepare()) / own:.2f}x" for prepare in peers.values()]
    except ImportError:
        ratios = []
    return ms(own) + "".join(ratios)


def main(shapes=SHAPES):
    table = {}
    for shape in shapes:
        data = sample(*shape)
        cases = [*on_arrays(*data), *on_formulas(*data)]
        time.sleep(0.3)  # the peers' threads spin for a while after their work, so they go last
        times = [quickest(ours) for _, ours, _ in cases]
        for (title, _, peers), own in zip(cases, times, strict=True):
            table.setdefault(title, [title, "".join(peers)]).append(cell(own, peers))
    sizes = " | ".join(f"{rows:,} x {columns}" for rows, columns in shapes)
    print(f"\n## After the fit\n\n| Call | Peer | {sizes} |\n|---|---|{'--:|' * len(shapes)}")
    for row in table.values():
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main([tuple(map(int, shape.split("x"))) for shape in sys.argv[1:]] or SHAPES)
