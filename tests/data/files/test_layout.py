"""The table within the file: its header's rows, its comments and its end."""

import csv
import io
import random

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import gramfit as gf
from gramfit.cli.predict import predict
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
from gramfit.data.options import ReadOptions

BODY = "202001,1,3\n202002,2,2\n202003,3,6\n"
TABLE = "month,x,y\n" + BODY
VALUES = {"x": [1, 2, 3], "y": [3, 2, 6]}


@pytest.fixture(params=["text", "padded", "sheet"])
def write(request, save, tmp_path):
    """Save CSV text as it is, as a spreadsheet exports it, or as a workbook."""

    def write(text):
        rows = list(csv.reader(io.StringIO(text)))
        if request.param == "text":
            return save(text)
        if request.param == "padded":
            width, out = max(map(len, rows)), io.StringIO()
            csv.writer(out).writerows(row + [""] * (width - len(row)) for row in rows)
            return save(out.getvalue())
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([int(cell) if cell.isdigit() else cell or None for cell in row])
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def notes(path, **options):
    table = open_table(path, Request(["x", "y"]), ReadOptions(**options))
    list(table.batches())
    return " ".join(table.notes)


@pytest.mark.parametrize(
    "below",
    [
        "\nSource: made up\n",
        '"Source: Smith, 2016"\n',
        "\nNotes\n1) figures are provisional\n\nCopyright 2016 Nobody\n",
        "* provisional\n",
        "\nAnnual figures\nyear,x,y\n2019,50,20\n",
        "\nAnnual figures\n\nyear,a,b\n2019,50,20\n",
        "\nAnnual figures\n2019,50,20\n2020,60,10\n",
        "\nAnnual figures\nmonth,x,y\n2019,50,20\n",
        "\nBy region\nregion,x,y\nnorth,50,20\n",
        "\nyear,x,y,z,w\n" + "2019,1,2,3,4\n" * 9,
    ],
)
def test_footers_and_later_tables_are_outside(below, write, read):
    path = write("A title\n" + TABLE + below)
    assert read(path) == VALUES
    assert " 2 to 5 of " in notes(path)


@pytest.mark.parametrize(
    "between",
    ["month,x,y", "Page two\nmonth,x,y", "sensor failed\na,b,c", "a,x,c", "a,b\n7,7", "Part two"],
)
def test_what_may_part_one_table_is_an_error(between, write, read):
    path = write(f"{TABLE}\n{between}\n202004,4,5\n202005,5,9\n")
    with pytest.raises(gf.GramfitError, match=r"(line|row) 6 .*--lines '1:5'"):
        read(path)
    assert read(path, lines="1:5") == VALUES


def test_longer_ids_start_no_other_table(write, read):
    with pytest.raises(gf.GramfitError, match="--lines"):
        read(write("id,x,y\n1,1,3\n2,2,2\n\nSecond batch\n101,3,6\n"))


@pytest.mark.parametrize("usual", [["news", "sport", "art"], ["1 High St", "2 Low St", "3 Mid St"]])
def test_a_row_that_may_be_a_comment_is_an_error(usual, write, read):
    path = write("g,x,y\n{},1,3\n#tag,9,9\n{},2,2\n{},3,6\n".format(*usual))
    with pytest.raises(gf.GramfitError, match=r"(line|row) 3 .*'#tag'.*--comments"):
        read(path)
    assert read(path, comments="skip") == VALUES
    assert read(path, comments="keep")["x"] == [1, 9, 2, 3]


def test_a_clean_table_gets_no_note(write):
    assert notes(write(TABLE + "\n202004,4,5\n\n")) == ""


@pytest.mark.parametrize("gap", ["", "\n"])
@pytest.mark.parametrize("row", ["oops", "sensor failed", "a,b,c", "Note: recalibrated"])
def test_a_damaged_row_above_data_is_an_error(gap, row, write, read):
    with pytest.raises(gf.GramfitError, match=f"(line|row) {5 + len(gap)} "):
        read(write(f"{TABLE}{gap}{row}\n202005,5,9\n"), ["month", "x", "y"])


