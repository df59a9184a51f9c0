"""The commands, as a user runs them."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from oracle import digits, exact_fit

import gramfit as gf
from gramfit.cli import main

BASE = "x,y,note\n1,3,a\n2,2,b\n3,6,c\n4,5,d\n5,9,e\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("base.csv").write_text(BASE)
    shutil.copy(Path(__file__).parents[2] / "examples" / "houses.csv", ".")


def run(*words, input=None, status=0):
    result = CliRunner().invoke(main, words, input=input, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} isn't JSON"))


def test_json_has_every_digit_and_null_for_what_is_undefined():
    houses = pl.read_csv("houses.csv")
    report = strict(run("fit", "price ~ area + I(2 * area)", "houses.csv", "--format=json").stdout)
    *kept, aliased = report["coefficients"]
    exact = exact_fit(houses["area"], houses["price"])
    assert digits([row["estimate"] for row in kept], exact.coef) == 15
    assert not aliased.pop("estimable", False)
    assert aliased == dict.fromkeys(aliased) | {"term": "I(2 * area)"}
    assert (report["statistics"]["n"], report["warnings"]) == (120, [])


@pytest.mark.parametrize("format", ["text", "csv", "markdown", "latex", "html"])
def test_formats(format):
    assert "0.057" in run("fit", "y ~ x", "base.csv", "--format", format).stdout


def test_flags_reach_the_fit():
    Path("odd.csv").write_text("1|3|1\n2|2|2\n3|6|1\n4|5|1\n5|9|1\n-99|0|1\n70|0|1\n")
    flags = (
        "--names=x,y,w --na-values=-99 --weights=w --weight-kind=frequency --errors=HAC --lags=1"
    )
    report = strict(
        run("fit", "y ~ x", "odd.csv", "--where=x < 9", "--format=json", *flags.split()).stdout
    )
    expected = gf.fit([1, 2, 2, 3, 4, 5], [3, 2, 2, 6, 5, 9], errors="HAC", lags=1)
    assert [row["std_error"] for row in report["coefficients"]] == pytest.approx(expected.std_error)
    assert report["statistics"]["n_dropped"] == 1


def test_flags_for_panels():
    rng = np.random.default_rng(0)
    firm, year = np.divmod(rng.permutation(60), 6)
    rows = pl.DataFrame(
        {"firm": firm, "year": year, "x": rng.normal(size=60), "y": rng.normal(size=60)}
    )
    rows.write_csv("panel.csv")
    flags = "--time=year --unit=firm --cluster=firm --cluster=year --format=json"
    report = strict(run("fit", "y ~ lag(x)", "panel.csv", *flags.split()).stdout)
    lagged = rows.sort("year").with_columns(pl.col("x").shift().over("firm"))
    expected = gf.lm("y ~ x", lagged, cluster=["firm", "year"]).std_error
    assert [row["std_error"] for row in report["coefficients"]] == pytest.approx(expected)


def test_standard_input_is_read_as_often_as_needed():
    flags = "--errors=HC3", "--plot=fit.png"
    assert (
        run("fit", "y ~ x", "-", *flags, input=BASE).stdout
        == run("fit", "y ~ x", "base.csv", flags[0]).stdout
    )
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_warnings_and_the_notes_of_a_bare_table_go_to_standard_error():
    Path("more.csv").write_text("y,x\n7,\n4,6\n")
    result = run("fit", "y ~ x + I(x + x^2 / 1e9)", "base.csv", "more.csv", "--format=csv")
    assert pl.read_csv(io.StringIO(result.stdout)).height == 3
    assert "Left out 1 row" in result.stderr and "is nearly a combination" in result.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "y ~ xx", "base.csv"], "Did you mean 'x'"),
        (["fit", "y ~ x", "none.csv"], "no file 'none.csv'"),
        (["fit", "y ~ x", "base.csv", "--save", "base.csv"], "overwrite an input"),
        (["fit", "y ~ x", "base.csv", "--save", "no/folder.json"], "Can't write"),
        (["fit", "y ~ x", "base.csv", "--alpha", "1"], "--alpha goes with --method"),
        (["fit", "y ~ x", "base.csv", "--window", "3", "--errors", "HC1"], "for a single fit"),
        (["fit", "y ~ x", "base.csv", "--level", "95"], "between 0 and 1"),
        (["predict", "base.csv", "base.csv"], "isn't a model"),
        (["fit", "y", "~", "x", "base.csv"], "comes first, in quotes"),
        (["fit", "base.csv", "y ~ x"], "comes first, in quotes"),
        (["fit", "y ~ x", "base.csv", "--window=--3"], "window"),
        (["fit", "y ~ x", "base.csv", "--save=-"], "needs a file's name"),
        (["fit", "y ~ x", "base.csv", "--save=a.png", "--plot=./a.png"], "the same file"),
        (["predict", "model.json", "base.csv", "--level=0.9"], "goes with --interval"),
        (["simulate", "--output=data.parquet"], "plain CSV"),
        (["simulate", "--rows", "0"], "rows must be"),
    ],
)
def test_a_failure_is_a_short_message(words, message):
    result = run(*words, status=1)
    assert message in result.stderr and result.stdout == ""
    assert Path("base.csv").read_text() == BASE


def test_predict_keeps_the_rows_and_adds_its_columns():
    run("fit", "y ~ x", "base.csv", "--save", "model.json")
    text = "id;x;memo\n007;6,0;=1+1\n008;;b\n009;2,50;c\n"
    lines = run(
        "predict", "model.json", "-", "--interval=confidence", input=text
    ).stdout.splitlines()
    assert lines[0] == "id;x;memo;fit[y];low[y];high[y]"
    assert lines[1].startswith("007;6,0;'=1+1;9,5;4,2225")
    assert lines[2] == "008;;b;;;"
    assert lines[3].startswith("009;2,50;c;4,25;")


def test_predict_remembers_the_words_for_missing():
    run("fit", "y ~ x", "base.csv", "--na-values=-99", "--save=model.json")
    assert run("predict", "model.json", "-", input="x,k\n-99,a\n6,b\n").stdout.split()[1:] == [
        "-99,a,",
        "6,b,9.5",
    ]


def test_predict_with_a_model_of_arrays():
    gf.fit([1, 2, 3], [3, 5, 7]).save("model.json")
    assert run("predict", "model.json", "-", input="k,x1\na,10\n").stdout.split()[1] == "a,10,21.0"


def test_predict_loses_nothing_when_it_fails():
    run("fit", "price ~ district", "houses.csv", "--save", "model.json")
    Path("out.csv").write_text("kept")
    Path("new.csv").write_text("district\n" + "north\n" * 1_500_000 + "west\n")
    before = set(Path().iterdir())
    assert "'west'" in run("predict", "model.json", "new.csv", "--output=out.csv", status=1).stderr
    assert Path("out.csv").read_text() == "kept" and set(Path().iterdir()) == before
    Path("link.csv").symlink_to("houses.csv")
    for output in ("link.csv", "model.json"):
        result = run("predict", "model.json", "houses.csv", "--output", output, status=1)
        assert "overwrite an input" in result.stderr


def test_simulate_writes_the_rows_of_the_library():
    result = run("simulate", "--rows=50", "--features=3", "--seed=4", "--output=data.csv")
    X, y, weights = gf.simulate(50, 3, seed=4)
    np.testing.assert_array_equal(pl.read_csv("data.csv"), np.column_stack([X, y]))
    assert f"{weights[0]:.6f}"[:-1] in result.stderr


def test_a_list_of_missing_words_in_one_flag_gets_a_warning():
    assert "repeat --na-values" in run("fit", "y ~ x", "base.csv", "--na-values=NA,-99").stderr


def test_predict_tells_what_it_left_out_of_the_file():
    run("fit", "y ~ x", "base.csv", "--save", "model.json")
    Path("new.csv").write_text("Offers in May\n\nx,k\n6,a\n# checked\n8,b\n")
    result = run("predict", "model.json", "new.csv")
    assert result.stdout.split() == ["x,k,fit[y]", "6,a,9.5", "8,b,12.5"]
    assert "Note: The table is lines 3 to 6 of new.csv." in result.stderr
    assert "1 line starts with #" in result.stderr
    assert run("predict", "model.json", "base.csv").stderr == ""
