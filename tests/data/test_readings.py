"""How a column was read is part of the model. All the data lies on lines that are known exactly."""

from datetime import UTC, datetime

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.cli.predict import predict

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")


@pytest.fixture
def file(tmp_path):
    """A new file with these cells in a column x, and any other columns."""

    def file(x, separator="\t", **others):
        columns = {"x": x, **others}
        rows = [columns, *zip(*columns.values(), strict=True)]
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows), "utf-8")
        return path

    return file


@pytest.fixture
def fitted(file, tmp_path):
    """A model that predicts the value of x, after saving and loading."""

    def fitted(cells, values, formula="y ~ x", **read):
        gf.lm(formula, file(cells, y=values), **read).save(tmp_path / "model.json")
        return gf.load(tmp_path / "model.json")

    return fitted


GROUPED, THOUSANDS = ["12.500", "1.250", "3.000", "7.100"], [12500, 1250, 3000, 7100]


def test_a_given_mark_governs_every_method(fitted, file, tmp_path):
    y = [12510, 1240, 3030, 7090]
    model, path = fitted(GROUPED, y, decimal=","), file(GROUPED, y=y)
    expected = np.polyval(np.polyfit(THOUSANDS, y, 1), THOUSANDS)
    assert_allclose(model.predict(path), expected)
    assert_allclose(model.predict_interval(path)["fit"], expected)
    assert_allclose(model.diagnostics(path)["fitted"], expected)
    assert_allclose(model.score(path).r_squared, np.corrcoef(THOUSANDS, y)[0, 1] ** 2)
    assert_allclose(model.update(path).predict(path), expected)
    printed = CliRunner().invoke(predict, [str(tmp_path / "model.json"), str(path)]).stdout
    assert_allclose(float(printed.split()[-1]), expected[-1])


def test_evidence_and_options_come_before_the_model(fitted, file):
    model = fitted(["1,5", "2", "4"], ["1,5", 2, 4])
    assert_allclose(model.predict(file(["1.250"])), [1250])
    assert_allclose(model.predict(file(["1.250", "2.5"])), [1.25, 2.5])
    assert_allclose(model.predict(file(["1.250"], z=["2.5"])), [1.25])
    assert_allclose(model.predict(file(["1.250"]), decimal="."), [1.25])


def test_a_mark_that_differs_from_the_rest_of_its_file(file):
    path = file(GROUPED, y=THOUSANDS, version=["1.2"] * 4)
    assert_allclose(gf.lm("y ~ x", path, decimal=",").predict(path), THOUSANDS)


def test_number_cells_of_a_workbook_have_no_thousands(fitted, tmp_path):
    pd.DataFrame({"x": [1.234, 5.678]}).to_excel(tmp_path / "new.xlsx", index=False)
    model = fitted(GROUPED, THOUSANDS, decimal=",")
    assert_allclose(model.predict(tmp_path / "new.xlsx"), [1.234, 5.678])


def test_the_order_of_dates(fitted, file):
    model = fitted(["01/25/1970", "01/02/1970", "01/05/1970"], [24, 1, 4])
    assert_allclose(model.predict(file(["01/03/1970"])), [2])
    assert_allclose(model.predict(file(["01/03/1970", "25/01/1970"])), [59, 24])
    model = fitted(["70/01/25", "70/01/02", "70/01/05"], [24, 1, 4], date_order="ymd")
    assert_allclose(model.predict(file(["01/01/02"])), [11324])
    with pytest.raises(gf.GramfitError, match="century"):
        model.predict(file(["45/01/02"]))


def test_percentages(fitted, file):
    model = fitted(["5.5%", "2%", "9%"], [0.055, 0.02, 0.09])
    for new in file(["4%"]), {"x": ["4%"]}, {"x": [0.04]}:
        assert_allclose(model.predict(new), [0.04])
    for new in file(["5.5"]), file(["0.04"]), {"x": [5.5]}, {"x": [0.5]}:
        with pytest.raises(gf.GramfitError, match="percent sign"):
            model.predict(new)
    with pytest.raises(gf.GramfitError, match="no percent sign"):
        gf.lm("y ~ x", {"x": [1, 2, 4], "y": [1, 2, 4]}).predict(file(["4%"]))


