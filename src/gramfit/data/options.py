"""The options for reading files. Each is a keyword of `lm` and a flag of the same name."""

import codecs
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from gramfit.core.arguments import choice
from gramfit.core.errors import GramfitError

SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
DATE_ORDERS = ("dmy", "mdy", "ymd")


def _option(meaning: str) -> Any:
    return field(default=None, metadata={"help": meaning})


@dataclass(frozen=True)
class ReadOptions:
    """What a file can't always tell by itself. None means: find it out."""

    separator: str | None = _option("What parts the fields: one character, 'tab' or 'space'.")
    decimal: str | None = _option("The decimal mark: '.' or ','.")
    encoding: str | None = _option("The encoding, if not UTF-8, UTF-16 or Windows-1252.")
    sheet: str | None = _option("The name of the sheet to read in a workbook.")
    na_values: Sequence[str] | None = _option("The words for a missing value, besides a blank.")
    names: Sequence[str] | None = _option("Names for all the columns, in place of a header.")
    date_order: str | None = _option("How to read dates such as 01/02/2024: dmy, mdy or ymd.")
    lines: str | None = _option("Read only these lines, or rows of a sheet: 12:340, 12: or :340.")
    comments: str | None = _option("'skip' or 'keep' the rows that start as #tag does.")
    totals: str | None = _option("'keep' if the rows that look like totals are data.")
    codes: str | None = _option("'keep' fits values such as -999 that look like codes for missing.")

    def __post_init__(self) -> None:
        for name in ("separator", "decimal", "encoding", "sheet", "date_order", "lines"):
            if not isinstance(value := getattr(self, name), str | None):
                raise GramfitError(f"{name} must be text, not {value!r}.")
        if self.separator is not None:
            object.__setattr__(self, "separator", _separator(self.separator))
        if self.decimal not in (None, ".", ","):
            raise GramfitError(f"decimal must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise GramfitError(f"date_order must be dmy, mdy or ymd, not {self.date_order!r}.")
        for name in ("totals", "codes"):
            if (value := getattr(self, name)) not in (None, "keep"):
                raise GramfitError(f"{name} must be 'keep' or left out, not {value!r}.")
        if self.comments is not None:
            choice("comments", self.comments, ("skip", "keep"))
        line_range(self.lines)
        if self.encoding is not None:
            object.__setattr__(self, "encoding", _encoding(self.encoding))
        if self.na_values is not None:
            object.__setattr__(self, "na_values", _words(self.na_values))
        if self.names is not None:
            object.__setattr__(self, "names", _names(self.names))


def hint(option: str, value: str) -> str:
    """An option as it is typed in Python and on the command line, for messages."""
    return f"{option}={value!r} (--{option.replace('_', '-')} {value!r})"


def line_range(lines: str | None) -> range:
    """The numbers of the lines that the option `lines` allows. Both ends are included."""
    if lines is None:
        return range(1, sys.maxsize)
    ends = re.fullmatch(r" *([0-9]{0,18}) *: *([0-9]{0,18}) *", lines)
    allowed = range(int(ends[1] or 1), int(ends[2] or sys.maxsize - 1) + 1) if ends else None
    if not allowed or allowed.start < 1:
        raise GramfitError(
            "lines must be a first and a last line, counted from 1, as in '12:340', '12:' or "
            f"':340', not {lines!r}."
        )
    return allowed


def _separator(given: str) -> str:
    separator = SEPARATOR_WORDS.get(given, given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise GramfitError(
            f"separator must be 'tab', 'space' or one ASCII character such as ';', not {given!r}."
        )
    return separator


def _encoding(given: str) -> str:
    try:
        "a".encode(given)  # also refuses the codecs that aren't for text, such as zip
    except (LookupError, ValueError):
        raise GramfitError(f"Unknown encoding {given!r}. Try one such as 'cp1250'.") from None
    return codecs.lookup(given).name


def _words(given: object) -> tuple[str, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    return tuple(str(word).strip() for word in (given if several else [given]))  # type: ignore[attr-defined]


def _names(given: object) -> tuple[str, ...]:
    words = _words(given)
    names = _words(words[0].split(",")) if len(words) == 1 else words
    if not names or not all(names) or len(set(names)) < len(names):
        raise GramfitError(f"names must give each column a name of its own, not {given!r}.")
    return names
