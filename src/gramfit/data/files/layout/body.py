"""Which rows below a header are the table's, in text files and sheets alike.

The body ends at a row that can't be one of its own, if what follows is a footer (notes, and no
more data) or another table. A damaged row with data below it is neither. It stays in the body,
where it is an error, so that good rows never vanish. What may be either is an error too.
"""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, warn
from gramfit.core.tables import fold
from gramfit.data.files.layout.comments import REMARK
from gramfit.data.files.layout.header import (
    Grid,
    Header,
    count_values,
    has_value,
    is_word,
    misplaced_words,
)
from gramfit.data.options import ReadOptions, hint, line_range

NEARBY_ROWS = 20  # how far to look for the last row of values, or for the form of a table
_LONGEST_FOOTER = 1000
_NOTE = re.compile(r"(?i)^(?:[*†©]|\(c\) |copyright\b|[^\W\d][\w ]{0,30}:(?:\s|$))")
_PROSE = re.compile(r"[^\W\d]{2}\W*\s.*[^\W\d]{2}")
_PERIOD = re.compile(r"(00?[-/]){0,2}0000(00){0,2}([-/]00?){0,2}")  # with every digit as 0
_UNSPLIT = re.compile(r"[,;\t|]-?\d")  # a row of data that has another separator


class Records(NamedTuple):
    """Neighbouring rows below the header. Each array has one value for each."""

    lines: np.ndarray  # in the file or sheet, from 1
    blank: np.ndarray
    comment: np.ndarray
    lone: np.ndarray  # nothing follows the first cell
    ragged: np.ndarray  # too many or too few fields
    text_of: Callable[[np.ndarray], pl.DataFrame]  # the cells of these rows
    cells_from: Callable[[int], Iterable[Sequence[str]]]  # from this row to the end of the file


