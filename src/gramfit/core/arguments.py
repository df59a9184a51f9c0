"""Checks of arguments. Each returns the value in Python's own type, or says what is allowed."""

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import TypeVar

from gramfit.core.errors import GramfitError, listing

T = TypeVar("T")


def whole_number(name: str, value: object, least: int, most: float = math.inf) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limits = f", {least} or more" if most == math.inf else f" from {least} to {most:,}"
        raise _refusal(name, value, f"a whole number{limits}")
    return int(value)


def non_negative(name: str, value: object) -> float:
    return _number(name, value, 0.0, math.inf, "a finite number, 0 or more")


def positive(name: str, value: object) -> float:
    return _number(name, value, math.ulp(0.0), math.inf, "a finite number above 0")


def fraction(name: str, value: object) -> float:
    return _number(name, value, 0.0, 1.0, "a number from 0 to 1")


def flag(name: str, value: object) -> bool:
    """True or False, Python's or NumPy's, or else 1 or 0."""
    if isinstance(value, bool):
        return value
    is_numpy_bool = getattr(value, "dtype", None) == "bool" and getattr(value, "ndim", None) == 0
    if not (is_numpy_bool or isinstance(value, Integral)) or value not in (0, 1):
        raise _refusal(name, value, "True or False")
    return bool(value)


def choice(name: str, value: object, choices: Sequence[T]) -> T:
    if not isinstance(value, (str, Integral)) or value not in choices:
        raise _refusal(name, value, f"one of {listing(choices)}")
    return choices[choices.index(value)]


def _number(name: str, value: object, least: float, most: float, rule: str) -> float:
    is_real = isinstance(value, Real | Decimal) and not isinstance(value, bool)
    number = float(value) if is_real and abs(value) < 1e308 else math.nan  # type: ignore[arg-type]
    if not least <= number <= most:
        raise _refusal(name, value, rule)
    return number


def _refusal(name: str, value: object, rule: str) -> GramfitError:
    return GramfitError(f"{name} must be {rule}, not {value!r:.80}.")
