"""Clusters in several ways and HAC errors by time, against their sums over pairs of rows."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gramfit as gf
from gramfit.data import table as tables
from gramfit.inference.covariance import clustered

rng = np.random.default_rng(3)
CELLS = rng.permutation(40 * 15)[:400]  # in no order, and with gaps
FIRM, YEAR, OTHER = CELLS // 15, CELLS % 15, rng.integers(0, 200, 400)
X = rng.normal(size=(400, 2)) + rng.normal(size=(40, 2))[FIRM]
Y = X[:, 0] + rng.normal(size=400) + rng.normal(size=40)[FIRM] + rng.normal(size=15)[YEAR]
DATA = pl.DataFrame({"y": Y, "a": X[:, 0], "b": X[:, 1], "firm": FIRM, "year": YEAR})


def same(labels):
    return labels[:, None] == labels


def sandwich(pairs, X=X, y=Y):
    """The covariance in which each pair of rows has this weight."""
    inverse = np.linalg.pinv(np.column_stack([np.ones(len(y)), X]))
    influence = inverse * (y - np.column_stack([np.ones(len(y)), X]) @ inverse @ y)
    return influence @ pairs @ influence.T


@pytest.mark.parametrize("waiting", [0, 10**6])
def test_every_form_of_several_clusters(monkeypatch, waiting):
    monkeypatch.setattr(clustered, "_FEW_SUMS", waiting)
    monkeypatch.setattr(tables, "BATCH_ROWS", 30)
    expected = sandwich(same(FIRM) | same(YEAR) | same(OTHER)) * 15 / 14 * 399 / 397
    data = DATA.with_columns(pl.col("firm").cast(pl.String), other=OTHER)
    for model in (
        gf.fit(X, Y, cluster=[FIRM * 3 - 50, YEAR.tolist(), OTHER.astype(str)]),
        gf.fit(X, Y, cluster=np.column_stack([FIRM, YEAR, OTHER])),
        gf.fit(X, Y, cluster=data["firm", "year", "other"]),
        gf.lm("y ~ a + b", data, cluster=["firm", "year", "other"]),
    ):
        assert_allclose(model.cov, expected, 1e-11)
        assert "(40 and 15 and" in " ".join(str(model).split())


def test_sparse_rows_in_two_ways():
    wide = (np.random.default_rng(0).random((400, 70)) < 0.1) * 1.0
    found, dense = (gf.fit(x, Y, cluster=[FIRM, OTHER]) for x in (sparse.csr_array(wide), wide))
    assert_allclose(found.cov, dense.cov, 1e-8, 1e-12)


def test_the_repair_does_not_depend_on_units():
    x, ways = np.random.default_rng(0).normal(size=(400, 5)), [FIRM % 4, YEAR % 3]
    assert np.linalg.eigvalsh(sandwich(same(ways[0]) | same(ways[1]), x))[0] < 0
    units = np.array([1e6, 1, 1e-4, 3, 1])
    model, other = gf.fit(x, Y, cluster=ways), gf.fit((x + 7) * units, Y, cluster=ways)
    assert np.linalg.eigvalsh(model.cov)[0] > -1e-15
    assert_allclose(other.std_error[1:] * units, model.std_error[1:], 1e-10)
    assert "repaired" in str(model) and "repaired" not in str(gf.fit(X, Y, cluster=[FIRM, YEAR]))


def test_an_effect_within_one_cluster_of_either_way_has_no_error():
    model = gf.fit(
        np.column_stack([YEAR == 3, YEAR != 3]), Y, intercept=False, cluster=[FIRM, YEAR]
    )
    assert np.isnan(model.std_error).tolist() == [True, False]


def test_hac_by_time_within_unit(monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 70)
    expected = sandwich(same(FIRM) * np.maximum(1 - abs(YEAR[:, None] - YEAR) / 5, 0))
    months = [date(2020 + year // 12, 1 + year % 12, 1) for year in YEAR.tolist()]
    for data in DATA, DATA.with_columns(year=pl.Series(months)):
        model = gf.lm("y ~ a + b", data, errors="HAC", lags=4, time="year", unit="firm")
        assert_allclose(model.cov, expected, 1e-11)


def test_hac_by_dates_in_a_file_and_units_of_two_columns(tmp_path):
    weeks = [date.fromordinal(737430 + 7 * year).strftime("%m/%d/%Y") for year in YEAR.tolist()]
    DATA.with_columns(year=pl.Series(weeks), p=FIRM // 7, q=FIRM % 7).write_csv(tmp_path / "a.csv")
    model = gf.lm("y ~ a + b", tmp_path / "a.csv", errors="HAC", time="year", unit=["p", "q"])
    expected = sandwich(same(FIRM) * np.maximum(1 - abs(YEAR[:, None] - YEAR) / 3, 0))
    assert_allclose(model.cov, expected, 1e-11)


def test_lags_reach_times_that_are_far_apart():
    options = {"errors": "HAC", "time": "year", "unit": "firm"}
    censuses = DATA.with_columns(year=1800 + 10 * pl.col("year"))
    assert_allclose(*(gf.lm("y ~ a", data, **options).cov for data in (DATA, censuses)), 1e-13)
    with pytest.raises(gf.GramfitError, match="lags=29"):
        gf.lm("y ~ a", censuses, lags=2, **options)


def test_hac_by_time_or_by_unit_alone():
    series = gf.lm("y ~ a + b", DATA.with_columns(t=CELLS), errors="HAC", time="t")
    assert_allclose(series.cov, sandwich(np.maximum(1 - abs(CELLS[:, None] - CELLS) / 6, 0)), 1e-11)
    turn = np.tril(same(FIRM)).sum(axis=1)
    model = gf.lm("y ~ a + b", DATA, errors="HAC", lags=1, unit="firm")
    expected = sandwich(same(FIRM) * np.maximum(1 - abs(turn[:, None] - turn) / 2, 0))
    assert_allclose(model.cov, expected, 1e-11)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"errors": "HAC", "time": "year"}, "Two rows have year = 0.*name the `unit`"),
        (
            {"errors": "HAC", "unit": "firm", "weights": "year", "weight_kind": "frequency"},
            "copies",
        ),
        ({"cluster": ["firm", "one"]}, "there is one by 'one'"),
        ({"cluster": ["firm", FIRM]}, "name of a column"),
        ({"cluster": []}, "name of a column"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm("y ~ a", DATA.with_columns(one=1), **options)
