"""The saved form of a model: JSON, described in docs/saved-models.md.

Kernels trust the shapes of their arrays, so all that is read is checked here first.
"""

import hashlib
import json
import math
import os
from dataclasses import asdict, fields
from importlib import import_module
from typing import Any

import numpy as np

from gramfit.atomic import replacing
from gramfit.errors import GramfitError
from gramfit.kernels import frame as frames
from gramfit.moments import Moments, blank
from gramfit.result import CLUSTERED, ERRORS, Columns, Options, Result, Sandwich
from gramfit.rows import MAX_COLUMNS
from gramfit.solvers.factor import factorise
from gramfit.solvers.line import Line
from gramfit.solvers.solution import Curve, Method, Solution

FORMAT = "gramfit-model"
VERSION = 2

Path = str | os.PathLike[str]
Json = dict[str, Any]

_FRAME = {
    "shift": frames.SHIFT,
    "peak": frames.PEAK,
    "fraction": frames.FRACTION,
    "epsilon": frames.EPSILON,
    "mass": frames.MASS,
}
# A method's name in a file -> its module in `solvers`, and its class.
_METHODS = {
    "gradient-descent": ("descent", "GradientDescent"),
    "ridge": ("penalties", "Ridge"),
    "lasso": ("penalties", "Lasso"),
    "elastic-net": ("penalties", "ElasticNet"),
    "non-negative": ("penalties", "NonNegative"),
}


def write(result: Result, path: Path) -> None:
    model = _encode(result)
    document = {
        "format": FORMAT,
        "format_version": VERSION,
        "sha256": _digest(model),
        "model": model,
    }
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    with replacing(_name(path)) as draft:
        draft.write_text(text + "\n", encoding="ascii")


