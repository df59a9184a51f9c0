"""The rows of a paper's table, set in each format with their decimal points in line."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gramfit.report.cells import aligned, at_point
from gramfit.report.escaping import for_html, for_latex, for_markdown, for_terminal, pad, width
from gramfit.report.latex import aligned_numbers, tabular
from gramfit.report.tables import NO_MATH, Format, csv_lines, markdown_lines, wrapped


class Number(NamedTuple):
    figures: str  # "-0.156", "(0.016)" or "1.20e-07"
    stars: int = 0

    def __str__(self) -> str:
        return self.figures + "*" * self.stars


Cell = Number | str


class Row(NamedTuple):
    label: str  # empty where the row continues the one above
    cells: Sequence[Cell]  # one for each model


class Page(NamedTuple):
    heading: Sequence[Row]
    blocks: Sequence[Sequence[Row]]  # with a rule between them
    notes: Sequence[str]
    stars: Sequence[float]  # the p-values of the legend

    @property
    def rows(self) -> list[Row]:
        return [row for block in (self.heading, *self.blocks) for row in block]


Line = Sequence[str]  # a row, set in some format


def _lines(
    page: Page, escape: Callable[[str], str], numbers: Callable[[list[Number]], list[str]]
) -> list[Line]:
    """Every row, with its text escaped, and each model's numbers set together."""

    def column(cells: Sequence[Cell]) -> list[str]:
        done = iter(numbers([cell for cell in cells if isinstance(cell, Number)]))
        return [next(done) if isinstance(cell, Number) else escape(cell) for cell in cells]

    columns = zip(*([row.label, *row.cells] for row in page.rows), strict=True)
    return list(zip(*map(column, columns), strict=True))


def _in_blocks(page: Page, lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    """The heading's lines, then each block's."""
    start = 0
    for block in (page.heading, *page.blocks):
        yield lines[start : start + len(block)]
        start += len(block)


def _footnotes(
    page: Page, escape: Callable[[str], str], legend: str = "{stars} p < {p:g}"
) -> list[str]:
    entries = [legend.format(stars="*" * (i + 1), p=p) for i, p in enumerate(page.stars)]
    return [*map(escape, page.notes), *([", ".join(entries)] if entries else [])]


def _plain_lines(page: Page) -> list[Line]:
    """Cells of equal width in each column: labels to the left, and the rest centred."""
    lines = _lines(page, for_terminal, lambda numbers: aligned(list(map(str, numbers))))
    first, *sizes = (max(map(width, column)) for column in zip(*lines, strict=True))

    def centred(cell: str, size: int) -> str:
        return pad(" " * ((size - width(cell)) // 2) + cell, size)

    return [[pad(label, first), *map(centred, cells, sizes)] for label, *cells in lines]


def _plain_width(lines: Sequence[Line]) -> int:
    return width("   ".join(lines[0]))


def _text(page: Page) -> str:
    lines = _plain_lines(page)
    size = _plain_width(lines)
    blocks = ["\n".join("   ".join(line).rstrip() for line in b) for b in _in_blocks(page, lines)]
    notes = [line for n in _footnotes(page, for_terminal) for line in wrapped(n, max(size, 60))]
    return "\n".join(["=" * size, f"\n{'-' * size}\n".join(blocks), "=" * size, *notes])


def _csv(page: Page) -> str:
    def guarded(text: str) -> str:
        """A spreadsheet would read (0.016) as a negative number, as accountants write it."""
        return "'" + text if re.fullmatch(r"\([\d.,e+-]+\)", text) else text

    lines = _lines(page, guarded, lambda numbers: [guarded(str(number)) for number in numbers])
    blanks = [""] * (len(lines[0]) - 1)
    return csv_lines([*lines, *([note, *blanks] for note in _footnotes(page, str))])


def _markdown(page: Page) -> str:
    def numbers(column: list[Number]) -> list[str]:
        return [for_markdown(str(number).replace("-", "−")) for number in column]

    columns = list(zip(*_lines(page, for_markdown, numbers), strict=True))
    table = markdown_lines(columns, ["center" if i else "left" for i in range(len(columns))])
    return "\n\n".join(filter(None, [table, for_markdown(" ".join(_footnotes(page, str)))]))


def _latex(page: Page) -> str:
    lines = _lines(
        page, for_latex, lambda numbers: aligned_numbers(list(map(str, numbers)), centred=True)
    )
    # LaTeX can't wrap a note to a table's width, so the text table's stands in for it.
    size = _plain_width(_plain_lines(page))
    wrapped_notes = page._replace(notes=[line for n in page.notes for line in wrapped(n, size)])
    notes = _footnotes(wrapped_notes, for_latex, "$^{{{stars}}}p < {p:g}$")
    return tabular("l" + "c" * (len(lines[0]) - 1), list(_in_blocks(page, lines)), notes)


def _html(page: Page) -> str:
    """Styles are inline, since notebooks and word processors drop a style sheet."""

    def row(line: Line, tag: str, rule: str) -> str:
        cells = (
            f'<{tag} style="text-align:{"center" if i else "left"};padding:0.15em 0.7em;'
            f'font-weight:normal;white-space:nowrap;{rule}">{cell}</{tag}>'
            for i, cell in enumerate(line)
        )
        return f'<tr style="background:none">{"".join(cells)}</tr>'

    def section(name: str, tag: str, lines: Sequence[Line], rule: str) -> list[str]:
        rows = (row(line, tag, "" if i else f"border-top:{rule}") for i, line in enumerate(lines))
        return [f"<{name}>", *rows, f"</{name}>"]

    heading, *blocks = _in_blocks(page, _lines(page, for_html, _html_numbers))
    notes = "<br>".join(_footnotes(page, for_html, "<sup>{stars}</sup><i>p</i> &lt; {p:g}"))
    # With no width of their own, the notes wrap to the table's.
    footer = (
        f'<tfoot><tr><td colspan="{len(heading[0])}" style="text-align:left;padding:0.3em 0.7em;'
        f'border-top:2px solid"><div style="font-size:85%;width:0;min-width:100%">{notes}</div>'
        "</td></tr></tfoot>"
    )
    style = "border-collapse:collapse;font-variant-numeric:lining-nums tabular-nums"
    parts = [
        f'<table {NO_MATH} style="{style}">',
        *section("thead", "th", heading, "2px solid"),
        *(line for block in blocks for line in section("tbody", "td", block, "1px solid")),
        footer,
        "</table>",
    ]
    # Character references read the same whatever encoding a browser assumes for the file.
    return "\n".join(parts).encode("ascii", "xmlcharrefreplace").decode()


def _html_numbers(numbers: list[Number]) -> list[str]:
    """Each side of the decimal point is a box, as wide as the column's widest."""
    halves = [at_point(str(number)) for number in numbers]
    sizes = [max(map(len, side)) for side in zip(*halves, strict=True)]

    def box(text: str, size: int, side: str) -> str:
        text = re.sub(r"e\+?(-?)0*(\d+)", r"×10<sup>\1\2</sup>", text).replace("-", "−")
        text = re.sub(r"\*+", r"<sup>\g<0></sup>", text).replace(
            "<sup", '<sup style="line-height:0"'
        )
        style = f"display:inline-block;width:{size + 0.5}ch;text-align:{side}"
        return f'<span style="{style}">{text}</span>'

    return ["".join(map(box, half, sizes, ("right", "left"))) for half in halves]


LAYOUTS: dict[Format, Callable[[Page], str]] = {
    "text": _text,
    "csv": _csv,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
}
