"""The refusal of a design that makes no sense, whether it was learned, merged or loaded."""

from __future__ import annotations

from collections import Counter

from gramfit.core.errors import GramfitError
from gramfit.core.rows import MAX_COLUMNS
from gramfit.design.base import INTERCEPT
from gramfit.design.formula.functions import is_learned
from gramfit.design.formula.kinds import argument_kinds, kind_of, require_numbers
from gramfit.design.formula.outline import Outline


def check_expressions(outline: Outline) -> None:
    """Refuse a response, weights or condition that makes no sense for these columns."""
    require_numbers(outline.response_node, outline.kinds)
    if weights := outline.weights_node:
        if kind_of(weights, outline.kinds) not in ("number", "logical"):
            source = f"in column {outline.weights!r}" if weights.kind == "name" else weights.label
            raise GramfitError(f"The weights {source} must be numbers.")
        for node in filter(is_learned, weights.walk()):
            raise node.error(f"Weights come from each row alone, so can't use {node.value}().")
    for call in outline.offsets:
        argument_kinds(call, outline.kinds)
    for node in filter(
        None, (outline.response_node, outline.where_node, weights, *outline.offsets)
    ):
        if not node.columns():
            raise node.error("This needs a column. A name such as 2024 goes in `backticks`.")
    for node in outline.learned_calls().values():
        if not node.columns():
            raise node.error(f"{node.value}() needs a column.")
    if outline.where_node:
        if kind_of(outline.where_node, outline.kinds) != "logical":
            raise outline.where_node.error("`where` must be a condition, such as age >= 18.")
        for node in filter(is_learned, outline.where_node.walk()):
            raise node.error(f"`where` judges each row alone, so it can't use {node.value}().")


def check_columns(outline: Outline) -> None:
    """Refuse too many columns, before naming any, and then two of one name."""
    widths = outline.widths + outline.instrument_widths
    if sum(widths) > MAX_COLUMNS:
        widest = (outline.coded_terms + outline.instrument_terms)[widths.index(max(widths))]
        label = widest.label(outline.variables)
        raise GramfitError(
            f"The formula makes {sum(widths):,} columns, and the limit is "
            f"{MAX_COLUMNS:,}. The widest term is {label}, with {max(widths):,}."
        )
    name, count = Counter((INTERCEPT, *outline.names)).most_common(1)[0]
    if count > 1:
        raise GramfitError(f"Two coefficients would be called {name!r}. Rename a column.")