@pytest.mark.parametrize("row", ["Ann Lee", "Ann Lee,4", "\nAnn Lee,4"])
def test_a_last_row_that_is_cut_short_is_no_footer(row, save, read):
    with pytest.raises(gf.GramfitError, match="cut short"):
        read(save(f"name,x,y\nBo Li,1,3\nCy Wu,2,2\n{row}\n"))


@pytest.mark.parametrize(
    "more", [",kg,m\n", ",,m\n", "Ticker,Z,Z\nDate,,\n", "When?,How old?,Why?\n"]
)
def test_a_header_may_have_several_rows(more, write, read):
    path = write("month,x,y\n" + more + BODY)
    if more == "Ticker,Z,Z\nDate,,\n":
        assert read(path, ["Date"])["Date"] == [202001, 202002, 202003]
    assert read(path) == VALUES
    assert notes(path).count("read as a header") == more.count("\n")


def test_a_first_row_of_data_is_no_header(write, read):
    assert read(write("x,y\nNA,?\n1,2\n")) == {"x": [None, 1], "y": [None, 2]}
    with pytest.raises(gf.GramfitError, match="'oops'"):
        read(write("x,y\na,oops\nb,2\nc,3\n"))


@pytest.mark.parametrize("header", ["", "a,a,a\n", "a,b,c\n,,kg\n", "# one\n# two\n"])
def test_names_replace_a_header(header, write, read):
    assert read(write(header + BODY), names="month,x,y") == VALUES


def test_a_short_header_gets_a_note(save):
    assert "--names" in notes(save("x y\n1 3 0\n2 2 5\n3 6 3\n"))


def test_comments_are_skipped_and_counted(write, read):
    path = write("g,x,y\n# first\nr1,1,3\n#r2,9,500\nr3,2,2\nr4,3,6\n#last\n")
    assert read(path) == VALUES
    assert " 3 " in notes(path)


def test_quotes_and_comments_leave_each_other_alone(save, read):
    path = save('x,y\n# a 5" pipe,"\n1,"a\n# b"\n#2,c\n3,d\n')
    assert read(path) == {"x": [1, 3], "y": ["a\n# b", "d"]}


@pytest.mark.parametrize(
    "cells",
    [
        ["#12", "#13"],
        ["#ff0000", "red", "blue"],
        ["#tag", "#other"],
        ["a", "b", "#1 Fan"],
        ["7 Hills", "5 Guys", "#1 Store"],
    ],
)
def test_values_may_start_with_a_hash(cells, write, read):
    assert read(write("x,y\n" + "".join(f"{cell},1\n" for cell in cells)))["x"] == cells


def test_a_later_table_does_not_make_comments_of_values(write, read):
    assert read(write("x,y\n#1,2\n#3,4\n\nOther table\nx,z\n" + "5,6\n" * 9))["x"] == ["#1", "#3"]


def test_lines_choose_the_table(write, read):
    path = write(TABLE + "\nAnnual figures\nyear,y,x\n2019,50,20\n2020,60,10\n")
    assert read(path, lines=":3") == {"x": [1, 2], "y": [3, 2]}
    assert read(path, lines="6:") == {"x": [20, 10], "y": [50, 60]}
    assert read(path, lines="3:4", names="m,x,y") == {"x": [2, 3], "y": [2, 6]}
    assert " 7 to 8 of " in notes(path, lines="7:8")
    for lines, message in [
        ("2:4", "header's line"),
        ("50:", "no data"),
        ("4:2", "first and a last"),
    ]:
        with pytest.raises(gf.GramfitError, match=message):
            read(path, lines=lines)


