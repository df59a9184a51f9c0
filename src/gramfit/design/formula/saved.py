"""A recipe as plain JSON. This is part of the saved format: what is written must stay readable.

    formula     the text as it was typed, only to be shown
    response    an expression
    intercept   true or false
    variables   [{"expression": ..., "levels": [...]}]; levels only for a factor, reference first
    terms       [{"variables": [...], "full": [...]}], positions among the variables; "full" lists
                the factors whose reference level has a column, and is left out when empty
    constants   {call: [numbers]}, as `bases.constants_of` describes them
    where       an expression, or null
    weights     a column, or null
    keys        [column]
    columns     {column: "number", "logical", "date" or "text"}
    notes       [sentence]
    readings    {column: {field: value}}, the fields of `Reading` that differ from their defaults

Terms are stored expanded, so reading depends only on the grammar of single expressions.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS
from gramfit.core.tables import Reading
from gramfit.design.formula.bases import are_constants, edges
from gramfit.design.formula.functions import KINDS, check_calls
from gramfit.design.formula.parser import parse_expression
from gramfit.design.formula.recipe import Coding, Recipe
from gramfit.design.formula.terms import MAX_ORDER
from gramfit.design.formula.tree import Node
from gramfit.design.formula.variables import Level, Variable, variable

R = TypeVar("R", bound=Recipe)

_READING_CHOICES = {"mark": (".", ","), "order": ("dmy", "mdy", "ymd"), "zoned": (True, False)}
_VERSION_1_PHRASES: dict[str, dict[str, Any]] = {
    "is in percent": {"unit": "%", "ceiling": 1.0},
    "(1.234 is 1234)": {"mark": ","},
    "(1,234 is 1234)": {"mark": "."},
    "read day first": {"order": "dmy"},
    "read month first": {"order": "mdy"},
    "read year first": {"order": "ymd"},
}


def write(recipe: Recipe) -> dict[str, Any]:
    return {
        "formula": recipe.text,
        "response": recipe.response_node.code,
        "intercept": recipe.intercept,
        "variables": [
            {"expression": v.node.code} | ({"levels": list(v.levels)} if v.level_kind else {})
            for v in recipe.variables
        ],
        "terms": [
            {"variables": list(c.variables)} | ({"full": list(c.full)} if c.full else {})
            for c in recipe.codings
        ],
        "constants": {code: list(numbers) for code, numbers in recipe.constants.items()},
        "where": recipe.where,
        "weights": recipe.weights,
        "keys": list(recipe.keys),
        "columns": dict(recipe.kinds),
        "notes": list(recipe.remarks),
        "readings": {name: fields for name, r in recipe.readings.items() if (fields := _set(r))},
    }


def _set(reading: Reading) -> dict[str, Any]:
    defaults = Reading._field_defaults.items()
    return {key: value for key, default in defaults if (value := getattr(reading, key)) != default}


def readings_in_notes(columns: Iterable[str], notes: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The readings of a version 1 file, which kept them only as sentences for the summary."""
    readings: dict[str, dict[str, Any]] = {}
    for name in columns:
        said = " ".join(note for note in notes if note.startswith(f"{name!r} "))
        for phrase, fields in _VERSION_1_PHRASES.items():
            if phrase in said:
                readings.setdefault(name, {}).update(fields)
    return readings


def read(cls: type[R], data: Any) -> R:
    """Check everything, so that what is returned encodes rows as safely as a learned design."""
    try:
        return _read(cls, _typed(data, dict))
    except KeyError as error:
        raise GramfitError(f"The saved design is damaged: {error} is missing.") from None
    except (GramfitError, OverflowError, UnicodeError) as error:
        raise GramfitError(f"The saved design is damaged: {error}") from None


