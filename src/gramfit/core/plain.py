"""NumPy's scalars as Python's own."""

import math
from typing import Any


def plain(value: Any) -> Any:
    """Python's own value for NumPy's, and None for NaN."""
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and math.isnan(value) else value
