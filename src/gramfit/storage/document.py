"""A result as plain values and arrays, and back. All that is read is checked."""

from collections.abc import Callable
from dataclasses import asdict

from gramfit.core.documents import Json, array, entries, items, require, typed
from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import Design
from gramfit.inference.result import CLUSTERED, ERRORS, Options, Result, Sandwich
from gramfit.storage.migrations import MIGRATIONS
from gramfit.storage.moments import decode_moments, encode_moments
from gramfit.storage.solutions import decode_solutions, encode_solution

FORMAT = "gramfit-model"
VERSION = 1 + len(MIGRATIONS)


def to_document(result: Result) -> Json:
    design, options, moments, solutions, dropped, sandwich, notes = result
    model: Json = {
        "columns": None,
        "formula": None,
        "options": options._asdict(),
        "moments": encode_moments(moments),
        "solutions": [encode_solution(solution) for solution in solutions],
        "dropped": dropped and asdict(dropped),
        "sandwich": sandwich and sandwich._asdict(),
        "notes": notes,
    }
    model["columns" if isinstance(design, ArrayDesign) else "formula"] = design.to_json()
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
    try:
        require(typed(version, int) >= 1, "format version")
        if check:
            check(document)
        model = document["model"]
        for migrate in MIGRATIONS[document["format_version"] - 1 :]:
            model = migrate(model)
        return _decode(model)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = error if isinstance(error, GramfitError) else "A part is missing or malformed."
        raise GramfitError(f"{name} is damaged. {cause} Restore it, or fit again.") from None


def _decode(model: Json) -> Result:
    design: Design
    if model["formula"] is None:
        design, dropped = ArrayDesign.from_json(model["columns"]), None
    else:
        from gramfit.design.formula import FormulaDesign

        design, dropped = FormulaDesign.from_json(model["formula"]), _dropped(model["dropped"])
    moments = decode_moments(model["moments"], design.width, len(model["solutions"]))
    solutions = decode_solutions(model["solutions"], moments, design.intercept)
    notes = items(model["notes"], str)
    result = Result(design, _options(model["options"]), moments, solutions, dropped, None, notes)
    if model["sandwich"] is None:
        return result
    return result._replace(sandwich=_sandwich(model["sandwich"], result))


def _dropped(data: Json) -> Dropped:
    dropped = Dropped(**entries(data, missing=int, by_column=dict, excluded=int, weightless=int))
    items([*dropped.by_column.values()], int)
    return dropped


def _options(data: Json) -> Options:
    options = Options(
        **entries(data, errors=str, lags=(int, None), cluster=(str, None)),
        **entries(data, weighted=bool, frequency=bool),
        na_values=None if data["na_values"] is None else items(data["na_values"], str),
    )
    require(options.errors in (*ERRORS, CLUSTERED), "kind of errors")
    return options


def _sandwich(data: Json, result: Result) -> Sandwich:
    inference, errors = result.solution.inference, result.options.errors
    rank, blind = inference.cholesky.rank if inference else -1, data["blind"]
    sandwich = Sandwich(
        meat=array(data["meat"], rank, rank),
        blind=None if blind is None else array(blind, len(blind), rank),
        **entries(data, clusters=(int, None), lags=(int, None), undefined=str),
    )
    clusters = sandwich.clusters
    require(clusters is None or 2 <= clusters <= result.moments.rows, "count of clusters")
    require((clusters is not None) == (errors == CLUSTERED), "kind of errors")
    require((sandwich.lags is not None) == (errors == "HAC"), "kind of errors")
    return sandwich
