"""A model's report laid out as text, Markdown, LaTeX or HTML. `summary` decides what it says."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from gramfit.report import escaping
from gramfit.report.cells import Columns, RoundedColumn, Value
from gramfit.report.escaping import for_terminal, pad, width
from gramfit.report.tables import NO_MATH, PAGE_WIDTH, Format, render_columns, render_table, wrapped

_LATEX_WIDTH = 80  # the characters of \footnotesize that the line of class article has room for

Statistics = list[tuple[str, str]]  # labels and rounded values


class Sections(NamedTuple):
    """In reading order."""

    title: str
    subtitles: list[str]
    coefficients: dict[str, list[Value]]
    groups: list[Statistics]  # in text, each is a stack, and they stand side by side
    others: Statistics  # in text, each has a line
    instrument_tests: Columns | None
    remarks: list[str]


def _text(sections: Sections) -> str:
    def paragraphs(*texts: str) -> list[str]:
        return [line for text in texts for line in wrapped(for_terminal(text), indent="  ")]

    blocks = [
        paragraphs(sections.title, *sections.subtitles),
        [render_table(sections.coefficients)],
        _side_by_side([group for group in sections.groups if group]),
        paragraphs(*(f"{label}: {value}" for label, value in sections.others)),
        [render_table(sections.instrument_tests)] if sections.instrument_tests else [],
        paragraphs(*sections.remarks),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _side_by_side(groups: list[Statistics]) -> list[str]:
    height, stacks = max(map(len, groups), default=0), []
    for group in groups:
        size = max(width(label + value) for label, value in group) + 2
        stack = [pad(label, size - width(value)) + value for label, value in group]
        stacks.append(stack + [" " * size] * (height - len(stack)))
    gap = " " * (6 if sum(width(stack[0]) + 6 for stack in stacks) <= PAGE_WIDTH else 3)
    return [gap.join(line).rstrip() for line in zip(*stacks, strict=True)]


def _markdown(sections: Sections) -> str:
    escape = escaping.for_markdown
    blocks = [f"### {escape(sections.title)}", *map(escape, sections.subtitles)]
    blocks += [*_tables(sections, "markdown"), *map(escape, sections.remarks)]
    return "\n\n".join(blocks)


def _latex(sections: Sections) -> str:
    escape = escaping.for_latex
    blocks = [rf"\textbf{{{escape(sections.title)}}}", *map(escape, sections.subtitles)]
    # Seven columns of numbers are too wide for a page at the usual size.
    small = r"\footnotesize\setlength{\tabcolsep}{4pt}%"
    blocks += [f"{{{small}\n{table}}}" for table in _tables(sections, "latex")]
    blocks += map(escape, sections.remarks)
    return "\n\n\\medskip\n".join(rf"\noindent {block}" for block in blocks)


def _html(sections: Sections) -> str:
    escape = escaping.for_html
    subtitles = "<br>".join(map(escape, sections.subtitles))
    heading = f"<p><strong>{escape(sections.title)}</strong><br>{subtitles}</p>"
    remarks = [f"<p>{escape(remark)}</p>" for remark in sections.remarks]
    return "\n".join([f"<div {NO_MATH}>", heading, *_tables(sections, "html"), *remarks, "</div>"])


def _tables(sections: Sections, format: Format) -> Iterator[str]:
    table = sections.coefficients
    for part in _within_latex_line(table) if format == "latex" else [table]:
        yield render_table(part, format)
    pairs = [pair for group in (*sections.groups, sections.others) for pair in group]
    labels = [label for label, _ in pairs]
    values = [value for _, value in pairs]
    yield render_columns(
        [RoundedColumn("statistic", labels, False), RoundedColumn("value", values, True)], format
    )
    if sections.instrument_tests:
        yield render_table(sections.instrument_tests, format)


def _within_latex_line(table: dict[str, list[Value]]) -> Iterator[Columns]:
    """The table; or if it is too wide, a few of its columns at a time, each time with the terms."""

    def part(names: Sequence[str]) -> Columns:
        return {name: table[name] for name in ("term", *names)}

    def fits(names: Sequence[str]) -> bool:
        lines = render_table({name: table[name] for name in names}).splitlines()
        # A power of ten takes about two more characters than e does.
        sizes = (width(line) + 2 * len(re.findall(r"\de[-+]", line)) for line in lines)
        return max(width(str(term)) for term in table["term"]) + 2 + max(sizes) <= _LATEX_WIDTH

    groups: list[list[str]] = []
    for group in ("estimate", "std_error"), ("t_value", "p_value"), ("conf_low", "conf_high"):
        names: list[str] = [name for name in group if name in table]
        if groups and (not names or fits(groups[-1] + names)):
            groups[-1] += names
        else:
            groups.append(names)
    return map(part, groups)


LAYOUTS: dict[str, Callable[[Sections], str]] = {
    "text": _text,
    "markdown": _markdown,
    "latex": _latex,
    "html": _html,
}
