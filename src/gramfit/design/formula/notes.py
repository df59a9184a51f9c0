"""What a summary says about how a formula was read."""

from __future__ import annotations

from collections.abc import Mapping

from gramfit.core.errors import listing
from gramfit.design.formula.functions import function_of
from gramfit.design.formula.functions.base import Kind
from gramfit.design.formula.outline import Outline
from gramfit.design.formula.parser import COMPARISONS
from gramfit.design.formula.tree import Node


def notes_on(outline: Outline) -> tuple[str, ...]:
    """Sentences for the summary."""
    notes = [*outline.remarks]
    if outline.has_shifts:
        notes.append(outline.timing.note)
    if outline.offsets:
        notes.append("R-squared and F are those of the response less the offset.")
    if any(_uses_days(node, outline.kinds) for node in outline.measured):
        notes.append("Dates are days since 1970-01-01.")
    notes.extend(
        f"{v.node.label} has only the level {v.level_labels(v.levels, outline.constants)[0]!r} "
        "in the rows used, so there is nothing to compare it with."
        for v in outline.variables
        if len(v.levels) == 1
    )
    notes.extend(
        f"{v.node.label} has the levels {listing(alike)}, which count as different. "
        "If they are one, spell them alike."
        for v in outline.variables
        if (alike := v.lookalike_levels())
    )
    return tuple(notes)


def _uses_days(node: Node, kinds: Mapping[str, Kind]) -> bool:
    """Whether a date is used as a number."""
    if node.kind == "name":
        return kinds[node.value] == "date"
    if node.kind == "chain" and node.operators[0] in (*COMPARISONS, "%in%"):
        return False
    if (function := function_of(node)) and "dates" in function.takes:
        return False
    if function and function.reads_as == "date":
        return True
    return any(_uses_days(arg, kinds) for arg in node.args)
