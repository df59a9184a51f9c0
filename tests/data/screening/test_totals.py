"""Rows that sum up the others must not pass for observations, nor observations for such rows."""

import re

import numpy as np
import openpyxl
import polars as pl
import pytest
from click.testing import CliRunner
from data.screening import random_tables

import gramfit as gf
from gramfit.cli.fit import fit as command

ROWS = [["g", "x", "y"], ["a", 1, 3], ["b", 2, 2], ["a", 3, 6], ["b", 4, 5], ["a", 5, 9]]
PLACES = ["first", "middle", "last", "below runs", "above runs", "below runs and last"]


def text(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def amounts(rows):
    return np.random.default_rng(rows).uniform(100, 5000, (rows, 2)).round(2)


@pytest.fixture(params=["csv", "xlsx"])
def fit(request, save, tmp_path):
    def fit(*more, formula="y ~ x", **options):
        if request.param == "csv":
            path = save(text([*ROWS, *more]))
        else:
            book = openpyxl.Workbook()
            for row in [*ROWS, *more]:
                book.active.append(row)
            book.save(path := tmp_path / "book.xlsx")
        return gf.lm(formula, path, **options)

    return fit


@pytest.mark.parametrize("label", ["Total", "Sub-total:", "AVERAGE", "Mean"])
@pytest.mark.parametrize("below", [[], [["", "", ""], ["Source: our books", "", ""]]])
def test_a_labelled_summary_is_refused(label, below, fit):
    with pytest.raises(gf.GramfitError, match=f"(line|row) 7 of .* starts with '{label}'"):
        fit([label, 3, 5], *below)


def test_a_level_may_have_such_a_label(fit):
    assert fit(["Average", 6, 8], ["Average", 7, 9]).n == 7
    assert fit(["Average", 6, 8], ["a", 7, 9]).n == 7
    assert fit(["Average", 6, 8], formula="y ~ g").n == 6


def test_a_name_may_start_with_total(save):
    assert gf.lm("y ~ x", save(text([*ROWS, ['"Total, S.A."', 6, 8]]))).n == 6


@pytest.mark.parametrize("label", ["", "Gesamt", "All stores", "Acme"])
def test_a_sum_is_refused_under_any_label(label, fit):
    with pytest.raises(gf.GramfitError, match="(Line|Row) 7 of .* is the sum"):
        fit([label, 15, 25])
    assert fit([label, 14, 27]).n == 6


@pytest.mark.parametrize("row", [["Gesamt", 15, 25], ["Total", 15, 25], ["Mean", 3, 5]])
def test_each_way_out_that_the_message_names_works(row, fit):
    with pytest.raises(gf.GramfitError, match="lines=.*totals='keep'") as error:
        fit(row)
    where = re.search("where='(.*?)'", str(error.value))[1]
    assert fit(row, where=where).n == fit(row, lines=":6").n == 5
    assert fit(row, totals="keep").n == 6


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("rows", [12, 6000])
@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_totals_are_named_wherever_they_stand(place, rows, kind, tmp_path, small_blocks):
    values, at = random_tables.planted(np.random.default_rng(1), amounts(rows), place)
    frame, path = pl.DataFrame(values, schema=["x", "y"], orient="row"), tmp_path / "data"
    getattr(frame, f"write_{kind}")(path)
    with pytest.raises(gf.GramfitError, match="of other rows") as error:
        gf.lm("y ~ x", path)
    named = re.findall("(?:line|row) ([0-9]+)", str(error.value).lower())
    assert [int(number) - 2 * (kind == "csv") for number in named] == at[:5]


def test_a_total_in_dollars_with_rounded_and_blank_cells(save):
    values = amounts(9)
    rows = [[f'"${x:,.0f}"', f"{y:.0f}", at] for at, (x, y) in enumerate([*values, values.sum(0)])]
    rows[-1][2] = ""
    path = save(text([["x", "y", "z"], *rows]))
    with pytest.raises(gf.GramfitError, match="Line 11 "):
        gf.lm("y ~ x", path)
    assert gf.lm("y ~ x + z", path).n == 9  # the row is incomplete, so it does no harm


def test_a_grand_total_is_found_when_where_leaves_out_only_the_subtotals(tmp_path):
    values, at = random_tables.planted(np.random.default_rng(1), amounts(12), PLACES[-1])
    labels = ["part" if row in at[:-1] else "other" for row in range(len(values))]
    with pytest.raises(gf.GramfitError, match=f"^Line {len(values) + 1} of"):
        path = random_tables.write(values, tmp_path / "a.csv", labels)
        gf.lm("c0 ~ c1", path, where='name != "part"')


def test_totals_in_a_group_of_their_own_do_no_harm(tmp_path):
    values, at = random_tables.planted(np.random.default_rng(1), amounts(30), "below runs")
    labels = ["both" if row in at else "one" for row in range(len(values))]
    path = random_tables.write(values, tmp_path / "a.csv", labels)
    assert gf.lm_by("c0 ~ c1", path, "name")["n"].to_list() == [len(at), len(at), 30, 30]
    assert gf.lm_rolling("c0 ~ c1", path, 3, by="name").height == len(values)
    with pytest.raises(gf.GramfitError, match="are sums"):
        gf.lm("c0 ~ c1", path, cluster="name")


def test_every_entry_point_judges_each_file_on_its_own(save):
    clean, summed = save(text(ROWS), "a.csv"), save(text([*ROWS, ["All", 15, 25]]), "b.csv")
    files, model = [clean, summed, clean], gf.lm("y ~ x", clean)
    for call in (
        lambda **options: gf.lm("y ~ x", files, **options),
        lambda **options: gf.lm_by("y ~ 1", files, "x", **options),
        lambda **options: gf.lm_rolling("y ~ x", files, 3, **options),
        lambda **options: model.update(files, **options),
        lambda **options: model.score(files, **options),
    ):
        with pytest.raises(gf.GramfitError, match="Line 7 of .*b.csv"):
            call()
        call(totals="keep")
    assert len(model.predict(files)) == 16
    arguments = ["y ~ x", str(summed)]
    assert "--totals" in CliRunner().invoke(command, arguments).stderr
    assert CliRunner().invoke(command, [*arguments, "--totals", "keep"]).exit_code == 0


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ([1, 2, 3], [2, 4, 6]),
        ([1, 1, 2, 4, 8], [3, 2, 6, 5, 9]),
        ([0, 1, 0, 0, 1], [3, 2, 6, 5, 9]),
        ([29.99, 20.99, 50.99], [1, 0, 1]),
        ([1, *(2**k for k in range(24))], range(25)),
        ([1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610], range(15)),
        (np.tile(np.repeat(0.048828125 * 2.0 ** np.arange(8), 2), 6), range(96)),
    ],
)
def test_coincidences_are_fitted(x, y, save):
    assert gf.lm("y ~ x", save(text([["x", "y"], *zip(x, y, strict=True)]))).n == len(x)


