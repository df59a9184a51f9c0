"""What the report on a fitted model says. `summary_layouts` lays it out."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gramfit.core.plain import plain
from gramfit.report.cells import Columns, Value, plain_columns, rounded
from gramfit.report.summary_layouts import LAYOUTS, Sections, Statistics
from gramfit.report.tables import Format, records, render_table, strict_json

# In reading order. The text report stacks each group, and sets the groups side by side.
_LABELS = (
    {
        "n": "Rows used",
        "n_dropped": "Rows dropped",
        "n_singletons": "Singletons dropped",
        "df_resid": "Residual df",
    },
    {
        "r_squared": "R²",
        "adj_r_squared": "Adjusted R²",
        "within_r_squared": "Within R²",
        "sigma": "Residual std. error",
    },
    {"log_likelihood": "Log-likelihood", "aic": "AIC", "bic": "BIC"},
)
_OTHER_LABELS = {"f_value": "F", "f_p_value": "p-value of F"}


class LongTerm(NamedTuple):
    """A term with a factor of so many levels that the text report gives it one line."""

    label: str
    levels: int
    names: Sequence[str]  # of its coefficients
    absorbed_as: str | None  # how to write it after the bar; None if it can't be absorbed


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """A model's coefficients, statistics and remarks. Print it, or `render` it in any format.

    NaN means undefined.
    """

    title: str  # the formula, if there is one
    method: str  # "Least squares"
    coefficients: Columns  # those of `Model.coefficients`
    statistics: Mapping[str, float]  # any keys; those in _LABELS get a fixed place
    aliased: Sequence[str] = ()
    centred: bool = True  # whether R² is about the mean
    errors: str | None = None  # the kind of standard errors: "classical", "HC3"
    level: float = 0.95  # of conf_low and conf_high
    f_df: tuple[float, float] | None = None
    absent: Mapping[str, str] = field(default_factory=dict)  # statistic or column -> the reason
    notes: Sequence[str] = ()
    caveats: Sequence[str] = ()  # notes that a paper's table carries too
    warnings: Sequence[str] = ()
    response: str = ""
    variables: Collection[str] = ()  # those that the terms are products of
    long_terms: Sequence[LongTerm] = ()
    absorbed: Mapping[str, int] = field(default_factory=dict)  # factor -> its number of levels
    instrument_tests: Columns | None = None  # those of `Model.instrument_tests`
    first_stages: Mapping[str, float] = field(default_factory=dict)  # regressor -> F

    def render(self, format: Format = "text") -> str:
        """As text, json, csv, markdown, latex or html. CSV holds the coefficients alone."""
        if format in LAYOUTS:
            return LAYOUTS[format](_sections(self, format == "text"))
        return _json(self) if format == "json" else render_table(self.coefficients, format)

    @property
    def remarks(self) -> list[str]:
        """The notes, then the warnings."""
        notes = [f"Note: {note}" for note in _notes(self)]
        return notes + [f"Warning: {warning}" for warning in self.warnings]

    @property
    def marks(self) -> dict[str, str]:
        """The terms that are "aliased", and those that are therefore "not estimable"."""
        table = self.coefficients
        flags = zip(table["term"], table.get("estimable", ()), strict=False)
        marks = {term: "not estimable" for term, estimable in flags if not estimable}
        return marks | dict.fromkeys(self.aliased, "aliased")

    @property
    def errors_shown(self) -> str:
        """The kind of standard errors, if there are any."""
        return self.errors if self.errors and _has(self, "std_error") else ""

    def label(self, key: str) -> str:
        """What people call a statistic."""
        label = next((group[key] for group in (*_LABELS, _OTHER_LABELS) if key in group), key)
        return f"{label} (uncentred)" if "R²" in label and not self.centred else label

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")


def _json(summary: Summary) -> str:
    tests = summary.instrument_tests
    return strict_json(
        {
            "coefficients": records(summary.coefficients),
            "statistics": summary.statistics,
            **({"absorbed": summary.absorbed} if summary.absorbed else {}),
            **({"instrument_tests": records(tests)} if tests else {}),
            "notes": _notes(summary),
            "warnings": list(summary.warnings),
        }
    )


def _sections(summary: Summary, is_text: bool) -> Sections:
    """Text is the briefest: a long term has one row, and F shares its line with its p-value."""
    table, remarks = _coefficients(summary), summary.remarks
    *groups, others = _statistics(summary)
    if is_text:
        table, remarks = _folded(table, summary), [*_folding_notes(summary), *remarks]
        others = _with_f_on_one_line(summary, others)
    else:
        others = [(label + _f_df(summary) * (label == "F"), value) for label, value in others]
    subtitles = list(_subtitles(summary))
    return Sections(
        summary.title, subtitles, table, groups, others, summary.instrument_tests, remarks
    )


def _folded(table: dict[str, list[Value]], summary: Summary) -> dict[str, list[Value]]:
    """The table with one row, which has no numbers, in place of each long term's."""
    long_terms = {name: term for term in summary.long_terms for name in term.names}
    rows, aliased = [], set(summary.aliased)
    for name, row in zip(summary.coefficients["term"], records(table), strict=True):
        if (term := long_terms.get(name)) is None:
            rows.append(row)
        elif name == term.names[0]:
            count = len(aliased.intersection(term.names))
            remark = f"{term.levels:,} levels" + f", {count:,} aliased" * bool(count)
            rows.append({"term": f"{term.label} ({remark})"})
    return {column: [row.get(column) for row in rows] for column in table}


