"""Our exceptions and warnings, and the phrases that several messages share."""

import os
import sys
import warnings
from collections.abc import Iterable


class GramfitError(ValueError):
    """Input that can't be fitted. The message says where, and what to do.

    Examples
    --------
    >>> try:
    ...     gf.fit([1, 2, 3], [1, 2, float("inf")])
    ... except gf.GramfitError as error:
    ...     print(error)
    There is an infinite value in row 2 of y. Correct it, or remove the row.
    """


class MissingColumn(GramfitError):
    """The data lacks the column `name`."""

    def __init__(self, message: str, name: str = "") -> None:
        super().__init__(message)
        self.name = name


class UnknownName(GramfitError, KeyError):
    """A look-up by a name that isn't there."""

    __str__ = ValueError.__str__  # KeyError's would put the message in quotes


class GramfitWarning(UserWarning):
    """A result that is right, but may not mean what it seems to.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=gf.GramfitWarning):
    ...     gf.fit([[1, 2], [2, 4], [4, 8]], [1, 3, 4]).aliased
    ['x2']
    """


def warn(message: str) -> None:
    """Warn at the first caller outside this package, so that users see their own line."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GramfitWarning, stacklevel=level)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message: 'a', 'b' and 3 more."""
    quoted = [repr(name) for name in names]
    if len(quoted) > most:
        quoted[most:] = [f"{len(quoted) - most:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def suggestion(name: str, choices: Iterable[str]) -> str:
    """' Did you mean ...?' for the choice nearest to a misspelt name, or nothing."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[close[0]]!r}?" if close else ""


def first_line(error: BaseException) -> str:
    """A library's reason for failing, without the plan or the hints that follow it."""
    return str(error).partition("\n")[0]


def missing_extra(extra: str, purpose: str) -> GramfitError:
    """The error for an optional dependency that isn't installed."""
    return GramfitError(
        f"{purpose} needs the {extra!r} extra. In a clone of gramfit, run: pip install '.[{extra}]'"
    )
