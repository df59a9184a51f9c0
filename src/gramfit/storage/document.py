"""A result as plain values and arrays, and back. All that is read is checked."""

from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, cast

from gramfit.core.documents import Json, array, entries, items, reporting_damage, require, typed
from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import Design
from gramfit.estimators.wide.unsummed import MOST_SAVED
from gramfit.inference.covariance.base import Sandwich, SandwichEstimator
from gramfit.inference.covariance.registry import COVARIANCE_ESTIMATORS
from gramfit.inference.result import Options, Result
from gramfit.storage.absorbed import decode_absorbed, encode_absorbed
from gramfit.storage.instruments import decode_instruments, encode_instruments
from gramfit.storage.migrations import MIGRATIONS
from gramfit.storage.moments import decode_moments, encode_moments
from gramfit.storage.settings import decode_settings, encode_settings
from gramfit.storage.solutions import decode_solutions, encode_solution

if TYPE_CHECKING:
    from gramfit.design.formula import FormulaDesign

FORMAT = "gramfit-model"
VERSION = 1 + len(MIGRATIONS)


def to_document(result: Result) -> Json:
    result = result.with_moments(MOST_SAVED)
    design, options = result.design, result.options
    covariance = encode_settings(options.covariance.name, options.covariance)
    model: Json = {
        "columns": None,
        "formula": None,
        "options": options._asdict() | {"covariance": covariance},
        "moments": encode_moments(result.moments),
        "responses_only": not result.has_moments,
        "solutions": [encode_solution(solution) for solution in result.solutions],
        "instruments": encode_instruments(result.solutions[0].inference),
        "absorbed": result.absorbed and encode_absorbed(result.absorbed),
        "dropped": result.dropped and asdict(result.dropped),
        "sandwich": result.sandwich and result.sandwich._asdict(),
        "notes": result.notes,
    }
    if isinstance(design, ArrayDesign):
        model["columns"] = design.to_json()
    else:
        from gramfit.design.formula import saved

        model["formula"] = saved.to_json(cast("FormulaDesign", design))
    return {"format": FORMAT, "format_version": VERSION, "model": model}


def from_document(
    document: Json, name: str = "The pickle", check: Callable[[Json], None] | None = None
) -> Result:
    """`name` is for messages. `check` is a further test of a document whose version is known."""
    version = document.get("format_version")
    if type(version) is int and version > VERSION:
        raise GramfitError(
            f"{name} has format version {version}, but this gramfit reads up to {VERSION}. "
            "Upgrade to a newer gramfit."
        )
    with reporting_damage(name):
        require(typed(version, int) >= 1, "format version")
        if check:
            check(document)
        model = document["model"]
        for migrate in MIGRATIONS[document["format_version"] - 1 :]:
            model = migrate(model)
        return _decode(model)


def _decode(model: Json) -> Result:
    design: Design
    if model["formula"] is None:
        design, dropped = ArrayDesign.from_json(model["columns"]), None
    else:
        from gramfit.design.formula import saved

        design, dropped = saved.from_json(model["formula"]), _dropped(model["dropped"])
    summed = 0 if typed(model.get("responses_only", False), bool) else design.width
    moments = decode_moments(model["moments"], summed, len(model["solutions"]))
    solutions = decode_solutions(model["solutions"], moments, design)
    solutions = tuple(each.estimator.restored(each, design, moments) for each in solutions)
    if model["formula"] and design.endogenous:
        (solution,) = solutions
        solutions = (decode_instruments(model["instruments"], design, solution),)
    notes = items(model["notes"], str)
    result = Result(design, _options(model["options"]), moments, solutions, dropped, None, notes)
    if design.absorbed:
        require(len(solutions) == 1 and solutions[0].inference, "method")
        result = result.with_absorbed(decode_absorbed(model["absorbed"], design, moments.rows))
    if model["sandwich"] is None:
        return result
    return result._replace(sandwich=_sandwich(model["sandwich"], result))


def _dropped(data: Json) -> Dropped:
    dropped = Dropped(**entries(data, missing=int, by_column=dict, excluded=int, weightless=int))
    items([*dropped.by_column.values()], int)
    return dropped


def _options(data: Json) -> Options:
    name = data["covariance"]["name"]
    require(name in COVARIANCE_ESTIMATORS, "kind of errors")
    return Options(
        covariance=decode_settings(COVARIANCE_ESTIMATORS[name], data["covariance"]),
        na_values=None if data["na_values"] is None else items(data["na_values"], str),
        **{name: typed(data.get(name), str, None) for name in ("comments", "totals", "codes")},
        **entries(data, weighted=bool, frequency=bool),
    )


def _sandwich(data: Json, result: Result) -> Sandwich:
    estimator = result.options.covariance
    if result.inference is None or not isinstance(estimator, SandwichEstimator):
        raise GramfitError("Its kind of errors is wrong.")
    estimator.check_saved(result.moments.rows)
    rank, blind = result.inference.cholesky.rank, data["blind"]
    meat = array(data["meat"], rank, rank)
    require(abs(meat).max(initial=0.0) < 1e300, "robust covariance")
    return Sandwich(
        meat=meat,
        undefined=typed(data["undefined"], str),
        blind=None if blind is None else array(blind, len(blind), rank),
    )