def test_lines_reach_deep_into_a_long_file(save, read, small_blocks):
    path = save("".join(f"{line},1\n" for line in range(1, 3001)))
    for first, last in [(1, 1), (2, 700), (1500, 2999), (3000, 4000)]:
        found = read(path, lines=f"{first}:{last}", names="x,y")["x"]
        assert found == list(range(first, min(last, 3000) + 1))


def test_a_blank_row_keeps_its_place_in_predictions(write, tmp_path):
    model = gf.lm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9]})
    path = write("x,z\n1,a\n,\n3,b\n")
    np.testing.assert_allclose(model.predict(path), [2, np.nan, 5])
    model.save(tmp_path / "model.json")
    output = CliRunner().invoke(predict, [str(tmp_path / "model.json"), str(path)]).stdout
    assert [line.split(",")[0] for line in output.splitlines()] == ["x", "1", "", "3"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,x\na,1\nb,3\n,\nSource: made up\n", " 1 to 3 of "),
    ],
)
def test_predictions_warn_of_rows_that_are_left_out(text, cause, write):
    model = gf.lm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9]})
    with pytest.warns(Warning, match=cause) as caught:
        np.testing.assert_allclose(model.predict(write(text)), [2, 5])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("id,x\nfirst,TBD\n2,1\n3,3\n", " 2 of .*--names 'id,x'", {"names": "id,x"}),
        ("id,x\nr1,1\n#r2,9\nr3,3\n", " 3 of .*--comments", {"comments": "skip"}),
        ("id,x\nr1,1\n# 5 Elm St,9\nr3,3\n", " 3 of .*--comments", {"comments": "skip"}),
        ("id,x\na,1\nb,3\n*c,\n", " 4 of .*--lines '1:3'", {"lines": "1:3"}),
    ],
)
def test_predictions_skip_no_row_on_a_guess(text, message, options, write):
    model = gf.lm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9]})
    with pytest.raises(gf.GramfitError, match=message):
        model.predict(write(text))
    np.testing.assert_allclose(model.predict(write(text), **options), [2, 5])


def test_a_line_of_the_tables_form_can_be_given_its_prediction(write):
    model = gf.lm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9]})
    hashed = write("id,x\na,1\n# 5 Elm St,3\nb,5\n")
    np.testing.assert_allclose(model.predict(hashed, comments="keep"), [2, 5, 8])
    starred = write("id,x\na,1\nb,3\n*c,\n")
    np.testing.assert_allclose(model.predict(starred, lines=":4"), [2, 5, np.nan])


def test_predictions_warn_of_a_comment_that_is_no_row(save):
    model = gf.lm("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9]})
    with pytest.warns(Warning, match="comments are skipped"):
        np.testing.assert_allclose(model.predict(save("id,x\nr1,1\n# remark\nr3,3\n")), [2, 5])


@pytest.mark.parametrize("seed", range(4))
def test_no_good_row_vanishes(seed, save, read, small_blocks):
    """With junk among the rows there is an error, or every row. With none, every row."""
    rng = random.Random(seed)
    junk = ["oops", "two words", "a,b,c", "Note: see below", "7", "7,7", "?,?,?", 'a,"', "a b,,"]
    ends = ["", "\nSource: us\n", ",,\nOther table,,\nid,x,y\n" + "1,-1,-1\n" * 600]
    for _ in range(15):
        key = rng.choice(["{}", "Item no {}", "2020-01-01", "#{}"])
        count = rng.choice([5, rng.randrange(20, 90), 400])
        rows = [f"{key.format(i)},{i}.5,{rng.choice([i, i, ''])}" for i in range(count)]
        damaged = rng.random() < 0.5
        for extra in ["", ",,", "# remark", *[rng.choice(junk)] * damaged]:
            rows.insert(rng.randrange(1, len(rows)), rng.choice(["", "\n"]) + extra)
        try:
            found = read(save("key,x,y\n" + "\n".join(rows) + "\n" + rng.choice(ends)))["x"]
        except gf.GramfitError:
            assert damaged
        else:
            assert [x for x in found if x is not None] == [i + 0.5 for i in range(count)]
