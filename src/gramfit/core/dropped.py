"""The tally of the rows that a fit leaves out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from gramfit.core.errors import GramfitError


@dataclass(frozen=True)
class Dropped:
    """Rows left out. Each counts once: as excluded, else as weightless, else as missing."""

    missing: int = 0
    by_column: Mapping[str, int] = field(default_factory=dict)  # a row can be in several
    excluded: int = 0  # by `where`
    weightless: int = 0

    def merge(self, other: Dropped) -> Dropped:
        return Dropped(
            self.missing + other.missing,
            dict(Counter(self.by_column) + Counter(other.by_column)),
            self.excluded + other.excluded,
            self.weightless + other.weightless,
        )

    def no_rows_error(self) -> GramfitError:
        """The error for when these were all the rows."""
        worst = sorted(self.by_column.items(), key=lambda item: (-item[1], item[0]))
        columns = ", ".join(f"{count:,} in {name!r}" for name, count in worst[:8])
        causes = {
            f"with missing values ({columns}{', ...' * (len(worst) > 8)})": self.missing,
            "excluded by `where`": self.excluded,
            "of weight zero": self.weightless,
        }
        found = [f"{n:,} row{'s' * (n > 1)} {cause}" for cause, n in causes.items() if n]
        if not found:
            return GramfitError("The data has no rows.")
        advice = " Leave out the emptiest columns, or fill them in." * bool(self.missing)
        return GramfitError(f"No rows are left to fit: {'; '.join(found)}.{advice}")
