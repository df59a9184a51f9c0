"""The design of only some of a formula's terms. They are counted as in `FormulaDesign.terms`."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from gramfit.design.formula.design import FormulaDesign
from gramfit.design.formula.shifts import inputs_of
from gramfit.design.formula.variables import CodedTerm


def needed_terms(design: FormulaDesign) -> list[frozenset[int]]:
    """For each term, those that must stay while it does.

    They are the terms within it, as a and b are within a:b. And in x:g + x:h, where h has no column
    for its reference level because x:g spans x, the second term needs the first.
    """
    terms = _with_columns(design)
    sets, needs = [frozenset(term.variables) for term in terms], []
    for at, term in enumerate(terms):
        needed = {t for t in range(at) if sets[t] < sets[at]}
        for i in term.variables:
            rest = sets[at] - {i}
            if rest and design.variables[i].level_kind and i not in term.full:
                spanning = [t for t in range(at) if rest <= sets[t]]
                needed.update(spanning[:1])
        needs.append(frozenset(needed))
    return needs


def constant_holders(design: FormulaDesign) -> dict[int, np.ndarray | None]:
    """The terms that are one factor, in a formula without an intercept.

    The first of them to be kept has a column for every level. Each comes with its contrast matrix,
    or with None if it has those columns already.
    """
    if design.intercept:
        return {}
    return {
        t: None if term.full else factor.coded(full=False).astype(float)
        for t, term in enumerate(_with_columns(design))
        if len(term.variables) == 1 and (factor := design.variables[term.variables[0]]).level_kind
    }


def with_terms(
    design: FormulaDesign, chosen: Sequence[int], gaps: Collection[str]
) -> FormulaDesign:
    """The design of the smaller formula. `gaps` are the columns whose missing values cost rows."""
    terms, first = _with_columns(design), min(constant_holders(design).keys() & chosen, default=-1)
    used = sorted({i for t in chosen for i in terms[t].variables})
    variables, place = tuple(design.variables[i] for i in used), {i: k for k, i in enumerate(used)}
    coded = tuple(
        CodedTerm(
            tuple(place[i] for i in terms[t].variables),
            tuple(place[i] for i in (terms[t].variables if t == first else terms[t].full)),
        )
        for t in chosen
    )
    parts = ["0"] * (not design.intercept)
    parts += (":".join(variables[i].node.code for i in term.variables) for term in coded)
    parts = (parts or ["1"]) + [call.code for call in design.offsets]
    text = f"{design.response_node.code} ~ {' + '.join(parts)}"
    smaller = replace(design, text=text, variables=variables, coded_terms=coded, remarks=())
    lost = {*gaps} - inputs_of(design.response_node, *(v.node for v in variables)).keys()
    former = (*design.removed, *(v.node for v in design.variables))
    removed = tuple(node for node in former if not lost.isdisjoint(inputs_of(node)))
    return _pruned(replace(smaller, removed=removed))


def without_removed(design: FormulaDesign) -> FormulaDesign:
    """The design that takes every row that is complete in the formula's own columns."""
    return _pruned(replace(design, removed=())) if design.removed else design


def with_removed_of(earlier: FormulaDesign, design: FormulaDesign) -> FormulaDesign:
    """Undo `without_removed(earlier)`, in a design that has gained levels since."""
    if not earlier.removed:
        return design
    return replace(
        design,
        removed=earlier.removed,
        kinds=earlier.kinds,
        constants=earlier.constants,
        readings={**earlier.readings, **design.readings},
    )


def _with_columns(design: FormulaDesign) -> list[CodedTerm]:
    return list(compress(design.coded_terms, design.widths))


def _pruned(design: FormulaDesign) -> FormulaDesign:
    """Without what it learned of columns and calls that it doesn't use."""
    used = set(design.fit_columns)
    return replace(
        design,
        kinds={name: kind for name, kind in design.kinds.items() if name in used},
        readings={name: reading for name, reading in design.readings.items() if name in used},
        constants={code: design.constants[code] for code in design.learned_calls()},
    )
