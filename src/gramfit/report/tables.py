"""Any small table, in every format, from the same rows."""

import csv
import io
import json
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, get_args

from gramfit.core.arguments import choice
from gramfit.core.plain import plain
from gramfit.report import escaping, latex
from gramfit.report.cells import (
    Columns,
    RoundedColumn,
    Value,
    aligned,
    plain_columns,
    rounded_column,
)
from gramfit.report.escaping import pad, width

Format = Literal["text", "json", "csv", "markdown", "latex", "html"]
FORMATS: tuple[Format, ...] = get_args(Format)
Side = Literal["left", "center", "right"]
PAGE_WIDTH = 100
NO_MATH = 'class="tex2jax_ignore mathjax_ignore"'  # or notebooks typeset what lies between two $
_GAP = "  "
_NARROWEST_TEXT = 24
_LATEX_LINE, _LATEX_ROWS = 50, 40  # the characters in a cell and the rows that a page has room for


def render_table(columns: Columns, format: Format = "text") -> str:
    """The table as text with no final newline. JSON and CSV keep every digit."""
    choice("format", format, FORMATS)
    values = plain_columns(columns)
    if format == "json":
        return strict_json(records(values))
    if format == "csv":
        return csv_lines([list(values), *zip(*values.values(), strict=True)])
    return render_columns([rounded_column(*column) for column in values.items()], format)


def render_columns(columns: Sequence[RoundedColumn], format: Format) -> str:
    """Cells that are rounded already, in one of the formats for people."""
    return {"text": _text, "markdown": _markdown, "latex": _latex, "html": _html}[format](columns)


def records(columns: Columns) -> list[dict[str, Value]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def strict_json(document: object) -> str:
    """JSON that every parser reads: null stands for NaN and the infinities."""

    def finite(value: object) -> object:
        if isinstance(value, Mapping):
            return {key: finite(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [finite(item) for item in value]
        value = plain(value)
        return None if isinstance(value, float) and math.isinf(value) else value

    return json.dumps(finite(document), indent=2, allow_nan=False, default=str)


def csv_lines(rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return escaping.for_spreadsheet(escaping.without_controls(value))

    def line(row: Sequence[object]) -> str:
        # The default line end is kept while writing, so that both CR and LF get quoted.
        csv.writer(text := io.StringIO()).writerow(map(cell, row))
        return text.getvalue().removesuffix("\r\n")

    return "\n".join(map(line, rows))


def _text(columns: Sequence[RoundedColumn]) -> str:
    """Aligned columns. To fit the page, long text at either end takes further lines."""
    if not columns:
        return ""
    cells = [_terminal_cells(column) for column in columns]
    sizes = [max(map(width, column)) for column in cells]
    for end in (-1, 0):
        excess = sum(sizes) + len(_GAP) * (len(sizes) - 1) - PAGE_WIDTH
        if excess > 0 and not columns[end].numeric and sizes[end] > _NARROWEST_TEXT:
            room = max(sizes[end] - excess, _NARROWEST_TEXT, width(cells[end][0]))
            sizes[end] = room if end else max(n for n in map(width, cells[0]) if n <= room)

    def lines(row: Sequence[str]) -> Iterator[str]:
        row, rest = list(row), []
        if width(row[0]) > sizes[0]:  # a name is never cut: its numbers go below it
            yield row[0]
            row[0] = ""
        if width(row[-1]) > sizes[-1]:
            row[-1], *rest = wrapped(row[-1], sizes[-1]) or [""]
        for line in [row, *([""] * (len(row) - 1) + [more] for more in rest)]:
            padded = map(pad, line, sizes, (column.numeric for column in columns))
            yield _GAP.join(padded).rstrip()

    header, *body = zip(*cells, strict=True)
    rule = ["-" * size for size in sizes]
    return "\n".join(line for row in [header, rule, *body] for line in lines(row))


def wrapped(text: str, columns: int = PAGE_WIDTH, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, columns, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _terminal_cells(column: RoundedColumn) -> list[str]:
    body = aligned(column.cells) if column.numeric else map(escaping.for_terminal, column.cells)
    return [escaping.for_terminal(column.name), *body]


def _markdown(columns: Sequence[RoundedColumn]) -> str:
    return markdown_lines(
        [list(map(escaping.for_markdown, [column.name, *column.cells])) for column in columns],
        ["right" if column.numeric else "left" for column in columns],
    )


def markdown_lines(columns: Sequence[Sequence[str]], sides: Sequence[Side]) -> str:
    """Columns of escaped cells, each with its heading first."""

    def cells(column: Sequence[str], side: Side) -> list[str]:
        size = max(3, *map(width, column))
        rule = {"left": "-{}-", "center": ":{}:", "right": "-{}:"}[side].format("-" * (size - 2))
        return [pad(cell, size, side == "right") for cell in [column[0], rule, *column[1:]]]

    rows = zip(*map(cells, columns, sides), strict=True)
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _latex(columns: Sequence[RoundedColumn]) -> str:
    """A tabular can't run on to another page, so a long table becomes several."""

    def cells(column: RoundedColumn) -> list[str]:
        name = escaping.for_latex(column.name)
        if column.numeric:
            return [rf"\multicolumn{{1}}{{c}}{{{name}}}", *latex.aligned_numbers(column.cells)]
        return [name, *map(escaping.for_latex, column.cells)]

    rows = list(zip(*map(cells, columns), strict=True))
    long = [any(len(cell) > _LATEX_LINE for cell in column.cells) for column in columns]
    sides = [r"p{0.4\linewidth}" if wraps else "l" for wraps in long]
    starts = range(1, max(len(rows), 2), _LATEX_ROWS)
    return "\n\n\\noindent".join(
        latex.tabular(sides, [rows[:1], rows[start : start + _LATEX_ROWS]]) for start in starts
    )


def _html(columns: Sequence[RoundedColumn]) -> str:
    def cells(column: RoundedColumn) -> list[str]:
        style = f'style="text-align:{"right" if column.numeric else "left"};padding:0.15em 0.5em"'
        return [
            f"<th {style}>{escaping.for_html(column.name)}</th>",
            *(f"<td {style}>{escaping.for_html(cell)}</td>" for cell in column.cells),
        ]

    rows = [f"<tr>{''.join(row)}</tr>" for row in zip(*map(cells, columns), strict=True)]
    parts = ["<thead>", *rows[:1], "</thead>", "<tbody>", *rows[1:], "</tbody>"]
    return "\n".join([f"<table {NO_MATH}>", *parts, "</table>"])
