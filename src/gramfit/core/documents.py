"""Checks of all that is read from a saved model, since kernels trust their arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError

Json = dict[str, Any]
JsonType = type | None  # None stands for JSON's null


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Around the reading of a document: a failed check or a missing part becomes one message."""
    try:
        yield
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = error if isinstance(error, GramfitError) else "A part is missing or malformed."
        raise GramfitError(f"{name} is damaged. {cause} Restore it, or fit again.") from None


def require(holds: object, what: str) -> None:
    if not holds:
        raise GramfitError(f"Its {what} is wrong.")


def typed(value: Any, *kinds: JsonType) -> Any:
    """The value, which must be of one of these types exactly: true is no number."""
    require((None if value is None else type(value)) in kinds, f"value {value!r:.40}")
    if isinstance(value, str):
        value.encode()  # JSON can spell half a surrogate pair, which Polars can't hold
    return value


def items(values: Any, *kinds: JsonType) -> tuple[Any, ...]:
    return tuple(typed(value, *kinds) for value in typed(values, list, tuple))


def entries(data: Any, **kinds: JsonType | tuple[JsonType, ...]) -> Json:
    """The named entries of an object, each of its kind or kinds."""
    typed(data, dict)
    return {
        name: typed(data[name], *(kind if isinstance(kind, tuple) else (kind,)))
        for name, kind in kinds.items()
    }


def array(values: Any, *shape: int) -> np.ndarray:
    """A new array of finite numbers."""
    numbers = np.array(values, dtype=float).reshape(shape)
    require(min(shape) >= 0 and np.isfinite(numbers).all(), "list of numbers")
    return numbers
