"""The report on a fitted model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gramfit.report import escaping
from gramfit.report.cells import Columns, plain, plain_columns, rounded
from gramfit.report.escaping import for_terminal, pad, width
from gramfit.report.tables import (
    NO_MATH,
    PAGE_WIDTH,
    Format,
    records,
    render_table,
    strict_json,
    wrapped,
)

# In reading order. The text report stacks each group, and sets the groups side by side.
_LABELS = (
    {"n": "Rows used", "n_dropped": "Rows dropped", "df_resid": "Residual df"},
    {"r_squared": "R²", "adj_r_squared": "Adjusted R²", "sigma": "Residual std. error"},
    {"log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC"},
)
_OTHER_LABELS = {"f_value": "F", "f_p_value": "p-value of F"}

Pairs = list[tuple[str, str]]


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A model's coefficients, statistics and remarks. Print it, or `render` it in any format.

    NaN and None both mean undefined.
    """

    title: str  # the formula, if there is one
    method: str  # "Least squares"
    coefficients: Columns  # those of `Model.coefficients`
    statistics: Mapping[str, Any]  # any keys; those in _LABELS get a fixed place
    aliased: Sequence[str] = ()
    intercept: bool = True
    errors: str | None = None  # the kind of standard errors: "classical", "HC3"
    level: float = 0.95  # of conf_low and conf_high
    f_df: tuple[float, float] | None = None
    absent: Mapping[str, str] = field(default_factory=dict)  # statistic or column -> the reason
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def render(self, format: Format = "text") -> str:
        """As text, json, csv, markdown, latex or html. CSV holds the coefficients alone."""
        pages = {
            "text": _text,
            "json": _json,
            "markdown": _markdown,
            "latex": _latex,
            "html": _html,
        }
        return pages[format](self) if format in pages else render_table(self.coefficients, format)

    @property
    def remarks(self) -> list[str]:
        """The notes, then the warnings."""
        notes = [f"Note: {note}" for note in _notes(self)]
        return notes + [f"Warning: {warning}" for warning in self.warnings]

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")


def _json(summary: Summary) -> str:
    return strict_json(
        {
            "coefficients": records(summary.coefficients),
            "statistics": summary.statistics,
            "notes": _notes(summary),
            "warnings": list(summary.warnings),
        }
    )


