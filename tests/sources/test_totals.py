"""Rows that sum up the others must not pass for observations."""

import openpyxl
import pytest

import gramfit as gf

ROWS = [["g", "x", "y"], ["a", 1, 3], ["b", 2, 2], ["a", 3, 6], ["b", 4, 5], ["a", 5, 9]]


@pytest.fixture(params=["csv", "xlsx"])
def fit(request, save, tmp_path):
    def fit(*more, formula="y ~ x"):
        if request.param == "csv":
            path = save("".join(",".join(map(str, row)) + "\n" for row in [*ROWS, *more]))
        else:
            book = openpyxl.Workbook()
            for row in [*ROWS, *more]:
                book.active.append(row)
            book.save(path := tmp_path / "book.xlsx")
        return gf.lm(formula, path)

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


@pytest.mark.parametrize("label", ["", "Gesamt", "All stores"])
def test_a_total_under_any_label_gets_a_note(label, fit):
    assert any("'y' ends in the sum" in r for r in fit([label, 15, 25]).summary().remarks)
    assert not fit([label, 14, 26]).summary().remarks
