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
from gramfit.design.formula.bases import Spread, constants_of, merge_spreads, spread
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import evaluate
from gramfit.design.formula.functions import is_learned
from gramfit.design.formula.recipe import Recipe
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import Level, Variable

_FEW_LEVELS = 20  # up to here, text is a factor however few rows there are
_MAX_LEVELS = MAX_COLUMNS + 1

R = TypeVar("R", bound=Recipe)
K = TypeVar("K")
V = TypeVar("V")


class _Seen(NamedTuple):
    rows: float  # those used; with frequency weights, as many as they stand for
    dropped: Dropped
    levels: dict[int, frozenset[Level]]  # by the position of the variable
    spreads: dict[str, Spread]  # by the code of the call


def with_levels_and_constants(recipe: R, table: Table, frequency: bool) -> R:
    """One pass, and another only for what is computed from constants: poly(scale(x), 2), say."""
    calls, factors = recipe.learned_calls(), _factors(recipe)
    while calls or factors:
        ready = {code: call for code, call in calls.items() if _is_ready(call.args[0], recipe)}
        known = [i for i in factors if _is_ready(recipe.variables[i].node, recipe)]
        seen = _look(recipe, table, known, ready, frequency)
        if not seen.rows:
            raise seen.dropped.no_rows_error()
        constants = dict(recipe.constants)
        for code, call in ready.items():
            constants[code] = _constants(call, seen)
        for i, levels in seen.levels.items():
            if _is_bare_text(recipe.variables[i]) and len(levels) > max(_FEW_LEVELS, seen.rows / 2):
                amount = f"{len(levels):,} different values in {seen.rows:,.0f} rows"
                raise _names_or_ids(recipe.variables[i], amount, could_fit=True)
        recipe = _with_levels(replace(recipe, constants=constants), table, seen)
        calls = {code: call for code, call in calls.items() if code not in ready}
        factors = [i for i in factors if i not in known]
    return recipe


def with_more_levels(recipe: R, table: Table) -> R:
    factors = _factors(recipe)
    if not factors:
        return recipe
    return _with_levels(recipe, table, _look(recipe, table, factors, {}, frequency=False))


def constants_in(recipe: Recipe, call: Node, batch: Batch, frequency: bool) -> tuple[float, ...]:
    """What a call would learn from this batch alone."""
    return _constants(call, _summarise(recipe, [], {call.code: call}, frequency, batch))


def _constants(call: Node, seen: _Seen) -> tuple[float, ...]:
    if call.code not in seen.spreads:
        raise call.error(f"{call.args[0].label} is infinite or undefined in every row.")
    return constants_of(call, seen.spreads[call.code])


def _factors(recipe: Recipe) -> list[int]:
    return [i for i, v in enumerate(recipe.variables) if v.learns_levels]


def _is_ready(node: Node, recipe: Recipe) -> bool:
    return all(part.code in recipe.constants for part in filter(is_learned, node.walk()))


def _with_levels(recipe: R, table: Table, seen: _Seen) -> R:
    variables, schema = list(recipe.variables), table.schema
    for i, levels in seen.levels.items():
        ordered = variables[i].ordered(levels, schema, recipe.constants)
        variables[i] = replace(variables[i], levels=ordered)
    return replace(recipe, variables=tuple(variables))


def _look(
    recipe: Recipe, table: Table, factors: list[int], calls: dict[str, Node], frequency: bool
) -> _Seen:
    summarise = partial(_summarise, recipe, factors, calls, frequency)
    return table.select(recipe.fit_columns).reduce(summarise, partial(_merge, recipe))


@np.errstate(all="ignore")
def _summarise(
    recipe: Recipe, factors: list[int], calls: dict[str, Node], frequency: bool, batch: Batch
) -> _Seen:
    columns = recipe.read(batch)
    used, dropped = recipe.rows_to_fit(columns)
    counts = Node("name", recipe.weights) if frequency and recipe.weights is not None else None
    rows = float(evaluate(counts, used, {}).sum()) if counts else used.size
    levels = {
        i: recipe.variables[i].levels_in(used, recipe.constants, _MAX_LEVELS)
        for i in factors
        if used.size
    }
    spreads = {code: _spread(recipe, call, columns, counts) for code, call in calls.items()}
    spreads_found = {code: found for code, found in spreads.items() if found}
    return _Seen(rows, dropped, _limited(recipe, levels), spreads_found)


def _spread(
    recipe: Recipe, call: Node, columns: BatchColumns, counts: Node | None
) -> Spread | None:
    """As in R, from each row where the argument has a value, used or not; but none of weight 0."""
    values = evaluate(call.args[0], columns, recipe.constants)
    usable, weights = np.isfinite(values), None
    if recipe.weights is not None:
        usable &= evaluate(Node("name", recipe.weights), columns, {}) != 0
    if counts:
        weights = evaluate(counts, columns, {})
        usable &= np.isfinite(weights) & (weights > 0)
        weights = weights[usable]
    if not usable.all():
        values = values[usable]
    return spread(call, values, weights) if len(values) else None


def _merge(recipe: Recipe, a: _Seen, b: _Seen) -> _Seen:
    return _Seen(
        a.rows + b.rows,
        a.dropped.merge(b.dropped),
        _limited(recipe, _merge_by_key(a.levels, b.levels, frozenset.union)),
        _merge_by_key(a.spreads, b.spreads, merge_spreads),
    )


def _merge_by_key(a: dict[K, V], b: dict[K, V], merge: Callable[[V, V], V]) -> dict[K, V]:
    return a | {key: merge(a[key], value) if key in a else value for key, value in b.items()}


def _limited(recipe: Recipe, levels: dict[int, frozenset[Level]]) -> dict[int, frozenset[Level]]:
    """Stop the pass as soon as a factor can't fit in any design."""
    for i, found in levels.items():
        if len(found) > _MAX_LEVELS:
            amount = f"more than {MAX_COLUMNS:,} different values, which is the limit"
            raise _names_or_ids(recipe.variables[i], amount, could_fit=False)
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
