import polars as pl
import pytest

from gramfit.data.columns import Request
from gramfit.data.files.text import decoding
from gramfit.data.opening import open_table
from gramfit.data.options import ReadOptions


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read():
    """All the rows of an input, after checking what every table promises of its batches."""

    def read(data, columns=("x", "y"), *, everything=False, text=(), factors=(), **options):
        table = open_table(
            data,
            Request(columns, everything=everything, text=text, factors=factors),
            ReadOptions(**options),
        )
        batches, start = list(table.batches()), 0
        for batch in batches:
            assert list(batch.frame.schema.items()) == list(table.schema.items())
            assert batch.start == start
            start += batch.frame.height
        return pl.concat(batch.frame for batch in batches).to_dict(as_series=False)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a file of a few thousand rows behave as a long one."""
    monkeypatch.setattr(decoding, "FIRST_BLOCK", 500)
    monkeypatch.setattr(decoding, "BLOCK", 4000)