def _read(cls: type[R], data: dict) -> R:
    kinds = dict(_typed(data["columns"], dict))
    _require(all(_typed(kind, str) in KINDS for kind in kinds.values()), "a column's kind is wrong")
    variables = tuple(_variable(item, kinds) for item in _items(data["variables"], dict))
    recipe = cls(
        text=_typed(data["formula"], str),
        response_node=_expression(data["response"]),
        intercept=_typed(data["intercept"], bool),
        variables=variables,
        codings=tuple(_coding(item, variables) for item in _items(data["terms"], dict)),
        constants={
            _expression(code).code: tuple(map(float, _items(numbers, float, int)))
            for code, numbers in _typed(data["constants"], dict).items()
        },
        where_node=None if data["where"] is None else _expression(data["where"]),
        weights=_typed(data["weights"], str, type(None)),
        keys=_items(data["keys"], str),
        kinds=kinds,
        remarks=_items(data["notes"], str),
        readings=_readings(_typed(data.get("readings", {}), dict), kinds),
    )
    recipe.check_expressions()
    _require(kinds.keys() <= set(recipe.fit_columns), "a column is never used")
    calls = recipe.learned_calls()
    _require(calls.keys() == recipe.constants.keys(), "the constants don't match the terms")
    for code, call in calls.items():
        _require(are_constants(call, recipe.constants[code]), f"the constants of {code} are wrong")
    for v in variables:
        _require(all(_is_level(level, v, recipe) for level in v.levels), "a level is wrong")
        v.level_labels(v.levels, recipe.constants)  # overflows for an impossible date
    recipe.check_columns()
    return recipe


def _readings(data: dict, kinds: dict[str, str]) -> dict[str, Reading]:
    readings = {name: Reading(kind) for name, kind in kinds.items() if kind in ("number", "date")}
    for name, fields in data.items():
        for key, value in _typed(fields, dict).items():
            if key in _READING_CHOICES:
                _require(value in _READING_CHOICES[key], f"the {key} of {name!r} is wrong")
            else:
                _typed(value, type(Reading._field_defaults[key]))
        reading = readings[name] = readings[name]._replace(**fields)
        _require(reading.kind == "date" or reading.zoned is None, f"{name!r} can't have a zone")
    return readings


def _variable(data: dict, kinds: dict[str, str]) -> Variable:
    found = variable(_expression(data["expression"]), kinds)
    if not found.level_kind:
        _require("levels" not in data, f"{found.node.label} can't have levels")
        return found
    levels = _items(data["levels"], *((str,) if found.level_kind == "text" else (int, float)))
    _require(0 < len(set(levels)) == len(levels), f"{found.node.label} needs distinct levels")
    _require(found.learns_levels or levels == found.levels, "a condition's levels are 0 and 1")
    return replace(found, levels=levels)


def _is_level(level: Level, v: Variable, recipe: Recipe) -> bool:
    if v.level_kind == "interval":
        count = len(edges(v.subject, recipe.constants.get(v.subject.code, ()))) - 1
        return type(level) is int and 0 <= level < count
    if v.level_kind == "logical":
        return level in (0, 1)
    return v.level_kind == "text" or math.isfinite(level)


def _coding(data: dict, variables: tuple[Variable, ...]) -> Coding:
    members, full = _items(data["variables"], int), _items(data.get("full", []), int)
    _require(
        0 < len(set(members)) == len(members) <= MAX_ORDER
        and all(0 <= i < len(variables) for i in members)
        and all(i in members and variables[i].level_kind for i in full),
        "a term has the wrong variables",
    )
    return Coding(members, full)


def _expression(text: Any) -> Node:
    node = parse_expression(_typed(text, str))
    check_calls(node)
    return node


def _items(value: Any, *types: type) -> tuple:
    _require(len(_typed(value, list)) <= 2 * MAX_COLUMNS, "a list is too long")
    return tuple(_typed(item, *types) for item in value)


def _typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise GramfitError(f"found {type(value).__name__} in place of {types[0].__name__}.")
    if isinstance(value, str):
        value.encode()  # JSON can spell half a surrogate pair, which Polars can't hold
    return value


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise GramfitError(f"{problem}.")