def read(path: Path) -> Result:
    name = _name(path)
    try:
        with open(os.path.expanduser(path), "rb") as file:
            # Look before reading on: the file given may be gigabytes of data.
            is_object = b"{" in file.peek(64)[:64]
            document = json.load(file) if is_object else None
    except OSError as error:
        raise GramfitError(f"Can't read {name}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise GramfitError(f"{name} is damaged or cut short: it isn't valid JSON.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise GramfitError(f"{name} isn't a model saved by gramfit.")
    version = document.get("format_version")
    if type(version) is int and version > VERSION:
        raise GramfitError(
            f"{name} has format version {version}, but this gramfit reads up to {VERSION}. "
            "Upgrade to a newer gramfit."
        )
    try:
        _check(type(version) is int and version >= 1, "format version")
        _check(document["sha256"] == _digest(document["model"]), "checksum")
        return _decode(_from_version_1(document["model"]) if version == 1 else document["model"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = error if isinstance(error, GramfitError) else "A part is missing or malformed."
        raise GramfitError(f"{name} is damaged. {cause} Restore it, or fit again.") from None


def _name(path: Path) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise GramfitError(f'Give the path of a file, such as "model.json", not {path!r:.80}.')
    return os.fspath(path)


def _digest(model: Any) -> str:
    return hashlib.sha256(
        json.dumps(model, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def _from_version_1(model: Json) -> Json:
    """The entries that version 2 added."""
    added: Json = {"columns": {"zoned": []}, "sandwich": {"blind": None}}
    if model["formula"]:
        from gramfit.formula.saved import readings_in_notes

        notes = _texts(model["notes"]) or ()
        added["formula"] = {"readings": readings_in_notes(model["formula"]["columns"], notes)}
    return model | {part: model[part] | more for part, more in added.items() if model[part]}


def _encode(result: Result) -> Json:
    design, options, moments, solution, dropped, sandwich, notes = result
    is_plain = isinstance(design, Columns)
    return {
        "columns": design._asdict() if isinstance(design, Columns) else None,
        "formula": None if is_plain else design.to_json(),  # type: ignore[union-attr]
        "options": options._asdict() | {"method": _encode_method(options.method)},
        "moments": _encode_moments(moments),
        "solution": _encode_solution(solution),
        "dropped": dropped and asdict(dropped),
        "sandwich": sandwich and _encode_sandwich(sandwich),
        "notes": notes,
    }


def _encode_sandwich(sandwich: Sandwich) -> Json:
    blind = None if sandwich.blind is None else sandwich.blind.tolist()
    return sandwich._asdict() | {"meat": sandwich.meat.tolist(), "blind": blind}


def _decode(model: Json) -> Result:
    design: Any
    dropped = sandwich = None
    if model["formula"] is None:
        saved = _fields(
            model["columns"], width=int, intercept=bool, labels=list | None, response=str
        )
        zoned = tuple(model["columns"]["zoned"])
        design = Columns(**saved)._replace(labels=_texts(saved["labels"]), zoned=zoned)
        _check(len(zoned) in (0, design.width), "list of zones")
        _check(all(isinstance(flag, bool | None) for flag in zoned), "list of zones")
        _check(0 <= design.width <= MAX_COLUMNS and len(design.names) == design.width, "width")
    else:
        from gramfit.formula import Design, Dropped

        design = Design.from_json(model["formula"])
        dropped = Dropped(
            **_fields(model["dropped"], missing=int, by_column=dict, excluded=int, weightless=int)
        )
        _check(all(type(count) is int for count in dropped.by_column.values()), "count of rows")
    moments = _decode_moments(model["moments"], len(design.names))
    solution = _decode_solution(model["solution"], moments, design.intercept)
    if model["sandwich"] is not None:
        saved = _fields(
            model["sandwich"], meat=list, clusters=int | None, lags=int | None, undefined=str
        )
        clusters = saved["clusters"]
        _check(clusters is None or 2 <= clusters <= moments.rows, "count of clusters")
        rank = solution.factor.rank if solution.factor else -1
        sandwich = Sandwich(**saved)._replace(meat=_array(saved["meat"], rank, rank))
        if (blind := model["sandwich"]["blind"]) is not None:
            sandwich = sandwich._replace(blind=_array(blind, len(blind), rank))
    options = _decode_options(model["options"])
    if sandwich:
        _check((sandwich.clusters is not None) == (options.errors == CLUSTERED), "kind of errors")
        _check((sandwich.lags is not None) == (options.errors == "HAC"), "kind of errors")
    return Result(
        design, options, moments, solution, dropped, sandwich, _texts(model["notes"]) or ()
    )


def _decode_options(data: Json) -> Options:
    saved = _fields(
        data,
        method=dict | None,
        errors=str,
        lags=int | None,
        cluster=str | None,
        weighted=bool,
        frequency=bool,
        na_values=list | None,
    )
    _check(saved["errors"] in (*ERRORS, CLUSTERED), "kind of errors")
    method = _decode_method(saved["method"])
    return Options(**saved)._replace(method=method, na_values=_texts(saved["na_values"]))


def _encode_method(method: Any) -> Json | None:
    if method is None:
        return None
    kind = type(method)
    for name, (module, title) in _METHODS.items():
        if (kind.__module__, kind.__name__) == (f"gramfit.solvers.{module}", title):
            return {"name": name} | {k: np.array(v).item() for k, v in asdict(method).items()}
    raise GramfitError(f"A model can be saved only with gramfit's own methods, not {method!r}.")


def _decode_method(data: Json | None) -> Method | None:
    """Each method checks the values of its fields itself."""
    if data is None:
        return None
    _check(data["name"] in _METHODS, "method")
    module, title = _METHODS[data["name"]]
    kind = getattr(import_module(f"gramfit.solvers.{module}"), title)
    return kind(**_fields(data, **{field.name: int | float | None for field in fields(kind)}))


def _encode_moments(moments: Moments) -> Json:
    high, low = moments.gram[:, *np.triu_indices(moments.width)].tolist()
    frame = {name: moments.frame[row, : moments.width].tolist() for name, row in _FRAME.items()}
    # These two come from single rows, so keep only what matters of them.
    frame["peak"] = [*map(_rough_peak, frame["peak"])]
    frame["fraction"] = [float(fraction > 0) for fraction in frame["fraction"]]
    return {
        "rows": moments.rows,
        "log_weight": moments.log_weight,
        **frame,
        "high": high,
        "low": low,
    }


def _rough_peak(peak: float) -> float:
    """A number on the same side of every power of two."""
    fraction, exponent = math.frexp(peak)
    rough = math.ldexp(0.75, exponent)
    return rough if fraction > 0.5 and frames.scale_for(rough) == frames.scale_for(peak) else peak


def _decode_moments(data: Json, predictors: int) -> Moments:
    width = predictors + 2
    triangle = _array([data["high"], data["low"]], 2, width * (width + 1) // 2)
    moments = blank(predictors, 1)._replace(**_fields(data, rows=int, log_weight=float))
    moments.gram[:, *np.triu_indices(width)] = triangle
    for name, row in _FRAME.items():
        moments.frame[row, :width] = _array(data[name], width)
        _check(name == "shift" or moments.frame[row].min() >= 0, name)
    _check(0 < moments.rows < 2**63 and moments.weight > 0, "count of rows")
    return moments


def _encode_solution(solution: Solution) -> Json:
    norm, history = solution.residual_norm, solution.loss_history
    return {
        "title": solution.title,
        "centre": solution.line.centre.tolist(),
        "coef": solution.line.coef.tolist(),
        "residual_norm": None if np.isnan(norm) else float(norm),
        "warnings": solution.warnings,
        "no_inference": solution.no_inference,
        "loss_history": None if history is None else history.tolist(),
        "converged": solution.converged,
        "cross_validation": solution.curve
        and {name: np.array(value).tolist() for name, value in solution.curve._asdict().items()},
    }


def _decode_solution(data: Json, moments: Moments, intercept: bool) -> Solution:
    count, history = moments.predictors + 1, data["loss_history"]
    saved = _fields(
        data, title=str, no_inference=str, converged=bool | None, residual_norm=float | None
    )
    norm = saved.pop("residual_norm")
    _check(norm is None or 0 <= norm < np.inf, "residual norm")
    factor = None if saved["no_inference"] else factorise(moments, intercept)
    _check(factor is None or factor.kept[0] == intercept, "column of ones")
    return Solution(
        line=Line(_array(data["centre"], count), _array(data["coef"], 2, count + 1)),
        residual_norm=np.nan if norm is None else norm,
        factor=factor,
        warnings=_texts(data["warnings"]) or (),
        loss_history=None if history is None else _array(history, len(history)),
        curve=_decode_curve(data.get("cross_validation")),
        **saved,
    )


def _decode_curve(data: Json | None) -> Curve | None:
    if data is None:
        return None
    saved, size = _fields(data, chosen=int, folds=int, rows=int), len(data["alphas"])
    _check(0 <= saved["chosen"] < size, "choice of alpha")
    alphas, errors, std_errors = (_array(data[name], size) for name in Curve._fields[:3])
    return Curve(alphas, errors, std_errors, **saved)


def _check(condition: object, what: str) -> None:
    if not condition:
        raise GramfitError(f"Its {what} is wrong.")


def _fields(data: Json, **kinds: Any) -> Json:
    """The named entries, each of its kind."""
    for name, kind in kinds.items():
        _check(isinstance(data[name], kind), f"entry {name!r}")
    return {name: data[name] for name in kinds}


def _texts(values: Any) -> tuple[str, ...] | None:
    _check(values is None or all(isinstance(value, str) for value in values), "list of texts")
    return None if values is None else tuple(values)


def _array(values: Any, *shape: int) -> np.ndarray:
    array = np.array(values, dtype=float).reshape(shape)
    _check(min(shape) >= 0 and np.isfinite(array).all(), "list of numbers")
    return array
