"""Where a table starts in a file or sheet: its header, of one or more rows."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from gramfit.core.errors import GramfitError, MissingColumn, suggestion
from gramfit.core.tables import fold
from gramfit.data.columns import absent
from gramfit.data.files.cells.missing import ERROR_CELL, is_missing
from gramfit.data.files.layout.comments import REMARK, Comments, find_comments
from gramfit.data.options import ReadOptions, hint
from gramfit.data.table import UNNAMED

HEAD_ROWS = 300  # the header is looked for among this many
_BODY_ROWS = 50  # and compared with this many below it
_NUMBER = re.compile(r"[-+]?[0-9.,]*[0-9][0-9.,]*([eE][-+]?[0-9]+)?")
# A value is a number, a date or a truth, in whatever dress. Python and Polars both read this.
VALUE = re.compile(r"(?i)^\W*(?:\d|(?:inf|infinity|true|false)\s*$)")

Grid = Sequence[Sequence[str]]  # rows of trimmed cells


class Header(NamedTuple):
    """The names of the columns, and the shape of the rows below them."""

    row: int  # the first of its rows; -1 if the names were given
    last_row: int  # the body starts below this one
    labels: Sequence[str]  # blank for a column that has no name
    filled: frozenset[int]  # the columns that have a name, or a value in the first rows
    valued: tuple[int, ...]  # the columns that hold values, rather than text
    fields: frozenset[int]  # how many fields a row may have; those past the labels are blank
    comments: Comments
    fits: bool  # as wide as the rows below
    row_names: bool  # it is one name short, so the first field is taken to name the row

    def named(self) -> dict[int, str]:
        """A label for each column that holds anything."""
        return {at: self.labels[at] or f"(column {at + 1})" for at in sorted(self.filled)}

    def is_index(self, position: int) -> bool:
        return bool(UNNAMED.fullmatch(self.labels[position]))


def plain_header(labels: Sequence[str]) -> Header:
    """For cells whose names are known without a search, such as the keys of JSON objects."""
    filled, fields = frozenset(range(len(labels))), frozenset({len(labels)})
    return Header(0, 0, labels, filled, (), fields, Comments(REMARK, REMARK), True, False)


def find_header(
    rows: Grid, names: Sequence[str], options: ReadOptions, row_names: bool = False
) -> Header | None:
    """The first header that has all the names and fits the rows below; else the first with them.

    `row_names` allows the rows to have one more field than the header, as R writes them.
    """
    if options.names:
        header = _header([options.names, *rows], 0, set(), options)
        return header._replace(row=-1, last_row=header.last_row - 1)
    wanted = {fold(name) for name in names if not re.fullmatch(r"\(column \d+\)", name)}
    misfit = None
    for at in _candidates(rows, wanted):
        if misfit and has_data(misfit, rows[:at]):
            break
        header = _header(rows, at, wanted, options, row_names)
        if wanted <= set(map(fold, header.labels)):
            if header.fits:
                return header
            misfit = misfit or header
    return misfit


def no_header(
    grids: Iterable[Grid], names: Sequence[str], options: ReadOptions, place: str
) -> GramfitError:
    """Why no row has all the names, under any separator or on any sheet."""
    wanted = {fold(name) for name in names}
    if options.lines:
        place = f"lines {options.lines} of {place}"

    def likeness(candidate: tuple[Grid, int]) -> tuple[int, bool, int]:
        rows, at = candidate
        fits = len(rows[at]) > 1 and _header(rows, at, None, options, row_names=True).fits
        return len(wanted.intersection(map(fold, rows[at]))), fits, -at

    candidates = [
        (rows, at)
        for rows in grids
        for at, row in enumerate(rows)
        if any(row) and (not row[0].startswith("#") or wanted.intersection(map(fold, row)))
    ]
    if not candidates:
        return MissingColumn(f"There is no data in {place}: it is empty.")
    best = max(candidates, key=likeness)
    cells = [cell for cell in best[0][best[1]] if cell]
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
    lacking = [name for name in names if fold(name) not in map(fold, cells)]
    if lacking and (likeness(best)[0] or not numbers):
        error = absent(lacking[0], cells, place)
        if len(cells) > 1:
            return error
        return MissingColumn(f"{error} If these are several, pass separator= (--separator).")
    example = ",".join(f"x{at + 1}" for at in range(min(len(cells), 3)))
    return MissingColumn(
        (f"There is no column {lacking[0]!r}.{suggestion(lacking[0], cells)} " if lacking else "")
        + f"It seems that {place} has no header: its first row is {', '.join(cells)[:200]}. "
        + ("Include the header's line, or name" if options.lines else "Name")
        + f" all the columns in order, as in {hint('names', example)}."
    )


def has_data(header: Header, rows: Grid) -> bool:
    """Whether data follows. If so it is no title, and a later table mustn't take its place."""
    named, below = sum(map(bool, header.labels)), rows[header.last_row + 1 :]
    return named > 1 and any(
        len(row) in header.fields and 2 * count_values(row) >= named for row in below
    )


