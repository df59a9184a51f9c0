"""From the model of each released format to that of the next."""

from collections.abc import Callable, Iterable, Sequence

from gramfit.core.documents import Json, items

_VERSION_1_PHRASES: dict[str, Json] = {
    "is in percent": {"unit": "%", "ceiling": 1.0},
    "(1.234 is 1234)": {"mark": ","},
    "(1,234 is 1234)": {"mark": "."},
    "read day first": {"order": "dmy"},
    "read month first": {"order": "mdy"},
    "read year first": {"order": "ymd"},
}


def _from_version_1(model: Json) -> Json:
    options = model["options"]
    counts = model["sandwich"] or {"lags": options["lags"], "clusters": None}
    covariance = {
        "name": options["errors"],
        "columns": [options["cluster"] or "cluster"],
        "lags": counts["lags"],
        "clusters": [] if counts["clusters"] is None else [counts["clusters"]],
    }
    added: Json = {
        "columns": {"zoned": []},
        "options": {"covariance": covariance},
        "sandwich": {"blind": None},
    }
    if model["formula"]:
        notes = items(model["notes"], str)
        added["formula"] = {"readings": _readings_in_notes(model["formula"]["columns"], notes)}
    method = options["method"] or {"name": "least-squares"}
    solution = {"cross_validation": None, **model["solution"], "method": method}
    parts = {part: model[part] | more for part, more in added.items() if model[part]}
    return model | parts | {"solutions": [solution]}


def _readings_in_notes(columns: Iterable[str], notes: Sequence[str]) -> dict[str, Json]:
    """Version 1 kept how each column was read only as sentences for the summary."""
    readings: dict[str, Json] = {}
    for name in columns:
        said = " ".join(note for note in notes if note.startswith(f"{name!r} "))
        for phrase, fields in _VERSION_1_PHRASES.items():
            if phrase in said:
                readings.setdefault(name, {}).update(fields)
    return readings


MIGRATIONS: list[Callable[[Json], Json]] = [_from_version_1]
