"""Real files of each format, cut short at many places."""

import gzip
import io

import polars as pl
import pytest

from gramfit import GramfitError

FRAME = pl.DataFrame({"x": range(300), "y": range(1000, 1300), "z": ["a", "b", "c"] * 100})


def written(format):
    if format == "gzip":
        return gzip.compress(FRAME.write_csv().encode())
    getattr(FRAME, f"write_{format}")(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("format", ["gzip", "parquet", "excel"])
def test_a_packed_file_is_refused_wherever_it_ends(format, save, read):
    whole = written(format)
    assert read(save(whole))["x"] == list(range(300))
    for size in [*range(10, len(whole), len(whole) // 25), len(whole) - 1]:
        with pytest.raises(GramfitError, match="damaged"):
            read(save(whole[:size]))


@pytest.mark.parametrize("end", ["2", "299", "299,", "299,12", "299,1299"])
def test_text_that_ends_within_a_row_is_refused(end, save, read, small_blocks):
    with pytest.raises(GramfitError, match=r"line 301 .* cut short"):
        read(save(FRAME.head(299).write_csv() + end))