def has_value(cells: Iterable[str]) -> bool:
    return any(map(VALUE.match, cells))


def count_values(cells: Iterable[str]) -> int:
    return len(list(filter(VALUE.match, cells)))


def is_word(cells: pl.Series, options: ReadOptions) -> pl.Series:
    """Which trimmed cells are neither values nor missing."""
    other = cells.str.contains(f"{VALUE.pattern}|^{ERROR_CELL}$") | is_missing(cells, None)
    return ~(other | cells.is_in(list(options.na_values or ()))).fill_null(True)


def misplaced_words(row: Sequence[str], valued: Iterable[int], options: ReadOptions) -> list[int]:
    """The columns of values in which this row has a word."""
    places = [at for at in valued if at < len(row) and row[at] and not VALUE.match(row[at])]
    if not places:
        return []
    return list(itertools.compress(places, is_word(pl.Series([row[at] for at in places]), options)))


def _candidates(rows: Grid, wanted: set[str]) -> Iterator[int]:
    """The rows with all the names; then those with some, as the next rows may have the rest."""
    partial = []
    for at, row in enumerate(rows):
        if not any(row):
            continue
        if not wanted and all(_NUMBER.fullmatch(cell) for cell in row if cell):
            return
        found = wanted.intersection(map(fold, row))
        if found == wanted:
            yield at
        elif found:
            partial.append(at)
    yield from partial


def _header(
    rows: Grid, at: int, wanted: set[str] | None, options: ReadOptions, row_names: bool = False
) -> Header:
    """The header that starts at this row. Without `wanted`, only that row is judged."""
    labels = list(rows[at])
    places, comments = _sample_below(rows, at, options)
    body = _first_rows(rows, places) or [labels]
    widths = Counter(map(len, body))
    usual = max(widths, key=lambda width: (widths[width], width == len(labels)))
    valued = () if wanted is None else _valued_columns([row for row in body if len(row) == usual])
    depth = _more_header_rows(labels, [rows[i] for i in places], valued, usual, options)
    more, body = [rows[i] for i in places[:depth]], body[depth:] or [labels]
    last_row = places[depth - 1] if depth else at

    if labels[0] == "#" and usual == len(labels) - 1:  # NumPy's savetxt, with spaces
        del labels[0]
    row_names = row_names and usual == len(labels) + 1 and _has_row_names(body, len(labels))
    if row_names:
        labels.insert(0, "")
    # A title may be padded with separators to the width of the table.
    named, values = sum(map(bool, labels)), max(len(row) - row.count("") for row in body)
    full = 2 * named > values or (not labels[0] and named == values - 1)
    labels = _completed(labels, more, wanted or set())
    filled = frozenset(
        position
        for position, label in enumerate(labels)
        if label or _is_used(position, rows, _uncommented(rows, last_row + 1, comments.start))
    )
    width = max(filled) + 1
    padded = usual >= width and not any(any(row[width:]) for row in body if len(row) == usual)
    # A name that is merged with the cell above it shows that the header starts there.
    merged = at > 0 and any(a == b != "" for a, b in zip(rows[at - 1], labels, strict=False))
    fields = frozenset({width, len(labels), usual if padded else width})
    return Header(
        row=at - merged,
        last_row=last_row,
        labels=labels[:width],
        filled=filled,
        valued=tuple(position for position in valued if position < width),
        fields=fields,
        comments=comments._replace(kept=fields) if options.comments == "keep" else comments,
        fits=padded and full,
        row_names=row_names,
    )


