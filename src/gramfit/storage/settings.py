"""The saved form of an estimator of either sort: its name in a registry, and its fields."""

from dataclasses import fields
from typing import TypeVar

from gramfit.core.documents import Json
from gramfit.estimators.base import Settings

S = TypeVar("S", bound=Settings)


def encode_settings(name: str, settings: Settings) -> Json:
    return {"name": name, **vars(settings)}


def decode_settings(kind: type[S], data: Json) -> S:
    """Each kind checks its own settings. One that a file lacks has its default."""
    return kind(**{each.name: data[each.name] for each in fields(kind) if each.name in data})
