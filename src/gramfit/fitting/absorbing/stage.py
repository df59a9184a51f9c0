"""Absorbing as a stage of the pipeline: a problem before the fit, and the effects after it."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core import labels
from gramfit.core.errors import GramfitError, listing
from gramfit.core.rows import Part, Source, Stream
from gramfit.design.base import Design
from gramfit.estimators.base import Estimator
from gramfit.estimators.least_squares import LeastSquares
from gramfit.estimators.problem import Problem
from gramfit.fitting.absorbing import rank
from gramfit.fitting.absorbing.levels import Levels
from gramfit.fitting.absorbing.leverage import Leverages, leverages
from gramfit.fitting.absorbing.panel import Panel, read_panel
from gramfit.fitting.absorbing.within import Projection, residualised, within
from gramfit.inference.absorbed import TOO_MANY_LEVELS, Absorbed, Effects
from gramfit.inference.result import Options, Result


class AbsorbedProblem(Problem):
    """The regression of the residualised response on the residualised columns."""

    def __init__(
        self, source: Source[Part], design: Design, options: Options, estimator: Estimator
    ) -> None:
        if not isinstance(estimator, LeastSquares):
            raise GramfitError(
                f"Effects are absorbed only by least squares, not by {type(estimator).__name__}. "
                "Leave out the method, or add the factors as terms, as in y ~ x + factor(g)."
            )
        self._panel, errors = read_panel(source, design, options.frequency), options.covariance
        needs_leverage = getattr(errors, "leverage_power", 0)
        of_rows = leverages(self._panel) if needs_leverage else None
        if needs_leverage and not of_rows:
            raise GramfitError(
                f"{errors.name} errors need each row's leverage, and {TOO_MANY_LEVELS}. "
                "Use HC1 or clustered errors."
            )
        self._projection, moments = within(self._panel)
        parts = partial(_parts, self._panel, self._projection, of_rows, errors.cluster_columns)
        super().__init__(Stream(parts), design)
        self._moments, self.dropped = moments, self._panel.dropped

    def with_effects(self, result: Result) -> Result:
        """The result of a fit to this problem, with the effects estimated and counted."""
        panel, projection, solution = self._panel, self._projection, result.solution
        slopes = solution.linear_predictor.coef[0, 1:-1]
        absorbed = Absorbed(
            factors=_factors(panel, result.design, _estimates(panel, projection, slopes)),
            parameters=panel.parameters,
            nested=_nested_effects(panel, result.options.covariance.cluster_columns),
            singletons=panel.singletons,
            total_norm=float(np.sqrt(max(panel.squares[-1], 0.0)) / panel.moments.scales[-1]),
        )
        names = [*result.design.names, *result.design.instruments]
        gone = [name for name, none in zip(names, projection.vanishes, strict=False) if none]
        warnings = (*solution.warnings, *_absorbed_columns(gone))
        result = result._replace(solutions=(solution._replace(warnings=warnings),))
        return result.with_absorbed(absorbed)._replace(notes=_notes(panel, result.design))


def fitted_rows(source: Source[Part], result: Result, influence: bool) -> Source[Part]:
    """A model's own rows, residualised again; with their leverages, for `influence`, if it can."""
    panel = read_panel(source, result.design, result.options.frequency)
    projection, _ = within(panel)
    of_rows = leverages(panel) if influence else None

    def parts() -> Iterator[Part]:
        residuals = _parts(panel, projection, of_rows)
        for part, (raw, _) in zip(residuals, panel.reader.coded(), strict=True):
            assert raw.rows.y is not None
            offset = raw.rows.plus_offset(raw.rows.y - part.rows.y)
            yield part._replace(rows=part.rows._replace(offset=offset))

    return Stream(parts)