@dataclass
class Body:
    """One pass over the rows below a header."""

    header: Header
    options: ReadOptions
    locate: Callable[[int], str]  # a line's number -> "line 7 of a.csv"
    every_row: bool = False  # each gets a prediction, so none is taken for a note on a guess
    last_line: int = 0
    comments: int = 0
    ended: bool = False  # above the end of the file

    def take(self, rows: Records) -> np.ndarray:
        """Which of the next rows lie in the body and are no comments. Blank ones are among them."""
        inside, used = ~rows.comment, ~rows.comment & ~rows.blank
        if (end := self._end(rows, used)) is not None:
            self.ended, used[end:] = True, False
            inside[np.flatnonzero(used).max(initial=-1) + 1 :] = False
        self.comments += int(rows.comment[:end].sum())
        self.last_line = int(rows.lines[used].max(initial=self.last_line))
        return inside

    def _end(self, rows: Records, used: np.ndarray) -> int | None:
        last_given = self.options.lines and not self.options.lines.rstrip().endswith(":")
        if last_given or len(self.header.labels) == 1:
            return None
        after_gap = np.append(False, ~used[:-1])
        for at in self._suspects(rows, used, after_gap):
            if not (self.last_line or used[:at].any()):
                continue
            if self._ends_at(rows, at, after_gap[at]):
                return at
            if rows.ragged[at]:
                break
        return None

    def _suspects(self, rows: Records, used: np.ndarray, after_gap: np.ndarray) -> list[int]:
        """The few rows that deserve a closer look, found without a loop over the rest."""
        at = np.flatnonzero(used & (after_gap | rows.lone | rows.ragged))
        if not len(at):
            return []

        text = rows.text_of(at)

        def cells(position: int) -> pl.Series:
            return text.to_series(position).fill_null("").str.strip_chars()

        first = cells(0)
        caption = first.str.contains(_NOTE.pattern).to_numpy() | after_gap[at]
        caption |= first.str.contains(_PROSE.pattern).to_numpy() & (0 in self.header.valued)
        again = ((first == self.header.labels[0]) & (first != "")).to_numpy()
        suspect = rows.ragged[at] | (rows.lone[at] & caption) | again
        for position in self.header.valued[:2]:
            suspect |= is_word(cells(position), self.options).to_numpy()
        return list(at[suspect])

    def _ends_at(self, rows: Records, at: int, after_gap: bool) -> bool:
        following = (row for row in rows.cells_from(at) if self._is_used(row))
        other: list[Sequence[str]] = []
        for row in following:
            if self._is_data(row) or len(other) == _LONGEST_FOOTER:
                break
            other.append(row)
        else:
            footer = bool(other) and self._is_footer(other, after_gap)
            set_apart = footer and after_gap and _is_prose(other[0])
            if footer and self.every_row and self._fits(other[0]) and not set_apart:
                raise self._row_or_note(other[0], int(rows.lines[at]))
            return footer
        if not (after_gap and any(map(self._is_foreign, other))):
            return False
        nearby = np.flatnonzero(~(rows.blank | rows.comment)[:at])[-NEARBY_ROWS:]
        above = rows.text_of(nearby).to_series(0).drop_nulls() if len(nearby) else ()
        below = [row, *itertools.takewhile(has_value, itertools.islice(following, NEARBY_ROWS))]
        keys = [each[0] for each in below]
        if _other_periods(above, keys) or any(
            self._is_other_header(each, below, captioned=i > 0) for i, each in enumerate(other)
        ):
            return True
        # A caption or a repeated header may as well start a section or a page of this table.
        line, start = int(rows.lines[at]), line_range(self.options.lines).start
        text = ", ".join(filter(None, other[0]))[:60]
        raise GramfitError(
            f"There is {text!r} in {self.locate(line)}, with more rows "
            f"below it. If they are another table, pass {hint('lines', f'{start}:{line - 1}')}. "
            "If they belong to this one, delete what parts them, or start its rows with '# '."
        )

    def _row_or_note(self, row: Sequence[str], line: int) -> GramfitError:
        start = line_range(self.options.lines).start
        return GramfitError(
            f"The row in {self.locate(line)} starts with {row[0][:60]!r}, so it may be data or a "
            f"footnote. To leave it out, pass {hint('lines', f'{start}:{line - 1}')}. To predict "
            "for it, give the table's last line there instead."
        )

    def _is_used(self, row: Sequence[str]) -> bool:
        return any(row) and not self.header.comments.is_comment(row)

    def _fits(self, row: Sequence[str]) -> bool:
        return len(row) in self.header.fields and not any(row[len(self.header.labels) :])

    def _is_foreign(self, row: Sequence[str]) -> bool:
        """Whether it can't be a row of the table, even with one damaged cell."""
        if not self._fits(row) or self._repeats_header(row):
            return True
        if _is_lone(row) and (_NOTE.match(row[0]) or (_is_prose(row) and 0 in self.header.valued)):
            return True
        words = misplaced_words(row, self.header.valued, self.options)
        return len(words) >= (1 if _is_lone(row) or _NOTE.match(row[0]) else 2)

    def _is_data(self, row: Sequence[str]) -> bool:
        """Whether it is a row of data, whole or damaged."""
        if self._repeats_header(row):
            return False
        if not self._is_foreign(row):
            return not _is_lone(row) or has_value(row)
        values = count_values(row)
        if _NOTE.match(" ".join(row)):
            return values > 1 and self._fits(row)
        if _is_lone(row) and _is_prose(row):
            return bool(_UNSPLIT.search(row[0]))
        wordy = 0 in self.header.valued and not has_value(row[:1]) and 2 * values < len(row)
        return values > 0 and not (wordy and not self._fits(row))

    def _repeats_header(self, row: Sequence[str]) -> bool:
        labels = self.header.labels
        return list(map(fold, row[: len(labels)])) == list(map(fold, labels))

    def _is_other_header(self, row: Sequence[str], below: Grid, captioned: bool) -> bool:
        """Whether it surely heads another table. Any row of words may be a damaged one."""
        if _is_lone(row) or _NOTE.match(row[0]) or len(row) != len(below[0]):
            return False
        if not any(map(self._fits, below)):
            return True
        names = {fold(cell) for cell in row if cell}
        known = names & set(map(fold, self.header.labels))
        return captioned and bool(known) and known != names

    def _is_footer(self, rows: Grid, after_gap: bool) -> bool:
        """Whether rows without data are notes, rather than a last row that was cut short."""
        first = rows[0]
        if not self._is_foreign(first):
            return False
        if _NOTE.match(" ".join(first)):
            return True
        if after_gap:
            return any(_is_prose(row if self._fits(row) else [" ".join(row)]) for row in rows)
        return _is_lone(first) and _is_prose(first) and 0 in self.header.valued


