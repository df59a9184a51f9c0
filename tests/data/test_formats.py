"""Each format gives the fit of the same five rows: intercept 0.5 and slope 1.5."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramfit as gf
from gramfit import GramfitError

FRAME = pl.DataFrame({"x": [1.0, 2, 3, 4, 5], "y": [3.0, 2, 6, 5, 9]})
CSV = FRAME.write_csv().encode()


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def stata(**options):
    return written(lambda f: FRAME.to_pandas().to_stata(f, write_index=False, **options))


FORMATS = {
    "arrow": lambda: written(FRAME.write_ipc),
    "arrow stream": lambda: written(FRAME.write_ipc_stream),
    "feather": lambda: written(FRAME.to_pandas().to_feather),
    "json lines": lambda: FRAME.write_ndjson().encode(),
    "json lines, gzipped": lambda: gzip.compress(FRAME.write_ndjson().encode()),
    "ods": lambda: written(lambda f: FRAME.to_pandas().to_excel(f, engine="odf", index=False)),
    "bz2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zip": lambda: zipped({"../../a.csv": CSV, "notes.txt": "Here y is against x\nand so on\n"}),
    "zip of tables": lambda: zipped({"b.csv": "a,b\n1,2\n", "a.pq": written(FRAME.write_parquet)}),
    "zip of a workbook": lambda: zipped({"a.xlsx": written(FRAME.write_excel)}),
    "stata 114": lambda: stata(version=114),
    "stata 118, gzipped": lambda: gzip.compress(stata(version=118)),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_known_by_its_content(name, save):
    path = save(FORMATS[name](), "data.txt")
    model = gf.lm("y ~ .", path)
    np.testing.assert_allclose(model.coef, [0.5, 1.5])
    np.testing.assert_allclose(model.predict(path), [2, 3.5, 5, 6.5, 8])


@pytest.mark.parametrize("name", FORMATS)
def test_a_file_that_is_cut_short_is_refused(name, save):
    with pytest.raises(GramfitError):
        gf.lm("y ~ x", save(FORMATS[name]()[:-21]))


@pytest.mark.parametrize("writer", ["write_sav", "write_por", "write_xport", "write_dta"])
def test_statistical_files_by_another_library(writer, tmp_path):
    getattr(pytest.importorskip("pyreadstat"), writer)(FRAME.to_pandas(), tmp_path / "data")
    np.testing.assert_allclose(gf.lm("y ~ x", tmp_path / "data").coef, [0.5, 1.5])
    with pytest.raises(GramfitError, match="damaged"):
        gf.lm("y ~ x", io.BytesIO((tmp_path / "data").read_bytes()[:-90]))


def test_value_labels_and_declared_missing_codes(tmp_path):
    columns = {
        "g": [2, 2, 1, 1, 3, 3, 9],
        "age": [20, 35, 41, 53, 67, 80, -1],
        "y": [4, 6, 1, 3, 9, 11, 50],
    }
    pytest.importorskip("pyreadstat").write_sav(
        pd.DataFrame(columns),
        path := tmp_path / "survey.sav",
        variable_value_labels={
            "g": {1: "low", 2: "mid", 3: "high", 9: "refused"},
            "age": {80: "80 or more", -1: "unknown"},
        },
        missing_ranges={"g": [9], "age": [-1]},
    )
    model = gf.lm("y ~ g", path)
    assert [name[1:].strip("[]") for name in model.names[1:]] == ["mid", "high"]
    np.testing.assert_allclose(model.coef, [2, 3, 8])
    np.testing.assert_allclose(model.predict(path), [5, 5, 2, 2, 10, 10, np.nan])
    np.testing.assert_allclose(gf.lm("y ~ g", path, na_values=[2]).coef, [2, 8])
    np.testing.assert_allclose(gf.lm("y ~ number(g)", path).coef, [-7 / 3, 4])
    by_age = gf.lm("y ~ age", path)
    assert (by_age.n, len(by_age.names)) == (6, 2)
    assert "read as numbers" in str(by_age.summary())


def test_a_feather_file_keeps_the_order_of_categories(tmp_path):
    g = pd.Categorical(["low", "low", "high", "high"], ["low", "high"])
    pd.DataFrame({"g": g, "y": [1, 3, 6, 8]}).to_feather(path := tmp_path / "a.feather")
    np.testing.assert_allclose(gf.lm("y ~ g", path).coef, [2, 5])


def test_merged_cells_in_ods_stand_for_each_row(tmp_path, read):
    index = pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["g", "x"])
    path = tmp_path / "a.ods"
    pd.DataFrame({"y": [0.1 + 0.2, 2, 3, 4]}, index).to_excel(path, engine="odf")
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert b"rows-spanned" in parts["content.xml"]
    assert read(path, ["g", "y"]) == {"g": list("aabb"), "y": [0.1 + 0.2, 2, 3, 4]}


def test_json_values_may_change_their_type_late(save, read, small_blocks):
    early = "".join(f'{{"x": {i}, "y": {i}.5, "z": [1]}}\n' for i in range(300))
    got = read(save(early + '\n{"x": 0.25, "y": "NA", "w": "2024-01-31"}\n'), ["x", "y", "w"])
    assert (got["x"][-2:], got["y"][-2:]) == ([299, 0.25], [299.5, None])
    assert [str(day)[:10] for day in got["w"][-2:]] == ["None", "2024-01-31"]
    for stray in ['"many"', "true", "[1]", '{"a": 1}']:
        with pytest.raises(GramfitError, match="'y' has .* in line 302 of"):
            read(save(early + f'\n{{"x": 1, "y": {stray}}}\n'))


def test_nan_in_json_is_missing(save, read):
    path = save('{"x": NaN, "y": "a \\"NaN\\""}\n{"x": 1.5, "y": "b"}\n')
    assert read(path) == {"x": [None, 1.5], "y": ['a "NaN"', "b"]}


def test_several_tables_in_an_archive_need_a_choice(save):
    path = save(zipped({"a.csv": "x,y\n1,1\n2,2\n", "in/b.csv": CSV, "__MACOSX/._b.csv": "\0"}))
    with pytest.raises(GramfitError, match="Several files .* sheet='a.csv'"):
        gf.lm("y ~ x", path)
    np.testing.assert_allclose(gf.lm("y ~ x", path, sheet="in/b.csv").coef, [0.5, 1.5])
    with pytest.raises(GramfitError, match="No file in .* 'a.csv' and 'in/b.csv'"):
        gf.lm("y ~ z", path)


def tarred():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\2\2"), "R file"),
        (b"SQLite format 3\0", "SQLite"),
        (FRAME.write_json(), "JSON document"),
        (pickle.dumps(1), "pickle"),
        (tarred(), "tar archive"),
        ("<html><table>", "web page"),
    ],
    ids=range(6),
)
def test_other_formats_are_named(content, name, save):
    with pytest.raises(GramfitError, match=name):
        gf.lm("y ~ x", save(content, "data.xls"))


@pytest.mark.parametrize("first", ["PAR1", "ORC", "BZh1", "[m]", "{a}", "FEA1", "Obj", "RDX2"])
def test_a_name_is_not_taken_for_a_format(first, save, read):
    assert read(save(f"{first},x,y\n1,2,3\n")) == {"x": [2], "y": [3]}


@pytest.mark.parametrize("top", ["# exported today", "// x and y", "```json"])
def test_a_line_above_json_lines_is_named(save, read, top):
    path = save(top + '\n{"x": 1, "y": 2}\n{"x": 3, "y": 5}\n')
    with pytest.raises(gf.GramfitError, match=f"JSON Lines .line 1 is '{top}'.*lines="):
        read(path)
    assert read(path, lines="2:") == {"x": [1, 3], "y": [2, 5]}


@pytest.mark.parametrize("line", ['{"x": 1, "y": 2,}', '{"x": Infinity, "y": 2}', '{"x": 1, "y'])
def test_a_damaged_line_of_json_is_named(save, read, small_blocks, line):
    with pytest.raises(gf.GramfitError, match=r"JSON Lines .line 301 is"):
        read(save('{"x": 1.5, "y": 2.5}\n' * 300 + line))
