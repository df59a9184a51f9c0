"""The hypotheses of type III ANOVA, as multipliers of the model's own coefficients.

Any column of a factor is its mean over the levels plus a part that sums to zero. So a term's
columns split into components, one for each choice of the factors that are averaged away. With
sum coding, a term's coefficients are zero when its own components are, summed over all terms.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from itertools import combinations

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.design.base import Design
from gramfit.design.formula import CodedTerm, FormulaDesign
from gramfit.inference.effects.columns import spans

Component = frozenset[int]  # the variables that are not averaged away


def averaged_hypotheses(design: Design) -> dict[int, np.ndarray]:
    """Multipliers of [ones, predictors], by position in `design.terms`.

    A term is left out if its hypothesis is just that its own coefficients are zero.
    """
    if not isinstance(design, FormulaDesign):
        return {}
    terms = list(spans(design))
    owners: dict[Component, int] = {Component(): -1} if design.intercept else {}
    sources: dict[Component, list[int]] = defaultdict(list)
    for position, (term, _) in enumerate(terms):
        for component in _components(term, term.full):
            owners.setdefault(component, position)
        factors = tuple(i for i in term.variables if design.variables[i].level_kind)
        for component in _components(term, factors):
            sources[component].append(position)
    if lacking := [component for component in sources if component and component not in owners]:
        margin = CodedTerm(tuple(sorted(lacking[0])), ()).label(design.variables)
        raise GramfitError(
            f"Type III tests need the term {margin}: without it, the fit itself depends on how "
            "the factors are coded. Add it to the formula, or use kind=2."
        )
    hypotheses = {}
    for position in range(len(terms)):
        own = [component for component, owner in owners.items() if owner == position]
        if any(source != position for component in own for source in sources[component]):
            hypotheses[position] = np.vstack(
                [sum(_share(design, *terms[k], c) for k in sources[c]) for c in own]
            )
    return hypotheses


def _components(term: CodedTerm, factors: tuple[int, ...]) -> Iterator[Component]:
    for count in range(len(factors) + 1):
        for averaged in combinations(factors, count):
            yield Component(term.variables).difference(averaged)


def _share(design: FormulaDesign, term: CodedTerm, span: slice, component: Component) -> np.ndarray:
    """What a term's coefficients add to a component: each level against the first, or the mean."""
    blocks = []
    for i, (variable, full) in zip(term.variables, design.parts(term), strict=True):
        if variable.level_kind:
            matrix = variable.coded(full).astype(float)
            blocks.append(matrix[1:] - matrix[0] if i in component else matrix.mean(axis=0)[None])
        else:
            blocks.append(np.eye(variable.width(full)))
    block = reduce(np.kron, reversed(blocks))
    multipliers = np.zeros((len(block), design.width + 1))
    multipliers[:, span] = block
    return multipliers
