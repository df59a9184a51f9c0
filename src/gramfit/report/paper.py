"""The table of a paper: models side by side. This chooses the rows; `paper_layouts` sets them."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from gramfit.core.arguments import choice, flag, whole_number
from gramfit.core.errors import GramfitError
from gramfit.design.base import INTERCEPT
from gramfit.report.cells import plain_columns, rounded
from gramfit.report.paper_layouts import LAYOUTS, Cell, Number, Page, Row
from gramfit.report.summary import Summary
from gramfit.report.tables import FORMATS, Format, records, strict_json, wrapped

_STARS = (0.05, 0.01, 0.001)
_TINY, _HUGE = 1e-4, 1e9  # beyond these, powers of ten are easier to read than zeros
_CELL_WIDTH = 24  # a longer description takes further rows
_FIT = ("r_squared", "adj_r_squared", "within_r_squared")
_MARKS = {
    "aliased": "Aliased: a combination of other terms, and so left out.",
    "not estimable": "Not estimable: its value would depend on which aliased term was left out.",
}


class _Coefficient(NamedTuple):
    estimate: float | None
    std_error: float | None
    p_value: float | None
    mark: str  # a key of _MARKS, or empty


@dataclass(frozen=True, repr=False, eq=False)
class PaperTable:
    """Models side by side, as `gramfit.table` gives them. Print it, or `render` it."""

    summaries: Sequence[Summary]
    names: Sequence[str]
    labels: Mapping[str, str]
    digits: int
    stars: Sequence[float]  # a star for each of these that the p-value is below; descending

    def render(self, format: Format = "text") -> str:
        """As text, markdown, latex, html or csv; or as json, which keeps every digit."""
        if choice("format", format, FORMATS) == "json":
            return _json(self)
        return LAYOUTS[format](_page(self))

    def __repr__(self) -> str:
        return self.render()

    def _repr_html_(self) -> str:
        return self.render("html")


def paper_table(
    summaries: Sequence[Summary],
    names: Iterable[str] | None = None,
    labels: Mapping[str, str] | None = None,
    digits: int = 3,
    stars: bool | Sequence[float] = True,
) -> PaperTable:
    """Check the options of `gramfit.table`."""
    labels = {} if labels is None else labels
    if not isinstance(labels, Mapping) or not all(
        isinstance(text, str) for pair in labels.items() for text in pair
    ):
        raise GramfitError("labels must be a dict of text, such as {'log(area)': 'Floor area'}.")
    headings = _headings(names, len(summaries))
    digits = whole_number("digits", digits, 0, 15)
    return PaperTable(tuple(summaries), headings, dict(labels), digits, _thresholds(stars))


def _headings(names: Iterable[str] | None, count: int) -> list[str]:
    if names is None:
        return [f"({number + 1})" for number in range(count)]
    several = isinstance(names, Iterable) and not isinstance(names, str)
    headings = [str(name) for name in names] if several else [str(names)]
    if len(headings) != count:
        raise GramfitError(f"Give one name for each model: {count}, not {len(headings)}.")
    return headings


def _thresholds(stars: bool | Sequence[float]) -> Sequence[float]:
    if not isinstance(stars, list | tuple):
        return _STARS if flag("stars", stars) else ()
    if not all(isinstance(p, float) and 0 < p < 1 for p in stars):
        raise GramfitError("stars must be True, False, or p-values such as (0.1, 0.05, 0.01).")
    return sorted(set(map(float, stars)), reverse=True)


def _page(table: PaperTable) -> Page:
    responses = [table.labels.get(each.response, each.response) for each in table.summaries]
    models = [_coefficients(summary) for summary in table.summaries]
    blocks = [_estimate_rows(table, models), _description_rows(table), _fit_rows(table)]
    return Page(
        heading=[Row("", table.names), Row("Dependent variable", responses)],
        blocks=[rows for block in blocks if (rows := list(block))],
        notes=_notes(table, models),
        stars=table.stars if any(c.p_value is not None for c in _all(models)) else (),
    )


def _coefficients(summary: Summary) -> dict[str, _Coefficient]:
    marks = summary.marks
    return {
        row["term"]: _Coefficient(
            row["estimate"], row.get("std_error"), row.get("p_value"), marks.get(row["term"], "")
        )
        for row in records(plain_columns(summary.coefficients))
    }


def _all(models: Sequence[Mapping[str, _Coefficient]]) -> list[_Coefficient]:
    return [coefficient for model in models for coefficient in model.values()]


def _estimate_rows(
    table: PaperTable, models: Sequence[Mapping[str, _Coefficient]]
) -> Iterator[Row]:
    terms = dict.fromkeys(term for model in models for term in model)
    variables = {variable for summary in table.summaries for variable in summary.variables}
    for term in sorted(terms, key=lambda term: term != INTERCEPT):
        pairs = [_estimate(table, model[term]) if term in model else ("", "") for model in models]
        estimates, std_errors = zip(*pairs, strict=True)
        yield Row(_label(term, table.labels, variables), estimates)
        if any(std_errors):
            yield Row("", std_errors)


def _estimate(table: PaperTable, coefficient: _Coefficient) -> tuple[Cell, Cell]:
    """The estimate, and the standard error to go below it."""
    estimate, std_error, p_value, mark = coefficient
    if mark or estimate is None:
        return mark, ""
    if std_error is None:
        return Number(_figures(estimate, table.digits)), ""
    decimals = _decimals(std_error, table.digits)  # an estimate is as precise as its error
    return (
        Number(_figures(estimate, decimals), _star_count(table, p_value)),
        Number(f"({_figures(std_error, decimals)})"),
    )


def _star_count(table: PaperTable, p_value: float | None) -> int:
    return 0 if p_value is None else sum(p_value < threshold for threshold in table.stars)


def _decimals(value: float, digits: int) -> int:
    """`digits`, or enough for two significant figures if that would leave only zeros."""
    if round(value, digits) or abs(value) < _TINY:
        return digits
    return 1 - math.floor(math.log10(abs(value)))


def _figures(value: float, digits: int) -> str:
    decimals = _decimals(value, digits)
    if value == 0 or (round(value, decimals) and abs(value) < _HUGE):
        return f"{value:z.{decimals}f}"
    return f"{value:.{max(digits - 1, 1)}e}"


def _label(term: str, labels: Mapping[str, str], variables: Collection[str]) -> str:
    """The term's own label, or one made from its variables': "Age × District: north"."""
    if term in labels or not labels or not variables:
        return labels.get(term, term)

    def of_part(part: str) -> str:
        for variable in labels.keys() & variables:
            if part not in labels and part.startswith(f"{variable}[") and part.endswith("]"):
                return f"{labels[variable]}: {part[len(variable) + 1 : -1]}"
        return labels.get(part, part)

    # A level may hold a colon too, so only one before a variable parts the term.
    parts = re.split(f":(?={'|'.join(map(re.escape, variables))})", term)
    labelled = [of_part(part) for part in parts]
    return term if labelled == parts else " × ".join(labelled)


def _description_rows(table: PaperTable) -> Iterator[Row]:
    summaries = table.summaries
    for factor in dict.fromkeys(factor for each in summaries for factor in each.absorbed):
        label = " × ".join(table.labels.get(part, part) for part in factor.split("^"))
        cells = ["Yes" if factor in each.absorbed else "No" for each in summaries]
        yield Row(f"{table.labels.get(factor, label)} fixed effects", cells)
    if any(each.method != "Least squares" for each in summaries):
        yield from _wrapped_rows("Method", [each.method for each in summaries])
    yield from _wrapped_rows("Standard errors", [each.errors_shown for each in summaries])


def _wrapped_rows(label: str, texts: Sequence[str]) -> Iterator[Row]:
    """Descriptions in narrow columns. A remark in brackets begins a line of its own."""
    columns = [
        [line for part in re.split(r" (?=\()", text) for line in wrapped(part, _CELL_WIDTH)]
        for text in texts
    ]
    for number, cells in enumerate(zip_longest(*columns, fillvalue="")):
        yield Row("" if number else label, cells)


def _fit_rows(table: PaperTable) -> Iterator[Row]:
    summaries = table.summaries
    yield Row("Observations", [rounded("n", each.statistics["n"]) for each in summaries])
    for key in _FIT:
        shares = [{each.label(key): each.statistics.get(key, math.nan)} for each in summaries]
        yield from _number_rows(shares, table.digits)
    for row in _number_rows([each.first_stages for each in summaries], table.digits):
        yield Row(f"First-stage F, {table.labels.get(row.label, row.label)}", row.cells)


def _number_rows(models: Sequence[Mapping[str, float]], digits: int) -> Iterator[Row]:
    """A row for each label that some model has a value for."""
    for label in dict.fromkeys(label for model in models for label in model):
        values = [model.get(label, math.nan) for model in models]
        if not all(map(math.isnan, values)):
            yield Row(label, ["" if math.isnan(x) else Number(_figures(x, digits)) for x in values])


def _notes(table: PaperTable, models: Sequence[Mapping[str, _Coefficient]]) -> list[str]:
    marks = {coefficient.mark for coefficient in _all(models)}
    notes = [note for mark, note in _MARKS.items() if mark in marks]
    for name, summary, model in zip(table.names, table.summaries, models, strict=True):
        notes += [f"Column {name}: {text}" for text in (*summary.caveats, *summary.warnings)]
        if any(c.std_error is None and not c.mark for c in model.values()):
            reasons = (why for key, why in summary.absent.items() if key.startswith("std_error"))
            notes += [f"Column {name} lacks standard errors: {why.rstrip('.')}." for why in reasons]
    if any(coefficient.std_error is not None for coefficient in _all(models)):
        notes.append("Standard errors in parentheses.")
    return notes


def _json(table: PaperTable) -> str:
    def model(name: str, summary: Summary) -> dict[str, object]:
        coefficients = records(plain_columns(summary.coefficients))
        for row in coefficients:
            row["label"] = _label(row["term"], table.labels, summary.variables)
            row["stars"] = "*" * _star_count(table, row.get("p_value"))
        return {
            "name": name,
            "response": summary.response,
            "method": summary.method,
            "errors": summary.errors_shown or None,
            "absorbed": summary.absorbed,
            "coefficients": coefficients,
            "statistics": summary.statistics,
            "first_stages": summary.first_stages,
        }

    return strict_json(
        {
            "models": list(map(model, table.names, table.summaries)),
            "stars": {"*" * (count + 1): p for count, p in enumerate(table.stars)},
            "notes": _notes(table, [_coefficients(summary) for summary in table.summaries]),
        }
    )
