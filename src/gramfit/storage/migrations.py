"""From the model of each released format to that of the next."""

from collections.abc import Callable

from gramfit.core.documents import Json, items


def _from_version_1(model: Json) -> Json:
    options = model["options"]
    counts = model["sandwich"] or {"lags": options["lags"], "clusters": None}
    covariance = {
        "name": options["errors"],
        "column": options["cluster"],
        "lags": counts["lags"],
        "clusters": counts["clusters"],
    }
    added: Json = {
        "columns": {"zoned": []},
        "options": {"covariance": covariance},
        "sandwich": {"blind": None},
    }
    if model["formula"]:
        from gramfit.design.formula.saved import readings_in_notes

        notes = items(model["notes"], str)
        added["formula"] = {"readings": readings_in_notes(model["formula"]["columns"], notes)}
    method = options["method"] or {"name": "least-squares"}
    solution = {"cross_validation": None, **model["solution"], "method": method}
    parts = {part: model[part] | more for part, more in added.items() if model[part]}
    return model | parts | {"solutions": [solution]}


MIGRATIONS: list[Callable[[Json], Json]] = [_from_version_1]
