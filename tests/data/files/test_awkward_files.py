"""The shared collection of small awkward files, and the same kinds in files made here."""

import datetime

import pytest

import gramfit as gf
from gramfit import GramfitError


@pytest.mark.parametrize(
    ("file", "formula", "options", "said"),
    [
        ("two-tables.csv", "y ~ x", {}, "lines 1 to 9"),
        ("two-tables-padded.csv", "y ~ x", {}, "lines 1 to 9"),
        ("footer.csv", "y ~ x", {}, "lines 1 to 9"),
        ("hash-row.csv", "y ~ x", {}, "comments are skipped"),
        ("comments-no-header.txt", "y ~ x", {"names": "x,y"}, "comments are skipped"),
        ("ticker-rows.csv", "Close ~ Volume", {}, "read as a header"),
        ("survey.csv", "Q2 ~ Q1", {}, "read as a header"),
        ("units-row.txt", "tmax ~ yyyy", {}, "read as a header"),
        ("two-row-header.xlsx", "units ~ x", {}, "read as a header"),
        ("dup-names.csv", "y ~ x", {"names": "x,y,quality"}, ""),
        ("dots.csv", "y ~ x", {}, ""),
        ("stars.csv", "y ~ x", {}, ""),
        ("flags.tsv", "number(y) ~ x", {}, ""),
        ("sentinel.csv", "y ~ x", {"na_values": [-99.99]}, ""),
    ],
)
def test_the_usual_fit(file, formula, options, said, shared):
    model = gf.lm(formula, shared / "awkward-files" / file, **options)
    assert (model.n, model.r_squared) == (8, pytest.approx(0.996499, abs=5e-7))
    assert model.coef[1] == pytest.approx(1.97619, abs=5e-6)
    assert said in summary(model)


@pytest.mark.parametrize(
    ("file", "r_squared"), [("units-in-cells.csv", 0.882261), ("k-suffix.csv", 0.012137)]
)
def test_numbers_with_suffixes(file, r_squared, shared):
    model = gf.lm("y ~ x", shared / "awkward-files" / file)
    assert model.r_squared == pytest.approx(r_squared, abs=5e-7)


@pytest.mark.parametrize(
    ("file", "formula", "n", "said"),
    [
        ("merged-labels.xlsx", "y ~ x + g", 8, ""),
        ("year-month.csv", "y ~ month", 16, "Dates are days since"),
        ("yyyymmdd.csv", "y ~ day", 8, "date(day)"),
        ("short-header.txt", "y ~ x", 8, "names="),
    ],
)
def test_all_rows_are_fitted(file, formula, n, said, shared):
    model = gf.lm(formula, shared / "awkward-files" / file)
    assert model.n == n
    assert said in summary(model)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("total-first.csv", "Line 2 of"),
        ("subtotals.csv", "are sums"),
        ("sentinel.csv", "-99.99.*na_values.*codes='keep'"),
        ("dup-names.csv", "names="),
        ("html.xls", "web page"),
    ],
)
def test_refusals(file, message, shared):
    with pytest.raises(GramfitError, match=message):
        gf.lm("y ~ x", shared / "awkward-files" / file)


@pytest.mark.parametrize("encoding", ["cp1251", "gbk", "sjis"])
def test_other_encodings_get_a_hint(encoding, shared):
    with pytest.raises(GramfitError, match="encoding"):
        gf.lm("absent ~ .", shared / "awkward-files" / f"{encoding}.csv")


def summary(model):
    return " ".join(str(model.summary()).split())


def test_a_year_and_a_month_are_a_date_but_a_season_is_not(save, read):
    months = read(save("x,y\n2011-12,1\n2012-01,2\n 2012-02,3\n"))["x"]
    assert months == [datetime.date(*day, 1) for day in [(2011, 12), (2012, 1), (2012, 2)]]
    assert read(save("x,y\n2010-11,1\n2011-12,2\n2012-13,3\n"))["x"][0] == "2010-11"


@pytest.mark.parametrize(
    ("cells", "suggested"),
    [
        ("20200131 20200229 20200331", True),
        ("202001 202002 202012", True),
        ("202001 202002 202013", False),
        ("2001 2002 2003", False),
    ],
)
def test_date_is_suggested_for_digits(cells, suggested, save):
    rows = "".join(f"{cell},{y}\n" for cell, y in zip(cells.split(), [4, 1, 7], strict=True))
    model = gf.lm("y ~ `the day`", save("the day,y\n" + rows))
    assert ("date(`the day`)" in summary(model)) == suggested


def test_windows_1252_is_named_wherever_its_text_is_shown(save):
    text = "x,y,g,цена\n1,3,да,1\n2,2,нет,5\n3,6,да,2\n4,5,нет,2\n5,9,да,7\n"
    path = save(text.encode("cp1251"))
    assert "Windows-1252" in summary(gf.lm("y ~ g", path))
    assert "Windows-1252" not in summary(gf.lm("y ~ x", path))
    assert "Windows-1252" not in summary(gf.lm("y ~ g", path, encoding="cp1251"))
    with pytest.raises(GramfitError, match="Windows-1252.*encoding"):
        gf.lm("y ~ цена", path)
    with pytest.raises(GramfitError, match="Windows-1252.*encoding"):
        gf.lm("y ~ g", save(text, "utf8.csv")).predict(path)
