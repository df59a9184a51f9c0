"""Questions about a model's effects: their arguments checked, and the rows that they take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import polars as pl

from gramfit.core.arguments import choice
from gramfit.core.errors import GramfitError, MissingColumn
from gramfit.core.tables import as_frame, frame_of
from gramfit.design.formula import FormulaDesign, Node
from gramfit.design.formula.subsets import without_removed
from gramfit.fitting.table_inputs import TableInputs
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.distributions import check_level
from gramfit.inference.effects import curves, means, slopes
from gramfit.inference.effects.columns import column_named
from gramfit.inference.effects.means import Question
from gramfit.inference.result import Result

Names = str | Sequence[str]


class Questions(NamedTuple):
    """The arguments that all the questions share."""

    result: Result
    covariance: Covariance
    data: Any
    read: Mapping[str, Any]
    level: float

    def means(self, factor: Names, by: Names | None, at: object) -> pl.DataFrame:
        names = _names("factor", factor, least=1) + _names("by", by)
        self._require_levels("there are no marginal means")
        return _frame(means.means(self._opened(names), names, at))

    def contrasts(self, factor: Names, by: Names | None, at: object, adjust: str) -> pl.DataFrame:
        adjustment = choice("adjust", adjust, get_args(means.Adjustment))
        names, groups = _names("factor", factor, least=1), _names("by", by)
        return _frame(means.contrasts(self._opened(names), names, groups, at, adjustment))

    def slopes(self, column: str, by: Names | None) -> pl.DataFrame:
        groups = _names("by", by)
        question = self._opened([column], groups)
        name = column_named(question.design, column, "column")
        return _frame(slopes.slopes(question, name, groups))

    def effect(self, column: str, by: Names | None, at: object) -> curves.Effect:
        if not isinstance(column, str):
            raise GramfitError(f"column must be one column's name, not {type(column).__name__}.")
        self._require_levels("there is no curve with a band to draw")
        return curves.effect(self._opened([column]), column, _names("by", by), at)

    def _require_levels(self, consequence: str) -> None:
        if self.result.design.absorbed:
            raise GramfitError(
                "With absorbed effects the level of a prediction has no standard error, so "
                f"{consequence}. Use `contrasts` or `slopes`, or put the factors among the terms, "
                "as in y ~ x + factor(g)."
            )

    def _opened(self, varied: Sequence[str], keys: Sequence[str] = ()) -> Question:
        """The rows, chosen as in the fit; or without a response, all that can be predicted."""
        check_level(self.level)
        design = _design(self.result, varied)
        design = TableInputs(self.result, design, self.data, self.read).fitted_design()
        on_grid = design.for_grid()
        keys = tuple(name for name in keys if name not in on_grid.predict_columns)
        # An absorbed factor or an instrument is no part of a term, but its gaps drop rows.
        unused = tuple(name for name in design.fit_columns if name not in on_grid.fit_columns)
        design = replace(on_grid, keys=(*design.keys, *unused, *keys))
        try:
            table = TableInputs(self.result, design, self.data, self.read).open(design.fit_columns)
        except MissingColumn:
            weights = design.weights if self.result.options.frequency else None
            nothing = Node("literal", 0)
            design = replace(
                design, response_node=nothing, where_node=None, weights=weights, keys=keys
            )
            table = TableInputs(self.result, design, self.data, self.read).open(design.fit_columns)
        return Question(self.result, self.covariance, design, table, self.level)


def _design(result: Result, varied: Sequence[str]) -> FormulaDesign:
    design = result.design
    if not isinstance(design, FormulaDesign):
        raise GramfitError(
            "A model made by `fit` doesn't know which of its columns belong together. Its slopes "
            "are `coefficients()`, and `estimate` combines them; or fit a formula with `lm`."
        )
    if without_removed(design).has_shifts:
        raise GramfitError(
            "With lag(), lead() or diff(), a column's effect is spread over several rows. Combine "
            "the coefficients with `estimate`, as in estimate('x + lag(x)')."
        )
    if absorbed := [name for name in varied if name in design.absorbed_columns]:
        raise GramfitError(
            f"The effects of {absorbed[0]!r} are absorbed, so they have no standard errors. See "
            "`fixed_effects()`, or put it among the terms."
        )
    return design


def _names(argument: str, given: Any, least: int = 0) -> list[str]:
    names = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    if len(names) < least or not all(isinstance(name, str) for name in names):
        raise GramfitError(f"{argument} must be a column's name, or a list of names.")
    return names


def _frame(answer: means.Answer) -> pl.DataFrame:
    names = [*(name for name, _ in answer.keys), *answer.estimates]
    name = max(names, key=names.count)
    if names.count(name) > 1:
        raise GramfitError(f"The table would have two columns called {name!r}. Rename or omit one.")
    keys = [values.alias(name) for name, values in answer.keys]
    return frame_of(keys + as_frame(answer.estimates).get_columns())