def _folding_notes(summary: Summary) -> Iterator[str]:
    for term in summary.long_terms:
        note = (
            f"Note: The {len(term.names):,} coefficients of {term.label} are in `coefficients()`, "
            "and in every format but text."
        )
        if term.absorbed_as:
            note += f" If they are only controls, absorb them, as in y ~ x | {term.absorbed_as}."
        yield note


def _has(summary: Summary, column: str) -> bool:
    return any(plain(value) is not None for value in summary.coefficients.get(column, ()))


def _subtitles(summary: Summary) -> Iterator[str]:
    parts = [summary.method]
    if summary.errors_shown:
        parts.append(f"standard errors: {summary.errors_shown}")
    if _has(summary, "conf_low"):
        parts.append(f"{100 * summary.level:g}% confidence intervals")
    yield "; ".join(parts)
    if summary.absorbed:
        factors = (f"{name} ({n:,} level{'s' * (n != 1)})" for name, n in summary.absorbed.items())
        yield f"Absorbed effects: {', '.join(factors)}"


def _coefficients(summary: Summary) -> dict[str, list[Value]]:
    """The table for people: no empty columns, and a mark on each row that isn't estimable."""
    table = {
        name: values
        for name, values in plain_columns(summary.coefficients).items()
        if name in ("term", "estimate") or any(value is not None for value in values)
    }
    marks = summary.marks
    table["term"] = [f"{term} ({marks[term]})" if term in marks else term for term in table["term"]]
    table.pop("estimable", None)
    return table


def _statistics(summary: Summary) -> list[Statistics]:
    """Labels and rounded values: the groups of _LABELS, then one of everything else."""
    values = {key: plain(value) for key, value in summary.statistics.items()}
    shown = {key: rounded(key, value) for key, value in values.items() if value is not None}
    for key in ("n_dropped", "n_singletons"):
        if values.get(key) == 0:
            del shown[key]
    groups = [
        [(summary.label(key), shown.pop(key)) for key in group if key in shown] for group in _LABELS
    ]
    return [*groups, [(summary.label(key), value) for key, value in shown.items()]]


def _with_f_on_one_line(summary: Summary, pairs: Statistics) -> Statistics:
    values = dict(pairs)
    if "F" in values:
        values["F"] += _f_df(summary)
        if p := values.pop(summary.label("f_p_value"), ""):
            values["F"] += f", p < {p[1:]}" if p.startswith("<") else f", p = {p}"
    return list(values.items())


def _f_df(summary: Summary) -> str:
    if summary.f_df is None:
        return ""
    return " on {} and {} df".format(*(rounded("df", plain(df)) for df in summary.f_df))


def _notes(summary: Summary) -> list[str]:
    notes = [*summary.notes, *summary.caveats]
    if summary.aliased:
        others = "the terms above it" + " and the absorbed effects" * bool(summary.absorbed)
        notes.append(f"An aliased term is a combination of {others}, so it was left out.")
    if "not estimable" in summary.marks.values():
        notes.append(
            "A term that is not estimable would have another estimate and test if another column "
            "had been left out. Don't interpret it alone."
        )
    by_reason: dict[str, list[str]] = {}
    for key, reason in summary.absent.items():
        by_reason.setdefault(reason.rstrip("."), []).append(summary.label(key))
    return notes + [f"No {_either(labels)}: {reason}." for reason, labels in by_reason.items()]


def _either(labels: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(labels[:-1]), labels[-1]]))