def _parts(
    panel: Panel, projection: Projection, of_rows: Leverages | None, clusters: Sequence[str] = ()
) -> Iterator[Part]:
    """The residualised rows. A cluster that is also a factor has its levels' numbers as keys."""
    factors = {levels.columns: k for k, levels in enumerate(panel.reader.levels)}
    for part, codes in residualised(panel, projection):
        known = {name: pl.Series(codes[factors[name,]]) for name in clusters if (name,) in factors}
        part = part._replace(keys={**part.keys, **known})
        yield part if of_rows is None else part._replace(leverage=of_rows(codes))


def _estimates(panel: Panel, projection: Projection, slopes: np.ndarray) -> list[np.ndarray]:
    """Each factor's effects in y - X b. The first factor takes the constant."""
    multipliers = np.zeros(len(projection.shifts))
    multipliers[: len(slopes)], multipliers[-1] = -slopes, 1.0
    effects = np.split(np.einsum("j,jk->k", multipliers, projection.high), panel.offsets[1:-1])
    effects[0] += multipliers @ projection.shifts
    return effects


def _factors(panel: Panel, design: Design, effects: list[np.ndarray]) -> tuple[Effects, ...]:
    """The effects, moved so that after the first factor, the least level of each part has zero."""
    keys = [tuple(map(labels.plain, own)) for own in panel.keys]
    for parent, child, parts in reversed(list(rank.tree(panel.links, range(len(keys))))):
        order = labels.ascending(keys[child])
        references = effects[child][order[rank.first_in_each(parts.labels[child][order])]]
        effects[child] -= references[parts.labels[child]]
        effects[parent] += references[parts.labels[parent]]
    nulls = [None] * len(keys) if panel.null is None else np.split(panel.null, panel.offsets[1:-1])
    return tuple(map(Effects, design.absorbed, keys, effects, nulls))


def _nested_effects(panel: Panel, clusters: Sequence[str]) -> int:
    """The rank of the factors that are nested in any of the clusters, less the constant."""
    nested = sorted({k for name in clusters for k in _nested_in(panel, name)})
    if len(nested) == len(panel.sizes):
        return panel.parameters - 1
    if not nested:
        return 0
    return min(rank.rank_bound(panel.links, panel.sizes, nested), panel.parameters) - 1


def _nested_in(panel: Panel, cluster: str) -> list[int]:
    """The factors each of whose levels lies in one cluster."""
    columns = [levels.columns for levels in panel.reader.levels]
    if (cluster,) in columns:  # a factor is then nested if it links no two clusters
        own = columns.index((cluster,))
        others = (k for k in range(len(columns)) if k != own)
        size = panel.sizes[own]
        return [own, *(k for k in others if panel.links[frozenset((k, own))].number == size)]
    clusters = Levels([cluster])
    homes = {k: np.full(size, -1, np.int32) for k, size in enumerate(panel.sizes)}
    for part, codes in panel.reader.coded():
        if part.rows.size:
            groups = np.empty(part.rows.size, np.int32)
            clusters.number([part.keys[cluster]], groups)
            homes = {k: at for k, at in homes.items() if kernels.is_nested(codes[k], groups, at)}
        if not homes:
            break
    return list(homes)


def _absorbed_columns(names: Sequence[str]) -> tuple[str, ...]:
    if not names:
        return ()
    it, was = ("it", "it was") if len(names) == 1 else ("them", "they were")
    return (f"The effects absorb {listing(names)}: nothing is left of {it}, so {was} dropped.",)


def _notes(panel: Panel, design: Design) -> tuple[str, ...]:
    notes, names = [], ["^".join(columns) for columns in design.absorbed]
    for a, b, parts in rank.tree(panel.links, range(len(names))):
        fine, coarse = sorted((a, b), key=lambda k: -panel.sizes[k])
        if parts.number == panel.sizes[coarse]:
            notes.append(f"{names[fine]} is nested in {names[coarse]}, which adds no effects.")
        elif parts.number > 1:
            notes.append(
                f"The levels of {names[a]} and {names[b]} fall into {parts.number:,} disconnected "
                "parts. Their effects compare only within a part."
            )
    return tuple(notes)
