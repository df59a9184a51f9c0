"""Each row's prediction equals that of a separate fit to its group."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import gramfit as gf
from gramfit.cli.fit import fit
from gramfit.data import table as tables
from gramfit.fitting.many.groups import passes

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")


def sample(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=rows), 1.7e9 + rng.integers(0, 10_000, rows)
    return pl.DataFrame(
        {
            "store": rng.choice(["b", "a", "007"], rows),
            "t": t,
            "x": np.where(rng.random(rows) < 0.05, np.nan, x),
            "near": x + 1e-9 * rng.normal(size=rows),
            "f": rng.choice(["p", "q", "r"], rows),
            "w": rng.integers(0, 5, rows),
            "y": pl.Series(2 * x + 0.1 * t + rng.normal(size=rows)).scatter([5, 9], None),
        }
    )


def assert_as_separate_fits(found, formula, data, new, **options):
    for (store,), rows in data.partition_by("store", as_dict=True).items():
        model, own = gf.lm(formula, rows, **options), new["store"] == store
        fits, residuals = model.predict(new.filter(own)), model.residuals(new.filter(own))
        np.testing.assert_allclose(found["fit"].filter(own).to_numpy(), fits, 1e-12)
        np.testing.assert_allclose(found["residual"].filter(own).to_numpy(), residuals, 1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ t + x * f",
        "y ~ 1",
        "y ~ poly(t / 1000, 2, raw = TRUE) + x",
        "y ~ 0 + x + t",
        "y ~ x + near + t",
        "y ~ x + I(2 * x) + t",
        "log(y) ~ x + offset(near)",
        "diff(y) ~ lag(x) + diff(t)",
        "scale(y) ~ poly(x, 2) + scale(t) + f",
    ],
)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "where": "near > -1"}], ids=str)
def test_predictions_equal_separate_fits(formula, options):
    data, new = sample(), sample(60, seed=1)
    found = gf.lm_by(formula, data, "store", predict=new, **options)
    assert found.columns == ["fit", "residual"]
    assert_as_separate_fits(found, formula, data, new, **options)


@pytest.mark.parametrize("formula", ["y ~ t + x + f", "y ~ scale(t) + lag(x)"])
def test_files_in_many_batches_and_rounds(formula, tmp_path, monkeypatch):
    data, new = sample(), sample(150, seed=1).filter(store="007")
    data.write_csv(tmp_path / "data.csv"), new.write_csv(tmp_path / "new.csv")
    monkeypatch.setattr(tables, "BATCH_ROWS", 16)
    monkeypatch.setattr(passes, "MOMENTS_BYTES", 3000)
    found = gf.lm_by(formula, tmp_path / "data.csv", "store", predict=tmp_path / "new.csv")
    assert_as_separate_fits(found, formula, data.filter(store="007"), new)


def test_what_can_not_be_predicted_is_null():
    data = {
        "g": [1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4],
        "f": [*"ppqq", *"qqrr", *"pp", "p"],
        "x": [1, 2, 1, 3, 1, 2, 1, 3, 5, 5, None],
        "y": [1, 2, 11, 13, 2, 4, 22, 26, 1, 3, 1],
    }
    cases = [
        (1.0, "q", 5, 15),
        (1.0, "r", 5, None),  # a level that the group lacks
        (1.0, "s", 5, None),  # and one that all lack
        (2.0, "p", 5, None),  # the reference level, which the group lacks
        (2.0, "q", 5, 10),
        (2.0, "r", 5, 30),
        (3.0, "p", 5, 2),
        (3.0, "p", 6, None),  # x was constant
        (4.0, "p", 5, None),  # no complete rows
        (5.0, "p", 5, None),
        (1.5, "p", 5, None),
        (None, "p", 5, None),
        (1.0, "p", None, None),
    ]
    new = pl.DataFrame(cases, ["g", "f", "x", "expected"], orient="row")
    found = gf.lm_by("y ~ x + f", data, "g", predict=new)
    assert found.columns == ["fit"] and found["fit"].to_list() == new["expected"].to_list()
    assert gf.lm_by("y ~ x + f", data, "g", predict=new.clear()).shape == (0, 1)


def test_pandas_rows_keep_their_index():
    data = sample()
    frame = pd.DataFrame(data.to_dict(as_series=False), index=np.arange(300)[::-1] * 2)
    frame = frame.set_index("store", append=True)
    found = gf.lm_by("y ~ x + t", frame, "store", predict=frame)
    assert found.index.equals(frame.index)
    assert_as_separate_fits(pl.DataFrame(found.to_dict("list")), "y ~ x + t", data, data)


def test_rows_that_can_be_read_only_once():
    data = sample()
    for once in (io.BytesIO(data.write_csv().encode()), data.iter_slices(70)):
        found = gf.lm_by("y ~ x", once, "store", predict=once)
        assert_as_separate_fits(found, "y ~ x", data, data)


def test_refusals():
    data = sample()
    with pytest.raises(gf.GramfitError, match="no column 'store'"):
        gf.lm_by("y ~ x", data, "store", predict=data.drop("store"))


def test_rows_without_a_cluster_are_predicted_but_not_fitted():
    data = sample().with_columns(firm=pl.when(pl.col("w") > 0).then("w"))
    found = gf.lm_by("y ~ x", data, "store", predict=data, cluster="firm")
    assert_as_separate_fits(found, "y ~ x", data, data, cluster="firm")


def test_the_command_line(tmp_path):
    data, path = sample(), str(tmp_path / "data.csv")
    data.write_csv(path, separator=";")

    def run(*flags):
        words = ["y ~ x", path, "--by=store", "--format=json", "--separator=;", *flags]
        return pl.DataFrame(json.loads(CliRunner().invoke(fit, words).stdout))

    assert_as_separate_fits(run("--predict", path), "y ~ x", data, data)
    expected = gf.lm("y ~ x", data.filter(store="a"), cluster=["f", "w"]).std_error
    found = run("--cluster=f", "--cluster=w").filter(store="a")["std_error"]
    np.testing.assert_allclose(found, expected, 1e-12)
