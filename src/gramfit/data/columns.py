"""Matching the names that a formula uses to the names that a table has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gramfit.core.errors import GramfitError, MissingColumn, listing, suggestion
from gramfit.core.tables import Reading, fold


class Request(NamedTuple):
    """The columns that are asked of a table, and how to read them."""

    names: Sequence[str]
    everything: bool = False  # all the other columns too
    text: Sequence[str] = ()  # in files, text whatever they look like
    factors: Sequence[str] = ()  # text, in frames too, if they mix numbers and words
    numbers: Sequence[str] = ()  # the number in each cell, whatever stands around it
    keep_blank: bool = False  # a file's blank rows keep their place
    fitted: Mapping[str, Reading] = {}  # how a model read these columns when it was fitted
    fitted_na_values: Sequence[str] | None = None  # and its words for a missing value
    optional: Sequence[str] = ()  # read too, if the table has them
    dates: Sequence[str] = ()  # they stand in date(), so the summary needn't suggest it

    @property
    def takes_all(self) -> bool:
        """Whether every column is of use. Predictions come with a copy of the rows."""
        return self.everything or self.keep_blank


def choose(labels: Sequence[str], request: Request, place: str) -> dict[str, int]:
    """The positions of the requested columns, in order, under the names that were asked for."""
    exact: dict[str, list[int]] = {}
    for position, label in enumerate(labels):
        exact.setdefault(label, []).append(position)
    asked: dict[int, str] = {}
    names = dict.fromkeys([*request.names, *request.optional])
    for name in sorted(names, key=lambda name: name not in exact):
        found = exact.get(name) or [
            position
            for position, label in enumerate(labels)
            if fold(label) == fold(name) and position not in asked
        ]
        if not found and name not in request.names:
            continue
        if not found:
            raise absent(name, labels, place)
        if len(found) > 1:
            raise _repeated(name, [labels[position] for position in found], place)
        asked[found[0]] = name
    positions = range(len(labels)) if request.everything else sorted(asked)
    chosen: dict[str, int] = {}
    for position in positions:
        name = asked.get(position, labels[position])
        if chosen.setdefault(name, position) != position:
            raise _repeated(name, [name, name], place)
    return chosen


def as_term(name: str) -> str:
    """A column's name as a formula has it."""
    return name if name.isidentifier() else f"`{name}`"


def distinct(labels: Sequence[str]) -> list[str]:
    """Labels that a frame can hold: a repeated one gets its position added."""
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else f"{label} (column {position + 1})"
        for position, label in enumerate(labels)
    ]


def absent(name: str, labels: Sequence[str], place: str) -> GramfitError:
    """The error for a name that matches no column."""
    advice = suggestion(name, labels) or f" Its columns are {listing(labels, 20) or 'none'}."
    return MissingColumn(f"There is no column {name!r} in {place}.{advice}", name)


def _repeated(name: str, labels: Sequence[str], place: str) -> GramfitError:
    return GramfitError(
        f"More than one column of {place} could be {name!r}: {listing(labels)}. Rename one of them"
        + ("." if place == "the data" else ", or name all the columns with names= (--names).")
    )
