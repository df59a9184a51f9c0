import numpy as np
import polars as pl
import pytest

import gramfit as gf
from gramfit.data.columns import Request
from gramfit.data.opening import open_table

STRENGTH = "Concrete compressive strength(MPa, megapascals)"


@pytest.mark.parametrize(
    ("file", "response", "predictor", "n", "r_squared"),
    [
        ("winequality-red.csv", "quality", None, 1599, 0.360552),
        ("Advertising.csv", "Sales", None, 200, 0.897211),
        ("auto-mpg.data", "mpg", "horsepower", 392, 0.605948),
        ("insurance.csv", "charges", None, 1338, 0.750913),
        ("worldbank-gdp.csv", "2017", "2000", 233, 0.936521),
        ("Real estate valuation data set.xlsx", "Y house price of unit area", None, 414, 0.582385),
        ("Concrete_Data.xls", STRENGTH, None, 1030, 0.615465),
    ],
)
def test_public_files_need_no_options(file, response, predictor, n, r_squared, shared):
    names = [response, predictor] if predictor else [response]
    table = open_table(shared / "real-files" / file, Request(names, everything=not predictor))
    table = table.select([name for name in table.schema if name not in (*table.index, "No")])
    frame = pl.concat(batch.frame for batch in table.batches()).drop_nulls()
    frame = frame.to_dummies(pl.selectors.string(), drop_first=True)
    y, x = frame[response].to_numpy(), frame.drop(response).to_numpy().astype(float)
    y, x = y - y.mean(), (x - x.mean(axis=0)) / x.std(axis=0)
    residuals = y - x @ np.linalg.lstsq(x, y)[0]
    assert frame.height == n
    assert 1 - residuals @ residuals / (y @ y) == pytest.approx(r_squared, abs=5e-7)


CO2 = {"names": "year,month,time,co2,filled,trend,days", "na_values": [-99.99]}


@pytest.mark.parametrize(
    ("file", "formula", "options", "n", "r_squared"),
    [
        ("real-files/F-F_Research_Data_Factors.CSV", "HML ~ `Mkt-RF` + SMB", {}, 1080, 0.052027),
        ("real-files/AAPL_data.csv", "Close ~ Volume", {}, 3963, 0.306258),
        ("real-files/GLB.Ts+dSST.csv", "`J-D` ~ Year", {}, 139, 0.746061),
        ("real-files/co2_mm_mlo.txt", "co2 ~ time", CO2, 712, 0.9778),
        ("real-files/Car details v3.csv", "selling_price ~ year + engine", {}, 7907, 0.370708),
        ("real-files/caschool.dta", "testscr ~ str", {}, 420, 0.051240),
    ],
)
def test_the_table_is_found_within_a_published_file(file, formula, options, n, r_squared, shared):
    model = gf.lm(formula, shared / file, **options)
    assert (model.n, model.r_squared) == (n, pytest.approx(r_squared, abs=5e-5))