def _text(summary: Summary) -> str:
    def paragraphs(*texts: str) -> list[str]:
        return [line for text in texts for line in wrapped(for_terminal(text), indent="  ")]

    *groups, others = _statistics(summary)
    blocks = [
        paragraphs(summary.title, _subtitle(summary)),
        [render_table(_coefficients(summary))],
        _side_by_side([group for group in groups if group]),
        paragraphs(*(f"{label}: {value}" for label, value in others)),
        paragraphs(*summary.remarks),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _side_by_side(groups: list[Pairs]) -> list[str]:
    height, stacks = max(map(len, groups), default=0), []
    for group in groups:
        size = max(width(label + value) for label, value in group) + 2
        stack = [pad(label, size - width(value)) + value for label, value in group]
        stacks.append(stack + [" " * size] * (height - len(stack)))
    gap = " " * (6 if sum(width(stack[0]) + 6 for stack in stacks) <= PAGE_WIDTH else 3)
    return [gap.join(line).rstrip() for line in zip(*stacks, strict=True)]


def _markdown(summary: Summary) -> str:
    escape = escaping.for_markdown
    blocks = [f"### {escape(summary.title)}", escape(_subtitle(summary))]
    blocks += [*_tables(summary, "markdown"), *map(escape, summary.remarks)]
    return "\n\n".join(blocks)


def _latex(summary: Summary) -> str:
    escape = escaping.for_latex
    blocks = [rf"\textbf{{{escape(summary.title)}}}", escape(_subtitle(summary))]
    blocks += [*_tables(summary, "latex"), *map(escape, summary.remarks)]
    return "\n\n\\medskip\n".join(rf"\noindent {block}" for block in blocks)


def _html(summary: Summary) -> str:
    escape = escaping.for_html
    heading = f"<p><strong>{escape(summary.title)}</strong><br>{escape(_subtitle(summary))}</p>"
    remarks = [f"<p>{escape(remark)}</p>" for remark in summary.remarks]
    return "\n".join([f"<div {NO_MATH}>", heading, *_tables(summary, "html"), *remarks, "</div>"])


def _tables(summary: Summary, format: Format) -> Iterator[str]:
    yield render_table(_coefficients(summary), format)
    pairs = [pair for group in _statistics(summary) for pair in group]
    columns = {"statistic": [pair[0] for pair in pairs], "value": [pair[1] for pair in pairs]}
    yield render_table(columns, format)


def _subtitle(summary: Summary) -> str:
    def has(column: str) -> bool:
        return any(plain(value) is not None for value in summary.coefficients.get(column, ()))

    parts = [summary.method]
    if summary.errors and has("std_error"):
        parts.append(f"standard errors: {summary.errors}")
    if has("conf_low"):
        parts.append(f"{100 * summary.level:g}% confidence intervals")
    return "; ".join(parts)


def _coefficients(summary: Summary) -> dict[str, list[Any]]:
    """The table for people: no empty columns, and a mark on each row that isn't estimable."""
    table = {
        name: values
        for name, values in plain_columns(summary.coefficients).items()
        if name in ("term", "estimate") or any(value is not None for value in values)
    }
    marks = dict.fromkeys(_arbitrary(summary), " (not estimable)")
    marks |= dict.fromkeys(summary.aliased, " (aliased)")
    table["term"] = [term + marks.get(term, "") for term in table["term"]]
    table.pop("estimable", None)
    return table


def _arbitrary(summary: Summary) -> list[str]:
    """The terms that have a value, but one that depends on which column was dropped."""
    flags = zip(
        summary.coefficients["term"], summary.coefficients.get("estimable", ()), strict=False
    )
    aliased = set(summary.aliased)
    return [term for term, estimable in flags if not estimable and term not in aliased]


def _statistics(summary: Summary) -> list[Pairs]:
    """Labels and rounded values: the groups of _LABELS, then one of everything else."""
    values = {key: plain(value) for key, value in summary.statistics.items()}
    shown = {key: rounded(key, value) for key, value in values.items() if value is not None}
    if values.get("n_dropped") == 0:
        del shown["n_dropped"]
    groups = [
        [(_label(summary, key), shown.pop(key)) for key in group if key in shown]
        for group in _LABELS
    ]
    others = []
    if "f_value" in shown:
        value = shown.pop("f_value")
        if summary.f_df:
            value += " on {} and {} df".format(*(rounded("df", plain(df)) for df in summary.f_df))
        if p := shown.pop("f_p_value", ""):
            value += f", p < {p[1:]}" if p.startswith("<") else f", p = {p}"
        others.append(("F", value))
    return [*groups, others + [(_label(summary, key), value) for key, value in shown.items()]]


def _label(summary: Summary, key: str) -> str:
    label = next((group[key] for group in (*_LABELS, _OTHER_LABELS) if key in group), key)
    return f"{label} (uncentred)" if "R²" in label and not summary.intercept else label


def _notes(summary: Summary) -> list[str]:
    notes = list(summary.notes)
    if summary.aliased:
        notes.append("An aliased term is a combination of the terms above it, so it was left out.")
    if _arbitrary(summary):
        notes.append(
            "A term that is not estimable would have another estimate and test if another column "
            "had been left out. Don't interpret it alone."
        )
    by_reason: dict[str, list[str]] = {}
    for key, reason in summary.absent.items():
        by_reason.setdefault(reason.rstrip("."), []).append(_label(summary, key))
    return notes + [f"No {_either(labels)}: {reason}." for reason, labels in by_reason.items()]


def _either(labels: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
