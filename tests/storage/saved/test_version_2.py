"""A file in format version 2, which every later release must open. Never write it again."""

from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import gramfit as gf


def test_readings(tmp_path):
    """y = 1 + x + 1000 p + day exactly, on cells such as 1.000 kg, 1% and 01/25/1970."""
    model, new = gf.load(Path(__file__).parent / "readings.json"), tmp_path / "new.tsv"
    new.write_text("x\tp\tday\n7.000 kg\t5%\t01/04/1970\n")
    assert_allclose(model.predict(new), [1 + 7000 + 50 + 3])
    new.write_text("x\tp\tday\n7 lb\t5%\t01/04/1970\n")
    with pytest.raises(gf.GramfitError, match="in kg"):
        model.predict(new)
