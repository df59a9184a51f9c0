from datetime import date, datetime

import polars as pl
import pytest

from gramfit import GramfitError
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
from gramfit.data.options import ReadOptions


@pytest.fixture
def column(save, read):
    """The values read from a column of these cells."""

    def column(cells, separator="\t", **options):
        lines = [f"x{separator}y", *(f"{cell}{separator}1" for cell in cells)]
        return read(save("\n".join(lines)), **options)["x"]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2,5", "7,25"], [2.5, 7.25]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1 234,5", "1\u202f234", "1'000"], [1234.5, 1234, 1000]),
        (["1,234,567", "12,34,567"], [1234567, 1234567]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["$1,234", "-$5", "($7)", "$ -2", "3"], [1234, -5, -7, -2, 3]),
        (["1,50 €", "2 €"], [1.5, 2]),
        (["58.1%", "-7 %", "0"], [0.581, -0.07, 0]),
        (["−1.5", "2.5-", "(3)", "1E3"], [-1.5, -2.5, -3, 1000]),
        (["9007199254740993", "-1"], [9007199254740993, -1]),
        (["007", "12"], ["007", "12"]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["a", " b ", "NA", '"NA"', "", "None", "-"], ["a", "b", None, "NA", None, "None", "-"]),
        (["e\u0301", "é"], ["é", "é"]),
        (["a", "b", "1"], ["a", "b", "1"]),
        (["1.2.3", "1.2.4"], ["1.2.3", "1.2.4"]),
        (["12 kg", "1,5kg", "2 kg", "3", "NA", "kg"], [12, 1.5, 2, 3, None, None]),
        (["1 year", "2 years", "3 years"], [1, 2, 3]),
        (["80 m²", "95.5 m²"], [80, 95.5]),
        (["2 BHK", "3 BHK"], [2, 3]),
        (["1.1K", "900", "1.2M", "3k", "2B"], [1100, 900, 1.2e6, 3000, 2e9]),
        (["$2M", "$3M"], [2e6, 3e6]),
        (["1.5 million", "2 million"], [1.5e6, 2e6]),
    ],
)
def test_spellings(cells, values, column):
    assert column(cells) == values


@pytest.mark.parametrize("first", ["1", "1.5"])
def test_missing_words_in_numbers(first, column):
    words = ["", "NA", '"NA"', "N/A", "NaN", "null", "None", "?", ".", "-", "#N/A"]
    words += ["..", ":", "*", "****", r"\N"]
    values = pl.Series(column([first, *words]), dtype=pl.Float64).fill_nan(None)
    assert values.to_list() == [float(first)] + [None] * len(words)


def test_na_values_replace_the_usual_words(column):
    assert column(["1.5", "-999", "-999.0", "x", ""], na_values=[-999, "x"]) == [1.5] + [None] * 4
    assert column(["NA", "EU", "?"], na_values="?") == ["NA", "EU", None]
    with pytest.raises(GramfitError, match="'NA' in line 4"):
        column(["1", "2", "NA"], na_values="?")


@pytest.mark.parametrize("stray", ["12 kg", "#DIV/0!", "5%", "1,5", "1.2.3"])
def test_a_stray_word_is_named(stray, column):
    with pytest.raises(GramfitError, match=f"'x' has '{stray}' in line 4 of .*data.csv"):
        column(["1.5", "2.5", stray, "4"])


@pytest.mark.parametrize(
    "labels",
    [
        "3+|4+|5+",
        "2B|3B|1A",
        "1B|2B|3B",
        "1M|3M|6M",
        "4K|8K",
        "1st|2nd|4th|5th",
        "4x4|4x2",
        "10-20|20-30",
        "1990s|2000s",
        "2WD|4WD",
        "1 Low|1 Low|1 Low|1 Low|2 High",
        "2020 Jan|2020 Feb|2021 Jan|2021 Feb",
        "1 year|2 years|10+ years",
    ],
)
def test_labels_with_digits_are_text(labels, column):
    assert column(labels.split("|")) == labels.split("|")


@pytest.mark.parametrize("cells", [["1 kg", "2 kg", "3 lb"], ["1 kg", "3 g"], ["1.5K", "2K"]])
def test_mixed_or_doubtful_units_name_both_ways_on(cells, column):
    with pytest.raises(GramfitError, match=r"number\(x\).*factor\(x\)"):
        column(cells)


@pytest.mark.parametrize(
    "text", ["x;t\n12.500;9.30\n900;10.45\n", "x,t\n12.500 €,2.5\n900 €,1\n", "x\n12.500 €\n"]
)
def test_times_and_euros_leave_the_mark_in_doubt(text, save, read):
    with pytest.raises(GramfitError, match="--decimal"):
        read(save(text), ["x"])
    assert read(save(text), ["x"], decimal=",")["x"][0] == 12500