def notes(body: Body, head: Grid, lines: Sequence[int], unit: str, place: str) -> tuple[str, ...]:
    """What the summary says of the table's place, if anything was left outside.

    `head` has the first rows, and `lines` the line on which each starts.
    """
    header, place, said = body.header, os.path.basename(place), []
    top = max(header.row, 0)
    if body.last_line and (body.ended or body.options.lines or any(map(any, head[:top]))):
        advice = "" if body.options.lines else " To choose others, pass lines= (--lines)."
        said.append(f"The table is {unit}s {lines[top]} to {body.last_line} of {place}.{advice}")
    for at in range(header.row + 1, header.last_row + 1):
        if any(head[at]) and not header.comments.start.match(head[at][0]):
            text = ", ".join(filter(None, head[at]))[:60]
            said.append(f"{unit.title()} {lines[at]} of {place} is read as a header: {text!r}.")
    if body.comments:
        count = f"1 {unit} starts" if body.comments == 1 else f"{body.comments:,} {unit}s start"
        said.append(f"In {place}, {count} with #: such comments are skipped.")
    if header.row_names:
        said.append(
            f"The header of {place} is one name short, so the first field of each row is taken "
            "for the row's name. If it is data, name all the columns with names= (--names)."
        )
    return tuple(said)


def for_predictions(header: Header, options: ReadOptions, last_place: str) -> Header:
    """Predictions are matched to the rows by position, so no row is skipped on a guess."""
    if header.last_row > header.row and not options.names:
        names = ",".join(label or f"x{at + 1}" for at, label in enumerate(header.labels))
        raise GramfitError(
            f"There are words in {last_place}, where the rows below have values. If it is data, "
            "correct it or list the words in na_values (--na-values). If it is part of the "
            f"header, pass {hint('names', names)}."
        )
    if options.comments:
        return header
    return header._replace(comments=header.comments._replace(certain=REMARK, doubted=header.fields))


def warn_of_omissions(body: Body, said: Sequence[str]) -> None:
    """Predictions have no summary to say that notes or another table were left out."""
    if said and (body.ended or (body.comments and not body.options.comments)):
        warn("Not every line gets a prediction. " + " ".join(said))


def last_label(upward: Iterable[Sequence[str]]) -> str:
    """The first cell of the last row of values, which footnotes may follow."""
    rows = ([cell for cell in row if cell] for row in upward)
    return next((cells[0] for cells in rows if len(cells) > 1), "")


def _is_lone(row: Sequence[str]) -> bool:
    return not any(row[1:])


def _is_prose(row: Sequence[str]) -> bool:
    return any(map(_PROSE.search, row))


def _other_periods(above: Iterable[str], below: Iterable[str]) -> bool:
    """Whether the first column changes from one kind of period to another, as 202012 to 2019."""
    before, after = (
        {re.sub(r"\d", "0", key.strip()) for key in keys if key} for keys in (above, below)
    )
    periods = all(_PERIOD.fullmatch(form) for form in before | after)
    if not periods or len(before) != 1 or len(after) != 1:
        return False
    return abs(len(before.pop()) - len(after.pop())) > 1  # 9999 to 10000 is only counting on
