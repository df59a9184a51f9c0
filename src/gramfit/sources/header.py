"""Finding the header among the first rows of a file or sheet."""

import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Sequence
from typing import NamedTuple

from gramfit.errors import GramfitError, suggestion
from gramfit.sources.columns import absent
from gramfit.sources.options import hint
from gramfit.sources.table import UNNAMED
from gramfit.tables import fold

HEAD_ROWS = 300  # the header is looked for among this many
_BODY_ROWS = 50  # and compared with this many below it
_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
TAIL_ROWS = 20  # a total is looked for among this many
_TOTAL = re.compile(r"((grand |sub[- ]?)?totals?|sum):?", re.IGNORECASE)
_AVERAGE = re.compile(r"(average|mean|median):?", re.IGNORECASE)

Grid = Sequence[Sequence[str]]  # rows of trimmed cells


class Header(NamedTuple):
    """The names of the columns, and the shape of the rows below them."""

    row: int  # -1 if the names were given
    labels: Sequence[str]  # blank for a column that has no name
    filled: frozenset[int]  # the columns that have a name, or a value in the first rows
    fields: frozenset[int]  # how many fields a row may have; those past the labels are blank
    fits: bool = True  # as wide as the rows below

    def named(self) -> dict[int, str]:
        """A label for each column that holds anything."""
        return {at: self.labels[at] or f"(column {at + 1})" for at in sorted(self.filled)}

    def positions(self, names: Sequence[str]) -> set[int]:
        wanted = set(map(fold, names))
        return {at for at, label in enumerate(self.labels) if fold(label) in wanted}

    def is_index(self, position: int) -> bool:
        return bool(UNNAMED.fullmatch(self.labels[position]))


def find_header(rows: Grid, names: Sequence[str], row_names: bool = False) -> Header | None:
    """The first row that has all the names and fits the rows below; else the first with the names.

    `row_names` allows the rows to have one more field than the header, as R writes them.
    """
    wanted = {fold(name) for name in names if not re.fullmatch(r"\(column \d+\)", name)}
    misfit = None
    for at, row in enumerate(rows):
        if len(row) < len(wanted) or not any(row) or not wanted <= set(map(fold, row)):
            continue
        if not wanted and all(_NUMBER.fullmatch(cell) for cell in row if cell):
            break
        header = _header(rows, at, row_names)
        if header.fits:
            return header
        misfit = misfit or header
    return misfit


def given_header(rows: Grid, labels: Sequence[str]) -> Header:
    """The header of a file that has none."""
    header = _header([labels, *rows], 0, row_names=False)
    return header._replace(row=-1)


def no_header(grids: Iterable[Grid], names: Sequence[str], place: str) -> GramfitError:
    """Why no row has all the names, under any separator or on any sheet."""
    wanted = {fold(name) for name in names}

    def likeness(candidate: tuple[Grid, int]) -> tuple[int, bool, int]:
        rows, at = candidate
        fits = len(rows[at]) > 1 and _header(rows, at, row_names=True).fits
        return len(wanted.intersection(map(fold, rows[at]))), fits, -at

    candidates = [(rows, at) for rows in grids for at, row in enumerate(rows) if any(row)]
    if not candidates:
        return GramfitError(f"There is no data in {place}: it is empty.")
    best = max(candidates, key=likeness)
    cells = [cell for cell in best[0][best[1]] if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    lacking = [name for name in names if fold(name) not in map(fold, cells)]
    if lacking and (likeness(best)[0] or not numbers):
        error = absent(lacking[0], cells, place)
        if len(cells) > 1:
            return error
        return GramfitError(f"{error} If these are several, pass separator= (--separator).")
    example = ",".join(f"x{at + 1}" for at in range(min(len(cells), 3)))
    return GramfitError(
        (f"There is no column {lacking[0]!r}.{suggestion(lacking[0], cells)} " if lacking else "")
        + f"It seems that {place} has no header: its first row is {', '.join(cells)[:200]}. "
        f"Name all the columns in order, as in {hint('names', example)}."
    )


def refuse_total(
    tail: Grid,
    asked: Container[int],
    is_level: Callable[[str, int], bool],
    locate: Callable[[int], str],
) -> None:
    """Refuse a table whose last row, apart from footnotes, sums up the others.

    `is_level` tells whether a row's label is also used further up. In a column that was `asked`
    for by name, Average is a likely level too.
    """
    for at in reversed(range(len(tail))):
        cells = [cell for cell in tail[at] if cell]
        if len(cells) < 2:  # blank, or a footnote
            continue
        average = _AVERAGE.fullmatch(cells[0]) and tail[at].index(cells[0]) not in asked
        if (average or _TOTAL.fullmatch(cells[0])) and not is_level(cells[0], at):
            raise GramfitError(
                f"The last row of values, {locate(at)}, starts with {cells[0]!r}. A summary would "
                "count as one more observation: delete that row or, if it is none, rename it."
            )
        return


def _header(rows: Grid, at: int, row_names: bool) -> Header:
    labels = list(rows[at])
    below = [row for row in rows[at + 1 :] if any(row)]
    body = below[:_BODY_ROWS] or [labels]
    widths = Counter(map(len, body))
    usual = max(widths, key=lambda width: (widths[width], width == len(labels)))
    if labels[0] == "#" and usual == len(labels) - 1:  # NumPy's savetxt, with spaces
        del labels[0]
    elif row_names and usual == len(labels) + 1 and _has_row_names(body, len(labels)):
        labels.insert(0, "")
    filled = frozenset(
        position
        for position, label in enumerate(labels)
        if label or any(position < len(row) and row[position] for row in below)
    )
    width = max(filled) + 1
    padded = usual >= width and not any(any(row[width:]) for row in body if len(row) == usual)
    fields = frozenset({width, len(labels), usual if padded else width})
    # A title may be padded with separators to the width of the table.
    named, values = sum(map(bool, labels)), max(sum(map(bool, row)) for row in body)
    full = 2 * named > values or (not labels[0] and named == values - 1)
    return Header(at, labels[:width], filled, fields, padded and full)


def _has_row_names(body: Grid, width: int) -> bool:
    firsts = [row[0] for row in body]
    measured = any(_NUMBER.fullmatch(cell) and not cell.isdigit() for cell in firsts)
    last_is_used = any(any(row[width:]) for row in body)
    return last_is_used and not measured and all(firsts) and len(set(firsts)) == len(firsts)
