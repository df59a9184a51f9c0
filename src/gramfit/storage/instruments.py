"""What a model with instruments saves besides: the moments that include them, and its tests."""

import math
from dataclasses import replace

from gramfit.core.documents import Json, entries, items, require
from gramfit.design.base import Design
from gramfit.estimators.base import Inference, Solution
from gramfit.estimators.instruments import Instrumented, InstrumentTest, instrumented
from gramfit.storage.moments import decode_moments, encode_moments

_NUMBERS = ("statistic", "df_resid", "p_value")  # saved as text, since JSON has no NaN or infinity


def encode_instruments(inference: Inference | None) -> Json | None:
    if not isinstance(inference, Instrumented):
        return None
    tests = [
        test._asdict() | {name: repr(float(getattr(test, name))) for name in _NUMBERS}
        for test in inference.tests
    ]
    return {"moments": encode_moments(inference.columns.of), "tests": tests}


def decode_instruments(data: Json, design: Design, solution: Solution) -> Solution:
    """The solution, with the inference of its second stage."""
    moments = decode_moments(data["moments"], design.width + len(design.instruments), 1)
    inference = instrumented(design, moments, solution.linear_predictor)
    require(inference.cholesky.kept[0] == design.intercept, "column of ones")
    tests = tuple(map(_test, items(data["tests"], dict)))
    return solution._replace(inference=replace(inference, tests=tests))


def _test(data: Json) -> InstrumentTest:
    texts = entries(data, **dict.fromkeys(_NUMBERS, str))
    statistic, df_resid, p_value = map(float, texts.values())
    df_resid = int(df_resid) if math.isfinite(df_resid) and df_resid % 1 == 0 else df_resid
    return InstrumentTest(
        statistic=statistic, df_resid=df_resid, p_value=p_value, **entries(data, test=str, df=int)
    )
