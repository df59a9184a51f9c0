"""Which rows that start with a # are comments, and which are data."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gramfit.core.errors import GramfitError
from gramfit.data.files.cells.missing import ERROR_CELL
from gramfit.data.options import hint

REMARK = re.compile(r"#(?=[ \x1f]|$)")  # a comment in any table
_ANY = re.compile(f"(?!{ERROR_CELL})#")
_NO_NUMBER_OR_COLOUR = re.compile(rf"(?!{ERROR_CELL}|#[0-9]|#[0-9a-fA-F]{{3,8}}\b)#")
_NUMBER_OR_DATE = re.compile(r"\W*\d\S*(?: [\d:.]+)?")
_NUMBERED_KEY = re.compile(r"(\D+)\d+")


class Comments(NamedTuple):
    """How a table's comments start."""

    start: re.Pattern[str]
    certain: re.Pattern[str]  # even if the rest looks like a row of the table
    kept: frozenset[int] = frozenset()  # a line of so many fields is data, however it starts
    doubted: frozenset[int] = frozenset()  # and one of so many may be

    def is_comment(self, row: Sequence[str]) -> bool:
        return bool(self.start.match(row[0])) and len(row) not in self.kept

    def may_be_data(self, row: Sequence[str], width: int) -> bool:
        """Whether a comment may as well be a row whose first cell is a value such as #tag."""
        whole = len(row) >= width and any(re.search(r"\d", cell) for cell in row[1:])
        return len(row) in self.doubted or (whole and not self.certain.match(row[0]))


def find_comments(first_column: Sequence[str], option: str | None) -> Comments:
    """A # starts a comment, unless it may start a cell of the first column, as in #12."""
    plain = [cell for cell in first_column if cell[0] != "#"]
    numbers = len(list(filter(_NUMBER_OR_DATE.fullmatch, plain)))
    if option == "keep" or (option is None and 2 * len(plain) < len(first_column)):
        return Comments(REMARK, REMARK)
    if option == "skip" or 2 * numbers > len(plain):
        return Comments(_ANY, _ANY)
    # Among keys such as r1 and r2, #r9 is a row that was commented out.
    stems = {key[1] if key else "" for key in map(_NUMBERED_KEY.fullmatch, plain)}
    if len(stems) == 1 and (stem := stems.pop()):
        return Comments(_NO_NUMBER_OR_COLOUR, re.compile(rf"{REMARK.pattern}|#{re.escape(stem)}\d"))
    return Comments(_NO_NUMBER_OR_COLOUR, REMARK)


def comment_or_data(cell: str, place: str) -> GramfitError:
    return GramfitError(
        f"The row in {place} starts with {cell[:60]!r}, so it may be data or a comment. "
        f"Pass {hint('comments', 'keep')} to read such rows, or {hint('comments', 'skip')}."
    )
