"""The passes over a table that find a design's levels and constants."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS
from gramfit.core.tables import Batch, Table
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.design import FormulaDesign
from gramfit.design.formula.evaluation import evaluate
from gramfit.design.formula.functions import FUNCTIONS, Constants, are_usable, call_of, is_learned
from gramfit.design.formula.functions.base import Summary
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import Level, Variable

_FEW_LEVELS = 20  # up to here, text is a factor however few rows there are
_MAX_LEVELS = MAX_COLUMNS + 1

K = TypeVar("K")
V = TypeVar("V")


class _Findings(NamedTuple):
    """What a pass has found in some rows."""

    rows: float  # those used; with frequency weights, as many as they stand for
    dropped: Dropped
    levels: dict[int, frozenset[Level]]  # by the position of the variable
    summaries: dict[str, Summary]  # by the code of the call


def with_levels_and_constants(
    design: FormulaDesign, table: Table, frequency: bool
) -> FormulaDesign:
    """One pass, and another only for what is computed from constants: poly(scale(x), 2), say."""
    calls, factors = design.learned_calls(), _factors(design)
    while calls or factors:
        ready = {code: call for code, call in calls.items() if _is_computable(call.args[0], design)}
        known = [i for i in factors if _is_computable(design.variables[i].node, design)]
        findings = _read_table(design, table, known, ready, frequency)
        if not findings.rows:
            raise findings.dropped.no_rows_error()
        constants = dict(design.constants)
        for code, call in ready.items():
            constants[code] = _constants(call, findings)
        most = max(_FEW_LEVELS, findings.rows / 2)
        for i, levels in findings.levels.items():
            if _is_bare_text(design.variables[i]) and len(levels) > most:
                amount = f"{len(levels):,} different values in {findings.rows:,.0f} rows"
                raise _names_or_ids(design.variables[i], amount, could_fit=True)
        design = _with_levels(design, table, findings, constants)
        calls = {code: call for code, call in calls.items() if code not in ready}
        factors = [i for i in factors if i not in known]
    return design


def took_first_pass(design: FormulaDesign) -> bool:
    return bool(design.constants or _factors(design))


def with_more_levels(design: FormulaDesign, table: Table) -> FormulaDesign:
    factors = _factors(design)
    if not factors:
        return design
    findings = _read_table(design, table, factors, {}, frequency=False)
    return _with_levels(design, table, findings, design.constants)


def with_own_constants(design: FormulaDesign, batch: Batch, frequency: bool) -> FormulaDesign:
    """The design with its `learned_numeric_calls` learned from this batch alone. Levels stay."""
    calls = design.learned_numeric_calls()
    for code in sorted(calls, key=len):  # inner calls first
        findings = _read_batch(design, [], {code: calls[code]}, frequency, batch)
        constants = _constants(calls[code], findings)
        design = replace(design, constants={**design.constants, code: constants})
    return design


def _constants(call: Node, findings: _Findings) -> tuple[float, ...]:
    if call.code not in findings.summaries:
        raise call.error(f"{call.args[0].label} is infinite or undefined in every row.")
    with np.errstate(all="ignore"):
        learned = FUNCTIONS[call.value].learn(call_of(call), findings.summaries[call.code])
    constants = tuple(map(float, learned))
    if not are_usable(call, constants):
        raise call.error(f"The values in {call.label} are too large or too small. Rescale them.")
    return constants


def _factors(design: FormulaDesign) -> list[int]:
    return [i for i, v in enumerate(design.variables) if v.learns_levels]


def _is_computable(node: Node, design: FormulaDesign) -> bool:
    """Whether all that it takes to evaluate the node has been learned."""
    return all(part.code in design.constants for part in filter(is_learned, node.walk()))


def _with_levels(
    design: FormulaDesign, table: Table, findings: _Findings, constants: Constants
) -> FormulaDesign:
    variables, schema = list(design.variables), table.schema
    for i, levels in findings.levels.items():
        variables[i] = variables[i].with_levels(levels, schema, constants)
    return replace(design, variables=tuple(variables), constants=constants)


def _read_table(
    design: FormulaDesign, table: Table, factors: list[int], calls: dict[str, Node], frequency: bool
) -> _Findings:
    summarise = partial(_read_batch, design, factors, calls, frequency)
    return table.select(design.fit_columns).reduce(summarise, partial(_merge, design))


@np.errstate(all="ignore")
def _read_batch(
    design: FormulaDesign, factors: list[int], calls: dict[str, Node], frequency: bool, batch: Batch
) -> _Findings:
    columns, used, dropped = design.choose_rows(batch)
    counts = design.weights_node if frequency else None
    rows = float(evaluate(counts, used, {}).sum()) if counts else used.size
    levels = {
        i: design.variables[i].levels_in(used, design.constants, _MAX_LEVELS)
        for i in factors
        if used.size
    }
    summaries = {code: _summary(design, call, columns, counts) for code, call in calls.items()}
    found = {code: summary for code, summary in summaries.items() if summary is not None}
    return _Findings(rows, dropped, _within_limit(design, levels), found)


def _summary(
    design: FormulaDesign, call: Node, columns: BatchColumns, counts: Node | None
) -> Summary | None:
    """As in R, from each row where the argument has a value, used or not; but none of weight 0."""
    values = evaluate(call.args[0], columns, design.constants)
    usable, weights = np.isfinite(values), None
    if design.weights_node:
        usable &= evaluate(design.weights_node, columns, {}) != 0
    if counts:
        weights = evaluate(counts, columns, {})
        usable &= np.isfinite(weights) & (weights > 0)
        weights = weights[usable]
    if not usable.all():
        values = values[usable]
    return FUNCTIONS[call.value].summarise(call_of(call), values, weights) if len(values) else None


def _merge(design: FormulaDesign, a: _Findings, b: _Findings) -> _Findings:
    return _Findings(
        a.rows + b.rows,
        a.dropped.merge(b.dropped),
        _within_limit(design, _merge_by_key(a.levels, b.levels, frozenset.union)),
        _merge_by_key(a.summaries, b.summaries, lambda x, y: x.merge(y)),
    )


def _merge_by_key(a: dict[K, V], b: dict[K, V], merge: Callable[[V, V], V]) -> dict[K, V]:
    return a | {key: merge(a[key], value) if key in a else value for key, value in b.items()}


def _within_limit(
    design: FormulaDesign, levels: dict[int, frozenset[Level]]
) -> dict[int, frozenset[Level]]:
    """Stop the pass as soon as a factor can't fit in any design."""
    for i, found in levels.items():
        if len(found) > _MAX_LEVELS:
            amount = f"more than {MAX_COLUMNS:,} different values, which is the limit"
            raise _names_or_ids(design.variables[i], amount, could_fit=False)
    return levels


def _is_bare_text(variable: Variable) -> bool:
    return variable.level_kind == "text" and not variable.is_explicit


def _names_or_ids(variable: Variable, amount: str, could_fit: bool) -> GramfitError:
    code = variable.node.code
    advice = f" If each value is a group, write factor({code})." * could_fit
    return variable.node.error(
        f"{variable.subject.label!r} looks like names or ids: it has {amount}. "
        f"Leave it out; after '.', that is written . - {code}.{advice}"
    )
