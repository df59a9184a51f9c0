import random
from datetime import date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from gramfit import GramfitError


@pytest.fixture
def book(tmp_path):
    """Write sheets of rows to a workbook, and give its path."""

    def book(**sheets):
        workbook = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


def test_the_names_find_the_sheet_and_the_header(book, read):
    rows = [["Report"], [], [None, "X ", 2017], [None, 1, "a"], [], [None, 2, "b"]]
    path = book(notes=[["About x"]], data=rows)
    assert read(path, ["x", "2017"], everything=True) == {"x": [1, 2], "2017": ["a", "b"]}


def test_numbers_keep_every_digit(book, read):
    values = [0.1234567890123456, 1e-20, 1e20, 1.234, -5.0]
    assert read(book(data=[["x"], *([v] for v in values)]), ["x"]) == {"x": values}


def test_cell_types(book, read):
    rows = [
        ["day", "time", "flag", "code", "text"],
        [date(2024, 1, 2), datetime(2024, 1, 2, 3, 4, 5), True, "007", "1.5"],
        ["2024-01-03", datetime(2024, 1, 3), False, 12, "#N/A"],
    ]
    assert read(book(data=rows), rows[0]) == {
        "day": [date(2024, 1, 2), date(2024, 1, 3)],
        "time": [datetime(2024, 1, 2, 3, 4, 5), datetime(2024, 1, 3)],
        "flag": [True, False],
        "code": ["007", "12"],
        "text": [1.5, None],
    }


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_number_cell_is_never_read_as_thousands(options, book, read):
    path = book(data=[["x", "y"], [1.234, "2,5"], [5.678, "1.234"]])
    assert read(path, **options) == {"x": [1.234, 5.678], "y": [2.5, 1234]}


@pytest.mark.parametrize("stray", ["12 kg", "#DIV/0!"])
def test_a_late_stray_cell_is_named(stray, book, read):
    rows = [[], [None, "x", "y"], *([None, 1, i] for i in range(1500)), [None, 1, stray]]
    path = book(data=rows)
    with pytest.raises(GramfitError, match=f"'y' has '{stray}' in row 1503 of sheet 'data'"):
        read(path)
    assert read(path, ["x"]) == {"x": [1] * 1501}


def test_several_matching_sheets_are_listed(book, read):
    path = book(north=[["x", "y"], [1, 2]], south=[["x", "y"], [3, 4]])
    with pytest.raises(GramfitError, match=r"'north' and 'south'.*--sheet"):
        read(path)
    assert read(path, sheet="south") == {"x": [3], "y": [4]}
    with pytest.raises(GramfitError, match="Did you mean 'south'"):
        read(path, sheet="sooth")


def test_chart_sheets_and_hidden_copies_are_passed_over(tmp_path, read):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        chart = workbook.add_chart({"type": "line"})
        chart.add_series({"values": "=data!$A$2:$A$2"})
        workbook.add_chartsheet().set_chart(chart)
        for name, value in [("old", 1), ("data", 2)]:
            workbook.add_worksheet(name).write_column(0, 0, ["x", value])
        workbook.get_worksheet_by_name("old").hide()
    assert read(tmp_path / "book.xlsx", ["x"]) == {"x": [2]}


def test_a_sheet_without_a_header(book, read):
    path = book(data=[[1, 2], [3, 4]])
    with pytest.raises(GramfitError, match="--names"):
        read(path)
    assert read(path, names=["x", "y"]) == {"x": [1, 3], "y": [2, 4]}


def test_faulty_workbooks(book, read, save):
    with pytest.raises(GramfitError, match="empty"):
        read(book())
    path = book(data=[["x", "y"], [1, 2]])
    with pytest.raises(GramfitError, match="damaged"):
        read(save(path.read_bytes()[:-300], "cut.xlsx"))


def test_error_cells_are_never_levels(book, read):
    path = book(data=[["x", "y"], ["a", 1], ["#N/A", 2], ["#REF!", 3], ["b", "#REF!"]])
    assert read(path, factors=["y"]) == {"x": ["a", None, None, "b"], "y": [1, 2, 3, None]}


@pytest.mark.parametrize("hours", [[1, 24, 27, 49], [-3, 0, 6], [9000, 48000]])
def test_durations_are_days(hours, book, read):
    rows = [[None, timedelta(hours=each), date(1950, 1, 2)] for each in hours]
    found = read(book(data=[[], [None, "x", "y"], *rows]))
    assert found == {"x": [each / 24 for each in hours], "y": [date(1950, 1, 2)] * len(hours)}


def test_times_of_day_are_days(book, read):
    assert read(book(data=[["x"], [time(0)], [time(6)], [time(18)]]), ["x"])["x"] == [0, 0.25, 0.75]


def test_merged_cells_stand_for_each_of_their_rows(tmp_path, read):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for cells, text in [("B1:B2", "g"), ("C1:D1", "Sales"), ("B3:B4", "a"), ("B5:B6", "b")]:
            sheet.merge_range(cells, text)
        sheet.write_column("C2", ["x", 1, 2, 3, 4])
        sheet.write_column("D2", ["y", 3, 2, 6, 5])
    expected = {"g": ["a", "a", "b", "b"], "x": [1, 2, 3, 4], "y": [3, 2, 6, 5]}
    assert read(path, ["y"], everything=True) == expected


def test_merged_cells_in_xls(read):
    """The file was written with xlwt. Its table is B2:D6, with B3:B4 and B5:B6 merged."""
    expected = {"g": ["a", "a", "b", "b"], "x": [1, 2, 3, 4], "y": [3, 2, 6, 5]}
    assert read(Path(__file__).with_name("merged.xls"), ["g", "x", "y"]) == expected


def test_a_damaged_workbook_raises_only_our_errors(book, read, save):
    whole = book(data=[["x", "y"], [1, "#REF!"], [timedelta(1), 2]]).read_bytes()
    rng, refused = random.Random(0), 0
    for _ in range(150):
        content = bytearray(whole)
        content[rng.randrange(4, len(whole))] ^= 1 << rng.randrange(8)
        try:
            assert read(save(content, "bad.xlsx"), ["x"]) == {"x": [1, 1]}
        except GramfitError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("value", [0.25, 0.1000000000001, 1e-12, 1.5e22])
def test_a_sheet_of_short_numbers_and_one_other_keeps_every_digit(tmp_path, read, value):
    pl.DataFrame({"x": [1.5, value], "y": [1, 2]}).write_excel(tmp_path / "data.xlsx")
    assert read(tmp_path / "data.xlsx")["x"] == [1.5, value]