@pytest.mark.parametrize("years", [(50, 72, 98), (55, 60), (45, 80)])
def test_a_doubtful_century_is_named(years, column):
    with pytest.raises(GramfitError, match=r"in line 2.*century.*four-digit"):
        column([f"25/03/{year}" for year in years])


def test_plain_centuries(column):
    assert [day.year for day in column(["1/31/95", "1/31/00", "1/31/10"])] == [1995, 2000, 2010]
    assert [day.year for day in column(["1/31/24", "1/31/45", "1/31/2055"])] == [2024, 2045, 2055]


@pytest.mark.parametrize("gaps", [300, 1500])
def test_an_early_missing_word_does_not_make_text(gaps, column, small_blocks):
    numbers = list(range(1000))
    assert column([r"\N"] * gaps + numbers) == [None] * gaps + numbers
    with pytest.raises(GramfitError, match=r"'absent' in line 2.*na_values"):
        column(["absent"] * gaps + numbers)


def test_units_must_agree(column):
    with pytest.raises(GramfitError, match="'€3' in line 4"):
        column(["$1", "$2", "€3"])
    with pytest.raises(GramfitError, match="'3' in line 4"):
        column(["1%", "2%", "3"])


def test_a_doubtful_mark_names_the_option(column):
    with pytest.raises(GramfitError, match=r"'1,234' in line 3.*--decimal"):
        column(["5", "1,234"])
    with pytest.raises(GramfitError, match="--decimal"):
        column(["5", "1.234"], separator=";")
    assert column(["1,234"], decimal=".") == [1234]
    assert column(["1,234", "1.234"], decimal=",") == [1.234, 1234]


def test_another_column_settles_the_mark(save, read):
    assert read(save("x;y\n1.234;2,5\n"), ["x"]) == {"x": [1234]}
    assert read(save('x,y\n"1,234",2.5\n'), ["x"]) == {"x": [1234]}


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-02", "2024-03-25"],
        ["2024/1/2", "2024/3/25"],
        ["02/01/2024", "25/03/2024"],
        ["1/2/24", "3/25/24"],
        ["2.1.2024", "25.03.2024"],
        ["02-Jan-24", "25 March 2024"],
        ["Jan 2, 2024", "Monday, March 25th, 2024"],
    ],
)
def test_date_spellings(cells, column):
    assert column([*cells, "NA"]) == [date(2024, 1, 2), date(2024, 3, 25), None]


def test_times(column):
    cells = ["2024-01-02", "2024-01-02T03:04:05.25", "2024/1/2 12:01 AM"]
    times = [(0, 0), (3, 4, 5, 250_000), (0, 1)]
    assert column(cells) == [datetime(2024, 1, 2, *time) for time in times]


def test_an_afternoon_hour_marked_am_is_refused(column):
    with pytest.raises(GramfitError, match="13:00 AM"):
        column(["2024-01-02 11:00 AM", "2024-01-02 13:00 AM", "2024-01-02 1:00 PM"])


def test_a_doubtful_date_names_the_option(column):
    with pytest.raises(GramfitError, match=r"'01/02/2024' in line 2.*--date-order"):
        column(["01/02/2024", "03/04/2024"])
    assert column(["01/02/2024"], date_order="mdy") == [date(2024, 1, 2)]
    assert column(["24/01/02"], date_order="ymd") == [date(2024, 1, 2)]


@pytest.mark.parametrize("stray", ["30/02/2024", "02/25/2024", "soon"])
def test_a_stray_date_is_named(stray, column):
    with pytest.raises(GramfitError, match=f"'{stray}' in line 4"):
        column(["25/01/2024", "26/01/2024", stray])


def test_a_column_of_bounds_is_text_and_says_so(save):
    table = open_table(save("x,y\n<5,1\n>10,2\n"), Request(["x"]))
    assert table.schema["x"] == pl.String
    assert "read as text" in table.notes[0]


def test_text_and_factors_on_request(column):
    assert column(["1.10", "1.1", "NA"], text=["x"]) == ["1.10", "1.1", None]
    assert column(["1", "2", "3+"], factors=["x"]) == ["1", "2", "3+"]
    keys = ["12345678901234567890", "12345678901234567891"]
    assert column(keys, factors=["x"]) == keys
    assert column(["10", "2"], factors=["x"]) == [10, 2]


def test_choices_are_noted_for_the_selected_columns(save):
    table = open_table(
        save("x,y,z\n5%,01,25/01/2024\n6%,02,01/02/2024\n"), Request(["x", "y", "z"])
    )
    percent, codes, dates = table.notes
    assert "percent" in percent and "leading zeros" in codes and "day first" in dates
    assert table.select(["y"]).notes == (codes,)


@pytest.mark.parametrize(
    "option",
    [
        {"separator": ";;"},
        {"decimal": ";"},
        {"encoding": "zip"},
        {"sheet": 1},
        {"names": ["a", "a"]},
        {"date_order": "ydm"},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(GramfitError, match=next(iter(option))):
        ReadOptions(**option)