@pytest.mark.parametrize(("unit", "other"), [("{} kg", "3 lb"), ("${}", "3 €")])
def test_units(unit, other, fitted, file):
    model = fitted([unit.format(x) for x in (1, 2, 4)], [1, 2, 4])
    for new in file([unit.format(3)]), file([3]), {"x": [unit.format(3)]}, {"x": [3]}:
        assert_allclose(model.predict(new), [3])
    updated = fitted([1, 2, 4], [1, 2, 4]).update(file([unit.format(3)], y=[3]))
    for each in model, updated:
        with pytest.raises(gf.GramfitError, match=f"'{other}'.*as when the model was fitted"):
            each.predict(file([other]))


def test_multipliers_and_leading_zeros(fitted, file):
    model = fitted(["1.5K", "900", "2M"], [1500, 900, 2e6])
    assert_allclose(model.predict(file(["2K"])), [2000])
    assert_allclose(fitted([1, 2, 4], [1, 2, 4]).predict(file(["08", "09"])), [8, 9])


def test_missing_codes_in_any_container(fitted, file, tmp_path):
    rows = {"x": [3, -999], "y": [3, 7]}
    pl.DataFrame(rows).write_parquet(parquet := tmp_path / "more.data")
    both = [file(rows["x"], y=rows["y"]), parquet]
    model = fitted([1, 2, 4], [1, 2, 4], na_values=[-999, "NA"])
    updated = model.update(both)
    assert (updated.n, updated.n_dropped) == (5, 2)
    assert gf.lm("y ~ 0 + x", both, na_values=[-999]).n_dropped == 2
    for new in parquet, rows:
        assert_allclose(model.predict(new), [3, np.nan])


@pytest.mark.parametrize("container", ["file", "pandas", "lazy", "dask"])
def test_number(container, file):
    cells = ["12 kg", "1.5K", "3.2 p", "7", "<0.5", "$1,234.5", "80 m2", "-2 lb", ": c", "bhp"]
    values = [12, 1500, 3.2, 7, 0.5, 1234.5, 80, -2, np.nan, np.nan]
    rows = {"x": cells, "y": np.nan_to_num(values)}
    data = {
        "file": lambda: file(cells, y=rows["y"]),
        "pandas": lambda: pd.DataFrame(rows),
        "lazy": lambda: pl.LazyFrame(rows),
        "dask": lambda: dd.from_pandas(pd.DataFrame(rows), npartitions=2),
    }[container]()
    model = gf.lm("y ~ number(x)", data)
    assert model.n_dropped == 2
    assert_allclose(model.predict(data), values)
    with pytest.raises(gf.GramfitError, match="'10-20'"):
        model.predict({"x": ["10-20"]})


def test_offsets_keep_the_calendar_and_the_instant(file):
    times = ["2024-03-31T00:30+01:00", "2024-03-31T03:30+02:00", "2024-04-01T00:30+02:00"]
    path = file([*times, "2024-03-31T23:30Z"], y=[0, 2, 23, 24], month=[3, 3, 4, 3])
    model = gf.lm("y ~ x", path)
    assert_allclose(model["x"], 24)
    assert_allclose(gf.lm("month ~ month(x)", [path, path]).coef, [0, 1], atol=1e-12)
    assert gf.lm("y ~ x", path, where="x < '2024-04-01'").n == 3
    assert_allclose(model.predict({"x": [datetime(2024, 3, 31, 0, 30, tzinfo=UTC)]}), [1], 1e-8)


def test_zoned_and_naive_times_do_not_mix(fitted, file):
    naive = [f"2024-01-0{day} 09:00" for day in (1, 2, 4)]
    zoned = [time + "+09:00" for time in naive]
    for before, after in (naive, zoned), (zoned, naive):
        model = fitted(before, [1, 2, 4])
        for new in file(after), pd.DataFrame({"x": pd.to_datetime(after)}):
            with pytest.raises(gf.GramfitError, match="time zone"):
                model.predict(new)
        with pytest.raises(gf.GramfitError, match="time zone"):
            model.update(file(after, y=[1, 2, 4]))
        assert np.isnan(model.predict(file(["NA"]))).all()
    with pytest.raises(gf.GramfitError, match=r"line 5.*no time zone"):
        fitted([*zoned, naive[0]], [1, 2, 4, 1])


def test_score_takes_all_rows_or_its_own_condition():
    rows = {"x": [1, 2, 4, 5, 6], "y": [1, 2, 4, 8, 10], "year": [1, 1, 1, 2, 2], "g": [*"aaaab"]}
    model = gf.lm("y ~ x", rows, where="year == 1")
    assert_allclose(model.score({"x": rows["x"], "y": rows["y"]}).mae, 7 / 5)
    assert_allclose(model.score(rows, where="year > 1 & g == 'a'").mae, 3)
    assert model.update(rows).n == 6
