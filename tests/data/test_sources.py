"""Folders, open files, iterators and streams give the fit of their rows."""

import gc
import io
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import gramfit as gf
from gramfit import GramfitError
from gramfit.cli.fit import fit
from gramfit.cli.predict import predict
from gramfit.data.frames import sequences

FRAME = pl.DataFrame({"x": [1, 2, 3, 4, 5], "g": list("aabbb"), "y": [3, 2, 6, 5, 9]})
CSV = FRAME.write_csv()


def hive(folder):
    FRAME.write_parquet(folder / "set", partition_by="g")
    (folder / "set" / "_SUCCESS").touch()
    return folder / "set"


def folder_of_text(folder):
    (folder := folder / "text").mkdir(exist_ok=True)
    FRAME[:2].write_csv(folder / "part-2.csv")
    FRAME[2:].write_csv(folder / "part-10.csv")
    (folder / "README.md").write_text("Some rows.")
    return folder


def relation(folder):
    return pytest.importorskip("duckdb").from_arrow(FRAME.to_arrow())


SOURCES = {
    "hive": hive,
    "folder": folder_of_text,
    "iterator of paths": lambda f: iter([folder_of_text(f) / f"part-{n}.csv" for n in (2, 10)]),
    "text file": lambda _: io.StringIO(CSV),
    "binary file": lambda _: io.BytesIO(CSV.encode("utf-16")),
    "list": lambda _: [FRAME[:2], FRAME[2:4].to_pandas(), FRAME[4:].lazy()],
    "list of dicts": lambda _: [part.to_dict(as_series=False) for part in FRAME.iter_slices(2)],
    "generator": lambda _: FRAME.iter_slices(2),
    "pandas chunks": lambda _: pd.read_csv(io.StringIO(CSV), chunksize=2),
    "Arrow stream": lambda _: FRAME.to_arrow().to_reader(2),
    "DuckDB": relation,
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_serves_every_purpose(name, tmp_path, monkeypatch):
    monkeypatch.setattr(sequences, "IN_MEMORY", 1)
    monkeypatch.setattr(sequences, "GROUP_BYTES", 1)

    def source():
        return SOURCES[name](tmp_path)

    model = gf.lm("y ~ x", source(), errors="HC0")  # which takes a second pass
    np.testing.assert_allclose(model.coef, [0.5, 1.5])
    np.testing.assert_allclose(model.std_error[1], 0.125**0.5)
    np.testing.assert_allclose(model.predict(source()), [2, 3.5, 5, 6.5, 8])
    assert model.score(source()).r_squared == pytest.approx(0.75)
    assert gf.lm("y ~ x", FRAME).update(source()).n == 10
    np.testing.assert_allclose(gf.lm("y ~ g", source()).coef, [2.5, 25 / 6])
    slopes = gf.lm_by("y ~ x", source(), by="g").filter(term="x")["estimate"]
    np.testing.assert_allclose(slopes, [-1, 1.5])


def test_partitions_are_typed_as_cells_are(tmp_path, read):
    for path in ["year=9/city=S%C3%A3o", "year=10/city=__HIVE_DEFAULT_PARTITION__"]:
        (tmp_path / path).mkdir(parents=True)
        (tmp_path / path / "a.csv").write_text("y\n1\n2\n")
    expected = {"y": [1, 2, 1, 2], "year": [9, 9, 10, 10], "city": ["São", "São", None, None]}
    assert read(tmp_path, ["y"], everything=True) == expected
    assert read(tmp_path, ["Year"]) == {"Year": [9, 9, 10, 10]}


def test_the_command_line_takes_a_folder(tmp_path):
    result = CliRunner().invoke(fit, ["y ~ g", str(hive(tmp_path)), "--format", "csv"])
    np.testing.assert_allclose(pl.read_csv(result.stdout_bytes)["estimate"], [2.5, 25 / 6])


def test_predictions_for_a_folder_keep_each_cell_in_its_column(tmp_path):
    gf.lm("y ~ x", FRAME).save(model := tmp_path / "model.json")
    for part, text in [("k=a", "x,id\n1,p\n"), ("k=b", "note,x\nq,3\n")]:
        (tmp_path / "new" / part).mkdir(parents=True)
        (tmp_path / "new" / part / "a.csv").write_text(text)
    result = CliRunner().invoke(predict, [str(model), str(tmp_path / "new")])
    rows = pl.read_csv(result.stdout_bytes).select("id", "note", "k", "x", "fit[y]").rows()
    assert rows == [("p", None, "a", 1, 2), (None, "q", "b", 3, 5)]


def test_a_total_in_one_file_of_a_folder_is_found(tmp_path):
    (tmp_path / "a.csv").write_text("id,x,y\na,1,3\nb,2,2\n")
    (tmp_path / "b.csv").write_text("id,x,y\nc,31,64\nd,42,57\ne,55,93\nTotal,128,214\n")
    with pytest.raises(GramfitError, match="ine 5 of .*b.csv"):
        gf.lm("y ~ x", tmp_path)


def test_folders_that_are_refused(tmp_path):
    with pytest.raises(GramfitError, match="no files"):
        gf.lm("y ~ x", tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(GramfitError, match="deleted rows"):
        gf.lm("y ~ x", tmp_path)


def test_chunks_may_differ_in_type(read):
    chunks = pd.read_csv(io.StringIO("x,y\n1,\n2,\n3.5,a\n,b\n"), chunksize=2)
    got = read(chunks)
    assert got["y"] == [None, None, "a", "b"]
    np.testing.assert_equal(np.array(got["x"], float), [1, 2, 3.5, np.nan])
    with pytest.raises(GramfitError, match="Int64 in frame 0 but String in frame 1"):
        read(iter([{"x": [1], "y": [1]}, {"x": ["a"], "y": [1]}]))
    with pytest.raises(GramfitError, match="frame 1.* no column 'y'"):
        read([FRAME, FRAME.drop("y")])


def test_what_was_read_already_says_so():
    chunks, stream, text = FRAME.iter_slices(2), FRAME.to_arrow().to_reader(), io.StringIO(CSV)
    for source, message in [(chunks, "only once"), (stream, "only once"), (text, r"seek\(0\)")]:
        model = gf.lm("y ~ x", source)
        with pytest.raises(GramfitError, match=message):
            model.predict(source)
    text.close()
    with pytest.raises(GramfitError, match="closed"):
        model.predict(text)


def test_a_stream_is_not_held_whole():
    held = []

    def batches():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            x = pa.array(range(50_000), pa.float64())
            yield pa.record_batch({"x": x, "y": x})

    stream = pa.RecordBatchReader.from_batches(pa.schema({"x": "f8", "y": "f8"}), batches())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sequences, "GROUP_BYTES", 1)
        assert gf.lm("y ~ 1", stream).n == 2_000_000
    assert max(held) - held[0] < 5 * 400_000


def test_the_copy_of_an_open_file_is_removed(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    gc.disable()
    try:
        model = gf.lm("y ~ x", io.StringIO(CSV))
        model.predict(io.StringIO(CSV))
        assert not list(tmp_path.iterdir())
    finally:
        gc.enable()


@pytest.mark.parametrize("make", [io.BytesIO, io.StringIO])
def test_a_model_is_saved_to_an_open_file(make):
    gf.lm("y ~ x", FRAME).save(file := make())
    with pytest.raises(GramfitError, match="seek"):
        gf.load(file)
    file.seek(0)
    np.testing.assert_allclose(gf.load(file).coef, [0.5, 1.5])
