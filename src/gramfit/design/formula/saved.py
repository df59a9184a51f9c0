"""A formula's design as plain JSON. It is part of the saved format, and must stay readable.

    formula     the text as it was typed, only to be shown
    response    an expression
    intercept   true or false
    variables   [{"expression": ..., "levels": [...]}]; levels only for a factor, reference first.
                "ranks" has their places in a declared order, and is left out if that is the
                alphabet's, or there is none
    terms       [{"variables": [...], "full": [...]}], positions among the variables; "full" lists
                the factors whose reference level has a column, and is left out when empty
    constants   {call: [numbers]}, as the function's file in functions/ describes them
    where       an expression, or null
    weights     one of the columns, an expression, or null
    keys        [column]
    columns     {column: "number", "logical", "date" or "text"}
    notes       [sentence]
    readings    {column: {field: value}}, the fields of `Reading` that differ from their defaults

These are left out where the formula has none:

    offsets     [expression], each a call of offset()
    time        a column
    unit        [column]
    step        [size, scale], what lags go by: "number", "month", "day" or "microsecond"
    absorbed    [[column]], for each absorbed factor the columns that it combines
    endogenous  how many of the last terms are instrumented
    instruments a list like that of the terms; the variables that only they use come last
    selection   sentences on how the terms were selected
    removed     [expression], variables that selection dropped, whose missing values had cost rows

Terms are stored expanded, so reading depends only on the grammar of single expressions.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from gramfit.core.documents import Json, entries, items, require, typed
from gramfit.core.rows import MAX_COLUMNS
from gramfit.core.tables import Reading
from gramfit.design.formula.checks import check_columns, check_expressions
from gramfit.design.formula.design import FormulaDesign
from gramfit.design.formula.functions import (
    Constants,
    are_usable,
    call_of,
    check_calls,
    function_of,
)
from gramfit.design.formula.functions.base import Binning, Kind, Offset
from gramfit.design.formula.kinds import KINDS
from gramfit.design.formula.parser import parse_expression
from gramfit.design.formula.steps import SCALES, Step
from gramfit.design.formula.terms import MAX_ORDER
from gramfit.design.formula.timing import Timing
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import CodedTerm, Variable, variable

_READING_CHOICES = {"mark": (".", ","), "order": ("dmy", "mdy", "ymd"), "zoned": (True, False)}


def to_json(design: FormulaDesign) -> Json:
    optional = {
        "offsets": [call.code for call in design.offsets],
        "time": design.timing.time,
        "unit": list(design.timing.unit),
        "step": list(design.timing.step or ()),
        "absorbed": list(map(list, design.absorbed)),
        "endogenous": design.endogenous_terms,
        "instruments": _terms_to_json(design.instrument_terms),
        "selection": design.selection,
        "removed": [node.code for node in design.removed],
    }
    return {
        "formula": design.text,
        "response": design.response_node.code,
        "intercept": design.intercept,
        "variables": list(map(_variable_to_json, design.variables)),
        "terms": _terms_to_json(design.coded_terms),
        "constants": {code: list(numbers) for code, numbers in design.constants.items()},
        "where": design.where,
        "weights": design.weights,
        "keys": list(design.keys),
        "columns": dict(design.kinds),
        "notes": list(design.remarks),
        "readings": {n: fields for n, r in design.readings.items() if (fields := _changed(r))},
    } | {key: value for key, value in optional.items() if value}


def _variable_to_json(v: Variable) -> Json:
    optional = {"levels": list(v.levels), "ranks": list(v.ranks)}
    return {"expression": v.node.code} | {key: value for key, value in optional.items() if value}


def _terms_to_json(terms: tuple[CodedTerm, ...]) -> list[Json]:
    return [
        {"variables": list(c.variables)} | ({"full": list(c.full)} if c.full else {}) for c in terms
    ]


def _changed(reading: Reading) -> Json:
    defaults = Reading._field_defaults.items()
    return {key: value for key, default in defaults if (value := getattr(reading, key)) != default}


def from_json(data: Json) -> FormulaDesign:
    """Check everything, so that what is returned encodes rows as safely as a learned design."""
    kinds = dict(typed(typed(data, dict)["columns"], dict))
    require(all(kind in KINDS for kind in items([*kinds.values()], str)), "kind of a column")
    for part in ("variables", "terms"):
        require(len(typed(data[part], list)) <= 2 * MAX_COLUMNS, f"number of {part}")
    variables = tuple(_variable(item, kinds) for item in items(data["variables"], dict))
    design = FormulaDesign(
        **entries(data, intercept=bool, weights=(str, None)),
        text=typed(data["formula"], str),
        response_node=_expression(data["response"], kinds),
        variables=variables,
        coded_terms=tuple(_term(item, variables) for item in items(data["terms"], dict)),
        constants={
            _expression(code, kinds).code: tuple(map(float, items(numbers, float, int)))
            for code, numbers in typed(data["constants"], dict).items()
        },
        where_node=None if data["where"] is None else _expression(data["where"], kinds),
        keys=items(data["keys"], str),
        kinds=kinds,
        remarks=items(data["notes"], str),
        readings=_readings(typed(data.get("readings", {}), dict), kinds),
        offsets=tuple(_expression(code, kinds) for code in items(data.get("offsets", []), str)),
        timing=_timing(data),
        selection=typed(data.get("selection", ""), str),
        removed=tuple(_expression(code, kinds) for code in items(data.get("removed", []), str)),
        absorbed=tuple(items(factor, str) for factor in items(data.get("absorbed", []), list)),
        endogenous_terms=typed(data.get("endogenous", 0), int),
        instrument_terms=tuple(
            _term(t, variables) for t in items(data.get("instruments", []), dict)
        ),
    )
    require(all(design.absorbed) and not (design.absorbed and design.intercept), "list of effects")
    least = min(1, len(design.instrument_terms))
    require(
        least <= design.endogenous_terms <= len(design.coded_terms), "count of endogenous terms"
    )
    require(all(isinstance(function_of(n), Offset) for n in design.offsets), "list of offsets")
    require(design.shifts.keys() <= kinds.keys(), "list of columns")
    check_expressions(design)
    require(kinds.keys() <= set(design.fit_columns), "list of columns")
    calls = design.learned_calls()
    require(calls.keys() == design.constants.keys(), "list of constants")
    for code, call in calls.items():
        require(are_usable(call, design.constants[code]), f"list of constants for {code}")
    for v in variables:
        require(_has_possible_levels(v, design.constants), f"list of levels for {v.node.label}")
        v.level_labels(v.levels, design.constants)  # overflows for an impossible date
    check_columns(design)
    return design


def _timing(data: Json) -> Timing:
    step = Step(*items(data["step"], int, str)) if "step" in data else None
    require(step is None or (0 < step.size < 2**63 and step.scale in SCALES), "step of time")
    return Timing(typed(data.get("time"), str, None), items(data.get("unit", []), str), step)


def _readings(data: Json, kinds: Mapping[str, Kind]) -> dict[str, Reading]:
    readings = {name: Reading(kind) for name, kind in kinds.items() if kind in ("number", "date")}
    for name, fields in data.items():
        for key, value in typed(fields, dict).items():
            if key in _READING_CHOICES:
                require(value in _READING_CHOICES[key], f"{key} for {name!r}")
            else:
                typed(value, type(Reading._field_defaults[key]))
        reading = readings[name] = readings[name]._replace(**fields)
        require(reading.kind == "date" or reading.zoned is None, f"zone for {name!r}")
    return readings


def _variable(data: Json, kinds: Mapping[str, Kind]) -> Variable:
    found = variable(_expression(data["expression"], kinds), kinds)
    what = f"list of levels for {found.node.label}"
    if not found.level_kind:
        require("levels" not in data, what)
        return found
    levels = items(data["levels"], *((str,) if found.level_kind == "text" else (int, float)))
    require(0 < len(set(levels)) == len(levels) <= 2 * MAX_COLUMNS, what)
    require(found.learns_levels or levels == found.levels, what)
    ranks = items(data.get("ranks", []), int)
    require(not ranks or len(set(ranks)) == len(ranks) == len(levels), what)
    return replace(found, levels=levels, ranks=ranks)


def _has_possible_levels(v: Variable, constants: Constants) -> bool:
    if isinstance(function := function_of(v.subject), Binning):
        count = len(function.labels(call_of(v.subject, constants)))
        return all(type(level) is int and 0 <= level < count for level in v.levels)
    if v.level_kind == "logical":
        return set(v.levels) <= {0, 1}
    return v.level_kind == "text" or all(map(math.isfinite, v.levels))


def _term(data: Json, variables: tuple[Variable, ...]) -> CodedTerm:
    members, full = items(data["variables"], int), items(data.get("full", []), int)
    require(
        0 < len(set(members)) == len(members) <= MAX_ORDER
        and all(0 <= i < len(variables) for i in members)
        and all(i in members and variables[i].level_kind for i in full),
        "list of a term's variables",
    )
    return CodedTerm(members, full)


def _expression(text: object, kinds: Mapping[str, Kind]) -> Node:
    node = parse_expression(typed(text, str))
    check_calls(node)
    return node.with_constants(kinds)
