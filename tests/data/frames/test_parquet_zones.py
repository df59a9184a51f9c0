"""Time zones that Polars doesn't know, in Parquet files."""

import polars as pl
import pytest
from click.testing import CliRunner

import gramfit as gf
from gramfit.cli import main
from gramfit.data.frames.arrow_schema import time_zones

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

ON_MARS = pa.timestamp("us", "Mars/Olympus")
LINE = {"x": [1.0, 2, 3, 4], "y": [3.0, 5, 7, 9]}


@pytest.mark.parametrize(
    "times",
    [pa.array([1, 2, 3, 4], ON_MARS), pa.array([[1], [2], [3], [4]], pa.list_(ON_MARS))],
    ids=["plain", "nested"],
)
def test_an_unknown_zone_matters_only_in_a_column_that_is_used(times, tmp_path, capfd):
    pq.write_table(pa.table({"t": times, **LINE}), path := tmp_path / "data.parquet")
    assert gf.lm("y ~ x", path).coef.tolist() == [1, 2]
    with pytest.raises(gf.GramfitError, match="Column 't' holds .*Mars/Olympus"):
        gf.lm("y ~ t", path)
    assert capfd.readouterr().err == ""


def test_zones_are_found_whoever_wrote_them_and_names_are_not_taken_for_them(tmp_path):
    zones = {"km/h": "Asia/Tokyo", "+05:30": None, "Mars/Olympus": "UTC"}
    table = pa.table({name: pa.array([1], pa.timestamp("ms", tz)) for name, tz in zones.items()})
    table = table.append_column(
        "s", pa.array([{"t": 1}], pa.struct({"t": pa.timestamp("ms", "CET")}))
    )
    pq.write_table(table, tmp_path / "arrow")
    pl.DataFrame(table).write_parquet(tmp_path / "polars")
    for name in ("arrow", "polars"):
        assert time_zones(pl.read_parquet_metadata(tmp_path / name)) == {"Asia/Tokyo", "UTC", "CET"}
    assert time_zones({}) == set()


def test_predict_copies_times_of_an_unknown_zone_in_utc(tmp_path):
    pq.write_table(pa.table({"t": pa.array([0], ON_MARS), "x": [5.0]}), tmp_path / "new")
    gf.lm("y ~ x", LINE).save(tmp_path / "model")
    result = CliRunner().invoke(main, ["predict", str(tmp_path / "model"), str(tmp_path / "new")])
    assert result.stdout.split() == ["t,x,fit[y]", "1970-01-01T00:00:00.000000+0000,5.0,11.0"]
