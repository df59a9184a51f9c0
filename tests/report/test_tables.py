import csv
import io
import json
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest

from gramfit import GramfitError
from gramfit.report import FORMATS, render_table
from gramfit.report.frames import write_csv, write_json

LIVE = ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1", " =1", "\n=1", "＝1", "-1+cmd|x", "-e1", "-1\n=2"]
PLAIN = ["-3.5", "-1.234,5", "+1e-3", "-.5", "-12%", "-1 234", "-", "a=b", 'a,"b"\nc', "a\rb", "é"]


def body(values, name="x"):
    return render_table({name: values}).split("\n")[2:]


def written(write, frames, file=None, **options):
    write(frames, file := file or io.BytesIO(), **options)
    return file.getvalue().decode()


def small_csv(columns):
    return render_table(columns, "csv")


def large_csv(columns):
    return written(write_csv, [pl.DataFrame(columns)])


def parsed(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_decimal_points_line_up_over_any_magnitudes():
    assert body([1234.5678, -0.012345678, 2.5e-9, 9.9999996, 1e300, -0.0, None]) == [
        "1234.57",
        "  -0.0123457",
        "   2.50000e-09",
        "  10.0000",
        "   1.00000e+300",
        "   0",
        "",
    ]


@pytest.mark.parametrize(
    ("name", "values", "cells"),
    [
        ("x", [0.5, 1.25, 100.0], ["0.50", "1.25", "100.00"]),
        ("x", [1.0000001], ["1.00000"]),
        ("x", [2**60, -np.inf], ["1152921504606846976", "-inf"]),
        ("p_value", [0.057669, 3.21e-40, 0.0], ["0.0577", "3.2e-40", "<1e-300"]),
        ("shop_value", [0.0, 0.123456], ["0", "0.123456"]),
        ("r_squared", [0.9999999877], ["0.9999999877"]),
        ("aic", [2837123.126], ["2837123.13"]),
    ],
)
def test_rounding(name, values, cells):
    assert [cell.strip() for cell in body(values, name)] == cells


def test_wide_and_combining_characters_align():
    text = render_table({"term": ["面積", "e\u0301", "abcd"], "n": [1, 2, 3]})
    assert text.splitlines()[2:] == ["面積  1", "e\u0301     2", "abcd  3"]


def test_long_text_takes_more_lines_and_loses_nothing():
    text = render_table({"test": ["a"], "n": [1], "meaning": ["word " * 60]})
    assert max(map(len, text.splitlines())) <= 100 and text.count("word") == 60


@pytest.mark.parametrize("format", FORMATS)
def test_no_format_carries_terminal_codes(format):
    name = "a\x1b[2J\x9b\u202e\x07\udc80"
    assert render_table({name: [name]}, format).replace("\n", "").isprintable()


@pytest.mark.parametrize("format", FORMATS)
def test_a_table_without_rows(format):
    text = render_table({"term": []}, format)
    assert text == "[]" if format == "json" else "term" in text


def test_an_unknown_format_lists_the_known():
    with pytest.raises(GramfitError, match="'markdown'"):
        render_table({}, "md")


@pytest.mark.parametrize("as_csv", [small_csv, large_csv])
def test_csv_has_no_live_formula_and_changes_nothing_else(as_csv):
    expected = ["'=name", *("'" + text for text in LIVE), *PLAIN]
    assert parsed(as_csv({"=name": LIVE + PLAIN})) == [[cell] for cell in expected]


@pytest.mark.parametrize("as_csv", [small_csv, large_csv])
def test_csv_keeps_every_digit(as_csv):
    values = np.array([-1 / 3, 1e-310, 1.7e308, np.nan])
    _, *rows = parsed(as_csv({"x": values, "n": np.arange(4)}))
    assert [float(row[0]) for row in rows[:3]] == list(values[:3]) and rows[3] == ["", "3"]


def test_json_is_strict_and_exact():
    frame = pl.DataFrame({"x": [-1 / 3, np.nan, -np.inf, None], "s": ["=a\n", "é", "", None]})
    expected = [{"x": x, "s": s} for x, s in zip([-1 / 3, *[None] * 3], frame["s"], strict=True)]
    assert strict(render_table(frame.to_dict(), "json")) == expected
    assert strict(written(write_json, [frame[:0], frame[:1], frame[:0], frame[1:]])) == expected
    assert strict(written(write_json, [frame[:0]])) == []


def test_batches_share_a_header_and_the_chosen_marks():
    frame = pl.DataFrame(
        {"^a.*$": [-1.5, 2.25], "*": pl.Series(["=x", "a;b"], dtype=pl.Categorical)}
    )
    batches = [frame[:0], frame[:1], frame[1:]]
    text = written(write_csv, batches, separator=";", decimal_comma=True)
    assert text == '^a.*$;*\n-1,5;\'=x\n2,25;"a;b"\n'
    assert parsed(written(write_csv, [frame], decimal_comma=True))[1] == ["-1,5", "'=x"]


@pytest.mark.parametrize("write", [write_csv, write_json])
def test_frames_reach_a_terminal_without_codes(write):
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    frames = [pl.DataFrame({"s": ["\x1b\u202e"]})]
    assert r"\u001b\u202e" in written(write, frames, Terminal())
    assert "\u202e" in written(write, frames)


def test_what_csv_cannot_hold_is_named():
    with pytest.raises(GramfitError, match="'tags'"):
        large_csv({"tags": [[1, 2]]})
    with pytest.raises(GramfitError, match="separate"):
        written(write_csv, [], separator="::")


def test_html_shows_the_text_itself():
    name, seen = "<script>&amp;\"'</td>", []
    parser = HTMLParser()
    parser.handle_data = seen.append
    parser.feed(render_table({name: [name]}, "html"))
    assert [text for text in seen if text.strip()] == [name, name]


def test_markdown_escapes():
    text = render_table({"std_error": ["a|*b* _c_ [d](http://e) <i> $f$ ~g~ `h` \\"]}, "markdown")
    assert text.startswith("| std_error ")
    assert text.endswith(r"| a\|\*b\* \_c\_ \[d\](http\://e) \<i\> \$f\$ \~g\~ \`h\` \\ |")


def test_latex_escapes():
    text = render_table({"a_b": [r"[1] \input{x} 5% & $--#"], "x": [-2.5e-9]}, "latex")
    assert [line for line in text.splitlines() if " & " in line] == [
        r"a\_b & \multicolumn{1}{c}{x} \\",
        r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \$-{}-\# & $-2.5{\times}10^{-9}$ \\",
    ]
