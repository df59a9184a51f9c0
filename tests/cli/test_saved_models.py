"""`show` and `predict`, which start from saved models."""

import io
import json
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner
from pytest import approx

import gramfit as gf
from gramfit.cli import main

# The group means are 2 and 6; the sums of squares are 24 between the groups and 4 within them.
ROWS = "g,x,y\na,1,1\na,2,2\na,3,3\nb,5,5\nb,6,6\nb,7,7\n"
NEW = "id,g,X\n007,b,1.5\n008,z,2\n009,a,\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text(ROWS)
    Path("new.csv").write_text(NEW)
    gf.lm("y ~ g", "rows.csv").save("groups.json")
    gf.lm("y ~ x", {"x": [0, 0, 1, 1], "y": [0, 2, 2, 4]}).save("line.json")  # 1 + 2x


def run(*words, status=0):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def shown(*words):
    return json.loads(run("show", "groups.json", "--format=json", *words).stdout)


@pytest.mark.parametrize("format", ["text", "json", "csv", "markdown", "latex", "html"])
def test_show_prints_what_the_fit_did(format):
    flags = "--format", format, "--level", "0.9"
    fitted = run("fit", "y ~ g", "rows.csv", *flags).stdout
    assert run("show", "groups.json", *flags).stdout == fitted


def test_show_sets_models_side_by_side():
    flags = "--name=A --name=B --label x Dose --digits=1 --no-stars --format=markdown"
    text = run("show", "groups.json", "line.json", *flags.split()).stdout
    models = gf.load("groups.json"), gf.load("line.json")
    table = gf.table(*models, names=["A", "B"], labels={"x": "Dose"}, digits=1, stars=False)
    assert "Dose" in text and text == table.render("markdown") + "\n"
    assert run("show", "groups.json", "--table").stdout == f"{gf.table(models[0])}\n"


def test_show_answers_questions():
    assert [row["sum_sq"] for row in shown("--anova=2")] == approx([24, 4])
    (test,) = shown("--test", "g[b] = 0")
    assert (test["f_value"], test["df"], test["df_resid"]) == approx((24, 1, 4))
    assert shown("--test=g")[0]["f_value"] == shown("--anova=3")[0]["f_value"] == approx(24)
    (mean,) = shown("--estimate", "(Intercept) + g[b]", "--level=0.9")
    assert (mean["estimate"], mean["std_error"]) == approx((6, 3**-0.5))
    assert mean["conf_high"] == approx(6 + 2.131847 * 3**-0.5)  # R's qt(0.95, 4)
    text = run("show", "groups.json", "--anova=1", "--test=g[b] = 0").stdout
    assert "Residuals" in text and "g[b] = 0" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("show rows.csv", "isn't a model"),
        ("show groups.json --anova=7", "must be one of"),
        ("show groups.json line.json --anova=1", "for one model"),
        ("show groups.json --anova=1 --level=0.9", "--level goes with"),
        ("show groups.json --anova=1 --test=g --format=csv", "one table"),
        ("predict line.json . --output=out.csv", "inside the input folder"),
        ("predict groups.json new.csv", "--unseen missing"),
        ("predict line.json new.csv --format=csv --output=a.parquet", "Use .csv"),
        ("predict line.json new.csv --format=jsonl --output=a.json", "Use .jsonl"),
    ],
)
def test_refusals(words, message):
    assert message in run(*words.split(), status=1).stderr


@pytest.mark.parametrize("kind", [io.BytesIO, io.StringIO])
def test_a_model_passes_through_an_open_file(kind):
    gf.load("line.json").save(file := kind())
    file.seek(0)
    assert gf.load(file).coef.tolist() == [1, 2]


def test_an_unseen_level_can_be_left_blank():
    flags = "--unseen=missing", "--interval=confidence"
    table = pl.read_csv(run("predict", "groups.json", "new.csv", *flags).stdout_bytes)
    assert table["fit[y]"].to_list() == [6, None, 2]
    assert table["low[y]"].is_null().to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("format", "read"), [("jsonl", pl.read_ndjson), ("parquet", pl.read_parquet)]
)
def test_typed_formats_have_numbers_for_amounts_and_keep_labels(format, read):
    expected = [("007", "b", 1.5, 4), ("008", "z", 2, 5), ("009", "a", None, None)]
    piped = run("predict", "line.json", "new.csv", "--format", format).stdout_bytes
    assert read(io.BytesIO(piped)).rows() == expected
    run("predict", "line.json", "new.csv", f"--output=out.{format}")
    assert read(f"out.{format}").rows() == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12", "NA", "-3"], [12, None, -3]),
        (["12", "", "1.5e3"], [12.0, None, 1500.0]),
        (["12", "1", "01"], ["12", "1", "01"]),
        (["12", "1", "n/a"], ["12", "1", "n/a"]),
        (["NA", "NA", "NA"], ["NA", "NA", "NA"]),
        (["1", "2", "12345678901234567890"], ["1", "2", "12345678901234567890"]),
        (["0.5", "2", "9007199254740993"], ["0.5", "2", "9007199254740993"]),
    ],
)
def test_an_unused_column_is_numbers_only_if_nothing_is_lost(cells, expected):
    Path("new.csv").write_text("x,other\n" + "".join(f"1,{cell}\n" for cell in cells))
    run("predict", "line.json", "new.csv", "--output=out.parquet")
    assert repr(pl.read_parquet("out.parquet")["other"].to_list()) == repr(expected)


def test_typed_formats_with_lags():
    gf.lm("y ~ lag(x)", "rows.csv").save("lag.json")
    run("predict", "lag.json", "rows.csv", "--output=out.parquet")
    table = pl.read_parquet("out.parquet")
    assert table.columns == ["g", "x", "y", "fit[y]"]
    assert table["fit[y]"].to_numpy() == approx(
        gf.load("lag.json").predict("rows.csv"), nan_ok=True
    )


def test_parquet_joins_batches_in_order(monkeypatch):
    monkeypatch.setattr("gramfit.data.table.BATCH_ROWS", 7)
    pl.DataFrame({"x": range(100)}).write_parquet("long.parquet", row_group_size=7)
    run("predict", "line.json", "long.parquet", "--output=out.parquet")
    assert pl.read_parquet("out.parquet").rows() == [(x, 1 + 2 * x) for x in range(100)]