def test_random_tables_are_fitted_and_their_planted_totals_are_caught(tmp_path):
    rng, path, caught = np.random.default_rng(0), tmp_path / "a.csv", 0
    for _ in range(150):
        values = random_tables.ordinary(rng)
        assert gf.lm("c0 ~ c1", random_tables.write(values, path)).n == len(values)
    for place in PLACES * 8:
        values, _ = random_tables.planted(rng, random_tables.ordinary(rng, 30), place)
        try:
            gf.lm("c0 ~ c1", random_tables.write(values, path))
        except gf.GramfitError as error:
            caught += "of other rows" in str(error)
    assert caught >= 43


def test_ordinary_data_is_read_no_more_often_for_the_guards(tmp_path, small_blocks, monkeypatch):
    path, parsed, parse = random_tables.write(amounts(3000), tmp_path / "a"), [], pl.read_csv
    monkeypatch.setattr(pl, "read_csv", lambda *a, **k: parsed.append(1) or parse(*a, **k))
    gf.lm("c0 ~ c1", path, totals="keep", codes="keep")
    unguarded = len(parsed)
    gf.lm("c0 ~ c1", path)
    assert len(parsed) == 2 * unguarded > 0


@pytest.mark.parametrize("unused", [pl.Series([2**62] * 6).cast(pl.Datetime), [[1]] * 6, ["a"] * 6])
def test_a_second_look_is_not_upset_by_unused_columns(unused, tmp_path):
    frame = pl.DataFrame({"x": [1, 2, 3, 4, 5, 15], "y": [3, 2, 6, 5, 9, 26], "^u$": unused})
    frame.write_parquet(path := tmp_path / "a.parquet")
    assert gf.lm("y ~ x", path).n == 6


def test_subtotals_in_a_few_of_many_columns(tmp_path):
    runs = np.random.default_rng(0).uniform(100, 5000, (60, 7, 100)).round(2)
    names, path = [f"x{j}" for j in range(100)], tmp_path / "wide.csv"
    pl.DataFrame(np.vstack(runs), names).write_csv(path)
    assert gf.lm("x0 ~ .", path).n == 420
    runs[:, -1, :3] = runs[:, :-1, :3].sum(axis=1).round(2)
    pl.DataFrame(np.vstack(runs), names).write_csv(path)
    with pytest.raises(gf.GramfitError, match="are sums of other rows"):
        gf.lm("x0 ~ .", path)
