"""Columns of values as columns of text for people to read."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from gramfit.core.plain import plain

Value = Any  # a number, text, a date or None: only the column's name tells which
Columns = Mapping[str, Iterable[Value]]  # lists, NumPy arrays or Polars series

_WHOLE_PART = re.compile(r"[^.e*)]*")


class RoundedColumn(NamedTuple):
    """Rounded cells, not yet escaped. An undefined value is an empty cell."""

    name: str
    cells: list[str]
    numeric: bool


def plain_columns(columns: Columns) -> dict[str, list[Value]]:
    """Each cell as Python's own number, text or date, or None."""
    return {name: [plain(value) for value in values] for name, values in columns.items()}


def rounded_column(name: str, values: Sequence[Value]) -> RoundedColumn:
    """Round plain values. The name picks out the statistics that have a custom of their own."""
    if not all(value is None or type(value) in (int, float) for value in values):
        return RoundedColumn(name, ["" if value is None else str(value) for value in values], False)
    cells = [_number(name, value) for value in values]
    # Final zeros are dropped only if nothing was rounded away: 1.00000 is not 1.
    exact = all(
        math.isclose(float(cell.lstrip("<")), value, rel_tol=1e-14)
        for cell, value in zip(cells, values, strict=True)
        if cell
    )
    return RoundedColumn(name, _without_shared_zeros(cells) if exact else cells, True)


def rounded(name: str, value: float) -> str:
    """One value that stands alone."""
    if isinstance(value, int) or (value.is_integer() and 1 < value < 1e15):
        return f"{int(value):,}"
    return rounded_column(name, [value]).cells[0]


def at_point(number: str) -> tuple[str, str]:
    """What comes before the decimal point, or the place for one, and the rest."""
    point = match.end() if (match := _WHOLE_PART.match(number)) else 0
    return number[:point], number[point:]


def aligned(cells: Sequence[str]) -> list[str]:
    """Pad numbers to one width, with their decimal points in line."""
    halves = [at_point(cell) for cell in cells]
    before = max((len(whole) for whole, _ in halves), default=0)
    after = max((len(rest) for _, rest in halves), default=0)
    return [whole.rjust(before) + rest.ljust(after) for whole, rest in halves]


def _number(name: str, value: float | None) -> str:
    if value is None:
        return ""
    if isinstance(value, int) or math.isinf(value):
        return str(value)
    if name in ("p_value", "f_p_value") and 0 <= value <= 1:
        if value < 1e-300:  # it may have underflowed, and no p-value is really zero
            return "<1e-300"
        return f"{value:.4f}" if value >= 1e-3 else f"{value:.1e}"
    if name == "t_value":
        return f"{value:z.2f}" if abs(value) < 1e6 else f"{value:.1e}"
    if name in ("log_likelihood", "aic", "bic"):  # only their differences mean anything
        return f"{value:z.2f}"
    if name.endswith("r_squared") and 0.9999 < value < 1:  # show where the nines end
        return f"{value:.{min(16, 2 - math.floor(math.log10(1 - value)))}f}"
    if value == 0:
        return "0"
    digits = 4 if name == "std_error" else 6
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:.{max(0, digits - 1 - exponent)}f}" if -5 < exponent < 7 else scientific


def _without_shared_zeros(cells: list[str]) -> list[str]:
    """0.500000 and 1.25000 become 0.50 and 1.25: keep the decimals that some cell needs."""
    parts = [re.fullmatch(r"(-?\d+)\.(\d+)(.*)", cell) for cell in cells]
    needed = max((len(part[2].rstrip("0")) for part in parts if part), default=0)
    return [
        f"{part[1]}.{part[2][:needed]}".rstrip(".") + part[3] if part else cell
        for cell, part in zip(cells, parts, strict=True)
    ]
