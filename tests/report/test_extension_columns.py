"""A column that a format can't hold is named, whatever library its type comes from."""

import io

import pandas as pd
import polars as pl
import pytest

from gramfit import GramfitError
from gramfit.report.frames import write_csv, write_json


@pytest.mark.filterwarnings("ignore:Extension type")
@pytest.mark.parametrize("write", [write_csv, write_json])
def test_periods_are_refused_by_name(write, tmp_path):
    months = pd.period_range("2020-01", periods=3, freq="M")
    pd.DataFrame({"month": months}).to_parquet(tmp_path / "months.parquet")
    with pytest.raises(GramfitError, match="'month'"):
        write([pl.read_parquet(tmp_path / "months.parquet")], io.BytesIO())