def _uncommented(rows: Grid, start: int, comment: re.Pattern[str]) -> Iterator[int]:
    """The places of the rows from `start` on that are neither blank nor comments."""
    for at in range(start, len(rows)):
        row = rows[at]
        if any(row) and not (row[0].startswith("#") and comment.match(row[0])):
            yield at


def _sample_below(rows: Grid, at: int, options: ReadOptions) -> tuple[list[int], Comments]:
    """The places of the first rows below a header, and how the comments among them start."""
    places = list(itertools.islice(_uncommented(rows, at + 1, REMARK), _BODY_ROWS))
    width = len(rows[at])
    firsts = [row[0] for row in _first_rows(rows, places) if len(row) == width and row[0]]
    comments = find_comments(firsts, options.comments)
    if any(rows[i][0].startswith("#") for i in places):
        places = list(itertools.islice(_uncommented(rows, at + 1, comments.start), _BODY_ROWS))
    return places, comments


def _is_used(position: int, rows: Grid, places: Iterable[int]) -> bool:
    return any(position < len(rows[at]) and rows[at][position] for at in places)


def _first_rows(rows: Grid, places: Sequence[int]) -> Grid:
    """Some rows to judge the table by. Words after a gap may start a footer or another table."""
    sample: list[Sequence[str]] = []
    seen = False
    for at in places:
        if seen and not any(rows[at - 1]) and not has_value(rows[at]):
            break
        seen = seen or has_value(rows[at])
        sample.append(rows[at])
    return sample


def _valued_columns(body: Grid) -> tuple[int, ...]:
    """The columns that hold mostly values, in the rows that have any."""
    columns = zip(*filter(has_value, body), strict=True)
    filled = (list(filter(None, column)) for column in columns)
    return tuple(at for at, cells in enumerate(filled) if _mostly_values(cells))


def _mostly_values(cells: Sequence[str]) -> bool:
    values = filter(VALUE.match, cells)  # they are counted only until they are over half
    return any(itertools.islice(values, len(cells) // 2, None))


def _more_header_rows(
    labels: Sequence[str], below: Grid, valued: Sequence[int], width: int, options: ReadOptions
) -> int:
    """How many rows below the names hold units, questions or other names, and no data.

    Such a row has no value, and has words where the rest have values. One such word beside
    ordinary text is more likely a damaged cell, unless `names` says to expect a header.
    """
    depth = 0
    for row in below:
        words = [] if has_value(row) else misplaced_words(row, valued, options)
        if options.names:
            titled = len(row) < width and valued and not has_value(row)
            belongs = bool(words or titled) or list(map(fold, row)) == list(map(fold, labels))
        else:
            alone = len(row) != width or sum(map(bool, row)) == 1 < width
            belongs = len(words) >= (1 if alone else 2)
        if not belongs:
            break
        depth += 1
    return depth


def _completed(labels: Sequence[str], more: Grid, wanted: set[str]) -> list[str]:
    """Each column's name: that of the first row, unless it is blank or a later one is wanted."""
    labels = list(labels)
    for row in more:
        lacking = wanted - set(map(fold, labels))
        for at, cell in enumerate(row if len(row) == len(labels) else ()):
            unnamed = not labels[at] and at > 0  # pandas names its index in a row of its own
            if unnamed or (fold(cell) in lacking and fold(labels[at]) not in wanted):
                labels[at] = cell
    return labels


def _has_row_names(body: Grid, width: int) -> bool:
    firsts = [row[0] for row in body]
    measured = any(_NUMBER.fullmatch(cell) and not cell.isdigit() for cell in firsts)
    last_is_used = any(any(row[width:]) for row in body)
    return last_is_used and not measured and all(firsts) and len(set(firsts)) == len(firsts)
